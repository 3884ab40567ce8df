package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/cluster"
)

// A cron source on the primary claims each firing in the log, so that no other node makes it again.
const (
	claimPrefix = "engine/cluster/claim/" // processor id → the firing that it is claiming
	// lateFiring is how long after its time a new primary still makes a firing that fell between two leases.
	lateFiring = time.Minute
)

// cronEdition tells one spell of a schedule from the next. Starting and stopping make a new version, and a parameter
// can change the timing without one.
type cronEdition struct {
	Version int64
	Timing  string
}

func (n *node) cronEdition() cronEdition {
	return cronEdition{n.e.snapshot.Version(n.id).Number, n.timing}
}

// cronPlace is the next firing of an edition.
type cronPlace struct {
	Edition cronEdition
	// Flow is the entry that the flow came from, which puts editions in order.
	Flow uint64
	Next time.Time
	// By is the node that claimed the firing before it.
	By string
}

// outdates reports that a claim comes too late: for the firing at due or, without one, to set the place.
func (p cronPlace) outdates(claim cronPlace, due time.Time) bool {
	switch {
	case p.Edition != claim.Edition:
		return p.Flow > claim.Flow
	case due.IsZero():
		return !p.Next.Before(claim.Next)
	}
	return p.Next.After(due) || p.Next.IsZero()
}

func (n *node) sharesClock() bool { return n.e.cluster != nil && n.primaryOnly && n.cron != nil }

func (n *node) startSharedClock(now time.Time) {
	e := n.e
	place := decode[cronPlace](e.cluster.entries[sharedCronKey+n.id])
	missed := func(due time.Time) {
		e.recordMissed(n, fmt.Sprintf("the firing at %s was missed, because no node was primary", due.Format(time.RFC3339)))
	}
	switch following := n.cron.Next(place.Next); {
	case place.Edition != n.cronEdition() || place.Next.IsZero():
	case now.Sub(place.Next) > lateFiring:
		missed(place.Next)
	default:
		if !following.IsZero() && following.Before(now) {
			missed(following)
		}
		n.nextFire, n.placed = place.Next, place.Edition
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
	mine := cronPlace{n.cronEdition(), c.flowSeq, next, c.id}
	n.placed = mine.Edition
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
				if place.outdates(mine, due) {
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
