package cache

import (
	"context"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// remoteLook is how often a FlowFile at rest looks at a remote signal, since another program may raise it.
const remoteLook = time.Second

// passMark begins the outcome for a FlowFile that passes. The signal, as that FlowFile saw it, follows.
const passMark = "pass "

func (r *waitRound) runRemotely(ctx context.Context) error {
	var files []flowfile.File
	for _, bin := range r.tx.Bins(flowfile.Expired, flowfile.Woken) {
		if len(files) < r.budget {
			files = append(files, r.tx.Release(bin.Key)...)
		}
	}
	var waiters []waiter
	var updates []*update
	for _, f := range append(files, r.tx.Take(max(r.budget-len(files), 0))...) {
		if w, err := r.admit(f); err != nil {
			r.send(f, failLater(r.tx, f, err))
		} else {
			waiters, updates = append(waiters, w), append(updates, &update{file: f, key: w.id, decide: w.decide})
		}
	}
	if err := apply(ctx, r.tx, r.cache, updates); err != nil {
		return err
	}
	for i, u := range updates {
		if u.fault != nil {
			r.send(u.file, failLater(r.tx, u.file, u.fault))
			continue
		}
		text, passes := strings.CutPrefix(u.outcome, passMark)
		s, _ := parseSignal(u.key, Entry{Value: text, Found: text != ""}) // decide has read it
		r.send(u.file, r.route(waiters[i], s, passes))
	}
	return nil
}

func (w waiter) decide(current Entry) (outcome string, next *Entry, fault error) {
	s, err := parseSignal(w.id, current)
	switch {
	case err != nil:
		return "", nil, err
	case !w.passes(s):
		return current.Value, nil, nil
	case w.isGate():
		return passMark + current.Value, nil, nil
	}
	return passMark + current.Value, s.consume(w.demand).entry(), nil
}
