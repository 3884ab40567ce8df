package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
)

const clusterKey = "a key that all nodes share"

// These tests run engines in one process against one NATS server. Those of make test-cluster kill real processes.
type trio struct {
	t     *testing.T
	nats  *server.Server
	nodes []*rig

	cutOff  sync.Map // the names of nodes that NATS turns away
	clients sync.Map // each node's latest connection, by name
}

// Check is how NATS authenticates a client.
func (c *trio) Check(client server.ClientAuthentication) bool {
	name := client.GetOpts().Username
	c.clients.Store(name, client.GetID())
	_, refused := c.cutOff.Load(name)
	return !refused
}

func (c *trio) cut(r *rig) {
	name := r.options.Cluster.NodeName
	c.cutOff.Store(name, true)
	id, _ := c.clients.Load(name)
	_ = c.nats.DisconnectClientByID(id.(uint64)) // it may be gone already
}

func (c *trio) mend() { c.cutOff.Clear() }

func (c *trio) url(user string) string { return fmt.Sprintf("nats://%s:x@%s", user, c.nats.Addr()) }

func (c *trio) startNATS() {
	t := c.t
	t.Helper()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, CustomClientAuthentication: c})
	if err != nil {
		t.Fatal(err)
	}
	if s.Start(); !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	t.Cleanup(s.Shutdown)
	c.nats = s
}

func (c *trio) newNode(name string) *rig {
	r := newRig(c.t)
	r.options.Repository.Key = clusterKey
	r.options.Cluster = &ClusterOptions{Options: cluster.Options{URL: c.url(name)}, NodeName: name}
	return r
}

// newTrio starts three nodes, of which the first is primary, and loads a flow on the last.
func newTrio(t *testing.T, prepare func(*rig), lines ...string) *trio {
	t.Parallel()
	c := &trio{t: t}
	c.startNATS()
	for _, name := range []string{"a", "b", "c"} {
		r := c.newNode(name)
		if prepare != nil {
			prepare(r)
		}
		r.open()
		r.SetMode(Scheduled)
		c.nodes = append(c.nodes, r)
		c.settle()
	}
	t.Cleanup(func() {
		for _, r := range c.nodes {
			if r.mutex.Lock(); t.Failed() {
				t.Logf("%s:\n%s", r.options.Cluster.NodeName, r.log.String()[max(r.log.Len()-3000, 0):])
			}
			r.mutex.Unlock()
		}
	})
	c.nodes[2].must(c.nodes[2].replace(Edit{}, lines...))
	c.nodes[2].must(c.nodes[2].Snapshot().Blockers().Err())
	return c
}

func (c *trio) settle() {
	for _, r := range c.nodes {
		r.until("all nodes see each other and a primary", func() bool {
			members, _ := r.Members()
			return len(members) == len(c.nodes) && slices.ContainsFunc(members, func(m MemberStatus) bool { return m.Primary }) &&
				!slices.ContainsFunc(members, func(m MemberStatus) bool { return !m.Present })
		})
	}
}

func (c *trio) seen() (all []string) {
	for _, r := range c.nodes {
		all = append(all, r.seen()...)
	}
	return all
}

func (c *trio) wantEachOnce(count int) {
	c.t.Helper()
	got := slices.Sorted(slices.Values(c.seen()))
	if want := slices.Sorted(slices.Values(numbers(count))); !slices.Equal(got, want) {
		c.t.Errorf("want %d FlowFiles once each, got %d, %d distinct", count, len(got), len(slices.Compact(got)))
	}
}

func (c *trio) untilNoRunIsOpen() {
	c.t.Helper()
	for _, r := range c.nodes {
		r.untilNoRunIsOpen()
	}
}

func (r *rig) untilNoRunIsOpen() {
	r.t.Helper()
	r.until("every run is closed on "+r.options.Cluster.NodeName, func() bool { r.lock(); defer r.unlock(); return len(r.runs) == 0 })
}

func (r *rig) stop() { r.must(r.Close(r.t.Context())) }

func (r *rig) resume() { r.open(); r.SetMode(Scheduled) }

func (r *rig) untilBlocked(id, reason string) {
	r.t.Helper()
	r.until("blocked by "+reason, func() bool { run, _ := r.Run(id); return run.State == Blocked && strings.Contains(run.Reason, reason) })
}

