package engine

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/cluster"
)

// Keys in the cluster's log.
const (
	rosterKey       = "nodes"
	flowKey         = "flow"
	sharedStateKey  = "state/" // component id
	sharedCronKey   = "cron/"  // processor id
	sharedValueKey  = "value/" // see UpdateShared
	sharedReportKey = "run/"   // run id, node id
)

const (
	entryPrefix = "engine/cluster/entry/" // key → its place in the log, then its sealed value
	positionKey = "engine/cluster/position"
)

// mirror is a node's durable copy of the log, with which it can start while NATS is away. Reports on runs are kept
// with their runs instead.
type mirror struct {
	entries  map[string]cluster.Entry
	position uint64 // all up to here has been acted on
}

func (e *Engine) readMirror() (m mirror, err error) {
	m.entries = map[string]cluster.Entry{}
	scanErr := e.repo.Scan(entryPrefix, func(key string, stored []byte) bool {
		entry := cluster.Entry{Key: key, Seq: binary.BigEndian.Uint64(stored)}
		entry.Value, err = e.repo.Unseal(stored[8:])
		m.entries[key] = entry
		return err == nil
	})
	position, getErr := e.readNumber(positionKey)
	m.position = position
	return m, errors.Join(err, scanErr, getErr)
}

func (e *Engine) readNumber(key string) (uint64, error) {
	stored, err := e.repo.Get(key)
	if len(stored) != 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(stored), err
}

func (e *Engine) putNumber(key string, number uint64) {
	e.repo.Put(key, binary.BigEndian.AppendUint64(nil, number))
}

// decode reads an entry that a node has written, and that has passed its cipher's check.
func decode[T any](entry cluster.Entry) (value T) {
	_ = json.Unmarshal(entry.Value, &value) // an absent entry gives the zero value
	return value
}

// encode is for the engine's own types, which have nothing that can fail to encode.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}

func (e *Engine) followLog() {
	c := e.cluster
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.link.Grown():
		case <-ticker.C:
		}
		_ = e.catchUp(c.ctx) // the next tick tries again
	}
}

// catchUp acts on every entry that was in the log when it began.
func (e *Engine) catchUp(ctx context.Context) error {
	c := e.cluster
	for {
		e.lock()
		position := c.position
		e.unlock()
		entry, err := c.link.Next(ctx, position)
		if err != nil || entry.Seq == 0 {
			return err
		}
		e.lock()
		if e.isFromTheFuture(entry) {
			e.unlock()
			return errOlderCopy
		}
		if entry.Seq > c.position {
			e.note(entry)
			c.position = entry.Seq
			e.putNumber(positionKey, c.position)
			c.signal()
		}
		e.unlock()
	}
}

// readUpTo is catchUp that is not misled by a NATS server which has yet to learn that it no longer leads.
func (e *Engine) readUpTo(ctx context.Context, seq uint64) error {
	err := e.catchUp(ctx)
	e.lock()
	defer e.unlock()
	if err == nil && e.cluster.position < seq {
		return cluster.ErrStale
	}
	return err
}

var errOlderCopy = cluster.Refusal{Reason: "its data directory is an older copy, and would repeat work that has been done; " +
	"remove the node by force, and give it an empty one"}

// isFromTheFuture recognizes a report of this node's that its disk does not know of, though each is stored before it is sent.
func (e *Engine) isFromTheFuture(entry cluster.Entry) bool {
	c := e.cluster
	return strings.HasPrefix(entry.Key, sharedReportKey) && strings.HasSuffix(entry.Key, c.id) && decode[runReport](entry).Ties.Version > c.lastReport
}

