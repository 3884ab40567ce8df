package cache

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/millrace/millrace/flowfile"
)

// An update is one FlowFile's use of one key, in a cache of either kind.
type update struct {
	file flowfile.File
	key  string
	// decide may be asked more than once, and touches nothing. It returns an outcome, and the new entry or nil.
	decide func(current Entry) (outcome string, next *Entry, fault error)

	outcome string
	fault   error
}

// outage keeps the inputs in order, and rests the processor, when a remote cache is at fault.
func outage(tx flowfile.Tx, err error) error {
	if err != nil {
		tx.Yield()
	}
	return err
}

// Read returns the entries of keys in a cache of either kind.
func Read(ctx context.Context, tx flowfile.Tx, client Client, keys ...string) ([]Entry, error) {
	if remote, ok := client.(Remote); ok {
		places := make([]Place, len(keys))
		for i, key := range keys {
			places[i].Key = key
		}
		return remote.Read(ctx, places)
	}
	local, entries := client.(Service).In(tx), make([]Entry, len(keys))
	for i, key := range keys {
		entries[i].Value, entries[i].Found = local.Get(key)
	}
	return entries, nil
}

// apply carries out updates in order, each exactly once.
func apply(ctx context.Context, tx flowfile.Tx, client Client, updates []*update) error {
	if len(updates) == 0 {
		return nil
	} else if remote, ok := client.(Remote); ok {
		return outage(tx, applyRemotely(ctx, tx, remote, updates))
	}
	local := client.(Service).In(tx)
	for _, u := range updates {
		u.applyTo(local)
	}
	return nil
}

func (u *update) applyTo(local Map) {
	value, found := local.Get(u.key)
	var next *Entry
	if u.outcome, next, u.fault = u.decide(Entry{Value: value, Found: found}); next != nil && next.Found {
		local.Put(u.key, next.Value)
	} else if next != nil {
		local.Remove(u.key)
	}
}

// receipt names one stay of a FlowFile in one queue, so a loop that brings it back counts anew.
func (u *update) receipt() Place {
	return Place{u.key, u.file.UUID() + ":" + strconv.FormatInt(u.file.QueuedAt().UnixMilli(), 10)}
}

func applyRemotely(ctx context.Context, tx flowfile.Tx, remote Remote, updates []*update) error {
	if err := tx.Sync(ctx); err != nil { // which makes the receipts' names last
		return err
	}
	x := exchange{remote: remote}
	const attempts = 100
	for range attempts {
		var err error
		if updates, err = x.attempt(ctx, updates); err != nil {
			return err
		} else if len(updates) > 0 {
			continue
		}
		if len(x.receipts) > 0 {
			tx.AfterDurable(func(err error) {
				if err == nil {
					remote.Forget(x.receipts)
				}
			})
		}
		return nil
	}
	return errors.New("others keep changing the cache entry " + strconv.Quote(updates[0].key))
}

// An exchange applies a transaction's updates to a remote cache, and notes the receipts that it leaves there.
type exchange struct {
	remote   Remote
	receipts []Place
}

// attempt returns the updates of the keys that someone else changed between its reading and its writing.
func (x *exchange) attempt(ctx context.Context, updates []*update) (overtaken []*update, err error) {
	// An entry is read before the receipts: a write that timed out and lands late then shows in one or the other.
	var places []Place
	at := map[string]int{}
	for _, u := range updates {
		if _, known := at[u.key]; !known {
			at[u.key], places = len(places), append(places, Place{Key: u.key})
		}
	}
	for _, u := range updates {
		places = append(places, u.receipt())
	}
	entries, err := x.remote.Read(ctx, places)
	if err != nil {
		return nil, err
	}
	changes := make([]Change, len(at))
	for key, i := range at {
		changes[i] = Change{Key: key, Expected: &entries[i], Next: entries[i]}
	}
	for i, u := range updates {
		change, receipt := &changes[at[u.key]], places[len(at)+i]
		var next *Entry
		if kept := entries[len(at)+i]; kept.Found {
			u.outcome, u.fault, x.receipts = kept.Value, nil, append(x.receipts, receipt)
		} else if u.fault = change.Next.Fault; u.fault == nil {
			u.outcome, next, u.fault = u.decide(change.Next)
		}
		if next != nil {
			if change.Receipts == nil {
				change.Receipts = map[string]string{}
			}
			change.Next, change.Receipts[receipt.Receipt], x.receipts = *next, u.outcome, append(x.receipts, receipt)
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Receipts == nil })
	made, err := x.remote.Write(ctx, changes)
	if err != nil {
		return nil, err
	}
	lost := map[string]bool{}
	for i, change := range changes {
		lost[change.Key] = !made[i]
	}
	return slices.DeleteFunc(slices.Clone(updates), func(u *update) bool { return !lost[u.key] }), nil
}
