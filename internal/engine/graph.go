package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/units"
	"github.com/millrace/millrace/repository"
)

// edge is a connection with its queue. It lasts through edits, which change its fields under the lock.
type edge struct {
	id       string
	queue    *repository.Queue
	from, to *node

	maxCount  int
	maxBytes  int64
	expiry    time.Duration
	order     string
	inCycle   bool
	unlimited bool // back pressure does not apply
	resting   bool // it leads to a dead end, where FlowFiles are at rest

	held      int
	heldBytes int64
	wasFull   bool // someone upstream waits for room
	pacing    bool // its producer waits for the consumer to catch up
	meter     meter

	// In a cluster, FlowFiles may leave by a lane for each other node.
	balance    *balance
	lanes      map[string]*lane
	compresses bool
	freed      chan struct{} // closed when another node may find room
}

// wiring is where a node's relationships lead. An edit replaces it, so a task can read its own without the lock.
type wiring struct {
	outlets []outlet
}

type outlet struct {
	flowfile.Relationship
	links         []link
	ends, retried bool
	loops         bool // one of the links can lead back here
	loopsToSelf   bool // and passes no other processor
}

type link struct {
	edge              *edge
	expected, inCycle bool
}

func (w *wiring) outlet(name string) *outlet {
	for i := range w.outlets {
		if w.outlets[i].Name == name {
			return &w.outlets[i]
		}
	}
	return nil
}

// room is that of the fullest link.
func (out *outlet) room() int {
	room := largestBatch
	for _, l := range out.links {
		room = min(room, l.edge.askRoom())
	}
	return room
}

// askRoom is room for a producer, which is stirred when a full queue has room again.
func (g *edge) askRoom() int {
	free := g.room()
	g.wasFull = g.wasFull || free == 0
	return free
}

// room is how many more FlowFiles fit before back pressure applies.
func (g *edge) room() int {
	if len(g.lanes) == 0 {
		return g.ownRoom()
	}
	return g.roomBeside(g.abroad())
}

func (g *edge) ownRoom() int { return g.roomBeside(0, 0) }

func (g *edge) roomBeside(count int, bytes int64) int {
	count, bytes = count+g.queue.Len(), bytes+g.queue.Bytes()
	if g.held > 0 && !g.to.instance.HeldPresses {
		count, bytes = count-g.held, bytes-g.heldBytes
	}
	switch {
	case g.unlimited:
	case g.maxBytes > 0 && bytes >= g.maxBytes:
		return 0
	case g.maxCount > 0:
		return max(g.maxCount-count, 0)
	}
	return largestBatch
}

// install makes a snapshot the running flow. Nodes whose config has changed restart by themselves.
func (e *Engine) install(snapshot *Snapshot) {
	e.snapshot = snapshot
	e.logs.adopt(snapshot)
	for id, n := range e.nodes {
		if snapshot.steps[id] == nil {
			n.remove()
			delete(e.nodes, id)
		}
	}
	for id, s := range snapshot.steps {
		if e.nodes[id] == nil {
			e.nodes[id] = newNode(e, s)
		}
		e.nodes[id].adopt(s)
	}
	outgoing := e.installEdges(snapshot)
	e.installValves(snapshot)
	e.installBalances(snapshot)
	e.findCycles()
	for _, n := range e.nodes {
		n.wire(outgoing[n])
	}
	e.recountRuns()
	e.reviewAll()
}

func (e *Engine) installEdges(snapshot *Snapshot) map[*node][]*flow.Connection {
	outgoing := map[*node][]*flow.Connection{}
	edges := make(map[string]*edge, len(e.edges))
	for _, c := range snapshot.Doc.Root.AllConnections() {
		g := e.edges[c.ID]
		if g == nil {
			g = &edge{id: c.ID, queue: e.repo.Queue(c.ID)}
		}
		edges[c.ID] = g
		g.from, g.to, g.maxCount = e.nodes[c.Source], e.nodes[c.Destination], int(c.BackPressureCount)
		// flow.Check has passed these.
		g.maxBytes, _ = units.ParseDataSize(c.BackPressureSize)
		g.expiry, _ = units.ParseDuration(c.Expiration)
		if order := strings.Join(c.Prioritizers, " "); order != g.order {
			g.order = order
			g.queue.SetOrder(orderOf(c.Prioritizers))
		}
		g.from.outputs, g.to.inputs = append(g.from.outputs, g), append(g.to.inputs, g)
		outgoing[g.from] = append(outgoing[g.from], c)
	}
	for _, g := range edges {
		g.resting, g.unlimited = g.to.kind != flow.KindProcessor && len(g.to.outputs) == 0, false
		g.queue.SetCold(g.resting)
	}
	e.edges = edges
	return outgoing
}

