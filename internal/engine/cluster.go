package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// ClusterOptions makes an engine a node of a cluster.
type ClusterOptions struct {
	cluster.Options
	// NodeName is what people call the node. Address and APIPort say where its HTTP server is.
	NodeName, Address string
	APIPort           int
	// Rebuild founds the cluster again from this node's copy, after NATS has lost it.
	Rebuild bool
}

// membership is an engine's part in a cluster. A lone engine has none.
type membership struct {
	options ClusterOptions
	link    *cluster.Link
	id      string
	ctx     context.Context // ends when the engine has stopped its work
	end     context.CancelFunc
	workers sync.WaitGroup
	topics  map[string]cluster.Handler

	// The rest is guarded by the engine's lock.
	joined  bool
	changed chan struct{} // closed when something here changes
	mirror
	roster   []Member
	standing Standing             // this node's
	heard    map[string]time.Time // the other nodes that are present
	logged   map[string]bool      // those that the log has as present
	primacy
	flowSeq    uint64 // the entry that the running flow came from
	lanes      map[string]map[string]*lane
	received   map[string]uint64
	unreported map[*run]struct{}
	lastReport uint64            // its version
	invited    map[*run]struct{} // runs whose invitations may not all have been read
	urgent     chan struct{}
	closed     map[uint64]*run // runs that have left memory, until their last change is durable
	offloading bool
}

// How long a node waits for NATS as it starts. One that is already a member then goes on with what it holds.
const (
	joinPatience   = 30 * time.Second
	returnPatience = 5 * time.Second
	retryPause     = 200 * time.Millisecond
)

// NodeID names this engine in its cluster.
func (e *Engine) NodeID() string { return e.repo.UUID(0) }

// Clustered reports whether the engine is a node of a cluster.
func (e *Engine) Clustered() bool { return e.cluster != nil }

func (e *Engine) newMembership() (err error) {
	c := &membership{
		options: *e.options.Cluster, id: e.NodeID(), changed: make(chan struct{}), lanes: map[string]map[string]*lane{},
		received: map[string]uint64{}, unreported: map[*run]struct{}{}, urgent: make(chan struct{}, 1), closed: map[uint64]*run{},
		invited: map[*run]struct{}{},
	}
	c.options.Key, c.options.Format = e.options.Repository.Key, cmp.Or(c.options.Format, repository.FormatVersion)
	c.ctx, c.end = context.WithCancel(context.Background())
	if c.mirror, err = e.readMirror(); err != nil {
		return err
	}
	c.roster = decode[[]Member](c.entries[rosterKey])
	c.standing = c.member(c.id).Standing
	e.cluster, c.topics = c, e.topics()
	var flowErr, reportErr error
	c.flowSeq, flowErr = e.readNumber(flowSeqKey)
	c.lastReport, reportErr = e.readNumber(lastReportKey)
	return errors.Join(flowErr, reportErr, e.readReceipts(), e.restoreLanes())
}

// CheckAlone returns an error if the data directory shares its work with nodes that this engine has not joined.
func (e *Engine) CheckAlone() error {
	if e.cluster != nil {
		return nil
	}
	stored, err := e.readMirror()
	roster := decode[[]Member](stored.entries[rosterKey])
	if err != nil || len(roster) == 0 {
		return err
	}
	standing := findMember(roster, e.NodeID()).Standing
	for _, member := range roster {
		if member.ID != e.NodeID() && member.Standing != Removed && standing != Offloaded && standing != Removed {
			return conflict("%s belongs to a cluster with the node %q: serve it with --cluster, or first offload and remove the other nodes",
				e.repo.Dir(), member.Name)
		}
	}
	// Its flow and cursors now move on without the log, which would set them back if it returned.
	_, err = e.Detach(e.ctx)
	return err
}

// join connects the engine to its cluster, and brings it up to date.
func (e *Engine) join() (err error) {
	c := e.cluster
	if c.link, err = cluster.Connect(c.options.Options, c.id, e.logs.engine); err != nil {
		return err
	}
	e.lock()
	removed, returning := c.standing == Removed, c.flowSeq != 0
	e.unlock()
	patience := joinPatience
	if removed {
		return errRemoved
	} else if returning && !c.options.Rebuild {
		patience = returnPatience
	}
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	if err = e.enter(ctx, returning); patience == returnPatience && errors.Is(err, cluster.ErrUnreachable) {
		e.logs.engine.Warn("going on without the other nodes for now", "error", err)
		c.workers.Go(func() {
			if err := e.enter(c.ctx, returning); err != nil && c.ctx.Err() == nil {
				e.expel(err)
			}
		})
		return nil
	}
	return err
}

