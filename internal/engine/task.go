package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// Each is given more inputs at a time while its batches are quick, and fewer when they are slow.
const (
	largestBatch = 512
	quickBatch   = 4 * time.Millisecond
	slowBatch    = 25 * time.Millisecond
	heavyBatch   = 4 << 20 // bytes of new content and attributes held in memory

	diskRecheck = 500 * time.Millisecond
)

// roomDownstream is how many FlowFiles the fullest outgoing queue can still take.
func (n *node) roomDownstream() int { return n.roomIn(func(*edge) bool { return true }) }

func (n *node) roomIn(matters func(*edge) bool) int {
	room := largestBatch
	for _, g := range n.outputs {
		if matters(g) {
			room = min(room, g.askRoom())
		}
	}
	return room
}

func outsideCycle(g *edge) bool { return !g.inCycle }

func (n *node) hasRoomForIntake() bool {
	if n.e.repo.DiskLow() != nil {
		n.wakeAt(time.Now().Add(diskRecheck))
		return false
	}
	return n.roomDownstream() > 0
}

// usableInputs applies back pressure. A cycle whose queues are all full goes on working through them, and takes
// nothing from outside.
func (n *node) usableInputs() (inputs []*edge, room int) {
	if room := n.roomDownstream(); room > 0 {
		return n.inputs, room
	}
	if n.instance.AnyRoom {
		for i := range n.wiring.outlets {
			if room := n.wiring.outlets[i].room(); room > 0 {
				return n.inputs, room
			}
		}
	}
	if n.roomIn(outsideCycle) > 0 {
		for _, g := range n.inputs {
			if g.inCycle && g.room() == 0 {
				inputs = append(inputs, g)
			}
		}
	}
	return inputs, min(len(inputs), 1)
}

func (n *node) inputReady(inputs []*edge, now time.Time) (ready bool) {
	for _, g := range inputs {
		if g.resting {
			continue
		}
		if g.queue.Ready(now.UnixMilli()) {
			ready = true
		} else if end := g.queue.NextPenaltyEnd(); end != 0 {
			n.wakeAt(time.UnixMilli(end))
		}
	}
	return ready
}

// startTask starts one piece of work, if there is any and a task is free for it.
func (n *node) startTask(now time.Time) bool {
	if n.startResolving() || n.startAcknowledging() {
		return true
	}
	if len(n.active)+len(n.unresolved) >= n.maxTasks() || len(n.unresolved) > 0 && n.unresolved[stateSlot] != nil ||
		n.e.bench.paused() || n.overdue || n.mustPace() {
		return false
	}
	return n.startOnInput(now) || n.startFiring()
}

func (n *node) startFiring() bool {
	at := slices.IndexFunc(n.firings, func(f *firing) bool { return !f.active })
	if at < 0 || len(n.acks) > 0 || !n.inPlace() || !n.hasRoomForIntake() || n.valve != nil && !n.valve.open {
		return false
	}
	t := n.begin(n.e.ctx)
	t.firing, t.trail = n.firings[at], n.firings[at].run.trail
	t.firing.active = true
	n.launch(t, func() error { return t.instance.Source(t.ctx, t) })
	return true
}

func (n *node) startOnInput(now time.Time) bool {
	single := n.once || n.gated()
	if !n.once && (!n.running() || n.gated() && !n.gateOpen) || single && len(n.active) > 0 {
		return false
	}
	inputs, room := n.usableInputs()
	if n.valve != nil && !n.isSource {
		inputs, room = n.inputs, n.valve.allowance(n, room)
	}
	if room == 0 {
		return false
	}
	ready := n.inputReady(inputs, now)
	if !ready && n.gated() && n.cron != nil {
		n.markBins(func(*bin) flowfile.Due { return flowfile.Scheduled })
	}
	if due := n.offerDueBins(now); !ready && !due {
		if n.cron != nil {
			n.gateOpen = false
		}
		if n.once {
			n.once = false
			n.stir()
		}
		return false
	}
	t := n.begin(n.e.ctx)
	t.sources, t.single = inputs, single
	n.takeTurn(t)
	if t.quota = min(n.batch, room); single {
		t.quota = 1
	}
	if t.instance.Batch != nil {
		n.launch(t, func() error { return t.instance.Batch(t.ctx, t) })
		return true
	}
	// An intent covers a whole transaction.
	if t.instance.Resolve != nil {
		t.quota = 1
	}
	t.take(t.quota, nil, now)
	n.launch(t, t.runEach)
	return true
}

