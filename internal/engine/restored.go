package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// A copy of a node cannot return to its cluster. The other nodes have gone on since it was made, so it would repeat
// FlowFiles that it has passed on, and number new parcels like ones that they have had. It forgets them instead, and
// takes an identity that no cluster has yet.

// membershipPrefix begins every key that says something of the other nodes.
const membershipPrefix = "engine/cluster/"

// Detach makes a lone server of a node that was restored or has left. It takes back what was on its way to other
// nodes, and fails the unfinished runs. It reports whether there were other nodes. The engine must be idle and alone.
func (e *Engine) Detach(ctx context.Context) (hadPeers bool, err error) {
	enrolment, err := e.repo.Enrolment()
	if enrolment == nil {
		return false, err
	}
	stored, err := e.readMirror()
	if err != nil {
		return false, err
	}
	hadPeers = slices.ContainsFunc(decode[[]Member](stored.entries[rosterKey]), func(m Member) bool { return m.ID != e.NodeID() && m.Standing != Removed })
	e.resolveStatesBy(stored)
	return hadPeers, e.durably(ctx, func() error {
		e.recallLanes()
		for _, r := range e.runs {
			if e.unsaved[r] = struct{}{}; hadPeers && !r.ended() {
				r.Reason = "it was restored from a backup of one node, or served alone, without the FlowFiles of the others"
				e.end(r, Failed)
			}
		}
		e.repo.Enrol(append(enrolment[:repository.IdentitySize:repository.IdentitySize], rand.Text()...), 0)
		return errors.Join(e.unshareHistory(), e.repo.Scan(membershipPrefix, func(key string, _ []byte) bool {
			e.repo.Delete(membershipPrefix + key)
			return true
		}))
	})
}

// resolveStatesBy releases the output of a change of shared state if the copy has that change, and otherwise undoes it.
func (e *Engine) resolveStatesBy(stored mirror) {
	for id, n := range e.nodes {
		record := n.unresolved[stateSlot]
		if record == nil {
			continue
		}
		t, shared := n.begin(e.ctx), decode[sharedState](stored.entries[sharedStateKey+id]).Last[e.NodeID()] == record.Token
		if delete(record.State, id); shared { // the copy of its own state may be later still
			t.restoreState(record.State)
		}
		e.lock()
		t.resolve(record, shared)
		t.unlockState()
		e.unlock()
	}
}

func (e *Engine) recallLanes() {
	for _, q := range slices.Collect(e.repo.Queues()) {
		if _, queueID, isLane := laneEnds(q); isLane {
			for _, item := range takeAll(q, nil) {
				e.arrive(queueID, &repository.Item{Data: item.Data, NotBefore: item.NotBefore})
				e.unpark(q, item)
			}
		}
	}
}

// unshareHistory forgets the nodes' parts in past runs, or a retry would wait for nodes that are gone.
func (e *Engine) unshareHistory() error {
	return scanRecords(e, runPrefix, func(key string, stored *storedRun) {
		if stored.Sharing != nil {
			e.repo.Put(runPrefix+key, encode(e.unshared(*stored)))
		}
	})
}

// unshared makes a run a lone server's. One that has ended keeps its sums.
func (e *Engine) unshared(stored storedRun) storedRun {
	if stored.State.Ended() {
		stored.Run = e.summed(stored.Run, stored.Sharing)
	}
	stored.Nodes, stored.Sharing = nil, nil
	return stored
}

// knowsNoLog is true of an enrolled node only after Detach.
func (e *Engine) knowsNoLog() bool {
	e.lock()
	defer e.unlock()
	return len(e.cluster.entries) == 0
}

// refound starts a new cluster from a detached directory.
func (e *Engine) refound(ctx context.Context, enrolment []byte) error {
	link := e.cluster.link
	switch identity, err := link.Identity(ctx); {
	case errors.Is(err, cluster.ErrNoCluster):
		if err := e.refuseOpenRuns(); err != nil { // before it founds one that the next node would fill with an empty flow
			return err
		}
		return cmp.Or(link.Found(ctx, enrolment, 1, nil), cluster.ErrStale)
	case err != nil:
		return err
	case !bytes.Equal(identity, enrolment):
		return cluster.Refusal{Reason: "it was restored from a backup or has served alone, and cannot join a cluster that exists; " +
			"found a new one with another --cluster-name, or join with an empty data directory"}
	}
	return e.checkNewcomer(ctx)
}
