package sqlload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testdb"
)

func TestPostgresIntervalsRangesAndComposites(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE DOMAIN price AS numeric(5,2)", "CREATE TYPE prices AS RANGE (subtype = price)",
		"CREATE TYPE item AS (gone int, note varchar(4), amount numeric(5,2), days daterange, steps interval(0)[])", "ALTER TYPE item DROP ATTRIBUTE gone")
	const rounded = "!would be rounded"
	checkTypes(t, db, []dialect.Operation{dialect.Insert, dialect.Upsert}, []typeCase{
		{column: "interval", value: text("1.5 years 1.5 days"), want: "1 year 6 mons 1 day 12:00:00"},
		{column: "interval", value: text("1.55 years"), want: rounded},
		{column: "interval", value: text("0.0000005 seconds"), want: rounded},
		{column: "interval", value: text("P0001-02-03T04:05:06.5"), want: "1 year 2 mons 3 days 04:05:06.5"},
		{column: "interval(0)", value: text("1.5 seconds"), want: rounded},
		{column: "interval(0)", value: text("PT1.5M"), want: "00:01:30"},
		{column: "interval day", value: text("3 days"), want: "3 days"},
		{column: "interval day", value: text("3 days 02:00:00"), want: "!row 1: column v (interval day) cannot take"},
		{column: "interval day", value: text("3 days 02:00:00"), want: "3 days", policy: round},
		{column: "interval year", value: text("1-2"), want: rounded},
		{column: "interval year to month", value: text("1-2"), want: "1 year 2 mons"},
		{column: "interval day to minute", value: text("3 4:05"), want: "3 days 04:05:00"},
		{column: "interval hour[]", value: text("{01:00:00,01:30:00}"), want: "!element 2: it would be rounded"},
		{column: "timetz(0)", value: text("10:00:00.5+02"), want: rounded},
		{column: "tsrange", value: text(`["2024-01-01 10:00:00.123456",infinity)`), want: `["2024-01-01 10:00:00.123456",infinity)`},
		{column: "tsrange", value: text(`(,"2024-01-01 10:00:00.1234567"]`), want: "!part 2: it would be rounded"},
		{column: "tsrange", value: text(`(,"2024-01-01 10:00:00.1234567"]`), want: `(,"2024-01-01 10:00:00.123457"]`, policy: round},
		{column: "tsrange", value: text("[Jan 5 2024,)"), want: `["2024-01-05 00:00:00",)`},
		{column: "tsrange", value: text("[Jan 5 2024 10:00:00.1234567,)"), want: rounded},
		{column: "tsrange", value: text("empty"), want: "empty"},
		{column: "daterange", value: text("[2024-01-01 10:00:00,)"), want: "!time of day would be lost"},
		{column: "daterange[]", value: text(`{"[2024-01-01 10:00:00,)"}`), want: "!element 1: part 1: its time of day"},
		{column: "tstzmultirange", value: text("{(,2020-01-01], [2024-01-01T10:00:00.1234567Z,)}"), want: "!part 3: it would be rounded"},
		{column: "prices", value: text("[1.25,2)"), want: "[1.25,2.00)"},
		{column: "prices", value: text("[1.255,2)"), want: rounded},
		{column: "item", value: text(`("a"",]",1.25,"[2024-01-01,)",{00:00:01})`), want: `("a"",]",1.25,"[2024-01-01,)",{00:00:01})`},
		{column: "item", value: text(`(a],1.255,,)`), want: "!part 2: it would be rounded"},
		{column: "item", value: text(`("abcd ",,,)`), want: "!part 1: it is too long"},
		{column: "item", value: text(`(,,"[2024-01-01 10:00:00,)",)`), want: "!time of day would be lost"},
		{column: "item", value: text(`(,,,{00:00:01.5})`), want: rounded},
	})
}

func TestIntervalsFitExactlyWhenPostgresKeepsThem(t *testing.T) {
	t.Parallel()
	db, random := testdb.Postgres(t), rand.New(rand.NewPCG(1, 2))
	number := func() string {
		return []string{"", "", "-"}[random.IntN(3)] + []string{"0", "1", "12", "24", "60", "90", "1000", "1.5", "0.25", "2.75"}[random.IntN(10)]
	}
	spell := func(units ...string) (spelled string) {
		for _, unit := range units {
			if random.IntN(len(units)) < 2 {
				spelled += number() + unit
			}
		}
		return spelled
	}
	for _, limit := range []string{"year", "month", "day", "hour", "day to minute", "second(0)", "second(3)"} {
		db.Exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (v interval "+limit+")")
		table, err := dialect.Postgres{}.Describe(t.Context(), db.Conn(), dialect.TableName{Name: "t"})
		if err != nil {
			t.Fatal(err)
		}
		var texts []string
		for range 100 {
			texts = append(texts,
				spell(" decades ", " yrs ", " mons ", " weeks ", " d ", " hours ", " m ", []string{" secs ", " ms "}[random.IntN(2)])+"0 centuries",
				"P"+spell("Y", "M", "W")+"0DT"+spell("H", "M")+number()+"S",
				fmt.Sprintf("%d-%d %d -%d:%02d:%s", random.IntN(2), random.IntN(2), random.IntN(2), random.IntN(2), random.IntN(2), []string{"00", "01", "00.5"}[random.IntN(3)]))
		}
		for _, answer := range db.Rows("SELECT x, x::interval::text = x::interval::interval "+limit+"::text FROM unnest(string_to_array(?, '|')) x", strings.Join(texts, "|")) {
			spelled, kept, _ := strings.Cut(answer, "|")
			if fits := intervalFits(spelled, &table.Columns[0].Type); fits != (kept == "t") {
				t.Errorf("%s in interval %s: fits is %t", spelled, limit, fits)
			}
		}
	}
}

