package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
)

// spread puts a message in each of the first partitions, and returns their values.
func (o *testTopic) spread(label string, partitions int32) []string {
	var messages []*kgo.Record
	for number := range partitions {
		messages = append(messages, &kgo.Record{Partition: number, Value: fmt.Appendf(nil, "%s%02d", label, number)})
	}
	o.put(messages...)
	return values(messages)
}

func taken(runners ...*flowtest.Runner) (all []string) {
	for _, r := range runners {
		all = append(all, contents(r.Clear().Trigger().All(flowfile.Success))...)
	}
	slices.Sort(all)
	return all
}

func TestMembersShareThePartitions(t *testing.T) {
	topic := newTopic(t, 4)
	first := topic.member(nil, nil)
	want := topic.spread("alone", 4)
	wantList(t, taken(first), want...)

	topic.briefly(func(o *testTopic) {
		second := o.consumer(nil, nil)
		wantList(o.t, taken(second)) // the first, though it is not reading, has made room
		want := o.spread("shared", 4)
		wantList(o.t, taken(first, second), want...)
		first.Want(flowfile.Success, 2)
		o.wantCommitted(2, 2, 2, 2)
	})

	topic.awaitMembers(1)
	want = topic.spread("again", 4)
	wantList(t, taken(first), want...)
}

func TestAGroupWithAnotherClient(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.RoundRobinBalancer()} {
		for _, leads := range []bool{true, false} {
			topic := newTopic(t, 2)
			r := topic.member(nil, nil)
			if leads {
				r.Trigger()
			}
			other := topic.client(kgo.ConsumerGroup(topic.name), kgo.ConsumeTopics(topic.name), kgo.Balancers(balancer),
				kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond))
			if !leads {
				topic.awaitMembers(1)
				r.Trigger()
			}
			topic.awaitMembers(2)
			want := topic.spread("m", 2)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			got := append(taken(r), values(other.PollFetches(ctx).Records())...)
			cancel()
			slices.Sort(got)
			wantList(t, got, want...)
			r.One(flowfile.Success)
		}
	}
}

func TestAddedPartitionsAreSharedAndReadFromTheirStart(t *testing.T) {
	topic := newTopic(t, 2)
	topic.spread("old", 2)
	latest := props{"auto.offset.reset": "latest"}
	leader, follower := topic.member(latest, nil), topic.member(latest, nil)
	wantList(t, taken(leader, follower))
	topic.grow(6)
	want := topic.spread("new", 6)
	wantList(t, taken(follower, leader), want...)
	follower.Want(flowfile.Success, 3)
}

func TestTwoMembersOfOneName(t *testing.T) {
	topic := newTopic(t, 1)
	same := props{"group.instance.id": "twin"}
	first, second := topic.consumer(nil, same).Trigger(), topic.consumer(nil, same).Trigger()
	var err error
	testserver.Eventually(t, func() error {
		if err = first.Try(); err == nil {
			return fmt.Errorf("the first consumer still reads")
		}
		return nil
	})
	wantError(t, err, `is also named "twin"`)
	want := topic.spread("m", 1)
	wantList(t, taken(second), want...)
}

func TestFetchesThatCannotHoldEveryPartition(t *testing.T) {
	topic := newTopic(t, 20)
	var want []string
	for _, label := range []string{"a", "b", "c"} {
		want = append(want, topic.spread(label, 20)...)
	}
	// A batch has about 70 bytes, so these cut batches short.
	for _, sizes := range [][2]string{{"1", "1"}, {"100", "1000"}, {"500", "100"}, {"1000", "30"}, {"100000", "100000"}} {
		limits := props{"fetch.max.bytes": sizes[0], "max.partition.fetch.bytes": sizes[1], "max.poll.records": "7"}
		wantList(t, taken(topic.consumer(props{"Group ID": topic.name + sizes[0]}, limits)), want...)
	}
}

func TestARunJoinsOnlyAGroupThatHasMembers(t *testing.T) {
	topic := newTopic(t, 2)
	r, want := topic.consumer(nil, nil), topic.spread("alone", 2)
	wantList(t, taken(r), want...)
	topic.wantCommitted(1, 1)
	if !topic.groupIsEmpty(t.Context(), topic.name) {
		t.Error("the run joined an empty group")
	}

	other := topic.member(nil, nil).Trigger()
	want = topic.spread("shared", 2)
	wantList(t, taken(r, other), want...)
	r.One(flowfile.Success)
}

func TestRunsThatOverlapEndUpInTheGroup(t *testing.T) {
	l, slow := newLoad(t), props{"poll": "5", "fetch": "1"}
	l.produce(120_000)
	first := l.run(t.TempDir(), slow)
	l.awaitRows(0, first)
	must(t, first.Process.Signal(syscall.SIGSTOP))
	second := l.run(t.TempDir(), nil)
	second.Succeed()
	time.Sleep(commitEvery)
	must(t, first.Process.Signal(syscall.SIGCONT))
	first.Succeed()
	l.awaitEveryRow()
	if twice := l.count("*") - l.sent; twice > l.sent/2 {
		t.Errorf("%d of %d messages arrived twice, so the first run did not notice the second", twice, l.sent)
	}
}

func TestAGroupOfTheNewerProtocolIsNotTakenForEmpty(t *testing.T) {
	topic := newTopic(t, 1)
	request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Group, request.MemberID, request.RebalanceTimeoutMillis = topic.name, topic.name, 10_000
	request.SubscribedTopicNames, request.Topics = []string{topic.name}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	response, err := request.RequestWith(t.Context(), topic)
	must(t, err)
	must(t, kerr.ErrorForCode(response.ErrorCode))
	testserver.Eventually(t, func() error {
		if topic.groupIsEmpty(t.Context(), topic.name) {
			return errors.New("the group counts as empty")
		}
		return nil
	})
}
