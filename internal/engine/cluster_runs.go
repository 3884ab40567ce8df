package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// RunNode is one node's part in a run.
type RunNode struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	InMotion int    `json:"inMotion"`
	Failed   int64  `json:"failed"`
	Kept     int    `json:"kept"`
	// Away says that the run waits for the node to return.
	Away bool `json:"away,omitempty"`
}

func (e *Engine) startRunOnPrimary(ctx context.Context, request RunRequest) (Run, error) {
	const takeover = 10 * time.Second
	c, primary := e.cluster, ""
	waiting, cancel := context.WithTimeout(ctx, takeover)
	defer cancel()
	if e.awaitCluster(waiting, func() bool { primary = c.primary(); return primary != "" }) != nil {
		return Run{}, cmp.Or(c.link.Down(), fmt.Errorf("%w: no node is primary", ErrUnreachable))
	}
	if primary == c.id {
		return e.startRunHere(ctx, request)
	}
	record, err := Ask[Run](ctx, e, primary, topicStartRun, request)
	if own, unknown := e.Run(record.ID); err == nil && unknown == nil {
		return own, nil
	}
	return record, err
}

// keepers lists the other nodes that have kept FlowFiles of a run which a retry can give again.
func (e *Engine) keepers(id uint64) (nodes []string) {
	if e.cluster == nil {
		return nil
	}
	if r := e.reopen(id); r != nil {
		for node, p := range r.Others {
			if p.Run.Kept > 0 && p.Run.Retryable && e.cluster.member(node).Standing != Removed {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// discarded reports whether any node was told to set the run's FlowFiles aside.
func (r *run) discarded() bool {
	if r.sharing == nil {
		return false
	}
	for _, p := range r.Others {
		if p.Ties.Discard {
			return true
		}
	}
	return r.Ties.Discard
}

// awaited lists the other nodes that have work for a run, or whose report is behind another's.
func (e *Engine) awaited(r *run) (nodes []string) {
	for node, p := range r.others() {
		if !p.Ties.Idle {
			nodes = append(nodes, node)
		}
	}
	nodes = append(nodes, e.behind(r)...)
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (r *run) others() map[string]*runReport {
	if r.sharing == nil {
		return nil
	}
	return r.Others
}

func (e *Engine) behind(r *run) (nodes []string) {
	if r.sharing == nil {
		return nil
	}
	c := e.cluster
	accounts := map[string]*ties{c.id: &r.Ties}
	for node, p := range r.Others {
		accounts[node] = &p.Ties
	}
	if accounts[r.Node] == nil {
		nodes = append(nodes, r.Node)
	}
	for node, account := range accounts {
		for to, sent := range account.Sent {
			if accounts[to] == nil || accounts[to].Received[node] < sent {
				nodes = append(nodes, to)
			}
		}
		for from, received := range account.Received {
			if accounts[from] == nil || accounts[from].Sent[node] < received {
				nodes = append(nodes, from)
			}
		}
	}
	return slices.DeleteFunc(nodes, func(node string) bool { return node == c.id || r.Others[node] != nil && r.Others[node].Ties.Forgotten })
}

// settleElsewhere reports whether the other nodes have nothing more to do for a run. One that waits for a node which
// has been removed has failed.
func (e *Engine) settleElsewhere(r *run) bool {
	if r.sharing == nil {
		return true
	}
	_, invited := e.cluster.invited[r]
	settled := !invited
	for _, node := range e.awaited(r) {
		switch m := e.cluster.member(node); {
		case m.Standing == Removed && !r.ended():
			r.Reason = fmt.Sprintf("the node %q was removed before it had finished its part", m.Name)
			e.end(r, Failed)
		case m.Standing != Removed:
			settled = false
		}
	}
	return settled
}

// lookElsewhere adds the other nodes' reports to what this node sees of a run's chances, after noting that for them.
func (e *Engine) lookElsewhere(r *run, view outlook) outlook {
	if r.sharing == nil {
		return view
	}
	own := view.obstacle
	if view.working || r.progressed {
		own = ""
	}
	if own != r.Ties.Obstacle || own != "" && view.retrying != r.Ties.Retrying {
		r.Ties.Obstacle, r.Ties.Retrying = own, view.retrying
		e.touch(r)
	} else if r.held > 0 { // going into a bin touches no run
		e.noteForReport(r)
	}
	var away []string
	for _, node := range e.awaited(r) {
		switch m, p := e.cluster.member(node), r.Others[node]; {
		case m.Standing == Removed:
		case !e.cluster.present(node) && p != nil && p.Run.InMotion > 0:
			away = append(away, fmt.Sprintf("the node %q is away, and had %d of its FlowFiles, which wait for its return", m.Name, p.Run.InMotion))
		case !e.cluster.present(node):
			away = append(away, fmt.Sprintf("the node %q is away, and its part waits for its return", m.Name))
		case p != nil && p.Ties.Obstacle != "":
			view.obstacle = cmp.Or(view.obstacle, fmt.Sprintf("on the node %q: %s", m.Name, p.Ties.Obstacle))
			view.retrying = view.retrying || p.Ties.Retrying
		case p != nil && !p.Ties.Passive:
			view.working = true
		}
	}
	view.obstacle = cmp.Or(strings.Join(away, "; "), view.obstacle)
	return view
}

// watchQueuedElsewhere shows a run that waits in another node's line as that node does.
func (e *Engine) watchQueuedElsewhere(r *run) {
	if p := r.Others[r.Node]; !e.cluster.present(r.Node) {
		e.block(r, fmt.Sprintf("it is queued on the node %q, which is away", e.cluster.member(r.Node).Name), false)
	} else if p != nil && p.Run.State == Blocked {
		e.block(r, p.Run.Reason, false)
	} else {
		e.unblock(r)
	}
}

// activeElsewhere lists the other nodes that may yet give a run's FlowFiles to a processor.
func (e *Engine) activeElsewhere(r *run) []string {
	if r.sharing == nil {
		return nil
	}
	behind := e.behind(r)
	return slices.DeleteFunc(e.awaited(r), func(node string) bool {
		return e.cluster.member(node).Standing == Removed || r.discarded() && !e.cluster.present(node) ||
			!slices.Contains(behind, node) && r.Others[node].Ties.Passive
	})
}

// summed adds the other nodes' reports to a record of this node's part.
func (e *Engine) summed(record Run, s *sharing) Run {
	if s == nil {
		return record
	}
	add := func(id string, part Run) {
		node := RunNode{ID: id, Name: id, InMotion: part.InMotion, Failed: part.Failed, Kept: part.Kept}
		if c := e.cluster; c != nil {
			node.Name, node.Away = c.member(id).Name, id != c.id && !c.present(id) && !s.Others[id].Ties.Idle
		}
		record.Nodes = append(record.Nodes, node)
	}
	if record.Node == e.NodeID() || len(s.Ties.Received) > 0 {
		add(e.NodeID(), record)
	}
	for _, id := range slices.Sorted(maps.Keys(s.Others)) {
		add(id, s.Others[id].Run)
		record.add(s.Others[id].Run)
	}
	slices.SortFunc(record.Nodes, func(a, b RunNode) int { return strings.Compare(a.Name, b.Name) })
	return record
}

// add counts in another node's part. The record has its own lists.
func (r *Run) add(part Run) {
	r.InMotion, r.Failed, r.Kept = r.InMotion+part.InMotion, r.Failed+part.Failed, r.Kept+part.Kept
	r.RowsRead, r.RowsWritten, r.Retryable = r.RowsRead+part.RowsRead, r.RowsWritten+part.RowsWritten, r.Retryable || part.Retryable
	for _, id := range part.Pending {
		if !slices.Contains(r.Pending, id) {
			r.Pending = append(r.Pending, id)
		}
	}
	for _, failure := range part.Failures {
		r.listFailure(failure)
	}
	for _, theirs := range part.Steps {
		at := slices.IndexFunc(r.Steps, func(step *RunStep) bool { return step.ID == theirs.ID })
		if at < 0 {
			at, r.Steps = len(r.Steps), append(r.Steps, &RunStep{ID: theirs.ID, Name: theirs.Name})
		}
		step := r.Steps[at]
		step.In, step.Out, step.Failed = step.In+theirs.In, step.Out+theirs.Out, step.Failed+theirs.Failed
		if step.First = earliest(step.First, theirs.First); theirs.Last.After(step.Last) {
			step.Last = theirs.Last
		}
		for name, count := range theirs.Counters {
			step.Counters = withEntry(step.Counters, name, step.Counters[name]+count)
		}
	}
	slices.SortStableFunc(r.Steps, func(a, b *RunStep) int { return a.First.Compare(b.First) })
}

// judges reports whether this node may fail a blocked run: where it began or, once that node has left for good, the primary.
func (e *Engine) judges(r *run) bool {
	if e.isHome(r) {
		return true
	}
	c := e.cluster
	standing := c.member(r.Node).Standing
	return c.leads() && (standing == Removed || standing == Offloaded && !c.present(r.Node))
}

// Answers reports whether this is the one node that tells people about a run: where it began or else the primary.
func (e *Engine) Answers(record Run) bool {
	c := e.cluster
	if c == nil || record.Node == "" {
		return true
	}
	e.lock()
	defer e.unlock()
	return record.Node == c.id || !c.present(record.Node) && c.leads()
}
