package mqtt_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/mqtt"
	"github.com/millrace/millrace/processors/record"
)

type (
	props = flowtest.Props
	attrs = flowtest.Attrs
)

const (
	address, password = "127.0.0.1:21883", "mill-secret"
	version, qos      = "MQTT Specification Version", "Quality of Service"
)

var (
	reader = flowtest.Service("reader", record.JSONTreeReader, nil)
	writer = flowtest.Service("writer", record.JSONRecordSetWriter, nil)
)

// A topic belongs to one test.
type topic struct {
	t    testing.TB
	name string
}

func newTopic(t testing.TB) topic {
	testserver.Need(t)
	return topic{t, "test/" + rand.Text()}
}

func with(sets ...props) props {
	all := props{"Broker URI": "tcp://" + address, "Username": "mill", "Password": password, qos: "1"}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func (p topic) consumer(more props, options ...flowtest.Option) *flowtest.Runner {
	return flowtest.New(p.t, mqtt.Consume, with(props{"Topic Filter": p.name + "/#", "Session State": "false"}, more), options...)
}

func (p topic) publisher(more props, options ...flowtest.Option) *flowtest.Runner {
	return flowtest.New(p.t, mqtt.Publish, with(props{"Topic": p.name + "${level}", "Retain Message": "false"}, more), options...)
}

// put publishes each line with Mosquitto's own client.
func (p topic) put(quality, lines string) {
	p.t.Helper()
	cmd := exec.Command("mosquitto_pub", "-L", "mqtt://mill:"+password+"@"+address+"/"+p.name, "-q", quality, "-l")
	cmd.Stdin = strings.NewReader(lines)
	if output, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%v\n%s", err, output)
	}
}

func numbered(from, count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "{\"id\":%d}\n", from+i)
	}
	return lines.String()
}

