// Package api serves an engine over HTTP: NiFi's API, Millrace's own, the canvas, health and metrics. Embedders reach
// it through the Handler method of millrace.Engine.
package api

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/auth"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/api/nifi"
	v1 "github.com/millrace/millrace/api/v1"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
)

// Options configures a Server. Login is always on.
type Options struct {
	// Username, by default "admin", and Password give an administrator who is not stored. With no password, and no
	// administrator in the data directory, one is made: see Server.GeneratedLogin.
	Username, Password string
	// TokenLifetime defaults to 8 hours.
	TokenLifetime time.Duration
	// Hosts are the names by which clients reach the server, apart from IP addresses, localhost and the machine's own.
	Hosts []string
	// PathPrefix is the path under which clients see the server, such as "/millrace". A proxy may strip it or not.
	PathPrefix string
	// BehindProxy takes the client's address from the last entry of X-Forwarded-For.
	BehindProxy bool
	// Canvas holds the browser's files: web.Files(). Without it there is only the API.
	Canvas fs.FS
}

// Server is an http.Handler for one engine.
type Server struct {
	engine    *engine.Engine
	options   Options
	accounts  *auth.Accounts
	trail     *audit.Trail
	generated string
	hosts     []string
	routes    []route.Route
	router    *chi.Mux
	runs      runTally
	origins   http.CrossOriginProtection

	draining context.Context
	drain    context.CancelFunc
}

// New prepares a server. An engine has at most one.
func New(e *engine.Engine, options Options) (s *Server, err error) {
	if options.PathPrefix, err = cleanPrefix(options.PathPrefix); err != nil {
		return nil, err
	}
	s = &Server{engine: e, options: options, hosts: knownHosts(options.Hosts), router: chi.NewRouter()}
	cluster := gather.New(e)
	login := auth.Options{Username: options.Username, Password: options.Password, TokenLifetime: options.TokenLifetime}
	if s.trail, err = audit.Open(cluster); err != nil {
		return nil, err
	}
	if s.accounts, s.generated, err = auth.Open(context.Background(), e, login); err != nil {
		return nil, err
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.runs.follow(e)
	s.routes = slices.Concat(
		[]route.Route{{Method: http.MethodGet, Pattern: "/metrics", Role: route.Viewer, Handle: s.sendMetrics}},
		s.accessRoutes(),
		v1.Routes(s.draining, cluster, s.accounts, s.trail),
		nifi.Routes(cluster),
	)
	for _, r := range s.routes {
		s.router.MethodFunc(r.Method, r.Pattern, s.handler(r))
	}
	s.router.Get("/nifi", s.redirectToCanvas)
	s.router.Get("/nifi/*", s.redirectToCanvas)
	s.router.NotFound(s.serveCanvas)
	s.router.MethodNotAllowed(s.refuseMethod)
	return s, nil
}

// AnswerPeers has a cluster's node that may never serve HTTP give its part of the other nodes' replies. New takes over.
func AnswerPeers(e *engine.Engine) error {
	cluster := gather.New(e)
	nifi.AnswerPeers(cluster)
	_, err := audit.Open(cluster)
	return err
}

func cleanPrefix(prefix string) (string, error) {
	clean := strings.TrimSuffix(path.Clean("/"+prefix), "/")
	if first, _, _ := strings.Cut(strings.TrimPrefix(clean, "/"), "/"); strings.ContainsAny(clean, `:?#%\ `) ||
		slices.Contains([]string{"api", "nifi-api", "assets", "healthz", "metrics"}, first) {
		return "", fmt.Errorf("the path prefix %q must be a plain path, such as /millrace, and none of the server's own", prefix)
	}
	return clean, nil
}

// GeneratedLogin returns the administrator that New has just made, if it has. The password is stored only as a hash.
func (s *Server) GeneratedLogin() (username, password string, made bool) {
	if username = s.options.Username; username == "" {
		username = auth.DefaultUsername
	}
	return username, s.generated, s.generated != ""
}

// LoginLink returns an address that opens the canvas as the administrator, once and within an hour. Origin is like
// "http://127.0.0.1:8080". The code travels in the fragment, which reaches no log.
func (s *Server) LoginLink(origin string) string {
	return origin + s.options.PathPrefix + "/#/login?code=" + s.accounts.LoginCode()
}

// Drain ends event streams and waits for runs, which would hold up http.Server.Shutdown, and fails the health check.
func (s *Server) Drain() { s.drain() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	setSafeHeaders(w.Header())
	if prefix := s.options.PathPrefix; prefix != "" && r.URL.Path == prefix {
		http.Redirect(w, r, prefix+"/", http.StatusTemporaryRedirect) // the canvas's links are relative
	} else if strings.HasPrefix(r.URL.Path, prefix+"/") {
		http.StripPrefix(prefix, http.HandlerFunc(s.dispatch)).ServeHTTP(w, r)
	} else {
		s.dispatch(w, r)
	}
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" {
		s.health(w)
	} else if err := s.checkSite(r); err != nil {
		writeError(w, r, err)
	} else {
		// An embedder's own chi router would otherwise hand its state to ours.
		ctx := context.WithValue(route.WithPrefix(r.Context(), s.options.PathPrefix), chi.RouteCtxKey, nil)
		s.router.ServeHTTP(w, r.WithContext(ctx))
	}
}

func (s *Server) health(w http.ResponseWriter) {
	select {
	case <-s.engine.Halted():
		http.Error(w, "stopped", http.StatusServiceUnavailable)
	case <-s.draining.Done():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	default:
		writeText(w, http.StatusOK, "ok\n")
	}
}

func writeText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(text)) // the caller has gone
}
