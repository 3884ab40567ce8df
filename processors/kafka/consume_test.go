package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	records "github.com/millrace/millrace/processors/record"
)

var asJSON = props{"Processing Strategy": "RECORD", "Record Reader": "reader", "Record Writer": "writer"}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestConsumeTakesAllThatWaitsOnce(t *testing.T) {
	topic := newTopic(t, 2)
	topic.put(
		&kgo.Record{Key: []byte("k"), Value: []byte("a"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}, {Key: "other"}}},
		&kgo.Record{Key: []byte{0xff}}, kgo.StringRecord("c"), &kgo.Record{Partition: 1, Value: []byte("d")})
	r := topic.consumer(props{"Header Name Pattern": "tr.*", "Header Name Prefix": "h."}, props{"max.poll.records": "2"})
	got := r.Trigger().Want(flowfile.Success, 4)
	got[0].WantContent("a").WantAttr("kafka.key", "k").WantAttr("h.trace", "7").WantNoAttr("h.other").WantAttr("kafka.topic", topic.name)
	got[1].WantAttr("kafka.tombstone", "true").WantAttr("kafka.key", "ff").WantAttr("kafka.key.encoding", "hex").WantAttr("kafka.offset", "1")
	got[3].WantContent("d").WantAttr("kafka.partition", "1")

	topic.put(texts("e")...)
	r.Clear().Restart().Trigger().One(flowfile.Success).WantContent("e")
	topic.put(texts("f")...)
	r.Clear().Restart()
	// Another data directory begins at the group's offsets, and the first then goes on from there.
	topic.briefly(func(o *testTopic) { o.consumer(nil, nil).Trigger().One(flowfile.Success).WantContent("f") })
	topic.put(texts("g")...)
	r.Trigger().One(flowfile.Success).WantContent("g")
}

func TestConsumeWhereToBegin(t *testing.T) {
	topic := newTopic(t, 1)
	topic.put(texts("old")...)
	topic.briefly(func(o *testTopic) {
		wantError(o.t, o.consumer(props{"auto.offset.reset": "none"}, nil).Try(), "has no offset", o.name)
	})
	r := topic.consumer(props{"auto.offset.reset": "latest", "Commit Offsets": "false", "Topic Format": "pattern", "Topics": topic.name + ".*"}, nil)
	r.Trigger().Want(flowfile.Success, 0)
	topic.put(texts("new")...)
	r.Restart().Trigger().One(flowfile.Success).WantContent("new")
	topic.wantCommitted(noOffset)

	topic.remove()
	topic.create(1)
	topic.PurgeTopicsFromClient(topic.name)
	topic.put(texts("x", "y", "z")...)
	wantList(t, contents(r.Clear().Trigger().All(flowfile.Success)), "x", "y", "z")
}

func TestConsumeNamesWhatIsWrong(t *testing.T) {
	topic := newTopic(t, 1)
	wantError(t, topic.consumer(props{"Topics": "absent"}, nil).Try(), `the topic "absent" does not exist`)

	topic.put(texts("a")...)
	wantError(t, topic.member(nil, props{"session.timeout.ms": "200"}).Try(), "does not allow a session.timeout.ms of 200")
	member := topic.client(kgo.ConsumerGroup(topic.name), kgo.ConsumeTopics(topic.name), kgo.Balancers(kgo.CooperativeStickyBalancer()))
	must(t, member.PollFetches(t.Context()).Err())
	wantError(t, topic.consumer(nil, nil).Try(), "share no partition.assignment.strategy")
}

func TestConsumeAfterMessagesWereDeleted(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.consumer(nil, nil).Trigger()
	topic.briefly(func(o *testTopic) { o.consumer(props{"Group ID": o.name + "2"}, nil).Trigger() })
	strict := topic.consumer(props{"Group ID": topic.name + "2", "auto.offset.reset": "none"}, nil)
	topic.put(texts("a", "b", "c")...)
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}}}
	_, err := request.RequestWith(t.Context(), topic)
	must(t, err)
	wantError(t, strict.Try(), "offsets 0 to 1", "were deleted")
	r.Trigger().One(flowfile.Success).WantContent("c")
	if !strings.Contains(r.Log(), "offsets 0 to 1") {
		t.Errorf("the log does not name the loss: %s", r.Log())
	}
}

