package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// ListDatabaseTables makes a FlowFile for each table of a database.
var ListDatabaseTables = flowfile.Define(flowfile.Spec[listDatabaseTables]{
	Type:     "org.apache.nifi.processors.standard.ListDatabaseTables",
	Doc:      "Makes a FlowFile for each table of a database. A table is listed once, or again after each Refresh Interval.",
	Tags:     []string{"sql", "list", "jdbc", "table", "database"},
	Schedule: "1 min",
	Stateful: "When each table was last listed, in milliseconds since 1970, under its full name.",
	Differences: []string{
		"Only tables and views are listed, not indexes or types.",
		"A table whose rows cannot be counted fails the run, and is tried again the next time. NiFi only logs the error.",
	},
	Writes: map[string]string{
		"db.table.name": "The table's name.", "db.table.catalog": "Its database, except in SQLite.", "db.table.schema": "Its schema, in PostgreSQL.",
		"db.table.fullname": "Those three, joined by dots.", "db.table.type": "TABLE, VIEW or the like.", "db.table.remarks": "Its comment.",
		"db.table.count": "With Include Count, its number of rows.", flowfile.RecordCount: "With a Record Writer, the number of tables.",
	},
	Properties: func(c *listDatabaseTables) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Service(&c.database, "Database Connection Pooling Service").Alias("list-db-tables-db-connection").Required().Doc("The database to ask."),
			flowfile.Text(&c.catalog, "Catalog").Alias("list-db-tables-catalog").Doc("The database whose tables to list. By default MySQL lists those of all."),
			flowfile.Text(&c.schemas, "Schema Pattern").Alias("list-db-tables-schema-pattern").
				Doc("The PostgreSQL schemas to list, where % stands for any text and _ for any character."),
			flowfile.Text(&c.names, "Table Name Pattern").Alias("list-db-tables-name-pattern").Doc("The names to list, written in the same way."),
			flowfile.Text(&c.types, "Table Types").Alias("list-db-tables-types").Default("TABLE").Doc("The types to list, such as TABLE, VIEW."),
			flowfile.Bool(&c.counts, "Include Count").Alias("list-db-include-count").Default("false").Doc("Counts each table's rows, which can take long."),
			flowfile.Service(&c.writer, "Record Writer").Alias("record-writer").Doc("If set, writes all the tables to one FlowFile, as records."),
			flowfile.Duration(&c.refresh, "Refresh Interval").Alias("list-db-refresh-interval").Default("0 sec").
				Doc("After how long a table is listed again; 0 for never."),
		}
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("A table, or all of them as records."), scheduledFailure()},
	Serial:        true,
	PrimaryOnly:   true,
	Source:        func(ctx context.Context, c *listDatabaseTables, tx flowfile.Tx) error { return c.run(ctx, tx) },
})

type listDatabaseTables struct {
	database                       database.Service
	writer                         record.WriterFactory
	catalog, schemas, names, types string
	counts                         bool
	refresh                        time.Duration
}

type countedTable struct {
	dialect.Listed
	count string
}

func (c *listDatabaseTables) run(ctx context.Context, tx flowfile.Tx) error {
	t := &trigger{tx: tx}
	pool, err := c.database.Pool(noAttributes{})
	if err != nil {
		return t.fail(ctx, err)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return t.unreachable(ctx, err)
	}
	defer conn.Release()
	tables, err := c.list(ctx, tx, conn)
	if err != nil {
		return t.fail(ctx, err)
	}
	if c.writer != nil && len(tables) > 0 {
		f := t.subject()
		if err := c.writeRecords(f, tables); err != nil {
			return t.fail(ctx, err)
		}
		tx.Report(f, flowfile.Received, pool.Target())
		tx.Send(f, flowfile.Success.Route())
	}
	for _, table := range tables {
		tx.State().Set(table.String(), strconv.FormatInt(tx.Now().UnixMilli(), 10))
		if c.writer != nil {
			continue
		}
		f := tx.Create()
		for name, value := range map[string]string{
			"name": table.Name, "catalog": table.Catalog, "schema": table.Schema, "fullname": table.String(),
			"type": table.Type, "remarks": table.Remarks, "count": table.count,
		} {
			if value != "" || name == "remarks" && conn.Kind() == database.MySQL {
				f.Set("db.table."+name, value)
			}
		}
		tx.Report(f, flowfile.Received, pool.Target())
		tx.Send(f, flowfile.Success.Route())
	}
	return nil
}

func (c *listDatabaseTables) list(ctx context.Context, tx flowfile.Tx, conn *database.Conn) (due []countedTable, err error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return nil, err
	}
	all, err := d.Tables(ctx, conn, c.catalog)
	types := splitNames(strings.ToUpper(c.types))
	for _, table := range all {
		wanted := (len(types) == 0 || slices.Contains(types, table.Type)) && dialect.Like(cmp.Or(c.names, "%"), table.Name) &&
			(table.Schema == "" || dialect.Like(cmp.Or(c.schemas, "%"), table.Schema))
		if !wanted || !c.isDue(tx, table) {
			continue
		}
		counted := countedTable{Listed: table}
		if c.counts {
			rows, err := conn.Strings(ctx, "SELECT COUNT(*) FROM "+dialect.QuoteName(d, table.TableName))
			if err != nil {
				tx.Send(tx.Create(), flowfile.Failure.Because(fmt.Sprintf("count the rows of %s: %v", table, err)))
				continue
			}
			counted.count = rows[0][0]
		}
		due = append(due, counted)
	}
	return due, cmp.Or(err, ctx.Err())
}

func (c *listDatabaseTables) isDue(tx flowfile.Tx, table dialect.Listed) bool {
	stored, _ := tx.State().Get(table.String())
	millis, err := strconv.ParseInt(stored, 10, 64)
	return err != nil || c.refresh > 0 && tx.Now().Sub(time.UnixMilli(millis)) >= c.refresh
}

func (c *listDatabaseTables) writeRecords(f flowfile.File, tables []countedTable) error {
	var fields []record.Field
	for _, name := range []string{"tableName", "catalog", "schemaName", "fullName", "tableType", "remarks"} {
		fields = append(fields, record.Field{Name: name, Type: record.KindString.Type(), Nullable: true})
	}
	var batch record.Batch
	batch.Reset(record.NewSchema(append(fields, record.Field{Name: "rowCount", Type: record.KindLong.Type(), Nullable: true})...))
	for _, table := range tables {
		row := batch.Add()
		for i, text := range []string{table.Name, table.Catalog, table.Schema, table.String(), table.Type, table.Remarks} {
			if text != "" {
				row[i] = record.String(text)
			}
		}
		if count, err := strconv.ParseInt(table.count, 10, 64); err == nil {
			row[len(fields)] = record.Long(count)
		}
	}
	out := resultFile{file: f, format: c.writer, attributes: f}
	if err := out.begin(batch.Schema()); err != nil {
		return err
	}
	if err := out.write(&batch); err != nil {
		return err
	}
	result, err := out.finish()
	result.SetOn(f.Set)
	return err
}
