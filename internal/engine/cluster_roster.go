package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// Standing is what an administrator has decided about a node.
type Standing string

// The standings.
const (
	Active Standing = "active"
	// Withdrawn goes on with what it holds, but is given nothing new and cannot be primary.
	Withdrawn  Standing = "withdrawn"
	Offloading Standing = "offloading"
	Offloaded  Standing = "offloaded"
	Removed    Standing = "removed"
)

// Member is a node of the cluster.
type Member struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Address  string    `json:"address"`
	APIPort  int       `json:"apiPort"`
	Standing Standing  `json:"standing"`
	Joined   time.Time `json:"joined"`
	// Number gives the node its share of the ids.
	Number int `json:"number"`
}

// MemberStatus is a node as this one sees it.
type MemberStatus struct {
	Member
	Self, Present, Primary bool
	// Heard is its last heartbeat, if it is present.
	Heard time.Time
}

func findMember(roster []Member, id string) Member {
	if at := slices.IndexFunc(roster, func(m Member) bool { return m.ID == id }); at >= 0 {
		return roster[at]
	}
	return Member{ID: id, Name: id}
}

func (c *membership) member(id string) Member { return findMember(c.roster, id) }

func (c *membership) present(id string) bool {
	_, heard := c.heard[id]
	return heard || id == c.id
}

// peers lists the other nodes that are present.
func (c *membership) peers() []Member {
	return slices.DeleteFunc(slices.Clone(c.roster), func(m Member) bool { return m.ID == c.id || m.Standing == Removed || !c.present(m.ID) })
}

// Members lists the cluster's nodes, oldest first. The error says why this node cannot see the others.
func (e *Engine) Members() (members []MemberStatus, unreachable error) {
	c := e.cluster
	if c == nil {
		return nil, nil
	}
	e.lock()
	defer e.unlock()
	for _, m := range c.roster {
		status := MemberStatus{m, m.ID == c.id, c.present(m.ID), m.ID == c.primary(), c.heard[m.ID]}
		if status.Self {
			status.Heard = time.Now()
		}
		if m.Standing != Removed {
			members = append(members, status)
		}
	}
	return members, c.link.Down()
}

var errRemoved = cluster.Refusal{Reason: "it was removed from the cluster; to join again, give it an empty data directory"}

func (e *Engine) enterRoster(ctx context.Context) (self Member, err error) {
	c := e.cluster
	_, err = e.update(ctx, rosterKey, func(entry cluster.Entry) ([]byte, error) {
		roster := decode[[]Member](entry)
		at := slices.IndexFunc(roster, func(m Member) bool { return m.ID == c.id })
		if at < 0 {
			number := freeNumber(roster)
			if number < 0 {
				return nil, cluster.Refusal{Reason: fmt.Sprintf("a cluster has at most %d nodes", repository.MostNodes)}
			}
			at, roster = len(roster), append(roster, Member{ID: c.id, Standing: Active, Joined: time.Now(), Number: number})
		}
		if self = roster[at]; self.Standing == Removed {
			return nil, errRemoved
		}
		self.Name, self.Address, self.APIPort = c.options.NodeName, c.options.Address, c.options.APIPort
		if self == roster[at] {
			return nil, nil
		}
		roster[at] = self
		return encode(roster), nil
	})
	return self, err
}

func freeNumber(roster []Member) int {
	for number := range repository.MostNodes {
		if !slices.ContainsFunc(roster, func(m Member) bool { return m.Number == number && m.Standing != Removed }) {
			return number
		}
	}
	return -1
}

func (e *Engine) adoptRoster(roster []Member) {
	c := e.cluster
	if c.roster, c.standing = roster, findMember(roster, c.id).Standing; c.joined && c.standing == Removed {
		e.repo.Halt(errRemoved)
	}
	e.logPresence()
	e.clusterChanged()
}

// SetStanding changes what a node does in the cluster. A node that may hold FlowFiles is removed only with force, which
// gives them up and fails their runs.
func (e *Engine) SetStanding(ctx context.Context, id string, standing Standing, force bool) error {
	if e.cluster == nil {
		return conflict("this server is not part of a cluster")
	}
	seq, err := e.changeStanding(ctx, id, func(m Member, roster []Member) (Standing, error) {
		e.lock()
		defer e.unlock()
		others := slices.ContainsFunc(roster, func(other Member) bool { return other.ID != id && other.Standing == Active })
		switch present := e.cluster.present(id); {
		case standing != Active && !others:
			return "", conflict("%q is the last active node", m.Name)
		case standing == Offloading && m.Standing == Offloaded, standing == Withdrawn && m.Standing != Active:
			return m.Standing, nil
		case standing == Offloading && !present:
			return "", conflict("%q is away, and only it can hand over its FlowFiles", m.Name)
		case standing == Removed && id == e.cluster.id:
			return "", conflict("%q cannot remove itself; ask another node", m.Name)
		case standing == Removed && m.Standing != Offloaded && present:
			return "", conflict("%q may hold FlowFiles; offload it first", m.Name)
		case standing == Removed && m.Standing != Offloaded && !force:
			return "", conflict("%q is away, and the FlowFiles that it holds would be lost; bring it back and offload it, or force its removal", m.Name)
		}
		return standing, nil
	})
	if err == nil {
		e.spread(ctx, seq)
	}
	return err
}

func (e *Engine) changeStanding(ctx context.Context, id string, decide func(Member, []Member) (Standing, error)) (uint64, error) {
	seq, err := e.update(ctx, rosterKey, func(entry cluster.Entry) (_ []byte, err error) {
		roster := decode[[]Member](entry)
		at := slices.IndexFunc(roster, func(m Member) bool { return m.ID == id && m.Standing != Removed })
		if at < 0 {
			return nil, fmt.Errorf("node %s: %w", id, ErrNotFound)
		}
		roster[at].Standing, err = decide(roster[at], roster)
		return encode(roster), err
	})
	if err == nil {
		_ = e.catchUp(ctx) // the change is made, and followLog will see it
	}
	return seq, err
}

func (e *Engine) attend() {
	c := e.cluster
	err := c.link.Attend(c.ctx, func(heard map[string]time.Time) {
		e.lock()
		defer e.unlock()
		before := c.heard
		if c.heard = heard; maps.EqualFunc(before, heard, func(time.Time, time.Time) bool { return true }) {
			return
		}
		e.logPresence()
		e.clusterChanged()
	})
	if err != nil {
		e.expel(err)
	}
}

// logPresence also follows a change of the roster, since a new node may be heard before it is listed.
func (e *Engine) logPresence() {
	c := e.cluster
	for _, m := range c.roster {
		switch present := c.present(m.ID); {
		case m.ID == c.id || m.Standing == Removed || present == c.logged[m.ID]:
			continue
		case present:
			e.logs.engine.Info("a node is present", "node", m.Name)
		default:
			e.logs.engine.Warn("a node is away", "node", m.Name)
		}
		c.logged = withEntry(c.logged, m.ID, c.present(m.ID))
	}
}
