package sql

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// execution is one run of a query, for one input or for none.
type execution struct {
	*query
	trigger
	attributes record.Attributes
	request    request
	pool       *database.Pool

	limit         *timeLimit
	executionTime time.Duration
	fragmentID    string
	// results and files count what has begun, and unsent is what has not been passed on.
	results, files int
	unsent         []flowfile.File
	unsentRows     int64
	passedOn       bool
}

// request holds the properties as they are for one FlowFile.
type request struct {
	statement, before, after    string
	arguments                   []any
	timeout                     time.Duration
	rowsPerFile, filesPerCommit int
	reading                     database.Reading
}

func (q *query) runAlone(ctx context.Context, tx flowfile.Tx) error {
	e := execution{query: q, trigger: trigger{tx: tx, errorAttribute: queryErrorAttribute}, attributes: noAttributes{}}
	return e.run(ctx)
}

// runForInput takes one input only, so that a table moves on as soon as it is read and other tasks get the next.
func (q *query) runForInput(ctx context.Context, tx flowfile.Tx) error {
	inputs := tx.Take(1)
	if len(inputs) == 0 {
		return nil
	}
	e := execution{query: q, trigger: trigger{tx: tx, input: inputs[0], errorAttribute: queryErrorAttribute}, attributes: inputs[0]}
	return e.run(ctx)
}

func (e *execution) run(ctx context.Context) error {
	if err := e.evaluate(); err != nil {
		return e.fail(ctx, err)
	}
	conn, err := e.pool.Acquire(ctx)
	if err != nil {
		return e.unreachable(ctx, err)
	}
	defer conn.Release()
	if e.input != nil && e.request.mayWrite() {
		if err := e.tx.Sync(ctx); err != nil {
			return err
		}
	}
	if err := e.converse(ctx, conn); err != nil {
		return e.fail(ctx, err)
	}
	return e.finish(ctx)
}

// mayConnectLater tells a server that is away from one that refuses the login or lacks the database.
func mayConnectLater(err error) bool {
	fault := dialect.Inspect(err)
	return fault.Transient && !strings.HasPrefix(fault.SQLState, "28") && fault.SQLState != "3D000"
}

func (e *execution) evaluate() error {
	r, f := &e.request, e.attributes
	var precision, scale int
	var errs [10]error
	r.statement, errs[0] = e.statementFor()
	r.before, errs[1] = e.before.For(f)
	r.after, errs[2] = e.after.For(f)
	r.timeout, errs[3] = e.timeout.For(f)
	r.rowsPerFile, errs[4] = e.rowsPerFile.For(f)
	r.filesPerCommit, errs[5] = e.filesPerCommit.For(f)
	precision, errs[6] = e.defaultPrecision.For(f)
	scale, errs[7] = e.defaultScale.For(f)
	r.arguments, errs[8] = database.Arguments(argumentSource{f, e.arguments, e.argumentPrefix})
	e.pool, errs[9] = e.database.Pool(f)
	err := errors.Join(errs[:]...)

	r.reading = database.Reading{Typed: e.logicalTypes, BareNames: e.bareNames}
	if err == nil && e.usesRecordWriter {
		r.reading.Stable, err = writesText(e.format, f)
	}
	if !r.reading.Stable {
		r.reading.OpenDecimal = record.DecimalOf(max(precision, scale), scale)
	}
	return err
}

func (e *execution) statementFor() (statement string, err error) {
	if e.statement.IsSet() || e.input == nil {
		statement, err = e.statement.For(e.attributes)
	} else {
		statement, err = readStatement(e.input, e.charset)
	}
	if err == nil && strings.TrimSpace(statement) == "" {
		err = errors.New("the statement is empty")
	}
	return statement, err
}

// readStatement takes a nil encoding for UTF-8.
func readStatement(f flowfile.File, encoding *charset.Charset) (string, error) {
	content, err := f.Bytes()
	if err == nil && encoding != nil {
		content, err = encoding.Decode(content)
	}
	return strings.TrimPrefix(string(content), "\ufeff"), err
}

// mayWrite errs on the side of yes, which costs one wait for the disk.
func (r *request) mayWrite() bool {
	const verb = "SELECT"
	statement := strings.Trim(r.statement, "; \t\r\n")
	selects := len(statement) > len(verb) && strings.EqualFold(statement[:len(verb)], verb)
	return !selects || strings.Contains(statement, ";") || r.before != "" || r.after != ""
}

// converse does all that needs the connection.
func (e *execution) converse(ctx context.Context, conn *database.Conn) error {
	if !e.autoCommit {
		if err := conn.Begin(ctx); err != nil {
			return err
		}
	}
	if err := runScript(ctx, conn, "SQL Pre-Query", e.request.before); err != nil {
		return err
	}
	if err := e.readResults(ctx, conn); err != nil {
		return err
	}
	if err := runScript(ctx, conn, "SQL Post-Query", e.request.after); err != nil {
		return err
	}
	if !e.autoCommit {
		return conn.Commit(ctx)
	}
	return nil
}

