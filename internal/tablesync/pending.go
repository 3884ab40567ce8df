package tablesync

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

// A followed table gathers changes into one net change for each key. They are written as deletes and then inserts,
// which takes few statements and cannot trip over a unique index, in whatever order the source swapped its values.
type followed struct {
	*tableCopy
	mark
	id string
	// outdated is set once the log has shown a new definition, or two rows under one key.
	outdated    bool
	uncommitted struct{ rows, changed int64 }

	// fields has each of the columns' position in a row of logged, and keyFields that of each part of the key.
	logged            *changelog.Table
	fields, keyFields []int
	schema, keySchema *record.Schema

	changes []change
	byKey   map[string]int
	arena   record.Arena
	scratch []byte
}

type change struct {
	// stored is the key, if the target has a row under it.
	stored []record.Value
	// row is what it should have, if anything. An omitted value stays as it is.
	row []record.Value
}

func (t *followed) blame(err error) error {
	if err != nil {
		return fmt.Errorf("table %s: %w", t.from.table.Name, err)
	}
	return nil
}

func (t *followed) bind(logged *changelog.Table) (err error) {
	t.logged = logged
	if t.fields, t.schema, err = findFields(logged.Fields, t.columns); err == nil {
		t.keyFields, t.keySchema, err = findFields(logged.Fields, t.key)
	}
	return err
}

func findFields(in *record.Schema, names []string) (fields []int, found *record.Schema, err error) {
	found = &record.Schema{}
	for _, name := range names {
		at := in.Index(name)
		if at < 0 {
			return nil, nil, fmt.Errorf("the log has rows without the column %s", name)
		}
		fields, found.Fields = append(fields, at), append(found.Fields, in.Fields[at])
	}
	return fields, found, nil
}

func (t *followed) pick(row []record.Value, fields []int) []record.Value {
	picked := t.arena.Values(len(fields))
	for i, field := range fields {
		picked[i] = t.arena.Copy(row[field])
	}
	return picked
}

// changeOf returns the place of a row's change. A new one takes the word of stored on whether the target has the row.
func (t *followed) changeOf(row []record.Value, stored bool) int {
	t.scratch = t.scratch[:0]
	for _, field := range t.keyFields {
		t.scratch = row[field].AppendText(append(t.scratch, byte(row[field].Kind())))
		t.scratch = binary.LittleEndian.AppendUint32(t.scratch, uint32(len(t.scratch)))
	}
	at, known := t.byKey[string(t.scratch)]
	if known {
		return at
	}
	if t.byKey == nil {
		t.byKey = map[string]int{}
	}
	var added change
	if stored {
		added.stored = t.pick(row, t.keyFields)
	}
	t.byKey[string(t.scratch)], t.changes = len(t.changes), append(t.changes, added)
	return len(t.changes) - 1
}

// add returns about how much memory the change took.
func (t *followed) add(ctx context.Context, event *changelog.Event) (size int, err error) {
	const changeSize, valueSize = 128, 24
	t.uncommitted.rows++
	before, after := event.Before, event.After
	if before == nil {
		before = after
	}
	if at := slices.IndexFunc(t.keyFields, func(field int) bool { return before[field].IsOmitted() }); at >= 0 {
		return 0, fmt.Errorf("the log has a change without its key %s; check the table's replica identity", t.key[at])
	}
	from := t.changeOf(before, event.Kind != changelog.Insert)
	t.outdated = t.outdated || t.sharesKey(t.changes[from].row, event)
	if size = changeSize + 2*len(t.scratch); after == nil {
		t.changes[from].row = nil
		return size, nil
	}
	row, earlier := t.pick(after, t.fields), t.changes[from].row
	for i, value := range row {
		if size += valueSize + sizeOf(value); value.IsOmitted() && earlier != nil {
			row[i] = earlier[i]
		}
	}
	to := from
	if slices.ContainsFunc(t.keyFields, func(field int) bool { return !before[field].Equal(after[field]) }) {
		if slices.ContainsFunc(row, record.Value.IsOmitted) {
			return size, t.moveInPlace(ctx, from, before, after)
		}
		t.changes[from].row, to = nil, t.changeOf(after, false)
		t.outdated = t.outdated || t.changes[to].row != nil
	}
	t.changes[to].row = row
	return size, nil
}

