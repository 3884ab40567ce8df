package nifi

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// States that the API has beyond the flow's.
const (
	stopped = "STOPPED"
	runOnce = "RUN_ONCE"
)

var runnableKinds = []flow.Kind{flow.KindProcessor, flow.KindInputPort, flow.KindOutputPort, flow.KindService}

func (s *server) addRunStatusRoutes() {
	for _, k := range runnableKinds {
		s.addFor(k, route.Operator, "PUT "+kindOf(k).path+"/{id}/run-status", (*call).setRunStatus)
	}
	s.addFor(flow.KindGroup, route.Operator, "PUT /flow/process-groups/{id}", (*call).scheduleGroup)
	s.addFor(flow.KindGroup, route.Operator, "PUT /flow/process-groups/{id}/controller-services", (*call).activateServices)
	s.addFor(flow.KindService, route.Operator, "PUT /controller-services/{id}/references", (*call).scheduleReferences)
	s.addFor(flow.KindProcessor, route.Operator, "DELETE /processors/{id}/threads", func(c *call, entry flow.Entry) (object, error) {
		if *entry.State() == flow.Running {
			return nil, conflict("%s must be stopped before it is terminated", title(entry))
		}
		err := c.cluster.Terminate(c.r.Context(), entry.ID)
		return c.entity(entry), err
	})
}

// stateName is the API's name for the state of a processor or port.
func stateName(state string) string {
	if state == flow.Enabled {
		return stopped
	}
	return state
}

func (c *call) requireStopped(entry flow.Entry) error {
	switch state := entry.State(); {
	case state == nil:
	case entry.Kind == flow.KindService && *state != flow.Disabled:
		return conflict("%s is enabled; disable it first", title(entry))
	case *state == flow.Running:
		return conflict("%s is running; stop it first", title(entry))
	case entry.Kind == flow.KindProcessor && c.working(entry.ID):
		return conflict("%s is still finishing its work; wait, or terminate it", title(entry))
	case entry.Kind == flow.KindProcessor:
		for _, node := range c.status().Missing {
			if node.Present {
				return fmt.Errorf("%w: the node %q does not say whether %s has stopped", engine.ErrUnreachable, node.Name, title(entry))
			}
		}
	}
	return nil
}

// working does not count the moment that a processor takes to let go of its resources.
func (c *call) working(id string) bool {
	busy := func(node engine.NodeStatus) bool { return node.Tasks > 1 || node.Tasks == 1 && !node.Changing }
	if parts := c.status().Parts; len(parts) > 0 {
		return slices.ContainsFunc(parts, func(part gather.Reply[gather.Report]) bool { return busy(part.Result.Nodes[id]) })
	}
	return busy(c.status().Nodes[id])
}

func (d *draft) patchState(entry flow.Entry, p patch) error {
	var state string
	if err := p.into(object{"state": &state}); err != nil || state == "" || entry.Kind == flow.KindService && state == "ENABLING" {
		return err
	}
	return d.setStates(state, entry)
}

// setStates moves components to a state together.
func (d *draft) setStates(state string, entries ...flow.Entry) error {
	for _, entry := range entries {
		current := entry.State()
		switch isService := entry.Kind == flow.KindService; {
		case isService && state != flow.Enabled && state != flow.Disabled:
			return badRequest("the state of a controller service is ENABLED or DISABLED, not %q", state)
		case !isService && state != flow.Running && state != stopped && state != flow.Disabled:
			return badRequest("the state of %s is RUNNING, STOPPED or DISABLED, not %q", title(entry), state)
		case state == flow.Running && *current == flow.Disabled:
			return conflict("%s is disabled; enable it first", title(entry))
		case state == flow.Disabled && *current == flow.Running:
			return d.requireStopped(entry)
		}
		*current = strings.Replace(state, stopped, flow.Enabled, 1)
	}
	for _, entry := range entries {
		if entry.Kind != flow.KindService || state != flow.Disabled {
			continue
		}
		for _, user := range d.usersOf(entry.ID) {
			user, _ = d.index.Lookup(user.ID)
			if err := d.requireStopped(user); err != nil {
				return conflict("%s is in use: %w", title(entry), err)
			}
		}
	}
	return nil
}

