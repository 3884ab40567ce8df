package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

// A FlowFile that has failed this often at one step is going round in circles, whatever its way back.
const manyAttempts = 10

// prepare does the part of a commit that needs no lock.
func (t *tx) prepare() {
	if t.err = cmp.Or(t.doubt, errors.Join(t.err, t.takeFault())); t.err == nil {
		t.err = errors.Join(t.checkFates(t.inputs), t.checkFates(t.created))
	}
	if t.err != nil {
		var only *file
		if len(t.inputs) == 1 {
			only = t.inputs[0]
		}
		t.logError(t.err, only)
		return
	}
	t.route()
	if t.err = t.shareState(nil, ""); t.err != nil {
		t.logError(t.err, nil)
		return
	}
	t.trace()
}

// finish commits or rolls back, under the lock.
func (t *tx) finish() {
	if t.err == nil {
		t.err = t.rewire()
	}
	if t.err == nil {
		t.closeIntent()
		t.closeEscrow()
		t.apply()
		t.returnInputs()
	} else {
		t.rollBack()
	}
	if f := t.firing; f != nil && (f.spent || f.run.ended() || t.err == nil && !t.wantsMore()) {
		t.n.endFiring(f, t.produced)
	}
	t.e.holdRuns(t.keptOpen, -1)
	if t.window != nil {
		t.window.holds--
		t.e.touch(t.window)
	}
	for _, content := range t.owned {
		t.e.repo.Release(content)
	}
	t.declined = t.firing == nil && t.taken == 0 && t.n.inputReady(t.sources, t.began)
	t.n.meter.add(time.Now(), Totals{Tasks: 1, Busy: time.Since(t.began), Read: t.read.Load(), Written: t.written}, nil)
	t.n.stir()
}

// wantsMore lets a timer's firing end, and the next begin, where that keeps its run from growing for ever.
func (t *tx) wantsMore() bool {
	r := t.firing.run
	return t.more && (r.Trigger != TriggerTimer || t.n.running() && t.period >= windowBelow)
}

// rewire routes afresh when the flow was edited during the transaction.
func (t *tx) rewire() error {
	if t.wiring == t.n.wiring {
		return nil
	}
	t.wiring = t.n.wiring
	if err := t.checkFates(t.decided); err != nil {
		t.Yield()
		return fmt.Errorf("the flow changed during this transaction: %w", err)
	}
	t.route()
	return nil
}

// apply makes the decided FlowFiles, the state and the counts take effect. Outputs go first, so that shared content
// and runs never look unused.
func (t *tx) apply() {
	e, n, now := t.e, t.n, time.Now()
	var totals Totals
	var stumbled []*repository.Item
	flows := edgeTotals{now: now}
	if n.valve != nil {
		n.valve.keepOriginals(t)
	}
	for _, m := range t.moves {
		size, failure := m.item.Content.Size(), t.failureHere(m)
		for _, step := range n.stepsOf(m.item.Trail) {
			if failure != nil {
				step.Failed++
			} else if m.edge != nil && m.file.fate == sent && !m.file.retried {
				step.Out++
			}
		}
		if failure != nil {
			totals.Failed++
		}
		if m.edge == nil {
			e.endAsFailed(&m.item.Data)
			continue
		}
		if m.file.fate != sent || m.file.retried {
			e.enqueue(m.edge, m.item)
		} else {
			e.forward(m.edge, m.item)
			totals.Out, totals.BytesOut = totals.Out+1, totals.BytesOut+size
			traffic := flows.of(m.edge)
			traffic.In, traffic.BytesIn = traffic.In+1, traffic.BytesIn+size
		}
		if failure != nil && failed(m.item.Trail) && (m.edge.to == n || failure.Attempts > manyAttempts) {
			stumbled = append(stumbled, m.item)
		}
	}
	for _, f := range t.decided {
		t.settleFile(f, &totals, &flows, len(stumbled) == 0)
	}
	flows.flush()
	for _, item := range stumbled {
		at := slices.IndexFunc(item.Trail.Failures, func(f repository.Failure) bool { return f.Component == t.id })
		e.stumble(item.Trail, fmt.Sprintf("%q keeps failing: %s", t.title, item.Trail.Failures[at].Reason))
	}
	n.meter.add(now, totals, nil)
	n.trouble, n.stumbles = "", 0
	t.applyCounts()
	t.applyState()
	t.applyWakes()
	t.applyAcknowledgements()
	for _, done := range t.callbacks {
		e.repo.AfterDurable(done)
	}
	if t.needsSyncNow {
		e.repo.Cut()
	}
	t.moves, t.decided, t.counts, t.callbacks = t.moves[:0], t.decided[:0], t.counts[:0], nil
}

// failureHere returns the failure that this transaction added to a move's trail, or nil.
func (t *tx) failureHere(m move) *repository.Failure {
	if f := m.file; failed(m.item.Trail) && f.fate == sent && f.outlet.Fails && !f.retried {
		for i := range m.item.Trail.Failures {
			if failure := &m.item.Trail.Failures[i]; failure.Component == t.id {
				return failure
			}
		}
	}
	return nil
}

