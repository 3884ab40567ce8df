package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/recordpath"
	"github.com/millrace/millrace/internal/sqlload"
)

// Statement types that are not themselves operations.
const (
	typeFromAttribute = "Use statement.type Attribute"
	typeFromPath      = "Use Record Path"
	typeSQL           = "SQL"
)

// The bounds of the FlowFiles that share one transaction.
const (
	sharedFiles = 16384
	sharedBytes = 8 << 20
)

type putDatabaseRecord struct {
	id string
	delivery
	halfWritten        halfWritten
	reader             record.ReaderFactory
	statementType      string
	typePath, dataPath *recordpath.Path
	preSQL, postSQL    flowfile.Value[string]

	catalog, schema, table flowfile.Value[string]
	exactTable             bool
	updateKeys, deleteKeys flowfile.Value[string]
	sqlField               flowfile.Value[string]
	multipleStatements     bool

	nameTranslation
	matching        sqlload.Matching
	unmatchedColumn string

	binaryFormat flowfile.Value[sqlload.BinaryFormat]
	policy       sqlload.Policy
	setsAside    bool
	batchSize    flowfile.Value[int]
	timeout      time.Duration
}

var rejected = flowfile.Relationship{
	Name: "rejected", Fails: true, Optional: true,
	Description: "The rows that were set aside, as JSON lines with the members row, reason and record.",
}

// PutDatabaseRecord writes each FlowFile's records to a table.
var PutDatabaseRecord = flowfile.Define(flowfile.Spec[putDatabaseRecord]{
	Type: "org.apache.nifi.processors.standard.PutDatabaseRecord",
	Doc: "Inserts, updates, upserts or deletes a row for each record, exactly once. All the rows of a FlowFile are written or none is. " +
		"A value that its column would round, cut or wrap refuses its row.",
	Tags: []string{"sql", "database", "record", "put", "insert", "update", "upsert", "delete"},
	Differences: []string{
		"A ledger table in the target makes each FlowFile load exactly once, even after a crash.",
		"A value that its column would round, cut or wrap refuses the row by number, column and value. " +
			"Excess Precision, Zero Dates, NUL Characters and NaN and Infinity choose otherwise.",
		"With one concurrent task, PostgreSQL tables that have no foreign keys, triggers or rules are filled side by side, and still committed in order.",
		"The table's definition is read for every load, so a column added meanwhile is filled instead of dropped.",
		"The dialect follows the connection and names are always quoted as the catalogue spells them, " +
			"so Database Type and Quote Column Identifiers have no effect.",
		"A database that cannot be reached sends the FlowFile to retry, not to failure.",
		"A captured change, which has the attribute cdc.sequence.id, waits at the head of its queue instead of going to retry, so that none overtakes it.",
		"An update or delete whose key has no field is refused. NiFi can leave the key out of the WHERE clause.",
		"With Database Session AutoCommit the rows of a FlowFile are still written all or not at all.",
		"MySQL loads run in strict mode, an auto-increment column keeps a 0, and INSERT_IGNORE ignores only duplicate keys.",
	},
	Writes: map[string]string{
		errorAttribute:    "Why the FlowFile went to failure or retry.",
		changedAttribute:  "How many values were rounded, replaced or made NULL, if any were.",
		rejectedAttribute: "How many rows were set aside, if any were.",
		writtenAttribute:  "After a failure in Hive, Spark or Impala: how many rows stay in the table, and a digest of the table's name and the content.",
	},
	Overlaps: true,
	Properties: func(c *putDatabaseRecord) []*flowfile.Property {
		all := append(c.sourceProperties(), c.tableProperties()...)
		return append(append(all, c.valueProperties()...), c.deliveryProperties()...)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The rows are committed."),
		flowfile.Retry.Doc("It was not written, but may succeed later, as after a deadlock or a lost connection."),
		flowfile.Failure.Doc("It was not written, and the same FlowFile would be refused again."),
	},
	Prepare: func(c *putDatabaseRecord, setup *flowfile.Setup) error {
		c.id = setup.ID
		c.check(setup)
		warnOfTruncate(setup, "Pre-Processing SQL", c.preSQL.Text())
		if c.setsAside {
			setup.AddRelationship(rejected)
		}
		c.matching.Normalize = c.normalizer()
		return nil
	},
	Batch: putRecords,
	Resolve: func(ctx context.Context, c *putDatabaseRecord, token string) (bool, error) {
		return c.resolve(ctx, token)
	},
})

