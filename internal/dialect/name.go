package dialect

import (
	"cmp"
	"slices"
	"strings"
)

// A TableName is a table as a user names it. Catalog and Schema may be empty.
type TableName struct {
	Catalog, Schema, Name string
	// Exact takes each part letter for letter. Otherwise the name is first read as SQL would read it:
	// it may be qualified or quoted, and its case may be folded.
	Exact bool
}

func (n TableName) String() string {
	parts := slices.DeleteFunc([]string{n.Catalog, n.Schema, n.Name}, func(part string) bool { return part == "" })
	return strings.Join(parts, ".")
}

// readings lists what the name may mean, best first. fold is applied to parts that are not quoted.
func (n TableName) readings(fold func(string) string) []TableName {
	if n.Exact {
		return []TableName{n}
	}
	read := TableName{Catalog: unquote(n.Catalog, fold), Schema: unquote(n.Schema, fold)}
	parts := splitQualified(n.Name)
	places := []*string{&read.Name, &read.Schema, &read.Catalog}
	if len(parts) > len(places) {
		return []TableName{n}
	}
	for i, part := range parts {
		*places[len(parts)-1-i] = unquote(part, fold)
	}
	return slices.Compact([]TableName{read, n})
}

func keepCase(name string) string { return name }

// splitQualified cuts a name at the dots that are outside quotes.
func splitQualified(name string) []string {
	var parts []string
	var open byte
	start := 0
	for i := range len(name) {
		switch c := name[i]; {
		case open != 0:
			if c == open {
				open = 0
			}
		case c == '"' || c == '`':
			open = c
		case c == '[' && i == start:
			open = ']'
		case c == '.':
			parts = append(parts, name[start:i])
			start = i + 1
		}
	}
	return append(parts, name[start:])
}

func unquote(part string, fold func(string) string) string {
	part = strings.TrimSpace(part)
	if inner, ok := strings.CutPrefix(part, "["); ok && strings.HasSuffix(inner, "]") { // as in SQL Server and SQLite
		return strings.ReplaceAll(inner[:len(inner)-1], "]]", "]")
	}
	for _, mark := range []string{`"`, "`"} {
		if len(part) >= 2 && strings.HasPrefix(part, mark) && strings.HasSuffix(part, mark) {
			return strings.ReplaceAll(part[1:len(part)-1], mark+mark, mark)
		}
	}
	return fold(part)
}

// FindTable returns the first reading of a name that describe finds; describe gives nil for a missing table.
func FindTable(name TableName, fold func(string) string, describe func(TableName) (*Table, error)) (*Table, error) {
	for _, reading := range name.readings(fold) {
		if table, err := describe(reading); table != nil || err != nil {
			return table, err
		}
	}
	return nil, &NotFoundError{name}
}

// QuoteName spells the name of a table that need not exist yet, such that Describe will find it.
func QuoteName(d Dialect, name TableName) string {
	fold := keepCase
	if _, folds := d.(Postgres); folds {
		fold = lowerASCII
	}
	read := name.readings(fold)[0]
	return QuoteTable(d, &Table{Schema: cmp.Or(read.Schema, read.Catalog), Name: read.Name})
}

// Like reports whether a name matches a pattern of SQL's LIKE: % is any text, _ any character, and \ escapes.
func Like(pattern, name string) bool {
	p, n := []rune(pattern), []rune(name)
	i, j, retryPattern, retryName := 0, 0, -1, 0
	for j < len(n) {
		switch escaped := i+1 < len(p) && p[i] == '\\'; {
		case i < len(p) && p[i] == '%':
			i++
			retryPattern, retryName = i, j
		case escaped && p[i+1] == n[j]:
			i, j = i+2, j+1
		case !escaped && i < len(p) && (p[i] == '_' || p[i] == n[j]):
			i, j = i+1, j+1
		case retryPattern >= 0:
			retryName++
			i, j = retryPattern, retryName
		default:
			return false
		}
	}
	return strings.Trim(string(p[i:]), "%") == ""
}
