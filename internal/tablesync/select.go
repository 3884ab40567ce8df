package tablesync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// These tables are Millrace's own, and no pattern matches them.
const (
	ledgerTable    = "millrace_ledger"
	positionsTable = "millrace_positions"
)

// A Refusal is an entry of a list that gives no table to work on.
type Refusal struct {
	Entry string
	Err   error
}

// Select finds the tables that entries name. An entry is a name, with or without a schema, in which * stands for any
// text and case does not count. A pattern matches tables only; a view must be named.
func Select(ctx context.Context, conn *database.Conn, entries, excluded []string) ([]dialect.TableName, []Refusal, error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return nil, nil, err
	}
	var catalog string
	if conn.Kind() == database.MySQL && !slices.ContainsFunc(entries, func(entry string) bool { return strings.Contains(entry, ".") }) {
		rows, err := conn.Strings(ctx, "SELECT DATABASE()")
		if err != nil {
			return nil, nil, err
		}
		catalog = rows[0][0]
	}
	listed, err := d.Tables(ctx, conn, catalog)
	if err != nil {
		return nil, nil, err
	}
	var tables []dialect.TableName
	var refusals []Refusal
	taken := map[string]dialect.TableName{}
	for _, entry := range entries {
		found := false
		for _, table := range listed {
			if !matches(entry, table) {
				continue
			}
			found = true
			switch earlier, clash := taken[strings.ToLower(table.Name)]; {
			case earlier == table.TableName, slices.ContainsFunc(excluded, func(entry string) bool { return matches(entry, table) }):
			case clash:
				refusals = append(refusals, Refusal{table.String(), fmt.Errorf("it would have the same name in the target as %s", earlier)})
			default:
				taken[strings.ToLower(table.Name)], tables = table.TableName, append(tables, table.TableName)
			}
		}
		if !found {
			refusals = append(refusals, Refusal{entry, fmt.Errorf("the source has no table like %s; check its spelling, its schema and the user's privileges", entry)})
		}
	}
	return tables, refusals, nil
}

func matches(entry string, table dialect.Listed) bool {
	isTable := table.Type == "TABLE" || table.Type == "PARTITIONED TABLE"
	if strings.Contains(entry, "*") && (!isTable || table.Partition || table.Name == ledgerTable || table.Name == positionsTable) {
		return false
	}
	if table.Visible && glob(entry, table.Name) {
		return true
	}
	schema, name, qualified := strings.Cut(entry, ".")
	own := table.Schema
	if own == "" {
		own = table.Catalog
	}
	return qualified && glob(schema, own) && glob(name, table.Name)
}

func glob(pattern, name string) bool {
	var like strings.Builder
	for _, r := range strings.ToLower(pattern) {
		if r == '*' {
			like.WriteByte('%')
		} else {
			like.WriteByte('\\')
			like.WriteRune(r)
		}
	}
	return dialect.Like(like.String(), strings.ToLower(name))
}
