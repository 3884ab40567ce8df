package api

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
	"github.com/millrace/millrace/repository"
)

const clusterKey = "a key that all nodes share"

// spreadFlow deals six FlowFiles out to the nodes, where they wait for count, which keeps state, and then for read, which fails them.
const spreadFlow = `
parameterContexts: {main: {identifier: context}}
flowContents:
  identifier: top
  processors:
    - {identifier: make, name: make, type: GenerateFlowFile, executionNode: PRIMARY, properties: {Custom Text: hello, Batch Size: 6}}
    - {identifier: count, name: count, type: UpdateAttribute, properties: {Store State: Store state locally, Stateful Variables Initial Value: 0, seen: "${getStateValue('seen'):plus(1)}"}}
    - {identifier: tally, name: tally, type: UpdateCounter, scheduledState: RUNNING, properties: {Counter Name: files}}
    - {identifier: read, name: read, type: EvaluateJsonPath, scheduledState: RUNNING, retryCount: 0, properties: {Destination: flowfile-attribute, to: $.to}}
  funnels: [{identifier: end}]
  connections:
    - {identifier: q, source: make, destination: count, selectedRelationships: [success], loadBalanceStrategy: ROUND_ROBIN}
    - {identifier: q2, source: count, destination: tally, selectedRelationships: [success]}
    - {source: tally, destination: read, selectedRelationships: [success]}
    - {source: read, destination: end, selectedRelationships: [matched]}
`

func nodeOptions(dir, url, name string) engine.Options {
	return engine.Options{
		Repository: repository.Options{Dir: dir, Key: clusterKey},
		Cluster:    &engine.ClusterOptions{Options: cluster.Options{URL: url}, NodeName: name, Address: name + ".example", APIPort: 8080},
	}
}

// newTrio starts the nodes a, which is primary, b and c. All take the token of the first.
func newTrio(t *testing.T, flowText string) (a, b, c *site) {
	t.Parallel()
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	if nats.Start(); !nats.ReadyForConnections(20 * time.Second) {
		t.Fatal("NATS did not start")
	}
	t.Cleanup(nats.Shutdown)
	var nodes []*site
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, serve(t, nodeOptions(t.TempDir(), nats.ClientURL(), name), Options{Password: adminPassword}))
		for _, s := range nodes {
			s.token = nodes[0].token
			s.until("the nodes see each other", func() bool {
				all := s.get("cluster")
				return all.at("nodes.0.primary") == true && strings.Count(all.text, `"load"`) == len(nodes)
			})
		}
	}
	nodes[2].load(flowText)
	return nodes[0], nodes[1], nodes[2]
}

func (s *site) await(path, at, want string) answer {
	s.t.Helper()
	var last answer
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if last = s.get(path); last.str(at) == want {
			break
		}
	}
	return last.is(at, want)
}

// spread starts a run, and waits until each node has two of its FlowFiles.
func (s *site) spread() (run string) {
	s.t.Helper()
	run = s.do("POST runs", object{}).want(200).str("id")
	for _, node := range "120" {
		s.await("cluster", fmt.Sprintf("nodes.%c.load.queued", node), "2")
	}
	return run
}

func firstLineWith(stream io.ReadCloser, part string) string {
	defer time.AfterFunc(20*time.Second, func() { stream.Close() }).Stop()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if strings.Contains(lines.Text(), part) {
			return lines.Text()
		}
	}
	return ""
}

func TestLoneServerIsNoCluster(t *testing.T) {
	s := newSite(t, "")
	s.get("cluster").is("clustered", "false").is("nodes", "[]")
	s.do("PUT cluster/nodes/x", object{"standing": "withdrawn"}).want(409, "not part of a cluster")
	s.do("DELETE /nifi-api/controller/cluster/nodes/x", nil).want(409, "Only a node connected")
	s.get("/metrics").lacks("millrace_cluster")
}