func (c *call) setRunStatus(entry flow.Entry) (object, error) {
	var request struct {
		Revision *revision `json:"revision"`
		State    string    `json:"state"`
	}
	if err := route.Decode(c.r, &request); err != nil {
		return nil, err
	}
	err := c.editOne(request.State+":", entry, request.Revision, func(d *draft, entry flow.Entry) error {
		if request.State != runOnce || entry.Kind != flow.KindProcessor {
			return d.setStates(request.State, entry)
		}
		if *entry.State() == flow.Running {
			return d.requireStopped(entry)
		}
		_, err := c.cluster.RunOnce(c.r.Context(), entry.ID)
		return err
	})
	if err != nil {
		return nil, err
	}
	// NiFi lets an invalid component be started, and it then waits. That should not go unnoticed.
	if problems := c.problems(entry.ID); len(problems) > 0 && (request.State == flow.Running || request.State == flow.Enabled) {
		c.engine.PostBulletin(engine.Bulletin{
			Level: slog.LevelError, SourceID: entry.ID, SourceName: entry.Name, GroupID: entry.Parent.ID,
			Message: "it cannot start until it is valid: " + c.engine.Redact(strings.Join(problems, "; ")),
		})
	}
	return c.entity(c.entry(entry.ID)), nil
}

type scheduleRequest struct {
	State      string              `json:"state"`
	Components map[string]revision `json:"components"`
	References map[string]revision `json:"referencingComponentRevisions"`
}

// schedule moves the components that the request names to its state; or, if it names none, all those in reach
// that are ready for it.
func (c *call) schedule(top flow.Entry, states []string, reach func(state string) []flow.Entry) (state string, err error) {
	var request scheduleRequest
	if err := route.Decode(c.r, &request); err != nil {
		return "", err
	}
	if state = request.State; !slices.Contains(states, state) {
		return "", badRequest("the state must be one of %s, not %q", strings.Join(states, ", "), state)
	}
	chosen := request.Components
	if top.Kind == flow.KindService {
		chosen = request.References
	}
	return state, c.edit(state+": all of "+title(top), func(d *draft) error {
		if _, err := d.find(top.Kind, top.ID); err != nil {
			return err
		}
		var entries []flow.Entry
		missing := maps.Clone(chosen)
		for _, entry := range reach(state) {
			if at, named := chosen[entry.ID]; named {
				if err := d.checkRevision(entry, at); err != nil {
					return err
				}
				delete(missing, entry.ID)
			} else if len(chosen) > 0 || !d.readyFor(entry, state) {
				continue
			}
			entry, _ = d.index.Lookup(entry.ID)
			entries = append(entries, entry)
		}
		if len(missing) > 0 && top.Kind == flow.KindGroup {
			return notFound("%s has no such component as %q", title(top), slices.Sorted(maps.Keys(missing))[0])
		}
		if state == flow.Enabled && len(entries) > 0 && entries[0].Kind != flow.KindService {
			return d.setStates(stopped, entries...)
		}
		return d.setStates(state, entries...)
	})
}

func (c *call) readyFor(entry flow.Entry, state string) bool {
	current := *entry.State()
	switch state {
	case flow.Running:
		return current == flow.Enabled && c.Valid(entry.ID)
	case stopped:
		return current == flow.Running
	case flow.Enabled:
		return current == flow.Disabled && (entry.Kind != flow.KindService || c.Valid(entry.ID))
	}
	return current == flow.Enabled
}

func (c *call) scheduleGroup(group flow.Entry) (object, error) {
	state, err := c.schedule(group, []string{flow.Running, stopped, flow.Enabled, flow.Disabled}, func(string) []flow.Entry {
		g := asGroup(c.entry(group.ID))
		return slices.Concat(membersOf(g, flow.KindProcessor, true), membersOf(g, flow.KindInputPort, true), membersOf(g, flow.KindOutputPort, true))
	})
	return object{"id": group.ID, "state": state}, err
}

func (c *call) activateServices(group flow.Entry) (object, error) {
	state, err := c.schedule(group, []string{flow.Enabled, flow.Disabled}, func(string) []flow.Entry {
		return membersOf(asGroup(c.entry(group.ID)), flow.KindService, true)
	})
	return object{"id": group.ID, "state": state}, err
}

func (c *call) scheduleReferences(service flow.Entry) (object, error) {
	_, err := c.schedule(service, []string{flow.Running, stopped, flow.Enabled, flow.Disabled}, func(state string) []flow.Entry {
		services := state == flow.Enabled || state == flow.Disabled
		return slices.DeleteFunc(c.allUsersOf(service.ID), func(user flow.Entry) bool { return (user.Kind == flow.KindService) != services })
	})
	return c.references(service), err
}
