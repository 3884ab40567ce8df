package sql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

type putSQL struct {
	delivery
	statement       flowfile.Value[string]
	fragmented      bool
	fragmentTimeout time.Duration
	batchSize       int
	obtainKeys      bool
}

// PutSQL runs a statement for each FlowFile.
var PutSQL = flowfile.Define(flowfile.Spec[putSQL]{
	Type: "org.apache.nifi.processors.standard.PutSQL",
	Doc: "Runs a SQL statement for each FlowFile, exactly once. The statement is the SQL Statement property or else the content. " +
		"Each ? in it takes its value from the attributes sql.args.N.type, sql.args.N.value and sql.args.N.format.",
	Tags: []string{"sql", "database", "put", "insert", "update"},
	Differences: []string{
		"A ledger table in the target makes each statement take effect exactly once, even after a crash.",
		"A statement that the database refuses goes to failure. NiFi sends every PostgreSQL error to retry, where it can circle for ever.",
		"One bad FlowFile does not fail the unrelated ones of its batch.",
		"Fragments wait outside the queue, so back pressure cannot keep a transaction from completing. " +
			"One whose other fragments can no longer arrive fails and names those that are missing.",
		"A FlowFile without fragment.count is not part of a fragmented transaction.",
	},
	Writes: map[string]string{
		"sql.generated.key": "The key that an insert generated, if Obtain Generated Keys is true.",
		"error.message":     "Why the statement failed.",
		"error.code":        "The database's own number for the error, if it has one.",
		"error.sql.state":   "The error's SQLSTATE, if it has one.",
	},
	Properties: func(c *putSQL) []*flowfile.Property {
		return append([]*flowfile.Property{
			flowfile.Service(&c.database, "JDBC Connection Pool").Required().Doc("The database to write to."),
			flowfile.Expression(&c.statement, "SQL Statement").Alias("putsql-sql-statement").NotEmpty().Syntax("sql").
				Doc("The statement to run. If it is not set, each FlowFile's content is its statement, in UTF-8."),
			flowfile.Bool(&c.fragmented, "Support Fragmented Transactions").Default("true").
				Doc("Waits for all FlowFiles with one fragment.identifier, and runs them in one transaction in the order of fragment.index."),
			flowfile.Duration(&c.fragmentTimeout, "Transaction Timeout").
				Doc("How long to wait for the next fragment before those that have arrived go to failure."),
			flowfile.Int(&c.batchSize, "Batch Size", 1).Default("100").Doc("How many FlowFiles to take for one transaction."),
			flowfile.Bool(&c.obtainKeys, "Obtain Generated Keys").Default("false").
				Doc("Stores the key that the database generated in sql.generated.key."),
		}, c.deliveryProperties()...)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The statement is committed."),
		flowfile.Retry.Doc("The statement failed but may succeed later, as after a deadlock or a lost connection."),
		flowfile.Failure.Doc("The statement was refused and would be refused again."),
	},
	Prepare: func(c *putSQL, setup *flowfile.Setup) error {
		c.check(setup)
		warnOfTruncate(setup, "SQL Statement", c.statement.Text())
		if c.autoCommit && c.fragmented {
			setup.Refuse("Support Fragmented Transactions", errors.New("there are no transactions while Database Session AutoCommit is true"))
		}
		return nil
	},
	Batch:   putStatements,
	Resolve: func(ctx context.Context, c *putSQL, token string) (bool, error) { return c.resolve(ctx, token) },
})

