package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/sqlload"
)

// tidyTimeout bounds the work that leaves a connection fit for its next user, even after a cancellation.
const tidyTimeout = 5 * time.Second

const turnPatience = 2 * time.Second

// A round writes the units that one call of a processor took, on one connection, and routes them.
type round struct {
	*delivery
	tx    flowfile.Tx
	pool  *database.Pool
	conn  *database.Conn
	job   job
	units []unit

	ledger *sqlload.Ledger // nil where writes happen at least once
	stamp  sqlload.Stamp
	// refusals holds the definite error of each unit, or nil.
	refusals []error
	// made and rows are what routing added, to be taken back if the commit fails.
	made []flowfile.File
	rows int64
	// spoiled is set when the session's state is not known, so that the connection must not be used again.
	spoiled bool
}

// deliver writes units on a connection, routes them and releases the connection.
func (d *delivery) deliver(ctx context.Context, tx flowfile.Tx, pool *database.Pool, conn *database.Conn, work job, units []unit) error {
	r := &round{delivery: d, tx: tx, pool: pool, conn: conn, job: work, units: units, refusals: make([]error, len(units))}
	defer func() {
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
		defer cancel()
		if work.close(tidy) != nil || r.spoiled {
			conn.Discard()
		}
		conn.Release()
	}()
	err := r.run(ctx)
	if err == nil && d.singles.Load() > 0 {
		d.singles.Add(-1)
	}
	return err
}

func (r *round) run(ctx context.Context) error {
	d, err := dialect.Of(r.pool)
	if err != nil {
		return r.fail(ctx, r.units, err)
	}
	how, err := r.job.open(ctx, r.conn, d)
	if err != nil {
		return r.fail(ctx, r.units, err)
	}
	if r.pool.Driver().NoTransactions {
		how.apart = d.Name() + " has no transactions"
	} else if r.autoCommit {
		how.apart = "Database Session AutoCommit is true"
	}
	noLedger := how.apart
	if noLedger == "" && r.guarantee != atLeastOnce {
		if r.ledger, err = r.delivery.ledger(ctx, r.pool, r.conn); err != nil {
			if sqlload.IsTransient(r.conn, err) {
				return r.fail(ctx, r.units, err)
			}
			noLedger = err.Error()
		}
	}
	if r.ledger == nil || r.keepsPlace(r.units, false) || !r.pool.HasSpare() {
		how.only = ""
	}
	if err := r.tx.Overlap(ctx, how.only); err != nil {
		return err
	}
	if r.ledger == nil {
		if err := r.allowWithoutLedger(r.tx, noLedger); err != nil {
			return r.fail(ctx, r.units, err)
		}
		if err := r.tx.Sync(ctx); err != nil {
			return err
		}
	}
	if how.apart != "" {
		return r.writeApart(ctx)
	}
	if err := r.writeInTurn(ctx, how); err != nil {
		return r.giveUp(ctx, err)
	}
	return r.commit(ctx)
}

// writeInTurn is writeTogether that returns when earlier loads have committed. The database cannot see that wait, and so
// could not break a deadlock through it: after a while the locks are given up, and the work is done again afterwards.
func (r *round) writeInTurn(ctx context.Context, how method) error {
	if err := r.writeTogether(ctx, how); err != nil {
		return err
	}
	patient, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	if r.tx.AwaitTurn(patient) == nil {
		return nil
	}
	if err := errors.Join(r.conn.Rollback(ctx), r.tx.AwaitTurn(ctx)); err != nil {
		return err
	}
	clear(r.refusals)
	return r.writeTogether(ctx, how)
}

func (r *round) begin(ctx context.Context) (err error) {
	if err = r.conn.Begin(ctx); err != nil || r.ledger == nil {
		return err
	}
	r.stamp, err = r.ledger.Stamp(ctx, r.conn, r.tx.Slot())
	if err == nil || sqlload.IsTransient(r.conn, err) {
		return err
	}
	// The ledger may have been dropped along with the rest of a schema.
	r.forgetLedger(r.pool)
	if err = r.conn.Rollback(ctx); err != nil {
		return err
	}
	if r.ledger, err = r.delivery.ledger(ctx, r.pool, r.conn); err != nil {
		return err
	}
	if err = r.conn.Begin(ctx); err == nil {
		r.stamp, err = r.ledger.Stamp(ctx, r.conn, r.tx.Slot())
	}
	return err
}

