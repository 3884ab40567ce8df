package mongodb

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace/millrace/flowfile/record"
)

var spellings = map[string]string{
	everyType: everyType,
	`{a.b: 'it\'s "x"', $gt: -1.5e3, 7: null}`:                                                               `{"a.b":"it's \"x\"","$gt":-1500.0,"7":null}`,
	`{new: ObjectId('507f1f77bcf86cd799439011')}`:                                                            `{"new":{"$oid":"507f1f77bcf86cd799439011"}}`,
	`{a: ISODate("2024-05-01"), b: new Date(5), c: {"$date": "2024-05-01T02:00:00+02:00"}}`:                  `{"a":{"$date":"2024-05-01T00:00:00Z"},"b":{"$date":{"$numberLong":"5"}},"c":{"$date":"2024-05-01T00:00:00Z"}}`,
	`{a: [NumberLong(1), NumberInt("2"), NumberDecimal("1.10"), -Infinity, MinKey]}`:                         `{"a":[{"$numberLong":"1"},2,{"$numberDecimal":"1.10"},{"$numberDouble":"-Infinity"},{"$minKey":1}]}`,
	`{a: /x\/y/i, b: {$regex: "^a", $options: "m"}, c: {$regex: "z"}}`:                                       `{"a":{"$regularExpression":{"pattern":"x\\/y","options":"i"}},"b":{"$regularExpression":{"pattern":"^a","options":"m"}},"c":{"$regex":"z"}}`,
	`{a: Timestamp(1, 2), b: HexData(0, "00ff"), c: UUID("00000000-0000-0000-0000-000000000001")}`:           `{"a":{"$timestamp":{"t":1,"i":2}},"b":{"$binary":{"base64":"AP8=","subType":"00"}},"c":{"$binary":{"base64":"AAAAAAAAAAAAAAAAAAAAAQ==","subType":"04"}}}`,
	`{"a": 18446744073709551616, "b": 0.12345678901234567890, "c": 19.90, "d": -0.0, "e": {"$type": "int"}}`: `{"a":{"$numberDecimal":"18446744073709551616"},"b":{"$numberDecimal":"0.12345678901234567890"},"c":19.9,"d":-0.0,"e":{"$type":"int"}}`,
}

func TestSpellings(t *testing.T) {
	for text, want := range spellings {
		if got, err := parseDocument(text); err != nil || got.String() != canonical(t, want).String() {
			t.Errorf("%s\ngives %s, %v", text, got, err)
		}
	}
}

func TestWhatCannotBeKeptIsRefused(t *testing.T) {
	for text, reason := range map[string]string{
		`{"a":{"b":1.2345678901234567890123456789012345}}`: "a: b: ",
		`{"a":{"$date":"2024-05-01T10:20:30.1234Z"}}`:      "finer",
		`{"a":{"$oid":"507f1f77bcf86cd799439011","b":1}}`:  "$oid",
		`{"a":NumberInt(3000000000)}`:                      "3000000000",
		`{"a\u0000":1}`:                                    "cannot name a field",
		"{\"a\":\"\xff\"}":                                 "UTF-8",
		`[{"a":1}]`:                                        "found array",
		`{a: drop()}`:                                      "not a known value",
		`{a: word}`:                                        "word",
		strings.Repeat(`{"a":`, 181) + "1" + strings.Repeat("}", 181): "nested",
	} {
		_, err := parseDocument(text)
		wantError(t, err, reason)
	}
}

func randomDocument(random *rand.Rand, depth int) bson.D {
	document := bson.D{}
	for _, key := range random.Perm(random.IntN(6)) {
		document = append(document, bson.E{Key: "k" + strconv.Itoa(key), Value: randomValue(random, depth)})
	}
	return document
}

func randomValue(random *rand.Rand, depth int) any {
	decimal, _ := bson.ParseDecimal128FromBigInt(new(big.Int).Lsh(big.NewInt(random.Int64()), 40), -random.IntN(40))
	double := math.Float64frombits(random.Uint64() &^ (1 << (52 + random.IntN(11))))
	values := []any{
		nil, true, int32(random.Uint32()), random.Int64() | 1<<40, double, decimal, string([]rune{random.Int32N(0xd000), '"', random.Int32N(32)}),
		bson.DateTime(random.Int64N(1<<49) - 1<<45), bson.Binary{Data: []byte{byte(random.Uint32()), 0}},
	}
	if depth < 3 && random.IntN(3) == 0 {
		values = []any{randomDocument(random, depth+1), bson.A{randomValue(random, depth+1), randomValue(random, depth+1)}}
	}
	return values[random.IntN(len(values))]
}

func TestDocumentsSurviveJSONAndRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	for i := range 2000 {
		document, err := bson.Marshal(randomDocument(random, 0))
		must(t, err)
		text, err := (&jsonEncoder{pretty: i%2 == 0}).append(nil, document)
		must(t, err)
		if back, err := parseDocument(string(text)); err != nil || !bytes.Equal(back, document) {
			t.Fatalf("%s\nas %s\ncame back as %s, %v", bson.Raw(document), text, back, err)
		}
		members, err := new(recordDecoder).document(document, new(record.Arena))
		must(t, err)
		if back, _, err := new(recordEncoder).append(nil, members, nil, 0); err != nil || !bytes.Equal(back, document) {
			t.Fatalf("%s\nas a record came back as %s, %v", bson.Raw(document), bson.Raw(back), err)
		}
	}
}

func FuzzParseDocument(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document, err := parseDocument(text)
		if err != nil {
			return
		}
		must(t, document.Validate())
		_, err = new(jsonEncoder).append(nil, document)
		must(t, err)
	})
}
