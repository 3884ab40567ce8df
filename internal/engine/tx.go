package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

// tx is a transaction. It has its own view of the node's settings, so that it can work without the lock.
type tx struct {
	*step
	e      *Engine
	n      *node
	wiring *wiring
	slot   int
	quota  int
	single bool
	ctx    context.Context
	cancel context.CancelCauseFunc

	began        time.Time
	took, waited time.Duration
	after, turn  chan struct{} // the order of commits in an ordered node
	overlapKey   string        // guarded by the lock
	firing       *firing
	window       *run
	keptOpen     []uint64               // runs, since the last checkpoint
	batchCounts  []repository.Attribute // what a port adds to a batch that leaves its group
	sources      []*edge
	trail        *repository.Trail // of a FlowFile made without parents

	inputs, created []*file
	decided         []*file // in the order of their fates
	spare           []file
	counts          []count
	tokens          []string
	wakes           map[string]bool
	callbacks       []func(error)
	states          []*stateView
	stateUndo       []stateUndo
	point           savepoint
	intent, escrow  *openIntent // escrow is the intent before a change of shared state
	doubt           error       // such a change has failed, so nothing more may commit
	slicer          slicer

	// Readers and writers may be used on other goroutines.
	shared   sync.Mutex
	fault    error
	owned    []repository.Content
	open     []io.Closer
	read     atomic.Int64
	written  int64
	streamed atomic.Int64 // bytes so far, to show progress

	weight                      int64
	taken, heldCount, released  int
	produced, declined          bool
	yielded, more, needsSyncNow bool
	yieldFor                    time.Duration

	moves []move
	err   error
}

type count struct {
	name  string
	delta int64
	trail *repository.Trail
}

type savepoint struct{ created, decided, counts, tokens, callbacks int }

func (n *node) begin(ctx context.Context) *tx {
	return &tx{step: n.step, e: n.e, n: n, wiring: n.wiring, ctx: ctx, began: time.Now()}
}

func (t *tx) newFile(expected int) *file {
	if len(t.spare) == 0 {
		t.spare = make([]file, expected)
	}
	f := &t.spare[0]
	t.spare, f.t, f.rarities = t.spare[1:], t, &noRarities
	return f
}

func (t *tx) addInput(g *edge, item *repository.Item, expected int) *file {
	f := t.newFile(expected)
	f.Data, f.trail, f.item, f.edge = &item.Data, item.Trail, item, g
	t.inputs = append(t.inputs, f)
	if t.trail == nil {
		t.trail = item.Trail
	}
	return f
}

// take runs under the lock. It starts with a different queue each time, so that none starves.
func (t *tx) take(limit int, pick func(*repository.Item) repository.Verdict, now time.Time) []*file {
	if t.n.backingOut != nil {
		return nil
	}
	first := len(t.inputs)
	t.n.rotation++
	var items []*repository.Item
	for i := range t.sources {
		g := t.sources[(i+t.n.rotation)%len(t.sources)]
		items = slices.Grow(items[:0], min(limit, g.queue.Waiting(), largestBatch))
		for g.to == t.n && !g.resting && len(t.inputs)-first < limit {
			items = g.queue.Take(items[:0], limit-(len(t.inputs)-first), now.UnixMilli(), pick)
			fresh := t.e.dropExpired(g, items, now)
			t.inputs, t.decided = slices.Grow(t.inputs, len(fresh)), slices.Grow(t.decided, len(fresh))
			for _, item := range fresh {
				t.addInput(g, item, len(fresh))
			}
			if len(fresh) == len(items) {
				break
			}
		}
	}
	t.taken += len(t.inputs) - first
	return t.inputs[first:]
}

func asFiles(files []*file) []flowfile.File {
	public := make([]flowfile.File, len(files))
	for i, f := range files {
		public[i] = f
	}
	return public
}

func (t *tx) Quota() int { return max(t.quota, 1) }

func (t *tx) Paced() bool { return t.single }

func (t *tx) Take(limit int) []flowfile.File { return t.TakeWhere(limit, nil) }

func (t *tx) TakeWhere(limit int, pick func(flowfile.File) flowfile.Pick) []flowfile.File {
	var verdict func(*repository.Item) repository.Verdict
	var panicked error
	if pick != nil {
		verdict = func(item *repository.Item) (answer repository.Verdict) {
			answer = repository.Stop
			defer catchPanic(&panicked)
			return repository.Verdict(pick(&file{Data: &item.Data, t: t, rarities: &noRarities}))
		}
	}
	t.e.lock()
	defer t.e.unlock()
	taken := t.take(limit, verdict, time.Now())
	t.fail(panicked)
	return asFiles(taken)
}

