package engine

import (
	"fmt"
	"slices"
)

// invitation asks a node to fire sources for a run or, in a retry, to give its kept FlowFiles again.
type invitation struct {
	To      string
	Sources []string
	// Flow is the least that the node's flow must be.
	Flow uint64
}

func (e *Engine) invite(r *run, node string, sources []string) {
	r.Ties.Invitations = append(r.Ties.Invitations, invitation{node, sources, e.cluster.flowSeq})
	r.Ties.Sent = withEntry(r.Ties.Sent, node, r.Ties.Sent[node]+1)
	e.reportSoon(r)
}

// inviteToFire has the other nodes fire their own copies of the sources of a run that someone asked for.
func (e *Engine) inviteToFire(r *run) {
	if r.sharing == nil || r.Trigger != TriggerAPI && r.Trigger != TriggerCommand && r.Trigger != TriggerOnce {
		return
	}
	everywhere := slices.DeleteFunc(slices.Clone(r.Pending), func(id string) bool { return e.nodes[id] == nil || e.nodes[id].primaryOnly })
	for _, peer := range e.cluster.peers() {
		if len(everywhere) > 0 && peer.Standing == Active {
			e.invite(r, peer.ID, everywhere)
		}
	}
}

func (e *Engine) reviewInvitations() {
	if e.cluster != nil {
		for r := range e.cluster.invited {
			e.acceptInvitations(r)
		}
	}
}

// acceptInvitations leaves for later those that would meet an older flow, or another run's parameters.
func (e *Engine) acceptInvitations(r *run) {
	c := e.cluster
	for from, p := range r.Others {
		for read := r.Ties.Accepted[from]; read < len(p.Ties.Invitations); read++ {
			if invited := p.Ties.Invitations[read]; invited.To == c.id {
				if !r.ended() && (c.flowSeq < invited.Flow || e.earlierClaimant(r) != nil) {
					c.invited[r] = struct{}{}
					return
				}
				e.countReceipt(r, from)
				e.accept(r, invited)
			}
			r.Ties.Accepted = withEntry(r.Ties.Accepted, from, read+1)
		}
	}
	delete(c.invited, r)
	e.look(r)
}

func (e *Engine) accept(r *run, invited invitation) {
	if original, isRetry := e.repo.ParseUUID(r.RetryOf); isRetry && len(invited.Sources) == 0 && !r.ended() {
		e.giveAgain(original, e.takeRetryable(original), r)
	}
	for _, id := range invited.Sources {
		switch n := e.nodes[id]; {
		case r.ended():
		case n == nil || !n.isSource:
			r.Reason = fmt.Sprintf("the source %q was changed or removed before it had fired", e.titleOf(id))
			e.declare(r, Failed)
		default:
			r.Pending = append(r.Pending, id)
			n.owe(r)
		}
	}
}

// earlierClaimant returns a run whose parameters are still in force here, where another node has gone on to the next.
func (e *Engine) earlierClaimant(r *run) *run {
	for _, rival := range e.claimants {
		if rival != r && rival.Started.Before(r.Started) && e.occupies(rival) && e.snapshot.overlap(rival.GroupID, r.GroupID) {
			return rival
		}
	}
	return nil
}

func (r *run) invites(node string) bool {
	to := func(i invitation) bool { return i.To == node }
	for _, p := range r.Others {
		if slices.ContainsFunc(p.Ties.Invitations, to) {
			return true
		}
	}
	return slices.ContainsFunc(r.Ties.Invitations, to)
}
