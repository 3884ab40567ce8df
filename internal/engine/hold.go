package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

// holdings are the FlowFiles that a node has parked. They stay taken in their queues, so a restart finds them queued.
type holdings struct {
	bins         map[string]*bin
	topics       map[string]*bin   // the first of each topic's bins
	dueBins      map[*bin]struct{} // all that are known to be due, so that many held cost nothing
	binsMade     int
	nextDeadline time.Time // of the bins not yet offered; zero for none
	binsMarked   bool      // one may have become due other than by its deadline
	wasStarved   bool
}

type bin struct {
	key             string
	order           int
	before, after   *bin // of the same topic
	items           []heldItem
	size            int64
	since, deadline time.Time
	mark            flowfile.Due
	woken           bool
	offered         flowfile.Due // what the processor was last called for
}

type heldItem struct {
	item *repository.Item
	edge *edge
}

func (b *bin) due(now time.Time) flowfile.Due {
	if !b.deadline.IsZero() && !now.Before(b.deadline) {
		return flowfile.Expired
	}
	if b.woken {
		return flowfile.Woken
	}
	return b.mark
}

func (b *bin) describe(now time.Time) flowfile.Bin {
	return flowfile.Bin{Key: b.key, Count: len(b.items), Size: b.size, Since: b.since, Due: b.due(now)}
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (t *tx) Hold(public flowfile.File, key string, deadline time.Time) flowfile.Bin {
	f := t.own(public)
	if f.edge == nil || f.private != nil {
		panic("only an input can be held")
	}
	// A deadline comes from the processor's clock, which a test may have fixed.
	if t.e.fixedClock && !deadline.IsZero() {
		deadline = time.Now().Add(deadline.Sub(t.Now()))
	}
	n := t.n
	t.e.lock()
	defer t.e.repo.Unlock() // the end of the transaction acts on what this stirs
	b := n.bins[key]
	if b == nil {
		n.binsMade++
		b = &bin{key: key, order: n.binsMade, since: t.Now()}
		n.addBin(b)
	}
	b.items, b.size = append(b.items, heldItem{f.item, f.edge}), b.size+f.item.Content.Size()
	b.deadline, b.mark, b.offered = earliest(b.deadline, deadline), flowfile.NotDue, flowfile.NotDue
	n.nextDeadline = earliest(n.nextDeadline, b.deadline)
	t.e.countHeld(f.edge, f.item, 1)
	f.fate = gone
	t.heldCount++
	return b.describe(t.began)
}

func (b *bin) topic() string {
	topic, _, _ := strings.Cut(b.key, "\x00")
	return topic
}

func (n *node) addBin(b *bin) {
	if n.bins == nil {
		n.bins, n.topics, n.dueBins = map[string]*bin{}, map[string]*bin{}, map[*bin]struct{}{}
		n.e.holding[n] = struct{}{}
	}
	if b.after = n.topics[b.topic()]; b.after != nil {
		b.after.before = b
	}
	n.bins[b.key], n.topics[b.topic()] = b, b
}

func (n *node) removeBin(b *bin) {
	if b.after != nil {
		b.after.before = b.before
	}
	switch {
	case b.before != nil:
		b.before.after = b.after
	case b.after != nil:
		n.topics[b.topic()] = b.after
	default:
		delete(n.topics, b.topic())
	}
	delete(n.dueBins, b)
	if delete(n.bins, b.key); len(n.bins) == 0 {
		n.holdings = holdings{}
		delete(n.e.holding, n)
	}
}

func (e *Engine) countHeld(g *edge, item *repository.Item, delta int) {
	g.held += delta
	g.heldBytes += int64(delta) * item.Content.Size()
	g.madeRoom()
	for _, id := range runsOf(item.Trail) {
		if r := e.runs[id]; r != nil {
			r.held += delta
			r.progressed, r.trouble = true, ""
		}
	}
}

func (t *tx) Bin(key string) (flowfile.Bin, bool) {
	t.e.lock()
	defer t.e.repo.Unlock()
	if b := t.n.bins[key]; b != nil {
		return b.describe(t.began), true
	}
	return flowfile.Bin{}, false
}

func olderFirst(a, b *bin) int { return cmp.Compare(a.order, b.order) }

func (n *node) binsInOrder() []*bin { return slices.SortedFunc(maps.Values(n.bins), olderFirst) }

func (t *tx) Bins(reasons ...flowfile.Due) []flowfile.Bin {
	t.e.lock()
	defer t.e.repo.Unlock()
	now := time.Now()
	var chosen []*bin
	if len(reasons) == 0 {
		chosen = slices.Collect(maps.Values(t.n.bins))
	}
	for b := range t.n.dueBins {
		if slices.Contains(reasons, b.due(now)) {
			chosen = append(chosen, b)
		}
	}
	slices.SortFunc(chosen, olderFirst)
	bins := make([]flowfile.Bin, len(chosen))
	for i, b := range chosen {
		bins[i] = b.describe(now)
	}
	return bins
}

func (t *tx) Release(key string) []flowfile.File { return t.ReleaseFirst(key, math.MaxInt) }

func (t *tx) ReleaseFirst(key string, count int) []flowfile.File {
	t.e.lock()
	defer t.e.unlock()
	first := len(t.inputs)
	items := t.n.unhold(key, count)
	for _, held := range items {
		t.addInput(held.edge, held.item, len(items))
	}
	t.released += len(items)
	return asFiles(t.inputs[first:])
}

func (n *node) unhold(key string, count int) []heldItem {
	b := n.bins[key]
	if b == nil {
		return nil
	}
	items := b.items[:min(count, len(b.items))]
	if b.items, b.woken = b.items[len(items):], false; len(b.items) == 0 {
		n.removeBin(b)
	}
	for _, held := range items {
		b.size -= held.item.Content.Size()
		n.e.countHeld(held.edge, held.item, -1)
	}
	return items
}

func (t *tx) Wake(topic string) {
	if t.wakes == nil {
		t.wakes = map[string]bool{}
	}
	t.wakes[topic] = true
}

func (t *tx) applyWakes() {
	if len(t.wakes) == 0 {
		return
	}
	for n := range t.e.holding {
		for topic := range t.wakes {
			for b := n.topics[topic]; b != nil; b = b.after {
				b.woken, b.offered, n.binsMarked, n.dueBins[b] = true, flowfile.NotDue, true, struct{}{}
				n.stir()
			}
		}
	}
	t.wakes = nil
}

// unholdAll puts every held FlowFile back at the front of its queue.
func (n *node) unholdAll() {
	back := map[*edge][]*repository.Item{}
	for _, b := range n.binsInOrder() {
		for _, held := range n.unhold(b.key, math.MaxInt) {
			back[held.edge] = append(back[held.edge], held.item)
		}
	}
	for g, items := range back {
		g.queue.Return(items...)
		g.to.stir()
	}
}

func (n *node) markBins(mark func(*bin) flowfile.Due) (news bool) {
	for _, b := range n.bins {
		if due := mark(b); due != b.mark {
			b.mark, n.dueBins[b] = due, struct{}{}
			news = news || due != flowfile.NotDue
		}
	}
	n.binsMarked = n.binsMarked || news
	return news
}

// offerDueBins reports whether a bin has become due since the processor was last called for it.
func (n *node) offerDueBins(now time.Time) (due bool) {
	if !n.nextDeadline.IsZero() && !now.Before(n.nextDeadline) {
		n.binsMarked, n.nextDeadline = true, time.Time{}
		for _, b := range n.bins {
			if b.due(now) == flowfile.Expired {
				n.dueBins[b] = struct{}{}
			} else {
				n.nextDeadline = earliest(n.nextDeadline, b.deadline)
			}
		}
	}
	if n.binsMarked {
		n.binsMarked = false
		for b := range n.dueBins {
			if reason := b.due(now); reason == flowfile.NotDue {
				delete(n.dueBins, b)
			} else if reason != b.offered {
				b.offered, due = reason, true
			}
		}
	}
	if !n.nextDeadline.IsZero() {
		n.wakeAt(n.nextDeadline)
	}
	return due
}

func (n *node) offerBinsAgain() {
	for b := range n.dueBins {
		b.offered, n.binsMarked = flowfile.NotDue, true
	}
}

// findStarvedBins marks the bins that nothing can add to before their deadline.
func (e *Engine) findStarvedBins() {
	for n := range e.holding {
		if len(n.active) > 0 || n.instance.Patient || n.gated() && n.cron != nil {
			continue
		}
		next, ever := n.nextFeeding()
		if ever && next.IsZero() && !n.wasStarved {
			continue
		}
		n.wasStarved = false
		if n.markBins(func(b *bin) flowfile.Due {
			if e.bench.spares(b.deadline) || ever && (b.deadline.IsZero() || next.Before(b.deadline)) {
				return flowfile.NotDue
			}
			n.wasStarved = true
			return flowfile.Starved
		}) {
			n.stir()
		}
	}
}

// nextFeeding returns the earliest time at which a FlowFile could reach the node, which is zero for any moment.
func (n *node) nextFeeding() (next time.Time, ever bool) {
	for _, feeder := range n.upstream() {
		// Holders in one cycle would wait for each other.
		holds := len(feeder.bins) > 0 && feeder.cycle != n.cycle
		waiting := slices.ContainsFunc(feeder.inputs, func(g *edge) bool { return g.queue.Len() > g.held })
		switch {
		case feeder.shutsOut(n):
		case holds || waiting || len(feeder.active) > 0 || feeder.guests > 0 || len(feeder.firings) > 0 ||
			len(feeder.unresolved) > 0 || feeder.partials.Len() > 0:
			return time.Time{}, true
		case !feeder.running():
		case feeder.instance.Listen != nil || feeder.isSource && feeder.ticking && feeder.cron == nil && feeder.nextFire.IsZero():
			return time.Time{}, true
		case feeder.isSource && feeder.ticking && !feeder.nextFire.IsZero():
			next, ever = earliest(next, feeder.nextFire), true
		}
	}
	if n.e.cluster == nil {
		return next, ever
	}
	if far, feeds := n.feedsFromElsewhere(); feeds && far.IsZero() {
		return far, true
	} else if feeds {
		next, ever = earliest(next, far), true
	}
	return next, ever
}
