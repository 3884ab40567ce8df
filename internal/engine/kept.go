package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/repository"
)

// FlowFiles that failed, or whose run was cancelled, are kept in a queue of their run, the oldest of which are
// deleted. The note on each says which queue a retry puts it in.
const (
	keptPrefix = "kept/"
	keptFor    = 30 * 24 * time.Hour
	mostKept   = 10 << 30
)

func (e *Engine) keptQueue(run uint64) *repository.Queue {
	q := e.repo.Queue(keptPrefix + hexID(run))
	q.SetCold(true)
	return q
}

func (e *Engine) keptCount(run uint64) int {
	q := e.keptQueue(run)
	defer q.Forget()
	return q.Len()
}

// KeptQueue returns the id under which ListQueue and the like reach a run's kept FlowFiles.
func (e *Engine) KeptQueue(runID string) (string, error) {
	id, err := e.parseRunID(runID)
	return keptPrefix + hexID(id), err
}

func (e *Engine) keep(data repository.Data, home string) {
	var run uint64
	if runs := runsOf(data.Trail); len(runs) > 0 {
		run = runs[len(runs)-1]
	}
	if r := e.runs[run]; r != nil && home != "" {
		r.Retryable = true
		e.touch(r)
	}
	note := repository.Note{Home: home}
	if data.Note != nil {
		note.Progress = data.Note.Progress
	}
	data.Note, data.Queued = &note, time.Now().UnixMilli()
	e.keptQueue(run).Push(&repository.Item{Data: data})
}

// endAsFailed ends a FlowFile whose trail has a failure.
func (e *Engine) endAsFailed(data *repository.Data) {
	e.recordFailure(data)
	var home string
	if cause := data.Trail.Failures[0]; !cause.Altered {
		home = cause.Queue
	}
	e.keep(*data, home)
}

// discard fails a FlowFile that has nowhere left to go.
func (e *Engine) discard(data *repository.Data, component, reason string) {
	data.Trail = blame(data.Trail, repository.Failure{Component: component, Reason: reason})
	e.endAsFailed(data)
}

// sweepCancelled moves the waiting FlowFiles of cancelled runs among the kept ones. Those being worked on follow when
// their transactions end.
func (e *Engine) sweepCancelled() {
	if len(e.cancelled) == 0 {
		return
	}
	unwanted := func(id uint64) bool { _, cancelled := e.cancelled[e.runs[id]]; return cancelled }
	pick := func(item *repository.Item) repository.Verdict {
		runs := runsOf(item.Trail)
		if slices.ContainsFunc(runs, unwanted) && !slices.ContainsFunc(runs, func(id uint64) bool { return !unwanted(id) && e.runs[id] != nil }) {
			return repository.Accept
		}
		return repository.Skip
	}
	affects := func(q *repository.Queue) (affected bool) {
		for tag := range q.Tally() {
			affected = affected || unwanted(tag.Run)
		}
		return affected
	}
	for _, g := range e.edges {
		if !affects(g.queue) || g.resting {
			continue
		}
		for _, b := range g.to.bins {
			if slices.ContainsFunc(b.items, func(h heldItem) bool { return pick(h.item) == repository.Accept }) {
				g.to.unholdAll()
				break
			}
		}
		for _, item := range takeAll(g.queue, pick) {
			e.keep(item.Data, g.id)
			e.dequeue(g, item)
		}
	}
	e.eachLane(func(l *lane) {
		if g := e.edges[l.queueID]; g != nil && !g.resting && affects(l.outbox) {
			for _, item := range takeAll(l.outbox, pick) {
				e.keep(item.Data, g.id)
				e.unpark(l.outbox, item)
			}
			g.madeRoom()
		}
	})
	for r := range e.cancelled {
		if r.live == 0 && r.holds == 0 {
			delete(e.cancelled, r)
		}
	}
}

