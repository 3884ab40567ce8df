package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/recordpath"
	"github.com/millrace/millrace/internal/sqlload"
)

const (
	errorAttribute    = "putdatabaserecord.error"
	changedAttribute  = "putdatabaserecord.changed.count"
	rejectedAttribute = "putdatabaserecord.rejected.count"

	// mostSetAside bounds memory, and stops a load in which nearly every row is wrong.
	mostSetAside = 10_000
)

// A recordJob loads the FlowFiles that PutDatabaseRecord took for one destination.
type recordJob struct {
	*putDatabaseRecord
	tx       flowfile.Tx
	to       destination
	conn     *database.Conn
	loader   *sqlload.Loader
	outcomes map[flowfile.File]loadOutcome
	// setAside collects the refused rows of a careful write.
	setAside []*sqlload.RowError
}

type loadOutcome struct {
	rows, changed int64
	setAside      []*sqlload.RowError
}

func (j *recordJob) open(ctx context.Context, conn *database.Conn, d dialect.Dialect) (method, error) {
	j.conn = conn
	own := append(splitStatements(j.to.preSQL), splitStatements(j.to.postSQL)...)
	mayCommit := func(statement string) bool { return dialect.MayCommit(d, statement) }
	if slices.ContainsFunc(own, mayCommit) || j.to.statementType == typeSQL && !d.TransactionalDDL() {
		return method{apart: mayCommitReason(d)}, nil
	}
	if j.to.preSQL != "" || j.to.statementType == typeSQL {
		return method{}, nil
	}
	if err := j.openLoader(ctx); err != nil {
		return method{}, err
	}
	if !j.undoable() {
		return method{apart: j.noTransactions()}, nil
	}
	if table := j.loader.Table(); table.Isolated && j.to.postSQL == "" {
		return method{only: dialect.QuoteTable(d, table)}, nil
	}
	return method{}, nil
}

func (j *recordJob) noTransactions() string {
	return "table " + j.loader.Table().Name + " has no transactions"
}

func (j *recordJob) undoable() bool { return j.loader == nil || j.loader.Table().Transactional }

func (j *recordJob) openLoader(ctx context.Context) (err error) {
	if err := j.close(ctx); err != nil {
		return err
	}
	options := sqlload.Options{
		Table:    dialect.TableName{Catalog: j.to.catalog, Schema: j.to.schema, Name: j.to.table, Exact: j.exactTable},
		Matching: j.matching, Policy: j.policy, BatchSize: j.to.batchSize, Timeout: j.timeout,
	}
	options.Policy.Binary = j.to.binaryFormat
	options.Matching.UpdateKeys, options.Matching.DeleteKeys = splitNames(j.to.updateKeys), splitNames(j.to.deleteKeys)
	if j.unmatchedColumn != failOnColumns {
		options.Matching.UnmatchedColumn = func(problem error) error {
			if j.unmatchedColumn == warnOnColumns {
				j.warnOnce(j.tx, problem.Error())
			}
			return nil
		}
	}
	j.loader, err = sqlload.Open(ctx, j.conn, options)
	return err
}

func (j *recordJob) write(ctx context.Context, units []unit, careful bool) error {
	if err := runScript(ctx, j.conn, "Pre-Processing SQL", j.to.preSQL); err != nil {
		return err
	}
	// The statements may have created or altered the table.
	if j.to.statementType != typeSQL && (j.loader == nil || j.to.preSQL != "") {
		if err := j.openLoader(ctx); err != nil {
			return err
		}
		if !j.undoable() {
			if err := j.allowWithoutLedger(j.tx, j.noTransactions()); err != nil {
				return err
			}
		}
	}
	careful = careful && (j.undoable() || j.setsAside && j.loader.CanSetAside())
	if j.conn.Driver().NoTransactions { // There is then one FlowFile to a write.
		ctx = database.Replayable(ctx, j.id+"/"+units[0][0].UUID())
	}
	load := func() error { return j.load(ctx, units, careful) }
	if j.conn.Driver().Quirks.KeepsRepeats && j.to.statementType != typeSQL {
		return j.loadResumably(ctx, units[0][0], load)
	}
	var err error
	if j.autoCommit {
		err = inTransaction(ctx, j.conn, load)
	} else {
		err = load()
	}
	if err != nil {
		return err
	}
	return runScript(ctx, j.conn, "Post-Processing SQL", j.to.postSQL)
}

