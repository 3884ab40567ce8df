// Package gather lets any node of a cluster answer for all of them. A lone engine is a cluster of one, which sends nothing.
package gather

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

// How long another node may take: to tell what it has in memory, to read its disk, and to change something.
const (
	Glance = time.Second
	Search = 10 * time.Second
	Work   = 5 * time.Minute
)

// Node is a member of the cluster. That of a lone engine has no id.
type Node struct{ engine.MemberStatus }

// HostPort is where the node serves HTTP.
func (n Node) HostPort() string {
	if n.ID == "" {
		return ""
	}
	return net.JoinHostPort(n.Address, strconv.Itoa(n.APIPort))
}

// Nodes lists the members, oldest first.
func (c *Cluster) Nodes() []Node {
	members, _ := c.engine.Members() // a node that is cut off sees the others as away
	nodes := make([]Node, len(members))
	for i, member := range members {
		nodes[i] = Node{member}
	}
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Self }) {
		nodes = append(nodes, Node{engine.MemberStatus{Self: true, Present: true}})
	}
	return nodes
}

// Node finds a member by its id.
func (c *Cluster) Node(id string) (Node, error) {
	for _, node := range c.Nodes() {
		if node.ID == id {
			return node, nil
		}
	}
	return Node{}, fmt.Errorf("node %s: %w", id, engine.ErrNotFound)
}

// Survey is a request that each node carries out for itself.
type Survey[Q, R any] struct {
	cluster  *Cluster
	topic    string
	patience time.Duration
	here     func(context.Context, Q) (R, error)
}

// envelope holds a result, or lends one that is too large for a message.
type envelope struct {
	Result json.RawMessage `json:",omitempty"`
	Loan   *Loan           `json:",omitempty"`
}

// NewSurvey has this node answer a topic. Requests and results travel as JSON, and may have any size.
func NewSurvey[Q, R any](c *Cluster, topic string, patience time.Duration, here func(context.Context, Q) (R, error)) Survey[Q, R] {
	engine.Answer(c.engine, topic, func(ctx context.Context, request Q) (envelope, error) {
		result, err := here(ctx, request)
		if err != nil {
			return envelope{}, err
		}
		encoded, err := json.Marshal(result)
		if len(encoded) > chunkSize {
			return envelope{Loan: new(c.shelve(bytes.NewReader(encoded), io.NopCloser(nil), int64(len(encoded))))}, err
		}
		return envelope{Result: encoded}, err
	})
	return Survey[Q, R]{c, topic, patience, here}
}

// Of asks one node.
func (s Survey[Q, R]) Of(ctx context.Context, node Node, request Q) (result R, err error) {
	if node.Self {
		return s.here(ctx, request)
	}
	if !node.Present {
		return result, fmt.Errorf("%w: the node %q is away", engine.ErrUnreachable, node.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	go func() {
		s.cluster.engine.AwaitAbsence(ctx, node.ID)
		cancel()
	}()
	reply, err := engine.Ask[envelope](ctx, s.cluster.engine, node.ID, s.topic, request)
	switch {
	case err != nil && ctx.Err() != nil:
		return result, fmt.Errorf("%w: the node %q did not answer, and may yet do what was asked", engine.ErrUnreachable, node.Name)
	case err != nil:
		return result, fmt.Errorf("the node %q: %w", node.Name, err)
	case reply.Loan == nil:
		return result, json.Unmarshal(reply.Result, &result)
	}
	large := s.cluster.Borrow(ctx, *reply.Loan)
	defer large.Close()
	return result, json.NewDecoder(large).Decode(&result)
}

// Reply is what one node answered.
type Reply[R any] struct {
	Node   Node
	Result R
	Err    error
}

// Replies are in the order of Nodes.
type Replies[R any] []Reply[R]

// From returns a node's result, if it is among them.
func (replies Replies[R]) From(nodeID string) (result R, found bool) {
	for _, r := range replies {
		if r.Node.ID == nodeID {
			return r.Result, true
		}
	}
	return result, false
}

// All asks every node at once. It passes over one that is away and has handed over its FlowFiles.
func (s Survey[Q, R]) All(ctx context.Context, request Q) Replies[R] {
	var replies Replies[R]
	for _, node := range s.cluster.Nodes() {
		if node.Present || node.Standing != engine.Offloaded {
			replies = append(replies, Reply[R]{Node: node})
		}
	}
	ask := func(r *Reply[R]) { r.Result, r.Err = s.Of(ctx, r.Node, request) }
	var others sync.WaitGroup
	for i := range replies {
		if !replies[i].Node.Self {
			others.Go(func() { ask(&replies[i]) })
		}
	}
	ask(&replies[slices.IndexFunc(replies, func(r Reply[R]) bool { return r.Node.Self })])
	others.Wait()
	return replies
}

// Answered leaves out the other nodes that failed. The error is this node's own.
func (replies Replies[R]) Answered(ctx context.Context) (answered Replies[R], err error) {
	for _, r := range replies {
		switch {
		case r.Err == nil:
			answered = append(answered, r)
		case r.Node.Self:
			err = r.Err
		default:
			leaveOut(ctx, r.Node)
		}
	}
	return answered, err
}

// Done returns the first error of a node that is present. One that is away is left out.
func (replies Replies[R]) Done(ctx context.Context) error {
	for _, r := range replies {
		if !r.Node.Present {
			leaveOut(ctx, r.Node)
		} else if r.Err != nil {
			return r.Err
		}
	}
	return nil
}

type leftOutKey struct{}

// OnLeftOut has note called, on the goroutine that asked, with each node that an answer does not cover.
func OnLeftOut(ctx context.Context, note func(Node)) context.Context {
	return context.WithValue(ctx, leftOutKey{}, note)
}

func leaveOut(ctx context.Context, node Node) {
	if note, wanted := ctx.Value(leftOutKey{}).(func(Node)); wanted {
		note(node)
	}
}
