package cache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/messaging"
)

const (
	descriptionAttribute = "original.flowfile.description"
	// An entry is the time of first sight in this many bytes, and then the description.
	timeBytes = 8
)

var (
	duplicate    = flowfile.Relationship{Name: "duplicate"}
	nonDuplicate = flowfile.Relationship{Name: "non-duplicate"}
)

type detectDuplicate struct {
	key, description flowfile.Value[string]
	maxAge           time.Duration
	ages, remember   bool
	cache            Client
}

// DetectDuplicate tells first sightings from repeats.
var DetectDuplicate = flowfile.Define(flowfile.Spec[detectDuplicate]{
	Type:        "org.apache.nifi.processors.standard.DetectDuplicate",
	Doc:         "Routes a FlowFile by whether its key has been seen before. It remembers as many keys as the cache holds.",
	Tags:        []string{"duplicate", "dedupe", "cache"},
	Differences: []string{"After a crash no FlowFile is taken for a duplicate of itself."},
	Writes:      map[string]string{descriptionAttribute: "On a duplicate, the description of the first FlowFile with its key."},
	Properties: func(c *detectDuplicate) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Expression(&c.key, "Cache Entry Identifier").Default("${hash.value}").Required().Doc("The key that makes two FlowFiles the same."),
			flowfile.Expression(&c.description, "FlowFile Description").Doc("Text that is kept with a new key, and given to its duplicates."),
			flowfile.Duration(&c.maxAge, "Age Off Duration").IsSet(&c.ages).Doc("How long after its first sighting a key counts as new again."),
			serviceProperty(&c.cache),
			flowfile.Bool(&c.remember, "Cache The Entry Identifier").Default("true").Doc("Whether to store new keys. With false it only checks."),
		}
	},
	Relationships: []flowfile.Relationship{
		duplicate.Doc("The key is in the cache."), nonDuplicate.Doc("The key is new."), flowfile.Failure.Doc("The key is empty."),
	},
	Prepare: func(c *detectDuplicate, setup *flowfile.Setup) error {
		setup.Batched(isRemote(c.cache))
		return nil
	},
	Each: func(_ context.Context, c *detectDuplicate, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		u := c.sighting(tx, f)
		if u.fault == nil {
			u.applyTo(c.cache.(Service).In(tx))
		}
		return routeSighting(tx, &u), nil
	},
	Batch: detectRemotely,
})

// seenMark begins the outcome for a duplicate, and the first sighting's description follows. A new key's outcome is empty.
const seenMark = "seen "

func detectRemotely(ctx context.Context, c *detectDuplicate, tx flowfile.Tx) error {
	var updates []*update
	for _, f := range messaging.TakeFor(tx, nonDuplicate.Name) {
		if u := c.sighting(tx, f); u.fault != nil {
			tx.Send(f, routeSighting(tx, &u))
		} else {
			updates = append(updates, &u)
		}
	}
	if err := apply(ctx, tx, c.cache, updates); err != nil {
		return err
	}
	for _, u := range updates {
		tx.Send(u.file, routeSighting(tx, u))
	}
	return nil
}

func (c *detectDuplicate) sighting(tx flowfile.Tx, f flowfile.File) update {
	key, keyErr := keyFor(&c.key, f)
	description, descriptionErr := c.description.For(f)
	return update{file: f, key: key, fault: errors.Join(keyErr, descriptionErr), decide: func(first Entry) (string, *Entry, error) {
		return c.decide(first, key, description, tx.Now())
	}}
}

func routeSighting(tx flowfile.Tx, u *update) flowfile.Route {
	if u.fault != nil {
		return failLater(tx, u.file, u.fault)
	}
	if description, seen := strings.CutPrefix(u.outcome, seenMark); seen {
		u.file.Set(descriptionAttribute, description)
		tx.Count("Duplicates Detected", 1)
		return duplicate.Route()
	}
	tx.Count("Non-Duplicate Files Processed", 1)
	return nonDuplicate.Route()
}

func (c *detectDuplicate) decide(first Entry, key, description string, now time.Time) (outcome string, next *Entry, fault error) {
	if first.Found {
		if len(first.Value) < timeBytes {
			return "", nil, fmt.Errorf("the cache entry %q was not made by DetectDuplicate", key)
		}
		if seen := time.UnixMilli(int64(binary.BigEndian.Uint64([]byte(first.Value[:timeBytes])))); !c.ages || now.Sub(seen) < c.maxAge {
			return seenMark + first.Value[timeBytes:], nil, nil
		}
		next = &Entry{}
	}
	if c.remember {
		next = &Entry{Value: string(binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli()))) + description, Found: true}
	}
	return "", next, nil
}
