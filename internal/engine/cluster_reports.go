package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/cluster"
)

// Every node that has a part in a run reports that part to the log, once it is durable, and every node keeps the
// latest reports with its own copy of the run. A node that has no work can get some only by a parcel or an invitation,
// and both ends count those. So when all report no work and their counts agree, the run is over everywhere.

// ties is a node's account of its part in a run, beyond the counts of the Run.
type ties struct {
	Version uint64
	At      time.Time
	Idle    bool
	// Ticket is its place among the runs that are queued on all nodes.
	Ticket uint64 `json:",omitempty"`
	// Passive says that all it has waits in bins or, after the verdict, leads to no load.
	Passive bool `json:",omitempty"`
	// Obstacle is why it cannot advance, and Retrying that it is having another go.
	Obstacle string `json:",omitempty"`
	Retrying bool   `json:",omitempty"`
	// Busy lists the processors that have work before them, and Holding those that have only bins.
	Busy, Holding []string `json:",omitempty"`

	Sent, Received map[string]int `json:",omitempty"` // by node
	Invitations    []invitation   `json:",omitempty"`
	Accepted       map[string]int `json:",omitempty"` // how many of a node's invitations have been read

	// Routine marks a run of a listener or a quick timer. Declared says that the verdict was given here, and not worked
	// out, and Discard that the run's FlowFiles are to be set aside.
	Routine, Declared, Discard bool `json:",omitempty"`
	// Forgotten stands in for the account of a node that has finished its part, and dropped it from its history.
	Forgotten bool `json:",omitempty"`
}

type runReport struct {
	From string
	Run  Run
	Ties ties
}

// sharing is what a run has in a cluster.
type sharing struct {
	Ties   ties
	Others map[string]*runReport `json:",omitempty"`

	reporting bool
	reported  string // the last report, to notice that nothing has changed
	seq       uint64 // its place in the log
	closings  int
}

const lastReportKey = "engine/cluster/report"

// How long the log keeps a report, for nodes that are away.
const (
	reportLifetime  = 30 * 24 * time.Hour
	routineLifetime = time.Hour
	reportEvery     = 500 * time.Millisecond
)

func (t *ties) lifetime() time.Duration {
	if t.Routine {
		return routineLifetime
	}
	return reportLifetime
}

func (r *run) markRoutine() {
	if r.sharing != nil {
		r.Ties.Routine = true
	}
}

// isHome reports whether the run began here.
func (e *Engine) isHome(r *run) bool { return r.sharing == nil || r.Node == e.cluster.id }

func (e *Engine) hasPartIn(r *run) bool {
	return r.sharing != nil && !r.tentative && (e.isHome(r) || len(r.Ties.Received) > 0 || r.Ties.Declared || r.Ties.Discard)
}

// outlivedReports reports that a run was only watched from here, and that the log may have dropped the news of its end.
func (e *Engine) outlivedReports(r *run) bool {
	for _, p := range r.others() {
		if time.Since(p.Ties.At) < p.Ties.lifetime() {
			return false
		}
	}
	return r.sharing != nil && !r.ended() && !e.hasPartIn(r)
}

func (e *Engine) owesReport(r *run) bool {
	if r.sharing == nil {
		return false
	}
	_, unreported := e.cluster.unreported[r]
	return unreported || r.reporting
}

// noteForReport follows a change in a run. Others may be waiting to hear of its start or its end.
func (e *Engine) noteForReport(r *run) {
	if !e.hasPartIn(r) {
		return
	}
	c := e.cluster
	first := len(c.unreported) == 0
	c.unreported[r] = struct{}{}
	if pressing := r.reported == "" || !r.Ties.Routine && (r.live == r.held || r.ended()); pressing || first {
		select {
		case c.urgent <- struct{}{}:
		default:
		}
	}
}

// reportSoon sends a report at once, even if it repeats the last.
func (e *Engine) reportSoon(r *run) {
	r.reported = ""
	e.touch(r)
}

