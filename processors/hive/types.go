package hive

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// columnType says which values a type holds, given its name as DESCRIBE prints it.
func (p product) columnType(name string) dialect.Type {
	t := dialect.Type{Name: name, HoldsNUL: true}
	base, size := name, ""
	if at := strings.IndexAny(name, "(< "); at >= 0 {
		base, size = name[:at], name[at:]
	}
	switch base {
	case "boolean":
		t.Kind = dialect.Boolean
	case "tinyint", "smallint", "int", "bigint":
		t.Kind, t.Bits = dialect.Integer, map[string]int{"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}[base]
	case "float", "double":
		t.Kind, t.Bits, t.HoldsNaN, t.HoldsInfinity = dialect.Float, map[string]int{"float": 32, "double": 64}[base], true, true
	case "decimal":
		t.Kind, t.Precision = dialect.Decimal, 10
		_, _ = fmt.Sscanf(size, "(%d,%d)", &t.Precision, &t.Scale) // What is not declared keeps its default.
	case "string", "varchar", "char":
		_, _ = fmt.Sscanf(size, "(%d)", &t.Length)
		t.Kind, t.LengthInBytes, t.Check = dialect.Text, p == impala, checkUTF8
	case "binary":
		t.Kind = dialect.Binary
	case "date":
		t.Kind, t.Check = dialect.Date, yearsFrom(1)
	case "timestamp_ntz":
		t.Kind, t.Scale, t.Check = dialect.Timestamp, 6, yearsFrom(1)
	case "timestamp":
		switch t.Kind, t.Scale, t.Check = dialect.Timestamp, 9, yearsFrom(1); {
		case size != "": // with local time zone
			t.Kind = dialect.Other
		case p == spark:
			t.Kind, t.Scale = dialect.Instant, 6
		case p == impala:
			t.Check = yearsFrom(1400)
		}
	case "array", "map", "struct":
		t.Kind = dialect.Nested
	}
	return t
}

func checkUTF8(v record.Value) error {
	if !utf8.ValidString(v.Text()) {
		return errNotUTF8
	}
	return nil
}

// yearsFrom refuses what a cast would turn into NULL.
func yearsFrom(first int) func(record.Value) error {
	return func(v record.Value) error {
		if year := v.Time().Year(); year < first || year > 9999 {
			return fmt.Errorf("the year must lie between %d and 9999", first)
		}
		return nil
	}
}

// nestedParts splits a name such as map<string,array<int>> into its base and what its brackets hold.
func nestedParts(name string) (base string, parts []string) {
	base, inner, _ := strings.Cut(strings.TrimSuffix(strings.Join(strings.Fields(name), " "), ">"), "<")
	depth, start := 0, 0
	for i, r := range inner + "," {
		switch {
		case r == '<', r == '(':
			depth++
		case r == '>', r == ')':
			depth--
		case r == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(inner[start:i])), i+1
		}
	}
	return base, parts
}

// guardTextFile keeps a value from being cut into columns or rows in a table that is stored as delimited text.
func guardTextFile(t *dialect.Type, separators string) {
	if t.Kind != dialect.Text {
		return
	}
	t.Check = func(v record.Value) error {
		if text := v.Text(); strings.ContainsAny(text, separators) || text == `\N` {
			return errors.New(`the table is a text file, where line ends, its delimiters and \N would be misread; store it as Parquet or ORC`)
		}
		return checkUTF8(v)
	}
}
