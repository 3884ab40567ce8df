// Package engine runs a flow: it builds the graph, schedules processors, commits their transactions and follows runs.
//
// One lock, the repository's, guards the graph, the queues and the runs, which gives commits their total order.
// Processors run without it. Code that holds it notes which nodes and runs it has disturbed, and unlock then
// starts whatever has become possible, so nothing polls.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// DefaultBlockedAfter is how long a run may be blocked before it has failed.
const DefaultBlockedAfter = 60 * time.Second

// Errors that callers can tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrConflict wraps a refusal that follows from the present state and not from the request.
	ErrConflict = errors.New("conflict")
	ErrClosed   = errors.New("the engine is shutting down")
	// ErrUnreachable wraps a failure to reach NATS or another node.
	ErrUnreachable = cluster.ErrUnreachable
)

// Options configures an engine.
type Options struct {
	Repository repository.Options
	Registry   *Registry
	Log        *slog.Logger
	// BlockedAfter defaults to DefaultBlockedAfter.
	BlockedAfter time.Duration
	// Now is the clock that processors and expressions see. Scheduling always uses the real one.
	Now func() time.Time
	// Observe, if set, sees each FlowFile that a processor is about to commit: as it came, with no relationship, and as
	// it is sent. It is called on the processor's goroutine.
	Observe func(processor, relationship string, f flowfile.File)
	Cluster *ClusterOptions
}

// Mode says what an engine runs of its own accord.
type Mode uint8

// The modes.
const (
	// Idle runs nothing. An engine opens idle, so that a flow file can replace the stored flow before that runs.
	Idle Mode = iota
	// OnDemand runs every processor that is not disabled, but fires a source only for a run that was asked for.
	OnDemand
	// Scheduled runs the processors whose state is RUNNING, on their schedules.
	Scheduled
)

// Engine is one flow on one data directory.
type Engine struct {
	options    Options
	repo       *repository.Repository
	fixedClock bool
	logs       *logs
	notices    noticeBoard
	ctx        context.Context // ends when work must be given up
	abort      context.CancelCauseFunc
	watcher    sync.WaitGroup
	workers    sync.WaitGroup
	cluster    *membership // nil on a lone node

	editLock sync.Mutex // held through an edit, which plans outside the main lock

	// The rest is guarded by the repository's lock.
	mode     Mode
	closing  bool
	snapshot *Snapshot
	nodes    map[string]*node
	edges    map[string]*edge
	enabled  map[*config]context.CancelFunc
	holding  map[*node]struct{}
	valves   map[string]*valve
	scopes   map[string]*scope
	stirred  []*node
	busy     int // tasks, starts and stops under way
	onQuiet  []chan struct{}
	bench    *Bench
	runBook
}

// Open opens a data directory and the flow stored in it. The engine is idle.
func Open(options Options) (*Engine, error) {
	options.BlockedAfter = cmp.Or(options.BlockedAfter, DefaultBlockedAfter)
	fixedClock := options.Now != nil
	if !fixedClock {
		options.Now = time.Now
	}
	repo, err := repository.Open(options.Repository)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		options: options, fixedClock: fixedClock, repo: repo, nodes: map[string]*node{}, edges: map[string]*edge{},
		enabled: map[*config]context.CancelFunc{}, holding: map[*node]struct{}{}, scopes: map[string]*scope{},
	}
	e.logs = newLogs(cmp.Or(options.Log, slog.New(slog.DiscardHandler)), &e.notices)
	e.ctx, e.abort = context.WithCancelCause(context.Background())
	if err := e.restore(); err != nil {
		return nil, errors.Join(err, repo.Close())
	}
	e.watcher.Go(e.haltWithRepository)
	if e.cluster != nil {
		if err := e.join(); err != nil {
			return nil, cmp.Or(err, e.Close(context.Background()))
		}
	}
	return e, nil
}

func (e *Engine) restore() error {
	stored, err := e.readStoredFlow()
	if err != nil {
		return err
	}
	if e.options.Cluster != nil {
		if err := e.newMembership(); err != nil {
			return err
		}
	}
	snapshot := e.plan(stored.doc, nil)
	snapshot.Revision, snapshot.stored, snapshot.versions = stored.revision, stored.encoded, stored.versions
	e.lock()
	defer e.unlock()
	e.repo.BeforeCut = e.storeRuns
	if err := e.restoreRuns(); err != nil {
		return err
	}
	e.install(e.withClaims(snapshot))
	return errors.Join(e.restoreIntents(), e.restoreAcknowledgements(), e.restoreClaims())
}

