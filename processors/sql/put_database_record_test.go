package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testdb"
)

func TestEveryStatementType(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		d, _ := dialect.Of(db.Pool)
		db.Exec("CREATE TABLE t (" + d.Quote("OrderId") + " int PRIMARY KEY, note text)")
		r := newLoader(t, db, flowtest.Props{
			"Statement Type": typeFromAttribute,
			"Delete Keys":    "order_id", "Field Containing SQL": "q", "Allow Multiple SQL Statements": "true",
		})
		for _, step := range [][2]string{
			{"INSERT", `[{"order_id":1,"note":"a"},{"order_id":2,"note":"b"},{"order_id":9}]`},
			{"update", `{"order_id":1,"note":"c"}`},
			{"UPSERT", `[{"order_id":2,"note":"d"},{"order_id":3,"note":"e"}]`},
			{"INSERT_IGNORE", `[{"order_id":3,"note":"f"},{"order_id":4,"note":"g"}]`},
			{"DELETE", `{"order_id":9,"note":"other"}`},
			{"SQL", `{"q":"INSERT INTO t VALUES (5, 'h\\;'); INSERT INTO t VALUES (6, 'i')"}`},
			{"MERGE", `{"order_id":7}`},
		} {
			r.Enqueue(step[1], flowtest.Attrs{"statement.type": step[0]})
		}
		r.Run().Want(flowfile.Success, 6)
		r.One(flowfile.Failure).WantReason(`statement.type is "MERGE"`)
		wantTable(t, db, "SELECT * FROM t ORDER BY 1", "1|c", "2|d", "3|e", "4|g", "5|h;", "6|i")
	})
}

func TestChangeEventsApplyInOrder(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int)")
		r := newLoader(t, db, flowtest.Props{"Statement Type": typeFromPath, "Statement Type Record Path": "/op", "Data Record Path": "/rows[*]"})
		r.Send(`[{"op":"c","rows":[{"id":1,"v":1},{"id":2,"v":2}]},{"op":"u","rows":[{"id":1,"v":3}]},
			{"op":"d","rows":[{"id":2,"v":2}]},{"op":"insert","rows":[{"id":2,"v":4}]}]`).One(flowfile.Success)
		r.Send(`[{"op":"c","rows":[{"id":5,"v":1}]},{"op":"x","rows":[]}]`).One(flowfile.Failure).WantReason(`row 2: the statement type "x"`)
		wantTable(t, db, "SELECT * FROM t ORDER BY id", "1|3", "2|4")
	})
}

func TestQueuedFlowFilesShareATransaction(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (id int, v numeric, note text)")
	r := newLoader(t, db, nil)
	for i := range 200 {
		r.Enqueue(fmt.Sprintf([]string{`{"id":%d,"v":1}`, `{"id":%d,"v":1.5}`, `{"note":"x","id":%d}`}[i%3], i))
	}
	r.Run().Want(flowfile.Success, 200)
	wantTable(t, db, "SELECT count(*), sum(v), count(note), count(DISTINCT xmin::text) FROM t", "200|167.5|66|1")
	if rows := r.Counter(flowfile.RowsWritten); rows != 200 {
		t.Errorf("%d rows were counted", rows)
	}
}

func TestRecordsWhoseFieldsKeepChanging(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int)")
		r := newLoader(t, db, nil)
		for i := range 200 {
			r.Enqueue(fmt.Sprintf(`{"id":%d,"extra%[1]d":1}`, i))
		}
		r.Run().Want(flowfile.Success, 200)
		wantTable(t, db, "SELECT count(DISTINCT id), count(*) FROM t", "200|200")
	})
}

