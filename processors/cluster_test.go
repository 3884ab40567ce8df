package processors_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/processors"
)

// A pair is two nodes in one process. In a flow for it, IN stands for a directory, and "out" is a processor that
// stores each FlowFile under a name of its own.
type pair struct {
	t       *testing.T
	in, out string
	nodes   []*millrace.Engine
}

func newPair(t *testing.T) *pair {
	if testing.Short() {
		t.Skip("it mostly waits")
	}
	t.Parallel()
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	if nats.Start(); !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	t.Cleanup(nats.Shutdown)
	p := &pair{t: t, in: t.TempDir(), out: t.TempDir()}
	for _, name := range []string{"a", "b"} {
		node, err := millrace.Open(millrace.Options{
			DataDir: t.TempDir(), Components: processors.All(), Key: "a key that all nodes share",
			Cluster: &millrace.ClusterOptions{URL: nats.ClientURL(), NodeName: name},
		})
		p.must(err)
		t.Cleanup(func() { _ = node.Close() })
		node.Start()
		p.nodes = append(p.nodes, node)
	}
	return p
}

func (p *pair) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) load(components, connections string) error {
	text := fmt.Sprintf(`
name: test
processors:
  - {name: out, type: UpdateAttribute, properties: {filename: "${filename}~${UUID()}"}}
  - {name: put, type: PutFile, properties: {Directory: %q}, autoTerminatedRelationships: [success, failure]}
%s
connections:
  - {source: out, destination: put, selectedRelationships: [success]}
%s
`, p.out, strings.ReplaceAll(components, "IN", fmt.Sprintf("%q", p.in)), connections)
	f, err := millrace.ParseFlow("test.yaml", []byte(text), millrace.ReadOptions{})
	p.must(err)
	return p.nodes[0].Load(p.t.Context(), f, millrace.LoadOptions{Start: true})
}

func (p *pair) write(name, content string) {
	p.must(os.WriteFile(filepath.Join(p.in, name), []byte(content), 0o600))
}

// settled waits for that many FlowFiles, and a while for any more. It returns their contents and names, sorted.
func (p *pair) settled(count int) (contents, names []string) {
	p.t.Helper()
	stored := func() []string {
		paths, _ := filepath.Glob(filepath.Join(p.out, "[^.]*"))
		return paths
	}
	for deadline := time.Now().Add(time.Minute); len(stored()) < count && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	time.Sleep(1500 * time.Millisecond)
	for _, path := range stored() {
		content, err := os.ReadFile(path)
		p.must(err)
		name, _, _ := strings.Cut(filepath.Base(path), "~")
		contents, names = append(contents, string(content)), append(names, name)
	}
	slices.Sort(contents)
	return contents, names
}

