package nifi

import (
	"cmp"
	"strings"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/units"
)

func (s *server) addStatusRoutes() {
	for k, key := range map[flow.Kind]string{
		flow.KindProcessor: "processorStatus", flow.KindConnection: "connectionStatus", flow.KindInputPort: "portStatus", flow.KindOutputPort: "portStatus",
	} {
		s.addFor(k, route.Viewer, "GET /flow"+kindOf(k).path+"/{id}/status", func(c *call, entry flow.Entry) (object, error) {
			status, err := c.byNode("statusSnapshot", func(c *call) ordered { return c.componentStatus(entry) })
			return object{key: status, "canRead": true}, err
		})
	}
	s.addFor(flow.KindGroup, route.Viewer, "GET /flow/process-groups/{id}/status", func(c *call, entry flow.Entry) (object, error) {
		status, err := c.byNode("statusSnapshot", func(c *call) ordered { return c.groupStatus(asGroup(entry), true, c.flag("recursive", false)) })
		return object{"processGroupStatus": status, "canRead": true}, err
	})
	s.add(route.Viewer, "GET /flow/status", func(c *call) (object, error) {
		t := c.tally(c.Doc.Root)
		return object{"controllerStatus": t.counts().with(object{
			"activeThreadCount": t.threads, "terminatedThreadCount": 0, "flowFilesQueued": t.queued, "bytesQueued": t.queuedBytes,
			"queued": countText(t.queued) + " / " + sizeText(t.queuedBytes),
		})}, nil
	})
	for _, k := range []flow.Kind{flow.KindProcessor, flow.KindConnection, flow.KindGroup} {
		s.addFor(k, route.Viewer, "GET /flow"+kindOf(k).path+"/{id}/status/history", (*call).history)
	}
}

// threads counts work that is owed too, so that a client never sees a lull between asking for work and its start.
func (c *call) threads(id string) int {
	node := c.status().Nodes[id]
	return node.Tasks + node.Owed
}

func (c *call) runStatus(entry flow.Entry) string {
	switch state := *entry.State(); {
	case state == flow.Disabled:
		return "Disabled"
	case !c.Valid(entry.ID):
		return "Invalid"
	case state == flow.Running:
		return "Running"
	}
	return "Stopped"
}

// tally sums a group and all below it. In and Out are what passed the group's own ports.
type tally struct {
	engine.Totals
	transferred, transferredBytes int64
	queued, queuedBytes           int64
	threads                       int
	running, stopped              int
	invalid, disabled             int
}

func (c *call) tally(g *flow.Group) *tally {
	if known := c.tallies[g]; known != nil {
		return known
	}
	t := new(tally)
	for _, member := range g.Members() {
		c.count(t, member)
	}
	if c.tallies == nil {
		c.tallies = map[*flow.Group]*tally{}
	}
	c.tallies[g] = t
	return t
}

func (c *call) count(t *tally, member flow.Entry) {
	switch member.Kind {
	case flow.KindGroup:
		child := c.tally(asGroup(member))
		t.Add(engine.Totals{Read: child.Read, Written: child.Written, Busy: child.Busy})
		t.transferred, t.transferredBytes = t.transferred+child.transferred, t.transferredBytes+child.transferredBytes
		t.queued, t.queuedBytes, t.threads = t.queued+child.queued, t.queuedBytes+child.queuedBytes, t.threads+child.threads
		t.running, t.stopped, t.invalid, t.disabled = t.running+child.running, t.stopped+child.stopped, t.invalid+child.invalid, t.disabled+child.disabled
	case flow.KindConnection:
		queue := c.status().Connections[member.ID]
		t.transferred, t.transferredBytes = t.transferred+queue.Recent.In, t.transferredBytes+queue.Recent.BytesIn
		t.queued, t.queuedBytes = t.queued+int64(queue.Queued), t.queuedBytes+queue.QueuedBytes
	case flow.KindProcessor, flow.KindInputPort, flow.KindOutputPort:
		recent := c.status().Nodes[member.ID].Recent
		t.Add(engine.Totals{Read: recent.Read, Written: recent.Written, Busy: recent.Busy})
		t.threads += c.threads(member.ID)
		if member.Kind == flow.KindInputPort {
			t.Add(engine.Totals{In: recent.In, BytesIn: recent.BytesIn})
		}
		if member.Kind == flow.KindOutputPort {
			t.Add(engine.Totals{Out: recent.Out, BytesOut: recent.BytesOut})
		}
		switch c.runStatus(member) {
		case "Running":
			t.running++
		case "Stopped":
			t.stopped++
		case "Invalid":
			t.invalid++
		default:
			t.disabled++
		}
	default:
	}
}

func (t *tally) counts() object {
	return object{"runningCount": t.running, "stoppedCount": t.stopped, "invalidCount": t.invalid, "disabledCount": t.disabled}
}

// traffic begins the snapshot of any component.
func traffic(id, name string, recent engine.Totals, more ...member) ordered {
	return append(append(make(ordered, 0, 28),
		member{"id", id}, member{"name", name},
		member{"flowFilesIn", recent.In}, member{"bytesIn", recent.BytesIn}, member{"input", amountText(recent.In, recent.BytesIn)},
		member{"flowFilesOut", recent.Out}, member{"bytesOut", recent.BytesOut}, member{"output", amountText(recent.Out, recent.BytesOut)},
	), more...)
}

func (o ordered) withContent(recent engine.Totals) ordered {
	return append(o, member{"bytesRead", recent.Read}, member{"read", sizeText(recent.Read)},
		member{"bytesWritten", recent.Written}, member{"written", sizeText(recent.Written)})
}

