package sql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/testdb"
	records "github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

// twin is one value as each server declares and spells it. An empty type means
// that the value has no twin there, and an empty postgresValue that it is spelled alike.
type twin struct{ mysqlType, mysqlValue, postgresType, postgresValue string }

func twins() []twin {
	widest := strings.Repeat("9", 35) + "." + strings.Repeat("8", 30)
	return []twin{
		{"tinyint", "-128", "smallint", ""},
		{"tinyint(1)", "5", "smallint", ""},
		{"tinyint(1)", "1", "boolean", "true"},
		{"smallint unsigned", "65535", "integer", ""},
		{"mediumint", "-8388608", "integer", ""},
		{"int(9) unsigned", "3428724653", "bigint", ""},
		{"bigint", "-9223372036854775808", "bigint", ""},
		{"bigint unsigned", "18446744073709551615", "numeric(20,0)", ""},
		{"decimal(20,4)", "1234567890123456.7891", "numeric(20,4)", ""},
		{"decimal(65,30)", "-" + widest, "numeric(65,30)", ""},
		{"decimal(9,3)", "1.250", "numeric", ""},
		{"decimal(12,2)", "-1234.50", "money", ""},
		{"float", "1234567.9", "real", ""},
		{"double", "0.1234567890123456", "float8", ""},
		{"double", "1.7976931348623157e308", "float8", ""},
		{"bit(1)", "b'1'", "boolean", "true"},
		{"bit(1)", "b'0'", "bit(1)", ""},
		{"bit(10)", "b'1000000101'", "bit(10)", ""},
		{"bit(10)", "b'0000000101'", "varbit", ""},
		{"bit(10)", "b'0000000101'", "varbit(12)", ""},
		{"bit(16)", "b'0000000000000101'", "varbit", ""},
		{"char(5)", "'ab'", "char(5)", ""},
		{"bit(64)", "~0", "bit(64)", "x'ffffffffffffffff'"},
		{"year", "1980", "smallint", ""},
		{"date", "'2023-03-30'", "date", ""},
		{"date", "'1000-01-01'", "date", ""},
		{"date", "'2011-12-30'", "date", ""}, // Apia skipped this day.
		{"datetime(6)", "'2024-02-25 10:00:00.123456'", "timestamp", ""},
		{"datetime", "'2024-03-10 02:30:00'", "timestamp(0)", ""}, // Los Angeles skipped this hour.
		{"datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp", ""},
		{"timestamp(6) null", "'2024-11-03 08:30:00.000001'", "timestamptz", ""},
		{"timestamp null", "'2024-11-03 09:30:00'", "timestamp", ""},
		{"time(6)", "'23:59:59.999999'", "time", ""},
		{"time", "'24:00:00'", "time", ""},
		{"time", "'25:00:00'", "interval", ""},
		{"time(1)", "'-838:59:58.5'", "interval", ""},
		{"time", "'10:00:00'", "interval", ""},
		{"char(3)", "'abc'", "char(3)", ""},
		{"varchar(20)", "' αβγ 😀 ''\t\n'", "varchar(20)", ""},
		{"text", "''", "text", ""},
		{"longtext", "repeat('é', 70000)", "text", ""},
		{"varbinary(4)", "x'00ff5c00'", "bytea", `'\x00ff5c00'`},
		{"longblob", "''", "bytea", ""},
		{"json", `'{"a": {"b": [1, 2.50]}}'`, "jsonb", ""},
		{"json", `'"text"'`, "json", ""},
		{"enum('new','paid')", "'paid'", "status", ""},
		{"set('a','b')", "'a,b'", "text", ""},
		{"uuid", "'123e4567-e89b-12d3-a456-426614174000'", "uuid", ""},
		{"inet6", "'2001:db8::1'", "inet", ""},
		{"point", "point(0, 0)", "bytea", `'\x000000000101` + strings.Repeat("00", 19) + "'"},

		{"date", "'0000-00-00'", "", ""},
		{"datetime", "'2024-05-00 10:00:00'", "", ""},
		{"timestamp null", "'0000-00-00 00:00:00'", "", ""},
		{"year", "0", "", ""},
		{"varchar(5)", `'ab\0cd'`, "", ""},

		{"", "", "numeric", "'NaN'"},
		{"", "", "numeric", "'-Infinity'"},
		{"", "", "numeric", "1.0"},
		{"", "", "float8", "'NaN'"},
		{"", "", "float8", "'-0'"},
		{"", "", "real", "'Infinity'"},
		{"", "", "oid", "4294967295"},
		{"", "", "date", "'0044-03-15 BC'"},
		{"", "", "date", "'infinity'"},
		{"", "", "timestamp", "'12345-01-01 10:00'"},
		{"", "", "timestamptz", "'-infinity'"},
		{"", "", "timetz", "'10:00:00.5+05:45'"},
		{"", "", "interval", "'1 year -2 days 3.000004 s'"},
		{"", "", "varbit", "b'00101'"},
		{"", "", "xml", "'<a>b</a>'"},
		{"", "", "cidr", "'10.0.0.0/8'"},
		{"", "", "macaddr", "'08:00:2b:01:02:03'"},
		{"", "", "tstzrange", "'[2024-01-01,infinity)'"},
		{"", "", "polygon", "'((0,0),(1.5,1),(2,0))'"},
		{"", "", "tsvector", "'a:1 b:2'"},
		{"", "", "pair", `row(1, 'a "b"')`},
		{"", "", "text[]", `array['test', null, 'NULL', '', 'a,"b\']`},
		{"", "", "int[]", "'{}'"},
		{"", "", "int[]", "'{{1,2},{3,null}}'"},
		{"", "", "numeric[]", "'{1.50,2}'"},
		{"", "", "numeric(4,1)[]", "'{1.5,2}'"},
		{"", "", "boolean[]", "'{t,f}'"},
		{"", "", "date[]", "'{2023-03-30}'"},
		{"", "", "timestamptz[]", "'{2024-11-03 08:30:00.000001}'"},
		{"", "", "bytea[]", `array['\x00ff'::bytea]`},
		{"", "", "jsonb[]", `array['{"a": 1}'::jsonb]`},
		{"", "", "status[]", "'{new,paid}'"},
	}
}

