package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
)

const flowSeqKey = "engine/cluster/flow" // the entry that the stored flow came from

// sharedFlow is the flow as the log has it.
type sharedFlow struct {
	Flow     []byte
	Revision Revision
	Versions map[string]Version
}

func share(s *Snapshot, edit Edit) (sharedFlow, error) {
	stored, err := flow.Marshal(s.Doc)
	return sharedFlow{stored, Revision{s.Revision, time.Now(), edit.Author, edit.Summary}, s.versions}, err
}

// meetFlow takes the cluster's flow or, on the first node, gives the cluster its own, with the state that it has.
func (e *Engine) meetFlow(ctx context.Context) error {
	c := e.cluster
	e.editLock.Lock()
	defer e.editLock.Unlock()
	_, err := e.update(ctx, flowKey, func(entry cluster.Entry) ([]byte, error) {
		if entry.Seq != 0 {
			return nil, nil
		}
		shared, err := share(e.Snapshot(), Edit{Summary: "Found the cluster"})
		return encode(shared), errors.Join(err, e.shareStoredState(ctx))
	})
	if err != nil {
		return err
	}
	return e.adoptFlow(c.ctx)
}

func (e *Engine) followFlow() {
	c := e.cluster
	for e.awaitCluster(c.ctx, func() bool { return c.entries[flowKey].Seq > c.flowSeq }) == nil {
		e.editLock.Lock()
		err := e.adoptFlow(c.ctx)
		e.editLock.Unlock()
		if err != nil {
			if c.ctx.Err() == nil && !errors.Is(err, ErrClosed) {
				e.expel(fmt.Errorf("cannot take the cluster's flow: %w", err))
			}
			return
		}
	}
}

// adoptFlow runs the latest flow that the node has heard of. FlowFiles that it has no place for fail and are kept.
// The caller has the edit lock.
func (e *Engine) adoptFlow(ctx context.Context) error {
	c := e.cluster
	e.lock()
	entry, before, adopted := c.entries[flowKey], e.snapshot, c.flowSeq
	e.unlock()
	if entry.Seq <= adopted {
		return nil
	}
	shared := decode[sharedFlow](entry)
	doc, err := flow.Unmarshal(shared.Flow)
	if err != nil {
		return err
	}
	after := e.plan(doc, before)
	after.Revision, after.stored, after.versions = shared.Revision.Number, shared.Flow, shared.Versions
	values, err := e.valuesOfShared(before, after, shared.Revision, adopted == 0)
	if err != nil {
		return err
	}
	for {
		err := e.installShared(before, after, entry.Seq, values)
		if !errors.Is(err, ErrConflict) || !cluster.Pause(ctx, 10*time.Millisecond) {
			if err == nil {
				e.notices.post(Notice{Kind: NoticeFlow, Revision: after.Revision, Author: shared.Revision.Author})
			}
			return err
		}
	}
}

func (e *Engine) installShared(before, after *Snapshot, seq uint64, values map[string][]byte) error {
	e.lock()
	defer e.unlock()
	err := e.replaceFlow(before, after, Edit{DiscardFlowFiles: true, DiscardState: true}, values)
	if busy, ok := errors.AsType[busyError](err); ok {
		busy.n.interruptTasks(errStopping)
		busy.n.rest(time.Second)
	}
	if err != nil {
		return err
	}
	e.cluster.flowSeq = seq
	e.putNumber(flowSeqKey, seq)
	e.cluster.signal()
	return nil
}

// valuesOfShared returns what stores a flow from the log. A newcomer's own flow stays as revision 0.
func (e *Engine) valuesOfShared(before, after *Snapshot, revision Revision, newcomer bool) (map[string][]byte, error) {
	values := map[string][]byte{}
	if newcomer && before.stored != nil && string(before.stored) != string(after.stored) {
		own, err := e.Revisions()
		if err != nil {
			return nil, err
		}
		for _, old := range own {
			values[revisionPrefix+hexID(old.Number)], values[revisionFlowPrefix+hexID(old.Number)] = nil, nil
		}
		keepRevision(values, Revision{Time: time.Now(), Summary: "This node's flow before it joined the cluster"}, e.repo.Seal(before.stored))
		before = new(Snapshot{versions: before.versions})
	}
	values[currentFlowKey] = e.repo.Seal(after.stored)
	if after.Revision != before.Revision {
		keepRevision(values, revision, values[currentFlowKey])
	}
	keepVersions(values, before.versions, after.versions)
	return values, nil
}

