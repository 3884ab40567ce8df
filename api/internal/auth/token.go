package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
)

const (
	// tokenHeader is {"alg":"HS256","typ":"JWT"}. Tokens are JWTs since NiFi's clients read the expiry from them.
	tokenHeader    = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9"
	ticketLifetime = time.Minute
	codeLifetime   = time.Hour
	topicRedeem    = "redeem"
)

type claims struct {
	Subject string `json:"sub"`
	ID      string `json:"jti"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
	// Path makes it a ticket, which is good only for fetching that path.
	Path string `json:"path,omitempty"`
}

func refusal(reason string) error { return route.Errorf(http.StatusUnauthorized, "%s", reason) }

func (a *Accounts) issue(c claims, lifetime time.Duration) string {
	now := a.options.Now()
	c.ID, c.Issued, c.Expires = rand.Text(), now.Unix(), now.Add(lifetime).Unix()
	encoded, _ := json.Marshal(c) // it has nothing that can fail to encode
	_, stamp, _ := a.find(c.Subject)
	return a.sign(base64.RawURLEncoding.EncodeToString(encoded), stamp)
}

// sign takes the user's stamp into the key, so that a new password ends the old tokens.
func (a *Accounts) sign(payload, stamp string) string {
	signed := tokenHeader + "." + payload
	mac := hmac.New(sha256.New, []byte(a.book().SigningKey+stamp))
	mac.Write([]byte(signed))
	return signed + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (a *Accounts) verify(token, path string) (c claims, caller route.Identity, err error) {
	payload, _, _ := strings.Cut(strings.TrimPrefix(token, tokenHeader+"."), ".")
	encoded, err := base64.RawURLEncoding.DecodeString(payload)
	if err == nil {
		err = json.Unmarshal(encoded, &c)
	}
	user, stamp, found := a.find(c.Subject)
	_, loggedOut := a.book().LoggedOut[c.ID]
	switch {
	case err != nil || !found || !hmac.Equal([]byte(token), []byte(a.sign(payload, stamp))) || c.Path != path || loggedOut:
		return c, caller, refusal("the token is not valid; log in again")
	case a.options.Now().Unix() >= c.Expires:
		return c, caller, refusal("the token has expired; log in again")
	}
	return c, route.Identity{Name: user.Name, Role: user.Role}, nil
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Authenticate says whose token, API key or ticket a request carries. No cookie counts, so a browser never adds
// credentials to another site's request.
func (a *Accounts) Authenticate(r *http.Request) (caller route.Identity, err error) {
	switch token := bearer(r); {
	case strings.HasPrefix(token, keyPrefix):
		return a.keyHolder(token)
	case token != "":
		_, caller, err = a.verify(token, "")
	case r.Method == http.MethodGet && r.URL.Query().Has("ticket"):
		_, caller, err = a.verify(r.URL.Query().Get("ticket"), r.URL.Path)
	default:
		err = refusal(`this needs the header "Authorization: Bearer" with an API key, or a token from /nifi-api/access/token`)
	}
	return caller, err
}

// Logout durably ends the token that a request carries.
func (a *Accounts) Logout(r *http.Request) error {
	c, _, err := a.verify(bearer(r), "")
	if err != nil {
		return route.Errorf(http.StatusBadRequest, "only a user's token can be logged out; an API key is deleted")
	}
	return a.change(r.Context(), func(b *book) error {
		b.LoggedOut[c.ID] = time.Unix(c.Expires, 0)
		return nil
	})
}

// Ticket lets a browser fetch one path as the calling user for a minute, since a link cannot carry a header.
func (a *Accounts) Ticket(ctx context.Context, path string) (string, error) {
	name := route.Caller(ctx).Name
	if _, _, found := a.find(name); !found || !strings.HasPrefix(path, "/") {
		return "", route.Errorf(http.StatusBadRequest, "a ticket is for a user, not an API key, and for a path that starts with /")
	}
	return a.issue(claims{Subject: name, Path: path}, ticketLifetime), nil
}

// LoginCode returns a code that Redeem takes once, within an hour.
func (a *Accounts) LoginCode() string {
	code := rand.Text()
	a.codes.Store(digest(code), a.options.Now().Add(codeLifetime))
	return code
}

func (a *Accounts) spend(code string) bool {
	expiry, found := a.codes.LoadAndDelete(digest(code))
	return found && a.options.Now().Before(expiry.(time.Time))
}

// spendElsewhere serves a link that a load balancer has sent to another node than the one that printed it.
func (a *Accounts) spendElsewhere(ctx context.Context, code string) bool {
	ctx, cancel := context.WithTimeout(ctx, gather.Glance)
	defer cancel()
	return slices.ContainsFunc(engine.AskAll[bool](ctx, a.engine, topicRedeem, code), func(r engine.Reply[bool]) bool { return r.Result })
}

// Redeem exchanges a login code for the token of the first administrator.
func (a *Accounts) Redeem(ctx context.Context, code string) (name, token string, err error) {
	if a.spend(code) || a.spendElsewhere(ctx, code) {
		if _, _, exists := a.find(a.options.Username); exists {
			return a.options.Username, a.issue(claims{Subject: a.options.Username}, a.options.TokenLifetime), nil
		}
	}
	return "", "", route.Errorf(http.StatusBadRequest, "the login link has been used or has expired")
}

// Fingerprint identifies data that may hold secrets, without letting anyone test guesses at them.
func (a *Accounts) Fingerprint(data []byte) string {
	mac := hmac.New(sha256.New, []byte("fingerprint "+a.book().SigningKey))
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}
