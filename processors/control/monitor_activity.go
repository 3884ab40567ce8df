package control

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// silentSinceKey is in the state for as long as a silence has been reported.
const silentSinceKey = "LocalFlowActivityInfo.lastSuccessfulTransfer"

const shortestPause = 10 * time.Millisecond

var (
	inactive = flowfile.Relationship{Name: "inactive"}
	restored = flowfile.Relationship{Name: "activity.restored"}
)

type monitorActivity struct {
	threshold                         time.Duration
	silenceText, restoredText         flowfile.Value[string]
	repeats, waitsFirst, reset, clone bool
	wholeCluster, reportsOnce         bool
	now                               func() time.Time

	// cluster is nil where the node watches only itself.
	cluster *clusterWatch
	watcher sync.WaitGroup
	cancel  context.CancelFunc
	// The lock on the processor's state guards these.
	resumed, seen    bool
	active, reported time.Time
}

// MonitorActivity reports when FlowFiles stop arriving, and when they come again.
var MonitorActivity = flowfile.Define(flowfile.Spec[monitorActivity]{
	Type:     "org.apache.nifi.processors.standard.MonitorActivity",
	Doc:      "Passes FlowFiles on, and sends a message of its own when none has come for a while and when one comes again.",
	Tags:     []string{"monitor", "activity", "inactive", "alert"},
	Stateful: "When the last FlowFile passed, while a silence lasts. With the scope cluster, all nodes share that time always.",
	Differences: []string{
		"A message about silence starts a run of its own, and comes on time whatever the run schedule. With the scope cluster, so does the message about its end.",
		"With the Reporting Node primary, each message is sent once, by whichever node notices first.",
		"With the scope cluster, FlowFiles wait before it while NATS cannot be reached, and a node may report that as silence.",
	},
	Writes: map[string]string{
		"inactivityStartMillis":    "On a message, when the silence began, in milliseconds since 1970.",
		"inactivityDurationMillis": "On a message, how long it has lasted.",
	},
	Properties: func(c *monitorActivity) []*flowfile.Property {
		const scopeKey = "Monitoring Scope"
		const stamp, minutes = "${now():format('yyyy/MM/dd HH:mm:ss')}", "${inactivityDurationMillis:toNumber():divide(60000)} minutes"
		return []*flowfile.Property{
			flowfile.Duration(&c.threshold, "Threshold Duration").Default("5 min").Required().Env().Doc("How long without a FlowFile counts as silence."),
			flowfile.Bool(&c.repeats, "Continually Send Messages").Default("false").Required().Doc("Whether to report the silence again after each further such time."),
			flowfile.Expression(&c.silenceText, "Inactivity Message").Default("Lacking activity as of time: " + stamp + "; flow has been inactive for " + minutes).
				Required().Doc("The content of the message about silence."),
			flowfile.Expression(&c.restoredText, "Activity Restored Message").Default("Activity restored at time: " + stamp + " after being inactive for " + minutes).
				Required().Doc("The content of the message about its end."),
			flowfile.Bool(&c.waitsFirst, "Wait for Activity").Default("false").Required().Doc("Whether silence counts only once a FlowFile has passed."),
			flowfile.Bool(&c.reset, "Reset State on Restart").Default("true").Required().Doc("Whether a reported silence is forgotten when the processor starts."),
			flowfile.Bool(&c.clone, "Copy Attributes").Default("false").Required().Doc("Whether the message about the end gets the attributes of the FlowFile that ended it."),
			flowfile.Choice(&c.wholeCluster, scopeKey, flowfile.Opt("node", false), flowfile.Opt("cluster", true)).Default("node").Required().
				Doc("Whether each node of a cluster watches its own FlowFiles, or a FlowFile on any node counts for all."),
			flowfile.Choice(&c.reportsOnce, "Reporting Node", flowfile.Opt("all", false), flowfile.Opt("primary", true)).Default("all").Required().
				DependsOn(scopeKey, "cluster").Doc("Whether each node sends the messages, or only one."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("Every input, unchanged."), inactive.Doc("A message that nothing has come."), restored.Doc("A message that something has come again."),
	},
	Serial: true,
	Prepare: func(c *monitorActivity, setup *flowfile.Setup) error {
		if c.now = setup.Now; c.now == nil {
			c.now = time.Now
		}
		if c.wholeCluster && setup.Clustered {
			setup.ShareState()
			c.cluster = &clusterWatch{monitorActivity: c, news: make(chan struct{}, 1)}
			if !c.reportsOnce {
				c.cluster.ownState = "silence of " + setup.ID
			}
		}
		return nil
	},
	Start: func(ctx context.Context, c *monitorActivity, host flowfile.Host) error {
		c.resumed, c.seen, c.active, c.reported = false, false, c.now(), c.now()
		ctx, c.cancel = context.WithCancel(ctx)
		watch := c.watch
		if c.cluster != nil {
			watch = c.cluster.watch
		}
		c.watcher.Go(func() { watch(ctx, host) })
		return nil
	},
	Stop: func(c *monitorActivity) {
		c.cancel()
		c.watcher.Wait()
	},
	Each: func(_ context.Context, c *monitorActivity, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		if c.cluster != nil {
			c.cluster.note(tx.Now(), f)
			return flowfile.Success.Route(), nil
		}
		if c.isSilent(tx) {
			message := tx.Create()
			if c.clone {
				for name, value := range maps.Collect(f.Attributes()) {
					if name != flowfile.UUID {
						message.Set(name, value)
					}
				}
			}
			if err := announce(tx, message, c.active, &c.restoredText, restored); err != nil {
				return flowfile.Handled, err
			}
			tx.State().Delete(silentSinceKey)
		}
		c.active, c.seen = tx.Now(), true
		return flowfile.Success.Route(), nil
	},
})

// isSilent takes the state's lock. The first call after a start takes up, or forgets, an earlier silence.
func (c *monitorActivity) isSilent(tx flowfile.Tx) bool {
	text, silent := tx.State().Get(silentSinceKey)
	if c.resumed {
		return silent
	}
	c.resumed = true
	millis, err := strconv.ParseInt(text, 10, 64)
	if c.reset || err != nil {
		tx.State().Delete(silentSinceKey)
		return false
	}
	c.active, c.seen = time.UnixMilli(millis), true
	return true
}

func (c *monitorActivity) watch(ctx context.Context, host flowfile.Host) {
	for pause := c.threshold; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, shortestPause)):
		}
		err := host.Room(ctx)
		if err == nil {
			err = host.Transact(ctx, func(tx flowfile.Tx) (err error) {
				pause, err = c.check(tx)
				return err
			})
		}
		if err != nil && ctx.Err() == nil {
			host.Log().Error("cannot report inactivity: " + err.Error())
			pause = max(c.threshold, time.Second)
		}
	}
}

// check reports a silence that is due, and returns how soon the next could be.
func (c *monitorActivity) check(tx flowfile.Tx) (time.Duration, error) {
	silent, since := c.isSilent(tx), c.active
	if c.waitsFirst && !c.seen || silent && !c.repeats {
		return c.threshold, nil
	} else if silent {
		since = c.reported
	}
	if left := c.threshold - tx.Now().Sub(since); left > 0 {
		return left, nil
	}
	c.reported = tx.Now()
	setMillis(tx.State(), silentSinceKey, c.active.UnixMilli())
	return c.threshold, announce(tx, tx.Create(), c.active, &c.silenceText, inactive)
}

func announce(tx flowfile.Tx, message flowfile.File, since time.Time, text *flowfile.Value[string], to flowfile.Relationship) error {
	message.Set("inactivityStartMillis", strconv.FormatInt(since.UnixMilli(), 10))
	message.Set("inactivityDurationMillis", strconv.FormatInt(tx.Now().Sub(since).Milliseconds(), 10))
	content, err := text.For(message)
	message.SetBytes([]byte(content))
	tx.Send(message, to.Route())
	return err
}
