package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/dialect"
)

// A catalog supplies what table maps leave out, and remembers the tables.
type catalog struct {
	querier    dialect.Querier
	isMariaDB  bool
	tables     map[changelog.Name]*table
	charsets   map[string]*charset
	collations map[int]string
	history    history
	// checkUnchanged, if set, makes sure that a table's present columns begin with those that it had in the log.
	checkUnchanged func(context.Context, changelog.Name) error
}

func (c *catalog) table(ctx context.Context, name changelog.Name, id uint64, layout []byte) (*table, error) {
	if known := c.tables[name]; known != nil && known.layout == string(layout) {
		known.ID = id
		return known, nil
	}
	columns, key, err := parseTableMap(layout, c.isMariaDB)
	if err != nil {
		return nil, err
	}
	if columns[0].name == "" {
		key, err = c.complete(ctx, name, columns)
	} else {
		err = c.takeLogged(ctx, name, columns)
	}
	if err != nil {
		return nil, err
	}
	t := &table{Table: changelog.Table{Name: name, ID: id, Fields: &record.Schema{Name: name.Table}, Key: key}, columns: columns, layout: string(layout)}
	shown := len(columns)
	for c.isMariaDB && shown > 1 && strings.HasPrefix(columns[shown-1].name, hashPrefix) && !slices.Contains(key, shown-1) {
		shown--
	}
	for _, column := range columns[:shown] {
		fieldType, jdbcType := column.types()
		t.Fields.Fields = append(t.Fields.Fields, record.Field{Name: column.name, Type: fieldType, Nullable: true})
		t.JDBCTypes = append(t.JDBCTypes, jdbcType)
	}
	if c.tables == nil {
		c.tables = map[changelog.Name]*table{}
	}
	c.tables[name] = t
	return t, nil
}

func pluginSize(dataType string) int {
	switch dataType {
	case "uuid", "inet6":
		return 16
	case "inet4":
		return 4
	}
	return -1
}

func (c *column) takePlugin(dataType string) {
	if pluginSize(dataType) == c.size {
		c.plugin = dataType
	}
}

// takeLogged finds the character sets of the logged collations, and the types that MariaDB logs as BINARY.
func (c *catalog) takeLogged(ctx context.Context, table changelog.Name, columns []column) error {
	declared, err := c.querier.Strings(ctx, columnsQuery, table.Schema, table.Table)
	if err == nil {
		err = c.learnCollations(ctx)
	}
	if err != nil {
		return err
	}
	for i := range columns {
		column := &columns[i]
		if at := slices.IndexFunc(declared, func(row []string) bool { return row[0] == column.name }); at >= 0 {
			column.takePlugin(declared[at][1])
		}
		name, known := c.collations[column.collation]
		if !known && column.collation != 0 {
			return fmt.Errorf("column %s has the unknown collation %d", column.name, column.collation)
		}
		if column.charset = c.charset(name); column.charset == nil {
			continue
		}
		for i, label := range column.labels {
			text, err := column.charset.decode(ctx, []byte(label), new(record.Arena))
			if err != nil {
				return err
			}
			column.labels[i] = string(text)
		}
	}
	return nil
}

func (c *catalog) learnCollations(ctx context.Context) error {
	if c.collations != nil {
		return nil
	}
	// Since 10.10 MariaDB has collations that serve several character sets, and numbers them only here.
	rows, err := c.querier.Strings(ctx, "SELECT id, character_set_name FROM information_schema.collation_character_set_applicability")
	if err != nil {
		if rows, err = c.querier.Strings(ctx, "SELECT id, character_set_name FROM information_schema.collations"); err != nil {
			return err
		}
	}
	c.collations = map[int]string{}
	for _, row := range rows {
		if id, err := strconv.Atoi(row[0]); err == nil {
			c.collations[id] = row[1]
		}
	}
	return nil
}

func (c *catalog) charset(name string) *charset {
	if name == "" || name == "binary" {
		return nil
	}
	if c.charsets == nil {
		c.charsets = map[string]*charset{}
	}
	if c.charsets[name] == nil {
		c.charsets[name] = newCharset(name, c.querier)
	}
	return c.charsets[name]
}

// inUTF8 converts a statement from its client's character set. One with binary data in it stays as it is.
func (c *catalog) inUTF8(ctx context.Context, text []byte, collation int) (string, error) {
	if utf8.Valid(text) {
		return string(text), nil
	}
	if err := c.learnCollations(ctx); err != nil {
		return "", err
	}
	if charset := c.charset(c.collations[collation]); charset != nil {
		if decoded, err := charset.decode(ctx, text, new(record.Arena)); err == nil || dialect.Inspect(err).Transient {
			return string(decoded), err
		}
	}
	return string(text), nil
}
