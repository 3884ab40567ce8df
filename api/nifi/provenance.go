package nifi

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

const mostEvents = 1000

var errNoEvent = fmt.Errorf("there is no provenance event with that id; it may have aged out: %w", engine.ErrNotFound)

func (s *server) addProvenanceRoutes() {
	s.add(route.Viewer, "GET /provenance/search-options", func(*call) (object, error) {
		return object{"provenanceOptions": object{"searchableFields": each(searchFields(), func(field searchField) object {
			return object{"id": field.id, "field": field.name, "label": field.label, "type": "STRING"}
		})}}, nil
	})
	s.add(route.Viewer, "POST /provenance", (*call).searchProvenance)
	s.addRequestRoutes(route.Viewer, "/provenance", "provenance")
	s.add(route.Viewer, "POST /provenance/lineage", (*call).lineage)
	s.addRequestRoutes(route.Viewer, "/provenance/lineage", "lineage")
	s.add(route.Viewer, "GET /provenance-events/{event}", func(c *call) (object, error) {
		event, err := c.event(c.r.PathValue("event"))
		if err != nil {
			return nil, err
		}
		return object{"provenanceEvent": c.describeEvent(event, true)}, nil
	})
	s.addFor(flow.KindProcessor, route.Viewer, "GET /provenance-events/latest/{id}", func(c *call, entry flow.Entry) (object, error) {
		limit, err := c.number("limit", 10)
		if err != nil {
			return nil, err
		}
		page, err := c.events(eventQuery{Component: entry.ID, Search: searchRequest{Limit: int(min(max(limit, 1), mostEvents))}, Attributes: true})
		return object{"latestProvenanceEvents": object{"componentId": entry.ID, "provenanceEvents": c.describeEvents(page.Events, true)}}, err
	})
	for _, side := range []string{"input", "output"} {
		s.add(route.Operator, "GET /provenance-events/{event}/content/"+side, func(c *call) (object, error) { return c.eventContent(side) })
	}
	s.add(route.Operator, "POST /provenance-events/replays", (*call).replay)
}

func (c *call) describeEvents(events []event, full bool) lazy {
	return each(events, func(event event) object { return c.describeEvent(event, full) })
}

func (c *call) describeEvent(event event, full bool) object {
	at, source, uuid := time.UnixMilli(event.Time), c.entry(event.Component), event.UUID
	described := object{
		"id": strconv.FormatUint(event.ID, 10), "eventId": event.ID, "eventType": event.Type, "flowFileUuid": uuid,
		"eventTime": at.Format(timestampLayout), "eventTimestamp": at.UTC().Format(isoLayout),
		"fileSize": sizeText(event.Size), "fileSizeBytes": event.Size,
		"componentId": event.Component, "componentName": optional(source.Name), "groupId": parentID(source),
	}.with(whereabouts(event.node))
	if processor, ok := source.Component.(*flow.Processor); ok {
		described["componentType"] = flow.ShortType(processor.Type)
	}
	if !full {
		return described
	}
	described.with(object{
		"eventDuration": event.Duration, "lineageDuration": event.Time - event.Lineage, "attributes": event.attributeChanges(),
		"parentUuids": event.Parents, "childUuids": []string{}, "relationship": optional(event.Relationship),
		"details": optional(flow.MaskURL(event.Detail)), "transitUri": optional(flow.MaskURL(event.URI)), "sourceConnectionIdentifier": optional(event.Queue),
		"inputContentAvailable": event.HasInput, "outputContentAvailable": event.HasContent,
		"outputContentClaimFileSizeBytes": event.Size, "outputContentClaimFileSize": sizeText(event.Size),
	})
	if len(event.Parents) > 0 {
		described["childUuids"] = []string{uuid}
	}
	// A FlowFile that failed is kept with its run, whatever its size.
	kept := event.HasInput || event.Failed
	switch {
	case c.entry(event.Queue).Kind != flow.KindConnection:
		return described.with(object{"replayAvailable": false, "replayExplanation": "The FlowFile did not come from a connection that still exists."})
	case !kept:
		return described.with(object{"replayAvailable": false, "replayExplanation": "The content was not kept with this event."})
	}
	return described.with(object{"replayAvailable": true})
}

// attributeChanges has the previous values only where the event kept its input.
func (e event) attributeChanges() lazy {
	now, before := e.Attributes, e.Before
	names := slices.AppendSeq(slices.Collect(maps.Keys(now)), maps.Keys(before))
	slices.Sort(names)
	return each(slices.Compact(names), func(name string) object {
		attribute := object{"name": name}
		if value, has := now[name]; has {
			attribute["value"] = value
		}
		if value, had := before[name]; had {
			attribute["previousValue"] = value
		}
		return attribute
	})
}

func (c *call) eventContent(side string) (object, error) {
	node, id, err := c.locateEvent(c.r.PathValue("event"))
	if err != nil {
		return nil, err
	}
	found, err := c.logs.content.Of(c.r.Context(), node, contentQuery{id, side})
	if err != nil {
		return nil, err
	}
	if found.Name == "" {
		return nil, notFound("the %s content was not kept with event %s", side, c.r.PathValue("event"))
	}
	return c.download(found.Name, c.cluster.Borrow(c.r.Context(), found.Content))
}

func (c *call) replay() (object, error) {
	var request struct {
		Event scalar `json:"eventId"`
	}
	if err := route.Decode(c.r, &request); err != nil {
		return nil, err
	}
	node, id, err := c.locateEvent(string(request.Event))
	if err != nil {
		return nil, err
	}
	again, err := c.logs.replay.Of(c.r.Context(), node, id)
	if err != nil {
		return nil, err
	}
	page, err := c.eventsOn(node, eventQuery{Files: []string{again.UUID}, Type: "REPLAY", Search: searchRequest{Limit: 1}, Attributes: true})
	reply := object{"runId": again.Run}
	if found := page.Events; len(found) > 0 {
		reply["provenanceEvent"] = c.describeEvent(found[0], true)
		c.created(c.uri("/provenance-events/" + strconv.FormatUint(found[0].ID, 10)))
	}
	return reply, err
}
