package graph

import (
	"slices"
	"strings"
	"unicode"
)

// rowName is both the parameter that lists a group's parameters and the variable that takes each in turn.
const rowName = "millrace_row"

// unwind rewrites a query so that one request runs it for each of many records, in order. It reports false unless the
// query plainly means the same that way: it has no clause that projects or calls, and all its parameters are known.
func unwind(query string, known map[string]any) (string, bool) {
	var body strings.Builder
	for rest := strings.TrimRight(query, "; \t\r\n"); rest != ""; {
		token := rest[:tokenLength(rest)]
		rest = rest[len(token):]
		if name, isParameter := strings.CutPrefix(token, "$"); isParameter {
			if _, found := known[strings.Trim(name, "`")]; !found || name == "" || strings.Contains(name, "``") {
				return "", false
			}
			token = rowName + ".`" + strings.Trim(name, "`") + "`"
		} else if slices.Contains([]string{"WITH", "RETURN", "CALL", "UNION", "USE", "LOAD", "LIMIT", "SKIP", "OFFSET"}, strings.ToUpper(token)) {
			return "", false
		}
		body.WriteString(token)
	}
	// The server reads \u0027 as a quote before it looks for tokens.
	plain := !strings.Contains(query, rowName) && !strings.Contains(query, `\u`)
	return "UNWIND $" + rowName + " AS " + rowName + " CALL { WITH " + rowName + "\n" + body.String() + "\n}", plain
}

// tokenLength measures the comment, string, name, parameter or other byte with which Cypher text begins.
func tokenLength(text string) int {
	through := func(from int, end string) int {
		if at := strings.Index(text[from:], end); at >= 0 {
			return from + at + len(end)
		}
		return len(text)
	}
	switch first := text[0]; {
	case strings.HasPrefix(text, "//"):
		return strings.IndexAny(text+"\n", "\r\n")
	case strings.HasPrefix(text, "/*"):
		return through(2, "*/")
	case first == '`':
		end := through(1, "`")
		for strings.HasPrefix(text[end:], "`") { // a doubled one stands for itself
			end = through(end+1, "`")
		}
		return end
	case first == '\'' || first == '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case first:
				return i + 1
			case '\\':
				i++
			}
		}
		return len(text)
	case strings.HasPrefix(text, "$`"):
		return 1 + tokenLength(text[1:])
	case first == '$':
		return 1 + nameLength(text[1:])
	}
	return max(nameLength(text), 1)
}

func nameLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.M, unicode.N) }))
}
