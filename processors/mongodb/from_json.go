package mongodb

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/jsontree"
	"github.com/millrace/millrace/internal/recordschema"
)

// maxText leaves room for the largest document to be spelled at length.
const maxText = 4 * maxDocument

// readDocument parses a FlowFile's content.
func readDocument(f flowfile.File, set *charset.Charset) (bson.Raw, error) {
	if f.Size() > maxText {
		return nil, fmt.Errorf("content of %d bytes is too large for one document", f.Size())
	}
	content, err := f.Bytes()
	if err == nil {
		content, err = set.Decode(content)
	}
	if err != nil {
		return nil, err
	}
	return parseDocument(string(content))
}

func parseDocument(text string) (bson.Raw, error) { return parse(text, bsoncore.TypeEmbeddedDocument) }

// parse reads Extended JSON or the shell's notation. The driver's own parser knows no shell and rounds long numbers.
func parse(text string, want bsoncore.Type) ([]byte, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the JSON is not valid UTF-8")
	}
	tree, err := jsontree.Parse(text)
	if err != nil {
		strict, shellErr := fromShell(text)
		if shellErr != nil {
			return nil, shellErr
		}
		if tree, shellErr = jsontree.Parse(strict); shellErr != nil {
			if strict != text {
				return nil, fmt.Errorf("in %.200s: %w", strict, shellErr)
			}
			return nil, err
		}
	}
	data, kind, err := appendJSON(make([]byte, 0, len(text)+32), tree, 0)
	if err == nil && kind != want {
		err = fmt.Errorf("expected one %s, and found %s", want, kind)
	}
	return data, err
}

func appendJSON(dst []byte, v *jsontree.Value, depth int) ([]byte, bsoncore.Type, error) {
	switch v.Kind {
	case jsontree.Null:
		return dst, bsoncore.TypeNull, nil
	case jsontree.Bool:
		return bsoncore.AppendBoolean(dst, v.IsTrue()), bsoncore.TypeBoolean, nil
	case jsontree.String:
		return appendString(dst, v.Text)
	case jsontree.Number:
		number, ok := recordschema.Number(v.Text)
		if !ok {
			return nil, 0, fmt.Errorf("the number %.40s is out of range", v.Text)
		}
		return appendNumber(dst, number, false)
	}
	if isTyped(v) {
		return appendTyped(dst, v)
	}
	list, err := startList(dst, depth)
	for i := 0; err == nil && i < len(v.Items); i++ {
		key := v.Items[i].Key
		if v.Kind == jsontree.Array {
			key = strconv.Itoa(i)
		}
		err = list.add(key, func(dst []byte) ([]byte, bsoncore.Type, error) { return appendJSON(dst, &v.Items[i], depth+1) })
	}
	if v.Kind == jsontree.Array {
		return list.end(bsoncore.TypeArray, err)
	}
	return list.end(bsoncore.TypeEmbeddedDocument, err)
}

// isTyped tells an object that stands for one value, such as {"$oid": "..."}, from a document or a query operator.
func isTyped(v *jsontree.Value) bool {
	if v.Kind != jsontree.Object || len(v.Items) == 0 {
		return false
	}
	switch v.Items[0].Key {
	case "$oid", "$date", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid", "$timestamp",
		"$regularExpression", "$minKey", "$maxKey", "$undefined", "$symbol", "$code", "$dbPointer":
		return true
	case "$regex":
		return len(v.Items) == 2 && v.Items[1].Key == "$options" && v.Items[0].Kind == jsontree.String && v.Items[1].Kind == jsontree.String
	}
	return false
}

func appendTyped(dst []byte, v *jsontree.Value) ([]byte, bsoncore.Type, error) {
	first, text := &v.Items[0], v.String()
	switch {
	case first.Key == "$regex":
		text = regexJSON(first.Text, v.Items[1].Text)
	case first.Key == "$date" && first.Kind == jsontree.String && len(v.Items) == 1:
		if moment, ok := record.ParseTemporal(first.Text); ok && moment.Kind() != record.KindTime {
			if moment.Time().Nanosecond()%1e6 != 0 {
				return nil, 0, fmt.Errorf("%s is finer than MongoDB's milliseconds", first.Text)
			}
			return bsoncore.AppendDateTime(dst, moment.Time().UnixMilli()), bsoncore.TypeDateTime, nil
		}
	}
	var holder bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(`{"v":`+text+`}`), false, &holder); err != nil {
		return nil, 0, fmt.Errorf("%.100s: %w", text, err)
	}
	value, err := holder.LookupErr("v")
	return append(dst, value.Value...), bsoncore.Type(value.Type), err
}
