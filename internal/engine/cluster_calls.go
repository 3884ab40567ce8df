package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/flow"
)

const (
	topicReach    = "reach"
	topicOrphans  = "orphans"
	topicStartRun = "start-run"
	topicRoom     = "room"
	topicParcel   = "parcel"
	topicRemind   = "remind"
)

func (e *Engine) topics() map[string]cluster.Handler {
	return map[string]cluster.Handler{
		topicReach:    answer(e.reach),
		topicOrphans:  answer(e.vetEdit),
		topicStartRun: answer(e.startRunHere),
		topicRoom:     answer(e.offerRoom),
		topicParcel:   e.receiveParcel,
		topicRemind:   answer(e.reportAgain),
	}
}

func (e *Engine) handleCall(ctx context.Context, topic string, body io.Reader) (reply []byte, err error) {
	defer catchPanic(&err)
	e.lock()
	handle := e.cluster.topics[topic]
	e.unlock()
	if handle == nil {
		return nil, fmt.Errorf("the node is not ready for %q", topic)
	}
	return handle(ctx, topic, body)
}

// Answer has a node answer the other nodes' Ask on a topic. On a lone engine it does nothing.
func Answer[Q, R any](e *Engine, topic string, handle func(context.Context, Q) (R, error)) {
	if e.cluster != nil {
		e.lock()
		defer e.unlock()
		e.cluster.topics[topic] = answer(handle)
	}
}

// outcome carries a result, or an error of a kind that callers tell apart.
type outcome[R any] struct {
	Result R
	Error  string `json:",omitempty"`
	Kind   string `json:",omitempty"`
}

const faultKind = "fault"

var errorKinds = map[string]error{
	"not found": ErrNotFound, "conflict": ErrConflict, "closed": ErrClosed, "unreachable": ErrUnreachable, faultKind: flow.Fault{},
}

func kindOf(err error) string {
	if _, isFault := errors.AsType[flow.Fault](err); isFault {
		return faultKind
	}
	for name, kind := range errorKinds {
		if name != faultKind && errors.Is(err, kind) {
			return name
		}
	}
	return ""
}

type remoteError struct {
	message string
	kind    error
}

func (r remoteError) Error() string { return r.message }
func (r remoteError) Unwrap() error { return r.kind }

func answer[Q, R any](handle func(context.Context, Q) (R, error)) cluster.Handler {
	return func(ctx context.Context, _ string, body io.Reader) ([]byte, error) {
		var request Q
		if err := json.NewDecoder(body).Decode(&request); err != nil {
			return nil, err
		}
		result, err := handle(ctx, request)
		out := outcome[R]{Result: result}
		if err != nil {
			out.Error, out.Kind = err.Error(), kindOf(err)
		}
		return json.Marshal(out)
	}
}

// Ask calls another node. The request and the result travel as JSON; compressed, the result must fit one NATS message.
func Ask[R any](ctx context.Context, e *Engine, node, topic string, request any) (R, error) {
	var out outcome[R]
	reply, err := AskBytes(ctx, e, node, topic, request)
	if err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err == nil && out.Error != "" {
		err = remoteError{out.Error, errorKinds[out.Kind]}
	}
	return out.Result, err
}

// Reply is one node's answer to AskAll.
type Reply[R any] struct {
	Node   Member
	Result R
	Err    error
}

// AskAll calls every other node that is present, at once. A lone engine gets no replies.
func AskAll[R any](ctx context.Context, e *Engine, topic string, request any) []Reply[R] {
	if e.cluster == nil {
		return nil
	}
	e.lock()
	var replies []Reply[R]
	for _, member := range e.cluster.peers() {
		replies = append(replies, Reply[R]{Node: member})
	}
	e.unlock()
	var asking sync.WaitGroup
	for i := range replies {
		asking.Go(func() { replies[i].Result, replies[i].Err = Ask[R](ctx, e, replies[i].Node.ID, topic, request) })
	}
	asking.Wait()
	return replies
}

// spread waits a little for the other nodes to act on the log up to an entry, so that a client who is told of a change
// by one node finds it on the next.
func (e *Engine) spread(ctx context.Context, seq uint64) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	AskAll[struct{}](ctx, e, topicReach, seq)
}

// reach waits until the node has acted on the log up to an entry.
func (e *Engine) reach(ctx context.Context, seq uint64) (struct{}, error) {
	c := e.cluster
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c.link.Nudge()
	return struct{}{}, e.awaitCluster(ctx, func() bool { return c.position >= seq && c.flowSeq >= c.entries[flowKey].Seq })
}