func (t *tx) own(public flowfile.File) *file {
	f, ok := public.(*file)
	if !ok || f.t != t || f.fate == gone {
		panic("the FlowFile is not, or is no longer, part of this transaction")
	}
	return f
}

func (t *tx) create(birth birth) *file {
	const slab = 64
	f := t.newFile(min(len(t.created)+1, slab))
	now := t.began.UnixMilli()
	f.draft = &repository.Item{Data: repository.Data{ID: t.e.repo.NextID(), Entered: now, Lineage: now, Queued: now}}
	f.Data, f.birth = &f.draft.Data, birth
	t.created = append(t.created, f)
	t.weight += f.Weight()
	return f
}

func (t *tx) child(parent *file, birth birth) *file {
	f := t.create(birth)
	parent.edit().Attributes.Sorted()
	f.parent, f.Data.Attributes, f.Lineage, f.trail = parent, parent.Data.Attributes, parent.Lineage, parent.trail
	parent.hasChildren = true
	return f
}

func (t *tx) Create(parents ...flowfile.File) flowfile.File {
	if len(parents) == 1 {
		return t.child(t.own(parents[0]), forked)
	}
	if len(parents) > 1 {
		return t.join(parents)
	}
	f := t.create(created)
	f.trail = t.sourceTrail()
	f.Set(flowfile.Filename, f.UUID())
	f.Set(flowfile.Path, "./")
	return f
}

func (t *tx) join(parents []flowfile.File) *file {
	f := t.child(t.own(parents[0]), joined)
	common := slices.Clone(f.Data.Attributes.Sorted())
	var trails trailUnion
	trails.add(f.trail)
	f.rare().others = make([]*file, len(parents)-1)
	for i, public := range parents[1:] {
		parent := t.own(public)
		f.others[i], parent.hasChildren, f.Lineage = parent, true, min(f.Lineage, parent.Lineage)
		trails.add(parent.trail)
		common = parent.Data.Attributes.Common(common)
	}
	f.Data.Attributes, f.trail = repository.Attributes{}, trails.result()
	f.Set(flowfile.Filename, f.UUID())
	f.Set(flowfile.Path, "./")
	for _, attribute := range common {
		f.Set(attribute.Name, attribute.Value)
	}
	return f
}

// sourceTrail puts a listener's FlowFiles into its current run, and keeps that open until the transaction ends.
func (t *tx) sourceTrail() *repository.Trail {
	if t.trail == nil {
		t.e.lock()
		defer t.e.unlock()
		t.window = t.n.windowRun(TriggerListener)
		t.window.holds++
		t.trail = t.window.trail
	}
	return t.trail
}

func (t *tx) Clone(original flowfile.File) flowfile.File {
	parent := t.own(original)
	f := t.child(parent, cloned)
	f.Content = parent.Content
	return f
}

func (t *tx) decide(public flowfile.File, decision fate) *file {
	f := t.own(public)
	if f.fate == undecided {
		t.decided = append(t.decided, f)
	}
	f.fate, f.route = decision, flowfile.Route{}
	return f
}

func (t *tx) Send(f flowfile.File, route flowfile.Route) { t.decide(f, sent).route = route }
func (t *tx) Drop(f flowfile.File)                       { t.decide(f, dropped) }
func (t *tx) Penalize(f flowfile.File)                   { t.own(f).penalized = true }

func (t *tx) Requeue(f flowfile.File) {
	if t.own(f).edge == nil {
		panic("only an input can be requeued")
	}
	t.decide(f, requeued)
}

func (t *tx) Connected(relationship string) bool {
	out := t.wiring.outlet(relationship)
	return out != nil && len(out.links) > 0
}

func (t *tx) Room(relationship string) int {
	out := t.wiring.outlet(relationship)
	if out == nil {
		return 0
	}
	t.e.lock()
	defer t.e.repo.Unlock()
	return out.room()
}

func (t *tx) Loop(relationship string) flowfile.Loop {
	switch out := t.wiring.outlet(relationship); {
	case out == nil || !out.loops:
		return flowfile.NoLoop
	case out.loopsToSelf:
		return flowfile.SelfLoop
	}
	return flowfile.LongLoop
}

func (t *tx) Yield()                      { t.YieldFor(t.yield) }
func (t *tx) YieldFor(rest time.Duration) { t.yielded, t.yieldFor = true, rest }
func (t *tx) More()                       { t.more = true }
func (t *tx) Log() *slog.Logger           { return t.log.Load() }
func (t *tx) Now() time.Time              { return t.e.options.Now() }
func (t *tx) Acknowledge(token string)    { t.tokens = append(t.tokens, token) }

func (t *tx) AfterDurable(done func(error)) { t.callbacks = append(t.callbacks, done) }

