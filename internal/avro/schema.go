// Package avro reads and writes Apache Avro as record batches, by a plan
// compiled once for each schema. Whatever a file claims about its sizes,
// decoding takes time and memory in proportion to the bytes that are there.
package avro

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/jsontree"
	"github.com/millrace/millrace/internal/memo"
)

// Schema is a compiled Avro schema of records.
type Schema struct {
	// Record describes the rows as they are read. Its Text is the Avro schema.
	Record *record.Schema

	root *node
	// source is the schema that this one was made for, field by field.
	source *record.Schema
	// unfitDefault is the fault of a field's default that was ignored.
	unfitDefault error
}

// wire is how a value is laid out.
type wire uint8

const (
	wireNull wire = iota
	wireBoolean
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireBytes
	wireString
	wireFixed
	wireEnum
	wireArray
	wireMap
	wireRecord
	wireUnion
)

// node is one step of the plan, for decoding and encoding alike.
type node struct {
	wire wire
	// held is the kind of the values that need no conversion.
	held record.Kind
	// perSecond is how many units of a time or a timestamp make a second.
	perSecond int64
	size      int     // of a fixed
	children  []*node // fields, branches, or the one element
	// nullBranch is a union's branch for null, and onlyBranch its single other one; each may be -1.
	nullBranch, onlyBranch int
	typ                    record.Type
}

func (n *node) nullable() bool { return n.wire == wireNull || n.wire == wireUnion && n.nullBranch >= 0 }

var parsed memo.Cache[*Schema]

// Parse compiles the JSON text of a record's schema. Like texts share one result.
// Names are not held to Avro's rules, since the schema may describe CSV or JSON.
func Parse(text string) (*Schema, error) { return parsed.Load(text, parse) }

func parse(text string) (*Schema, error) {
	reader := jsontree.Parser{Options: jsontree.Options{Comments: true}}
	tree, err := reader.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the Avro schema is not JSON: %w", err)
	}
	c := compiler{named: map[string]*node{}}
	root, err := c.compile(tree, "")
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	if root.wire != wireRecord {
		return nil, fmt.Errorf("the Avro schema describes %s, not a record", root.typ)
	}
	schema := root.typ.Schema
	schema.Text, schema.Identifier = tree.String(), schema.Name
	return &Schema{Record: schema, root: root, source: schema, unfitDefault: c.unfitDefault}, nil
}

// Validate refuses what Parse lets pass: names that Avro does not allow, and defaults of the wrong type.
func (s *Schema) Validate() error { return errors.Join(s.checkNames(), s.unfitDefault) }

// bitsKey gives the width of a bit string that is stored as bytes. Other readers pass over it.
const bitsKey, mostBits = "millrace.bits", 64

type compiler struct {
	// named holds the records, enums and fixeds declared so far, by full name.
	named        map[string]*node
	unfitDefault error
}

func (c *compiler) compile(v *jsontree.Value, namespace string) (*node, error) {
	switch {
	case v == nil:
		return nil, errors.New("a type is missing")
	case v.Kind == jsontree.String:
		return c.resolve(v.Text, namespace)
	case v.Kind == jsontree.Array:
		return c.compileUnion(v, namespace)
	}
	switch kind := member(v, "type"); kind {
	case "record", "error", "enum", "fixed":
		return c.declare(v, kind, namespace)
	case "array":
		return c.compileContainer(v.Get("items"), namespace, wireArray, record.ArrayOf)
	case "map":
		return c.compileContainer(v.Get("values"), namespace, wireMap, record.MapOf)
	default:
		if n := primitive(kind); n != nil {
			if bits, _ := strconv.Atoi(member(v, bitsKey)); kind == "bytes" && 0 < bits && bits <= mostBits {
				n.typ.Precision = bits
			}
			return n.withLogicalType(v), nil
		}
		return c.compile(v.Get("type"), namespace)
	}
}

func member(v *jsontree.Value, key string) string {
	if found := v.Get(key); found != nil && found.Kind != jsontree.Null {
		return found.Text
	}
	return ""
}

func texts(v *jsontree.Value) (list []string) {
	if v != nil {
		for _, item := range v.Items {
			list = append(list, item.Text)
		}
	}
	return list
}

