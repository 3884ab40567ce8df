package binlog

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
)

// The types under which columns are logged.
const (
	typeTiny      = 1
	typeShort     = 2
	typeLong      = 3
	typeFloat     = 4
	typeDouble    = 5
	typeLongLong  = 8
	typeInt24     = 9
	typeDate      = 10
	typeYear      = 13
	typeVarChar   = 15
	typeBit       = 16
	typeTimestamp = 17
	typeDateTime  = 18
	typeTime      = 19
	typeVector    = 242
	typeJSON      = 245
	typeDecimal   = 246
	typeEnum      = 247
	typeSet       = 248
	typeBlob      = 252
	typeString    = 254
	typeGeometry  = 255
)

// The fields that binlog_row_metadata adds to a table map.
const (
	fieldSigns            = 1
	fieldDefaultCollation = 2
	fieldCollations       = 3
	fieldNames            = 4
	fieldSetLabels        = 5
	fieldEnumLabels       = 6
	fieldKey              = 8
	fieldPrefixKey        = 9
	fieldLabelDefault     = 10
	fieldLabelCollations  = 11
)

type table struct {
	changelog.Table
	columns []column
	// layout is the table map that it was made from.
	layout string
}

type column struct {
	name string
	kind byte
	// size is a decimal's digits, a BIT's bits, a CHAR's or VARCHAR's most bytes, or else the bytes of a value or of its length.
	size int
	// scale is the digits after the point.
	scale     int
	unsigned  bool
	collation int
	labels    []string
	// charset is nil for bytes.
	charset *charset
	// plugin is uuid, inet4 or inet6, which MariaDB logs as BINARY.
	plugin string
	// respell is set if a question mark in a label may be another character.
	respell respeller
}

type respeller func(ctx context.Context, n uint64, blurred string) (string, error)

func (t *table) readRow(ctx context.Context, r *reader, arena *record.Arena) (row []record.Value, err error) {
	row = arena.Values(len(t.columns))
	nulls := r.take((len(row) + 7) / 8)
	for i := range row {
		if hasBit(nulls, i) {
			continue
		}
		if row[i], err = t.columns[i].read(ctx, r, arena); err != nil {
			return nil, fmt.Errorf("table %s, column %s: %w", t.Name, t.columns[i].name, err)
		}
	}
	return row[:len(t.Fields.Fields)], r.err()
}

// parseTableMap reads what follows the table's name. The columns have names only under binlog_row_metadata=FULL.
func parseTableMap(layout []byte, isMariaDB bool) (columns []column, key []int, err error) {
	r := reader{rest: layout}
	kinds := r.counted()
	sizes := reader{rest: r.counted()}
	r.take((len(kinds) + 7) / 8)
	if columns = make([]column, len(kinds)); len(kinds) == 0 {
		return nil, nil, errMalformed
	}
	var numbers, texts, enums, sets, labelled []*column
	for i, kind := range kinds {
		c := &columns[i]
		if err := c.readSize(kind, &sizes); err != nil {
			return nil, nil, fmt.Errorf("column %d: %w", i+1, err)
		}
		switch c.kind {
		case typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeFloat, typeDouble, typeDecimal, typeYear:
			numbers = append(numbers, c)
		case typeString, typeVarChar, typeBlob, typeVector:
			texts = append(texts, c)
		case typeGeometry:
			if isMariaDB {
				texts = append(texts, c)
			}
		case typeEnum:
			enums, labelled = append(enums, c), append(labelled, c)
		case typeSet:
			sets, labelled = append(sets, c), append(labelled, c)
		}
	}
	for len(r.rest) > 0 {
		field, value := r.little(1), reader{rest: r.counted()}
		switch field {
		case fieldSigns:
			for i, c := range numbers {
				c.unsigned = hasBit(value.rest, i^7)
			}
		case fieldDefaultCollation, fieldCollations:
			readCollations(&value, texts, field == fieldDefaultCollation)
		case fieldLabelDefault, fieldLabelCollations:
			readCollations(&value, labelled, field == fieldLabelDefault)
		case fieldNames:
			for i := range columns {
				columns[i].name = string(value.counted())
			}
		case fieldEnumLabels:
			readLabels(&value, enums)
		case fieldSetLabels:
			readLabels(&value, sets)
		case fieldKey, fieldPrefixKey:
			for len(value.rest) > 0 {
				if key = append(key, min(value.count(), len(columns)-1)); field == fieldPrefixKey {
					value.count()
				}
			}
		}
		r.short = r.short || value.short
	}
	r.short = r.short || sizes.short
	return columns, key, r.err()
}

func readCollations(r *reader, columns []*column, withDefault bool) {
	if !withDefault {
		for _, c := range columns {
			c.collation = r.count()
		}
		return
	}
	usual := r.count()
	for _, c := range columns {
		c.collation = usual
	}
	for len(r.rest) > 0 {
		if at := r.count(); at < len(columns) {
			columns[at].collation = r.count()
		} else {
			r.take(-1)
		}
	}
}

func readLabels(r *reader, columns []*column) {
	for _, c := range columns {
		for count := r.count(); count > 0 && !r.short; count-- {
			c.labels = append(c.labels, string(r.counted()))
		}
	}
}

func (c *column) readSize(kind byte, r *reader) error {
	switch c.kind = kind; kind {
	case typeTiny, typeYear:
		c.size = 1
	case typeShort:
		c.size = 2
	case typeInt24, typeDate:
		c.size = 3
	case typeLong:
		c.size = 4
	case typeLongLong:
		c.size = 8
	case typeFloat, typeDouble, typeBlob, typeJSON, typeGeometry, typeVector:
		c.size = int(r.little(1))
	case typeTimestamp, typeDateTime, typeTime:
		if c.scale = int(r.little(1)); c.scale > 6 {
			return errMalformed
		}
	case typeVarChar:
		c.size = int(r.little(2))
	case typeBit:
		c.size = int(r.little(1) + 8*r.little(1))
	case typeDecimal:
		c.size, c.scale = int(r.little(1)), int(r.little(1))
	case typeString:
		// The real type comes first, with the length's two high bits folded into it.
		const folded = 0x30
		first := byte(r.little(1))
		c.kind, c.size = first|folded, int(r.little(1))|int(first&folded^folded)<<4
		if c.kind != typeString && c.kind != typeEnum && c.kind != typeSet {
			return errMalformed
		}
	default:
		return fmt.Errorf("its type %d is not supported; it may be COMPRESSED, or a time in the format before MySQL 5.6, which ALTER TABLE ... FORCE renews", kind)
	}
	return nil
}
