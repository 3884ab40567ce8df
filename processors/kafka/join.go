package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile"
)

// join gets the member a generation, and commits what a crash or an eviction kept from the group.
func (m *member) join(ctx context.Context) error {
	if time.Now().Before(m.fencedUntil) {
		return m.twinError()
	}
	if err := m.chooseName(ctx); err != nil {
		return err
	}
	shapes, _, err := m.find(ctx, m.cluster)
	if err != nil {
		return err
	}
	var g *generation
	if m.mayReadAlone(ctx) {
		g = loneGeneration(shapes)
	} else if g, err = m.enter(ctx, shapes); err != nil {
		return err
	}
	if err := m.cluster.loadOffsets(ctx, m.group, g); err != nil {
		return err
	}
	m.current.Store(g)
	m.moved = true
	return m.commit(ctx, g)
}

// enter goes through rebalances until one holds.
func (m *member) enter(ctx context.Context, shapes map[string]topicShape) (*generation, error) {
	mayResume := m.id == ""
	g, err := m.rebalance(ctx, shapes)
	for ; mustRejoin(err); g, err = m.rebalance(ctx, shapes) {
		if errors.Is(err, kerr.UnknownMemberID) {
			m.id, mayResume = "", true
		}
	}
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		m.id, m.fencedUntil = "", time.Now().Add(m.cluster.java.session)
		return nil, m.twinError()
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return nil, fmt.Errorf("the other members of the group %q share no partition.assignment.strategy with this one", m.group)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return nil, fmt.Errorf("it does not allow a session.timeout.ms of %d", m.cluster.java.session.Milliseconds())
	case err != nil:
		return nil, fmt.Errorf("join the group %q: %w", m.group, err)
	}
	g.over.Store(mayResume && !m.isUpToDate(ctx, g))
	return g, nil
}

func (m *member) twinError() error {
	return fmt.Errorf("another consumer of the group %q is also named %q; is a copy of this data directory in use?", m.group, m.instance)
}

func (m *member) chooseName(ctx context.Context) error {
	if m.instance != "" {
		return nil
	}
	if m.instance = m.cluster.java.instance; m.instance != "" {
		return nil
	}
	return m.host.Transact(ctx, func(tx flowfile.Tx) error {
		m.instance = fmt.Sprintf("millrace-%.12x", sha256.Sum256([]byte(tx.Slot())))
		return nil
	})
}

// rebalance waits for the other members, as long as the group allows them, and returns this one's share.
func (m *member) rebalance(ctx context.Context, shapes map[string]topicShape) (*generation, error) {
	java := &m.cluster.java
	join := &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: &m.instance, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(java.session.Milliseconds()), RebalanceTimeoutMillis: int32(java.rebalance.Milliseconds()),
	}
	// A stable group rebalances for a member that joins again only if its metadata has changed.
	metadata := kmsg.ConsumerMemberMetadata{Topics: slices.Sorted(maps.Keys(shapes)), UserData: []byte(rand.Text())}
	for _, balancer := range java.balancers {
		join.Protocols = append(join.Protocols, kmsg.JoinGroupRequestProtocol{Name: balancer.ProtocolName(), Metadata: metadata.AppendTo(nil)})
	}
	joined, err := join.RequestWith(ctx, m.cluster)
	if err != nil {
		return nil, err
	}
	if err = kerr.ErrorForCode(joined.ErrorCode); errors.Is(err, kerr.MemberIDRequired) {
		m.id = joined.MemberID
		return nil, kerr.RebalanceInProgress
	} else if err != nil {
		return nil, err
	}
	m.id = joined.MemberID
	sync := &kmsg.SyncGroupRequest{
		Group: m.group, Generation: joined.Generation, MemberID: m.id, InstanceID: &m.instance, ProtocolType: &join.ProtocolType, Protocol: joined.Protocol,
	}
	if joined.LeaderID == m.id && !joined.SkipAssignment {
		if sync.GroupAssignment, err = m.shareOut(ctx, joined); err != nil {
			return nil, err
		}
	}
	sent := time.Now()
	synced, err := sync.RequestWith(ctx, m.cluster)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	g := &generation{number: joined.Generation, instance: m.instance, member: m.id, shapes: shapes, committed: map[partition]int64{}}
	g.heard.Store(&sent)
	share, err := parseShare(synced.MemberAssignment)
	for _, p := range share {
		if p.Number < shapes[p.Topic].partitions {
			g.committed[p] = noOffset
		}
	}
	return g, err
}

func parseShare(assignment []byte) (share []partition, err error) {
	if len(assignment) == 0 {
		return nil, nil
	}
	topics, err := kgo.ParseConsumerSyncAssignment(assignment)
	for topic, numbers := range topics {
		for _, number := range numbers {
			share = append(share, partition{topic, number})
		}
	}
	return share, err
}

// shareOut is the work of the group's leader.
func (m *member) shareOut(ctx context.Context, joined *kmsg.JoinGroupResponse) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	balancers := m.cluster.java.balancers
	chosen := slices.IndexFunc(balancers, func(b kgo.GroupBalancer) bool { return joined.Protocol != nil && b.ProtocolName() == *joined.Protocol })
	if chosen < 0 {
		return nil, kerr.InconsistentGroupProtocol
	}
	// In the order of their lasting names, the same members get the same partitions again.
	slices.SortFunc(joined.Members, func(a, b kmsg.JoinGroupResponseMember) int { return strings.Compare(lastingName(a), lastingName(b)) })
	balancer, names, err := balancers[chosen].MemberBalancer(joined.Members)
	if err != nil {
		return nil, err
	}
	topics, err := m.cluster.topics(ctx, slices.Collect(maps.Keys(names)), false)
	if err != nil {
		return nil, err
	}
	counts := map[string]int32{}
	for _, topic := range topics {
		counts[*topic.Topic] = int32(len(topic.Partitions))
	}
	plan, err := balancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(counts)
	if err != nil {
		return nil, err
	}
	return plan.IntoSyncAssignment(), nil
}

func lastingName(member kmsg.JoinGroupResponseMember) string {
	return *cmp.Or(member.InstanceID, &member.MemberID)
}

// isUpToDate checks the share that a static member got back without a rebalance, since its topics may have changed
// while it was away. In doubt it says no, which costs one rebalance.
func (m *member) isUpToDate(ctx context.Context, g *generation) bool {
	response, err := call[*kmsg.DescribeGroupsResponse](ctx, m.cluster, m.cluster, &kmsg.DescribeGroupsRequest{Groups: []string{m.group}})
	if err != nil || len(response.Groups) != 1 {
		return false
	}
	shared := map[string]int32{}
	for _, other := range response.Groups[0].Members {
		share, err := parseShare(other.MemberAssignment)
		if err != nil || other.MemberID == g.member && len(share) != len(g.committed) {
			return false
		}
		for _, p := range share {
			shared[p.Topic]++
		}
	}
	for topic, shape := range g.shapes {
		if shared[topic] != shape.partitions {
			return false
		}
	}
	return true
}