func (w twin) on(db *testdb.Database) (columnType, value string) {
	switch {
	case db.Pool.Kind() == database.MySQL:
		return w.mysqlType, w.mysqlValue
	case w.postgresValue == "":
		return w.postgresType, w.mysqlValue
	}
	return w.postgresType, w.postgresValue
}

// createTwins makes a table with a row of the values and a row of nulls.
func createTwins(db *testdb.Database, table string, columns []twin) {
	declarations, values := "id int", "1"
	for i, column := range columns {
		columnType, value := column.on(db)
		declarations, values = fmt.Sprintf("%s, c%d %s", declarations, i, columnType), values+", "+value
	}
	db.Exec("drop table if exists "+table, "create table "+table+" ("+declarations+")",
		"insert into "+table+" values ("+values+")", "insert into "+table+" (id) values (2)")
}

func TestEveryColumnTypeArrivesExactly(t *testing.T) {
	my, pg := testdb.MySQL(t), testdb.Postgres(t)
	pg.Exec("create type status as enum ('new', 'paid')", "create type pair as (n int, s text)")
	defer func(host *time.Location) { time.Local = host }(time.Local)
	for _, direction := range [][2]*testdb.Database{{my, pg}, {pg, pg}, {pg, my}, {my, my}} {
		from, to := direction[0], direction[1]
		var columns []twin
		for _, column := range twins() {
			fromType, _ := column.on(from)
			if toType, _ := column.on(to); fromType != "" && toType != "" {
				columns = append(columns, column)
			}
		}
		createTwins(from, "source", columns)
		createTwins(to, "copied", columns)
		want := cellsOfCopy(to, len(columns))
		for _, zone := range []string{"UTC", "America/Los_Angeles", "Pacific/Apia"} {
			for _, logical := range []string{"true", "false"} {
				t.Run(fmt.Sprintf("%s to %s in %s, logical types %s", from.Pool.Kind(), to.Pool.Kind(), zone, logical), func(t *testing.T) {
					var err error
					if time.Local, err = time.LoadLocation(zone); err != nil {
						t.Fatal(err)
					}
					to.Exec("delete from copied")
					copySource(t, from, to, logical)
					for i, got := range cellsOfCopy(to, len(columns)) {
						if got != want[i] {
							t.Errorf("%.200v: got %.100q, want %.100q", columns[i], got, want[i])
						}
					}
				})
			}
		}
	}
}

func copySource(t *testing.T, from, to *testdb.Database, logicalTypes string) {
	t.Helper()
	read := newQuery(t, from, flowtest.Props{logicalTypesKey: logicalTypes})
	read.Send("select * from source")
	load := flowtest.New(t, sql.PutDatabaseRecord,
		flowtest.Props{"Record Reader": "avro", "Database Connection Pooling Service": "db", "Statement Type": "INSERT", "Table Name": "copied"},
		flowtest.Service("db", sql.DBCPConnectionPool, to.Properties()), flowtest.Service("avro", records.AvroReader, nil))
	load.Send(read.One(flowfile.Success).Content)
	load.One(flowfile.Success)
}

// cellsOfCopy returns what each column holds in both rows, as the server prints it.
func cellsOfCopy(db *testdb.Database, count int) []string {
	cells := make([]string, count)
	for i := range cells {
		cells[i] = strings.Join(db.Rows(fmt.Sprintf("select c%d, c%[1]d is null from copied order by id", i)), " / ")
	}
	return cells
}
