package binlog

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

const (
	// mostJSONDepth is over the server's own limit of 100.
	mostJSONDepth = 128
	// mostJSONGrowth bounds the text of a document whose offsets overlap. An escape takes six bytes.
	mostJSONGrowth = 16
)

// jsonText prints a binary document as the server would.
func jsonText(document []byte) ([]byte, error) {
	if len(document) == 0 {
		return []byte("null"), nil
	}
	p := jsonPrinter{text: make([]byte, 0, len(document)), limit: mostJSONGrowth*len(document) + 256}
	err := p.value(document[0], document[1:], 0)
	return p.text, err
}

type jsonPrinter struct {
	text  []byte
	limit int
}

func (p *jsonPrinter) value(kind byte, data []byte, depth int) error {
	if depth > mostJSONDepth || len(p.text) > p.limit {
		return errMalformed
	}
	r := reader{rest: data}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return p.container(data, kind < jsonSmallArray, 2+2*int(kind&1), depth)
	case jsonLiteral:
		p.text = append(p.text, [...]string{"null", "true", "false"}[min(r.little(1), 2)]...)
	case jsonInt16, jsonInt32, jsonInt64:
		p.text = strconv.AppendInt(p.text, r.signed(2<<((kind-jsonInt16)/2)), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		p.text = strconv.AppendUint(p.text, r.little(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		f := math.Float64frombits(r.little(8))
		if !record.Double(f).IsFinite() {
			return errMalformed
		}
		p.double(f)
	case jsonString:
		p.text = record.AppendJSONString(p.text, string(r.varSized()))
	case jsonOpaque:
		if err := p.opaque(byte(r.little(1)), r.varSized()); err != nil {
			return err
		}
	default:
		return errMalformed
	}
	return r.err()
}

func (r *reader) varSized() []byte {
	length, size := binary.Uvarint(r.rest)
	if size <= 0 {
		return r.take(-1)
	}
	r.take(size)
	return r.take(int(length))
}

// container reads a count, a size, the places of the keys, and then the values or their places.
func (p *jsonPrinter) container(data []byte, isObject bool, width, depth int) error {
	values, brackets := reader{rest: data}, "[]"
	count := int(values.little(width))
	values.take(width)
	var keys reader
	if isObject {
		keys.rest, brackets = values.take(count*(width+2)), "{}"
	}
	from := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
	p.text = append(p.text, brackets[0])
	for i := 0; i < count && !values.short; i++ {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if isObject {
			key := reader{rest: from(keys.little(width))}
			p.text = append(record.AppendJSONString(p.text, string(key.take(int(keys.little(2))))), ": "...)
			values.short = key.short
		}
		kind, entry := byte(values.little(1)), reader{rest: values.take(width)}
		if inline := kind >= jsonLiteral && (kind <= jsonUint16 || kind <= jsonUint32 && width == 4); !inline {
			entry.rest = from(entry.little(width))
		}
		if err := p.value(kind, entry.rest, depth+1); err != nil {
			return err
		}
	}
	p.text = append(p.text, brackets[1])
	return values.err()
}

func (p *jsonPrinter) double(f float64) {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	exponent, _ := strconv.Atoi(power) // The number is finite.
	plain := strconv.FormatFloat(f, 'f', -1, 64)
	switch isWhole := !strings.Contains(plain, "."); {
	case exponent < -15, exponent >= 15 && isWhole:
		p.text = fmt.Appendf(p.text, "%se%d", mantissa, exponent)
	case isWhole:
		p.text = append(append(p.text, plain...), ".0"...)
	default:
		p.text = append(p.text, plain...)
	}
}

// opaque prints a value of one of SQL's own types.
func (p *jsonPrinter) opaque(kind byte, data []byte) error {
	const timestampInJSON, timeInJSON, dateTimeInJSON, fractionBits = 7, 11, 12, 24
	r := reader{rest: data}
	switch kind {
	case typeDecimal:
		value, err := readDecimal(&r, int(r.little(1)), int(r.little(1)))
		p.text = value.AppendPlain(p.text)
		return err
	case typeDate, timeInJSON, dateTimeInJSON, timestampInJSON:
		n := r.signed(8)
		whole, micros := uint64(max(n, -n))>>fractionBits, uint64(max(n, -n))&(1<<fractionBits-1)
		m := unpackDateTime(whole, micros)
		text := m.date()
		if kind == timeInJSON {
			text = unpackTime(n < 0, whole, micros).clock()
		} else if kind != typeDate {
			text += " " + m.clock()
		}
		p.text = record.AppendJSONString(p.text, text)
	default:
		p.text = fmt.Appendf(p.text, `"base64:type%d:%s"`, kind, base64.StdEncoding.EncodeToString(data))
	}
	return r.err()
}