const (
	onPrimary = "executionNode: PRIMARY"
	started   = "scheduledState: RUNNING"
	inTurn    = "loadBalanceStrategy: ROUND_ROBIN"
)

func source(count int) string {
	return fmt.Sprintf("src Numbers, properties: {Count: '%d'}, %s", count, onPrimary)
}

func TestRoundRobinSharesWorkAndTheVerdictCoversAllNodes(t *testing.T) {
	c := newTrio(t, nil, source(3000), "sink Sink, "+started, "src>sink, "+inTurn)
	id := c.nodes[1].start()
	for _, r := range c.nodes {
		run := r.wait(id, Succeeded, "")
		c.wantEachOnce(3000)
		if len(r.seen()) != 1000 {
			t.Errorf("a node did %d of 3000", len(r.seen()))
		}
		r.until("the counts are summed", func() bool {
			run, _ = r.Run(id)
			return len(run.Steps) == 2 && run.Steps[1].In == 3000 && len(run.Nodes) == 3
		})
	}
	c.untilNoRunIsOpen()
}

func TestSourcesOnAllNodesFireOnEachForOneRun(t *testing.T) {
	c := newTrio(t, nil, "src Numbers", "sink Sink, "+started, "src>sink")
	first, err := c.nodes[2].StartRun(t.Context(), RunRequest{Key: "night"})
	c.nodes[2].must(err)
	c.nodes[2].wait(first.ID, Succeeded, "")
	again, err := c.nodes[1].StartRun(t.Context(), RunRequest{Key: "night"})
	if c.nodes[1].must(err); again.ID != first.ID {
		t.Errorf("the same key gave the runs %s and %s", first.ID, again.ID)
	}
	for _, r := range c.nodes {
		r.wantSeen("0")
	}
}

func TestPartitionsStayTogetherInOrderAndWaitForTheirNode(t *testing.T) {
	c := newTrio(t, func(r *rig) {
		r.each("Key", func(_ txn, f ff) (route, error) {
			n, _ := strconv.Atoi(f.Get("n"))
			f.Set("key", strconv.Itoa(n%50))
			return success, nil
		})
	}, source(2000), "key Key, "+started, "sink Sink, "+started, "src>key", "key>sink, loadBalanceStrategy: PARTITION_BY_ATTRIBUTE, partitioningAttribute: key")
	c.nodes[2].stop()
	id := c.nodes[0].start()
	c.nodes[1].untilBlocked(id, `wait for the node "c", which is away`)
	c.nodes[2].resume()
	c.nodes[0].wait(id, Succeeded, "")
	c.wantEachOnce(2000)
	owner, last := map[int]*rig{}, map[int]int{}
	for _, r := range c.nodes {
		for _, text := range r.seen() {
			n, _ := strconv.Atoi(text)
			if owner[n%50] != nil && owner[n%50] != r || n < last[n%50] {
				t.Fatalf("%d left its partition or its order", n)
			}
			owner[n%50], last[n%50] = r, n
		}
	}
}

func TestBackPressureCrossesNodes(t *testing.T) {
	c := newTrio(t, nil, source(500), "pass Pass, "+started, "sink Sink", "src>pass", "pass>sink, backPressureObjectThreshold: 10, "+inTurn)
	id := c.nodes[0].start()
	c.nodes[0].untilBlocked(id, `"sink" is stopped`)
	total := 0
	for _, r := range c.nodes {
		total += r.queued("pass>sink")
	}
	if total == 0 || total > 30 {
		t.Errorf("three queues of 10 hold %d", total)
	}
	c.nodes[1].setState("sink", flow.Running)
	c.nodes[0].wait(id, Succeeded, "")
	c.wantEachOnce(500)
}

