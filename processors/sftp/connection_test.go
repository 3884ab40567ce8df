package sftp

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
)

func TestSignIn(t *testing.T) {
	out := newRemote(t)
	key := filepath.Join(out.data, "key")
	out.processor(PutSFTP, props{"Password": "", "Private Key Path": key, "Private Key Passphrase": "key-secret"}).Send("x").One(flowfile.Success)
	out.processor(PutSFTP, props{"Ciphers Allowed": "blowfish-cbc, aes256-ctr"}).Send("x").One(flowfile.Success)
	for problem, settings := range map[string]props{
		"refused the password": {"Password": "wrong-secret"},
		"private key":          {"Private Key Path": key, "Private Key Passphrase": "wrong-secret"},
		"no common algorithm":  {"Ciphers Allowed": "3des-cbc"},
	} {
		r := out.processor(PutSFTP, settings).Enqueue("x")
		err := r.Try()
		if wantError(t, err, problem, "mill@127.0.0.1:28022"); r.Queued() != 1 || strings.Contains(err.Error()+r.Log(), "wrong-secret") {
			t.Errorf("%d queued after %v", r.Queued(), err)
		}
	}
	out.processor(PutSFTP, props{"Username": "${user}"}).Send("x", attrs{"user": "stranger"}).One(flowfile.Failure).WantReason("stranger@")
}

func TestHostKeys(t *testing.T) {
	out, home := newRemote(t), t.TempDir()
	t.Setenv("HOME", home)
	known := filepath.Join(home, ".ssh", "known_hosts")
	out.check(os.Mkdir(filepath.Dir(known), 0o700))
	trust := func(kind string) {
		key, err := os.ReadFile(filepath.Join(out.data, "host_"+kind+".pub"))
		out.check(err)
		out.check(os.WriteFile(known, append([]byte("[127.0.0.1]:28022 "), key...), 0o600))
	}
	strict := props{"Host Key File": "", "Strict Host Key Checking": "true"}
	wantError(t, out.processor(PutSFTP, strict).Enqueue("x").Try(), "is not known")
	trusting := out.processor(PutSFTP, props{"Host Key File": ""}).Send("first")
	trusting.One(flowfile.Success)
	for _, kind := range []string{"ed25519", "ecdsa"} {
		trust(kind)
		out.processor(PutSFTP, strict).Send("first").One(flowfile.Success)
	}

	testserver.Do(t, "rekey")
	wantError(t, out.processor(PutSFTP, props{"Host Key File": known}).Enqueue("x").Try(), "not the one on line 1")
	out.check(os.Remove(known))
	err := trusting.Clear().Restart().Enqueue("second").Try()
	wantError(t, err, "has changed")
	out.want(files{"input-1": "first"})

	_, advice, _ := strings.Cut(err.Error(), "known_hosts: ")
	out.check(os.WriteFile(known, []byte(advice), 0o600))
	trusting.Restart().Run().One(flowfile.Success)
}

// relay passes connections on to the server, and passes nothing back while it is mute.
type relay struct {
	port        string
	connections atomic.Int32
	mute        atomic.Bool
}

func newRelay(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{}
	_, r.port, _ = net.SplitHostPort(listener.Addr().String())
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.connections.Add(1)
			go r.serve(client)
		}
	}()
	return r
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", "127.0.0.1:28022")
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	for buffer := make([]byte, packet); err == nil; {
		var size int
		if size, err = server.Read(buffer); !r.mute.Load() {
			_, _ = client.Write(buffer[:size])
		}
	}
}

func TestOneConnectionIsKeptUntilItFallsSilent(t *testing.T) {
	in := newRemote(t).write(files{"a": "content"})
	through, name := newRelay(t), attrs{"filename": "a"}
	r := in.processor(FetchSFTP, props{"Port": through.port, "Data Timeout": "2 sec", "Connection Timeout": "3 sec"})
	for range 40 {
		r.Enqueue("", name)
	}
	if r.Run().Send("", name).Want(flowfile.Success, 41); through.connections.Load() != 1 {
		t.Errorf("there were %d connections", through.connections.Load())
	}
	through.mute.Store(true)
	wantError(t, r.Clear().Enqueue("", name).Try(), "Data Timeout")
	wantError(t, r.Try(), "Connection Timeout")
	through.mute.Store(false)
	time.Sleep(failureLasts)
	r.Run().One(flowfile.Success).WantContent("content")
}

func TestProxy(t *testing.T) {
	out, through := newRemote(t), &relay{}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil && r.Host == "127.0.0.1:28022" {
			through.connections.Add(1)
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			through.serve(client)
		}
	}))
	t.Cleanup(proxy.Close)
	host, port, _ := net.SplitHostPort(proxy.Listener.Addr().String())
	out.processor(PutSFTP, props{"Proxy Type": "HTTP", "Proxy Host": host, "Proxy Port": port}).Send("x").One(flowfile.Success)
	if through.connections.Load() != 1 {
		t.Error("the proxy was passed by")
	}
}

func TestInvalidSettings(t *testing.T) {
	for key, value := range map[string]string{"Port": "0", "Use Compression": "true", "Ciphers Allowed": "rot13", "Permissions": "rwz", "Remote Owner": "mill", "Last Modified Time": "1960-01-01T00:00:00+0000"} {
		flowtest.Invalid(t, PutSFTP, props{"Hostname": "127.0.0.1", "Username": "mill", key: value}, key)
	}
}

func TestSecretsGoOnlyToTheirOwnServer(t *testing.T) {
	instance := &server{hostname: flowfile.Literal("new"), user: flowfile.Literal("mill"), password: flowfile.Literal("secret")}
	l, err := instance.loginAt(receipt{account: account{hostname: "new", port: "0", user: "mill"}})
	if err != nil || l.password != "secret" || strings.Contains(receipt{account: l.account}.token(), "secret") {
		t.Errorf("got %v, %v", l, err)
	}
	_, err = instance.loginAt(receipt{account: account{hostname: "old", port: "0", user: "mill"}})
	wantError(t, err, "another server")
}
