package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/millrace/millrace/internal/flow"
)

// MaxRunKey is the longest key that a run can have, in bytes.
const MaxRunKey = 1024

// RunRequest asks for a run.
type RunRequest struct {
	// Group is a group's id or name; empty means the whole flow.
	Group string
	// Key makes the request repeatable: the same key for the same group returns the same run.
	Key     string
	Trigger Trigger
	// Parameters replace the flow's values within the group, for this run.
	Parameters map[string]string
}

type conflictError struct{ message string }

func (c conflictError) Error() string        { return c.message }
func (c conflictError) Is(target error) bool { return target == ErrConflict }

func conflict(format string, args ...any) error { return conflictError{fmt.Sprintf(format, args...)} }

// FindGroup returns the group with this id or name. "" and "root" mean the topmost.
func (s *Snapshot) FindGroup(reference string) (*flow.Group, error) {
	if group := flow.Find[flow.Group](s.Index, reference); group != nil {
		return group, nil
	}
	var named []*flow.Group
	for group := range s.Doc.Root.AllGroups() {
		if group.Name == reference && reference != "" {
			named = append(named, group)
		}
	}
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return nil, conflict("%d groups are named %q; give an id", len(named), reference)
	case reference == "" || reference == "root":
		return s.Doc.Root, nil
	}
	return nil, fmt.Errorf("group %q: %w", reference, ErrNotFound)
}

// StartRun durably asks for each source in and below a group to be fired once, whether or not it is running.
// In a cluster, the primary starts it, so that one node keeps such runs in line and knows their keys.
func (e *Engine) StartRun(ctx context.Context, request RunRequest) (Run, error) {
	if len(request.Key) > MaxRunKey {
		return Run{}, flow.Fault{Reason: fmt.Sprintf("the key is longer than %d bytes", MaxRunKey)}
	}
	if e.cluster != nil {
		return e.startRunOnPrimary(ctx, request)
	}
	return e.startRunHere(ctx, request)
}

func (e *Engine) startRunHere(ctx context.Context, request RunRequest) (record Run, err error) {
	err = e.durably(ctx, func() error {
		group, err := e.snapshot.FindGroup(request.Group)
		if err != nil {
			return err
		}
		if record, err = e.runWithKey(group.ID, request.Key); !errors.Is(err, ErrNotFound) {
			if err == nil && !maps.Equal(record.Parameters, request.Parameters) {
				return conflict("the run %s has this key and other parameters", record.ID)
			}
			return err
		}
		sources, err := e.sourcesOf(group)
		if err != nil {
			return err
		}
		if err := e.checkGiven(group, request.Parameters); err != nil {
			return err
		}
		r := e.newRun(cmp.Or(request.Trigger, TriggerAPI), group.ID, sources...)
		r.Parameters = maps.Clone(request.Parameters)
		if r.Key = request.Key; r.Key != "" {
			e.repo.Put(runKey(group.ID, r.Key), []byte(hexID(r.id)))
		}
		e.submit(r)
		record.ID = r.ID
		return nil
	})
	if err != nil {
		return Run{}, err
	}
	e.spreadRun(ctx, record.ID)
	return e.Run(record.ID)
}

func (e *Engine) sourcesOf(group *flow.Group) (sources []*node, err error) {
	if e.closing {
		return nil, ErrClosed
	}
	for _, processor := range group.AllProcessors() {
		n := e.nodes[processor.ID]
		switch {
		case n.state == flow.Disabled:
		case n.isSource:
			sources = append(sources, n)
		case n.component == nil && len(n.inputs) == 0:
			return nil, conflict("%s", n.whyStopped())
		}
	}
	if len(sources) == 0 {
		return nil, conflict("%q has no source to fire; a processor that listens runs only under serve", cmp.Or(group.Name, "the flow"))
	}
	return sources, nil
}

func (e *Engine) runWithKey(groupID, key string) (Run, error) {
	if key == "" {
		return Run{}, ErrNotFound
	}
	for _, r := range e.runs {
		if r.Key == key && r.GroupID == groupID {
			return r.Run, nil
		}
	}
	stored, err := e.repo.Get(runKey(groupID, key))
	if err != nil || stored == nil {
		return Run{}, cmp.Or(err, ErrNotFound)
	}
	id, _ := strconv.ParseUint(string(stored), 16, 64)
	return e.findRun(id)
}

func (e *Engine) parseRunID(id string) (uint64, error) {
	if number, ok := e.repo.ParseUUID(id); ok {
		return number, nil
	}
	return 0, fmt.Errorf("run %s: %w", id, ErrNotFound)
}

// Run describes a run.
func (e *Engine) Run(id string) (Run, error) {
	number, err := e.parseRunID(id)
	if err != nil {
		return Run{}, err
	}
	e.lock()
	defer e.unlock()
	return e.findRun(number)
}

