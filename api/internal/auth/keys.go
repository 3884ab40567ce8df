package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
)

const keyPrefix = "millrace_"

// Key describes an API key. Only the digest of its secret is stored.
type Key struct {
	Name      string     `json:"name"`
	Role      route.Role `json:"role"`
	Created   time.Time  `json:"created"`
	CreatedBy string     `json:"createdBy"`
	Expires   time.Time  `json:"expires,omitzero"`
}

// Keys lists the API keys by name.
func (a *Accounts) Keys() []Key {
	keys := slices.AppendSeq([]Key{}, maps.Values(a.book().Keys))
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// AddKey makes an API key and returns its secret. A zero expiry means never.
func (a *Accounts) AddKey(ctx context.Context, name string, role route.Role, expires time.Time) (key Key, secret string, err error) {
	key = Key{name, role, a.options.Now(), route.Caller(ctx).Name, expires}
	if err := checkName(name); err != nil {
		return key, "", err
	}
	if role == 0 || !expires.IsZero() && expires.Before(key.Created) {
		return key, "", route.Errorf(http.StatusBadRequest, "an API key needs a role, and cannot expire in the past")
	}
	secret = keyPrefix + rand.Text()
	return key, secret, a.change(ctx, func(b *book) error {
		if b.keyNamed(name) != "" {
			return route.Errorf(http.StatusConflict, "there is already an API key named %q", name)
		}
		b.Keys[digest(secret)] = key
		return nil
	})
}

// RemoveKey deletes an API key.
func (a *Accounts) RemoveKey(ctx context.Context, name string) error {
	return a.change(ctx, func(b *book) error {
		sum := b.keyNamed(name)
		if sum == "" {
			return fmt.Errorf("API key %q: %w", name, engine.ErrNotFound)
		}
		delete(b.Keys, sum)
		return nil
	})
}

func (b *book) keyNamed(name string) string {
	for sum, key := range b.Keys {
		if key.Name == name {
			return sum
		}
	}
	return ""
}

func (a *Accounts) keyHolder(secret string) (route.Identity, error) {
	key, found := a.book().Keys[digest(secret)]
	switch {
	case !found:
		return route.Identity{}, refusal("the API key is not known")
	case !key.Expires.IsZero() && a.options.Now().After(key.Expires):
		return route.Identity{}, refusal("the API key has expired")
	}
	return route.Identity{Name: "key:" + key.Name, Role: key.Role}, nil
}
