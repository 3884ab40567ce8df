package engine

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
)

var clusterSeeds = flag.Uint64("cluster-seeds", 3, "how many sequences of faults a cluster goes through")

// A cursor on the primary feeds a state that all nodes share, a balanced cycle with short queues, and partitions.
func TestEachValueArrivesOnceThroughRandomFaults(t *testing.T) {
	for seed := range *clusterSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const faults, perFault = 8, 30
			var limit atomic.Int64
			fuses := map[*rig]*atomic.Int64{} // how many more disk operations a node has
			c := newTrio(t, func(r *rig) {
				r.options.BlockedAfter = time.Hour
				fuse := new(atomic.Int64)
				fuses[r], r.fault = fuse, func(string) error {
					if fuse.Add(-1) == 0 {
						r.crashed.Store(true)
						return errors.New("crashed")
					}
					return nil
				}
				if end := func() int { return int(limit.Load()) }; seed%3 == 2 {
					defineListeningCursor(r, end)
				} else {
					defineCursor(r, end, seed%3 == 1)
				}
				defineTally(r)
				r.each("Lap", func(_ txn, f ff) (route, error) {
					if f.Set("laps", f.Get("laps")+"."); len(f.Get("laps")) < 3 {
						return failure, nil
					}
					return success, nil
				})
			}, "src Cursor, schedulingPeriod: 5 ms, yieldDuration: 5 ms, "+started+", "+onPrimary, "tally Tally, yieldDuration: 5 ms, "+started,
				"lap Lap, penaltyDuration: 0 ms, "+started, "back Pass, "+started, "sink Sink", "src>tally, "+inTurn, "tally>lap",
				"lap>back failure, backPressureObjectThreshold: 20, "+inTurn, "back>lap, backPressureObjectThreshold: 20, "+inTurn,
				"lap>sink, loadBalanceStrategy: PARTITION_BY_ATTRIBUTE, partitioningAttribute: n")
			random := rand.New(rand.NewPCG(seed, 0))
			for range faults {
				limit.Add(perFault)
				c.strike(random, fuses)
			}
			for _, r := range c.nodes {
				r.persist(func() error { return r.SetStanding(t.Context(), r.NodeID(), Active, false) })
			}
			a := c.nodes[0]
			a.setState("sink", flow.Running)
			a.until("all arrive", func() bool { return len(c.seen()) >= faults*perFault })
			a.setState("src", flow.Enabled)
			c.untilNoRunIsOpen()
			c.wantEachOnce(faults * perFault)
			for _, r := range c.nodes {
				r.until("each was counted once", func() bool { state, _ := r.State("tally"); return state["count"] == strconv.Itoa(faults*perFault) })
				bad, err := r.Runs("", 1, func(run *Run) bool { return run.State != Succeeded })
				if r.must(err); len(bad) > 0 {
					t.Errorf("a run is %s: %s", bad[0].State, bad[0].Reason)
				}
			}
		})
	}
}

func defineListeningCursor(r *rig, limit func() int) {
	r.define("Cursor", custom{Listen: func(ctx context.Context, _ *plain, host flowfile.Host) error {
		for cluster.Pause(ctx, 5*time.Millisecond) {
			_ = host.Transact(ctx, func(tx txn) error { advanceCursor(tx, limit()); return nil }) // the next starts where this did
		}
		return nil
	}})
}

func defineTally(r *rig) {
	r.define("Tally", custom{ClusterState: true, Batch: func(_ context.Context, _ *plain, tx txn) error {
		files := tx.Take(100)
		stored, _ := tx.State().Get("count")
		count, _ := strconv.Atoi(stored)
		tx.State().Set("count", strconv.Itoa(count+len(files)))
		for _, f := range files {
			tx.Send(f, success)
		}
		return nil
	}})
}

func (r *rig) persist(try func() error) {
	r.t.Helper()
	r.until("a request goes through", func() bool { return try() == nil })
}

// strike does one thing to one node. A request may fail, since the cluster is still recovering from the last.
func (c *trio) strike(random *rand.Rand, fuses map[*rig]*atomic.Int64) {
	r, ctx := c.nodes[random.IntN(3)], c.t.Context()
	pause := time.Duration(random.IntN(300)) * time.Millisecond
	switch random.IntN(8) {
	case 0:
		c.cut(r)
		time.Sleep(pause)
		c.mend()
	case 1:
		_ = r.SetStanding(ctx, r.NodeID(), []Standing{Withdrawn, Offloading}[random.IntN(2)], false)
		time.Sleep(pause)
	case 2:
		_ = r.SetStanding(ctx, r.NodeID(), Active, false)
		_, _ = r.Edit(ctx, Edit{}, func(doc *flow.Document) error { doc.Root.Name += "."; return nil })
	case 3:
		r.stop()
		time.Sleep(pause)
		r.resume()
	default:
		fuses[r].Store(1 + random.Int64N(40))
		select {
		case <-r.Halted():
		case <-time.After(2 * pause):
		}
		fuses[r].Store(0)
		r.crash()
	}
}
