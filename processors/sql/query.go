package sql

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/database"
)

// The attributes that ExecuteSQL and ExecuteSQLRecord write.
const (
	rowCountAttribute      = "executesql.row.count"
	durationAttribute      = "executesql.query.duration"
	executionTimeAttribute = "executesql.query.executiontime"
	fetchTimeAttribute     = "executesql.query.fetchtime"
	resultIndexAttribute   = "executesql.resultset.index"
	queryErrorAttribute    = "executesql.error.message"
	inputUUIDAttribute     = "input.flowfile.uuid"
)

const queryKey = "SQL Query"

// query is what ExecuteSQL and ExecuteSQLRecord have in common.
type query struct {
	database                       database.Service
	statement, before, after       flowfile.Value[string]
	timeout                        flowfile.Value[time.Duration]
	rowsPerFile, filesPerCommit    flowfile.Value[int]
	defaultPrecision, defaultScale flowfile.Value[int]
	logicalTypes, autoCommit       bool
	arguments                      []flowfile.Named[string]

	format           record.WriterFactory
	usesRecordWriter bool
	keepContent      bool

	// These are for SelectHiveQL.
	charset        *charset.Charset
	argumentPrefix string
	bareNames      bool
	relabel        func(f flowfile.File, index int)
}

func (q *query) properties() []*flowfile.Property {
	count := func(field *flowfile.Value[int], key string, least int, fallback string) *flowfile.Property {
		return flowfile.PerFile(field, key, flowfile.IntBetween(least, math.MaxInt32)).Default(fallback).Required()
	}
	return []*flowfile.Property{
		flowfile.Service(&q.database, "Database Connection Pooling Service").Required().Doc("The database to ask."),
		flowfile.Expression(&q.before, "SQL Pre-Query").Alias("sql-pre-query").Syntax("sql").
			Doc(`Statements to run first on the same connection, with semicolons between them. Write \; for a semicolon inside one.`),
		flowfile.Expression(&q.statement, queryKey).Alias("SQL select query").NotEmpty().Syntax("sql").
			Doc("The statement, with a ? for each sql.args argument. If unset, the incoming FlowFile's content is the statement. " +
				"An expression is pasted in as it is, so pass untrusted values as arguments."),
		flowfile.Expression(&q.after, "SQL Post-Query").Alias("sql-post-query").Syntax("sql").
			Doc("Statements to run once the result has been read, written like those of SQL Pre-Query."),
		flowfile.PerFile(&q.timeout, "Max Wait Time", flowfile.ParseDuration).Default("0 seconds").Required().
			Doc("How long the statement and the reading of its result may take; 0 for no limit. Waiting for room downstream does not count."),
		flowfile.Bool(&q.logicalTypes, "Use Avro Logical Types").Alias("dbf-user-logical-types").Default("false").Required().
			Doc("Gives decimals, dates and times types of their own. Otherwise they are text."),
		count(&q.defaultPrecision, "Default Decimal Precision", 1, "10").Alias("dbf-default-precision").
			Doc("With logical types, the digits in Avro of a decimal column that declares none. A value that does not fit is written as text."),
		count(&q.defaultScale, "Default Decimal Scale", 0, "0").Alias("dbf-default-scale").Doc("How many of those digits follow the point."),
		count(&q.rowsPerFile, "Max Rows Per FlowFile", 0, "0").Alias("esql-max-rows", "Max Rows Per Flow File").
			Doc("Splits a result into FlowFiles of this many rows; 0 keeps it whole."),
		count(&q.filesPerCommit, "Output Batch Size", 0, "0").Alias("esql-output-batch-size").
			Doc("Passes FlowFiles on whenever this many are ready, without fragment.count; 0 passes them on once the whole result has been read."),
		flowfile.JavaOnly("Fetch Size").Alias("esql-fetch-size").Default("0").Doc("Not needed: rows always stream."),
		flowfile.Bool(&q.autoCommit, "Set Auto Commit").Alias("esql-auto-commit").Default("true").Required().
			Doc("If false, the pre-query, the query and the post-query form one transaction."),
		flowfile.Dynamic(&q.arguments, "sql.args.N.type, .value or .format", flowfile.Text).
			Doc("Describes argument N, counting from 1, unless the FlowFile has an attribute of that name."),
	}
}

