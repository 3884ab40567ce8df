package v1

import (
	"net/http"
	"strings"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

func (s *server) setStates(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		IDs   []string `json:"ids"`
		State string   `json:"state"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	snapshot := s.engine.Snapshot()
	var titles []string
	for _, id := range request.IDs {
		entry, found := snapshot.Index.Lookup(id)
		if !found {
			return notFound("component", id)
		}
		titles = append(titles, entry.Title())
	}
	audit.Of(r.Context()).Summary = request.State + ": " + strings.Join(titles, ", ")
	runs := []string{}
	var err error
	switch request.State {
	case flow.Running, stopped:
		_, err = s.engine.Edit(r.Context(), engine.Edit{Author: route.Caller(r.Context()).Name}, func(doc *flow.Document) error {
			return schedule(s.engine.Snapshot(), doc.Index(), request.IDs, request.State == flow.Running)
		})
	case "RUN_ONCE":
		runs, err = s.runOnce(r, request.IDs)
	default:
		err = badRequest("state must be RUNNING, STOPPED or RUN_ONCE")
	}
	if err != nil {
		return err
	}
	return reply(w, object{"runs": runs})
}

func (s *server) runOnce(r *http.Request, ids []string) ([]string, error) {
	runs := []string{}
	for _, id := range ids {
		run, err := s.cluster.RunOnce(r.Context(), id)
		if err != nil {
			return nil, err
		}
		if run != "" {
			runs = append(runs, run)
		}
	}
	return runs, s.engine.Store(r.Context(), nil) // the reply promises that they will happen
}

func schedule(snapshot *engine.Snapshot, edited *flow.Index, ids []string, start bool) error {
	set := func(entry flow.Entry) (done bool) {
		switch state := runState(entry.Component); {
		case state == nil || *state == flow.Disabled || start && !snapshot.Valid(entry.ID):
			return !start
		case start:
			*state = flow.Running
		default:
			*state = flow.Enabled
		}
		return true
	}
	for _, id := range ids {
		entry, _ := edited.Lookup(id)
		group, isGroup := entry.Component.(*flow.Group)
		switch {
		case isGroup:
			for member := range group.All() {
				set(member)
			}
		case runState(entry.Component) == nil:
			return badRequest("%s is not a processor, port or group", id)
		case !set(entry):
			return route.Errorf(http.StatusConflict, "%q cannot start: %s", entry.Title(), whyNotRunnable(snapshot, id))
		}
	}
	return nil
}

func whyNotRunnable(snapshot *engine.Snapshot, id string) string {
	for _, found := range snapshot.Findings(id) {
		if !found.Warning {
			return found.Reason
		}
	}
	return "it is disabled"
}
