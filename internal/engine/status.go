package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/repository"
)

// Status is the whole flow at one moment, by component id. Nodes send it to each other without its zeros.
type Status struct {
	Snapshot    *Snapshot
	Time        time.Time
	Nodes       map[string]NodeStatus // processors, ports and funnels
	Connections map[string]ConnectionStatus
	Services    map[string]ServiceStatus
}

// NodeStatus is the state of a processor, port or funnel.
type NodeStatus struct {
	// Running says that it is valid and follows its schedule.
	Running bool `json:",omitzero"`
	// Tasks counts its transactions, and its start or stop, under way. Owed counts work that it has been asked for
	// and has not begun, such as a run's firing.
	Tasks, Owed int `json:",omitzero"`
	// Changing says that it is being started or stopped.
	Changing bool `json:",omitzero"`
	// Streamed is the content that those tasks have read and written so far.
	Streamed int64 `json:",omitzero"`
	// Trouble is why its last attempt failed.
	Trouble    string    `json:",omitzero"`
	NextFiring time.Time `json:",omitzero"`
	// Total counts since the engine opened, and Recent over StatusSpan.
	Total, Recent Totals           `json:",omitzero"`
	Counters      map[string]int64 `json:",omitzero"`
}

// ConnectionStatus is the state of a queue. In is what entered it, and Out what left.
type ConnectionStatus struct {
	// Queued includes FlowFiles that are being worked on, and the Held ones.
	Queued, Held int   `json:",omitzero"`
	QueuedBytes  int64 `json:",omitzero"`
	// Balancing counts those of them that are on their way to other nodes.
	Balancing      int    `json:",omitzero"`
	BalancingBytes int64  `json:",omitzero"`
	Full           bool   `json:",omitzero"`
	Total, Recent  Totals `json:",omitzero"`
	// Oldest is when the FlowFile at the front entered; it is zero when that is not known without reading the disk.
	Oldest time.Time `json:",omitzero"`
	// FullIn is how long it would take to reach back pressure at its recent growth; zero when it is full or not growing.
	FullIn time.Duration `json:",omitzero"`
}

// ServiceStatus is the state of a controller service.
type ServiceStatus struct {
	Started bool
	// Trouble is why it last failed to start.
	Trouble string
}

// Status reports on every component.
func (e *Engine) Status() Status {
	e.lock()
	defer e.unlock()
	now := time.Now()
	status := Status{
		Snapshot: e.snapshot, Time: now, Nodes: make(map[string]NodeStatus, len(e.nodes)),
		Connections: make(map[string]ConnectionStatus, len(e.edges)), Services: map[string]ServiceStatus{},
	}
	for id, n := range e.nodes {
		status.Nodes[id] = n.status(now)
	}
	for id, g := range e.edges {
		s := ConnectionStatus{
			Queued: g.queue.Len(), Held: g.held, QueuedBytes: g.queue.Bytes(), Full: g.room() == 0, Total: g.meter.total, Recent: g.meter.lately(now),
		}
		s.Balancing, s.BalancingBytes = g.abroad()
		s.Queued, s.QueuedBytes = s.Queued+s.Balancing, s.QueuedBytes+s.BalancingBytes
		s.FullIn = g.timeToFull(now)
		if front := g.queue.Front(); front != nil {
			s.Oldest = time.UnixMilli(front.Queued)
		}
		status.Connections[id] = s
	}
	for id, c := range e.snapshot.configs {
		if c.isService {
			s := ServiceStatus{Started: c.started.Load()}
			if trouble := c.trouble.Load(); trouble != nil {
				s.Trouble = *trouble
			}
			status.Services[id] = s
		}
	}
	return status
}

func (n *node) status(now time.Time) NodeStatus {
	s := NodeStatus{Running: n.running(), Tasks: len(n.active) + n.guests, Trouble: n.trouble, Total: n.meter.total, Recent: n.meter.lately(now)}
	for _, t := range n.active {
		s.Streamed += t.streamed.Load()
	}
	if s.Changing = n.changing; s.Changing {
		s.Tasks++
	}
	for _, f := range n.firings {
		if !f.active {
			s.Owed++
		}
	}
	if n.once || n.e.isQueued(n) {
		s.Owed++
	}
	if n.ticking && n.nextFire.After(now) {
		s.NextFiring = n.nextFire
	}
	if len(n.counters) > 0 {
		s.Counters = maps.Clone(n.counters)
	}
	return s
}

// History returns a component's work in each minute of the last day in which it did any, oldest first.
func (e *Engine) History(id string) []Sample {
	e.lock()
	defer e.unlock()
	if n := e.nodes[id]; n != nil {
		return slices.Clone(n.meter.history)
	}
	if g := e.edges[id]; g != nil {
		return slices.Clone(g.meter.history)
	}
	return nil
}

// ResetCounter sets one of a processor's counters to zero.
func (e *Engine) ResetCounter(id, name string) {
	e.lock()
	defer e.unlock()
	if n := e.nodes[id]; n != nil && n.counters[name] != 0 {
		n.counters[name] = 0
	}
}

// Terminate interrupts a processor's tasks, whose transactions roll back, and cancels the runs that still wait to
// fire it once or by its timer.
func (e *Engine) Terminate(id string) {
	e.lock()
	defer e.unlock()
	for _, r := range slices.Collect(maps.Values(e.runs)) {
		if !r.ended() && (r.Trigger == TriggerOnce || r.Trigger == TriggerTimer) && slices.Contains(r.Pending, id) {
			e.declare(r, Cancelled)
			e.interrupt(r)
		}
	}
	if n := e.nodes[id]; n != nil {
		n.interruptTasks(errStopping)
	}
}

// Provenance is the event log.
func (e *Engine) Provenance() *repository.Provenance { return e.repo.Provenance() }
