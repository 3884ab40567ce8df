package hive

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/database"
)

// jsonOptions keep what to_json would drop: members that are null, and microseconds.
const jsonOptions = `map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd\'T\'HH:mm:ss.SSSSSSXXX', ` +
	`'timestampNTZFormat', 'yyyy-MM-dd\'T\'HH:mm:ss.SSSSSS')`

func (c *session) Query(ctx context.Context, query string, args []any) (database.Cursor, error) {
	statement, err := c.fill(query, args)
	if err != nil {
		return nil, err
	}
	var declared []string
	if c.product == spark && slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE", "FROM"}, firstWord(statement)) {
		if statement, declared, err = c.exactQuery(ctx, statement); err != nil {
			return nil, err
		}
	}
	o, err := c.execute(ctx, statement)
	if err != nil {
		return nil, err
	}
	o.declared = declared
	return o, nil
}

// exactQuery has Spark plan a query without running it. The protocol does not tell an instant from a clock reading, and
// Spark prints a nested value without escaping its text, so those columns are asked for as JSON.
func (c *session) exactQuery(ctx context.Context, query string) (statement string, declared []string, err error) {
	columns, err := c.Strings(ctx, "DESCRIBE QUERY "+query, nil)
	if c.broken || ctx.Err() != nil {
		return "", nil, err
	}
	// If Spark refused, this is no query or a faulty one, and running it will tell which.
	var aliases, selected []string
	hasNested := false
	for i, column := range columns {
		alias := fmt.Sprint("c", i)
		declared, aliases = append(declared, column[1]), append(aliases, alias)
		if strings.Contains(column[1], "<") {
			alias, hasNested = "to_json("+alias+", "+jsonOptions+")", true
		}
		selected = append(selected, alias+" AS "+quoteName(column[0]))
	}
	if hasNested {
		query = "SELECT " + strings.Join(selected, ", ") + " FROM (" + query + "\n) AS result(" + strings.Join(aliases, ", ") + ")"
	}
	return query, declared, nil
}