func (j *recordJob) load(ctx context.Context, units []unit, careful bool) error {
	j.setAside = nil
	if j.to.statementType == typeSQL {
		return j.runFields(ctx, units, careful && j.setsAside)
	}
	if careful {
		j.loader.Restart(j.refuse)
	}
	// Whatever happens, no row may still be on its way when the caller goes on with the connection.
	defer j.loader.Restart(nil)
	for f := range filesOf(units) {
		rows, changed := int64(0), j.loader.Changed()
		err := j.eachRecord(f, func(schema *record.Schema, row []record.Value, number int64) error {
			written, err := j.writeRecord(ctx, schema, row, number)
			rows += written
			return err
		})
		if err != nil {
			return err
		}
		j.outcomes[f] = loadOutcome{rows: rows, changed: j.loader.Changed() - changed}
	}
	if err := j.loader.Finish(ctx); err != nil {
		return err
	}
	j.keepSetAside(units[0][0])
	return nil
}

// keepSetAside books the refused rows, which only a write of one FlowFile can have.
func (j *recordJob) keepSetAside(f flowfile.File) {
	outcome := j.outcomes[f]
	outcome.setAside, outcome.rows = j.setAside, outcome.rows-int64(len(j.setAside))
	j.outcomes[f] = outcome
}

func (j *recordJob) refuse(refusal *sqlload.RowError) error {
	if !j.setsAside {
		return refusal
	}
	if len(j.setAside) == mostSetAside {
		return fmt.Errorf("more than %d rows were refused, beginning with %w", mostSetAside, j.setAside[0])
	}
	j.setAside = append(j.setAside, refusal)
	return nil
}

// eachRecord numbers records from 1.
func (j *recordJob) eachRecord(f flowfile.File, visit func(schema *record.Schema, row []record.Value, number int64) error) error {
	reader, err := j.reader.NewReader(f)
	if err != nil {
		return fmt.Errorf("read the records: %w", err)
	}
	defer reader.Close()
	var number int64
	return record.Each(reader, func(batch *record.Batch) error {
		for i := range batch.Len() {
			number++
			if err := visit(batch.Schema(), batch.Row(i), number); err != nil {
				return err
			}
		}
		return nil
	})
}

func operationNamed(name string) (dialect.Operation, bool) {
	for operation := dialect.Insert; operation <= dialect.InsertIgnore; operation++ {
		if name == operation.String() {
			return operation, true
		}
	}
	return 0, false
}

// writeRecord returns how many rows the record stands for.
func (j *recordJob) writeRecord(ctx context.Context, schema *record.Schema, row []record.Value, number int64) (int64, error) {
	operation, fixed := operationNamed(j.to.statementType)
	if fixed && j.dataPath == nil {
		return 1, j.loader.Write(ctx, operation, schema, row, number)
	}
	paths := recordpath.NewEvaluator()
	defer paths.Release()
	paths.Reset(paths.Arena.Record(schema, row))
	var err error
	if !fixed {
		if operation, err = j.operationOf(paths); err != nil {
			return 0, fmt.Errorf("row %d: %w", number, err)
		}
	}
	if j.dataPath == nil {
		return 1, j.loader.Write(ctx, operation, schema, row, number)
	}
	selected, err := paths.Select(j.dataPath)
	if err != nil {
		return 0, fmt.Errorf("row %d: %w", number, err)
	} else if len(selected) == 0 {
		return 0, fmt.Errorf("row %d: Data Record Path %s selects nothing", number, j.dataPath)
	}
	for _, f := range selected {
		v := f.Value
		if v.Record() == nil {
			return 0, fmt.Errorf("row %d: Data Record Path %s selects %s, which is not a record", number, j.dataPath, v.Describe())
		}
		if err := j.loader.Write(ctx, operation, v.Record().Schema, v.Record().Values, number); err != nil {
			return 0, err
		}
	}
	return int64(len(selected)), nil
}

func (j *recordJob) operationOf(paths *recordpath.Evaluator) (dialect.Operation, error) {
	selected, err := paths.Select(j.typePath)
	if err != nil {
		return 0, err
	}
	selected = slices.CompactFunc(selected, func(a, b *recordpath.Field) bool { return a.Value.Equal(b.Value) })
	if len(selected) != 1 {
		return 0, fmt.Errorf("the path %s selects %d statement types instead of one", j.typePath, len(selected))
	}
	switch name := strings.ToUpper(selected[0].Value.String()); name {
	case "C", "R":
		return dialect.Insert, nil
	case "U":
		return dialect.Update, nil
	case "D":
		return dialect.Delete, nil
	default:
		if operation, known := operationNamed(name); known {
			return operation, nil
		}
	}
	return 0, fmt.Errorf("the statement type %s is none of INSERT, UPDATE, UPSERT, DELETE, c, r, u and d", selected[0].Value.Describe())
}

