package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

// RunState is where a run stands.
type RunState string

// The states of a run. The last three are verdicts.
const (
	Queued    RunState = "queued"
	Running   RunState = "running"
	Blocked   RunState = "blocked"
	Succeeded RunState = "succeeded"
	Failed    RunState = "failed"
	Cancelled RunState = "cancelled"
)

// Ended reports whether the state is a verdict.
func (s RunState) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Trigger is what started a run.
type Trigger string

// The triggers.
const (
	TriggerCommand  Trigger = "command"
	TriggerAPI      Trigger = "api"
	TriggerCron     Trigger = "cron"
	TriggerTimer    Trigger = "timer"
	TriggerListener Trigger = "listener"
	TriggerOnce     Trigger = "once"
	TriggerReplay   Trigger = "replay"
)

// Run is one firing of some sources, with all that descends from it.
type Run struct {
	ID        string   `json:"id"`
	State     RunState `json:"state"`
	Reason    string   `json:"reason,omitempty"`
	Key       string   `json:"key,omitempty"`
	GroupID   string   `json:"groupId"`
	GroupName string   `json:"group"`
	Trigger   Trigger  `json:"trigger"`
	// Parameters are the values that it was given in place of the flow's.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Missed marks the record of a scheduled firing that did not happen.
	Missed bool `json:"missed,omitempty"`
	// RetryOf is the run whose kept FlowFiles this one took over.
	RetryOf string `json:"retryOf,omitempty"`
	// In a cluster, Node is the id of the node where it began, and Nodes are those that have a part in it.
	Node  string    `json:"node,omitempty"`
	Nodes []RunNode `json:"nodes,omitempty"`

	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	// Sources are the ids of the processors that it fires, and Pending those that have not finished.
	Sources []string `json:"sources,omitempty"`
	Pending []string `json:"pending,omitempty"`

	// InMotion counts its FlowFiles that are queued or being worked on, Failed those that ended badly, and Kept
	// those that are stored for inspection and retry.
	InMotion int   `json:"inMotion"`
	Failed   int64 `json:"failed"`
	Kept     int   `json:"kept"`
	// Retryable says that a retry can give some of the kept FlowFiles again.
	Retryable   bool  `json:"retryable,omitempty"`
	RowsRead    int64 `json:"rowsRead"`
	RowsWritten int64 `json:"rowsWritten"`

	// Failures are the first distinct reasons.
	Failures []RunFailure `json:"failures,omitempty"`
	Steps    []*RunStep   `json:"steps,omitempty"`
}

// RunFailure is one reason for which FlowFiles failed.
type RunFailure struct {
	ComponentID  string `json:"componentId"`
	Component    string `json:"component"`
	Relationship string `json:"relationship,omitempty"`
	Reason       string `json:"reason"`
	// FlowFile is the UUID of the first of Count.
	FlowFile string `json:"flowFile"`
	Count    int64  `json:"count"`
}

// RunStep is what one processor did in a run.
type RunStep struct {
	ID       string           `json:"id"`
	Name     string           `json:"name"`
	In       int64            `json:"in"`
	Out      int64            `json:"out"`
	Failed   int64            `json:"failed"`
	First    time.Time        `json:"first"`
	Last     time.Time        `json:"last"`
	Counters map[string]int64 `json:"counters,omitempty"`
}

const mostFailuresListed = 20

// run is a run that is unfinished, or whose FlowFiles have outlived its verdict.
type run struct {
	Run
	*sharing // nil on a lone node
	id       uint64
	trail    *repository.Trail
	steps    map[string]*RunStep

	live, held int
	holds      int  // firings, acknowledgements and windows that keep it open
	tentative  bool // a timer's run is on record only once it has something to show
	period     time.Duration
	timer      *time.Timer

	isTouched    bool
	isChanged    bool // here, and not only by news from another node
	progressed   bool // since the watchdog last looked
	trouble      string
	blockedSince time.Time
	decided      chan struct{} // closed when the verdict is durable
	shown        bool          // the same, under the lock
}

// runBook is the engine's account of runs.
type runBook struct {
	runs        map[uint64]*run
	recentRun   *run   // spares the map for a batch of one run
	line        []*run // queued, oldest first
	touched     []*run
	claimants   []*run // those whose parameters are in force
	unsaved     map[*run]struct{}
	cancelled   map[*run]struct{} // those that still have FlowFiles in motion
	watchdog    alarm
	expiry      alarm
	lastPrune   time.Time
	interrupted []*run // found at start, until the graph is built
	settlements uint64
}

