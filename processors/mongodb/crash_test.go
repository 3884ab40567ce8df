package mongodb

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace/millrace/internal/testserver"
)

// A load is `millrace run` of testdata/load.yaml.
type load struct {
	*collection
	in, data string
	sent     int64
}

func newLoad(t testing.TB) *load {
	l := &load{collection: newCollection(t), in: t.TempDir(), data: t.TempDir()}
	testserver.Binary(t)
	return l
}

// produce writes a file whose kind is "records" or "lines".
func (l *load) produce(kind string, count int) {
	var lines []byte
	for range count {
		l.sent++
		lines = fmt.Appendf(lines, `{"n":%d,"account":"account-%d","amount":%d.%02d,"note":"order %[1]d, paid by card"}`+"\n", l.sent, l.sent%977, l.sent%500, l.sent%100)
	}
	must(l.t, os.WriteFile(filepath.Join(l.in, fmt.Sprint(kind, l.sent)), lines, 0o600))
}

func (l *load) start(batch string) *testserver.Process {
	return testserver.Run(l.t, "testdata/load.yaml", l.data, map[string]string{"in": l.in, "uri": signedURI, "collection": l.Name(), "batch": batch},
		"--timeout", "3m", "--blocked-after", "2m")
}

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	const rounds = 16
	l, random, kills, outages := newLoad(t), rand.New(rand.NewPCG(1, 1)), 0, 0
	for round := range rounds {
		l.produce("records", 5000)
		l.produce("lines", 5000)
		before, p := l.count(), l.start("100")
		for p.Running() && l.count() == before {
			time.Sleep(time.Millisecond)
		}
		if round%8 == 4 {
			if testserver.Do(t, "kill"); p.Running() {
				outages++
			}
			testserver.Do(t, "start")
			p.Succeed()
			continue
		}
		if time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond); p.Kill() {
			kills++
		}
	}
	for range 2 { // the first run finishes the one that was killed, and the second takes the files that came after
		l.start("100").Succeed()
	}
	var distinct []int64
	must(t, l.Distinct(t.Context(), "n", bson.D{}).Decode(&distinct))
	t.Logf("%d kills, %d outages, %d documents", kills, outages, l.sent)
	if l.count() != l.sent || int64(len(distinct)) != l.sent || kills == 0 || outages == 0 {
		t.Errorf("%d documents are stored, and %d are distinct", l.count(), len(distinct))
	}
}

func report(b *testing.B, documents int, p *testserver.Process) {
	b.ReportMetric(float64(documents)/p.Succeed().Seconds(), "documents/s")
	b.ReportMetric(float64(p.PeakRSS())/1e6, "peak-MB")
}

func BenchmarkLoad(b *testing.B) {
	for _, size := range []struct {
		kind, batch string
		count       int
	}{{"records", "100", 100}, {"records", "100", 100_000}, {"records", "10000", 500_000}, {"lines", "100", 100_000}} {
		b.Run(fmt.Sprintf("%d %s in batches of %s", size.count, size.kind, size.batch), func(b *testing.B) {
			for b.Loop() {
				l := newLoad(b)
				l.produce(size.kind, size.count)
				if report(b, size.count, l.start(size.batch)); l.count() != l.sent {
					b.Fatalf("%d documents are stored", l.count())
				}
			}
		})
	}
}

func BenchmarkExport(b *testing.B) {
	for _, count := range []int{100, 500_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c := newCollection(b)
			c.fill(count)
			for b.Loop() {
				out := b.TempDir()
				report(b, count, testserver.Run(b, "testdata/export.yaml", b.TempDir(), map[string]string{"out": out, "uri": signedURI, "collection": c.Name()}))
				files, _ := filepath.Glob(filepath.Join(out, "*"))
				content, err := os.ReadFile(strings.Join(files, ""))
				if got := bytes.Count(content, []byte("paid by card")); got != count {
					b.Fatalf("%d documents were exported: %v", got, err)
				}
			}
		})
	}
}
