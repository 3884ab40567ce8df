package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// alarm calls a function under the lock, once for each time that it is armed.
type alarm struct{ armed bool }

func (e *Engine) arm(a *alarm, after time.Duration, ring func()) {
	if a.armed || e.closing || e.mode == Idle {
		return
	}
	a.armed = true
	time.AfterFunc(after, func() {
		e.lock()
		defer e.unlock()
		if a.armed = false; !e.closing && e.mode != Idle {
			ring()
		}
	})
}

// armWatchdog keeps the watchdog going for as long as there is an unfinished run.
func (e *Engine) armWatchdog() {
	if e.watchdog.armed {
		return
	}
	for _, r := range e.runs {
		if !r.ended() {
			e.arm(&e.watchdog, min(e.options.BlockedAfter/4, 500*time.Millisecond), e.watchRuns)
			return
		}
	}
}

// outlook is what the graph says about a run's chances.
type outlook struct {
	obstacle string
	working  bool // a healthy task has its FlowFiles before it
	retrying bool // a task is having another go, which may be long and succeed
}

func (e *Engine) watchRuns() {
	outlooks, jam := e.survey(), e.repo.Jammed()
	for id, r := range e.runs {
		outlooks[id] = e.lookElsewhere(r, outlooks[id])
	}
	for _, r := range slices.Collect(maps.Values(e.runs)) {
		if r.ended() {
			continue
		}
		if jam != nil {
			// Tasks that wait for a cut look healthy. The run cannot fail, since its verdict could not be stored.
			e.block(r, jam.Error(), false)
			continue
		}
		subject, view := r, outlooks[r.id]
		if r.Started.IsZero() && !e.isHome(r) {
			e.watchQueuedElsewhere(r)
			continue
		}
		if e.awaitsTicket(r) && e.cluster.link.Down() != nil {
			e.block(r, e.cluster.link.Down().Error(), true)
			continue
		}
		if r.Started.IsZero() {
			// A run that has not ended will, unless the node that would end it is away.
			if subject = e.blockerOf(r); subject == nil || !subject.ended() && (e.isHome(subject) || e.cluster.present(subject.Node)) {
				e.unblock(r)
				continue
			}
			if view = outlooks[subject.id]; view.obstacle != "" {
				view.obstacle = fmt.Sprintf("%d FlowFiles of the earlier run %s must go first, or be discarded by cancelling that run: %s",
					e.describe(subject).InMotion, subject.ID, view.obstacle)
			}
		}
		if view.obstacle == "" || view.working || subject.progressed {
			e.unblock(r)
		} else {
			e.block(r, view.obstacle, !view.retrying)
		}
	}
	for _, r := range e.runs {
		r.progressed = false
	}
	e.armWatchdog()
}

// Jammed says why nothing can be made durable for now, or returns nil.
func (e *Engine) Jammed() error { return e.repo.Jammed() }

func (e *Engine) survey() map[uint64]outlook {
	outlooks := map[uint64]outlook{}
	for id, r := range e.runs {
		outlooks[id] = outlook{obstacle: r.trouble}
	}
	for _, n := range e.nodes {
		present := n.runsPresent()
		if len(present) == 0 {
			continue
		}
		obstacle := n.obstacle(map[*node]bool{})
		for _, id := range present {
			view, r := outlooks[id], e.runs[id]
			if r == nil {
				continue
			}
			if view.obstacle == "" {
				view.obstacle = obstacle
			}
			if len(n.active) > 0 && n.waiters == nil || n.changing {
				healthy := n.trouble == "" && r.trouble == ""
				view.working, view.retrying = view.working || healthy, view.retrying || !healthy
			}
			outlooks[id] = view
		}
	}
	e.eachLane(func(l *lane) {
		obstacle := l.obstacle()
		for _, q := range []*repository.Queue{l.outbox, l.parcel} {
			for tag := range q.Tally() {
				view := outlooks[tag.Run]
				view.obstacle, view.working = cmp.Or(view.obstacle, obstacle), view.working || obstacle == "" && l.parcel.Len() > 0
				outlooks[tag.Run] = view
			}
		}
	})
	return outlooks
}

