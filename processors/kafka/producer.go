package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/messaging"
	"github.com/millrace/millrace/internal/recordio"
)

const (
	// defaultBuffer is how much may wait in memory for the brokers.
	defaultBuffer = 16 << 20
	// brokerBatch is the largest batch that a broker takes by default.
	brokerBatch = 1 << 20
	// messageOverhead is at least what a batch spends on a message or a header besides its bytes.
	messageOverhead = 32
)

func (c *publisher) connect(tx flowfile.Tx) (err error) {
	java := &c.connector.settings().java
	options := []kgo.Opt{
		kgo.ProducerBatchCompression(c.compression), kgo.ProducerBatchMaxBytes(int32(c.maxRequest)),
		kgo.BrokerMaxWriteBytes(int32(max(100<<20, 2*c.maxRequest))), kgo.MaxBufferedBytes(int(max(cmp.Or(java.buffer, defaultBuffer), c.maxRequest))),
		kgo.ProducerLinger(min(java.linger, time.Minute)), kgo.RecordPartitioner(chosenPartitioner{}),
	}
	switch c.acks {
	case "1":
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()))
	case "0":
		options = append(options, kgo.RequiredAcks(kgo.NoAck()))
	}
	if c.acks != "all" || java.repeats {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	if c.transactional {
		// The id is the same after a restart, which makes the broker abort what a crash left open.
		options = append(options, kgo.TransactionalID(c.transactionPrefix+tx.Slot()), kgo.TransactionTimeout(java.transactionLife))
	}
	c.partitionCounts, c.turns = map[string]int{}, map[string]int32{}
	c.cluster, err = c.connector.settings().open(options...)
	return err
}

func (c *publisher) disconnect() {
	if c.cluster != nil {
		c.cluster.Close()
		c.cluster = nil
	}
}

// A parcel is one FlowFile on its way.
type parcel struct {
	file  flowfile.File
	topic string
	count int
	// invalid says why it cannot be made into messages, and refused why the cluster did not take one.
	invalid, refused error
}

func (p *parcel) failed() bool { return p.invalid != nil || p.refused != nil }

func publishBatch(ctx context.Context, c *publisher, tx flowfile.Tx) error {
	var parcels []*parcel
	for _, f := range messaging.Take(tx) {
		parcels = append(parcels, &parcel{file: f})
	}
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	if err := c.publish(ctx, tx, parcels); err != nil {
		c.disconnect()
		tx.Yield()
		return c.connector.settings().explain(err)
	}
	for _, p := range parcels {
		switch err := errors.Join(p.invalid, p.refused); {
		case err == nil:
			p.file.Set("msg.count", strconv.Itoa(p.count))
			tx.Count("Messages Sent", int64(p.count))
			tx.Report(p.file, flowfile.Sent, c.connector.settings().uri(p.topic))
			tx.Send(p.file, flowfile.Success.Route())
		case c.rollBack:
			tx.Log().Error("the FlowFile stays queued: "+err.Error(), "uuid", p.file.UUID())
			tx.Penalize(p.file)
			tx.Requeue(p.file)
			tx.Yield()
		default:
			tx.Send(p.file, flowfile.Failure.Because(err.Error()))
		}
	}
	return nil
}

// publish sends the parcels, and marks those that cannot be sent. An error means that the cluster is out of reach.
func (c *publisher) publish(ctx context.Context, tx flowfile.Tx, parcels []*parcel) error {
	if len(parcels) == 0 {
		return nil
	}
	undone, err := c.attempt(ctx, tx, parcels)
	if err != nil || len(parcels) == 1 {
		return err
	}
	// A broker refuses whole batches, so only a parcel that is refused alone is at fault.
	again := slices.DeleteFunc(slices.Clone(parcels), func(p *parcel) bool { return p.invalid != nil || p.refused == nil && !undone })
	if err := c.publish(ctx, tx, again[:len(again)/2]); err != nil {
		return err
	}
	return c.publish(ctx, tx, again[len(again)/2:])
}

// attempt sends the parcels once, and reports whether a failure among them aborted the transaction.
func (c *publisher) attempt(ctx context.Context, tx flowfile.Tx, parcels []*parcel) (undone bool, err error) {
	if c.cluster == nil {
		if err := c.connect(tx); err != nil {
			return false, err
		}
	}
	s := newShipment(ctx, c)
	defer s.end()
	for _, p := range parcels {
		*p = parcel{file: p.file}
		p.invalid = c.messages(s.ctx, p, func(m *kgo.Record) error { return s.send(p, m) })
		if p.invalid != nil && recordio.Transient(s.ctx, p.invalid) {
			return false, s.cause(p.invalid)
		}
	}
	if err := s.flush(); err != nil {
		return false, err
	}
	undone = s.inTransaction && slices.ContainsFunc(parcels, func(p *parcel) bool { return p.failed() && p.count > 0 })
	if s.inTransaction {
		ctx, cancel := context.WithTimeout(ctx, c.cluster.timeout)
		defer cancel()
		if err := c.cluster.EndTransaction(ctx, kgo.TransactionEndTry(!undone)); err != nil {
			return false, fmt.Errorf("end the transaction: %w", err)
		}
	}
	if slices.ContainsFunc(parcels, func(p *parcel) bool { return p.refused != nil }) {
		c.disconnect() // a refusal can leave the producer's sequence numbers unusable
	}
	return undone, nil
}

