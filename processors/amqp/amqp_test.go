package amqp_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	client "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/amqp"
	"github.com/millrace/millrace/processors/http"
)

type (
	props = flowtest.Props
	attrs = flowtest.Attrs
)

const broker, secureBroker, password = "127.0.0.1:25673", "127.0.0.1:25671", "mill-secret"

// A queue is a durable one that belongs to one test.
type queue struct {
	t       testing.TB
	name    string
	channel *client.Channel
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error with %q, got %v", part, err)
		}
	}
}

func newQueue(t testing.TB, arguments client.Table) *queue {
	testserver.Need(t)
	q := &queue{t: t, name: rand.Text()}
	q.connect()
	_, err := q.channel.QueueDeclare(q.name, true, false, false, false, arguments)
	must(t, err)
	return q
}

func (q *queue) connect() {
	conn, err := client.Dial("amqp://mill:" + password + "@" + broker)
	must(q.t, err)
	q.t.Cleanup(func() { conn.Close() })
	q.channel, err = conn.Channel()
	must(q.t, err)
	must(q.t, q.channel.Confirm(false))
}

func (q *queue) put(messages ...client.Publishing) {
	var confirmations []*client.DeferredConfirmation
	for _, m := range messages {
		confirmation, err := q.channel.PublishWithDeferredConfirm("", q.name, true, false, m)
		must(q.t, err)
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		if !confirmation.Wait() {
			q.t.Fatal("the broker did not take a message")
		}
	}
}

func numbered(from, count int) (messages []client.Publishing) {
	for i := range count {
		messages = append(messages, client.Publishing{DeliveryMode: client.Persistent, Body: fmt.Appendf(nil, `{"id":%d}`, from+i)})
	}
	return messages
}

func (q *queue) drain() (messages []client.Delivery) {
	for {
		m, found, err := q.channel.Get(q.name, true)
		if must(q.t, err); !found {
			return messages
		}
		messages = append(messages, m)
	}
}

func (q *queue) wantBodies(want string) {
	q.t.Helper()
	var bodies []string
	for _, m := range q.drain() {
		bodies = append(bodies, string(m.Body))
	}
	if got := strings.Join(bodies, " "); got != want {
		q.t.Errorf("the queue has %.200q, want %.200q", got, want)
	}
}