// wire follows installEdges, so connections and n.outputs are in the same order.
func (n *node) wire(connections []*flow.Connection) {
	n.wiring = new(wiring)
	for _, relationship := range n.instance.Relationships {
		out := outlet{Relationship: relationship, ends: n.ends(relationship), retried: NamedIn(relationship, n.retried)}
		for i, c := range connections {
			if g := n.outputs[i]; n.kind != flow.KindProcessor || NamedIn(relationship, c.Relationships) {
				out.links = append(out.links, link{g, c.Expected, g.inCycle})
				out.loops = out.loops || g.inCycle
				out.loopsToSelf = out.loopsToSelf || g.funnelsInto(n, map[*edge]bool{})
			}
		}
		n.wiring.outlets = append(n.wiring.outlets, out)
	}
}

// funnelsInto reports whether the edge is part of a cycle that reaches the node through nothing but funnels.
func (g *edge) funnelsInto(n *node, seen map[*edge]bool) bool {
	if !g.inCycle || seen[g] {
		return false
	}
	seen[g] = true
	return g.to == n || g.to.kind == flow.KindFunnel && slices.ContainsFunc(g.to.outputs, func(next *edge) bool { return next.funnelsInto(n, seen) })
}

// findCycles marks the edges within each strongly connected part of the graph, by Kosaraju's two passes.
func (e *Engine) findCycles() {
	var finished []*node
	seen := make(map[*node]bool, len(e.nodes))
	var forward func(*node)
	forward = func(n *node) {
		if !seen[n] {
			seen[n] = true
			for _, g := range n.outputs {
				forward(g.to)
			}
			finished = append(finished, n)
		}
	}
	for _, n := range e.nodes {
		forward(n)
		n.cycle = nil
	}
	var backward func(n, root *node)
	backward = func(n, root *node) {
		if n.cycle == nil {
			n.cycle = root
			for _, g := range n.inputs {
				backward(g.from, root)
			}
		}
	}
	for _, n := range slices.Backward(finished) {
		backward(n, n)
	}
	for _, g := range e.edges {
		g.inCycle = g.from.cycle == g.to.cycle
	}
}

// upstream lists every node from which a FlowFile can reach n, and n itself.
func (n *node) upstream() []*node {
	if n.feeders == nil {
		seen := map[*node]bool{n: true}
		n.feeders = []*node{n}
		for i := 0; i < len(n.feeders); i++ {
			// While a valve's group has FlowFiles, only a batch that is already at its door can come in.
			if feeder := n.feeders[i]; feeder.valve != nil && feeder.kind == flow.KindInputPort && feeder.valve.members[n] {
				continue
			}
			for _, g := range n.feeders[i].inputs {
				if !seen[g.from] {
					seen[g.from] = true
					n.feeders = append(n.feeders, g.from)
				}
			}
		}
	}
	return n.feeders
}

type ordering = func(a, b *repository.Item) int

// orderOf returns nil for first in, first out, which is a queue's own order and also breaks every tie.
func orderOf(prioritizers []string) ordering {
	if len(prioritizers) == 0 || prioritizers[0] == flow.FirstInFirstOut {
		return nil
	}
	first, rest := byPriority, orderOf(prioritizers[1:])
	switch prioritizers[0] {
	case flow.OldestFirst:
		first = byAge
	case flow.NewestFirst:
		first = func(a, b *repository.Item) int { return byAge(b, a) }
	}
	if rest == nil {
		return first
	}
	return func(a, b *repository.Item) int { return cmp.Or(first(a, b), rest(a, b)) }
}

func byAge(a, b *repository.Item) int {
	return cmp.Or(cmp.Compare(a.Lineage, b.Lineage), cmp.Compare(a.ID, b.ID))
}

// byPriority puts numbers first, then other text, then FlowFiles without the attribute.
func byPriority(a, b *repository.Item) int {
	rank := func(item *repository.Item) (int, int64, string) {
		text, found := item.Attributes.Lookup("priority")
		if !found {
			return 2, 0, ""
		}
		if number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			return 0, number, ""
		}
		return 1, 0, text
	}
	classA, numberA, textA := rank(a)
	classB, numberB, textB := rank(b)
	return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(numberA, numberB), cmp.Compare(textA, textB))
}

// enqueue adds a new item to an edge.
func (e *Engine) enqueue(g *edge, item *repository.Item) {
	if g.resting {
		e.recordFailure(&item.Data)
	} else {
		e.countLive(item.Trail, 1)
		g.to.stir()
	}
	g.queue.Push(item)
	if g.expiry > 0 {
		e.armExpiry()
	}
}

// dequeue ends an item that was taken from an edge.
func (e *Engine) dequeue(g *edge, item *repository.Item) {
	g.queue.Remove(item)
	if !g.resting {
		e.countLive(item.Trail, -1)
	}
	g.madeRoom()
}

func (g *edge) madeRoom() {
	if g.wasFull {
		g.wasFull = false
		g.from.stir()
	}
	if g.freed != nil && g.ownRoom() > 0 {
		close(g.freed)
		g.freed = nil
	}
}
