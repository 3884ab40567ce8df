package dialect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testdb"
)

func dialectOf(t *testing.T, db *testdb.Database) dialect.Dialect {
	d, err := dialect.Of(db.Pool)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDescribeAndSpell(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		d, conn, ctx := dialectOf(t, db), db.Conn(), context.Background()
		const name, key = "1the::ta.b`l\"e", "Order?Id"
		db.Exec(fmt.Sprintf("CREATE TABLE %s (%s int NOT NULL, line int NOT NULL, note text, n int NOT NULL DEFAULT 1, PRIMARY KEY (%[2]s, line))",
			d.Quote(name), d.Quote(key)))
		table, err := d.Describe(ctx, conn, dialect.TableName{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		var required []string
		for _, c := range table.Columns {
			if c.Required() {
				required = append(required, c.Name)
			}
		}
		if want := []string{key, "line"}; !slices.Equal(table.PrimaryKey, want) || !slices.Equal(required, want) {
			t.Errorf("key %q and required columns %q, want %q", table.PrimaryKey, required, want)
		}
		s := dialect.Statement{Table: table, Values: []*dialect.Column{&table.Columns[2]}, Keys: []*dialect.Column{&table.Columns[0], &table.Columns[1]}}
		for _, step := range []struct {
			operation dialect.Operation
			arguments []any
		}{
			{dialect.Insert, []any{"a", 1, 1, "b", 2, 1}},
			{dialect.Upsert, []any{"c", 2, 1, "d", 3, 1}},
			{dialect.InsertIgnore, []any{"e", 3, 1, "f", 4, 1}},
			{dialect.Update, []any{"g", 1, 1}},
		} {
			s.Operation = step.operation
			if _, err := conn.Exec(ctx, d.SQL(s, len(step.arguments)/3), step.arguments...); err != nil {
				t.Fatal(step.operation, err)
			}
		}
		if got := db.Rows("SELECT note FROM " + d.Quote(name) + " ORDER BY note"); !slices.Equal(got, []string{"c", "d", "f", "g"}) {
			t.Errorf("got %q", got)
		}
		for _, missing := range []dialect.TableName{{Name: "nope"}, {Schema: "nope", Name: name}, {Name: "a b; c.d.e.f"}} {
			if _, err := d.Describe(ctx, conn, missing); !errors.As(err, new(*dialect.NotFoundError)) {
				t.Errorf("%s: %v", missing, err)
			}
		}
	})
}

func TestPostgresNamesAreReadAsSQLFirst(t *testing.T) {
	db := testdb.Postgres(t)
	db.Exec(`CREATE SCHEMA a; CREATE TABLE a.orders (x int); CREATE TABLE orders (x int); CREATE TABLE "Orders" (x int); CREATE TABLE "Only" (x int)`)
	conn := db.Conn()
	for name, want := range map[dialect.TableName]string{
		{Name: "Orders"}:                   "public.orders",
		{Name: "Orders", Exact: true}:      "public.Orders",
		{Name: `"Orders"`}:                 "public.Orders",
		{Name: "Only"}:                     "public.Only",
		{Name: "A.Orders"}:                 "a.orders",
		{Schema: "a", Name: "orders"}:      "a.orders",
		{Catalog: db.Name, Name: "orders"}: "public.orders",
	} {
		table, err := dialect.Postgres{}.Describe(context.Background(), conn, name)
		if err != nil || table.Schema+"."+table.Name != want {
			t.Errorf("%+v: got %+v, %v; want %s", name, table, err, want)
		}
	}
}

func TestInspect(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		for statement, isData := range map[string]bool{"INSERT INTO t VALUES (1)": true, "INSERT INTO nope VALUES (1)": false} {
			_, err := db.Conn().Exec(context.Background(), statement)
			if fault := dialect.Inspect(fmt.Errorf("wrapped: %w", err)); fault.Transient || !fault.Answered || fault.Data != isData {
				t.Errorf("%v: %+v", err, fault)
			}
		}
	})
	if fault := dialect.Inspect(io.ErrUnexpectedEOF); !fault.Transient || fault.Answered {
		t.Errorf("a lost connection: %+v", fault)
	}
}

func TestMayCommit(t *testing.T) {
	for _, c := range []struct {
		dialect dialect.Dialect
		script  string
		want    bool
	}{
		{dialect.Postgres{}, "TRUNCATE t", false},
		{dialect.Postgres{}, "begin; delete from t; commit;", true},
		{dialect.Postgres{}, "DO $x$ BEGIN NULL; END $x$; INSERT INTO t VALUES ('; commit') -- ; commit", false},
		{dialect.MySQL{}, "/* nightly */ truncate t", true},
		{dialect.MySQL{}, `INSERT INTO t VALUES ('a\'; DROP'); `, false},
		{dialect.MySQL{}, "DELETE FROM a; DELETE FROM b", true},
	} {
		if got := dialect.MayCommit(c.dialect, c.script); got != c.want {
			t.Errorf("%s: %s: got %v", c.dialect.Name(), c.script, got)
		}
	}
}

func FuzzVerbs(f *testing.F) {
	f.Add("a; 'b;' $q$;$q$ /* ; */ -- ;\n; c")
	f.Fuzz(func(t *testing.T, script string) {
		for _, d := range []dialect.Dialect{dialect.Postgres{}, dialect.MySQL{}} {
			if verbs := dialect.Verbs(d, script); slices.Contains(verbs, "") {
				t.Errorf("%q has the verbs %q", script, verbs)
			}
		}
	})
}
