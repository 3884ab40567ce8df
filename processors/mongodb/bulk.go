package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/recordio"
)

// maxPending bounds the bytes of writes that wait in memory.
const maxPending = 8 << 20

type action uint8

const (
	insert action = iota
	replace
	updateOne
	updateMany
	deleteOne
	deleteMany
)

// A write is one change to a collection.
type write struct {
	action           action
	filter, document bson.Raw
	upsert           bool

	job     *job
	settled bool
}

// A job is the writes of one FlowFile, and what came of them.
type job struct {
	file      flowfile.File
	namespace namespace
	// planned says that no more writes will be added.
	planned        bool
	added, written int64
	refusal        error

	// These are known only under bulkOptions.counts.
	counted                    bool
	matched, modified, deleted int64
	upsertedID                 any
}

type bulkOptions struct {
	// size is the most writes in one request.
	size int
	// ordered has a FlowFile's writes stop at the first that is refused.
	ordered          bool
	bypassValidation bool
	// counts asks how many documents each write touched.
	counts bool
}

// A bulk lets the FlowFiles of one transaction share requests, while each gets its own outcome.
type bulk struct {
	bulkOptions
	target  *target
	concern *writeconcern.WriteConcern
	pending map[namespace][]*write
	bytes   int
}

// writeBatch takes FlowFiles, has plan add their writes, and routes each by what came of them. Succeed may be nil.
func writeBatch(ctx context.Context, t *target, tx flowfile.Tx, options bulkOptions, plan func(*bulk, *job) error, succeed func(*job) flowfile.Route) error {
	files := tx.Take(tx.Quota())
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	b := &bulk{bulkOptions: options, target: t, concern: t.connection().writeConcern(t.own.concern), pending: map[namespace][]*write{}}
	jobs, err := b.run(ctx, files, plan)
	for _, j := range jobs {
		switch {
		case err != nil && (!j.planned || j.refusal != nil || j.written < j.added):
			// It goes back to the queue.
		case j.refusal != nil && j.written > 0:
			tx.Send(j.file, flowfile.Failure.Becausef("%v (%d other documents were written)", j.refusal, j.written))
		case j.refusal != nil:
			tx.Send(j.file, flowfile.Failure.Because(j.refusal.Error()))
		default:
			tx.Count(flowfile.RowsWritten, j.written)
			tx.Report(j.file, flowfile.Sent, t.uri(j.namespace))
			if tx.Send(j.file, flowfile.Success.Route()); succeed != nil {
				tx.Send(j.file, succeed(j))
			}
		}
	}
	if err == nil {
		return nil
	}
	tx.Yield()
	return errors.Join(t.connection().explain(err), tx.Checkpoint(ctx, nil, "")) // what is written must not be repeated with the rest
}

func (b *bulk) run(ctx context.Context, files []flowfile.File, plan func(*bulk, *job) error) (jobs []*job, err error) {
	for _, f := range files {
		j := &job{file: f}
		jobs = append(jobs, j)
		if j.namespace, err = b.target.namespace(f); err == nil {
			err = plan(b, j)
		}
		if isOutage(err) || recordio.Transient(ctx, err) {
			return jobs, err
		}
		if j.planned = true; err != nil {
			j.refuse(err)
			b.withdraw(j)
		}
	}
	return jobs, b.flushAll(ctx)
}

func (j *job) refuse(err error) {
	if j.refusal == nil {
		j.refusal = err
	}
}

// add queues a write, and sends what is due. It returns an outage, or the reason why the job is lost.
func (b *bulk) add(ctx context.Context, j *job, w write) (err error) {
	size := w.size()
	if size > maxDocument {
		return fmt.Errorf("a document of %d bytes is over MongoDB's limit of 16 MB", size)
	}
	w.job = j
	j.added++
	b.pending[j.namespace] = append(b.pending[j.namespace], &w)
	if b.bytes += size; b.bytes >= maxPending {
		err = b.flushAll(ctx)
	} else if len(b.pending[j.namespace]) >= b.size {
		err = b.flush(ctx, j.namespace)
	}
	if err != nil {
		return err
	}
	return j.refusal
}

func (b *bulk) flushAll(ctx context.Context) error {
	for n := range b.pending {
		if err := b.flush(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulk) flush(ctx context.Context, n namespace) error {
	writes := b.pending[n]
	delete(b.pending, n)
	for _, w := range writes {
		b.bytes -= w.size()
	}
	return b.settle(ctx, n, writes)
}

// withdraw drops the writes of the latest job that have not been sent.
func (b *bulk) withdraw(j *job) {
	writes := b.pending[j.namespace]
	for last := len(writes) - 1; last >= 0 && writes[last].job == j; last-- {
		b.bytes -= writes[last].size()
		b.pending[j.namespace] = writes[:last]
	}
}

func (w *write) size() int { return len(w.filter) + len(w.document) }

// settle sends writes until each has succeeded or been refused.
func (b *bulk) settle(ctx context.Context, n namespace, writes []*write) error {
	for len(writes) > 0 {
		switch err := b.target.blame(b.send(ctx, n, writes)); {
		case isOutage(err):
			return err
		case err != nil && len(writes) == 1:
			b.refuse(writes, 0, err)
		case err != nil: // the request was refused whole and changed nothing, so look for the write at fault
			half := len(writes) / 2
			if err := b.settle(ctx, n, slices.Clone(writes[:half])); err != nil {
				return err
			}
			for _, w := range writes[half:] {
				w.settled = w.settled || b.ordered && w.job == writes[half-1].job && w.job.refusal != nil
			}
		}
		writes = slices.DeleteFunc(writes, func(w *write) bool { return w.settled })
	}
	return nil
}

func (b *bulk) refuse(writes []*write, at int, reason error) {
	j := writes[at].job
	j.refuse(fmt.Errorf("%s.%s: %w", j.namespace.database, j.namespace.collection, reason))
	writes[at].settled = true
	for _, w := range writes[at:] {
		w.settled = w.settled || b.ordered && w.job == j
	}
}

func (w *write) succeed() {
	if !w.settled {
		w.settled = true
		w.job.written++
	}
}
