package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

const statePrefix = "engine/state/"

func scopePrefix(name string) string { return statePrefix + name + "\x00" }

// scope is the committed state of one component. A transaction has its lock from first use to its end.
type scope struct {
	sync.Mutex
	prefix string
	values map[string]string // nil until first used
}

// stateView is a scope with one transaction's changes, in which nil deletes.
type stateView struct {
	t       *tx
	name    string
	scope   *scope
	changes map[string]*string
	growth  int // how many more entries the changes make
	locked  bool
	// Base is the entry in the cluster's log that shared state was read from.
	shared bool
	base   cluster.Entry
}

type stateUndo struct {
	view    *stateView
	key     string
	before  *string
	changed bool
	growth  int
}

func (t *tx) State() flowfile.State                  { return t.view(t.id) }
func (t *tx) SharedState(name string) flowfile.State { return t.view(name) }

func (t *tx) view(name string) *stateView {
	for _, view := range t.states {
		if view.name == name {
			return view
		}
	}
	t.e.lock()
	view := &stateView{t: t, name: name, scope: t.e.scope(name), changes: map[string]*string{}, shared: t.e.sharesState(name)}
	t.e.unlock()
	t.states = append(t.states, view)
	return view
}

func (e *Engine) scope(name string) *scope {
	if e.scopes[name] == nil {
		e.scopes[name] = &scope{prefix: scopePrefix(name)}
	}
	return e.scopes[name]
}

func (v *stateView) committed() map[string]string {
	if !v.locked {
		v.scope.Lock()
		if v.locked = true; v.shared {
			v.loadShared()
		}
	}
	if v.scope.values == nil {
		values, err := v.t.e.State(v.name)
		if v.t.storageFault(err) != nil {
			return nil
		}
		v.scope.values = values
	}
	return v.scope.values
}

func (v *stateView) Get(key string) (string, bool) {
	value, found := v.committed()[key]
	if change, changed := v.changes[key]; changed {
		if change == nil {
			return "", false
		}
		return *change, true
	}
	return value, found
}

func (v *stateView) Set(key, value string) {
	if limit := repository.MaxKeyLength - len(v.scope.prefix); len(key) > limit {
		v.t.fail(fmt.Errorf("a state key of %d bytes is over the limit of %d", len(key), limit))
		return
	}
	v.change(key, &value)
}

func (v *stateView) Delete(key string) {
	if _, found := v.Get(key); found {
		v.change(key, nil)
	}
}

func (v *stateView) change(key string, value *string) {
	_, found := v.Get(key)
	before, changed := v.changes[key]
	v.t.stateUndo = append(v.t.stateUndo, stateUndo{v, key, before, changed, v.growth})
	v.changes[key] = value
	if found && value == nil {
		v.growth--
	} else if !found && value != nil {
		v.growth++
	}
}

func (v *stateView) Len() int { return len(v.committed()) + v.growth }

func (v *stateView) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		committed := v.committed()
		keys := slices.Collect(maps.Keys(committed))
		for key := range v.changes {
			if _, found := committed[key]; !found {
				keys = append(keys, key)
			}
		}
		for _, key := range keys {
			if value, found := v.Get(key); found && !yield(key, value) {
				return
			}
		}
	}
}

func (t *tx) undoState() {
	for _, undo := range slices.Backward(t.stateUndo) {
		if undo.view.growth = undo.growth; undo.changed {
			undo.view.changes[undo.key] = undo.before
		} else {
			delete(undo.view.changes, undo.key)
		}
	}
	t.stateUndo = t.stateUndo[:0]
}

func (t *tx) applyState() {
	for _, view := range t.states {
		values := view.scope.values
		for key, change := range view.changes {
			if change == nil {
				delete(values, key)
				t.e.repo.Delete(view.scope.prefix + key)
			} else if before, found := values[key]; !found || before != *change {
				values[strings.Clone(key)] = strings.Clone(*change) // they may be parts of large content
				t.e.repo.Put(view.scope.prefix+key, []byte(*change))
			}
		}
		clear(view.changes)
		view.growth = 0
	}
}

func (t *tx) unlockState() {
	for _, view := range t.states {
		if view.locked {
			view.locked = false
			view.scope.Unlock()
		}
	}
}

func (t *tx) stateChanges() map[string]map[string]*string {
	all := map[string]map[string]*string{}
	for _, view := range t.states {
		all[view.name] = maps.Clone(view.changes)
	}
	return all
}

func (t *tx) restoreState(all map[string]map[string]*string) {
	for name, changes := range all {
		for key, value := range changes {
			t.view(name).change(key, value)
		}
	}
}

// State returns a component's state, as far as it is durable.
func (e *Engine) State(id string) (map[string]string, error) {
	values := map[string]string{}
	err := e.repo.Scan(scopePrefix(id), func(key string, value []byte) bool {
		values[key] = string(value)
		return true
	})
	return values, err
}

// ClearState durably deletes a component's state, except for the keys that keep, which may be nil, accepts.
func (e *Engine) ClearState(ctx context.Context, id string, keep func(key string) bool) error {
	return e.changeState(ctx, id, func(state flowfile.State) {
		for key := range state.All() {
			if keep == nil || !keep(key) {
				state.Delete(key)
			}
		}
	})
}

// SetState durably adds values to a component's state.
func (e *Engine) SetState(ctx context.Context, id string, values map[string]string) error {
	return e.changeState(ctx, id, func(state flowfile.State) {
		for key, value := range values {
			state.Set(key, value)
		}
	})
}

func (e *Engine) changeState(ctx context.Context, id string, change func(flowfile.State)) error {
	e.lock()
	detached := newNode(e, &step{config: &config{settings: settings{id: id}, instance: new(flowfile.Instance)}})
	detached.log.Store(e.logs.engine)
	e.unlock()
	for {
		if e.SharesState(id) {
			if err := e.catchUp(ctx); err != nil {
				return err
			}
		}
		if err := (host{detached}).Transact(ctx, func(tx flowfile.Tx) error { change(tx.State()); return nil }); !errors.Is(err, cluster.ErrStale) {
			return err
		}
	}
}
