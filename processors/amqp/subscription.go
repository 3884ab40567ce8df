package amqp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/internal/messaging"
)

type delivery struct{ *amqp.Delivery }

func (d delivery) Size() int    { return len(d.Body) }
func (delivery) Fleeting() bool { return false }

// A subscription consumes one queue on a connection of its own.
type subscription struct {
	link    *link
	channel *channel
	queue   string
	// inbox has room for all that the broker may send unacknowledged.
	inbox chan delivery
	// waiting is the queue's length before any message was on its way, until Backlog has told it.
	waiting int
	// oversize is the fault of a message that nothing is taken after. Those before it are still delivered.
	oversize atomic.Pointer[error]

	life context.Context
	end  context.CancelCauseFunc
}

func (s *subscription) begin(ctx context.Context, largest int64) (err error) {
	_, done := s.link.watch(ctx)
	defer done()
	if s.channel, err = s.link.channel(); err != nil {
		return err
	}
	queue, err := s.channel.QueueDeclarePassive(s.queue, false, false, false, false, nil)
	if err != nil {
		return err
	}
	if err := s.channel.Qos(cap(s.inbox), 0, false); err != nil {
		return err
	}
	deliveries, err := s.channel.Consume(s.queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	s.waiting = queue.Messages
	s.life, s.end = context.WithCancelCause(context.Background())
	go s.forward(deliveries, largest)
	return nil
}

func (s *subscription) forward(deliveries <-chan amqp.Delivery, largest int64) {
	defer close(s.inbox)
	for d := range deliveries {
		if int64(len(d.Body)) > largest {
			s.oversize.Store(new(s.explain(fmt.Errorf("a message of %d bytes is over the %s of %d, and stays in the queue", len(d.Body), largestKey, largest))))
		} else if s.oversize.Load() == nil {
			s.inbox <- delivery{&d}
		}
	}
	s.end(s.explain(s.channel.why(errors.New("the broker ended the subscription, as it does when a queue is deleted"))))
}

func (s *subscription) explain(err error) error {
	return fmt.Errorf("queue %q at %s: %w", s.queue, s.link.uri, err)
}

func (s *subscription) Inbox() <-chan delivery { return s.inbox }
func (s *subscription) Err() error             { return context.Cause(s.life) }
func (s *subscription) Close()                 { s.link.hangUp() }

func (s *subscription) Backlog(ctx context.Context) (int, error) {
	if fault := s.oversize.Load(); fault != nil && len(s.inbox) == 0 {
		return 0, *fault
	}
	if waiting := s.waiting; waiting != messaging.Unknown {
		s.waiting = messaging.Unknown
		return waiting, nil
	}
	_, done := s.link.watch(context.WithoutCancel(ctx)) // a stop must still be able to hang up in order
	defer done()
	queue, err := s.channel.QueueDeclarePassive(s.queue, false, false, false, false, nil)
	if err != nil {
		return 0, s.explain(err)
	}
	return queue.Messages + len(s.inbox), nil
}

func (s *subscription) Acknowledge(batch []delivery) {
	_, done := s.link.watch(context.Background())
	defer done()
	if err := s.channel.Ack(batch[len(batch)-1].DeliveryTag, true); err != nil {
		s.end(s.explain(err))
	}
}
