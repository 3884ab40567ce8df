package tablesync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// columnNamed prefers the exact spelling to one in another case.
func columnNamed(table *dialect.Table, name string) *dialect.Column {
	at := slices.IndexFunc(table.Columns, func(c dialect.Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(table.Columns, func(c dialect.Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return nil
	}
	return &table.Columns[at]
}

func (c *tableCopy) describeSource(ctx context.Context) (err error) {
	if c.from.table, err = c.from.dialect.Describe(ctx, c.from.conn, c.Name); err != nil {
		return readFailure(err)
	}
	names, given := c.Keys[strings.ToLower(c.from.table.Name)]
	if !given {
		names = c.from.table.PrimaryKey
	}
	for _, name := range names {
		column := columnNamed(c.from.table, name)
		if column == nil {
			return fmt.Errorf("the key %s is not a column of the source", name)
		}
		c.key = append(c.key, column.Name)
	}
	return nil
}

// findTarget looks for the source's spelling, and then for the lower case that an unquoted name gets in PostgreSQL.
func (c *tableCopy) findTarget(ctx context.Context, name dialect.TableName) (err error) {
	for _, name.Name = range slices.Compact([]string{name.Name, strings.ToLower(name.Name)}) {
		if c.to.table, err = c.to.dialect.Describe(ctx, c.to.conn, name); !isMissing(err) {
			break
		}
	}
	return err
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*dialect.NotFoundError](err)
	return missing
}

func (c *tableCopy) targetName() dialect.TableName {
	return dialect.TableName{Schema: c.Schema, Name: c.Prefix + c.from.table.Name, Exact: true}
}

func (c *tableCopy) prepareTarget(ctx context.Context) error {
	name := c.targetName()
	c.Result.Target = name.String()
	const longestPostgresName = 63
	if c.to.conn.Kind() == database.PostgreSQL && len(name.Name) > longestPostgresName {
		return fmt.Errorf("PostgreSQL would cut the name %s to %d bytes", name.Name, longestPostgresName)
	}
	if c.to.conn.Kind() == database.SQLite && c.Source.Target() == c.Sync.Target.Target() {
		// Under a rollback journal, the writer would wait for the reader that waits for it.
		if rows, err := c.to.conn.Strings(ctx, "PRAGMA journal_mode"); err != nil || rows[0][0] != "wal" {
			return errors.Join(errors.New("copying within one SQLite file needs journal_mode=wal in the URL"), err)
		}
	}
	err := c.findTarget(ctx, name)
	if isMissing(err) && c.Create {
		if err := c.createTarget(ctx, name); err != nil {
			return fmt.Errorf("create %s in the target: %w", name, err)
		}
		c.Created, err = true, c.findTarget(ctx, name)
	}
	switch {
	case err != nil:
		return fmt.Errorf("in the target: %w", err)
	case c.Source.Target() == c.Sync.Target.Target() && strings.EqualFold(c.from.quoted(), c.to.quoted()):
		return errors.New("it would be copied onto itself; set Target Schema or Target Table Prefix")
	case !c.to.table.Transactional:
		return errors.New("the target table has no transactions, so a failure would leave it half written")
	}
	return c.matchColumns(ctx)
}

func (c *tableCopy) matchColumns(ctx context.Context) error {
	for _, source := range c.from.table.Columns {
		target := columnNamed(c.to.table, source.Name)
		if target == nil && !c.Create {
			return fmt.Errorf("the target has no column %s", source.Name)
		}
		if target == nil {
			column, err := c.targetColumn(ctx, source)
			if err == nil {
				_, err = c.to.conn.Exec(ctx, dialect.AddColumnSQL(c.to.dialect, c.to.table, column))
			}
			if err != nil {
				return fmt.Errorf("add column %s to the target: %w", source.Name, err)
			}
			c.Added = append(c.Added, source.Name)
		}
		// The target computes such a column by itself. A key that it would replace is left for it to refuse.
		if target == nil || !target.Generated || slices.Contains(c.key, source.Name) {
			c.columns = append(c.columns, source.Name)
		}
	}
	return nil
}

func (c *tableCopy) createTarget(ctx context.Context, name dialect.TableName) (err error) {
	columns := make([]dialect.Column, len(c.from.table.Columns))
	for i, source := range c.from.table.Columns {
		if columns[i], err = c.targetColumn(ctx, source); err != nil {
			return err
		}
	}
	c.createSchema(ctx)
	return dialect.Create(ctx, c.to.conn, c.to.dialect, name, columns, c.key)
}

// targetColumn keeps the source's own type if the target knows it.
func (c *tableCopy) targetColumn(ctx context.Context, source dialect.Column) (dialect.Column, error) {
	isKey := slices.Contains(c.key, source.Name)
	column := dialect.Column{Name: source.Name, Type: source.Type, Nullable: true}
	same := c.from.dialect == c.to.dialect
	switch kind := c.to.conn.Kind(); {
	case same && kind == database.PostgreSQL:
		rows, err := c.to.conn.Strings(ctx, "SELECT 1 WHERE pg_catalog.to_regtype(?::text) IS NOT NULL", source.Type.Name)
		if err != nil {
			return column, err
		}
		same = len(rows) > 0
	case same && kind == database.MySQL:
		same = !isKey || source.Type.Kind != dialect.Text && source.Type.Kind != dialect.Binary
	case same && kind == database.SQLite:
		// A declared type is any text that the source's author liked.
		same = !strings.ContainsFunc(source.Type.Name, func(r rune) bool { return strings.ContainsRune(`;'"-/[`+"`", r) })
	}
	if !same {
		column.Type.Name = c.to.dialect.TypeFor(&source.Type, isKey)
	}
	return column, nil
}

func (c *tableCopy) createSchema(ctx context.Context) {
	if c.Schema != "" && c.to.conn.Kind() != database.SQLite {
		// A refusal, for want of a privilege or because another table was quicker, matters only if the next statement fails.
		_, _ = c.to.conn.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+c.to.dialect.Quote(c.Schema))
	}
}

func (c *tableCopy) requireKey() error {
	if len(c.key) == 0 {
		return fmt.Errorf("it has no primary key; name one in the property key.%s, or use the mode Replace", c.from.table.Name)
	}
	return nil
}
