package nifi

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/api/internal/route"
)

type lineageRequest struct {
	Type  string `json:"lineageRequestType"`
	UUID  string `json:"uuid,omitempty"`
	Event uint64 `json:"eventId,omitempty"`
}

func (c *call) lineage() (object, error) {
	var body struct {
		Lineage struct {
			Request lineageRequest `json:"request"`
		} `json:"lineage"`
	}
	if err := route.Decode(c.r, &body); err != nil {
		return nil, err
	}
	request := body.Lineage.Request
	files, err := c.lineageRoots(request)
	if err != nil {
		return nil, err
	}
	events, err := c.family(files)
	if err != nil {
		return nil, err
	}
	return c.finished("/provenance/lineage", "lineage", func(id, uri string) object {
		c.created(uri)
		return finishedSearch(id, uri).with(object{"request": request, "results": c.graph(events)})
	}), nil
}

func (c *call) lineageRoots(request lineageRequest) ([]string, error) {
	switch {
	case !slices.Contains([]string{"FLOWFILE", "PARENTS", "CHILDREN"}, request.Type):
		return nil, badRequest("lineageRequestType is FLOWFILE, PARENTS or CHILDREN, not %q", request.Type)
	case request.Type == "FLOWFILE" && request.UUID != "":
		return []string{request.UUID}, nil
	case request.Event == 0:
		return nil, badRequest("the request needs an eventId or, for FLOWFILE, a uuid")
	}
	event, err := c.event(strconv.FormatUint(request.Event, 10))
	if request.Type == "PARENTS" {
		return event.Parents, err
	}
	return []string{event.UUID}, err
}

// family returns, oldest first, the events of some FlowFiles, the births of their children, and the events of their
// ancestors. Where there are too many children or ancestors, the latest are kept.
func (c *call) family(files []string) ([]event, error) {
	found, seen := map[uint64]event{}, map[string]bool{}
	collect := func(query eventQuery) ([]event, error) {
		page, err := c.events(query)
		for _, event := range page.Events {
			found[event.ID] = event
		}
		return page.Events, err
	}
	if len(files) > 0 {
		if _, err := collect(eventQuery{Files: files}); err != nil {
			return nil, err
		}
	}
	for len(files) > 0 && len(seen) < mostEvents {
		for _, uuid := range files {
			seen[uuid] = true
		}
		events, err := collect(eventQuery{Files: files, Own: true})
		if err != nil {
			return nil, err
		}
		files = nil
		for _, event := range events {
			files = append(files, slices.DeleteFunc(slices.Clone(event.Parents), func(uuid string) bool { return seen[uuid] })...)
		}
	}
	return slices.SortedFunc(maps.Values(found), event.compare), nil
}

// graph links each event to the one before it on the same FlowFile. A FlowFile's node follows its first event.
func (c *call) graph(events []event) object {
	nodes, links, last := []object{}, []object{}, map[string]string{}
	for _, event := range events {
		id, uuid := strconv.FormatUint(event.ID, 10), event.UUID
		common := object{"flowFileUuid": uuid, "millis": event.Time, "timestamp": time.UnixMilli(event.Time).Format(timestampLayout)}
		link := func(from, to string) { links = append(links, object{"sourceId": from, "targetId": to}.with(common)) }
		nodes = append(nodes, object{
			"id": id, "type": "EVENT", "eventType": event.Type, "componentId": event.Component, "parentUuids": event.Parents,
			"clusterNodeIdentifier": optional(event.node.ID),
		}.with(common))
		for _, parent := range event.Parents {
			if from, known := last[parent]; known {
				link(from, id)
			}
		}
		if from, known := last[uuid]; known {
			link(from, id)
			last[uuid] = id
			continue
		}
		nodes = append(nodes, object{"id": uuid, "type": "FLOWFILE"}.with(common))
		link(id, uuid)
		last[uuid] = uuid
	}
	return object{"nodes": nodes, "links": links}
}
