package repository

import (
	"context"
	"fmt"
	"time"
)

const (
	// A cut that nobody waits for follows a change after a pause that grows with the cost of the last one.
	shortestPause = 50 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	pausePerCost  = 10

	maxFreshBytes = 48 << 20
	// Even a cut that is waited for keeps some distance from a costly one, or cuts would take a whole core.
	gapPerCost = 10

	fullDiskPause = 250 * time.Millisecond
)

// Cut stands for a moment at which everything committed before it becomes durable.
type Cut struct {
	done  chan struct{}
	err   error
	after []func(error)
}

func newCut() *Cut { return &Cut{done: make(chan struct{})} }

// Wait returns once the cut is durable.
func (c *Cut) Wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Cut) finish(err error) {
	c.err = err
	close(c.done)
	if len(c.after) > 0 {
		go func() {
			for _, call := range c.after {
				call(err)
			}
		}()
	}
}

// cutter is what has changed since the last cut, and the goroutine that persists it.
type cutter struct {
	queues map[*Queue]struct{}
	blocks map[*block]struct{}
	sparse map[*block]struct{}
	values map[string][]byte
	unused []*blob
	dirty  bool

	next, latest *Cut
	pause        time.Duration
	notBefore    time.Time
	timer        *time.Timer
	wake         chan struct{}
	closing      chan struct{}
	stopped      chan struct{}
	err          error
}

func (r *Repository) startCutter() {
	r.cuts = cutter{
		queues: map[*Queue]struct{}{}, blocks: map[*block]struct{}{}, sparse: map[*block]struct{}{}, values: map[string][]byte{},
		next: newCut(), latest: newCut(), pause: shortestPause,
		wake: make(chan struct{}, 1), closing: make(chan struct{}), stopped: make(chan struct{}),
	}
	r.cuts.latest.finish(nil)
	r.cuts.timer = time.AfterFunc(time.Hour, r.cuts.signal)
	r.cuts.timer.Stop()
	go r.persistCuts()
}

func (c *cutter) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Changed asks for a cut in due course, for a change that BeforeCut will stage. Locked.
func (r *Repository) Changed() {
	if c := &r.cuts; !c.dirty {
		c.dirty = true
		c.timer.Reset(c.pause)
	}
}

// Cut has everything committed so far made durable at once. Locked; wait for the result without the lock.
func (r *Repository) Cut() *Cut {
	c := &r.cuts
	if !c.dirty && c.err == nil {
		return c.latest
	}
	c.signal()
	return c.next
}

// AfterDurable calls done on another goroutine when everything committed so far is durable, or never will be. Locked.
func (r *Repository) AfterDurable(done func(error)) {
	c := &r.cuts
	if c.err != nil {
		go done(c.err)
		return
	}
	c.next.after = append(c.next.after, done)
	r.Changed()
	c.signal()
}

// Congested reports that so much is waiting for a cut that a committer should wait for one. Locked.
func (r *Repository) Congested() bool { return r.freshBytes > maxFreshBytes }

// Stopped is closed when the repository takes no more cuts, because of Close or of the fault that Err gives.
func (r *Repository) Stopped() <-chan struct{} { return r.cuts.stopped }

// Err is why the repository stopped, or nil. Locked.
func (r *Repository) Err() error { return r.cuts.err }

// stop ends all persistence. After a failed sync there is no knowing what the disk holds, short of reading it afresh.
func (r *Repository) stop(err error) {
	if r.cuts.err == nil {
		r.cuts.err = fmt.Errorf("data directory %s: %w", r.options.Dir, err)
		r.cuts.signal()
	}
}

// Halt stops the repository for a reason of the caller's. What no cut has taken is lost, as in a crash. Locked.
func (r *Repository) Halt(reason error) { r.stop(reason) }

func (r *Repository) stopCutter() (first bool, err error) {
	c := &r.cuts
	r.Lock()
	select {
	case <-c.closing:
	default:
		first = true
		close(c.closing)
	}
	r.Unlock()
	<-c.stopped
	if c.err == ErrClosed { //nolint:errorlint // only the bare value means an orderly end
		return first, nil
	}
	return first, c.err
}

func (r *Repository) persistCuts() {
	c := &r.cuts
	for last := false; !last; {
		select {
		case <-c.wake:
		case <-c.closing:
			last = true
		}
		if !last {
			time.Sleep(time.Until(c.notBefore))
		}
		if !r.persistCut() {
			break
		}
	}
	r.Lock()
	if c.err == nil {
		c.err = ErrClosed
	}
	c.timer.Stop()
	c.next.finish(c.err)
	r.Unlock()
	close(c.stopped)
}

func (r *Repository) persistCut() bool {
	c := &r.cuts
	r.Lock()
	if c.err != nil || !c.dirty {
		defer r.Unlock()
		return c.err == nil
	}
	if r.BeforeCut != nil {
		r.BeforeCut()
	}
	cut, changes := c.next, r.collectChanges()
	c.latest, c.next, c.dirty = cut, newCut(), false
	c.timer.Stop()
	r.Unlock()

	started := time.Now()
	changes.encode()
	cost := time.Since(started)
	err := r.writeUntilThereIsRoom(changes)

	r.Lock()
	c.pause = min(max(cost*pausePerCost, shortestPause), longestPause)
	c.notBefore = started.Add(min(cost*gapPerCost, shortestPause))
	if err != nil {
		r.stop(err)
		err = c.err
	} else {
		changes.settle()
		changes.unused = r.spareForBackups(changes.unused)
	}
	r.Unlock()
	cut.finish(err)
	if err == nil {
		r.removeBlobs(changes.unused)
		r.provenance.flush()
	}
	return err == nil
}

func (r *Repository) writeUntilThereIsRoom(changes *changeSet) error {
	if err := r.syncBlobs(changes.unsynced); err != nil {
		return err
	}
	for {
		err := r.writeChanges(changes)
		r.disk.jammed.Store(isDiskFull(err))
		if !isDiskFull(err) {
			return err
		}
		select {
		case <-time.After(fullDiskPause):
		case <-r.cuts.closing:
			return err
		}
	}
}
