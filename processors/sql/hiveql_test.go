package sql

import (
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
)

// The processors take any pool, so SQLite serves here. The package hive tries them on Spark.
func TestHiveQLProcessors(t *testing.T) {
	db := testdb.SQLite(t)
	pool := flowtest.Service("db", HiveConnectionPool, flowtest.Props{"hive-db-connect-url": db.URL, "hive-config-resources": "hive-site.xml"})
	put := flowtest.New(t, PutHiveQL, flowtest.Props{"Hive Database Connection Pooling Service": "db", "hive-charset": "ISO-8859-1"}, pool, flowtest.Type("PutHiveQL"))
	put.Send("CREATE TABLE t (id INT, name TEXT); INSERT INTO t VALUES (?, 'caf\xe9;?');;\nINSERT INTO t VALUES (2, ?), (3, NULL); -- done; really", flowtest.Attrs{
		"hiveql.args.1.type": "4", "hiveql.args.1.value": "1", "hiveql.args.2.type": "12", "hiveql.args.2.value": `say "a,b"`,
	}).One(flowfile.Success)
	put.Send("DELETE FROM t; SELECT ?").One(flowfile.Failure).WantReason("statement 2 has a ?")
	put.Clear().Send("SELECT 1; SELECT * FROM absent").One(flowfile.Failure).WantReason("statement 2", "absent")

	for want, more := range map[string]flowtest.Props{
		"id,name\n1,\"café;?\"\n2,\"say \"\"a,b\"\"\"\n3,\n": {},
		"a;b\n1;\"café;?\"\n2;\"say \"\"a,b\"\"\"\n3;\n":     {"csv-quote": "false", "csv-delimiter": ";", "csv-alt-header": "a,b"},
		"1,café;?\n2,say \"a,b\"\n3,\n":                      {"csv-quote": "false", "csv-escape": "false", "csv-header": "false"},
	} {
		more["hive3-dbcp-service"], more["hive-output-format"] = "db", "CSV"
		flowtest.New(t, SelectHiveQL, more, pool).
			Send(`SELECT id AS "t.id", name FROM t WHERE id > ?`, flowtest.Attrs{"filename": "out", "hiveql.args.1.type": "4", "hiveql.args.1.value": "0"}).
			One(flowfile.Success).WantContent(want).WantAttr("selecthiveql.row.count", "3").WantAttr("filename", "out.0.csv").WantNoAttr(rowCountAttribute)
	}
}