func (n *node) launch(t *tx, work func() error) {
	for n.active[t.slot] != nil || n.unresolved[t.slot] != nil {
		t.slot++
	}
	n.active[t.slot] = t
	if n.valve != nil && (t.firing != nil || !n.isSource) {
		n.valve.began(n, t)
	}
	t.ctx, t.cancel = context.WithCancelCause(t.ctx)
	e := n.e
	e.busy++
	e.workers.Go(func() {
		t.err = protect(work)
		t.took = time.Since(t.began) - t.waited
		if t.after != nil {
			if <-t.after; errors.Is(context.Cause(t.ctx), errOvertaking) {
				t.err = errOvertaking
			}
		}
		t.prepare()

		e.lock()
		t.finish()
		t.relieveCongestion()
		t.endTurn()
		delete(n.active, t.slot)
		n.afterTask(t)
		e.busy--
		e.unlock()

		t.cancel(nil)
		t.release()
	})
}

// relieveCongestion keeps the task, though not the lock, until the disk has caught up.
func (t *tx) relieveCongestion() {
	if e := t.e; e.repo.Congested() {
		cut := e.repo.Cut()
		e.unlock()
		_ = cut.Wait(e.ctx) // a failed cut halts the engine
		e.lock()
	}
}

func (n *node) afterTask(t *tx) {
	n.stir()
	now := time.Now()
	switch {
	case t.took > slowBatch:
		n.batch = max(n.batch/2, 1)
	case t.took < quickBatch && t.taken >= n.batch:
		n.batch = min(n.batch*4, largestBatch)
	}
	if t.yielded {
		n.rest(t.yieldFor)
	}
	if f := t.firing; f != nil {
		f.active = false
		return
	}
	n.once = false
	if t.released > 0 || t.err != nil {
		n.offerBinsAgain()
	}
	// A merge on a schedule goes on until it has taken all that is waiting.
	if n.gated() && (t.heldCount == 0 || n.cron == nil && !n.inputReady(n.inputs, now)) {
		if n.gateOpen = false; n.cron == nil {
			n.nextFire = now.Add(n.period)
		}
	}
	if t.taken == 0 && t.released == 0 && t.declined {
		n.rest(max(n.yield/10, firstIdlePause))
	}
}

// runEach gives the processor its inputs one at a time, and undoes only the one that fails.
func (t *tx) runEach() error {
	if t.instance.Effect {
		if err := t.Sync(t.ctx); err != nil {
			return err
		}
	}
	inputs := t.inputs
	if len(inputs) == 1 {
		return t.handle(inputs[0])
	}
	const clockEvery = 16
	for i, f := range inputs {
		// A later batch may already be under way in an ordered node, so there this one must finish.
		timeToLook := i > 0 && (i < clockEvery || i%clockEvery == 0 || t.instance.Effect)
		overBudget := t.turn == nil && (t.weight > heavyBatch || timeToLook && time.Since(t.began)-t.waited > 2*slowBatch)
		if t.yielded || overBudget || t.ctx.Err() != nil {
			for _, untouched := range inputs[i:] {
				untouched.fate = returned
			}
			break
		}
		t.save()
		if err := t.handle(f); err != nil {
			t.undo(f, err)
		}
	}
	return nil
}

func (t *tx) handle(f *file) (err error) {
	defer catchPanic(&err)
	t.trail = f.trail
	route, err := t.instance.Each(t.ctx, t, f)
	if err == nil && route.Name != "" {
		t.Send(f, route)
	}
	if err = errors.Join(err, t.takeFault()); err != nil {
		return err
	}
	if err := t.checkFate(f); err != nil {
		return err
	}
	return t.checkFates(t.created[t.point.created:])
}
