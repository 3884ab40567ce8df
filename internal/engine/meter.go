package engine

import (
	"slices"
	"time"
)

// Totals counts the work of a processor, or the traffic of a connection.
type Totals struct {
	In, BytesIn   int64         `json:",omitzero"`
	Out, BytesOut int64         `json:",omitzero"`
	Failed        int64         `json:",omitzero"`
	Read, Written int64         `json:",omitzero"`
	Tasks         int64         `json:",omitzero"`
	Busy          time.Duration `json:",omitzero"`
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.In, t.BytesIn = t.In+other.In, t.BytesIn+other.BytesIn
	t.Out, t.BytesOut = t.Out+other.Out, t.BytesOut+other.BytesOut
	t.Read, t.Written = t.Read+other.Read, t.Written+other.Written
	t.Failed, t.Tasks, t.Busy = t.Failed+other.Failed, t.Tasks+other.Tasks, t.Busy+other.Busy
}

// Sample is the totals of one interval in which something happened, with a connection's depth at its end.
type Sample struct {
	Start time.Time
	Totals
	Queued      int
	QueuedBytes int64
}

// The spans over which work is counted. Status is NiFi's five minutes.
const (
	StatusSpan    = 5 * time.Minute
	statusStep    = 10 * time.Second
	HistoryStep   = time.Minute
	historyLength = 24 * time.Hour
)

// meter is written as work commits, so that an idle engine samples nothing.
type meter struct {
	total           Totals
	recent, history []Sample
}

func (m *meter) add(now time.Time, totals Totals, g *edge) {
	m.total.Add(totals)
	m.recent = addSample(m.recent, now, statusStep, StatusSpan, totals, g)
	m.history = addSample(m.history, now, HistoryStep, historyLength, totals, g)
}

func addSample(samples []Sample, now time.Time, step, span time.Duration, totals Totals, g *edge) []Sample {
	if len(samples) == 0 || now.Sub(samples[len(samples)-1].Start) >= step {
		samples = slices.DeleteFunc(samples, func(s Sample) bool { return now.Sub(s.Start) > span })
		samples = append(samples, Sample{Start: now.Truncate(step)})
	}
	last := &samples[len(samples)-1]
	if last.Add(totals); g != nil {
		last.Queued, last.QueuedBytes = g.queue.Len(), g.queue.Bytes()
	}
	return samples
}

func (m *meter) lately(now time.Time) (totals Totals) {
	for _, sample := range m.recent {
		if now.Sub(sample.Start) <= StatusSpan {
			totals.Add(sample.Totals)
		}
	}
	return totals
}

// timeToFull extends the queue's growth over the last minute to the nearer of its limits.
func (g *edge) timeToFull(now time.Time) (soonest time.Duration) {
	const span, horizon = time.Minute, 365 * 24 * time.Hour
	recent := g.meter.recent
	first := slices.IndexFunc(recent, func(s Sample) bool { return now.Sub(s.Start) <= span })
	// One sample is a burst, not a trend.
	if first < 0 || first == len(recent)-1 || g.room() == 0 {
		return 0
	}
	var totals Totals
	for _, sample := range recent[first:] {
		totals.Add(sample.Totals)
	}
	extend := func(limit, level, growth int64) {
		left := float64(limit-level) / float64(growth) * float64(now.Sub(recent[first].Start))
		if limit > 0 && growth > 0 && left < float64(horizon) && (soonest == 0 || time.Duration(left) < soonest) {
			soonest = time.Duration(left)
		}
	}
	extend(int64(g.maxCount), int64(g.queue.Len()-g.held), totals.In-totals.Out-int64(g.held))
	extend(g.maxBytes, g.queue.Bytes()-g.heldBytes, totals.BytesIn-totals.BytesOut-g.heldBytes)
	return soonest
}

// edgeTotals sums one commit's traffic for the few edges that it touches.
type edgeTotals struct {
	now    time.Time
	edges  []*edge
	totals []Totals
}

func (e *edgeTotals) of(g *edge) *Totals {
	at := slices.Index(e.edges, g)
	if at < 0 {
		at, e.edges, e.totals = len(e.edges), append(e.edges, g), append(e.totals, Totals{})
	}
	return &e.totals[at]
}

func (e *edgeTotals) flush() {
	for i, g := range e.edges {
		g.meter.add(e.now, e.totals[i], g)
	}
}
