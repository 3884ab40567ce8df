package cdc

import (
	"fmt"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
)

func TestTheSlotMovesWhileItsTablesAreQuiet(t *testing.T) {
	for name, start := range map[string]func(*testing.T, source) *flowtest.Runner{
		"capture": func(t *testing.T, from source) *flowtest.Runner {
			return from.capture(t, props{"Table Name Pattern": "t"})
		},
		"follow": func(t *testing.T, from source) *flowtest.Runner {
			return from.follow(t, testdb.SQLite(t), props{"Tables": "t"}).Trigger()
		},
		"nothing could be copied": func(t *testing.T, from source) *flowtest.Runner {
			from.Exec("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED")
			return from.follow(t, testdb.SQLite(t), props{"Tables": "t"}).Trigger()
		},
	} {
		t.Run(name, func(t *testing.T) {
			from := newSource(t, "postgres")
			from.Exec(churnTable, "CREATE TABLE busy (n int)")
			r := start(t, from)
			for range 4 {
				from.Exec("INSERT INTO busy SELECT n FROM " + from.series(100_000))
			}
			end := from.Rows("SELECT pg_current_wal_flush_lsn()")[0]
			r.Restart().Trigger() // once, as by `millrace run`
			testserver.Eventually(t, func() error {
				const query = "SELECT ?::text::pg_lsn - confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()"
				if behind := from.Rows(query, end)[0]; behind != "0" && behind[0] != '-' {
					return fmt.Errorf("the slot is %s bytes behind", behind)
				}
				return nil
			})
		})
	}
}

func TestTheServerKeepsAReaderThatIsBusyOrIdle(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		if from.server == "postgres" {
			from.Exec("ALTER DATABASE " + from.Name + " SET wal_sender_timeout = '3s'")
		} else {
			from.set(t, "net_write_timeout", "1")
		}
		from.Exec("CREATE TABLE t (note text)")
		r := from.capture(t, props{"Events Per FlowFile": "1000"})
		from.Exec("INSERT INTO t SELECT REPEAT('x', 60000) FROM " + from.series(1000)) // more than the sockets hold
		time.Sleep(4 * time.Second)
		r.Trigger().One(flowfile.Success).WantAttr(sequenceKey, "999")
	})
}
