package database

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/flowfile/record"
)

// Types that pgtype has no name for.
const (
	moneyOID      = 790
	moneyArrayOID = 791
)

// postgresCursor reads rows as text, the one form that every type has. The
// server sends them as fast as they are taken, so no portal needs paging.
type postgresCursor struct {
	results    *pgconn.MultiResultReader
	result     *pgconn.ResultReader
	moneyScale int
}

func (s *postgresSession) Query(ctx context.Context, query string, args []any) (Cursor, error) {
	query = s.numbered(query, len(args) > 0)
	if len(args) == 0 {
		return &postgresCursor{results: s.conn.Exec(ctx, query), moneyScale: s.moneyScale}, nil
	}
	p, err := encodePostgresArguments(args)
	if err != nil {
		return nil, err
	}
	var batch pgconn.Batch
	batch.ExecParams(query, p.values, p.types, p.formats, nil)
	return &postgresCursor{results: s.conn.ExecBatch(ctx, &batch), moneyScale: s.moneyScale}, nil
}

func (c *postgresCursor) NextSet() (string, []Column, error) {
	for c.results.NextResult() {
		c.result = c.results.ResultReader()
		var columns []Column
		for _, field := range c.result.FieldDescriptions() {
			columns = append(columns, c.column(field.Name, field.DataTypeOID, int(field.TypeModifier)))
		}
		if len(columns) > 0 {
			return "", columns, nil
		}
		_, _ = c.result.Close() // results.Close repeats the error.
	}
	return "", nil, c.results.Close()
}

func (c *postgresCursor) NextRow(row []record.Value, columns []Column, arena *record.Arena) (err error) {
	if !c.result.NextRow() {
		if _, err := c.result.Close(); err != nil {
			return err
		}
		return io.EOF
	}
	for i, text := range c.result.Values() {
		if text == nil {
			continue
		}
		if row[i], err = columns[i].FromText(arena.CopyBytes(text), arena); err != nil {
			return err
		}
	}
	return nil
}

func (c *postgresCursor) Close() {
	_ = c.results.Close() // An error was either reported by NextSet, or follows from giving up early.
}

func (c *postgresCursor) column(name string, oid uint32, modifier int) Column {
	column := Column{Name: name, Type: record.KindString.Type()}
	switch oid {
	case pgtype.BoolOID:
		column.Type.Kind = record.KindBoolean
	case pgtype.BitOID:
		if modifier == 1 {
			column.Type.Kind = record.KindBoolean
		}
	case pgtype.Int2OID, pgtype.Int4OID:
		column.Type.Kind = record.KindInt
	case pgtype.Int8OID, pgtype.OIDOID:
		column.Type.Kind = record.KindLong
	case pgtype.Float4OID:
		column.Type.Kind = record.KindFloat
	case pgtype.Float8OID:
		column.Type.Kind = record.KindDouble
	case pgtype.ByteaOID:
		column.Type.Kind, column.spelling = record.KindBytes, hexBytes
	case pgtype.NumericOID:
		column.Type, column.Irregular = numericType(modifier), true
	case moneyOID:
		column.Type, column.spelling = record.DecimalOf(19, c.moneyScale), currency
	case pgtype.DateOID:
		column.Type, column.Irregular = record.KindDate.Type(), true
	case pgtype.TimeOID:
		column.Type, column.Irregular = TemporalType(record.KindTime, modifier), true
	case pgtype.TimestampOID:
		column.Type, column.Irregular = TemporalType(record.KindLocalTimestamp, modifier), true
	case pgtype.TimestamptzOID:
		column.Type, column.Irregular = TemporalType(record.KindTimestamp, modifier), true
	default:
		if elementOID := arrayElementOID(oid); elementOID != 0 {
			element := c.column(name, elementOID, modifier)
			column.Type.Kind, column.element, column.Irregular = record.KindArray, &element, true
		}
	}
	return column
}

// numericType unpacks a modifier: after a header of 4, the precision above a signed scale of 11 bits.
func numericType(modifier int) record.Type {
	if modifier < 4 {
		return record.DecimalOf(0, 0)
	}
	precision, scale := (modifier-4)>>16, ((modifier-4)&0x7ff^0x400)-0x400
	if scale < 0 {
		return record.DecimalOf(precision-scale, 0)
	}
	return record.DecimalOf(max(precision, scale), scale)
}

// arrayElementOID returns 0 for other types, and for arrays of a type that the user defined, which stay text.
func arrayElementOID(oid uint32) uint32 {
	switch oid {
	case pgtype.BoolArrayOID:
		return pgtype.BoolOID
	case pgtype.Int2ArrayOID, pgtype.Int4ArrayOID:
		return pgtype.Int4OID
	case pgtype.Int8ArrayOID, pgtype.OIDArrayOID:
		return pgtype.Int8OID
	case pgtype.Float4ArrayOID:
		return pgtype.Float4OID
	case pgtype.Float8ArrayOID:
		return pgtype.Float8OID
	case pgtype.ByteaArrayOID:
		return pgtype.ByteaOID
	case pgtype.NumericArrayOID:
		return pgtype.NumericOID
	case moneyArrayOID:
		return moneyOID
	case pgtype.DateArrayOID:
		return pgtype.DateOID
	case pgtype.TimeArrayOID:
		return pgtype.TimeOID
	case pgtype.TimestampArrayOID:
		return pgtype.TimestampOID
	case pgtype.TimestamptzArrayOID:
		return pgtype.TimestamptzOID
	case pgtype.TextArrayOID, pgtype.VarcharArrayOID, pgtype.BPCharArrayOID, pgtype.NameArrayOID, pgtype.UUIDArrayOID,
		pgtype.JSONArrayOID, pgtype.JSONBArrayOID, pgtype.XMLArrayOID, pgtype.InetArrayOID, pgtype.CIDRArrayOID,
		pgtype.MacaddrArrayOID, pgtype.IntervalArrayOID, pgtype.TimetzArrayOID, pgtype.BitArrayOID, pgtype.VarbitArrayOID:
		return pgtype.TextOID
	}
	return 0
}