func (c *putDatabaseRecord) sourceProperties() []*flowfile.Property {
	const statementType = "Statement Type"
	return []*flowfile.Property{
		flowfile.Service(&c.reader, "Record Reader").Alias("put-db-record-record-reader").Required().Doc("Reads the records."),
		flowfile.Service(&c.database, "Database Connection Pooling Service").Alias("put-db-record-dcbp-service").Required().
			Doc("The database to write to."),
		flowfile.JavaOnly("Database Type").Alias("db-type").Default("Generic").Doc("The dialect follows the connection."),
		flowfile.JavaOnly("Database Dialect Service").Doc("The dialect follows the connection."),
		flowfile.OneOf(&c.statementType, statementType, "UPDATE", "INSERT", "UPSERT", "INSERT_IGNORE", "DELETE", typeFromAttribute, typeFromPath).
			Alias("put-db-record-statement-type").Required().
			Doc("What to do with each record. The attribute statement.type may also say SQL, to run the statement in a field."),
		flowfile.Parsed(&c.typePath, "Statement Type Record Path", recordpath.Compile).Required().DependsOn(statementType, typeFromPath).
			Doc("The field that says INSERT, UPDATE, UPSERT or DELETE for each record, or Debezium's c, r, u or d."),
		flowfile.Parsed(&c.dataPath, "Data Record Path", recordpath.Compile).Doc("The nested records to write in place of the whole record."),
		flowfile.Expression(&c.preSQL, "Pre-Processing SQL").Syntax("sql").
			Doc(`Statements to run before each FlowFile's rows, in the same transaction. Separate them with ; and write \; for a semicolon inside one.`),
		flowfile.Expression(&c.postSQL, "Post-Processing SQL").Syntax("sql").Doc("Like Pre-Processing SQL, after the rows."),
		flowfile.Expression(&c.updateKeys, "Update Keys").Alias("put-db-record-update-keys").
			DependsOn(statementType, "UPDATE", "UPSERT", "INSERT_IGNORE", typeFromAttribute, typeFromPath).
			Doc("The columns that identify a row to update, separated by commas. By default the primary key does."),
		flowfile.Expression(&c.deleteKeys, "Delete Keys").DependsOn(statementType, "DELETE", typeFromAttribute, typeFromPath).
			Doc("The columns that identify the rows to delete, separated by commas. By default all the fields do."),
		flowfile.Expression(&c.sqlField, "Field Containing SQL").Alias("put-db-record-field-containing-sql").
			DependsOn(statementType, typeFromAttribute, typeFromPath).Doc("The field to run when statement.type is SQL."),
		flowfile.Bool(&c.multipleStatements, "Allow Multiple SQL Statements").Alias("put-db-record-allow-multiple-statements").Default("false").
			DependsOn(statementType, typeFromAttribute, typeFromPath).Doc("Splits that field into statements at each semicolon."),
	}
}

func (c *putDatabaseRecord) tableProperties() []*flowfile.Property {
	return slices.Concat([]*flowfile.Property{
		flowfile.Expression(&c.catalog, "Database Name").Alias("put-db-record-catalog-name", "Catalog Name").
			Doc("The table's database, if it is not that of the connection."),
		flowfile.Expression(&c.schema, "Schema Name").Alias("put-db-record-schema-name").Doc("The table's schema, if it is not the default one."),
		flowfile.Expression(&c.table, "Table Name").Alias("put-db-record-table-name").Required().Doc("The table or view to write to."),
		flowfile.Bool(&c.exactTable, "Quote Table Identifiers").Alias("put-db-record-quoted-table-identifiers").Default("false").
			Doc("Takes the table's name letter for letter. Otherwise it is first read as SQL would read it."),
		flowfile.JavaOnly("Quote Column Identifiers").Alias("put-db-record-quoted-identifiers").Default("false").Doc("Columns are always quoted."),
		flowfile.JavaOnly("Table Schema Cache Size").Alias("table-schema-cache-size").Default("100").Doc("Definitions are not cached."),
	}, c.translationProperties("put-db-record-translate-field-names"), []*flowfile.Property{
		flowfile.Choice(&c.matching.RefuseUnmatchedFields, "Unmatched Field Behavior",
			flowfile.Opt("Ignore Unmatched Fields", false), flowfile.Opt("Fail on Unmatched Fields", true),
		).Alias("put-db-record-unmatched-field-behavior").Default("Ignore Unmatched Fields").Doc("What to do with a field that has no column."),
		flowfile.OneOf(&c.unmatchedColumn, "Unmatched Column Behavior", ignoreColumns, warnOnColumns, failOnColumns).
			Alias("put-db-record-unmatched-column-behavior").Default(failOnColumns).
			Doc("What to do when no field matches a column that is NOT NULL and has no default."),
		flowfile.PerFile(&c.batchSize, "Maximum Batch Size", flowfile.IntBetween(0, 1<<31-1)).Alias("put-db-record-max-batch-size").Default("1000").
			Doc("The most rows in one statement other than COPY; with 0, only their size limits them. The transaction stays whole."),
		flowfile.Duration(&c.timeout, "Max Wait Time").Alias("put-db-record-query-timeout").Default("0 seconds").Env().
			Doc("How long one statement may take; 0 means no limit."),
	})
}

