package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	columnsQuery = `SELECT DB_NAME(), OBJECT_SCHEMA_NAME(c.object_id), OBJECT_NAME(c.object_id), c.name,
	COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)), c.max_length, c.precision, c.scale,
	c.collation_name, CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS int),
	c.is_nullable, c.is_identity,
	CAST(CASE WHEN c.is_computed = 1 OR COLUMNPROPERTY(c.object_id, c.name, 'GeneratedAlwaysType') > 0 THEN 1 ELSE 0 END AS bit),
	c.default_object_id, k.key_ordinal, OBJECTPROPERTY(c.object_id, 'IsTable'),
	CAST(COLLATIONPROPERTY(CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)), 'CodePage') AS int)
FROM sys.columns c
LEFT JOIN sys.indexes i ON i.object_id = c.object_id AND i.is_primary_key = 1
LEFT JOIN sys.index_columns k ON k.object_id = c.object_id AND k.index_id = i.index_id AND k.column_id = c.column_id
WHERE c.object_id = OBJECT_ID(?) ORDER BY c.column_id`

	tablesQuery = `SELECT DB_NAME(), SCHEMA_NAME(o.schema_id), o.name,
	CASE WHEN o.is_ms_shipped = 1 THEN 'SYSTEM ' ELSE '' END + CASE o.type WHEN 'V' THEN 'VIEW' ELSE 'TABLE' END, '', 0,
	CASE WHEN OBJECT_ID(QUOTENAME(o.name)) = o.object_id THEN 1 ELSE 0 END
FROM sys.objects o WHERE o.type IN ('U', 'V') AND ? IN (N'', DB_NAME()) ORDER BY 4, 2, 3`

	dependentsQuery = `SELECT OBJECT_NAME(parent_object_id) FROM sys.foreign_keys
WHERE referenced_object_id = OBJECT_ID(?) AND parent_object_id <> referenced_object_id AND delete_referential_action <> 0`
)

const utf8Page = 65001

var errOutOfRange = errors.New("it is out of range")

func atoi(text string) int {
	n, _ := strconv.Atoi(text) // NULL counts as 0.
	return n
}

// Describe finds only the tables of the connection's own database.
func (d transactSQL) Describe(ctx context.Context, q dialect.Querier, name dialect.TableName) (*dialect.Table, error) {
	return dialect.FindTable(name, func(part string) string { return part }, func(n dialect.TableName) (*dialect.Table, error) {
		rows, err := q.Strings(ctx, columnsQuery, dialect.QuoteTable(d, &dialect.Table{Schema: n.Schema, Name: n.Name}))
		if err != nil || len(rows) == 0 || n.Catalog != "" && !strings.EqualFold(n.Catalog, rows[0][0]) {
			return nil, err
		}
		table := &dialect.Table{Schema: rows[0][1], Name: rows[0][2], Transactional: true, Copyable: rows[0][15] == "1"}
		key := map[int]string{}
		for _, row := range rows {
			identity, generated := row[11] == "true", row[12] == "true" || row[4] == "timestamp"
			table.Columns = append(table.Columns, dialect.Column{
				Name: row[3], Type: columnType(row[4], atoi(row[5]), atoi(row[6]), atoi(row[7]), row[8], atoi(row[9])),
				Nullable: row[10] == "true", HasDefault: identity || generated || row[13] != "0", Generated: generated, Identity: identity,
			})
			key[atoi(row[14])] = row[3]
			// The client's bulk copy names no collation, and is told that a UTF-8 column holds UTF-16.
			if page := table.Columns[len(table.Columns)-1].Type.CodePage; page == utf8Page || page != 0 && page != atoi(row[16]) {
				table.Copyable = false
			}
		}
		for i := 1; key[i] != ""; i++ {
			table.PrimaryKey = append(table.PrimaryKey, key[i])
		}
		return table, nil
	})
}

func (transactSQL) Tables(ctx context.Context, q dialect.Querier, catalog string) ([]dialect.Listed, error) {
	return dialect.ListedFrom(q.Strings(ctx, tablesQuery, catalog))
}

func (d transactSQL) Dependents(ctx context.Context, q dialect.Querier, table *dialect.Table) ([]string, error) {
	return dialect.FirstColumn(q.Strings(ctx, dependentsQuery, dialect.QuoteTable(d, table)))
}

