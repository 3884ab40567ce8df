package nifi

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/asset"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

func (s *server) addSystemRoutes() {
	s.add(route.Viewer, "GET /system-diagnostics", (*call).diagnostics)
	s.add(route.Viewer, "GET /flow/about", func(c *call) (object, error) {
		return object{"about": object{"title": "Millrace", "version": currentBundle.Version, "uri": c.uri("/"), "timezone": time.Now().Format("MST")}}, nil
	})
	s.add(route.Viewer, "GET /flow/client-id", func(c *call) (object, error) {
		c.w.Header().Set("Content-Type", "text/plain")
		_, _ = c.w.Write([]byte(flow.NewID())) // fails only when the caller has gone
		return nil, nil
	})
	s.add(route.Viewer, "GET /flow/current-user", func(c *call) (object, error) {
		return object{
			"identity": c.caller().Name, "anonymous": false, "role": c.caller().Role.String(), "logoutSupported": true, "canVersionFlows": false,
			"provenancePermissions": c.permissions(route.Operator), "countersPermissions": c.permissions(route.Operator),
			"controllerPermissions": c.permissions(route.Admin), "systemPermissions": c.permissions(route.Admin),
			"parameterContextPermissions": c.permissions(route.Admin), "restrictedComponentsPermissions": c.permissions(route.Admin),
		}, nil
	})
	// Millrace has none of these, and clients list them on their way to other things.
	for path, key := range map[string]string{
		"/flow/controller/controller-services": "controllerServices", "/flow/reporting-tasks": "reportingTasks",
		"/flow/registries": "registries", "/controller/registry-clients": "registries",
	} {
		s.add(route.Viewer, "GET "+path, func(*call) (object, error) { return object{key: []object{}}, nil })
	}
	s.add(route.Viewer, "GET /flow/search-results", (*call).search)
	s.add(route.Viewer, "GET /counters", (*call).listCounters)
	s.add(route.Operator, "PUT /counters", func(c *call) (object, error) {
		var all []gather.Counter
		for _, found := range c.counters() {
			all = append(all, gather.Counter{Processor: found.source.ID, Name: found.name})
		}
		if err := c.cluster.ResetCounters(c.r.Context(), all...); err != nil {
			return nil, err
		}
		c.live = nil
		return c.listCounters()
	})
	s.add(route.Operator, "PUT /counters/{id}", (*call).resetCounter)
}

// search finds components by id, name, type or the properties that a client can see.
func (c *call) search() (object, error) {
	wanted, results := strings.ToLower(strings.TrimSpace(c.query("q"))), object{}
	if wanted == "" {
		return nil, badRequest("the request needs a q to search for")
	}
	keys := map[flow.Kind]string{
		flow.KindProcessor: "processorResults", flow.KindConnection: "connectionResults", flow.KindGroup: "processGroupResults",
		flow.KindInputPort: "inputPortResults", flow.KindOutputPort: "outputPortResults", flow.KindFunnel: "funnelResults",
		flow.KindLabel: "labelResults", flow.KindService: "controllerServiceNodeResults", flow.KindParameterContext: "parameterContextResults",
		flow.KindRemoteGroup: "remoteProcessGroupResults",
	}
	found := map[flow.Kind][]object{}
	for entry := range c.Doc.All() {
		fields := ordered{{"Id", entry.ID}, {"Name", entry.Name}}
		if slices.Contains(configurableKinds, entry.Kind) {
			o := c.configurable(entry)
			properties, _ := c.describeProperties(o)
			fields = append(append(fields, member{"Type", o.origin.Type}), properties...)
		}
		var matches []string
		for _, field := range fields {
			if text, _ := field.value.(string); strings.Contains(strings.ToLower(text), wanted) {
				matches = append(matches, field.key+": "+text)
			}
		}
		if matches == nil {
			continue
		}
		result := object{"id": entry.ID, "name": entry.Title(), "groupId": parentID(entry), "matches": matches}
		if entry.Parent != nil {
			result["parentGroup"] = object{"id": entry.Parent.ID, "name": entry.Parent.Name}
		}
		found[entry.Kind] = append(found[entry.Kind], result)
	}
	for k, key := range keys {
		results[key] = found[k]
	}
	return object{"searchResultsDTO": results}, nil
}

type counter struct {
	source flow.Entry
	name   string
	value  int64
}

func (n counter) id() string { return asset.Digest(n.source.ID + "/" + n.name) }

func (n counter) describe() object {
	return object{"id": n.id(), "context": n.source.Name + " (" + n.source.ID + ")", "name": n.name, "valueCount": n.value, "value": countText(n.value)}
}

func (c *call) counters() (all []counter) {
	for _, source := range membersOf(c.Doc.Root, flow.KindProcessor, true) {
		values := c.status().Nodes[source.ID].Counters
		for _, name := range slices.Sorted(maps.Keys(values)) {
			all = append(all, counter{source, name, values[name]})
		}
	}
	return all
}

func (c *call) listCounters() (object, error) {
	listing, err := c.byNode("snapshot", func(c *call) ordered {
		return ordered{{"aggregateSnapshot", object{"generated": c.statusTime(), "counters": each(c.counters(), counter.describe)}}}
	})
	return object{"counters": listing}, err
}

func (c *call) resetCounter() (object, error) {
	for _, found := range c.counters() {
		if found.id() == c.r.PathValue("id") {
			found.value = 0
			return object{"counter": found.describe()}, c.cluster.ResetCounters(c.r.Context(), gather.Counter{Processor: found.source.ID, Name: found.name})
		}
	}
	return nil, notFound("there is no counter with the id %q", c.r.PathValue("id"))
}
