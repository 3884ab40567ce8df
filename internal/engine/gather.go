package engine

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/millrace/millrace/repository"
)

// AnswerBytes is Answer for content, which JSON would slow down. Its errors lose their kind.
func AnswerBytes[Q any](e *Engine, topic string, handle func(Q) ([]byte, error)) {
	if e.cluster == nil {
		return
	}
	e.lock()
	defer e.unlock()
	e.cluster.topics[topic] = func(_ context.Context, _ string, body io.Reader) ([]byte, error) {
		var request Q
		if err := json.NewDecoder(body).Decode(&request); err != nil {
			return nil, err
		}
		return handle(request)
	}
}

// AskBytes calls a topic of AnswerBytes.
func AskBytes(ctx context.Context, e *Engine, node, topic string, request any) ([]byte, error) {
	return e.cluster.link.Call(ctx, node, topic, 0, func(w io.Writer) error { return json.NewEncoder(w).Encode(request) })
}

// AwaitAbsence returns when a node is away, or ctx ends.
func (e *Engine) AwaitAbsence(ctx context.Context, node string) {
	_ = e.awaitCluster(ctx, func() bool { return !e.cluster.present(node) }) // either is an end to the wait
}

// pageLanes lists what waits to go from an edge to other nodes.
func (g *edge) pageLanes(offset, limit int) (items []*repository.Item, err error) {
	for _, node := range slices.Sorted(maps.Keys(g.lanes)) {
		for _, q := range []*repository.Queue{g.lanes[node].parcel, g.lanes[node].outbox} {
			waiting, err := q.Page(offset, limit-len(items))
			if err != nil {
				return nil, err
			}
			items, offset = append(items, waiting...), max(offset-q.Waiting(), 0)
		}
	}
	return items, nil
}