func TestDefinitionsSayWhatAClusterShares(t *testing.T) {
	s := newSite(t, "flowContents: {processors: [{identifier: query, type: QueryDatabaseTable}]}")
	definition := func(name string) answer {
		return s.get("/nifi-api/flow/processor-definition/g/a/v/org.apache.nifi.processors." + name)
	}
	definition("standard.QueryDatabaseTable").is("stateful.scopes", "[CLUSTER]").is("primaryNodeOnly", "true")
	definition("standard.GenerateTableFetch").is("stateful.scopes", "[CLUSTER]")
	definition("attributes.UpdateAttribute").is("stateful.scopes", "[LOCAL]").is("primaryNodeOnly", "false")
	s.get("/nifi-api/processors/query").is("component.executionNodeRestricted", "true")
	s.get("groups/root/status").lacks("onPrimary")
}

func TestAnyNodeAnswersForAll(t *testing.T) {
	a, b, c := newTrio(t, spreadFlow)
	b.get("/nifi-api/flow/cluster/summary").is("clusterSummary.connectedNodes", "3 / 3").is("clusterSummary.connectedToCluster", "true")
	a.get("/metrics").want(200, "millrace_cluster_primary 1\n", "millrace_cluster_nodes_present 3\n")
	b.get("/metrics").want(200, "millrace_cluster_primary 0\n")
	run := b.spread()
	b.get("/nifi-api/controller/cluster").is("cluster.nodes.0.roles.0", "Primary Node").is("cluster.nodes.2.roles", "[]").
		is("cluster.nodes.2.status", "CONNECTED").is("cluster.nodes.2.apiPort", "8080").is("cluster.nodes.2.queued", "2 / 10 bytes")

	const status = "/nifi-api/flow/connections/q/status"
	b.get(status+"?nodewise=true").is("connectionStatus.aggregateSnapshot.flowFilesQueued", "6").
		is("connectionStatus.nodeSnapshots.2.address", "c.example").is("connectionStatus.nodeSnapshots.2.statusSnapshot.flowFilesQueued", "2")
	b.get(status+"?clusterNodeId="+c.engine.NodeID()).is("connectionStatus.aggregateSnapshot.flowFilesQueued", "2")
	b.do("GET "+status+"?clusterNodeId=none", nil).want(404)
	b.get("/nifi-api/connections/q").is("component.loadBalanceStatus", "LOAD_BALANCE_INACTIVE")
	c.get("groups/root/status").is("components.q.queued", "6").is("components.q.deepest", "2").lacks("leftOut").
		is("components.make.onPrimary", "true").is("components.count.onPrimary", "<nil>")
	const diagnostics, cores = "/nifi-api/system-diagnostics", "systemDiagnostics.aggregateSnapshot.availableProcessors"
	b.get(diagnostics+"?nodewise=true").is(cores, fmt.Sprint(3*runtime.NumCPU())).is("systemDiagnostics.nodeSnapshots.2.address", "c.example").
		is("systemDiagnostics.nodeSnapshots.2.snapshot.availableProcessors", fmt.Sprint(runtime.NumCPU()))
	b.get(diagnostics+"?clusterNodeId="+c.engine.NodeID()).is(cores, fmt.Sprint(runtime.NumCPU()))
	b.do("GET "+diagnostics+"?clusterNodeId=none", nil).want(404)

	all := b.get("connections/q/flowfiles").is("total", "6").is("flowFiles.5.node", "c")
	for offset := range 6 {
		for limit := 1; offset+limit <= 6; limit++ {
			c.get(fmt.Sprintf("connections/q/flowfiles?offset=%d&limit=%d", offset, limit)).is("flowFiles.0.uuid", all.str(fmt.Sprintf("flowFiles.%d.uuid", offset))).
				is(fmt.Sprintf("flowFiles.%d.uuid", limit-1), all.str(fmt.Sprintf("flowFiles.%d.uuid", offset+limit-1))).is(fmt.Sprint("flowFiles.", limit), "<nil>")
		}
	}
	listing := a.do("POST /nifi-api/flowfile-queues/q/listing-requests", nil).want(202).is("listingRequest.flowFileSummaries.2.clusterNodeAddress", "c.example:8080")
	request := "/nifi-api/flowfile-queues/q/listing-requests/" + listing.str("listingRequest.id")
	b.do("DELETE "+request, nil).want(200).is("listingRequest.queueSize.objectCount", "6")
	a.do("GET "+request, nil).want(404)
	uuid := all.str("flowFiles.5.uuid")
	a.get("/nifi-api/flowfile-queues/q/flowfiles/"+uuid).is("flowFile.clusterNodeId", c.engine.NodeID())

	b.setState("RUN_ONCE", "count")
	for _, node := range "012" {
		b.await("/nifi-api/processors/count/state", fmt.Sprintf("componentState.localState.state.%c.key", node), "seen")
	}
	b.setState("RUNNING", "count")
	a.get("runs/"+run+"?wait=20s").is("state", "failed").is("kept", "6")
	a.get("runs/"+run+"/flowfiles").is("total", "6")
	a.get("runs/"+run+"/flowfiles/"+uuid+"/content").want(200, "hello")
	a.get("/nifi-api/counters?nodewise=true").is("counters.aggregateSnapshot.counters.0.valueCount", "6").is("counters.nodeSnapshots.1.snapshot.counters.0.valueCount", "2")
	a.do("PUT /nifi-api/counters", nil).want(200).is("counters.aggregateSnapshot.counters.0.valueCount", "0")
	var taken float64
	for _, sample := range a.get("history/tally").at("samples").([]any) {
		taken += sample.(object)["totals"].(object)["in"].(float64)
	}
	if taken != 6 {
		t.Errorf("the history has %v FlowFiles", taken)
	}
	a.get("/nifi-api/flow/process-groups/top/status/history").is("statusHistory.nodeSnapshots.2.address", "c.example")

	const state = "/nifi-api/processors/count/state"
	a.setState("STOPPED", "count")
	b.get(state).is("componentState.localState.state.2.clusterNodeId", c.engine.NodeID()).is("componentState.localState.state.2.value", "2")
	spared := object{"componentState": object{"localState": object{"state": []object{{"key": "seen", "clusterNodeId": c.engine.NodeID()}}}}}
	b.do("POST "+state+"/clear-requests", spared).want(200).is("componentState.localState.state.0.clusterNodeAddress", "c.example:8080")
	b.do("POST "+state+"/clear-requests", nil).want(200).is("componentState.localState.totalEntryCount", "0")
	must(t, a.engine.SetState(t.Context(), "make", map[string]string{"cursor": "7"}))
	c.await("/nifi-api/processors/make/state", "componentState.clusterState.state.0.value", "7").is("componentState.localState.totalEntryCount", "0")
	c.do("POST /nifi-api/processors/make/state/clear-requests", nil).want(200).is("componentState.clusterState.totalEntryCount", "0")

	search := func(request object) answer {
		return b.do("POST /nifi-api/provenance", object{"provenance": object{"request": request}}).want(201)
	}
	const first = "provenance.results.provenanceEvents.0."
	search(object{"searchTerms": object{"ProcessorID": "count"}}).is("provenance.results.totalCount", "6")
	search(object{"searchTerms": object{"ProcessorID": "count"}, "clusterNodeId": a.engine.NodeID()}).is("provenance.results.totalCount", "2")
	event := search(object{"searchTerms": object{"ProcessorID": "read", "FlowFileUUID": uuid}}).is(first+"clusterNodeId", c.engine.NodeID()).str(first + "id")
	a.get("/nifi-api/provenance-events/"+event).is("provenanceEvent.flowFileUuid", uuid)
	a.get("/nifi-api/provenance-events/"+event+"/content/input").want(200, "hello")
	a.do("GET /nifi-api/provenance-events/6400002", nil).want(404)
	b.do("POST /nifi-api/provenance/lineage", object{"lineage": object{"request": object{"lineageRequestType": "FLOWFILE", "uuid": uuid}}}).want(201, c.engine.NodeID()).
		is("lineage.results.nodes.0.eventType", "CREATE").is("lineage.results.nodes.0.clusterNodeIdentifier", a.engine.NodeID())
	a.do("POST /nifi-api/provenance-events/replays", object{"eventId": event}).want(201).is("provenanceEvent.clusterNodeId", c.engine.NodeID())

	stream := a.open("GET events", nil)
	defer stream.Body.Close()
	c.engine.PostBulletin(engine.Bulletin{SourceID: "tally", Message: "far away"})
	if line := firstLineWith(stream.Body, "far away"); !strings.Contains(line, `"node":"c"`) {
		t.Errorf("another node's bulletin came as %q", line)
	}
	a.get("/nifi-api/flow/bulletin-board?message=far").is("bulletinBoard.bulletins.0.nodeAddress", "c.example:8080")
	gathered := gather.New(a.engine)
	far := gathered.Bulletins(t.Context(), nil)
	if later := gathered.Bulletins(t.Context(), map[string]int64{c.engine.NodeID(): far[len(far)-1].ID}); slices.ContainsFunc(later, func(b gather.Bulletin) bool {
		return b.Node.Name == "c"
	}) || len(later) == 0 {
		t.Errorf("after the last bulletin of c came %v", later)
	}
	a.do("POST /nifi-api/processors/tally/bulletins/clear-requests", object{"fromTimestamp": time.Now()}).want(200).is("bulletinsCleared", "1")

	b.spread()
	b.do("POST /nifi-api/flowfile-queues/q/drop-requests", nil).want(202).is("dropRequest.droppedCount", "6").is("dropRequest.currentCount", "0")
	page := c.get("audit?limit=1").is("entries.0.node", "b").is("entries.0.path", "/nifi-api/flowfile-queues/q/drop-requests")
	c.get(fmt.Sprintf("audit?limit=2&before=%.0f", page.at("entries.0.number"))).is("entries.0.path", "/api/v1/runs").is("entries.1.node", "a")

	_, code, _ := strings.Cut(a.LoginLink(""), "code=")
	c.as("").do("POST login", object{"code": code}).want(200, "token")
	a.as("").do("POST login", object{"code": code}).want(400)
	a.do("POST /nifi-api/parameter-contexts/context/assets", "x", "Filename", "a.txt").want(409, "same path on each")
}

