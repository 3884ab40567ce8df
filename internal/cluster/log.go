package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The log is a JetStream stream that keeps the latest entry of each key. All nodes see its entries in one order.

// Entry is the value of a key, with its place in the log. The zero Entry stands for a key that has none.
type Entry struct {
	Key   string
	Value []byte
	Seq   uint64
}

var (
	// ErrStale means that a Swap was based on an entry that is no longer the latest.
	ErrStale = errors.New("another node changed it first")
	// ErrTooLarge means that a value does not fit into one NATS message.
	ErrTooLarge = errors.New("it is larger than the max_payload of NATS")
)

func (l *Link) streamName() string { return "MILLRACE_" + l.options.Name }

// keySubject lets a key hold any text.
func (l *Link) keySubject(key string) string {
	if key == charterKey || key == leaseKey {
		return l.subject("log", key)
	}
	return l.subject("log", "shared", base64.RawURLEncoding.EncodeToString([]byte(key)))
}

// Put stores a value for a limited time.
func (l *Link) Put(ctx context.Context, key string, value []byte, lifetime time.Duration) (uint64, error) {
	return l.write(ctx, key, value, jetstream.WithMsgTTL(lifetime))
}

// Swap stores a value if the key's latest entry is still the one at base. After ErrUnreachable it may or may not have.
func (l *Link) Swap(ctx context.Context, key string, value []byte, base uint64) (uint64, error) {
	return l.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(base))
}

func (l *Link) write(ctx context.Context, key string, value []byte, option jetstream.PublishOpt) (uint64, error) {
	message := &nats.Msg{Subject: l.keySubject(key), Data: l.pack(key, value)}
	if err := l.checkSize(message.Data); err != nil {
		return 0, err
	}
	seq, err := l.append(ctx, message, option)
	if err == nil && key != leaseKey {
		_ = l.conn.Publish(l.subject("grown"), nil) // followers also look by themselves
	}
	return seq, err
}

func (l *Link) append(ctx context.Context, message *nats.Msg, option jetstream.PublishOpt) (uint64, error) {
	const concurrentWrite = 10164 // a replicated stream's answer while another write to the subject is under way
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ack, err := l.js.PublishMsg(ctx, message, option, jetstream.WithRetryAttempts(0))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == concurrentWrite) {
		return 0, ErrStale
	} else if err != nil {
		return 0, l.unreachable(err)
	}
	return ack.Sequence, nil
}

// headroom is the part of a NATS message that is left for headers and encryption.
const headroom = 1024

func (l *Link) checkSize(message []byte) error {
	if limit := int(l.conn.MaxPayload()); limit > 0 && len(message) > limit-headroom {
		return fmt.Errorf("%w (%d bytes compressed, against %d)", ErrTooLarge, len(message), limit)
	}
	return nil
}

func (l *Link) pack(purpose string, value []byte) []byte {
	return l.seal(purpose, s2.EncodeBetter(nil, value)) //nolint:staticcheck // s2 is part of the protocol
}

func (l *Link) unpack(purpose string, message []byte) ([]byte, error) {
	packed, err := l.open(purpose, message)
	if err != nil {
		return nil, err
	}
	return s2.Decode(nil, packed)
}

// Get returns a key's latest entry.
func (l *Link) Get(ctx context.Context, key string) (Entry, error) {
	message, err := l.last(ctx, key)
	if err != nil || message == nil {
		return Entry{Key: key}, err
	}
	value, err := l.unpack(key, message.Data)
	return Entry{key, value, message.Sequence}, err
}

func (l *Link) last(ctx context.Context, key string) (*jetstream.RawStreamMsg, error) {
	return l.read(ctx, func(ctx context.Context, stream jetstream.Stream) (*jetstream.RawStreamMsg, error) {
		return stream.GetLastMsgForSubject(ctx, l.keySubject(key))
	})
}

// Next returns the first entry after a place in the log, or the zero Entry. Asking for one at a time needs no consumer,
// which would take many seconds to recover from the loss of a server.
func (l *Link) Next(ctx context.Context, after uint64) (Entry, error) {
	for {
		message, err := l.read(ctx, func(ctx context.Context, stream jetstream.Stream) (*jetstream.RawStreamMsg, error) {
			return stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(l.subject("log", "shared", "*")))
		})
		if err != nil || message == nil {
			return Entry{}, err
		}
		key, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(message.Subject, l.subject("log", "shared", "")))
		if value, err := l.unpack(string(key), message.Data); err == nil {
			return Entry{string(key), value, message.Sequence}, nil
		}
		l.log.Warn("passing over an entry in NATS that no node wrote", "sequence", message.Sequence)
		after = message.Sequence
	}
}

func (l *Link) read(ctx context.Context, get func(context.Context, jetstream.Stream) (*jetstream.RawStreamMsg, error)) (message *jetstream.RawStreamMsg, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l.mutex.Lock()
	stream := l.stream
	l.mutex.Unlock()
	if stream == nil {
		stream, err = l.js.Stream(ctx, l.streamName())
	}
	if err == nil {
		l.mutex.Lock()
		l.stream = stream
		l.mutex.Unlock()
		message, err = get(ctx, stream)
	}
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, ErrNoCluster
	case err != nil:
		return nil, l.unreachable(fmt.Errorf("JetStream: %w", err))
	}
	return message, nil
}

// Grown receives when the log may have new entries.
func (l *Link) Grown() <-chan struct{} { return l.grown }

// Nudge makes Grown receive.
func (l *Link) Nudge() {
	select {
	case l.grown <- struct{}{}:
	default:
	}
}
