package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/repository"
)

// An intent is a record under intentKey, and a private queue of the same name that holds the transaction's inputs
// beside the items that replace them if the outside commit happened.
const (
	intentPrefix = "engine/intent/"
	routeToEnd   = "\x00end"
)

func intentKey(id string, slot int) string { return intentPrefix + id + "/" + strconv.Itoa(slot) }

// intent is the stored record.
type intent struct {
	Processor string                        `json:"processor"`
	Slot      int                           `json:"slot"`
	Token     string                        `json:"token"`
	State     map[string]map[string]*string `json:"state,omitempty"`
	Counts    map[string]int64              `json:"counts,omitempty"`
	// StateBase is the entry in the cluster's log that shared state was read from.
	StateBase uint64 `json:"stateBase,omitempty"`
	// Acknowledgement is what a change of shared state leaves owing.
	Acknowledgement *acknowledgement `json:"acknowledgement,omitempty"`

	asking bool
}

// openIntent is an intent whose transaction is still running.
type openIntent struct {
	record   *intent
	queue    *repository.Queue
	outcomes []*repository.Item
}

func (t *tx) Intend(ctx context.Context, token string) error {
	if t.instance.Resolve == nil || t.cancel == nil || slices.ContainsFunc(t.inputs, func(f *file) bool { return f.partial }) {
		return errors.New("internal error: Intend needs Spec.Resolve, and cannot follow a checkpoint")
	}
	t.Abandon()
	if err := errors.Join(t.AwaitTurn(ctx), t.takeFault(), t.checkFates(t.inputs), t.checkFates(t.created)); err != nil {
		return err
	}
	t.route()
	record := &intent{Processor: t.id, Slot: t.slot, Token: token}
	t.describeOutcome(record)
	e, key := t.e, intentKey(t.id, t.slot)
	e.lock()
	t.intent = &openIntent{record: record, queue: e.repo.Queue(key)}
	t.parkOutcome()
	e.repo.Put(key, encode(record))
	cut := e.repo.Cut()
	e.unlock()
	// The processor may change its outputs after Abandon, and the stored copies share their attributes.
	for _, f := range t.decided {
		f.ownsAttributes = false
	}
	err := t.await(ctx, cut)
	if err != nil {
		t.Abandon()
	}
	return err
}

func (t *tx) describeOutcome(record *intent) {
	record.State, record.Counts = t.stateChanges(), map[string]int64{}
	for _, c := range t.counts {
		record.Counts[c.name] += c.delta
	}
	if view := t.sharedView(); view != nil {
		record.StateBase = view.base.Seq
	}
}

func (t *tx) parkMoves(open *openIntent) {
	var notes noteCache
	for _, m := range t.moves {
		data, note := m.item.Data, repository.Note{Route: routeToEnd}
		if m.edge != nil {
			note.Route = m.edge.id
		}
		if data.Note != nil {
			note.Retries = data.Note.Retries
		}
		data.Note = notes.share(note)
		open.outcomes = append(open.outcomes, t.e.park(open.queue, data))
	}
}

func (t *tx) parkOutcome() {
	var notes noteCache
	t.parkMoves(t.intent)
	for _, f := range t.inputs {
		if f.fate != gone {
			t.rehome(f, t.intent.queue, f.item.Data, notes.share(repository.Note{Home: f.edge.id, Retries: f.retries()}))
		}
	}
}

// noteCache lets a run of equal notes be stored once.
type noteCache struct{ last *repository.Note }

func (c *noteCache) share(note repository.Note) *repository.Note {
	if c.last == nil || *c.last != note {
		c.last = new(note)
	}
	return c.last
}

func (t *tx) Abandon() {
	if t.intent == nil {
		return
	}
	t.e.lock()
	defer t.e.unlock()
	for _, f := range t.inputs {
		if f.fate != gone && f.private != nil {
			item := t.e.reinstate(f.edge, f.item.Data)
			t.removeItem(f)
			f.item, f.private = item, nil
		}
	}
	t.closeIntent()
}

// reinstate gives an edge back an input that had been moved aside, as a taken item.
func (e *Engine) reinstate(g *edge, data repository.Data) *repository.Item {
	item := &repository.Item{Data: data}
	g.queue.Reinstate(item)
	e.countLive(item.Trail, 1)
	return item
}

// closeIntent drops the record and the stored outcome, which a commit replaces with the real one.
func (t *tx) closeIntent() {
	t.e.dropOutcome(t.intent)
	t.intent = nil
}

func (e *Engine) dropOutcome(open *openIntent) {
	if open == nil {
		return
	}
	for _, item := range open.outcomes {
		e.unpark(open.queue, item)
	}
	e.repo.Delete(open.queue.ID())
}

func (t *tx) leaveIntentOpen() {
	items := t.intent.outcomes
	for _, f := range t.inputs {
		if f.fate != gone && f.private != nil {
			items = append(items, f.item)
		}
	}
	t.intent.queue.Return(items...)
	t.n.unresolved[t.slot] = t.intent.record
	t.e.bench.noteError(t.err)
}

