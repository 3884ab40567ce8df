package dialect

import (
	"slices"
	"strings"
)

// None of the databases can raise an error from an upsert, so its guard evaluates an expression that fails and
// whose error quotes this.
const mergedKeyMark = "millrace_merged_key"

// MergedKey reports whether an error is the refusal that [Statement.ExactKeys] asks for.
func MergedKey(err error) bool { return err != nil && strings.Contains(err.Error(), mergedKeyMark) }

func isLooseText(c *Column) bool { return c.Type.Kind == Text && c.Type.LooseEquality && !c.Bytewise }

// guarded returns those of the columns in which an upsert must tell apart text that the database takes for the same.
func (s Statement) guarded(columns []*Column, loose func(*Column) bool) []*Column {
	if !s.ExactKeys || s.Operation != Upsert {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return !loose(c) })
}

// mysqlGuard is an assignment that changes nothing, or "". Any unique key can bring a row to it, not only the statement's.
func mysqlGuard(d Dialect, s Statement) string {
	equal := func(_ *Column, name string) string { return name + " <=> VALUES(" + name + ")" }
	same := func(c *Column, name string) string {
		if !isLooseText(c) {
			return equal(c, name)
		}
		return "CAST(" + name + " AS BINARY) <=> CAST(VALUES(" + name + ") AS BINARY)"
	}
	respelled := func(c *Column, name string) string { return equal(c, name) + " AND NOT (" + same(c, name) + ")" }
	keys := s.guarded(s.Keys, isLooseText)
	unique := s.guarded(s.Columns(), func(c *Column) bool { return c.Unique && isLooseText(c) })
	if len(keys)+len(unique) == 0 {
		return ""
	}
	anyRespelled := func(columns []*Column) string {
		if len(columns) == 0 {
			return "FALSE"
		}
		return joinColumns(d, columns, " OR ", respelled)
	}
	merges := "IF(" + joinColumns(d, s.Keys, " AND ", equal) + ", " + anyRespelled(keys) + ", " + anyRespelled(unique) + ")"
	name := d.Quote(append(keys, unique...)[0].Name)
	// The usual row has the very same key, and skips the rest.
	return name + " = IF(" + joinColumns(d, s.Keys, " AND ", same) + " OR EXP(LENGTH('" + mergedKeyMark + "') * 1000 * " + merges + ") > 0, " + name + ", NULL)"
}

// guardedConflict is onConflictDo that evaluates fail if the stored row has another spelling of one of the keys.
func guardedConflict(d Dialect, s Statement, keys []*Column, bytewise string, fail func(text string) string) string {
	if len(keys) == 0 {
		return onConflictDo(d, s)
	}
	proceed := "TRUE"
	if len(s.Values) == 0 {
		s.Values, proceed = keys, "FALSE"
	}
	same := joinColumns(d, keys, " AND ", func(_ *Column, name string) string {
		return "CAST(" + d.Quote(s.Table.Name) + "." + name + " AS text) COLLATE " + bytewise + " = CAST(EXCLUDED." + name + " AS text)"
	})
	// A constant would be evaluated, and fail, as the statement is planned.
	text := "'" + mergedKeyMark + "' || EXCLUDED." + d.Quote(keys[0].Name)
	return onConflictDo(d, s) + " WHERE CASE WHEN " + same + " THEN " + proceed + " ELSE " + fail(text) + " END"
}

func postgresConflict(d Dialect, s Statement) string {
	return guardedConflict(d, s, s.guarded(s.Keys, isLooseText), `"C"`, func(text string) string { return "(" + text + ")::boolean" })
}

// sqliteConflict guards all text, since the catalogue does not tell a column's collation.
func sqliteConflict(d Dialect, s Statement) string {
	keys := s.guarded(s.Keys, func(c *Column) bool { return c.Type.Kind == Text })
	return guardedConflict(d, s, keys, "BINARY", func(text string) string { return "json_extract('0', " + text + ")" })
}
