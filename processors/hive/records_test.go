package hive

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testserver"
	records "github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/sql"
)

const everyType = `(id INT, flag BOOLEAN, tiny TINYINT, big BIGINT, single FLOAT, wide DOUBLE, amount DECIMAL(38,10), words STRING,
	short VARCHAR(4), raw BINARY, day DATE, instant TIMESTAMP, clock TIMESTAMP_NTZ) USING PARQUET`

// Random values go in from JSON, out as Avro and into a second table. Spark then says what it holds.
func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	s, random := connectPlainly(t).create("first", everyType).create("second", everyType), rand.New(rand.NewPCG(3, 3))
	var input strings.Builder
	var want []string
	for id := range 200 {
		words, raw := awkwardText(random), []byte(awkwardText(random)+"\xff")
		wide, single := math.Float64frombits(random.Uint64()>>1%(0x7ff<<52)), math.Float32frombits(random.Uint32()>>1%(0xff<<23))
		amount := fmt.Sprintf("-%d%09d.%010d", random.Int64N(9e18)+1, random.IntN(1e9), random.Int64N(1e10))
		at := time.UnixMicro(random.Int64N(315537897599e6) - 62135596800e6).UTC()
		flag, tiny, big := id%2 == 0, int8(random.Int()), int64(random.Uint64())
		line, _ := json.Marshal(map[string]any{
			"id": id, "flag": flag, "tiny": tiny, "big": big, "single": fmt.Sprint(single), "wide": fmt.Sprint(wide), "amount": amount, "words": words, "short": "日😀 ",
			"raw": base64.StdEncoding.EncodeToString(raw), "day": at.Format(time.DateOnly), "instant": at.Format(time.RFC3339Nano), "clock": at.Format("2006-01-02 15:04:05.999999"),
		})
		input.Write(line)
		want = append(want, fmt.Sprintf("%d|%t|%d|%d|%s|%s|%s|%X|日😀 |%X|%s|%d|%s", id, flag, tiny, big, record.Float(single), record.Double(wide), amount,
			words, raw, at.Format(time.DateOnly), at.UnixMicro(), at.Format("2006-01-02 15:04:05.999999")))
	}
	input.WriteString(`{"id":200}`)
	want = append(want, "200||||||||||||")
	const columns = "id, flag, tiny, big, single, wide, string(amount), hex(words), short, hex(raw), string(day), unix_micros(instant), string(clock)"
	loader(t, "first", flowtest.Props{"Binary String Format": "Base64"}).Send(input.String()).One(flowfile.Success)
	s.want("first", columns, want...)

	for _, logical := range []string{"true", "false"} {
		s.rows("TRUNCATE TABLE second")
		avro := flowtest.New(t, sql.ExecuteSQL, flowtest.Props{"Database Connection Pooling Service": "db", "Use Avro Logical Types": logical}, services(nil)...).
			Send("SELECT * FROM first").One(flowfile.Success)
		flowtest.New(t, sql.PutDatabaseRecord,
			flowtest.Props{"Record Reader": "avro", "Database Connection Pooling Service": "db", "Statement Type": "INSERT", "Table Name": "default.SECOND"},
			append(services(nil), flowtest.Service("avro", records.AvroReader, nil))...).Send(avro.Content).One(flowfile.Success)
		s.want("second", columns, want...)
	}
}

