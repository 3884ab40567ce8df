package sqlserver

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/database"
	records "github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

const poolKey = "Database Connection Pooling Service"

func (m *imitation) runner(t *testing.T, component *flowfile.Component, properties, more flowtest.Props, options ...flowtest.Option) *flowtest.Runner {
	maps.Copy(properties, more)
	pool := flowtest.Props{"Database Connection URL": "jdbc:jtds:sqlserver://" + m.address + "/shop;ssl=off;password={mill;secret}", "Database User": "mill"}
	return flowtest.New(t, component, properties, append(options, flowtest.With(Components()...), flowtest.Service("db", sql.DBCPConnectionPool, pool),
		flowtest.Service("in", records.JSONTreeReader, nil), flowtest.Service("avro", records.AvroReader, nil), flowtest.Service("out", records.JSONRecordSetWriter, nil))...)
}

func (m *imitation) loader(t *testing.T, more flowtest.Props) *flowtest.Runner {
	return m.runner(t, sql.PutDatabaseRecord, flowtest.Props{poolKey: "db", "Record Reader": "in", "Statement Type": "INSERT", "Table Name": "[dbo].t"}, more)
}

func fromHex(text string) string {
	data, _ := hex.DecodeString(text)
	return string(data)
}

// typed is a row as the protocol's specification lays it out, and catalogue is its table.
var (
	typed = []wireColumn{
		{"id", "\x26\x08", fromHex("08" + "0100000000002000")},
		{"price", "\x6a\x11\x26\x02", fromHex("1100" + "01000000000000000100000000000000")},
		{"guid", "\x24\x10", fromHex("10" + "33221100554477668899aabbccddeeff")},
		{"at", "\x2a\x07", fromHex("08" + "0100000000" + "3af90a")},
		{"last", "\x2a\x07", fromHex("08" + "ffbf692ac9" + "dab937")},
		{"code", "\xa7\x0a\x00" + latin1, fromHex("0200" + "80e9")},
		{"note", nvarchar, fromHex("0000")},
	}
	catalogue = []string{
		"id|bigint|8|19|0|||false|false|false|0|1", "price|decimal|17|38|2|||true|false|false|0|", "guid|uniqueidentifier|16|0|0|||true|false|false|0|",
		"at|datetime2|8|27|7|||true|false|false|0|", "last|datetime2|8|27|7|||true|false|false|0|",
		"code|varchar|10|0|0|Latin1_General_CI_AS|1252|true|false|false|0|", "note|nvarchar|8000|0|0|Latin1_General_CI_AS|1252|true|false|false|0|",
	}
)

const typedJSON = `{"id":9007199254740993,"price":"-184467440737095516.17","guid":"00112233-4455-6677-8899-aabbccddeeff",` +
	`"at":"1970-01-01 00:00:00.0000001","last":"9999-12-31 23:59:59.9999999","code":"€é","note":""}`

// shop answers for the table t and the ledger.
func shop(statement string) []byte {
	table := func(name string, columns ...string) []byte {
		rows := make([]string, len(columns))
		for i, column := range columns {
			rows[i] = "shop|dbo|" + name + "|" + column + "|1|1252"
		}
		return texts(rows...)
	}
	switch {
	case strings.HasSuffix(statement, "<- [millrace_ledger]"):
		return table("millrace_ledger", "writer|char|32|0|0|x|1252|false|false|false|0|1")
	case strings.Contains(statement, "sys.columns") && strings.HasSuffix(statement, "[t]"):
		return table("t", catalogue...)
	case strings.HasSuffix(statement, "FMTONLY OFF"):
		return append(describe(typed), done(0, 0)...)
	case strings.HasPrefix(statement, "SELECT * FROM t"):
		return slices.Concat(describe(typed), rowOf(typed), done(0, 1))
	}
	return nil
}

