package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/messaging"
)

// A parcel is a FlowFile as a message.
type parcel struct {
	amqp.Publishing
	file          flowfile.File
	exchange, key string
	// settled says that the broker has taken it or, with a fault, turned it down.
	settled bool
	fault   error
}

func (p *parcel) fail(format string, args ...any) {
	p.settled, p.fault = true, fmt.Errorf("exchange %q, routing key %q: %s", p.exchange, p.key, fmt.Sprintf(format, args...))
}

// is goes by all that routing can go by, since a returned message has no number.
func (p *parcel) is(r *amqp.Return) bool {
	return p.resembles(r) && (len(p.Headers)+len(r.Headers) == 0 || reflect.DeepEqual(p.Headers, r.Headers))
}

func (p *parcel) resembles(r *amqp.Return) bool {
	return p.exchange == r.Exchange && p.key == r.RoutingKey && p.MessageId == r.MessageId && p.CorrelationId == r.CorrelationId && bytes.Equal(p.Body, r.Body)
}

// A sender publishes in order, without waiting for each confirmation.
type sender struct {
	*link
	confirms bool
	current  *channel
	returns  chan amqp.Return
	// proven is the largest message that the broker has taken for each exchange and user id.
	proven map[[2]string]int
}

// isRisky tells a message that the broker might answer by closing the channel. That leaves the fate of the messages
// before it unknown, so it goes alone.
func (s *sender) isRisky(p *parcel) bool {
	const small = 64 << 10
	size, known := s.proven[[2]string{p.exchange, p.UserId}]
	return !known || len(p.Body) > max(size, small)
}

// sendAll settles every parcel, or returns the connection's fault.
func (s *sender) sendAll(parcels []*parcel, progress func()) error {
	for len(parcels) > 0 {
		count := slices.IndexFunc(parcels, s.isRisky)
		if count < 0 {
			count = len(parcels)
		}
		count = max(count, 1)
		if err := s.sendTogether(parcels[:count], progress); err != nil {
			return err
		}
		parcels = parcels[count:]
	}
	return nil
}

func (s *sender) sendTogether(parcels []*parcel, progress func()) error {
	if err := s.ensureChannel(); err != nil {
		return err
	}
	err := s.publish(parcels, progress)
	if unmatched := s.failReturned(parcels); unmatched != nil {
		return unmatched
	}
	if err == nil {
		return nil
	}
	reason, isClosure := errors.AsType[*amqp.Error](s.current.why(err))
	if !isClosure {
		return err
	} else if !reason.Server || !reason.Recover {
		return reason
	}
	clear(s.proven)
	if len(parcels) == 1 {
		parcels[0].fail("%s", reason.Reason)
		return nil
	}
	for _, p := range parcels {
		if !p.settled {
			if err := s.sendTogether([]*parcel{p}, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sender) ensureChannel() (err error) {
	if s.current != nil && !s.current.IsClosed() {
		return nil
	}
	if s.current, err = s.channel(); err != nil {
		return err
	}
	s.returns = s.current.NotifyReturn(make(chan amqp.Return, messaging.MostTaken))
	if s.confirms {
		return s.current.Confirm(false)
	}
	return nil
}

func (s *sender) publish(parcels []*parcel, progress func()) (err error) {
	confirmations := make([]*amqp.DeferredConfirmation, len(parcels))
	for i, p := range parcels {
		if confirmations[i], err = s.current.PublishWithDeferredConfirm(p.exchange, p.key, true, false, p.Publishing); err != nil {
			return err
		}
		progress()
	}
	if !s.confirms { // the answer to any request comes after the returns and complaints
		if err := s.current.Qos(0, 0, false); err != nil {
			return err
		}
	}
	for i, p := range parcels {
		switch {
		case !s.confirms || confirmations[i].Wait():
			route := [2]string{p.exchange, p.UserId}
			p.settled, s.proven[route] = true, max(s.proven[route], len(p.Body))
		case s.current.IsClosed():
			err = amqp.ErrClosed
		default:
			p.fail("the broker rejected the message, as it does when a queue is full")
		}
		progress()
	}
	return err
}

// failReturned reads the messages that no queue took. Each was returned before it was confirmed.
func (s *sender) failReturned(parcels []*parcel) error {
	for len(s.returns) > 0 {
		r := <-s.returns
		at := slices.IndexFunc(parcels, func(p *parcel) bool { return p.fault == nil && p.is(&r) })
		if at < 0 { // a broker may add or remove headers, such as BCC
			at = slices.IndexFunc(parcels, func(p *parcel) bool { return p.fault == nil && p.resembles(&r) })
		}
		if at < 0 {
			return fmt.Errorf("an altered message came back from exchange %q, routing key %q: %s", r.Exchange, r.RoutingKey, r.ReplyText)
		}
		parcels[at].fail("the broker returned the message, which no queue took: %s", r.ReplyText)
	}
	return nil
}
