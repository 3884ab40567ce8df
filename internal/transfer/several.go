package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// Width is how many transfers one task has under way.
const Width = 16

// After busyTime a transaction starts no more transfers, so that the next step need not wait for many large files.
const busyTime = 500 * time.Millisecond

type unavailable struct{ error }

func (u unavailable) Unwrap() error { return u.error }

// Unavailable marks an error as the server's and not the file's, so that the file is tried again later.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailable{err}
}

// IsUnavailable reports an error that [Unavailable] has marked, or a fault of our own disk.
func IsUnavailable(err error) bool {
	return errors.As(err, new(unavailable)) || errors.Is(err, flowfile.ErrStorage)
}

// Job is the transfer of one file.
type Job struct {
	// Keys name what the job changes. It starts only when earlier jobs with one of them have ended.
	Keys []string
	// Work runs on a goroutine of its own, so it may use a FlowFile's readers and writers but not the FlowFile.
	// It may call turn, which waits for all earlier jobs and fails if one of them is to be tried again.
	Work func(turn func() error) error
	// Finish gets the outcome, in order, on the transaction's goroutine. It is not called for a job to be tried again.
	Finish func(err error)
}

type running struct {
	*Job
	done    chan struct{} // closed when this job and all earlier ones have ended
	err     error
	blocked error // why this job or an earlier one is to be tried again
}

// RunJobs runs the jobs that next gives until it gives nil, [Width] at a time. It stops asking after a short while,
// or at an error that [IsUnavailable], which it returns.
func RunJobs(ctx context.Context, next func() (*Job, error)) (postponed error) {
	var window []*running
	var last *running
	for started, more := time.Now(), true; ; window = window[1:] {
		for more && postponed == nil && len(window) < Width && (last == nil || time.Since(started) < busyTime) {
			var job *Job
			if job, postponed = next(); job == nil {
				more = false
				break
			}
			clashes := slices.ContainsFunc(window, func(r *running) bool {
				return slices.ContainsFunc(r.Keys, func(key string) bool { return slices.Contains(job.Keys, key) })
			})
			r := &running{Job: job, done: make(chan struct{})}
			go r.run(ctx, last, clashes)
			window, last = append(window, r), r
		}
		if len(window) == 0 {
			return postponed
		}
		oldest := window[0]
		if <-oldest.done; !IsUnavailable(oldest.err) {
			oldest.Finish(oldest.err)
		} else if postponed == nil {
			postponed = oldest.err
		}
	}
}

func (r *running) run(ctx context.Context, previous *running, clashes bool) {
	defer close(r.done)
	turn := func() error {
		if previous == nil {
			return nil
		}
		<-previous.done
		return previous.blocked
	}
	if clashes {
		r.err = turn()
	}
	if r.err == nil {
		r.err = guarded(func() error { return r.Work(turn) })
	}
	if ctx.Err() != nil {
		r.err = Unavailable(r.err)
	}
	if r.blocked = turn(); r.blocked == nil && IsUnavailable(r.err) {
		r.blocked = r.err
	}
}

// guarded keeps a panic from ending the process, as the engine does on its own goroutines.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Unavailable(fmt.Errorf("panic: %v", cause))
		}
	}()
	return work()
}

// Inputs is a Batch that makes a job of each input.
type Inputs struct {
	// Limit, if set, is the most inputs to take.
	Limit int
	// Effect has each input made durable before its job starts.
	Effect bool
	// ManyServers says that inputs choose their server, so that one which is down must not hold up the queue.
	ManyServers bool
	// Plan makes the job, whose Finish routes the input. Refuse routes an input for which Plan fails.
	Plan   func(flowfile.File) (*Job, error)
	Refuse func(flowfile.File, error)
	// Seal, if set, is called before what has finished is committed.
	Seal func()
}

// Run commits the jobs that finish. The others return to the queue, with the error.
func (in Inputs) Run(ctx context.Context, tx flowfile.Tx) error {
	left, finished := tx.Quota(), false
	if !tx.Paced() {
		left = max(left, 4*Width)
	}
	if in.Limit > 0 {
		left = min(left, in.Limit)
	}
	err := RunJobs(ctx, func() (*Job, error) {
		for ; left > 0; left-- {
			taken := tx.Take(1)
			if len(taken) == 0 {
				break
			}
			if in.Effect {
				if err := tx.Sync(ctx); err != nil {
					return nil, err
				}
			}
			job, err := in.Plan(taken[0])
			if IsUnavailable(err) {
				return nil, err
			} else if err != nil {
				in.Refuse(taken[0], err)
				finished = true
				continue
			}
			finish := job.Finish
			job.Finish = func(err error) { finish(err); finished = true }
			left--
			return job, nil
		}
		return nil, nil
	})
	if in.Seal != nil {
		in.Seal()
	}
	if err == nil {
		return nil
	}
	if finished {
		err = errors.Join(err, tx.Checkpoint(ctx, nil, ""))
	}
	if !in.ManyServers {
		tx.Yield()
	}
	return err
}

// ForEach calls work for each index below count, width at a time, and stops at the first error.
func ForEach(count, width int, work func(i int) error) error {
	var next atomic.Int64
	var first atomic.Pointer[error]
	var workers sync.WaitGroup
	for range min(count, width) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && first.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := guarded(func() error { return work(i) }); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	if workers.Wait(); first.Load() != nil {
		return *first.Load()
	}
	return nil
}
