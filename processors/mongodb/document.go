package mongodb

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile/record"
)

// The server's limits.
const (
	maxDocument = 16 << 20
	maxDepth    = 180
)

const idKey = "_id"

var errTooDeep = errors.New("the document is nested more than 180 deep")

// A list is a BSON document or array in the making.
type list struct {
	data  []byte
	start int32
}

func startList(dst []byte, depth int) (list, error) {
	if depth >= maxDepth {
		return list{}, errTooDeep
	}
	start, data := bsoncore.AppendDocumentStart(dst)
	return list{data, start}, nil
}

func (l *list) add(key string, value func(dst []byte) ([]byte, bsoncore.Type, error)) error {
	if strings.IndexByte(key, 0) >= 0 || !utf8.ValidString(key) {
		return fmt.Errorf("%q cannot name a field", key)
	}
	typeAt := len(l.data)
	data, kind, err := value(append(append(append(l.data, 0), key...), 0))
	if errors.Is(err, errTooDeep) {
		return err
	} else if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	data[typeAt], l.data = byte(kind), data
	return nil
}

func (l *list) end(kind bsoncore.Type, err error) ([]byte, bsoncore.Type, error) {
	if err != nil {
		return nil, 0, err
	}
	data, err := bsoncore.AppendDocumentEnd(l.data, l.start)
	return data, kind, err
}

func appendString(dst []byte, text string) ([]byte, bsoncore.Type, error) {
	if !utf8.ValidString(text) {
		return nil, 0, errors.New("the text is not valid UTF-8")
	}
	return bsoncore.AppendString(dst, text), bsoncore.TypeString, nil
}

// appendNumber takes 32 bits for an integer that fits them, unless it is to be wide.
func appendNumber(dst []byte, v record.Value, wide bool) ([]byte, bsoncore.Type, error) {
	switch v.Kind() {
	case record.KindLong:
		if n := v.Long(); !wide && n == int64(int32(n)) {
			return bsoncore.AppendInt32(dst, int32(n)), bsoncore.TypeInt32, nil
		}
		return bsoncore.AppendInt64(dst, v.Long()), bsoncore.TypeInt64, nil
	case record.KindFloat: // a float stands for its shortest spelling
		double, err := strconv.ParseFloat(strconv.FormatFloat(v.Double(), 'g', -1, 32), 64)
		return bsoncore.AppendDouble(dst, double), bsoncore.TypeDouble, err
	case record.KindDouble:
		return bsoncore.AppendDouble(dst, v.Double()), bsoncore.TypeDouble, nil
	}
	const mostDigits = 6145 // of the largest Decimal128; the driver would shorten a longer one digit by digit
	if v.Precision() <= mostDigits {
		if decimal, ok := bson.ParseDecimal128FromBigInt(v.BigUnscaled(), -v.Scale()); ok {
			high, low := decimal.GetBytes()
			return bsoncore.AppendDecimal128(dst, high, low), bsoncore.TypeDecimal128, nil
		}
	}
	return nil, 0, fmt.Errorf("%s does not fit the 34 digits of a Decimal128", v.Describe())
}

// eachField visits the fields of a document or the elements of an array. The key shares the document's memory.
func eachField(document []byte, visit func(key []byte, value bsoncore.Value) error) error {
	const lengthSize = 4
	if len(document) <= lengthSize {
		return errMalformed
	}
	for rest := document[lengthSize : len(document)-1]; len(rest) > 0; {
		element, after, ok := bsoncore.ReadElement(rest)
		if !ok {
			return errMalformed
		}
		if err := visit(element.KeyBytes(), element.Value()); err != nil {
			return err
		}
		rest = after
	}
	return nil
}

var errMalformed = errors.New("the document is not well-formed BSON")

// without copies a document's fields, but for one, after the given ones.
func without(document bson.Raw, name string, first []byte) bson.Raw {
	start, out := bsoncore.AppendDocumentStart(make([]byte, 0, len(document)+len(first)))
	out = append(out, first...)
	_ = eachField(document, func(key []byte, value bsoncore.Value) error { // it was built here
		if string(key) != name {
			out = append(append(append(append(out, byte(value.Type)), key...), 0), value.Data...)
		}
		return nil
	})
	out, _ = bsoncore.AppendDocumentEnd(out, start)
	return out
}

// keyValue finds a field by its name or else by a dotted path.
func keyValue(document bson.Raw, key string) (bsoncore.Value, bool) {
	value, err := bsoncore.Document(document).LookupErr(key)
	if err != nil {
		value, err = bsoncore.Document(document).LookupErr(strings.Split(key, ".")...)
	}
	return value, err == nil
}

// equals is a condition in which a value such as {"$ne": 0} stays a value.
func equals(key string, value bsoncore.Value) []byte {
	return bsoncore.AppendDocumentElement(nil, key, bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, "$eq", value)))
}

func parseKeys(text string) (keys []string, err error) {
	for key := range strings.SplitSeq(text, ",") {
		if key = strings.TrimSpace(key); key == "" || key[0] == '$' || strings.IndexByte(key, 0) >= 0 {
			return nil, fmt.Errorf("%q cannot name a key field", key)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