// sharesKey reports whether a change is about another row than the one pending under its key. That can happen for a
// while to a key that is deferred, or only named.
func (t *followed) sharesKey(pending []record.Value, event *changelog.Event) bool {
	if pending == nil || event.Before == nil {
		return pending != nil && event.Kind == changelog.Insert
	}
	if _, named := t.Keys[strings.ToLower(t.from.table.Name)]; !named && t.Source.Kind() == database.MySQL {
		return false // Its primary key always holds, while a virtual column may differ from one look to the next.
	}
	for i, value := range pending {
		if was := event.Before[t.fields[i]]; !was.IsOmitted() && !value.IsOmitted() && !was.Equal(value) {
			return true
		}
	}
	return false
}

func sizeOf(v record.Value) (size int) {
	switch v.Kind() {
	case record.KindString, record.KindBytes:
		return len(v.Bytes())
	case record.KindArray:
		for _, element := range v.Elements() {
			size += 24 + sizeOf(element)
		}
	default:
	}
	return size
}

// moveInPlace changes a key by UPDATE, because only the target has some of the row's values.
func (t *followed) moveInPlace(ctx context.Context, from int, before, after []record.Value) error {
	if t.changes[from].row == nil {
		t.changes[from].stored = nil // Otherwise it would read as a delete.
	}
	if err := t.flush(ctx); err != nil || t.outdated {
		return err
	}
	equations, arguments := make([]string, len(t.key)), make([]any, 2*len(t.key))
	for i, field := range t.keyFields {
		equations[i] = t.to.dialect.Quote(columnNamed(t.to.table, t.key[i]).Name) + " = ?"
		arguments[i], arguments[len(t.key)+i] = t.argument(after[field]), t.argument(before[field])
	}
	moved, err := t.to.conn.Exec(ctx, "UPDATE "+t.to.quoted()+" SET "+strings.Join(equations, ", ")+" WHERE "+strings.Join(equations, " AND "), arguments...)
	if err == nil && moved != 1 {
		err = fmt.Errorf("a key changed in a row that the target has %d times; give the source's table REPLICA IDENTITY FULL", moved)
	}
	at := t.changeOf(after, true)
	t.changes[at].row = t.pick(after, t.fields)
	return err
}

func (t *followed) argument(v record.Value) any {
	switch kind := v.Kind(); {
	case kind == record.KindLong:
		return v.Long()
	case kind == record.KindBoolean:
		return v.Boolean()
	case kind == record.KindBytes:
		return v.Bytes()
	case kind == record.KindDecimal && t.to.conn.Kind() != database.SQLite:
		return database.Numeric(v.AppendPlain(nil))
	case kind == record.KindTimestamp:
		return v.Time().In(t.to.conn.Location())
	}
	return v.String()
}

func (t *followed) truncate(ctx context.Context) error {
	t.discard()
	t.uncommitted.rows++
	_, err := t.to.conn.Exec(ctx, "DELETE FROM "+t.to.quoted())
	return err
}

// discard lets go of the memory too, since the next burst may be another table's.
func (t *followed) discard() { t.changes, t.byKey, t.arena = nil, nil, record.Arena{} }

func (t *followed) flush(ctx context.Context) error {
	defer t.discard()
	if len(t.changes) == 0 || t.outdated {
		return nil
	}
	loader, err := t.openLoader(ctx)
	if err != nil {
		return err
	}
	defer t.closeLoader(ctx, loader)
	for _, operation := range []dialect.Operation{dialect.Delete, dialect.Update, dialect.Insert} {
		for i, c := range t.changes {
			switch partial := slices.ContainsFunc(c.row, record.Value.IsOmitted); {
			case operation == dialect.Delete && c.stored != nil && !partial:
				err = loader.Write(ctx, operation, t.keySchema, c.stored, int64(i+1))
			case operation == dialect.Update && partial:
				err = t.writePart(ctx, loader, c.row, int64(i+1))
			case operation == dialect.Insert && c.row != nil && !partial:
				err = loader.Write(ctx, operation, t.schema, c.row, int64(i+1))
			}
			if err != nil {
				return err
			}
		}
	}
	err = loader.Finish(ctx)
	t.uncommitted.changed += loader.Changed()
	return err
}

func (t *followed) writePart(ctx context.Context, loader *sqlload.Loader, row []record.Value, number int64) error {
	schema, values := changelog.Present(t.schema, row)
	if len(values) == len(t.key) {
		return nil
	}
	return loader.Write(ctx, dialect.Update, schema, values, number)
}
