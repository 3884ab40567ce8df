package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
)

// Parameters are fixed when a component is configured. So a run that is given values of its own claims its group:
// the group is configured with them, and no other run of it starts until this one has left nothing in motion.

// givenValues are the parameters of claimed groups, by the id of the run that claims each.
type givenValues map[string]claim

type claim struct {
	groupID string
	values  map[string]string
}

func (s *Snapshot) isWithin(groupID, outerID string) bool {
	for group := range s.Index.Ancestry(flow.Find[flow.Group](s.Index, groupID)) {
		if group.ID == outerID {
			return true
		}
	}
	return false
}

func (s *Snapshot) overlap(a, b string) bool { return s.isWithin(a, b) || s.isWithin(b, a) }

func (s *Snapshot) claimOn(groupID string) map[string]string {
	for _, c := range s.given {
		if s.isWithin(groupID, c.groupID) {
			return c.values
		}
	}
	return nil
}

// parametersFor is parametersOf with the values of the run that has claimed the group.
func (p *planner) parametersFor(group *flow.Group) map[string]flowfile.Parameter {
	parameters, given := p.parametersOf(group), p.claimOn(group.ID)
	if given != nil {
		parameters = maps.Clone(parameters)
	}
	for name, value := range given {
		if stored, declared := parameters[name]; declared && !stored.Sensitive {
			parameters[name] = flowfile.Parameter{Value: value}
		}
	}
	return parameters
}

func (e *Engine) replan(s *Snapshot, given givenValues) *Snapshot {
	p := newPlanner(e.options.Registry, s.Doc, s, e.options.Now)
	p.given, p.Revision, p.stored, p.versions = given, s.Revision, s.stored, s.versions
	return p.plan()
}

// withClaims returns the snapshot as the present claims have it.
func (e *Engine) withClaims(s *Snapshot) *Snapshot {
	if len(e.claimants)+len(s.given) == 0 {
		return s
	}
	given := givenValues{}
	for _, r := range e.claimants {
		given[r.ID] = claim{r.GroupID, r.Parameters}
	}
	if maps.EqualFunc(given, s.given, func(claim, claim) bool { return true }) {
		return s
	}
	return e.replan(s, given)
}

func (e *Engine) applyClaims() {
	if next := e.withClaims(e.snapshot); next != e.snapshot {
		e.install(next)
	}
}

func (e *Engine) claimGroup(r *run) {
	if len(r.Parameters) > 0 {
		e.claimants = append(e.claimants, r)
		e.applyClaims()
	}
}

// claimIfOccupying is claimGroup for a run that another node has begun.
func (e *Engine) claimIfOccupying(r *run) {
	if len(r.Parameters) > 0 && e.occupies(r) && !slices.Contains(e.claimants, r) {
		e.releaseClaims()
		e.claimGroup(r)
	}
}

func (e *Engine) releaseClaims() {
	e.claimants = slices.DeleteFunc(e.claimants, func(r *run) bool { return !e.occupies(r) })
	e.applyClaims()
}

// occupies reports whether a run may yet give work to a processor.
func (e *Engine) occupies(r *run) bool {
	return !r.Started.IsZero() && (!r.ended() || r.holds > 0 || r.live > 0 && e.hasLeftovers(r) || len(e.activeElsewhere(r)) > 0)
}

// rivalOf returns a run that cannot share a group with a new one, because either has parameters of its own.
func (e *Engine) rivalOf(groupID string, parameters map[string]string) *run {
	rivals := slices.Values(e.claimants)
	if len(parameters) > 0 {
		rivals = maps.Values(e.runs)
	}
	for other := range rivals {
		if e.occupies(other) && e.snapshot.overlap(groupID, other.GroupID) {
			return other
		}
	}
	return nil
}

// checkGiven refuses values that would not take effect throughout a run, or would reach other runs.
func (e *Engine) checkGiven(group *flow.Group, values map[string]string) error {
	if len(values) == 0 {
		return nil
	}
	s := e.snapshot
	refuse := func(format string, args ...any) error { return flow.Fault{Reason: fmt.Sprintf(format, args...)} }
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if reason := s.whyNotGiven(group, name); reason != "" {
			return refuse("the parameter %q %s", name, reason)
		}
		if flow.MaskURL(values[name]) != values[name] {
			return refuse("the parameter %q holds a password or a key, and a run's parameters are shown with it", name)
		}
	}
	planned := e.replan(s, givenValues{"": {group.ID, values}})
	for entry := range group.All() {
		if s.Valid(entry.ID) && !planned.Valid(entry.ID) {
			return refuse("with these parameters %q would be invalid: %s", entry.Title(), planned.problem(entry.ID))
		}
		n := e.nodes[entry.ID]
		if n != nil && n.running() && e.mode == Scheduled && (n.instance.Listen != nil || n.isSource && n.cron == nil && n.period < orderlyTimer) {
			return conflict("%q runs all the time, so its group cannot take parameters for one run; stop it, or give it a schedule", n.title)
		}
	}
	return nil
}

func (s *Snapshot) whyNotGiven(group *flow.Group, name string) string {
	reason := fmt.Sprintf("is not used by a property in %q", group.Name)
	for entry := range group.All() {
		c := s.configs[entry.ID]
		if c == nil {
			continue
		}
		var outer string
		c.walkServices(func(service *config) {
			if service.parameters[name].found && !s.isWithin(s.Index.Parent(service.id).ID, group.ID) {
				outer = service.name
			}
		})
		switch parameter := c.parameters[name]; {
		case outer != "":
			return fmt.Sprintf("is used by the service %q, which lies outside the group", outer)
		case parameter.value.Sensitive:
			return "is sensitive, and a run's parameters are shown with it"
		case parameter.found:
			reason = ""
		}
	}
	return reason
}
