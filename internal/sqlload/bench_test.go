package sqlload

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testdb"
)

const (
	ordersTable = `CREATE TABLE t (id int PRIMARY KEY, customer_id bigint, title varchar(80), status varchar(16),
		amount decimal(12,2), day date, created_at timestamp NULL, note text)`
	ordersFields = "id,customer_id,title,status,amount,day,created_at,note"
)

func orders(count int) []row {
	rows := make([]row, count)
	for i := range rows {
		rows[i] = row{
			long(int64(i)), long(3428724653), text("Заказ c4ca4238a0b923820dcc509a6f75849b"), text("paid"),
			decimal("8120.45"), moment("2023-03-30"), moment("2024-02-25 10:00:00"), null,
		}
	}
	return rows
}

func TestPostgresRowsAreEncodedWithoutAllocation(t *testing.T) {
	db, ctx := testdb.Postgres(t), context.Background()
	db.Exec(ordersTable)
	loader, err := Open(ctx, db.Conn(), Options{Table: dialect.TableName{Name: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	defer loader.Close(ctx)
	schema := schemaOf("id", "customer_id", "title", "status", "amount", "day", "created_at", "note")
	typed, spelled := orders(1)[0], orders(1)[0]
	for i, v := range spelled[:7] {
		spelled[i] = text(v.String())
	}
	allocations := testing.AllocsPerRun(1000, func() {
		if loader.Write(ctx, dialect.Insert, schema, typed, 1) != nil || loader.Write(ctx, dialect.Insert, schema, spelled, 2) != nil {
			t.Fatal("a row was refused")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for two rows", allocations)
	}
}

func TestMemoryDoesNotGrowWithTheLoad(t *testing.T) {
	db := testdb.Postgres(t)
	db.Exec("CREATE UNLOGGED TABLE t (v text)")
	rows := slices.Repeat([]row{{text(strings.Repeat("x", 1000))}}, 60_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	load{fields: "v", rows: rows}.must(t, db)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 25<<20 {
		t.Errorf("loading 60 MB allocated %d MB", allocated>>20)
	}
	wantRows(t, db, "SELECT count(*) FROM t", "60000")
}

func BenchmarkLoad(b *testing.B) {
	rows := orders(50_000)
	for _, server := range []struct {
		name string
		open func(testing.TB) *testdb.Database
	}{{"PostgreSQL", testdb.Postgres}, {"MySQL", testdb.MySQL}, {"SQLite", testdb.SQLite}} {
		for operation := dialect.Insert; operation <= dialect.Upsert; operation++ {
			b.Run(server.name+"/"+operation.String(), func(b *testing.B) {
				db := server.open(b)
				db.Exec(ordersTable)
				options := Options{BatchSize: 1000, Matching: Matching{DeleteKeys: []string{"id"}}}
				for b.Loop() {
					b.StopTimer()
					if db.Exec("DELETE FROM t"); operation != dialect.Insert {
						load{fields: ordersFields, rows: rows}.must(b, db)
					}
					b.StartTimer()
					load{options: options, operation: operation, fields: ordersFields, rows: rows}.must(b, db)
				}
				b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}

// Every row meets a stored one, so the guard against merging keys does its most.
func BenchmarkUpsertByTextKey(b *testing.B) {
	rows := orders(50_000)
	for i := range rows {
		rows[i][0] = text("order-" + rows[i][0].String())
	}
	for _, open := range []func(testing.TB) *testdb.Database{testdb.MySQL, testdb.SQLite} {
		db := open(b)
		db.Exec(strings.Replace(ordersTable, "id int", "id varchar(20)", 1))
		load{fields: ordersFields, rows: rows}.must(b, db)
		for _, similarKeys := range []string{"Merge", "Refuse"} {
			b.Run(string(db.Pool.Kind())+"/"+similarKeys, func(b *testing.B) {
				options := Options{BatchSize: 1000, Policy: Policy{MergeKeys: similarKeys == "Merge"}}
				for b.Loop() {
					load{options: options, operation: dialect.Upsert, fields: ordersFields, rows: rows}.must(b, db)
				}
				b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
