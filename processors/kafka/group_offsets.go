package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicNote begins the note on a committed offset. The topic's id follows, so that an offset which arrives late is not
// taken for one in a new topic of the same name.
const topicNote = "millrace topic "

// loadOffsets fills in what the group has committed for a generation's partitions.
func (c *cluster) loadOffsets(ctx context.Context, group string, g *generation) error {
	if len(g.committed) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = group, true
	for name, numbers := range byTopic(slices.Collect(maps.Keys(g.committed))) {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: numbers})
	}
	response, err := call[*kmsg.OffsetFetchResponse](ctx, c, c, request)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("read the offsets of the group %q: %w", group, err)
	}
	for _, topic := range response.Topics {
		for _, found := range topic.Partitions {
			p := partition{topic.Topic, found.Partition}
			if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
				return fmt.Errorf("read the offset of the group %q in %s: %w", group, p, err)
			}
			if note := found.Metadata; note == nil || !strings.HasPrefix(*note, topicNote) || *note == topicNote+g.shapes[p.Topic].id.String() {
				g.committed[p] = max(found.Offset, noOffset)
			}
		}
	}
	return nil
}

// commit stores positions as the group's offsets. Those of a topic that has since been deleted are left out.
func (c *cluster) commit(ctx context.Context, group string, g *generation, positions []position) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Generation, request.MemberID = group, g.number, g.member
	if !g.isAlone() {
		request.InstanceID = &g.instance
	}
	for _, ofTopic := range groupBy(positions, func(p position) string { return p.Topic }) {
		topic := kmsg.OffsetCommitRequestTopic{Topic: ofTopic[0].Topic, TopicID: ofTopic[0].TopicID}
		for _, p := range ofTopic {
			offset := kmsg.NewOffsetCommitRequestTopicPartition()
			offset.Partition, offset.Offset, offset.Metadata = p.Number, p.Next, new(topicNote+p.TopicID.String())
			topic.Partitions = append(topic.Partitions, offset)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := call[*kmsg.OffsetCommitResponse](ctx, c, c, request)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, result := range topic.Partitions {
			if err := kerr.ErrorForCode(result.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.UnknownTopicID) {
				return err
			}
		}
	}
	return nil
}