func (r *run) ended() bool { return r.State.Ended() }

func (e *Engine) newRun(trigger Trigger, groupID string, sources ...*node) *run {
	id := e.repo.NextIDInTime()
	group, _ := e.snapshot.Index.Lookup(groupID)
	r := e.track(id, Run{ID: e.repo.UUID(id), State: Queued, Trigger: trigger, GroupID: groupID, GroupName: group.Name, Created: time.Now()})
	for _, n := range sources {
		r.Sources, r.period = append(r.Sources, n.id), n.period
	}
	r.Pending = slices.Clone(r.Sources)
	if e.cluster != nil {
		r.Node, r.sharing = e.cluster.id, new(sharing)
	}
	e.touch(r)
	e.armWatchdog()
	return r
}

func (e *Engine) track(id uint64, record Run) *run {
	r := &run{Run: record, id: id, trail: &repository.Trail{Runs: []uint64{id}}, steps: map[string]*RunStep{}, decided: make(chan struct{})}
	for _, step := range r.Steps {
		r.steps[step.ID] = step
	}
	e.runs[id] = r
	return r
}

func (e *Engine) touch(r *run) {
	r.isChanged = true
	e.look(r)
}

// look has a run settled before the lock is released.
func (e *Engine) look(r *run) {
	if !r.isTouched {
		r.isTouched = true
		e.touched = append(e.touched, r)
	}
}

func (e *Engine) eachRun(ids []uint64, visit func(*run)) {
	for _, id := range ids {
		r := e.recentRun
		if r == nil || r.id != id {
			r = e.runs[id]
			e.recentRun = r
		}
		if r != nil {
			visit(r)
			e.touch(r)
		}
	}
}

func (e *Engine) countLive(trail *repository.Trail, delta int) {
	e.eachRun(runsOf(trail), func(r *run) { r.live += delta })
}

func (e *Engine) holdRuns(ids []uint64, delta int) { e.eachRun(ids, func(r *run) { r.holds += delta }) }

func (e *Engine) noteProgress(trail *repository.Trail) {
	e.eachRun(runsOf(trail), func(r *run) { r.progressed, r.trouble = true, "" })
}

// stepsOf returns the node's line in each run of a trail. The result is valid until the next call.
func (n *node) stepsOf(trail *repository.Trail) []*RunStep {
	cache := &n.stepCache
	if cache.trail == trail && cache.settled == n.e.settlements {
		return cache.steps
	}
	cache.trail, cache.settled, cache.steps = trail, n.e.settlements, cache.steps[:0]
	if n.component == nil {
		return nil
	}
	now := time.Now()
	n.e.eachRun(runsOf(trail), func(r *run) {
		step := r.steps[n.id]
		if step == nil {
			step = &RunStep{ID: n.id, Name: n.title, First: now}
			r.steps[n.id], r.Steps = step, append(r.Steps, step)
		}
		step.Last = now
		cache.steps = append(cache.steps, step)
	})
	return cache.steps
}

type stepCache struct {
	trail   *repository.Trail
	settled uint64
	steps   []*RunStep
}

// recordFailure tells a FlowFile's runs that it has come to an end with a failure that was never made good.
func (e *Engine) recordFailure(data *repository.Data) {
	if !failed(data.Trail) {
		return
	}
	cause := data.Trail.Failures[0]
	e.eachRun(data.Trail.Runs, func(r *run) {
		r.Failed++
		r.tentative = false
		r.listFailure(RunFailure{cause.Component, e.titleOf(cause.Component), cause.Relationship, cause.Reason, e.repo.UUID(data.ID), 1})
	})
}

func (r *Run) listFailure(failure RunFailure) {
	at := slices.IndexFunc(r.Failures, func(f RunFailure) bool { return f.ComponentID == failure.ComponentID && f.Reason == failure.Reason })
	if at >= 0 {
		r.Failures[at].Count += failure.Count
	} else if len(r.Failures) < mostFailuresListed {
		r.Failures = append(r.Failures, failure)
	}
}

