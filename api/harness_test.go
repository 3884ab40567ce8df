package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/cluster"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/processors"
	"github.com/millrace/millrace/repository"
)

const adminPassword = "correct horse battery"

// site is a server on loopback. Every reply of /api/v1 that it fetches is checked against the OpenAPI document.
type site struct {
	*Server
	t     testing.TB
	url   string
	dir   string
	token string
	stop  func()
}

func newSite(t testing.TB, flowText string) *site {
	s := openSite(t, t.TempDir(), Options{Password: adminPassword})
	if flowText != "" {
		s.load(flowText)
	}
	return s
}

func (s *site) load(flowText string) {
	doc, faults, err := flow.Read("test.yaml", []byte(flowText), flow.Options{})
	must(s.t, err)
	must(s.t, faults.Err())
	_, err = s.engine.Edit(s.t.Context(), engine.Edit{}, func(current *flow.Document) error { *current = *doc; return nil })
	must(s.t, err)
}

func openSite(t testing.TB, dir string, options Options) *site {
	return serve(t, engine.Options{Repository: repository.Options{Dir: dir}}, options)
}

func serve(t testing.TB, core engine.Options, options Options) *site {
	core.Repository.NoSync, core.Registry = true, engine.NewRegistry(processors.All()...)
	e, err := engine.Open(core)
	must(t, err)
	e.SetMode(engine.Scheduled)
	server, err := New(e, options)
	must(t, err)
	listening := httptest.NewServer(server)
	s := &site{Server: server, t: t, url: listening.URL, dir: core.Repository.Dir, stop: sync.OnceFunc(func() {
		server.Drain()
		listening.Close()
		if err := e.Close(context.Background()); !errors.As(err, new(cluster.Refusal)) { // a node that is removed says so
			must(t, err)
		}
	})}
	t.Cleanup(s.stop)
	if options.Password != "" {
		s.token = s.logIn("admin", options.Password).want(201).text
	}
	return s
}

func (s *site) restart() *site {
	s.stop()
	return openSite(s.t, s.dir, s.options)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) logIn(name, password string) answer {
	return s.as("").do("POST /nifi-api/access/token", "username="+name+"&password="+strings.ReplaceAll(password, " ", "+"))
}

func (s *site) as(token string) *site {
	other := *s
	other.token = token
	return &other
}

func (s *site) withRole(role route.Role) *site {
	return s.as(s.do("POST keys", object{"name": role.String(), "role": role}).want(201).str("secret"))
}

type object = map[string]any

type answer struct {
	t      testing.TB
	call   string
	status int
	header http.Header
	text   string
	value  any
}

// do makes a call such as "GET runs"; a path with no leading slash is under /api/v1. Headers are names and values in turn.
func (s *site) do(call string, body any, headers ...string) answer {
	s.t.Helper()
	response := s.open(call, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	a := answer{t: s.t, call: call, status: response.StatusCode, header: response.Header, text: string(text)}
	if response.Header.Get("Content-Type") == "application/json" {
		must(s.t, json.Unmarshal(text, &a.value))
		checkAgainstDocument(s.t, response.Request, a)
	}
	return a
}

func (s *site) open(call string, body any, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	if path[0] != '/' {
		path = "/api/v1/" + path
	}
	encoded, _ := json.Marshal(body)
	if text, isText := body.(string); isText || body == nil {
		encoded = []byte(text)
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, bytes.NewReader(encoded))
	must(s.t, err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	must(s.t, err)
	return response
}

func (s *site) get(path string) answer { s.t.Helper(); return s.do("GET "+path, nil).want(200) }

// run starts a run and waits for its verdict.
func (s *site) run(request object) answer {
	s.t.Helper()
	return s.get("runs/" + s.do("POST runs", request).want(200).str("id") + "?wait=20s")
}

func (s *site) until(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("gave up waiting until", what)
		}
	}
}

// want checks the status, and parts of the text.
func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: got %d, want %d: %.600s", a.call, a.status, status, a.text)
	}
	for _, part := range parts {
		if !strings.Contains(a.text, part) {
			a.t.Fatalf("%s: no %q in %.900s", a.call, part, a.text)
		}
	}
	return a
}

func (a answer) lacks(part string) answer {
	a.t.Helper()
	if strings.Contains(a.text, part) {
		a.t.Fatalf("%s: %q in %.900s", a.call, part, a.text)
	}
	return a
}

// at follows a path such as "runs.0.id".
func (a answer) at(path string) any {
	value := a.value
	for key := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		keyed, _ := value.(object)
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			value = list[i]
		} else {
			value = keyed[key]
		}
	}
	return value
}

func (a answer) str(path string) string { return fmt.Sprint(a.at(path)) }

func (a answer) is(path, want string) answer {
	a.t.Helper()
	if got := a.str(path); got != want {
		a.t.Fatalf("%s: %s is %q, want %q in %.900s", a.call, path, got, want, a.text)
	}
	return a
}