func runScript(ctx context.Context, conn *database.Conn, key, script string) error {
	for i, statement := range splitStatements(script) {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s, statement %d: %w", key, i+1, err)
		}
	}
	return nil
}

func (e *execution) readResults(ctx context.Context, conn *database.Conn) (err error) {
	queryCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	e.limit = startTimeLimit(e.request.timeout, cancel)
	defer func() {
		if e.limit.pause(); err != nil && queryCtx.Err() != nil && ctx.Err() == nil {
			err = fmt.Errorf("the query took longer than its Max Wait Time of %s", e.request.timeout)
		}
	}()
	started := time.Now()
	results, err := conn.Query(queryCtx, e.request.statement, e.request.arguments, e.request.reading)
	if err != nil {
		return err
	}
	defer results.Close()
	for ; ; e.results++ {
		if more, err := results.Next(); !more {
			return err
		}
		if e.results == 0 {
			e.executionTime, e.fragmentID = time.Since(started), uuid.NewString()
		}
		if err := e.writeResult(ctx, results); err != nil {
			return err
		}
	}
}

// passOn commits the FlowFiles that are ready, in the middle of a result.
func (e *execution) passOn(ctx context.Context) error {
	e.limit.pause()
	defer e.limit.resume()
	e.sendAll()
	e.passedOn = true
	return e.tx.Checkpoint(ctx, e.subject(), "")
}

func (e *execution) sendAll() {
	for _, f := range e.unsent {
		e.tx.Send(f, flowfile.Success.Route())
	}
	e.tx.Count(flowfile.RowsRead, e.unsentRows)
	e.unsent, e.unsentRows = e.unsent[:0], 0
}

func (e *execution) finish(ctx context.Context) error {
	if e.results == 0 {
		return e.finishWithoutResult(ctx)
	}
	if e.request.rowsPerFile > 0 && e.request.filesPerCommit == 0 {
		for _, f := range e.unsent {
			f.Set(flowfile.FragmentCount, strconv.Itoa(e.files))
		}
	}
	e.sendAll()
	e.trigger.finish()
	return nil
}

// finishWithoutResult still sends a FlowFile on, so that the next step runs.
func (e *execution) finishWithoutResult(ctx context.Context) error {
	f := e.subject()
	if e.input == nil || !e.keepContent {
		out := resultFile{file: f, format: e.format, attributes: e.attributes}
		if err := out.begin(record.NewSchema()); err != nil {
			return e.fail(ctx, err)
		}
		result, err := out.finish()
		if err != nil {
			return e.fail(ctx, err)
		}
		f.Set(rowCountAttribute, "0")
		f.Set(flowfile.MIMEType, result.MimeType)
	}
	e.tx.Send(f, flowfile.Success.Route())
	return nil
}

// fail withdraws what has not been passed on, and reports the cause on failure.
func (e *execution) fail(ctx context.Context, cause error) error {
	for _, f := range e.unsent {
		e.tx.Drop(f)
	}
	if e.passedOn {
		cause = fmt.Errorf("%w; the rows before it have been passed on already", cause)
	}
	return e.trigger.fail(ctx, cause)
}

// argumentSource prefers a FlowFile's attributes to the processor's user-defined properties.
type argumentSource struct {
	attributes database.Attributes
	properties []flowfile.Named[string]
	// prefix, if set, stands for "sql.args." in the names of attributes.
	prefix string
}

func (s argumentSource) Lookup(name string) (string, bool) {
	if s.prefix != "" {
		name = s.prefix + strings.TrimPrefix(name, "sql.args.")
	}
	if value, ok := s.attributes.Lookup(name); ok {
		return value, true
	}
	for _, property := range s.properties {
		if property.Name == name {
			return property.Value, true
		}
	}
	return "", false
}

type noAttributes struct{}

func (noAttributes) Lookup(string) (string, bool) { return "", false }

func (noAttributes) Attributes() iter.Seq2[string, string] { return func(func(string, string) bool) {} }

// timeLimit is a timer that can be paused. A nil one never fires.
type timeLimit struct {
	timer   *time.Timer
	left    time.Duration
	resumed time.Time
}

func startTimeLimit(limit time.Duration, expire func()) *timeLimit {
	if limit <= 0 {
		return nil
	}
	return &timeLimit{timer: time.AfterFunc(limit, expire), left: limit, resumed: time.Now()}
}

func (l *timeLimit) pause() {
	if l != nil && l.timer.Stop() {
		l.left -= time.Since(l.resumed)
	}
}

func (l *timeLimit) resume() {
	if l != nil {
		l.resumed = time.Now()
		l.timer.Reset(l.left)
	}
}
