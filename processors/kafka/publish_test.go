package kafka

import (
	"bytes"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
)

func TestPublishKeysHeadersAndTombstones(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.publisher(props{"FlowFile Attribute Header Pattern": "trace", "compression.type": "zstd"}, nil)
	r.Enqueue("a", flowtest.Attrs{"kafka.key": "k", "trace": "7"}).
		Enqueue("", flowtest.Attrs{"kafka.tombstone": "true", "kafka.key": "ff", "kafka.key.encoding": "hex"}).Send("")
	r.Want(flowfile.Success, 3)[0].WantAttr("msg.count", "1")
	got := topic.get(3)
	if string(got[0].Key) != "k" || len(got[0].Headers) != 1 || string(got[0].Headers[0].Value) != "7" {
		t.Errorf("the first message is %+v", got[0])
	}
	if got[1].Value != nil || !bytes.Equal(got[1].Key, []byte{0xff}) || got[2].Value == nil || got[2].Key != nil {
		t.Errorf("the tombstone is %+v and the empty message %+v", got[1], got[2])
	}
}

func TestPublishFailsOnlyTheFlowFileAtFault(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.publisher(props{"Topic Name": "${to}", "Message Demarcator": "\n", "max.request.size": "2 MB"}, props{"max.block.ms": "100 ms"})
	here := flowtest.Attrs{"to": topic.name}
	r.Enqueue("a\n\nb\n", here).Enqueue("lost\n"+strings.Repeat("x", 3<<20), here).Enqueue("c", flowtest.Attrs{"to": "absent"}).
		Enqueue("lost\n"+strings.Repeat("x", 3<<19), here).Send("d", here)
	failed := r.Want(flowfile.Failure, 3)
	failed[0].WantReason("message 2 is over the limit of 2097152 bytes")
	failed[1].WantReason(`the topic "absent" does not exist`)
	failed[2].WantReason("MESSAGE_TOO_LARGE")
	wantList(t, values(topic.get(3)), "a", "b", "d")

	r = topic.publisher(props{"Topic Name": "absent", "Failure Strategy": "Rollback"}, props{"max.block.ms": "100 ms"}).Send("e")
	if r.Want(flowfile.Failure, 0); r.Queued() != 1 {
		t.Errorf("%d FlowFiles are queued after a rollback", r.Queued())
	}
}

func TestARaisedRequestSizeDoesNotOverfillBatches(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.publisher(props{"Message Demarcator": "\n", "max.request.size": "20 MB"}, nil)
	r.Send(strings.Repeat(strings.Repeat("x", 10_000)+"\n", 1000)).One(flowfile.Success)
	topic.get(1000)
}

func TestPublishARecordThatIsTooLarge(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.publisher(props{"Record Reader": "reader", "Record Writer": "writer", transactionsKey: "false"}, nil)
	for _, size := range []int{2 << 20, defaultBuffer + 1} {
		r.Clear().Send(`{"a":"`+strings.Repeat("x", size)+`"}`).One(flowfile.Failure).WantReason("message 1", "MESSAGE_TOO_LARGE")
	}
}

func TestPublishRecords(t *testing.T) {
	topic := newTopic(t, 1)
	r := flowtest.New(t, PublishRecord26, props{
		"bootstrap.servers": plainBroker, "topic": topic.name, "record-reader": "reader", "record-writer": "writer", "message-key-field": "id", "ack.wait.time": "30 sec",
	}, services(nil)...)
	r.Send(`[{"id":1,"n":19.90},{"id":2,"n":3.5}]`).One(flowfile.Success).WantAttr("msg.count", "2")
	r.Send(`{"n":1}`).One(flowfile.Failure).WantReason(`no field "id"`)
	got := topic.get(2)
	wantList(t, append(values(got), string(got[1].Key)), `{"id":1,"n":19.90}`, `{"id":2,"n":3.5}`, "2")
}

func TestPublishWrapper(t *testing.T) {
	topic := newTopic(t, 3)
	r := topic.publisher(props{
		"Topic Name": "unused", "Record Reader": "reader", "Record Writer": "writer", "Publish Strategy": "USE_WRAPPER", "Record Metadata Strategy": "FROM_RECORD",
	}, nil)
	r.Send(`{"key":[65,-1],"value":{"a":1},"headers":{"h":"v"},"metadata":{"topic":"` + topic.name + `","partition":2}}`).One(flowfile.Success)
	r.Send(`{"value":"x","metadata":{"topic":"` + topic.name + `","partition":3}}`).One(flowfile.Failure).WantReason("there is no partition 3")
	if m := topic.get(1)[0]; string(m.Key) != "A\xff" || string(m.Value) != `{"a":1}` || m.Partition != 2 || m.Headers[0].Key != "h" {
		t.Errorf("the message is %+v", m)
	}
}

func TestPartitioning(t *testing.T) {
	topic := newTopic(t, 3)
	flowtest.New(t, Put, props{"Known Brokers": plainBroker, "Topic Name": topic.name, "Message Delimiter": ",", "Delivery Guarantee": "1"}).Send("0,1,2,0")
	// Java's hash of "b" is 98.
	topic.publisher(props{"partitioner.class": "Expression Language Partitioner", "partition": "${p}"}, nil).Send("2", flowtest.Attrs{"p": "b"})
	for _, m := range topic.get(5) {
		if int32(m.Value[0]-'0') != m.Partition {
			t.Errorf("the message %s is in partition %d", m.Value, m.Partition)
		}
	}
}

func TestPublishWithJavaSettings(t *testing.T) {
	topic := newTopic(t, 1)
	settings := props{"linger.ms": "5", "buffer.memory": "2000000", "batch.size": "65536", "request.timeout.ms": "20000", "connections.max.idle.ms": "180000"}
	topic.publisher(props{transactionsKey: "false"}, with(settings, props{"enable.idempotence": "false"})).Send("a")
	topic.publisher(props{transactionsKey: "false"}, settings).Send("b")
	if got := topic.get(2); got[0].ProducerID >= 0 || got[1].ProducerID < 0 {
		t.Errorf("the producer ids are %d without idempotence and %d with it", got[0].ProducerID, got[1].ProducerID)
	}
	wantError(t, topic.publisher(nil, props{"transaction.timeout.ms": "900001"}).Enqueue("c").Try(), "INVALID_TRANSACTION_TIMEOUT")
}
