package gather

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

func TestSumSamplesKeepsTheDepthOfIdleQueues(t *testing.T) {
	const minutes = 12
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var depth, taken [minutes]int
		series := make([][]engine.Sample, random.IntN(4))
		for i := range series {
			queued := 0
			for minute := range minutes {
				if random.IntN(3) == 0 {
					queued = random.IntN(100)
					series[i] = append(series[i], engine.Sample{Start: time.Unix(int64(60*minute), 0), Totals: engine.Totals{In: 1}, Queued: queued})
					taken[minute]++
				}
				depth[minute] += queued
			}
		}
		for _, sum := range SumSamples(series...) {
			minute := sum.Start.Unix() / 60
			if sum.Queued != depth[minute] || int(sum.In) != taken[minute] {
				t.Fatalf("minute %d of %v: got %+v", minute, series, sum)
			}
			taken[minute] = 0
		}
		if taken != [minutes]int{} {
			t.Fatalf("minutes of %v are missing", series)
		}
	}
}
