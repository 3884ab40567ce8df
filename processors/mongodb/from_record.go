package mongodb

import (
	"fmt"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile/record"
)

const finerTimesKey = "Times Finer Than a Millisecond"

// recordEncoder turns records into documents.
type recordEncoder struct {
	truncates bool
	converter record.Converter
}

// append takes the declared type, which may be nil, only to keep a long field wide whatever its value.
func (e *recordEncoder) append(dst []byte, v record.Value, declared *record.Type, depth int) ([]byte, bsoncore.Type, error) {
	switch kind := v.Kind(); {
	case kind == record.KindNull:
		return dst, bsoncore.TypeNull, nil
	case kind == record.KindBoolean:
		return bsoncore.AppendBoolean(dst, v.Boolean()), bsoncore.TypeBoolean, nil
	case kind == record.KindString:
		return appendString(dst, v.Text())
	case kind == record.KindBytes:
		return bsoncore.AppendBinary(dst, 0, v.Bytes()), bsoncore.TypeBinary, nil
	case kind.IsNumber():
		return appendNumber(dst, v, option(declared, record.KindLong) != nil)
	case kind.IsTemporal():
		millis, exact := e.converter.EpochMillis(v)
		if finer := v.Time().Nanosecond()%1e6 != 0; finer && !e.truncates {
			return nil, 0, fmt.Errorf("%s is finer than MongoDB's milliseconds; set %s to Truncate, or read it as text", v, finerTimesKey)
		} else if !finer && !exact && kind != record.KindDate {
			return nil, 0, fmt.Errorf("%s is no moment in this machine's time zone", v)
		}
		return bsoncore.AppendDateTime(dst, millis), bsoncore.TypeDateTime, nil
	case kind == record.KindRecord:
		return e.appendRecord(dst, v.Record().Schema, v.Record().Values, depth)
	}
	var element *record.Type
	if container := option(declared, v.Kind()); container != nil {
		element = container.Element
	}
	list, err := startList(dst, depth)
	kind, values := bsoncore.TypeArray, v.Elements()
	if v.Kind() == record.KindMap {
		kind = bsoncore.TypeEmbeddedDocument
	}
	for i := 0; err == nil && i < len(values); i++ {
		key := strconv.Itoa(i)
		if v.Kind() == record.KindMap {
			key = values[i].Text()
			i++
		}
		err = list.add(key, func(dst []byte) ([]byte, bsoncore.Type, error) { return e.append(dst, values[i], element, depth+1) })
	}
	return list.end(kind, err)
}

func (e *recordEncoder) appendRecord(dst []byte, schema *record.Schema, values []record.Value, depth int) ([]byte, bsoncore.Type, error) {
	list, err := startList(dst, depth)
	for i := 0; err == nil && i < len(values); i++ {
		field := &schema.Fields[i]
		if values[i].IsOmitted() || depth == 0 && field.Name == idKey && values[i].IsNull() {
			continue
		}
		err = list.add(field.Name, func(dst []byte) ([]byte, bsoncore.Type, error) { return e.append(dst, values[i], &field.Type, depth+1) })
	}
	return list.end(bsoncore.TypeEmbeddedDocument, err)
}

// option returns the type itself or the one of its choices that is of a kind, or nil.
func option(t *record.Type, kind record.Kind) *record.Type {
	if t == nil || t.Kind == kind {
		return t
	}
	if i := slices.IndexFunc(t.Choices, func(choice record.Type) bool { return choice.Kind == kind }); i >= 0 {
		return &t.Choices[i]
	}
	return nil
}
