package gather

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

type none = struct{}

// Cluster is an engine together with its peers. An engine has at most one.
type Cluster struct {
	engine *engine.Engine
	loans  sync.Map // handle → lent

	report         Survey[none, Report]
	history        Survey[[]string, Histories]
	bulletins      Survey[map[string]int64, []engine.Bulletin]
	clearBulletins Survey[bulletinFilter, int]
	list           Survey[pageRequest, page]
	open           Survey[fileRequest, openFile]
	empty          Survey[dropRequest, Amount]
	state          Survey[string, map[string]string]
	clearState     Survey[clearRequest, none]
	resetCounters  Survey[[]Counter, none]
	terminate      Survey[string, none]
	runOnce        Survey[string, string]
}

// New has an engine answer its peers.
func New(e *engine.Engine) *Cluster {
	c := &Cluster{engine: e}
	c.answerLoans()
	c.answerStatus(time.Now())
	c.answerBulletins()
	c.answerQueues()
	c.state = NewSurvey(c, "state", Search, func(_ context.Context, id string) (map[string]string, error) { return e.State(id) })
	c.clearState = NewSurvey(c, "clear-state", Work, func(ctx context.Context, r clearRequest) (none, error) {
		return none{}, e.ClearState(ctx, r.ID, func(key string) bool {
			return slices.Contains(r.Keep[""], key) || slices.Contains(r.Keep[e.NodeID()], key)
		})
	})
	c.resetCounters = NewSurvey(c, "reset-counters", Search, func(_ context.Context, counters []Counter) (none, error) {
		for _, counter := range counters {
			e.ResetCounter(counter.Processor, counter.Name)
		}
		return none{}, nil
	})
	c.terminate = NewSurvey(c, "terminate", Search, func(_ context.Context, id string) (none, error) { e.Terminate(id); return none{}, nil })
	c.runOnce = NewSurvey(c, "run-once", Search, func(_ context.Context, id string) (string, error) { return e.RunOnce(id) })
	return c
}

// Engine is this node's.
func (c *Cluster) Engine() *engine.Engine { return c.engine }

// States returns each node's own state of a component.
func (c *Cluster) States(ctx context.Context, id string) (Replies[map[string]string], error) {
	return c.state.All(ctx, id).Answered(ctx)
}

type clearRequest struct {
	ID   string
	Keep map[string][]string
}

// ClearState deletes a component's state everywhere. Keep has the keys to spare by node id, and under "" those for every node.
func (c *Cluster) ClearState(ctx context.Context, id string, keep map[string][]string) error {
	request := clearRequest{id, keep}
	if c.engine.SharesState(id) {
		_, err := c.clearState.here(ctx, request)
		return err
	}
	for _, node := range c.Nodes() {
		if !node.Present && node.Standing != engine.Offloaded {
			return fmt.Errorf("%w: the node %q is away, and would keep its own state", engine.ErrConflict, node.Name)
		}
	}
	return c.clearState.All(ctx, request).Done(ctx)
}

// Counter names one of a processor's counters.
type Counter struct{ Processor, Name string }

// ResetCounters sets counters to zero on every node.
func (c *Cluster) ResetCounters(ctx context.Context, counters ...Counter) error {
	return c.resetCounters.All(ctx, counters).Done(ctx)
}

// Terminate interrupts a processor's tasks on every node.
func (c *Cluster) Terminate(ctx context.Context, id string) error {
	return c.terminate.All(ctx, id).Done(ctx)
}

// RunOnce triggers a processor on every node. A source starts one run, whose id it returns.
func (c *Cluster) RunOnce(ctx context.Context, id string) (runID string, err error) {
	if runID, err = c.engine.RunOnce(id); runID != "" || err != nil {
		return runID, err
	}
	for _, node := range c.Nodes() {
		if node.Present && !node.Self && (node.Standing == engine.Active || node.Standing == engine.Withdrawn) {
			if _, err := c.runOnce.Of(ctx, node, id); err != nil {
				return "", err
			}
		}
	}
	return "", nil
}
