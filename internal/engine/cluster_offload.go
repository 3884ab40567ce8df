package engine

import (
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// leaving reports that the node is to do no new work, and to hold no FlowFiles.
func (c *membership) leaving() bool { return c.standing == Offloading || c.standing == Offloaded }

// reviewOffloading starts to hand over all that the node holds. An offloaded node does so again if a late parcel arrives.
func (e *Engine) reviewOffloading() {
	c := e.cluster
	if !c.leaving() || !c.joined || c.offloading || e.closing || c.standing == Offloaded && e.holdsNothing() {
		return
	}
	c.offloading = true
	c.workers.Go(func() {
		const pause = 20 * time.Millisecond
		for e.offloadSome() && cluster.Pause(c.ctx, pause) {
		}
	})
}

func (e *Engine) offloadSome() (more bool) {
	c := e.cluster
	e.lock()
	if !c.leaving() || e.closing {
		c.offloading = false
		e.unlock()
		return false
	}
	e.dealEverything()
	done := e.holdsNothing() && len(e.line) == 0 && len(c.unreported) == 0
	e.unlock()
	if !done || e.Store(c.ctx, nil) != nil {
		return true
	}
	_, err := e.changeStanding(c.ctx, c.id, func(m Member, _ []Member) (Standing, error) {
		if m.Standing == Offloading {
			return Offloaded, nil
		}
		return m.Standing, nil
	})
	e.lock()
	defer e.unlock()
	if c.offloading = err != nil || !e.holdsNothing(); !c.offloading {
		e.logs.engine.Info("this node is offloaded, and can be removed")
	}
	return c.offloading
}

func (e *Engine) holdsNothing() bool {
	for range e.repo.Queues() {
		return false
	}
	for _, n := range e.nodes {
		if len(n.active)+n.guests+len(n.acks)+len(n.unresolved)+len(n.firings) > 0 || n.live != nil {
			return false
		}
	}
	for _, r := range e.runs {
		if e.owesReport(r) {
			return false
		}
	}
	return true
}

// dealEverything fills the lanes no further than memory allows.
func (e *Engine) dealEverything() {
	room := 4 * dealtAtOnce
	e.eachLane(func(l *lane) {
		if e.cluster.present(l.to) {
			room -= l.size()
		}
	})
	for _, n := range e.nodes {
		if len(n.active) == 0 && n.live == nil {
			n.settlePartials("its node was offloaded while this FlowFile was only partly processed", 0)
		}
	}
	for q := range e.repo.Queues() {
		b := e.balanceOf(q.ID())
		if room <= 0 || len(b.targets) == 0 {
			return
		}
		if g := e.edges[q.ID()]; g != nil && (!g.to.inPlace() || g.resting) {
			room -= e.dealQueued(g, b, room)
		} else if run, isKept := strings.CutPrefix(q.ID(), keptPrefix); isKept {
			id, _ := strconv.ParseUint(run, 16, 64)
			room -= e.dealKept(id, q, b.targets[0], room)
		}
	}
}

func (e *Engine) dealKept(run uint64, q *repository.Queue, to string, most int) int {
	e.keptChanged(run)
	items := q.Take(nil, most, afterEveryPenalty, nil)
	for _, item := range items {
		e.lane(q.ID(), to).push(&repository.Item{Data: item.Data})
		q.Remove(item)
	}
	return len(items)
}
