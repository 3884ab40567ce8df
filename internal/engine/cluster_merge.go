package engine

import (
	"slices"
	"time"
)

// feedsFromElsewhere reports whether another node has a FlowFile that could reach a node here, and if not, when one of
// its sources next fires.
func (n *node) feedsFromElsewhere() (next time.Time, ever bool) {
	e, beyond := n.e, map[string]*node{}
	for _, feeder := range n.upstream() {
		for _, g := range feeder.inputs {
			if g.balance != nil {
				for _, far := range g.from.upstream() {
					beyond[far.id] = far
				}
			}
		}
	}
	if len(beyond) == 0 {
		return next, false
	}
	for _, far := range beyond {
		if slices.ContainsFunc(far.inputs, func(g *edge) bool { abroad, _ := g.abroad(); return abroad > 0 }) {
			return time.Time{}, true
		}
	}
	for _, r := range e.runs {
		if !r.discarded() && e.feedsFrom(r, beyond, n) {
			return time.Time{}, true
		}
	}
	for _, far := range beyond {
		switch {
		case e.mode != Scheduled || !far.able() || !far.started() || far.primaryOnly && far.inPlace():
		case far.instance.Listen != nil:
			return time.Time{}, true
		case far.isSource && far.cron == nil:
			next, ever = earliest(next, time.Now().Add(far.period)), true
		case far.isSource && !far.cron.Next(time.Now()).IsZero():
			next, ever = earliest(next, far.cron.Next(time.Now())), true
		}
	}
	return next, ever
}

func (e *Engine) feedsFrom(r *run, beyond map[string]*node, holder *node) bool {
	for node, p := range r.others() {
		if e.cluster.member(node).Standing != Removed && (slices.ContainsFunc(p.Ties.Busy, func(id string) bool { return beyond[id] != nil }) ||
			slices.ContainsFunc(p.Ties.Holding, func(id string) bool { return beyond[id] != nil && beyond[id].cycle != holder.cycle })) {
			return true
		}
	}
	// What is between two reports could be anywhere that the run's sources lead.
	mayReach := len(r.Sources) == 0 || slices.ContainsFunc(r.Sources, func(id string) bool { return beyond[id] != nil || e.nodes[id] == nil })
	return mayReach && slices.ContainsFunc(e.behind(r), func(node string) bool { return e.cluster.member(node).Standing != Removed })
}