func (m *imitation) wantInOrder(t *testing.T, parts ...string) {
	t.Helper()
	all := strings.Join(m.statements(), "\n")
	for rest := all; len(parts) > 0; parts = parts[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, parts[0]); !found {
			t.Fatalf("no %q in its place in\n%s", parts[0], all)
		}
	}
}

func TestValuesAreReadExactlyAndCopiedBackAsTheSameBytes(t *testing.T) {
	m := imitate(t, nil, shop)
	query := flowtest.Props{poolKey: "db", "SQL Query": "SELECT * FROM t"}
	m.runner(t, sql.ExecuteSQLRecord, flowtest.Props{"Record Writer": "out"}, query).Send("").One(flowfile.Success).WantContent("[" + typedJSON + "]")
	for _, logical := range []string{"false", "true"} {
		avro := m.runner(t, sql.ExecuteSQL, flowtest.Props{"Use Avro Logical Types": logical}, query).Send("").One(flowfile.Success)
		target := imitate(t, nil, shop)
		target.loader(t, flowtest.Props{"Record Reader": "avro"}).Send(avro.Content).One(flowfile.Success)
		target.wantInOrder(t, "BEGIN TRANSACTION", "MERGE INTO [dbo].[millrace_ledger]", "INSERT BULK [dbo].[t]",
			"CHECK_CONSTRAINTS,FIRE_TRIGGERS,KEEP_NULLS", hex.EncodeToString(rowOf(typed)), "COMMIT TRANSACTION")
	}
}

func TestAnUpsertNamesNoKeyTwice(t *testing.T) {
	m := imitate(t, nil, shop)
	m.loader(t, flowtest.Props{"Statement Type": "UPSERT"}).Send(`[{"id":1,"price":1.5},{"id":2,"price":2},{"id":1,"price":3}]`).One(flowfile.Success)
	m.wantInOrder(t, "MERGE INTO [dbo].[t] WITH (HOLDLOCK) AS stored USING (VALUES (CAST( @p1 AS decimal(38, 2)), CAST( @p2 AS bigint)), (CAST( @p3 ",
		"AS given ([price], [id]) ON stored.[id] = given.[id] WHEN MATCHED THEN UPDATE SET [price] = given.[price] "+
			"WHEN NOT MATCHED THEN INSERT ([price], [id]) VALUES (given.[price], given.[id]); <- 1.50 <- 0x0100000000000000 <- 2.00 <- 0x0200000000000000\n",
		"<- 3.00 <- 0x0100000000000000\nCOMMIT")
}

func TestARefusedRowIsFoundUnderSavepoints(t *testing.T) {
	m := imitate(t, nil, func(statement string) []byte {
		if strings.HasPrefix(statement, "COPY") && strings.Contains(statement, "d1080d00") {
			return refusal(2627, "Violation of PRIMARY KEY constraint.")
		}
		return shop(statement)
	})
	r := m.loader(t, nil).Enqueue(`[{"id":12},{"id":13}]`).Enqueue(`{"id":14}`).Enqueue(`{"id":15,"code":"日"}`).Run()
	r.Want(flowfile.Success, 1)[0].WantContent(`{"id":14}`)
	r.Want(flowfile.Failure, 2)[0].WantReason("row 2", "error 2627")
	r.Want(flowfile.Failure, 2)[1].WantReason("column code", "code page 1252")
	m.wantInOrder(t, "SAVE TRANSACTION millrace_files", "ROLLBACK TRANSACTION millrace_files", "COMMIT TRANSACTION")
}

