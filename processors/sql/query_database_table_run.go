package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/incremental"
)

// tableRead is one run of a tableQuery.
type tableRead struct {
	*tableQuery
	trigger
	fetch  *fetch
	pool   *database.Pool
	format record.WriterFactory
	limit  *timeLimit
	// scan is nil without maximum-value columns.
	scan *incremental.Scan

	fragmentID string
	files      int
	unsent     []flowfile.File
	unsentRows int64
}

func (c *tableQuery) run(ctx context.Context, tx flowfile.Tx) error {
	r := &tableRead{tableQuery: c, trigger: trigger{tx: tx, errorAttribute: "querydbtable.error"}, format: c.writer, fragmentID: uuid.NewString()}
	if c.writer == nil {
		r.format = c.avro
	}
	values := evaluator{file: noAttributes{}}
	r.fetch, r.pool = c.evaluateFetch(&values, tx), values.pool(c.database)
	timeout := evaluate(&values, &c.timeout)
	if values.err != nil {
		return r.fail(ctx, values.err)
	}
	conn, err := r.pool.Acquire(ctx)
	if err != nil {
		return r.unreachable(ctx, err)
	}
	defer conn.Release()
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	r.limit = startTimeLimit(timeout, cancel)
	err = r.read(ctx, limited, conn)
	if r.limit.pause(); err == nil {
		return nil
	}
	if limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the query took longer than its Max Wait Time of %s", timeout)
	}
	for _, f := range r.unsent {
		tx.Drop(f)
	}
	return r.fail(ctx, fmt.Errorf("table %s: %w", r.fetch.table, err))
}

func (r *tableRead) read(ctx, limited context.Context, conn *database.Conn) (err error) {
	query := incremental.Query{
		Columns: cmp.Or(r.fetch.columns, "*"), From: r.fetch.table, LookBack: r.lookBack,
		Resumable: r.rowsPerFile > 0 && (r.filesPerCommit > 0 || r.mostFiles > 0), Reading: database.Reading{Typed: r.logicalTypes},
	}
	if r.customQuery != "" {
		query.From = "(" + strings.TrimRight(r.customQuery, "; \t\r\n") + "\n) AS " + r.fetch.table
	}
	if r.writer != nil {
		if query.Reading.Stable, err = writesText(r.writer, noAttributes{}); err != nil {
			return err
		}
	}
	if !query.Reading.Stable {
		query.Reading.OpenDecimal = record.DecimalOf(max(r.defaultPrecision, r.defaultScale), r.defaultScale)
	}
	if err := errors.Join(r.fetch.connect(conn), r.begin(limited, conn)); err != nil {
		return err
	}
	if len(r.fetch.maxima) == 0 {
		return r.readWhole(ctx, limited, query)
	}
	query.Cursor, query.Watched = r.fetch.maxima[0], r.fetch.maxima[1:]
	if r.customQuery == "" {
		if query.Key, err = r.fetch.primaryKey(limited); err != nil {
			return err
		}
	}
	if r.startsAtEnd && !r.fetch.from.Started && strings.Join(r.fetch.values, "") == "" {
		return r.skipToEnd(limited, query)
	}
	query.Conditions = r.fetch.conditions()
	if err := r.open(limited, query); err != nil {
		return err
	}
	defer r.scan.Close()
	return r.write(ctx, r.scan.Read)
}

// begin opens a transaction if one is asked for. Releasing the connection ends it.
func (r *tableRead) begin(ctx context.Context, conn *database.Conn) error {
	if conn.Kind() == database.SQLite || r.autoCommit && r.isolation == "" {
		return nil
	}
	if conn.Driver().NoTransactions && r.isolation != "" {
		return fmt.Errorf("%s has no transactions; leave Transaction Isolation Level unset", conn.Kind())
	}
	if conn.Driver().Quirks.TransactSQL && r.isolation != "" {
		// The level lasts until the driver resets it, at the end of the transaction.
		_, err := conn.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL "+r.isolation)
		return errors.Join(err, conn.Begin(ctx))
	}
	isolate := func(kind database.Kind) (err error) {
		if r.isolation != "" && conn.Kind() == kind {
			_, err = conn.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL "+r.isolation)
		}
		return err
	}
	// In MySQL the statement concerns the next transaction, and in PostgreSQL the present one.
	return errors.Join(isolate(database.MySQL), conn.Begin(ctx), isolate(database.PostgreSQL))
}

func (r *tableRead) open(ctx context.Context, query incremental.Query) (err error) {
	if r.scan, err = incremental.Open(ctx, r.fetch.conn, query, r.fetch.from, r.tx.Now()); err == nil {
		r.scan.Visit = func(markers []record.Value) { r.fetch.watch(markers, r.scan.Kinds()) }
	}
	return err
}