func primitive(name string) *node {
	at := slices.Index([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
	if at < 0 {
		return nil
	}
	kinds := [...]record.Kind{
		record.KindString, record.KindBoolean, record.KindInt, record.KindLong,
		record.KindFloat, record.KindDouble, record.KindBytes, record.KindString,
	}
	return newNode(wire(at), kinds[at].Type())
}

func newNode(w wire, t record.Type) *node {
	if w == wireNull {
		return &node{typ: t}
	}
	return &node{wire: w, typ: t, held: t.Kind.Held()}
}

func (c *compiler) resolve(name, namespace string) (*node, error) {
	for _, n := range []*node{primitive(name), c.named[namespace+"."+name], c.named[name], c.named["."+name]} {
		if n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("there is no type %q", name)
}

func (c *compiler) compileContainer(v *jsontree.Value, namespace string, w wire, of func(record.Type) record.Type) (*node, error) {
	element, err := c.compile(v, namespace)
	if err != nil {
		return nil, err
	}
	n := newNode(w, of(element.typ))
	n.children, n.typ.NoNulls = []*node{element}, !element.nullable()
	return n, nil
}

func (c *compiler) compileUnion(v *jsontree.Value, namespace string) (*node, error) {
	n := &node{wire: wireUnion, held: record.KindChoice, nullBranch: -1, onlyBranch: -1, typ: record.KindString.Type()}
	var types []record.Type
	for i := range v.Items {
		branch, err := c.compile(&v.Items[i], namespace)
		switch {
		case err != nil:
			return nil, err
		case branch.wire == wireUnion:
			return nil, errors.New("a union cannot hold another union")
		case branch.wire == wireNull:
			n.nullBranch = i
		default:
			types, n.onlyBranch = append(types, branch.typ), i
		}
		n.children = append(n.children, branch)
	}
	if len(types) == 1 {
		n.typ = types[0]
	} else if len(types) > 1 {
		n.typ, n.onlyBranch = record.Type{Kind: record.KindChoice, Choices: types}, -1
	}
	return n, nil
}

func (c *compiler) declare(v *jsontree.Value, kind, namespace string) (*node, error) {
	name := member(v, "name")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	} else if v.Get("namespace") != nil {
		namespace = member(v, "namespace")
	}
	fullName := namespace + "." + name
	if name == "" {
		return nil, fmt.Errorf("a %s has no name", kind)
	} else if c.named[fullName] != nil {
		return nil, fmt.Errorf("the type %q is declared twice", name)
	}
	switch kind {
	case "enum":
		c.named[fullName] = newNode(wireEnum, record.EnumOf(texts(v.Get("symbols"))...))
	case "fixed":
		size, err := strconv.Atoi(member(v, "size"))
		if err != nil || size < 0 {
			return nil, fmt.Errorf("the fixed %q has no valid size", name)
		}
		n := newNode(wireFixed, record.KindBytes.Type())
		n.size = size
		c.named[fullName] = n.withLogicalType(v)
	default:
		n := newNode(wireRecord, record.RecordOf(&record.Schema{Name: name, Namespace: namespace}))
		c.named[fullName] = n
		return n, c.compileFields(n, v.Get("fields"))
	}
	return c.named[fullName], nil
}

func (c *compiler) compileFields(n *node, fields *jsontree.Value) error {
	schema := n.typ.Schema
	if fields == nil || fields.Kind != jsontree.Array {
		return fmt.Errorf("the record %q has no list of fields", schema.Name)
	}
	seen := make(map[string]bool, len(fields.Items))
	for i := range fields.Items {
		v := &fields.Items[i]
		name := member(v, "name")
		if name == "" || seen[name] {
			return fmt.Errorf("field %d of %q needs a name of its own", i+1, schema.Name)
		}
		seen[name] = true
		child, err := c.compile(v.Get("type"), schema.Namespace)
		if err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		field := record.Field{Name: name, Type: child.typ, Nullable: child.nullable(), Aliases: texts(v.Get("aliases"))}
		if original := v.Get(originalNameKey); original != nil {
			field.Name, field.Aliases = original.Text, append(field.Aliases, name)
		}
		if field.Default, err = child.defaultValue(v.Get("default")); err != nil {
			c.unfitDefault = fmt.Errorf("the default of field %q: %w", name, err)
		}
		schema.Fields, n.children = append(schema.Fields, field), append(n.children, child)
	}
	return nil
}
