package sql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/sqlload"
)

const (
	hivePackage        = "org.apache.nifi.processors.hive."
	noTableAttributes  = "Statements are not parsed, so query.input.tables and query.output.tables are not set."
	hiveArgumentPrefix = "hiveql.args."
)

type putHiveQL struct {
	database          database.Service
	timeout           flowfile.Value[time.Duration]
	charset           *charset.Charset
	delimiter         string
	rollbackOnFailure bool
}

// PutHiveQL runs the statements in each FlowFile, outside any transaction.
var PutHiveQL = flowfile.Define(flowfile.Spec[putHiveQL]{
	Type:    hivePackage + "PutHive3QL",
	Aliases: []string{hivePackage + "PutHiveQL", hivePackage + "PutHive_1_1QL"},
	Doc: "Runs the statements in a FlowFile's content on Hive, Spark or Impala, at least once. " +
		"Each ? takes its value from the attributes hiveql.args.N.type and hiveql.args.N.value, counting through all the statements.",
	Tags:        []string{"hive", "sql", "put", "insert"},
	Differences: []string{"A delimiter or a ? inside quotes or a comment is left alone.", noTableAttributes},
	Properties: func(c *putHiveQL) []*flowfile.Property {
		return append(hiveProperties(&c.database, &c.timeout, &c.charset),
			flowfile.JavaOnly("hive-batch-size").Display("Batch Size").Default("100").Doc("Not needed: each statement takes effect by itself."),
			flowfile.Text(&c.delimiter, "statement-delimiter").Display("Statement Delimiter").Default(";").Required().Doc("What stands between statements."),
			flowfile.Bool(&c.rollbackOnFailure, "rollback-on-failure").Display("Rollback On Failure").Default("false").
				Doc("Leaves a FlowFile that fails at the head of its queue and tries it again. The statements that had succeeded are not undone, and run again."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("Every statement succeeded."),
		flowfile.Retry.Doc("A statement failed but may succeed later, as after a lost connection."),
		flowfile.Failure.Doc("A statement was refused and would be refused again."),
	},
	Each:   putHiveScript,
	Effect: true,
})

func hiveProperties(pool *database.Service, timeout *flowfile.Value[time.Duration], encoding **charset.Charset) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Service(pool, "hive3-dbcp-service").Display("Hive Database Connection Pooling Service").Required().Doc("The server to run statements on."),
		flowfile.PerFile(timeout, "hive3-query-timeout", func(text string) (time.Duration, error) {
			seconds, err := flowfile.IntBetween(0, math.MaxInt32)(text)
			return time.Duration(seconds) * time.Second, err
		}).Display("Query timeout").Default("0").Required().Doc("How many seconds a statement may take; 0 for no limit."),
		flowfile.Parsed(encoding, "hive3-charset", charset.Lookup).Alias("hive-charset").Display("Character Set").Default("UTF-8").Required().
			Doc("The encoding of statements in a FlowFile's content."),
	}
}

func putHiveScript(ctx context.Context, c *putHiveQL, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
	pool, poolErr := c.database.Pool(f)
	timeout, timeoutErr := c.timeout.For(f)
	statements, err := c.read(f)
	if err := errors.Join(poolErr, timeoutErr, err); err != nil {
		return c.refuse(ctx, tx, flowfile.Failure, err)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		tx.Yield()
		return flowfile.Route{}, err
	}
	defer conn.Release()
	for i, s := range statements {
		err := sqlload.Within(ctx, timeout, func(ctx context.Context) error {
			_, err := conn.Exec(ctx, s.text, s.arguments...)
			return err
		})
		if err != nil {
			to := flowfile.Failure
			if sqlload.IsTransient(conn, err) {
				to = flowfile.Retry
				tx.Penalize(f)
			}
			return c.refuse(ctx, tx, to, fmt.Errorf("statement %d: %w", i+1, err))
		}
	}
	tx.Count(atLeastOnceCounter, 1)
	tx.Report(f, flowfile.Sent, pool.Target())
	return flowfile.Success.Route(), nil
}

func (c *putHiveQL) refuse(ctx context.Context, tx flowfile.Tx, to flowfile.Relationship, cause error) (flowfile.Route, error) {
	if c.rollbackOnFailure || ctx.Err() != nil || errors.Is(cause, flowfile.ErrStorage) {
		tx.Yield()
		return flowfile.Route{}, cause
	}
	return to.Because(cause.Error()), nil
}

// read cuts the content into statements, and deals the arguments out among them.
func (c *putHiveQL) read(f flowfile.File) (statements []statement, err error) {
	script, err := readStatement(f, c.charset)
	if err != nil {
		return nil, err
	}
	arguments, err := database.Arguments(argumentSource{attributes: f, prefix: hiveArgumentPrefix})
	if err != nil {
		return nil, err
	}
	start, marks, blank := 0, 0, true
	for at := 0; at <= len(script); {
		if at < len(script) && !strings.HasPrefix(script[at:], c.delimiter) {
			token := script[at : at+database.Syntax{BackslashEscapes: true}.TokenLength(script[at:])]
			if token == "?" {
				marks++
			}
			blank = blank && (strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*"))
			at += len(token)
			continue
		}
		if marks > len(arguments) {
			return nil, fmt.Errorf("statement %d has a ? for which no %sN.type is left", len(statements)+1, hiveArgumentPrefix)
		}
		if !blank {
			statements = append(statements, statement{text: strings.TrimSpace(script[start:at]), arguments: arguments[:marks]})
		}
		at += max(len(c.delimiter), 1)
		start, arguments, marks, blank = at, arguments[marks:], 0, true
	}
	return statements, nil
}
