package cdc

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/testdb"
)

func TestFollowAppliesEveryKindOfChange(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		from.Exec(churnTable)
		testdb.Each(t, func(t *testing.T, to *testdb.Database) {
			random, last := rand.New(rand.NewPCG(1, 1)), 1
			from.Exec("TRUNCATE TABLE t", "INSERT INTO t VALUES (1, 0, NULL)")
			r := from.follow(t, to, nil)
			catchUp(t, r)[0].WantAttr("sync.created", "true").WantAttr("sync.rows", "1")
			for round := range 6 {
				statements := []string{"START TRANSACTION"}
				for range 30 {
					statements = append(statements, churn(random, &last))
				}
				from.Exec(append(statements, "COMMIT", "START TRANSACTION", "DELETE FROM t", "ROLLBACK")...)
				if round == 3 {
					from.Exec("TRUNCATE TABLE t", "INSERT INTO t VALUES (-1, 0, 'after')")
					r.Restart()
				}
				catchUp(t, r)[0].WantAttr("sync.created", "false")
				wantSame(t, from, to, churnRows)
			}
			if reports := catchUp(t, r); len(reports) > 0 {
				t.Errorf("nothing changed, but %v", reports[0].Attributes)
			}
		})
	})
}

func TestFollowTakesItsSnapshotUnderWrites(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		from.Exec(churnTable)
		stop, stopped, conn := make(chan struct{}), make(chan error), from.Conn()
		go func() {
			random, last := rand.New(rand.NewPCG(2, 2)), 0
			for {
				select {
				case <-stop:
					close(stopped)
					return
				default:
					if _, err := conn.Exec(t.Context(), churn(random, &last)); err != nil {
						stopped <- err
						return
					}
				}
			}
		}()
		to := testdb.Postgres(t)
		r := from.follow(t, to, nil)
		for range 4 { // A row that came by both ways would break the key, and one that came by neither would be missing.
			to.Exec("DROP TABLE IF EXISTS t")
			catchUp(t, r.Restart())[0].WantAttr("sync.created", "true")
			catchUp(t, r)
		}
		close(stop)
		if err := <-stopped; err != nil {
			t.Fatal(err)
		}
		catchUp(t, r)
		wantSame(t, from, to, churnRows)
	})
}

func TestFollowCopiesAgainAfterASchemaChange(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		to := testdb.Postgres(t)
		from.Exec(churnTable, "CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO t VALUES (1, 1, 'a')")
		r := from.follow(t, to, nil)
		catchUp(t, r)
		from.Exec("INSERT INTO t VALUES (2, 2, 'b')", "ALTER TABLE t ADD extra int DEFAULT 7", "INSERT INTO t VALUES (3, 3, 'c', 8)", "INSERT INTO other VALUES (1)")
		catchUp(t, r)
		wantList(t, to.Rows("SELECT id, extra FROM t ORDER BY id"), "1|7", "2|7", "3|8")
		from.Exec("ALTER TABLE t DROP n", "UPDATE t SET extra = 9 WHERE id = 1", "INSERT INTO other VALUES (2)")
		catchUp(t, r)
		wantList(t, to.Rows("SELECT id, n, extra FROM t ORDER BY id"), "1||9", "2||7", "3||8")
		wantList(t, to.Rows("SELECT id FROM other ORDER BY id"), "1", "2")

		from.Exec("DROP TABLE other", "CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO other VALUES (3)",
			"CREATE TABLE late (id int PRIMARY KEY)", "INSERT INTO late VALUES (4)")
		catchUp(t, r.Restart())
		wantList(t, to.Rows("SELECT id FROM other UNION ALL SELECT id FROM late"), "3", "4")
		from.Exec("CREATE INDEX by_extra ON t (extra)", "DELETE FROM t WHERE id = 1")
		catchUp(t, r.Restart())[0].WantAttr("sync.rows", "1")
	})
}

type typeCase struct{ definition, values string }

