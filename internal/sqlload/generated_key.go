package sqlload

import (
	"context"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/database"
)

// ExecForKey runs a statement that changes rows. It returns their number and the key that JDBC would give first:
// the first column of the first row in PostgreSQL, the auto-increment value in MySQL, the rowid in SQLite.
func ExecForKey(ctx context.Context, conn *database.Conn, query string, arguments []any) (rows int64, key string, err error) {
	upper := strings.ToUpper(query)
	lastKey := "SELECT LAST_INSERT_ID()"
	switch conn.Kind() {
	case database.PostgreSQL:
		if !strings.Contains(upper, "RETURNING") {
			query = strings.TrimRight(query, "; \t\r\n") + "\nRETURNING *"
		}
		returned, err := conn.Strings(ctx, query, arguments...)
		return int64(len(returned)), firstValue(returned), err
	case database.MySQL:
		// Otherwise a statement that generates nothing would report the key of an earlier one.
		if _, err := conn.Exec(ctx, "DO LAST_INSERT_ID(0)"); err != nil {
			return 0, "", err
		}
	case database.SQLite:
		lastKey = "SELECT last_insert_rowid()"
	default:
		if conn.Driver().Quirks.TransactSQL {
			return execForIdentity(ctx, conn, query, arguments)
		}
		rows, err = conn.Exec(ctx, query, arguments...) // The others generate no keys.
		return rows, "", err
	}
	rows, err = conn.Exec(ctx, query, arguments...)
	if err != nil || rows == 0 || !strings.Contains(upper, "INTO") {
		return rows, "", err
	}
	returned, err := conn.Strings(ctx, lastKey)
	if key = firstValue(returned); key == "0" {
		key = ""
	}
	return rows, key, err
}

// execForIdentity asks in the same batch, since the identity belongs to its scope.
func execForIdentity(ctx context.Context, conn *database.Conn, query string, arguments []any) (rows int64, key string, err error) {
	returned, err := conn.Strings(ctx, strings.TrimRight(query, "; \t\r\n")+"\n;SELECT ROWCOUNT_BIG(), SCOPE_IDENTITY()", arguments...)
	if err != nil || len(returned) == 0 || len(returned[len(returned)-1]) != 2 {
		return 0, "", err
	}
	last := returned[len(returned)-1]
	rows, err = strconv.ParseInt(last[0], 10, 64)
	return rows, last[1], err
}

func firstValue(rows [][]string) string {
	if len(rows) == 0 || len(rows[0]) == 0 {
		return ""
	}
	return rows[0][0]
}
