package api

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/route"
	v1 "github.com/millrace/millrace/api/v1"
	"github.com/millrace/millrace/internal/gather"
)

const (
	longestAuditedText = 300
	// leftOutHeader names each node of a cluster that a reply does not cover.
	leftOutHeader = "Nodes-Left-Out"
)

// handler adds to a route what all have: login, the role, errors and the audit trail.
func (s *Server) handler(called route.Route) http.HandlerFunc {
	// What a viewer may do changes nothing, and reading content is worth knowing of.
	audited := called.Method != http.MethodGet && called.Role > route.Viewer || called.Method == http.MethodGet && called.Role == route.Operator
	return func(plain http.ResponseWriter, r *http.Request) {
		w := &statusWriter{ResponseWriter: plain}
		entry := &audit.Entry{Address: s.clientAddress(r), Method: r.Method, Path: clip(r.URL.Path)}
		ctx := audit.With(r.Context(), entry)
		if s.engine.Clustered() {
			ctx = gather.OnLeftOut(ctx, func(node gather.Node) {
				if name := url.PathEscape(node.Name); !slices.Contains(w.Header().Values(leftOutHeader), name) {
					w.Header().Add(leftOutHeader, name)
				}
			})
		}
		var err error
		if called.Role != route.Anyone {
			var caller route.Identity
			if caller, err = s.accounts.Authenticate(r); err != nil {
				w.Header().Set("WWW-Authenticate", "Bearer")
				writeError(w, r, err)
				return
			}
			ctx = route.WithCaller(ctx, caller)
			if err = route.Require(ctx, called.Role); audited && !called.Unaudited {
				component, _ := s.engine.Snapshot().Index.Lookup(r.PathValue("id"))
				entry.Who, entry.Component = caller.Name, component.Name
			}
		}
		if err == nil {
			err = s.call(called, w, r.WithContext(ctx))
		}
		if err != nil {
			if route.Status(err) == http.StatusInternalServerError {
				s.engine.Log().Error("a request failed", "method", r.Method, "path", entry.Path, "error", err)
			}
			writeError(w, r, s.withoutSecrets(err, route.Caller(ctx)))
		}
		if entry.Status = cmp.Or(w.status, http.StatusOK); entry.Who != "" {
			entry.Who, entry.Summary = clip(entry.Who), clip(entry.Summary)
			s.trail.Add(*entry)
		}
		s.engine.Log().Debug("request", "method", r.Method, "path", entry.Path, "status", entry.Status, "who", route.Caller(ctx).Name)
	}
}

func (s *Server) call(called route.Route, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.engine.Log().Error("a request panicked", "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return called.Handle(w, r)
}

func clip(text string) string { return text[:min(len(text), longestAuditedText)] }

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	if strings.HasPrefix(r.URL.Path, v1.Prefix+"/") {
		v1.WriteError(w, err)
	} else {
		route.WriteError(w, err)
	}
}

// withoutSecrets leaves alone a refusal of a faulty request from below admin. It quotes only the request, so a mask
// in it would confirm a guess at a secret.
func (s *Server) withoutSecrets(err error, caller route.Identity) error {
	if status := route.Status(err); caller.Role < route.Admin && status != http.StatusConflict && status < http.StatusInternalServerError {
		return err
	}
	return redacted{err, s.engine.Redact(err.Error())}
}

func (s *Server) refuseMethod(w http.ResponseWriter, r *http.Request) {
	methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		return !s.router.Match(chi.NewRouteContext(), method, cmp.Or(r.URL.RawPath, r.URL.Path))
	})
	w.Header().Set("Allow", strings.Join(methods, ", "))
	writeError(w, r, route.Errorf(http.StatusMethodNotAllowed, "%s takes %s, not %s", clip(r.URL.Path), strings.Join(methods, " or "), clip(r.Method)))
}

// redacted is an error whose message has the flow's secrets hidden.
type redacted struct {
	error
	message string
}

func (r redacted) Error() string { return r.message }
func (r redacted) Unwrap() error { return r.error }

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets http.ResponseController flush.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
