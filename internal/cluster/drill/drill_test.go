package drill

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
)

var (
	rounds = flag.Int("rounds", 2, "how often each kind of fault strikes")
	seed   = flag.Uint64("seed", 1, "the seed of their order and timing")
)

func TestEveryRowArrivesOnceThroughFaults(t *testing.T) {
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE source (id serial PRIMARY KEY)", "CREATE TABLE target (id int)")
	c := startCluster(t, "rows", "url="+db.URL, "user="+db.User, "password="+db.Password)
	feeding, stop := context.WithCancel(t.Context())
	var feeder sync.WaitGroup
	conn := db.Conn()
	feeder.Go(func() {
		for ; feeding.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if _, err := conn.Exec(t.Context(), "INSERT INTO source SELECT FROM generate_series(1, 20)"); err != nil {
				t.Error(err)
			}
		}
	})
	defer func() { stop(); feeder.Wait() }()
	random := rand.New(rand.NewPCG(*seed, 0))
	pause := func(least, most time.Duration) { time.Sleep(least + time.Duration(random.Int64N(int64(most-least)))) }
	const takeover = 8 * time.Second
	kill := func(n *node, away time.Duration) { n.Kill(); pause(away, away+time.Second); n.start() }
	cut := func(n *node) {
		n.cable.cut.Store(true)
		pause(takeover, takeover+time.Second)
		n.cable.cut.Store(false)
	}
	faults := slices.Repeat([]func(){
		func() {
			for range 10 {
				n := c.nodes[random.IntN(3)]
				n.Kill()
				n.start()
				pause(0, time.Second)
			}
		},
		func() { kill(c.primary(), takeover) },
		func() { kill(c.other(c.primary()), takeover/2) },
		func() { cut(c.primary()) },
		func() { cut(c.other(c.primary())) },
		func() {
			n := c.primary()
			check(t, n.Process.Process.Signal(syscall.SIGSTOP))
			pause(takeover, takeover+time.Second)
			check(t, n.Process.Process.Signal(syscall.SIGCONT))
		},
		func() { s := c.natsLeader(); s.Kill(); pause(takeover, takeover+time.Second); s.start() },
		func() {
			for _, s := range c.nats {
				s.Kill()
			}
			kill(c.nodes[random.IntN(3)], 0)
			for _, s := range c.nats {
				s.start()
			}
		},
	}, *rounds)
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, fault := range faults {
		pause(time.Second, 2*time.Second)
		fault()
		c.settle()
	}
	stop()
	feeder.Wait()
	want := db.Rows("SELECT count(*), count(*) FROM source")[0]
	testserver.Eventually(t, func() error {
		if got := db.Rows("SELECT count(DISTINCT id), count(*) FROM target")[0]; got != want {
			return fmt.Errorf("distinct and all rows: want %s, got %s", want, got)
		}
		return nil
	})
	for _, n := range c.nodes {
		n.awaitOnlySuccess()
	}
	if got := db.Rows("SELECT count(DISTINCT id), count(*) FROM target")[0]; got != want {
		t.Errorf("distinct and all rows at the end: want %s, got %s", want, got)
	}
	t.Logf("%d faults; distinct and all rows %s", len(faults), want)
}

func (n *node) awaitOnlySuccess() {
	testserver.Eventually(n.c.t, func() error {
		list, err := call[struct{ Runs []millrace.Run }](n, http.MethodGet, "/api/v1/runs?limit=500", nil)
		for _, run := range list.Runs {
			if run.State != millrace.Succeeded && time.Since(run.Created) > 2*time.Second && (run.State != millrace.Running || len(run.Steps) > 0) {
				return fmt.Errorf("on node %s a run is %s: %s %+v", n.name, run.State, run.Reason, run.Nodes)
			}
		}
		return err
	})
}

// visit is a request from a node.
type visit struct {
	node, item   string
	began, ended time.Time
}

// site is an HTTP server that takes its time.
type site struct {
	url    string
	mutex  sync.Mutex
	visits []*visit
}

func newSite(t testing.TB, delay time.Duration) *site {
	s := new(site)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		v := &visit{node: r.URL.Query().Get("node"), item: r.URL.Query().Get("item"), began: time.Now()}
		s.mutex.Lock()
		s.visits = append(s.visits, v)
		s.mutex.Unlock()
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		v.ended = time.Now()
	}))
	t.Cleanup(server.Close)
	s.url = "site=" + server.URL
	return s
}

func (s *site) seen() (visits []visit) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, v := range s.visits {
		visits = append(visits, *v)
	}
	return visits
}

