package binlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/dialect"
)

// Without binlog_row_metadata=FULL the log has only the types of a table's columns. The rest comes from the server's
// catalogue, which knows only the present.

const (
	columnsQuery = `SELECT column_name, data_type, column_type, character_set_name, column_key = 'PRI'
	FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`

	// MariaDB keeps a long unique value's hash in a last column that only the log shows.
	hashPrefix  = "DB_ROW_HASH_"
	hashesQuery = `SELECT '` + hashPrefix + `', 'bigint', 'bigint', '', 0 FROM information_schema.statistics
	WHERE table_schema = ? AND table_name = ? AND index_type = 'HASH' AND seq_in_index = 1
	AND (SELECT engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?) <> 'MEMORY'`

	metadataAdvice = "the log describes its own columns once the server has binlog_row_metadata=FULL"
)

var errDrift = errors.New("its columns are no longer those of the logged rows; " + metadataAdvice)

// A definition has the rows of columnsQuery for a table.
type definition struct {
	changelog.Name
	Columns [][]string
}

// A history knows tables as they were at a stream's position.
type history struct {
	definitions []definition
	// text is their JSON, or empty if they have changed since it was made.
	text string
	// ahead has the tables whose columns change later in the log, as far as searched.
	ahead    []reshaping
	searched changelog.Position
}

type reshaping struct {
	table changelog.Name
	end   changelog.Position
}

// Definitions is what to store with the position, and to give to the next stream in Options.
func (s *Stream) Definitions() string {
	h := &s.catalog.history
	if h.text == "" && len(h.definitions) > 0 {
		text, _ := json.Marshal(h.definitions) // They are strings.
		h.text = string(text)
	}
	return h.text
}

func (h *history) forget(touched changelog.Name) {
	h.text, h.definitions = "", slices.DeleteFunc(h.definitions, func(d definition) bool { return covers(touched, d.Name) })
}

// covers ignores case, as some servers do.
func covers(touched, table changelog.Name) bool {
	return strings.EqualFold(touched.Schema, table.Schema) && (touched.Table == "" || strings.EqualFold(touched.Table, table.Table))
}

// complete fills in the columns of a table map that has only their types.
func (c *catalog) complete(ctx context.Context, name changelog.Name, columns []column) (key []int, err error) {
	h := &c.history
	if at := slices.IndexFunc(h.definitions, func(d definition) bool { return d.Name == name }); at >= 0 {
		if key, err = c.takeDeclared(name, columns, h.definitions[at].Columns); err == nil {
			return key, nil
		}
		h.forget(name) // It was altered without a word in the log.
	}
	declared, err := c.querier.Strings(ctx, columnsQuery, name.Schema, name.Table)
	var hashes [][]string
	if err == nil && c.isMariaDB {
		hashes, err = c.querier.Strings(ctx, hashesQuery, name.Schema, name.Table, name.Schema, name.Table)
	}
	if declared = append(declared, hashes...); err != nil {
		return nil, err
	}
	if c.checkUnchanged == nil {
		return c.takeDeclared(name, columns, declared)
	}
	if err := c.checkUnchanged(ctx, name); err != nil {
		return nil, err
	}
	if len(hashes) == 0 {
		declared = declared[:min(len(declared), len(columns))] // The others were added at the end.
	}
	if key, err = c.takeDeclared(name, columns, declared); err == nil {
		h.text, h.definitions = "", append(h.definitions, definition{name, declared})
	}
	return key, err
}

// checkUnchanged searches the rest of the log for a statement that changed the columns which a table has here.
func (s *Stream) checkUnchanged(ctx context.Context, table changelog.Name) error {
	h := &s.catalog.history
	if err := s.searchAhead(ctx, h); err != nil {
		return err
	}
	h.ahead = slices.DeleteFunc(h.ahead, func(r reshaping) bool { return r.end.Compare(s.start) <= 0 })
	for _, later := range slices.Backward(h.ahead) {
		if covers(later.table, table) {
			return fmt.Errorf("its columns were changed after these rows, so what they were is unknown; %s. "+
				"To go on without the earlier changes, clear the state and start at %s", metadataAdvice, later.end)
		}
	}
	return nil
}

func (s *Stream) searchAhead(ctx context.Context, h *history) error {
	if h.searched.Compare(s.position) < 0 {
		h.searched = s.position
	}
	end, err := s.End(ctx)
	if err != nil || end.Compare(h.searched) <= 0 {
		return err
	}
	scout, err := s.server.Open(ctx, Options{From: h.searched, Wanted: func(changelog.Name, changelog.Position) bool { return false }})
	if err != nil {
		return err
	}
	defer scout.Close()
	for !changelog.Reached(scout, end) {
		event, err := scout.Next(ctx)
		if err != nil {
			return err
		}
		if event.Kind == changelog.Define && !keepsColumns(event.Statement) {
			for _, table := range event.Touched {
				h.ahead = append(h.ahead, reshaping{table, scout.end})
			}
		}
	}
	h.searched = scout.position
	return nil
}

// takeDeclared goes by a definition, provided that the logged types agree with it.
func (c *catalog) takeDeclared(table changelog.Name, columns []column, declared [][]string) (key []int, err error) {
	if !slices.EqualFunc(columns, declared, func(logged column, row []string) bool { return len(row) == 5 && loggedType(row[1]) == logged.kind }) {
		return nil, errDrift
	}
	for i, row := range declared {
		column := &columns[i]
		column.name, column.charset = row[0], c.charset(row[3])
		if column.takePlugin(row[1]); column.kind != typeEnum && column.kind != typeSet {
			column.unsigned = strings.Contains(row[2], "unsigned")
		} else if column.labels = dialect.EnumLabels(row[2]); slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}, row[3]) {
			column.respell = c.respeller(table, column.name)
		}
		if row[4] == "1" {
			key = append(key, i)
		}
	}
	return key, nil
}

// respeller finds a value's true labels in a row that has it, because the catalogue spells an emoji as a question mark.
func (c *catalog) respeller(table changelog.Name, column string) respeller {
	quote, known := dialect.MySQL{}.Quote, map[uint64]string{}
	query := fmt.Sprintf("SELECT %s FROM %s.%s WHERE %[1]s | 0 = ", quote(column), quote(table.Schema), quote(table.Table))
	blur := func(r rune) rune {
		if r > 0xffff {
			return '?'
		}
		return r
	}
	return func(ctx context.Context, n uint64, blurred string) (string, error) {
		if known[n] != "" {
			return known[n], nil
		}
		rows, err := c.querier.Strings(ctx, query+strconv.FormatUint(n, 10)+" LIMIT 1")
		if err != nil {
			return "", err
		}
		if len(rows) == 0 || strings.Map(blur, rows[0][0]) != blurred {
			return "", fmt.Errorf("the question mark in %q may stand for another character; %s", blurred, metadataAdvice)
		}
		known[n] = strings.Clone(rows[0][0])
		return known[n], nil
	}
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
