package mqtt

import (
	"bufio"
	"context"

	v5 "github.com/eclipse/paho.golang/packets"

	"github.com/millrace/millrace/internal/messaging"
)

// Size implements messaging.Message.
func (p packet) Size() int { return len(p.payload) }

// Fleeting implements messaging.Message.
func (p packet) Fleeting() bool { return p.kind == v5.PUBLISH && (p.qos == 0 || !p.inSession) }

// subscription is a link as a messaging.Feed uses it.
type subscription struct{ *link }

func (s subscription) Inbox() <-chan packet { return s.inbox }

func (s subscription) Backlog(ctx context.Context) (int, error) {
	return messaging.Unknown, s.catchUp(ctx)
}

func (s subscription) Acknowledge(batch []packet) {
	s.send(func(w *bufio.Writer) error {
		for _, p := range batch { // the writer keeps its first error for Flush
			switch {
			case p.kind == v5.PUBREL:
				_ = writeReply(w, v5.PUBCOMP, p.id)
			case p.kind == v5.PUBLISH && p.qos == 1:
				_ = writeReply(w, v5.PUBACK, p.id)
			case p.kind == v5.PUBLISH && p.qos == 2:
				_ = writeReply(w, v5.PUBREC, p.id)
			}
		}
		return w.Flush()
	})
}
