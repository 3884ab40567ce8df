package incremental

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/database"
)

// A Query says what to scan. Its texts are SQL.
type Query struct {
	// Columns is the select list, and may be empty. From is a table or a derived table.
	Columns, From string
	// Conditions must all hold.
	Conditions []string
	// Cursor is the column whose value grows with each new row.
	Cursor string
	// Key identifies a row, which is then delivered once for each value of its cursor. Without one, its values do.
	Key []string
	// Watched are further columns that Scan.Visit sees.
	Watched []string
	// OrderByKey orders the rows that share a cursor value.
	OrderByKey bool

	LookBack LookBack
	// Repeatable suits a consumer that upserts. A row is delivered whenever any of its values has changed, and twice
	// rather than not at all. NullCursors has every scan look at the rows whose cursor is NULL, not only the first.
	Repeatable, NullCursors bool
	// Resumable keeps the Position exact in the middle of any number of ties.
	Resumable bool
	// Strict keeps no window: the next scan starts beyond the greatest value.
	Strict bool

	Reading database.Reading
}

// markers are the columns that are selected for the scan's own use, after those of Columns.
func (q *Query) markers() []string {
	return append(append([]string{q.Cursor}, q.Key...), q.Watched...)
}

func markerName(i int) string { return "millrace_" + strconv.Itoa(i) }

func (q *Query) sql(driver *database.Driver, from Position) string {
	kind := driver.Kind
	var selected, order []string
	if q.Columns != "" {
		selected = append(selected, q.Columns)
	}
	for i, column := range q.markers() {
		sorted := markerName(i)
		if kind == database.SQLite {
			// An expression has no declared type, so its text keeps its spelling. It has no index either.
			sorted, column = column, "+"+column
		}
		selected = append(selected, column+" AS "+markerName(i))
		// SQL Server refuses to order by a column twice.
		repeated := driver.Quirks.TransactSQL && strings.EqualFold(strings.Trim(column, "[]"), strings.Trim(q.Cursor, "[]"))
		if i == 0 || q.OrderByKey && i <= len(q.Key) && !repeated {
			order = append(order, sorted)
		}
	}
	var bound string
	switch {
	case from.After != "" && q.NullCursors:
		bound = "(" + q.Cursor + " > " + from.After + " OR " + q.Cursor + " IS NULL)"
	case from.After != "":
		bound = q.Cursor + " > " + from.After
	case from.Started && !q.NullCursors:
		bound = q.Cursor + " IS NOT NULL"
	}
	if (kind == database.PostgreSQL || driver.Quirks.NullsLast) && !from.Started {
		order[0] += " NULLS FIRST" // As elsewhere, so that an unfinished scan has left no NULL behind.
	}
	return Select(strings.Join(selected, ", "), q.From, append([]string{bound}, q.Conditions...)...) + " ORDER BY " + strings.Join(order, ", ")
}

// Select spells a query whose rows meet all the conditions.
func Select(columns, from string, conditions ...string) string {
	query := "SELECT " + columns + " FROM " + from
	if where := All(conditions...); where != "" {
		query += " WHERE " + where
	}
	return query
}

// All joins the conditions that are not empty.
func All(conditions ...string) string {
	var given []string
	for _, condition := range conditions {
		if condition != "" {
			given = append(given, condition)
		}
	}
	return strings.Join(given, " AND ")
}

// Greatest gives the literal of the greatest cursor value among the rows that meet some conditions, or "" if there is none.
func Greatest(ctx context.Context, conn *database.Conn, q Query, conditions ...string) (string, error) {
	// In ClickHouse the greatest of no values would be zero.
	q = Query{Cursor: "greatest_value", From: "(" + Select("MAX("+q.Cursor+") AS greatest_value", q.From, conditions...) + " HAVING COUNT(*) > 0) AS found", Strict: true}
	scan, err := Open(ctx, conn, q, Position{}, time.Time{})
	if err != nil {
		return "", err
	}
	defer scan.Close()
	err = scan.Drain()
	return scan.Position(time.Time{}).After, err
}