func FuzzIntervalsAndLiterals(f *testing.F) {
	for _, seed := range []string{"@ 1.5 years -3 4:05:06.7 ago", "P1-2-3T4:5:6.", `("a""\,",[1,2))`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parseInterval(text).rounded && !strings.Contains(text, ".") {
			t.Errorf("%q has no fraction to round", text)
		}
		quoted := `(,"` + strings.NewReplacer(`"`, `""`, `\`, `\\`).Replace(text) + `")`
		for position, part := range literalParts(quoted, false) {
			if position != 1 || part != text {
				t.Errorf("part %d of %s is %q", position, quoted, part)
			}
		}
	})
}

func TestPaddingIsNeitherAddedNorDropped(t *testing.T) {
	t.Parallel()
	pad, insert := Policy{Pad: true}, []dialect.Operation{dialect.Insert}
	checkTypes(t, testdb.MySQL(t), insert, []typeCase{
		{column: "char(5)", value: text(" ab"), want: " ab"},
		{column: "char(5)", value: text("äb   "), want: "äb"},
		{column: "char(5)", value: text("ab "), want: `!column v (char(5)) cannot take "ab ": its trailing spaces`},
		{column: "char(5)", value: text("ab "), want: "ab", policy: pad},
		{column: "varchar(5)", value: text("ab "), want: "ab "},
		{column: "binary(3)", value: raw("abc"), want: "abc"},
		{column: "binary(3)", value: raw("ab"), want: "!Padding"},
		{column: "binary(3)", value: raw("ab"), want: "ab\x00", policy: pad},
		{column: "bit(4)", value: text("11"), read: "v + 0", want: "3"},
	})
	checkTypes(t, testdb.Postgres(t), insert, []typeCase{
		{column: "bit(4)", value: text("0011"), want: "0011"},
		{column: "bit(4)", value: text("11"), want: "!Padding"},
		{column: "bit(4)", value: text("00011"), want: "!Padding"},
		{column: "bit(4)", value: text("11"), want: "0011", policy: pad},
		{column: "varbit", value: raw("\x05"), want: "00000101"},
	})
}

func TestAnUpsertDoesNotMergeKeysThatDiffer(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		loose := map[database.Kind]string{
			database.MySQL: "varchar(9) COLLATE utf8mb4_general_ci", database.PostgreSQL: "text COLLATE loose", database.SQLite: "text COLLATE NOCASE",
		}[db.Pool.Kind()]
		if db.Pool.Kind() == database.PostgreSQL {
			db.Exec("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		db.Exec("CREATE TABLE t (n int, k "+loose+", v int, PRIMARY KEY (n, k))", "INSERT INTO t VALUES (1, 'abc', 0)")
		upsert := load{operation: dialect.Upsert, fields: "n,k,v", rows: []row{
			{long(1), text("abc"), long(1)}, {long(1), text("ABC"), long(2)}, {long(2), text("x"), long(3)}, {long(2), text("X"), long(4)}, {long(3), text("X"), long(5)},
		}}
		_, err := upsert.run(t, db)
		wantError(t, err, "key (n, k)", "Similar Keys")
		_, err = load{operation: dialect.Upsert, fields: "n,k", rows: []row{{long(1), text("Abc")}}}.run(t, db)
		wantError(t, err, "Similar Keys")
		load{operation: dialect.Upsert, fields: "n,k", rows: []row{{long(1), text("abc")}, {long(1), text("abc")}}}.must(t, db)

		var refused []int64
		upsert.refused = func(refusal *RowError) error { refused = append(refused, refusal.Row); return nil }
		if upsert.must(t, db); !slices.Equal(refused, []int64{2, 4}) {
			t.Errorf("the rows %v were refused", refused)
		}
		wantRows(t, db, "SELECT * FROM t ORDER BY n", "1|abc|1", "2|x|3", "3|X|5")

		upsert.refused, upsert.options.Policy.MergeKeys = nil, true
		upsert.must(t, db)
		wantRows(t, db, "SELECT * FROM t ORDER BY n", "1|abc|2", "2|x|4", "3|X|5")
	})
}

func TestMySQLKeysThatDifferInOtherWays(t *testing.T) {
	t.Parallel()
	db := testdb.MySQL(t)
	db.Exec("CREATE TABLE t (k varchar(9) CHARACTER SET latin1 PRIMARY KEY, mail varchar(9) COLLATE utf8mb4_general_ci UNIQUE)", "INSERT INTO t VALUES ('é', 'e@x')")
	upsert := func(key, mail string) load {
		return load{operation: dialect.Upsert, fields: "k,mail", rows: []row{{text(key), text(mail)}}}
	}
	for _, merging := range []load{upsert("e", "new"), upsert("é ", "new"), upsert("other", "E@x")} {
		_, err := merging.run(t, db)
		wantError(t, err, "Similar Keys")
	}
	upsert("é", "E@x").must(t, db)
	wantRows(t, db, "SELECT * FROM t", "é|E@x")

	db.Exec("ALTER TABLE t MODIFY k varchar(9) COLLATE utf8mb4_bin")
	_, err := upsert("é ", "new").run(t, db)
	wantError(t, err, "Similar Keys")
	db.Exec("ALTER TABLE t MODIFY k varchar(9) COLLATE utf8mb4_nopad_bin")
	upsert("é ", "new").must(t, db)
	wantRows(t, db, "SELECT * FROM t ORDER BY k", "é|E@x", "é |new")
}
