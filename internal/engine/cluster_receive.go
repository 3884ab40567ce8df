package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

const receiptPrefix = "engine/cluster/received/" // node id, queue id → the number of the last parcel

func (e *Engine) readReceipts() error {
	return e.repo.Scan(receiptPrefix, func(key string, value []byte) bool {
		e.cluster.received[key] = binary.BigEndian.Uint64(value)
		return true
	})
}

type roomRequest struct {
	Queue string
	// Pressing disregards back pressure.
	Pressing bool
}

// offerRoom waits a while for there to be some.
func (e *Engine) offerRoom(ctx context.Context, request roomRequest) (room, error) {
	const patience = time.Second
	deadline := time.After(patience)
	for {
		e.lock()
		offered := e.roomFor(request)
		var freed chan struct{}
		if g := e.edges[request.Queue]; g != nil && offered.Files == 0 {
			if g.freed == nil {
				g.freed = make(chan struct{})
			}
			freed = g.freed
		}
		e.unlock()
		if offered.Files > 0 {
			return offered, nil
		}
		select {
		case <-freed:
		case <-deadline:
			return offered, nil
		case <-ctx.Done():
			return offered, ErrClosed
		}
	}
}

// roomFor looks only at this node's own queue. Counting what waits for other nodes would let two wait for each other.
func (e *Engine) roomFor(request roomRequest) room {
	plenty, g := room{Files: math.MaxInt32, Bytes: math.MaxInt64}, e.edges[request.Queue]
	switch err := e.repo.DiskLow(); {
	case err != nil:
		return room{Obstacle: err.Error()}
	case e.cluster.leaving() || e.closing:
		return room{}
	case request.Pressing || g == nil || g.unlimited || g.inCycle && g.ownRoom() == 0 && g.to.roomIn(outsideCycle) > 0 && g.to.roomDownstream() == 0:
		return plenty
	case g.ownRoom() == 0:
		return room{Obstacle: g.to.obstacle(map[*node]bool{})}
	}
	if g.maxCount > 0 {
		plenty.Files = g.ownRoom()
	}
	if g.maxBytes > 0 {
		plenty.Bytes = max(g.maxBytes-g.queue.Bytes()+g.heldBytes, 1)
	}
	return plenty
}

func (e *Engine) receiveParcel(ctx context.Context, _ string, body io.Reader) ([]byte, error) {
	c := e.cluster
	var head label
	encoded, err := repository.ReadFrame(body)
	if err = cmp.Or(err, json.Unmarshal(encoded, &head)); err != nil {
		return nil, err
	}
	if _, err := e.reach(ctx, head.Flow); err != nil {
		return nil, errors.New("it has not yet taken the latest flow")
	}
	if head.Compressed {
		body = s2.NewReader(body)
	}
	files, readErr := e.repo.ReadParcel(body)
	var items []*repository.Item
	err = e.durably(ctx, func() (err error) {
		if err = readErr; err == nil && head.Number > c.received[head.From+"/"+head.Queue] {
			items, err = e.takeParcel(head, files)
		}
		for _, data := range files {
			e.repo.Release(data.Content)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	e.traceItems(head.Queue, repository.Event{Type: string(flowfile.Received), URI: nodeURI(head.From)}, items...)
	e.lock()
	defer e.unlock()
	return encode(e.roomFor(roomRequest{Queue: head.Queue})), nil
}

func (e *Engine) takeParcel(head label, files []repository.Data) ([]*repository.Item, error) {
	c := e.cluster
	if e.closing {
		return nil, ErrClosed
	}
	if standing := c.member(head.From).Standing; standing == Removed {
		return nil, errRemoved
	}
	var runs []*run
	for _, p := range head.Runs {
		r := e.hear(p)
		if r == nil {
			continue
		}
		if rival := e.earlierClaimant(r); rival != nil {
			return nil, fmt.Errorf("the run %s has other parameters, and is still using the group", rival.ID)
		}
		runs = append(runs, r)
	}
	key := head.From + "/" + head.Queue
	c.received[key] = head.Number
	e.putNumber(receiptPrefix+key, head.Number)
	items := make([]*repository.Item, len(files))
	for i := range files {
		items[i] = &repository.Item{Data: files[i]}
		e.arrive(head.Queue, items[i])
	}
	for _, r := range runs {
		e.countReceipt(r, head.From)
		if r.discarded() {
			e.cancelled[r] = struct{}{}
		}
	}
	e.reviewOffloading()
	return items, nil
}
