package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// Shared state lives in the log, and changes only on top of the entry that a transaction read. That makes the change an
// outside commit: an intent first puts the transaction's outcome on disk, and the outcome is released if the change
// was made and thrown away if not. So a listing is handed on by exactly one node.

// stateSlot is the slot of such an intent. The state's lock lets one transaction at a time use it.
const stateSlot = -2

// sharedState is a component's state as the log has it. Values are bytes, since a file's name need not be UTF-8.
type sharedState struct {
	Values [][2][]byte
	// Last has the token of each node's latest change.
	Last map[string]string
}

func (s sharedState) values() map[string]string {
	values := make(map[string]string, len(s.Values))
	for _, pair := range s.Values {
		values[string(pair[0])] = string(pair[1])
	}
	return values
}

func (s sharedState) with(values map[string]string) sharedState {
	s.Values = make([][2][]byte, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		s.Values = append(s.Values, [2][]byte{[]byte(key), []byte(values[key])})
	}
	return s
}

// SharesState reports whether a component has one state for the whole cluster.
func (e *Engine) SharesState(id string) bool {
	e.lock()
	defer e.unlock()
	return e.sharesState(id)
}

func (e *Engine) sharesState(id string) bool {
	return e.cluster != nil && e.nodes[id] != nil && e.nodes[id].clusterState
}

// mirrorState keeps the stored copy in step, which is shown, backed up, and used if the state is no longer shared.
func (e *Engine) mirrorState(id string, before, after cluster.Entry) {
	old, values := decode[sharedState](before).values(), decode[sharedState](after).values()
	if before.Seq == 0 {
		old, _ = e.State(id) // what cannot be read is left
	}
	for key := range old {
		if _, stays := values[key]; !stays {
			e.repo.Delete(scopePrefix(id) + key)
		}
	}
	for key, value := range values {
		if was, found := old[key]; !found || was != value {
			e.repo.Put(scopePrefix(id)+key, []byte(value))
		}
	}
	if s := e.scopes[id]; s != nil && s.TryLock() {
		s.values = values
		s.Unlock()
	}
}

// loadShared follows the locking of a scope. Until the log has an entry, the node's own state stands for it.
func (v *stateView) loadShared() {
	e := v.t.e
	e.lock()
	v.base = e.cluster.entries[sharedStateKey+v.name]
	e.repo.Unlock()
	if v.base.Seq != 0 {
		v.scope.values = decode[sharedState](v.base).values()
	}
}

// next returns the state with the transaction's changes, if they make any difference.
func (v *stateView) next() (values map[string]string, differs bool) {
	values = maps.Clone(v.scope.values)
	for key, change := range v.changes {
		if change == nil {
			delete(values, key)
		} else {
			values[key] = *change
		}
	}
	return values, !maps.Equal(values, v.scope.values)
}

func (t *tx) sharedView() *stateView {
	if at := slices.IndexFunc(t.states, func(v *stateView) bool { return v.shared && len(v.changes) > 0 }); at >= 0 {
		return t.states[at]
	}
	return nil
}

// shareState puts a routed transaction's change of shared state into the log. Marker is a checkpoint's unfinished input.
func (t *tx) shareState(marker *file, progress string) error {
	view := t.sharedView()
	if view == nil || t.doubt != nil {
		return t.doubt
	}
	values, differs := view.next()
	if !differs {
		return nil
	}
	e, c, token := t.e, t.e.cluster, strconv.FormatUint(t.e.repo.NextID(), 16)
	next := decode[sharedState](view.base).with(values)
	next.Last = withEntry(next.Last, c.id, token)
	cut, err := t.beginSharing(view, token, marker, progress)
	if err != nil {
		return err
	}
	if err = cut.Wait(e.ctx); err == nil {
		_, err = e.swap(e.ctx, sharedStateKey+view.name, encode(next), view.base.Seq)
	}
	if err == nil {
		return nil
	}
	e.lock()
	defer e.unlock()
	t.doubt = fmt.Errorf("cannot store its state in the cluster: %w", err)
	if t.Yield(); t.escrow != nil {
		t.abandonEscrow()
	}
	return t.doubt
}

