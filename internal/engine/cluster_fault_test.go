package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
)

// copyOfDirectory returns options for a copy of a stopped node's data directory.
func (r *rig) copyOfDirectory() Options {
	options := r.options
	options.Repository.Dir = r.t.TempDir()
	r.must(os.CopyFS(options.Repository.Dir, os.DirFS(r.options.Repository.Dir)))
	return options
}

func (r *rig) wantRefusal(options Options, reason string) {
	r.t.Helper()
	options.Registry = NewRegistry(r.components...)
	e, err := Open(options)
	if err == nil {
		_ = e.Close(expired()) // the test has failed
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		r.t.Fatalf("want a refusal with %q, got %v", reason, err)
	}
}

func (r *rig) leads() bool { r.lock(); defer r.unlock(); return r.cluster.leads() }

func (r *rig) standingOf(other *rig) Standing {
	r.lock()
	defer r.unlock()
	return r.cluster.member(other.NodeID()).Standing
}

// untilSpread waits until the nodes that have a part in a run are known to have so many of its FlowFiles.
func (r *rig) untilSpread(id string, counts ...int) {
	r.t.Helper()
	r.until(fmt.Sprint("the FlowFiles are spread as ", counts), func() bool {
		run, _ := r.Run(id)
		return slices.EqualFunc(run.Nodes, counts, func(n RunNode, count int) bool { return n.InMotion == count })
	})
}

func (r *rig) offload(other *rig) {
	r.t.Helper()
	r.must(r.SetStanding(r.t.Context(), other.NodeID(), Offloading, false))
	r.until("it is offloaded", func() bool { return r.standingOf(other) == Offloaded })
}

func (c *trio) stream() jetstream.Stream {
	r := c.nodes[0]
	conn, err := nats.Connect(c.url("test"))
	r.must(err)
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	r.must(err)
	stream, err := js.Stream(c.t.Context(), "MILLRACE_"+cluster.DefaultName)
	r.must(err)
	return stream
}

// expireReports deletes the entries that NATS would in time.
func (c *trio) expireReports() {
	stream := c.stream()
	for seq := range stream.CachedInfo().State.LastSeq {
		if message, err := stream.GetMsg(c.t.Context(), seq+1); err == nil && message.Header.Get(jetstream.MsgTTLHeader) != "" {
			_ = stream.DeleteMsg(c.t.Context(), seq+1) // a later one may have replaced it
		}
	}
}

// gate holds up a processor until it is opened.
type gate chan struct{}