func TestContentOfAnySizeAndIdentityCrossWhole(t *testing.T) {
	sizes := []int{0, 1, 64 << 10, 64<<10 + 1, 1 << 20, 5<<20 + 3}
	content := func(n int) []byte {
		data := make([]byte, sizes[n%len(sizes)])
		_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data[:len(data)/2])
		return data
	}
	c := newTrio(t, func(r *rig) {
		r.each("Fill", func(_ txn, f ff) (route, error) {
			n, _ := strconv.Atoi(f.Get("n"))
			f.Set("was", f.UUID())
			f.Set("long", string(content(n)))
			f.SetBytes(content(n))
			return success, nil
		})
		r.each("Check", func(_ txn, f ff) (route, error) {
			n, _ := strconv.Atoi(f.Get("n"))
			got, err := f.Bytes()
			if want := string(content(n)); string(got) != want || f.Get("long") != want || f.UUID() != f.Get("was") {
				return failure, err
			}
			r.sink(f.Get("n"))
			return success, err
		})
	}, source(13), "fill Fill, "+started, "pass Pass, "+started, "check Check, "+started, "src>fill", "fill>pass, "+inTurn,
		"pass>check, loadBalanceCompression: COMPRESS_ATTRIBUTES_AND_CONTENT, loadBalanceStrategy: SINGLE_NODE")
	c.nodes[1].succeed()
	if c.wantEachOnce(13); len(c.nodes[0].seen()) != 13 {
		t.Error("a single node did not get all")
	}
}

func TestFailuresOnAnyNodeFailTheRunAndCanBeRetried(t *testing.T) {
	var mended atomic.Bool
	c := newTrio(t, func(r *rig) {
		r.each("Flaky", func(_ txn, f ff) (route, error) {
			if !mended.Load() && r.options.Cluster.NodeName != "a" {
				return failure, nil
			}
			r.sink(f.Get("n"))
			return success, nil
		})
	}, source(30), "sink Flaky, "+started, "src>sink, "+inTurn)
	id := c.nodes[0].start()
	if run := c.nodes[0].wait(id, Failed, "20 FlowFiles failed"); run.Kept != 20 {
		t.Errorf("%d are kept", run.Kept)
	}
	mended.Store(true)
	retry, err := c.nodes[0].RetryRun(t.Context(), id)
	c.nodes[0].must(err)
	c.nodes[0].wait(retry.ID, Succeeded, "")
	c.wantEachOnce(30)
	c.nodes[0].until("none is kept", func() bool { run, _ := c.nodes[0].Run(id); return run.Kept == 0 })
}

func TestANextRunWaitsForTheQueueOfANodeThatIsAway(t *testing.T) {
	c := newTrio(t, nil, source(30), "sink Sink", "src>sink, "+inTurn)
	a, away := c.nodes[0], c.nodes[2]
	id := a.start()
	away.until("its share arrives", func() bool { return away.queued("src>sink") == 10 })
	away.stop()
	a.setState("sink", flow.Running)
	a.untilBlocked(id, `the node "c" is away, and had 10`)
	next := a.start()
	if time.Sleep(time.Second); len(c.seen()) != 20 {
		t.Fatalf("the next run overtook: %d arrived", len(c.seen()))
	}
	_, err := c.nodes[1].CancelRun(t.Context(), id)
	a.must(err)
	a.wait(next, Succeeded, "")
	away.resume()
	a.until("the cancelled FlowFiles are kept", func() bool { run, _ := a.Run(id); return run.Kept == 10 && run.InMotion == 0 })
	away.wantSeen()
}

func TestAMergeWaitsForWhatOtherNodesStillHave(t *testing.T) {
	c := newTrio(t, func(r *rig) {
		r.each("Slow", func(txn, ff) (route, error) {
			if r.options.Cluster.NodeName == "c" {
				time.Sleep(60 * time.Millisecond)
			}
			return success, nil
		})
		defineGather(r)
	}, source(60), "slow Slow, "+started, "gather Gather, "+started, "src>slow, "+inTurn, "slow>gather, loadBalanceStrategy: SINGLE_NODE")
	c.nodes[0].succeed()
	c.nodes[0].wantSeen("60")
}

func advanceCursor(tx txn, limit int) {
	stored, _ := tx.State().Get("next")
	next, _ := strconv.Atoi(stored)
	for range min(5, limit-next) {
		tx.Send(numbered(tx, next), success)
		next++
	}
	tx.State().Set("next", strconv.Itoa(next))
}

func endless() int { return math.MaxInt }