// columnType reads a column of sys.columns, whose size counts bytes and is -1 for (max). Its Cast is a whole marker.
func columnType(base string, size, precision, scale int, collation string, codePage int) dialect.Type {
	t := dialect.Type{Name: base, Cast: "CAST(? AS " + base + ")", HoldsNUL: true}
	if size = max(size, 0); base == "text" || base == "ntext" || base == "image" {
		size = 0 // It is that of a pointer.
	}
	// As a column of a list of values, text would otherwise have the database's collation, which may conflict.
	collated := "? COLLATE " + collation
	switch base {
	case "bit":
		t.Kind = dialect.Boolean
	case "tinyint", "smallint", "int", "bigint":
		t.Kind, t.Bits, t.Unsigned = dialect.Integer, 8*size, base == "tinyint"
	case "real", "float":
		t.Kind, t.Bits = dialect.Float, 8*size
	case "decimal", "numeric", "money", "smallmoney":
		t.Kind, t.Precision, t.Scale, t.Cast = dialect.Decimal, precision, scale, fmt.Sprintf("CAST(? AS decimal(%d, %d))", precision, scale)
	case "nchar", "nvarchar", "ntext":
		t.Kind, t.Length, t.LooseEquality, t.Cast = dialect.Text, size/2, true, collated
		t.Check = func(v record.Value) error { return checkUnicode(v.Text(), size/2) }
	case "char", "varchar", "text":
		// Compared with Unicode text, the column would be converted, and its index of no use.
		t.Kind, t.Length, t.LooseEquality, t.CodePage = dialect.Text, size, true, codePage
		if t.Cast = "CAST(" + collated + " AS varchar(8000))"; size == 0 {
			t.Cast = collated
		}
		t.Check = func(v record.Value) error {
			_, err := inCodePage(v.Bytes(), codePage, size)
			return err
		}
	case "binary", "varbinary", "image", "timestamp":
		t.Kind, t.Length, t.Cast = dialect.Binary, size, "CAST(? AS varbinary(max))"
		t.Fixed = base == "binary"
	case "uniqueidentifier":
		t.Kind = dialect.UUID
	case "date", "time", "datetime2", "datetimeoffset", "datetime", "smalldatetime":
		setTemporal(&t, scale)
	default:
		t.LooseEquality, t.Cast = true, ""
	}
	return t
}

func checkUnicode(text string, most int) error {
	if !utf8.ValidString(text) {
		return errors.New("it is not valid UTF-8")
	}
	if most > 0 && len(text) > most && len(utf16.Encode([]rune(text))) > most {
		return errors.New("it is too long, since characters such as emoji count twice")
	}
	return nil
}

// inCodePage encodes text for a varchar. The server would store ? or a look-alike for a character that the page lacks.
func inCodePage(text []byte, codePage, most int) ([]byte, error) {
	if codePage != utf8Page && utf8.RuneCount(text) != len(text) || !utf8.Valid(text) {
		name := map[int]string{437: "IBM437", 850: "IBM850", 932: "Shift_JIS", 936: "GBK", 949: "EUC-KR", 950: "Big5"}[codePage]
		if name == "" {
			name = "windows-" + strconv.Itoa(codePage)
		}
		page, err := charset.Lookup(name)
		if err == nil {
			text, err = page.Encode(text)
		}
		if err != nil {
			return nil, fmt.Errorf("the column's code page %d cannot hold it; make the column an nvarchar", codePage)
		}
	}
	if most > 0 && len(text) > most {
		return nil, fmt.Errorf("it is too long, with %d bytes", len(text))
	}
	return text, nil
}

func setTemporal(t *dialect.Type, scale int) {
	t.Kind, t.Scale = dialect.Timestamp, scale
	firstYear, step := 1, func(time.Time) error { return nil }
	switch t.Name {
	case "date":
		t.Kind = dialect.Date
	case "datetimeoffset":
		t.Kind = dialect.Instant
	case "time":
		t.Kind, t.Check = dialect.Time, func(v record.Value) error {
			if v.SinceMidnight() >= 24*time.Hour {
				return errOutOfRange
			}
			return nil
		}
		return
	case "datetime":
		firstYear, step = 1753, func(at time.Time) error {
			if digit := at.Nanosecond() / 1e6 % 10; digit != 0 && digit != 3 && digit != 7 {
				return errors.New("a datetime would round its milliseconds to end in 0, 3 or 7; make the column a datetime2")
			}
			return nil
		}
	case "smalldatetime":
		firstYear, step = 1900, func(at time.Time) error {
			if at.Second() != 0 {
				return errors.New("a smalldatetime would round it to the minute")
			}
			return nil
		}
	}
	if firstYear > 1 { // These two read text by the session's language.
		t.Cast = "CAST(CAST(? AS datetime2(3)) AS " + t.Name + ")"
	}
	t.Check = func(v record.Value) error {
		if year := v.Time().Year(); year < firstYear || year > 9999 {
			return errOutOfRange
		}
		return step(v.Time())
	}
}