func (t *tx) settleFile(f *file, totals *Totals, flows *edgeTotals, progress bool) {
	if f.fate == gone || f.fate == returned {
		return
	}
	t.produced = t.produced || f.fate == sent
	// Passing a failed FlowFile along is no progress: it may be on its way round again.
	if progress && (!failed(f.trail) || f.retried || f.fate == sent && !f.outlet.Fails && !failed(forgive(f.trail, t.id))) {
		t.e.noteProgress(f.trail)
	}
	if f.edge != nil && f.fate != requeued && !f.retried {
		size := f.item.Content.Size()
		totals.In, totals.BytesIn = totals.In+1, totals.BytesIn+size
		traffic := flows.of(f.edge)
		traffic.Out, traffic.BytesOut = traffic.Out+1, traffic.BytesOut+size
		for _, step := range t.n.stepsOf(f.trail) {
			step.In++
		}
	}
	t.removeItem(f)
	f.fate, f.draft = gone, nil
}

func (t *tx) removeItem(f *file) {
	switch {
	case f.private != nil:
		t.e.unpark(f.private, f.item)
	case f.item != nil:
		t.e.dequeue(f.edge, f.item)
	}
}

func (t *tx) applyCounts() {
	for _, c := range t.counts {
		t.n.counters[c.name] += c.delta
		for _, step := range t.n.stepsOf(c.trail) {
			if step.Counters == nil {
				step.Counters = map[string]int64{}
			}
			step.Counters[c.name] += c.delta
		}
	}
}

func (t *tx) rollBack() {
	notify(t.callbacks, t.err)
	if t.escrow != nil {
		t.abandonEscrow()
	}
	interrupted := t.ctx.Err() != nil
	if !interrupted && (t.yielded || len(t.inputs) == 0) && t.cancel != nil {
		t.n.stumble(t.err)
	}
	if t.firing != nil && !interrupted {
		t.e.stumble(t.trail, t.describeError(t.err))
	}
	if t.intent != nil {
		t.leaveIntentOpen()
		return
	}
	for _, f := range t.created {
		if f.partial && f.fate != gone {
			t.inputs = append(t.inputs, f)
		}
	}
	for _, f := range t.inputs {
		if f.fate != gone {
			f.fate, f.rare().err = returned, t.err
		}
	}
	t.returnInputs()
}

func (t *tx) describeError(err error) string {
	return fmt.Sprintf("%q: %s", t.title, t.e.logs.redact(err.Error()))
}

// returnInputs gives back the inputs that failed, with a penalty, and those that were not reached.
func (t *tx) returnInputs() {
	var notBefore int64
	interrupted := t.ctx.Err() != nil
	if !t.yielded && !interrupted {
		notBefore = time.Now().Add(max(t.penalty, firstIdlePause)).UnixMilli()
	}
	var back map[*edge][]*repository.Item
	var lastErr error
	var lastTrail *repository.Trail
	for _, f := range t.inputs {
		if f.fate != returned {
			continue
		}
		if f.err != nil {
			f.item.NotBefore = notBefore
			if !interrupted && (lastErr == nil || f.item.Trail != lastTrail) {
				t.e.stumble(f.item.Trail, t.describeError(f.err))
			}
			lastErr, lastTrail = f.err, f.item.Trail
		}
		if f.partial {
			t.n.settlePartial(f.item, t.e.logs.redact(f.err.Error()), notBefore)
			continue
		}
		if back == nil {
			back = map[*edge][]*repository.Item{}
		}
		back[f.edge] = append(back[f.edge], f.item)
	}
	for g, items := range back {
		t.giveBack(g, items)
	}
	if lastErr != nil && !interrupted {
		if t.e.bench.noteError(lastErr); t.yielded && t.err == nil {
			t.n.stumble(lastErr)
		}
	}
}

const partialPrefix = "partial/" // processor id → the inputs that it has partly processed

var errStopping = errors.New("the processor is stopping")

