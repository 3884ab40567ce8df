package control

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
)

const (
	// All nodes share these.
	lastActiveKey, attributesKey = "CommonFlowActivityInfo.lastSuccessfulTransfer", "attributes"
	// These are kept beside silentSinceKey.
	reportedKey, resetKey = "reported", "reset"
)

// clusterWatch is MonitorActivity over all nodes. FlowFiles only leave a note, which a timer takes to the shared state,
// so that they do not wait for the cluster.
type clusterWatch struct {
	*monitorActivity
	// ownState names this node's record of a silence. It is empty if the nodes share one, and so report it once.
	ownState string
	started  time.Time
	news     chan struct{}

	mu         sync.Mutex
	passed     int64
	attributes map[string]string
	// known is the last activity that was seen in the shared state. Times are in milliseconds.
	known int64
}

// period is how far the shared state may fall behind.
func (w *clusterWatch) period() time.Duration { return w.threshold / 3 }

func (w *clusterWatch) note(now time.Time, f flowfile.File) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.passed = now.UnixMilli(); w.passed-w.known <= w.period().Milliseconds() {
		return
	}
	if w.clone && w.attributes == nil {
		w.attributes = maps.Collect(f.Attributes())
		delete(w.attributes, flowfile.UUID)
	}
	select {
	case w.news <- struct{}{}:
	default:
	}
}

func (w *clusterWatch) watch(ctx context.Context, host flowfile.Host) {
	w.started = w.now()
	for pause, first := w.period(), true; ; {
		select {
		case <-ctx.Done():
		case <-w.news:
		case <-time.After(pause):
		}
		// Of nodes that write at the same moment, all but one must try again.
		const widestSpread = 5 * time.Second
		select {
		case <-ctx.Done():
			return
		case <-time.After(shortestPause + rand.N(min(w.period()/3, widestSpread)+1)):
		}
		err := host.Room(ctx)
		if err == nil {
			err = host.Transact(ctx, func(tx flowfile.Tx) (err error) {
				pause, err = w.check(tx, first)
				return err
			})
		}
		if first = first && err != nil; err != nil && ctx.Err() == nil {
			host.Log().Warn("cannot compare its activity with the other nodes yet: " + err.Error())
			pause = min(w.period(), time.Second)
		}
	}
}

func millisIn(state flowfile.State, key string) int64 {
	text, _ := state.Get(key)
	millis, _ := strconv.ParseInt(text, 10, 64)
	return millis
}

func setMillis(state flowfile.State, key string, millis int64) {
	state.Set(key, strconv.FormatInt(millis, 10))
}

// share adds this node's activity to the shared state, and returns the latest of all.
func (w *clusterWatch) share(shared flowfile.State) int64 {
	last := millisIn(shared, lastActiveKey)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known = last; w.passed <= last {
		w.attributes = nil
		return last
	}
	setMillis(shared, lastActiveKey, w.passed)
	if w.attributes != nil {
		text, _ := json.Marshal(w.attributes) // It holds only text.
		shared.Set(attributesKey, string(text))
	}
	return w.passed
}

// check sends the message that is due, and returns when to look again.
func (w *clusterWatch) check(tx flowfile.Tx, first bool) (time.Duration, error) {
	last, now, silence := w.share(tx.State()), tx.Now().UnixMilli(), tx.State()
	if w.ownState != "" {
		silence = tx.SharedState(w.ownState)
	}
	since := millisIn(silence, silentSinceKey)
	if first && w.reset && since != 0 && millisIn(silence, reportedKey) < w.started.UnixMilli() {
		silence.Delete(silentSinceKey)
		setMillis(silence, resetKey, w.started.UnixMilli())
		since = 0
	}
	from := millisIn(silence, reportedKey)
	switch began := max(w.started.UnixMilli(), millisIn(silence, resetKey)); {
	case since != 0 && last > since:
		silence.Delete(silentSinceKey)
		return w.period(), w.announceEnd(tx, since)
	case since != 0 && !w.repeats, since == 0 && w.waitsFirst && last < began:
		return w.period(), nil
	case since == 0:
		since = max(last, began)
		from = since
	}
	if left := w.threshold - time.Duration(now-from)*time.Millisecond; left > 0 {
		return min(left, w.period()), nil
	}
	setMillis(silence, silentSinceKey, since)
	setMillis(silence, reportedKey, now)
	return w.period(), announce(tx, tx.Create(), time.UnixMilli(since), &w.silenceText, inactive)
}

func (w *clusterWatch) announceEnd(tx flowfile.Tx, since int64) error {
	message := tx.Create()
	if text, found := tx.State().Get(attributesKey); found && w.clone {
		var attributes map[string]string
		if err := json.Unmarshal([]byte(text), &attributes); err != nil {
			return err
		}
		for name, value := range attributes {
			message.Set(name, value)
		}
	}
	return announce(tx, message, time.UnixMilli(since), &w.restoredText, restored)
}