// queues lists where FlowFiles wait for this node.
func (n *node) queues() []*repository.Queue {
	queues := []*repository.Queue{n.partials}
	for _, g := range n.inputs {
		if !g.resting {
			queues = append(queues, g.queue)
		}
	}
	for slot := range n.unresolved {
		queues = append(queues, n.e.repo.Queue(intentKey(n.id, slot)))
	}
	if n.clusterState && len(n.active) > 0 {
		queues = append(queues, n.e.repo.Queue(intentKey(n.id, stateSlot)))
	}
	for slot, t := range n.active {
		if t.instance.Resolve != nil {
			queues = append(queues, n.e.repo.Queue(intentKey(n.id, slot)))
		}
	}
	return queues
}

func (n *node) runsPresent() (ids []uint64) {
	for _, q := range n.queues() {
		for tag := range q.Tally() {
			ids = append(ids, tag.Run)
		}
	}
	for _, f := range n.firings {
		ids = append(ids, f.run.id)
	}
	for _, ack := range n.acks {
		ids = append(ids, ack.Runs...)
	}
	return ids
}

// obstacle says why the node cannot work, or returns "".
func (n *node) obstacle(seen map[*node]bool) string {
	seen[n] = true
	if n.unresolved[stateSlot] != nil && n.trouble != "" {
		return fmt.Sprintf("%q: %s", n.title, n.trouble)
	}
	if !n.wanted() {
		return n.whyStopped()
	}
	if n.trouble != "" {
		return fmt.Sprintf("%q: %s", n.title, n.trouble)
	}
	if n.valve != nil {
		if inside := n.valve.obstacle(seen); inside != "" {
			return inside
		}
	}
	if err := n.e.repo.DiskLow(); err != nil && len(n.firings) > 0 {
		return err.Error()
	}
	for _, g := range n.outputs {
		switch {
		case g.room() > 0 || seen[g.to]:
		case g.resting:
			return fmt.Sprintf("%s is full, and leads nowhere", n.e.titleOf(g.id))
		default:
			if beyond := g.to.obstacle(seen); beyond != "" {
				return beyond
			}
			for _, l := range g.lanes {
				if beyond := l.obstacle(); beyond != "" {
					return beyond
				}
			}
		}
	}
	return ""
}

func (n *node) whyStopped() string {
	switch {
	case n.problem != "":
		return fmt.Sprintf("%q is invalid: %s", n.title, n.problem)
	case n.state == flow.Disabled:
		return fmt.Sprintf("%q is disabled", n.title)
	case !n.inPlace() && (n.started() || len(n.firings) > 0):
		return n.whyOutOfPlace()
	}
	return fmt.Sprintf("%q is stopped", n.title)
}

// stumble notes that work on some runs has failed and will be tried again.
func (e *Engine) stumble(trail *repository.Trail, reason string) {
	e.eachRun(runsOf(trail), func(r *run) {
		r.trouble, r.tentative = reason, false
		if r.State == Blocked && !r.progressed {
			e.block(r, reason, true)
		}
	})
}

func (e *Engine) block(r *run, reason string, mayFail bool) {
	first := r.State != Blocked
	r.State, r.Reason, r.tentative = Blocked, reason, false
	switch {
	case first:
		r.blockedSince = time.Now()
		e.touch(r)
		e.announce(e.describe(r))
	case mayFail && e.judges(r) && time.Since(r.blockedSince) >= e.options.BlockedAfter:
		r.Reason = fmt.Sprintf("blocked for %s: %s", e.options.BlockedAfter, reason)
		e.declare(r, Failed)
	}
}

func (e *Engine) unblock(r *run) {
	if r.State != Blocked {
		return
	}
	if r.State, r.Reason = Running, ""; r.Started.IsZero() {
		r.State = Queued
	}
	e.touch(r)
	e.notices.post(Notice{Kind: NoticeRun, Run: new(e.describe(r))})
}
