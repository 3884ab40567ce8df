package graph

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/testserver"
)

// loader writes a file of records, and returns what starts `millrace run` on it.
func (g *graph) loader(count int, query string) func() *testserver.Process {
	var lines []byte
	for i := range count {
		lines = fmt.Appendf(lines, `{"id":%d,"note":"order %[1]d, paid by card"}`+"\n", i)
	}
	return g.loaderOf(lines, query)
}

func (g *graph) loaderOf(lines []byte, query string) func() *testserver.Process {
	in, data := g.t.TempDir(), g.t.TempDir()
	must(g.t, os.WriteFile(filepath.Join(in, "records"), lines, 0o600))
	testserver.Binary(g.t)
	return func() *testserver.Process {
		return testserver.Run(g.t, "testdata/load.yaml", data, map[string]string{"in": in, "url": "bolt://" + address, "password": password, "query": g.spell(query)},
			"--timeout", "5m", "--blocked-after", "4m")
	}
}

func (g *graph) awaitNodes(count int) {
	testserver.Eventually(g.t, func() error {
		if g.rows(fmt.Sprintf("MATCH (n:LABEL) RETURN count(n) >= %d", count)) != "[true]" {
			time.Sleep(50 * time.Millisecond)
			return fmt.Errorf("there are not yet %d nodes", count)
		}
		return nil
	})
}

func TestKillsLoseNothingAndALoadGoesOnWhereItWas(t *testing.T) {
	const count = 60 * groupSize
	g := newGraph(t)
	g.rows("CREATE CONSTRAINT FOR (n:LABEL) REQUIRE n.id IS UNIQUE")
	start := g.loader(count, "MERGE (n:LABEL {id: $row.id}) SET n.times = coalesce(n.times, 0) + 1")
	p := start()
	if g.awaitNodes(10 * groupSize); !p.Kill() {
		t.Fatalf("the run ended before it was killed:\n%s", p.Output())
	}
	p = start()
	g.awaitNodes(20 * groupSize)
	if testserver.Do(t, "kill"); !p.Running() {
		t.Errorf("the run ended before the server was killed:\n%s", p.Output())
	}
	testserver.Do(t, "start")
	p.Succeed()
	g.want("MATCH (n:LABEL) RETURN count(n)", fmt.Sprintf("[%d]", count))
	g.want("MATCH (n:LABEL {id: 0}) RETURN n.times", "[1]")
	t.Log("records that ran twice:", g.rows("MATCH (n:LABEL) WHERE n.times > 1 RETURN count(n)"))
}

func BenchmarkLoad(b *testing.B) {
	for _, load := range []struct {
		way, ending string
		count       int
	}{{"together", "", 100}, {"together", "", 200_000}, {"one by one", " RETURN 1", 30_000}} {
		b.Run(fmt.Sprint(load.count, " ", load.way), func(b *testing.B) {
			for b.Loop() {
				g := newGraph(b)
				p := g.loader(load.count, "CREATE (n:LABEL) SET n = $row"+load.ending)()
				b.ReportMetric(float64(load.count)/p.Succeed().Seconds(), "records/s")
				b.ReportMetric(float64(p.PeakRSS())/1e6, "peak-MB")
				g.want("MATCH (n:LABEL) RETURN count(n)", fmt.Sprintf("[%d]", load.count))
			}
		})
	}
}

func BenchmarkQuery(b *testing.B) {
	for _, count := range []int{100, 500_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := newGraph(b).runner(ExecuteQuery, nil)
			for b.Loop() {
				r.Clear().Send(fmt.Sprintf("UNWIND range(1, %d) AS id RETURN id, 'order ' + id AS note", count))
				r.One(flowfile.Success).WantAttr("graph.rows.returned", fmt.Sprint(count))
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
