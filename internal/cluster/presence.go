package cluster

import (
	"context"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	heartbeat = 500 * time.Millisecond
	awayAfter = 3 * time.Second
)

// Attend sends heartbeats until ctx ends. At each, and when a node appears, it tells when the other nodes that are
// present were last heard.
func (l *Link) Attend(ctx context.Context, tell func(heard map[string]time.Time)) error {
	const hello, goodbye = '+', '-'
	subject, beats := l.subject("heartbeat"), make(chan *nats.Msg, 256)
	subscription, err := l.conn.ChanSubscribe(subject, beats)
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe()                                                                      //nolint:errcheck // the connection ends too
	say := func(word byte) { _ = l.conn.Publish(subject, l.seal(subject, []byte{word}, []byte(l.node))) } // a lost one is made good by the next
	heard, ticker := map[string]time.Time{}, time.NewTicker(heartbeat)
	defer ticker.Stop()
	// Calls that came during a short absence were lost. A goodbye has the others give those up, and not wait them out.
	greeted := ^uint64(0)
	greet := func() {
		if connections := l.conn.Stats().Reconnects; connections != greeted && l.Down() == nil {
			greeted = connections
			say(goodbye)
		}
		say(hello)
	}
	for greet(); ; {
		select {
		case <-ctx.Done():
			say(goodbye)
			return nil
		case <-ticker.C:
			greet()
			if len(beats) == 0 {
				maps.DeleteFunc(heard, func(_ string, at time.Time) bool { return time.Since(at) > awayAfter })
			}
		case beat := <-beats:
			word, err := l.open(subject, beat.Data)
			if err != nil || len(word) == 0 || string(word[1:]) == l.node {
				continue
			}
			node := string(word[1:])
			_, known := heard[node]
			if heard[node] = time.Now(); word[0] == goodbye {
				delete(heard, node)
			} else if known {
				continue
			} else {
				say(hello)
			}
		}
		tell(maps.Clone(heard))
	}
}
