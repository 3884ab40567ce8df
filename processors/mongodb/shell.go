package mongodb

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/jsontree"
)

// fromShell respells the notation of MongoDB's shell as Extended JSON: bare keys, single quotes, /patterns/ and calls
// such as ObjectId("..."). What it does not know it copies, for the JSON parser to refuse.
func fromShell(text string) (string, error) {
	var out []byte
	for text != "" {
		var token string
		var err error
		switch c := text[0]; {
		case c == '"' || c == '\'':
			token, text, err = cutString(text)
		case c == '/':
			token, text, err = cutPattern(text)
		case isWordByte(c):
			token, text, err = cutWord(text)
		default:
			token, text = text[:1], text[1:]
		}
		if err != nil {
			return "", err
		}
		out = append(out, token...)
	}
	return string(out), nil
}

const blanks = " \t\r\n"

func isWordByte(c byte) bool {
	return c >= 0x80 || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || strings.IndexByte("$_.+-", c) >= 0
}

func splitWord(text string) (word, rest string) {
	end := 0
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

// cutDelimited returns what lies between the first byte and its next unescaped twin.
func cutDelimited(text string) (inner, rest string, err error) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return text[1:i], text[i+1:], nil
		}
	}
	return "", "", fmt.Errorf("a %c is never closed", text[0])
}

func cutString(text string) (token, rest string, err error) {
	inner, rest, err := cutDelimited(text)
	out := []byte{'"'}
	for i := 0; i < len(inner); i++ {
		switch c := inner[i]; {
		case c == '\\' && inner[i+1] == '\'':
		case c == '\\':
			out = append(out, c, inner[i+1])
			i++
		case c == '"':
			out = append(out, '\\', c)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, '"')), rest, err
}

func cutPattern(text string) (token, rest string, err error) {
	pattern, rest, err := cutDelimited(text)
	flags, rest := splitWord(rest)
	return regexJSON(pattern, flags), rest, err
}

func regexJSON(pattern, flags string) string {
	return `{"$regularExpression":{"pattern":` + quote(pattern) + `,"options":` + quote(flags) + `}}`
}

func quote(text string) string { return string(jsontree.AppendString(nil, text)) }

func cutWord(text string) (token, rest string, err error) {
	word, rest := splitWord(text)
	next := strings.TrimLeft(rest, blanks)
	if word == "new" && next != "" && isWordByte(next[0]) {
		word, rest = splitWord(next)
		next = strings.TrimLeft(rest, blanks)
	}
	switch {
	case strings.HasPrefix(next, ":"):
		return quote(word), rest, nil
	case strings.HasPrefix(next, "("):
		return cutCall(word, next[1:])
	case word == "NaN" || word == "Infinity" || word == "-Infinity":
		return `{"$numberDouble":"` + word + `"}`, rest, nil
	case word == "MinKey" || word == "MaxKey":
		token, err = callJSON(word, nil)
		return token, rest, err
	}
	return word, rest, nil
}

func cutCall(name, text string) (token, rest string, err error) {
	var arguments []string
	for {
		text = strings.TrimLeft(text, blanks+",")
		var argument string
		switch {
		case strings.HasPrefix(text, ")"):
			token, err = callJSON(name, arguments)
			return token, text[1:], err
		case strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'"):
			if argument, text, err = cutString(text); err != nil {
				return "", "", err
			}
			value, err := jsontree.Parse(argument)
			if err != nil {
				return "", "", err
			}
			argument = value.Text
		default:
			if argument, text = splitWord(text); !jsontree.IsNumber(argument) {
				return "", "", fmt.Errorf("%s(...) takes only texts and numbers", name)
			}
		}
		arguments = append(arguments, argument)
	}
}

func callJSON(name string, arguments []string) (string, error) {
	wrap := func(key string) (string, error) { return `{"` + key + `":` + quote(arguments[0]) + `}`, nil }
	switch name + "/" + strconv.Itoa(len(arguments)) {
	case "MinKey/0":
		return `{"$minKey":1}`, nil
	case "MaxKey/0":
		return `{"$maxKey":1}`, nil
	case "ObjectId/1":
		return wrap("$oid")
	case "NumberInt/1":
		return wrap("$numberInt")
	case "NumberLong/1":
		return wrap("$numberLong")
	case "NumberDecimal/1":
		return wrap("$numberDecimal")
	case "UUID/1":
		return wrap("$uuid")
	case "ISODate/1", "Date/1":
		if jsontree.IsNumber(arguments[0]) {
			return `{"$date":` + arguments[0] + `}`, nil
		}
		return wrap("$date")
	case "RegExp/1", "RegExp/2":
		return regexJSON(arguments[0], strings.Join(arguments[1:], "")), nil
	case "Timestamp/2":
		seconds, secondsErr := strconv.ParseUint(arguments[0], 10, 32)
		ordinal, ordinalErr := strconv.ParseUint(arguments[1], 10, 32)
		return fmt.Sprintf(`{"$timestamp":{"t":%d,"i":%d}}`, seconds, ordinal), errors.Join(secondsErr, ordinalErr)
	case "BinData/2":
		return binaryJSON(arguments[0], arguments[1])
	case "HexData/2":
		data, hexErr := hex.DecodeString(arguments[1])
		token, err := binaryJSON(arguments[0], base64.StdEncoding.EncodeToString(data))
		return token, errors.Join(hexErr, err)
	}
	return "", fmt.Errorf("%s with %d arguments is not a known value", name, len(arguments))
}

func binaryJSON(subtype, encoded string) (string, error) {
	number, err := strconv.ParseUint(subtype, 10, 8)
	return fmt.Sprintf(`{"$binary":{"base64":%s,"subType":"%02x"}}`, quote(encoded), number), err
}
