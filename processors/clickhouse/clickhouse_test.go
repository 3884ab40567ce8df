package clickhouse

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/processors/sql"
)

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"//a":                                  "a:8123/",
		"https://a,b:1/shop":                   "a:8443,b:1/shop",
		"//a?ssl=true&database=x&compress=0":   "a:8443/x",
		"tcp://a:9000":                         "name the HTTP port",
		"//a?sslrootcert=ca.pem":               "ssl must be true",
		"//a?colour=red":                       "URL option colour",
		"//a?use_time_zone=Mars":               "use_time_zone",
		"//a?custom_settings=max_threads":      "name=value",
		"//a:8123,jdbc:clickhouse://b:8123/db": "percent-encoding",
	} {
		endpoint, err := configure(address, database.Login{})
		if err == nil && endpoint.Target != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %q, %v; want %q", address, endpoint.Target, err, want)
		}
	}
}

func TestThePoolKnowsTheSchemeOnlyWithTheFamily(t *testing.T) {
	properties := flowtest.Props{poolKey: "db", "SQL Query": "SELECT 1"}
	pool := flowtest.Service("db", sql.DBCPConnectionPool, flowtest.Props{"Database Connection URL": "jdbc:ch://127.0.0.1"})
	flowtest.Invalid(t, sql.ExecuteSQL, properties, "jdbc:ch is not supported", pool)
	flowtest.New(t, sql.ExecuteSQL, properties, pool, flowtest.With(Components()...))
}

func TestIntegersReadBackOrAreRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range strings.Fields("Int8 UInt8 Int16 UInt32 Int64 UInt64 Int128 UInt128 Int256 UInt256") {
		column := parseType(name)
		least := new(big.Int)
		if column.signed {
			least.Rsh(column.modulus(), 1).Neg(least)
		}
		beyond := new(big.Int).Add(least, column.modulus())
		for range 3000 {
			n := new(big.Int).Lsh(big.NewInt(random.Int64N(3)-1), random.UintN(uint(8*column.size+3)))
			n.Add(n, big.NewInt(random.Int64N(3)-1))
			data, err := column.encoder(nil)(nil, record.BigDecimal(n, 0))
			if fits := n.Cmp(least) >= 0 && n.Cmp(beyond) < 0; fits != (err == nil) {
				t.Fatalf("%s of %s: %v", name, n, err)
			} else if fits && column.decode(data, new(record.Arena)).String() != n.String() {
				t.Fatalf("%s of %s reads as %s", name, n, column.decode(data, new(record.Arena)))
			}
		}
	}
}

func FuzzAQuotedTextIsOneToken(f *testing.F) {
	f.Add(`a\' -- ?`)
	f.Add("\xff\x00''")
	f.Fuzz(func(t *testing.T, text string) {
		if quoted := quote('\'', text); syntax.TokenLength(quoted+" 'next'") != len(quoted) {
			t.Fatalf("%s ends elsewhere", quoted)
		}
	})
}

// A result that is cut short or garbled must end in an error or in values of the declared types.
func FuzzResults(f *testing.F) {
	f.Add("Map(String, Array(Nullable(Int8)))", []byte("\x01\x01k\x02\x01\x00\x07"))
	f.Add("Tuple(`a` Enum8('x' = 1), b DateTime64(3, 'UTC'))", []byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Add("Array(Array(String))", []byte("\xff\xff\xff\x7f\xff\xff\xff\x7f"))
	f.Add("Decimal(9, 2)", []byte("\x01\x00"))
	f.Fuzz(func(t *testing.T, typeName string, rows []byte) {
		c := newCursor(bytes.NewReader(append(appendText(appendText([]byte{1}, "v"), typeName), rows...)))
		_, columns, err := c.NextSet()
		row := make([]record.Value, 1)
		for count := 0; err == nil; count++ {
			if count > len(rows) {
				t.Fatalf("%d rows from %d bytes", count, len(rows))
			}
			if err = c.NextRow(row, columns, new(record.Arena)); err == nil && row[0].Kind().IsNested() != columns[0].Type.Kind.IsNested() && !row[0].IsNull() {
				t.Fatalf("%s in a column of %s", row[0].Describe(), columns[0].Type)
			}
		}
	})
}
