package kafka

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
)

// A load is testdata/to-postgres.yaml with its topic and its table.
type load struct {
	*testTopic
	db   *testdb.Database
	sent int
}

const loadFlow, loadPartitions = "testdata/to-postgres.yaml", 6

func newLoad(t testing.TB) *load {
	l := &load{testTopic: newTopic(t, loadPartitions), db: testdb.Postgres(t)}
	testserver.Binary(t)
	l.db.Exec("CREATE TABLE events (id bigint, account text, kind text, amount numeric, note text)")
	return l
}

func event(id int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"account":"account-%d","kind":"purchase","amount":%d.%02d,"note":"order %d, paid by card"}`, id, id%977, id%500, id%100, id)
}

func (l *load) produce(count int) {
	messages := make([]*kgo.Record, count)
	for i := range messages {
		l.sent++
		messages[i] = &kgo.Record{Partition: int32(l.sent % loadPartitions), Value: event(l.sent)}
	}
	l.put(messages...)
}

func (l *load) parameters(more props) props {
	return with(props{"brokers": plainBroker, "topic": l.name, "group": l.name, "to": l.db.URL, "to.user": l.db.User, "to.password": l.db.Password}, more)
}

func (l *load) run(dataDir string, more props) *testserver.Process {
	return testserver.Run(l.t, loadFlow, dataDir, l.parameters(more), "--timeout", "3m", "--blocked-after", "2m")
}

func (l *load) serve(dataDir string, more props, flags ...string) *testserver.Process {
	arguments := append([]string{"serve", loadFlow, "--data", dataDir, "--listen", "127.0.0.1:0", "--blocked-after", "3m"}, flags...)
	for name, value := range l.parameters(more) {
		arguments = append(arguments, "--param", name+"="+value)
	}
	return testserver.Start(l.t, testserver.Binary(l.t), arguments...)
}

func (l *load) stop(server *testserver.Process) {
	must(l.t, server.Process.Signal(syscall.SIGTERM))
	server.Succeed()
}

// drain stops the servers and loads whatever they still have queued.
func (l *load) drain(servers []*testserver.Process, dataDirs []string, more props) {
	for _, server := range servers {
		l.stop(server)
	}
	for _, dataDir := range dataDirs {
		l.run(dataDir, more).Succeed()
	}
}

func (l *load) count(what string) int {
	count, err := strconv.Atoi(l.db.Rows("SELECT count(" + what + ") FROM events")[0])
	must(l.t, err)
	return count
}

// awaitRows returns once the table grows beyond a size, or the process has ended.
func (l *load) awaitRows(beyond int, p *testserver.Process) {
	for deadline := time.Now().Add(time.Minute); p.Running() && l.count("*") <= beyond; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("no rows arrive:\n%s", p.Output())
		}
	}
}

func (l *load) awaitEveryRow() {
	l.t.Helper()
	testserver.Eventually(l.t, func() error {
		if count := l.count("DISTINCT id"); count < l.sent {
			return fmt.Errorf("%d of %d messages have arrived", count, l.sent)
		}
		return nil
	})
}

// wantEveryRowOnce compares each value with its message's.
func (l *load) wantEveryRowOnce() {
	l.t.Helper()
	wantList(l.t, l.db.Rows(`SELECT count(*), count(DISTINCT id), min(id), max(id), count(*) FILTER (WHERE account = 'account-' || id % 977
		AND kind = 'purchase' AND amount = id % 500 + id % 100 / 100.0 AND note = 'order ' || id || ', paid by card') FROM events`),
		fmt.Sprintf("%d|%[1]d|1|%[1]d|%[1]d", l.sent))
}

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	const rounds, brokerKilledIn = 30, 15
	l, dataDir, random := newLoad(t), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	kills, longestStart := 0, time.Duration(0)
	for round := range rounds {
		l.produce(10_000)
		before, start := l.count("*"), time.Now()
		p := l.run(dataDir, props{"poll": "100"})
		l.awaitRows(before, p)
		longestStart = max(longestStart, time.Since(start))
		if round == brokerKilledIn {
			testserver.Do(t, "kill")
			t.Logf("the run was going when the broker was killed: %v", p.Running())
			testserver.Do(t, "start")
			p.Succeed()
			continue
		}
		if time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond); p.Kill() {
			kills++
		} else {
			p.Succeed()
		}
	}
	// The first run finishes the one that was killed, and the second takes what came after that began.
	for range 2 {
		l.run(dataDir, props{"poll": "100"}).Succeed()
	}
	l.wantEveryRowOnce()
	t.Logf("%d kills, %d messages, at most %s from a start to its first rows", kills, l.sent, longestStart)
	if kills == 0 || longestStart > 30*time.Second {
		t.Error("no kill found the process alive, or a run waited for the session of the last")
	}
}

func TestAServerResumesWithThePartitionsAddedWhileItWasDead(t *testing.T) {
	l, dataDir := newLoad(t), t.TempDir()
	l.produce(100)
	p := l.serve(dataDir, nil)
	l.awaitEveryRow()
	p.Kill()
	l.grow(loadPartitions + 1)
	l.sent++
	l.put(&kgo.Record{Partition: loadPartitions, Value: event(l.sent)})
	l.serve(dataDir, nil)
	l.awaitEveryRow()
	l.wantEveryRowOnce()
}

func TestThreeServersLoseAndDoubleNothing(t *testing.T) {
	l, random, small := newLoad(t), rand.New(rand.NewPCG(2, 2)), props{"poll": "20"}
	dataDirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	var servers []*testserver.Process
	busy := func() {
		before := l.count("*")
		l.produce(20_000)
		l.awaitRows(before, servers[0])
	}
	for i, dataDir := range dataDirs {
		servers = append(servers, l.serve(dataDir, small))
		busy()
		l.awaitMembers(i + 1)
	}
	for round := range 12 {
		busy()
		i := random.IntN(len(servers))
		switch {
		case round == 6:
			testserver.Do(t, "kill")
			testserver.Do(t, "start")
		case round%3 == 2:
			l.stop(servers[i])
			l.awaitMembers(2)
			busy()
			fallthrough
		default:
			servers[i].Kill()
			servers[i] = l.serve(dataDirs[i], small)
		}
		l.awaitMembers(3)
		l.awaitEveryRow()
	}
	l.drain(servers, dataDirs, small)
	l.wantEveryRowOnce()
}

func TestAMemberThatStaysDeadLosesNothing(t *testing.T) {
	l, dataDirs, brief := newLoad(t), []string{t.TempDir(), t.TempDir()}, props{"poll": "20", "session": "6000"}
	dying, survivor := l.serve(dataDirs[0], brief), l.serve(dataDirs[1], brief)
	l.awaitMembers(2)
	l.produce(120_000)
	l.awaitRows(l.sent/2, dying)
	dying.Kill()
	l.awaitMembers(1)
	l.produce(600)
	testserver.Eventually(t, func() error {
		if late := l.count("CASE WHEN id > 120000 THEN 1 END"); late < 600 {
			return fmt.Errorf("the survivor has loaded %d of 600 later messages", late)
		}
		return nil
	})
	returned := l.serve(dataDirs[0], brief) // with what it had queued
	l.awaitMembers(2)
	l.awaitEveryRow()
	l.drain([]*testserver.Process{returned, survivor}, dataDirs, brief)
	t.Logf("%d of %d messages arrived twice", l.count("*")-l.sent, l.sent)
}

func TestAMemberThatWasFrozenReadsNothingOfItsOldShare(t *testing.T) {
	l, dataDirs, brief := newLoad(t), []string{t.TempDir(), t.TempDir()}, props{"session": "4000"}
	servers := []*testserver.Process{l.serve(dataDirs[0], brief), l.serve(dataDirs[1], brief)}
	l.awaitMembers(2)
	l.produce(600)
	l.awaitEveryRow()
	time.Sleep(2 * commitEvery) // until it rests, with all committed
	must(t, servers[0].Process.Signal(syscall.SIGSTOP))
	l.produce(600)
	l.awaitEveryRow()
	must(t, servers[0].Process.Signal(syscall.SIGCONT))
	l.awaitMembers(2)
	l.produce(600)
	l.awaitEveryRow()
	l.drain(servers, dataDirs, brief)
	l.wantEveryRowOnce()
}

func TestAKilledPrimaryLosesAndDoublesNothing(t *testing.T) {
	l, brief := newLoad(t), props{"poll": "50", "session": "4000"}
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	nats.Start()
	t.Cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	t.Setenv("MILLRACE_KEY", "a key that all nodes share")
	dataDirs := []string{t.TempDir(), t.TempDir()}
	start := func(i int) *testserver.Process {
		return l.serve(dataDirs[i], brief, "--cluster", nats.ClientURL(), "--node-name", fmt.Sprint("node", i))
	}
	primary := start(0)
	l.awaitMembers(1)
	for round := range 3 {
		next := start((round + 1) % 2)
		l.awaitEveryRow() // with those that it had queued when it was killed
		l.awaitMembers(1)
		before := l.sent
		l.produce(15_000)
		l.awaitRows(before+2000, primary)
		primary.Kill()
		killed, loaded := time.Now(), l.count("*")
		l.awaitRows(loaded+2000, next)
		t.Logf("killed with %d of %d rows loaded; the next primary was loading %s later", loaded, l.sent, time.Since(killed))
		primary = next
	}
	start(0)
	l.awaitEveryRow()
	time.Sleep(2 * commitEvery) // for doubles that may be on their way
	l.wantEveryRowOnce()
}

func TestALoadFollowsItsPartitionsToAnotherBroker(t *testing.T) {
	probe := newTopic(t, 1)
	testserver.Do(t, "start-second")
	t.Cleanup(func() {
		testserver.Do(t, "kill-second")
		probe.awaitBrokers(1)
	})
	probe.awaitBrokers(2)
	l := newLoad(t)
	l.produce(200_000)
	p := l.run(t.TempDir(), props{"poll": "20", "fetch": "1"})
	l.awaitRows(0, p)
	testserver.Do(t, "kill-second")
	p.Succeed()
	l.wantEveryRowOnce()
	if !strings.Contains(p.Output(), "127.0.0.1:29095") {
		t.Errorf("the run did not meet the dead broker:\n%s", p.Output())
	}
}

func TestPublishWaitsForABrokerThatWasKilled(t *testing.T) {
	topic := newTopic(t, 1)
	r := topic.publisher(nil, props{"ack.wait.time": "3 sec"})
	testserver.Eventually(t, r.Enqueue("before").Try)
	testserver.Do(t, "kill")
	err := r.Enqueue("during").Try()
	testserver.Do(t, "start")
	wantError(t, err, plainBroker)
	testserver.Eventually(t, r.Try)
	r.Want(flowfile.Success, 2)
	wantList(t, values(topic.get(2)), "before", "during")
}
