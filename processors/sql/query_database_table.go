package sql

import (
	"context"
	"errors"
	"math"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

const tableRowCountAttribute = "querydbtable.row.count"

// QueryDatabaseTable writes a table's new rows as Avro.
var QueryDatabaseTable = flowfile.Define(tableQuerySpec("QueryDatabaseTable", "as Avro", func(c *tableQuery) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Bool(&c.avro.normalizeNames, "Normalize Table and Column Names").Alias("dbf-normalize", "Normalize Table/Column Names").
			Default("false").Doc("Replaces signs in column names, such as dots and colons, by underscores."),
		flowfile.Choice(&c.isolation, "Transaction Isolation Level",
			flowfile.Opt("0", "").Display("TRANSACTION_NONE"),
			flowfile.Opt("2", "READ COMMITTED").Display("TRANSACTION_READ_COMMITTED"),
			flowfile.Opt("1", "READ UNCOMMITTED").Display("TRANSACTION_READ_UNCOMMITTED"),
			flowfile.Opt("4", "REPEATABLE READ").Display("TRANSACTION_REPEATABLE_READ"),
			flowfile.Opt("8", "SERIALIZABLE").Display("TRANSACTION_SERIALIZABLE"),
		).Alias("transaction-isolation-level").Doc("The isolation of the query. SQLite is always serializable."),
	}
}))

// QueryDatabaseTableRecord writes a table's new rows through a record writer.
var QueryDatabaseTableRecord = flowfile.Define(tableQuerySpec("QueryDatabaseTableRecord", "with a record writer", func(c *tableQuery) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Service(&c.writer, "Record Writer").Alias("qdbtr-record-writer").Required().Doc("Writes the rows."),
		flowfile.JavaOnly("Normalize Table/Column Names").Alias("qdbtr-normalize").Default("false").Doc("Not needed: a field may have any name."),
	}
}))

type tableQuery struct {
	tableFetch
	customQuery, isolation                 string
	startsAtEnd, autoCommit, logicalTypes  bool
	rowsPerFile, filesPerCommit, mostFiles int
	defaultPrecision, defaultScale         int
	// writer is nil in QueryDatabaseTable.
	writer record.WriterFactory
	avro   avroFormat
}

func tableQuerySpec(name, how string, own func(*tableQuery) []*flowfile.Property) flowfile.Spec[tableQuery] {
	return flowfile.Spec[tableQuery]{
		Type: "org.apache.nifi.processors.standard." + name,
		Doc: "Reads the rows that a table has gained since the last time, and writes them " + how + ". " +
			"Without Maximum-value Columns it reads the whole table each time.",
		Tags:     []string{"sql", "select", "query", "jdbc", "database", "incremental"},
		Schedule: "1 min",
		Stateful: maximumValuesState,
		Differences: []string{
			"A row that gets the stored maximum, or that is committed late with a smaller value, is delivered once. NiFi never sees it.",
			"Rows come in the order of the first maximum-value column, and the state moves with each FlowFile that is passed on. " +
				"So Output Batch Size repeats no rows after a failure, and Maximum Number of Fragments loses none.",
			"A maximum-value column need not be among Columns to Return.",
			"When the query fails, an empty FlowFile with the cause goes to failure. NiFi only logs the error.",
			"Values are typed and spelled as by ExecuteSQL. A stored instant is in the session's time zone, not the host's.",
		},
		Writes: map[string]string{
			"tablename":                 "The table's name.",
			tableRowCountAttribute:      "The number of rows in this FlowFile.",
			"maxvalue.<column>":         "Without Output Batch Size, the greatest value seen in each maximum-value column.",
			"querydbtable.error":        "On failure, the cause.",
			flowfile.MIMEType:           "The format of the content.",
			flowfile.FragmentIdentifier: "With Max Rows Per FlowFile, the same for all FlowFiles of one query.",
			flowfile.FragmentIndex:      "Their position, counting from 0.",
			flowfile.FragmentCount:      "Their number, unless there is an Output Batch Size.",
		},
		Properties: func(c *tableQuery) []*flowfile.Property {
			return append(append(c.fetchProperties(), c.queryProperties()...), own(c)...)
		},
		Relationships: []flowfile.Relationship{flowfile.Success.Doc("The rows."), scheduledFailure()},
		Prepare: func(c *tableQuery, setup *flowfile.Setup) error {
			if c.checkInitial(setup); c.startsAtEnd && !c.maxima.IsSet() {
				setup.Refuse("Initial Load Strategy", errors.New("starting at the current maximum needs "+maximumColumnsKey))
			}
			return nil
		},
		Serial: true, PrimaryOnly: true,
		Source: func(ctx context.Context, c *tableQuery, tx flowfile.Tx) error { return c.run(ctx, tx) },
	}
}

// scheduledFailure lets a source that has no such relationship in NiFi fail its run at once.
func scheduledFailure() flowfile.Relationship {
	failure := flowfile.Failure.Doc("An empty FlowFile, when the database refuses the query.")
	failure.Optional = true
	return failure
}

func (c *tableQuery) queryProperties() []*flowfile.Property {
	count := func(field *int, key string) *flowfile.Property {
		return flowfile.Parsed(field, key, flowfile.IntBetween(0, math.MaxInt32)).Default("0").Env()
	}
	return []*flowfile.Property{
		flowfile.Text(&c.customQuery, "Custom Query").Alias("db-fetch-sql-query").Env().Syntax("sql").
			Doc("A query to read in place of the table, whose name it then bears."),
		flowfile.Choice(&c.startsAtEnd, "Initial Load Strategy",
			flowfile.Opt("Start at Beginning", false), flowfile.Opt("Start at Current Maximum Values", true),
		).Alias("initial-load-strategy").Default("Start at Beginning").Doc("Whether the rows that are there at first are delivered. An initial maximum overrides this."),
		flowfile.JavaOnly("Fetch Size").Default("0").Doc("Not needed: rows always stream."),
		flowfile.Bool(&c.autoCommit, "Set Auto Commit").Default("true").Env().Doc("If false, the query runs inside a transaction."),
		count(&c.rowsPerFile, "Max Rows Per FlowFile").Alias("qdbt-max-rows", "Max Rows Per Flow File").
			Doc("Splits the rows into FlowFiles of this many; 0 keeps them together."),
		count(&c.filesPerCommit, "Output Batch Size").Alias("qdbt-output-batch-size").
			Doc("Passes FlowFiles on when this many are ready, or more while very many rows share one maximum value; 0 waits for the last row."),
		count(&c.mostFiles, "Maximum Number of Fragments").Alias("qdbt-max-frags").
			Doc("Stops after this many FlowFiles, and goes on from there the next time; 0 for no limit."),
		flowfile.Bool(&c.logicalTypes, "Use Avro Logical Types").Alias("dbf-user-logical-types").Default("false").
			Doc("Gives decimals, dates and times types of their own. Otherwise they are text."),
		flowfile.Int(&c.defaultPrecision, "Default Decimal Precision", 1).Alias("dbf-default-precision").Default("10").Env().
			Doc("With logical types, the digits in Avro of a decimal column that declares none."),
		count(&c.defaultScale, "Default Decimal Scale").Alias("dbf-default-scale").Doc("How many of those digits follow the point."),
	}
}
