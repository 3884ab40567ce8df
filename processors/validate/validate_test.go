package validate

import (
	"encoding/csv"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
)

const byLine = "Line by line validation"

// The verdicts are NiFi 2.6's, except that it puts NaN in every range.
func TestRules(t *testing.T) {
	for schema, cells := range map[string][2]string{
		`ParseInt()`:                  {"1|-1|+1|٣", "x|1.5|1e3| 2 ||2147483648|1_0"},
		`parselong`:                   {"2147483648", "9223372036854775808|0x10"},
		`ParseDouble()`:               {"1e3|1d|1f|0x1p3| 2 |NaN|-NaN|Infinity|.5|5.", "x|0x10||inf|1_0|٣"},
		`ParseBigDecimal()`:           {"+1|1e3|.5|5.|9223372036854775808", "1d|0x1p3| 2 |NaN|1_0"},
		`LMinMax(0,2)`:                {"+1|2", "-1|1.5|3"},
		`DMinMax(0,2)`:                {"1.5|2", "5.|NaN|Infinity"},
		`ParseBool()`:                 {"1|0|t|F|n|TRUE", "Yes|on|"},
		`ParseChar()`:                 {"a|é", "ab|😀|"},
		`ParseDate("dd/MM/yyyy")`:     {"01/02/2020|1/2/20|01/02/2020 junk", "x|31/02/2020|"},
		`ParseDate("EEE d/M/yyyy H")`: {"Thu 29/2/2024 23|Sun 3/3/2024 0", "Fri 29/2/2024 23|Thu 29/2/2024 24"},
		`ParseDate("hh a")`:           {"12 AM", "00 AM|13 PM"},
		`Optional(StrRegEx("a"))`:     {"|a", "b"},
		`ForbidSubStr("a","")`:        {"b", "a"},
		`Optional(ParseInt())`:        {`|""|3`, `x|" "`},
		`NotNull()`:                   {"a| ", `|""`},
		`Equals()`:                    {"a|a", "b|"},
		`Unique()`:                    {"a|b", "a|"},
		`UniqueHashCode()`:            {"Aa|c", "BB"},
		`RequireHashCode(97,98)`:      {"a", "c"},
		`Strlen(2,3)`:                 {"ab|😀", "a|abcd"},
		`StrMinMax(2,3)`:              {"ab", "a|abcd"},
		`StrRegEx("[a-c]+(x,y)?")`:    {`ab|"ax,y"`, "abd"},
		`ForbidSubStr("a", "bc")`:     {"b", "xa|xbc|"},
		`RequireSubStr("a", "bc")`:    {"xa", "b"},
		`IsIncludedIn("a", "b c")`:    {"a|b c", "c"},
	} {
		t.Run(schema, func(t *testing.T) {
			rows := func(cells string) string { return "k," + strings.ReplaceAll(cells, "|", "\nk,") }
			r := flowtest.New(t, CSV, flowtest.Props{"Schema": "Null," + schema, "Header": "false", "Validation Strategy": byLine})
			r.Send(rows(cells[0] + "|" + cells[1]))
			r.One(valid).WantContent(rows(cells[0]))
			r.One(invalid).WantContent(rows(cells[1]))
		})
	}
}

func TestLineByLineKeepsTheHeaderAndTheBytes(t *testing.T) {
	r := flowtest.New(t, CSV, flowtest.Props{"validate-csv-schema": "ParseInt(),Null", "validate-csv-strategy": byLine, "validate-csv-eol": `\r\n`})
	r.Send("id,note\n\n1,\"a\r\n\xe9\"\nx,y\r2,\n3,\"open\n")
	r.One(valid).WantContent("id,note\r\n1,\"a\r\n\xe9\"\r\n2,").WantAttr("count.valid.lines", "2").WantAttr(totalAttribute, "4")
	r.One(invalid).WantContent("id,note\r\nx,y\r\n3,\"open\n").WantAttr("count.invalid.lines", "2").
		WantAttr(csvErrorAttribute, `line 5, row 3, column 1: "x" must be a whole number of 32 bits`)
	r.Clear().Send("id,note\n1,a\n").One(valid).WantAttr("count.valid.lines", "1")
	r.Want(invalid, 0)
}

