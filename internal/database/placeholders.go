package database

import (
	"fmt"
	"strconv"
	"strings"
)

// numberPlaceholders turns JDBC's ? into PostgreSQL's $1, $2 and its ?? into
// the operator ?, leaving literals, quoted names and comments alone. In a
// statement without arguments a lone ? can only be the operator, and stays.
func numberPlaceholders(query string, hasArguments, backslashEscapes bool) string {
	if !strings.Contains(query, "?") {
		return query
	}
	var out strings.Builder
	count := 0
	for rest := query; rest != ""; {
		length := postgresTokenLength(rest, backslashEscapes)
		switch token := rest[:length]; {
		case token == "??":
			out.WriteByte('?')
		case token == "?" && hasArguments:
			count++
			// Spaces keep the number apart from a word that touched the mark.
			out.WriteString(" $" + strconv.Itoa(count) + " ")
		default:
			out.WriteString(token)
		}
		rest = rest[length:]
	}
	return out.String()
}

// postgresTokenLength measures the comment, literal, word or sign that text begins with.
func postgresTokenLength(text string, backslashEscapes bool) int {
	switch {
	case strings.HasPrefix(text, "??"):
		return 2
	case strings.HasPrefix(text, "--"):
		return lengthThrough(text, 2, "\n")
	case strings.HasPrefix(text, "/*"):
		return nestedCommentLength(text)
	case text[0] == '"':
		return quotedLength(text, false)
	case text[0] == '\'':
		return quotedLength(text, backslashEscapes)
	case strings.HasPrefix(text, "E'"), strings.HasPrefix(text, "e'"):
		return 1 + quotedLength(text[1:], true)
	case text[0] == '$':
		end := 1
		for end < len(text) && isWordByte(text[end]) {
			end++
		}
		if end < len(text) && text[end] == '$' {
			return lengthThrough(text, end+1, text[:end+1])
		}
		return end
	}
	end := 1
	for isWordByte(text[0]) && end < len(text) && (isWordByte(text[end]) || text[end] == '$') {
		end++
	}
	return end
}

func isWordByte(b byte) bool {
	return b == '_' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func lengthThrough(text string, from int, end string) int {
	if at := strings.Index(text[from:], end); at >= 0 {
		return from + at + len(end)
	}
	return len(text)
}

func quotedLength(text string, backslashEscapes bool) int {
	return lengthThroughQuote(text, text[0], backslashEscapes)
}

func lengthThroughQuote(text string, quote byte, backslashEscapes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashEscapes, text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			return i + 1
		}
	}
	return len(text)
}

func nestedCommentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// A Syntax says how a server's SQL quotes, so that a ? inside a literal, a name or a comment is left alone.
type Syntax struct {
	// BackslashEscapes makes \ protect the next character between quotes.
	BackslashEscapes bool
	// Brackets makes [name] a quoted name, as `name` and "name" always are.
	Brackets bool
	// NestedComments lets one /* comment */ stand inside another.
	NestedComments bool
	// HashComments makes # start a comment, as -- always does.
	HashComments bool
}

// TokenLength measures the comment, literal, quoted name or single byte that text begins with.
func (s Syntax) TokenLength(text string) int {
	switch {
	case strings.HasPrefix(text, "--"), text[0] == '#' && s.HashComments:
		return lengthThrough(text, 1, "\n")
	case strings.HasPrefix(text, "/*") && s.NestedComments:
		return nestedCommentLength(text)
	case strings.HasPrefix(text, "/*"):
		return lengthThrough(text, 2, "*/")
	case text[0] == '\'', text[0] == '"', text[0] == '`':
		return quotedLength(text, s.BackslashEscapes)
	case text[0] == '[' && s.Brackets:
		return lengthThroughQuote(text, ']', false)
	}
	return 1
}

// Fill replaces each ? by what spell makes of its argument, counted from 0. Without arguments it changes nothing.
func (s Syntax) Fill(query string, args []any, spell func(i int, arg any) (string, error)) (string, error) {
	if len(args) == 0 {
		return query, nil
	}
	var out strings.Builder
	count := 0
	for rest := query; rest != ""; {
		token := rest[:s.TokenLength(rest)]
		rest = rest[len(token):]
		if token == "?" {
			if count++; count > len(args) {
				continue
			}
			spelled, err := spell(count-1, args[count-1])
			if err != nil {
				return "", fmt.Errorf("argument %d: %w", count, err)
			}
			token = " " + spelled + " " // A minus sign must not join another and begin a comment.
		}
		out.WriteString(token)
	}
	if count != len(args) {
		return "", argumentCountError(count, len(args))
	}
	return out.String(), nil
}
