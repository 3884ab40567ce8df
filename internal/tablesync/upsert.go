package tablesync

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/incremental"
)

// Upsert adds and updates the rows whose cursor has moved, or every row of a table without a cursor. It deletes nothing.
type Upsert struct {
	// Cursors are column names, of which a table uses the first that it has. CursorOf names one table's.
	Cursors  []string
	CursorOf map[string]string
	LookBack incremental.LookBack
}

func (u Upsert) move(ctx context.Context, c *tableCopy, bookmark string) (string, error) {
	if err := c.requireKey(); err != nil {
		return "", err
	}
	if c.to.conn.Kind() == database.MySQL {
		if err := c.checkMySQLKeys(ctx); err != nil {
			return "", err
		}
	}
	cursor, err := u.cursorIn(c.from.table)
	if err != nil {
		return "", err
	}
	present, err := c.to.conn.Strings(ctx, "SELECT 1 FROM "+c.to.quoted()+" LIMIT 1")
	if err != nil {
		return "", err
	}
	operation := dialect.Upsert
	if len(present) == 0 {
		operation, bookmark = dialect.Insert, ""
	}
	if cursor == nil {
		return "", c.readAll(ctx, func(next nextBatch) error { return c.load(ctx, operation, next) })
	}
	return u.follow(ctx, c, operation, cursor, bookmark)
}

// checkMySQLKeys is needed because MySQL's upsert names no key. Without one it would add each row again, and with two
// it would give a row's values to another row that matches in the second. The other databases refuse both.
func (c *tableCopy) checkMySQLKeys(ctx context.Context) error {
	if !sameNames(c.key, c.to.table.PrimaryKey) {
		return fmt.Errorf("the primary key of the target must be (%s)", strings.Join(c.key, ", "))
	}
	// An index that holds the whole primary key matches the same row.
	rivals, err := c.to.conn.Strings(ctx, `SELECT index_name FROM information_schema.statistics
		WHERE table_schema = ? AND table_name = ? AND non_unique = 0 AND index_name <> 'PRIMARY' GROUP BY index_name
		HAVING SUM(sub_part IS NULL AND FIND_IN_SET(column_name, ?) > 0) < `+strconv.Itoa(len(c.key)),
		c.to.table.Schema, c.to.table.Name, strings.Join(c.to.table.PrimaryKey, ","))
	if len(rivals) > 0 {
		return fmt.Errorf("through the target's unique index %s, MySQL could update the wrong row; make that an ordinary index or use the mode Replace", rivals[0][0])
	}
	return err
}

func (u Upsert) follow(ctx context.Context, c *tableCopy, operation dialect.Operation, cursor *dialect.Column, bookmark string) (string, error) {
	// A position holds only for the same two tables and columns: a new column must be filled in old rows too.
	subject := fmt.Sprintf("%q", append([]string{c.Source.Target(), c.from.quoted(), c.Sync.Target.Target(), c.to.quoted(), cursor.Name}, c.columns...))
	label := strconv.FormatUint(xxhash.Sum64String(subject), 16) + " "
	stored, holds := strings.CutPrefix(bookmark, label)
	if !holds || len(c.Added) > 0 {
		stored = ""
	}
	from, err := incremental.ParsePosition(stored)
	if err != nil {
		return "", err
	}
	if len(c.Added) > 0 {
		c.Bookmark = "" // Even if this load fails.
	}
	scan, err := incremental.Open(ctx, c.from.conn, incremental.Query{
		Columns: c.selectList(), From: c.from.quoted(), Cursor: c.from.dialect.Quote(cursor.Name),
		LookBack: u.LookBack, Repeatable: true, NullCursors: cursor.Nullable, Reading: c.reading(),
	}, from, c.Now())
	if err != nil {
		return "", readFailure(err)
	}
	defer scan.Close()
	batch := record.NewBatch()
	defer batch.Release()
	if err := c.load(ctx, operation, func() (*record.Batch, error) { return batch, scan.Read(batch, math.MaxInt) }); err != nil {
		return "", err
	}
	reached := scan.Position(c.Now())
	c.Cursor = reached.Max
	return label + reached.String(), nil
}

func (u Upsert) cursorIn(table *dialect.Table) (*dialect.Column, error) {
	if name, given := u.CursorOf[strings.ToLower(table.Name)]; given {
		if column := columnNamed(table, name); column != nil {
			return column, nil
		}
		return nil, errors.New("the cursor " + name + " is not a column of the source")
	}
	for _, name := range u.Cursors {
		if column := columnNamed(table, name); column != nil {
			return column, nil
		}
	}
	return nil, nil
}

func sameNames(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool {
		return !slices.ContainsFunc(b, func(other string) bool { return strings.EqualFold(name, other) })
	})
}