func TestWholeFile(t *testing.T) {
	r := flowtest.New(t, CSV, flowtest.Props{"Schema": "${schema}", "Delimiter Character": `\t`, "Include Violations": "true", "Max Lines Per Row": "1"})
	schema := flowtest.Attrs{"schema": `Unique(), StrRegEx("\)")`}
	r.Send("a\tb\n1\t)\n", schema).Send("a\tb\n1\t)\n", schema).Want(valid, 2)
	for content, want := range map[string]string{
		"a\tb\n1\t)\n1\t(": `line 3, row 3, column 1: "1" must differ from those above it; column 2: "(" must match \)`,
		"a\tb\n1":          `line 2, row 2: split at "\t", the number of columns is 1, and must be 2`,
		"a\tb\n\t)":        `line 2, row 2, column 1: "" must hold a value`,
		"a\tb\n\"1\n\"\t)": "a quote in the row that begins on line 2 is still open at the end of line 2",
	} {
		r.Clear().Send(content, schema).One(invalid).WantContent(content).WantAttr(csvErrorAttribute, want)
	}
	r.Clear().Send("a", flowtest.Attrs{"schema": "Foo"}).One(invalid)

	r = flowtest.New(t, CSV, flowtest.Props{"CSV Source Attribute": "rows"})
	r.Send("", flowtest.Attrs{"rows": "a,b\n1,"}).One(valid)
	r.Send("a,b", flowtest.Attrs{"rows": "a,b\n1,2,3"}).Send("a,b").Want(invalid, 2)
}

func TestByteOrderMarkIsKeptAndNotChecked(t *testing.T) {
	r := flowtest.New(t, CSV, flowtest.Props{"Schema": "ParseInt()", "Header": "false", "Validation Strategy": byLine})
	r.Send("\uFEFF1\n\uFEFF2").One(valid).WantContent("\uFEFF1")
}

func TestLimitsEndTheCheck(t *testing.T) {
	r := flowtest.New(t, CSV, flowtest.Props{"Schema": `StrRegEx("(?=a)(a+)+")`, "Validation Strategy": byLine})
	content := "name\na\n" + strings.Repeat(strings.Repeat("a", 60)+"!\n", 1000)
	r.Send(content).One(invalid).WantContent(content).
		WantAttr(csvErrorAttribute, "line 3, row 3, column 1: regular expression backtracked for more than 2s; simplify its nested repetition")
	r.Want(valid, 0)

	r = flowtest.New(t, CSV, nil)
	r.Send(strings.Repeat(",", maxColumns-1)).One(valid)
	r.Send(strings.Repeat(",", maxColumns)).One(invalid).WantAttr(csvErrorAttribute, "line 1: the row has over 100000 columns")
}

func TestBadSettings(t *testing.T) {
	flowtest.Invalid(t, CSV, flowtest.Props{"Header": "false"}, "no header")
	for schema, want := range map[string]string{"Foo()": "no such rule", "Null,ParseInt(1)": "column 2", "LMinMax(2,1)": "least", "Strlen(2": "not closed"} {
		flowtest.Invalid(t, CSV, flowtest.Props{"Schema": schema}, want)
	}
	flowtest.Invalid(t, JSON, flowtest.Props{"JSON Schema": "http://127.0.0.1/s.json"}, "not supported")
	flowtest.Invalid(t, JSON, flowtest.Props{"JSON Schema": `{"type":"text"}`}, "not a type")
}

func TestRowsAreThoseWritten(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(3, 4)), []string{"a", "é", `"`, ",", "\n", " "}
	for range 300 {
		rows := make([][]string, random.IntN(5))
		for i := range rows {
			rows[i] = make([]string, 2+random.IntN(3))
			for range random.IntN(12) {
				rows[i][random.IntN(len(rows[i]))] += pieces[random.IntN(len(pieces))]
			}
		}
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.UseCRLF = random.IntN(2) == 0
		if err := writer.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		if got := readRows(iotest.OneByteReader(strings.NewReader(text.String()))); !slices.EqualFunc(got, rows, slices.Equal) {
			t.Fatalf("%q: got %q", text.String(), got)
		}
	}
}

