package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// Edit describes a change to the flow.
type Edit struct {
	Author, Summary string
	// Client is noted in the Version of each component that changes.
	Client string
	// DiscardFlowFiles lets the edit remove connections that are not empty and processors with unfinished writes.
	// Their FlowFiles fail and are kept. DiscardState lets it remove components that have state.
	DiscardFlowFiles, DiscardState bool
	// GuardCommands refuses, with a ParameterError, to change parameters under what an earlier command left unfinished.
	GuardCommands bool
	// Accept, if set, sees the flow before and after, and can refuse the edit.
	Accept func(before, after *Snapshot) error
}

// Edit lets change alter a copy of the flow, and makes the result the running flow, durably. Only the components
// that it affects restart. Structural faults refuse it, as flow.Faults; a component that is merely invalid does not.
// Edits are made one at a time. In a cluster, change is called again if another node was quicker.
func (e *Engine) Edit(ctx context.Context, edit Edit, change func(doc *flow.Document) error) (*Snapshot, error) {
	apply := e.editAlone
	if e.cluster != nil {
		apply = e.editShared
	}
	after, err := apply(ctx, edit, change)
	if err != nil {
		return nil, err
	}
	if err := e.durably(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	if e.cluster == nil { // there, each node tells of a flow as it takes it
		e.notices.post(Notice{Kind: NoticeFlow, Revision: after.Revision, Author: edit.Author})
	}
	return after, nil
}

// draft plans an edit, and returns the values that store it, or none if it changes nothing. It needs the edit lock.
func (e *Engine) draft(edit Edit, change func(*flow.Document) error) (before, after *Snapshot, values map[string][]byte, err error) {
	before = e.Snapshot()
	doc := before.Doc.Clone()
	if err := change(doc); err != nil {
		return nil, nil, nil, err
	}
	if err := flow.Check(doc).Err(); err != nil {
		return nil, nil, nil, err
	}
	after = e.plan(doc, before)
	if values, err = e.revise(before, after, edit); err == nil && edit.Accept != nil {
		err = edit.Accept(before, after)
	}
	return before, after, values, err
}

func (e *Engine) editAlone(_ context.Context, edit Edit, change func(*flow.Document) error) (*Snapshot, error) {
	e.editLock.Lock()
	defer e.editLock.Unlock()
	before, after, values, err := e.draft(edit, change)
	if err != nil {
		return nil, err
	}
	e.lock()
	defer e.unlock()
	return after, e.replaceFlow(before, after, edit, values)
}

func (e *Engine) replaceFlow(before, after *Snapshot, edit Edit, values map[string][]byte) error {
	if e.closing {
		return cmp.Or(e.repo.Err(), ErrClosed)
	}
	if edit.GuardCommands {
		if err := e.guardCommands(before, after); err != nil {
			return err
		}
	}
	discards, err := e.findOrphans(before, after, edit)
	if err != nil {
		return err
	}
	for _, discard := range discards {
		discard()
	}
	e.stage(values)
	e.install(e.withClaims(after))
	return nil
}

// busyError is a conflict that ends with a node's present tasks.
type busyError struct {
	error
	n *node
}

func (b busyError) Unwrap() error { return b.error }

// findOrphans refuses an edit that would leave FlowFiles, state or unresolved writes without an owner, unless it
// may discard them. It returns what clears the way.
func (e *Engine) findOrphans(before, after *Snapshot, edit Edit) (discards []func(), err error) {
	var orphans []string
	stays := func(id string) bool { _, found := after.Index.Lookup(id); return found }
	orphan := func(allowed bool, discard func(), format string, args ...any) {
		if discards = append(discards, discard); !allowed {
			orphans = append(orphans, fmt.Sprintf(format, args...))
		}
	}
	for id, g := range e.edges {
		if next := flow.Find[flow.Connection](after.Index, id); next != nil {
			if next.Destination != g.to.id {
				discards = append(discards, g.to.unholdAll)
			}
		} else if g.queue.Len() > g.queue.Waiting()+g.held || g.to.hasInputsAside() {
			return nil, busyError{conflict("%q is working on FlowFiles from %s; stop it first", g.to.title, e.titleOf(id)), g.to}
		} else if abroad, _ := g.abroad(); g.queue.Len()+abroad > 0 {
			orphan(edit.DiscardFlowFiles, func() { e.discardEdge(g) }, "%d FlowFiles in %s", g.queue.Len()+abroad, e.titleOf(id))
		}
	}
	for id, n := range e.nodes {
		next := after.steps[id]
		if next != nil && next.component == n.component && (next.isSource || len(n.firings) == 0) {
			continue
		}
		discards = append(discards, n.abandonFirings)
		if (next == nil || next.component != n.component) && len(n.unresolved)+len(n.acks)+n.partials.Len() > 0 {
			if len(n.active) > 0 {
				return nil, busyError{conflict("%q is finishing its last work; try again", n.title), n}
			}
			orphan(edit.DiscardFlowFiles, n.discardUnfinished, "unfinished work of %q", n.title)
		}
	}
	for id, c := range before.configs {
		if !stays(id) && e.hasState(id) {
			orphan(edit.DiscardState, func() { e.discardState(id) }, "the state of %q", c.name)
		}
	}
	if len(orphans) > 0 {
		return nil, OrphanError{orphans}
	}
	return discards, nil
}

// OrphanError lists what an edit would lose. It is an ErrConflict.
type OrphanError struct{ Orphans []string }

func (o OrphanError) Error() string {
	return "the change would lose " + strings.Join(o.Orphans, ", and ")
}

// Is makes the error an ErrConflict.
func (o OrphanError) Is(target error) bool { return target == ErrConflict }

// hasInputsAside reports that a running task has moved inputs to a private queue, from which they may yet return.
func (n *node) hasInputsAside() bool {
	return len(n.active) > 0 && (n.instance.Resolve != nil || n.clusterState || n.partials.Len() > 0)
}

func (e *Engine) discardEdge(g *edge) {
	g.to.unholdAll()
	for _, item := range takeAll(g.queue, nil) {
		data := item.Data
		e.discard(&data, g.id, "its connection was removed")
		e.dequeue(g, item)
	}
}

func (n *node) abandonFirings() {
	for len(n.firings) > 0 {
		f := n.firings[0]
		if n.endFiring(f, false); !f.run.ended() && !f.run.tentative && f.run.Trigger != TriggerTimer {
			f.run.Reason = fmt.Sprintf("the source %q was changed or removed before it had fired", n.title)
			n.e.declare(f.run, Failed)
		}
	}
}

func (n *node) discardUnfinished() {
	e := n.e
	queues := []*repository.Queue{n.partials}
	for slot := range n.unresolved {
		queues = append(queues, e.repo.Queue(intentKey(n.id, slot)))
		e.repo.Delete(intentKey(n.id, slot))
	}
	clear(n.unresolved)
	for _, q := range queues {
		for _, item := range takeAll(q, nil) {
			if data := item.Data; data.Note.Route == "" {
				e.discard(&data, n.id, "its processor was removed while the outcome of its work was unknown")
			}
			e.unpark(q, item)
		}
	}
	for len(n.acks) > 0 {
		n.endAcknowledgement(n.acks[0])
	}
}

func (e *Engine) hasState(id string) (found bool) {
	if s := e.scopes[id]; s != nil {
		if !s.TryLock() {
			return true
		}
		defer s.Unlock()
		if s.values != nil {
			return len(s.values) > 0
		}
	}
	err := e.repo.Scan(scopePrefix(id), func(string, []byte) bool { found = true; return false })
	return found || err != nil
}

func (e *Engine) discardState(id string) {
	stored, _ := e.State(id) // what cannot be read is left
	if s := e.scopes[id]; s != nil && s.TryLock() {
		for key := range s.values {
			stored[key] = ""
		}
		s.Unlock()
	}
	for key := range stored {
		e.repo.Delete(scopePrefix(id) + key)
	}
	e.scopes[id] = &scope{prefix: scopePrefix(id), values: map[string]string{}}
}

// differsBeyondState reports whether two flows differ in more than what is running or enabled.
func differsBeyondState(before, after *flow.Document) (bool, error) {
	var encoded [2][]byte
	for i, doc := range []*flow.Document{before.Clone(), after.Clone()} {
		for entry := range doc.All() {
			switch component := entry.Component.(type) {
			case *flow.Processor:
				component.State = strings.Replace(component.State, flow.Running, flow.Enabled, 1)
			case *flow.Port:
				component.State = strings.Replace(component.State, flow.Running, flow.Enabled, 1)
			case *flow.Service:
				component.State = flow.Enabled
			}
		}
		var err error
		if encoded[i], err = flow.Marshal(doc); err != nil {
			return false, err
		}
	}
	return !bytes.Equal(encoded[0], encoded[1]), nil
}
