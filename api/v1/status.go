package v1

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

const (
	stopped, invalid = "STOPPED", "INVALID"
	mostRunsInStatus = 20
)

type totals struct {
	In         int64 `json:"in,omitzero"`
	Out        int64 `json:"out,omitzero"`
	BytesIn    int64 `json:"bytesIn,omitzero"`
	BytesOut   int64 `json:"bytesOut,omitzero"`
	Failed     int64 `json:"failed,omitzero"`
	Tasks      int64 `json:"tasks,omitzero"`
	BusyMillis int64 `json:"busyMillis,omitzero"`
}

func totalsOf(t engine.Totals) totals {
	return totals{t.In, t.Out, t.BytesIn, t.BytesOut, t.Failed, t.Tasks, t.Busy.Milliseconds()}
}

func (t totals) since(earlier totals) totals {
	rise := func(now, then int64) int64 { return max(now-then, 0) }
	return totals{
		rise(t.In, earlier.In), rise(t.Out, earlier.Out), rise(t.BytesIn, earlier.BytesIn), rise(t.BytesOut, earlier.BytesOut),
		rise(t.Failed, earlier.Failed), rise(t.Tasks, earlier.Tasks), rise(t.BusyMillis, earlier.BusyMillis),
	}
}

type componentStatus struct {
	State       string    `json:"state,omitzero"`
	OnPrimary   bool      `json:"onPrimary,omitzero"`
	Tasks       int       `json:"tasks,omitzero"`
	Streamed    int64     `json:"streamed,omitzero"`
	Trouble     string    `json:"trouble,omitzero"`
	NextFiring  time.Time `json:"nextFiring,omitzero"`
	Recent      totals    `json:"recent,omitzero"`
	Rate        totals    `json:"rate,omitzero"`
	Queued      int       `json:"queued,omitzero"`
	QueuedBytes int64     `json:"queuedBytes,omitzero"`
	Held        int       `json:"held,omitzero"`
	Balancing   int       `json:"balancing,omitzero"`
	Deepest     int64     `json:"deepest,omitzero"`
	Full        bool      `json:"full,omitzero"`
	FullIn      int64     `json:"fullInSeconds,omitzero"`
	Oldest      time.Time `json:"oldest,omitzero"`
	Running     int       `json:"running,omitzero"`
	Stopped     int       `json:"stopped,omitzero"`
	Invalid     int       `json:"invalid,omitzero"`
	Disabled    int       `json:"disabled,omitzero"`

	total totals
}

type groupStatus struct {
	Time       time.Time                  `json:"time"`
	Components map[string]componentStatus `json:"components"`
	Runs       []engine.Run               `json:"runs"`
	LeftOut    []string                   `json:"leftOut,omitempty"`
}

func (s *server) getStatus(w http.ResponseWriter, r *http.Request) error {
	status, err := s.statusOf(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, status)
}

func (s *server) statusOf(ctx context.Context, reference string) (groupStatus, error) {
	gathered := s.cluster.Status(ctx)
	all := gathered.Status
	group, err := all.Snapshot.FindGroup(reference)
	if err != nil {
		return groupStatus{}, err
	}
	components, related := map[string]componentStatus{group.ID: sumGroup(all, group)}, groupIDs(group)
	for _, member := range group.Members() {
		switch component := member.Component.(type) {
		case *flow.Group:
			components[member.ID] = sumGroup(all, component)
			for _, port := range slices.Concat(component.InputPorts, component.OutputPorts) {
				components[port.ID] = nodeStatus(all, port.ID)
			}
		case *flow.Connection:
			c := all.Connections[member.ID]
			queue := componentStatus{
				Queued: c.Queued, QueuedBytes: c.QueuedBytes, Held: c.Held, Full: c.Full, Oldest: c.Oldest,
				FullIn: int64(c.FullIn.Seconds()), Balancing: c.Balancing,
				Recent: totalsOf(c.Recent), total: totalsOf(c.Total),
			}
			if s.engine.Clustered() {
				queue.Deepest = gathered.Deepest(member.ID).Count
			}
			components[member.ID] = queue
		case *flow.Processor, *flow.Port, *flow.Funnel:
			components[member.ID] = nodeStatus(all, member.ID)
		}
	}
	for outer := range all.Snapshot.Index.Ancestry(group) {
		related[outer.ID] = true
		for _, service := range outer.Services {
			components[service.ID] = componentStatus{State: stateOf(all.Snapshot, service.ID), Trouble: all.Services[service.ID].Trouble}
		}
	}
	runs := slices.DeleteFunc(s.engine.OpenRuns(), func(run engine.Run) bool { return run.State.Ended() || !related[run.GroupID] })
	var leftOut []string
	for _, node := range gathered.Missing {
		leftOut = append(leftOut, node.Name)
	}
	return groupStatus{all.Time, components, listed(runs[:min(len(runs), mostRunsInStatus)]), leftOut}, nil
}