func readRows(content io.Reader) (rows [][]string) {
	for reader := newRowReader(content, ",", `"`, 0); reader.next() == nil; {
		var row []string
		for i := range reader.width() {
			row = append(row, strings.Clone(reader.cell(i)))
		}
		rows = append(rows, row)
	}
	return rows
}

func FuzzCSV(f *testing.F) {
	f.Add(`Optional(StrRegEx("a(b,c)")), DMinMax(0,1e3),ParseDate("yyyy")`, "a,\"b\r\n\"\"\",1\r\r\n")
	f.Fuzz(func(t *testing.T, schema, content string) {
		rows := readRows(strings.NewReader(content))
		if slow := readRows(iotest.OneByteReader(strings.NewReader(content))); !slices.EqualFunc(rows, slow, slices.Equal) {
			t.Errorf("%q, but %q a byte at a time", rows, slow)
		}
		rules, _ := parseRules(schema)
		for _, column := range rules {
			column.newTest()(content)
		}
	})
}

func TestJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "order.json")
	if err := os.WriteFile(path, []byte(`{"required":["id"],"properties":{"day":{"format":"date"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	r := flowtest.New(t, JSON, flowtest.Props{"JSON Schema": path, "Schema Version": "DRAFT_7", "Max String Length": "20 B"})
	r.Send(`{"id":1} // checked`).One(valid).WantContent(`{"id":1} // checked`)
	r.Send(`{"day":"soon"}`).One(invalid).WantAttr(jsonErrorAttribute, `[$: must have the member "id", $.day: must have the format date]`)
	r.Clear().Send("{\"id\":1}\n\n{}").One(invalid).WantAttr(jsonErrorAttribute, `line 3: [$: must have the member "id"]`)
	r.Clear().Send("").One(invalid)
	r.Send(`{"id":`).Send(`{"id":"`+strings.Repeat("x", 21)+`"}`).Want(flowfile.Failure, 2)
}

func TestJSONLinesByName(t *testing.T) {
	r := flowtest.New(t, JSON, flowtest.Props{"Schema Access Strategy": "SCHEMA_NAME_PROPERTY", "JSON Schema Registry": "schemas", "Input Format": "JSON_LINES"},
		flowtest.Service("schemas", JSONSchemaRegistry, flowtest.Props{"count": `{"type":"integer"}`}))
	count := flowtest.Attrs{"schema.name": "count"}
	r.Send("1\n2.0\n", count).Send("", count).Want(valid, 2)
	r.Send("1.5", count).One(invalid).WantAttr(jsonErrorAttribute, "line 1: [$: must be of type integer]")
	r.Send("1", flowtest.Attrs{"schema.name": "other"}).One(flowfile.Failure).WantReason(`"other"`)
	r.Clear().Send("1\n[\n]", count).One(flowfile.Failure).WantReason("line 2: the document goes on")
	r.Send(strings.Repeat("1\n", 300_000)+"{}", count).One(invalid).WantAttr(jsonErrorAttribute, "line 300001: [$: must be of type integer]")
}

func BenchmarkCSV(b *testing.B) {
	content := strings.Repeat("123456,\"Smith, Ann\",2024-05-01,19.99\n", 500_000)
	r := flowtest.New(b, CSV, flowtest.Props{"Schema": `ParseLong(),StrMinMax(1,80),ParseDate("yyyy-MM-dd"),ParseBigDecimal()`})
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		r.Clear().Send(content).One(valid)
	}
}

func BenchmarkJSON(b *testing.B) {
	content := strings.Repeat(`{"id":123456,"name":"Ann","tags":["a","b"],"price":19.99}`+"\n", 500_000)
	r := flowtest.New(b, JSON, flowtest.Props{"Input Format": "JSON_LINES", "JSON Schema": `{"required":["id"],"additionalProperties":false,
		"properties":{"id":{"type":"integer"},"name":{"maxLength":80},"tags":{"items":{"type":"string"}},"price":{"minimum":0}}}`})
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		r.Clear().Send(content).One(valid)
	}
}
