package nifi

import (
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// mostListed is how many FlowFiles a listing holds, as in NiFi.
const mostListed = 100

func (s *server) addQueueRoutes() {
	const queue, emptyAll = "/flowfile-queues/{id}", "/process-groups/{id}/empty-all-connections-requests"
	s.addFor(flow.KindConnection, route.Viewer, "POST "+queue+"/listing-requests", (*call).listQueue)
	s.addRequestRoutes(route.Viewer, queue+"/listing-requests", "listingRequest")
	s.addFor(flow.KindConnection, route.Operator, "POST "+queue+"/drop-requests", func(c *call, entry flow.Entry) (object, error) {
		return c.empty("/flowfile-queues/"+entry.ID+"/drop-requests", entry)
	})
	s.addRequestRoutes(route.Operator, queue+"/drop-requests", "dropRequest")
	s.addFor(flow.KindGroup, route.Operator, "POST "+emptyAll, func(c *call, group flow.Entry) (object, error) {
		return c.empty("/process-groups/"+group.ID+"/empty-all-connections-requests", membersOf(asGroup(group), flow.KindConnection, true)...)
	})
	s.addRequestRoutes(route.Operator, emptyAll, "dropRequest")
	s.addFor(flow.KindConnection, route.Viewer, "GET "+queue+"/flowfiles/{uuid}", func(c *call, entry flow.Entry) (object, error) {
		file, content, err := c.openQueued(entry)
		if err != nil {
			return nil, err
		}
		return object{"flowFile": c.summary(entry, file).with(object{"attributes": texts(route.ShownAttributes(file.Attributes))})}, content.Close()
	})
	s.addFor(flow.KindConnection, route.Operator, "GET "+queue+"/flowfiles/{uuid}/content", func(c *call, entry flow.Entry) (object, error) {
		file, content, err := c.openQueued(entry)
		if err != nil {
			return nil, err
		}
		return c.download(cmp.Or(file.Attributes[flowfile.Filename], file.UUID), content)
	})
}

func (c *call) openQueued(queue flow.Entry) (gather.FlowFile, io.ReadSeekCloser, error) {
	return c.cluster.OpenQueued(c.r.Context(), queue.ID, c.r.PathValue("uuid"), c.query("clusterNodeId"), 0)
}

func (c *call) download(name string, content io.ReadSeekCloser) (object, error) {
	route.Download(c.w, c.r, name, content)
	return nil, nil
}

func (c *call) summary(queue flow.Entry, file gather.FlowFile) object {
	return object{
		"uri": c.uri("/flowfile-queues/" + queue.ID + "/flowfiles/" + file.UUID), "uuid": file.UUID, "position": file.Position, "size": file.Size,
		"filename": file.Attributes[flowfile.Filename], "mimeType": optional(file.Attributes[flowfile.MIMEType]),
		"queuedDuration": time.Since(file.Since).Milliseconds(), "lineageDuration": time.Since(file.LineageStart).Milliseconds(),
		"penalized": !file.PenaltyEnds.IsZero(), "penaltyExpiresIn": max(0, time.Until(file.PenaltyEnds).Milliseconds()),
	}.with(whereabouts(file.Node))
}

func finishedQueueRequest(id, uri string) object {
	now := time.Now()
	return object{
		"id": id, "uri": uri, "finished": true, "percentCompleted": 100, "state": "Completed successfully",
		"submissionTime": now.Format(timestampLayout), "lastUpdated": now.Format(timeLayout),
	}
}

func (c *call) listQueue(entry flow.Entry) (object, error) {
	files, total, err := c.cluster.ListFronts(c.r.Context(), entry.ID, mostListed)
	if err != nil {
		return nil, err
	}
	connection, status := entry.Component.(*flow.Connection), c.status()
	c.code = http.StatusAccepted
	return c.finished("/flowfile-queues/"+entry.ID+"/listing-requests", "listingRequest", func(id, uri string) object {
		return finishedQueueRequest(id, uri).with(object{
			"maxResults": mostListed, "queueSize": object{"objectCount": total, "byteCount": status.Connections[entry.ID].QueuedBytes},
			"sourceRunning": status.Nodes[connection.Source].Running, "destinationRunning": status.Nodes[connection.Destination].Running,
			"flowFileSummaries": each(files, func(file gather.FlowFile) object { return c.summary(entry, file) }),
		})
	}), nil
}

func (c *call) empty(path string, queues ...flow.Entry) (object, error) {
	var ids []string
	for _, queue := range queues {
		ids = append(ids, queue.ID)
	}
	dropped, err := c.cluster.EmptyQueues(c.r.Context(), ids, c.caller().Name)
	if err != nil {
		return nil, err
	}
	var left, leftBytes int64
	for _, queue := range queues {
		status := c.status().Connections[queue.ID]
		left, leftBytes = left+int64(status.Queued), leftBytes+status.QueuedBytes
	}
	amount := func(name string, count, bytes int64) object {
		return object{name + "Count": count, name + "Size": bytes, name: countText(count) + " / " + sizeText(bytes)}
	}
	c.code = http.StatusAccepted
	return c.finished(path, "dropRequest", func(id, uri string) object {
		return finishedQueueRequest(id, uri).with(amount("dropped", dropped.Count, dropped.Bytes)).with(amount("current", left, leftBytes)).
			with(amount("original", dropped.Count+left, dropped.Bytes+leftBytes))
	}), nil
}
