package cache

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/waiting"
)

const startAttribute = "wait.start.timestamp"

var expired = flowfile.Relationship{Name: "expired", Fails: true}

type wait struct {
	id, counter     flowfile.Value[string]
	target, perPass flowfile.Value[int]
	buffer          int
	expiry, lap     time.Duration
	cache           Client
	replace, keep   bool
}

// Wait holds FlowFiles until Notify signals.
var Wait = flowfile.Define(flowfile.Spec[wait]{
	Type: "org.apache.nifi.processors.standard.Wait",
	Doc:  "Keeps a FlowFile until Notify has raised its signal. Connect wait back to this processor, or keep FlowFiles upstream.",
	Tags: []string{"wait", "signal", "hold", "release", "cache"},
	Differences: []string{
		"A FlowFile goes round a wait loop once, and then rests until its signal changes or it expires. Those at rest in the loop cause no back pressure.",
		"In a wait loop through other processors, it goes round once for each Wait Penalty Duration, or once a second. A signal ends the pause at once.",
		"With a cache in Redis, it also looks once a second for signals that other programs raised.",
		"Each FlowFile is judged by its own counter name and target; NiFi uses those of the first in a buffer.",
		"An expired FlowFile fails its run, unless its connection is marked as expected.",
	},
	Writes: map[string]string{
		startAttribute:        "While it waits, when it began to, in milliseconds since 1970.",
		"wait.counter.<name>": "Each counter of the signal, and their total as wait.counter.total.",
	},
	Properties: func(c *wait) []*flowfile.Property {
		count := flowfile.IntBetween(0, math.MaxInt32)
		return []*flowfile.Property{
			signalProperty(&c.id),
			flowfile.PerFile(&c.target, "Target Signal Count", count).Alias("target-signal-count").Default("1").Required().Doc("The count that the signal must reach."),
			flowfile.Expression(&c.counter, "Signal Counter Name").Alias("signal-counter-name").Doc("The counter to watch, if not the total of them all."),
			flowfile.Int(&c.buffer, "Wait Buffer Count", 1).Alias("wait-buffer-count").Default("1").Required().
				Doc("How many FlowFiles to handle at each turn of a run schedule. Without one, batches grow by themselves."),
			flowfile.PerFile(&c.perPass, "Releasable FlowFile Count", count).Alias("releasable-flowfile-count").Default("1").Required().
				Doc("How many FlowFiles pass each time that the target is reached. 0 makes a gate: all pass, and the count stays."),
			flowfile.Duration(&c.expiry, "Expiration Duration").Alias("expiration-duration").Default("10 min").Required().Doc("The longest wait."),
			serviceProperty(&c.cache),
			flowfile.Choice(&c.replace, "Attribute Copy Mode",
				flowfile.Opt("replace", true).Display("Replace if present"), flowfile.Opt("keeporiginal", false).Display("Keep original"),
			).Alias("attribute-copy-mode").Default("keeporiginal").Required().Doc("Which wins when the signal and the FlowFile have the same attribute."),
			flowfile.Choice(&c.keep, "Wait Mode",
				flowfile.Opt("wait", false).Display("Transfer to wait relationship"),
				flowfile.Opt("keep", true).Display("Keep in the upstream connection").Doc("Its back pressure then limits how many wait."),
			).Alias("wait-mode").Default("wait").Required().Doc("Where a FlowFile waits."),
			flowfile.Duration(&c.lap, "Wait Penalty Duration").Alias("wait-penalty-duration").Doc("The pause between laps of a wait loop that passes other processors."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The signal came."),
		waiting.Relationship.Doc("The signal has not come yet."),
		expired.Doc("The signal did not come in time."),
		flowfile.Failure.Doc("The identifier is empty, or a count is not a number."),
	},
	Serial: true,
	Prepare: func(c *wait, setup *flowfile.Setup) error {
		if setup.Patient(); c.keep {
			setup.HeldPresses()
		}
		return nil
	},
	Batch: func(ctx context.Context, c *wait, tx flowfile.Tx) error {
		round := waitRound{wait: c, tx: tx, now: tx.Now(), loop: tx.Loop(waiting.Relationship.Name), budget: c.buffer}
		if c.keep {
			round.loop = flowfile.SelfLoop
		}
		if !tx.Paced() {
			round.budget = max(c.buffer, tx.Room(flowfile.Success.Name))
		}
		local, ok := c.cache.(Service)
		if !ok {
			return round.runRemotely(ctx)
		}
		round.signals = signalsIn(tx, local)
		round.run()
		round.signals.save(tx)
		return nil
	},
})

// waitRound is one transaction of Wait.
type waitRound struct {
	*wait
	tx      flowfile.Tx
	signals *signals // nil for a remote cache
	now     time.Time
	loop    flowfile.Loop
	budget  int
}

func (r *waitRound) run() {
	// Reading takes the cache's lock, so no signal can slip past the held FlowFiles to a newer one.
	r.signals.cache.Get("")
	for _, bin := range r.tx.Bins(flowfile.Expired, flowfile.Woken) {
		if r.budget <= 0 {
			return
		}
		r.judgeAll(r.release(bin))
	}
	if r.budget > 0 {
		r.judgeAll(r.tx.Take(r.budget))
	}
}

// release takes from a bin only those whose turn has come, so that a long line costs nothing.
func (r *waitRound) release(bin flowfile.Bin) []flowfile.File {
	d := demandOf(bin.Key)
	s, err := r.signals.get(d.id)
	if err != nil || bin.Due == flowfile.Expired {
		return r.tx.Release(bin.Key)
	}
	admitted := s.admits(d)
	if admitted > r.budget {
		r.tx.Wake(topicOf(r.tx, r.cache, d.id))
	}
	return r.tx.ReleaseFirst(bin.Key, min(admitted, r.budget))
}

func (r *waitRound) judgeAll(files []flowfile.File) {
	r.budget -= len(files)
	for _, f := range files {
		w, err := r.admit(f)
		var s *signal
		if err == nil {
			s, err = r.signals.get(w.id)
		}
		if err != nil {
			r.send(f, failLater(r.tx, f, err))
			continue
		}
		passes := w.passes(s)
		if r.send(f, r.route(w, s, passes)); passes && !w.isGate() {
			r.signals.set(w.id, s.consume(w.demand))
		}
	}
}

// A waiter is a FlowFile with what it waits for.
type waiter struct {
	demand
	file         flowfile.File
	deadline     time.Time
	waited, late bool
}

func (w waiter) passes(s *signal) bool { return !w.late && s.admits(w.demand) > 0 }

func (r *waitRound) admit(f flowfile.File) (waiter, error) {
	d, demandErr := r.demand(f)
	start, waited, startErr := waiting.Start(f, startAttribute, r.now)
	deadline := start.Add(r.expiry)
	return waiter{d, f, deadline, waited, waited && !r.now.Before(deadline)}, errors.Join(demandErr, startErr)
}

func (r *waitRound) send(f flowfile.File, route flowfile.Route) {
	if route == flowfile.Handled {
		return
	}
	if route.Name != waiting.Relationship.Name {
		f.Remove(startAttribute)
	}
	r.tx.Send(f, route)
}

func (r *waitRound) route(w waiter, s *signal, passes bool) flowfile.Route {
	f := w.file
	switch {
	case passes:
		s.copyTo(f, r.replace)
		return flowfile.Success.Route()
	case w.late:
		s.copyTo(f, r.replace)
		return expired.Becausef("the signal %q did not reach %d within %s", w.id, w.target, r.expiry)
	}
	// An expiry looks at its whole bin, so those that follow closely are put off to be handled together.
	rest := max(w.deadline.Sub(r.now), min(r.expiry/100, time.Second))
	if r.signals == nil {
		rest = min(rest, remoteLook)
	}
	if w.waited && waiting.Hold(r.tx, f, r.loop, w.binKey(topicOf(r.tx, r.cache, w.id)), r.now.Add(rest), cmp.Or(r.lap, waiting.DefaultLap)) {
		return flowfile.Handled
	}
	if r.loop != flowfile.SelfLoop { // the counts of a signal that is still growing would only go stale
		s.copyTo(f, r.replace)
	}
	if r.keep {
		r.tx.Requeue(f)
		return flowfile.Handled
	}
	return waiting.Relationship.Route()
}

func (c *wait) demand(f flowfile.File) (demand, error) {
	id, idErr := keyFor(&c.id, f)
	counter, counterErr := c.counter.For(f)
	target, targetErr := c.target.For(f)
	perPass, perPassErr := c.perPass.For(f)
	return demand{id, counter, target, perPass}, errors.Join(idErr, counterErr, targetErr, perPassErr)
}

// binKey lets a bin be judged without a look at its FlowFiles.
func (d demand) binKey(topic string) string {
	return strings.Join([]string{topic, strconv.Itoa(d.target), strconv.Itoa(d.perPass), strconv.Itoa(len(d.id)), d.id + d.counter}, "\x00")
}

func demandOf(binKey string) demand {
	parts := strings.SplitN(binKey, "\x00", 5)
	number := func(at int) int {
		n, _ := strconv.Atoi(parts[at]) // binKey wrote it
		return n
	}
	return demand{id: parts[4][:number(3)], counter: parts[4][number(3):], target: number(1), perPass: number(2)}
}