// runState is where a processor or port keeps whether it runs, and nil for anything else.
func runState(component any) *string {
	switch c := component.(type) {
	case *flow.Processor:
		return &c.State
	case *flow.Port:
		return &c.State
	}
	return nil
}

func stateOf(snapshot *engine.Snapshot, id string) string {
	entry, _ := snapshot.Index.Lookup(id)
	state := entry.State()
	switch {
	case state == nil:
		return ""
	case *state != flow.Disabled && !snapshot.Valid(id):
		return invalid
	case *state == flow.Enabled && entry.Kind != flow.KindService:
		return stopped
	}
	return *state
}

func nodeStatus(all engine.Status, id string) componentStatus {
	n := all.Nodes[id]
	return componentStatus{
		State: stateOf(all.Snapshot, id), Tasks: n.Tasks, Streamed: n.Streamed, Trouble: n.Trouble, NextFiring: n.NextFiring.Round(time.Second),
		OnPrimary: all.Snapshot.OnPrimary(id), Recent: totalsOf(n.Recent), total: totalsOf(n.Total),
	}
}

func sumGroup(all engine.Status, group *flow.Group) (sum componentStatus) {
	tally := map[string]*int{flow.Running: &sum.Running, stopped: &sum.Stopped, invalid: &sum.Invalid, flow.Disabled: &sum.Disabled}
	for _, processor := range group.AllProcessors() {
		*tally[stateOf(all.Snapshot, processor.ID)]++
		sum.Tasks += all.Nodes[processor.ID].Tasks
	}
	for _, connection := range group.AllConnections() {
		c := all.Connections[connection.ID]
		sum.Queued, sum.QueuedBytes, sum.Held, sum.Full = sum.Queued+c.Queued, sum.QueuedBytes+c.QueuedBytes, sum.Held+c.Held, sum.Full || c.Full
	}
	through := func(pick func(engine.NodeStatus) engine.Totals) (t totals) {
		for _, port := range group.InputPorts {
			passed := pick(all.Nodes[port.ID])
			t.In, t.BytesIn = t.In+passed.In, t.BytesIn+passed.BytesIn
		}
		for _, port := range group.OutputPorts {
			passed := pick(all.Nodes[port.ID])
			t.Out, t.BytesOut = t.Out+passed.Out, t.BytesOut+passed.BytesOut
		}
		return t
	}
	sum.Recent = through(func(n engine.NodeStatus) engine.Totals { return n.Recent })
	sum.total = through(func(n engine.NodeStatus) engine.Totals { return n.Total })
	return sum
}

func (s *server) getHistory(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if _, found := s.engine.Snapshot().Index.Lookup(id); !found {
		return notFound("component", id)
	}
	var series [][]engine.Sample
	for _, part := range s.cluster.History(r.Context(), id) {
		series = append(series, part.Result[id])
	}
	samples := []object{}
	for _, sample := range gather.SumSamples(series...) {
		samples = append(samples, object{"start": sample.Start, "totals": totalsOf(sample.Totals), "queued": sample.Queued, "queuedBytes": sample.QueuedBytes})
	}
	return reply(w, object{"samples": samples})
}