// editShared makes an edit on top of the cluster's latest flow. One that changes nothing needs no NATS, so that a node
// can be started with its flow file at any time.
func (e *Engine) editShared(ctx context.Context, edit Edit, change func(*flow.Document) error) (*Snapshot, error) {
	c := e.cluster
	e.editLock.Lock()
	defer e.editLock.Unlock()
	for {
		latest, unreachable := c.link.Get(ctx, flowKey)
		e.learn(latest)
		if err := e.adoptFlow(ctx); err != nil {
			return nil, err
		}
		before, after, values, err := e.draft(edit, change)
		if err != nil || values == nil {
			return before, err
		}
		if unreachable != nil {
			return nil, fmt.Errorf("the flow cannot be changed now: %w", unreachable)
		}
		seq, err := e.proposeFlow(ctx, before, after, edit, latest.Seq)
		if errors.Is(err, cluster.ErrStale) {
			continue
		}
		if err = cmp.Or(err, e.adoptFlow(ctx)); err != nil {
			return nil, err
		}
		e.spread(ctx, seq)
		return e.Snapshot(), e.forgetSharedState(ctx, before, after)
	}
}

type proposal struct {
	Flow json.RawMessage
	Edit struct{ DiscardFlowFiles, DiscardState bool }
}

func (e *Engine) proposeFlow(ctx context.Context, before, after *Snapshot, edit Edit, base uint64) (uint64, error) {
	shared, err := share(after, edit)
	if err != nil {
		return 0, err
	}
	e.lock()
	_, err = e.findOrphans(before, after, edit)
	unseen := e.orphansOfAbsent(after, edit)
	e.unlock()
	if err != nil {
		return 0, err
	}
	if len(unseen) > 0 {
		return 0, OrphanError{unseen}
	}
	if removesAny(before, after) {
		request := proposal{Flow: shared.Flow}
		request.Edit.DiscardFlowFiles, request.Edit.DiscardState = edit.DiscardFlowFiles, edit.DiscardState
		for _, reply := range AskAll[[]string](ctx, e, topicOrphans, request) {
			if reply.Err != nil {
				return 0, fmt.Errorf("node %q: %w", reply.Node.Name, reply.Err)
			}
			for _, orphan := range reply.Result {
				unseen = append(unseen, fmt.Sprintf("%s on the node %q", orphan, reply.Node.Name))
			}
		}
	}
	if len(unseen) > 0 {
		return 0, OrphanError{unseen}
	}
	seq, err := e.swap(ctx, flowKey, encode(shared), base)
	if errors.Is(err, cluster.ErrTooLarge) {
		return 0, conflict("the flow cannot be shared: %v", err)
	} else if errors.Is(err, ErrUnreachable) {
		return 0, fmt.Errorf("the change may or may not have been made: %w", err)
	}
	return seq, err
}

func removesAny(before, after *Snapshot) bool {
	for entry := range before.Doc.All() {
		if _, stays := after.Index.Lookup(entry.ID); !stays || before.Component(entry.ID) != after.Component(entry.ID) {
			return true
		}
	}
	return false
}

// orphansOfAbsent lists the queues that an edit removes and that cannot be looked into.
func (e *Engine) orphansOfAbsent(after *Snapshot, edit Edit) (orphans []string) {
	for _, m := range e.cluster.roster {
		if edit.DiscardFlowFiles || e.cluster.present(m.ID) || m.Standing == Removed || m.Standing == Offloaded {
			continue
		}
		for id := range e.edges {
			if _, stays := after.Index.Lookup(id); !stays {
				return []string{fmt.Sprintf("any FlowFiles that the node %q, which is away, has in %s", m.Name, e.titleOf(id))}
			}
		}
	}
	return nil
}

// vetEdit lists what another node's edit would lose here.
func (e *Engine) vetEdit(_ context.Context, p proposal) ([]string, error) {
	doc, err := flow.Unmarshal(p.Flow)
	if err != nil {
		return nil, err
	}
	after := e.Plan(doc)
	e.lock()
	defer e.unlock()
	_, err = e.findOrphans(e.snapshot, after, Edit{DiscardFlowFiles: p.Edit.DiscardFlowFiles, DiscardState: p.Edit.DiscardState})
	if orphans, ok := errors.AsType[OrphanError](err); ok {
		return orphans.Orphans, nil
	}
	return nil, err
}