func withEntry[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

func (t *tx) beginSharing(view *stateView, token string, marker *file, progress string) (*repository.Cut, error) {
	e := t.e
	e.lock()
	defer e.unlock()
	switch n := e.nodes[view.name]; {
	case n != nil && n.unresolved[stateSlot] != nil:
		return nil, conflict("it is not yet known whether the last change of its state reached the cluster")
	case t.intent != nil || t.n != n: // its outcome is on disk already, or it has none
	case t.primaryOnly && !e.cluster.leads():
		return nil, errNotPrimary
	default:
		t.openEscrow(&intent{Processor: t.id, Slot: stateSlot, Token: token, StateBase: view.base.Seq}, marker, progress)
	}
	return e.repo.Cut(), nil
}

// partlyDone marks, in an intent's queue, an item that belongs among its processor's partly processed inputs.
const partlyDone = "\x00partial"

func (t *tx) openEscrow(record *intent, marker *file, progress string) {
	key := intentKey(t.id, stateSlot)
	t.describeOutcome(record)
	record.Acknowledgement = t.acknowledgement()
	t.escrow = &openIntent{record: record, queue: t.e.repo.Queue(key)}
	t.parkMoves(t.escrow)
	t.e.repo.Put(key, encode(record))
	for _, f := range slices.Concat(t.inputs, t.created) {
		if f.item == nil || f.fate == gone || f.fate == returned || f.fate == undecided && f != marker {
			continue
		}
		note := repository.Note{Retries: f.retries()}
		if f.edge != nil {
			note.Home = f.edge.id
		}
		if f.item.Note != nil {
			note.Progress = f.item.Note.Progress
		}
		if f.private != nil {
			note.Reason = partlyDone
		}
		t.rehome(f, t.escrow.queue, f.item.Data, &note)
	}
	if marker != nil {
		data, note := t.unfinished(marker, progress)
		note.Route, note.Reason = partlyDone, partlyDone
		data.Note = &note
		t.escrow.outcomes = append(t.escrow.outcomes, t.e.park(t.escrow.queue, data))
	}
}

func (t *tx) closeEscrow() {
	t.e.dropOutcome(t.escrow)
	t.escrow = nil
}

// abandonEscrow leaves the transaction's FlowFiles for the node to resolve.
func (t *tx) abandonEscrow() {
	items := t.escrow.outcomes
	for _, f := range slices.Concat(t.inputs, t.created) {
		if f.fate != gone && f.private == t.escrow.queue {
			items, f.fate = append(items, f.item), gone
		}
	}
	t.escrow.queue.Return(items...)
	t.n.unresolved[stateSlot], t.escrow = t.escrow.record, nil
	t.n.stir()
}

// stateWasShared finds out whether a change reached the log, and sees to it that a late one no longer can.
func (e *Engine) stateWasShared(ctx context.Context, record *intent) (shared bool, err error) {
	_, err = e.update(ctx, sharedStateKey+record.Processor, func(entry cluster.Entry) ([]byte, error) {
		state := decode[sharedState](entry)
		if shared = state.Last[e.cluster.id] == record.Token; shared || entry.Seq > record.StateBase {
			return nil, nil
		}
		if entry.Seq != 0 {
			return entry.Value, nil
		}
		own, err := e.State(record.Processor)
		return encode(state.with(own)), err
	})
	return shared, err
}

// shareResolvedState follows an outside commit that was in doubt. If the state has moved on since, it is left so.
func (t *tx) shareResolvedState(record *intent) error {
	view := t.sharedView()
	if view == nil {
		return nil
	}
	if view.base.Seq != record.StateBase || record.Slot == stateSlot {
		clear(view.changes)
	}
	t.intent = new(openIntent)
	defer func() { t.intent = nil }()
	return t.shareState(nil, "")
}

// shareStoredState gives a new cluster the state of its first node.
func (e *Engine) shareStoredState(ctx context.Context) (err error) {
	for id := range e.Snapshot().steps {
		values, readErr := e.State(id)
		if err = errors.Join(err, readErr); len(values) > 0 && e.SharesState(id) {
			_, swapErr := e.swap(ctx, sharedStateKey+id, encode(sharedState{}.with(values)), 0)
			if !errors.Is(swapErr, cluster.ErrStale) {
				err = errors.Join(err, swapErr)
			}
		}
	}
	return err
}

// forgetSharedState empties the state and the place in a schedule of the components that an edit has removed.
func (e *Engine) forgetSharedState(ctx context.Context, before, after *Snapshot) (err error) {
	for id, s := range before.steps {
		if after.steps[id] == nil && s.clusterState {
			_, updateErr := e.update(ctx, sharedStateKey+id, func(entry cluster.Entry) ([]byte, error) {
				if state := decode[sharedState](entry); len(state.Values) > 0 {
					return encode(state.with(nil)), nil
				}
				return nil, nil
			})
			_, cronErr := e.update(ctx, sharedCronKey+id, func(entry cluster.Entry) ([]byte, error) {
				if entry.Seq != 0 {
					return encode(cronPlace{}), nil
				}
				return nil, nil
			})
			err = errors.Join(err, updateErr, cronErr)
		}
	}
	return err
}
