package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
)

var (
	notFound       = flowfile.Relationship{Name: "not-found"}
	errSeveralKeys = errors.New("several keys need Put Cache Value In Attribute, since the content holds one value")
)

type fetch struct {
	keys, attribute flowfile.Value[string]
	cache           Client
	longest         int
	charset         *charset.Charset
}

// FetchDistributedMapCache reads entries of a cache.
var FetchDistributedMapCache = flowfile.Define(flowfile.Spec[fetch]{
	Type:        "org.apache.nifi.processors.standard.FetchDistributedMapCache",
	Doc:         "Reads a value from a map cache into the content, or one or more values into attributes.",
	Tags:        []string{"cache", "map", "fetch", "distributed"},
	Differences: []string{"A value that is cut to the maximum length raises a warning.", "When one of several keys is missing, the others are still set."},
	Properties: func(c *fetch) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Expression(&c.keys, "Cache Entry Identifier").Default("${hash.value}").Required().Doc("The key, or several with commas between them."),
			serviceProperty(&c.cache),
			flowfile.Expression(&c.attribute, "Put Cache Value In Attribute").Doc("The attribute to set, in place of the content. With several keys, a dot and the key follow this name."),
			flowfile.Int(&c.longest, "Max Length To Put In Attribute", 1).Default("256").Doc("A longer value is cut to this many characters."),
			flowfile.Parsed(&c.charset, "Character Set", charset.Lookup).Default("UTF-8").Doc("The encoding of a value that goes into an attribute."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("Every key was found."), notFound.Doc("A key is not in the cache."), flowfile.Failure.Doc("A key is empty, or there are several for the content."),
	},
	Prepare: func(c *fetch, setup *flowfile.Setup) error {
		setup.Batched(isRemote(c.cache))
		if keys, constant := c.keys.Constant(); constant && strings.Contains(keys, ",") && !c.attribute.IsSet() {
			return errSeveralKeys
		}
		return nil
	},
	Each: func(ctx context.Context, c *fetch, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		r, err := c.request(f)
		if err != nil {
			return failLater(tx, f, err), nil
		}
		entries, err := Read(ctx, tx, c.cache, r.keys...)
		return c.answer(tx, r, entries), err
	},
	Batch: fetchRemotely,
})

// A request is the keys that a FlowFile wants, each with its attribute, or with none for the content.
type request struct {
	file             flowfile.File
	keys, attributes []string
}

func fetchRemotely(ctx context.Context, c *fetch, tx flowfile.Tx) error {
	// The sizes of the values are not known ahead, so a batch grows beyond this only while it is quick.
	const worthARoundTrip = 64
	limit := tx.Quota()
	if !tx.Paced() {
		limit = max(limit, min(worthARoundTrip, tx.Room(flowfile.Success.Name)))
	}
	var requests []request
	var keys []string
	for _, f := range tx.Take(limit) {
		if r, err := c.request(f); err != nil {
			tx.Send(f, failLater(tx, f, err))
		} else {
			requests, keys = append(requests, r), append(keys, r.keys...)
		}
	}
	entries, err := Read(ctx, tx, c.cache, keys...)
	if err != nil {
		return outage(tx, err)
	}
	for _, r := range requests {
		tx.Send(r.file, c.answer(tx, r, entries[:len(r.keys)]))
		entries = entries[len(r.keys):]
	}
	return nil
}

func (c *fetch) request(f flowfile.File) (request, error) {
	list, listErr := keyFor(&c.keys, f)
	attribute, attributeErr := c.attribute.For(f)
	if err := errors.Join(listErr, attributeErr); err != nil {
		return request{}, err
	}
	r := request{file: f, keys: strings.FieldsFunc(list, func(r rune) bool { return r == ',' })}
	if len(r.keys) <= 1 {
		return request{f, []string{list}, []string{attribute}}, nil
	} else if attribute == "" {
		return r, errSeveralKeys
	}
	for i, key := range r.keys {
		if r.keys[i] = strings.TrimSpace(key); r.keys[i] == "" {
			return r, fmt.Errorf("one of the keys %q is empty", list)
		}
		r.attributes = append(r.attributes, attribute+"."+r.keys[i])
	}
	return r, nil
}

func (c *fetch) answer(tx flowfile.Tx, r request, entries []Entry) flowfile.Route {
	route := flowfile.Success.Route()
	for i, entry := range entries {
		if name := r.attributes[i]; entry.Fault != nil {
			return failLater(tx, r.file, entry.Fault)
		} else if entry.Value == "" {
			route = notFound.Route()
		} else if name == "" {
			r.file.SetBytes([]byte(entry.Value))
		} else if err := c.setAttribute(tx, r.file, name, entry.Value); err != nil {
			return failLater(tx, r.file, err)
		}
	}
	return route
}

func (c *fetch) setAttribute(tx flowfile.Tx, f flowfile.File, name, value string) error {
	decoded, err := c.charset.Decode([]byte(value))
	if err != nil {
		return err
	}
	text, length := string(decoded), 0
	for at, r := range text {
		if length += utf16.RuneLen(r); length > c.longest {
			tx.Log().Warn("a value was cut to the Max Length To Put In Attribute", "attribute", name, "maximum", c.longest)
			text = text[:at]
			break
		}
	}
	f.Set(name, text)
	return nil
}
