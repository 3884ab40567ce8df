package kafka

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/testserver"
)

// sideBySide times Millrace and a yardstick in turn, after a pass that warms the broker, and reports their rates.
func sideBySide(b *testing.B, count int, yardstick string, ours, theirs func() time.Duration) {
	var ourTime, theirTime time.Duration
	for theirs(); b.Loop(); {
		ourTime += ours()
		theirTime += theirs()
	}
	b.ReportMetric(float64(ourTime.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(count*b.N)/ourTime.Seconds(), "messages/s")
	b.ReportMetric(float64(count*b.N)/theirTime.Seconds(), yardstick+"-messages/s")
	b.ReportMetric(theirTime.Seconds()/ourTime.Seconds(), "x-"+yardstick)
}

// BenchmarkToPostgres needs kcat, jq and psql. kcat waits 1 ms, not its usual 500, to learn that a partition has ended.
func BenchmarkToPostgres(b *testing.B) {
	for _, count := range []int{1000, 500_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			l := newLoad(b)
			for l.sent < count {
				l.produce(min(count, 100_000))
			}
			checked := func(p *testserver.Process) time.Duration {
				elapsed := p.Succeed()
				l.wantEveryRowOnce()
				l.db.Exec("TRUNCATE events")
				return elapsed
			}
			var peak int64
			sideBySide(b, count, "pipe", func() time.Duration {
				p := l.run(b.TempDir(), props{"group": rand.Text()})
				peak = p.PeakRSS()
				return checked(p)
			}, func() time.Duration {
				return checked(testserver.Start(b, "bash", "-o", "pipefail", "-c",
					`kcat -C -b "$0" -t "$1" -e -q -X fetch.wait.max.ms=1 -X queued.min.messages=10000000 |
					jq -r '[.id, .account, .kind, .amount, .note] | @tsv' | psql -q "$2" -c 'COPY events FROM STDIN'`,
					plainBroker, l.name, fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", l.db.User, l.db.Password, l.db.Address, l.db.Name)))
			})
			b.ReportMetric(float64(peak>>20), "MB-peak")
		})
	}
}

// BenchmarkPublish needs kcat, which sends lines without a transaction.
func BenchmarkPublish(b *testing.B) {
	for _, count := range []int{1000, 300_000} {
		for _, form := range []string{"lines", "records"} {
			b.Run(fmt.Sprint(form, "/", count), func(b *testing.B) {
				testserver.Need(b)
				directory, events := b.TempDir(), make([][]byte, count)
				for i := range events {
					events[i] = event(i)
				}
				file := filepath.Join(directory, form)
				must(b, os.WriteFile(file, bytes.Join(events, []byte("\n")), 0o600))
				slices.SortFunc(events, bytes.Compare)
				checked := func(start func(topic string) *testserver.Process) time.Duration {
					topic := newTopic(b, loadPartitions)
					elapsed := start(topic.name).Succeed()
					for i, got := range slices.Sorted(slices.Values(values(topic.get(count)))) {
						if got != string(events[i]) {
							b.Fatalf("got %s, want %s", got, events[i])
						}
					}
					return elapsed
				}
				sideBySide(b, count, "kcat", func() time.Duration {
					return checked(func(topic string) *testserver.Process {
						return testserver.Run(b, "testdata/from-file.yaml", b.TempDir(), props{"brokers": plainBroker, "topic": topic, "directory": directory})
					})
				}, func() time.Duration {
					return checked(func(topic string) *testserver.Process {
						return testserver.Start(b, "kcat", "-P", "-b", plainBroker, "-t", topic, "-X", "enable.idempotence=true", "-l", file)
					})
				})
			})
		}
	}
}
