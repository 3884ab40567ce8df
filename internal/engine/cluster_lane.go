package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/repository"
)

// A lane takes one queue's FlowFiles to one other node. They wait in its outbox, from where they can still be dealt to
// another node. Then a batch becomes the parcel, which is numbered and on disk before it is sent, and is sent until the
// receiver says that its own disk has it. The receiver stores the last number with the FlowFiles, and so takes each
// parcel once.
const (
	outboxPrefix = "outbox/" // node id, queue id
	parcelPrefix = "parcel/"
	numberPrefix = "engine/cluster/parcel/"

	parcelFiles  = 4096
	parcelWeight = 4 << 20
	parcelBytes  = 64 << 20
)

type lane struct {
	e              *Engine
	queueID, to    string
	outbox, parcel *repository.Queue
	number         uint64
	dealtAmong     []string

	sending bool
	cancel  context.CancelFunc
	room    room
	trouble string
}

// room is what a receiver can still take, or why it takes nothing.
type room struct {
	Files    int
	Bytes    int64
	Obstacle string
}

// label goes before a parcel.
type label struct {
	From, Queue string
	Number      uint64
	// Flow is the least that the receiver's flow must be, and Runs the sender's reports on the FlowFiles' runs.
	Flow       uint64
	Runs       []*runReport
	Compressed bool
}

func (e *Engine) lanesOf(queueID string) map[string]*lane {
	if e.cluster.lanes[queueID] == nil {
		e.cluster.lanes[queueID] = map[string]*lane{}
	}
	return e.cluster.lanes[queueID]
}

func (e *Engine) lane(queueID, to string) *lane {
	lanes := e.lanesOf(queueID)
	if lanes[to] == nil {
		name := to + "/" + queueID
		lanes[to] = &lane{e: e, queueID: queueID, to: to, outbox: e.repo.Queue(outboxPrefix + name), parcel: e.repo.Queue(parcelPrefix + name)}
	}
	return lanes[to]
}

// laneEnds reads from the name of an outbox or a parcel the node that it goes to and the queue that it serves.
func laneEnds(q *repository.Queue) (to, queueID string, isLane bool) {
	kind, name, _ := strings.Cut(q.ID(), "/")
	to, queueID, _ = strings.Cut(name, "/")
	return to, queueID, kind+"/" == outboxPrefix || kind+"/" == parcelPrefix
}

