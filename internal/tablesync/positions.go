package tablesync

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// positions is the quoted name of a table in the target. A row in it says that a table there has exactly the rows
// that its source, of a certain shape, had at a position of the log. It changes in the same transaction as they do.
type positions string

type mark struct {
	shape    string
	position changelog.Position
}

const positionsColumns = " (id CHAR(32) NOT NULL PRIMARY KEY, target_table VARCHAR(512) NOT NULL, shape CHAR(32) NOT NULL, log_position VARCHAR(512) NOT NULL)"

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func (c *tableCopy) markID() string { return digest(c.targetName().Name) }

// openPositions finds the table or creates it, and returns its rows by id.
func (c *tableCopy) openPositions(ctx context.Context) (positions, map[string]mark, error) {
	name := dialect.TableName{Schema: c.Schema, Name: positionsTable, Exact: true}
	table, err := c.to.dialect.Describe(ctx, c.to.conn, name)
	if isMissing(err) {
		c.createSchema(ctx)
		_, refusal := c.to.conn.Exec(ctx, "CREATE TABLE "+dialect.QuoteName(c.to.dialect, name)+positionsColumns)
		if table, err = c.to.dialect.Describe(ctx, c.to.conn, name); err != nil && refusal != nil {
			err = refusal
		}
	}
	if err == nil && !table.Transactional {
		err = errors.New("it has no transactions")
	}
	if err != nil {
		return "", nil, fmt.Errorf("the table %s in the target: %w", name, err)
	}
	quoted := dialect.QuoteTable(c.to.dialect, table)
	rows, err := c.to.conn.Strings(ctx, "SELECT id, shape, log_position FROM "+quoted)
	marks := map[string]mark{}
	for _, row := range rows {
		position, unreadable := changelog.ParsePosition(row[2])
		marks[row[0]], err = mark{row[1], position}, errors.Join(err, unreadable)
	}
	return positions(quoted), marks, err
}

func (p positions) forget(ctx context.Context, c *tableCopy) error {
	_, err := c.to.conn.Exec(ctx, "DELETE FROM "+string(p)+" WHERE id = ?", c.markID())
	return err
}

func (p positions) set(ctx context.Context, c *tableCopy, m mark) error {
	if err := p.forget(ctx, c); err != nil {
		return err
	}
	_, err := c.to.conn.Exec(ctx, "INSERT INTO "+string(p)+" (id, target_table, shape, log_position) VALUES (?, ?, ?, ?)",
		c.markID(), c.to.table.Name, m.shape, m.position.String())
	return err
}

// advance fails unless every table is still at from. It may not be if the last commit before a crash came late.
func (p positions) advance(ctx context.Context, conn *database.Conn, ids []any, from, to changelog.Position) error {
	const mostArguments = 500
	for some := range slices.Chunk(ids, mostArguments) {
		moved, err := conn.Exec(ctx, "UPDATE "+string(p)+" SET log_position = ? WHERE log_position = ? AND id IN (?"+strings.Repeat(", ?", len(some)-1)+")",
			append([]any{to.String(), from.String()}, some...)...)
		if err != nil {
			return err
		}
		if moved != int64(len(some)) {
			return fmt.Errorf("something else has changed the positions in %s", p)
		}
	}
	return nil
}