func TestTheLedgerSettlesACommitWithoutAnAnswer(t *testing.T) {
	for _, committed := range []bool{true, false} {
		token, commits := "", 0
		m := imitate(t, nil, func(statement string) []byte {
			switch {
			case strings.Contains(statement, "UPDATE SET [token]") && committed:
				token = strings.Split(statement, " <- ")[1]
			case strings.HasPrefix(statement, "SELECT token"):
				return texts(token)
			case statement == "COMMIT TRANSACTION":
				if commits++; commits == 1 {
					return hangUp
				}
			}
			return shop(statement)
		})
		r := m.loader(t, nil).Enqueue(`{"id":1}`)
		_ = r.Try() // The engine may ask the ledger before it returns.
		r.Run().One(flowfile.Success)
		if copies := strings.Count(strings.Join(m.statements(), "\n"), "INSERT BULK"); (copies == 1) != committed || copies > 2 {
			t.Errorf("%d copies, where committed is %t", copies, committed)
		}
		m.wantInOrder(t, "WHERE writer = CAST( @p1 AS char(32))")
	}
}

func TestAResultThatFailsMidwayIsNoSuccess(t *testing.T) {
	for _, ending := range [][]byte{refusal(8134, "Divide by zero error encountered."), rowOf(typed)[:9]} {
		m := imitate(t, nil, func(statement string) []byte {
			if statement == "SELECT 1" {
				return slices.Concat(describe(typed), rowOf(typed), ending)
			}
			return nil
		})
		r := m.runner(t, sql.ExecuteSQL, flowtest.Props{poolKey: "db", "SQL Query": "SELECT 1"}, nil).Enqueue("")
		if err := r.Try(); len(r.All(flowfile.Success)) > 0 || err == nil && len(r.All(flowfile.Failure)) == 0 {
			t.Errorf("after %x: %v, %d in success", ending, err, len(r.All(flowfile.Success)))
		}
	}
}

func TestPagesCompareKeysAColumnAtATime(t *testing.T) {
	m := imitate(t, nil, func(statement string) []byte {
		if strings.Contains(statement, "millrace_0") {
			return texts("a|1", "a|2", "b'|3")
		}
		return shop(statement)
	})
	pages := m.runner(t, sql.GenerateTableFetch, flowtest.Props{
		poolKey: "db", "Database Type": "MS SQL 2012+", "Table Name": "t", "Maximum-value Columns": "code", "Look-back Rows": "0",
	}, nil, flowtest.NoInput()).Trigger().All(flowfile.Success)
	const want = "code BETWEEN N'a' AND N'a' AND (code > N'a' OR code = N'a' AND [id] >= N'1') AND (code < N'a' OR code = N'a' AND [id] <= N'2')"
	if len(pages) == 0 || !strings.Contains(pages[0].Content, want) {
		t.Errorf("%v", pages)
	}
}