// defineCursor adds a source that hands out the numbers below a limit, a few at a time, and keeps its place in its state.
func defineCursor(r *rig, limit func() int, checkpoints bool) {
	r.define("Cursor", custom{Stateful: "next", Source: func(ctx context.Context, _ *plain, tx txn) error {
		for range 3 {
			if advanceCursor(tx, limit()); checkpoints {
				if err := tx.Checkpoint(ctx, nil, ""); err != nil {
					return err
				}
			}
		}
		return nil
	}})
}

func TestNodesThatChangeOneStateAtOnceLoseNoChange(t *testing.T) {
	c := newTrio(t, func(r *rig) {
		r.define("Number", custom{ClusterState: true, Each: func(_ context.Context, _ *plain, tx txn, f ff) (route, error) {
			stored, _ := tx.State().Get("next")
			next, _ := strconv.Atoi(stored)
			f.Set("n", strconv.Itoa(next))
			tx.State().Set("next", strconv.Itoa(next+1))
			return success, nil
		}})
	}, source(90), "number Number, yieldDuration: 5 ms, "+started, "sink Sink, "+started, "src>number, "+inTurn, "number>sink")
	c.nodes[0].succeed()
	c.wantEachOnce(90)
	c.nodes[1].must(c.nodes[1].ClearState(t.Context(), "number", nil))
	c.nodes[2].until("the state is cleared everywhere", func() bool { state, _ := c.nodes[2].State("number"); return len(state) == 0 })
}

func TestOffloadingHandsOverQueuesAndKeptFlowFiles(t *testing.T) {
	c := newTrio(t, nil, source(30000), "pass Pass, "+started, "sink Sink", "bad Numbers", "fail Fail, "+started, "src>pass, "+inTurn,
		"pass>sink, backPressureObjectThreshold: 0", "bad>fail")
	a, b := c.nodes[0], c.nodes[1]
	id := b.start()
	b.untilBlocked(id, `"sink" is stopped`)
	if err := b.SetStanding(t.Context(), a.NodeID(), Removed, true); !errors.Is(err, ErrConflict) {
		t.Errorf("removing a node with FlowFiles gave %v", err)
	}
	b.must(b.SetStanding(t.Context(), a.NodeID(), Offloading, false))
	b.until("it is offloaded", func() bool { members, _ := b.Members(); return members[0].Standing == Offloaded && !members[0].Primary })
	b.must(b.SetStanding(t.Context(), a.NodeID(), Removed, false))
	<-a.Halted()
	b.setState("sink", flow.Running)
	if run := b.wait(id, Failed, "3 FlowFiles failed"); run.Kept != 3 {
		t.Errorf("%d of 3 are kept", run.Kept)
	}
	c.wantEachOnce(30000)
	a.wantSeen()
	_ = a.Close(expired()) // it reports the removal
	if _, err := Open(a.options); err == nil || !strings.Contains(err.Error(), "removed from the cluster") {
		t.Errorf("a removed node's return gave %v", err)
	}
}

func TestEditsReachAllNodesAndLoseNothing(t *testing.T) {
	c := newTrio(t, nil, "src Numbers", "sink Sink", "src>sink")
	a, b := c.nodes[0], c.nodes[1]
	done := make(chan error)
	for i, r := range c.nodes {
		go func() {
			_, err := r.Edit(t.Context(), Edit{}, func(doc *flow.Document) error { doc.Root.Name += strconv.Itoa(i); return nil })
			done <- err
		}()
	}
	a.must(errors.Join(<-done, <-done, <-done))
	late := c.newNode("d")
	late.open()
	for _, r := range append(c.nodes, late) {
		if s := r.Snapshot(); len(s.Doc.Root.Name) != len("test012") || s.Revision != 4 || !maps.Equal(s.versions, a.Snapshot().versions) {
			t.Errorf("a node has the name %q at revision %d", s.Doc.Root.Name, s.Revision)
		}
	}
	a.start()
	b.until("a FlowFile is queued", func() bool { return b.queued("src>sink") == 1 && a.queued("src>sink") == 1 })
	_, _, err := a.EmptyQueue(t.Context(), "src>sink", "a test")
	a.must(err)
	if err := a.replace(Edit{}, "src Numbers"); err == nil || !strings.Contains(err.Error(), `on the node "b"`) {
		t.Errorf("removing a connection with FlowFiles elsewhere gave %v", err)
	}
}