func (e *Engine) enter(ctx context.Context, returning bool) error {
	c := e.cluster
	attempts := 0
	err := persist(ctx, func() error {
		const worthTelling = 10
		err := e.register(ctx)
		if attempts++; attempts == worthTelling && err != nil {
			e.logs.engine.Info("waiting for NATS", "error", err)
		}
		if denial := c.link.Denial(); denial != nil && !returning {
			return denial
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.link.Serve(c.ctx, e.handleCall); err != nil {
		return err
	}
	for _, work := range []func(){e.followLog, e.followFlow, e.attend, e.contend, e.reportRuns, e.chaseReports} {
		c.workers.Go(work)
	}
	e.lock()
	defer e.unlock()
	c.joined = true
	e.clusterChanged()
	return nil
}

// persist tries again while the cluster is out of reach, and returns the last error when ctx ends.
func persist(ctx context.Context, try func() error) (err error) {
	for {
		next := try()
		if ctx.Err() != nil && err != nil && next != nil {
			return err
		}
		if err = next; !errors.Is(err, cluster.ErrUnreachable) && !errors.Is(err, cluster.ErrStale) || !cluster.Pause(ctx, retryPause) {
			return err
		}
	}
}

func (e *Engine) register(ctx context.Context) error {
	c := e.cluster
	enrolment, err := e.repo.Enrolment()
	if err != nil {
		return err
	}
	identity, err := e.findCluster(ctx, enrolment)
	if err != nil {
		return err
	}
	if _, err := Ask[struct{}](ctx, e, c.id, topicReach, uint64(0)); err == nil {
		return cluster.Refusal{Reason: "another process is running with a copy of its data directory"}
	}
	if enrolment == nil {
		err = e.checkNewcomer(ctx)
	} else {
		err = e.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	self, err := e.enterRoster(ctx)
	if err != nil {
		return err
	}
	if err := e.durably(ctx, func() error { e.repo.Enrol(identity, self.Number); return nil }); err != nil {
		return err
	}
	if err := e.catchUp(ctx); err != nil {
		return err
	}
	return e.meetFlow(ctx)
}

func (e *Engine) findCluster(ctx context.Context, enrolment []byte) ([]byte, error) {
	if enrolment != nil && e.knowsNoLog() {
		return enrolment, e.refound(ctx, enrolment)
	}
	c := e.cluster
	identity, err := c.link.Identity(ctx)
	switch {
	case errors.Is(err, cluster.ErrNoCluster) && enrolment == nil:
		if err := e.refuseOpenRuns(); err != nil {
			return nil, err
		}
		identity = make([]byte, repository.IdentitySize)
		rand.Read(identity)
		return nil, cmp.Or(c.link.Found(ctx, identity, 1, nil), cluster.ErrStale)
	case errors.Is(err, cluster.ErrNoCluster) && c.options.Rebuild:
		return enrolment, e.rebuildLog(ctx, enrolment)
	case errors.Is(err, cluster.ErrNoCluster):
		return nil, fmt.Errorf("%w; if its data is lost for good, start the node that ran last with --cluster-rebuild", err)
	case err == nil && enrolment != nil && !bytes.Equal(identity, enrolment):
		return nil, cluster.Refusal{Reason: "its data directory belongs to another cluster; give it an empty one"}
	}
	return identity, err
}

// checkNewcomer keeps out work that the other nodes could not account for, and state that would be lost or taken for theirs.
func (e *Engine) checkNewcomer(ctx context.Context) error {
	if err := e.refuseOpenRuns(); err != nil {
		return err
	}
	theirs, err := e.cluster.link.Get(ctx, flowKey)
	if err != nil || theirs.Seq == 0 {
		return err
	}
	e.lock()
	defer e.unlock()
	for id, g := range e.edges {
		if g.queue.Len() > 0 {
			return cluster.Refusal{Reason: fmt.Sprintf("it would take the cluster's flow, and has %d FlowFiles in %s", g.queue.Len(), e.titleOf(id))}
		}
	}
	for id := range e.snapshot.configs {
		if e.hasState(id) {
			return cluster.Refusal{Reason: fmt.Sprintf("it would take the cluster's flow, and lose the state of %q; "+
				"give it an empty data directory, or let it be the first node of a new cluster", e.titleOf(id))}
		}
	}
	return nil
}

func (e *Engine) refuseOpenRuns() error {
	if open := e.OpenRuns(); len(open) > 0 {
		return cluster.Refusal{Reason: fmt.Sprintf("its data directory has the unfinished run %s; serve it alone, and finish or cancel that first", open[0].ID)}
	}
	return nil
}

// expel stops an engine that may no longer be part of its cluster.
func (e *Engine) expel(reason error) {
	e.lock()
	defer e.unlock()
	e.repo.Halt(reason)
}

// leave follows the end of the engine's work.
func (e *Engine) leave() {
	c := e.cluster
	if c == nil {
		return
	}
	c.end()
	c.workers.Wait()
	if c.joined { // one that was refused may share its id with a node that is at work
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		e.report(ctx)
		c.link.Resign(ctx)
	}
	if c.link != nil {
		c.link.Close()
	}
}

func (c *membership) signal() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// clusterChanged acts on a change in who is there, or who is primary.
func (e *Engine) clusterChanged() {
	e.cluster.signal()
	e.reviewOffloading()
	for _, r := range e.runs {
		e.look(r)
	}
	e.reviewAll()
}

// awaitCluster waits for a condition, which is tested under the lock whenever the membership changes.
func (e *Engine) awaitCluster(ctx context.Context, condition func() bool) error {
	for {
		e.lock()
		met, changed := condition(), e.cluster.changed
		e.unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-e.cluster.ctx.Done():
			return ErrClosed
		}
	}
}
