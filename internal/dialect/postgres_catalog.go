package dialect

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

const postgresColumns = `
SELECT n.nspname::text, c.relname::text,
       (c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity)::text,
       a.attname::text, a.atttypid::text, a.atttypmod::text, pg_catalog.format_type(a.atttypid, a.atttypmod),
       (NOT a.attnotnull)::text,
       (a.atthasdef OR a.attidentity <> '')::text,
       (a.attidentity = 'a' OR a.attgenerated <> '')::text,
       (SELECT a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) FROM pg_catalog.pg_index i
        WHERE c.relhasindex AND i.indrelid = c.oid AND i.indisprimary)::text,
       (SELECT NOT l.collisdeterministic FROM pg_catalog.pg_collation l WHERE l.oid = a.attcollation)::text,
       pg_catalog.current_database()::text,
       (c.relkind = 'r' AND NOT (c.relhastriggers OR c.relhasrules OR c.relrowsecurity OR c.relhassubclass))::text
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.oid = pg_catalog.to_regclass(?::text)
ORDER BY a.attnum`

const postgresStorage = `
SELECT attname, atttypid, atttypmod FROM pg_catalog.pg_attribute
WHERE attrelid = pg_catalog.to_regclass(?::text) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const postgresType = `
SELECT t.typtype::text, t.typcategory::text, t.typbasetype::text, t.typtypmod::text, t.typelem::text,
       pg_catalog.format_type(t.oid, -1), t.typname::text