func (e *Engine) reportOn(r *run) *runReport {
	t := r.Ties
	t.Sent, t.Received, t.Accepted = maps.Clone(t.Sent), maps.Clone(t.Received), nil
	t.Version = 0
	t.Idle = r.live == 0 && r.holds == 0 && (r.ended() || !r.Started.IsZero())
	t.Passive = t.Idle || !r.Started.IsZero() && e.onlyWaitsInBins(r) || r.ended() && r.holds == 0 && !e.hasLeftovers(r)
	if !t.Idle {
		t.Busy, t.Holding = e.placesOf(r)
	}
	record := e.record(r)
	record.Kept, record.Reason, t.Obstacle = e.keptCount(r.id), abridge(record.Reason), abridge(t.Obstacle)
	for i := range record.Failures {
		record.Failures[i].Reason = abridge(record.Failures[i].Reason)
	}
	return &runReport{e.cluster.id, record, t}
}

// abridge keeps a report within one message, since one that did not fit would hold up all the others.
func abridge(reason string) string { return fmt.Sprintf("%.4000s", reason) }

func (e *Engine) placesOf(r *run) (busy, holding []string) {
	for id, n := range e.nodes {
		if !slices.Contains(n.runsPresent(), r.id) {
			continue
		}
		waiting := slices.ContainsFunc(n.inputs, func(g *edge) bool { return g.queue.Len() > g.held })
		if len(n.bins) > 0 && !waiting && len(n.active) == 0 {
			holding = append(holding, id)
		} else {
			busy = append(busy, id)
		}
	}
	e.eachLane(func(l *lane) {
		if g := e.edges[l.queueID]; g != nil && l.count(r.id) > 0 {
			busy = append(busy, g.from.id)
		}
	})
	slices.Sort(busy)
	slices.Sort(holding)
	return slices.Compact(busy), holding
}

func (e *Engine) stamp(p *runReport) *runReport {
	p.Ties.Version, p.Ties.At = e.repo.NextID(), time.Now()
	return p
}

func (e *Engine) reportRuns() {
	const leastPause = 20 * time.Millisecond
	c := e.cluster
	for {
		var again <-chan time.Time
		e.lock()
		if len(c.unreported) > 0 {
			again = time.After(reportEvery)
		}
		e.unlock()
		select {
		case <-c.ctx.Done():
			return
		case <-c.urgent:
		case <-again:
		}
		pause := leastPause
		if c.link.Down() != nil || !e.report(c.ctx) {
			pause = reportEvery
		}
		cluster.Pause(c.ctx, pause)
	}
}

// report sends what has changed, oldest run first, and says whether all of it went.
func (e *Engine) report(ctx context.Context) bool {
	c := e.cluster
	type draft struct {
		r       *run
		content string
		draws   bool // a ticket
		*runReport
	}
	var drafts []draft
	e.lock()
	for r := range c.unreported {
		p := e.reportOn(r)
		if content := string(encode(p)); content != r.reported {
			drafts, r.reporting = append(drafts, draft{r, content, e.awaitsTicket(r), e.stamp(p)}), true
			r.Ties.Version, c.lastReport = p.Ties.Version, p.Ties.Version
			e.putNumber(lastReportKey, c.lastReport)
		}
		e.look(r)
	}
	clear(c.unreported)
	e.unlock()
	if len(drafts) == 0 {
		return true
	}
	slices.SortFunc(drafts, func(a, b draft) int { return a.r.Created.Compare(b.r.Created) })
	err := e.Store(ctx, nil)
	for _, d := range drafts {
		var seq uint64
		if err == nil {
			seq, err = c.link.Put(ctx, sharedReportKey+hexID(d.r.id)+"/"+c.id, encode(d.runReport), d.Ties.lifetime())
		}
		if err == nil && d.draws {
			err = e.readUpTo(ctx, seq)
		}
		e.lock()
		if d.r.reporting = false; err == nil && d.draws {
			d.r.Ties.Ticket, d.r.seq = seq, seq
			e.reportSoon(d.r)
		} else if err == nil {
			d.r.reported, d.r.seq = d.content, seq
		} else {
			c.unreported[d.r] = struct{}{}
		}
		e.look(d.r)
		c.signal()
		e.unlock()
	}
	return err == nil
}

