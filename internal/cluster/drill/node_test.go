package drill

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/internal/testserver"
)

const (
	key      = "the key that all the nodes have"
	password = "the administrator's password"
)

type cluster struct {
	t     testing.TB
	nats  []*natsServer
	nodes []*node
	// arguments go to every node.
	arguments []string
	// scheme comes before each address of NATS. With direct, nodes reach it without a cable.
	scheme string
	direct bool
}

type node struct {
	*testserver.Process
	c                       *cluster
	name, address, dir, key string
	token                   string
	cable                   *cable
	earlier                 string // the log of its earlier lives
}

func newCluster(t testing.TB, natsSettings string, arguments ...string) *cluster {
	if os.Getenv("MILLRACE_TEST_CLUSTER") == "" {
		t.Skip("takes minutes: run make test-cluster")
	}
	testserver.Binary(t)
	return &cluster{t: t, nats: startNATS(t, natsSettings), arguments: arguments, scheme: "nats://"}
}

// startCluster starts three nodes at once, each with a flow of testdata and its parameters.
func startCluster(t testing.TB, flow string, parameters ...string) *cluster {
	c := newCluster(t, "", flowArguments(flow, parameters...)...)
	c.startNodes("a", "b", "c")
	return c
}

func flowArguments(flow string, parameters ...string) []string {
	arguments := []string{"testdata/" + flow + ".yaml"}
	for _, parameter := range parameters {
		arguments = append(arguments, "--param", parameter)
	}
	return arguments
}

func (c *cluster) newNode(name string) *node {
	n := &node{c: c, name: name, address: freeAddress(c.t), dir: c.t.TempDir(), key: key, cable: newCable(c.t, c.nats)}
	c.t.Cleanup(func() {
		if log := n.earlier; c.t.Failed() {
			c.t.Logf("node %s:\n%s", name, log[max(len(log)-6000, 0):])
		}
	})
	return n
}

func (c *cluster) startNodes(names ...string) {
	for _, name := range names {
		n := c.newNode(name)
		n.launch()
		c.nodes = append(c.nodes, n)
	}
	for _, n := range c.nodes {
		n.logIn()
	}
	c.settle()
}

func (n *node) launch() {
	c := n.c
	arguments := []string{"MILLRACE_KEY=" + n.key, "MILLRACE_PASSWORD=" + password, "NODE=" + n.name}
	addresses := n.cable.addresses
	if c.direct {
		addresses = []string{c.nats[0].address, c.nats[1].address, c.nats[2].address}
	}
	serve := []string{testserver.Binary(c.t), "serve", "--listen", n.address, "--data", n.dir, "--blocked-after", "10m"}
	if c.scheme != "" {
		arguments, serve = append(arguments, "MILLRACE_CLUSTER="+c.scheme+strings.Join(addresses, ","+c.scheme)), append(serve, "--node-name", n.name)
	}
	process := testserver.Start(c.t, "env", append(append(arguments, serve...), c.arguments...)...)
	if n.Process != nil {
		n.earlier += n.Output()
	}
	n.Process = process
	c.t.Cleanup(func() {
		if n.Process == process {
			n.earlier += process.Output()
		}
	})
}

func (n *node) start() { n.launch(); n.logIn() }

func (n *node) logIn() {
	testserver.Eventually(n.c.t, func() (err error) {
		if !n.Running() {
			n.c.t.Fatalf("node %s has ended", n.name)
		}
		n.token, err = n.tokenOf("admin", password)
		return err
	})
}

func (n *node) tokenOf(user, password string) (string, error) {
	token, err := n.send("", http.MethodPost, "/nifi-api/access/token", "application/x-www-form-urlencoded",
		[]byte(url.Values{"username": {user}, "password": {password}}.Encode()))
	return string(token), err
}

func (n *node) send(token, method, path, contentType string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(n.c.t.Context(), 2*time.Minute)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+n.address+path, bytes.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s on node %s: %s: %s", method, path, n.name, response.Status, reply)
	}
	return reply, err
}

type object = map[string]any

func call[R any](n *node, method, path string, request any) (result R, err error) {
	var body []byte
	if request != nil {
		body, _ = json.Marshal(request)
	}
	reply, err := n.send(n.token, method, path, "application/json", body)
	if len(reply) == 0 {
		return result, err
	}
	return result, cmp.Or(err, json.Unmarshal(reply, &result))
}

func (n *node) startRun() (id string) {
	testserver.Eventually(n.c.t, func() error {
		run, err := call[millrace.Run](n, http.MethodPost, "/api/v1/runs", object{})
		id = run.ID
		return err
	})
	return id
}

func (n *node) awaitRun(id string, state millrace.RunState, reason string) (run millrace.Run) {
	n.c.t.Helper()
	wait := map[bool]string{true: "?wait=50s"}[state.Ended()]
	testserver.Eventually(n.c.t, func() (err error) {
		if run, err = call[millrace.Run](n, http.MethodGet, "/api/v1/runs/"+id+wait, nil); err == nil && (run.State != state || !strings.Contains(run.Reason, reason)) {
			err = fmt.Errorf("on node %s the run is %s (%s) with %+v, and not %s (%s)", n.name, run.State, run.Reason, run.Nodes, state, reason)
		}
		return err
	})
	return run
}

// isPrimary reads the node's own log, which works while it is cut off, too.
func (n *node) isPrimary() bool {
	log := n.Output()
	return n.Running() && strings.LastIndex(log, "is now the primary") > strings.LastIndex(log, "no longer the primary")
}

func (c *cluster) primary() (primary *node) {
	testserver.Eventually(c.t, func() error {
		for _, primary = range c.nodes {
			if primary.isPrimary() {
				return nil
			}
		}
		return errors.New("no node is primary")
	})
	return primary
}

func (c *cluster) other(than *node) *node {
	if c.nodes[0] == than {
		return c.nodes[1]
	}
	return c.nodes[0]
}

func (c *cluster) settle() {
	if c.scheme == "" {
		return
	}
	c.primary()
	for _, n := range c.nodes {
		testserver.Eventually(c.t, func() error {
			if log := n.Output(); strings.Count(log, "a node is present")-strings.Count(log, "a node is away") < len(c.nodes)-1 {
				return fmt.Errorf("node %s does not see the others", n.name)
			}
			return nil
		})
	}
}