func TestABadFlowFileFailsAlone(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		r := newLoader(t, db, nil)
		bad := map[int]string{10: `[{"id":100},{"id":3}]`, 11: `{"id":"x"}`, 40: `[{"id":101},{"id"`}
		for i := range 50 {
			content, isBad := bad[i]
			if !isBad {
				content = fmt.Sprintf(`{"id":%d}`, i)
			}
			r.Enqueue(content)
		}
		r.Run().Want(flowfile.Success, 47)
		failed := r.Want(flowfile.Failure, 3)
		failed[0].WantContent(bad[10]).WantReason("row 2: ").WantAttr(errorAttribute, failed[0].Reason)
		failed[1].WantReason("row 1: column id", `"x"`)
		wantTable(t, db, "SELECT count(*), max(id) FROM t", "47|49")
	})
}

func thousandRowsWithABadOne() string {
	var content strings.Builder
	for i := 1; i <= 1000; i++ {
		fmt.Fprintf(&content, `{"id":%d,"v":%d}`+"\n", i, max(i-550, 550-i))
	}
	return content.String()
}

func TestOneBadRow(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0))")
		for _, properties := range []flowtest.Props{{}, {"Statement Type": "UPSERT"}, {"Database Session AutoCommit": "true"}} {
			properties["Maximum Batch Size"] = "100"
			newLoader(t, db, properties).Send(thousandRowsWithABadOne()).One(flowfile.Failure).WantReason("row 550: ")
			wantTable(t, db, "SELECT count(*) FROM t", "0")
		}
		r := newLoader(t, db, flowtest.Props{"Refused Rows": "Set Aside"})
		r.Enqueue(`{"id":0,"v":1}`).Send(thousandRowsWithABadOne())
		r.Want(flowfile.Success, 2)[1].WantAttr(rejectedAttribute, "1")
		aside := r.One(rejected).WantReason("row 550: ").Content
		if !strings.HasPrefix(aside, `{"row":550,"reason":"row 550: `) || !strings.HasSuffix(aside, `"record":{"id":550,"v":0}}`+"\n") {
			t.Errorf("set aside: %s", aside)
		}
		wantTable(t, db, "SELECT count(*) FROM t", "1000")
		newLoader(t, db, flowtest.Props{"Data Record Path": "/record"}).Send(strings.Replace(aside, `"v":0}`, `"v":1}`, 1)).One(flowfile.Success)
		wantTable(t, db, "SELECT count(*) FROM t", "1001")
	})
}

func TestTheTableIsLookedUpForEveryLoad(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int); CREATE TABLE b.t (id text, note text)")
	r := newLoader(t, db, flowtest.Props{"Schema Name": "${schema}"})
	a, b := flowtest.Attrs{"schema": "a"}, flowtest.Attrs{"schema": "b"}
	r.Enqueue(`{"id":1}`, a).Enqueue(`{"id":"one","note":"y"}`, b).Send(`{"id":1}`, flowtest.Attrs{"schema": "c"})
	r.One(flowfile.Failure).WantReason("table c.t was not found")
	db.Exec("ALTER TABLE a.t ADD note text")
	r.Send(`{"id":2,"note":"x"}`, a).Want(flowfile.Success, 3)
	wantTable(t, db, "SELECT id::text, note FROM a.t UNION ALL SELECT * FROM b.t ORDER BY 1", "1|", "2|x", "one|y")
}

func TestOwnSQLSharesTheTransaction(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int)", "CREATE TABLE loads (name text)", "INSERT INTO t VALUES (0)")
		r := newLoader(t, db, flowtest.Props{"Pre-Processing SQL": "DELETE FROM t", "Post-Processing SQL": "INSERT INTO loads VALUES ('${filename}')"})
		r.Enqueue(`{"id":1}`).Enqueue(`{"id":2}`).Send(`{"id":"x"}`).Want(flowfile.Success, 2)
		wantTable(t, db, "SELECT id, name FROM t, loads ORDER BY name", "2|input-1", "2|input-2")
	})
}

