package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// balance is how a connection deals its FlowFiles out to the nodes.
type balance struct {
	strategy, attribute string
	turn                int
	// targets are the nodes that can be dealt to, oldest first.
	targets []string
}

// The strategies of a connection.
const (
	noBalancing = "DO_NOT_LOAD_BALANCE"
	byAttribute = "PARTITION_BY_ATTRIBUTE"
	singleNode  = "SINGLE_NODE"
	roundRobin  = "ROUND_ROBIN"
)

// installBalances follows the marking of dead ends, where FlowFiles stay on the node that they reached.
func (e *Engine) installBalances(snapshot *Snapshot) {
	if e.cluster == nil {
		return
	}
	for _, c := range snapshot.Doc.Root.AllConnections() {
		e.installBalance(e.edges[c.ID], c)
	}
}

func (e *Engine) installBalance(g *edge, c *flow.Connection) {
	before := g.balance
	g.balance, g.lanes = nil, e.lanesOf(g.id)
	g.compresses = c.LoadBalanceCompression == "COMPRESS_ATTRIBUTES_AND_CONTENT"
	if c.LoadBalanceStrategy != noBalancing && !g.resting && !g.to.inStatelessGroup {
		g.balance = &balance{strategy: c.LoadBalanceStrategy, attribute: c.PartitioningAttribute}
		if before != nil && before.strategy == g.balance.strategy && before.attribute == g.balance.attribute {
			g.balance = before
		} else if e.cluster.joined && g.queue.Waiting() > 0 {
			e.dealBacklog(g)
		}
	}
}

// targetsFor lists the nodes that a strategy deals to. One that decides by content waits for a node that is away, since
// another would break up its partition.
func (c *membership) targetsFor(strategy string) (targets []string) {
	for _, m := range c.roster {
		if m.Standing == Active && (strategy != roundRobin || c.present(m.ID)) || m.Standing == Withdrawn && strategy != roundRobin {
			targets = append(targets, m.ID)
		}
	}
	return targets
}

// forward adds what a processor has sent to an edge, on whichever node it belongs.
func (e *Engine) forward(g *edge, item *repository.Item) {
	if g.balance == nil {
		e.enqueue(g, item)
	} else {
		e.deal(g, g.balance, item)
	}
}

func (e *Engine) deal(g *edge, b *balance, item *repository.Item) {
	if target := e.choose(g, b, item); target == e.cluster.id {
		e.place(g, item)
	} else {
		e.lane(g.id, target).push(item)
	}
}

// place is enqueue for a FlowFile that was in this connection before, so that it is not counted as failed twice.
func (e *Engine) place(g *edge, item *repository.Item) {
	if g.resting {
		g.queue.Push(item)
	} else {
		e.enqueue(g, item)
	}
}

func (e *Engine) choose(g *edge, b *balance, item *repository.Item) string {
	switch {
	case b == nil || len(b.targets) == 0:
		return e.cluster.id
	case b.strategy == singleNode:
		return b.targets[0]
	case b.strategy == byAttribute:
		value, _ := item.Attributes.Lookup(b.attribute)
		if b.attribute == "uuid" {
			value = strconv.FormatUint(item.ID, 16)
		}
		return partitionOf(value, b.targets)
	}
	// A node that has fallen behind is passed over, unless all have.
	for range b.targets {
		b.turn++
		target, waiting := b.targets[b.turn%len(b.targets)], g.queue.Len()-g.held
		if l := g.lanes[target]; target != e.cluster.id {
			waiting = l.size()
		}
		if g.maxCount == 0 || waiting*len(b.targets) < g.maxCount {
			return target
		}
	}
	b.turn++
	return b.targets[b.turn%len(b.targets)]
}

// partitionOf picks the node that scores highest with a value, so that a node that comes or goes moves only its own share.
func partitionOf(value string, nodes []string) (best string) {
	var highest uint64
	hash := xxhash.Sum64String(value)
	for _, node := range nodes {
		digest := xxhash.NewWithSeed(hash)
		_, _ = digest.WriteString(node) // it cannot fail
		if score := digest.Sum64(); score >= highest {
			best, highest = node, score
		}
	}
	return best
}

// reviewLanes deals again what waits for a node that is no longer the one, and sends what can now go.
func (e *Engine) reviewLanes() {
	c := e.cluster
	if c == nil {
		return
	}
	for _, g := range e.edges {
		if g.balance != nil {
			g.balance.targets = c.targetsFor(g.balance.strategy)
		}
	}
	var lanes []*lane
	e.eachLane(func(l *lane) { lanes = append(lanes, l) })
	for _, l := range lanes {
		b := e.balanceOf(l.queueID)
		if b == nil || !slices.Contains(b.targets, l.to) || b.strategy != roundRobin && !slices.Equal(b.targets, l.dealtAmong) {
			l.dealAgain(b)
		}
		if c.member(l.to).Standing == Removed {
			l.giveUpParcel()
		}
		l.wake()
	}
}

// balanceOf returns how a queue's FlowFiles are dealt out, which on a node that is leaving they all are.
func (e *Engine) balanceOf(queueID string) *balance {
	if g := e.edges[queueID]; g != nil && g.balance != nil {
		return g.balance
	}
	if !e.cluster.leaving() {
		return nil
	}
	return &balance{strategy: roundRobin, targets: e.cluster.targetsFor(roundRobin)}
}

func (l *lane) dealAgain(b *balance) {
	e, g := l.e, l.e.edges[l.queueID]
	if b != nil {
		l.dealtAmong = b.targets
	}
	for _, item := range takeAll(l.outbox, nil) {
		moved := &repository.Item{Data: item.Data, NotBefore: item.NotBefore}
		if g != nil {
			e.deal(g, b, moved)
		} else {
			e.arrive(l.queueID, moved)
		}
		e.unpark(l.outbox, item)
	}
}

// arrive puts a FlowFile that was on its way into its queue on this node.
func (e *Engine) arrive(queueID string, item *repository.Item) {
	if g := e.edges[queueID]; g != nil {
		e.place(g, item)
	} else if strings.HasPrefix(queueID, keptPrefix) {
		e.keep(item.Data, item.Note.Home)
	} else {
		e.discard(&item.Data, queueID, "its connection was removed")
	}
}

// dealBacklog spreads what was queued before a connection was balanced, a part at a time.
func (e *Engine) dealBacklog(g *edge) {
	left := g.queue.Waiting()
	e.cluster.workers.Go(func() {
		for left > 0 && e.durably(e.cluster.ctx, func() error {
			if g.balance == nil || e.edges[g.id] != g {
				return ErrNotFound
			}
			dealt := e.dealQueued(g, g.balance, min(left, dealtAtOnce))
			if left -= dealt; dealt == 0 {
				left = 0
			}
			return nil
		}) == nil {
		}
	})
}

const dealtAtOnce = 4096

func (e *Engine) dealQueued(g *edge, b *balance, most int) int {
	items := g.queue.Take(nil, most, afterEveryPenalty, nil)
	for _, item := range items {
		e.deal(g, b, &repository.Item{Data: item.Data})
		e.dequeue(g, item)
	}
	return len(items)
}
