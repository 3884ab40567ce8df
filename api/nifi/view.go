package nifi

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// view is one version of the flow, with what a call has worked out about it so far.
type view struct {
	*engine.Snapshot
	base, refreshed string
	live            *gather.Status
	tallies         map[*flow.Group]*tally
	bulletins       map[string][]gather.Bulletin // by source, and by each group above it
	users           map[string][]flow.Entry      // by the service that they refer to
	referrers       map[*flow.Parameter][]flow.Entry
}

func (c *call) status() *gather.Status {
	if c.live == nil {
		c.live = new(c.cluster.Status(c.r.Context()))
	}
	return c.live
}

func (c *call) statusTime() string {
	if c.refreshed == "" {
		c.refreshed = c.status().Time.Format(timeLayout)
	}
	return c.refreshed
}

func (c *call) entry(id string) flow.Entry {
	entry, _ := c.Index.Lookup(id)
	return entry
}

// problems lists why a component is invalid.
func (c *call) problems(id string) (reasons []string) {
	for _, finding := range c.Findings(id) {
		if !finding.Warning {
			reasons = append(reasons, finding.Reason)
		}
	}
	return reasons
}

func (c *call) validationStatus(id string) string {
	if c.Valid(id) {
		return "VALID"
	}
	return "INVALID"
}

func (c *call) validationErrors(id string) any {
	if c.Valid(id) {
		return nil
	}
	return c.problems(id)
}

// usersOf lists the processors and services that refer to a service directly.
func (c *call) usersOf(service string) []flow.Entry {
	if c.users == nil {
		c.users = map[string][]flow.Entry{}
		for entry := range c.Doc.All() {
			for _, id := range c.Services(entry.ID) {
				c.users[id] = append(c.users[id], entry)
			}
		}
	}
	return c.users[service]
}

// allUsersOf also lists those that refer to it through other services.
func (c *call) allUsersOf(service string) []flow.Entry {
	var all []flow.Entry
	seen := map[string]bool{service: true}
	for pending := []string{service}; len(pending) > 0; pending = pending[1:] {
		for _, user := range c.usersOf(pending[0]) {
			if !seen[user.ID] {
				seen[user.ID] = true
				all, pending = append(all, user), append(pending, user.ID)
			}
		}
	}
	return all
}

func parentID(entry flow.Entry) any {
	if entry.Parent == nil {
		return nil
	}
	return entry.Parent.ID
}

func asGroup(entry flow.Entry) *flow.Group { return entry.Component.(*flow.Group) }
