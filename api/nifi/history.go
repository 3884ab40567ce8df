package nifi

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

type metric struct {
	field, label, formatter string
	value                   func(engine.Sample) int64
}

func metricsOf(k flow.Kind) []metric {
	metrics := []metric{
		{"inputCount", "FlowFiles In", "COUNT", func(s engine.Sample) int64 { return s.In }},
		{"inputBytes", "Bytes In", "DATA_SIZE", func(s engine.Sample) int64 { return s.BytesIn }},
		{"outputCount", "FlowFiles Out", "COUNT", func(s engine.Sample) int64 { return s.Out }},
		{"outputBytes", "Bytes Out", "DATA_SIZE", func(s engine.Sample) int64 { return s.BytesOut }},
	}
	if k != flow.KindProcessor {
		metrics = append(metrics,
			metric{"queuedCount", "Queued Count", "COUNT", func(s engine.Sample) int64 { return int64(s.Queued) }},
			metric{"queuedBytes", "Queued Bytes", "DATA_SIZE", func(s engine.Sample) int64 { return s.QueuedBytes }})
	}
	if k != flow.KindConnection {
		metrics = append(metrics,
			metric{"bytesRead", "Bytes Read", "DATA_SIZE", func(s engine.Sample) int64 { return s.Read }},
			metric{"bytesWritten", "Bytes Written", "DATA_SIZE", func(s engine.Sample) int64 { return s.Written }},
			metric{"taskCount", "Tasks", "COUNT", func(s engine.Sample) int64 { return s.Tasks }},
			metric{"taskMillis", "Total Task Duration", "DURATION", func(s engine.Sample) int64 { return s.Busy.Milliseconds() }})
	}
	return metrics
}

func (c *call) history(entry flow.Entry) (object, error) {
	ids, metrics := []string{entry.ID}, metricsOf(entry.Kind)
	if entry.Kind == flow.KindGroup {
		for member := range asGroup(entry).All() {
			ids = append(ids, member.ID)
		}
	}
	snapshots := func(series ...[]engine.Sample) lazy {
		return each(gather.SumSamples(series...), func(sample engine.Sample) object {
			values := object{}
			for _, m := range metrics {
				values[m.field] = m.value(sample)
			}
			return object{"timestamp": sample.Start.UnixMilli(), "statusMetrics": values}
		})
	}
	var all [][]engine.Sample
	var nodes []object
	for _, part := range c.cluster.History(c.r.Context(), ids...) {
		samples := part.Result[entry.ID]
		if entry.Kind == flow.KindGroup {
			samples = groupHistory(asGroup(entry), part.Result)
		}
		all, nodes = append(all, samples), append(nodes, nodeIdentity(part.Node).with(object{"statusSnapshots": snapshots(samples)}))
	}
	history := object{
		"generated":          time.Now().Format(timeLayout),
		"componentDetails":   object{"Id": entry.ID, "Group Id": parentID(entry), "Name": entry.Title()},
		"fieldDescriptors":   each(metrics, func(m metric) object { return object{"field": m.field, "label": m.label, "formatter": m.formatter} }),
		"aggregateSnapshots": snapshots(all...),
	}
	if c.engine.Clustered() {
		history["nodeSnapshots"] = nodes
	}
	return object{"canRead": true, "statusHistory": history}, nil
}

// groupHistory sums the minutes of all in a group.
func groupHistory(g *flow.Group, histories gather.Histories) []engine.Sample {
	var series [][]engine.Sample
	for entry := range g.All() {
		var shares []engine.Sample
		for _, sample := range histories[entry.ID] {
			share := engine.Sample{Start: sample.Start}
			switch {
			case entry.Kind == flow.KindConnection:
				share.Queued, share.QueuedBytes = sample.Queued, sample.QueuedBytes
			case entry.Kind == flow.KindProcessor:
				share.Totals = engine.Totals{Read: sample.Read, Written: sample.Written, Tasks: sample.Tasks, Busy: sample.Busy}
			case entry.Kind == flow.KindInputPort && entry.Parent == g:
				share.Totals = engine.Totals{In: sample.In, BytesIn: sample.BytesIn}
			case entry.Kind == flow.KindOutputPort && entry.Parent == g:
				share.Totals = engine.Totals{Out: sample.Out, BytesOut: sample.BytesOut}
			}
			shares = append(shares, share)
		}
		series = append(series, shares)
	}
	return gather.SumSamples(series...)
}