func (e *Engine) restoreLanes() (err error) {
	for q := range e.repo.Queues() {
		if to, queueID, isLane := laneEnds(q); isLane {
			l := e.lane(queueID, to)
			if l.number, err = e.readNumber(l.numberKey()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) eachLane(visit func(*lane)) {
	if e.cluster == nil {
		return
	}
	for _, lanes := range e.cluster.lanes {
		for _, l := range lanes {
			visit(l)
		}
	}
}

func (l *lane) numberKey() string { return numberPrefix + l.to + "/" + l.queueID }

func (l *lane) size() int {
	if l == nil {
		return 0
	}
	return l.outbox.Len() + l.parcel.Len()
}

func (l *lane) count(run uint64) int { return countOf(l.outbox, run) + countOf(l.parcel, run) }

func countOf(q *repository.Queue, run uint64) int {
	return q.Tally()[repository.Tag{Run: run}] + q.Tally()[repository.Tag{Run: run, Failed: true}]
}

// abroad counts what an edge has on its way to other nodes.
func (g *edge) abroad() (count int, bytes int64) {
	for _, l := range g.lanes {
		count, bytes = count+l.size(), bytes+l.outbox.Bytes()+l.parcel.Bytes()
	}
	return count, bytes
}

// stranded counts a run's FlowFiles that wait here for nodes that are away.
func (e *Engine) stranded(r *run) (count int) {
	e.eachLane(func(l *lane) {
		if !e.cluster.present(l.to) {
			count += l.count(r.id)
		}
	})
	return count
}

// obstacle says why the lane is not moving, or returns "".
func (l *lane) obstacle() string {
	c := l.e.cluster
	switch name := c.member(l.to).Name; {
	case l.size() == 0:
	case !c.present(l.to):
		return fmt.Sprintf("%d FlowFiles wait for the node %q, which is away", l.size(), name)
	case l.trouble != "":
		return fmt.Sprintf("cannot send to the node %q: %s", name, l.trouble)
	case l.room.Obstacle != "":
		return fmt.Sprintf("on the node %q: %s", name, l.room.Obstacle)
	}
	return ""
}

func (l *lane) push(item *repository.Item) {
	if !repository.IsShared(item.ID) { // it was here before the node joined
		item.ID = l.e.repo.NextID()
	}
	for _, id := range runsOf(item.Trail) { // one that was at rest is in motion again
		l.e.reopen(id)
	}
	l.outbox.Push(item)
	l.e.countLive(item.Trail, 1)
	l.wake()
}

func (l *lane) canSend() bool {
	e := l.e
	return l.size() > 0 && e.cluster.joined && e.mode != Idle && !e.closing && e.cluster.present(l.to)
}

// wake starts to send if there is something to, and otherwise breaks off.
func (l *lane) wake() {
	if l.sending {
		if l.cancel != nil && (l.e.closing || !l.e.cluster.present(l.to)) {
			l.cancel()
		}
	} else if l.canSend() {
		l.sending = true
		l.e.cluster.workers.Go(l.send)
	}
}

func (l *lane) send() {
	e := l.e
	e.lock()
	defer e.unlock()
	for pause := retryPause; l.canSend(); {
		var ctx context.Context
		ctx, l.cancel = context.WithCancel(e.cluster.ctx)
		err := l.step(ctx)
		if l.trouble = ""; err == nil {
			pause = retryPause
		} else {
			l.trouble = err.Error()
			e.unlock()
			cluster.Pause(ctx, pause)
			e.lock()
			pause = min(2*pause, 5*retryPause)
		}
		l.cancel()
	}
	l.sending, l.cancel = false, nil
	if e.cluster.member(l.to).Standing == Removed {
		l.giveUpParcel()
	}
	e.reviewOffloading()
}

// step has the lock, and lets go of it while it waits.
func (l *lane) step(ctx context.Context) (err error) {
	e := l.e
	if l.parcel.Len() == 0 && l.room.Files > 0 {
		l.pack()
	}
	if l.parcel.Len() > 0 {
		return l.deliver(ctx)
	}
	// A node that is leaving does not wait for room, or a stopped processor would keep it for ever.
	request, penalized := roomRequest{l.queueID, e.cluster.leaving()}, l.room.Files > 0
	e.unlock()
	var offered room
	if !penalized || cluster.Pause(ctx, retryPause) {
		offered, err = Ask[room](ctx, e, l.to, topicRoom, request)
	}
	e.lock()
	l.room = offered
	return err
}

func (l *lane) pack() {
	e := l.e
	var weight, bytes int64
	now := time.Now().UnixMilli()
	if e.cluster.leaving() {
		now = afterEveryPenalty
	}
	items := l.outbox.Take(nil, min(l.room.Files, parcelFiles), now, func(item *repository.Item) repository.Verdict {
		if weight >= parcelWeight || bytes >= min(l.room.Bytes, parcelBytes) {
			return repository.Stop
		}
		weight, bytes = weight+item.Weight(), bytes+item.Content.Size()
		return repository.Accept
	})
	for _, item := range items {
		l.parcel.Push(&repository.Item{Data: item.Data})
		l.outbox.Remove(item)
	}
	if len(items) > 0 {
		l.number = e.repo.NextID()
		e.putNumber(l.numberKey(), l.number)
	}
}

func (l *lane) deliver(ctx context.Context) error {
	e, c := l.e, l.e.cluster
	g := e.edges[l.queueID]
	head := label{From: c.id, Queue: l.queueID, Number: l.number, Flow: c.flowSeq, Compressed: g != nil && g.compresses}
	runs := map[*run]bool{}
	for tag := range l.parcel.Tally() {
		if r := e.runs[tag.Run]; r != nil && r.sharing != nil && !runs[r] {
			runs[r], head.Runs = true, append(head.Runs, e.stamp(e.reportOn(r)))
		}
	}
	items, size, cut := takeAll(l.parcel, nil), l.parcel.Bytes(), e.repo.Cut()
	e.unlock()
	offered, err := l.transmit(ctx, head, items, size, cut)
	e.lock()
	if err != nil {
		l.parcel.Return(items...)
		return err
	}
	l.room = offered
	for r := range runs {
		r.Ties.Sent = withEntry(r.Ties.Sent, l.to, r.Ties.Sent[l.to]+1)
		r.progressed = true
	}
	for _, item := range items {
		e.unpark(l.parcel, item)
	}
	e.repo.Delete(l.numberKey())
	if g != nil {
		g.madeRoom()
	}
	e.reviewOffloading()
	return nil
}

func (l *lane) transmit(ctx context.Context, head label, items []*repository.Item, size int64, cut *repository.Cut) (offered room, err error) {
	e := l.e
	if err := cut.Wait(ctx); err != nil {
		return offered, err
	}
	const perFile = 64
	reply, err := e.cluster.link.Call(ctx, l.to, topicParcel, size+perFile*int64(len(items)), func(w io.Writer) error {
		if err := repository.WriteFrame(w, encode(head)); err != nil {
			return err
		}
		if !head.Compressed {
			return e.repo.WriteParcel(w, items)
		}
		compressor := s2.NewWriter(w, s2.WriterConcurrency(1))
		return errors.Join(e.repo.WriteParcel(compressor, items), compressor.Close())
	})
	if err != nil {
		return offered, err
	}
	e.traceItems(l.queueID, repository.Event{Type: string(flowfile.Sent), URI: nodeURI(l.to)}, items...)
	return offered, json.Unmarshal(reply, &offered)
}

func nodeURI(id string) string { return "millrace://" + id }

// giveUpParcel keeps, as failed, what a node that is gone for good may or may not have taken.
func (l *lane) giveUpParcel() {
	for _, item := range takeAll(l.parcel, nil) {
		data := item.Data
		data.Trail = blame(data.Trail, repository.Failure{Component: l.queueID, Queue: l.queueID,
			Reason: fmt.Sprintf("the node %q was removed, and may or may not have processed this FlowFile", l.e.cluster.member(l.to).Name)})
		l.e.endAsFailed(&data)
		l.e.unpark(l.parcel, item)
	}
	if g := l.e.edges[l.queueID]; g != nil {
		g.madeRoom()
	}
}