func TestConsumeLeavesOutAbortedAndOpenTransactions(t *testing.T) {
	topic := newTopic(t, 1)
	writer := topic.client(kgo.TransactionalID(topic.name), kgo.DefaultProduceTopic(topic.name))
	for _, value := range []string{"committed", "aborted", "open"} {
		must(t, writer.BeginTransaction())
		must(t, writer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		if value != "open" {
			must(t, writer.EndTransaction(t.Context(), value == "committed"))
		}
	}
	topic.consumer(nil, nil).Trigger().One(flowfile.Success).WantContent("committed")
	topic.consumer(props{"Group ID": topic.name + "2"}, props{"isolation.level": "read_uncommitted"}).Trigger().Want(flowfile.Success, 3)
}

func TestAFetchThatUnpacksToMuchIsTakenInParts(t *testing.T) {
	topic, filler := newTopic(t, 1), strings.Repeat("x", 500_000)
	writer := topic.client(kgo.TransactionalID(topic.name), kgo.DefaultProduceTopic(topic.name), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var want []string
	for round, commits := range []bool{true, false, true} {
		must(t, writer.BeginTransaction())
		for i := range 80 {
			key := fmt.Sprint(round, "/", i)
			if must(t, writer.ProduceSync(t.Context(), kgo.KeyStringRecord(key, filler)).FirstErr()); commits {
				want = append(want, key)
			}
		}
		must(t, writer.EndTransaction(t.Context(), kgo.TransactionEndTry(commits)))
	}
	testserver.Eventually(t, func() error { return topic.wantEnd(243) })

	shapes, leaders, err := (&subscription{names: []string{topic.name}}).find(t.Context(), topic.cluster)
	must(t, err)
	from := position{partition{topic.name, 0}, shapes[topic.name].id, 0}
	topic.java.fetchBytes, topic.java.partitionFetchBytes = 1<<20, 1<<20
	answers, err := topic.fetch(t.Context(), leaders[from.partition], []position{from})
	must(t, err)
	if messages, _, err := topic.decode(from, answers[0]); err != nil || len(messages) != maxUnpacked/len(filler)+1 {
		t.Errorf("one fetch gave %d messages, and the error %v", len(messages), err)
	}
	var got []string
	for _, f := range topic.consumer(nil, nil).Trigger().All(flowfile.Success) {
		got = append(got, f.Attributes[keyAttribute])
	}
	wantList(t, got, want...)
}

func TestConsumeWithDemarcatorUnderANiFi1Name(t *testing.T) {
	topic := newTopic(t, 1)
	topic.put(kgo.KeyStringRecord("x", "1"), kgo.KeyStringRecord("y", "2"), kgo.KeyStringRecord("x", "3"))
	got := flowtest.New(t, Consume26, props{
		"bootstrap.servers": plainBroker, "topic": topic.name, "group.id": topic.name, "auto.offset.reset": "earliest",
		"message-demarcator": "\n", "separate-by-key": "true", "sasl.mechanism": "GSSAPI",
	}, flowtest.Type("ConsumeKafka_2_0"), flowtest.Version("1.28.1")).Trigger().Want(flowfile.Success, 2)
	got[0].WantContent("1\n3").WantAttr("kafka.key", "x").WantAttr("kafka.count", "2").WantAttr("kafka.max.offset", "2")
	got[1].WantContent("2")
}

func TestConsumeRecords(t *testing.T) {
	topic := newTopic(t, 1)
	topic.put(texts(`{"a":1}`, `{"b":"x"}`, `[{"a":9},{"a":`, ``, `{"a":12345678901}`)...)
	r := topic.consumer(with(asJSON, props{"Commit Offsets": "false", "Schema Conflict Resolution": "CONTINUE_WITH_MERGED_SCHEMA"}), nil).Trigger()
	r.One(flowfile.Success).WantContent(`[{"a":1,"b":null},{"a":null,"b":"x"},{"a":12345678901,"b":null}]`).WantAttr("record.count", "3")
	r.One(ParseFailure).WantContent(`[{"a":9},{"a":`).WantReason("offset 2", topic.name)

	strict := flowtest.Service("strict", records.JSONRecordSetWriter, props{
		"Schema Access Strategy": "schema-text-property", "Schema Text": `{"type":"record","name":"r","fields":[{"name":"a","type":["null","int"]}]}`,
	})
	r = topic.consumer(with(asJSON, props{"Record Writer": "strict", "Group ID": topic.name + "2"}), nil, strict).Trigger()
	wantList(t, contents(r.All(flowfile.Success)), `[{"a":1}]`, `[{"a":null}]`)
	r.Want(ParseFailure, 2)[1].WantReason("offset 4")
}

func TestConsumeLayouts(t *testing.T) {
	topic := newTopic(t, 1)
	m := &kgo.Record{Key: []byte(`{"id":1}`), Value: []byte(`{"a":2}`), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}}
	topic.put(m)
	origin := fmt.Sprintf(`"topic":%q,"partition":0,"offset":0,"timestamp":%d`, topic.name, m.Timestamp.UnixMilli())
	for want, properties := range map[string]props{
		`[{"a":2,"kafkaOffset":0}]`: {"Output Strategy": "INJECT_OFFSET"},
		`[{"a":2,"kafkaMetadata":{` + origin + `,"key":"{\"id\":1}","headers":{"h":"v"}}}]`:  {"Output Strategy": "INJECT_METADATA", "Key Format": "string"},
		`[{"key":{"id":1},"value":{"a":2},"headers":{"h":"v"},"metadata":{` + origin + `}}]`: {"Output Strategy": "USE_WRAPPER", "Key Format": "record", "Key Record Reader": "reader"},
	} {
		properties["Group ID"] = topic.name + properties["Output Strategy"]
		topic.consumer(with(asJSON, properties), nil).Trigger().One(flowfile.Success).WantContent(want)
	}
}

func TestNiFi1NamesWithoutAVersion(t *testing.T) {
	topic := newTopic(t, 1)
	own, old := props{"bootstrap.servers": plainBroker, "topic": topic.name}, flowtest.Version("1.9.2")
	flowtest.New(t, Publish26, with(own, props{"acks": "1"}), flowtest.Type(nifi1Package+"PublishKafka"), old).Send("a").One(flowfile.Success)
	flowtest.New(t, Consume26, with(own, props{"group.id": topic.name, "auto.offset.reset": "earliest"}), flowtest.Type(nifi1Package+"ConsumeKafka"), old).
		Trigger().One(flowfile.Success).WantContent("a")
}
