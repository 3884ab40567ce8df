package engine

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
)

func TestWakeReleasesPartOfABinInAnotherProcessor(t *testing.T) {
	r := newRig(t)
	var held atomic.Int64
	r.define("Gate", custom{Serial: true, Batch: func(_ context.Context, _ *plain, tx txn) error {
		for _, bin := range tx.Bins(flowfile.Woken) {
			for _, f := range tx.ReleaseFirst(bin.Key, 2) {
				tx.Send(f, success)
			}
		}
		for _, f := range tx.Take(10) {
			tx.Hold(f, "topic\x00detail", time.Time{})
			held.Add(1)
		}
		return nil
	}})
	r.define("Waker", custom{Source: func(_ context.Context, _ *plain, tx txn) error { tx.Wake("topic"); return nil }})
	r.load(OnDemand, "a Numbers, properties: {Count: '3'}", "gate Gate, autoTerminatedRelationships: [failure]",
		"sink Sink, autoTerminatedRelationships: [success, failure]", "waker Waker, autoTerminatedRelationships: [success, failure]", "a>gate", "gate>sink")
	first, err := r.RunOnce("a")
	r.must(err)
	r.until("holding", func() bool { return held.Load() == 3 })
	_, err = r.RunOnce("waker")
	r.must(err)
	r.until("the first two", func() bool { return len(r.seen()) == 2 })
	if r.queued("a>gate") != 1 {
		t.Error("the third did not stay")
	}
	_, err = r.RunOnce("waker")
	r.must(err)
	r.wait(first, Succeeded, "")
	r.wantSeen("0", "1", "2")
}

func TestHeldFlowFilesPressWhenAsked(t *testing.T) {
	r := newRig(t)
	var held atomic.Int64
	r.define("Keep", custom{
		Prepare: func(_ *plain, setup *flowfile.Setup) error { setup.HeldPresses(); return nil },
		Batch: func(_ context.Context, _ *plain, tx txn) error {
			for _, f := range tx.Take(10) {
				tx.Hold(f, "all", time.Time{})
				held.Add(1)
			}
			return nil
		},
	})
	r.load(OnDemand, "a Numbers, properties: {Count: '9'}", "b Pass, autoTerminatedRelationships: [failure]",
		"keep Keep, autoTerminatedRelationships: [success, failure]", "a>b", "b>keep, backPressureObjectThreshold: 4")
	r.start()
	r.until("rest", func() bool { r.lock(); defer r.unlock(); return held.Load() >= 4 && r.busy == 0 })
	if held.Load() != 4 || r.queued("a>b") != 5 {
		t.Errorf("%d are held and %d wait upstream", held.Load(), r.queued("a>b"))
	}
}

func TestAPromptSourceIsAskedOftenWhileIdle(t *testing.T) {
	r := newRig(t)
	var prompt, usual atomic.Int64
	r.define("Prompt", custom{
		Prepare: func(_ *plain, setup *flowfile.Setup) error { setup.Prompt(); return nil },
		Source:  func(context.Context, *plain, txn) error { prompt.Add(1); return nil },
	})
	r.define("Usual", custom{Source: func(context.Context, *plain, txn) error { usual.Add(1); return nil }})
	r.load(Scheduled, "a Prompt, "+running, "b Usual, "+running)
	r.until("the prompt source to be ahead", func() bool { return usual.Load() >= 8 && prompt.Load() >= usual.Load()+5 })
}
