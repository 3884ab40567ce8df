package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace/millrace/internal/javaregex"
)

// A subscription says which topics a consumer reads.
type subscription struct {
	topics           string
	topicsArePattern bool

	names   []string
	pattern *javaregex.Regexp
}

func (s *subscription) prepare() (err error) {
	if s.topicsArePattern {
		s.pattern, err = compilePattern(s.topics)
	} else if s.names = slices.Compact(slices.Sorted(slices.Values(splitList(s.topics)))); len(s.names) == 0 {
		err = errors.New("it names no topic")
	}
	return err
}

// find returns the topics as they are now, and the broker that leads each partition.
func (s *subscription) find(ctx context.Context, c *cluster) (map[string]topicShape, map[partition]int32, error) {
	topics, err := c.topics(ctx, s.names, false)
	if err != nil {
		return nil, nil, err
	}
	shapes, leaders := map[string]topicShape{}, map[partition]int32{}
	for _, topic := range topics {
		if s.pattern != nil {
			if matches, err := s.pattern.Matches(*topic.Topic); err != nil {
				return nil, nil, err
			} else if !matches || topic.IsInternal {
				continue
			}
		}
		if err := topicError(topic); err != nil {
			return nil, nil, err
		}
		shapes[*topic.Topic] = topicShape{topic.TopicID, int32(len(topic.Partitions))}
		for _, p := range topic.Partitions {
			leaders[partition{*topic.Topic, p.Partition}] = p.Leader
		}
	}
	return shapes, leaders, nil
}
