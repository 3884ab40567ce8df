package millrace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

// Run is one firing of a flow's sources, with its counts and, in the end, its verdict.
type Run = engine.Run

// RunNode is one node's part in a run of a cluster.
type RunNode = engine.RunNode

// RunState is where a run stands.
type RunState = engine.RunState

// The states of a run. The last three are verdicts.
const (
	Queued    = engine.Queued
	Running   = engine.Running
	Blocked   = engine.Blocked
	Succeeded = engine.Succeeded
	Failed    = engine.Failed
	Cancelled = engine.Cancelled
)

// RunOptions adjusts Run.
type RunOptions struct {
	// Group names the group whose sources are fired. By default it is the whole flow.
	Group string
	// Retry is the id of a finished run. No source is fired; its kept FlowFiles go to the steps where they failed.
	Retry string
	// Timeout fails the run when it takes longer.
	Timeout time.Duration
	// Progress, if set, is called twice a second.
	Progress func(Progress)
}

// Progress is a run that is under way.
type Progress struct {
	Run
	// Resumed says that the run was interrupted, and is being finished.
	Resumed bool
	// Working lists the processors that are busy.
	Working []Work
}

// Work is a busy processor, with the bytes that its open transactions have read and written.
type Work struct {
	Processor string
	Bytes     int64
}

// Run fires each source once, whatever its schedule, and waits for the verdict. If an earlier Run was interrupted,
// it finishes that one instead. A failed run is a result, not an error. When ctx ends first, the run stays unfinished.
//
// On an engine that has not been started, every processor that is not disabled takes part.
func (e *Engine) Run(ctx context.Context, options RunOptions) (Run, error) {
	run, resumed, err := e.resumeOrStart(ctx, options)
	if err != nil {
		return run, err
	}
	if e.core.Mode() == engine.Idle {
		e.core.SetMode(engine.OnDemand)
	}
	const progressEvery = 500 * time.Millisecond
	for began := time.Now(); ; {
		wait := progressEvery
		if options.Timeout > 0 {
			wait = min(wait, options.Timeout-time.Since(began))
		}
		if wait <= 0 {
			return e.failLateRun(ctx, run, options.Timeout)
		}
		waiting, cancel := context.WithTimeout(ctx, wait)
		run, err = e.core.WaitRun(waiting, run.ID)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return run, err
		}
		if options.Progress != nil {
			options.Progress(Progress{run, resumed, e.working()})
		}
	}
}

// failLateRun keeps to the timeout even when a full disk will not take the verdict.
func (e *Engine) failLateRun(ctx context.Context, run Run, timeout time.Duration) (Run, error) {
	reason := fmt.Sprintf("it did not end within %s", timeout)
	if jam := e.core.Jammed(); jam != nil {
		return run, fmt.Errorf("the run is unfinished: %s: %w", reason, jam)
	}
	return e.core.FailRun(ctx, run.ID, reason)
}

func (e *Engine) resumeOrStart(ctx context.Context, options RunOptions) (run Run, resumed bool, err error) {
	group, err := e.core.Snapshot().FindGroup(options.Group)
	if err != nil {
		return run, false, err
	}
	if run, found := e.interruptedRun(group.ID, options.Retry); found {
		e.core.Log().Info("finishing the run that was interrupted", "run", run.ID, "started", run.Created.Format(time.RFC3339))
		return run, true, nil
	}
	for _, earlier := range e.core.OpenRuns() {
		if earlier.State == Failed && earlier.InMotion > 0 {
			e.core.Log().Warn("also finishing the FlowFiles that a failed run left queued", "run", earlier.ID, "flowfiles", earlier.InMotion)
		}
	}
	if options.Retry != "" {
		run, err = e.core.RetryRun(ctx, options.Retry)
	} else {
		run, err = e.core.StartRun(ctx, engine.RunRequest{Group: group.ID, Trigger: engine.TriggerCommand})
	}
	return run, false, err
}

func (e *Engine) interruptedRun(groupID, retryOf string) (Run, bool) {
	for _, run := range e.core.OpenRuns() {
		same := run.RetryOf == retryOf && (retryOf != "" || run.Trigger == engine.TriggerCommand && run.GroupID == groupID)
		if same && !run.State.Ended() {
			return run, true
		}
	}
	return Run{}, false
}

// Runs lists the latest runs, newest first.
func (e *Engine) Runs(limit int) ([]Run, error) { return e.core.Runs("", limit, nil) }

func (e *Engine) working() (work []Work) {
	status := e.core.Status()
	for id, node := range status.Nodes {
		if entry, _ := status.Snapshot.Index.Lookup(id); node.Tasks > 0 {
			work = append(work, Work{entry.Title(), node.Streamed})
		}
	}
	slices.SortFunc(work, func(a, b Work) int { return strings.Compare(a.Processor, b.Processor) })
	return work
}