// runFields runs the SQL that each record holds in a field.
func (j *recordJob) runFields(ctx context.Context, units []unit, setAside bool) error {
	for f := range filesOf(units) {
		var rows int64
		err := j.eachRecord(f, func(schema *record.Schema, row []record.Value, number int64) (err error) {
			field := schema.Index(j.to.sqlField)
			if field < 0 {
				return fmt.Errorf("the records have no field %q, which Field Containing SQL names", j.to.sqlField)
			}
			rows++
			var refusal error
			if run := func() error { return j.runField(ctx, row[field].String()) }; setAside {
				refusal, err = sqlload.Attempt(ctx, j.conn, "millrace_rows", run)
			} else {
				err = run()
			}
			if refusal != nil {
				return j.refuse(&sqlload.RowError{Row: number, Err: refusal})
			} else if err != nil {
				return &sqlload.RowError{Row: number, Err: err}
			}
			return nil
		})
		if err != nil {
			return err
		}
		j.outcomes[f] = loadOutcome{rows: rows}
		j.keepSetAside(f)
	}
	return nil
}

func (j *recordJob) runField(ctx context.Context, script string) error {
	if strings.TrimSpace(script) == "" {
		return fmt.Errorf("field %s holds no SQL", j.to.sqlField)
	}
	statements := []string{script}
	if j.multipleStatements {
		statements = splitStatements(script)
	}
	for _, statement := range statements {
		err := sqlload.Within(ctx, j.timeout, func(ctx context.Context) error {
			_, err := j.conn.Exec(ctx, statement)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *recordJob) needsCare(refusal error) bool {
	if _, named := errors.AsType[*sqlload.RowError](refusal); named {
		return j.setsAside && j.undoable()
	}
	return dialect.Inspect(refusal).Data && j.undoable()
}

func (j *recordJob) succeeded(f flowfile.File) (rows int64, made flowfile.File, err error) {
	outcome := j.outcomes[f]
	if outcome.changed > 0 {
		f.Set(changedAttribute, strconv.FormatInt(outcome.changed, 10))
		j.tx.Count("Values Changed", outcome.changed)
	}
	if len(outcome.setAside) == 0 {
		return outcome.rows, nil, nil
	}
	count := strconv.Itoa(len(outcome.setAside))
	f.Set(rejectedAttribute, count)
	made = j.tx.Create(f)
	made.Set(flowfile.RecordCount, count)
	made.Set(flowfile.MIMEType, "application/json")
	slices.SortStableFunc(outcome.setAside, func(a, b *sqlload.RowError) int { return cmp.Compare(a.Row, b.Row) })
	j.tx.Send(made, rejected.Becausef("%s rows were set aside, beginning with %s", count, sqlload.Explain(outcome.setAside[0])))
	return outcome.rows, made, made.Write(func(w io.Writer) error { return j.writeSetAside(w, f, outcome.setAside) })
}

// writeSetAside reads the FlowFile again, since the database names a row only after its values are gone.
func (j *recordJob) writeSetAside(w io.Writer, f flowfile.File, refusals []*sqlload.RowError) error {
	var line []byte
	return j.eachRecord(f, func(schema *record.Schema, row []record.Value, number int64) error {
		for ; len(refusals) > 0 && refusals[0].Row == number; refusals = refusals[1:] {
			line = fmt.Appendf(line[:0], `{"row":%d,"reason":`, number)
			line = append(record.AppendJSONString(line, sqlload.Explain(refusals[0])), `,"record":`...)
			line = append(record.Nested(&record.Record{Schema: schema, Values: row}).AppendJSON(line), "}\n"...)
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *recordJob) failed(f flowfile.File, cause error) {
	f.Set(errorAttribute, sqlload.Explain(cause))
}

func (j *recordJob) close(ctx context.Context) error {
	if j.loader == nil {
		return nil
	}
	loader := j.loader
	j.loader = nil
	return loader.Close(ctx)
}
