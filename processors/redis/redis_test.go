package redis_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/gomodule/redigo/redis"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/cache"
	"github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/lookup"
	"github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/redis"
)

type (
	props = flowtest.Props
	attrs = flowtest.Attrs
)

const (
	address, sentinel, low, high = "127.0.0.1:26400", "127.0.0.1:26404", "127.0.0.1:26405", "127.0.0.1:26406"
	password, where              = "mill-secret", "Connection String"
)

var (
	duplicate, fresh = flowfile.Relationship{Name: "duplicate"}, flowfile.Relationship{Name: "non-duplicate"}
	bySentinel       = props{"Redis Mode": "Sentinel", where: sentinel, "Sentinel Master": "mill", "Sentinel Password": "sentinel-secret"}
	byCluster        = props{"Redis Mode": "Cluster", where: low}
)

// A space is the keys with a prefix that belongs to one test.
type space struct {
	t         testing.TB
	prefix    string
	pool      props
	cacheLife string
}

func newSpace(t testing.TB, pool props) *space {
	testserver.Need(t)
	s := &space{t, rand.Text() + ":", props{where: address, "Password": password}, "0 secs"}
	maps.Copy(s.pool, pool)
	return s
}

func (s *space) runner(component *flowfile.Component, properties props, options ...flowtest.Option) *flowtest.Runner {
	return flowtest.New(s.t, component, properties, append(options,
		flowtest.Service("pool", redis.ConnectionPoolService, s.pool),
		flowtest.Service("cache", redis.MapCacheClientService, props{"redis-connection-pool": "pool", "redis-cache-ttl": s.cacheLife}))...)
}

// user is a processor whose key is the attribute k, within the space.
func (s *space) user(component *flowfile.Component, more props, options ...flowtest.Option) *flowtest.Runner {
	properties := props{"Distributed Cache Service": "cache", "Cache Entry Identifier": s.prefix + "${k}"}
	if component == cache.Wait || component == cache.Notify {
		properties = props{"Distributed Cache Service": "cache", "Release Signal Identifier": s.prefix + "${k}"}
	}
	maps.Copy(properties, more)
	return s.runner(component, properties, options...)
}

func key(k any) attrs { return attrs{"k": fmt.Sprint(k)} }

func try(at, command string, arguments ...any) (string, error) {
	secret := password
	if at == sentinel {
		secret = "sentinel-secret"
	}
	conn, err := client.Dial("tcp", at, client.DialPassword(secret))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	reply, err := conn.Do(command, arguments...)
	if number, ok := reply.(int64); ok {
		return strconv.FormatInt(number, 10), err
	}
	return fmt.Sprintf("%s", reply), err
}

func ask(t testing.TB, at, command string, arguments ...any) string {
	t.Helper()
	reply, err := try(at, command, arguments...)
	if err != nil {
		t.Fatal(err)
	}
	return reply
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
	for reason, pool := range map[string]props{
		"not host:port":   {where: "redis"},
		"one address":     {where: "a:1,b:2"},
		"only database 0": {where: "a:1", "Redis Mode": "Cluster", "Database Index": "1"},
		"Sentinel Master": {where: "a:1", "Redis Mode": "Sentinel"},
		"Pool - Min Idle": {where: "a:1", "Pool - Min Idle": "2"},
	} {
		flowtest.Invalid(t, cache.DetectDuplicate, props{"Distributed Cache Service": "cache"}, reason,
			flowtest.Service("pool", redis.ConnectionPoolService, pool), flowtest.Service("cache", redis.SimpleMapCacheClientService, props{"Redis Connection Pool": "pool"}))
	}
}

func TestEveryModeKeepsACache(t *testing.T) {
	for name, pool := range map[string]props{
		"standalone": {"Username": "mill", "Password": "user-secret", "Database Index": "3", "Pool - Test On Borrow": "true", "Pool - Test On Return": "true"},
		"sentinel":   bySentinel, "cluster": byCluster,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t, pool)
			put, fetch, detect := s.user(cache.PutDistributedMapCache, nil), s.user(cache.FetchDistributedMapCache, nil), s.user(cache.DetectDuplicate, props{"FlowFile Description": "${filename}"})
			for i := range 700 {
				put.Enqueue(fmt.Sprint("\x00\xff", i), key(i))
				fetch.Enqueue("", key(i+1))
				detect.Enqueue("", key(fmt.Sprint([]string{"}seen", "seen"}[min(i%100, 1)], i%600)))
			}
			put.Run().Want(flowfile.Success, 700)
			for i, output := range fetch.Run().Want(flowfile.Success, 699) {
				output.WantContent(fmt.Sprint("\x00\xff", i+1))
			}
			detect.Run().Want(fresh, 600)
			detect.Want(duplicate, 100)[0].WantAttr("original.flowfile.description", "input-1")
		})
	}
}

