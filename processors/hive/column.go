package hive

import (
	"errors"
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/thrift"
)

// The numbers of TTypeId that are not read as plain text.
const (
	booleanType   = 0
	tinyintType   = 1
	smallintType  = 2
	intType       = 3
	bigintType    = 4
	floatType     = 5
	doubleType    = 6
	timestampType = 8
	binaryType    = 9
	arrayType     = 10
	mapType       = 11
	structType    = 12
	unionType     = 13
	decimalType   = 15
	dateType      = 17
)

// A column holds what was fetched of one column of a result.
type column struct {
	nested bool
	values thrift.Packed
	// nulls has a bit for each row, but may end early.
	nulls string
}

func (o *operation) describe(descriptions []thrift.Struct) []database.Column {
	columns := make([]database.Column, len(descriptions))
	o.columns = make([]column, len(descriptions))
	for i, description := range descriptions {
		var primitive thrift.Struct
		if entries := thrift.Get[[]thrift.Struct](description.Struct(2), 1); len(entries) > 0 {
			primitive = entries[0].Struct(1)
		}
		id, isPrimitive := primitive[1].(int32)
		if !isPrimitive {
			id = structType
		}
		c := &columns[i]
		c.Name, c.Type = thrift.Get[string](description, 1), recordType(id, primitive.Struct(2))
		if id == timestampType && i < len(o.declared) && o.declared[i] == "timestamp" {
			c.Type.Kind = record.KindTimestamp
		}
		// Spark has years beyond 9999, and the others have nanoseconds.
		c.Irregular = c.Type.Kind.IsTemporal()
		o.columns[i].nested = id >= arrayType && id <= unionType && o.session.product != spark
	}
	return columns
}

func recordType(id int32, qualifiers thrift.Struct) record.Type {
	qualifier := func(name string) int {
		value, _ := thrift.Get[map[string]any](qualifiers, 1)[name].(thrift.Struct)
		return int(thrift.Get[int32](value, 1))
	}
	switch id {
	case booleanType:
		return record.KindBoolean.Type()
	case tinyintType, smallintType, intType:
		return record.KindInt.Type()
	case bigintType:
		return record.KindLong.Type()
	case floatType:
		return record.KindFloat.Type()
	case doubleType:
		return record.KindDouble.Type()
	case binaryType:
		return record.KindBytes.Type()
	case decimalType:
		return record.DecimalOf(qualifier("precision"), qualifier("scale"))
	case dateType:
		return record.KindDate.Type()
	case timestampType:
		return database.TemporalType(record.KindLocalTimestamp, 6)
	}
	return record.KindString.Type()
}

// load takes over the columns of one fetch. Each is a union, whose one member has the values and the nulls.
func (o *operation) load(fetched []thrift.Struct) error {
	if o.row, o.rows = 0, 0; len(fetched) == 0 {
		return nil
	}
	errUneven := errors.New("the rows that the server sent do not match their description")
	if len(fetched) != len(o.columns) {
		return errUneven
	}
	for i, union := range fetched {
		c := &o.columns[i]
		c.values = thrift.Packed{}
		for id := range union {
			c.values, c.nulls = thrift.Get[thrift.Packed](union.Struct(id), 1), thrift.Get[string](union.Struct(id), 2)
		}
		if c.values.Len != o.columns[0].values.Len {
			return errUneven
		}
	}
	o.rows = o.columns[0].values.Len
	return nil
}

func (o *operation) readRow(row []record.Value, columns []database.Column, arena *record.Arena) (err error) {
	at, bit := o.row/8, byte(1)<<(o.row%8)
	o.row++
	for i := range o.columns {
		c := &o.columns[i]
		if raw := c.values.Next(); at >= len(c.nulls) || c.nulls[at]&bit == 0 {
			if row[i], err = c.value(raw, &columns[i], arena); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *column) value(raw []byte, as *database.Column, arena *record.Arena) (record.Value, error) {
	switch kind, sent := as.Type.Kind, c.values.Type; {
	case sent == thrift.String && c.nested:
		return arena.CopyString(quoteKeys(string(raw))), nil
	case sent == thrift.String:
		text := arena.CopyBytes(raw)
		v, err := as.FromText(text, arena)
		if v.Kind() == record.KindLocalTimestamp {
			if _, nanos := v.Unix(); nanos%1000 != 0 { // A type with nanoseconds would end in 2262.
				return as.Admit(record.StringBytes(text)), nil
			}
		}
		return v, err
	case sent == thrift.Double && kind == record.KindFloat:
		return record.Float(float32(thrift.Float(raw))), nil
	case sent == thrift.Double && kind == record.KindDouble:
		return record.Double(thrift.Float(raw)), nil
	case sent == thrift.Bool && kind == record.KindBoolean:
		return record.Boolean(raw[0] != 0), nil
	case sent != thrift.Double && (kind == record.KindInt || kind == record.KindLong):
		return record.Long(thrift.Signed(raw)), nil
	}
	return record.Value{}, fmt.Errorf("column %s: the server sent something other than a %s", as.Name, as.Type)
}

// quoteKeys makes JSON of a nested value from Hive or Impala, which leave the keys of a map bare unless they are text.
func quoteKeys(text string) string {
	var out strings.Builder
	word := 0 // where the text that is not copied yet begins
	for i := 0; i < len(text); {
		length := 1
		switch text[i] {
		case '"':
			length = syntax.TokenLength(text[i:])
			fallthrough
		case '{', '[', ',':
			out.WriteString(text[word : i+length])
			word = i + length
		case ':':
			if word < i {
				out.WriteString(`"` + text[word:i] + `"`)
				word = i
			}
		}
		i += length
	}
	return out.String() + text[word:]
}