func TestANodeThatDoesNotFitIsRefused(t *testing.T) {
	c := newTrio(t, nil, "src Numbers")
	for reason, change := range map[string]func(*Options){
		"not the cluster's key": func(o *Options) { o.Repository.Key = "another key, just as long" },
		"at least 20":           func(o *Options) { o.Repository.Key = "" },
		"format version 1":      func(o *Options) { o.Cluster.Format = 2 },
	} {
		r := c.newNode("odd")
		change(&r.options)
		r.options.Registry = NewRegistry()
		if _, err := Open(r.options); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("want a refusal with %q, got %v", reason, err)
		}
	}
	b := c.nodes[1]
	b.stop()
	b.options.Cluster = nil
	if b.open(); !errors.Is(b.CheckAlone(), ErrConflict) {
		t.Error("a node may run without its cluster")
	}
}

func TestALoneServerFoundsAClusterThatOutlivesItsNATS(t *testing.T) {
	t.Parallel()
	c := &trio{t: t}
	c.startNATS()
	a, b := c.newNode("a"), c.newNode("b")
	defineCursor(a, endless, false)
	defineCursor(b, endless, false)
	joining := a.options.Cluster
	a.options.Cluster = nil
	a.load(Scheduled, "src Cursor, "+onPrimary, "sink Sink, "+started, "src>sink")
	before := a.succeed()
	a.stop()
	a.options.Cluster, c.nodes = joining, []*rig{a, b}
	a.resume()
	b.resume()
	a.wait(before.ID, Succeeded, "")
	a.stop()
	b.succeed()
	b.stop()
	c.nats.Shutdown()
	c.startNATS()
	a.options.Cluster.URL, b.options.Cluster.URL = c.url("a"), c.url("b")
	if _, err := Open(b.options); !errors.Is(err, cluster.ErrNoCluster) {
		t.Fatalf("an empty NATS gave %v", err)
	}
	b.options.Cluster.Rebuild = true
	b.open()
	a.resume()
	a.succeed()
	c.wantEachOnce(45)
}

func TestEveryNodeWorksWithItsRunsParameters(t *testing.T) {
	c := newTrio(t, func(r *rig) {
		r.components = append(r.components, flowfile.Define(flowfile.Spec[string]{
			Type:          "Stamp",
			Properties:    func(day *string) []*flowfile.Property { return []*flowfile.Property{flowfile.Text(day, "Day")} },
			Relationships: []flowfile.Relationship{flowfile.Success},
			Each: func(_ context.Context, day *string, _ txn, f ff) (route, error) {
				if f.Set("n", f.Get("n")+*day); strings.Count(f.Get("n"), "day") == 2 {
					r.sink(f.Get("n"))
				}
				return success, nil
			},
		}))
	}, "src Numbers")
	a, stamp := c.nodes[0], " Stamp, properties: {Day: '#{day}'}, "+started
	a.replaceWith("day", "today", "src Numbers", "one"+stamp, "two"+stamp, "src>one", "one>two, "+inTurn)
	var ids, want []string
	for i, day := range []string{"monday", "tuesday", "today", "friday", "today"} {
		request := RunRequest{Parameters: map[string]string{"day": day}}
		if day == "today" {
			request.Parameters = nil
		}
		run, err := c.nodes[i%3].StartRun(t.Context(), request)
		a.must(err)
		ids, want = append(ids, run.ID), append(want, slices.Repeat([]string{"0" + day + day}, 3)...)
	}
	for _, id := range ids {
		a.wait(id, Succeeded, "")
	}
	if got := slices.Sorted(slices.Values(c.seen())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the stamps are %v", got)
	}
}

// replaceWith loads a flow that has one parameter.
func (r *rig) replaceWith(name, value string, lines ...string) {
	doc := r.parse(lines...)
	doc.Root.ParameterContext = "all"
	doc.ParameterContexts = []*flow.ParameterContext{{ID: "all", Name: "all", Parameters: []*flow.Parameter{{Name: name, Value: &value}}}}
	_, err := r.Edit(r.t.Context(), Edit{}, func(current *flow.Document) error { *current = *doc; return nil })
	r.must(err)
}