func TestEntriesAreAsNiFiWritesThemAndExpire(t *testing.T) {
	s, now := newSpace(t, nil), time.UnixMilli(0x0102030405)
	s.cacheLife = "1 min"
	ask(t, address, "FLUSHDB")
	r := s.user(cache.DetectDuplicate, props{"FlowFile Description": "first", "Age Off Duration": "1 sec"}, flowtest.Clock(func() time.Time { return now }))
	r.Send("", key("a")).Send("", key("a")).One(duplicate)
	if got := ask(t, address, "GET", s.prefix+"a"); got != "\x00\x00\x00\x01\x02\x03\x04\x05first" {
		t.Errorf("the entry is %q", got)
	}
	now = now.Add(time.Second)
	r.Send("", key("a")).Want(fresh, 2)
	s.user(cache.PutDistributedMapCache, nil).Send("x", key("b"))
	for _, k := range []string{"a", "b"} {
		if life, _ := strconv.Atoi(ask(t, address, "TTL", s.prefix+k)); life < 1 || life > 60 {
			t.Errorf("%s lasts %d seconds", k, life)
		}
	}
	testserver.Eventually(t, func() error {
		if left := ask(t, address, "KEYS", "millrace:receipt:*"); left != "[]" {
			return fmt.Errorf("receipts are left: %s", left)
		}
		return nil
	})
}

// losingRelay passes connections to the server, and cuts the first that carries a script once that has been answered.
func losingRelay(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var lost atomic.Bool
	pass := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		for buffer := make([]byte, 4096); ; {
			n, err := far.Read(buffer)
			if err != nil || bytes.HasPrefix(buffer[:n], []byte(":1")) && !lost.Swap(true) {
				return
			}
			_, _ = near.Write(buffer[:n])
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go pass(near)
		}
	}()
	return listener.Addr().String()
}

func TestAChangeThatOutlivesItsTransactionIsNotMadeAgain(t *testing.T) {
	s := newSpace(t, nil)
	twice := func(component *flowfile.Component, more props, k string) *flowtest.Runner {
		s.pool[where] = losingRelay(t)
		r := s.user(component, more).Enqueue("first", key(k)).Enqueue("second", key(k))
		wantError(t, r.Try(), "EOF")
		return r.Restart().Run()
	}
	r := twice(cache.DetectDuplicate, nil, "d")
	r.One(fresh).WantContent("first")
	r.One(duplicate).WantContent("second")

	r = twice(cache.PutDistributedMapCache, props{"Cache Update Strategy": "keeporiginal"}, "p")
	r.One(flowfile.Success).WantContent("first")
	r.One(flowfile.Failure).WantContent("second")

	twice(cache.Notify, props{"Attribute Cache Regular Expression": "k"}, "s").Want(flowfile.Success, 2)
	if got := ask(t, address, "GET", s.prefix+"s"); got != `{"counts":{"default":2},"attributes":{"k":"s"},"releasableCount":0}` {
		t.Errorf("the signal is %s", got)
	}
	r = twice(cache.Wait, props{"Target Signal Count": "2"}, "s")
	r.One(flowfile.Success).WantContent("first").WantAttr("wait.counter.total", "2")
	r.One(flowfile.Relationship{Name: "wait"}).WantContent("second")
}

