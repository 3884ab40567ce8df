package nifi

import (
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// mostStateEntries is how many entries a reply holds, as in NiFi.
const mostStateEntries = 500

var configurableKinds = []flow.Kind{flow.KindProcessor, flow.KindService}

func (s *server) addStateRoutes() {
	for _, k := range configurableKinds {
		s.addFor(k, route.Viewer, "GET "+kindOf(k).path+"/{id}/state", (*call).state)
		s.addFor(k, route.Operator, "POST "+kindOf(k).path+"/{id}/state/clear-requests", (*call).clearState)
	}
}

// awaitStart gives a processor that is starting the time to store its initial state, which a scheduler reads
// before the first run.
func (c *call) awaitStart(id string) {
	const patience, pause = 2 * time.Second, 2 * time.Millisecond
	for end := time.Now().Add(patience); c.cluster.Status(c.r.Context()).Nodes[id].Changing && time.Now().Before(end) && c.r.Context().Err() == nil; {
		time.Sleep(pause)
	}
}

// states returns each node's own state, or else the one that they share.
func (c *call) states(id string) (parts gather.Replies[map[string]string], shared bool, err error) {
	if !c.engine.SharesState(id) {
		parts, err = c.cluster.States(c.r.Context(), id)
		return parts, false, err
	}
	values, err := c.engine.State(id)
	return append(parts, gather.Reply[map[string]string]{Result: values}), true, err
}

func stateMap(scope string, parts gather.Replies[map[string]string]) object {
	entries, total := []object{}, 0
	for _, part := range parts {
		keys := slices.Sorted(maps.Keys(part.Result))
		for _, key := range keys[:min(len(keys), mostStateEntries-len(entries))] {
			entries = append(entries, whereabouts(part.Node).with(object{"key": key, "value": part.Result[key]}))
		}
		total += len(keys)
	}
	return object{"scope": scope, "totalEntryCount": total, "state": entries}
}

func (c *call) state(entry flow.Entry) (object, error) {
	c.awaitStart(entry.ID)
	parts, shared, err := c.states(entry.ID)
	if err != nil {
		return nil, err
	}
	state := object{"componentId": entry.ID, "dropStateKeySupported": true}
	if shared {
		state["clusterState"], parts = stateMap("CLUSTER", parts), nil
	}
	state["localState"] = stateMap("LOCAL", parts)
	if declaration := c.Component(entry.ID); declaration != nil {
		state["stateDescription"] = optional(declaration.Stateful)
	}
	return object{"componentState": state}, nil
}

// clearState keeps the entries that the request lists, if it has a body.
func (c *call) clearState(entry flow.Entry) (object, error) {
	type entries struct {
		State []struct {
			Key  string `json:"key"`
			Node string `json:"clusterNodeId"`
		} `json:"state"`
	}
	var request struct {
		ComponentState struct {
			Local   entries `json:"localState"`
			Cluster entries `json:"clusterState"`
		} `json:"componentState"`
	}
	body, err := route.ReadBody(c.r, route.MaxBody)
	if err == nil && len(body) > 0 {
		err = route.Unmarshal(body, &request)
	}
	if err != nil {
		return nil, err
	}
	if err := c.requireStopped(entry); err != nil {
		return nil, err
	}
	kept := map[string][]string{}
	for _, listed := range slices.Concat(request.ComponentState.Local.State, request.ComponentState.Cluster.State) {
		kept[listed.Node] = append(kept[listed.Node], listed.Key)
	}
	if len(kept) > 0 {
		parts, _, err := c.states(entry.ID)
		if err != nil {
			return nil, err
		}
		total := 0
		for _, part := range parts {
			total += len(part.Result)
		}
		if total > mostStateEntries {
			return nil, conflict("%s has more than the %d entries that are listed, so they can only be cleared all together", title(entry), mostStateEntries)
		}
	}
	if err := c.cluster.ClearState(c.r.Context(), entry.ID, kept); err != nil {
		return nil, err
	}
	return c.state(entry)
}
