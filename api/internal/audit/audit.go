// Package audit keeps the trail of who asked for what.
package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
)

const (
	prefix   = "server/audit/"
	mostKept = 100_000
)

// Entry is one request that changed something or tried to, read content, or logged in.
type Entry struct {
	Number  uint64    `json:"number"`
	Time    time.Time `json:"time"`
	Who     string    `json:"who"`
	Address string    `json:"address"`
	Method  string    `json:"method"`
	Path    string    `json:"path"`
	Status  int       `json:"status"`
	// Component is the name of the one that the path names.
	Component string `json:"component,omitempty"`
	Summary   string `json:"summary,omitempty"`
	// Revision is the version of the flow that the request made.
	Revision uint64 `json:"revision,omitempty"`
	// Node is the name of the cluster's node that took the request.
	Node string `json:"node,omitempty"`
}

// Trail is the latest entries of one data directory.
type Trail struct {
	engine *engine.Engine
	last   uint64 // guarded by the repository's lock
	pages  gather.Survey[pageRequest, []Entry]
}

type pageRequest struct {
	Before uint64
	Limit  int
}

// Open finds the end of the trail.
func Open(cluster *gather.Cluster) (*Trail, error) {
	e := cluster.Engine()
	t := &Trail{engine: e}
	t.pages = gather.NewSurvey(cluster, "audit", gather.Search, t.listHere)
	return t, e.Repository().ScanBackward(prefix, func(key string, _ []byte) bool {
		t.last, _ = strconv.ParseUint(key, 16, 64) // only key writes them
		return false
	})
}

func key(number uint64) string { return fmt.Sprintf("%s%016x", prefix, number) }

// Add appends an entry, which becomes durable with the next cut.
func (t *Trail) Add(entry Entry) {
	repo := t.engine.Repository()
	repo.Lock()
	defer repo.Unlock()
	t.last++
	entry.Number, entry.Time = t.last, time.Now()
	encoded, _ := json.Marshal(entry) // it has nothing that can fail to encode
	if repo.Put(key(t.last), encoded); t.last > mostKept {
		repo.Delete(key(t.last - mostKept))
	}
}

// List returns up to limit entries, newest first. Before, if not zero, is the number at which an earlier page ended.
func (t *Trail) List(ctx context.Context, before uint64, limit int) ([]Entry, error) {
	parts, err := t.pages.All(ctx, pageRequest{before, limit}).Answered(ctx)
	entries := []Entry{}
	for _, part := range parts {
		for _, entry := range part.Result {
			entry.Node = part.Node.Name
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(b.Number, a.Number) })
	return entries[:min(len(entries), limit)], err
}

// listHere numbers a cluster's entries by their time, so that the nodes' trails merge into one.
func (t *Trail) listHere(ctx context.Context, page pageRequest) ([]Entry, error) {
	if err := t.engine.Store(ctx, nil); err != nil { // a scan sees only what is durable
		return nil, err
	}
	var entries []Entry
	var damage error
	bound, byTime := key(page.Before)[len(prefix):], t.engine.Clustered()
	err := t.engine.Repository().ScanBackward(prefix, func(key string, value []byte) bool {
		if page.Before != 0 && !byTime && key >= bound {
			return true
		}
		var entry Entry
		if damage = json.Unmarshal(value, &entry); byTime {
			entry.Number = uint64(entry.Time.UnixMicro())
		}
		if page.Before == 0 || entry.Number < page.Before {
			entries = append(entries, entry)
		}
		return len(entries) < page.Limit && damage == nil
	})
	return entries, errors.Join(err, damage)
}

type entryKey struct{}

// With lets a request's handler add to its entry.
func With(ctx context.Context, entry *Entry) context.Context {
	return context.WithValue(ctx, entryKey{}, entry)
}

// Of returns the entry of the request under way.
func Of(ctx context.Context) *Entry {
	if entry, found := ctx.Value(entryKey{}).(*Entry); found {
		return entry
	}
	return new(Entry)
}