func TestRivalsAgree(t *testing.T) {
	const rivals, each = 3, 1500
	s := newSpace(t, nil)
	var detectors, all []*flowtest.Runner
	for range rivals {
		detect, notify := s.user(cache.DetectDuplicate, nil), s.user(cache.Notify, nil)
		for i := range each {
			detect.Enqueue("", key(i))
			notify.Enqueue("", key("signal"))
		}
		detectors, all = append(detectors, detect), append(all, detect, notify)
	}
	var group sync.WaitGroup
	for _, r := range all {
		group.Go(func() {
			if err := r.Try(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	firsts := 0
	for _, r := range detectors {
		firsts += len(r.All(fresh))
	}
	if signal := ask(t, address, "GET", s.prefix+"signal"); firsts != each || !strings.Contains(signal, fmt.Sprintf(":%d}", rivals*each)) {
		t.Errorf("%d first sightings, and the signal is %s", firsts, signal)
	}
}

func TestWaitSeesASignalFromElsewhere(t *testing.T) {
	s := newSpace(t, nil)
	r := s.user(cache.Wait, props{"Wait Mode": "keep"}).Enqueue("1", key("s")).Send("2", key("s"))
	r.Want(flowfile.Success, 0)
	ask(t, address, "SET", s.prefix+"s", `{"counts":{"default":1},"attributes":{"who":"them"},"releasableCount":0}`)
	testserver.Eventually(t, func() error {
		if r.Run().Queued() != 1 {
			return fmt.Errorf("%d wait", r.Queued())
		}
		return nil
	})
	r.One(flowfile.Success).WantContent("1").WantAttr("who", "them")
}

func TestLookupFindsAndWaitsForTheServer(t *testing.T) {
	s := newSpace(t, nil)
	ask(t, address, "SET", s.prefix+"a", "found")
	r := s.runner(lookup.LookupAttribute, props{"Lookup Service": "lookup", "value": s.prefix + "${k}"},
		flowtest.Service("lookup", lookup.DistributedMapCacheLookupService, props{"Distributed Cache Service": "cache"}))
	r.Send("", key("a")).One(flowfile.Relationship{Name: "matched"}).WantAttr("value", "found")
	testserver.Do(t, "kill")
	err := r.Enqueue("", key("b")).Try()
	testserver.Do(t, "start")
	wantError(t, err, address)
}

func (s *space) hasher() *flowtest.Runner {
	return s.runner(redis.PutHashRecord, props{"Record Reader": "json", "Redis Connection Pool": "pool", "Hash Value Record Path": "concat('" + s.prefix + "', /id)", "Data Record Path": "/data"},
		flowtest.Service("json", record.JSONTreeReader, nil))
}

func TestHashesAndKeysOfAnotherKind(t *testing.T) {
	s := newSpace(t, nil)
	r := s.hasher().Send(`[{"id":1,"data":{"n":9007199254740993,"none":null,"list":[1,2]}},{"id":2,"data":{"n":2}}]`)
	r.One(flowfile.Success).WantAttr("redis.success.record.count", "2")
	if got := ask(t, address, "HGETALL", s.prefix+"1"); got != "[n 9007199254740993 list [1,2]]" {
		t.Errorf("the hash is %s", got)
	}
	ask(t, address, "SET", s.prefix+"3", "text")
	r.Send(`[{"id":3,"data":{"n":1}},{"id":4,"data":{"n":1}}]`).Send(`[{"id":5,"data":{"n":1}},{"id":6}]`)
	failed := r.Want(flowfile.Failure, 2)
	failed[0].WantReason(s.prefix+"3", "WRONGTYPE").WantAttr("redis.success.record.count", "1")
	failed[1].WantReason("record 2", "/data").WantAttr("redis.success.record.count", "1")
	for _, component := range []*flowfile.Component{cache.DetectDuplicate, cache.FetchDistributedMapCache, cache.Wait, cache.Notify} {
		s.user(component, nil).Send("", key(1)).One(flowfile.Failure).WantReason("WRONGTYPE")
	}
}

func TestFaultsAreNamedAndTLSIsVerified(t *testing.T) {
	testserver.Need(t)
	trust := flowtest.Service("tls", http.PEMEncodedSSLContextProvider, props{"Private Key Source": "UNDEFINED", "Certificate Authorities": testserver.Do(t, "certificate")})
	put := func(pool props) *flowtest.Runner {
		return newSpace(t, pool).user(cache.PutDistributedMapCache, nil, trust).Enqueue("x", key(1))
	}
	put(props{where: "127.0.0.1:26401", "SSL Context Service": "tls"}).Run().One(flowfile.Success)
	wantError(t, put(props{where: "localhost:26401", "SSL Context Service": "tls"}).Try(), "certificate")
	wantError(t, put(props{"Password": "mistaken"}).Try(), address, "WRONGPASS")
	wantError(t, put(props{"Redis Mode": "Sentinel", where: sentinel, "Sentinel Master": "other", "Sentinel Password": "sentinel-secret"}).Try(), `no master "other"`)
	wantError(t, put(props{"Redis Mode": "Cluster"}).Try(), "cluster support disabled")
	node := put(props{where: "127.0.0.1:26405"})
	for i := range 20 { // some are the other node's
		node.Enqueue("x", key(i))
	}
	wantError(t, node.Try(), "set Redis Mode to Cluster")
}

func TestCommandsFollowASlotThatMoves(t *testing.T) {
	s := newSpace(t, byCluster)
	s.prefix = "{" + s.prefix + "}"
	put, fetch := s.user(cache.PutDistributedMapCache, nil), s.user(cache.FetchDistributedMapCache, nil).Send("", key(1))
	slot, from, to := ask(t, low, "CLUSTER", "KEYSLOT", s.prefix), low, high
	if _, err := try(low, "GET", s.prefix); err != nil {
		from, to = high, low
	}
	fromID, toID := ask(t, from, "CLUSTER", "MYID"), ask(t, to, "CLUSTER", "MYID")
	ask(t, from, "FLUSHALL")
	ask(t, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", fromID)
	ask(t, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	put.Send("asked", key(1)).One(flowfile.Success)
	ask(t, to, "CLUSTER", "SETSLOT", slot, "NODE", toID)
	ask(t, from, "CLUSTER", "SETSLOT", slot, "NODE", toID)
	fetch.Send("", key(1)).One(flowfile.Success).WantContent("asked")
}

func TestFailover(t *testing.T) {
	s := newSpace(t, bySentinel)
	r := s.user(cache.PutDistributedMapCache, nil).Send("before", key(1))
	master := func() string {
		return strings.ReplaceAll(strings.Trim(ask(t, sentinel, "SENTINEL", "get-master-addr-by-name", "mill"), "[]"), " ", ":")
	}
	old := master()
	testserver.Eventually(t, func() error { _, err := try(sentinel, "SENTINEL", "failover", "mill"); return err })
	testserver.Eventually(t, func() error {
		if role := ask(t, old, "ROLE"); !strings.HasPrefix(role, "[slave") {
			return fmt.Errorf("the old master is %s", role)
		}
		return nil
	})
	testserver.Eventually(t, r.Enqueue("after", key(1)).Try)
	if got := ask(t, master(), "GET", s.prefix+"1"); got != "after" || master() == old {
		t.Errorf("%s has %q", master(), got)
	}
}

func TestServerIsKilledInMidFlow(t *testing.T) {
	r := newSpace(t, nil).user(cache.DetectDuplicate, nil).Send("", key(1))
	testserver.Do(t, "kill")
	err := r.Enqueue("", key(1)).Enqueue("", key(2)).Try()
	testserver.Do(t, "start")
	wantError(t, err, address)
	testserver.Eventually(t, r.Try)
	r.Want(fresh, 2)
	r.One(duplicate)
}

func TestKillsDropNoFlowFileAsItsOwnDuplicate(t *testing.T) {
	const rounds, each = 12, 300
	s, db, dataDir, directory := newSpace(t, nil), testdb.Postgres(t), t.TempDir(), t.TempDir()
	db.Exec("CREATE TABLE events (id bigint)")
	run := func() *testserver.Process {
		return testserver.Run(t, "testdata/dedupe.yaml", dataDir, props{"directory": directory, "prefix": s.prefix, "password": password, "to": db.URL, "to.user": db.User, "to.password": db.Password})
	}
	watcher, err := client.Dial("tcp", address, client.DialPassword(password))
	if err != nil {
		t.Fatal(err)
	}
	defer watcher.Close()
	kills := 0
	for round := range rounds {
		var lines []byte
		for i := range 2 * each {
			lines = fmt.Appendf(lines, "{\"id\":%d}\n", round*each+i/2)
		}
		if err := os.WriteFile(filepath.Join(directory, strconv.Itoa(round)), lines, 0o600); err != nil {
			t.Fatal(err)
		}
		// The kill comes as Redis changes, and so before the cut that would record it.
		probe := func() string {
			reply, _ := watcher.Do("DBSIZE")
			if round%2 == 1 {
				reply, _ = watcher.Do("GET", s.prefix+"count")
			}
			return fmt.Sprint(reply)
		}
		before, p := probe(), run()
		for p.Running() && probe() == before {
			time.Sleep(100 * time.Microsecond)
		}
		if p.Kill() {
			kills++
		}
		run().Succeed()
	}
	run().Succeed()
	want := strconv.Itoa(rounds * each)
	rows, signal := db.Rows("SELECT count(*), count(DISTINCT id) FROM events")[0], ask(t, address, "GET", s.prefix+"count")
	if t.Logf("%d kills", kills); kills == 0 || rows != want+"|"+want || !strings.Contains(signal, ":"+want+"}") {
		t.Errorf("after %d kills, the rows and distinct rows are %s and the signal is %s; want %s", kills, rows, signal, want)
	}
}

func BenchmarkCache(b *testing.B) {
	for _, load := range []struct{ count, size int }{{20_000, 100}, {100, 1 << 20}} {
		b.Run(fmt.Sprintf("%dx%dB", load.count, load.size), func(b *testing.B) {
			took := map[string]time.Duration{}
			for b.Loop() {
				s := newSpace(b, bySentinel) // that master does not sync each write
				s.cacheLife = "1 min"
				for _, component := range []*flowfile.Component{cache.DetectDuplicate, cache.PutDistributedMapCache, cache.FetchDistributedMapCache} {
					r, content := s.user(component, nil), strings.Repeat("x", load.size)
					for i := range load.count {
						r.Enqueue(content, key(i))
					}
					start := time.Now()
					r.Run()
					if took[component.Name()] += time.Since(start); len(r.All(flowfile.Success))+len(r.All(fresh)) != load.count {
						b.Fatalf("%s did not pass them all", component.Name())
					}
				}
			}
			for name, spent := range took {
				b.ReportMetric(float64(load.count*b.N)/spent.Seconds(), name+"/s")
			}
		})
	}
}
