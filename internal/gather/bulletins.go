package gather

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

// Bulletin is a bulletin with the node that it came from.
type Bulletin struct {
	engine.Bulletin
	Node Node
}

type bulletinFilter struct {
	Sources map[string]bool
	Until   time.Time
}

func (c *Cluster) answerBulletins() {
	c.bulletins = NewSurvey(c, "bulletins", Glance, func(_ context.Context, after map[string]int64) ([]engine.Bulletin, error) {
		seen := after[c.engine.NodeID()]
		return slices.DeleteFunc(c.engine.Bulletins(), func(b engine.Bulletin) bool { return b.Time.UnixMicro() <= seen }), nil
	})
	c.clearBulletins = NewSurvey(c, "clear-bulletins", Search, func(_ context.Context, filter bulletinFilter) (int, error) {
		return c.engine.ClearBulletins(func(b engine.Bulletin) bool {
			return filter.Sources[b.SourceID] && b.Time.UnixMilli() <= filter.Until.UnixMilli()
		}), nil
	})
}

// locate numbers a cluster's bulletins by their time, so that "after this id" means the same on every node.
func locate(bulletin engine.Bulletin, node Node) Bulletin {
	if node.ID != "" {
		bulletin.ID = bulletin.Time.UnixMicro()
	}
	return Bulletin{bulletin, node}
}

// Own describes a bulletin of this node.
func (c *Cluster) Own(bulletin engine.Bulletin) Bulletin {
	node, _ := c.Node(c.engine.NodeID()) // a lone engine has none
	return locate(bulletin, node)
}

// Bulletins lists those of all nodes, oldest first. After has, by node id, the last that the caller already has.
func (c *Cluster) Bulletins(ctx context.Context, after map[string]int64) (all []Bulletin) {
	parts, _ := c.bulletins.All(ctx, after).Answered(ctx) // this node's cannot fail
	for _, part := range parts {
		for _, bulletin := range part.Result {
			all = append(all, locate(bulletin, part.Node))
		}
	}
	slices.SortStableFunc(all, func(a, b Bulletin) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// ClearBulletins deletes those of some components up to a time, and counts them.
func (c *Cluster) ClearBulletins(ctx context.Context, sources map[string]bool, until time.Time) (cleared int, err error) {
	parts := c.clearBulletins.All(ctx, bulletinFilter{sources, until})
	for _, part := range parts {
		cleared += part.Result
	}
	return cleared, parts.Done(ctx)
}
