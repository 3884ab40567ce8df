package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/millrace/millrace/repository"
)

// restoredKey marks a copy of a node. The other nodes have gone on since it was made, so with them it would repeat
// FlowFiles that it has passed on, and number new parcels like ones that they have had.
const restoredKey = "engine/cluster/restored"

// Detach makes a lone server of a node that was restored from a backup. It takes back what was on its way to other
// nodes, and fails the unfinished runs. It reports whether the directory was a node's.
func (e *Engine) Detach(ctx context.Context) (wasNode bool, err error) {
	if enrolment, err := e.repo.Enrolment(); enrolment == nil {
		return false, err
	}
	return true, e.durably(ctx, func() error {
		for _, q := range slices.Collect(e.repo.Queues()) {
			kind, name, _ := strings.Cut(q.ID(), "/")
			if _, queueID, _ := strings.Cut(name, "/"); kind+"/" == outboxPrefix || kind+"/" == parcelPrefix {
				for _, item := range takeAll(q, nil) {
					e.arrive(queueID, &repository.Item{Data: item.Data, NotBefore: item.NotBefore})
					e.unpark(q, item)
				}
			}
		}
		for _, r := range e.runs {
			if !r.ended() {
				r.Reason = "it was restored from a backup of one node, without the FlowFiles of the others"
				e.declare(r, Failed)
			}
		}
		e.repo.Put(restoredKey, []byte{1})
		return nil
	})
}

func (e *Engine) isRestored() (bool, error) {
	mark, err := e.repo.Get(restoredKey)
	return mark != nil, err
}

func (e *Engine) refuseRestored() error {
	if restored, err := e.isRestored(); !restored {
		return err
	}
	return conflict("%s was restored from a backup of a node, and can only be served alone; a node joins with an empty data directory", e.repo.Dir())
}
