package engine

import (
	"context"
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

// A cron source on the primary claims each firing in the log, so that no other node makes it again.
const (
	claimPrefix = "engine/cluster/claim/" // processor id → the firing that it is claiming
	// lateFiring is how long after its time a new primary still makes a firing that fell between two leases.
	lateFiring = time.Minute
)

// cronPlace is the next firing of one version of a processor. Starting and stopping make a new version.
type cronPlace struct {
	Version int64
	Next    time.Time
	// By is the node that claimed the firing before it.
	By string
}

func (n *node) sharesClock() bool { return n.e.cluster != nil && n.primaryOnly && n.cron != nil }

func (n *node) startSharedClock(now time.Time) {
	e := n.e
	place := decode[cronPlace](e.cluster.entries[sharedCronKey+n.id])
	missed := func(due time.Time) {
		e.recordMissed(n, fmt.Sprintf("the firing at %s was missed, because no node was primary", due.Format(time.RFC3339)))
	}
	switch following := n.cron.Next(place.Next); {
	case place.Version != e.snapshot.Version(n.id).Number || place.Next.IsZero():
	case now.Sub(place.Next) > lateFiring:
		missed(place.Next)
	default:
		if !following.IsZero() && following.Before(now) {
			missed(following)
		}
		n.nextFire = place.Next
		return
	}
	n.nextFire = n.cron.Next(now)
	n.claim(time.Time{}, n.nextFire)
}

// restoreClaims reports the firings that the node was claiming when it stopped.
func (e *Engine) restoreClaims() error {
	if e.cluster == nil {
		return nil
	}
	for id, n := range e.nodes {
		due, err := e.readNumber(claimPrefix + id)
		if err != nil {
			return err
		}
		if due != 0 {
			e.repo.Delete(claimPrefix + id)
			e.recordMissed(n, fmt.Sprintf("the firing at %s may have been missed, because the primary node stopped just then",
				time.UnixMilli(int64(due)).Format(time.RFC3339)))
		}
	}
	return nil
}

// claim moves the cluster's place in a schedule on to next, and fires if it was this node that took it past due.
func (n *node) claim(due, next time.Time) {
	e, c := n.e, n.e.cluster
	mine := cronPlace{e.snapshot.Version(n.id).Number, next, c.id}
	fires := !due.IsZero()
	if fires {
		e.putNumber(claimPrefix+n.id, uint64(due.UnixMilli()))
	}
	cut, won, tried := e.repo.Cut(), false, false
	var err error
	n.claiming = true
	e.spawn(func() {
		ctx, cancel := context.WithTimeout(e.ctx, lateFiring)
		defer cancel()
		if err = cut.Wait(ctx); err != nil {
			return
		}
		err = persist(ctx, func() error {
			_, err := e.update(ctx, sharedCronKey+n.id, func(entry cluster.Entry) ([]byte, error) {
				place := decode[cronPlace](entry)
				if place.Version > mine.Version || place.Version == mine.Version && (place.Next.After(due) && fires || !place.Next.Before(next)) {
					won = tried && place.By == c.id && place.Next.Equal(next) // the answer to an earlier attempt was lost
					return nil, nil
				}
				won, tried = true, true
				return encode(mine), nil
			})
			return err
		})
	}, func() {
		n.claiming = false
		n.stir()
		e.repo.Delete(claimPrefix + n.id)
		if fires && err != nil {
			e.recordMissed(n, fmt.Sprintf("the firing at %s may have been missed: %v", due.Format(time.RFC3339), err))
		} else if fires && won {
			n.fireCron()
		}
	})
}