func (c *putDatabaseRecord) valueProperties() []*flowfile.Property {
	return slices.Concat([]*flowfile.Property{
		flowfile.PerFile(&c.binaryFormat, "Binary String Format", parseBinaryFormat).Alias("put-db-record-binary-format").Default("UTF-8").
			Doc("How text spells the bytes of a binary column: UTF-8, Hexadecimal or Base64."),
	}, c.policy.Properties(), []*flowfile.Property{
		flowfile.Choice(&c.setsAside, "Refused Rows", flowfile.Opt("Fail the FlowFile", false), flowfile.Opt("Set Aside", true)).Default("Fail the FlowFile").
			Doc(fmt.Sprintf("Set Aside loads the other rows and sends the refused ones, up to %d a FlowFile, to the relationship rejected.", mostSetAside)),
	})
}

const (
	ignoreColumns = "Ignore Unmatched Columns"
	warnOnColumns = "Warn on Unmatched Columns"
	failOnColumns = "Fail on Unmatched Columns"
)

func parseBinaryFormat(text string) (sqlload.BinaryFormat, error) {
	for format, name := range [...]string{sqlload.UTF8: "UTF-8", sqlload.Hexadecimal: "Hexadecimal", sqlload.Base64: "Base64"} {
		if strings.EqualFold(text, name) {
			return sqlload.BinaryFormat(format), nil
		}
	}
	return 0, fmt.Errorf("%q is not UTF-8, Hexadecimal or Base64", text)
}

// A destination is all that the properties say for one FlowFile. Consecutive FlowFiles with the same one share a transaction.
type destination struct {
	pool                   *database.Pool
	statementType          string
	catalog, schema, table string
	updateKeys, deleteKeys string
	sqlField               string
	preSQL, postSQL        string
	binaryFormat           sqlload.BinaryFormat
	batchSize              int
}

func (c *putDatabaseRecord) destinationOf(f flowfile.File) (to destination, err error) {
	text := func(property *flowfile.Value[string]) (value string) {
		if err == nil {
			value, err = property.For(f)
		}
		return value
	}
	to = destination{
		statementType: c.statementType, catalog: text(&c.catalog), schema: text(&c.schema), table: text(&c.table),
		updateKeys: text(&c.updateKeys), deleteKeys: text(&c.deleteKeys), sqlField: text(&c.sqlField),
		preSQL: strings.TrimSpace(text(&c.preSQL)), postSQL: strings.TrimSpace(text(&c.postSQL)),
	}
	if err == nil {
		to.binaryFormat, err = c.binaryFormat.For(f)
	}
	if err == nil {
		to.batchSize, err = c.batchSize.For(f)
	}
	if err == nil {
		to.pool, err = c.database.Pool(f)
	}
	if c.statementType == typeFromAttribute {
		to.statementType = strings.ToUpper(strings.TrimSpace(f.Get("statement.type")))
		if _, known := operationNamed(to.statementType); !known && to.statementType != typeSQL {
			return to, fmt.Errorf("statement.type is %q, and must be INSERT, UPDATE, UPSERT, INSERT_IGNORE, DELETE or SQL", f.Get("statement.type"))
		}
	}
	if err == nil && to.table == "" && to.statementType != typeSQL {
		err = errors.New("Table Name is empty for this FlowFile") //nolint:staticcheck // It begins with a property's name.
	}
	return to, err
}

func putRecords(ctx context.Context, c *putDatabaseRecord, tx flowfile.Tx) error {
	work := &recordJob{putDatabaseRecord: c, tx: tx}
	var invalid error
	size := int64(-1)
	files := tx.TakeWhere(c.limit(sharedFiles), func(f flowfile.File) flowfile.Pick {
		if size < 0 {
			work.to, invalid = c.destinationOf(f)
			size = f.Size()
			return flowfile.Accept
		}
		if size += f.Size(); size > sharedBytes || invalid != nil || work.to.preSQL != "" || work.to.postSQL != "" {
			return flowfile.Stop
		}
		if to, err := c.destinationOf(f); err != nil || to != work.to {
			return flowfile.Stop
		}
		return flowfile.Accept
	})
	if len(files) == 0 {
		return nil
	}
	c.halfWritten.restore(files)
	units := make([]unit, len(files))
	for i := range files {
		units[i] = files[i : i+1]
	}
	if invalid != nil {
		return c.reject(ctx, tx, work, units, invalid, false)
	}
	conn, err := work.to.pool.Acquire(ctx)
	if err != nil {
		return c.reject(ctx, tx, work, units, err, true)
	}
	work.outcomes = make(map[flowfile.File]loadOutcome, len(files))
	return c.deliver(ctx, tx, work.to.pool, conn, work, units)
}