func (q *query) prepare(setup *flowfile.Setup) error {
	if !q.statement.IsSet() && !setup.HasInput {
		setup.Refuse(queryKey, errors.New("it is required when no connection brings a statement in"))
	}
	warnOfTruncate(setup, "SQL Pre-Query", q.before.Text())
	warnOfTruncate(setup, queryKey, q.statement.Text())
	for _, argument := range q.arguments {
		if !strings.HasPrefix(argument.Name, "sql.args.") {
			setup.Warn(argument.Name, "it has no effect: only user-defined properties named sql.args.N.type, .value or .format are read")
		}
	}
	return nil
}

func queryRelationships() []flowfile.Relationship {
	return []flowfile.Relationship{
		flowfile.Success.Doc("The rows."),
		flowfile.Failure.Doc("The input of a statement that failed."),
	}
}

// queryAttributes documents the shared attributes, and further pairs of name and meaning.
func queryAttributes(more ...string) map[string]string {
	attributes := map[string]string{
		rowCountAttribute:           "The number of rows in this FlowFile.",
		executionTimeAttribute:      "Milliseconds until the result began.",
		fetchTimeAttribute:          "Milliseconds spent reading this FlowFile's rows.",
		durationAttribute:           "The sum of execution time and fetch time.",
		resultIndexAttribute:        "Which of the statement's results this is, counting from 0.",
		queryErrorAttribute:         "On failure, the cause.",
		inputUUIDAttribute:          "The uuid of the incoming FlowFile.",
		flowfile.MIMEType:           "The format of the content.",
		flowfile.FragmentIdentifier: "With Max Rows Per FlowFile, the same for all FlowFiles of one execution.",
		flowfile.FragmentIndex:      "With Max Rows Per FlowFile, the position among them, counting from 0.",
		flowfile.FragmentCount:      "With Max Rows Per FlowFile and no Output Batch Size, how many there are.",
	}
	for i := 0; i < len(more); i += 2 {
		attributes[more[i]] = more[i+1]
	}
	return attributes
}

func queryDifferences() []string {
	return []string{
		"MySQL's TINYINT(1) and YEAR are numbers, where NiFi makes them a boolean and a date. BIT(2) and wider are bytes.",
		"PostgreSQL's arrays are arrays of their elements' type, money is a decimal, and an interval is spelled as the server spells it.",
		"As text, an instant (timestamptz, or MySQL's TIMESTAMP) is in UTC and ends in +00:00. NiFi gives the host's clock reading without an offset.",
		"A value that its column's logical type cannot hold, such as a zero date, TIME '25:00:00', NaN or a decimal with more digits than the default, " +
			"is written as text, and that column's type becomes a union with string. NiFi fails or rounds.",
		"With Max Rows Per FlowFile and Output Batch Size, a fragment.count inherited from the input is removed, since it describes another set.",
		"When it runs on a schedule and the statement fails, an empty FlowFile with the cause goes to failure. NiFi only logs the error.",
		"When the database cannot be reached and failure leads nowhere, the input waits for it instead of being dropped.",
		"A sql.args value that Java would change to fit, such as \"yes\" as a boolean or a letter outside ASCII as ascii bytes, is refused.",
	}
}

// splitStatements cuts a script at each semicolon that no backslash precedes.
func splitStatements(script string) []string {
	var statements []string
	var current strings.Builder
	for part := range strings.SplitSeq(script+" ", ";") {
		if unescaped, continues := strings.CutSuffix(part, `\`); continues {
			current.WriteString(unescaped + ";")
			continue
		}
		if statement := strings.TrimSpace(current.String() + part); statement != "" {
			statements = append(statements, statement)
		}
		current.Reset()
	}
	return statements
}
