package email

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/flowfile"
)

// messagesPerVisit bounds an acknowledgement, and how long a POP3 mailbox stays locked.
const messagesPerVisit = 5000

type consumer struct {
	account
	fetchSize        int
	markRead, remove bool
	// mailbox begins each key of the state, so that ids from another mailbox are not taken for this one's.
	mailbox string

	mu sync.Mutex
	// held is the session whose messages are on their way to the disk.
	held session
}

// ConsumePOP3 brings in the messages of a POP3 mailbox.
var ConsumePOP3 = defineConsumer("POP3", "Brings in each message of a POP3 mailbox, once, as it was received.",
	"Without Delete Messages each message is still taken only once. NiFi takes the same ones on every visit.",
	func(*consumer) []*flowfile.Property { return nil })

// ConsumeIMAP brings in the unread messages of an IMAP folder.
var ConsumeIMAP = defineConsumer("IMAP", "Brings in each unread, unanswered message of an IMAP folder, once, as it was received.",
	"Messages are left as they are unless they are to be marked as read or deleted. NiFi adds a keyword to each; messages that have it are passed over.",
	func(c *consumer) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Bool(&c.markRead, "Mark Messages as Read").Default("false").Doc("Marks each message as read once it is stored here."),
			flowfile.Bool(&c.implicitTLS, "Use SSL").Default("true").Doc("Speaks TLS from the start, as on port 993."),
		}
	})

func defineConsumer(protocol, doc, difference string, own func(*consumer) []*flowfile.Property) *flowfile.Component {
	return flowfile.Define(flowfile.Spec[consumer]{
		Type: "org.apache.nifi.processors.email.Consume" + protocol,
		Doc:  doc + " ExtractEmailAttachments then gets the files out of it.",
		Tags: []string{"email", strings.ToLower(protocol), "get", "consume"},
		Differences: []string{
			difference,
			"A message is deleted or marked only once it is safely stored. NiFi does so when it has the message in memory.",
			"Each visit takes all that is waiting. NiFi passes on one message each time that it is scheduled.",
			"The server's certificate and name are always verified, and starttls.enable never falls back to plain text. SSL Context Service is an addition.",
		},
		Stateful: "The ids of the messages that have been taken and that the server still offers.",
		Schedule: "1 min",
		Properties: func(c *consumer) []*flowfile.Property {
			return slices.Concat(own(c), []*flowfile.Property{
				flowfile.Int(&c.fetchSize, "Fetch Size", 1).Alias("fetch.size").Default("10").Env().Doc("How many messages to fetch, at least, before passing them on."),
				flowfile.Bool(&c.remove, "Delete Messages").Alias("delete.messages").Default("false").Doc("Deletes each message once it is stored here."),
			}, c.properties())
		},
		Relationships: []flowfile.Relationship{flowfile.Success.Doc("One whole message, with its header.")},
		Prepare: func(c *consumer, setup *flowfile.Setup) error {
			c.protocol = strings.ToLower(protocol)
			c.prepare(setup)
			c.mailbox = strconv.FormatUint(xxhash.Sum64String(c.host+"\n"+c.user+"\n"+c.folder), 36) + " "
			return nil
		},
		Stop:        (*consumer).release,
		Serial:      true,
		PrimaryOnly: true,
		Source:      func(ctx context.Context, c *consumer, tx flowfile.Tx) error { return c.located(c.visit(ctx, tx)) },
		Acknowledge: func(ctx context.Context, c *consumer, token string) error {
			return c.located(c.acknowledge(ctx, token))
		},
	})
}

func (c *consumer) located(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", c.url(), err)
	}
	return nil
}

func (c *consumer) swap(next session) (previous session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, c.held = c.held, next
	return previous
}

// release hangs up without a goodbye, so that a POP3 server counts nothing as delivered.
func (c *consumer) release() {
	if s := c.swap(nil); s != nil {
		s.abort()
	}
}

func (c *consumer) changes() bool { return c.markRead || c.remove }

func (c *consumer) open(ctx context.Context) (session, []string, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer s.watch(ctx)()
	ids, err := s.list(c.folder, c.changes())
	if err != nil {
		s.abort()
		return nil, nil, err
	}
	return s, ids, nil
}

func (c *consumer) visit(ctx context.Context, tx flowfile.Tx) error {
	c.release()
	s, offered, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer s.watch(ctx)()
	fresh, taken := c.sort(tx.State(), offered)
	if len(fresh) > messagesPerVisit {
		fresh = fresh[:messagesPerVisit]
		tx.More()
	}
	stored, err := c.take(ctx, tx, s, fresh)
	if err != nil {
		s.abort()
		return err
	}
	// Those taken earlier and still offered were cut off from their acknowledgement.
	var unsettled []string
	if c.changes() {
		unsettled = append(taken, stored...)
	}
	if len(stored) == 0 {
		tx.Yield()
		if len(unsettled) == 0 {
			defer s.abort()
			return s.quit()
		}
	}
	c.swap(s)
	tx.Acknowledge(c.mailbox + strings.Join(unsettled, "\n"))
	return nil
}

// sort parts the new messages from those already taken, and forgets those that are no longer offered.
func (c *consumer) sort(state flowfile.State, offered []string) (fresh, taken []string) {
	keep := map[string]bool{}
	for _, id := range offered {
		if _, known := state.Get(c.mailbox + id); known {
			taken, keep[c.mailbox+id] = append(taken, id), true
		} else {
			fresh = append(fresh, id)
		}
	}
	for key := range state.All() {
		if !keep[key] {
			state.Delete(key)
		}
	}
	return fresh, taken
}

func (c *consumer) take(ctx context.Context, tx flowfile.Tx, s session, ids []string) (stored []string, err error) {
	source := c.url()
	store := func(copyMessage func(io.Writer) (string, error)) error {
		f := tx.Create()
		var id string
		if err := f.Write(func(out io.Writer) (err error) { id, err = copyMessage(out); return err }); err != nil {
			return err
		}
		tx.State().Set(c.mailbox+id, "taken")
		tx.Report(f, flowfile.Received, source)
		tx.Send(f, flowfile.Success.Route())
		stored = append(stored, id)
		return nil
	}
	// In a cluster a checkpoint sends every remembered id to the other nodes, so slow ones are spaced out.
	var due time.Time
	for batch := range slices.Chunk(ids, c.fetchSize) {
		if began := time.Now(); len(stored) > 0 && !began.Before(due) {
			if err := tx.Checkpoint(ctx, nil, ""); err != nil {
				return nil, err
			}
			due = time.Now().Add(min(4*time.Since(began), time.Second))
		}
		if err := s.fetch(batch, store); err != nil {
			return nil, err
		}
	}
	return slices.Compact(stored), nil
}

func (c *consumer) acknowledge(ctx context.Context, token string) (err error) {
	ids, ours := strings.CutPrefix(token, c.mailbox)
	s := c.swap(nil)
	if s == nil {
		if !ours || ids == "" {
			return nil
		} else if s, _, err = c.open(ctx); err != nil {
			return err
		}
	}
	defer s.abort()
	defer s.watch(ctx)()
	if err := s.settle(strings.Split(ids, "\n"), c.markRead, c.remove); err != nil {
		return err
	}
	return s.quit()
}
