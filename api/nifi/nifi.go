// Package nifi answers NiFi 2's REST API. NiFi's shapes stay in this package.
package nifi

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// Prefix begins the pattern of every route.
const Prefix = "/nifi-api"

type server struct {
	engine   *engine.Engine
	cluster  *gather.Cluster
	logs     eventLogs
	machines gather.Survey[struct{}, machine]
	routes   []route.Route
	requests requests
	types    sync.Map // *flowfile.Component → *declared
	apisOnce sync.Once
	apis     map[string]flowfile.Descriptor
}

func newServer(cluster *gather.Cluster) *server {
	s := &server{engine: cluster.Engine(), cluster: cluster}
	s.logs, s.machines = s.openEventLogs(), surveyMachines(cluster)
	s.requests.everywhere = gather.NewSurvey(cluster, "nifi-request", gather.Search, s.requests.find)
	return s
}

// AnswerPeers has a node give its part of the other nodes' replies. Routes does that too.
func AnswerPeers(cluster *gather.Cluster) { newServer(cluster) }

// Routes returns the API of an engine. The caller logs users in and enforces each route's role.
func Routes(cluster *gather.Cluster) []route.Route {
	s := newServer(cluster)
	s.addComponentRoutes()
	s.addRunStatusRoutes()
	s.addStatusRoutes()
	s.addStateRoutes()
	s.addTypeRoutes()
	s.addVerificationRoutes()
	s.addParameterRoutes()
	s.addAssetRoutes()
	s.addQueueRoutes()
	s.addBulletinRoutes()
	s.addProvenanceRoutes()
	s.addTransferRoutes()
	s.addSystemRoutes()
	s.addClusterRoutes()
	return s.routes
}

// handler returns the JSON of its reply, or nil when it has replied by itself.
type handler func(c *call) (object, error)

// add takes a method and a path, as in "GET /processors/{id}".
func (s *server) add(role route.Role, methodAndPath string, handle handler) {
	method, path, _ := strings.Cut(methodAndPath, " ")
	s.routes = append(s.routes, route.Route{Method: method, Pattern: Prefix + path, Role: role, Handle: func(w http.ResponseWriter, r *http.Request) error {
		c := &call{server: s, w: w, r: r, code: http.StatusOK, view: view{Snapshot: s.engine.Snapshot()}}
		reply, err := handle(c)
		if err == nil && reply != nil {
			writeJSON(w, c.code, reply)
		}
		return err
	}})
}

// addFor adds a route about the component of some kind that {id} names.
func (s *server) addFor(kind flow.Kind, role route.Role, methodAndPath string, handle func(*call, flow.Entry) (object, error)) {
	s.add(role, methodAndPath, func(c *call) (object, error) {
		entry, err := find(c.Doc, c.Index, kind, c.r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return handle(c, entry)
	})
}

// call is one request.
type call struct {
	*server
	view
	w    http.ResponseWriter
	r    *http.Request
	code int
	// client is the clientId of the request's revision.
	client string
}

func find(doc *flow.Document, index *flow.Index, kind flow.Kind, id string) (flow.Entry, error) {
	if kind == flow.KindGroup && id == "root" {
		id = doc.Root.ID
	}
	entry, found := index.Lookup(id)
	if !found || entry.Kind != kind {
		return entry, notFound("there is no %s with the id %q", kind.Noun(), id)
	}
	return entry, nil
}

func badRequest(format string, args ...any) error {
	return route.Errorf(http.StatusBadRequest, format, args...)
}

func notFound(format string, args ...any) error {
	return route.Errorf(http.StatusNotFound, format, args...)
}

func conflict(format string, args ...any) error {
	return route.Errorf(http.StatusConflict, format, args...)
}

func title(entry flow.Entry) string {
	return fmt.Sprintf("the %s %q", entry.Kind.Noun(), entry.Title())
}

func (c *call) caller() route.Identity { return route.Caller(c.r.Context()) }

func (c *call) query(name string) string { return c.r.URL.Query().Get(name) }

func (c *call) flag(name string, unset bool) bool {
	if text := c.query(name); text != "" {
		return strings.EqualFold(text, "true")
	}
	return unset
}

func (c *call) number(name string, unset int64) (int64, error) {
	text := c.query(name)
	if text == "" {
		return unset, nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < 0 {
		return 0, badRequest("%s must be a whole number that is not negative, and is %q", name, text)
	}
	return value, nil
}

// uri is the address of a path of this API, as the caller reaches it.
func (c *call) uri(path string) string {
	if c.base == "" {
		c.base = route.BaseURL(c.r) + Prefix
	}
	return c.base + path
}

func (c *call) created(uri string) {
	c.code = http.StatusCreated
	c.w.Header().Set("Location", uri)
}
