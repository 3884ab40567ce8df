package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile"
)

// A cursor reads one partition, up to the end that it had when the round began.
type cursor struct {
	position
	leader int32
	end    int64
	// fetched are the messages from Next up to fetchedEnd that no transaction has taken yet.
	fetched    []*kgo.Record
	fetchedEnd int64
	// answer is what a fetch from Next brought, still compressed.
	answer *kmsg.FetchResponseTopicPartition
}

func (c *cursor) behind() bool { return c.Next < c.end }

// beginRound finds where each partition of the member's share is to be read from, and where it ends now.
func (c *consumer) beginRound(ctx context.Context, state stored, g *generation) ([]*cursor, error) {
	shapes, leaders, err := c.find(ctx, c.cluster)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(shapes, g.shapes) || g.isAlone() && !c.member.mayReadAlone(ctx) {
		g.over.Store(true)
		return nil, nil
	}
	if g.isAlone() { // others may have come and gone since the last round
		if err := c.cluster.loadOffsets(ctx, c.group, g); err != nil {
			return nil, err
		}
	}
	share := slices.SortedFunc(maps.Keys(g.committed), func(a, b partition) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	ends, err := c.cluster.bounds(ctx, share, logEnd)
	if err != nil {
		return nil, err
	}
	for topic, shape := range shapes {
		state.follow(topic, shape)
	}
	var cursors []*cursor
	var unread []partition
	for _, p := range share {
		cursor := &cursor{position: position{partition: p, TopicID: shapes[p.Topic].id}, leader: leaders[p], end: ends[p]}
		if cursor.Next, err = state.offset(p, cursor.TopicID); err != nil {
			return nil, err
		}
		// The stored offset is ahead after a crash, and the group's after another member had the partition.
		switch cursor.Next = max(cursor.Next, g.committed[p]); {
		case cursor.Next != noOffset:
		case c.reset == "earliest" || state.cameLater(p):
			unread = append(unread, p)
		case c.reset == "latest":
			cursor.Next = cursor.end
		default:
			return nil, fmt.Errorf("the group %q has no offset in %s, and Auto Offset Reset is none", c.group, p)
		}
		cursors = append(cursors, cursor)
	}
	starts, err := c.cluster.bounds(ctx, unread, logStart)
	if err != nil {
		return nil, err
	}
	for _, cursor := range cursors {
		if start, found := starts[cursor.partition]; found {
			cursor.Next = start
		}
		if err := c.checkReach(ctx, cursor); err != nil {
			return nil, err
		}
		if !cursor.isStoredIn(state) {
			state.move(cursor.position)
			c.member.moved = true
		}
	}
	return cursors, nil
}

// checkReach fails when a partition is shorter than what has been read of it.
func (c *consumer) checkReach(ctx context.Context, cursor *cursor) error {
	if cursor.Next <= cursor.end {
		return nil
	}
	// An open transaction can put the end before a good offset, so only a fetch can tell.
	answers, err := c.cluster.fetch(ctx, cursor.leader, []position{cursor.position})
	if err == nil {
		err = kerr.ErrorForCode(answers[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("%s ends at %d, before the offset to read, %d: %w", cursor, cursor.end, cursor.Next, err)
	}
	return nil
}

// isStoredIn is false after a rollback, and once the state was cleared.
func (c *cursor) isStoredIn(state stored) bool {
	offset, _ := state.offset(c.partition, c.TopicID)
	return offset == c.Next
}

// refill gives the cursor the messages from its offset.
func (c *consumer) refill(ctx context.Context, tx flowfile.Tx, cursor *cursor) (err error) {
	asked := cursor.answer == nil
	if asked {
		err = c.fetchAhead(ctx, cursor)
	}
	if err == nil {
		cursor.fetched, cursor.fetchedEnd, err = c.cluster.decode(cursor.position, cursor.answer)
		cursor.answer = nil
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return c.skipDeleted(ctx, tx, cursor)
	} else if err != nil {
		return fmt.Errorf("read %s at offset %d: %w", cursor, cursor.Next, err)
	}
	// Only the first partition of a fetch is sure to get a whole batch, if there is one.
	if asked && cursor.fetchedEnd == cursor.Next { // compaction has emptied the rest
		cursor.end = cursor.Next
	}
	return nil
}

// fetchAhead fetches for a cursor and, in the same request, for those of its broker whose turn comes next. It does
// that only when none of them has an answer waiting, which keeps about one fetch of each broker in memory.
func (c *consumer) fetchAhead(ctx context.Context, first *cursor) error {
	at := slices.Index(c.round, first)
	cursors, positions := []*cursor{first}, []position{first.position}
	for _, other := range slices.Concat(c.round[at+1:], c.round[:at]) {
		if other.leader != first.leader || !other.behind() {
			continue
		}
		if other.answer != nil {
			cursors, positions = cursors[:1], positions[:1]
			break
		}
		cursors, positions = append(cursors, other), append(positions, other.position)
	}
	answers, err := c.cluster.fetch(ctx, first.leader, positions)
	for i, answer := range answers {
		if i == 0 || answer != nil && len(answer.RecordBatches) > 0 {
			cursors[i].answer = answer
		}
	}
	return err
}

// skipDeleted moves past messages that the broker deleted before they were read.
func (c *consumer) skipDeleted(ctx context.Context, tx flowfile.Tx, cursor *cursor) error {
	starts, err := c.cluster.bounds(ctx, []partition{cursor.partition}, logStart)
	if err != nil {
		return err
	}
	start := starts[cursor.partition]
	if start <= cursor.Next {
		return fmt.Errorf("%s no longer reaches offset %d", cursor, cursor.Next)
	}
	loss := fmt.Sprintf("offsets %d to %d of %s were deleted before they were read", cursor.Next, start-1, cursor)
	if c.reset == "none" {
		return errors.New(loss + ", and Auto Offset Reset is none")
	}
	tx.Log().Error(loss)
	cursor.fetched, cursor.fetchedEnd = nil, start
	return nil
}

// An allowance is what one transaction may still take.
type allowance struct {
	messages int
	bytes    int64
}

func (a allowance) spent() bool { return a.messages <= 0 || a.bytes <= 0 }

// take moves the cursor past as many fetched messages as are allowed, and returns them.
func (c *cursor) take(left *allowance) []*kgo.Record {
	count := 0
	for ; count < len(c.fetched) && !left.spent(); count++ {
		left.messages--
		left.bytes -= int64(len(c.fetched[count].Key) + len(c.fetched[count].Value))
	}
	taken := c.fetched[:count]
	if c.fetched = c.fetched[count:]; len(c.fetched) > 0 {
		c.Next = c.fetched[0].Offset
	} else {
		c.Next, c.fetched = c.fetchedEnd, nil
	}
	return taken
}
