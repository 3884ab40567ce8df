package messaging_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/messaging"
)

type number int

func (number) Size() int      { return 1 }
func (number) Fleeting() bool { return false }

// flaky is a broker that loses its connection, and a processor whose transactions fail, at random.
type flaky struct {
	feed           *messaging.Feed[number]
	random         *rand.Rand
	unacknowledged []number
	inbox          chan number
	fault          error
}

func (b *flaky) Inbox() <-chan number                 { return b.inbox }
func (b *flaky) Err() error                           { return b.fault }
func (b *flaky) Backlog(context.Context) (int, error) { return len(b.inbox), nil }

func (b *flaky) Close() {
	if b.fault == nil {
		b.fault = errors.New("the connection was lost")
		close(b.inbox)
	}
}

// Acknowledge covers all earlier messages, as AMQP's does.
func (b *flaky) Acknowledge(batch []number) {
	if b.random.IntN(8) == 0 {
		b.Close()
	} else if b.fault == nil {
		b.unacknowledged = b.unacknowledged[slices.Index(b.unacknowledged, batch[len(batch)-1])+1:]
	}
}

func (b *flaky) subscribe(context.Context, flowfile.Tx) (messaging.Subscription[number], error) {
	b.inbox, b.fault = make(chan number, len(b.unacknowledged)), nil
	for _, n := range b.unacknowledged {
		b.inbox <- n
	}
	return b, nil
}

func (b *flaky) deliver(_ context.Context, tx flowfile.Tx, batch []number) error {
	for _, n := range batch {
		f := tx.Create()
		f.SetBytes([]byte(strconv.Itoa(int(n))))
		tx.Send(f, flowfile.Success.Route())
	}
	if b.random.IntN(8) == 0 {
		return errors.New("the disk failed")
	}
	return nil
}

func (b *flaky) processor() *flowfile.Component {
	return flowfile.Define(flowfile.Spec[struct{}]{
		Type: "Flaky", Relationships: []flowfile.Relationship{flowfile.Success}, Serial: true,
		Start: func(_ context.Context, _ *struct{}, host flowfile.Host) error {
			b.feed = &messaging.Feed[number]{Host: host, Subscribe: b.subscribe, Deliver: b.deliver, Limit: func(flowfile.Tx) int { return 1 + b.random.IntN(10) }}
			return nil
		},
		Stop: func(*struct{}) { b.feed.Stop() },
		Source: func(ctx context.Context, _ *struct{}, tx flowfile.Tx) error {
			err := b.feed.Poll(ctx, tx)
			if err == nil && b.random.IntN(8) == 0 {
				err = errors.New("the commit was refused")
			}
			return err
		},
		Acknowledge: func(_ context.Context, _ *struct{}, token string) error {
			b.feed.Acknowledge(token)
			return nil
		},
	})
}

func TestNothingIsAcknowledgedThatWasNotCommitted(t *testing.T) {
	const count = 200
	for seed := range uint64(3) {
		b := &flaky{random: rand.New(rand.NewPCG(seed, 7))}
		for n := range number(count) {
			b.unacknowledged = append(b.unacknowledged, n)
		}
		r, faults := flowtest.New(t, b.processor(), nil), 0
		for attempt := 0; len(b.unacknowledged) > 0 && attempt < count; attempt++ {
			if r.Try() != nil {
				faults++
			}
			if attempt%4 == 3 {
				r.Restart()
			}
		}
		next := 0
		for _, output := range r.All(flowfile.Success) {
			if n, _ := strconv.Atoi(output.Content); n > next {
				t.Fatalf("seed %d: %d came before %d", seed, n, next)
			} else if n == next {
				next++
			}
		}
		if next != count || faults == 0 {
			t.Errorf("seed %d: %d messages came, with %d faults", seed, next, faults)
		}
	}
}
