package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
}

const columnsQuery = `SELECT column_name, data_type, column_type, character_set_name, column_key = 'PRI'
	FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`

var errDrift = errors.New("its columns are no longer those of the logged rows; " +
	"the log names its own columns once the server has binlog_row_metadata=FULL")

func (c *catalog) table(ctx context.Context, name changelog.Name, id uint64, layout []byte) (*table, error) {
	if known := c.tables[name]; known != nil && known.layout == string(layout) {
		known.ID = id
		return known, nil
	}
	columns, key, err := parseTableMap(layout, c.isMariaDB)
	if err != nil {
		return nil, err
	}
	declared, err := c.querier.Strings(ctx, columnsQuery, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	if columns[0].name == "" {
		key, err = c.takeDeclared(columns, declared)
	} else {
		err = c.takeLogged(ctx, columns)
	}
	if err != nil {
		return nil, err
	}
	t := &table{Table: changelog.Table{Name: name, ID: id, Fields: &record.Schema{Name: name.Table}, Key: key}, columns: columns, layout: string(layout)}
	for i := range columns {
		column := &columns[i]
		if at := slices.IndexFunc(declared, func(row []string) bool { return row[0] == column.name }); at >= 0 && pluginSize(declared[at][1]) == column.size {
			column.plugin = declared[at][1]
		}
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

// takeDeclared goes by the table as it is now, provided that the logged types agree with it.
func (c *catalog) takeDeclared(columns []column, declared [][]string) (key []int, err error) {
	if len(declared) != len(columns) {
		return nil, errDrift
	}
	for i, row := range declared {
		column := &columns[i]
		if loggedType(row[1]) != column.kind {
			return nil, errDrift
		}
		column.name, column.charset = row[0], c.charset(row[3])
		if column.kind == typeEnum || column.kind == typeSet {
			column.labels = dialect.EnumLabels(row[2])
		} else {
			column.unsigned = strings.Contains(row[2], "unsigned")
		}
		if row[4] == "1" {
			key = append(key, i)
		}
	}
	return key, nil
}

func loggedType(dataType string) byte {
	kind, named := map[string]byte{
		"tinyint": typeTiny, "smallint": typeShort, "mediumint": typeInt24, "int": typeLong, "bigint": typeLongLong,
		"float": typeFloat, "double": typeDouble, "decimal": typeDecimal, "bit": typeBit, "year": typeYear,
		"date": typeDate, "time": typeTime, "datetime": typeDateTime, "timestamp": typeTimestamp,
		"char": typeString, "binary": typeString, "varchar": typeVarChar, "varbinary": typeVarChar,
		"enum": typeEnum, "set": typeSet, "json": typeJSON, "vector": typeVector,
	}[dataType]
	switch {
	case named:
		return kind
	case pluginSize(dataType) > 0:
		return typeString
	case strings.HasSuffix(dataType, "text"), strings.HasSuffix(dataType, "blob"):
		return typeBlob
	}
	return typeGeometry
}

// takeLogged finds the character sets of the logged collations.
func (c *catalog) takeLogged(ctx context.Context, columns []column) error {
	if err := c.learnCollations(ctx); err != nil {
		return err
	}
	for i := range columns {
		column := &columns[i]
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