func (e *Engine) findRun(id uint64) (Run, error) {
	if r := e.runs[id]; r != nil {
		return e.describe(r), nil
	}
	stored, err := e.readRun(id)
	return e.describeStored(id, stored), err
}

// WaitRun returns a run once it has its verdict or, with the context's error, as it stands when ctx ends.
func (e *Engine) WaitRun(ctx context.Context, id string) (Run, error) {
	number, err := e.parseRunID(id)
	if err != nil {
		return Run{}, err
	}
	e.lock()
	r := e.runs[number]
	e.unlock()
	if r != nil {
		select {
		case <-r.decided:
		case <-ctx.Done():
			err = ctx.Err()
		case <-e.Halted():
			err = e.Err()
		}
	}
	record, findErr := e.Run(id)
	if record.State.Ended() {
		return record, nil
	}
	return record, cmp.Or(err, findErr)
}

// OpenRuns lists the runs that have no verdict, or still have FlowFiles in motion, oldest first.
func (e *Engine) OpenRuns() (open []Run) {
	e.lock()
	defer e.unlock()
	for _, id := range slices.Sorted(maps.Keys(e.runs)) {
		if r := e.runs[id]; !r.tentative && (!r.shown || r.live > 0 || len(e.activeElsewhere(r)) > 0) {
			open = append(open, e.describe(r))
		}
	}
	return open
}

// Runs lists up to limit of the runs that match accepts, newest first. Before, a run's id, continues a listing.
func (e *Engine) Runs(before string, limit int, match func(*Run) bool) (found []Run, err error) {
	bound, bounded := e.repo.ParseUUID(before)
	open := map[string]Run{}
	for _, record := range e.OpenRuns() {
		open[record.ID] = record
	}
	var listed []storedRun
	err = e.repo.ScanBackward(runPrefix, func(key string, value []byte) bool {
		var stored storedRun
		if bounded && key >= hexID(bound) || json.Unmarshal(value, &stored) != nil {
			return true
		}
		if current, isOpen := open[stored.ID]; isOpen {
			stored.Run = current
		}
		if match == nil || match(&stored.Run) {
			listed = append(listed, stored)
		}
		return len(listed) < limit
	})
	e.lock()
	defer e.unlock()
	for _, stored := range listed {
		record := stored.Run
		if _, isOpen := open[stored.ID]; !isOpen {
			id, _ := e.repo.ParseUUID(stored.ID)
			record = e.describeStored(id, stored)
		}
		found = append(found, record)
	}
	return found, err
}

// FailRun gives an unfinished run the verdict failed and interrupts its work. Its FlowFiles stay queued.
func (e *Engine) FailRun(ctx context.Context, id, reason string) (Run, error) {
	return e.stopRun(ctx, id, func(r *run) {
		if !r.ended() {
			if r.State == Blocked {
				reason += "; " + r.Reason
			}
			r.Reason = reason
			e.declare(r, Failed)
		}
	})
}

// CancelRun ends a run, interrupts its work and moves its queued FlowFiles among the kept ones. For a run that has
// failed it does the last, which lets later runs start.
func (e *Engine) CancelRun(ctx context.Context, id string) (Run, error) {
	return e.stopRun(ctx, id, func(r *run) {
		if !r.ended() {
			r.Reason = ""
			e.declare(r, Cancelled)
		}
		if e.cancelled[r] = struct{}{}; r.sharing != nil {
			r.Ties.Discard = true
		}
		e.touch(r)
	})
}

var errRunEnded = errors.New("its run was ended")

func (e *Engine) stopRun(ctx context.Context, id string, stop func(*run)) (Run, error) {
	number, err := e.parseRunID(id)
	if err != nil {
		return Run{}, err
	}
	err = e.durably(ctx, func() error {
		if r := e.runs[number]; r != nil {
			stop(r)
			e.interrupt(r)
		}
		return nil
	})
	if err != nil {
		return Run{}, err
	}
	e.spreadRun(ctx, id)
	return e.WaitRun(ctx, id)
}

// declare gives a verdict that the other nodes cannot work out for themselves.
func (e *Engine) declare(r *run, verdict RunState) {
	if e.end(r, verdict); r.sharing != nil {
		r.Ties.Declared = true
	}
}

// interrupt cancels the tasks that can only be working for this run.
func (e *Engine) interrupt(r *run) {
	for _, n := range e.nodes {
		mine, others := false, false
		for _, q := range n.queues() {
			for tag := range q.Tally() {
				mine, others = mine || tag.Run == r.id, others || tag.Run != r.id
			}
		}
		for _, t := range n.active {
			if t.cancel != nil && (t.firing != nil && t.firing.run == r || t.firing == nil && mine && !others) {
				t.cancel(errRunEnded)
			}
		}
	}
}
