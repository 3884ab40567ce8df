// Package auth knows who may call the server: users with passwords, their tokens, and API keys.
package auth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
)

// DefaultUsername names the administrator when nobody else has.
const DefaultUsername = "admin"

// DefaultTokenLifetime is NiFi's.
const DefaultTokenLifetime = 8 * time.Hour

const (
	storeKey    = "server/accounts"
	longestName = 100
)

// Options configures the accounts.
type Options struct {
	// Username and Password give an administrator who is never stored.
	Username, Password string
	TokenLifetime      time.Duration
	// Now replaces the clock.
	Now func() time.Time
}

// Accounts are the users and API keys of one data directory.
type Accounts struct {
	engine  *engine.Engine
	options Options

	current  atomic.Pointer[book]
	changing sync.Mutex
	guesses  guesses
	codes    sync.Map // digest of a login code → its expiry
}

// book is all that is stored. It is replaced whole and never changed.
type book struct {
	SigningKey string
	Users      map[string]storedUser
	Keys       map[string]Key       // by the digest of the secret
	LoggedOut  map[string]time.Time // token id → its expiry

	version uint64 // in a cluster
}

type storedUser struct {
	User
	Password passwordHash
}

// User is someone who logs in with a password.
type User struct {
	Name    string     `json:"name"`
	Role    route.Role `json:"role"`
	Created time.Time  `json:"created,omitzero"`
	// Fixed marks the administrator whom the server was started with, who cannot be changed through the API.
	Fixed bool `json:"fixed,omitempty"`
}

// Open reads the accounts. If no administrator is stored or given it makes one, and returns the password.
func Open(ctx context.Context, e *engine.Engine, options Options) (a *Accounts, generated string, err error) {
	if options.Username == "" {
		options.Username = DefaultUsername
	}
	if options.TokenLifetime == 0 {
		options.TokenLifetime = DefaultTokenLifetime
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if err := checkName(options.Username); err != nil {
		return nil, "", err
	}
	a = &Accounts{engine: e, options: options, guesses: newGuesses()}
	engine.Answer(e, topicRedeem, func(_ context.Context, code string) (bool, error) { return a.spend(code), nil })
	stored, err := a.read()
	if err != nil {
		return nil, "", fmt.Errorf("read the accounts: %w", err)
	}
	unshared := e.Clustered() && stored.version == 0
	if a.current.Store(stored); stored.SigningKey != "" && a.hasAdmin(stored) && !unshared {
		return a, "", nil
	}
	err = a.change(ctx, func(b *book) error {
		if generated = ""; b.SigningKey == "" {
			b.SigningKey = rand.Text() + rand.Text()
		}
		if !a.hasAdmin(b) {
			generated = rand.Text()
			user := User{Name: options.Username, Role: route.Admin, Created: options.Now()}
			b.Users[user.Name] = storedUser{user, hashPassword(generated, randomPasswordRounds)}
		}
		return nil
	})
	return a, generated, err
}

func (a *Accounts) read() (*book, error) {
	version := a.engine.SharedVersion(storeKey)
	encoded, err := a.engine.Shared(storeKey)
	if err != nil {
		return nil, err
	}
	b, err := decodeBook(encoded)
	b.version = version
	return b, err
}

func decodeBook(encoded []byte) (*book, error) {
	b := &book{Users: map[string]storedUser{}, Keys: map[string]Key{}, LoggedOut: map[string]time.Time{}}
	if encoded == nil {
		return b, nil
	}
	return b, json.Unmarshal(encoded, b)
}

// book reads the accounts again if another node has changed them.
func (a *Accounts) book() *book {
	b := a.current.Load()
	if b.version == a.engine.SharedVersion(storeKey) {
		return b
	}
	newer, err := a.read()
	if err != nil {
		return b
	}
	a.current.Store(newer)
	return newer
}

// change alters a copy of the book, which takes effect once it is durable.
func (a *Accounts) change(ctx context.Context, alter func(*book) error) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	var b *book
	// A caller who hangs up must not leave memory and disk at odds.
	err := a.engine.UpdateShared(context.WithoutCancel(ctx), storeKey, func(encoded []byte) (_ []byte, err error) {
		if b, err = decodeBook(encoded); err != nil {
			return nil, err
		}
		if err := alter(b); err != nil {
			return nil, err
		}
		if !a.hasAdmin(b) {
			return nil, route.Errorf(http.StatusConflict, "that would leave no administrator")
		}
		maps.DeleteFunc(b.LoggedOut, func(_ string, expiry time.Time) bool { return a.options.Now().After(expiry) })
		return json.Marshal(b)
	})
	if err == nil {
		a.current.Store(b)
	}
	return err
}

func (a *Accounts) hasAdmin(b *book) bool {
	for _, user := range b.Users {
		if user.Role == route.Admin {
			return true
		}
	}
	return a.options.Password != ""
}

func (a *Accounts) isFixed(name string) bool {
	return a.options.Password != "" && name == a.options.Username
}

// find returns a user, and a secret that changes with the password.
func (a *Accounts) find(name string) (user User, stamp string, found bool) {
	if a.isFixed(name) {
		return User{Name: name, Role: route.Admin, Fixed: true}, a.options.Password, true
	}
	stored, found := a.book().Users[name]
	return stored.User, stored.Password.Salt, found
}

// Users lists the users by name.
func (a *Accounts) Users() []User {
	users := []User{}
	for name, stored := range a.book().Users {
		if !a.isFixed(name) {
			users = append(users, stored.User)
		}
	}
	if fixed, _, _ := a.find(a.options.Username); fixed.Fixed {
		users = append(users, fixed)
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users
}

var errFixed = &route.Error{Status: http.StatusConflict, Err: errors.New("this user was given when the server was started; to change a stored user of this name, start it with another username")}

// PutUser adds or changes a user. A zero role or an empty password leaves that as it is. A new password ends the
// user's tokens.
func (a *Accounts) PutUser(ctx context.Context, name string, role route.Role, password string) (User, error) {
	if a.isFixed(name) {
		return User{}, errFixed
	}
	if err := checkName(name); err != nil {
		return User{}, err
	}
	var hash passwordHash
	if password != "" {
		if err := checkPassword(password); err != nil {
			return User{}, err
		}
		hash = hashPassword(password, chosenPasswordRounds)
	}
	var user storedUser
	err := a.change(ctx, func(b *book) error {
		var exists bool
		if user, exists = b.Users[name]; !exists {
			if role == 0 || password == "" {
				return route.Errorf(http.StatusBadRequest, "a new user needs a role and a password")
			}
			user.Name, user.Created = name, a.options.Now()
		}
		if role != 0 {
			user.Role = role
		}
		if password != "" {
			user.Password = hash
		}
		b.Users[name] = user
		return nil
	})
	return user.User, err
}

// RemoveUser deletes a user, whose tokens then fail.
func (a *Accounts) RemoveUser(ctx context.Context, name string) error {
	if a.isFixed(name) {
		return errFixed
	}
	return a.change(ctx, func(b *book) error {
		if _, found := b.Users[name]; !found {
			return fmt.Errorf("user %q: %w", name, engine.ErrNotFound)
		}
		delete(b.Users, name)
		return nil
	})
}

// checkName keeps out the colon, so that no user can pass for an API key in the audit trail.
func checkName(name string) error {
	odd := func(r rune) bool { return !unicode.IsPrint(r) || r == '/' || r == ':' }
	if name == "" || len(name) > longestName || name != strings.TrimSpace(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) {
		return route.Errorf(http.StatusBadRequest, "a name has 1 to %d printable characters, with no slash, colon or space around it", longestName)
	}
	return nil
}
