package cache

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/messaging"
)

// PutDistributedMapCache stores content in a cache.
var PutDistributedMapCache = flowfile.Define(flowfile.Spec[put]{
	Type:   "org.apache.nifi.processors.standard.PutDistributedMapCache",
	Doc:    "Stores a FlowFile's content in a map cache, under a key worked out from its attributes.",
	Tags:   []string{"cache", "map", "put", "distributed"},
	Writes: map[string]string{"cached": "Whether the content was stored: true or false."},
	Properties: func(c *put) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Expression(&c.key, "Cache Entry Identifier").Required().Doc("The key."),
			serviceProperty(&c.cache),
			flowfile.Choice(&c.replace, "Cache Update Strategy",
				flowfile.Opt("replace", true).Display("Replace if present"),
				flowfile.Opt("keeporiginal", false).Display("Keep original"),
			).Alias("Cache update strategy").Default("replace").Required().Doc("What to do when the key is already there."),
			flowfile.DataSize(&c.largest, "Max Cache Entry Size").Alias("Max cache entry size", "Max Cache Size").Default("1 MB").Doc("Larger content fails."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The content was stored."),
		flowfile.Failure.Doc("The key or the content is empty, the content is too large, or the original was kept."),
	},
	Prepare: func(c *put, setup *flowfile.Setup) error {
		setup.Batched(isRemote(c.cache))
		return nil
	},
	Each:  putLocally,
	Batch: putRemotely,
})

type put struct {
	key     flowfile.Value[string]
	cache   Client
	replace bool
	largest int64
}

const keptOutcome = "kept"

func putLocally(_ context.Context, c *put, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
	key, err := c.keyOf(f)
	if err != nil {
		return flowfile.Failure.Because(err.Error()), nil
	}
	content, err := f.Bytes()
	if err != nil {
		return flowfile.Handled, err
	}
	u, value := update{file: f, key: key}, string(content)
	if local := c.cache.(Service).In(tx); c.replace {
		local.Put(key, value)
	} else {
		u.decide = keepOriginal(value)
		u.applyTo(local)
	}
	return c.route(tx, &u, value), nil
}

func keepOriginal(value string) func(Entry) (string, *Entry, error) {
	return func(current Entry) (string, *Entry, error) {
		if current.Found {
			return keptOutcome, nil, nil
		}
		return "", &Entry{Value: value, Found: true}, nil
	}
}

func putRemotely(ctx context.Context, c *put, tx flowfile.Tx) error {
	var updates []*update
	var changes []Change
	for _, f := range messaging.Take(tx) {
		key, err := c.keyOf(f)
		if err != nil {
			tx.Send(f, flowfile.Failure.Because(err.Error()))
			continue
		}
		content, err := f.Bytes()
		if err != nil {
			return err
		}
		value := string(content)
		changes = append(changes, Change{Key: key, Next: Entry{Value: value, Found: true}})
		updates = append(updates, &update{file: f, key: key, decide: keepOriginal(value)})
	}
	if err := c.store(ctx, tx, updates, changes); err != nil {
		return err
	}
	for i, u := range updates {
		tx.Send(u.file, c.route(tx, u, changes[i].Next.Value))
	}
	return nil
}

// store spares a remote cache the reading and the receipts where a repeat does no harm.
func (c *put) store(ctx context.Context, tx flowfile.Tx, updates []*update, changes []Change) error {
	if !c.replace {
		return apply(ctx, tx, c.cache, updates)
	}
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	_, err := c.cache.(Remote).Write(ctx, changes)
	return outage(tx, err)
}

func (c *put) route(tx flowfile.Tx, u *update, value string) flowfile.Route {
	if u.outcome == keptOutcome {
		u.fault = fmt.Errorf("the cache already has the key %q", u.key)
	}
	if u.file.Set("cached", strconv.FormatBool(u.fault == nil)); u.fault != nil {
		return flowfile.Failure.Because(u.fault.Error())
	}
	if strings.Contains(value, `"counts"`) { // it may be a signal
		tx.Wake(topicOf(tx, c.cache, u.key))
	}
	return flowfile.Success.Route()
}

func (c *put) keyOf(f flowfile.File) (string, error) {
	key, err := c.key.For(f)
	switch {
	case err != nil:
		return "", err
	case key == "":
		return "", errors.New("the Cache Entry Identifier is empty for this FlowFile")
	case f.Size() == 0:
		return "", errors.New("the content is empty")
	case f.Size() > min(c.largest, flowfile.MaxBytes):
		return "", fmt.Errorf("the content has %d bytes, and the Max Cache Entry Size is %d", f.Size(), min(c.largest, flowfile.MaxBytes))
	}
	return key, nil
}
