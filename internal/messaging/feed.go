// Package messaging is what the connectors to message brokers share: taking pushed messages in batches that are
// acknowledged after the durable cut, making FlowFiles of messages, and cutting FlowFiles into messages.
package messaging

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// Message is one thing that a broker pushed.
type Message interface {
	Size() int
	// Fleeting says that the broker will not send it again, acknowledged or not.
	Fleeting() bool
}

// Unknown is the backlog of a broker that does not tell.
const Unknown = -1

// A Subscription is one connection on which a broker pushes messages.
type Subscription[M Message] interface {
	// Inbox is closed when the connection has ended.
	Inbox() <-chan M
	// Err is nil until the connection ends, and then says why it did.
	Err() error
	// Backlog asks the broker how many messages have yet to be taken from the inbox. It may answer Unknown.
	Backlog(ctx context.Context) (int, error)
	// Acknowledge is given each batch, in order. A failure ends the connection.
	Acknowledge(batch []M)
	// Close begins to end the connection, and does not wait for the inbox to be emptied.
	Close()
}

const (
	// quiet is the silence after which the broker is asked whether anything is left, and patience how long
	// it then has to send what it says that it has.
	quiet, patience = 250 * time.Millisecond, 2 * time.Second
	// linger lets messages that are on their way join a batch, and so share its cut.
	linger = time.Millisecond
	// longestRound ends a round of unknown length, so that a run ends although messages keep coming.
	longestRound = time.Minute
	// roundLife is the pause after which a round counts as given up.
	roundLife = 5 * time.Second

	largestBatch = 16 << 20 // bytes
	stopPatience = 10 * time.Second
)

// A Feed runs a serial source: its Poll, Acknowledge and Stop are the processor's Source, Acknowledge and Stop.
// A round is the calls of Poll that take what was waiting at the first of them.
type Feed[M Message] struct {
	Host      flowfile.Host
	Subscribe func(ctx context.Context, tx flowfile.Tx) (Subscription[M], error)
	// Deliver makes FlowFiles of a batch. After an error it is given the same batch again.
	Deliver func(ctx context.Context, tx flowfile.Tx, batch []M) error
	// Limit is the most messages in a batch.
	Limit func(tx flowfile.Tx) int
	// Early acknowledges a batch as it is taken, and so loses it in a crash.
	Early bool

	subscription Subscription[M]
	// batch is kept until it is durable. While owed, the subscription has yet to hear of it.
	batch   []M
	owed    bool
	token   string
	verdict chan error

	left            int
	began, lastPoll time.Time
}

// Poll delivers the next batch.
func (f *Feed[M]) Poll(ctx context.Context, tx flowfile.Tx) error {
	f.verdict = nil // a batch that is still here was not committed
	if len(f.batch) == 0 {
		if err := f.take(ctx, tx); err != nil {
			f.disconnect()
			return err
		}
	}
	if f.lastPoll = time.Now(); len(f.batch) == 0 {
		f.began = time.Time{}
		return nil
	}
	if f.Early {
		f.pay()
	}
	if err := f.Deliver(ctx, tx, f.batch); err != nil {
		return err
	}
	verdict := make(chan error, 1)
	f.token, f.verdict = rand.Text(), verdict
	tx.Acknowledge(f.token)
	tx.AfterDurable(func(err error) { verdict <- err })
	if f.subscription == nil || f.left > 0 || f.left == Unknown && time.Since(f.began) < longestRound {
		tx.More()
	} else {
		f.began = time.Time{}
	}
	return nil
}

func (f *Feed[M]) take(ctx context.Context, tx flowfile.Tx) (err error) {
	if f.subscription == nil {
		if f.subscription, err = f.Subscribe(ctx, tx); err != nil {
			f.subscription = nil
			return err
		}
	} else if err := f.subscription.Err(); err != nil {
		return err
	}
	if f.began.IsZero() || time.Since(f.lastPoll) > roundLife {
		f.began = time.Now()
		if f.left, err = f.subscription.Backlog(ctx); err != nil {
			return err
		}
	}
	limit := f.Limit(tx)
	if err := f.gather(ctx, quiet, limit); err != nil || len(f.batch) > 0 {
		return err
	}
	backlog, err := f.subscription.Backlog(ctx)
	if err != nil {
		return err
	} else if backlog > 0 {
		return f.gather(ctx, patience, limit)
	}
	return f.gather(ctx, linger, limit)
}

// gather waits for a first message, and adds those that follow at once.
func (f *Feed[M]) gather(ctx context.Context, wait time.Duration, limit int) error {
	timer, inbox := time.NewTimer(wait), f.subscription.Inbox()
	defer timer.Stop()
	for size := 0; len(f.batch) < limit && size < largestBatch; {
		select {
		case m, open := <-inbox:
			if !open {
				return f.subscription.Err()
			}
			f.batch, f.owed, size = append(f.batch, m), true, size+m.Size()
			if f.left > 0 {
				f.left--
			}
			if len(f.batch) == 1 {
				timer.Reset(linger)
			}
		case <-timer.C:
			if len(inbox) == 0 {
				return nil
			}
			timer.Reset(linger)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Acknowledge tells the broker that a batch is durable. The token of an earlier connection means nothing to the
// broker, which sends those messages again.
func (f *Feed[M]) Acknowledge(token string) {
	if f.verdict != nil && token == f.token {
		f.pay()
		f.batch, f.verdict = nil, nil
	}
}

func (f *Feed[M]) pay() {
	if f.owed {
		f.subscription.Acknowledge(f.batch)
		f.owed = false
	}
}

// disconnect keeps, of all that has arrived, what the broker no longer has.
func (f *Feed[M]) disconnect() {
	if f.began = (time.Time{}); f.subscription == nil {
		return
	}
	f.subscription.Close()
	if f.owed {
		f.batch = slices.DeleteFunc(f.batch, func(m M) bool { return !m.Fleeting() })
	}
	for m := range f.subscription.Inbox() {
		if m.Fleeting() {
			f.batch = append(f.batch, m)
		}
	}
	f.subscription, f.owed = nil, false
}

// Stop acknowledges the last batch, disconnects, and stores the messages that would otherwise be lost.
func (f *Feed[M]) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopPatience)
	defer cancel()
	if f.verdict != nil {
		select {
		case err := <-f.verdict:
			if err == nil {
				f.Acknowledge(f.token)
			}
		case <-ctx.Done():
		}
	}
	if f.disconnect(); len(f.batch) == 0 {
		return
	}
	if err := f.Host.Transact(ctx, func(tx flowfile.Tx) error { return f.Deliver(ctx, tx, f.batch) }); err != nil {
		f.Host.Log().Error("messages that the broker will not send again could not be stored", "messages", len(f.batch), "error", err)
	}
}