// RetryRun starts a run that gives a finished run's kept FlowFiles to the steps where they failed. It leaves those
// that came from a source, or whose content has changed since.
func (e *Engine) RetryRun(ctx context.Context, id string) (Run, error) {
	number, err := e.parseRunID(id)
	if err != nil {
		return Run{}, err
	}
	var retry *run
	err = e.durably(ctx, func() error {
		original, err := e.findRun(number)
		if err != nil {
			return err
		}
		if !original.State.Ended() {
			return conflict("the run has not ended yet")
		}
		for _, other := range e.runs {
			if !other.ended() && other.Trigger != TriggerListener && other.Trigger != TriggerTimer && other.GroupID == original.GroupID {
				return conflict("the run %s of the same group has not ended yet", other.ID)
			}
		}
		if rival := e.rivalOf(original.GroupID, original.Parameters); rival != nil {
			return conflict("the run %s has other parameters, and is still using the group", rival.ID)
		}
		keepers := e.keepers(number)
		if away := slices.IndexFunc(keepers, func(node string) bool { return !e.cluster.present(node) }); away >= 0 {
			return conflict("the node %q has some of the run's FlowFiles, and is away", e.cluster.member(keepers[away]).Name)
		}
		items := e.takeRetryable(number)
		if len(items)+len(keepers) == 0 && original.InMotion > 0 {
			return conflict("the run's FlowFiles are still queued, and go on by themselves when they can")
		} else if len(items)+len(keepers) == 0 {
			return conflict("the run has no FlowFiles that can be given again; any that it left queued have gone on")
		}
		retry = e.newRun(TriggerReplay, original.GroupID)
		retry.RetryOf, retry.Sources, retry.Parameters = id, original.Sources, original.Parameters
		e.claimGroup(retry)
		e.begin(retry)
		e.giveAgain(number, items, retry)
		for _, node := range keepers {
			e.invite(retry, node, nil)
		}
		return nil
	})
	if err != nil {
		return Run{}, err
	}
	e.spreadRun(ctx, retry.ID)
	return e.Run(retry.ID)
}

func (e *Engine) takeRetryable(run uint64) []*repository.Item {
	return takeAll(e.keptQueue(run), func(item *repository.Item) repository.Verdict {
		if e.edges[item.Note.Home] == nil {
			return repository.Skip
		}
		return repository.Accept
	})
}

func (e *Engine) giveAgain(original uint64, items []*repository.Item, retry *run) {
	kept := e.keptQueue(original)
	for _, item := range items {
		e.replay(item.Data, e.edges[item.Note.Home], retry)
		kept.Remove(item)
	}
	e.keptChanged(original)
}

// keptChanged has the other nodes told how many FlowFiles of a run are kept here.
func (e *Engine) keptChanged(run uint64) {
	if e.cluster != nil {
		if r := e.reopen(run); r != nil {
			e.touch(r)
		}
	}
}

// replay queues a copy of a FlowFile as part of a run.
func (e *Engine) replay(data repository.Data, g *edge, r *run) *repository.Item {
	parent, now := data.ID, time.Now().UnixMilli()
	data.ID, data.Trail, data.Entered, data.Queued = e.repo.NextID(), r.trail, now, now
	if data.Note != nil {
		data.Note = &repository.Note{Progress: data.Note.Progress}
	}
	item := &repository.Item{Data: data}
	e.traceItems(g.to.id, repository.Event{Type: eventReplay, Parents: []uint64{parent}, Queue: g.id}, item)
	e.enqueue(g, item)
	return item
}

// keptSize allows for attributes, so that empty FlowFiles are bounded too.
func keptSize(q *repository.Queue) int64 { return q.Bytes() + 256*int64(q.Len()) }

func (e *Engine) pruneKept() {
	var queues []*repository.Queue
	var total int64
	for q := range e.repo.Queues() {
		if strings.HasPrefix(q.ID(), keptPrefix) {
			queues, total = append(queues, q), total+keptSize(q)
		}
	}
	slices.SortFunc(queues, func(a, b *repository.Queue) int { return cmp.Compare(a.ID(), b.ID()) })
	for i, q := range queues {
		id, _ := strconv.ParseUint(strings.TrimPrefix(q.ID(), keptPrefix), 16, 64)
		first, _ := q.Page(0, 1)
		aged := len(first) > 0 && time.Since(time.UnixMilli(first[0].Queued)) > keptFor
		if newest := i == len(queues)-1; !aged && (total <= mostKept || newest) {
			return
		}
		total -= keptSize(q)
		e.logs.engine.Warn("deleting the kept FlowFiles of an old run", "run", e.repo.UUID(id), "flowfiles", q.Len())
		for q.Waiting() > 0 && e.repo.Err() == nil {
			for _, item := range q.Take(nil, largestBatch, afterEveryPenalty, nil) {
				q.Remove(item)
			}
		}
		q.Forget()
		e.keptChanged(id)
	}
}
