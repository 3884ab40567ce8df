package engine

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

func (r *rig) backUp() []byte {
	backup, err := r.repo.BeginBackup(r.t.Context())
	r.must(err)
	defer backup.Close()
	var copied bytes.Buffer
	r.must(backup.Write(&copied, true))
	return copied.Bytes()
}

// restoreAlone reports whether the backup was made in the middle of a change of shared state.
func (r *rig) restoreAlone(backup []byte) (inDoubt bool) {
	r.options.Repository.Key = clusterKey
	r.must(repository.Unpack(bytes.NewReader(backup), r.options.Repository.Dir))
	r.open()
	inDoubt = len(r.nodes["src"].unresolved) > 0
	if hadPeers, err := r.Detach(r.t.Context()); !hadPeers || err != nil {
		r.t.Fatal(hadPeers, err)
	}
	r.stop()
	return inDoubt
}

func TestARestoredCursorAgreesWithWhatItHandedOut(t *testing.T) {
	c := newTrio(t, func(r *rig) { defineCursor(r, endless, false) },
		"src Cursor, schedulingPeriod: 1 ms, "+started+", "+onPrimary, "sink Sink", "src>sink, backPressureObjectThreshold: 0")
	for doubts, end := 0, time.Now().Add(patience); doubts < 3; {
		if time.Now().After(end) {
			t.Fatalf("only %d backups met a change of state", doubts)
		}
		r := newRig(t)
		defineCursor(r, endless, false)
		if r.restoreAlone(c.nodes[0].backUp()) {
			doubts++
		}
		r.open()
		state, _ := r.State("src")
		next, _ := strconv.Atoi(state["next"])
		if queued := r.nodes["sink"].inputs[0].queue.Len(); queued != next || len(r.nodes["src"].unresolved) > 0 {
			t.Fatalf("the cursor is at %d, with %d FlowFiles queued and %v in doubt", next, queued, r.nodes["src"].unresolved)
		}
		r.stop()
	}
}

func TestARestoredNodeFoundsANewClusterAndCannotJoinTheOld(t *testing.T) {
	old := newTrio(t, func(r *rig) { defineCursor(r, endless, false) }, "src Cursor, "+onPrimary, "sink Sink, "+started, "src>sink, "+inTurn)
	before := old.nodes[1].succeed()
	old.nodes[1].until("it has the cursor", func() bool { state, _ := old.nodes[1].State("src"); return state["next"] == "15" })
	c := &trio{t: t, nats: old.nats}
	a, b := c.newNode("restored"), c.newNode("empty")
	defineCursor(a, endless, false)
	defineCursor(b, endless, false)
	joining := a.options.Cluster
	a.options.Cluster = nil
	a.restoreAlone(old.nodes[1].backUp())
	for _, r := range old.nodes {
		r.stop()
	}
	refused := func(options Options, reason string) {
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), reason) {
			t.Fatalf("want %q, got %v", reason, err)
		}
	}
	a.options.Cluster = joining
	refused(a.options, "another --cluster-name")

	joining.Name, b.options.Cluster.Name, old.nodes[0].options.Cluster.Name, c.nodes = "second", "second", "second", []*rig{a, b}
	a.resume()
	b.resume()
	c.settle()
	refused(old.nodes[0].options, "belongs to another cluster")
	if past := a.wait(before.ID, Succeeded, ""); !bytes.Equal(encode(past.Steps), encode(before.Steps)) || past.Nodes != nil {
		t.Errorf("the run %s is now %s", encode(before), encode(past))
	}
	b.succeed()
	a.crash()
	c.settle()
	a.succeed()
	if len(b.seen()) == 0 {
		t.Error("the new node got no work")
	}
	c.nodes = slices.Concat(c.nodes, old.nodes)
	c.wantEachOnce(45)
}

func TestARestoredNodeWithQueuedFlowFilesFoundsNothingUntilTheyAreDone(t *testing.T) {
	old := newTrio(t, nil, source(6), "sink Sink", "src>sink")
	old.nodes[0].untilBlocked(old.nodes[0].start(), "stopped")
	r := old.newNode("restored")
	joining := r.options.Cluster
	r.options.Cluster, joining.Name = nil, "second"
	r.restoreAlone(old.nodes[0].backUp())
	founding := r.options
	founding.Cluster = joining
	if _, err := Open(founding); err == nil || !strings.Contains(err.Error(), "serve it alone") {
		t.Fatalf("got %v", err)
	}
	link, err := cluster.Connect(cluster.Options{URL: joining.URL, Name: joining.Name, Key: clusterKey}, "probe", r.Log())
	r.must(err)
	defer link.Close()
	if _, err := link.Identity(t.Context()); !errors.Is(err, cluster.ErrNoCluster) {
		t.Errorf("the refused node left a cluster behind: %v", err)
	}
	r.resume()
	r.setState("sink", flow.Running)
	r.until("its FlowFiles are done", func() bool { return len(r.OpenRuns()) == 0 })
	r.stop()
	r.options = founding
	r.resume()
	r.wantSeen(numbers(6)...)
}
