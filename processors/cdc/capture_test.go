package cdc

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/record"
)

// contents gives what was sent, without the members that differ from run to run.
func contents(r *flowtest.Runner) (all []string) {
	varying := regexp.MustCompile(`,"(timestamp|binlog_\w+|lsn|table_id|database)":("[^"]*"|\w+)`)
	for _, output := range r.All(flowfile.Success) {
		all = append(all, varying.ReplaceAllString(output.Content, ""))
	}
	return all
}

func TestEventsHaveNiFisShape(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		r := from.capture(t, props{"Include Begin/Commit Events": "true", "Include DDL Events": "true", "Table Name Pattern": "t", "Initial Sequence ID": "10"})
		const create = "CREATE TABLE t (id bigint unsigned PRIMARY KEY, b blob, at datetime(6), bits bit(9))"
		from.Exec(create, "INSERT INTO t VALUES (18446744073709551615, 'a', '2024-01-02 03:04:05.000006', 257)", "UPDATE t SET b = x'ff', at = NULL")
		const id, bits = `{"id":1,"name":"id","column_type":-5,`, `{"id":4,"name":"bits","column_type":-7,`
		wantList(t, contents(r.Trigger()), `{"type":"ddl","table_name":null,"query":"`+create+`"}`, `{"type":"begin"}`,
			`{"type":"insert","table_name":"t","columns":[`+id+`"value":18446744073709551615},{"id":2,"name":"b","column_type":-4,"value":"a"},`+
				`{"id":3,"name":"at","column_type":93,"value":"2024-01-02 03:04:05.000006"},`+bits+`"value":257}]}`,
			`{"type":"commit"}`, `{"type":"begin"}`,
			`{"type":"update","table_name":"t","columns":[`+id+`"last_value":18446744073709551615,"value":18446744073709551615},`+
				`{"id":2,"name":"b","column_type":-4,"encoding":"base64","last_value":"YQ==","value":"/w=="},`+
				`{"id":3,"name":"at","column_type":93,"last_value":"2024-01-02 03:04:05.000006","value":null},`+bits+`"last_value":257,"value":257}]}`,
			`{"type":"commit"}`)
		insert := r.All(flowfile.Success)[2].WantAttr(sequenceKey, "12").WantAttr(eventTypeKey, "insert").WantAttr("mime.type", "application/json")
		if place := fmt.Sprintf(`"binlog_filename":%q,"binlog_position":%s,"database":%q`, insert.Attributes[fileKey], insert.Attributes[offsetKey], from.Name); !strings.Contains(insert.Content, place) {
			t.Errorf("%s lacks %s", insert.Content, place)
		}
	})
}

func TestPostgreSQLEventsLeaveOutWhatTheLogDoes(t *testing.T) {
	from := newSource(t, "postgres")
	from.Exec("CREATE TABLE t (id int PRIMARY KEY, long text)", "ALTER TABLE t ALTER long SET STORAGE EXTERNAL", "INSERT INTO t VALUES (1, repeat('x', 9000))")
	r := from.capture(t, nil)
	from.Exec("UPDATE t SET id = 2", "DELETE FROM t", "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (3, 'a')", "UPDATE t SET long = 'b'", "TRUNCATE t")
	const id, long = `"table_name":"t","columns":[{"id":1,"name":"id","column_type":4,`, `{"id":2,"name":"long","column_type":12,`
	wantList(t, contents(r.Trigger()), `{"type":"update",`+id+`"last_value":1,"value":2}]}`, `{"type":"delete",`+id+`"value":2}]}`,
		`{"type":"insert",`+id+`"value":3},`+long+`"value":"a"}]}`, `{"type":"update",`+id+`"last_value":3,"value":3},`+long+`"last_value":"a","value":"b"}]}`,
		`{"type":"truncate","table_name":"t"}`)
	testserver.Eventually(t, func() error {
		if slot := from.Rows("SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = ?", from.Name)[0]; slot != r.State()[lsnKey] {
			return fmt.Errorf("the slot is at %s, and the state at %s", slot, r.State()[lsnKey])
		}
		return nil
	})
}

