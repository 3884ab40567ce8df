package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	records "github.com/millrace/millrace/processors/record"
)

// The ports of testdata/server.sh.
const plainBroker, secureBroker = "127.0.0.1:29092", "127.0.0.1:29094"

type props = flowtest.Props

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func with(base, more props) props {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

// A testTopic exists on the real broker until its test ends. Its name also serves as a group's.
type testTopic struct {
	t    testing.TB
	name string
	*cluster
}

func newTopic(t testing.TB, partitions int32) *testTopic {
	t.Helper()
	testserver.Need(t)
	o := &testTopic{t: t, name: "test-" + rand.Text()}
	o.cluster = o.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	o.create(partitions)
	t.Cleanup((&testTopic{t, o.name, o.cluster}).remove) // by a client that is still open then
	return o
}

func (o *testTopic) client(options ...kgo.Opt) *cluster {
	client, err := (&connection{brokers: []string{plainBroker}, clientID: "test", timeout: time.Minute}).open(options...)
	must(o.t, err)
	o.t.Cleanup(client.Close)
	return client
}

// create puts a replica of each partition on every broker.
func (o *testTopic) create(count int32) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: o.name, NumPartitions: count, ReplicationFactor: int16(o.brokerCount())}}
	response, err := request.RequestWith(o.t.Context(), o)
	must(o.t, err)
	must(o.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	testserver.Eventually(o.t, func() error {
		if _, err := o.bounds(o.t.Context(), []partition{{o.name, count - 1}}, logEnd); err != nil {
			return err
		}
		return o.loadOffsets(o.t.Context(), o.name, &generation{committed: map[partition]int64{{o.name, 0}: noOffset}})
	})
}

func (o *testTopic) remove() {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{o.name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &o.name}}
	_, err := request.RequestWith(context.Background(), o)
	must(o.t, err)
}

func (o *testTopic) put(messages ...*kgo.Record) {
	o.t.Helper()
	for _, m := range messages {
		m.Topic = o.name
	}
	must(o.t, o.ProduceSync(o.t.Context(), messages...).FirstErr())
}

func texts(values ...string) (messages []*kgo.Record) {
	for _, value := range values {
		messages = append(messages, kgo.StringRecord(value))
	}
	return messages
}

// get reads committed messages with the library's own consumer, and fails unless there are exactly count.
func (o *testTopic) get(count int) (messages []*kgo.Record) {
	o.t.Helper()
	client := o.client(kgo.ConsumeTopics(o.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))
	for done := false; !done; {
		wait := 30 * time.Second
		if done = len(messages) >= count; done {
			wait = 150 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(o.t.Context(), wait)
		messages = append(messages, client.PollFetches(ctx).Records()...)
		done = done || ctx.Err() != nil
		cancel()
	}
	if len(messages) != count {
		o.t.Fatalf("the topic has %d messages, want %d", len(messages), count)
	}
	return messages
}

func wantList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func values(messages []*kgo.Record) (list []string) {
	for _, m := range messages {
		list = append(list, string(m.Value))
	}
	return list
}

func contents(outputs []flowtest.Output) (list []string) {
	for _, output := range outputs {
		list = append(list, output.Content)
	}
	return list
}

func services(connection props, more ...flowtest.Option) []flowtest.Option {
	return append(more,
		flowtest.Service("kafka", ConnectionService, with(props{"bootstrap.servers": plainBroker, "security.protocol": "PLAINTEXT"}, connection)),
		flowtest.Service("reader", records.JSONTreeReader, nil), flowtest.Service("writer", records.JSONRecordSetWriter, nil))
}

func (o *testTopic) consumer(properties, connection props, more ...flowtest.Option) *flowtest.Runner {
	base := props{"Kafka Connection Service": "kafka", "Topics": o.name, "Group ID": o.name, "auto.offset.reset": "earliest"}
	return flowtest.New(o.t, Consume, with(base, properties), services(with(props{"heartbeat.interval.ms": "50"}, connection), more...)...)
}

// member is a consumer that joins its group even when that is empty.
func (o *testTopic) member(properties, connection props) *flowtest.Runner {
	return o.consumer(properties, with(props{"group.instance.id": rand.Text()}, connection))
}

// briefly runs work as a test of its own, at whose end its consumers stop and leave their group.
func (o *testTopic) briefly(work func(*testTopic)) {
	o.t.(*testing.T).Run("briefly", func(t *testing.T) { work(&testTopic{t, o.name, o.cluster}) })
}

func (o *testTopic) publisher(properties, connection props, more ...flowtest.Option) *flowtest.Runner {
	base := props{"Kafka Connection Service": "kafka", "Topic Name": o.name}
	return flowtest.New(o.t, Publish, with(base, properties), services(with(props{"ack.wait.time": "30 sec"}, connection), more...)...)
}

func (o *testTopic) wantCommitted(want ...int64) {
	o.t.Helper()
	shapes, _, err := (&subscription{names: []string{o.name}}).find(o.t.Context(), o.cluster)
	must(o.t, err)
	g := &generation{committed: map[partition]int64{}, shapes: shapes}
	for number := range want {
		g.committed[partition{o.name, int32(number)}] = noOffset
	}
	must(o.t, o.loadOffsets(o.t.Context(), o.name, g))
	for p, got := range g.committed {
		if got != want[p.Number] {
			o.t.Errorf("the group's offset in %s is %d, want %d", p, got, want[p.Number])
		}
	}
}

// wantEnd fails until the first partition ends at an offset. A transaction's marker comes after its commit has returned.
func (o *testTopic) wantEnd(want int64) error {
	p := partition{o.name, 0}
	ends, err := o.bounds(o.t.Context(), []partition{p}, logEnd)
	if err == nil && ends[p] != want {
		err = fmt.Errorf("%s ends at %d, want %d", p, ends[p], want)
	}
	return err
}

func (o *testTopic) grow(count int32) {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: o.name, Count: count}}
	response, err := request.RequestWith(o.t.Context(), o)
	must(o.t, err)
	must(o.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	testserver.Eventually(o.t, func() error {
		o.cluster = o.client(kgo.RecordPartitioner(kgo.ManualPartitioner())) // one that has not seen the old shape
		_, err := o.bounds(o.t.Context(), []partition{{o.name, count - 1}}, logEnd)
		return err
	})
}

// awaitMembers waits until the group has settled on so many members.
func (o *testTopic) awaitMembers(count int) {
	o.t.Helper()
	testserver.Eventually(o.t, func() error {
		response, err := (&kmsg.DescribeGroupsRequest{Groups: []string{o.name}}).RequestWith(o.t.Context(), o)
		if err != nil {
			return err
		}
		if group := response.Groups[0]; group.State != "Stable" || len(group.Members) != count {
			return fmt.Errorf("the group is %s with %d members, want %d", group.State, len(group.Members), count)
		}
		return nil
	})
}

func (o *testTopic) brokerCount() int {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(context.Background(), o)
	must(o.t, err)
	return len(response.Brokers)
}

func (o *testTopic) awaitBrokers(want int) {
	testserver.Eventually(o.t, func() error {
		if count := o.brokerCount(); count != want {
			return fmt.Errorf("the cluster has %d brokers, want %d", count, want)
		}
		return nil
	})
}
