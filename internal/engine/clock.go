package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

const (
	cronPrefix = "engine/cron/" // processor id → its next firing, to notice one that was missed

	// A listener, or a timer faster than this, has its firings share one run for the length of a window.
	windowBelow = time.Second
	windowSpan  = 10 * time.Second

	// A source that finds nothing is asked less and less often.
	firstIdlePause = 10 * time.Millisecond
	lastIdlePause  = time.Second
	promptPause    = 200 * time.Millisecond
)

// clock is a node's place in its schedule.
type clock struct {
	ticking  bool
	nextFire time.Time // zero under cron when there is no further firing
	gateOpen bool      // a scheduled processor in mid-flow may take input
	idle     time.Duration
	placed   cronEdition // what a cluster's log has the next firing of
}

// firing is one call of a source that a run is owed.
type firing struct {
	run    *run
	active bool
	spent  bool // it has made output that must not be made again
	// trouble is why an attempt at it failed.
	trouble string
}

// onSchedule reports whether the node's schedule applies. A run on demand does not wait for the hour.
func (n *node) onSchedule() bool {
	if n.isSource || n.cron != nil {
		return n.e.mode == Scheduled && n.instance.Listen == nil
	}
	return n.period > 0
}

func (n *node) gated() bool { return !n.isSource && n.onSchedule() }

func (n *node) tick(now time.Time) {
	if !n.running() || !n.onSchedule() {
		// A timer keeps its place while another node is primary, or each lapse of the lease would fire it.
		if paused := n.primaryOnly && n.cron == nil && n.able() && n.started(); paused {
			n.closeWindow()
		} else if n.ticking {
			n.stopClock()
		}
		return
	}
	if n.claiming {
		return
	}
	if !n.ticking {
		n.startClock(now)
	}
	switch {
	case n.claiming:
	case n.cron == nil && now.Before(n.nextFire):
		n.wakeAt(n.nextFire)
	case n.cron == nil && n.isSource:
		n.fireTimer()
	case n.cron == nil:
		n.gateOpen = true
	case n.nextFire.IsZero():
	case now.Before(n.nextFire) && n.sharesClock() && n.placed != n.cronEdition():
		n.claim(time.Time{}, n.nextFire)
	case now.Before(n.nextFire):
		n.wakeAt(n.nextFire)
	case n.sharesClock():
		due := n.nextFire
		n.nextFire = n.cron.Next(now)
		n.claim(due, n.nextFire)
	default:
		n.fireCron()
		n.scheduleCron(now)
	}
}

func (n *node) startClock(now time.Time) {
	n.clock = clock{ticking: true}
	if n.cron == nil {
		return
	}
	if n.sharesClock() {
		n.startSharedClock(now)
		return
	}
	if stored, _ := n.e.readNumber(cronPrefix + n.id); stored != 0 && n.isSource && n.live == nil {
		if due := time.UnixMilli(int64(stored)); due.Before(now) {
			n.e.recordMissed(n, fmt.Sprintf("the firing at %s was missed, because Millrace was not running", due.Format(time.RFC3339)))
		}
	}
	n.scheduleCron(now)
}

func (n *node) scheduleCron(now time.Time) {
	if n.nextFire = n.cron.Next(now); n.nextFire.IsZero() {
		n.e.repo.Delete(cronPrefix + n.id)
		return
	}
	n.e.putNumber(cronPrefix+n.id, uint64(n.nextFire.UnixMilli()))
	n.wakeAt(n.nextFire)
}

func (n *node) stopClock() {
	stoppedByUser := n.e.mode == Scheduled && !n.e.closing
	if n.cron != nil && n.ticking && stoppedByUser {
		n.e.repo.Delete(cronPrefix + n.id)
	}
	n.clock = clock{}
	n.closeWindow()
}

func (n *node) fireCron() {
	switch {
	case !n.isSource:
		n.gateOpen = true
	case n.e.isQueued(n):
		n.e.recordMissed(n, "the firing was skipped, because an earlier one is still waiting for its turn")
	default:
		n.e.submit(n.e.newRun(TriggerCron, n.groupID, n))
	}
}

