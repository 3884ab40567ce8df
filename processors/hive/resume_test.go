package hive

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/processors/sql"
)

// fourStatements makes six rows, two to a statement, and then the last.
func fourStatements(last string) string {
	var rows strings.Builder
	for id := range 6 {
		fmt.Fprintf(&rows, `{"id":%d,"text":%q}`, id, strings.Repeat("x", statementBytes/2))
	}
	return rows.String() + last
}

// cutAtSecondInsert passes connections to Spark, but once hangs up in place of passing on an INSERT.
func cutAtSecondInsert(t *testing.T) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var inserts atomic.Int32
	pass := func(client net.Conn) {
		defer client.Close()
		spark, err := net.Dial("tcp", "127.0.0.1:26100")
		if err != nil {
			return
		}
		defer spark.Close()
		go func() { _, _ = io.Copy(client, spark) }()
		for buffer := make([]byte, 1<<16); ; {
			n, err := client.Read(buffer)
			if err != nil || bytes.Contains(buffer[:n], []byte("INSERT INTO")) && inserts.Add(1) == 2 {
				return
			}
			_, _ = spark.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
	return "jdbc:hive2://" + listener.Addr().String() + "/default;auth=noSasl"
}

func TestALoadThatFailsMidwayDoublesNothing(t *testing.T) {
	s, content := connectPlainly(t).create("halved", "(id INT, text STRING) USING PARQUET"), fourStatements(`{"id":6}`)
	flaky := func(more flowtest.Props) *flowtest.Runner {
		return flowtest.New(t, sql.PutDatabaseRecord, merged(flowtest.Props{
			"Record Reader": "reader", "Database Connection Pooling Service": "db", "Statement Type": "INSERT", "Table Name": "halved",
		}, more), services(flowtest.Props{"Database Connection URL": cutAtSecondInsert(t)})...)
	}
	const tally = "count(*), count(DISTINCT id)"
	loader(t, "halved", nil).Send(fourStatements(`{"id":"seven"}`)).One(flowfile.Failure).WantReason("row 7")
	s.want("halved", tally, "0|0")

	load := flaky(nil)
	half := load.Send(content).One(flowfile.Retry).WantReason("first 2 rows", "stay in halved", "the next 2 may have been written")
	load.Restart().Clear().Send(content, half.Attributes).One(flowfile.Success).WantNoAttr("putdatabaserecord.written")
	s.want("halved", tally, "7|7")

	load.Clear().Send(`{"id":7}`, half.Attributes).One(flowfile.Success) // as a piece of it would come
	if s.want("halved", tally, "8|8"); !strings.Contains(load.Log(), "writing every row") {
		t.Errorf("no warning in %s", load.Log())
	}

	s.rows("TRUNCATE TABLE halved")
	load = flaky(flowtest.Props{"Rollback On Failure": "true"})
	wantError(t, load.Enqueue(content).Try(), "first 2 rows")
	load.Run().One(flowfile.Success)
	s.want("halved", tally, "7|7")
}