func TestLargeThingsCrossNodes(t *testing.T) {
	a, _, c := newTrio(t, strings.Replace(spreadFlow, "Custom Text: hello", "File Size: 3 MB, Data Format: Binary", 1))
	a.spread()
	path := "connections/q/flowfiles/" + a.get("connections/q/flowfiles").is("flowFiles.5.node", "c").str("flowFiles.5.uuid") + "/content"
	whole := c.get(path + "?nodeId=" + c.engine.NodeID()).text
	if len(whole) != 3<<20 || a.get(path).text != whole {
		t.Fatal("the content differs between nodes")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		from := random.IntN(len(whole))
		to := from + random.IntN(len(whole)-from)
		if a.do("GET "+path, nil, "Range", fmt.Sprintf("bytes=%d-%d", from, to)).want(206).text != whole[from:to+1] {
			t.Fatalf("the range %d-%d differs", from, to)
		}
	}
	large := hex.EncodeToString([]byte(whole))
	must(t, c.engine.SetState(t.Context(), "count", map[string]string{"large": large}))
	if a.get("/nifi-api/processors/count/state").str("componentState.localState.state.0.value") != large {
		t.Error("a reply of 6 MB did not arrive whole")
	}
}

func TestTasksOnOtherNodesCount(t *testing.T) {
	a, b, _ := newTrio(t, `
flowContents:
  processors:
    - {identifier: make, type: GenerateFlowFile, executionNode: PRIMARY}
    - {identifier: slow, type: ExecuteStreamCommand, scheduledState: RUNNING, properties: {Command Path: sleep, Command Arguments: "60"}}
  connections: [{source: make, destination: slow, selectedRelationships: [success]}]`)
	const status, threads = "/nifi-api/flow/processors/slow/status", "processorStatus.aggregateSnapshot.activeThreadCount"
	b.do("POST runs", object{}).want(200)
	b.await("groups/root/status", "components.slow.tasks", "1")
	a.until("the task has its FlowFile", func() bool { return a.get("cluster").str("nodes.0.load.queued") == "1" })
	b.setState("STOPPED", "slow")
	b.do("POST /nifi-api/processors/slow/state/clear-requests", nil).want(409, "still finishing")
	b.do("DELETE /nifi-api/processors/slow/threads", nil).want(200)
	b.await(status, threads, "0")
}