// writeTogether leaves a transaction open that holds the work of every unit without a refusal.
func (r *round) writeTogether(ctx context.Context, how method) error {
	if err := r.begin(ctx); err != nil {
		return err
	}
	if how.stepwise {
		return r.writeStepwise(ctx)
	}
	refusal := r.job.write(ctx, r.units, false)
	if refusal == nil || sqlload.IsTransient(r.conn, refusal) || len(r.units) == 1 && !r.job.needsCare(refusal) {
		return refusal
	}
	if r.conn.Rollback(ctx) != nil {
		return fmt.Errorf("%w; %w", refusal, sqlload.ErrTransactionEnded)
	}
	if err := r.begin(ctx); err != nil {
		return err
	}
	return r.sift(ctx, 0, len(r.units), refusal)
}

func (r *round) attempt(ctx context.Context, units []unit, careful bool) (refusal, err error) {
	return sqlload.Attempt(ctx, r.conn, "millrace_files", func() error { return r.job.write(ctx, units, careful) })
}

// sift halves a range of units that was refused, until each unit at fault stands alone.
func (r *round) sift(ctx context.Context, from, to int, refusal error) (err error) {
	if to-from == 1 {
		if r.job.needsCare(refusal) {
			refusal, err = r.attempt(ctx, r.units[from:to], true)
		}
		r.refusals[from] = refusal
		return err
	}
	middle := (from + to) / 2
	for _, half := range [][2]int{{from, middle}, {middle, to}} {
		if refusal, err = r.attempt(ctx, r.units[half[0]:half[1]], false); refusal != nil && err == nil {
			err = r.sift(ctx, half[0], half[1], refusal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *round) writeStepwise(ctx context.Context) (err error) {
	for i, files := range r.units {
		if len(files) > 1 {
			r.refusals[i], err = r.attempt(ctx, r.units[i:i+1], true)
		} else if r.refusals[i] = r.job.write(ctx, r.units[i:i+1], true); r.refusals[i] != nil {
			if r.conn.Broken() || sqlload.IsTransient(r.conn, r.refusals[i]) {
				err = r.refusals[i]
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// commit stores the outcome, and then makes it true.
func (r *round) commit(ctx context.Context) error {
	if refusal := cmp.Or(r.refusals...); refusal != nil && r.keepsPlace(r.units, false) {
		return r.giveUp(ctx, refusal)
	}
	for i, refusal := range r.refusals {
		if refusal != nil {
			routeFailed(r.tx, r.job, r.units[i], flowfile.Failure, refusal)
		} else if err := r.succeed(r.units[i]); err != nil {
			return err
		}
	}
	if r.ledger != nil {
		token, err := json.Marshal(intent{r.stamp, r.units[0][0].Get(databaseNameAttribute)})
		if err != nil {
			return err
		}
		if err := r.tx.Intend(ctx, string(token)); err != nil {
			return err
		}
	}
	err := r.conn.Commit(ctx)
	if err == nil {
		return nil
	}
	if r.conn.Broken() || !dialect.Inspect(err).Answered {
		r.spoiled = true
		r.tx.Yield()
		return fmt.Errorf("no answer to COMMIT from %s: %w", r.pool.Target(), err)
	}
	if r.ledger != nil {
		r.tx.Abandon()
	}
	for _, f := range r.made {
		r.tx.Drop(f)
	}
	r.tx.Count(flowfile.RowsWritten, -r.rows)
	return r.giveUp(ctx, fmt.Errorf("commit: %w", err))
}

// giveUp ends a round whose transaction will not commit. If the cause is definite and may lie with any
// of several units, they all go back to be written one at a time.
func (r *round) giveUp(ctx context.Context, cause error) error {
	if len(r.units) == 1 || sqlload.IsTransient(r.conn, cause) {
		return r.fail(ctx, r.units, cause)
	}
	r.singles.Store(int64(len(r.units)))
	r.tx.YieldFor(time.Millisecond)
	return fmt.Errorf("%d FlowFiles will be written one at a time to find the one at fault: %w", len(r.units), cause)
}

// writeApart gives each unit a transaction of its own, or none under auto-commit.
func (r *round) writeApart(ctx context.Context) error {
	if r.pool.Kind() == database.MySQL && !r.autoCommit {
		// After a statement that commits, the next one must open a transaction again.
		if _, err := r.conn.Exec(ctx, "SET autocommit = 0"); err != nil {
			return r.fail(ctx, r.units, err)
		}
		defer func() {
			_, err := r.conn.Exec(ctx, "SET autocommit = 1")
			r.spoiled = err != nil
		}()
	}
	for i, files := range r.units {
		cause := r.writeAlone(ctx, r.units[i:i+1])
		if cause == nil {
			if err := r.succeed(files); err != nil {
				return err
			}
			continue
		}
		failed := r.units[i : i+1]
		if r.conn.Broken() || sqlload.IsTransient(r.conn, cause) {
			failed = r.units[i:]
		}
		if err := r.fail(ctx, failed, cause); err != nil {
			// What is written must not go back to the queue with the rest.
			return errors.Join(err, r.tx.Checkpoint(ctx, nil, ""))
		}
		if len(failed) > 1 {
			break
		}
	}
	return nil
}

func (r *round) writeAlone(ctx context.Context, one []unit) error {
	if r.autoCommit {
		return r.job.write(ctx, one, true)
	}
	return inTransaction(ctx, r.conn, func() error { return r.job.write(ctx, one, true) })
}

func inTransaction(ctx context.Context, conn *database.Conn, work func() error) error {
	err := conn.Begin(ctx)
	if err == nil {
		err = work()
	}
	if err == nil {
		err = conn.Commit(ctx)
	}
	if err != nil {
		_ = conn.Rollback(ctx) // It fails only where no transaction is left.
	}
	return err
}

func (r *round) succeed(files unit) error {
	for _, f := range files {
		rows, made, err := r.job.succeeded(f)
		if err != nil {
			return err
		}
		if made != nil {
			r.made = append(r.made, made)
		}
		r.rows += rows
		r.tx.Count(flowfile.RowsWritten, rows)
		if r.ledger == nil {
			r.tx.Count(atLeastOnceCounter, 1)
		}
		r.tx.Report(f, flowfile.Sent, r.pool.Target())
		r.tx.Send(f, flowfile.Success.Route())
	}
	return nil
}

func (r *round) fail(ctx context.Context, units []unit, cause error) error {
	if r.conn.Broken() && dialect.Inspect(cause).Lost {
		cause = fmt.Errorf("the connection to %s was lost: %w", r.pool.Target(), cause)
	}
	return r.reject(ctx, r.tx, r.job, units, cause, sqlload.IsTransient(r.conn, cause))
}

// keepsPlace reports whether units that fail must stay at the head of their queue. Captured changes give wrong rows in
// any other order. Those in NiFi's own format still go to failure, which its flows rely on.
func (d *delivery) keepsPlace(units []unit, transient bool) bool {
	for f := range filesOf(units) {
		if f.Get("cdc.sequence.id") != "" && (transient || f.Get("cdc.table") != "") {
			return true
		}
	}
	return d.rollbackOnFailure
}

// reject routes units that were not written, or returns the error that leaves them in their queue.
func (d *delivery) reject(ctx context.Context, tx flowfile.Tx, work job, units []unit, cause error, transient bool) error {
	if ctx.Err() != nil || errors.Is(cause, flowfile.ErrStorage) || d.keepsPlace(units, transient) {
		tx.Yield()
		return errors.New(sqlload.Explain(cause))
	}
	to := flowfile.Failure
	if transient {
		to = flowfile.Retry
		tx.Yield()
	}
	for _, files := range units {
		routeFailed(tx, work, files, to, cause)
	}
	return nil
}

func routeFailed(tx flowfile.Tx, work job, files unit, to flowfile.Relationship, cause error) {
	for _, f := range files {
		work.failed(f, cause)
		if to.Name == flowfile.Retry.Name {
			tx.Penalize(f)
		}
		tx.Send(f, to.Because(sqlload.Explain(cause)))
	}
}
