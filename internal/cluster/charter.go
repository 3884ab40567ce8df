package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const charterKey = "charter"

// charter is the one entry that is not encrypted, so that a node that does not fit can be told why.
type charter struct {
	Protocol, Format int
	// Identity is sealed, which proves the key.
	Identity []byte
}

// Refusal says why a node cannot be part of a cluster.
type Refusal struct{ Reason string }

func (r Refusal) Error() string { return "this node is refused: " + r.Reason }

// ErrNoCluster means that NATS answers, and has no such cluster.
var ErrNoCluster = errors.New("NATS has no record of the cluster")

// Identity checks that the node fits the cluster, and returns the bytes that it was founded with.
func (l *Link) Identity(ctx context.Context) ([]byte, error) {
	message, err := l.last(ctx, charterKey)
	if err != nil {
		return nil, err
	}
	var c charter
	if message == nil {
		return nil, ErrNoCluster
	} else if err := json.Unmarshal(message.Data, &c); err != nil {
		return nil, Refusal{fmt.Sprintf("the stream %s in NATS is not a Millrace cluster's", l.streamName())}
	}
	if c.Protocol != Protocol || c.Format != l.options.Format {
		return nil, Refusal{fmt.Sprintf("the cluster has format version %d and protocol %d, and this node has %d and %d; run the same Millrace on all",
			c.Format, c.Protocol, l.options.Format, Protocol)}
	}
	identity, err := l.open(charterKey, c.Identity)
	if err != nil {
		return nil, Refusal{"its MILLRACE_KEY is not the cluster's key"}
	}
	return identity, nil
}

// Found makes the cluster's log with some entries, unless another node is quicker. They are numbered from first on.
func (l *Link) Found(ctx context.Context, identity []byte, first uint64, entries map[string]Entry) error {
	replicas := 1
	if l.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	creating, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	_, err := l.js.CreateStream(creating, jetstream.StreamConfig{
		Name: l.streamName(), Subjects: []string{l.subject("log", ">")}, Replicas: replicas, Storage: jetstream.FileStorage,
		MaxMsgsPerSubject: 1, AllowMsgTTL: true, FirstSeq: first,
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return l.unreachable(fmt.Errorf("cannot make a stream, which needs JetStream in NATS 2.11 or later: %w", err))
	}
	for key, entry := range entries {
		if _, err := l.Swap(ctx, key, entry.Value, 0); err != nil && !errors.Is(err, ErrStale) {
			return err
		}
	}
	encoded, err := json.Marshal(charter{Protocol, l.options.Format, l.seal(charterKey, identity)})
	if err != nil {
		return err
	}
	_, err = l.append(ctx, &nats.Msg{Subject: l.subject("log", charterKey), Data: encoded}, jetstream.WithExpectLastSequencePerSubject(0))
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}
