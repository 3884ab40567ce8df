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

func TestPostgreSQLKeepsAReaderThatIsBusyOrIdle(t *testing.T) {
	from := newSource(t, "postgres")
	from.Exec(churnTable, "ALTER DATABASE "+from.Name+" SET wal_sender_timeout = '3s'")
	r := from.capture(t, nil)
	time.Sleep(4 * time.Second)
	from.Exec("INSERT INTO t (id) VALUES (1)")
	r.Trigger().Want(flowfile.Success, 1)
}