func (o ordered) withQueued(count, bytes int64) ordered {
	return append(o, member{"flowFilesQueued", count}, member{"bytesQueued", bytes}, member{"queued", amountText(count, bytes)},
		member{"queuedCount", countText(count)}, member{"queuedSize", sizeText(bytes)})
}

func (c *call) snapshotOf(entry flow.Entry) ordered {
	if connection, ok := entry.Component.(*flow.Connection); ok {
		queue := c.status().Connections[entry.ID]
		sizeLimit, _ := units.ParseDataSize(connection.BackPressureSize) // flow.Check has seen it
		deepest := c.status().Deepest(entry.ID)
		return traffic(entry.ID, connectionName(connection), queue.Recent, member{"groupId", entry.Parent.ID},
			member{"sourceId", connection.Source}, member{"sourceName", c.entry(connection.Source).Title()},
			member{"destinationId", connection.Destination}, member{"destinationName", c.entry(connection.Destination).Title()},
			member{"percentUseCount", percent(deepest.Count, connection.BackPressureCount)}, member{"loadBalanceStatus", c.balanceStatus(connection)},
			member{"percentUseBytes", percent(deepest.Bytes, sizeLimit)}, member{"predictions", prediction(queue, connection, sizeLimit)},
		).withQueued(int64(queue.Queued), queue.QueuedBytes)
	}
	recent := c.status().Nodes[entry.ID].Recent
	snapshot := traffic(entry.ID, entry.Name, recent, member{"groupId", entry.Parent.ID},
		member{"runStatus", c.runStatus(entry)}, member{"activeThreadCount", c.threads(entry.ID)})
	if p, ok := entry.Component.(*flow.Processor); ok {
		return append(snapshot.withContent(recent), member{"type", flow.ShortType(p.Type)}, member{"executionNode", p.ExecutionNode},
			member{"taskCount", recent.Tasks}, member{"tasks", countText(recent.Tasks)}, member{"terminatedThreadCount", 0},
			member{"tasksDurationNanos", int64(recent.Busy)}, member{"tasksDuration", durationText(recent.Busy)})
	}
	return snapshot
}

func (c *call) balanceStatus(connection *flow.Connection) any {
	switch {
	case !c.engine.Clustered():
		return nil
	case connection.LoadBalanceStrategy == "DO_NOT_LOAD_BALANCE":
		return "LOAD_BALANCE_NOT_CONFIGURED"
	case c.status().Connections[connection.ID].Balancing > 0:
		return "LOAD_BALANCE_ACTIVE"
	}
	return "LOAD_BALANCE_INACTIVE"
}

// prediction puts the time until back pressure under the limit that the queue is nearer to. NiFi's -1 means never.
func prediction(queue engine.ConnectionStatus, connection *flow.Connection, sizeLimit int64) any {
	if queue.FullIn == 0 {
		return nil
	}
	byCount, byBytes := queue.FullIn.Milliseconds(), int64(-1)
	if connection.BackPressureCount == 0 || percent(queue.QueuedBytes, sizeLimit) > percent(int64(queue.Queued), connection.BackPressureCount) {
		byCount, byBytes = byBytes, byCount
	}
	return object{"predictedMillisUntilCountBackpressure": byCount, "predictedMillisUntilBytesBackpressure": byBytes}
}

func connectionName(connection *flow.Connection) string {
	return cmp.Or(connection.Name, strings.Join(connection.Relationships, ", "))
}

func (c *call) componentStatus(entry flow.Entry) ordered {
	snapshot := c.snapshotOf(entry)
	status := ordered{
		{"id", entry.ID}, {"groupId", entry.Parent.ID}, {"statsLastRefreshed", c.statusTime()}, {"aggregateSnapshot", snapshot},
	}
	for _, key := range []string{"name", "runStatus", "sourceId", "sourceName", "destinationId", "destinationName"} {
		status = append(status, member{key, snapshot.get(key)})
	}
	return status
}

func (c *call) groupStatus(g *flow.Group, members, recursive bool) ordered {
	return ordered{{"id", g.ID}, {"name", g.Name}, {"statsLastRefreshed", c.statusTime()}, {"aggregateSnapshot", c.groupSnapshot(g, members, recursive)}}
}

func (c *call) groupSnapshot(g *flow.Group, members, recursive bool) ordered {
	t := c.tally(g)
	snapshot := traffic(g.ID, g.Name, t.Totals, member{"activeThreadCount", t.threads}, member{"terminatedThreadCount", 0},
		member{"flowFilesTransferred", t.transferred}, member{"bytesTransferred", t.transferredBytes},
		member{"transferred", amountText(t.transferred, t.transferredBytes)}, member{"processingNanos", int64(t.Busy)},
	).withContent(t.Totals).withQueued(t.queued, t.queuedBytes)
	if !members {
		return snapshot
	}
	list := func(k flow.Kind, key string) lazy {
		return each(membersOf(g, k, false), func(entry flow.Entry) object {
			if k == flow.KindGroup {
				return object{"id": entry.ID, "canRead": true, key: c.groupSnapshot(asGroup(entry), recursive, recursive)}
			}
			return object{"id": entry.ID, "canRead": true, key: c.snapshotOf(entry)}
		})
	}
	return append(snapshot,
		member{"processorStatusSnapshots", list(flow.KindProcessor, "processorStatusSnapshot")},
		member{"connectionStatusSnapshots", list(flow.KindConnection, "connectionStatusSnapshot")},
		member{"processGroupStatusSnapshots", list(flow.KindGroup, "processGroupStatusSnapshot")},
		member{"inputPortStatusSnapshots", list(flow.KindInputPort, "portStatusSnapshot")},
		member{"outputPortStatusSnapshots", list(flow.KindOutputPort, "portStatusSnapshot")},
		member{"remoteProcessGroupStatusSnapshots", []object{}})
}