var mysqlTypes = []typeCase{
	{"tinyint", "-128;127"}, {"tinyint unsigned", "255;0"}, {"year", "0;2155;1901"}, {"smallint unsigned", "65535"}, {"mediumint", "-8388608;8388607"},
	{"mediumint unsigned", "16777215"}, {"int unsigned", "4294967295"}, {"bigint", "-9223372036854775808"}, {"bigint unsigned", "18446744073709551615"},
	{"float", "1.2345678;-3.4e38"}, {"double", "0.1;1.7976931348623157e308"},
	{"decimal(65,30)", "-12345678901234567890123456789012345.123456789012345678901234567891;0;0.000000000000000000000000000001"},
	{"decimal(9,9)", "-0.000000001;0.999999999"}, {"decimal(10,0) unsigned", "9999999999;1"}, {"decimal(12,2)", "-1.50;1000000000.01"},
	{"bit(1)", "1;0"}, {"bit(9)", "257"}, {"bit(64)", "18446744073709551615;1"},
	{"date", "'0000-00-00';'9999-12-31';'2024-00-10';'1000-01-01'"}, {"datetime", "'0000-00-00 00:00:00';'2024-02-29 23:59:59'"},
	{"datetime(1)", "'2024-01-01 00:00:00.9'"}, {"datetime(3)", "'1969-12-31 23:59:59.999'"}, {"datetime(6)", "'9999-12-31 23:59:59.999999';'2024-01-00 01:02:03.000004'"},
	{"timestamp(6) null", "'2038-01-19 03:14:07.999999';'0000-00-00 00:00:00';'1970-01-01 00:00:01'"},
	{"time", "'-838:59:59';'838:59:59';'23:59:59'"}, {"time(2)", "'-00:00:00.01';'-01:02:03.99';'01:02:03.5'"},
	{"time(4)", "'-00:00:01.0001';'24:00:00'"}, {"time(6)", "'-12:00:00.000001';'00:00:00.999999'"},
	{"geometry", "ST_GeomFromText('POINT(1 2)')"},
	{"enum('a','it''s','é') character set latin1", "'it''s';'é'"}, {"set('a','b','c','d','e','f','g','h','i')", "'a,i';''"},
	{"char(100)", "'😀 ';''"}, {"binary(4)", "x'6100';x'ff000001'"}, {"varchar(63)", "'a  '"}, {"varchar(64)", `REPEAT('😀', 64);'a\0b'`},
	{"varbinary(300)", "x'00ff00';''"}, {"tinyblob", "x'80'"}, {"longblob", "REPEAT(x'fe', 70000)"}, {"mediumtext", "REPEAT('é', 70000)"},
	{"varchar(9) character set latin1", "'é€';_latin1 x'81'"}, {"text character set cp1251", "'привет'"}, {"char(9) character set utf16", "'a😀'"},
	{"varchar(9) character set ucs2", "'aé'"}, {"varchar(9) character set utf32", "'a😀'"}, {"varchar(9) character set sjis", "'日本ｱ表a'"},
	{"varchar(9) character set ujis", "'日本ｱé'"}, {"varchar(9) character set gbk", "'中文a'"}, {"varchar(9) character set euckr", "'한글'"},
	{"json", `'{"b": [1, -70000, 4294967296, 18446744073709551615, true, null, {}], "a": "é\\n\\u0001\\b\\"/"}';'null';` +
		`'[1.0, 1e14, 1e15, 1.5e300, 1e-15, 1e-16, 0.1, -0.0, 1234567890123456.7]';JSON_ARRAY(REPEAT('x', 70000), 70000, -1, JSON_OBJECT('k', 1));` +
		`JSON_ARRAY(1.50, DATE '2024-01-02', TIME '-01:02:03.5', TIMESTAMP '2024-01-02 03:04:05.678', x'61')`},
}