// A shipment is the messages of one attempt.
type shipment struct {
	*publisher
	ctx           context.Context
	cancel        context.CancelCauseFunc
	inTransaction bool
	missing       map[string]error
	unflushed     int
	answers       sync.WaitGroup

	mutex sync.Mutex
	// unanswered counts the messages in flight. The watchdog runs while there are any, and each answer rewinds it.
	unanswered int
	watchdog   *time.Timer
}

func newShipment(ctx context.Context, c *publisher) *shipment {
	s := &shipment{publisher: c, missing: map[string]error{}}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	wait := c.cluster.ackWait + c.cluster.java.linger
	s.watchdog = time.AfterFunc(wait, func() { s.cancel(fmt.Errorf("no message was acknowledged for %s", wait)) })
	s.watchdog.Stop()
	return s
}

func (s *shipment) end() {
	s.watchdog.Stop()
	s.cancel(nil)
}

// cause prefers the reason for which the shipment was cancelled to an error that follows from it.
func (s *shipment) cause(err error) error {
	if cause := context.Cause(s.ctx); cause != nil {
		return cause
	}
	return err
}

// send queues a message. Its error is the parcel's fault unless record.IsIOError says otherwise.
func (s *shipment) send(p *parcel, m *kgo.Record) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.checkDestination(m); err != nil {
		return err
	}
	if s.transactional && !s.inTransaction {
		if err := s.begin(); err != nil {
			return record.IOError(fmt.Errorf("begin a transaction: %w", err))
		}
		s.inTransaction = true
	}
	if err := s.keepBatchesSmall(m); err != nil {
		return record.IOError(err)
	}
	s.choosePartition(m)
	p.count++
	number, wait := p.count, s.cluster.ackWait+s.cluster.java.linger
	s.mutex.Lock()
	if s.unanswered++; s.unanswered == 1 {
		s.watchdog.Reset(wait)
	}
	s.mutex.Unlock()
	s.answers.Add(1)
	s.cluster.Produce(s.ctx, m, func(m *kgo.Record, err error) {
		defer s.answers.Done()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.unanswered--; s.unanswered == 0 {
			s.watchdog.Stop()
		} else {
			s.watchdog.Reset(wait)
		}
		if err != nil && !isRefusal(err) {
			s.cancel(fmt.Errorf("send to the topic %q: %w", m.Topic, err))
		} else if err != nil && p.refused == nil {
			p.refused = fmt.Errorf("message %d, of %d bytes, for the topic %q: %w", number, len(m.Key)+len(m.Value), m.Topic, err)
		}
	})
	return nil
}

func (s *shipment) begin() error {
	ctx, cancel := context.WithTimeout(s.ctx, s.cluster.timeout)
	defer cancel()
	if _, _, err := s.cluster.ProducerID(ctx); err != nil { // BeginTransaction would wait for this without a limit
		return err
	}
	return s.cluster.BeginTransaction()
}

// keepBatchesSmall flushes early when Max Request Size was raised. The client would otherwise pack small messages into
// batches of that size, which a topic with the default limit refuses.
func (s *shipment) keepBatchesSmall(m *kgo.Record) (err error) {
	if s.maxRequest <= brokerBatch {
		return nil
	}
	size := len(m.Key) + len(m.Value) + messageOverhead
	for _, header := range m.Headers {
		size += len(header.Key) + len(header.Value) + messageOverhead
	}
	if s.unflushed += size; s.unflushed > brokerBatch-1<<10 {
		s.unflushed, err = size, s.flush()
	}
	return err
}

func (s *shipment) flush() error {
	err := s.cluster.Flush(s.ctx)
	if err == nil {
		s.answers.Wait() // Flush does not wait for a message that the client refused before buffering it
	}
	return s.cause(err)
}

// isRefusal reports whether sending the same message again is of no use.
func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

func (s *shipment) checkDestination(m *kgo.Record) error {
	if err := s.missing[m.Topic]; err != nil {
		return err
	}
	if count, known := s.partitionCounts[m.Topic]; !known || int(m.Partition) >= count {
		if err := s.awaitTopic(m.Topic); err != nil {
			s.missing[m.Topic] = err
			return err
		}
	}
	if int(m.Partition) >= s.partitionCounts[m.Topic] {
		return fmt.Errorf("there is no %s", partition{m.Topic, m.Partition})
	}
	return nil
}

// awaitTopic gives a cluster that makes topics on demand the time to do so.
func (s *shipment) awaitTopic(name string) error {
	for deadline := time.Now().Add(s.cluster.metadataWait); ; time.Sleep(50 * time.Millisecond) {
		topics, err := s.cluster.topics(s.ctx, []string{name}, true)
		if err != nil {
			return record.IOError(err)
		} else if len(topics) != 1 {
			return record.IOError(fmt.Errorf("the broker did not describe the topic %q", name))
		}
		if err = topicError(topics[0]); err == nil {
			s.partitionCounts[name] = len(topics[0].Partitions)
			return nil
		}
		if !kerr.IsRetriable(kerr.ErrorForCode(topics[0].ErrorCode)) || time.Now().After(deadline) {
			return err
		}
	}
}
