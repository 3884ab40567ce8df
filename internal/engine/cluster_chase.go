package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/millrace/millrace/internal/cluster"
)

// The log drops a report in time, and all of them when it is rebuilt. So a node that waits for another's tells it the
// version that it has, and is sent the report again if there is a later one.

const chaseEvery = 3 * time.Second

// versionsHeard is by run.
type versionsHeard = map[uint64]uint64

func (e *Engine) chaseReports() {
	c := e.cluster
	for cluster.Pause(c.ctx, chaseEvery) {
		for node, heard := range e.awaitedReports() {
			if forgotten, err := Ask[[]uint64](c.ctx, e, node, topicRemind, heard); err == nil {
				e.excuse(node, heard, forgotten)
			}
		}
	}
}

func (r *run) versionFrom(node string) uint64 {
	if p := r.Others[node]; p != nil {
		return p.Ties.Version
	}
	return 0
}

func (e *Engine) awaitedReports() (byNode map[string]versionsHeard) {
	e.lock()
	defer e.unlock()
	for id, r := range e.runs {
		for _, node := range e.awaited(r) {
			if e.cluster.present(node) {
				byNode = withEntry(byNode, node, withEntry(byNode[node], id, r.versionFrom(node)))
			}
		}
	}
	return byNode
}

// reportAgain returns the runs that this node knows of no part in.
func (e *Engine) reportAgain(_ context.Context, heard versionsHeard) (forgotten []uint64, _ error) {
	e.lock()
	defer e.unlock()
	for id, version := range heard {
		if r := e.reopen(id); r == nil || !e.hasPartIn(r) {
			forgotten = append(forgotten, id)
		} else if r.Ties.Version > version {
			e.reportSoon(r)
		}
	}
	return forgotten, e.repo.Err()
}

// excuse stops waiting for a node that had a part in some runs, and no longer knows them. Only a finished run leaves
// the history, and a failed one leaves it last.
func (e *Engine) excuse(node string, heard versionsHeard, forgotten []uint64) {
	e.lock()
	defer e.unlock()
	for _, id := range forgotten {
		r := e.runs[id]
		if r == nil || r.versionFrom(node) != heard[id] || r.invites(node) && time.Since(r.Created) < r.Ties.lifetime() {
			continue // its part is yet to begin
		}
		r.Others = withEntry(r.Others, node, &runReport{From: node, Ties: ties{Version: heard[id], Idle: true, Passive: true, Forgotten: true}})
		r.Started = cmp.Or(r.Started, r.Created)
		e.look(r)
	}
}