var ownTypes = map[string][]typeCase{
	"mariadb": {{"uuid", "'123e4567-e89b-12d3-a456-426655440000';'00000000-0000-4000-8000-000000000001'"}, {"inet6", "'2001:db8::';'::ffff:1.2.3.4'"}, {"inet4", "'10.0.0.0'"}},
	"mysql":   {{"vector(2)", "STRING_TO_VECTOR('[1.5, 2]')"}, {"varchar(9) character set gb18030", "'中😀'"}},
	"postgres": {
		{"bool", "true;false"}, {"int8", "-9223372036854775808"}, {"float4", "1.2345678;'NaN'"}, {"float8", "0.1;'-Infinity'"}, {"numeric", "1.500;'NaN';1e-30"},
		{"numeric(12,2)", "-1.5"}, {"money", "-1234.56"}, {"bytea", `'\x00ff';''`}, {"blob", `'\x00ff'`}, {"text", "'😀';''"}, {"char(3)", "'a'"},
		{"date", "'infinity';'0044-03-15 BC';'2024-02-29'"}, {"timestamp", "'2024-01-01 00:00:00.000001'"}, {"timestamptz", "'2024-01-01 00:00:00.5+05:45'"},
		{"time", "'24:00:00';'01:02:03.000004'"}, {"interval", "'1 mon -2 days 00:00:00.5'"}, {"uuid", "'123e4567-e89b-12d3-a456-426655440000'"},
		{"jsonb", `'{"a": 1.50}'`}, {"int[]", "'{1,NULL}';'{{1},{2}}'"}, {"text[]", `'{"a,b",""}'`}, {"mood", "'glad'"}, {"bit(3)", "B'101'"}, {"int4range", "'[1,3)'"},
	},
}

// TestFollowedValuesAreExact has the same rows reach one table through the log and another through a query.
func TestFollowedValuesAreExact(t *testing.T) {
	for _, variant := range []struct{ server, variable, value string }{
		{"postgres", "", ""}, {"mariadb", "binlog_row_metadata", "FULL"}, {"mariadb", "log_bin_compress", "ON"}, {"mariadb", "binlog_checksum", "NONE"},
		{"mysql", "binlog_row_metadata", "FULL"}, {"mysql", "binlog_transaction_compression", "ON"},
	} {
		t.Run(variant.server+" "+variant.variable, func(t *testing.T) {
			from, cases := newSource(t, variant.server), ownTypes[variant.server]
			setup := []string{"CREATE DOMAIN blob AS bytea", "CREATE TYPE mood AS ENUM ('glad')"}
			if variant.server != "postgres" {
				from.set(t, variant.variable, variant.value)
				from.set(t, "sql_mode", "'STRICT_ALL_TABLES'")
				setup, cases = nil, append(cases, mysqlTypes...)
			}
			from = newSource(t, variant.server) // Only new sessions have those settings.
			definitions, rows := []string{"id int PRIMARY KEY"}, make([]string, 6)
			for i, c := range cases {
				definitions = append(definitions, fmt.Sprintf("c%d %s", i, c.definition))
				values := append(strings.Split(c.values, ";"), "NULL", "NULL", "NULL", "NULL", "NULL")
				for row := range rows {
					rows[row] += ", " + values[row]
				}
			}
			from.Exec(append(setup, "CREATE TABLE t ("+strings.Join(definitions, ", ")+")")...)
			r := from.follow(t, from.Database, props{"Tables": "t", "Target Table Prefix": "logged_"})
			catchUp(t, r)
			for id, row := range rows {
				from.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d%s)", id, row))
			}
			from.Exec("UPDATE t SET id = id + 10")
			catchUp(t, r)[0].WantAttr("sync.rows", "12")
			for i, c := range cases {
				if c.definition == "json" && variant.server == "mysql" {
					continue
				}
				query := fmt.Sprintf("SELECT '%s', c%d IS NULL, c%[2]d FROM ", strings.ReplaceAll(c.definition, "'", ""), i)
				wantList(t, from.Rows(query+"logged_t ORDER BY id"), from.Rows(query+"t ORDER BY id")...)
			}
			if variant.server == "mysql" { // Its JSON column would tidy the text, so it is compared in another kind of database.
				to := testdb.SQLite(t)
				from.Exec("CREATE TABLE j (id int PRIMARY KEY, doc json)")
				r := from.follow(t, to, props{"Tables": "j"})
				catchUp(t, r)
				from.Exec(fmt.Sprintf("INSERT INTO j SELECT id, c%d FROM t", len(cases)-1))
				catchUp(t, r)
				wantSame(t, from, to, "SELECT doc FROM j ORDER BY id")
			}
		})
	}
}

