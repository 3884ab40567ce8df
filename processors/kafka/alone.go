package kafka

import (
	"context"
	"errors"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker holds up the first member of an empty group, 3 s by default. So a one-off run that finds the group empty
// reads every partition without joining, until it learns of another consumer.

// outsideGroup is the generation number under which a broker takes offsets only while the group has no members.
const outsideGroup = -1

func (g *generation) isAlone() bool { return g.number == outsideGroup }

func (m *member) mayReadAlone(ctx context.Context) bool {
	return m.id == "" && !m.hasCompany && m.cluster.java.instance == "" && m.host.OneOff() && m.cluster.groupIsEmpty(ctx, m.group)
}

func loneGeneration(shapes map[string]topicShape) *generation {
	g := &generation{number: outsideGroup, shapes: shapes, committed: map[partition]int64{}}
	for topic, shape := range shapes {
		for number := range shape.partitions {
			g.committed[partition{topic, number}] = noOffset
		}
	}
	return g
}

// watchOffsets ends a lone generation when another reader from outside the group has committed.
func (m *member) watchOffsets(ctx context.Context, g *generation) error {
	known := maps.Clone(g.committed)
	err := m.cluster.loadOffsets(ctx, m.group, g)
	if !maps.Equal(known, g.committed) {
		m.hasCompany = true
		g.over.Store(true)
	}
	return err
}

// groupIsEmpty says no when in doubt.
func (c *cluster) groupIsEmpty(ctx context.Context, group string) bool {
	classic, err := call[*kmsg.DescribeGroupsResponse](ctx, c, c, &kmsg.DescribeGroupsRequest{Groups: []string{group}})
	if err != nil || len(classic.Groups) != 1 {
		return false
	}
	if found := classic.Groups[0]; found.State != "Dead" && !errors.Is(kerr.ErrorForCode(found.ErrorCode), kerr.GroupIDNotFound) {
		return found.State == "Empty"
	}
	// That request does not see a group of Kafka 4's protocol, and older brokers do not know this one.
	newer, err := call[*kmsg.ConsumerGroupDescribeResponse](ctx, c, c, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}})
	return err != nil || len(newer.Groups) != 1 || len(newer.Groups[0].Members) == 0
}
