package mongodb

import (
	"encoding/base64"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/javatime"
	"github.com/millrace/millrace/internal/jsontree"
)

const defaultDateFormat = "yyyy-MM-dd'T'HH:mm:ss'Z'"

// parseDateFormat gives nil for the default, whose literal Z is true only in UTC and which would drop milliseconds.
func parseDateFormat(pattern string) (*javatime.Layout, error) {
	if pattern == defaultDateFormat {
		return nil, nil
	}
	return javatime.Compile(pattern, javatime.SimpleDateFormat)
}

// jsonEncoder spells documents as relaxed Extended JSON or, when standard, as JSON without MongoDB's types.
type jsonEncoder struct {
	standard, pretty bool
	dates            *javatime.Layout
	// stack holds the members of the containers that are being read, and arena those of the finished ones.
	stack []jsontree.Value
	arena jsontree.Arena
}

func (e *jsonEncoder) append(dst []byte, document []byte) ([]byte, error) {
	e.arena.Reset()
	tree, err := e.value(bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document})
	switch {
	case !e.standard:
		return appendSpaced(dst, &tree, e.pretty, 0), err
	case e.pretty:
		return tree.AppendPretty(dst, 0), err
	}
	return tree.Append(dst), err
}

func (e *jsonEncoder) value(v bsoncore.Value) (jsontree.Value, error) {
	switch v.Type {
	case bsoncore.TypeEmbeddedDocument, bsoncore.TypeArray:
		return e.container(v)
	case bsoncore.TypeNull:
		return jsontree.Value{}, nil
	case bsoncore.TypeBoolean:
		return jsontree.NewBool(v.Boolean()), nil
	case bsoncore.TypeString:
		return jsontree.NewString(v.StringValue()), nil
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return jsontree.NewInt(v.AsInt64()), nil
	case bsoncore.TypeDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return e.typed("$numberDouble", jsontree.NewFloat(f)), nil
		}
		return jsontree.NewFloat(v.Double()), nil
	case bsoncore.TypeObjectID:
		return e.typed("$oid", jsontree.NewString(bson.ObjectID(v.ObjectID()).Hex())), nil
	case bsoncore.TypeDecimal128:
		text := bson.NewDecimal128(v.Decimal128()).String()
		if e.standard && jsontree.IsNumber(text) {
			return jsontree.NewNumber(text), nil
		}
		return e.typed("$numberDecimal", jsontree.NewString(text)), nil
	case bsoncore.TypeDateTime:
		moment := time.UnixMilli(v.DateTime())
		if e.standard && e.dates != nil {
			return jsontree.NewString(e.dates.Format(moment)), nil
		}
		if moment = moment.UTC(); e.standard || moment.Year() >= 1970 && moment.Year() <= 9999 {
			return e.typed("$date", jsontree.NewString(moment.Format("2006-01-02T15:04:05.999Z"))), nil
		}
	case bsoncore.TypeBinary:
		if subtype, data := v.Binary(); e.standard {
			binary := jsontree.NewObject()
			binary.Set("type", jsontree.NewInt(int64(int8(subtype))))
			binary.Set("data", jsontree.NewString(base64.StdEncoding.EncodeToString(data)))
			return binary, nil
		}
	}
	return extended(v)
}

func (e *jsonEncoder) container(v bsoncore.Value) (jsontree.Value, error) {
	base := len(e.stack)
	err := eachField(v.Data, func(key []byte, field bsoncore.Value) error {
		member, err := e.value(field)
		member.Key = record.StringBytes(key).Text()
		e.stack = append(e.stack, member)
		return err
	})
	tree := jsontree.Value{Kind: jsontree.Object, Items: append(e.arena.Make(len(e.stack)-base), e.stack[base:]...)}
	if e.stack = e.stack[:base]; v.Type == bsoncore.TypeArray {
		tree.Kind = jsontree.Array
	}
	return tree, err
}

func (e *jsonEncoder) typed(key string, text jsontree.Value) jsontree.Value {
	if e.standard {
		return text
	}
	text.Key = key
	return jsontree.Value{Kind: jsontree.Object, Items: append(e.arena.Make(1), text)}
}

// extended has the driver spell the rarer types.
func extended(v bsoncore.Value) (jsontree.Value, error) {
	text, err := bson.MarshalExtJSON(bson.Raw(bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, "v", v))), false, false)
	if err != nil {
		return jsontree.Value{}, err
	}
	tree, err := jsontree.Parse(string(text))
	if err != nil {
		return jsontree.Value{}, err
	}
	return tree.Items[0], nil
}

// appendSpaced lays JSON out as MongoDB's Java driver does, since flows match patterns against it.
func appendSpaced(dst []byte, v *jsontree.Value, pretty bool, level int) []byte {
	if len(v.Items) == 0 {
		return v.Append(dst)
	}
	brackets := "{}"
	if v.Kind == jsontree.Array {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range v.Items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if pretty {
			dst = jsontree.AppendLine(dst, level+1)
		} else if i > 0 {
			dst = append(dst, ' ')
		}
		if v.Kind == jsontree.Object {
			dst = append(jsontree.AppendString(dst, v.Items[i].Key), ": "...)
		}
		dst = appendSpaced(dst, &v.Items[i], pretty, level+1)
	}
	if pretty {
		dst = jsontree.AppendLine(dst, level)
	}
	return append(dst, brackets[1])
}