// skipToEnd learns the rows that have the greatest value, so that one more with that value is known to be new.
func (r *tableRead) skipToEnd(ctx context.Context, query incremental.Query) error {
	greatest := "(" + incremental.Select("MAX("+query.Cursor+")", query.From, r.fetch.filter) + ")"
	before, err := incremental.Greatest(ctx, r.fetch.conn, query, query.Cursor+" < "+greatest, r.fetch.filter)
	if err != nil {
		return err
	}
	r.fetch.from, query.Conditions = incremental.Position{After: before, Started: true}, []string{r.fetch.filter}
	if err := r.open(ctx, query); err != nil {
		return err
	}
	defer r.scan.Close()
	if err := r.scan.Drain(); err != nil {
		return err
	}
	r.send(true)
	return nil
}

func (r *tableRead) readWhole(ctx, limited context.Context, query incremental.Query) error {
	results, err := r.fetch.conn.Query(limited, incremental.Select(query.Columns, query.From, r.fetch.filter), nil, query.Reading)
	if err != nil {
		return err
	}
	defer results.Close()
	if _, err := results.Next(); err != nil {
		return err
	}
	return r.write(ctx, func(batch *record.Batch, limit int) error {
		err := results.Read(batch, limit)
		if errors.Is(err, io.EOF) {
			if _, failure := results.Next(); failure != nil {
				return failure
			}
		}
		return err
	})
}

// write never reads beyond the FlowFile in hand, so that the position is always that of the rows written.
func (r *tableRead) write(ctx context.Context, read func(*record.Batch, int) error) error {
	batch := record.NewBatch()
	defer batch.Release()
	ended := false
	for !ended && (r.mostFiles == 0 || r.files < r.mostFiles) {
		var err error
		if ended, err = r.writeFile(batch, read); err != nil {
			return err
		}
		// Storing a long run of ties anew for every few rows would take time that grows with their square.
		const tiesPerRow = 10
		worthIt := r.scan == nil || r.scan.Remembered() <= max(2*r.lookBack.Rows, tiesPerRow*int(r.unsentRows))
		if !ended && r.filesPerCommit > 0 && len(r.unsent) >= r.filesPerCommit && worthIt {
			r.send(false)
			r.limit.pause()
			if err := r.tx.Checkpoint(ctx, nil, ""); err != nil {
				return err
			}
			r.limit.resume()
		}
	}
	r.send(ended)
	return nil
}

func (r *tableRead) writeFile(batch *record.Batch, read func(*record.Batch, int) error) (ended bool, err error) {
	room := cmp.Or(r.rowsPerFile, math.MaxInt)
	err = read(batch, room)
	if ended = errors.Is(err, io.EOF); ended && r.files == 0 {
		r.tx.Yield()
	}
	if ended && (r.files > 0 || !r.sendsEmpty) {
		return true, nil
	} else if err != nil && !ended {
		return false, err
	}
	out := resultFile{file: r.tx.Create(), format: r.format, attributes: noAttributes{}}
	r.unsent = append(r.unsent, out.file)
	if err := out.begin(batch.Schema()); err != nil {
		return false, err
	}
	for !ended {
		if err := out.write(batch); err != nil {
			return false, err
		}
		if room -= batch.Len(); room == 0 {
			break
		}
		err = read(batch, room)
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return false, err
		}
	}
	result, err := out.finish()
	if err == nil {
		r.describe(out.file, result)
	}
	return ended, err
}

func (r *tableRead) describe(f flowfile.File, result record.Result) {
	f.Set("tablename", r.fetch.table)
	f.Set(tableRowCountAttribute, strconv.FormatInt(result.Count, 10))
	f.Set(flowfile.MIMEType, result.MimeType)
	if r.writer != nil {
		result.SetOn(f.Set)
		r.tx.Count("Records Written", result.Count)
	}
	if r.rowsPerFile > 0 {
		f.Set(flowfile.FragmentIdentifier, r.fragmentID)
		f.Set(flowfile.FragmentIndex, strconv.Itoa(r.files))
	}
	r.tx.Report(f, flowfile.Received, r.pool.Target())
	r.files++
	r.unsentRows += result.Count
}

// send routes the FlowFiles that are ready, and moves the state just as far.
func (r *tableRead) send(ended bool) {
	if r.scan != nil {
		r.fetch.store(r.scan.Position(r.tx.Now()), ended)
	}
	if r.scan != nil && ended {
		warnOfTies(r.tx, r.scan)
	}
	for _, f := range r.unsent {
		if r.filesPerCommit == 0 {
			for i, column := range r.fetch.maxima {
				setIfAny(f, "maxvalue."+stateName(column), r.fetch.values[i])
			}
		}
		if r.filesPerCommit == 0 && r.rowsPerFile > 0 {
			f.Set(flowfile.FragmentCount, strconv.Itoa(r.files))
		}
		r.tx.Send(f, flowfile.Success.Route())
	}
	r.tx.Count(flowfile.RowsRead, r.unsentRows)
	r.unsent, r.unsentRows = nil, 0
}