func TestFollowKeepsLongValuesThatTheLogOmits(t *testing.T) {
	from := newSource(t, "postgres")
	from.Exec(`CREATE TABLE t (id int PRIMARY KEY, n int, long text)`, "ALTER TABLE t ALTER long SET STORAGE EXTERNAL")
	testdb.Each(t, func(t *testing.T, to *testdb.Database) {
		from.Exec("TRUNCATE t", "INSERT INTO t SELECT n, 0, repeat(n::text, 9000) FROM "+from.series(4))
		r := from.follow(t, to, nil)
		catchUp(t, r)
		from.Exec("UPDATE t SET n = 1 WHERE id < 3", "UPDATE t SET id = 20 WHERE id = 2", "UPDATE t SET id = 30, n = 3 WHERE id = 3", "UPDATE t SET long = 'short' WHERE id = 4",
			"INSERT INTO t VALUES (5, 0, repeat('5', 9000))", "UPDATE t SET id = 2 WHERE id = 5", "UPDATE t SET n = 2 WHERE id = 2")
		catchUp(t, r)[0].WantAttr("sync.rows", "8")
		wantSame(t, from, to, "SELECT * FROM t ORDER BY id")
	})
}

func TestFollowsAPartitionedTable(t *testing.T) {
	from, to := newSource(t, "postgres"), testdb.Postgres(t)
	from.Exec(churnTable+" PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)", "CREATE TABLE high PARTITION OF t DEFAULT")
	r := from.follow(t, to, nil)
	catchUp(t, r)
	from.Exec("INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')", "UPDATE t SET id = 11 WHERE id = 1")
	catchUp(t, r)
	wantList(t, to.Rows(churnRows), "2|2|b", "11|1|a")
	from.Exec("TRUNCATE low")
	catchUp(t, r.Restart())
	wantList(t, to.Rows(churnRows), "11|1|a")
}

func TestFollowRefusesTablesThatItWouldGetWrong(t *testing.T) {
	for _, c := range []struct{ server, statement, reason string }{
		{"mariadb", "CREATE TABLE bad (id int)", "no primary key"},
		{"mariadb", "CREATE TABLE bad (id int PRIMARY KEY) ENGINE = MyISAM", "with transactions"},
		{"mariadb", "CREATE TABLE bad (id bigint PRIMARY KEY, CONSTRAINT parent FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)", "foreign key parent"},
		{"postgres", "CREATE TABLE bad (id int PRIMARY KEY); ALTER TABLE bad REPLICA IDENTITY NOTHING", "REPLICA IDENTITY"},
		{"postgres", "CREATE UNLOGGED TABLE bad (id int PRIMARY KEY)", "unlogged"},
		{"postgres", "CREATE TABLE bad (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)", "generated column twice"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			from := newSource(t, c.server)
			from.Exec(churnTable, c.statement)
			r := from.follow(t, testdb.SQLite(t), nil).Trigger()
			r.One(flowfile.Failure).WantReason("table bad", c.reason)
			r.One(flowfile.Success).WantAttr("sync.table", "t")
			from.Exec("DELETE FROM bad") // It would be refused, had a table without an identity been published.
		})
	}
}

func TestFollowStopsAtAValueThatDoesNotFit(t *testing.T) {
	from, to := newSource(t, "mariadb"), testdb.Postgres(t)
	from.Exec("CREATE TABLE t (id int PRIMARY KEY, day date)")
	r := from.follow(t, to, nil)
	catchUp(t, r)
	from.Exec("INSERT INTO t VALUES (1, '2024-01-01'), (2, '0000-00-00')")
	r.Clear().Trigger().One(flowfile.Failure).WantReason("table t", "0000-00-00")
	wantList(t, to.Rows("SELECT * FROM t"))
	catchUp(t, from.follow(t, to, props{"Zero Dates": "Store NULL"}))[0].WantAttr("sync.changed.count", "1")
	wantList(t, to.Rows("SELECT * FROM t ORDER BY id"), "1|2024-01-01", "2|")
}

