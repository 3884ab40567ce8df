package drill

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/internal/testcert"
)

func (n *node) wantRefusal(reason string) {
	n.c.t.Helper()
	n.launch()
	if err := n.Wait(); err == nil || !strings.Contains(err.Error(), reason) {
		n.c.t.Errorf("want a refusal with %q, got %v", reason, err)
	}
}

func TestANodeThatDoesNotFitIsRefused(t *testing.T) {
	c := newCluster(t, "")
	c.startNodes("a")
	odd := c.newNode("odd")
	odd.key = "another key of the same kind"
	odd.wantRefusal("its MILLRACE_KEY is not the cluster's key")

	c.arguments = []string{"testdata/waiting.yaml"}
	faulty := c.newNode("faulty")
	if faulty.wantRefusal("waiting.yaml cannot run"); strings.Contains(c.nodes[0].Output(), "faulty") {
		t.Error("a node joined with a flow that cannot run")
	}
	c.arguments = nil

	twin := c.newNode("twin")
	check(t, os.CopyFS(twin.dir, os.DirFS(c.nodes[0].dir)))
	twin.wantRefusal("a copy of its data directory")

	c.stream(func(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) error {
		charter, err := stream.GetLastMsgForSubject(ctx, "millrace.millrace.log.charter")
		if err == nil {
			_, err = js.Publish(ctx, charter.Subject, bytes.Replace(charter.Data, []byte(`"Format":1`), []byte(`"Format":2`), 1))
		}
		return err
	})
	c.newNode("old").wantRefusal("the cluster has format version 2 and protocol 1, and this node has 1 and 1")
}

func TestUsersTokensAndKeysHoldOnAllNodes(t *testing.T) {
	c := newCluster(t, "")
	c.startNodes("a", "b")
	a, b := c.nodes[0], c.nodes[1]
	_, err := call[object](a, http.MethodPut, "/api/v1/users/analyst", object{"role": "viewer", "password": "a long enough password"})
	check(t, err)
	token, err := b.tokenOf("analyst", "a long enough password")
	check(t, err)
	made, err := call[struct{ Secret string }](b, http.MethodPost, "/api/v1/keys", object{"name": "airflow", "role": "operator"})
	check(t, err)
	c.startNodes("c")
	holds := func(n *node, token string) bool {
		_, err := n.send(token, http.MethodGet, "/api/v1/me", "", nil)
		return err == nil
	}
	for _, n := range c.nodes {
		if !holds(n, token) || !holds(n, made.Secret) || !holds(n, a.token) {
			t.Errorf("node %s refuses a token or the key", n.name)
		}
	}
	_, err = call[object](c.nodes[2], http.MethodDelete, "/api/v1/users/analyst", nil)
	if check(t, err); holds(a, token) || holds(b, token) {
		t.Error("a removed user's token still holds")
	}
}

func TestNothingCrossesNATSInTheClear(t *testing.T) {
	const secret = "correct-horse-battery"
	s := newSite(t, 0)
	c := newCluster(t, "", flowArguments("waiting", s.url+"/"+secret, "count=30")...)
	c.startNodes("a")
	b := c.newNode("b")
	b.cable.records, c.nodes = true, append(c.nodes, b)
	b.start()
	c.settle()
	b.awaitRun(b.startRun(), millrace.Succeeded, "")
	b.Kill()
	b.cable.mutex.Lock()
	defer b.cable.mutex.Unlock()
	traffic := b.cable.traffic.String()
	for _, text := range []string{secret, key, "InvokeHTTP", "filename", "SigningKey"} {
		if strings.Contains(traffic, text) {
			t.Errorf("%q crossed in the clear", text)
		}
	}
	if !strings.Contains(traffic, ".parcel ") {
		t.Error("no FlowFile crossed")
	}
}

func TestNATSWithTLSAndCredentials(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	server, client := testcert.New(t, "nats"), testcert.New(t, "node")
	ca, certificate := file("nats.pem", server.CertificatePEM), file("node.pem", client.CertificatePEM)
	accounts, credentials := operatorSetup(t)
	c := newCluster(t, fmt.Sprintf("tls: {cert_file: %q, key_file: %q, ca_file: %q, verify: true}\n%s", ca, file("nats.key", server.KeyPEM), certificate, accounts))
	own := []string{"--cluster-cert", certificate, "--cluster-cert-key", file("node.key", client.KeyPEM)}
	trust, creds := []string{"--cluster-ca", ca}, []string{"--cluster-creds", file("node.creds", credentials)}
	c.scheme, c.arguments = "tls://", append(append(own, trust...), creds...)
	c.startNodes("a", "b")
	c.arguments = append(own, creds...)
	c.newNode("wary").wantRefusal("certificate signed by unknown authority")
	c.arguments = append(own, trust...)
	c.newNode("stranger").wantRefusal("Authorization Violation")
}

// operatorSetup returns NATS settings for one account with JetStream, and a user's credentials.
func operatorSetup(t *testing.T) (settings, credentials string) {
	must := func(text string, err error) string { check(t, err); return text }
	operator, _ := nkeys.CreateOperator()
	system, _ := nkeys.CreateAccount()
	account, _ := nkeys.CreateAccount()
	user, _ := nkeys.CreateUser()
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, Streams: -1}
	userSeed, _ := user.Seed()
	formatted, err := jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), userSeed)
	systemKey := must(system.PublicKey())
	return fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%s: %s, %s: %s}\n",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)), systemKey,
		systemKey, must(jwt.NewAccountClaims(systemKey).Encode(operator)), claims.Subject, must(claims.Encode(operator))), must(string(formatted), err)
}