func TestPasswordsAndCertificatesAreChecked(t *testing.T) {
	holder := httptest.NewTLSServer(nil)
	holder.Close()
	plain, secure := imitate(t, nil, shop), imitate(t, &tls.Config{Certificates: holder.TLS.Certificates}, shop)
	for url, want := range map[string]string{
		plain.address + ";ssl=off;password=not-the-secret":        "Login failed for user 'mill'",
		plain.address + ";password={mill;secret}":                 "encryption",
		secure.address + ";password={mill;secret};encrypt=strict": "certificate",
	} {
		pool, err := database.Open(database.Config{URL: "jdbc:sqlserver://" + url + ";user=mill", Drivers: []*database.Driver{newDriver()}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err = pool.Acquire(t.Context()); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v, want %q", url, err, want)
		}
	}
}

func TestNullIsNotCopiedIntoAColumnThatHasNoRoomForIt(t *testing.T) {
	m := imitate(t, nil, shop)
	m.loader(t, nil).Send(`[{"id":1},{"id":null}]`).One(flowfile.Failure).WantReason("row 2", "column id", "NOT NULL")
}

func TestTextOfAnotherCodePageIsNotCopied(t *testing.T) {
	for collation, page := range map[string]string{"Latin1_General_100_BIN2_UTF8": "65001", "Greek_CI_AS": "1253"} {
		m := imitate(t, nil, func(statement string) []byte {
			if strings.HasSuffix(statement, "<- [dbo].[t]") {
				return texts("shop|dbo|t|code|varchar|10|0|0|"+collation+"|"+page+"|true|false|false|0||1|1252",
					"shop|dbo|t|note|nvarchar|10|0|0|"+collation+"|"+page+"|true|false|false|0||1|1252")
			}
			return shop(statement)
		})
		m.loader(t, nil).Send(`{"code":"λ","note":null}`).One(flowfile.Success)
		m.wantInOrder(t, "VALUES (CAST( @p1 COLLATE "+collation+" AS varchar(8000)), @p2 COLLATE "+collation+"); <- λ")
	}
}

func (m *imitation) session(t *testing.T) database.Session {
	endpoint, err := configure("//"+m.address+";ssl=off;user=mill;password={mill;secret}", database.Login{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := endpoint.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestArgumentsFitProceduresAndBinaryColumns(t *testing.T) {
	m := imitate(t, nil, shop)
	for _, query := range []string{"EXEC pay ?, ?", "INSERT INTO t VALUES (?, ?)"} {
		if _, err := m.session(t).Exec(t.Context(), query, []any{database.Numeric("1.25"), nil}); err != nil {
			t.Fatal(err)
		}
	}
	m.wantInOrder(t, "EXEC pay @p1 , NULL <- 1.25", "VALUES ( CAST(@p1 AS decimal(38, 2)) , NULL ) <- 1.25")
}

func within(t *testing.T, work func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	go func() { work(); cancel() }()
	if <-ctx.Done(); ctx.Err() != context.Canceled {
		t.Fatal("it hangs")
	}
}

func TestABatchThatGoesOnAfterAnErrorHoldsUpNothing(t *testing.T) {
	m := imitate(t, nil, func(statement string) []byte {
		if statement != "EXEC report" {
			return shop(statement)
		}
		failed := refusal(2627, "Violation of PRIMARY KEY constraint.")
		failed[len(failed)-12] |= 1 // More follows.
		return append(failed, texts(slices.Repeat([]string{"row"}, 20)...)...)
	})
	r := m.runner(t, sql.ExecuteSQL, flowtest.Props{poolKey: "db"}, nil).Enqueue("EXEC report").Enqueue("SELECT * FROM t")
	within(t, func() { _ = r.Try() })
	r.One(flowfile.Failure).WantReason("error 2627")
	r.One(flowfile.Success)
}

func TestLoginTimeoutEndsTheWaitForASilentServer(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	endpoint, err := configure("//"+silent.Addr().String()+";loginTimeout=1", database.Login{})
	if err != nil {
		t.Fatal(err)
	}
	if within(t, func() { _, err = endpoint.Dial(t.Context()) }); err == nil {
		t.Error("it connected")
	}
}

// The setting that allows it is in go.mod.
func TestACertificateMayHaveANegativeSerialNumber(t *testing.T) {
	holder := httptest.NewTLSServer(nil)
	holder.Close()
	const version3 = "\xa0\x03\x02\x01\x02"
	raw := slices.Clone(holder.Certificate().Raw)
	raw[bytes.Index(raw, []byte(version3))+len(version3)+2] = 0x80
	if parsed, err := x509.ParseCertificate(raw); err != nil || parsed.SerialNumber.Sign() >= 0 {
		t.Errorf("it is not read as negative: %v", err)
	}
}

func TestAKeyThatIsTheCursorIsOrderedByOnce(t *testing.T) {
	m := imitate(t, nil, func(statement string) []byte {
		if strings.Contains(statement, "millrace_0") {
			return texts("1|1")
		}
		return shop(statement)
	})
	m.runner(t, sql.GenerateTableFetch, flowtest.Props{poolKey: "db", "Table Name": "t", "Maximum-value Columns": "ID"}, nil, flowtest.NoInput()).Trigger()
	if all := strings.Join(m.statements(), "\n") + "\n"; !strings.Contains(all, "ORDER BY millrace_0\n") {
		t.Error(all)
	}
}
