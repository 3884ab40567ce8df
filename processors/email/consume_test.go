package email

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/http"
)

const password = `mill "sécret"`

// A maildir is a new user's mail, as the server keeps it.
type maildir struct {
	testing.TB
	root, user string
}

func newMaildir(t testing.TB) maildir {
	testserver.Need(t)
	return maildir{t, strings.TrimSpace(testserver.Do(t, "directory")), strings.ToLower(rand.Text())}
}

func (m maildir) must(err error) {
	if m.Helper(); err != nil {
		m.Fatal(err)
	}
}

// deliver adds messages with lines that the protocols could take for their own.
func (m maildir) deliver(folder string, count int, body string) (messages []string) {
	for _, part := range []string{"", "cur", "new", "tmp", folder, folder + "/cur", folder + "/new", folder + "/tmp"} {
		path := filepath.Join(m.root, "mail", m.user, part)
		m.must(os.MkdirAll(path, 0o777))
		m.must(os.Chmod(path, 0o777))
	}
	for range count {
		name := rand.Text()
		text := "From: a@example.com\r\nSubject: " + name + "\r\n\r\n.\r\n..\r\nm3 OK {5}\r\n\xe9" + body + "\r\n"
		m.must(os.WriteFile(filepath.Join(m.root, "mail", m.user, folder, "new", name), []byte(text), 0o644))
		messages = append(messages, text)
	}
	return messages
}

func (m maildir) wantFiles(pattern string, count int) {
	m.Helper()
	if files, _ := filepath.Glob(filepath.Join(m.root, "mail", m.user, pattern)); len(files) != count {
		m.Errorf("%d files match %s, want %d", len(files), pattern, count)
	}
}

func (m maildir) consumer(component *flowfile.Component, port string, more flowtest.Props) *flowtest.Runner {
	properties := flowtest.Props{"host": "127.0.0.1", "port": port, "user": m.user, "password": password}
	for key, value := range more {
		properties[key] = value
	}
	certificate, err := os.ReadFile(filepath.Join(m.root, "certificate.pem"))
	m.must(err)
	return flowtest.New(m.TB, component, properties, flowtest.Service("token", fixedTokenService, nil),
		flowtest.Service("tls", http.PEMEncodedSSLContextProvider, flowtest.Props{"Private Key Source": "UNDEFINED", "Certificate Authorities": string(certificate)}))
}

type fixedToken struct{}

func (*fixedToken) AccessToken(context.Context) (string, error) { return "mill-token", nil }
func (*fixedToken) Rejected(string)                             {}

var fixedTokenService = flowfile.DefineService(flowfile.ServiceSpec[fixedToken]{Type: "FixedToken"})

func wantMessages(t testing.TB, r *flowtest.Runner, want []string) {
	t.Helper()
	var got []string
	for _, output := range r.All(flowfile.Success) {
		got = append(got, output.Content)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %d messages, want %d:\n%.200q", len(got), len(want), got[:min(len(got), 1)])
	}
}

