package nifi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/api/nifi"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
	"github.com/millrace/millrace/processors"
	"github.com/millrace/millrace/repository"
)

type object = map[string]any

// client talks to the API of a real engine, over loopback.
type client struct {
	testing.TB
	dir    string
	role   route.Role
	engine *engine.Engine
	routes []route.Route
	server *httptest.Server
}

func start(tb testing.TB) *client {
	c := &client{TB: tb, dir: tb.TempDir(), role: route.Admin}
	c.open()
	tb.Cleanup(c.close)
	return c
}

func (c *client) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *client) open() {
	var err error
	c.engine, err = engine.Open(engine.Options{
		Repository: repository.Options{Dir: c.dir, NoSync: true}, Registry: engine.NewRegistry(processors.All()...), Log: slog.New(slog.DiscardHandler),
	})
	c.check(err)
	c.engine.SetMode(engine.Scheduled)
	router := chi.NewRouter()
	c.routes = nifi.Routes(gather.New(c.engine))
	for _, called := range c.routes {
		router.MethodFunc(called.Method, called.Pattern, func(w http.ResponseWriter, r *http.Request) {
			r = r.WithContext(route.WithCaller(r.Context(), route.Identity{Name: c.role.String(), Role: c.role}))
			err := route.Require(r.Context(), called.Role)
			if err == nil {
				err = called.Handle(w, r)
			}
			if err != nil {
				route.WriteError(w, err)
			}
		})
	}
	c.server = httptest.NewServer(router)
}

func (c *client) close() {
	c.server.Close()
	c.check(c.engine.Close(context.Background()))
}

func (c *client) restart() {
	c.close()
	c.open()
}

type reply struct {
	status int
	text   string
}

// at returns the text of the value at a dotted path, or "" if there is none. The step # gives a list's length.
func (r reply) at(path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(r.text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err.Error()
	}
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else if step == "#" {
			value = len(list)
		} else {
			members, _ := value.(object)
			value = members[step]
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (c *client) request(call, contentType string, body []byte) *http.Response {
	c.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(c.Context(), method, c.server.URL+nifi.Prefix+path, bytes.NewReader(body))
	c.check(err)
	request.Header.Set("Content-Type", contentType)
	response, err := c.server.Client().Do(request)
	c.check(err)
	return response
}

func (c *client) raw(call, contentType string, body []byte) reply {
	c.Helper()
	response := c.request(call, contentType, body)
	text, err := io.ReadAll(response.Body)
	c.check(err)
	c.check(response.Body.Close())
	if response.Header.Get("Content-Type") == "application/json" && !json.Valid(text) {
		c.Fatalf("%s: the reply is not JSON: %s", call, text)
	}
	return reply{response.StatusCode, string(text)}
}

func (c *client) try(call string, body any) reply {
	c.Helper()
	var text []byte
	if body != nil {
		var err error
		text, err = json.Marshal(body)
		c.check(err)
	}
	return c.raw(call, "application/json", text)
}

func (c *client) must(call string, body any) reply {
	c.Helper()
	r := c.try(call, body)
	if r.status >= http.StatusMultipleChoices {
		c.Fatalf("%s: %d %s", call, r.status, r.text)
	}
	return r
}

func (c *client) get(path string) reply { c.Helper(); return c.must("GET "+path, nil) }

// want takes pairs of a path and its value.
func (c *client) want(r reply, pairs ...string) {
	c.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.at(pairs[i]); got != pairs[i+1] {
			c.Errorf("%s is %q, want %q, in %d %.600s", pairs[i], got, pairs[i+1], r.status, r.text)
		}
	}
}

func (c *client) refused(r reply, status int, cause string) {
	c.Helper()
	if r.status != status || !strings.Contains(r.text, cause) {
		c.Errorf("got %d %.300s, want %d with %q", r.status, r.text, status, cause)
	}
}

func (c *client) await(path, at, value string) {
	c.Helper()
	for end := time.Now().Add(2 * time.Minute); c.get(path).at(at) != value; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			c.Fatalf("%s: %s stays %q, want %q", path, at, c.get(path).at(at), value)
		}
	}
}

func (c *client) revision(path string) object {
	return object{"version": json.Number(c.get(path).at("revision.version"))}
}

// create returns the path of the new component.
func (c *client) create(kind string, component object) string {
	c.Helper()
	return "/" + kind + "/" + c.must("POST /process-groups/root/"+kind, object{"revision": object{"version": 0}, "component": component}).at("id")
}

func (c *client) update(path string, component object) reply {
	c.Helper()
	return c.try("PUT "+path, object{"revision": c.revision(path), "component": component})
}

func (c *client) setState(path, state string) reply {
	c.Helper()
	return c.try("PUT "+path+"/run-status", object{"revision": c.revision(path), "state": state})
}

func (c *client) remove(path string) reply {
	c.Helper()
	return c.try("DELETE "+path+"?version="+c.get(path).at("revision.version"), nil)
}

func (c *client) tryUpload(name string, file []byte) reply {
	c.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("file", name)
	c.check(err)
	_, err = part.Write(file)
	c.check(err)
	c.check(form.Close())
	return c.raw("POST /process-groups/root/process-groups/upload", form.FormDataContentType(), body.Bytes())
}

// load uploads a flow, and returns the id of each component by its name. The group's is under "".
func (c *client) load(text string) map[string]string {
	c.Helper()
	r := c.tryUpload("flow.yaml", []byte(text))
	if r.status != http.StatusCreated {
		c.Fatalf("upload: %d %s", r.status, r.text)
	}
	ids := map[string]string{}
	for entry := range c.engine.Snapshot().Doc.All() {
		ids[entry.Name] = entry.ID
	}
	ids[""] = r.at("id")
	return ids
}

func idOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }
