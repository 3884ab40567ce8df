package engine

import (
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// valve lets FlowFiles into and out of a group that works on one FlowFile, or one batch, at a time.
type valve struct {
	e    *Engine
	id   string
	name string

	oneBatch, batchOutput bool
	members               map[*node]bool // in and below the group
	entrances, exits      []*node
	inner                 []*edge // apart from those that lead to an exit

	filling, emptying, open bool
	counts                  []repository.Attribute // of the batch that is going out

	// A stateless group keeps its input until all that came of it has succeeded.
	stateless bool
	timeout   time.Duration
	originals *repository.Queue
	since     time.Time
}

func isStateless(index *flow.Index, g *flow.Group) bool {
	for above := range index.Ancestry(g) {
		if above.ExecutionEngine == "STATELESS" {
			return true
		}
	}
	return false
}

// installValves follows installEdges.
func (e *Engine) installValves(snapshot *Snapshot) {
	before := e.valves
	e.valves = map[string]*valve{}
	for g := range snapshot.Doc.Root.AllGroups() {
		stateless := isStateless(snapshot.Index, g)
		if stateless && isStateless(snapshot.Index, snapshot.Index.Parent(g.ID)) || !stateless && g.FlowFileConcurrency == "UNBOUNDED" {
			continue
		}
		v := &valve{e: e, id: g.ID, name: g.Name, members: map[*node]bool{}, stateless: stateless}
		v.oneBatch, v.batchOutput = g.FlowFileConcurrency == "SINGLE_BATCH_PER_NODE" && !stateless, g.FlowFileOutboundPolicy == "BATCH_OUTPUT"
		if old := before[g.ID]; old != nil {
			v.filling, v.emptying, v.counts, v.since = old.filling, old.emptying, old.counts, old.since
		}
		v.attach(g)
		e.valves[g.ID] = v
	}
	e.dropStrayOriginals()
}

func (v *valve) attach(g *flow.Group) {
	for entry := range g.All() {
		n := v.e.nodes[entry.ID]
		if n == nil {
			continue
		}
		v.members[n] = true
		switch {
		case entry.Parent == g && n.kind == flow.KindOutputPort:
			n.valve, v.exits = v, append(v.exits, n)
			for _, in := range n.inputs {
				// The batch cannot leave before it is whole, so it must have room to gather.
				in.unlimited = v.holdsOutput()
				in.resting = in.resting && (!v.stateless || !n.failurePort)
			}
			continue
		case entry.Parent == g && n.kind == flow.KindInputPort:
			n.valve, v.entrances = v, append(v.entrances, n)
			continue
		case v.stateless && n.isSource:
			n.valve, v.entrances = v, append(v.entrances, n)
		}
		v.inner = append(v.inner, n.inputs...)
	}
	if v.stateless {
		v.timeout, _ = flowfile.ParseDuration(g.StatelessTimeout) // flow.Check has passed it
		v.originals = v.e.repo.Queue(originalsPrefix + g.ID)
	}
}

func (v *valve) holdsOutput() bool { return v.batchOutput || v.stateless }

func occupied(g *edge) bool {
	abroad, _ := g.abroad()
	return !g.resting && g.queue.Len()+abroad > 0
}

func hasInput(n *node) bool { return slices.ContainsFunc(n.inputs, occupied) }

func working(n *node) bool { return len(n.active) > 0 }

func (v *valve) processing() bool {
	if slices.ContainsFunc(v.inner, occupied) {
		return true
	}
	for n := range v.members {
		if isExit := n.valve == v && n.kind == flow.KindOutputPort; !isExit && (working(n) || len(n.unresolved) > 0 || n.partials.Len() > 0) {
			return true
		}
	}
	return false
}

// review works out which way FlowFiles may go now, and wakes the ports if that has changed.
func (v *valve) review() {
	wasOpen, wasEmptying := v.open, v.emptying
	v.filling = v.filling && (slices.ContainsFunc(v.entrances, hasInput) || slices.ContainsFunc(v.entrances, working))
	busy := v.filling || v.processing()
	if v.stateless {
		busy = v.reviewUnit(busy)
	}
	gathered := slices.ContainsFunc(v.exits, hasInput)
	if !gathered {
		v.emptying = false
	} else if !busy && !v.emptying && v.nextGroupsAreReady() {
		v.emptying = true
		v.countBatch()
	}
	v.open = v.filling || !busy && !gathered && !v.batchIsArriving()
	if v.open && !wasOpen || v.emptying && !wasEmptying {
		for _, n := range slices.Concat(v.entrances, v.exits) {
			n.stir()
		}
	}
}

// batchIsArriving and nextGroupsAreReady keep batches apart where one group hands them to another.
// The ports of a group around this one are not such a handover: that group waits for this one.
func (v *valve) batchIsArriving() bool {
	return v.oneBatch && slices.ContainsFunc(v.entrances, func(n *node) bool {
		return slices.ContainsFunc(n.inputs, func(g *edge) bool {
			from := g.from.valve
			return from != nil && from != v && g.from.kind == flow.KindOutputPort && from.holdsOutput() && from.emptying && slices.ContainsFunc(from.exits, hasInput)
		})
	})
}

func (v *valve) nextGroupsAreReady() bool {
	return !slices.ContainsFunc(v.exits, func(n *node) bool {
		return slices.ContainsFunc(n.outputs, func(g *edge) bool {
			to := g.to.valve
			return to != nil && to != v && g.to.kind == flow.KindInputPort && to.oneBatch && (to.filling || occupied(g))
		})
	})
}

func (v *valve) countBatch() {
	v.counts = nil
	for _, exit := range v.exits {
		count := 0
		for _, g := range exit.inputs {
			count += g.queue.Len()
		}
		v.counts = append(v.counts, repository.Attribute{Name: "batch.output." + exit.title, Value: strconv.Itoa(count)})
	}
}

// allowance returns how many FlowFiles a port, or a source of a stateless group, may take now, given its room downstream.
// A batch that has begun to move ignores back pressure.
func (v *valve) allowance(n *node, room int) int {
	switch {
	case n.kind == flow.KindOutputPort && !v.holdsOutput():
		return room
	case n.kind == flow.KindOutputPort:
		if v.emptying {
			return largestBatch
		}
		return 0
	case !v.open:
		return 0
	case v.oneBatch:
		return largestBatch
	}
	return min(room, 1)
}

// began is told of a task that allowance has let start.
func (v *valve) began(n *node, t *tx) {
	if n.kind != flow.KindOutputPort {
		v.open, v.filling = v.oneBatch, v.oneBatch
		return
	}
	if v.batchOutput && !v.stateless {
		t.batchCounts = v.counts
	}
}

// shutsOut reports that n is an entrance that lets nothing more through to a member while that holds FlowFiles.
func (n *node) shutsOut(member *node) bool {
	return n.valve != nil && n.kind != flow.KindOutputPort && n.valve.members[member] && !n.valve.filling && !working(n)
}

// obstacle says what keeps the group from finishing the work that it has.
func (v *valve) obstacle(seen map[*node]bool) string {
	for n := range v.members {
		if !seen[n] && len(n.runsPresent()) > 0 {
			if obstacle := n.obstacle(seen); obstacle != "" {
				return obstacle
			}
		}
	}
	return ""
}