func (t *tx) Checkpoint(ctx context.Context, input flowfile.File, progress string) error {
	var marker *file
	if input != nil {
		if marker = t.own(input); marker.fate != undecided {
			return errors.New("internal error: the unfinished input of a checkpoint has already been routed")
		}
	}
	if err := errors.Join(t.takeFault(), t.checkFates(t.decided)); err != nil {
		t.fail(err)
		return err
	}
	if marker != nil {
		marker.partial = true // before routing, since half its output cannot be taken back for a retry
	}
	t.route()
	if err := t.shareState(marker, progress); err != nil {
		if marker != nil {
			marker.partial = marker.private != nil
		}
		t.fail(err)
		return err
	}
	t.trace()
	e, n := t.e, t.n
	e.lock()
	err := t.rewire()
	if err == nil {
		t.markUnfinished(marker, progress)
		t.apply()
		t.closeEscrow()
		t.releaseCommitted()
		t.keepRunsOpen()
		t.relieveCongestion()
	} else if t.escrow != nil {
		t.doubt = err
		t.abandonEscrow()
	} else if marker != nil {
		marker.partial = marker.private != nil
	}
	e.unlock()
	t.unlockState()
	t.created = slices.DeleteFunc(t.created, func(f *file) bool { return f.fate == gone })
	t.point, t.stateUndo, t.weight = savepoint{}, t.stateUndo[:0], 0
	if err != nil {
		return err
	}
	started, stopping := time.Now(), false
	err = n.waitUntil(ctx, func() bool { stopping = n.leaving(); return stopping || n.roomIn(outsideCycle) > 0 && !n.mustPace() })
	t.waited += time.Since(started)
	if err == nil && stopping && t.instance.Resumable && marker != nil && marker.edge != nil {
		t.cancel(errStopping)
		return errStopping
	}
	return errors.Join(err, context.Cause(t.ctx))
}

// releaseCommitted lets go of content that now only queues use, so that a long transaction pins no drained file.
func (t *tx) releaseCommitted() {
	t.shared.Lock()
	defer t.shared.Unlock()
	owned := t.owned
	t.owned = nil
	for _, f := range slices.Concat(t.inputs, t.created) {
		if _, inMemory := f.Content.InMemory(); !inMemory && f.fate != gone {
			t.e.repo.Retain(f.Content)
			t.owned = append(t.owned, f.Content)
		}
	}
	for _, content := range owned {
		t.e.repo.Release(content)
	}
}

// keepRunsOpen withholds the verdict of a run whose inputs a checkpoint has ended, while more may yet be sent for it.
func (t *tx) keepRunsOpen() {
	var trails trailUnion
	trails.add(t.trail)
	for _, f := range t.created {
		if f.fate != gone {
			trails.add(f.trail)
		}
	}
	t.e.holdRuns(t.keptOpen, -1)
	t.keptOpen = runsOf(trails.result())
	t.e.holdRuns(t.keptOpen, 1)
}

func (t *tx) markUnfinished(f *file, progress string) {
	if f == nil {
		return
	}
	if f.edge == nil && t.firing != nil {
		t.n.spend(t.firing)
	}
	data, note := t.unfinished(f, progress)
	t.rehome(f, t.n.partials, data, &note)
}

// unfinished returns how a partly processed FlowFile is stored.
func (t *tx) unfinished(f *file, progress string) (repository.Data, repository.Note) {
	if f.edge != nil {
		return f.item.Data, repository.Note{Home: f.edge.id, Progress: progress}
	}
	data := *f.Data
	data.Trail, f.ownsAttributes = f.trail, false // the stored copy shares them
	return data, repository.Note{Progress: progress}
}

// rehome moves the item that stands for a FlowFile to a private queue.
func (t *tx) rehome(f *file, to *repository.Queue, data repository.Data, note *repository.Note) {
	data.Note = note
	item := t.e.park(to, data)
	t.removeItem(f)
	f.item, f.private = item, to
}

// park stores a taken item in a private queue, where it still counts as in motion.
func (e *Engine) park(q *repository.Queue, data repository.Data) *repository.Item {
	item := &repository.Item{Data: data}
	q.PushTaken(item)
	e.countLive(item.Trail, 1)
	return item
}

func (e *Engine) unpark(q *repository.Queue, item *repository.Item) {
	q.Remove(item)
	e.countLive(item.Trail, -1)
}

func (n *node) settlePartials(reason string, notBefore int64) {
	for _, item := range takeAll(n.partials, nil) {
		n.settlePartial(item, reason, notBefore)
	}
}

// settlePartial gives a partly processed input again, where that is safe, and otherwise sends it to failure.
func (n *node) settlePartial(item *repository.Item, reason string, notBefore int64) {
	e, data := n.e, item.Data
	defer e.unpark(n.partials, item)
	if home := e.edges[data.Note.Home]; home != nil && n.instance.Resumable {
		e.enqueue(home, &repository.Item{Data: data, NotBefore: notBefore})
		return
	}
	failure := repository.Failure{Component: n.id, Reason: "part of the output was sent on, then: " + reason, Queue: data.Note.Home, Altered: true}
	var links []link
	if at := slices.IndexFunc(n.wiring.outlets, func(out outlet) bool { return out.Fails }); at >= 0 {
		failure.Relationship, links = n.wiring.outlets[at].Name, n.wiring.outlets[at].links
	}
	data.Trail, data.Note = blame(data.Trail, failure), nil
	// Another attempt would send the first part twice.
	links = slices.DeleteFunc(slices.Clone(links), func(l link) bool { return l.inCycle })
	if len(links) == 0 {
		e.endAsFailed(&data)
	}
	for _, l := range links {
		e.enqueue(l.edge, &repository.Item{Data: data})
		data.ID = e.repo.NextID()
	}
}
