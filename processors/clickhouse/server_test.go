package clickhouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/testserver"
	records "github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

const current, old, oldSecure = "127.0.0.1:28123", "127.0.0.1:28124", "127.0.0.1:28443"

// A scratch is a database of one test.
type scratch struct {
	t          testing.TB
	host, name string
	pool       *database.Pool
}

func open(t testing.TB, url, password string) *database.Pool {
	t.Helper()
	pool, err := database.Open(database.Config{URL: url, Login: database.Login{User: "mill", Password: password}, Drivers: []*database.Driver{driver()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func newScratch(t testing.TB, host string, statements ...string) *scratch {
	testserver.Need(t)
	s := &scratch{t: t, host: host, name: "test_" + strings.ToLower(rand.Text()), pool: open(t, "jdbc:ch://"+host, "mill-secret")}
	s.rows("CREATE DATABASE " + s.name)
	s.pool = open(t, s.url(), "mill-secret")
	for _, statement := range statements {
		s.rows(statement)
	}
	return s
}

func (s *scratch) url() string { return "jdbc:clickhouse://" + s.host + "/" + s.name }

func (s *scratch) rows(query string) string {
	s.t.Helper()
	conn, err := s.pool.Acquire(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Release()
	rows, err := conn.Strings(s.t.Context(), query)
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

func (s *scratch) want(query, want string) {
	s.t.Helper()
	if got := s.rows(query); got != want {
		s.t.Errorf("%s\n got %.600q\nwant %.600q", query, got, want)
	}
}

func (s *scratch) runner(component *flowfile.Component, properties, more flowtest.Props, options ...flowtest.Option) *flowtest.Runner {
	s.t.Helper()
	maps.Copy(properties, more)
	return flowtest.New(s.t, component, properties, append(options, flowtest.With(Components()...),
		flowtest.Service("db", sql.DBCPConnectionPool, flowtest.Props{"Database Connection URL": s.url(), "Database User": "mill", "Password": "mill-secret"}),
		flowtest.Service("in", records.JSONTreeReader, nil), flowtest.Service("avro", records.AvroReader, nil),
		flowtest.Service("out", records.JSONRecordSetWriter, flowtest.Props{"Output Grouping": "output-oneline"}))...)
}

const poolKey = "Database Connection Pooling Service"

func (s *scratch) loader(more flowtest.Props) *flowtest.Runner {
	return s.runner(sql.PutDatabaseRecord, flowtest.Props{poolKey: "db", "Record Reader": "in", "Statement Type": "INSERT", "Table Name": "t"}, more)
}

func (s *scratch) query(query string) *flowtest.Runner {
	return s.runner(sql.ExecuteSQLRecord, flowtest.Props{poolKey: "db", "Record Writer": "out", "Use Avro Logical Types": "true", "SQL Query": query}, nil).Send("")
}

func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `{"id":%d,"name":"customer number %[1]d","price":%[1]d.25,"at":"2024-05-01T10:20:30Z"}`+"\n", i)
	}
	return text.String()
}

const numberedTable = "CREATE TABLE t (id Int64, name String, price Decimal(18, 2), at DateTime) ENGINE = MergeTree ORDER BY id"

func TestEveryTypeIsWrittenAndReadExactly(t *testing.T) {
	for _, c := range []struct{ column, in, stored, out string }{
		{"Int8", "-128", "-128", "-128"},
		{"UInt32", "4294967295", "4294967295", "4294967295"},
		{"Int64", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"},
		{"UInt64", "18446744073709551615", "18446744073709551615", "18446744073709551615"},
		{"Int128", `"-170141183460469231731687303715884105728"`, "-170141183460469231731687303715884105728", "-170141183460469231731687303715884105728"},
		{"UInt256", "7", "7", "7"},
		{"Float32", "0.1", "0.1", "0.1"},
		{"Float64", "0.30000000000000004", "0.30000000000000004", "0.30000000000000004"},
		{"Decimal(9, 2)", "-1.5", "-1.5", "-1.50"},
		{"Decimal(38, 10)", `"-1234567890123456789012345678.0123456789"`, "-1234567890123456789012345678.0123456789", "-1234567890123456789012345678.0123456789"},
		{"Decimal(76, 3)", "-0.001", "-0.001", "-0.001"},
		{"Bool", "true", "true", "true"},
		{"LowCardinality(Nullable(String))", `"é\t'\\\u0000"`, "é\t'\\\x00", `"é\t'\\\u0000"`},
		{"Nullable(Int32)", "null", "", "null"},
		{"FixedString(2)", `"ab"`, "ab", `"ab"`},
		{`Enum8('a,\')' = -3, 'b' = 2)`, `"a,')"`, "a,')", `"a,')"`},
		{"UUID", `"00112233-4455-6677-8899-aabbccddeeff"`, "00112233-4455-6677-8899-aabbccddeeff", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{"IPv4", `"127.0.0.9"`, "127.0.0.9", `"127.0.0.9"`},
		{"IPv6", `"::1"`, "::1", `"::1"`},
		{"Date", `"2149-06-06"`, "2149-06-06", ""},
		{"Date32", `"1900-01-01"`, "1900-01-01", ""},
		{"DateTime", `"2024-05-01T10:20:30+02:00"`, "2024-05-01 08:20:30", "1714551630000"},
		{"DateTime64(9, 'Asia/Tokyo')", `"1969-12-31T23:59:59.123456789Z"`, "1970-01-01 08:59:59.123456789", "-876.543211"},
		{"Array(Array(Nullable(Decimal(9, 1))))", "[[1.5,null],[]]", "[[1.5,NULL],[]]", "[[1.5,null],[]]"},
		{"Map(UInt8, String)", `{"1":"a","2":"b"}`, "{1:'a',2:'b'}", `{"1":"a","2":"b"}`},
		{"Tuple(n Int8, `a b` Array(String))", `"{\"a b\":[\"x\"],\"n\":1}"`, "(1,['x'])", `{"n":1,"a b":["x"]}`},
		{"JSON", `{"a":{"b":"c"}}`, `{"a":{"b":"c"}}`, `"{\"a\":{\"b\":\"c\"}}"`},
	} {
		t.Run(c.column, func(t *testing.T) {
			s := newScratch(t, current, "CREATE TABLE t (v "+c.column+") ENGINE = Memory", "CREATE TABLE twin AS t")
			s.loader(nil).Send(`{"v":` + c.in + `}`).One(flowfile.Success)
			s.want("SELECT toString(v) FROM t", c.stored)
			if out := s.query("SELECT v FROM t").One(flowfile.Success); c.out != "" {
				out.WantContent(`{"v":` + c.out + `}`)
			}
			avro := s.runner(sql.ExecuteSQL, flowtest.Props{poolKey: "db", "SQL Query": "SELECT v FROM t"}, nil).Send("").One(flowfile.Success)
			s.loader(flowtest.Props{"Record Reader": "avro", "Table Name": "twin"}).Send(avro.Content).One(flowfile.Success)
			s.want("SELECT toString(v) FROM twin", c.stored)
		})
	}
}

func TestValuesThatTheServerWouldChangeAreRefused(t *testing.T) {
	for column, value := range map[string]string{
		"UInt8": "256", "Int32": "null", "Date": `"1969-12-31"`, "Date32": `"2300-01-01"`, "DateTime": `"2107-01-01T00:00:00Z"`,
		"DateTime64(3)": `"2024-01-01T00:00:00.0001Z"`, "DateTime64(9)": `"2263-01-01T00:00:00Z"`, "Decimal(9, 2)": "1.005", "FixedString(1)": `"é"`,
		"Enum8('a' = 1)": `"A"`, "UInt128": "-1", "Array(UInt8)": "[1,300]", "IPv4": `"::1"`, "Tuple(a Int8)": `{"a":1,"b":2}`,
	} {
		s := newScratch(t, current, "CREATE TABLE t (v "+column+") ENGINE = Memory")
		s.loader(nil).Send(`{"v":`+value+`}`).One(flowfile.Failure).WantReason("row 1", "column v")
		s.want("SELECT count() FROM t", "0")
	}
}

func TestRefusedRowsCanBeSetAside(t *testing.T) {
	s := newScratch(t, current, "CREATE TABLE t (id UInt8, note String DEFAULT 'none', twice UInt16 MATERIALIZED 2 * id) ENGINE = MergeTree ORDER BY id")
	r := s.loader(flowtest.Props{"Refused Rows": "Set Aside"}).Send(`[{"id":null},{"id":1},{"id":999},{"id":2}]`)
	r.Want(flowfile.Success, 1)[0].WantAttr("putdatabaserecord.rejected.count", "2")
	s.want("SELECT id, note, twice FROM t ORDER BY id", "1|none|2\n2|none|4")
	s.loader(flowtest.Props{"Statement Type": "UPSERT"}).Send(`{"id":1}`).One(flowfile.Failure).WantReason("only be inserted")
	s.loader(flowtest.Props{"Delivery Guarantee": "Exactly Once"}).Send(`{"id":1}`).One(flowfile.Failure).WantReason("no transactions")
}

// interceptSecondInsert makes a table that deduplicates, and shows the answer to its second insert to a function.
func interceptSecondInsert(t *testing.T, intercept func(*http.Response)) (*scratch, *atomic.Int32) {
	s := newScratch(t, current, numberedTable+" SETTINGS non_replicated_deduplication_window = 100")
	inserts := new(atomic.Int32)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: current})
	proxy.ModifyResponse = func(answer *http.Response) error {
		if answer.Request.URL.Query().Has("insert_deduplication_token") && inserts.Add(1) == 2 {
			intercept(answer)
		}
		return nil
	}
	lossy := httptest.NewServer(proxy)
	t.Cleanup(lossy.Close)
	s.host = lossy.Listener.Addr().String()
	return s, inserts
}

func TestALoadThatIsKilledIsStoredOnce(t *testing.T) {
	stored := make(chan struct{})
	s, inserts := interceptSecondInsert(t, func(answer *http.Response) {
		close(stored)
		<-answer.Request.Context().Done()
	})
	inbox, data := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(inbox, "rows.json"), []byte(numbered(500_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	parameters := map[string]string{"url": s.url(), "inbox": inbox, "password": "mill-secret"}
	first := testserver.Run(t, "testdata/load.yaml", data, parameters)
	select {
	case <-stored:
		first.Kill()
	case <-time.After(time.Minute):
		t.Fatal(first.Output())
	}
	testserver.Run(t, "testdata/load.yaml", data, parameters).Succeed()
	if inserts.Load() != 5 {
		t.Errorf("%d inserts, want two and then all three", inserts.Load())
	}
	s.want("SELECT count(), uniqExact(id) FROM t", "500000|500000")
}

func TestAnInsertWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	s, inserts := interceptSecondInsert(t, func(answer *http.Response) { answer.StatusCode = http.StatusBadGateway })
	const count = 250_000
	r := s.loader(flowtest.Props{"Rollback On Failure": "true"}).Enqueue(numbered(count))
	if err := r.Try(); err == nil {
		t.Fatal("the lost answer went unnoticed")
	}
	r.Run().One(flowfile.Success)
	if inserts.Load() != 4 {
		t.Errorf("%d inserts, want two sent twice", inserts.Load())
	}
	s.want("SELECT count(), uniqExact(id) FROM t", fmt.Sprintf("%d|%[1]d", count))
	r.Send(numbered(1)).Send(numbered(1))
	s.want("SELECT count() FROM t WHERE id = 0", "3")
}

func TestArgumentsStayValues(t *testing.T) {
	s := newScratch(t, current, "CREATE TABLE t (s String, d Decimal(38, 20), f Float64, at DateTime64(3)) ENGINE = Memory")
	attributes := flowtest.Attrs{}
	for i, argument := range [][2]string{{"12", `\'); DROP TABLE t; -- ?`}, {"3", "-0.12345678901234567891"}, {"8", "1.2345678901234567e-300"}, {"93", "2024-05-01T10:20:30.123+02:00"}} {
		attributes[fmt.Sprintf("sql.args.%d.type", i+1)], attributes[fmt.Sprintf("sql.args.%d.value", i+1)] = argument[0], argument[1]
	}
	s.runner(sql.PutSQL, flowtest.Props{"JDBC Connection Pool": "db"}, nil).Send("INSERT INTO t /* ? */ VALUES (?, ?, ?, ?)", attributes).One(flowfile.Success)
	s.want("SELECT * FROM t", `\'); DROP TABLE t; -- ?|-0.12345678901234567891|1.2345678901234568e-300|2024-05-01 08:20:30.123`)
}

func TestQueriesThatCannotBeReadSayWhy(t *testing.T) {
	s := newScratch(t, current)
	s.query("SELECT * FROM missing").One(flowfile.Failure).WantReason("missing")
	s.query("SELECT sumState(1) AS v").One(flowfile.Failure).WantReason("column v", "toString")
	s.query(`SELECT '\xFF' AS v, NULL AS n, [] AS a`).One(flowfile.Success).WantContent(`{"v":[-1],"n":null,"a":[]}`)
}

func TestIncrementalReadsSeeEachRowOnce(t *testing.T) {
	for _, column := range []string{"id", "at", "price", "day", "id, at"} {
		s := newScratch(t, current, "CREATE TABLE t (id UInt64, at DateTime, price Nullable(Decimal(9, 2)), day Date) ENGINE = MergeTree ORDER BY id")
		add := func(from int) {
			s.rows(fmt.Sprintf("INSERT INTO t SELECT number, 1700000000 + number, number / 4, 19000 + intDiv(number, 5) FROM numbers(%d, 5)", from))
		}
		properties := flowtest.Props{poolKey: "db", "Table Name": "t", "Maximum-value Columns": column}
		reader := s.runner(sql.QueryDatabaseTableRecord, flowtest.Props{"Record Writer": "out"}, properties, flowtest.NoInput())
		pager := s.runner(sql.GenerateTableFetch, flowtest.Props{"Partition Size": "2"}, properties, flowtest.NoInput())
		for _, from := range []int{0, 5} {
			add(from)
			reader.Clear().Trigger().Trigger().One(flowfile.Success).WantAttr("record.count", "5")
			var ids []string
			for _, page := range pager.Clear().Trigger().Trigger().All(flowfile.Success) {
				ids = append(ids, strings.Fields(s.rows("SELECT id FROM ("+page.Content+") ORDER BY id"))...)
			}
			if got, want := strings.Join(ids, "\n"), s.rows(fmt.Sprintf("SELECT number FROM numbers(%d, 5)", from)); got != want {
				t.Errorf("by %s, the pages hold %q, want %q", column, got, want)
			}
		}
	}
}

func TestTablesAreCreatedExtendedAndListed(t *testing.T) {
	s := newScratch(t, current)
	s.runner(sql.UpdateDatabaseTable, flowtest.Props{poolKey: "db", "Record Reader": "in", "Table Name": "t"},
		flowtest.Props{"Create Table Strategy": "Create If Not Exists", "Primary Key Fields": "id", "Translate Field Names": "false"}).
		Send(`{"id":1,"name":"a"}`).Send(`{"id":1,"ok":true}`).Want(flowfile.Success, 2)
	s.want("SELECT name, type FROM system.columns WHERE database = currentDatabase()", "id|Int32\nname|Nullable(String)\nok|Nullable(Bool)")
	s.runner(sql.ListDatabaseTables, flowtest.Props{poolKey: "db", "Catalog": s.name, "Include Count": "true"}, nil, flowtest.NoInput()).
		Trigger().One(flowfile.Success).WantAttr("db.table.name", "t").WantAttr("db.table.count", "0")
}

func TestTheRealInterfaceChecksPasswordsAndCertificates(t *testing.T) {
	testserver.Need(t)
	secure := "jdbc:ch:https://" + oldSecure
	for _, c := range []struct{ url, password, want string }{
		{"jdbc:ch://" + old, "not-the-secret", "Wrong password for user mill"},
		{"jdbc:ch://" + old + "/nowhere", "mill-secret", "nowhere"},
		{secure, "mill-secret", "certificate"},
		{secure + "?sslrootcert=" + testserver.Do(t, "certificate"), "mill-secret", ""},
		{"jdbc:ch://" + oldSecure + "?ssl=true&sslmode=none", "mill-secret", ""},
	} {
		conn, err := open(t, c.url, c.password).Acquire(t.Context())
		if err == nil {
			conn.Release()
		}
		if text := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, c.password) {
			t.Errorf("%s: %v, want %q", c.url, err, c.want)
		}
	}
}

func TestTheRealInterfaceKeepsSessionsAndReportsLateErrors(t *testing.T) {
	s := newScratch(t, old, "SET max_block_size = 7")
	s.want("SELECT value FROM system.settings WHERE name = 'max_block_size'", "7")
	conn, err := s.pool.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	if _, err := conn.Strings(t.Context(), "SELECT number, throwIf(number = 400000) FROM numbers(500000)"); err == nil {
		t.Error("an error after megabytes of rows was taken for rows")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := conn.Exec(ctx, "SELECT count() AS endless FROM system.numbers"); err == nil {
		t.Fatal("the query ended")
	}
	testserver.Eventually(t, func() error {
		if running := s.rows("SELECT query FROM system.processes WHERE query LIKE '%AS ' || 'endless%'"); running != "" {
			return fmt.Errorf("still running: %s", running)
		}
		return nil
	})
}

func TestNothingIsDroppedWhileTheServerIsDown(t *testing.T) {
	s := newScratch(t, old, numberedTable)
	r := s.loader(flowtest.Props{"Rollback On Failure": "true"}).Send(numbered(1000))
	testserver.Do(t, "kill")
	down := r.Enqueue(numbered(500)).Try()
	testserver.Do(t, "start")
	if down == nil || r.Queued() != 1 {
		t.Fatalf("with the server down: %v, and %d queued", down, r.Queued())
	}
	r.Run().Want(flowfile.Success, 2)
	s.want("SELECT count(), sum(price) FROM t", "1500|624625.00")
}

func BenchmarkLoadAndRead(b *testing.B) {
	for _, count := range []int{100, 1_000_000} {
		s, content := newScratch(b, current, numberedTable), numbered(count)
		b.Run(fmt.Sprintf("load %d", count), func(b *testing.B) {
			for b.Loop() {
				s.rows("TRUNCATE TABLE t")
				s.loader(nil).Send(content).One(flowfile.Success)
			}
		})
		b.Run(fmt.Sprintf("read %d", count), func(b *testing.B) {
			for b.Loop() {
				s.query("SELECT * FROM t").One(flowfile.Success).WantAttr("record.count", fmt.Sprint(count))
			}
		})
	}
}
