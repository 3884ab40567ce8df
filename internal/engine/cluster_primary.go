package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/cluster"
)

// primacy is what a node knows of the lease.
type primacy struct {
	lease     cluster.Lease
	isPrimary bool
	lapse     *time.Timer
}

var errNotPrimary = errors.New("this node has stopped being the primary")

// leads also looks at the clock, since the timer that ends a lease may be late.
func (c *membership) leads() bool { return c.isPrimary && time.Now().Before(c.lease.Until) }

// primary returns the id of the primary node, or "".
func (c *membership) primary() string {
	if holder := c.lease.Holder; holder == c.id && c.leads() || holder != c.id && c.present(holder) && time.Now().Before(c.lease.Until) {
		return holder
	}
	return ""
}

func (e *Engine) contend() {
	c := e.cluster
	c.link.Contend(c.ctx, e.wantsLease, func(lease cluster.Lease) {
		e.lock()
		takesOver := lease.Holder == c.id && !c.leads()
		e.unlock()
		// A new primary must know all that the last one did.
		if takesOver && e.catchUp(c.ctx) != nil {
			return
		}
		e.lock()
		defer e.unlock()
		if takesOver && c.flowSeq < c.entries[flowKey].Seq {
			return // until the next renewal
		}
		e.reviewPrimacy() // a lease that lapsed unnoticed still ends the work that began under it
		before := c.primary()
		c.lease = lease
		if e.reviewPrimacy(); before != c.primary() {
			e.clusterChanged()
		}
		if c.lapse != nil {
			c.lapse.Stop()
		}
		c.lapse = time.AfterFunc(time.Until(lease.Until), func() {
			e.lock()
			defer e.unlock()
			e.reviewPrimacy()
		})
	})
}

// wantsLease holds on to one that the node should give up, until its work as the primary has stopped.
func (e *Engine) wantsLease() bool {
	e.lock()
	defer e.unlock()
	e.reviewPrimacy()
	if e.mayLead() {
		return true
	}
	for _, n := range e.nodes {
		if n.primaryOnly && e.cluster.lease.Holder == e.cluster.id && (n.changing || len(n.active) > 0 || n.live != nil && n.live.listening != nil) {
			return true
		}
	}
	if c := e.cluster; c.lease.Holder == c.id { // from here on it may be another's, even if NATS never says so
		c.lease = cluster.Lease{}
		e.reviewPrimacy()
	}
	return false
}

func (e *Engine) mayLead() bool {
	return e.mode != Idle && !e.closing && e.cluster.standing == Active
}

func (e *Engine) reviewPrimacy() {
	c := e.cluster
	holds := c.lease.Holder == c.id && time.Now().Before(c.lease.Until)
	is := holds && (e.mayLead() || c.isPrimary && e.closing) // a node that is closing lets its tasks finish
	if is == c.isPrimary {
		return
	}
	if c.isPrimary = is; is {
		e.logs.engine.Info("this node is now the primary")
	} else {
		e.logs.engine.Info("this node is no longer the primary")
		for _, n := range e.nodes {
			if n.primaryOnly {
				n.interruptTasks(errNotPrimary)
			}
		}
	}
	e.clusterChanged()
}

// inPlace reports whether this is a machine on which the node may do new work.
func (n *node) inPlace() bool {
	c := n.e.cluster
	switch {
	case c == nil:
		return true
	case n.primaryOnly:
		return c.leads()
	}
	// A stateless group finishes the unit that it has begun.
	return !c.leaving() || n.inStatelessGroup && !n.isSource && (n.valve == nil || !slices.Contains(n.valve.entrances, n))
}

func (n *node) whyOutOfPlace() string {
	if n.primaryOnly {
		return fmt.Sprintf("%q runs on the primary node, and none can be reached", n.title)
	}
	return "the node is being offloaded"
}

// passOnFirings gives the primary what a run is owed by a source that cannot run here.
func (n *node) passOnFirings() {
	if len(n.firings) == 0 || n.inPlace() {
		return
	}
	primary := n.e.cluster.primary()
	for _, f := range slices.Clone(n.firings) {
		switch owed := n.primaryOnly && f.run.Trigger != TriggerTimer; {
		case f.active, owed && primary == "":
		case owed:
			n.e.invite(f.run, primary, []string{n.id})
			fallthrough
		default:
			n.endFiring(f, false)
		}
	}
}
