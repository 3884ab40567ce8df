// Package jsonschema checks JSON against a JSON Schema, of draft 4 to 2020-12. Numbers are compared exactly, and a
// schema can refer only to parts of itself, so that checking never reaches the network.
package jsonschema

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/jsontree"
)

type value = jsontree.Value

// Draft is a version of the specification.
type Draft uint8

// The drafts, oldest first.
const (
	Draft4 Draft = iota
	Draft6
	Draft7
	Draft2019
	Draft2020
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root *node
	size int
	// tracks says that some keyword needs to know which members and elements the others have looked at.
	tracks bool
}

// A resource is a part of the schema with an address of its own.
type resource struct {
	base    *url.URL
	root    *value
	anchors map[string]*value
	// dynamic has the targets of $dynamicRef by name, and that of $recursiveRef under "".
	dynamic map[string]*node
}

type node struct {
	resource *resource
	checks   []check
}

type compiler struct {
	draft     Draft
	resources map[string]*resource
	homes     map[*value]*resource
	nodes     map[*value]*node
	pending   []*value
	tracks    bool
	err       error
}

// Compile reads a schema. The draft applies unless the schema names its own. The error wraps
// [errors.ErrUnsupported] for a schema that is right but needs what this package lacks.
func Compile(text string, draft Draft) (*Schema, error) {
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	c := &compiler{draft: draft, resources: map[string]*resource{}, homes: map[*value]*resource{}, nodes: map[*value]*node{}}
	if named := member(root, "$schema"); named != nil {
		c.useDraft(named.Text)
	}
	c.index(root, c.newResource(&url.URL{Scheme: "schema", Path: "/"}, root))
	schema := &Schema{root: c.node(root, nil)}
	for len(c.pending) > 0 && c.err == nil {
		next := c.pending[0]
		c.pending = c.pending[1:]
		c.compile(next)
	}
	if schema.tracks, schema.size = c.tracks, len(c.nodes); c.err != nil {
		return nil, c.err
	}
	return schema, nil
}

func (c *compiler) failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *compiler) useDraft(address string) {
	for draft, name := range []string{"draft-04", "draft-06", "draft-07", "draft/2019-09", "draft/2020-12"} {
		if strings.HasSuffix(strings.TrimSuffix(address, "#"), "://json-schema.org/"+name+"/schema") {
			c.draft = Draft(draft)
			return
		}
	}
	c.failf("the $schema %q: %w", address, errors.ErrUnsupported)
}

func member(v *value, key string) *value {
	if v.Kind != jsontree.Object {
		return nil
	}
	return v.Get(key)
}

func (c *compiler) newResource(base *url.URL, root *value) *resource {
	made := &resource{base: base, root: root, anchors: map[string]*value{}, dynamic: map[string]*node{}}
	c.resources[base.String()] = made
	return made
}

// locate resolves a reference, and parts it from its fragment.
func (c *compiler) locate(from *resource, reference string) (address *url.URL, fragment string) {
	reference, fragment, _ = strings.Cut(reference, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	address, err := from.base.Parse(reference)
	if err != nil {
		c.failf("%q is not a URI", reference)
	}
	if err != nil || reference == "" {
		return from.base, fragment
	}
	return address, fragment
}

// hidesSiblings reports a $ref of the older drafts, beside which other keywords mean nothing.
func (c *compiler) hidesSiblings(v *value) bool {
	return c.draft < Draft2019 && member(v, "$ref") != nil
}

// index finds the addresses and anchors in a schema and in those that it holds.
func (c *compiler) index(v *value, home *resource) {
	idKey := "$id"
	if c.draft == Draft4 {
		idKey = "id"
	}
	if id := member(v, idKey); id != nil && !c.hidesSiblings(v) {
		address, anchor := c.locate(home, id.Text)
		if address.String() != home.base.String() {
			home = c.newResource(address, v)
		}
		home.anchors[anchor] = v
	}
	if c.homes[v] = home; v.Kind != jsontree.Object {
		return
	}
	for i := range v.Items {
		switch part := &v.Items[i]; part.Key {
		case "$anchor":
			home.anchors[part.Text] = v
		case "$dynamicAnchor":
			home.anchors[part.Text], home.dynamic[part.Text] = v, c.node(v, home)
		case "$recursiveAnchor":
			if part.IsTrue() && v == home.root {
				home.dynamic[""] = c.node(v, home)
			}
		case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas",
			"allOf", "anyOf", "oneOf", "prefixItems":
			c.indexEach(part, home)
		case "items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"contains", "propertyNames", "not", "if", "then", "else", "contentSchema":
			if part.Kind == jsontree.Array {
				c.indexEach(part, home)
			} else {
				c.index(part, home)
			}
		}
	}
}

func (c *compiler) indexEach(v *value, home *resource) {
	for i := range v.Items {
		c.index(&v.Items[i], home)
	}
}

// node promises the compiled form of a schema, which may lie ahead or around the keyword in hand.
func (c *compiler) node(v *value, near *resource) *node {
	if c.homes[v] == nil {
		c.index(v, near)
	}
	if c.nodes[v] == nil {
		c.nodes[v], c.pending = &node{resource: c.homes[v]}, append(c.pending, v)
	}
	return c.nodes[v]
}

func (c *compiler) resolve(from *resource, reference string) (target *node, fragment string) {
	address, fragment := c.locate(from, reference)
	home := c.resources[address.String()]
	if home == nil {
		c.failf("a reference to another document, %q: %w; put that schema under $defs", reference, errors.ErrUnsupported)
		return nil, ""
	}
	found := home.anchors[fragment]
	if fragment == "" || fragment[0] == '/' {
		found = follow(home.root, fragment)
	}
	if found == nil {
		c.failf("the reference %q leads nowhere", reference)
		return nil, ""
	}
	return c.node(found, home), fragment
}

// follow returns what a JSON Pointer names, or nil.
func follow(v *value, pointer string) *value {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if at, err := strconv.Atoi(step); v.Kind == jsontree.Array && err == nil && at >= 0 && at < len(v.Items) {
			v = &v.Items[at]
		} else if v = member(v, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")); v == nil {
			return nil
		}
	}
	return v
}

func (c *compiler) compile(v *value) {
	n := c.nodes[v]
	if v.Kind == jsontree.Bool {
		if !v.IsTrue() {
			n.checks = []check{assert(anyKind, "is not allowed", func(*value) bool { return false })}
		}
		return
	} else if v.Kind != jsontree.Object {
		c.failf("%.40s is not a schema", v.String())
		return
	}
	var last []check
	for i := range v.Items {
		k := keyword{compiler: c, home: n.resource, schema: v, value: &v.Items[i]}
		if c.hidesSiblings(v) && k.Key != "$ref" {
			continue
		}
		switch made := k.check(); {
		case made == nil:
		case strings.HasPrefix(k.Key, "unevaluated"):
			last, c.tracks = append(last, made), true
		default:
			n.checks = append(n.checks, made)
		}
	}
	n.checks = append(n.checks, last...)
}
