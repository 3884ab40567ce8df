package sink

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

const ignoreColumns, warnOnColumns, failOnColumns = "Ignore Unmatched Columns", "Warn on Unmatched Columns", "Fail on Unmatched Columns"

type table struct {
	pools                 database.Service
	catalog, schema, name flowfile.Value[string]
	translates            bool
	unmatchedColumn       string
	options               sqlload.Options

	log    *slog.Logger
	warned sync.Map
}

// Database inserts records into a table.
var Database = flowfile.DefineService(flowfile.ServiceSpec[table]{
	Type: "org.apache.nifi.record.sink.db.DatabaseRecordSink",
	Doc:  "Inserts a FlowFile's records into a table, in one transaction if the table has transactions.",
	Tags: []string{"record", "sink", "database", "sql"},
	Differences: []string{
		"A value that its column would round, cut or wrap refuses the FlowFile. Excess Precision and the properties after it are additions.",
		"A FlowFile without records succeeds. NiFi fails it if the table has a required column.",
		"Expressions in the table's name see the FlowFile's attributes.",
	},
	Outside: true,
	Properties: func(c *table) []*flowfile.Property {
		const old = "db-record-sink-"
		return append([]*flowfile.Property{
			flowfile.Service(&c.pools, "Database Connection Pooling Service").Alias(old + "dcbp-service").Required().Doc("The database."),
			flowfile.Expression(&c.catalog, "Catalog Name").Alias(old + "catalog-name").Doc("The table's database, if not the connection's."),
			flowfile.Expression(&c.schema, "Schema Name").Alias(old + "schema-name").Doc("The table's schema, if not the default."),
			flowfile.Expression(&c.name, "Table Name").Alias(old + "table-name").Required().Doc("The table."),
			flowfile.Bool(&c.translates, "Translate Field Names").Alias(old + "translate-field-names").Default("true").
				Doc("Lets a field match a column that differs in case and underscores."),
			flowfile.Choice(&c.options.Matching.RefuseUnmatchedFields, "Unmatched Field Behavior",
				flowfile.Opt("Ignore Unmatched Fields", false), flowfile.Opt("Fail on Unmatched Fields", true),
			).Alias(old + "unmatched-field-behavior").Default("Ignore Unmatched Fields").Doc("For a field without a column."),
			flowfile.OneOf(&c.unmatchedColumn, "Unmatched Column Behavior", ignoreColumns, warnOnColumns, failOnColumns).
				Alias(old + "unmatched-column-behavior").Default(failOnColumns).Doc("For a required column without a field."),
			flowfile.JavaOnly("Quote Column Identifiers").Alias(old + "quoted-identifiers").Default("false").Doc("Columns are always quoted."),
			flowfile.Bool(&c.options.Table.Exact, "Quote Table Identifiers").Alias(old + "quoted-table-identifiers").Default("false").
				Doc("Takes the table's name letter for letter."),
			flowfile.Duration(&c.options.Timeout, "Max Wait Time").Alias(old + "query-timeout").Default("0 seconds").Env().
				Doc("How long one statement may take; 0 means no limit."),
		}, c.options.Policy.Properties()...)
	},
	Prepare: func(c *table, _ *flowfile.Setup) error {
		if c.translates {
			c.options.Matching.Normalize = func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "_", "")) }
		}
		if c.unmatchedColumn != failOnColumns {
			c.options.Matching.UnmatchedColumn = c.tolerate
		}
		return nil
	},
	Start: func(_ context.Context, c *table, host flowfile.Host) error {
		c.log = host.Log()
		return nil
	},
})

func (c *table) tolerate(problem error) error {
	if c.unmatchedColumn == warnOnColumns {
		if _, again := c.warned.LoadOrStore(problem.Error(), true); !again {
			c.log.Warn(problem.Error())
		}
	}
	return nil
}

// Send implements RecordSinkService.
func (c *table) Send(ctx context.Context, f flowfile.File, readers record.ReaderFactory) (Delivery, error) {
	options := c.options
	var catalogErr, schemaErr, nameErr error
	options.Table.Catalog, catalogErr = c.catalog.For(f)
	options.Table.Schema, schemaErr = c.schema.For(f)
	options.Table.Name, nameErr = c.name.For(f)
	pool, err := c.pools.Pool(f)
	if err = errors.Join(catalogErr, schemaErr, nameErr, err); err != nil {
		return Delivery{}, err
	}
	reader, err := readers.NewReader(f)
	if err != nil {
		return Delivery{}, err
	}
	defer reader.Close()
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return Delivery{}, Temporary{err}
	}
	defer conn.Release()
	count, err := insert(ctx, conn, options, reader)
	return Delivery{Count: count, URI: pool.Target()}, err
}

func insert(ctx context.Context, conn *database.Conn, options sqlload.Options, reader record.Reader) (count int64, err error) {
	loader, err := sqlload.Open(ctx, conn, options)
	if err != nil {
		return 0, classify(conn, err)
	}
	defer func() {
		loader.Restart(nil) // Waits for rows that are on their way.
		if err = classify(conn, err); err != nil {
			_ = conn.Rollback(ctx) // It fails only where no transaction is left.
		}
		if loader.Close(ctx) != nil {
			conn.Discard()
		}
	}()
	if err := conn.Begin(ctx); err != nil {
		return 0, err
	}
	err = record.Each(reader, func(batch *record.Batch) (err error) {
		for i := 0; i < batch.Len() && err == nil; i++ {
			count++
			err = loader.Write(ctx, dialect.Insert, batch.Schema(), batch.Row(i), count)
		}
		return err
	})
	if err == nil {
		err = loader.Finish(ctx)
	}
	if err == nil {
		err = conn.Commit(ctx)
	}
	return count, err
}

func classify(conn *database.Conn, err error) error {
	if err != nil && sqlload.IsTransient(conn, err) {
		return Temporary{err}
	}
	return err
}