func with(base, more props) props {
	all := props{"Brokers": broker, "Username": "mill", "Password": password}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

func (q *queue) consumer(more props, options ...flowtest.Option) *flowtest.Runner {
	return flowtest.New(q.t, amqp.Consume, with(props{"Queue": q.name}, more), options...)
}

func (q *queue) publisher(more props) *flowtest.Runner {
	return flowtest.New(q.t, amqp.Publish, with(props{"Routing Key": "${key:replaceNull('" + q.name + "')}", "Exchange Name": "${exchange}"}, more))
}

func TestValidation(t *testing.T) {
	for reason, more := range map[string]props{
		"host:port":              {"Brokers": "rabbit"},
		"needs an SSL Context":   {"cert-authentication": "true"},
		"set it and Password":    {"Username": ""},
		"must be one character":  {"header.separator": ";;"},
		"AMQP allows 255":        {"Queue": strings.Repeat("q", 256)},
		"65536 is more than 655": {"prefetch.count": "65536"},
	} {
		flowtest.Invalid(t, amqp.Consume, with(props{"Queue": "q"}, more), reason)
	}
}

func TestConsumeTakesAllInOrderAndAcknowledges(t *testing.T) {
	for _, early := range []string{"false", "true"} {
		q := newQueue(t, nil)
		q.put(numbered(0, 1200)...)
		r := q.consumer(props{"Auto-Acknowledge Messages": early}).Trigger()
		for i, output := range r.Want(flowfile.Success, 1200) {
			output.WantContent(fmt.Sprintf(`{"id":%d}`, i))
		}
		r.Restart()
		q.wantBodies("")
	}
}

func TestPropertiesAndHeaders(t *testing.T) {
	q := newQueue(t, nil)
	message := client.Publishing{
		Body: []byte{0, 0xff}, ContentType: "text/plain", Type: "order", Priority: 3, DeliveryMode: 2, Timestamp: time.Unix(1700000000, 0), MessageId: "m", UserId: "mill",
		Headers: client.Table{"a": "x", "big": int64(1<<62 + 1), "money": client.Decimal{Scale: 2, Value: 1050}, "none": nil, "raw": []byte{0xff}, "t": client.Table{"l": []any{int32(1), true}}},
	}
	consume := func(more props) flowtest.Output {
		q.put(message)
		r := q.consumer(more).Trigger()
		defer r.Restart()
		return r.One(flowfile.Success).WantContent("\x00\xff")
	}
	consume(nil).WantAttr("amqp$headers", `{a=x,big=4611686018427387905,money=10.50,none,raw=/w==,t={"l":[1,true]}}`).
		WantAttr("amqp$contentType", "text/plain").WantAttr("amqp$type", "order").WantAttr("amqp$priority", "3").WantAttr("amqp$timestamp", "1700000000000").
		WantAttr("amqp$routingKey", q.name).WantAttr("amqp$exchange", "").WantNoAttr("amqp$appId")
	consume(props{"header.separator": "|", "remove.curly.braces": "True"}).WantAttr("amqp$headers", `a=x|big=4611686018427387905|money=10.50|none|raw=/w==|t={"l":[1,true]}`)
	consume(props{"header.format": "FlowFile Attributes", "header.key.prefix": "h"}).WantAttr("h.money", "10.50").WantNoAttr("h.none").WantNoAttr("amqp$headers")
	output := consume(props{"header.format": "JSON String"}).
		WantAttr("amqp$headers", `{"a":"x","big":4611686018427387905,"money":10.50,"none":null,"raw":"/w==","t":{"l":[1,true]}}`)

	q.publisher(nil).Send(output.Content, output.Attributes).One(flowfile.Success)
	q.publisher(props{"Headers Source": "FlowFile Attributes", "Headers Pattern": "h\\..*"}).Send("x", attrs{"h.one": "1", "other": "2"}).One(flowfile.Success)
	got := q.drain()
	if m := got[0]; m.Headers["big"] != int64(1<<62+1) || m.Type != "order" || m.Priority != 3 || !m.Timestamp.Equal(message.Timestamp) || m.UserId != "mill" {
		t.Errorf("got %+v", m)
	}
	if m := got[1]; len(m.Headers) != 1 || m.Headers["h.one"] != "1" || m.DeliveryMode != client.Persistent {
		t.Errorf("got %+v", m)
	}
}

func TestRefusedMessagesFailAloneAndNothingIsDoubled(t *testing.T) {
	for _, guarantee := range []string{"AT_LEAST_ONCE", "AT_MOST_ONCE"} {
		q := newQueue(t, nil)
		r := q.publisher(props{"Delivery Guarantee": guarantee})
		r.Enqueue("1").Enqueue("2").Enqueue("2", attrs{"key": "nowhere"}).Enqueue("3").Enqueue("x", attrs{"exchange": "missing"}).Enqueue("4")
		r.Enqueue("x", attrs{"amqp$userId": "other"}).Enqueue("5").Enqueue(strings.Repeat("x", 20_000_001)).Enqueue("6").Run()
		failed := r.Want(flowfile.Failure, 4)
		failed[0].WantReason("nowhere", "NO_ROUTE").WantAttr("key", "nowhere")
		failed[1].WantReason("missing", "NOT_FOUND")
		failed[2].WantReason("user_id")
		failed[3].WantReason("larger than")
		q.wantBodies("1 2 3 4 5 6")

		r.Clear().Send("x", attrs{"amqp$priority": "high"}).One(flowfile.Failure).WantReason("amqp$priority")
		r.Clear().Send("x", attrs{"amqp$headers": "a=" + strings.Repeat("x", 200_000)}).One(flowfile.Failure).WantReason("headers")
		r.Clear().Enqueue("7").Enqueue("x", attrs{"amqp$headers": "CC=text"}).Enqueue("8").Run().One(flowfile.Failure).WantReason("CC")
		r.Want(flowfile.Success, 2)
	}
}

func TestQuorumQueue(t *testing.T) {
	q := newQueue(t, client.Table{"x-queue-type": "quorum"})
	r := q.publisher(nil)
	for i := range 1200 {
		r.Enqueue(strconv.Itoa(i))
	}
	r.Run().Want(flowfile.Success, 1200)
	for i, output := range q.consumer(nil).Trigger().Restart().Want(flowfile.Success, 1200) {
		output.WantContent(strconv.Itoa(i))
	}
	q.wantBodies("")
}

func TestFullQueueFails(t *testing.T) {
	q := newQueue(t, client.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	q.publisher(nil).Enqueue("1").Enqueue("2").Send("3").One(flowfile.Failure).WantContent("3").WantReason("rejected")
	q.wantBodies("1 2")
}

func TestOversizeMessageStaysInTheQueue(t *testing.T) {
	q := newQueue(t, nil)
	q.put(client.Publishing{Body: []byte("1")}, client.Publishing{Body: []byte("too long")}, client.Publishing{Body: []byte("3")})
	r := q.consumer(props{"Max Inbound Message Body Size": "4 B"})
	wantError(t, r.Try(), "8 bytes", q.name)
	r.One(flowfile.Success).WantContent("1")
	q.wantBodies("too long 3")
}

func TestFaultsAreNamed(t *testing.T) {
	q := newQueue(t, nil)
	wantError(t, q.consumer(props{"Queue": "missing"}).Try(), `"missing"`, "NOT_FOUND")
	wantError(t, q.consumer(props{"Password": "wrong"}).Try(), `"mill"`, "password")
	wantError(t, q.consumer(props{"Virtual Host": "other"}).Try(), `"other"`, "vhost")
	wantError(t, q.consumer(props{"Brokers": secureBroker}).Try(), "may want TLS")
	r := q.consumer(nil).Trigger()
	_, err := q.channel.QueueDelete(q.name, false, false, false)
	must(t, err)
	wantError(t, r.Try(), q.name)
}

func TestTLS(t *testing.T) {
	q := newQueue(t, nil)
	trust := props{"Private Key Source": "UNDEFINED", "Certificate Authorities": testserver.Do(t, "certificate")}
	consume := func(more, service props) *flowtest.Runner {
		return q.consumer(with(props{"Brokers": secureBroker, "SSL Context Service": "tls"}, more), flowtest.Service("tls", http.PEMEncodedSSLContextProvider, service))
	}
	wantError(t, consume(nil, props{"Private Key Source": "UNDEFINED", "Certificate Authorities": testserver.Do(t, "client")}).Try(), "unknown authority")
	wantError(t, consume(props{"Brokers": "localhost:25671"}, trust).Try(), "localhost", "certificate")
	q.put(numbered(0, 1)...)
	consume(nil, trust).Trigger().Restart().One(flowfile.Success)

	q.put(numbered(0, 1)...)
	maps.Copy(trust, props{"Private Key Source": "PROPERTIES", "Private Key": testserver.Do(t, "key"), "Certificate Chain": testserver.Do(t, "client")})
	consume(props{"Username": "", "Password": "", "cert-authentication": "true"}, trust).Trigger().One(flowfile.Success)
}

func TestBrokerIsKilledInMidFlow(t *testing.T) {
	in, out := newQueue(t, nil), newQueue(t, nil)
	consumer, publisher := in.consumer(props{"Prefetch Count": "10"}).Trigger(), out.publisher(nil).Send("before")
	in.put(numbered(0, 100)...) // ten of them are now handed out, and not acknowledged
	testserver.Do(t, "kill")
	consumeErr, publishErr := consumer.Try(), publisher.Enqueue("during").Try()
	testserver.Do(t, "start")
	wantError(t, consumeErr, broker)
	wantError(t, publishErr, broker)
	testserver.Eventually(t, consumer.Try)
	testserver.Eventually(t, publisher.Try)
	consumer.Want(flowfile.Success, 100)
	out.connect()
	out.wantBodies("before during")
}

func TestKillsLoseNothing(t *testing.T) {
	const rounds, each, prefetch = 8, 300, 50
	q, db, dataDir := newQueue(t, nil), testdb.Postgres(t), t.TempDir()
	db.Exec("CREATE TABLE events (id bigint)")
	run := func() *testserver.Process {
		return testserver.Run(t, "testdata/to-postgres.yaml", dataDir, props{"queue": q.name, "password": password, "to": db.URL, "to.user": db.User, "to.password": db.Password})
	}
	count := func() string { return db.Rows("SELECT count(*) FROM events")[0] }
	kills := 0
	for round := range rounds {
		q.put(numbered(round*each, each)...)
		before, p := count(), run()
		for p.Running() && count() == before {
			time.Sleep(time.Millisecond)
		}
		if p.Kill() {
			kills++
		}
	}
	run().Succeed()
	run().Succeed()
	distinct := db.Rows("SELECT count(DISTINCT id) FROM events")[0]
	total, _ := strconv.Atoi(count())
	if t.Logf("%d kills, %d rows", kills, total); kills == 0 || distinct != strconv.Itoa(rounds*each) || total > rounds*each+kills*prefetch {
		t.Errorf("%d kills left %d rows, of which %s differ", kills, total, distinct)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, load := range []struct{ count, size int }{{20_000, 100}, {100, 1 << 20}} {
		b.Run(fmt.Sprintf("%dx%dB", load.count, load.size), func(b *testing.B) {
			var publishing, consuming time.Duration
			for b.Loop() {
				q, content := newQueue(b, nil), strings.Repeat("x", load.size)
				publisher, consumer := q.publisher(nil), q.consumer(nil)
				for range load.count {
					publisher.Enqueue(content)
				}
				start := time.Now()
				publisher.Run()
				published := time.Now()
				consumer.Trigger()
				publishing, consuming = publishing+published.Sub(start), consuming+time.Since(published)
				consumer.Want(flowfile.Success, load.count)
			}
			b.ReportMetric(float64(load.count*b.N)/publishing.Seconds(), "published/s")
			b.ReportMetric(float64(load.count*b.N)/consuming.Seconds(), "consumed/s")
		})
	}
}

func TestAReturnedMessageFailsWhateverBecameOfItsHeaders(t *testing.T) {
	q := newQueue(t, nil)
	r := q.publisher(props{"Routing Key": "${key}"})
	r.Enqueue("a", attrs{"key": q.name}).Enqueue("b", attrs{"key": q.name})
	r.Enqueue("c", attrs{"key": "nowhere", "amqp$headers": `{"BCC":["nor here"],"list":[],"table":{}}`}).Run()
	r.One(flowfile.Failure).WantContent("c").WantReason("no queue took")
	q.wantBodies("a b")
}
