package mongodb

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile/record"
)

// recordDecoder turns documents into maps.
type recordDecoder struct {
	// stack holds the members of the containers that are being read.
	stack []record.Value
}

// document returns a map that lives in the arena.
func (d *recordDecoder) document(document []byte, arena *record.Arena) (record.Value, error) {
	return d.value(bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: arena.CopyBytes(document)}, arena)
}

func (d *recordDecoder) value(v bsoncore.Value, arena *record.Arena) (record.Value, error) {
	switch v.Type {
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		return d.container(v, arena)
	case bsoncore.TypeNull, bsoncore.TypeUndefined:
		return record.Null(), nil
	case bsoncore.TypeBoolean:
		return record.Boolean(v.Boolean()), nil
	case bsoncore.TypeString:
		return record.String(v.StringValue()), nil
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return record.Long(v.AsInt64()), nil
	case bsoncore.TypeDouble:
		return record.Double(v.Double()), nil
	case bsoncore.TypeObjectID:
		return record.String(bson.ObjectID(v.ObjectID()).Hex()), nil
	case bsoncore.TypeDateTime:
		return record.FromTime(record.KindTimestamp, time.UnixMilli(v.DateTime())), nil
	case bsoncore.TypeDecimal128:
		text := bson.NewDecimal128(v.Decimal128()).String()
		if decimal, ok := record.ParseDecimal(text); ok {
			return decimal, nil
		}
		return record.String(text), nil
	case bsoncore.TypeBinary:
		subtype, data := v.Binary()
		if subtype == bson.TypeBinaryUUID && len(data) == 16 {
			return record.StringBytes(record.AppendUUID(nil, [16]byte(data))), nil
		}
		return record.Bytes(data), nil
	}
	tree, err := extended(v)
	return record.String(tree.String()), err
}

func (d *recordDecoder) container(v bsoncore.Value, arena *record.Arena) (record.Value, error) {
	base := len(d.stack)
	err := eachField(v.Data, func(key []byte, field bsoncore.Value) error {
		member, err := d.value(field, arena)
		if v.Type != bsoncore.TypeArray {
			d.stack = append(d.stack, record.StringBytes(key))
		}
		d.stack = append(d.stack, member)
		return err
	})
	values := arena.Values(len(d.stack) - base)
	copy(values, d.stack[base:])
	if d.stack = d.stack[:base]; v.Type == bsoncore.TypeArray {
		return record.Array(values), err
	}
	return record.Map(values), err
}