func wantLines(t testing.TB, r *flowtest.Runner, want string) {
	t.Helper()
	var got strings.Builder
	for _, output := range r.All(mqtt.Message) {
		got.WriteString(output.Content + "\n")
	}
	if got.String() != want {
		t.Errorf("got %d lines, %.200q; want %d, %.200q", strings.Count(got.String(), "\n"), got.String(), strings.Count(want, "\n"), want)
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

func TestValidation(t *testing.T) {
	for reason, more := range map[string]props{
		"must be tcp://":       {"Broker URI": "host:1883"},
		"give the user":        {"Broker URI": "tcp://u:p@host"},
		"needs a Username":     {"Username": ""},
		"has a wildcard":       {"Topic": "a/#"},
		"Last Will Topic":      {"Last Will Message": "gone"},
		"or neither":           {"Record Reader": "reader"},
		"a regular expression": {"Message Demarcator": `\s+`},
	} {
		flowtest.Invalid(t, mqtt.Publish, with(props{"Topic": "a", "Retain Message": "false"}, more), reason, reader)
	}
}

func TestEveryVersionAndQualityKeepsTheOrder(t *testing.T) {
	for _, level := range []string{"0", "3", "4", "5"} {
		for _, quality := range []string{"0", "1", "2"} {
			t.Run(level+"-"+quality, func(t *testing.T) {
				p, both := newTopic(t), props{version: level, qos: quality}
				t.Parallel()
				consumer := p.consumer(both).Trigger()
				p.publisher(with(both, props{"Message Demarcator": `\n`, "Session State": "false"})).Send(numbered(0, 600)).One(flowfile.Success)
				wantLines(t, consumer.Trigger(), numbered(0, 600))
				consumer.All(mqtt.Message)[0].WantAttr("mqtt.qos", quality).WantAttr("mqtt.topic", p.name).WantAttr("mqtt.topic.segment.0", "test").
					WantAttr("mqtt.isRetained", "false").WantAttr("mqtt.broker", "tcp://"+address)
				consumer.Clear().Restart().Trigger().Want(mqtt.Message, 0)
				if state := consumer.State(); len(state) > 2 { // the session's name and subscription
					t.Errorf("left in the state: %v", state)
				}
			})
		}
	}
}

func TestTheDefaultsKeepWhatComesWhileMillraceIsAway(t *testing.T) {
	p, defaults := newTopic(t), with()
	delete(defaults, qos)
	defaults["Topic Filter"] = p.name
	r := flowtest.New(t, mqtt.Consume, defaults).Trigger().Restart()
	p.put("1", "a\nb\n")
	wantLines(t, r.Trigger(), "a\nb\n")
}

func TestAResumedSessionDropsItsEarlierFilter(t *testing.T) {
	for _, level := range []string{"4", "5"} {
		old, current := newTopic(t), newTopic(t)
		flow, dataDir, out := filepath.Join(t.TempDir(), "flow.yaml"), t.TempDir(), t.TempDir()
		run := func(filter string) {
			text := fmt.Sprintf(`{processors: [
				{name: get, type: ConsumeMQTT, properties: {Broker URI: "tcp://%s", Username: mill, Password: %s, %s: "%s", Topic Filter: %s}},
				{name: put, type: PutFile, autoTerminatedRelationships: [success], properties: {Directory: %q}}],
				connections: [{source: get, destination: put, selectedRelationships: [Message]}]}`, address, password, version, level, filter, out)
			if err := os.WriteFile(flow, []byte("---\n"+strings.ReplaceAll(text, "\t", " ")), 0o600); err != nil {
				t.Fatal(err)
			}
			testserver.Run(t, flow, dataDir, nil).Succeed()
		}
		run(old.name)
		old.put("1", "came before the change\n")
		run(current.name)
		old.put("1", "is not wanted\n")
		current.put("1", "is wanted\n")
		run(current.name)
		if files, _ := os.ReadDir(out); len(files) != 2 {
			t.Errorf("version %s: got %d messages, want 2", level, len(files))
		}
	}
}

func TestAClusterGetsEachMessageOnce(t *testing.T) {
	for _, c := range []struct {
		more      props
		onPrimary bool
	}{
		{nil, true}, {props{"Client ID": "one"}, true}, {props{"Client ID": "one", "Group ID": "g"}, true},
		{props{"Group ID": "g"}, false}, {props{"Topic Filter": "$share/g/a"}, false}, {props{"Client ID": "of-${hostname()}"}, false},
	} {
		instance, report := mqtt.Consume.Configure(flowfile.Setup{Clustered: true, Properties: with(props{"Topic Filter": "a"}, c.more)})
		if instance.PrimaryOnly != c.onPrimary || len(report.Problems) > 0 {
			t.Errorf("%v: on the primary is %t, with %v", c.more, instance.PrimaryOnly, report.Problems)
		}
	}
	_, report := mqtt.Publish.Configure(flowfile.Setup{Clustered: true, Properties: with(props{"Topic": "a", "Retain Message": "false", "Client ID": "one"})})
	if !strings.Contains(fmt.Sprint(report.Warnings), "disconnect each other") {
		t.Errorf("got the warnings %v", report.Warnings)
	}
}

func TestARetainedMessageComesOnceToAResumedSession(t *testing.T) {
	p := newTopic(t)
	p.publisher(props{"Retain Message": "true"}).Send("a").One(flowfile.Success)
	wantLines(t, p.consumer(props{version: "5"}).Trigger().Restart().Trigger(), "a\n")
}

func TestAMessageThatTheBrokerHangsUpOnFailsAlone(t *testing.T) {
	p := newTopic(t)
	consumer, r := p.consumer(nil).Trigger(), p.publisher(props{version: "4"})
	r.Enqueue("a").Enqueue("b").Enqueue(strings.Repeat("x", 20_000_001)).Enqueue("c")
	for tries := 0; r.Try() != nil; tries++ {
		if tries == 5 {
			t.Fatal("it holds up the queue")
		}
	}
	r.Want(flowfile.Success, 3)
	r.One(flowfile.Failure).WantReason("hung up on it", "too large")
	if got := len(consumer.Trigger().All(mqtt.Message)); got < 3 || got > 5 {
		t.Errorf("got %d messages", got)
	}
}

func TestLargeMessagesWaitAtTheBroker(t *testing.T) {
	const count, size = 24, 8 << 20
	p, content := newTopic(t), strings.Repeat("x", size)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	consumer, before := p.consumer(props{version: "5"}).Trigger(), heap()
	for range count {
		p.put("1", content+"\n")
	}
	if grown := heap() - before; grown > count*size/2 {
		t.Errorf("%d MB wait in memory", grown>>20)
	}
	consumer.Trigger().Want(mqtt.Message, count)
}

func TestMosquittoReadsARetainedMessage(t *testing.T) {
	p := newTopic(t)
	p.publisher(props{"Retain Message": "true"}).Send("\x00\xff").One(flowfile.Success)
	output, err := exec.Command("mosquitto_sub", "-L", "mqtt://mill:"+password+"@"+address+"/"+p.name, "-C", "1", "-W", "10", "-F", "%x").Output()
	if string(output) != "00ff\n" {
		t.Errorf("got %q, %v", output, err)
	}
	p.consumer(nil).Trigger().One(mqtt.Message).WantContent("\x00\xff").WantAttr("mqtt.isRetained", "true")
}

func TestDemarcatorJoins(t *testing.T) {
	p := newTopic(t)
	r := p.consumer(props{"Message Demarcator": ";"}).Trigger()
	p.put("1", "a\nb\nc\n")
	r.Trigger().One(mqtt.Message).WantContent("a;b;c")
}

func TestRecords(t *testing.T) {
	p, records := newTopic(t), props{"Record Reader": "reader", "Record Writer": "writer"}
	r := p.consumer(records, reader, writer).Trigger()
	p.publisher(records, reader, writer).Send(`[{"a":9007199254740993},{"a":2}]`).One(flowfile.Success)
	p.put("1", "{broken\n{\"_qos\":1}\n")
	r.Trigger()
	extra := fmt.Sprintf(`"_topic":%q,"_topicSegments":["test",%q],"_qos":1,"_isDuplicate":false,"_isRetained":false`, p.name, p.name[5:])
	var got string
	for _, output := range r.All(mqtt.Message) {
		got += strings.Trim(output.Content, "[]") + ","
	}
	if want := `{"a":9007199254740993,` + extra + `},{"a":2,` + extra + `},`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	failed := r.Want(mqtt.ParseFailure, 2)
	failed[0].WantContent("{broken").WantAttr("mqtt.topic", p.name)
	failed[1].WantReason("_qos")

	p, records["Add Attributes as Fields"] = newTopic(t), "false"
	r = p.consumer(records, reader, writer).Trigger()
	p.put("1", "{\"a\":1}\n{\"b\":\"x\"}\n{\"a\":3}\n")
	r.Trigger().One(mqtt.Message).WantContent(`[{"a":1,"b":null},{"a":null,"b":"x"},{"a":3,"b":null}]`).WantAttr("record.count", "3")
}

func TestGroupSharesMessages(t *testing.T) {
	p, group := newTopic(t), props{"Group ID": "g"}
	one, other := p.consumer(group).Trigger(), p.consumer(group).Trigger()
	p.put("1", numbered(0, 10))
	one.Trigger().Want(mqtt.Message, 5)
	other.Trigger().Want(mqtt.Message, 5)
}

func TestStopStoresWhatTheBrokerNoLongerHas(t *testing.T) {
	p := newTopic(t)
	r, witness := p.consumer(props{qos: "0"}).Trigger(), p.consumer(nil).Trigger()
	p.put("1", "a\nb\n")
	witness.Trigger().Want(mqtt.Message, 2)
	wantLines(t, r.Restart(), "a\nb\n")
}

func TestFaultsAreNamed(t *testing.T) {
	p := newTopic(t)
	for _, level := range []string{"4", "5"} {
		wantError(t, p.consumer(props{version: level, "Password": "wrong"}).Try(), `"mill"`, "uthori", address)
	}
	r := p.publisher(props{version: "5", "Topic": "${topic}"})
	r.Enqueue("1", attrs{"topic": "locked/a"}).Enqueue("2", attrs{"topic": "a/#"}).Enqueue(strings.Repeat("x", 20_000_000), attrs{"topic": "a"}).Send("4", attrs{"topic": p.name})
	r.One(flowfile.Success).WantContent("4")
	failed := r.Want(flowfile.Failure, 3)
	failed[0].WantReason("locked/a", "Not authorized")
	failed[1].WantReason("wildcard")
	failed[2].WantReason("largest packet")
}

func TestAFlowFileThatReturnsGoesOnWhereItFailed(t *testing.T) {
	p := newTopic(t)
	consumer, r := p.consumer(nil).Trigger(), p.publisher(props{version: "5", "Message Demarcator": ","})
	failed := r.Send("a,b," + strings.Repeat("x", 20_000_000) + ",d").One(flowfile.Failure)
	r.Send("a,b,c,d", failed.Attributes).One(flowfile.Success)
	wantLines(t, consumer.Trigger(), "a\nb\nc\nd\n")
}

func TestTransports(t *testing.T) {
	p := newTopic(t)
	trust := flowtest.Service("tls", http.PEMEncodedSSLContextProvider, props{"Private Key Source": "UNDEFINED", "Certificate Authorities": testserver.Do(t, "certificate")})
	wantError(t, p.consumer(props{"Broker URI": "ssl://127.0.0.1:21884"}).Try(), "unknown authority")
	wantError(t, p.consumer(props{"Broker URI": "tcp://127.0.0.1:21884"}).Try(), "wants TLS")
	wantError(t, p.consumer(props{"Broker URI": "ssl://localhost:21884", "SSL Context Service": "tls"}, trust).Try(), "certificate")
	secure := p.consumer(props{"Broker URI": "ssl://127.0.0.1:21884", "SSL Context Service": "tls"}, trust).Trigger()
	socket, large := props{"Broker URI": "ws://127.0.0.1:21885"}, strings.Repeat("x", 100_000)
	web := p.consumer(with(socket, props{"Connection Timeout": "1"})).Trigger() // this broker can take longer to send it
	p.publisher(socket).Send(large).One(flowfile.Success)
	secure.Trigger().One(mqtt.Message).WantContent(large)
	web.Trigger().One(mqtt.Message).WantContent(large)
}

// relay passes connections to the broker. Once mute is set, it cuts a connection as the client next speaks.
func relay(t *testing.T) (uri string, mute *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	mute = new(atomic.Bool)
	pass := func(client net.Conn) {
		defer client.Close()
		broker, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer broker.Close()
		go func() { _, _ = io.Copy(client, broker); client.Close() }()
		for buffer := make([]byte, 4096); ; {
			n, err := client.Read(buffer)
			if isPing := buffer[0] == 0xc0; err != nil || !isPing && mute.Swap(false) {
				return
			}
			_, _ = broker.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
	return "tcp://" + listener.Addr().String(), mute
}

func TestALostAcknowledgementRepeatsOnlyQoS1(t *testing.T) {
	for quality, want := range map[string]string{"1": "a\na\n", "2": "a\n"} {
		p, will := newTopic(t), newTopic(t)
		uri, mute := relay(t)
		witness := will.consumer(nil).Trigger()
		r := p.consumer(props{"Broker URI": uri, qos: quality, "Last Will Message": "gone", "Last Will Topic": will.name}).Trigger()
		mute.Store(true)
		p.put(quality, "a\n")
		wantError(t, r.Try(), "lost the connection")
		wantLines(t, r.Restart().Trigger().Restart(), want)
		wantLines(t, witness.Trigger(), "gone\n") // and not again at the orderly stop
	}
}

func TestBrokerRestartsInMidFlow(t *testing.T) {
	p, exactly := newTopic(t), props{qos: "2"}
	consumer, publisher := p.consumer(exactly).Trigger(), p.publisher(exactly).Send("before")
	p.put("2", numbered(0, 100))
	testserver.Do(t, "restart")
	testserver.Do(t, "kill")
	consumeErr, publishErr := consumer.Try(), publisher.Enqueue("during").Try()
	testserver.Do(t, "start")
	wantError(t, consumeErr, address)
	wantError(t, publishErr, address)
	testserver.Eventually(t, publisher.Try)
	testserver.Eventually(t, consumer.Try)
	wantLines(t, consumer, "before\n"+numbered(0, 100)+"during\n")
}

func TestKillsLoseAndDoubleNothingAtQoS2(t *testing.T) {
	const rounds, each = 12, 1000
	p, db, dataDir := newTopic(t), testdb.Postgres(t), t.TempDir()
	db.Exec("CREATE TABLE events (id bigint)")
	run := func() *testserver.Process {
		return testserver.Run(t, "testdata/to-postgres.yaml", dataDir, props{"topic": p.name, "password": password, "to": db.URL, "to.user": db.User, "to.password": db.Password})
	}
	run().Succeed() // subscribes
	count := func() string { return db.Rows("SELECT count(*) FROM events")[0] }
	kills := 0
	for round := range rounds {
		p.put("2", numbered(round*each, each))
		before, process := count(), run()
		for process.Running() && count() == before {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(round) * 3 * time.Millisecond)
		if process.Kill() {
			kills++
		}
	}
	run().Succeed()
	run().Succeed()
	want := strconv.Itoa(rounds * each)
	got := db.Rows("SELECT count(*), count(DISTINCT id) FROM events")[0]
	if t.Logf("%d kills", kills); got != want+"|"+want || kills == 0 {
		t.Errorf("after %d kills, the rows and the distinct rows are %s, want %s", kills, got, want)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, load := range []struct {
		count, size int
		quality     string
	}{{20_000, 100, "1"}, {20_000, 100, "2"}, {100, 1 << 20, "1"}} {
		b.Run(fmt.Sprintf("%dx%dB-QoS%s", load.count, load.size, load.quality), func(b *testing.B) {
			var publishing, consuming time.Duration
			for b.Loop() {
				p, both, content := newTopic(b), props{version: "5", qos: load.quality}, strings.Repeat("x", load.size)
				publisher, consumer := p.publisher(both), p.consumer(both).Trigger().Restart()
				for range load.count {
					publisher.Enqueue(content)
				}
				start := time.Now()
				publisher.Run()
				published := time.Now()
				consumer.Trigger()
				publishing, consuming = publishing+published.Sub(start), consuming+time.Since(published)
				consumer.Want(mqtt.Message, load.count)
			}
			b.ReportMetric(float64(load.count*b.N)/publishing.Seconds(), "published/s")
			b.ReportMetric(float64(load.count*b.N)/consuming.Seconds(), "consumed/s")
		})
	}
}