func (e *Engine) restoreIntents() error {
	return scanRecords(e, intentPrefix, func(_ string, record *intent) {
		if n := e.nodes[record.Processor]; n != nil {
			n.unresolved[record.Slot] = record
		}
	})
}

// scanRecords decodes the durable JSON values under a prefix.
func scanRecords[T any](e *Engine, prefix string, visit func(key string, record *T)) error {
	var decodeErr error
	err := e.repo.Scan(prefix, func(key string, value []byte) bool {
		record := new(T)
		if decodeErr = json.Unmarshal(value, record); decodeErr != nil {
			decodeErr = fmt.Errorf("%w: %s%s: %w", repository.ErrDamaged, prefix, key, decodeErr)
			return false
		}
		visit(key, record)
		return true
	})
	return errors.Join(err, decodeErr)
}

// startResolving asks the processor whether an outside commit happened.
func (n *node) startResolving() bool {
	for slot, record := range n.unresolved {
		if slot != stateSlot && !record.asking && n.active[slot] == nil && n.backingOut == nil && !n.e.bench.paused() {
			resolve := n.instance.Resolve
			n.ask(record, func(ctx context.Context) (bool, error) { return resolve(ctx, record.Token) })
			return true
		}
	}
	return false
}

// startResolvingState needs only the cluster, so it does not wait for the processor to run on this node again.
func (n *node) startResolvingState(now time.Time) {
	if len(n.unresolved) == 0 {
		return
	}
	switch record := n.unresolved[stateSlot]; {
	case record == nil || record.asking || n.e.cluster == nil || n.e.closing || n.e.mode == Idle:
	case now.Before(n.restUntil):
		n.wakeAt(n.restUntil)
	default:
		n.ask(record, func(ctx context.Context) (bool, error) { return n.e.stateWasShared(ctx, record) })
	}
}

func (n *node) ask(record *intent, wasCommitted func(context.Context) (bool, error)) {
	record.asking = true
	t := n.begin(n.e.ctx)
	t.slot = record.Slot
	n.active[t.slot] = t
	var committed bool
	n.e.spawn(func() {
		t.err = protect(func() (err error) { committed, err = wasCommitted(t.ctx); return err })
		if t.err != nil {
			t.err = fmt.Errorf("cannot yet tell whether its last write was committed: %w", t.err)
		} else if committed {
			t.restoreState(record.State)
			t.err = t.shareResolvedState(record)
		}
		if t.err != nil {
			t.logError(t.err, nil)
		}
	}, func() {
		defer t.unlockState()
		record.asking = false
		delete(n.active, t.slot)
		n.stir()
		if t.err != nil {
			n.stumble(t.err)
			return
		}
		t.resolve(record, committed)
	})
}

func (t *tx) resolve(record *intent, committed bool) {
	e, key := t.e, intentKey(record.Processor, record.Slot)
	queue := e.repo.Queue(key)
	items, back := takeAll(queue, nil), map[*edge][]*repository.Item{}
	for _, item := range items {
		data, note := item.Data, *item.Note
		data.Note = &repository.Note{Retries: note.Retries, Progress: note.Progress}
		isOutcome := note.Route != ""
		if committed && !isOutcome {
			t.trail = item.Trail
			for _, step := range t.n.stepsOf(item.Trail) {
				step.In++
			}
		}
		switch g := e.edges[note.Route+note.Home]; {
		case isOutcome != committed:
		case note.Reason == partlyDone:
			data.Note = &repository.Note{Home: note.Home, Progress: note.Progress}
			t.n.settlePartial(e.park(t.n.partials, data), "its state could not be stored in the cluster", 0)
		case note.Route == routeToEnd:
			e.endAsFailed(&data)
		case g == nil:
			e.discard(&data, record.Processor, "its connection was removed")
		case isOutcome && g.from == t.n:
			e.forward(g, &repository.Item{Data: data})
		case isOutcome:
			e.enqueue(g, &repository.Item{Data: data})
		default:
			back[g] = append(back[g], e.reinstate(g, data))
		}
	}
	// Inputs go to the front, since a change must not be applied after one that followed it.
	for g, inputs := range back {
		g.queue.Return(inputs...)
	}
	for _, item := range items {
		e.noteProgress(item.Trail)
		e.unpark(queue, item)
	}
	if committed {
		for name, delta := range record.Counts {
			t.Count(name, delta)
		}
		t.applyCounts()
		t.applyState()
		t.n.oweAcknowledgement(record.Acknowledgement)
	}
	e.repo.Delete(key)
	delete(t.n.unresolved, record.Slot)
	t.n.trouble = ""
}

// takeAll takes every waiting item that pick accepts, penalized or not.
func takeAll(q *repository.Queue, pick func(*repository.Item) repository.Verdict) []*repository.Item {
	return q.Take(nil, math.MaxInt, afterEveryPenalty, pick)
}