func (t *tx) Slot() string { return t.e.repo.UUID(0) + "/" + t.id + "/" + strconv.Itoa(t.slot) }

func (t *tx) Report(public flowfile.File, event flowfile.Event, uri string) {
	f := t.own(public)
	f.rare().reports = append(f.reports, report{event, uri})
}

func (t *tx) Count(name string, delta int64) {
	t.counts = append(t.counts, count{name, delta, t.trail})
}

func (t *tx) Sync(ctx context.Context) error {
	t.needsSyncNow = true
	t.e.lock()
	if t.e.bench != nil && t.e.bench.options.NoEffects {
		t.e.unlock()
		return errors.New("it was about to act on the outside world, which this trial does not allow")
	}
	var cut *repository.Cut
	if slices.ContainsFunc(t.inputs, func(f *file) bool { return f.fate != gone && !f.item.Durable() }) {
		cut = t.e.repo.Cut()
	}
	err := t.e.repo.Err()
	t.e.unlock()
	if cut == nil {
		return err
	}
	return t.await(ctx, cut)
}

func (t *tx) await(ctx context.Context, cut *repository.Cut) error {
	started := time.Now()
	defer func() { t.waited += time.Since(started) }()
	return cut.Wait(ctx)
}

// fail records a fault that keeps the work in hand from committing, whatever the processor returns.
func (t *tx) fail(err error) {
	t.shared.Lock()
	defer t.shared.Unlock()
	if t.fault == nil {
		t.fault = err
	}
}

func (t *tx) takeFault() (err error) {
	t.shared.Lock()
	defer t.shared.Unlock()
	if err, t.fault = t.fault, nil; errors.Is(err, flowfile.ErrStorage) {
		t.Yield()
	}
	return err
}

// adopt notes new content, which the transaction owns until it ends.
func (t *tx) adopt(content repository.Content) {
	t.shared.Lock()
	defer t.shared.Unlock()
	t.written += content.Size()
	if _, inMemory := content.InMemory(); inMemory {
		t.weight += content.Size()
	} else {
		t.owned = append(t.owned, content)
	}
}

// track has something closed at the end, in case the processor does not.
func (t *tx) track(resource io.Closer) {
	t.shared.Lock()
	defer t.shared.Unlock()
	t.open = append(t.open, resource)
}

// untrack forgets a closed resource if it was the last one opened, as each piece of a long split is.
func (t *tx) untrack(resource io.Closer) {
	t.shared.Lock()
	defer t.shared.Unlock()
	if last := len(t.open) - 1; last >= 0 && t.open[last] == resource {
		t.open[last], t.open = nil, t.open[:last]
	}
}

func (t *tx) checkFate(f *file) error {
	switch f.fate {
	case undecided:
		return fmt.Errorf("internal error: FlowFile %s was neither sent nor dropped", f.UUID())
	case sent:
		if f.outlet = t.wiring.outlet(f.route.Name); f.outlet == nil {
			return fmt.Errorf("internal error: there is no relationship %q", f.route.Name)
		}
		if len(f.outlet.links) == 0 && !f.outlet.ends {
			return fmt.Errorf("the relationship %q is neither connected nor auto-terminated", f.route.Name)
		}
	}
	return nil
}

func (t *tx) checkFates(files []*file) error {
	for _, f := range files {
		if err := t.checkFate(f); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) save() {
	t.point = savepoint{len(t.created), len(t.decided), len(t.counts), len(t.tokens), len(t.callbacks)}
	t.stateUndo = t.stateUndo[:0]
}

// undo takes back all that was done since save, and returns the input that failed.
func (t *tx) undo(f *file, err error) {
	p := t.point
	for _, made := range t.created[p.created:] {
		if made.partial {
			t.inputs = append(t.inputs, made)
			made.fate, made.rare().err = returned, err
		}
	}
	notify(t.callbacks[p.callbacks:], err)
	t.created, t.decided, t.counts = t.created[:p.created], t.decided[:p.decided], t.counts[:p.counts]
	t.tokens, t.callbacks = t.tokens[:p.tokens], t.callbacks[:p.callbacks]
	t.undoState()
	if f.fate != gone {
		f.fate, f.rare().err = returned, err
	}
	t.logError(err, f)
}

func (t *tx) logError(err error, f *file) {
	switch {
	case t.ctx.Err() != nil:
	case f == nil:
		t.Log().Error(err.Error())
	default:
		t.Log().Error(err.Error(), "flowfile", f.UUID())
	}
}

func notify(callbacks []func(error), err error) {
	for _, done := range callbacks {
		go done(err)
	}
}

// release frees what the transaction still has, after it has finished.
func (t *tx) release() {
	t.unlockState()
	for _, resource := range t.open {
		_ = resource.Close() // most are closed already
	}
}