func (s *site) await(t testing.TB, count int) []visit {
	t.Helper()
	testserver.Eventually(t, func() error {
		if got := len(s.seen()); got < count {
			return fmt.Errorf("the site has had %d of %d requests", got, count)
		}
		return nil
	})
	return s.seen()
}

func TestAPrimaryStopsBeforeAnotherStartsWithinTenSeconds(t *testing.T) {
	s := newSite(t, time.Hour)
	c := startCluster(t, "primary", s.url)
	for _, fault := range []string{"cut off", "killed", "cut off", "killed", "stopped"} {
		visits := s.await(t, 1)
		old := c.primary()
		time.Sleep(time.Duration(rand.IntN(1000)) * time.Millisecond)
		struck := time.Now()
		switch fault {
		case "cut off":
			old.cable.cut.Store(true)
		case "killed":
			old.Kill()
		default:
			check(t, old.Process.Process.Signal(syscall.SIGTERM))
			check(t, old.Wait()) // it gives its request ten seconds first
			struck = time.Now()
		}
		visits = s.await(t, len(visits)+1)
		before, after := visits[len(visits)-2], visits[len(visits)-1]
		took := after.began.Sub(struck)
		if before.node != old.name || after.node == old.name || before.ended.IsZero() || before.ended.After(after.began) || took > 10*time.Second {
			t.Fatalf("%s was %s at %s, and the requests were %+v and %+v", old.name, fault, struck, before, after)
		}
		t.Logf("%s: the next primary was at work after %.1f s, %.1f s after the last had stopped", fault, took.Seconds(), after.began.Sub(before.ended).Seconds())
		if old.cable.cut.Store(false); !old.Running() {
			old.start()
		}
		c.settle()
	}
}

func TestACronSourceFiresOnceAcrossTheCluster(t *testing.T) {
	s := newSite(t, 0)
	c := startCluster(t, "cron", s.url)
	const period = 10 * time.Second
	first := s.await(t, 1)[0].began.Truncate(period)
	// Each fault comes so that the next firing falls between two primaries.
	for i, fault := range []func(*node) func(){
		func(n *node) func() { n.Kill(); return n.start },
		func(n *node) func() { n.cable.cut.Store(true); return func() { n.cable.cut.Store(false) } },
		func(*node) func() { leader := c.natsLeader(); leader.Kill(); return leader.start },
	} {
		due := first.Add(time.Duration(2*i+1) * period)
		time.Sleep(time.Until(due.Add(-time.Second)))
		mend := fault(c.primary())
		s.await(t, 2*i+2)
		mend()
	}
	time.Sleep(time.Until(first.Add(6*period + period/2)))
	if visits := s.seen(); len(visits) != 7 {
		t.Errorf("7 firings were due, and there were %d: %+v", len(visits), visits)
	}
}

func TestADeadNodesQueueWaitsAndTheRunSaysSo(t *testing.T) {
	s := newSite(t, 100*time.Millisecond)
	c := startCluster(t, "waiting", s.url, "count=300")
	for round, victim := range []*node{c.other(c.primary()), c.primary()} {
		witness := c.other(victim)
		id := witness.startRun()
		s.await(t, len(s.seen())+60)
		victim.Kill()
		run := witness.awaitRun(id, millrace.Blocked, fmt.Sprintf("the node %q is away, and had", victim.name))
		if !slices.ContainsFunc(run.Nodes, func(n millrace.RunNode) bool { return n.Name == victim.name && n.Away && n.InMotion > 0 }) {
			t.Errorf("the run's nodes are %+v", run.Nodes)
		}
		victim.start()
		for _, n := range c.nodes {
			if run := n.awaitRun(id, millrace.Succeeded, ""); run.Steps[len(run.Steps)-1].In != 300 {
				t.Errorf("in round %d, node %s counts %+v", round, n.name, run.Steps[len(run.Steps)-1])
			}
		}
		c.settle()
	}
}

func TestNodesKeepWorkingWhileNATSIsAway(t *testing.T) {
	s := newSite(t, 200*time.Millisecond)
	c := startCluster(t, "waiting", s.url, "count=600")
	id := c.nodes[0].startRun()
	s.await(t, 36)
	for _, server := range c.nats {
		server.Kill()
	}
	check(t, c.nodes[1].Process.Process.Signal(syscall.SIGTERM))
	check(t, c.nodes[1].Wait())
	c.nodes[1].start()
	items := map[string]bool{}
	for _, v := range s.await(t, 600) {
		items[v.item] = true
	}
	for _, server := range c.nats {
		server.start()
	}
	c.nodes[1].awaitRun(id, millrace.Succeeded, "")
	if len(items) != 600 || len(s.seen()) != 600 {
		t.Errorf("600 FlowFiles made %d requests for %d", len(s.seen()), len(items))
	}
}
