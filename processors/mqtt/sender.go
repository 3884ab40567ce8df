package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"
)

const (
	// widestWindow is how many messages may await their confirmation. They are numbered from 1 to this.
	widestWindow = 256
	// blindWindow is that for QoS 2 when the broker cannot state its limit. Mosquitto drops what is over 20, and confirms it.
	blindWindow = 10
)

// A sender publishes in order, without waiting for each confirmation.
type sender struct {
	*link
	free     []uint16
	inFlight map[uint16]func(refusal error)
	// unproven says that a QoS 0 message has been sent since the broker last caught up.
	unproven bool
}

func newSender(ctx context.Context, l *link, clean bool) (*sender, error) {
	s := &sender{link: l, inFlight: map[uint16]func(error){}}
	for id := uint16(1); id <= widestWindow; id++ {
		if clean {
			s.free = append(s.free, id)
			continue
		}
		// A resumed session may hold a number from before a crash, and would take a new message with it for a repeat.
		s.inFlight[id] = func(error) {}
		s.reply(v5.PUBREL, id)
	}
	<-l.inbox // the terms
	return s, s.awaitFewer(ctx, 1)
}

func (s *sender) reply(kind byte, id uint16) {
	s.send(func(w *bufio.Writer) error { return writeReply(w, kind, id) })
}

// admit refuses what the broker has said that it would hang up on.
func (s *sender) admit(p packet) error {
	const overhead = 10 // the header, the topic's length, the number and the empty properties
	switch {
	case len(p.topic)+len(p.payload)+overhead > s.largest:
		return fmt.Errorf("a message of %d bytes does not fit in the broker's largest packet, of %d", len(p.payload), s.largest)
	case p.qos > s.highestQoS:
		return fmt.Errorf("the broker allows no Quality of Service over %d", s.highestQoS)
	case p.retained && s.refusesRetains:
		return errors.New("the broker does not retain messages")
	}
	return nil
}

// post sends a message. Under QoS 1 and 2, a later post or settle calls done with the broker's answer.
func (s *sender) post(ctx context.Context, p packet, done func(refusal error)) error {
	if p.qos == 0 {
		s.unproven = true
	} else {
		window := min(cmp.Or(s.window, widestWindow), widestWindow)
		if p.qos == 2 && s.window == 0 {
			window = blindWindow
		}
		if err := s.awaitFewer(ctx, window); err != nil {
			return err
		}
		p.id, s.free = s.free[0], s.free[1:]
		s.inFlight[p.id] = done
	}
	s.send(func(w *bufio.Writer) error { return s.publish(w, p) })
	return s.Err()
}

// settle waits until the broker has answered all that it will.
func (s *sender) settle(ctx context.Context) error {
	if err := s.awaitFewer(ctx, 1); err != nil || !s.unproven {
		return err
	}
	s.unproven = false
	return s.catchUp(ctx)
}

// awaitFewer takes answers until fewer than limit messages are in flight, and then those that have already come.
func (s *sender) awaitFewer(ctx context.Context, limit int) error {
	for len(s.inFlight) >= limit || len(s.inbox) > 0 {
		if len(s.inbox) == 0 {
			s.flush()
		}
		select {
		case p, open := <-s.inbox:
			if !open {
				return s.Err()
			}
			s.hear(p)
		case <-time.After(s.timeout):
			s.fail(errSilent)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *sender) hear(p packet) {
	switch done := s.inFlight[p.id]; {
	case done == nil:
	case p.kind == v5.PUBREC && p.refusal == nil:
		s.reply(v5.PUBREL, p.id)
	case p.kind == v5.PUBACK || p.kind == v5.PUBREC || p.kind == v5.PUBCOMP:
		delete(s.inFlight, p.id)
		s.free = append(s.free, p.id)
		done(p.refusal)
	}
}