func TestEventsAreGatheredAndResumed(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		from.Exec(churnTable)
		variants := map[string]props{"2 2 1": {"Events Per FlowFile": "2"}, "3 2": {"Event Processing Strategy": "One Transaction Per FlowFile"}}
		if from.server != "postgres" {
			variants["4 1"] = props{"Events Per FlowFile": "4", "Use Binlog GTID": "true"}
		}
		for want, own := range variants {
			t.Run(want, func(t *testing.T) {
				r := from.capture(t, own)
				for range 2 {
					from.Exec("INSERT INTO t (id) VALUES (1), (2), (3)", "DELETE FROM t WHERE id < 3", "TRUNCATE TABLE t")
					if from.server != "postgres" {
						from.Exec("FLUSH BINARY LOGS")
					}
					var counts []string
					for _, content := range contents(r.Restart().Clear().Trigger()) {
						var events []struct{ Columns []any }
						if err := json.Unmarshal([]byte(content), &events); err != nil {
							t.Fatal(err)
						}
						if count := strings.Count(content, `"columns"`); count > 0 {
							counts = append(counts, fmt.Sprint(count))
						}
					}
					wantList(t, counts, strings.Fields(want)...)
				}
			})
		}
	})
}

func TestStartsWhereItIsTold(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		from.loseLog(t)
		from.Exec(churnTable, "INSERT INTO t (id) VALUES (1)")
		byFile, byGTID := from.capture(t, nil).State(), from.capture(t, props{"Use Binlog GTID": "true"}).State()
		from.Exec("INSERT INTO t (id) VALUES (2)")
		from.capture(t, props{"Initial Binlog Filename": byFile[fileKey], "Initial Binlog Position": byFile[offsetKey]}).Want(flowfile.Success, 1)
		from.capture(t, props{"Use Binlog GTID": "true", "Initial Binlog GTID": byGTID[gtidsKey]}).Want(flowfile.Success, 1)
		from.capture(t, props{"Retrieve All Records": "true"}).Want(flowfile.Success, 2)
		from.capture(t, props{"Retrieve All Records": "true", "Use Binlog GTID": "true"}).Want(flowfile.Success, 2)
	})
}

func TestRecordsSayHowToApplyAChange(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		from.Exec("CREATE TABLE t (id int PRIMARY KEY, n int)")
		r := from.capture(t, props{"Record Writer": "writer"}, flowtest.Service("writer", record.JSONRecordSetWriter, props{"Suppress Null Values": "always-suppress"}))
		from.Exec("INSERT INTO t VALUES (1, 5)", "UPDATE t SET n = NULL", "UPDATE t SET id = 2", "TRUNCATE TABLE t")
		wantList(t, contents(r.Trigger()), `[{"operation":"INSERT","row":{"id":1,"n":5}},{"operation":"UPDATE","row":{"id":1}},`+
			`{"operation":"DELETE","row":{"id":1}},{"operation":"INSERT","row":{"id":2}}]`, `[]`)
		r.All(flowfile.Success)[0].WantAttr("cdc.table", "t").WantAttr("cdc.key", "id").WantAttr("record.count", "4")
		r.All(flowfile.Success)[1].WantAttr("cdc.table", "t").WantAttr(eventTypeKey, "truncate")
	})
}

func TestALostLogIsNamed(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		from.Exec(churnTable)
		runners := []*flowtest.Runner{from.capture(t, nil).Restart()}
		if from.server != "postgres" {
			runners = append(runners, from.capture(t, props{"Use Binlog GTID": "true"}).Restart())
		}
		from.Exec("INSERT INTO t (id) VALUES (1)")
		cause := from.loseLog(t)
		for _, r := range runners {
			wantError(t, r.Try(), cause)
		}
		if from.server == "postgres" {
			from.Exec("SELECT pg_create_logical_replication_slot('" + from.Name + "', 'pgoutput')")
			wantError(t, runners[0].Try(), "has forgotten")
		}
	})
}

func TestWrongSettingsAreNamed(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		wantError(t, from.newCapture(t, props{"Password": "wrong"}).Try(), "Access denied")
		from.Exec(churnTable, "INSERT INTO t (id) VALUES (1)")
		for variable, value := range map[string]string{"binlog_format": "STATEMENT", "binlog_row_image": "MINIMAL"} {
			t.Run(variable, func(t *testing.T) {
				r := from.capture(t, nil)
				from.Exec("SET SESSION "+variable+" = "+value, "UPDATE t SET n = COALESCE(n, 0) + 1", "SET SESSION "+variable+" = @@GLOBAL."+variable)
				wantError(t, r.Try(), "every session needs "+variable)
				from.set(t, variable, value)
				wantError(t, from.newCapture(t, nil).Try(), variable+"="+value)
			})
		}
		r := from.capture(t, nil)
		from.Exec("INSERT INTO t (id) VALUES (2)", "ALTER TABLE t DROP note")
		wantError(t, r.Try(), "binlog_row_metadata=FULL")
		r = from.capture(t, nil)
		from.Exec("XA START 'x'", "INSERT INTO t (id) VALUES (3)", "XA END 'x'", "XA PREPARE 'x'", "XA ROLLBACK 'x'")
		wantError(t, r.Try(), "XA transaction")
	})
	t.Run("postgres", func(t *testing.T) {
		from := newSource(t, "postgres")
		wantError(t, from.newCapture(t, props{"Publication": "none"}).Try(), "no publication none")
		from.Password = "wrong"
		wantError(t, from.newCapture(t, nil).Try(), "password authentication failed")
	})
	t.Run("no log", func(t *testing.T) {
		testserver.Need(t)
		wantError(t, source{testdb.MySQL(t), "mariadb"}.newCapture(t, nil).Try(), "log_bin=OFF")
		wantError(t, source{testdb.Postgres(t), "postgres"}.newCapture(t, nil).Try(), "wal_level=replica")
	})
}

func TestTheServersCertificateIsVerified(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		certificate := filepath.Join(os.TempDir(), fmt.Sprint("millrace-cdc-", os.Getuid()), "server.crt")
		try := func(mode, path string) error {
			authority, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			return from.newCapture(t, props{"SSL Mode": mode, "SSL Context Service": "tls"},
				flowtest.Service("tls", http.PEMEncodedSSLContextProvider, props{"Private Key Source": "UNDEFINED", "Certificate Authorities": string(authority)})).Try()
		}
		if err := try("REQUIRED", certificate); err != nil {
			t.Error(err)
		}
		wantError(t, try("VERIFY_IDENTITY", certificate), "127.0.0.1")
		wantError(t, try("PREFERRED", testdb.Postgres(t).Certificate()), "unknown authority")
	})
}

func TestPropertiesAreChecked(t *testing.T) {
	flowtest.Invalid(t, CaptureChangeMySQL, props{"MySQL Nodes": "host/db"}, "host:port")
	flowtest.Invalid(t, CaptureChangeMySQL, props{"MySQL Nodes": "host", "Server ID": "0"}, "from 1")
	flowtest.Invalid(t, CaptureChangeMySQL, props{"MySQL Nodes": "host", "SSL Mode": "REQUIRED"}, "SSL Context Service")
	flowtest.Invalid(t, CaptureChangeMySQL, props{"MySQL Nodes": "host", "Record Writer": "writer", "Include DDL Events": "true"}, "gathered by table",
		flowtest.Service("writer", record.JSONRecordSetWriter, nil))
	flowtest.Invalid(t, CaptureChangePostgreSQL, props{"Replication Slot": "A b"}, "lower-case")
}

func TestGoesOnInsideATransaction(t *testing.T) {
	const rows = 2*mostFiles + 5
	// This one connects anew for each call, as if it had been killed after the one before.
	calls := 0
	forgetful := flowfile.Define(flowfile.Spec[captureMySQL]{
		Type: "test.Forgetful", Properties: (*captureMySQL).properties, Relationships: []flowfile.Relationship{flowfile.Success},
		Source: func(ctx context.Context, c *captureMySQL, tx flowfile.Tx) (err error) {
			if c.pool, err = database.Open(c.config()); err != nil {
				return err
			}
			defer c.pool.Close()
			defer c.kept.Close()
			calls++
			return c.poll(ctx, tx, c)
		},
	})
	each(t, mysqlServers, func(t *testing.T, from source) {
		from.Exec(churnTable)
		r := flowtest.New(t, forgetful, props{
			"MySQL Nodes": from.Address, "Username": from.User, "Password": from.Password, "Retrieve All Records": "false",
			"Include Begin/Commit Events": "true", "Use Binlog GTID": fmt.Sprint(from.server == "mysql"),
		}).Trigger()
		from.Exec("INSERT INTO t (id) SELECT n FROM " + from.series(rows) + " ORDER BY n")
		calls = 0
		events := r.Trigger().Want(flowfile.Success, rows+2)
		for id := 1; id <= rows; id++ {
			if event := events[id].WantAttr(sequenceKey, fmt.Sprint(id)); !strings.Contains(event.Content, fmt.Sprintf(`"value":%d}`, id)) {
				t.Fatalf("event %d is %s", id, event.Content)
			}
		}
		if calls < 3 {
			t.Errorf("the transaction took only %d calls", calls)
		}
	})
}