// haltWithRepository stops intake when nothing more can be made durable.
func (e *Engine) haltWithRepository() {
	<-e.repo.Stopped()
	e.lock()
	defer e.unlock()
	if !e.closing {
		e.logs.engine.Error("stopping: " + e.repo.Err().Error())
	}
	e.closing = true
	e.abort(e.repo.Err())
	e.reviewAll()
}

// SetMode changes what the engine runs.
func (e *Engine) SetMode(mode Mode) {
	e.lock()
	defer e.unlock()
	e.mode = mode
	e.reviewAll()
}

// Mode is what the engine runs of its own accord.
func (e *Engine) Mode() Mode {
	e.lock()
	defer e.unlock()
	return e.mode
}

func (e *Engine) reviewAll() {
	for _, n := range e.nodes {
		n.stir()
	}
	e.reviewServices()
	e.reviewLanes()
	e.reviewExpiry()
	e.armWatchdog()
}

// Close lets open transactions finish until ctx ends, gives up the rest, and persists everything. Unfinished runs go
// on when the directory is next opened. It returns the storage fault that stopped the engine, if one did.
func (e *Engine) Close(ctx context.Context) error {
	e.lock()
	e.closing = true
	e.reviewAll()
	e.unlock()
	finished := make(chan struct{})
	go func() { e.workers.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-ctx.Done():
		e.abort(ErrClosed)
		const lastChance = 5 * time.Second
		select {
		case <-finished:
		case <-time.After(lastChance):
			e.logs.engine.Warn("a processor ignored the request to stop; its work will be repeated")
		}
	}
	e.abort(ErrClosed)
	e.leave()
	defer e.watcher.Wait()
	return e.repo.Close()
}

// Halted is closed when the engine has been closed or its storage has failed. Err says which.
func (e *Engine) Halted() <-chan struct{} { return e.repo.Stopped() }

// Err is why the engine has halted, or nil.
func (e *Engine) Err() error {
	e.lock()
	defer e.unlock()
	return e.repo.Err()
}

// Repository is the engine's data directory.
func (e *Engine) Repository() *repository.Repository { return e.repo }

// Registry lists the component types that flows can use.
func (e *Engine) Registry() *Registry { return e.options.Registry }

// Log is the engine's logger. It hides the flow's secrets, and its warnings become bulletins.
func (e *Engine) Log() *slog.Logger { return e.logs.engine }

// Store durably sets values of the caller's own, or deletes those that are nil. Read them through Repository.
// The engine's own keys start with "engine/".
func (e *Engine) Store(ctx context.Context, values map[string][]byte) error {
	return e.durably(ctx, func() error { e.stage(values); return nil })
}

func (e *Engine) stage(values map[string][]byte) {
	for key, value := range values {
		if value == nil {
			e.repo.Delete(key)
		} else {
			e.repo.Put(key, value)
		}
	}
}

func (e *Engine) lock() { e.repo.Lock() }

func (e *Engine) unlock() {
	for len(e.stirred) > 0 || len(e.touched) > 0 {
		e.sweepCancelled()
		e.settleRuns()
		for i := 0; i < len(e.stirred); i++ {
			n := e.stirred[i]
			n.isStirred = false
			n.advance()
		}
		clear(e.stirred)
		e.stirred = e.stirred[:0]
		for _, v := range e.valves {
			v.review()
		}
		if e.findStarvedBins(); len(e.stirred) == 0 {
			e.admitRuns()
		}
	}
	if e.busy == 0 {
		for _, quiet := range e.onQuiet {
			close(quiet)
		}
		e.onQuiet = nil
	}
	e.repo.Unlock()
}

// durably runs change under the lock and waits until what it did is on disk.
func (e *Engine) durably(ctx context.Context, change func() error) error {
	e.lock()
	err := e.repo.Err()
	if err == nil {
		err = change()
	}
	e.unlock()
	if err != nil {
		return err
	}
	e.lock()
	cut := e.repo.Cut()
	e.unlock()
	return cut.Wait(ctx)
}

// spawn runs work on a goroutine that Close waits for, then finish under the lock.
func (e *Engine) spawn(work, finish func()) {
	e.busy++
	e.workers.Go(func() {
		work()
		e.lock()
		defer e.unlock()
		e.busy--
		finish()
	})
}
