package hive

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/database"
)

func awkwardText(random *rand.Rand) string {
	pieces := []string{
		"'", `"`, `\`, "`", "''", "$", "{", "}", "${env:HOME}", "${system:user.name}", "--", "/*", "*/", ";", "?", "%", "_", `\%`, `\u0041`, `\N`,
		"\x00", "\x01", "\x1a", "\x7f", "\n", "\r", "\t", " ", "0", "47", "n", "Z", "é", "日", "😀", "\u2028", "\ufeff", "NULL", ",", ")",
	}
	var text strings.Builder
	for range random.IntN(8) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestALiteralIsOneTokenThatReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		text := awkwardText(random)
		quoted := string(appendQuoted(nil, text))
		inner := quoted[1 : len(quoted)-1]
		// Go's octal escapes are the same.
		if read, err := strconv.Unquote(`"` + inner + `"`); err != nil || read != text || strings.Contains(inner, "'") || strings.Contains(inner, "${") {
			t.Fatalf("%q is spelled %s, and reads %q, %v", text, quoted, read, err)
		}
	}
}

// Spark carries Hive's own reader of literals, which Impala calls too.
func TestSparkAndHiveReadTextAsItWasGiven(t *testing.T) {
	s, random := connectPlainly(t), rand.New(rand.NewPCG(2, 2))
	const count = 1000
	var args []any
	for range count {
		text := awkwardText(random)
		args = append(args, text, appendQuoted(nil, text))
	}
	rows := s.rows(`SELECT hex(a), hex(reflect('org.apache.hadoop.hive.ql.parse.BaseSemanticAnalyzer', 'unescapeSQLString', string(b)))
		FROM VALUES `+strings.Repeat("(?, ?), ", count-1)+"(?, ?) AS t(a, b) -- ?", args...)
	for i := range count {
		if want := strings.ToUpper(hex.EncodeToString([]byte(args[2*i].(string)))); rows[i] != want+"|"+want {
			t.Errorf("%q was read as %s", args[2*i], rows[i])
		}
	}
}

func TestArgumentsKeepTheirValues(t *testing.T) {
	s := connectPlainly(t)
	got := s.rows("SELECT 1-?, ?, ?, ?, ?, ?, ?, hex(?), ?, ? IS NULL, '?'", -5, int64(math.MinInt64), uint64(math.MaxUint64),
		database.Numeric("-0.00000000000000000000000000000000000010"), math.Inf(-1), float32(0.1), true, []byte{0, 0xff},
		time.Date(1582, 10, 10, 2, 30, 0, 1000, time.UTC), nil)
	want := "6|-9223372036854775808|18446744073709551615|-0.00000000000000000000000000000000000010|-Infinity|0.1|true|00FF|1582-10-10 02:30:00.000001|true|?"
	if got[0] != want {
		t.Errorf("got  %s\nwant %s", got[0], want)
	}
}

func TestArgumentsThatWouldChangeAreRefused(t *testing.T) {
	for want, arg := range map[string]any{"not UTF-8": "caf\xe9", "38 digits": database.Numeric(strings.Repeat("9", 39))} {
		_, err := new(session).fill("SELECT ?", []any{arg})
		wantError(t, err, want)
	}
}

func TestTheEndOfAStatementIsDropped(t *testing.T) {
	for query, want := range map[string]string{"SELECT ';' ; -- it's over\n;": "SELECT ';'", "-- a\n(select 1)": "-- a\n(select 1)"} {
		if got := withoutEnding(syntax, query); got != want || firstWord(got) != "SELECT" {
			t.Errorf("%q became %q, which begins with %q", query, got, firstWord(got))
		}
	}
}

func TestBareKeysAreQuoted(t *testing.T) {
	const bare, want = `{1:{"a:\"{":[{-2.5:null,true:"x,3:"}]},2:{}}`, `{"1":{"a:\"{":[{"-2.5":null,"true":"x,3:"}]},"2":{}}`
	if got := quoteKeys(bare); got != want || quoteKeys(want) != want {
		t.Errorf("got %s", got)
	}
}

func FuzzWhatTheServerPrints(f *testing.F) {
	f.Add(`{1:["a\"",{"b":2}]}`)
	f.Add("struct<a:decimal(10,2),b:map<string,array<int>>>")
	f.Fuzz(func(t *testing.T, text string) {
		if got := quoteKeys(text); strings.ReplaceAll(got, `"`, "") != strings.ReplaceAll(text, `"`, "") {
			t.Errorf("%q became %q", text, got)
		}
		if _, parts := nestedParts(text); len(fmt.Sprint(parts)) > len(text)+2 {
			t.Errorf("%q has the parts %q", text, parts)
		}
		impala.columnsIn([][]string{{"a", text}, {text, "field.delim", text}})
	})
}
