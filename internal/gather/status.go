package gather

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

// Report is one node's status.
type Report struct {
	engine.Status
	Started time.Time
}

// Load sums the node's queues and tasks.
func (r Report) Load() (queued Amount, tasks int) {
	for _, queue := range r.Connections {
		queued.Add(Amount{int64(queue.Queued), queue.QueuedBytes})
	}
	for _, node := range r.Nodes {
		tasks += node.Tasks
	}
	return queued, tasks
}

// Status is the sum of the Parts. Missing are the nodes that are away, or did not answer in time.
type Status struct {
	engine.Status
	Parts   Replies[Report]
	Missing []Node
}

// Deepest is the most that any node has waiting in a queue, since back pressure applies to each by itself.
func (s *Status) Deepest(id string) (most Amount) {
	note := func(queue engine.ConnectionStatus) {
		most = Amount{max(most.Count, int64(queue.Queued-queue.Held)), max(most.Bytes, queue.QueuedBytes)}
	}
	if len(s.Parts) == 0 {
		note(s.Connections[id])
	}
	for _, part := range s.Parts {
		note(part.Result.Connections[id])
	}
	return most
}

func (c *Cluster) answerStatus(started time.Time) {
	c.report = NewSurvey(c, "status", Glance, func(context.Context, none) (Report, error) {
		report := Report{c.engine.Status(), started}
		report.Snapshot = nil // every node has the flow
		return report, nil
	})
	c.history = NewSurvey(c, "history", Search, func(_ context.Context, ids []string) (Histories, error) {
		histories := Histories{}
		for _, id := range ids {
			histories[id] = c.engine.History(id)
		}
		return histories, nil
	})
}

// Status reports on every component. That of a lone engine has no parts.
func (c *Cluster) Status(ctx context.Context) Status {
	if !c.engine.Clustered() {
		return Status{Status: c.engine.Status()}
	}
	sum := Status{Status: engine.Status{
		Snapshot: c.engine.Snapshot(), Time: time.Now(), Nodes: map[string]engine.NodeStatus{},
		Connections: map[string]engine.ConnectionStatus{}, Services: map[string]engine.ServiceStatus{},
	}}
	for _, part := range c.report.All(ctx, none{}) {
		if part.Err != nil {
			sum.Missing = append(sum.Missing, part.Node)
			leaveOut(ctx, part.Node)
		} else {
			sum.add(part)
		}
	}
	return sum
}

func (s *Status) add(part Reply[Report]) {
	s.Parts = append(s.Parts, part)
	located := func(trouble string) string {
		if trouble == "" {
			return ""
		}
		return "on " + part.Node.Name + ": " + trouble
	}
	for id, one := range part.Result.Nodes {
		one.Trouble = located(one.Trouble)
		s.Nodes[id] = addNode(s.Nodes[id], one)
	}
	for id, one := range part.Result.Connections {
		s.Connections[id] = addConnection(s.Connections[id], one)
	}
	for id, one := range part.Result.Services {
		sum := s.Services[id]
		s.Services[id] = engine.ServiceStatus{Started: sum.Started || one.Started, Trouble: cmp.Or(sum.Trouble, located(one.Trouble))}
	}
}

func addNode(sum, one engine.NodeStatus) engine.NodeStatus {
	sum.Running, sum.Changing = sum.Running || one.Running, sum.Changing || one.Changing
	sum.Tasks, sum.Owed, sum.Streamed = sum.Tasks+one.Tasks, sum.Owed+one.Owed, sum.Streamed+one.Streamed
	sum.Trouble, sum.NextFiring = cmp.Or(sum.Trouble, one.Trouble), earliest(sum.NextFiring, one.NextFiring)
	sum.Total.Add(one.Total)
	sum.Recent.Add(one.Recent)
	if sum.Counters == nil && len(one.Counters) > 0 {
		sum.Counters = map[string]int64{}
	}
	for name, count := range one.Counters {
		sum.Counters[name] += count
	}
	return sum
}

func addConnection(sum, one engine.ConnectionStatus) engine.ConnectionStatus {
	sum.Queued, sum.QueuedBytes, sum.Held = sum.Queued+one.Queued, sum.QueuedBytes+one.QueuedBytes, sum.Held+one.Held
	sum.Balancing, sum.BalancingBytes = sum.Balancing+one.Balancing, sum.BalancingBytes+one.BalancingBytes
	sum.Full, sum.Oldest = sum.Full || one.Full, earliest(sum.Oldest, one.Oldest)
	sum.Total.Add(one.Total)
	sum.Recent.Add(one.Recent)
	if one.FullIn > 0 {
		sum.FullIn = min(cmp.Or(sum.FullIn, one.FullIn), one.FullIn)
	}
	if sum.Full {
		sum.FullIn = 0
	}
	return sum
}

// earliest passes over a zero time. It gives UTC, so that equal times from different replies compare as equal.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b.UTC()
	}
	return a
}

// Histories are the minutes of components, by id.
type Histories map[string][]engine.Sample

// History returns each node's minutes of some components.
func (c *Cluster) History(ctx context.Context, ids ...string) Replies[Histories] {
	parts, _ := c.history.All(ctx, ids).Answered(ctx) // this node's cannot fail
	return parts
}

// SumSamples adds series minute by minute. A queue keeps its depth through the minutes in which it is idle, so depths
// are summed as changes.
func SumSamples(series ...[]engine.Sample) (samples []engine.Sample) {
	minutes := map[int64]engine.Sample{}
	for _, one := range series {
		var last engine.Sample
		for _, sample := range one {
			sum := minutes[sample.Start.Unix()]
			sum.Start = sample.Start
			sum.Add(sample.Totals)
			sum.Queued, sum.QueuedBytes = sum.Queued+sample.Queued-last.Queued, sum.QueuedBytes+sample.QueuedBytes-last.QueuedBytes
			minutes[sample.Start.Unix()], last = sum, sample
		}
	}
	var last engine.Sample
	for _, minute := range slices.Sorted(maps.Keys(minutes)) {
		sum := minutes[minute]
		sum.Queued, sum.QueuedBytes = sum.Queued+last.Queued, sum.QueuedBytes+last.QueuedBytes
		samples, last = append(samples, sum), sum
	}
	return samples
}