func TestRowsStayAtomicAfterAStatementThatCommits(t *testing.T) {
	t.Parallel()
	db := testdb.MySQL(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0))")
	r := newLoader(t, db, flowtest.Props{"Pre-Processing SQL": "TRUNCATE t", "Maximum Batch Size": "10"})
	r.Send(thousandRowsWithABadOne()).One(flowfile.Failure).WantReason("row 550: ")
	wantTable(t, db, "SELECT count(*) FROM t", "0")
	r.Send(`{"id":1,"v":1}`).One(flowfile.Success)
	wantTable(t, db, "SELECT count(*) FROM t", "1")
}

func TestValuePolicies(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (day date, note text, n int, price numeric(4,1), data bytea)")
	const content = `{"day":"0000-00-00","note":"a\u0000b","n":"NaN","price":1.25,"data":"00ff"}`
	newLoader(t, db, nil).Send(content).One(flowfile.Failure).WantReason(`row 1: column day (date) cannot take "0000-00-00"`, "Zero Dates")
	newLoader(t, db, flowtest.Props{
		"Zero Dates": "Store NULL", "NUL Characters": "Remove", "NaN and Infinity": "Store NULL", "Excess Precision": "Round",
		"Binary String Format": "Hexadecimal",
	}).Send(content).One(flowfile.Success).WantAttr(changedAttribute, "4")
	wantTable(t, db, "SELECT * FROM t", `|ab||1.3|\x00ff`)
}

func TestFieldMatchingProperties(t *testing.T) {
	t.Parallel()
	db := testdb.SQLite(t)
	db.Exec("CREATE TABLE t (user_name text NOT NULL, other text)")
	const strategy = "Column Name Translation Strategy"
	for _, c := range []struct {
		properties       flowtest.Props
		content, refusal string
	}{
		{flowtest.Props{strategy: "REMOVE_UNDERSCORE_AND_SPACE"}, `{"User Name":"a"}`, ""},
		{flowtest.Props{strategy: "REMOVE_ALL_SPECIAL_CHAR"}, `{"user-(name)":"a"}`, ""},
		{flowtest.Props{strategy: "PATTERN", "Column Name Translation Pattern": `\d`}, `{"1user_name2":"a"}`, ""},
		{flowtest.Props{strategy: "REMOVE_SPACE"}, `{"username":"a"}`, "none of the fields"},
		{flowtest.Props{"Translate Field Names": "false"}, `{"USER_NAME":"a"}`, "none of the fields"},
		{flowtest.Props{"Unmatched Field Behavior": "Fail on Unmatched Fields"}, `{"username":"a","x":1}`, "field x matches no column"},
		{nil, `{"other":"a"}`, "no field for the required column user_name"},
		{flowtest.Props{"Unmatched Column Behavior": ignoreColumns}, `{"other":"a"}`, "NOT NULL constraint failed"},
	} {
		if r := newLoader(t, db, c.properties).Send(c.content); c.refusal == "" {
			r.One(flowfile.Success)
		} else {
			r.One(flowfile.Failure).WantReason(c.refusal)
		}
	}
	flowtest.Invalid(t, PutDatabaseRecord, loadProperties(flowtest.Props{"Data Record Path": "/a["}), "/a[", loadServices(db)...)
}

func TestTablesWithForeignKeysAreLoadedOneAfterAnother(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE parent (id int PRIMARY KEY)", "CREATE TABLE child (id int REFERENCES parent)",
		"CREATE TABLE a (id int)", "CREATE TABLE b (id int)")
	r := newLoader(t, db, flowtest.Props{"Table Name": "${table}"})
	tables := []string{"a", "b", "parent", "child", "b", "a"}
	for i := range 10 * len(tables) {
		r.Enqueue(fmt.Sprintf(`{"id":%d}`, i/len(tables)), flowtest.Attrs{"table": tables[i%len(tables)]})
	}
	for i, output := range r.Run().Want(flowfile.Success, 10*len(tables)) {
		output.WantAttr("table", tables[i%len(tables)])
	}
	wantTable(t, db, "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b), count(*) FROM child", "20|20|10")
}
