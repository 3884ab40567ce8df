package drill

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/internal/testserver"
)

func (n *node) timeRun() time.Duration {
	began := time.Now()
	n.awaitRun(n.startRun(), millrace.Succeeded, "")
	return time.Since(began)
}

func medianRun(n *node) float64 {
	times := []time.Duration{n.timeRun(), n.timeRun(), n.timeRun()}
	slices.Sort(times)
	return times[1].Seconds()
}

func startLone(b *testing.B, flow string, parameters ...string) *node {
	c := &cluster{t: b, arguments: flowArguments(flow, parameters...)}
	c.startNodes("lone")
	return c.nodes[0]
}

func startDirect(b *testing.B, flow string, parameters ...string) *cluster {
	c := newCluster(b, "", flowArguments(flow, parameters...)...)
	c.direct = true
	c.startNodes("a", "b", "c")
	return c
}

// BenchmarkWaiting gives each node four requests at a time to a server that takes 50 ms.
func BenchmarkWaiting(b *testing.B) {
	const count = 1200
	s := newSite(b, 50*time.Millisecond)
	parameters := []string{s.url, "count=" + strconv.Itoa(count)}
	three := medianRun(startDirect(b, "waiting", parameters...).primary())
	one := medianRun(startLone(b, "waiting", parameters...))
	if got := len(s.seen()); got != 6*count {
		b.Fatalf("%d requests were made, and not %d", got, 6*count)
	}
	b.ReportMetric(count/one, "one-node/s")
	b.ReportMetric(count/three, "three-nodes/s")
	b.ReportMetric(one/three, "times")
}

// BenchmarkConnection runs one flow with a local connection and with one that sends everything to another node.
func BenchmarkConnection(b *testing.B) {
	for _, load := range []struct{ count, size int }{{500_000, 100}, {100_000, 10_000}, {1, 1_000_000_000}} {
		b.Run(fmt.Sprintf("%dx%dB", load.count, load.size), func(b *testing.B) {
			c := newCluster(b, "")
			c.direct = true
			measure := connectionTimer(c, load.count, load.size)
			local, balanced := measure("DO_NOT_LOAD_BALANCE"), measure("SINGLE_NODE")
			var natsTime time.Duration
			for _, s := range c.nats {
				s.Kill()
				natsTime += s.ProcessState.UserTime() + s.ProcessState.SystemTime()
			}
			const balancedRuns = 4
			b.ReportMetric(natsTime.Seconds()/balancedRuns, "NATS-cpu-s")
			b.ReportMetric(local, "local-s")
			b.ReportMetric(balanced, "balanced-s")
			b.ReportMetric((balanced-local)/float64(load.count)*1e6, "extra-µs/FlowFile")
			b.ReportMetric((balanced-local)/float64(load.count*load.size)*1e9, "extra-ns/B")
			b.ReportMetric(float64(max(testserver.PeakRSS(c.nodes[0].Process.Process.Pid), testserver.PeakRSS(c.nodes[1].Process.Process.Pid))>>20), "peak-MB")
		})
	}
}

// connectionTimer starts two nodes, of which the second is primary, since a single node means the first.
func connectionTimer(c *cluster, count, size int) func(strategy string) float64 {
	template, err := os.ReadFile("testdata/connection.yaml")
	check(c.t, err)
	flow := filepath.Join(c.t.TempDir(), "flow.yaml")
	batch := max(min(count, 10_000_000/size, 10_000), 1)
	c.arguments = []string{flow, "--param", fmt.Sprint("batch=", batch), "--param", fmt.Sprint("size=", size, " B"), "--param", fmt.Sprint("copies=", count/batch-1)}
	return func(strategy string) float64 {
		check(c.t, os.WriteFile(flow, bytes.Replace(template, []byte("DO_NOT_LOAD_BALANCE"), []byte(strategy), 1), 0o600))
		if c.nodes == nil {
			c.startNodes("a")
			c.startNodes("b")
		}
		for c.nodes[0].Kill(); !c.nodes[1].isPrimary(); {
			time.Sleep(100 * time.Millisecond)
		}
		c.nodes[0].start()
		time.Sleep(time.Second)
		seconds := medianRun(c.nodes[1])
		run := c.nodes[1].awaitRun(c.nodes[1].startRun(), millrace.Succeeded, "")
		if last := run.Steps[len(run.Steps)-1]; last.In != int64(count) || len(run.Nodes) != map[bool]int{false: 1, true: 2}[strategy == "SINGLE_NODE"] {
			c.t.Fatalf("%+v arrived on %+v", last, run.Nodes)
		}
		return seconds
	}
}
