package jsonschema

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/jsontree"
)

const (
	// MaxFaults is the most that Validate reports.
	MaxFaults = 20
	maxDepth  = 10 * jsontree.MaxDepth
	// spareSteps is how many subschemas any document may be put to, before its size is considered.
	spareSteps = 1 << 22
)

// A check is one keyword. It notes in seen, unless that is nil, the members or elements of v that it has looked at.
type check func(e *evaluation, v *value, seen []bool) bool

type step struct {
	container *value
	at        int
}

type evaluation struct {
	ctx    context.Context
	tracks bool
	// explains is off until the document is known to be invalid, and inside alternatives.
	explains     bool
	faults       []string
	path         []step
	scope        []*resource
	depth, count int
	// allowance gives the most steps, once they are over spareSteps.
	allowance func() int
	err       error
}

// Validate returns what is wrong with a document, each with its place, such as "$.lines[2].price: must be at least 0".
// The error means that there is no verdict.
func (s *Schema) Validate(ctx context.Context, document *jsontree.Value) (faults []string, err error) {
	e := s.evaluation(ctx, document)
	if !e.apply(s.root, document, nil) && e.err == nil {
		e.explains = true
		e.apply(s.root, document, nil)
	}
	return e.faults, e.err
}

// evaluation allows several times the work of putting every value to every subschema. Only alternatives that go over
// the same values again at each level need more, and their work grows exponentially.
func (s *Schema) evaluation(ctx context.Context, document *value) *evaluation {
	most := 0
	return &evaluation{ctx: ctx, tracks: s.tracks, allowance: func() int {
		if most == 0 {
			most = 8 * s.size * countValues(document)
		}
		return most
	}}
}

func countValues(v *value) int {
	count := 1
	for i := range v.Items {
		count += countValues(&v.Items[i])
	}
	return count
}

// finds leaves the evaluation without a verdict if the search runs out of time.
func (e *evaluation) finds(pattern *javaregex.Regexp, text string) (found bool) {
	if e.err == nil {
		found, e.err = pattern.Find(text)
	}
	return found
}

func (e *evaluation) goesOn() bool { return e.explains && len(e.faults) < MaxFaults }

func (e *evaluation) fault(reason string) bool {
	if e.goesOn() {
		place := "$"
		for _, s := range e.path {
			if s.container.Kind == jsontree.Object {
				place += fmt.Sprintf(".%.100s", s.container.Items[s.at].Key)
			} else {
				place += "[" + strconv.Itoa(s.at) + "]"
			}
		}
		e.faults = append(e.faults, place+": "+reason)
	}
	return false
}

// all is true if test is for each index. It stops at the first failure unless it is to explain them.
func (e *evaluation) all(count int, test func(i int) bool) bool {
	ok := true
	for i := 0; i < count && (ok || e.goesOn()); i++ {
		ok = test(i) && ok
	}
	return ok
}

func (e *evaluation) apply(n *node, v *value, seen []bool) bool {
	if e.count++; e.depth > maxDepth {
		e.err = errors.New("the schema refers to itself without end")
	} else if e.count%4096 == 0 && e.err == nil {
		if e.err = e.ctx.Err(); e.count > spareSteps && e.count > e.allowance() {
			e.err = errors.New("the schema's references check the same values over and over, which would take too long")
		}
	}
	if e.err != nil {
		return false
	}
	var own []bool
	if e.tracks {
		own = make([]bool, len(v.Items))
	}
	outer := len(e.scope)
	if len(n.resource.dynamic) > 0 {
		e.scope = append(e.scope, n.resource)
	}
	e.depth++
	ok := e.all(len(n.checks), func(i int) bool { return n.checks[i](e, v, own) })
	e.depth--
	e.scope = e.scope[:outer]
	if ok {
		for i := range seen {
			seen[i] = seen[i] || own[i]
		}
	}
	return ok
}

// try is apply where failing is no fault.
func (e *evaluation) try(n *node, v *value, seen []bool) bool {
	explains := e.explains
	e.explains = false
	ok := e.apply(n, v, seen)
	e.explains = explains
	return ok
}

// descend applies a schema to a member or an element.
func (e *evaluation) descend(n *node, container *value, at int, seen []bool) bool {
	if seen != nil {
		seen[at] = true
	}
	if !e.explains {
		return e.apply(n, &container.Items[at], nil)
	}
	e.path = append(e.path, step{container, at})
	ok := e.apply(n, &container.Items[at], nil)
	e.path = e.path[:len(e.path)-1]
	return ok
}
