package v1

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/auth"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/repository"
)

func (s *server) login(w http.ResponseWriter, r *http.Request) error {
	const longestBody = 1 << 10 // anyone can send it
	var request struct {
		Code string `json:"code"`
	}
	body, err := route.ReadBody(r, longestBody)
	if err == nil {
		err = unmarshal("the request's body", body, &request)
	}
	if err != nil {
		return err
	}
	name, token, err := s.accounts.Redeem(r.Context(), request.Code)
	if err != nil {
		return err
	}
	entry := audit.Of(r.Context())
	entry.Who, entry.Summary = name, "Log in with a link"
	return reply(w, object{"token": token})
}

func (s *server) createTicket(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Path string `json:"path"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	ticket, err := s.accounts.Ticket(r.Context(), request.Path)
	if err != nil {
		return err
	}
	return reply(w, object{"ticket": ticket})
}

func (s *server) getMe(w http.ResponseWriter, r *http.Request) error {
	caller := route.Caller(r.Context())
	for _, user := range s.accounts.Users() {
		if user.Name == caller.Name {
			return reply(w, user)
		}
	}
	return reply(w, auth.User{Name: caller.Name, Role: caller.Role})
}

func (s *server) changePassword(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Current  string `json:"current"`
		Password string `json:"password"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	if request.Password == "" {
		return badRequest("the new password is missing")
	}
	entry := audit.Of(r.Context())
	entry.Who = route.Caller(r.Context()).Name
	if _, err := s.accounts.Login(r.Context(), entry.Who, request.Current, entry.Address); err != nil {
		return err
	}
	if _, err := s.accounts.PutUser(r.Context(), entry.Who, 0, request.Password); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *server) listUsers(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, object{"users": s.accounts.Users()})
}

// nameIn undoes the escaping that the router leaves in a path that was spelt in an unusual way, such as with %40 for @.
func nameIn(r *http.Request) string {
	if name, err := url.PathUnescape(r.PathValue("name")); err == nil && r.URL.RawPath != "" {
		return name
	}
	return r.PathValue("name")
}

func (s *server) putUser(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Role     route.Role `json:"role"`
		Password string     `json:"password"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	user, err := s.accounts.PutUser(r.Context(), nameIn(r), request.Role, request.Password)
	if err != nil {
		return err
	}
	entry := audit.Of(r.Context())
	if entry.Summary = "Role " + user.Role.String(); request.Password != "" {
		entry.Summary += ", new password"
	}
	return reply(w, user)
}

func deleteNamed(remove func(context.Context, string) error) route.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := remove(r.Context(), nameIn(r)); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

func (s *server) listKeys(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, object{"keys": s.accounts.Keys()})
}

func (s *server) createKey(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Name    string     `json:"name"`
		Role    route.Role `json:"role"`
		Expires time.Time  `json:"expires"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	key, secret, err := s.accounts.AddKey(r.Context(), request.Name, request.Role, request.Expires)
	if err != nil {
		return err
	}
	audit.Of(r.Context()).Summary = "API key " + key.Name + ", role " + key.Role.String()
	return route.JSON(w, http.StatusCreated, struct {
		auth.Key
		Secret string `json:"secret"`
	}{key, secret})
}

func (s *server) listAudit(w http.ResponseWriter, r *http.Request) error {
	q := query{r: r}
	before, limit := q.number("before", 0, 0, math.MaxInt), q.limit()
	if q.err != nil {
		return q.err
	}
	entries, err := s.trail.List(r.Context(), uint64(before), limit)
	if err != nil {
		return err
	}
	return reply(w, object{"entries": entries})
}

func (s *server) sendBackup(w http.ResponseWriter, r *http.Request) error {
	entry := audit.Of(r.Context())
	entry.Who = route.Caller(r.Context()).Name
	backup, err := s.engine.Repository().BeginBackup(r.Context())
	if err != nil {
		return err
	}
	defer backup.Close()
	route.Attach(w, "millrace-backup.tar.gz", "application/gzip")
	if digest := s.engine.Repository().KeyFileDigest(); digest != "" {
		w.Header().Set(repository.KeyDigestHeader, digest)
	}
	if err := backup.Write(w, false); err != nil { // the archive lacks its end, which its reader notices
		s.engine.Log().Warn("a backup was cut short", "error", err)
	}
	return nil
}
