package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/repository"
)

// FlowFile describes a queued or kept FlowFile.
type FlowFile struct {
	UUID string
	// Position counts from 1.
	Position                     int
	Attributes                   map[string]string
	Size                         int64
	Entered, LineageStart, Since time.Time
	// PenaltyEnds is zero when it has none.
	PenaltyEnds time.Time
	Runs        []string
	Failures    []repository.Failure
	// Retryable says that RetryRun would give a kept FlowFile again.
	Retryable bool
}

// Attributes returns a stored FlowFile's attributes, with its uuid.
func (e *Engine) Attributes(data *repository.Data) map[string]string {
	attributes := data.Attributes.Map()
	attributes[flowfile.UUID] = e.repo.UUID(data.ID)
	return attributes
}

func (e *Engine) describeItem(item *repository.Item, position int) FlowFile {
	f := FlowFile{
		UUID: e.repo.UUID(item.ID), Position: position, Attributes: e.Attributes(&item.Data), Size: item.Content.Size(),
		Entered: time.UnixMilli(item.Entered), LineageStart: time.UnixMilli(item.Lineage), Since: time.UnixMilli(item.Queued),
		Retryable: item.Note != nil && e.edges[item.Note.Home] != nil,
	}
	if item.NotBefore > time.Now().UnixMilli() {
		f.PenaltyEnds = time.UnixMilli(item.NotBefore)
	}
	for _, run := range runsOf(item.Trail) {
		f.Runs = append(f.Runs, e.repo.UUID(run))
	}
	if failed(item.Trail) {
		f.Failures = item.Trail.Failures
	}
	return f
}

// page lists held FlowFiles first, since they were at the front. The id is a connection's, or from KeptQueue.
func (e *Engine) page(id string, offset, limit int) (items []*repository.Item, total int, err error) {
	g := e.edges[id]
	if g == nil && !strings.HasPrefix(id, keptPrefix) {
		return nil, 0, fmt.Errorf("connection %s: %w", id, ErrNotFound)
	}
	q := e.repo.Queue(id)
	if g == nil {
		defer q.Forget()
	} else if g.held > 0 {
		for _, b := range g.to.binsInOrder() {
			for _, held := range b.items {
				if held.edge == g && offset > 0 {
					offset--
				} else if held.edge == g && len(items) < limit {
					items = append(items, held.item)
				}
			}
		}
	}
	waiting, err := q.Page(offset, limit-len(items))
	if items, total = append(items, waiting...), q.Len(); g == nil || err != nil {
		return items, total, err
	}
	leaving, err := g.pageLanes(max(offset-q.Waiting(), 0), limit-len(items))
	balancing, _ := g.abroad()
	return append(items, leaving...), total + balancing, err
}

// ListQueue describes a page of a queue, and counts all that is in it. FlowFiles being worked on are not listed.
func (e *Engine) ListQueue(id string, offset, limit int) (files []FlowFile, total int, err error) {
	e.lock()
	defer e.unlock()
	items, total, err := e.page(id, offset, limit)
	for i, item := range items {
		files = append(files, e.describeItem(item, offset+i+1))
	}
	return files, total, err
}

// OpenQueued describes one FlowFile of a queue and opens its content, which the caller closes. Position, if it is
// known from a listing, spares a search of a deep queue.
func (e *Engine) OpenQueued(id, uuid string, position int) (FlowFile, repository.Reader, error) {
	const pageSize = 2048
	wanted, known := e.repo.ParseUUID(uuid)
	look := func(offset int) (found FlowFile, content repository.Reader, more bool, err error) {
		e.lock()
		defer e.unlock()
		items, _, err := e.page(id, offset, pageSize)
		if at := slices.IndexFunc(items, func(item *repository.Item) bool { return item.ID == wanted }); at >= 0 {
			found = e.describeItem(items[at], offset+at+1)
			content, err = e.repo.Open(items[at].Content)
		}
		return found, content, len(items) == pageSize, err
	}
	found, content, _, err := look(max(position-pageSize, 0))
	for offset, more := 0, known; more && content == nil && err == nil; offset += pageSize {
		found, content, more, err = look(offset)
	}
	if content == nil && err == nil {
		err = fmt.Errorf("FlowFile %s is no longer in the queue: %w", uuid, ErrNotFound)
	}
	return found, content, err
}

// EmptyQueue durably drops what waits in a connection, which fails the runs that it belonged to.
func (e *Engine) EmptyQueue(ctx context.Context, id, who string) (count int, bytes int64, err error) {
	const atOnce = 8192 // others get the lock in between
	left := -1
	for left != 0 && err == nil {
		e.lock()
		if g := e.edges[id]; g == nil {
			err = fmt.Errorf("connection %s: %w", id, ErrNotFound)
		} else {
			if left < 0 {
				g.to.unholdAll()
				for _, l := range g.lanes {
					l.dealAgain(nil)
				}
				left = g.queue.Waiting()
			}
			items := g.queue.Take(nil, min(left, atOnce), afterEveryPenalty, nil)
			for _, item := range items {
				count, bytes = count+1, bytes+item.Content.Size()
			}
			e.drop(g, items, eventDrop, "the queue was emptied by "+who)
			if left -= len(items); len(items) == 0 {
				left = 0
			}
		}
		e.unlock()
	}
	return count, bytes, e.durably(ctx, func() error { return err })
}

// Replay gives the input of a provenance event to its processor again, as a run of its own. It needs the input's
// content, which is there if the event was sampled or the FlowFile is among a run's kept ones.
func (e *Engine) Replay(ctx context.Context, event repository.Event) (uuid, runID string, err error) {
	err = e.durably(ctx, func() error {
		g := e.edges[event.Queue]
		if g == nil {
			return conflict("the FlowFile did not come from a connection that still exists")
		}
		data, done := e.replayable(event)
		if data == nil {
			return conflict("the FlowFile's content is no longer available")
		}
		defer done()
		r := e.newRun(TriggerReplay, g.to.groupID)
		e.begin(r)
		uuid, runID = e.repo.UUID(e.replay(*data, g, r).ID), r.ID
		return nil
	})
	return uuid, runID, err
}

// replayable prefers the kept FlowFile, which done then removes, so that a later retry of its run does not repeat it.
func (e *Engine) replayable(event repository.Event) (data *repository.Data, done func()) {
	for _, run := range runsOf(event.File.Trail) {
		kept := e.keptQueue(run)
		items := kept.Take(nil, 1, afterEveryPenalty, func(item *repository.Item) repository.Verdict {
			if item.ID == event.File.ID && item.Note.Home == event.Queue {
				return repository.Accept
			}
			return repository.Skip
		})
		if len(items) > 0 {
			return &items[0].Data, func() { kept.Remove(items[0]); e.keptChanged(run) }
		}
		kept.Forget()
	}
	return event.Input, func() {}
}
