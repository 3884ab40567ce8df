// Package millrace embeds a dataflow engine that runs Apache NiFi flows.
//
//	flow, err := millrace.ReadFlow("copy.yaml", millrace.ReadOptions{})
//	engine, err := millrace.Open(millrace.Options{DataDir: "data", Components: processors.All()})
//	defer engine.Close()
//	err = engine.Load(ctx, flow, millrace.LoadOptions{})
//	run, err := engine.Run(ctx, millrace.RunOptions{})
//
// There is no global state: several engines can share a process, each with its own data directory and components.
package millrace

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/millrace/millrace/api"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/alert"
	"github.com/millrace/millrace/internal/asset"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// Options configures an engine.
type Options struct {
	// DataDir holds queues, state, runs and provenance. One engine can have it open at a time.
	DataDir string
	// Components are the types that flows can use: processors.All(), some of its families, and your own.
	Components []*flowfile.Component
	// Log receives the engine's log, with the flow's secrets hidden. By default it goes nowhere.
	Log *slog.Logger
	// Key encrypts the stored flow. By default a random one is kept in DataDir.
	Key string
	// BlockedAfter is how long a run may be unable to advance before it has failed. The default is a minute.
	BlockedAfter time.Duration
	// ProvenanceAge and ProvenanceSize bound the history of events. The defaults are 30 days and 1 GB.
	ProvenanceAge  time.Duration
	ProvenanceSize int64
	// Cluster makes the engine a node of a cluster, whose nodes all need the same Key. Open then returns once it has joined.
	Cluster *ClusterOptions
}

// Engine runs one flow on one data directory. It runs nothing before Run or Start is called.
type Engine struct {
	core   *engine.Engine
	alerts *alert.Sender
}

// ErrInUse is Open's error when another engine has the data directory.
var ErrInUse = repository.ErrInUse

// Open opens a data directory, with the flow that was last loaded into it.
func Open(options Options) (*Engine, error) {
	if options.DataDir == "" {
		return nil, errors.New("millrace: Options.DataDir is required")
	}
	core, err := engine.Open(engine.Options{
		Repository: repository.Options{
			Dir: options.DataDir, Key: options.Key, ProvenanceAge: options.ProvenanceAge, ProvenanceSize: options.ProvenanceSize,
		},
		Registry: engine.NewRegistry(options.Components...), Log: options.Log, BlockedAfter: options.BlockedAfter,
		Cluster: options.Cluster.internal(),
	})
	if err != nil {
		return nil, err
	}
	if err = core.CheckAlone(); err == nil {
		err = tidyAssets(core)
	}
	if err == nil && core.Clustered() {
		err = api.AnswerPeers(core)
	}
	if err != nil {
		return nil, errors.Join(err, core.Close(context.Background()))
	}
	return &Engine{core: core, alerts: alert.Start(core)}, nil
}

func tidyAssets(core *engine.Engine) (err error) {
	doc, dir := core.Snapshot().Doc, core.Repository().Dir()
	if err := asset.Sweep(doc, dir); err != nil {
		core.Log().Warn("cannot delete the assets that are no longer used", "error", err)
	}
	if !core.Clustered() && asset.Relocate((&flow.Document{ParameterContexts: doc.ParameterContexts, Root: new(flow.Group)}).Clone(), dir) {
		_, err = core.Edit(context.Background(), engine.Edit{Summary: "Find the assets in " + dir}, func(doc *flow.Document) error {
			asset.Relocate(doc, dir)
			return nil
		})
	}
	return err
}

// LoadOptions adjusts Load.
type LoadOptions struct {
	// Start sets every processor that is not disabled to run, once the engine is started.
	Start bool
	// Discard cancels the runs that the data directory has left unfinished, and gives up FlowFiles and state that
	// the new flow has no place for.
	Discard bool
}

// OrphanError is Load's error when the new flow has no place for stored FlowFiles or state.
type OrphanError = engine.OrphanError

// ParameterError is Load's error when an earlier Run has work left, and the new flow would have it go on with other
// parameters.
type ParameterError = engine.ParameterError

// Load replaces the engine's flow and enables its controller services. Queues and state stay with the components
// that keep their ids. A flow that cannot run is refused with Faults, which lists all that is wrong with it.
func (e *Engine) Load(ctx context.Context, f *Flow, options LoadOptions) error {
	if len(f.faults) > 0 {
		return f.blockers(e.core.Registry())
	}
	edit := engine.Edit{
		Summary: "Load " + f.name, DiscardFlowFiles: options.Discard, DiscardState: options.Discard, GuardCommands: !options.Discard,
		Accept: func(_, after *engine.Snapshot) error { return after.Blockers().Err() },
	}
	_, err := e.core.Edit(ctx, edit, func(doc *flow.Document) error {
		*doc = *f.runnable(options.Start)
		return nil
	})
	if err != nil || !options.Discard {
		return err
	}
	for _, run := range e.core.OpenRuns() {
		if _, err := e.core.CancelRun(ctx, run.ID); err != nil {
			return err
		}
	}
	return nil
}

// Start has the running processors follow their schedules, until Close.
func (e *Engine) Start() { e.core.SetMode(engine.Scheduled) }

// Halted is closed when the engine has been closed, or has stopped because its disk failed. Close then says why.
func (e *Engine) Halted() <-chan struct{} { return e.core.Halted() }

// Close gives open transactions ten seconds to finish, and releases the data directory. Unfinished runs go on when
// it is next used.
func (e *Engine) Close() error {
	const grace = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	return e.Shutdown(ctx)
}

// Shutdown is Close that lets open transactions go on until ctx ends.
func (e *Engine) Shutdown(ctx context.Context) error {
	return e.alerts.Close(func() error { return e.core.Close(ctx) })
}

// State returns what a processor, given by id or name, has stored.
func (e *Engine) State(processor string) (map[string]string, error) {
	for _, p := range e.core.Snapshot().Doc.Root.AllProcessors() {
		if p.ID == processor || p.Name == processor {
			return e.core.State(p.ID)
		}
	}
	return nil, errors.New("there is no processor " + processor)
}