func TestEachMessageArrivesOnce(t *testing.T) {
	const oauth, token = "Authorization Mode", "OAuth2 Access Token Provider"
	for name, c := range map[string]struct {
		component  *flowfile.Component
		port       string
		properties flowtest.Props
		left, read int
	}{
		"POP3":          {ConsumePOP3, "26510", flowtest.Props{"mail.pop3.timeout": "5000"}, 26, -1},
		"POP3 TLS":      {ConsumePOP3, "26511", flowtest.Props{"SSL Context Service": "tls", "delete.messages": "true"}, 0, 0},
		"POP3 STARTTLS": {ConsumePOP3, "26510", flowtest.Props{"SSL Context Service": "tls", "mail.pop3.starttls.enable": "true"}, 26, -1},
		"POP3 token":    {ConsumePOP3, "26510", flowtest.Props{oauth: "Use OAuth2", token: "token"}, 26, -1},
		"IMAP":          {ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false"}, 26, 0},
		"IMAP TLS":      {ConsumeIMAP, "26513", flowtest.Props{"SSL Context Service": "tls", "Mark Messages as Read": "true"}, 26, 26},
		"IMAP STARTTLS": {ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false", "SSL Context Service": "tls", "mail.imap.starttls.enable": "true", "delete.messages": "true"}, 0, 0},
		"IMAP token":    {ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false", oauth: "Use OAuth2", token: "token"}, 26, 0},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMaildir(t)
			want := m.deliver("", 25, "")
			r := m.consumer(c.component, c.port, c.properties)
			wantMessages(t, r.Trigger(), want)
			want = m.deliver("", 1, strings.Repeat(".", 100_000))
			wantMessages(t, r.Clear().Restart().Trigger().Trigger(), want)
			if m.wantFiles("[cn][ue][rw]/*", c.left); c.read >= 0 {
				m.wantFiles("cur/*:2,S", c.read)
			}
			if c.left == 0 && len(r.State()) > 0 {
				t.Errorf("deleted messages are still remembered: %v", r.State())
			}
		})
	}
}

func TestFolderNames(t *testing.T) {
	m := newMaildir(t)
	m.deliver("", 1, "")
	want := m.deliver(`.R&-D "Entw&APw-rfe"`, 2, "")
	wantMessages(t, m.consumer(ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false", "folder": `R&D "Entwürfe"`}).Trigger(), want)
}

func TestErrorsNameTheirCause(t *testing.T) {
	m := newMaildir(t)
	m.deliver("", 1, "")
	for want, r := range map[string]*flowtest.Runner{
		"with a password: the server answered: -ERR": m.consumer(ConsumePOP3, "26510", flowtest.Props{"password": "not-this"}),
		"with a password: the server answered: NO":   m.consumer(ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false", "password": "not-this"}),
		`the folder "Missing"`:                       m.consumer(ConsumeIMAP, "26512", flowtest.Props{"Use SSL": "false", "folder": "Missing"}),
		"unknown authority":                          m.consumer(ConsumePOP3, "26511", flowtest.Props{"mail.pop3.socketFactory.class": "javax.net.ssl.SSLSocketFactory"}),
		"localhost":                                  m.consumer(ConsumeIMAP, "26513", flowtest.Props{"SSL Context Service": "tls", "host": "localhost"}),
		"line break":                                 m.consumer(ConsumePOP3, "26510", flowtest.Props{"password": "a\r\nb"}),
	} {
		if err := r.Try(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "not-this") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestServerDiesInMidFlow(t *testing.T) {
	for _, c := range []struct {
		component  *flowfile.Component
		port       string
		properties flowtest.Props
	}{
		{ConsumePOP3, "26510", flowtest.Props{"delete.messages": "true", "fetch.size": "1"}},
		{ConsumeIMAP, "26512", flowtest.Props{"delete.messages": "true", "fetch.size": "1", "Use SSL": "false"}},
	} {
		m := newMaildir(t)
		want := m.deliver("", 4000, "")
		r := m.consumer(c.component, c.port, c.properties)
		for delay := 200 * time.Millisecond; len(r.All(flowfile.Success)) == 0; delay += delay / 2 {
			killed := make(chan struct{})
			time.AfterFunc(delay, func() {
				defer close(killed)
				testserver.Do(t, "kill")
			})
			err := r.Restart().Try()
			<-killed
			t.Logf("%d messages came before the server died: %v", len(r.All(flowfile.Success)), err)
			testserver.Do(t, "start")
		}
		testserver.Eventually(t, r.Restart().Try)
		wantMessages(t, r.Trigger(), want)
		m.wantFiles("[cn][ue][rw]/*", 0)
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	for key, c := range map[string][2]string{
		"mail.pop3.ssl.trust":           {"*", "SSL Context Service"},
		"mail.pop3.socketFactory.class": {"com.example.Factory", "not supported"},
		"mail.pop3.socks.host":          {"127.0.0.1", "not supported"},
		"folder":                        {"Reports", "only INBOX"},
	} {
		flowtest.Invalid(t, ConsumePOP3, flowtest.Props{"host": "127.0.0.1", "port": "1", "user": "u", "password": "p", key: c[0]}, c[1])
	}
}

// A script is a server that says one thing whatever it is asked.
type script struct {
	net.Conn
	says io.Reader
}

func (s script) Read(p []byte) (int, error) { return s.says.Read(p) }
func (script) Write(p []byte) (int, error)  { return len(p), nil }

func scripted(text string) *wire { return newWire(script{says: strings.NewReader(text)}, 0) }

func collect(into map[string]string) storeMessage {
	return func(copyMessage func(io.Writer) (string, error)) error {
		var content strings.Builder
		id, err := copyMessage(&content)
		if err == nil {
			into[id] = content.String()
		}
		return err
	}
}

func TestQuotedSecretsAreHidden(t *testing.T) {
	for says, a := range map[string]account{
		"+OK\r\n-ERR what is PASS s3cret?\r\n":                           {user: "u", password: "s3cret"},
		"+\r\n-ERR what is PASS " + xoauth2("u", "mill-token") + "?\r\n": {user: "u", usesToken: true, tokens: &fixedToken{}},
	} {
		if err := a.signIn(t.Context(), &pop3{wire: scripted(says)}); err == nil || !strings.HasSuffix(err.Error(), "PASS ***?") {
			t.Errorf("got %v", err)
		}
	}
}

type slowCheckpoints struct {
	flowfile.Tx
	count *int
}

func (s slowCheckpoints) Checkpoint(ctx context.Context, input flowfile.File, progress string) error {
	*s.count++
	time.Sleep(50 * time.Millisecond)
	return s.Tx.Checkpoint(ctx, input, progress)
}

func TestSlowCheckpointsAreSpacedOut(t *testing.T) {
	const messages = 100
	var checkpoints int
	source := flowfile.Define(flowfile.Spec[consumer]{
		Type:          "ScriptedMailbox",
		Relationships: []flowfile.Relationship{flowfile.Success},
		Source: func(ctx context.Context, c *consumer, tx flowfile.Tx) error {
			c.fetchSize = 1
			s := &pop3{wire: scripted(strings.Repeat("+OK\r\nx\r\n.\r\n", messages)), numbers: map[string][]int{"a": {1}}}
			_, err := c.take(ctx, slowCheckpoints{tx, &checkpoints}, s, slices.Repeat([]string{"a"}, messages))
			return err
		},
	})
	flowtest.New(t, source, nil).Trigger().Want(flowfile.Success, messages)
	if checkpoints == 0 || checkpoints > messages/2 {
		t.Errorf("%d checkpoints", checkpoints)
	}
}

func TestUIDMayFollowTheContent(t *testing.T) {
	got := map[string]string{}
	m := &imap{wire: scripted("* 3 FETCH (FLAGS ())\r\n* 1 FETCH (BODY[] {5}\r\nUID 9 UID 7)\r\nm1 OK\r\n"), validity: "1"}
	if err := m.fetch([]string{"1.7"}, collect(got)); err != nil || len(got) != 1 || got["1.7"] != "UID 9" {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzMessagesSurviveAndCutOnesFail(f *testing.F) {
	f.Add(".\r\n..a\n.b\r\n" + strings.Repeat(".", 40))
	f.Add("* OK [UIDVALIDITY 1]\r\nm1 OK\r\n* SEARCH 1\r\n+\r\nm2 OK\r\n* 1 FETCH (UID 1 BODY[] {1}\r\na)\r\nm3 OK")
	f.Add("+OK\r\n1 a\r\n.\r\n+OK\r\na\r\n.")
	f.Fuzz(func(t *testing.T, text string) {
		text += "\r\n"
		stuffed := strings.ReplaceAll("\n"+text, "\n.", "\n..")[1:]
		var out bytes.Buffer
		if err := copyUnstuffed(&out, bufio.NewReaderSize(strings.NewReader(stuffed+".\r\n"), 16)); err != nil || out.String() != text {
			t.Errorf("POP3 gave %q, %v", out.String(), err)
		}
		if copyUnstuffed(io.Discard, bufio.NewReader(strings.NewReader(stuffed))) == nil {
			t.Error("POP3 took a message without its end")
		}
		got := map[string]string{}
		m := &imap{wire: scripted(fmt.Sprintf("* 1 FETCH (UID 7 BODY[] {%d}\r\n%s)\r\nm1 OK\r\n", len(text), text))}
		if err := m.fetch([]string{".7"}, collect(got)); err != nil || got[".7"] != text {
			t.Errorf("IMAP gave %q, %v", got, err)
		}
		for _, s := range []session{&imap{wire: scripted(text)}, &pop3{wire: scripted(text)}} {
			if ids, err := s.list("INBOX", false); err == nil {
				_ = s.fetch(ids, collect(got))
			}
		}
	})
}

func BenchmarkConsume(b *testing.B) {
	for _, size := range [][2]int{{3000, 2 << 10}, {4, 25 << 20}} {
		for port, component := range map[string]*flowfile.Component{"26511": ConsumePOP3, "26513": ConsumeIMAP} {
			b.Run(fmt.Sprintf("%s/%dx%d", component.Name(), size[0], size[1]), func(b *testing.B) {
				m := newMaildir(b)
				m.deliver("", size[0], strings.Repeat(strings.Repeat("x", 62)+"\r\n", size[1]/64))
				b.SetBytes(int64(size[0] * size[1]))
				for b.Loop() {
					m.consumer(component, port, flowtest.Props{"SSL Context Service": "tls"}).Trigger().Want(flowfile.Success, size[0])
				}
			})
		}
	}
}