func putStatements(ctx context.Context, c *putSQL, tx flowfile.Tx) error {
	work := &statementJob{putSQL: c, statements: map[flowfile.File]*statement{}}
	if failed, err := c.failOverdue(ctx, tx, work); failed || err != nil {
		return err
	}
	var pool *database.Pool
	var poolErr error
	first := true
	files := tx.TakeWhere(c.limit(c.batchSize), func(f flowfile.File) flowfile.Pick {
		its, err := c.database.Pool(f)
		if first {
			pool, poolErr, first = its, err, false
		} else if its != pool || poolErr != nil {
			return flowfile.Stop
		}
		return flowfile.Accept
	})
	if poolErr != nil {
		return c.reject(ctx, tx, work, []unit{files}, poolErr, false)
	}
	var units []unit
	for _, f := range files {
		ready, err := c.gather(tx, f)
		if err == nil {
			err = work.read(ready)
		}
		if err != nil {
			if err := c.reject(ctx, tx, work, []unit{ready}, err, false); err != nil {
				// Those ahead of it must get their turn.
				c.singles.Store(int64(len(files)))
				return err
			}
		} else if len(ready) > 0 {
			units = append(units, ready)
		}
	}
	if len(units) == 0 {
		return nil
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		tx.Yield()
		return err
	}
	work.units = units
	return c.deliver(ctx, tx, pool, conn, work, units)
}

type statement struct {
	text      string
	arguments []any
	// rows and key are the outcome of its last run.
	rows int64
	key  string
}

// A statementJob runs the statements of the FlowFiles that PutSQL took.
type statementJob struct {
	*putSQL
	units      []unit
	statements map[flowfile.File]*statement
	conn       *database.Conn
	dialect    dialect.Dialect
}

func (j *statementJob) read(files unit) error {
	for _, f := range files {
		text, err := j.statement.For(f)
		if !j.statement.IsSet() {
			text, err = readStatement(f, nil)
		}
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			return errors.New("there is no statement: it is empty")
		}
		arguments, err := database.Arguments(f)
		if err != nil {
			return err
		}
		j.statements[f] = &statement{text: text, arguments: arguments}
	}
	return nil
}

func (j *statementJob) open(_ context.Context, conn *database.Conn, d dialect.Dialect) (method, error) {
	j.conn, j.dialect = conn, d
	for f := range filesOf(j.units) {
		if dialect.MayCommit(d, j.statements[f].text) {
			return method{apart: mayCommitReason(d)}, nil
		}
	}
	// In MySQL a statement may touch a table without transactions, so none is ever run twice.
	return method{stepwise: conn.Kind() == database.MySQL}, nil
}

func mayCommitReason(d dialect.Dialect) string {
	if d.TransactionalDDL() {
		return "the SQL ends its own transaction"
	}
	return d.Name() + " can commit by itself at statements such as TRUNCATE, CREATE and CALL"
}

func (j *statementJob) write(ctx context.Context, units []unit, _ bool) error {
	for _, files := range units {
		for _, f := range files {
			if err := j.run(ctx, j.statements[f]); err != nil {
				if len(files) > 1 {
					return fmt.Errorf("fragment %s: %w", f.Get(flowfile.FragmentIndex), err)
				}
				return err
			}
		}
	}
	return nil
}

func (j *statementJob) run(ctx context.Context, s *statement) (err error) {
	if verbs := dialect.Verbs(j.dialect, s.text); len(verbs) != 1 || !changesRows(verbs[0]) {
		_, err = j.conn.Exec(ctx, s.text, s.arguments...)
	} else if j.obtainKeys {
		s.rows, s.key, err = sqlload.ExecForKey(ctx, j.conn, s.text, s.arguments)
	} else {
		s.rows, err = j.conn.Exec(ctx, s.text, s.arguments...)
	}
	return err
}

func changesRows(verb string) bool {
	return verb == "INSERT" || verb == "UPDATE" || verb == "DELETE" || verb == "REPLACE"
}

func (j *statementJob) needsCare(error) bool { return false }

func (j *statementJob) succeeded(f flowfile.File) (int64, flowfile.File, error) {
	s := j.statements[f]
	if s.key != "" {
		f.Set("sql.generated.key", s.key)
	}
	return s.rows, nil, nil
}

func (j *statementJob) failed(f flowfile.File, cause error) {
	f.Set("error.message", sqlload.Explain(cause))
	fault := dialect.Inspect(cause)
	if fault.Code != 0 {
		f.Set("error.code", strconv.Itoa(fault.Code))
	}
	if fault.SQLState != "" {
		f.Set("error.sql.state", fault.SQLState)
	}
}

func (j *statementJob) close(context.Context) error { return nil }