func TestNodesThatAreSilentOrAway(t *testing.T) {
	a, b, c := newTrio(t, spreadFlow)
	a.spread()
	thaw := make(chan struct{})
	gather.NewSurvey(gather.New(c.engine), "status", 0, func(context.Context, struct{}) (gather.Report, error) { <-thaw; return gather.Report{}, nil })
	began := time.Now()
	if status := a.get("groups/root/status").is("components.q.queued", "4").is("leftOut", "[c]"); status.header.Get(leftOutHeader) != "c" || time.Since(began) > 5*time.Second {
		t.Errorf("got %v after %v", status.header, time.Since(began))
	}
	a.do("POST /nifi-api/processors/count/state/clear-requests", nil).want(503, `"c" does not say`)
	asked := make(chan struct{})
	gather.NewSurvey(gather.New(c.engine), "empty-queues", 0, func(context.Context, any) (any, error) { close(asked); <-thaw; return nil, nil })
	go func() { <-asked; c.stop() }()
	began = time.Now()
	if a.do("POST /nifi-api/flowfile-queues/q2/drop-requests", nil).want(503, `"c" did not answer`); time.Since(began) > time.Minute {
		t.Errorf("a node that is away was waited for for %v", time.Since(began))
	}
	close(thaw)

	gone, leaving := "/nodes/"+c.engine.NodeID(), "/nodes/"+b.engine.NodeID()
	a.await("/nifi-api/controller/cluster"+gone, "node.status", "DISCONNECTED")
	a.get("connections/q/flowfiles").is("total", "4")
	a.do("POST /nifi-api/processors/count/state/clear-requests", nil).want(409, "is away")
	a.do("DELETE /nifi-api/controller/cluster"+gone, nil).want(409, "would be lost")
	a.withRole(route.Operator).do("DELETE cluster"+gone+"?force=true", nil).want(403)
	a.do("DELETE cluster"+gone+"?force=true", nil).want(200).is("nodes.2", "<nil>")

	move := func(status string) answer {
		return a.do("PUT /nifi-api/controller/cluster"+leaving, object{"node": object{"nodeId": b.engine.NodeID(), "status": status}})
	}
	move("CONNECTED").want(400, "CONNECTING")
	a.do("PUT cluster"+leaving, object{"standing": "removed"}).want(400, "offloading")
	move("DISCONNECTING").want(200).is("node.status", "DISCONNECTED")
	a.do("PUT cluster"+leaving, object{"standing": "active"}).want(200).is("nodes.1.standing", "active")
	move("OFFLOADING").want(200)
	a.await("/nifi-api/controller/cluster"+leaving, "node.status", "OFFLOADED")
	a.do("DELETE /nifi-api/controller/cluster"+leaving, nil).want(200)
	a.get("/nifi-api/flow/cluster/summary").is("clusterSummary.totalNodeCount", "1")
}