// spreadRun waits a little for the other nodes to know of a run.
func (e *Engine) spreadRun(ctx context.Context, uuid string) {
	id, _ := e.repo.ParseUUID(uuid)
	if e.cluster == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var seq uint64
	if e.awaitCluster(ctx, func() bool {
		r := e.runs[id]
		if r == nil {
			r = e.cluster.closed[id]
		}
		if r == nil || r.sharing == nil {
			return true
		}
		seq = r.seq
		return !e.owesReport(r) || !r.ended() && !r.Ties.Discard && seq != 0
	}) == nil {
		e.spread(ctx, seq)
	}
}

// hear takes in another node's report, and returns its run.
func (e *Engine) hear(p *runReport) *run {
	c := e.cluster
	id, known := e.repo.ParseUUID(p.Run.ID)
	if !known || p.From == c.id {
		return nil
	}
	r := e.reopen(id)
	if r == nil && p.Run.Node == c.id {
		return nil // it has left the history
	} else if r == nil {
		r = e.trackForeign(id, p)
	}
	if earlier := r.Others[p.From]; earlier != nil && earlier.Ties.Version >= p.Ties.Version {
		return r
	}
	r.Others = withEntry(r.Others, p.From, p)
	if r.Started.IsZero() && !p.Run.Started.IsZero() {
		if r.Started = p.Run.Started; !r.ended() {
			r.State, r.Reason = Running, ""
			e.notices.post(Notice{Kind: NoticeRun, Run: new(e.describe(r))})
		}
	}
	e.adoptVerdict(r, p)
	e.claimIfOccupying(r)
	e.acceptInvitations(r)
	for n := range e.holding {
		n.stir()
	}
	e.look(r)
	e.armWatchdog()
	return r
}

func (e *Engine) trackForeign(id uint64, p *runReport) *run {
	theirs := p.Run
	r := e.track(id, Run{
		ID: theirs.ID, State: Queued, GroupID: theirs.GroupID, GroupName: theirs.GroupName, Trigger: theirs.Trigger, Node: theirs.Node,
		Parameters: theirs.Parameters, Missed: theirs.Missed, RetryOf: theirs.RetryOf, Created: theirs.Created, Sources: theirs.Sources,
	})
	r.sharing = &sharing{Ties: ties{Routine: p.Ties.Routine}}
	e.contestKey(r, theirs.Key)
	return r
}

// reopen returns a run of the cluster, from the history if need be, or nil.
func (e *Engine) reopen(id uint64) *run {
	r := e.runs[id]
	if r == nil {
		if r = e.cluster.closed[id]; r != nil {
			e.runs[id] = r
		} else if stored, err := e.readRun(id); err == nil && stored.Sharing != nil {
			r = e.restoreRun(id, stored)
		}
		if e.recentRun = nil; r != nil {
			e.look(r)
		}
	}
	if r == nil || r.sharing == nil {
		return nil
	}
	return r
}

// close forgets a run. In a cluster, news of it may come before the history has its last change.
func (e *Engine) close(r *run) {
	delete(e.runs, r.id)
	if e.recentRun = nil; r.sharing == nil || r.tentative {
		return
	}
	e.cluster.closed[r.id] = r
	r.closings++
	closing := r.closings
	e.repo.AfterDurable(func(error) {
		e.lock()
		defer e.unlock()
		if r.closings == closing {
			delete(e.cluster.closed, r.id)
		}
	})
}

// adoptVerdict lets the node where a run began have the last word.
func (e *Engine) adoptVerdict(r *run, p *runReport) {
	if r.discarded() {
		e.cancelled[r] = struct{}{}
	}
	switch theirs := p.Run; {
	case !theirs.State.Ended() || p.From != r.Node && !p.Ties.Declared:
	case !r.ended():
		r.Reason = theirs.Reason
		e.end(r, theirs.State)
		if r.Ended = theirs.Ended; theirs.State == Cancelled {
			e.interrupt(r)
		}
	case p.From == r.Node:
		r.State, r.Reason = theirs.State, theirs.Reason
	}
}

func (e *Engine) countReceipt(r *run, from string) {
	r.Ties.Received = withEntry(r.Ties.Received, from, r.Ties.Received[from]+1)
	e.touch(r)
}