func (g gate) pass(ctx context.Context) error {
	select {
	case <-g:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func TestARefusedCopyLeavesTheOriginalAlone(t *testing.T) {
	c := newTrio(t, nil, source(30), "sink Sink", "src>sink")
	a := c.nodes[0]
	c.nodes[1].stop()
	c.nodes[2].stop()
	id := a.start()
	a.until("they are queued", func() bool { return a.queued("src>sink") == 30 })
	a.stop()
	copied := a.copyOfDirectory()
	a.resume()
	a.until("it is primary", a.leads)
	a.wantRefusal(copied, "another process")
	if lease, err := a.cluster.link.Get(t.Context(), "lease"); err != nil || string(lease.Value) != a.NodeID() {
		t.Errorf("the lease is with %q: %v", lease.Value, err)
	}
	a.setState("sink", flow.Running)
	a.wait(id, Succeeded, "")
}

func TestAnOlderCopyOfADataDirectoryIsRefused(t *testing.T) {
	c := newTrio(t, nil, source(30), "sink Sink", "src>sink, "+inTurn)
	a, b := c.nodes[0], c.nodes[1]
	id := a.start()
	b.until("its share arrives", func() bool { return b.queued("src>sink") == 10 })
	b.stop()
	older := b.copyOfDirectory()
	b.resume()
	a.setState("sink", flow.Running)
	a.wait(id, Succeeded, "")
	b.stop()
	b.wantRefusal(older, "older copy")
	b.wantRefusal(older, "older copy")
	b.resume()
	c.wantEachOnce(30)
}

func TestANewcomerKeepsItsCursorToItself(t *testing.T) {
	c := newTrio(t, func(r *rig) { defineCursor(r, endless, false) }, "src Cursor, "+onPrimary, "sink Sink, "+started, "src>sink")
	late := c.newNode("d")
	defineCursor(late, endless, false)
	joining := late.options
	late.options.Cluster = nil
	late.load(Scheduled, "src Cursor", "sink Sink, "+started, "src>sink")
	late.succeed()
	late.stop()
	late.wantRefusal(joining, `the state of "src"`)
}

func TestARemovalDoesNotFailARunThatANodeSleptThrough(t *testing.T) {
	c := newTrio(t, nil, source(30), "sink Sink", "src>sink, "+inTurn)
	a, b, sleeper := c.nodes[0], c.nodes[1], c.nodes[2]
	a.must(a.SetStanding(t.Context(), sleeper.NodeID(), Withdrawn, false))
	id := a.start()
	sleeper.untilSpread(id, 15, 15)
	sleeper.stop()
	a.offload(b)
	a.must(a.SetStanding(t.Context(), b.NodeID(), Removed, false))
	a.setState("sink", flow.Running)
	sleeper.resume()
	sleeper.wait(id, Succeeded, "")
	c.wantEachOnce(30)
}

func TestARunEndsOnANodeThatWasAwayLongerThanReportsLast(t *testing.T) {
	for _, forgotten := range []bool{false, true} {
		t.Run(fmt.Sprint("forgotten ", forgotten), func(t *testing.T) {
			g := make(gate)
			c := newTrio(t, func(r *rig) {
				r.define("Gated", custom{Each: func(ctx context.Context, _ *plain, _ txn, _ ff) (route, error) {
					if r.options.Cluster.NodeName == "a" {
						return success, nil
					}
					return success, g.pass(ctx)
				}})
			}, source(3), "wait Gated, "+started, "src>wait, "+inTurn)
			a := c.nodes[0]
			id := a.start()
			a.untilSpread(id, 0, 1, 1)
			a.stop()
			close(g)
			for _, r := range c.nodes[1:] {
				r.wait(id, Succeeded, "")
				r.untilNoRunIsOpen()
			}
			if c.expireReports(); forgotten {
				for _, r := range c.nodes[1:] {
					number, _ := r.repo.ParseUUID(id)
					r.must(r.Store(t.Context(), nil))
					r.must(r.Store(t.Context(), map[string][]byte{runPrefix + hexID(number): nil}))
				}
			}
			a.resume()
			a.wait(id, Succeeded, "")
			c.untilNoRunIsOpen()
		})
	}
}

// overlapMeter has a source and a sink that notice a run which fires before the last one's FlowFile has arrived.
type overlapMeter struct{ inFlight, overlaps, fired atomic.Int32 }

func (m *overlapMeter) define(r *rig, g gate) {
	r.define("Enter", custom{Source: func(_ context.Context, _ *plain, tx txn) error {
		if m.inFlight.Add(1) > 1 {
			m.overlaps.Add(1)
		}
		tx.Send(numbered(tx, int(m.fired.Add(1))), success)
		return nil
	}})
	r.define("Leave", custom{Each: func(ctx context.Context, _ *plain, _ txn, _ ff) (route, error) {
		err := g.pass(ctx)
		time.Sleep(100 * time.Millisecond)
		m.inFlight.Add(-1)
		return success, err
	}})
}

func TestRunsThatAreQueuedOnSeveralNodesTakeTurns(t *testing.T) {
	var m overlapMeter
	g := make(gate)
	c := newTrio(t, func(r *rig) { m.define(r, g) }, "src Enter, "+onPrimary, "sink Leave, "+started, "src>sink, "+inTurn)
	a, b := c.nodes[0], c.nodes[1]
	ids := []string{a.start(), a.start()}
	b.must(b.SetStanding(t.Context(), a.NodeID(), Withdrawn, false))
	b.until("another node is primary", func() bool { return b.leads() || c.nodes[2].leads() })
	ids = append(ids, b.start())
	for _, r := range c.nodes {
		id, err := r.RunOnce("src")
		r.must(err)
		ids = append(ids, id)
	}
	close(g)
	for _, id := range ids {
		b.until("the run is known", func() bool { return b.stateOf(id) != "" })
		b.wait(id, Succeeded, "")
	}
	if m.overlaps.Load() > 0 || m.fired.Load() != 6 {
		t.Errorf("6 runs fired %d times, and %d overlapped", m.fired.Load(), m.overlaps.Load())
	}
}

func TestAKeyStartsOneRunThoughItsPrimaryIsCutOff(t *testing.T) {
	c := newTrio(t, nil, source(1), "sink Sink, "+started, "src>sink")
	a, b := c.nodes[0], c.nodes[1]
	c.cut(a)
	request := RunRequest{Key: "night"}
	if _, err := a.StartRun(t.Context(), request); err != nil && !errors.Is(err, ErrUnreachable) {
		t.Fatal(err)
	}
	b.until("another node is primary", func() bool { return b.leads() || c.nodes[2].leads() })
	run, err := b.StartRun(t.Context(), request)
	b.must(err)
	b.wait(run.ID, Succeeded, "")
	c.mend()
	a.until("it hears of the run", func() bool { return a.stateOf(run.ID) == Succeeded })
	c.untilNoRunIsOpen()
	c.wantEachOnce(1)
	for _, r := range c.nodes {
		if again, err := r.startRunHere(t.Context(), request); again.ID != run.ID {
			t.Errorf("the key now gives the run %s: %v", again.ID, err)
		}
	}
}

func TestABlockedRunFailsThoughItsFirstNodeIsGone(t *testing.T) {
	c := newTrio(t, func(r *rig) { r.options.BlockedAfter = 2 * time.Second }, source(3), "sink Sink", "src>sink, "+inTurn)
	a, b := c.nodes[0], c.nodes[1]
	id := a.start()
	b.offload(a)
	b.must(b.SetStanding(t.Context(), a.NodeID(), Removed, false))
	b.wait(id, Failed, `"sink" is stopped`)
}

func TestAnInvitationWaitsForItsFlow(t *testing.T) {
	c := newTrio(t, nil, "sink Sink, "+started, "old Numbers", "old>sink")
	a, slow := c.nodes[0], c.nodes[2]
	slow.editLock.Lock()
	a.must(a.replace(Edit{DiscardFlowFiles: true}, "sink Sink, "+started, "old Numbers, scheduledState: DISABLED", "old>sink", "src Numbers", "src>sink"))
	id := a.start()
	slow.until("it hears of the run", func() bool { return slow.stateOf(id) != "" && slow.stateOf(id) != Queued })
	slow.editLock.Unlock()
	a.wait(id, Succeeded, "")
	slow.wantSeen("0")
}

func TestAFailureOfAnyLengthIsReported(t *testing.T) {
	var reason strings.Builder
	for reason.Len() < 2<<20 {
		reason.WriteString(rand.Text())
	}
	c := newTrio(t, func(r *rig) {
		r.each("Wordy", func(txn, ff) (route, error) { return flowfile.Failure.Because(reason.String()), nil })
	}, source(3), "sink Wordy, "+started, "src>sink, "+inTurn)
	id := c.nodes[0].start()
	for _, r := range c.nodes {
		r.until("the run fails", func() bool { return r.stateOf(id) == Failed })
	}
	c.untilNoRunIsOpen()
}

func TestOffloadingADeadEndLeavesNoRunOpen(t *testing.T) {
	lines := []string{"src Numbers", "fail Fail, " + started, "src>fail"}
	for i := range 12 { // queues are offloaded in no particular order
		lines = append(lines, fmt.Sprintf("end%d funnel", i), fmt.Sprintf("src>end%d", i))
	}
	c := newTrio(t, nil, lines...)
	a := c.nodes[0]
	a.wait(a.start(), Failed, "")
	c.untilNoRunIsOpen()
	a.offload(c.nodes[1])
	c.untilNoRunIsOpen()
}

const everySecond = "schedulingStrategy: CRON_DRIVEN, schedulingPeriod: '* * * * * *', " + started

func TestACronSourceThatIsRemovedAndAddedAgainFires(t *testing.T) {
	lines := []string{source(1) + ", " + everySecond, "sink Sink, " + started, "src>sink"}
	c := newTrio(t, nil, lines...)
	a := c.nodes[0]
	fires := func() { before := len(a.seen()); a.until("it fires", func() bool { return len(a.seen()) > before }) }
	a.setState("src", flow.Enabled)
	a.setState("src", flow.Running)
	fires()
	a.must(a.replace(Edit{DiscardFlowFiles: true}, "other Numbers"))
	a.must(a.replace(Edit{}, lines...))
	fires()
}

func TestACronSourceFollowsAScheduleInAParameter(t *testing.T) {
	c := newTrio(t, nil, "src Numbers")
	a := c.nodes[0]
	schedule := func(value string) {
		a.replaceWith("when", value, source(1)+", schedulingStrategy: CRON_DRIVEN, schedulingPeriod: '#{when}', "+started, "sink Sink, "+started, "src>sink")
	}
	schedule("0 0 0 1 1 *")
	a.until("its place is shared", func() bool { a.lock(); defer a.unlock(); return a.cluster.entries[sharedCronKey+"src"].Seq != 0 })
	schedule("* * * * * *")
	a.until("it fires", func() bool { return len(a.seen()) > 0 })
}

func TestAFiringBetweenTwoPrimariesIsMadeAfterAnEdit(t *testing.T) {
	c := newTrio(t, nil, "src Numbers")
	a, b := c.nodes[0], c.nodes[1]
	due := time.Now().Add(4 * time.Second)
	once := fmt.Sprintf(", schedulingStrategy: CRON_DRIVEN, schedulingPeriod: '%d %d * * * *', %s", due.Second(), due.Minute(), started)
	for _, comment := range []string{"one", "two"} {
		a.must(a.replace(Edit{}, source(1)+once+", comments: "+comment, "sink Sink, "+started, "src>sink"))
		time.Sleep(200 * time.Millisecond)
	}
	if time.Until(due) < time.Second {
		t.Skip("the machine is too busy to have been set up in time")
	}
	c.cut(a)
	b.until("the next primary fires", func() bool { return len(c.seen()) > 0 })
}

func defineGather(r *rig) {
	r.define("Gather", custom{Batch: func(_ context.Context, _ *plain, tx txn) error {
		for _, f := range tx.Take(100) {
			tx.Hold(f, "all", time.Time{})
		}
		for _, bin := range tx.Bins(flowfile.Starved) {
			r.sink(strconv.Itoa(bin.Count))
			for _, f := range tx.Release(bin.Key) {
				tx.Drop(f)
			}
		}
		return nil
	}})
}

func TestAMergeDoesNotWaitForARunThatCannotReachIt(t *testing.T) {
	c := newTrio(t, defineGather, source(6), "gather Gather, "+started, "src>gather, loadBalanceStrategy: SINGLE_NODE",
		"other Numbers", "pass Pass, "+started, "other>pass")
	a := c.nodes[0]
	c.cut(c.nodes[2]) // it is invited to fire before it is missed
	_, err := a.RunOnce("other")
	a.must(err)
	id, err := a.RunOnce("src")
	a.must(err)
	a.wait(id, Succeeded, "")
	a.wantSeen("6")
}

func TestARunThatHasGoneIntoBinsElsewhereLetsTheNextStart(t *testing.T) {
	c := newTrio(t, func(r *rig) {
		r.define("Pair", custom{Batch: func(_ context.Context, _ *plain, tx txn) error {
			time.Sleep(3 * reportEvery)
			for _, f := range tx.Take(100) {
				if tx.Hold(f, "all", time.Time{}).Count == 2 {
					for _, held := range tx.Release("all") {
						tx.Drop(held)
					}
				}
			}
			return nil
		}})
	}, source(3), "pair Pair, "+started, "src>pair, "+inTurn)
	a := c.nodes[0]
	first, second := a.start(), a.start()
	a.wait(first, Succeeded, "")
	a.wait(second, Succeeded, "")
}

func TestAnAcknowledgementSurvivesACrashAfterItsStateWasShared(t *testing.T) {
	var armed atomic.Bool
	c := newTrio(t, func(r *rig) {
		r.define("Take", custom{
			Source: func(_ context.Context, _ *plain, tx txn) error {
				if _, taken := tx.State().Get("taken"); !taken {
					tx.State().Set("taken", "yes")
					tx.Send(numbered(tx, 0), success)
					tx.Acknowledge("the token")
				}
				return nil
			},
			Acknowledge: func(_ context.Context, _ *plain, token string) error { r.sink(token); return nil },
		})
		r.fault = func(operation string) error {
			if operation == "write cut" && r.options.Cluster.NodeName == "a" && armed.Load() {
				r.lock()
				shared := r.cluster.entries[sharedStateKey+"src"].Seq != 0
				r.repo.Unlock()
				if shared && armed.Swap(false) {
					return errors.New("crashed")
				}
			}
			return nil
		}
	}, "src Take, "+onPrimary, "pass Pass, "+started, "src>pass")
	a := c.nodes[0]
	armed.Store(true)
	id, err := a.RunOnce("src")
	a.must(err)
	<-a.Halted()
	a.crash()
	a.wait(id, Succeeded, "")
	a.wantSeen("the token")
}

// The first form stores part of its output with each change of state, and the second writes outside before the change.
func TestSharedStateAndItsFlowFilesAgreeWhicheverCutFails(t *testing.T) {
	for _, kind := range []string{"Parts", "Writes"} {
		t.Run(kind, func(t *testing.T) {
			const rounds = 12
			var fuse atomic.Int64
			var ledger sync.Map
			c := newTrio(t, func(r *rig) {
				r.fault = func(string) error {
					if r.options.Cluster.NodeName == "a" && fuse.Add(-1) == 0 {
						return errors.New("crashed")
					}
					return nil
				}
				r.define("Parts", custom{ClusterState: true, Resumable: true, Each: func(ctx context.Context, _ *plain, tx txn, f ff) (route, error) {
					if f.Progress() == "" {
						advanceCursor(tx, endless())
						if err := tx.Checkpoint(ctx, f, "half"); err != nil {
							return route{}, err
						}
					}
					advanceCursor(tx, endless())
					tx.Drop(f)
					return flowfile.Handled, nil
				}})
				r.define("Writes", custom{
					ClusterState: true,
					Each: func(ctx context.Context, _ *plain, tx txn, f ff) (route, error) {
						advanceCursor(tx, endless())
						advanceCursor(tx, endless())
						tx.Drop(f)
						token := rand.Text()
						err := tx.Intend(ctx, token)
						ledger.Store(token, err == nil)
						return flowfile.Handled, err
					},
					Resolve: func(_ context.Context, _ *plain, token string) (bool, error) {
						committed, _ := ledger.Load(token)
						return committed == true, nil
					},
				})
			}, source(rounds), "work "+kind+", yieldDuration: 5 ms", "sink Sink", "src>work", "work>sink")
			a := c.nodes[0]
			id := a.start()
			a.until("the inputs are queued", func() bool { return a.queued("src>work") == rounds })
			for round := range rounds {
				a.must(a.Store(t.Context(), nil))
				fuse.Store(int64(round + 1))
				a.persist(func() error { _, err := a.RunOnce("work"); return err })
				select {
				case <-a.Halted():
				case <-time.After(100 * time.Millisecond):
				}
				fuse.Store(0)
				a.crash()
			}
			a.setState("work", flow.Running)
			a.setState("sink", flow.Running)
			a.wait(id, Succeeded, "")
			c.wantEachOnce(10 * rounds)
		})
	}
}

func TestALaneGoesOnSoonAfterAShortAbsence(t *testing.T) {
	c := newTrio(t, nil, source(60), "sink Sink", "src>sink, backPressureObjectThreshold: 1, loadBalanceStrategy: PARTITION_BY_ATTRIBUTE, partitioningAttribute: n")
	a := c.nodes[0]
	id := a.start()
	a.untilBlocked(id, `"sink" is stopped`)
	c.cut(c.nodes[1]) // while it is being asked for room
	time.Sleep(1200 * time.Millisecond)
	c.mend()
	mended := time.Now()
	a.setState("sink", flow.Running)
	c.nodes[1].until("a second parcel arrives", func() bool { return len(c.nodes[1].seen()) > 1 })
	if took := time.Since(mended); took > 12*time.Second {
		t.Errorf("it took %s", took)
	}
}

func TestAServerThatWentOnAloneIsNotSetBackByItsOldCluster(t *testing.T) {
	t.Parallel()
	c := &trio{t: t}
	c.startNATS()
	a := c.newNode("a")
	defineCursor(a, endless, false)
	joining := a.options
	a.load(Scheduled, "src Cursor, "+onPrimary, "sink Sink, "+started, "src>sink")
	a.succeed()
	a.stop()
	a.options.Cluster = nil
	a.open()
	a.must(a.CheckAlone())
	a.SetMode(Scheduled)
	a.succeed()
	a.stop()
	a.wantSeen(numbers(30)...)
	a.wantRefusal(joining, "empty data directory")
}