// note acts on an entry, unless a later one for its key is known.
func (e *Engine) note(entry cluster.Entry) {
	c := e.cluster
	if strings.HasPrefix(entry.Key, sharedReportKey) {
		e.hear(decode[*runReport](entry))
		return
	}
	before := c.entries[entry.Key]
	if entry.Seq <= before.Seq {
		return
	}
	c.entries[entry.Key] = entry
	e.repo.Put(entryPrefix+entry.Key, append(binary.BigEndian.AppendUint64(nil, entry.Seq), e.repo.Seal(entry.Value)...))
	if entry.Key == rosterKey {
		e.adoptRoster(decode[[]Member](entry))
	} else if id, isState := strings.CutPrefix(entry.Key, sharedStateKey); isState {
		e.mirrorState(id, before, entry)
	} else if key, isValue := strings.CutPrefix(entry.Key, sharedValueKey); isValue {
		e.repo.Put(key, e.repo.Seal(entry.Value))
	}
	c.signal()
}

// learn is note for an entry that was read out of turn. The roster must wait for its turn: a node that seemed to have
// been removed before its last reports would fail their runs.
func (e *Engine) learn(entry cluster.Entry) {
	if entry.Key == rosterKey {
		return
	}
	e.lock()
	defer e.unlock()
	e.note(entry)
}

// swap stores a value on top of the entry at base, and acts on it.
func (e *Engine) swap(ctx context.Context, key string, value []byte, base uint64) (uint64, error) {
	seq, err := e.cluster.link.Swap(ctx, key, value, base)
	if err == nil {
		e.learn(cluster.Entry{Key: key, Value: value, Seq: seq})
	}
	return seq, err
}

// update has change make a key's next value from its latest, again if another node was quicker. No value leaves it as it is.
func (e *Engine) update(ctx context.Context, key string, change func(cluster.Entry) ([]byte, error)) (seq uint64, err error) {
	for err = cluster.ErrStale; errors.Is(err, cluster.ErrStale); {
		latest, getErr := e.cluster.link.Get(ctx, key)
		if getErr != nil {
			return 0, getErr
		}
		e.learn(latest)
		value, changeErr := change(latest)
		if value == nil || changeErr != nil {
			return latest.Seq, changeErr
		}
		seq, err = e.swap(ctx, key, value, latest.Seq)
	}
	return seq, err
}

// rebuildLog numbers the new log above the old, so that the other nodes read all of it.
func (e *Engine) rebuildLog(ctx context.Context, identity []byte) error {
	const unseen = 1 << 32
	c := e.cluster
	e.lock()
	entries, first := maps.Clone(c.entries), c.position+unseen
	e.unlock()
	return c.link.Found(ctx, identity, first, entries)
}

// Shared returns a value from UpdateShared, or nil.
func (e *Engine) Shared(key string) ([]byte, error) {
	if c := e.cluster; c != nil {
		e.lock()
		entry := c.entries[sharedValueKey+key]
		e.unlock()
		if entry.Seq != 0 {
			return entry.Value, nil
		}
	}
	sealed, err := e.repo.Get(key)
	if err != nil || sealed == nil {
		return nil, err
	}
	return e.repo.Unseal(sealed)
}

// SharedVersion changes when another node has changed a value.
func (e *Engine) SharedVersion(key string) uint64 {
	if e.cluster == nil {
		return 0
	}
	e.lock()
	defer e.unlock()
	return e.cluster.entries[sharedValueKey+key].Seq
}

// UpdateShared durably replaces a secret value that holds on every node. Change may be called more than once.
func (e *Engine) UpdateShared(ctx context.Context, key string, change func(value []byte) ([]byte, error)) error {
	next := func(cluster.Entry) ([]byte, error) {
		value, err := e.Shared(key)
		if err != nil {
			return nil, err
		}
		return change(value)
	}
	if e.cluster == nil {
		value, err := next(cluster.Entry{})
		if err != nil {
			return err
		}
		return e.Store(ctx, map[string][]byte{key: e.repo.Seal(value)})
	}
	seq, err := e.update(ctx, sharedValueKey+key, next)
	if errors.Is(err, cluster.ErrTooLarge) {
		return fmt.Errorf("%s: %w", key, err)
	} else if err != nil {
		return err
	}
	e.spread(ctx, seq)
	return e.Store(ctx, nil)
}