func TestBackupOfANodeIsRestoredAlone(t *testing.T) {
	a, _, c := newTrio(t, strings.Replace(strings.Replace(spreadFlow, "ROUND_ROBIN", "PARTITION_BY_ATTRIBUTE, partitioningAttribute: uuid", 1), "Size: 6", "Size: 60", 1))
	c.stop()
	a.await("cluster", "nodes.2.present", "false")
	run := a.do("POST runs", object{}).want(200).str("id")
	a.await("runs/"+run, "pending", "<nil>")
	a.await("connections/q/flowfiles", "total", "60")
	a.until("only the lane to c is left", func() bool {
		return a.get("cluster").str("nodes.1.load.queued") != "0" && a.get("connections/q/flowfiles").str("total") == "60"
	})
	if a.get("connections/q/flowfiles").at("flowFiles.59") == nil {
		t.Error("FlowFiles that wait for a node are not listed")
	}
	a.get("/nifi-api/connections/q").is("component.loadBalanceStatus", "LOAD_BALANCE_ACTIVE")
	held, dir := a.get("cluster").str("nodes.0.load.queued"), t.TempDir()
	must(t, repository.Unpack(strings.NewReader(a.get("backup").text), dir))

	alone := engine.Options{Repository: repository.Options{Dir: dir, Key: clusterKey}}
	restored := serve(t, alone, Options{})
	if wasNode, err := restored.engine.Detach(t.Context()); !wasNode || err != nil {
		t.Fatal(wasNode, err)
	}
	restored.stop()
	restored = serve(t, alone, Options{Password: adminPassword})
	must(t, restored.engine.CheckAlone())
	restored.get("runs/"+run).is("state", "failed").want(200, "backup of one node")
	restored.get("connections/q/flowfiles").is("total", held)
	restored.setState("RUNNING", "count")
	restored.await("runs/"+run+"/flowfiles", "total", held)
}
