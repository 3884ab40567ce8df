package sqlserver

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"//a;DatabaseName=shop;selectMethod=cursor;": "a:1433/shop",
		`//a\sales;database={x;}}y}`:                 `a\sales/x;}y`,
		`//a\sales:14;applicationIntent=ReadOnly`:    "a:14/",
		"//;serverName=b;portNumber=15":              "b:15/",
		"//[::1]":                                    "[::1]:1433/",
		"sqlserver://a:16/shop;instance=sales":       "a:16/shop",
		"sybase://a":                                 "must look like",
		"//a;integratedSecurity=true":                "Windows",
		"//a;password=a;b":                           "between braces",
		"//a;lockTimeout=1 DROP":                     "lockTimeout",
		"//a;columnEncryptionSetting=Enabled":        "URL option columnEncryptionSetting",
	} {
		endpoint, err := configure(address, database.Login{})
		if err == nil && endpoint.Target != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %q, %v; want %q", address, endpoint.Target, err, want)
		}
	}
}

func TestOnlyAnOptionStopsVerification(t *testing.T) {
	for options, verified := range map[string]bool{"": true, ";encrypt=true": true, ";ssl=authenticate": true, ";trustServerCertificate=true": false, ";Encrypt=false": false} {
		if s, err := parseURL("//a"+options, database.Login{}); err != nil || s.config.TLSConfig.InsecureSkipVerify == verified {
			t.Errorf("%q: %v, want verified %t", options, err, verified)
		}
	}
}

func TestValuesThatTheServerWouldChangeAreRefused(t *testing.T) {
	for _, c := range []struct{ base, good, bad string }{
		{"datetime", "2024-05-01 10:20:30.007", "2024-05-01 10:20:30.008"}, {"datetime", "1753-01-01 00:00:00", "1752-12-31 00:00:00"},
		{"smalldatetime", "2024-05-01 10:20:00", "2024-05-01 10:20:30"}, {"date", "0001-01-01", "0000-01-01"},
		{"nvarchar", "éé", "é😀"}, {"varchar", "€uro", "ő"},
	} {
		check := func(text string) error {
			v, ok := record.ParseTemporal(text)
			if !ok {
				v = record.String(text)
			}
			return columnType(c.base, 4, 0, 3, "", 1252).Check(v)
		}
		if good, bad := check(c.good), check(c.bad); good != nil || bad == nil {
			t.Errorf("%s: %v for %s, %v for %s", c.base, good, c.good, bad, c.bad)
		}
	}
}

func TestEveryStatementMarksEachValueOnceWithinTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	columns := func(count int) (made []*dialect.Column) {
		for range count {
			base := []string{"int", "varchar", "datetime", "xml"}[random.IntN(4)]
			made = append(made, &dialect.Column{Name: "a]?'--", Type: columnType(base, 4, 0, 0, "x", 1252), Nullable: random.IntN(2) == 0})
		}
		return made
	}
	for range 60 {
		s := dialect.Statement{Operation: dialect.Operation(random.IntN(5)), Table: &dialect.Table{Name: "?"}}
		if s.Operation != dialect.Delete {
			s.Values = columns(1 + random.IntN(30))
		}
		if s.Operation != dialect.Insert {
			s.Keys = columns(1 + random.IntN(2))
		}
		rows := transactSQL{}.MostRows(s)
		args := make([]any, rows*len(s.Columns()))
		if _, err := syntax.Fill(transactSQL{}.SQL(s, rows), args, func(int, any) (string, error) { return "", nil }); err != nil || len(args) > mostParameters {
			t.Fatalf("%s with %d values: %v", s.Operation, len(args), err)
		}
	}
}

func FuzzAValueBetweenBracesReadsBack(f *testing.F) {
	f.Add("a;b={c}}")
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = configure("//"+value, database.Login{}) // It must not panic.
		got, err := parseProperties("a={" + strings.ReplaceAll(value, "}", "}}") + "};b=1")
		if err != nil || got["a"] != value || got["b"] != "1" {
			t.Fatalf("%q, %v", got, err)
		}
	})
}
