package engine

import (
	"fmt"
	"slices"
)

// Runs can be queued on several nodes, as after a change of primary, and must not all start when one ends. So each draws
// a ticket, which is the place of its first report in the log. Having read up to there, its node knows of every run
// with a lower one.

func (e *Engine) hasSource(r *run, test func(*node) bool) bool {
	return slices.ContainsFunc(r.Sources, func(id string) bool { return e.nodes[id] != nil && test(e.nodes[id]) })
}

// onOwnSchedule reports that every node has such runs of its own.
func (e *Engine) onOwnSchedule(r *run) bool {
	return (r.Trigger == TriggerCron || r.Trigger == TriggerTimer) && !e.hasSource(r, func(n *node) bool { return n.primaryOnly })
}

func (e *Engine) standsInLine(r *run) bool {
	return r.sharing != nil && r.Started.IsZero() && !r.ended() && r.Trigger != TriggerTimer && !e.onOwnSchedule(r)
}

func (e *Engine) awaitsTicket(r *run) bool {
	return e.standsInLine(r) && e.isHome(r) && r.Ties.Ticket == 0
}

// isAheadElsewhere reports that a run in another node's line goes first, or may do so once its ticket is known.
func (e *Engine) isAheadElsewhere(other, queued *run) bool {
	if e.isHome(other) || !e.standsInLine(other) || !e.standsInLine(queued) {
		return false
	}
	p := other.Others[other.Node]
	return p == nil || p.Ties.Ticket < queued.Ties.Ticket
}

// mayOvertake reports whether a queued run need not wait for another because of where that one is.
func (e *Engine) mayOvertake(queued, other *run) bool {
	if other.sharing == nil {
		return false
	}
	if !e.isHome(other) && (other.Ties.Routine || e.onOwnSchedule(queued) && e.onOwnSchedule(other)) {
		return true
	}
	// A source with a cursor brings other data each time, so its next run doubles nothing.
	cursors := len(queued.Sources) > 0 && !e.hasSource(queued, func(n *node) bool { return !n.clusterState || n.component.Stateful == "" })
	onlyAway := other.holds == 0 && other.live == e.stranded(other) && !slices.ContainsFunc(e.activeElsewhere(other), e.cluster.present)
	return onlyAway && (cursors || other.discarded())
}

// worksElsewhere reports that another node has FlowFiles of a run, and nothing in their way.
func (e *Engine) worksElsewhere(r *run) bool {
	return slices.ContainsFunc(e.activeElsewhere(r), func(node string) bool { return r.Others[node] == nil || r.Others[node].Ties.Obstacle == "" })
}

// contestKey gives another node's run its key, unless an earlier one has that. A run that this node took while it was
// cut off has no ticket yet, and gives way.
func (e *Engine) contestKey(r *run, key string) {
	if key == "" {
		return
	}
	if holder, err := e.runWithKey(r.GroupID, key); err == nil {
		id, _ := e.repo.ParseUUID(holder.ID)
		own := e.runs[id]
		if own == nil || !e.awaitsTicket(own) {
			return
		}
		own.Key, own.Reason = "", fmt.Sprintf("the run %s has the same key", r.ID)
		e.declare(own, Cancelled)
	}
	r.Key = key
	e.repo.Put(runKey(r.GroupID, key), []byte(hexID(r.id)))
}
