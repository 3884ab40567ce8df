package amqp

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func randomHeader(r *rand.Rand, depth int) any {
	switch r.IntN(7 - min(depth, 2)) {
	case 0:
		return nil
	case 1:
		return r.IntN(2) == 0
	case 2:
		return int64(r.Uint64())
	case 3:
		return float64(r.IntN(1000)) + 0.25
	case 4:
		return string([]rune{'"', ',', '=', rune(r.IntN(0xd000))})
	case 5:
		return []any{randomHeader(r, depth+1), randomHeader(r, depth+1)}
	}
	return randomTable(r, depth+1)
}

func randomTable(r *rand.Rand, depth int) amqp.Table {
	table := amqp.Table{}
	for i := range r.IntN(5) {
		table["h"+strconv.Itoa(i)] = randomHeader(r, depth)
	}
	return table
}

func TestHeadersSurviveJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := randomTable(r, 0)
		text := headerText(valueOf(want))
		if got, err := parseHeaders(text, ","); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %#v, %v", text, got, err)
		}
	}
}

func TestParseHeaders(t *testing.T) {
	for text, want := range map[string]amqp.Table{
		"a=1, b = x=y ,c,,d=":            {"a": "1", "b": "x=y", "c": nil, "d": ""},
		"{a=1}":                          {"a": "1"},
		`{"n":0.1234567890123456789012}`: {"n": "0.1234567890123456789012"},
		"=1":                             nil,
	} {
		if got, err := parseHeaders(text, ","); !reflect.DeepEqual(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func FuzzParseHeaders(f *testing.F) {
	for _, seed := range []string{"a=1,b", "{a=1}", `{"a":[1,{"b":null}],"c":1e999}`, "{", "{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		headers, err := parseHeaders(text, ",")
		if err == nil {
			if err := headers.Validate(); err != nil {
				t.Fatalf("%q gives headers that cannot be sent: %v", text, err)
			}
		}
	})
}