func (e *Engine) titleOf(id string) string {
	if g := e.edges[id]; g != nil {
		return fmt.Sprintf("the queue from %s to %s", g.from.title, g.to.title)
	}
	if entry, found := e.snapshot.Index.Lookup(id); found {
		return entry.Title()
	}
	return id
}

// settleRuns gives a verdict to each touched run that has nothing left in motion.
func (e *Engine) settleRuns() {
	e.settlements++
	for i := 0; i < len(e.touched); i++ {
		r := e.touched[i]
		r.tentative = r.tentative && r.live == 0 && len(r.Steps) == 0
		idle := r.live == 0 && r.holds == 0 && e.settleElsewhere(r)
		if idle && e.runs[r.id] != nil && !r.ended() && !r.tentative && !r.Started.IsZero() {
			e.conclude(r)
		}
		if r.isChanged {
			r.isChanged = false
			e.noteForReport(r)
		}
		if idle && e.runs[r.id] != nil && (r.shown && !e.owesReport(r) || r.tentative && !r.Started.IsZero()) {
			e.close(r)
		}
		if !r.tentative {
			e.unsaved[r] = struct{}{}
			e.repo.Changed()
		}
		r.isTouched = false
	}
	clear(e.touched)
	e.touched = e.touched[:0]
}

// conclude ends a run that has nothing left in motion.
func (e *Engine) conclude(r *run) {
	whole := e.summed(e.record(r), r.sharing)
	if r.Reason = ""; whole.Failed == 0 {
		e.end(r, Succeeded)
		return
	}
	r.Reason = whole.Failures[0].Component + ": " + whole.Failures[0].Reason
	if whole.Failed > 1 {
		r.Reason += fmt.Sprintf(" (%d FlowFiles failed in all)", whole.Failed)
	}
	e.end(r, Failed)
}

// end gives a run its verdict, which is shown once it is durable. FlowFiles that are still queued stay so.
func (e *Engine) end(r *run, verdict RunState) {
	r.State, r.Ended, r.tentative = verdict, time.Now(), false
	e.line = slices.DeleteFunc(e.line, func(queued *run) bool { return queued == r })
	for _, id := range r.Sources {
		if n := e.nodes[id]; n != nil {
			for _, f := range slices.Clone(n.firings) {
				if f.run == r && !f.active {
					n.endFiring(f, false)
				}
			}
			n.stir()
		}
	}
	e.touch(r)
	e.unsaved[r] = struct{}{}
	e.repo.AfterDurable(func(err error) {
		if err != nil {
			return
		}
		e.lock()
		r.shown = true
		record := e.describe(r)
		e.look(r)
		e.unlock()
		e.announce(record)
		close(r.decided)
		e.pruneRuns()
	})
}

func (e *Engine) announce(record Run) {
	// A command prints its own verdict.
	if record.State == Failed && record.Trigger != TriggerCommand || record.State == Blocked {
		e.logs.runs(record).Warn(fmt.Sprintf("run %s: %s", record.State, record.Reason))
	} else if record.Trigger == TriggerCron || record.Trigger == TriggerAPI {
		e.logs.runs(record).Info("run " + string(record.State))
	}
	e.notices.post(Notice{Kind: NoticeRun, Run: &record})
}

// record is the run as it is stored.
func (e *Engine) record(r *run) Run {
	record := r.Run
	record.InMotion, record.RowsRead, record.RowsWritten = r.live, 0, 0
	record.Pending, record.Failures, record.Steps = slices.Clone(r.Pending), slices.Clone(r.Failures), nil
	for _, step := range r.Steps {
		copied := *step
		copied.Counters = maps.Clone(step.Counters)
		record.Steps = append(record.Steps, &copied)
		record.RowsRead += step.Counters[flowfile.RowsRead]
		record.RowsWritten += step.Counters[flowfile.RowsWritten]
	}
	return record
}

// describe is the run as it is shown.
func (e *Engine) describe(r *run) Run {
	record := e.record(r)
	record.Kept = e.keptCount(r.id)
	if r.ended() && !r.shown {
		record.State, record.Reason, record.Ended = Running, "", time.Time{}
	}
	return e.summed(record, r.sharing)
}

// A timer this slow is a batch job and not a poll, so its runs do not overlap; at the second figure it is like cron.
const (
	orderlyTimer = time.Minute
	nightlyTimer = time.Hour
)

