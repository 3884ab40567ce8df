package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// cluster is a client with the requests that the processors make themselves. The library's own consumer keeps a
// position in memory; asking for each offset by name lets a transaction that rolls back simply ask again.
type cluster struct {
	*kgo.Client
	*connection
	decompressor kgo.Decompressor
}

// A partition is named by its topic and number.
type partition struct {
	Topic  string
	Number int32
}

func (p partition) String() string {
	return fmt.Sprintf("partition %d of the topic %q", p.Number, p.Topic)
}

// call makes one request, within the timeout.
func call[R kmsg.Response](ctx context.Context, c *cluster, to kmsg.Requestor, request kmsg.Request) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	response, err := to.Request(ctx, request)
	typed, _ := response.(R)
	return typed, err
}

// topics describes the named topics or, given nil, all of them.
func (c *cluster) topics(ctx context.Context, names []string, create bool) ([]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := call[*kmsg.MetadataResponse](ctx, c, c, request)
	if err != nil {
		return nil, err
	}
	return response.Topics, nil
}

func topicError(topic kmsg.MetadataResponseTopic) error {
	switch err := kerr.ErrorForCode(topic.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("the topic %q does not exist", *topic.Topic)
	case err != nil:
		return fmt.Errorf("the topic %q: %w", *topic.Topic, err)
	}
	return nil
}

func (c *cluster) isolation() kgo.IsolationLevel {
	if c.readCommitted {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

func (c *cluster) isolationCode() int8 {
	if c.readCommitted {
		return 1
	}
	return 0
}

// The timestamps by which ListOffsets asks for the ends of a log.
const (
	logEnd   = -1
	logStart = -2
)

func byTopic(partitions []partition) map[string][]int32 {
	numbers := map[string][]int32{}
	for _, p := range partitions {
		numbers[p.Topic] = append(numbers[p.Topic], p.Number)
	}
	return numbers
}

// bounds returns the logStart or logEnd of each partition.
func (c *cluster) bounds(ctx context.Context, partitions []partition, which int64) (map[partition]int64, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = c.isolationCode()
	for name, numbers := range byTopic(partitions) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, number := range numbers {
			asked := kmsg.NewListOffsetsRequestTopicPartition()
			asked.Partition, asked.Timestamp = number, which
			topic.Partitions = append(topic.Partitions, asked)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := call[*kmsg.ListOffsetsResponse](ctx, c, c, request)
	if err != nil {
		return nil, err
	}
	offsets := map[partition]int64{}
	for _, topic := range response.Topics {
		for _, found := range topic.Partitions {
			p := partition{topic.Topic, found.Partition}
			if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
				return nil, fmt.Errorf("%s: %w", p, err)
			}
			offsets[p] = found.Offset
		}
	}
	return offsets, nil
}

// A position is the next offset to read in a partition.
type position struct {
	partition
	TopicID uuid.UUID
	Next    int64
}

// noOffset stands for an offset that is not known. It is less than any other.
const noOffset = -1

// fetch asks a broker for what follows each position. The first answer is never nil.
func (c *cluster) fetch(ctx context.Context, leader int32, positions []position) ([]*kmsg.FetchResponseTopicPartition, error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = int32(c.java.fetchBytes), c.isolationCode()
	for _, from := range positions {
		if last := len(request.Topics) - 1; last < 0 || request.Topics[last].Topic != from.Topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: from.Topic, TopicID: from.TopicID})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = from.Number, from.Next, int32(c.java.partitionFetchBytes)
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
	}
	response, err := call[*kmsg.FetchResponse](ctx, c, c.Broker(int(leader)), request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	// Newer brokers name a topic by its id alone, and older ones by its name alone.
	byPlace := map[position]*kmsg.FetchResponseTopicPartition{}
	for _, topic := range response.Topics {
		for i, answer := range topic.Partitions {
			byPlace[position{partition: partition{topic.Topic, answer.Partition}, TopicID: topic.TopicID}] = &topic.Partitions[i]
		}
	}
	answers := make([]*kmsg.FetchResponseTopicPartition, len(positions))
	for i, from := range positions {
		answers[i] = cmp.Or(byPlace[position{partition: from.partition}], byPlace[position{partition: partition{Number: from.Number}, TopicID: from.TopicID}])
	}
	if answers[0] == nil {
		return nil, errors.New("the broker sent nothing, as it does when a quota is used up")
	}
	return answers, nil
}

// decode returns an answer's messages and the offset that follows them. That can lie beyond the last message, since
// transaction markers and aborted messages have offsets too.
func (c *cluster) decode(from position, answer *kmsg.FetchResponseTopicPartition) ([]*kgo.Record, int64, error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: from.Next, IsolationLevel: c.isolation(), Topic: from.Topic, Partition: from.Number}
	fetched, next := kgo.ProcessFetchPartition(options, answer, &rationed{c.decompressor, maxUnpacked}, nil)
	if errors.Is(fetched.Err, errUnpackedEnough) { // the rest is fetched again
		fetched.Err = nil
	}
	return fetched.Records, next, fetched.Err
}

// maxUnpacked bounds what one answer takes in memory, but for its last batch. A megabyte can unpack to gigabytes.
const maxUnpacked = 16 << 20

var errUnpackedEnough = errors.New("enough is unpacked")

type rationed struct {
	kgo.Decompressor
	left int
}

func (r *rationed) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.left <= 0 {
		return nil, errUnpackedEnough
	}
	unpacked, err := r.Decompressor.Decompress(packed, codec)
	r.left -= len(unpacked)
	return unpacked, err
}
