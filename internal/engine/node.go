package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// node is a processor, port or funnel at run time. It lasts through edits, which replace its step and its wiring.
type node struct {
	*step
	e               *Engine
	wiring          *wiring
	inputs, outputs []*edge
	cycle           *node   // the same for all nodes that can reach each other
	feeders         []*node // see upstream
	valve           *valve  // of the group that it is a way into or out of
	overdue         bool    // its stateless group is giving up its work
	removed         bool
	isStirred       bool

	live       *session // nil while stopped
	changing   bool     // a start or a stop is under way
	active     map[int]*tx
	guests     int // transactions from Host.Transact
	lastTurn   chan struct{}
	backingOut map[*edge]int // how many inputs overlapping tasks have returned since one of them failed
	batch      int
	paced      bool // it waits for a consumer to catch up
	rotation   int  // the input to try first

	timer     *time.Timer
	timerAt   time.Time
	restUntil time.Time
	waiters   chan struct{} // closed at the next stir
	once      bool
	trouble   string // why the last attempt failed
	stumbles  int

	clock
	claiming bool // a firing of its cron schedule, in a cluster
	firings  []*firing
	window   *run
	holdings
	unresolved map[int]*intent
	acks       []*acknowledgement
	partials   *repository.Queue

	stepCache stepCache
	allowance allowance
	meter     meter
	counters  map[string]int64
}

// session is a node from Start to Stop.
type session struct {
	config    *config
	cancel    context.CancelFunc
	listening chan struct{} // closed when Listen has returned
	broken    bool
}

func newNode(e *Engine, s *step) *node {
	return &node{
		e: e, step: s, wiring: new(wiring), batch: 1, active: map[int]*tx{}, unresolved: map[int]*intent{},
		counters: map[string]int64{}, partials: e.repo.Queue(partialPrefix + s.id),
	}
}

func (n *node) adopt(s *step) {
	if s.config != n.config || s.state != n.state {
		n.restUntil, n.trouble, n.stumbles = time.Time{}, "", 0
	}
	if s.timing != n.timing || s.isSource != n.isSource {
		n.stopClock()
	}
	n.step, n.inputs, n.outputs, n.feeders, n.valve, n.overdue = s, nil, nil, nil, nil, false
}

func (n *node) remove() {
	n.removed, n.inputs, n.outputs, n.wiring = true, nil, nil, new(wiring)
	n.unholdAll()
	n.stopClock()
	n.stir()
}

func (n *node) logger() *slog.Logger { return n.log.Load() }

func (n *node) stir() {
	if !n.isStirred {
		n.isStirred = true
		n.e.stirred = append(n.e.stirred, n)
	}
}

func (n *node) able() bool {
	return n.e.mode != Idle && !n.e.closing && !n.removed && n.problem == "" && n.state != flow.Disabled
}

// running reports whether the node takes its inputs and follows its schedule.
func (n *node) running() bool {
	switch {
	case !n.able() || !n.inPlace():
		return false
	case n.e.mode == OnDemand:
		return n.instance.Listen == nil || n.e.bench != nil
	}
	return n.started()
}

func (n *node) started() bool { return n.state == flow.Running }

// wanted also covers a stopped processor that has been asked to run once, or has its last work to finish.
func (n *node) wanted() bool {
	inDoubt := len(n.unresolved) > 1 || len(n.unresolved) == 1 && n.unresolved[stateSlot] == nil
	return n.running() || n.able() && ((n.once || len(n.firings) > 0) && n.inPlace() || len(n.acks) > 0 || inDoubt)
}

// leaving reports that the present session should end.
func (n *node) leaving() bool {
	return n.live != nil && (!n.wanted() || n.live.config.instance != n.instance || n.live.broken || (n.live.listening != nil) != n.shouldListen())
}

func (n *node) shouldListen() bool { return n.instance.Listen != nil && n.inPlace() }

func (n *node) interruptTasks(cause error) {
	for _, t := range n.active {
		if t.cancel != nil {
			t.cancel(cause)
		}
	}
}