func TestFollowNamesALostLogAndCanStartAfresh(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		to := testdb.Postgres(t)
		from.Exec(churnTable)
		r := from.follow(t, to, nil)
		catchUp(t, r)
		r.Restart()
		from.Exec("INSERT INTO t VALUES (1, 1, 'a')")
		cause := from.loseLog(t)
		r.Clear().Trigger().One(flowfile.Failure).WantReason(cause, "millrace_positions")
		to.Exec("DELETE FROM millrace_positions")
		catchUp(t, r)
		wantList(t, to.Rows(churnRows), "1|1|a")
	})
}

func TestFollowNeedsOnlyTheDocumentedPrivileges(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		to, reader := testdb.Postgres(t), *from.Database
		reader.User = from.Name
		fill := strings.NewReplacer("NAME", from.Name, "SECRET", from.Password).Replace
		if from.Exec(churnTable, "INSERT INTO t VALUES (1, 1, 'a')"); from.server == "postgres" {
			from.Exec(fill("CREATE USER NAME REPLICATION PASSWORD 'SECRET'; GRANT CREATE ON DATABASE NAME TO NAME; ALTER TABLE t OWNER TO NAME"))
		} else {
			from.Exec(fill("CREATE USER NAME IDENTIFIED BY 'SECRET'"), fill("GRANT SELECT, LOCK TABLES ON NAME.* TO NAME"),
				fill("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO NAME"))
		}
		r := source{&reader, from.server}.follow(t, to, nil)
		catchUp(t, r)
		from.Exec("INSERT INTO t VALUES (2, 2, 'b')")
		catchUp(t, r)
		wantList(t, to.Rows(churnRows), "1|1|a", "2|2|b")
	})
}

func TestFollowSurvivesAKeyThatIsBrieflyNotUnique(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		to, own := testdb.Postgres(t), props{"key.t": "id"}
		if from.Exec("CREATE TABLE t (id int NOT NULL, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"); from.server == "postgres" {
			own = nil
			from.Exec("ALTER TABLE t ADD PRIMARY KEY (id) DEFERRABLE, REPLICA IDENTITY FULL")
		}
		r := from.follow(t, to, own)
		catchUp(t, r)
		for _, statements := range [][]string{
			{"UPDATE t SET id = id + 1"},
			{"START TRANSACTION", "INSERT INTO t VALUES (7, 1)", "INSERT INTO t VALUES (7, 2)", "DELETE FROM t WHERE id = 7 AND n = 2", "COMMIT"},
		} {
			if from.server == "postgres" && len(statements) > 1 {
				statements[0] += "; SET CONSTRAINTS ALL DEFERRED"
			}
			from.Exec(statements...)
			catchUp(t, r)
			wantSame(t, from, to, "SELECT * FROM t ORDER BY id")
		}
	})
}

func TestFollowCopiesATableThatWasLeftOutForAWhile(t *testing.T) {
	each(t, allServers, func(t *testing.T, from source) {
		to := testdb.Postgres(t)
		from.Exec(churnTable, "CREATE TABLE other (id int PRIMARY KEY)")
		both, one := from.follow(t, to, nil).Trigger().Restart(), from.follow(t, to, props{"Tables": "other"})
		from.Exec("INSERT INTO t VALUES (1, 1, 'a')", "INSERT INTO other VALUES (1)")
		if catchUp(t, one); from.server != "postgres" {
			from.Exec("FLUSH BINARY LOGS", "INSERT INTO other VALUES (2)")
			catchUp(t, one)
			from.purge(t)
		}
		one.Restart()
		catchUp(t, both)
		wantList(t, to.Rows(churnRows), "1|1|a")
	})
}