FROM pg_catalog.pg_type t WHERE t.oid = ?::text::oid`

// postgresParts lists a composite's fields, or the bound of a range. Before PostgreSQL 14 there are no multiranges.
const postgresParts = `
WITH given AS (SELECT ?::text AS id)
SELECT a.atttypid::text, a.atttypmod::text, a.attnum FROM given, pg_catalog.pg_type t, pg_catalog.pg_attribute a
WHERE t.oid = given.id::oid AND a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped
UNION ALL
SELECT r.rngsubtype::text, '-1', 0::int2 FROM given, pg_catalog.pg_range r
WHERE given.id IN (r.rngtypid::text, pg_catalog.to_jsonb(r) ->> 'rngmultitypid')
ORDER BY 3`

// Describe implements Dialect. A name without a schema follows the search path.
func (d Postgres) Describe(ctx context.Context, q Querier, name TableName) (*Table, error) {
	return FindTable(name, lowerASCII, func(n TableName) (*Table, error) {
		rows, err := q.Strings(ctx, postgresColumns, QuoteTable(d, &Table{Schema: n.Schema, Name: n.Name}))
		if err != nil || len(rows) == 0 {
			return nil, err
		}
		if database := rows[0][12]; n.Catalog != "" && n.Catalog != database {
			return nil, nil
		}
		table := &Table{Schema: rows[0][0], Name: rows[0][1], Transactional: true, Copyable: rows[0][2] == "true", Isolated: rows[0][13] == "true"}
		for _, row := range rows {
			column := Column{Name: row[3], Nullable: row[7] == "true", HasDefault: row[8] == "true", Generated: row[9] == "true"}
			if column.Type, err = describePostgresType(ctx, q, row[4], atoi(row[5])); err != nil {
				return nil, fmt.Errorf("read the type of column %s: %w", column.Name, err)
			}
			column.Type.Name = row[6]
			column.Type.LooseEquality = column.Type.LooseEquality || row[11] == "true"
			if row[10] == "true" {
				table.PrimaryKey = append(table.PrimaryKey, column.Name)
			}
			table.Columns, table.storage = append(table.Columns, column), append(table.storage, row[3:6])
		}
		return table, nil
	})
}

// Altered reports whether a table's columns differ from when it was described. It is much quicker than Describe.
func (d Postgres) Altered(ctx context.Context, q Querier, table *Table) (bool, error) {
	rows, err := q.Strings(ctx, postgresStorage, QuoteTable(d, table))
	return err == nil && !slices.EqualFunc(rows, table.storage, slices.Equal), err
}

// TypeOf describes the type with an OID and a modifier.
func (Postgres) TypeOf(ctx context.Context, q Querier, oid uint32, modifier int) (Type, error) {
	return describePostgresType(ctx, q, strconv.FormatUint(uint64(oid), 10), modifier)
}

// describePostgresType looks through domains to the type that stores the value.
func describePostgresType(ctx context.Context, q Querier, oid string, modifier int) (Type, error) {
	if builtin, ok := builtinPostgresType(uint32(atoi(oid)), modifier); ok {
		return builtin, nil
	}
	rows, err := q.Strings(ctx, postgresType, oid)
	if err != nil {
		return Type{}, err
	}
	if len(rows) == 0 {
		return Type{}, fmt.Errorf("type %s is not in the catalogue", oid)
	}
	class, category, base, baseModifier, element, cast, name := rows[0][0], rows[0][1], rows[0][2], rows[0][3], rows[0][4], rows[0][5], rows[0][6]
	switch {
	case class == "d":
		return describePostgresType(ctx, q, base, atoi(baseModifier))
	case class == "e":
		return Type{Kind: Enum, Cast: cast}, nil
	case name == "citext":
		return Type{Kind: Text, Cast: cast, LooseEquality: true}, nil
	case category == "A" && strings.HasPrefix(name, "_"):
		inner, err := describePostgresType(ctx, q, element, modifier)
		return Type{Kind: Array, Element: &inner, Cast: cast, ParsedFromText: true, LooseEquality: true}, err
	}
	other := Type{Kind: Other, Cast: cast, ParsedFromText: true, LooseEquality: true, IsRange: class == "r" || class == "m"}
	if other.IsRange || class == "c" {
		other.Parts, err = describePostgresParts(ctx, q, oid)
	}
	return other, err
}

func describePostgresParts(ctx context.Context, q Querier, oid string) ([]Type, error) {
	rows, err := q.Strings(ctx, postgresParts, oid)
	parts := make([]Type, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		parts[i], err = describePostgresType(ctx, q, rows[i][0], atoi(rows[i][1]))
	}
	return parts, err
}

// leastField reads the mask of fields in the upper half of an interval's modifier.
func leastField(modifier int) IntervalField {
	for i, bit := range [...]int{12, 11, 10, 3, 1} {
		if modifier>>(16+bit)&1 == 1 {
			return Seconds + IntervalField(i)
		}
	}
	return Years
}

func builtinPostgresType(oid uint32, modifier int) (Type, bool) {
	const (
		moneyOID   = 790
		headerSize = 4 // added to the modifiers of text and numeric types
	)
	fraction := 6
	if modifier >= 0 {
		fraction = min(modifier&0xffff, 6)
	}
	var t Type
	switch oid {
	case pgtype.BoolOID:
		t = Type{Kind: Boolean, Cast: "bool"}
	case pgtype.Int2OID:
		t = Type{Kind: Integer, Cast: "int2", Bits: 16}
	case pgtype.Int4OID:
		t = Type{Kind: Integer, Cast: "int4", Bits: 32}
	case pgtype.Int8OID:
		t = Type{Kind: Integer, Cast: "int8", Bits: 64}
	case pgtype.Float4OID:
		t = Type{Kind: Float, Cast: "float4", Bits: 32, HoldsNaN: true, HoldsInfinity: true, LooseEquality: true}
	case pgtype.Float8OID:
		t = Type{Kind: Float, Cast: "float8", Bits: 64, HoldsNaN: true, HoldsInfinity: true, LooseEquality: true}
	case pgtype.NumericOID:
		t = Type{Kind: Decimal, Cast: "numeric", HoldsNaN: true, HoldsInfinity: modifier < 0, LooseEquality: modifier < 0}
		if packed := modifier - headerSize; packed >= 0 {
			// The scale is a signed 11-bit number.
			t.Precision, t.Scale = packed>>16, (packed&0x7ff^0x400)-0x400
		}
	case moneyOID:
		// Sent as numeric, which is cast without regard to the locale's separators.
		return Type{Kind: Decimal, Cast: "numeric", OID: pgtype.NumericOID, Precision: 19, Scale: 2, ParsedFromText: true}, true
	case pgtype.ByteaOID:
		t = Type{Kind: Binary, Cast: "bytea"}
	case pgtype.BitOID, pgtype.VarbitOID:
		t = Type{Kind: Bit, Cast: "varbit", Length: max(modifier, 0), Fixed: oid == pgtype.BitOID && modifier > 0}
		oid = pgtype.VarbitOID
	case pgtype.DateOID:
		t = Type{Kind: Date, Cast: "date", HoldsInfinity: true}
	case pgtype.TimeOID:
		t = Type{Kind: Time, Cast: "time", Scale: fraction}
	case pgtype.TimestampOID:
		t = Type{Kind: Timestamp, Cast: "timestamp", Scale: fraction, HoldsInfinity: true}
	case pgtype.TimestamptzOID:
		t = Type{Kind: Instant, Cast: "timestamptz", Scale: fraction, HoldsInfinity: true}
	case pgtype.UUIDOID:
		t = Type{Kind: UUID, Cast: "uuid"}
	case pgtype.JSONBOID:
		t = Type{Kind: JSON, Cast: "jsonb", LooseEquality: true}
	case pgtype.JSONOID:
		return Type{Kind: JSON, Cast: "json", LooseEquality: true}, true
	case pgtype.TextOID, pgtype.VarcharOID:
		return Type{Kind: Text, Cast: "text", Length: max(modifier-headerSize, 0)}, true
	case pgtype.BPCharOID:
		return Type{Kind: Text, Cast: "bpchar", Length: max(modifier-headerSize, 0), LooseEquality: true}, true
	case pgtype.NameOID:
		return Type{Kind: Text, Cast: "name", Length: 63, LengthInBytes: true}, true
	case pgtype.QCharOID:
		return Type{Kind: Text, Cast: `"char"`, Length: 1, LengthInBytes: true, ParsedFromText: true}, true
	case pgtype.TimetzOID:
		return Type{Kind: Interval, Cast: "timetz", Scale: fraction, ParsedFromText: true}, true
	case pgtype.IntervalOID:
		return Type{Kind: Interval, Cast: "interval", Scale: fraction, LeastField: leastField(modifier), ParsedFromText: true, LooseEquality: true}, true
	default:
		return Type{}, false
	}
	t.OID = oid
	return t, true
}

// lowerASCII folds a name as PostgreSQL does in a UTF-8 database.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// atoi reads a number from the catalogue, where NULL means 0.
func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