func (n *node) fireTimer() {
	atOnce := 1
	if n.period == 0 {
		atOnce = n.maxTasks()
	}
	if len(n.firings) >= atOnce || n.e.isQueued(n) || n.roomDownstream() == 0 {
		return
	}
	if n.period < orderlyTimer && n.e.rivalOf(n.groupID, nil) != nil {
		return // such a firing would not wait in line
	}
	if n.period < windowBelow {
		n.owe(n.windowRun(TriggerTimer))
		return
	}
	r := n.e.newRun(TriggerTimer, n.groupID, n)
	if r.tentative = true; n.period < orderlyTimer {
		r.markRoutine()
	}
	n.e.submit(r)
}

// owe has the source called once for a run.
func (n *node) owe(r *run) {
	r.holds++
	n.firings = append(n.firings, &firing{run: r})
	n.stir()
}

// giveUpFirings keeps a stopped source from trying again. A run that a scheduler asked for keeps its patience.
func (n *node) giveUpFirings() {
	if n.trouble == "" || n.e.mode != Scheduled || n.e.closing || n.state == flow.Running {
		return
	}
	for _, f := range slices.Clone(n.firings) {
		if r := f.run; f.trouble != "" && !f.active && !r.ended() && slices.Contains([]Trigger{TriggerOnce, TriggerTimer, TriggerCron}, r.Trigger) {
			r.Reason = fmt.Sprintf("%q: %s", n.title, f.trouble)
			n.e.declare(r, Failed)
		}
	}
}

// spend stops a crash from repeating a firing.
func (n *node) spend(f *firing) {
	f.spent = true
	f.run.Pending = slices.DeleteFunc(f.run.Pending, func(id string) bool { return id == n.id })
	n.e.touch(f.run)
}

func (n *node) endFiring(f *firing, produced bool) {
	at := slices.Index(n.firings, f)
	if at < 0 {
		return
	}
	n.firings = slices.Delete(n.firings, at, at+1)
	n.spend(f)
	f.run.holds--
	n.stir()
	if n.cron != nil || f.run.Trigger != TriggerTimer {
		return
	}
	if n.idle = min(max(2*n.idle, firstIdlePause), lastIdlePause); produced {
		n.idle = 0
	} else if n.window != nil && time.Since(n.window.Created) > windowBelow {
		n.closeWindow()
	}
	if n.instance.Prompt {
		n.idle = min(n.idle, promptPause)
	}
	n.nextFire = time.Now().Add(max(n.period, n.idle))
}

// windowRun returns the run that the node's frequent firings currently share.
func (n *node) windowRun(trigger Trigger) *run {
	if n.window != nil && n.window.ended() {
		n.closeWindow()
	}
	if n.window == nil {
		r := n.e.newRun(trigger, n.groupID)
		r.Sources, r.tentative, r.holds = []string{n.id}, true, 1
		r.markRoutine()
		n.e.begin(r)
		n.window = r
		r.timer = time.AfterFunc(windowSpan, func() {
			n.e.lock()
			defer n.e.unlock()
			if n.window == r {
				n.closeWindow()
			}
		})
	}
	return n.window
}

func (n *node) closeWindow() {
	if r := n.window; r != nil {
		n.window = nil
		r.timer.Stop()
		r.holds--
		n.e.touch(r)
	}
}

// RunOnce triggers a processor one time, whether or not it is running. For a source it returns the run's id.
func (e *Engine) RunOnce(id string) (runID string, err error) {
	e.lock()
	defer e.unlock()
	n := e.nodes[id]
	switch {
	case n == nil || n.kind != flow.KindProcessor:
		return "", fmt.Errorf("processor %s: %w", id, ErrNotFound)
	case !n.able():
		return "", conflict("%s", n.whyStopped())
	case n.instance.Listen != nil:
		return "", conflict("%q listens for data, so it cannot run just once", n.title)
	case n.isSource:
		r := e.newRun(TriggerOnce, n.groupID, n)
		e.submit(r)
		return r.ID, nil
	}
	n.once = true
	n.stir()
	return "", nil
}
