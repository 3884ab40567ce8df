package gather

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/millrace/millrace/internal/engine"
)

// FlowFile is a queued FlowFile with the node that holds it. Its position is in that node's queue.
type FlowFile struct {
	engine.FlowFile
	Node Node
}

// Amount is some FlowFiles and their size.
type Amount struct{ Count, Bytes int64 }

// Add adds other to a.
func (a *Amount) Add(other Amount) { a.Count, a.Bytes = a.Count+other.Count, a.Bytes+other.Bytes }

type pageRequest struct {
	Queue         string
	Offset, Limit int
}

type page struct {
	Files []engine.FlowFile
	Total int
}

type fileRequest struct {
	Queue, UUID string
	Position    int
}

type openFile struct {
	File    engine.FlowFile
	Content Loan
}

type dropRequest struct {
	Queues []string
	Who    string
}

func (c *Cluster) answerQueues() {
	c.list = NewSurvey(c, "list-queue", Search, func(_ context.Context, r pageRequest) (p page, err error) {
		p.Files, p.Total, err = c.engine.ListQueue(r.Queue, r.Offset, r.Limit)
		return p, err
	})
	c.open = NewSurvey(c, "open-queued", Search, func(_ context.Context, r fileRequest) (openFile, error) {
		file, content, err := c.engine.OpenQueued(r.Queue, r.UUID, r.Position)
		if err != nil {
			return openFile{}, err
		}
		loan, err := c.Lend(content)
		return openFile{file, loan}, err
	})
	c.empty = NewSurvey(c, "empty-queues", Work, func(ctx context.Context, r dropRequest) (dropped Amount, _ error) {
		for _, id := range r.Queues {
			count, bytes, err := c.engine.EmptyQueue(ctx, id, r.Who)
			if dropped.Add(Amount{int64(count), bytes}); err != nil {
				return dropped, err
			}
		}
		return dropped, nil
	})
}

func (p page) appendTo(files []FlowFile, node Node) []FlowFile {
	for _, file := range p.Files {
		files = append(files, FlowFile{file, node})
	}
	return files
}

// ListFronts describes the FlowFiles that are nearest to the front of a queue on any node, and counts all that is in it.
func (c *Cluster) ListFronts(ctx context.Context, id string, limit int) (files []FlowFile, total int, err error) {
	parts, err := c.list.All(ctx, pageRequest{id, 0, limit}).Answered(ctx)
	for _, part := range parts {
		files, total = part.Result.appendTo(files, part.Node), total+part.Result.Total
	}
	slices.SortStableFunc(files, func(a, b FlowFile) int { return cmp.Compare(a.Position, b.Position) })
	return files[:min(len(files), limit)], total, err
}

// ListQueue describes a page of a queue, in which each node's FlowFiles follow those of the node before.
func (c *Cluster) ListQueue(ctx context.Context, id string, offset, limit int) (files []FlowFile, total int, err error) {
	if !c.engine.Clustered() {
		only, err := c.list.here(ctx, pageRequest{id, offset, limit})
		return only.appendTo(nil, Node{}), only.Total, err
	}
	sizes, err := c.list.All(ctx, pageRequest{Queue: id}).Answered(ctx)
	for _, size := range sizes {
		start := max(offset-total, 0)
		if total += size.Result.Total; err == nil && start < size.Result.Total && len(files) < limit {
			var part page
			part, err = c.list.Of(ctx, size.Node, pageRequest{id, start, limit - len(files)})
			files = part.appendTo(files, size.Node)
		}
	}
	return files, total, err
}

// OpenQueued describes a FlowFile and opens its content, which the caller closes. The node's id and the position, if
// they are known from a listing, spare a search.
func (c *Cluster) OpenQueued(ctx context.Context, id, uuid, nodeID string, position int) (FlowFile, io.ReadSeekCloser, error) {
	nodes := c.Nodes()
	if at := slices.IndexFunc(nodes, func(n Node) bool { return n.ID == nodeID }); at > 0 {
		nodes[0], nodes[at] = nodes[at], nodes[0]
	}
	var absent, failed error
	for _, node := range nodes {
		found, err := c.open.Of(ctx, node, fileRequest{id, uuid, position})
		switch {
		case err == nil:
			return FlowFile{found.File, node}, c.Borrow(ctx, found.Content), nil
		case errors.Is(err, engine.ErrNotFound):
			absent = err
		case node.Standing != engine.Offloaded:
			failed = err
		}
	}
	return FlowFile{}, nil, cmp.Or(failed, absent)
}

// EmptyQueues durably drops what waits in connections on every node that is present.
func (c *Cluster) EmptyQueues(ctx context.Context, ids []string, who string) (dropped Amount, err error) {
	parts := c.empty.All(ctx, dropRequest{ids, who})
	for _, part := range parts {
		dropped.Add(part.Result)
	}
	return dropped, parts.Done(ctx)
}
