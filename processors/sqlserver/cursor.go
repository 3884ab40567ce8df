package sqlserver

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

const guidType = "UNIQUEIDENTIFIER"

type cursor struct {
	session *session
	rows    *mssql.Rows
	types   []string
	values  []driver.Value
	started bool
}

func (s *session) Query(ctx context.Context, query string, args []any) (database.Cursor, error) {
	rows, err := s.query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return &cursor{session: s, rows: rows}, nil
}

func (c *cursor) Close() {
	if c.rows.Close() != nil {
		c.session.broken = true
	}
}

func (c *cursor) NextSet() (string, []database.Column, error) {
	if c.started && c.rows.NextResultSet() != nil || len(c.rows.Columns()) == 0 {
		return "", nil, nil
	}
	names := c.rows.Columns()
	columns := make([]database.Column, len(names))
	c.started, c.types, c.values = true, make([]string, len(names)), make([]driver.Value, len(names))
	for i, name := range names {
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
		}
		if c.types[i] = c.rows.ColumnTypeDatabaseTypeName(i); c.types[i] == "SQL_VARIANT" {
			return "", nil, fmt.Errorf("column %s is a sql_variant, which is not supported; CAST it to its type", name)
		}
		precision, scale, _ := c.rows.ColumnTypePrecisionScale(i)
		t := recordType(c.types[i], int(precision), int(scale))
		columns[i] = database.Column{Name: name, Type: t, Irregular: t.Kind.IsTemporal() && scale == 7}
	}
	return "", columns, nil
}

func recordType(name string, precision, scale int) record.Type {
	switch name {
	case "TINYINT", "SMALLINT", "INT":
		return record.KindInt.Type()
	case "BIGINT":
		return record.KindLong.Type()
	case "BIT":
		return record.KindBoolean.Type()
	case "REAL":
		return record.KindFloat.Type()
	case "FLOAT":
		return record.KindDouble.Type()
	case "DECIMAL":
		return record.DecimalOf(precision, scale)
	case "MONEY", "SMALLMONEY":
		return record.DecimalOf(19, 4)
	case "CHAR", "VARCHAR", "TEXT", "NCHAR", "NVARCHAR", "NTEXT", "XML", guidType:
		return record.KindString.Type()
	case "DATE":
		return record.KindDate.Type()
	case "TIME":
		return database.TemporalType(record.KindTime, scale)
	case "SMALLDATETIME", "DATETIME", "DATETIME2", "DATETIMEOFFSET":
		t := record.Type{Kind: record.KindLocalTimestamp, Scale: max(3, (scale+2)/3*3)}
		if name == "DATETIMEOFFSET" {
			t.Kind = record.KindTimestamp
		}
		return t
	}
	return record.KindBytes.Type()
}

func (c *cursor) NextRow(row []record.Value, columns []database.Column, arena *record.Arena) (err error) {
	if err := c.rows.Next(c.values); isEnd(err) {
		return io.EOF
	} else if err != nil {
		return c.session.outcome(err)
	}
	for i, value := range c.values {
		column := &columns[i]
		switch v := value.(type) {
		case nil:
		case bool:
			row[i] = record.Boolean(v)
		case int64:
			row[i] = record.Long(v)
		case float32:
			row[i] = record.Float(v)
		case float64:
			if row[i] = record.Double(v); column.Type.Kind == record.KindFloat {
				row[i] = record.Float(float32(v))
			}
		case string:
			row[i] = arena.CopyString(v)
		case time.Time:
			row[i] = temporal(v, column, arena)
		case []byte:
			if c.types[i] == guidType {
				row[i] = record.StringBytes(record.AppendUUID(arena.Alloc(36)[:0], swapGUID([16]byte(v))))
			} else if row[i], err = column.FromText(arena.CopyBytes(v), arena); err != nil {
				return err
			}
		default:
			return fmt.Errorf("column %s: a value of the unexpected type %T", column.Name, value)
		}
	}
	return nil
}

// temporal keeps as text what a binary format cannot count: nanoseconds outside 1678 to 2261, or in a time of day.
func temporal(t time.Time, column *database.Column, arena *record.Arena) record.Value {
	v := column.Present(record.FromTime(column.Type.Kind, t), arena)
	switch {
	case !column.Irregular || v.Kind() == record.KindString:
	case v.Kind() == record.KindTime && t.Nanosecond()%1000 != 0, v.Kind() != record.KindTime && (t.Year() < 1678 || t.Year() > 2261):
		return column.Admit(record.String(v.String()))
	}
	return v
}

// swapGUID converts between a UUID's bytes and the server's, whose first three groups are little-endian.
func swapGUID(id [16]byte) [16]byte {
	slices.Reverse(id[:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}