func TestNestedValuesAreJSON(t *testing.T) {
	s := connectPlainly(t).create("nested", "(id INT, tags ARRAY<STRING>, prices MAP<INT,DECIMAL(20,2)>, who STRUCT<name:STRING,seen:ARRAY<TIMESTAMP>,age:INT>) USING PARQUET")
	load := loader(t, "nested", nil).Send(`{"id":1,"tags":["a\",\"b",null,"\\\n"],"prices":{"7":"123456789012345678.90"},"who":{"name":"'","seen":["2024-01-02T03:04:05.000006Z"]}}
		{"id":2,"tags":[]}`)
	load.One(flowfile.Success)
	load.Clear().Send(`{"id":3,"tags":"[\"as text\"]","who":"{\"age\":5}"}`).One(flowfile.Success)
	load.Clear().Send(`{"id":4,"prices":{"1":"0.001"}}`).One(flowfile.Failure).WantReason("prices", "rounded")
	load.Clear().Send(`{"id":4,"who":{"nickname":"x"}}`).One(flowfile.Failure).WantReason("no field", "nickname")
	load.Clear().Send(`{"id":4,"tags":{"a":1}}`).One(flowfile.Failure).WantReason("shape")
	s.want("nested", "id", "1", "2", "3")

	var got []string
	for line := range strings.Lines(querier(t, nil, nil).Send("/* all */ WITH n AS (SELECT * FROM nested) SELECT * FROM n ORDER BY id DESC -- end").One(flowfile.Success).Content) {
		var row struct{ Tags, Prices, Who string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		got = append(got, row.Tags+row.Prices+row.Who)
	}
	want := `["as text"]{"name":null,"seen":null,"age":5} [] ` +
		`["a\",\"b",null,"\\\n"]{"7":123456789012345678.90}{"name":"'","seen":["2024-01-02T03:04:05.000006Z"],"age":null}`
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAValueThatWouldChangeIsRefused(t *testing.T) {
	s := connectPlainly(t).create("strict", everyType).create("delimited", "(words STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE")
	load := loader(t, "strict", nil)
	for column, value := range map[string]string{"tiny": "128", "short": `"12345"`, "amount": `"0.00000000001"`, "instant": `"2024-01-02T03:04:05.000000001Z"`} {
		load.Clear().Send(`{"id":1}{"id":2,"`+column+`":`+value+`}`).One(flowfile.Failure).WantReason("row 2", column)
	}
	s.want("strict", "id")

	load = loader(t, "delimited", flowtest.Props{"Refused Rows": "Set Aside"}).Send(`{"words":"a,b"}{"words":"a|b"}{"words":"a\nb"}{"words":"\\N"}{"words":"z"}`)
	load.One(flowfile.Success).WantAttr("putdatabaserecord.rejected.count", "3")
	s.want("delimited", "words", "a,b", "z")

	loader(t, "absent", nil).Send(`{"id":1}`).One(flowfile.Failure).WantReason("absent was not found")
	loader(t, "strict", flowtest.Props{"Statement Type": "UPSERT", "Update Keys": "id"}).Send(`{"id":1}`).One(flowfile.Failure).WantReason("no statement for UPSERT")
	loader(t, "strict", flowtest.Props{"Delivery Guarantee": "Exactly Once"}).Send(`{"id":1}`).One(flowfile.Failure).WantReason("no transactions")
}

func TestPartitionsAndPutSQL(t *testing.T) {
	s := connectPlainly(t).create("parted", "(id INT, region STRING, note STRING) USING PARQUET PARTITIONED BY (region)")
	load := loader(t, "parted", nil).Send(`{"id":1,"region":"north","note":"a"}{"id":2,"region":"south"}`)
	if load.One(flowfile.Success); load.Counter("FlowFiles Written At Least Once") != 1 || !strings.Contains(load.Log(), "has no transactions") {
		t.Errorf("the guarantee is not shown: %s", load.Log())
	}
	put := flowtest.New(t, sql.PutSQL, flowtest.Props{"JDBC Connection Pool": "db"}, services(nil)...)
	put.Enqueue("INSERT INTO parted (id, region, note) VALUES (?, 'east', ?);", flowtest.Attrs{
		"sql.args.1.type": "4", "sql.args.1.value": "3", "sql.args.2.type": "12", "sql.args.2.value": "it's ${env:HOME}",
	}).Send("INSERT INTO missing VALUES (1)")
	put.One(flowfile.Success)
	put.One(flowfile.Failure).WantAttr("error.sql.state", "42P01").WantReason("missing")
	s.want("parted", "id, region, note", "1|north|a", "2|south|", "3|east|it's ${env:HOME}")

	tables, err := hiveDialect{}.Tables(t.Context(), s.Conn, "default")
	if !strings.Contains(fmt.Sprint(tables), "default.parted") {
		t.Errorf("got %v, %v", tables, err)
	}
}

func TestATableIsCreatedAndReadIncrementally(t *testing.T) {
	s := connectPlainly(t)
	s.rows("DROP TABLE IF EXISTS grown")
	update := flowtest.New(t, sql.UpdateDatabaseTable, flowtest.Props{
		"Record Reader": "reader", "Database Connection Pooling Service": "db", "Table Name": "grown", "Create Table Strategy": "Create If Not Exists",
		"Translate Field Names": "false",
	}, services(nil)...)
	update.Send(`{"id":1}`).Send(`{"id":1,"name":"a"}`).Want(flowfile.Success, 2)
	read := flowtest.New(t, sql.QueryDatabaseTableRecord, flowtest.Props{
		"Record Writer": "writer", "Database Connection Pooling Service": "db", "Table Name": "grown", "Maximum-value Columns": "id",
	}, append(services(nil), flowtest.NoInput())...)
	for _, row := range []string{`{"id":1,"name":"a"}`, `{"id":2,"name":"b"}`} {
		loader(t, "grown", nil).Send(row).One(flowfile.Success)
		read.Restart().Clear().Trigger().One(flowfile.Success).WantContent(row)
	}
}

func TestALongResultComesInParts(t *testing.T) {
	connectPlainly(t)
	parts := querier(t, flowtest.Props{"Max Rows Per FlowFile": "50000"}, nil).Send("SELECT id, IF(id % 9 = 0, NULL, string(id)) AS text FROM range(120000)").Want(flowfile.Success, 3)
	id := 0
	for _, part := range parts {
		for line := range strings.Lines(part.Content) {
			want := fmt.Sprintf(`{"id":%d,"text":"%[1]d"}`, id)
			if id%9 == 0 {
				want = fmt.Sprintf(`{"id":%d,"text":null}`, id)
			}
			if id++; strings.TrimSpace(line) != want {
				t.Fatalf("got %s, want %s", line, want)
			}
		}
	}
	if id != 120000 {
		t.Errorf("got %d rows", id)
	}
}

// Spark has one core here, so the second query runs only if the first was stopped.
func TestAQueryThatTakesTooLongIsStoppedOnTheServer(t *testing.T) {
	s := connectPlainly(t)
	// Spark cannot stop the work that it does during a fetch.
	const url = "jdbc:hive2://127.0.0.1:26106/;transportMode=http;user=mill;password=mill-secret?spark.sql.thriftServer.incrementalCollect=false"
	started := time.Now()
	querier(t, flowtest.Props{"Max Wait Time": "3 sec"}, flowtest.Props{"Database Connection URL": url}).
		Send("SELECT reflect('java.lang.Thread', 'sleep', 10L) FROM range(6000)").One(flowfile.Failure).WantReason("Max Wait Time")
	if s.rows("SELECT count(*) FROM range(3)"); time.Since(started) > 40*time.Second {
		t.Error("the first query ran to its end")
	}
}

func TestAServerThatIsKilledLosesNothing(t *testing.T) {
	connectPlainly(t).create("kept", "(id INT) USING PARQUET")
	load := loader(t, "kept", nil).Send(`{"id":1}`)
	results, err := connectPlainly(t).Session().Query(t.Context(), "SELECT id FROM range(5000)", nil)
	if err != nil {
		t.Fatal(err)
	}
	_, columns, _ := results.NextSet()
	row, arena := make([]record.Value, 1), new(record.Arena)
	err = results.NextRow(row, columns, arena)
	testserver.Do(t, "kill")
	for err == nil {
		err = results.NextRow(row, columns, arena)
	}
	if !dialect.Inspect(err).Transient || err.Error() == "EOF" {
		t.Errorf("the result ended with %v", err)
	}
	again := load.Send(`{"id":2}`).One(flowfile.Retry).WantReason("127.0.0.1:26100")
	testserver.Do(t, "start")
	load.Send(again.Content).Want(flowfile.Success, 2)
	connectPlainly(t).want("kept", "id", "1", "2")
}

func TestImpalasAndHivesDescription(t *testing.T) {
	columns := impala.columnsIn([][]string{
		{"# col_name            ", "data_type           ", "comment"}, {"", "", ""}, {"at", "timestamp", ""}, {"code", "varchar(3)", ""}, {"", "", ""},
		{"# Partition Information", "", ""}, {"# col_name", "data_type", "comment"}, {"year", "int", ""},
		{"# Storage Information", "", ""}, {"SerDe Library:   ", "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", ""}, {"", "field.delim   ", `\t    `},
	})
	if len(columns) != 3 || columns[0].Type.Scale != 9 || !columns[1].Type.LengthInBytes || columns[2].Name != "year" {
		t.Fatalf("got %+v", columns)
	}
	wantError(t, columns[0].Type.Check(record.FromTime(record.KindLocalTimestamp, time.Date(1399, 12, 31, 0, 0, 0, 0, time.UTC))), "1400")
	wantError(t, columns[1].Type.Check(record.String("a\t")), "text file")
}

func TestNiFi1sProcessorsForHive(t *testing.T) {
	connectPlainly(t).create("old", "(id INT, amount DECIMAL(9,2), day DATE) STORED AS PARQUET")
	options := append(services(nil), flowtest.Version("1.28.1"), flowtest.Service("hive", sql.HiveConnectionPool, flowtest.Props{
		"hive-db-connect-url": "jdbc:hive2://127.0.0.1:26103/default" + principal, "Kerberos Principal": "mill", "Kerberos Keytab": realm() + "/mill.keytab",
	}))
	flowtest.New(t, sql.PutHiveQL, flowtest.Props{"hive3-dbcp-service": "hive"}, options...).
		Send("INSERT INTO old VALUES (1, 2.50, DATE '2024-05-01'); INSERT INTO old VALUES (2, NULL, NULL);").One(flowfile.Success)
	query := flowtest.Props{"hive3-dbcp-service": "hive", "hive-query": "SELECT * FROM old ORDER BY id", "hive-max-rows": "1"}
	flowtest.New(t, sql.SelectHiveQL, query, options...).Send("").Want(flowfile.Success, 2)[1].WantAttr("mime.type", "application/avro-binary").WantAttr("fragment.index", "1")
	flowtest.New(t, sql.SelectHiveQL, merged(query, flowtest.Props{"hive-output-format": "CSV"}), options...).Send("").
		Want(flowfile.Success, 2)[0].WantContent("id,amount,day\n1,2.50,2024-05-01\n")
}
