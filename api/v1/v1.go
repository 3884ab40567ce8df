// Package v1 is Millrace's own HTTP API, which openapi.yaml describes.
package v1

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/auth"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
	"github.com/millrace/millrace/internal/trial"
)

// Prefix begins every path of this API.
const Prefix = "/api/v1"

//go:embed openapi.yaml
var document string

type server struct {
	engine   *engine.Engine
	cluster  *gather.Cluster
	accounts *auth.Accounts
	trail    *audit.Trail
	draining context.Context
}

// Routes lists the calls. Streams and waits end when draining does.
func Routes(draining context.Context, cluster *gather.Cluster, accounts *auth.Accounts, trail *audit.Trail) []route.Route {
	e := cluster.Engine()
	s := &server{e, cluster, accounts, trail, draining}
	const get, post, put, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete
	call := func(method, pattern string, role route.Role, handle route.Handler) route.Route {
		return route.Route{Method: method, Pattern: Prefix + pattern, Role: role, Handle: handle}
	}
	unaudited := func(r route.Route) route.Route { r.Unaudited = true; return r }
	return []route.Route{
		call(get, "/openapi.yaml", route.Viewer, sendDocument),

		call(post, "/runs", route.Operator, s.startRun),
		call(get, "/runs", route.Viewer, s.listRuns),
		call(get, "/runs/{id}", route.Viewer, s.getRun),
		call(remove, "/runs/{id}", route.Operator, answerRun(e.CancelRun)),
		call(post, "/runs/{id}/retry", route.Operator, answerRun(e.RetryRun)),
		call(get, "/runs/{id}/flowfiles", route.Viewer, s.listQueue(s.keptQueue)),
		call(get, "/runs/{id}/flowfiles/{uuid}/content", route.Operator, s.sendContent(s.keptQueue)),
		call(get, "/connections/{id}/flowfiles", route.Viewer, s.listQueue(connectionQueue)),
		call(get, "/connections/{id}/flowfiles/{uuid}/content", route.Operator, s.sendContent(connectionQueue)),

		call(get, "/events", route.Viewer, s.streamEvents),
		call(get, "/history/{id}", route.Viewer, s.getHistory),
		call(get, "/groups/{id}", route.Viewer, s.getGroup),
		call(get, "/groups/{id}/status", route.Viewer, s.getStatus),
		call(post, "/groups/{id}/paste", route.Admin, s.paste),
		call(post, "/edits", route.Admin, s.edit),
		unaudited(call(post, "/edits/preview", route.Admin, s.previewEdit)),
		call(post, "/states", route.Operator, s.setStates),

		call(get, "/cluster", route.Viewer, s.getCluster),
		call(put, "/cluster/nodes/{id}", route.Admin, s.putNode),
		call(remove, "/cluster/nodes/{id}", route.Admin, s.removeNode),

		call(get, "/revisions", route.Viewer, s.listRevisions),
		call(get, "/revisions/{number}", route.Viewer, s.getRevision),
		call(get, "/revisions/{number}/diff", route.Viewer, s.diffRevision),
		call(post, "/revisions/{number}/restore", route.Admin, s.restoreRevision),

		call(get, "/components", route.Viewer, s.listComponents),
		call(get, "/examples", route.Viewer, listExamples),
		unaudited(call(post, "/tables", route.Operator, readTable)),
		call(post, "/try", route.Admin, s.tryProcessor),
		call(post, "/services/{id}/verify", route.Admin, s.verifyService),
		unaudited(call(post, "/expressions/evaluate", route.Admin, s.evaluate)),
		call(post, "/schedules/describe", route.Viewer, s.describeSchedule),

		call(post, "/login", route.Anyone, s.login),
		call(post, "/tickets", route.Viewer, s.createTicket),
		call(get, "/me", route.Viewer, s.getMe),
		call(put, "/me/password", route.Viewer, s.changePassword),
		call(get, "/users", route.Admin, s.listUsers),
		call(put, "/users/{name}", route.Admin, s.putUser),
		call(remove, "/users/{name}", route.Admin, deleteNamed(accounts.RemoveUser)),
		call(get, "/keys", route.Admin, s.listKeys),
		call(post, "/keys", route.Admin, s.createKey),
		call(remove, "/keys/{name}", route.Admin, deleteNamed(accounts.RemoveKey)),
		call(get, "/audit", route.Admin, s.listAudit),
		call(get, "/backup", route.Admin, s.sendBackup),
	}
}

