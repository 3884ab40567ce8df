package kafka

import (
	"errors"
	"strings"
	"unicode"
)

// errJAAS quotes nothing, since the text holds a password.
var errJAAS = errors.New(`it must have the form: LoginModule required name="value" ...;`)

// parseJAAS returns the options of the one login module in a sasl.jaas.config.
func parseJAAS(text string) (map[string]string, error) {
	text, ended := strings.CutSuffix(strings.TrimSpace(text), ";")
	module, text := jaasWord(text)
	flag, text := jaasWord(text)
	if !ended || module == "" || flag == "" {
		return nil, errJAAS
	}
	options := map[string]string{}
	for strings.TrimSpace(text) != "" {
		name, rest := jaasWord(text)
		rest, assigned := strings.CutPrefix(strings.TrimSpace(rest), "=")
		var closed bool
		if options[name], text, closed = jaasValue(strings.TrimSpace(rest)); name == "" || !assigned || !closed {
			return nil, errJAAS
		}
	}
	return options, nil
}

func jaasWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if end := strings.IndexFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=;"'`, r) }); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

// jaasValue reads a word, or text between quotes in which a backslash escapes the next character.
func jaasValue(text string) (value, rest string, closed bool) {
	if !strings.HasPrefix(text, `"`) && !strings.HasPrefix(text, "'") {
		value, rest = jaasWord(text)
		return value, rest, value != ""
	}
	var quoted []byte
	for i := 1; i < len(text); i++ {
		char := text[i]
		if char == text[0] {
			return string(quoted), text[i+1:], true
		}
		if char == '\\' && i+1 < len(text) {
			i++
			char = text[i]
			if control := strings.IndexByte("abfnrtv", char); control >= 0 {
				char = "\a\b\f\n\r\t\v"[control]
			}
		}
		quoted = append(quoted, char)
	}
	return "", "", false
}