// advance does whatever the node can do now, and arranges to be stirred when time alone would let it do more.
func (n *node) advance() {
	if n.waiters != nil {
		close(n.waiters)
		n.waiters = nil
	}
	now := time.Now()
	n.paced = false
	defer n.endPacing()
	n.tick(now)
	n.giveUpFirings()
	n.passOnFirings()
	n.startResolvingState(now)
	switch {
	case n.changing:
	case n.leaving():
		if len(n.active) == 0 {
			n.stop()
		}
	case !n.wanted():
	case now.Before(n.restUntil):
		// A yield is about new work, so it does not hold up the end of a run.
		if n.wakeAt(n.restUntil); n.live != nil && n.trouble == "" {
			n.startAcknowledging()
		}
	case n.live == nil:
		n.start()
	default:
		for n.startTask(now) {
		}
	}
}

func (n *node) wakeAt(at time.Time) {
	if !n.timerAt.IsZero() && !at.Before(n.timerAt) {
		return
	}
	// A timer does not follow the wall clock through a suspend or a correction, so a long wait is taken in parts.
	const longestSleep = time.Minute
	n.timerAt = at
	if n.timer == nil {
		n.timer = time.AfterFunc(longestSleep, func() {
			n.e.lock()
			defer n.e.unlock()
			n.timerAt = time.Time{}
			n.stir()
		})
	}
	n.timer.Reset(min(time.Until(at), longestSleep))
}

func (n *node) rest(duration time.Duration) {
	if until := time.Now().Add(duration); until.After(n.restUntil) {
		n.restUntil = until
	}
}

// stumble notes a failed attempt, and rests longer each time that one follows another.
func (n *node) stumble(err error) {
	const shortest, longest = 10 * time.Millisecond, 10 * time.Second
	n.trouble = n.e.logs.redact(err.Error())
	for _, f := range n.firings {
		f.trouble = n.trouble
	}
	n.rest(max(n.yield, min(max(n.yield, shortest)<<min(n.stumbles, 10), longest, n.e.options.BlockedAfter/4)))
	n.stumbles++
	n.e.bench.noteError(err)
	n.e.armWatchdog()
}

func (n *node) start() {
	e, c := n.e, n.config
	ctx, cancel := context.WithCancel(e.ctx)
	var err error
	n.changing = true
	e.spawn(func() {
		if err = e.startComponent(ctx, c, host{n}); err != nil {
			err = fmt.Errorf("cannot start: %w", err)
			c.log.Load().Error(err.Error())
		}
	}, func() {
		n.changing = false
		n.stir()
		if err != nil {
			cancel()
			n.stumble(err)
			return
		}
		n.live = &session{config: c, cancel: cancel}
		if c.instance.Listen != nil && n.inPlace() {
			n.listen(ctx, n.live)
		}
		n.settlePartials("Millrace stopped while this FlowFile was only partly processed", 0)
	})
}

func (n *node) listen(ctx context.Context, s *session) {
	s.listening, n.trouble = make(chan struct{}), ""
	n.e.workers.Go(func() {
		err := protect(func() error { return s.config.instance.Listen(ctx, host{n}) })
		close(s.listening)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("it returned early")
		}
		s.config.log.Load().Error("stopped listening: " + err.Error())
		n.e.lock()
		defer n.e.unlock()
		s.broken = true
		n.stumble(err)
		n.stir()
	})
}

func (n *node) stop() {
	s := n.live
	n.changing, n.live = true, nil
	n.unholdAll()
	n.e.spawn(func() {
		s.cancel()
		if s.listening != nil {
			<-s.listening
		}
		stopComponent(s.config)
	}, func() {
		n.changing = false
		n.closeWindow()
		n.stir()
	})
}

// waitUntil waits for a condition, which is tested under the lock whenever the node is stirred.
func (n *node) waitUntil(ctx context.Context, condition func() bool) error {
	for {
		n.e.lock()
		if condition() {
			n.e.unlock()
			return nil
		}
		if n.waiters == nil {
			n.waiters = make(chan struct{})
		}
		stirred := n.waiters
		n.e.unlock()
		select {
		case <-stirred:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// protect turns a panic in a component into an error.
func protect(work func() error) (err error) {
	defer catchPanic(&err)
	return work()
}

func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
	}
}
