package engine

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/repository"
)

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