func sendDocument(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, document) // the caller has gone
	return nil
}

// object is a reply with a few keys.
type object = map[string]any

// WriteError answers with an error's status and its message in JSON.
func WriteError(w http.ResponseWriter, err error) {
	reply := object{"error": err.Error()}
	if stale, ok := errors.AsType[staleError](err); ok {
		reply["conflicts"] = stale.ids
	}
	if lost, ok := errors.AsType[engine.OrphanError](err); ok {
		reply["orphans"] = lost.Orphans
	}
	_ = route.JSON(w, route.Status(err), reply) // texts always encode
}

func reply(w http.ResponseWriter, value any) error { return route.JSON(w, http.StatusOK, value) }

// listed keeps an empty list from reading null.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func badRequest(format string, args ...any) error {
	return route.Errorf(http.StatusBadRequest, format, args...)
}

func notFound(what, id string) error { return fmt.Errorf("%s %s: %w", what, id, engine.ErrNotFound) }

// decode refuses a key that it does not know: a misspelt "group" must not start the whole flow.
func decode(r *http.Request, target any) error {
	body, err := route.ReadBody(r, route.MaxBody)
	if err != nil {
		return err
	}
	return unmarshal("the request's body", body, target)
}

// unmarshal's errors quote no value, which could be a secret.
func unmarshal(what string, data []byte, target any) error {
	err := json.Unmarshal(data, target, json.RejectUnknownMembers(true))
	misfit, isMisfit := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !isMisfit:
		return badRequest("%s is not JSON: %w", what, err)
	case errors.Is(err, json.ErrUnknownName):
		return badRequest("%s has the unknown key %q", what, misfit.JSONPointer)
	}
	if misfit.JSONPointer == "" {
		return badRequest("%s must be %s", what, wanted(misfit.GoType))
	}
	return badRequest("%s needs %s at %q", what, wanted(misfit.GoType), misfit.JSONPointer)
}

// wanted says what JSON a type takes.
func wanted(t reflect.Type) string {
	switch t {
	case nil:
		return "another value"
	case reflect.TypeFor[route.Role]():
		return "viewer, operator or admin"
	case reflect.TypeFor[time.Time]():
		return "a time such as 2027-01-31T00:00:00Z"
	case reflect.TypeFor[trial.Values]():
		return "an object of texts, numbers and booleans"
	}
	switch t.Kind() {
	case reflect.String:
		return "a text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a JSON object"
	case reflect.Float64:
		return "a number"
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return "a whole number"
	}
	return "another value"
}

// query reads a request's parameters, and keeps the first thing that is wrong with them.
type query struct {
	r   *http.Request
	err error
}

func (q *query) number(name string, otherwise, least, most int) int {
	text := q.r.URL.Query().Get(name)
	if text == "" {
		return otherwise
	}
	number, err := strconv.Atoi(text)
	if (err != nil || number < least || number > most) && q.err == nil {
		q.err = badRequest("%s must be a whole number from %d to %d", name, least, most)
	}
	return number
}

func (q *query) count(name string) int { return q.number(name, 0, 0, math.MaxInt32) }

func (q *query) limit() int { return q.number("limit", 100, 1, 1000) }

func (q *query) flag(name string) bool {
	text := q.r.URL.Query().Get(name)
	if text != "" && text != "true" && text != "false" && q.err == nil {
		q.err = badRequest("%s must be true or false", name)
	}
	return text == "true"
}

// untilDraining is the request's context, which also ends when the server is about to stop.
func (s *server) untilDraining(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(s.draining, cancel)
	return ctx, func() { stop(); cancel() }
}
