package sink

import (
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

func putTo(t *testing.T, pool, more flowtest.Props) *flowtest.Runner {
	table := flowtest.Props{"db-record-sink-dcbp-service": "db", "db-record-sink-table-name": "${table}"}
	maps.Copy(table, more)
	return flowtest.New(t, PutRecord, flowtest.Props{"put-record-reader": "reader", "put-record-sink": "table"},
		flowtest.Service("reader", record.JSONTreeReader, nil), flowtest.Service("db", sql.DBCPConnectionPool, pool), flowtest.Service("table", Database, table))
}

func TestAllRowsAreInsertedOrNone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE orders (order_id bigint NOT NULL PRIMARY KEY, note varchar(20))")
		orders := flowtest.Attrs{"table": "orders"}
		r := putTo(t, db.Properties(), nil)
		r.Send(`[{"orderId":9007199254740993,"note":"it's","extra":1},{"orderId":2,"note":"b"}]`, orders).One(flowfile.Success)
		r.Send(`[{"orderId":3},{"orderId":2}]`, orders).Send(`{"note":"no key"}`, orders).Send(`{"orderId":4}{`, orders).Want(flowfile.Failure, 3)
		r.Clear().Send(`{"orderId":5}`, flowtest.Attrs{"table": "missing"}).One(flowfile.Failure).WantReason("missing")
		r.Send(`{"orderId":6,"note":"c"}`, orders).One(flowfile.Success)
		putTo(t, db.Properties(), flowtest.Props{"Unmatched Field Behavior": "Fail on Unmatched Fields"}).
			Send(`{"orderId":7,"extra":1}`, orders).One(flowfile.Failure).WantReason("extra")
		if got := fmt.Sprint(db.Rows("SELECT order_id, note FROM orders ORDER BY 1")); got != "[2|b 6|c 9007199254740993|it's]" {
			t.Error(got)
		}
		if written := r.Counter(flowfile.RowsWritten); written != 3 {
			t.Errorf("%d rows were counted", written)
		}
	})
}

func TestRoundingIsAskedFor(t *testing.T) {
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE prices (price numeric(5,2))")
	prices := flowtest.Attrs{"table": "prices"}
	putTo(t, db.Properties(), nil).Send(`{"price":1.255}`, prices).One(flowfile.Failure).WantReason("Excess Precision")
	putTo(t, db.Properties(), flowtest.Props{"Excess Precision": "Round"}).Send(`{"price":1.255}`, prices).One(flowfile.Success)
	if got := fmt.Sprint(db.Rows("SELECT price FROM prices")); got != "[1.26]" {
		t.Error(got)
	}
}

func TestDatabaseOutOfReachMeansRetry(t *testing.T) {
	putTo(t, flowtest.Props{"Database Connection URL": "jdbc:postgresql://127.0.0.1:" + closedPort(t) + "/none"}, nil).
		Send(`{"a":1}`, flowtest.Attrs{"table": "t"}).One(flowfile.Retry)
}

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func TestLookupPicksTheLog(t *testing.T) {
	r := flowtest.New(t, PutRecord, flowtest.Props{"Record Reader": "reader", "Record Destination Service": "sinks"},
		flowtest.Service("reader", record.JSONTreeReader, nil), flowtest.Service("writer", record.JSONRecordSetWriter, nil),
		flowtest.Service("loud", Logging, flowtest.Props{"Record Writer": "writer", "Log Level": "WARN"}),
		flowtest.Service("quiet", Logging, flowtest.Props{"Record Writer": "writer", "Log Level": "NONE"}),
		flowtest.Service("sinks", Lookup, flowtest.Props{"a": "loud", "b": "quiet"}))
	r.Send(`[{"n":"first"},{"n":"second"}]`, flowtest.Attrs{nameAttribute: "a"}).Send(`{"n":"third"}`, flowtest.Attrs{nameAttribute: "b"}).Want(flowfile.Success, 2)
	if log := r.Log(); strings.Count(log, "WARN") != 2 || !strings.Contains(log, "second") || strings.Contains(log, "third") {
		t.Error(log)
	}
	r.Send(`{}`, flowtest.Attrs{nameAttribute: "c"}).One(flowfile.Failure).WantReason(`"c"`)
}
