package engine

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/repository"
)

const (
	runPrefix     = "engine/run/"      // id → record
	openRunPrefix = "engine/open-run/" // id → record, while the engine must know of it at start
	runKeyPrefix  = "engine/run-key/"  // group and key → id

	// The history keeps this many runs that someone asked for or that failed, and as many of the others.
	mostRunsKept = 5000
	pruneEvery   = time.Minute
)

func hexID(id uint64) string { return fmt.Sprintf("%016x", id) }

func runKey(groupID, key string) string { return runKeyPrefix + groupID + "\x00" + key }

// storedRun has this node's part of a run.
type storedRun struct {
	Run
	Sharing *sharing `json:"sharing,omitempty"`
}

// storeRuns runs just before each cut, so that runs and their FlowFiles are stored as of the same moment.
func (e *Engine) storeRuns() {
	for _, r := range e.touched {
		if !r.tentative || r.live > 0 {
			e.unsaved[r] = struct{}{}
		}
	}
	for r := range e.unsaved {
		id, encoded := hexID(r.id), encode(storedRun{e.record(r), r.sharing})
		e.repo.Put(runPrefix+id, encoded)
		if r.ended() && r.live == 0 && (r.sharing == nil || e.runs[r.id] == nil) {
			e.repo.Delete(openRunPrefix + id)
		} else {
			e.repo.Put(openRunPrefix+id, encoded)
		}
	}
	clear(e.unsaved)
}

func (e *Engine) restoreRuns() error {
	e.runBook = runBook{runs: map[uint64]*run{}, unsaved: map[*run]struct{}{}, cancelled: map[*run]struct{}{}}
	return scanRecords(e, openRunPrefix, func(key string, stored *storedRun) {
		id, _ := strconv.ParseUint(key, 16, 64)
		if e.cluster == nil {
			*stored = e.unshared(*stored)
		}
		r := e.restoreRun(id, *stored)
		if e.outlivedReports(r) {
			delete(e.runs, id)
			e.stage(map[string][]byte{runPrefix + key: nil, openRunPrefix + key: nil, runKey(r.GroupID, r.Key): nil})
			return
		}
		if len(r.Parameters) > 0 && !r.Started.IsZero() {
			e.claimants = append(e.claimants, r)
		}
		switch {
		case r.ended():
		case !r.Started.IsZero():
			e.interrupted = append(e.interrupted, r)
		case e.isHome(r):
			r.State, r.Reason = Queued, ""
			e.line = append(e.line, r)
		}
	})
}

func (e *Engine) restoreRun(id uint64, stored storedRun) *run {
	r := e.track(id, stored.Run)
	if r.sharing = stored.Sharing; r.ended() {
		r.shown = true
		close(r.decided)
	}
	if r.sharing != nil && !r.ended() {
		e.cluster.invited[r] = struct{}{}
	}
	if r.State == Cancelled && r.sharing == nil || r.discarded() {
		e.cancelled[r] = struct{}{}
	}
	return r
}

// recountRuns counts what is in motion afresh, since an edit can turn a dead end into a way on, and the reverse.
func (e *Engine) recountRuns() {
	for _, r := range e.runs {
		r.live = 0
		e.touch(r)
	}
	for q := range e.repo.Queues() {
		if g := e.edges[q.ID()]; g != nil && g.resting || strings.HasPrefix(q.ID(), keptPrefix) {
			continue
		}
		for tag, count := range q.Tally() {
			if r := e.runs[tag.Run]; r != nil {
				r.live += count
			}
		}
	}
	for _, r := range e.interrupted {
		e.begin(r)
	}
	e.interrupted = nil
}

func (e *Engine) readRun(id uint64) (stored storedRun, err error) {
	encoded, err := e.repo.Get(runPrefix + hexID(id))
	if err != nil {
		return stored, err
	}
	if encoded == nil {
		return stored, fmt.Errorf("run %s: %w", e.repo.UUID(id), ErrNotFound)
	}
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return stored, fmt.Errorf("%w: run %s: %w", repository.ErrDamaged, e.repo.UUID(id), err)
	}
	return stored, nil
}

// describeStored is describe for a run in the history.
func (e *Engine) describeStored(id uint64, stored storedRun) Run {
	if e.cluster != nil && e.cluster.closed[id] != nil {
		return e.describe(e.cluster.closed[id])
	}
	stored.Kept, stored.InMotion = e.keptCount(id), 0
	return e.summed(stored.Run, stored.Sharing)
}

// pruneRuns bounds the history and the kept FlowFiles.
func (e *Engine) pruneRuns() {
	e.lock()
	due := time.Since(e.lastPrune) > pruneEvery && !e.closing
	if due {
		e.lastPrune = time.Now()
		e.pruneKept()
	}
	e.unlock()
	if !due {
		return
	}
	old, seen := map[uint64]Run{}, map[bool]int{}
	_ = e.repo.ScanBackward(runPrefix, func(key string, value []byte) bool { // the next verdict tries again
		var record struct {
			State   RunState
			Trigger Trigger
			GroupID string
			Key     string
		}
		if json.Unmarshal(value, &record) == nil && record.State.Ended() {
			routine := record.State == Succeeded && (record.Trigger == TriggerTimer || record.Trigger == TriggerListener)
			if seen[routine]++; seen[routine] > mostRunsKept {
				id, _ := strconv.ParseUint(key, 16, 64)
				old[id] = Run{GroupID: record.GroupID, Key: record.Key}
			}
		}
		return true
	})
	e.lock()
	defer e.unlock()
	for id, record := range old {
		if e.runs[id] == nil && e.keptCount(id) == 0 {
			e.repo.Delete(runPrefix + hexID(id))
			e.repo.Delete(runKey(record.GroupID, record.Key))
		}
	}
}
