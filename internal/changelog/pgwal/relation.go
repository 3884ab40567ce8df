package pgwal

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/jdbc"
)

// firstUserOID is above every type that is built in.
const firstUserOID = 10_000

type relation struct {
	changelog.Table
	message  *pglogrepl.RelationMessage
	columns  []database.Column
	identity []int
}

// readRow gives Omitted for a long value that an update left alone, and for all but the key of a row that has only that.
func (r *relation) readRow(tuple *pglogrepl.TupleData, onlyKey bool, arena *record.Arena) (row []record.Value, err error) {
	if tuple == nil {
		return nil, nil
	}
	if len(tuple.Columns) != len(r.columns) {
		return nil, fmt.Errorf("a row of %s does not match its description", r.Name)
	}
	row = arena.Values(len(r.columns))
	for i, value := range tuple.Columns {
		switch {
		case value.DataType == pglogrepl.TupleDataTypeToast, onlyKey && !slices.Contains(r.identity, i):
			row[i] = record.Omitted()
		case value.DataType != pglogrepl.TupleDataTypeNull:
			if row[i], err = r.columns[i].FromText(value.Data, arena); err != nil {
				return nil, fmt.Errorf("table %s: %w", r.Name, err)
			}
		}
	}
	return row, nil
}

func (s *stream) describe(ctx context.Context, r *relation) error {
	message := r.message
	r.Fields = &record.Schema{Name: r.Name.Table}
	for i, logged := range message.Columns {
		oid, modifier, err := s.baseType(ctx, logged.DataType, int(logged.TypeModifier))
		if err != nil {
			return err
		}
		jdbcType := jdbc.Other
		if oid < firstUserOID {
			described, err := dialect.Postgres{}.TypeOf(ctx, s.log.Pool, oid, modifier)
			if err != nil {
				return err
			}
			jdbcType = dialect.Postgres{}.JDBCType(&described)
		}
		column, fieldType := s.Column(logged.Name, oid, modifier)
		r.columns, r.JDBCTypes = append(r.columns, column), append(r.JDBCTypes, jdbcType)
		r.Fields.Fields = append(r.Fields.Fields, record.Field{Name: logged.Name, Type: fieldType, Nullable: true})
		if logged.Flags&1 != 0 {
			r.identity = append(r.identity, i)
		}
	}
	if r.Key = r.identity; message.ReplicaIdentity != 'f' {
		return nil
	}
	// Under REPLICA IDENTITY FULL the log calls every column a key.
	key, err := s.log.Pool.Strings(ctx, `SELECT a.attname FROM pg_catalog.pg_index i JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid
		AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) WHERE i.indisprimary AND i.indrelid = ?::text::oid`, strconv.FormatUint(r.ID, 10))
	r.Key = nil
	for _, column := range key {
		r.Key = append(r.Key, r.Fields.Index(column[0]))
	}
	if slices.Contains(r.Key, -1) {
		r.Key = nil
	}
	return err
}

// baseType looks through domains, as the description of a query's result does.
func (s *stream) baseType(ctx context.Context, oid uint32, modifier int) (uint32, int, error) {
	for oid >= firstUserOID {
		rows, err := s.log.Pool.Strings(ctx, "SELECT typbasetype, typtypmod FROM pg_catalog.pg_type WHERE typtype = 'd' AND oid = ?::text::oid", strconv.FormatUint(uint64(oid), 10))
		if len(rows) == 0 {
			return oid, modifier, err
		}
		base, _ := strconv.ParseUint(rows[0][0], 10, 32) // Both are numbers by their types.
		modifier, _ = strconv.Atoi(rows[0][1])
		oid = uint32(base)
	}
	return oid, modifier, nil
}