// submit starts a run when no earlier one is in its way.
func (e *Engine) submit(r *run) {
	if r.Trigger == TriggerTimer && r.period < orderlyTimer {
		e.begin(r)
	} else {
		e.line = append(e.line, r)
	}
}

func (e *Engine) begin(r *run) {
	r.State, r.Reason, r.blockedSince = Running, "", time.Time{}
	if r.Started.IsZero() {
		r.Started = time.Now()
		e.inviteToFire(r)
	}
	for _, id := range r.Pending {
		if n := e.nodes[id]; n != nil && n.isSource {
			n.owe(r)
		}
	}
	e.touch(r)
	if !r.tentative {
		e.notices.post(Notice{Kind: NoticeRun, Run: new(e.describe(r))})
	}
}

func (e *Engine) isQueued(source *node) bool {
	return slices.ContainsFunc(e.line, func(r *run) bool { return slices.Contains(r.Sources, source.id) })
}

func (e *Engine) admitRuns() {
	e.releaseClaims()
	e.reviewInvitations()
	for i := 0; i < len(e.line) && e.mode != Idle && !e.closing; i++ {
		if r := e.line[i]; !e.awaitsTicket(r) && e.blockerOf(r) == nil {
			e.line = slices.Delete(e.line, i, i+1)
			e.claimGroup(r)
			e.begin(r)
			return // unlock comes round again, with this run in the way of the next
		}
	}
}

// blockerOf returns a run that a queued one must wait for. Two TRUNCATE-then-load runs that overlapped would double
// every row, and so would one that overtook the FlowFiles that a failed run left behind.
func (e *Engine) blockerOf(queued *run) *run {
	if rival := e.rivalOf(queued.GroupID, queued.Parameters); rival != nil {
		return rival
	}
	for _, other := range e.runs {
		elsewhere := len(e.activeElsewhere(other)) > 0
		here := (other.live > 0 || !other.ended() && other.holds > 0) && !e.onlyWaitsInBins(other)
		if other.Started.IsZero() && !e.isAheadElsewhere(other, queued) || !here && !elsewhere || e.mayOvertake(queued, other) {
			continue
		}
		shareSource := slices.ContainsFunc(other.Sources, func(id string) bool { return slices.Contains(queued.Sources, id) })
		switch {
		case other.Started.IsZero() && len(other.Parameters)+len(queued.Parameters) > 0 && e.snapshot.overlap(other.GroupID, queued.GroupID):
			return other
		case queued.Trigger == TriggerOnce && e.onlyWaitsAtStops(other) && !e.worksElsewhere(other): // someone is stepping through the flow
		case other.ended():
			if shareSource && (queued.Trigger != TriggerTimer || queued.period >= nightlyTimer) && (elsewhere || e.hasLeftovers(other)) {
				return other
			}
		case other.timer != nil: // a window of a continuous source never ends for long
		case shareSource:
			return other
		case other.GroupID == queued.GroupID && other.Trigger != TriggerTimer && queued.Trigger != TriggerTimer && queued.Trigger != TriggerOnce:
			return other
		}
	}
	return nil
}

func (e *Engine) onlyWaitsInBins(r *run) bool {
	if r.held < r.live || r.holds > 0 {
		return false
	}
	for n := range e.holding {
		if len(n.active) > 0 {
			return false
		}
	}
	return true
}

// onlyWaitsAtStops reports that all of a run's FlowFiles are queued before steps that are not running.
func (e *Engine) onlyWaitsAtStops(r *run) bool {
	waiting := 0
	for _, g := range e.edges {
		if !g.resting && !g.to.running() {
			waiting += countOf(g.queue, r.id)
		}
	}
	return r.holds == 0 && waiting >= r.live
}

// hasLeftovers disregards failed FlowFiles that are parked before a stopped processor: they lead to no load.
func (e *Engine) hasLeftovers(r *run) bool {
	parked := 0
	for _, g := range e.edges {
		if !g.resting && !g.to.running() {
			parked += g.queue.Tally()[repository.Tag{Run: r.id, Failed: true}]
		}
	}
	return r.live > parked
}

func (e *Engine) recordMissed(n *node, reason string) {
	r := e.newRun(TriggerCron, n.groupID)
	r.Sources, r.Missed, r.Reason = []string{n.id}, true, n.title+": "+reason
	e.end(r, Failed)
}
