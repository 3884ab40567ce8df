package api

import (
	"bufio"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

// runTally counts verdicts since the server started.
type runTally struct {
	sync.Mutex
	verdicts map[verdict]tallied
	history  sync.Once
}

type verdict struct {
	groupID string
	state   engine.RunState
}

type tallied struct {
	count  int64
	latest time.Time
}

func (t *runTally) note(run *engine.Run, count int64) {
	t.Lock()
	defer t.Unlock()
	key := verdict{run.GroupID, run.State}
	if so := t.verdicts[key]; run.State.Ended() {
		if so.count += count; run.Ended.After(so.latest) {
			so.latest = run.Ended
		}
		t.verdicts[key] = so
	}
}

func (t *runTally) follow(e *engine.Engine) {
	t.verdicts = map[verdict]tallied{}
	notices, unsubscribe := e.Subscribe(engine.NoticeRun)
	go func() {
		defer unsubscribe()
		for {
			select {
			case notice := <-notices:
				t.note(notice.Run, 1)
			case <-e.Halted():
				return
			}
		}
	}()
}

// read also knows when the runs before the start ended, so that "no success for a day" survives a restart.
func (t *runTally) read(e *engine.Engine) map[verdict]tallied {
	t.history.Do(func() {
		_, _ = e.Runs("", 1, func(run *engine.Run) bool { t.note(run, 0); return false }) // the listing of runs reports damage
	})
	t.Lock()
	defer t.Unlock()
	return maps.Clone(t.verdicts)
}

// exposition writes Prometheus's text format. Its client library would add to the memory of every idle server.
type exposition struct {
	out   *bufio.Writer
	index *flow.Index
	name  string
}

func (x *exposition) family(name, help string) {
	kind := "gauge"
	if x.name = name; strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(x.out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample takes labels as names and values in turn.
func (x *exposition) sample(value float64, labels ...string) {
	pairs := make([]string, 0, len(labels)/2)
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	series := x.name
	if len(pairs) > 0 {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(x.out, series, strconv.FormatFloat(value, 'f', -1, 64))
}

func (x *exposition) title(id string) string {
	entry, _ := x.index.Lookup(id)
	return entry.Title()
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s *Server) sendMetrics(w http.ResponseWriter, _ *http.Request) error {
	status := s.engine.Status()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	x := &exposition{out: bufio.NewWriter(w), index: status.Snapshot.Index}
	x.processors(status)
	x.queues(status)
	x.runs(s.runs.read(s.engine), s.engine.OpenRuns())
	x.resources(s.engine)
	if s.engine.Clustered() {
		x.cluster(s.engine, status)
	}
	_ = x.out.Flush() // the caller has gone
	return nil
}

func (x *exposition) processors(status engine.Status) {
	family := func(name, help string, value func(id string, n engine.NodeStatus) float64) {
		x.family("millrace_processor_"+name, help)
		for group, p := range status.Snapshot.Doc.Root.AllProcessors() {
			x.sample(value(p.ID, status.Nodes[p.ID]), "id", p.ID, "name", p.Name, "group", group.Name)
		}
	}
	type node = engine.NodeStatus
	family("running", "Whether it follows its schedule.", func(_ string, n node) float64 { return oneIf(n.Running) })
	family("invalid", "Whether its settings keep it from running.", func(id string, _ node) float64 { return oneIf(!status.Snapshot.Valid(id)) })
	family("troubled", "Whether its last attempt failed.", func(_ string, n node) float64 { return oneIf(n.Trouble != "") })
	family("flowfiles_in_total", "FlowFiles taken.", func(_ string, n node) float64 { return float64(n.Total.In) })
	family("flowfiles_out_total", "FlowFiles sent.", func(_ string, n node) float64 { return float64(n.Total.Out) })
	family("flowfiles_failed_total", "FlowFiles that failed.", func(_ string, n node) float64 { return float64(n.Total.Failed) })
	family("in_bytes_total", "Size of the FlowFiles taken.", func(_ string, n node) float64 { return float64(n.Total.BytesIn) })
	family("out_bytes_total", "Size of the FlowFiles sent.", func(_ string, n node) float64 { return float64(n.Total.BytesOut) })
	family("busy_seconds_total", "Time in transactions.", func(_ string, n node) float64 { return n.Total.Busy.Seconds() })
	x.family("millrace_processor_counted_total", "A processor's own counters, such as rows read and written.")
	for group, p := range status.Snapshot.Doc.Root.AllProcessors() {
		for name, count := range status.Nodes[p.ID].Counters {
			x.sample(float64(count), "id", p.ID, "name", p.Name, "group", group.Name, "counter", name)
		}
	}
}

func (x *exposition) queues(status engine.Status) {
	family := func(name, help string, value func(engine.ConnectionStatus) float64) {
		x.family("millrace_queue_"+name, help)
		for group, c := range status.Snapshot.Doc.Root.AllConnections() {
			x.sample(value(status.Connections[c.ID]), "id", c.ID, "source", x.title(c.Source), "destination", x.title(c.Destination), "group", group.Name)
		}
	}
	family("flowfiles", "FlowFiles queued.", func(c engine.ConnectionStatus) float64 { return float64(c.Queued) })
	family("bytes", "Size of the FlowFiles queued.", func(c engine.ConnectionStatus) float64 { return float64(c.QueuedBytes) })
	family("full", "Whether back pressure applies.", func(c engine.ConnectionStatus) float64 { return oneIf(c.Full) })
}

func (x *exposition) runs(verdicts map[verdict]tallied, open []engine.Run) {
	maps.DeleteFunc(verdicts, func(v verdict, _ tallied) bool { return flow.Find[flow.Group](x.index, v.groupID) == nil })
	sample := func(v verdict, value float64) {
		x.sample(value, "id", v.groupID, "group", x.title(v.groupID), "state", string(v.state))
	}
	x.family("millrace_runs_total", "Runs that have ended since the server started.")
	for v, t := range verdicts {
		sample(v, float64(t.count))
	}
	x.family("millrace_last_run_timestamp_seconds", "When the latest run with this verdict ended.")
	for v, t := range verdicts {
		sample(v, float64(t.latest.Unix()))
	}
	unfinished := map[verdict]float64{}
	for _, run := range open {
		if !run.State.Ended() {
			unfinished[verdict{run.GroupID, run.State}]++
		}
	}
	x.family("millrace_unfinished_runs", "Runs that are queued, running or blocked.")
	for v, count := range unfinished {
		sample(v, count)
	}
}

func (x *exposition) resources(e *engine.Engine) {
	database, content, provenance := e.Repository().DiskUse()
	x.family("millrace_disk_used_bytes", "Size of the data directory.")
	x.sample(float64(database), "part", "database")
	x.sample(float64(content), "part", "content")
	x.sample(float64(provenance), "part", "provenance")
	free, _ := e.Repository().DiskSpace()
	x.family("millrace_disk_free_bytes", "Space left on the data directory's disk.")
	x.sample(float64(free))
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	x.family("go_memstats_heap_alloc_bytes", "Heap that is allocated.")
	x.sample(float64(heap[0].Value.Uint64()))
	x.family("go_goroutines", "Goroutines that exist.")
	x.sample(float64(runtime.NumGoroutine()))
}

// cluster is what this node sees. Like all metrics, it asks no other node.
func (x *exposition) cluster(e *engine.Engine, status engine.Status) {
	members, cutOff := e.Members()
	var present, primary, balancing float64
	for _, member := range members {
		present, primary = present+oneIf(member.Present), primary+oneIf(member.Self && member.Primary)
	}
	for _, queue := range status.Connections {
		balancing += float64(queue.Balancing)
	}
	gauge := func(name, help string, value float64) {
		x.family("millrace_cluster_"+name, help)
		x.sample(value)
	}
	gauge("connected", "Whether this node reaches NATS.", oneIf(cutOff == nil))
	gauge("primary", "Whether this node is the primary.", primary)
	gauge("nodes", "Nodes that belong to the cluster.", float64(len(members)))
	gauge("nodes_present", "Nodes that are present, with this one.", present)
	gauge("balancing_flowfiles", "FlowFiles on their way from this node to others.", balancing)
}