func (p *pair) want(got []string, want ...string) {
	p.t.Helper()
	if !slices.Equal(got, want) {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

const sourceToOut = "  - {source: source, destination: out, selectedRelationships: [success]}"

func TestFilesAreTakenByEachNodeOrByOne(t *testing.T) {
	for location, copies := range map[string]int{"Local": 2, "Remote": 1} {
		t.Run("ListFile "+location, func(t *testing.T) {
			p := newPair(t)
			p.write("x", "1")
			p.must(p.load("  - {name: source, type: ListFile, schedulingPeriod: 100 ms, properties: {Input Directory: IN, Input Directory Location: "+location+"}}", sourceToOut))
			_, names := p.settled(copies)
			p.want(names, slices.Repeat([]string{"x"}, copies)...)
		})
		t.Run("TailFile "+location, func(t *testing.T) {
			p := newPair(t)
			p.write("log", "one\n")
			p.must(p.load("  - {name: source, type: TailFile, schedulingPeriod: 100 ms, properties: "+
				"{Tailing Mode: Multiple files, Base Directory: IN, Files to Tail: log, State File: old, File Location: "+location+"}}", sourceToOut))
			lines, _ := p.settled(copies)
			p.want(lines, slices.Repeat([]string{"one\n"}, copies)...)
		})
	}
}

func counter(lastLine string) string {
	return `  - name: source
    type: ExecuteScript
    schedulingPeriod: 50 ms
    autoTerminatedRelationships: [failure]
    properties:
      Script Body: |
        from org.apache.nifi.components.state import Scope
        def count(scope):  # Scope.CLUSTER or Scope.LOCAL
            n = int(session.getState(scope).get("n") or 0) + 1
            if n <= 3:
                session.setState({"n": str(n)}, scope)
                session.transfer(session.putAttribute(session.create(), "filename", str(n)), REL_SUCCESS)
        ` + lastLine
}

func TestAScriptHasTheScopeThatItNames(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		want   []string
	}{
		"cluster": {"count(Scope.CLUSTER)", []string{"1", "2", "3"}},
		"local":   {"count(Scope.LOCAL)", []string{"1", "1", "2", "2", "3", "3"}},
		"hidden": {`try: count(Scope["CLUSTER"])
        except Exception as e: "has only Scope.LOCAL" in str(e) and count(Scope.LOCAL)`, []string{"1", "1", "2", "2", "3", "3"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.must(p.load(counter(test.script), sourceToOut))
			_, names := p.settled(len(test.want))
			p.want(names, test.want...)
		})
	}
}

func TestWhatAClusterCannotHonourIsRefused(t *testing.T) {
	p := newPair(t)
	err := p.load(counter("count(Scope.CLUSTER); count(Scope.LOCAL)")+`
  - {name: store, type: PutDistributedMapCache, properties: {Distributed Cache Service: cache}, autoTerminatedRelationships: [success, failure]}
controllerServices:
  - {name: server, type: MapCacheServer}
  - {name: cache, type: MapCacheClientService, properties: {Server Hostname: node1}}`,
		sourceToOut+"\n  - {source: source, destination: store, selectedRelationships: [success]}")
	for _, want := range []string{"both Scope.CLUSTER and Scope.LOCAL", "one node's cache for a whole cluster"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Only the primary has FlowFiles, so the other node is silent all along.
func TestMonitorActivityAcrossNodes(t *testing.T) {
	for _, test := range []struct {
		settings       string
		whileBusy, all []string
	}{
		{"Monitoring Scope: node", []string{"silent"}, []string{"back last", "silent", "silent"}},
		{"Monitoring Scope: cluster", nil, []string{"back last", "back last", "silent", "silent"}},
		{"Monitoring Scope: cluster, Reporting Node: primary", nil, []string{"back last", "silent"}},
	} {
		t.Run(test.settings, func(t *testing.T) {
			p := newPair(t)
			p.must(p.load(`  - {name: source, type: GetFile, executionNode: PRIMARY, schedulingPeriod: 50 ms, yieldDuration: 50 ms, properties: {Input Directory: IN}}
  - name: monitor
    type: MonitorActivity
    autoTerminatedRelationships: [success]
    properties: {Threshold Duration: 4 sec, Copy Attributes: "true", Inactivity Message: silent, Activity Restored Message: "back ${filename}", `+test.settings+"}",
				`  - {source: source, destination: monitor, selectedRelationships: [success]}
  - {source: monitor, destination: out, selectedRelationships: [inactive, activity.restored]}`))
			for i := range 20 {
				p.write(fmt.Sprint(i), "")
				time.Sleep(250 * time.Millisecond)
			}
			messages, _ := p.settled(len(test.whileBusy))
			p.want(messages, test.whileBusy...)
			p.settled(len(test.all) - slices.Index(test.all, "silent"))
			p.write("last", "")
			messages, _ = p.settled(len(test.all))
			p.want(messages, test.all...)
		})
	}
}

func TestANodeWithoutAHandlerAnswersItsPeers(t *testing.T) {
	p := newPair(t)
	handler, err := p.nodes[1].Handler(millrace.HandlerOptions{Password: "correct-horse-battery"})
	p.must(err)
	var token string
	call := func(method, path, body string) *httptest.ResponseRecorder {
		reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, "http://localhost"+path, strings.NewReader(body))
		if request.Header.Set("Authorization", "Bearer "+token); token == "" {
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		handler.ServeHTTP(reply, request)
		return reply
	}
	token = call("POST", "/nifi-api/access/token", "username=admin&password=correct-horse-battery").Body.String()
	for _, asked := range [][3]string{
		{"GET", "/api/v1/groups/root/status"}, {"GET", "/api/v1/audit"}, {"POST", "/nifi-api/provenance", `{"provenance": {"request": {}}}`},
	} {
		for end := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			reply := call(asked[0], asked[1], asked[2])
			if reply.Code < 300 && reply.Header().Get("Nodes-Left-Out") == "" {
				break
			} else if time.Now().After(end) {
				t.Fatalf("%s: %d %v %s", asked[1], reply.Code, reply.Header(), reply.Body)
			}
		}
	}
}
