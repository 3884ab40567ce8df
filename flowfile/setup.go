package flowfile

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/expr"
)

// Setup is a component's place in a flow. The engine fills it in; Prepare reads it and reports through its methods.
type Setup struct {
	Origin
	ID, Name       string
	AnnotationData string
	// HasInput reports whether another component feeds this one.
	HasInput bool
	// Clustered reports whether the engine is a node of a cluster.
	Clustered bool
	// Properties are the flow's values, as written.
	Properties map[string]string
	// SensitiveKeys are the user-defined properties that the flow marks as secret.
	SensitiveKeys []string

	// Parameter, Variable and Service resolve references. Now is the clock. Each may be nil.
	Parameter func(name string) (Parameter, bool)
	Variable  func(name string) (string, bool)
	Service   func(reference string) (any, error)
	Now       func() time.Time
	// Peer, which may be nil, returns the service of a type, in any group, whose Address method gives address; or
	// nil. It is for reading the settings of a server that NiFi would reach by its port, and starts nothing.
	Peer func(typeName, address string) any
	// Extensions are the values that the engine's families gave to [Extend].
	Extensions []any

	instance *Instance
	report   Report
}

// Parameter is the value of a #{reference}.
type Parameter struct {
	Value     string
	Sensitive bool
}

// Report is what configuring a component found.
type Report struct {
	// Problems make the component invalid; Warnings do not.
	Problems, Warnings []Problem
	// Secrets are the values that must stay out of logs and errors.
	Secrets []string
}

// Problem is one thing wrong with a component.
type Problem struct {
	// Property is the key concerned, if there is one. Reason names it too.
	Property string
	Reason   string
	// Unsupported says that the flow is right and Millrace lacks what it asks for.
	Unsupported bool
}

// ErrUnsupported, wrapped in the error of a parser or of Prepare, marks the problem as something Millrace lacks.
var ErrUnsupported = errors.ErrUnsupported

// Refuse makes the component invalid because of a property, whose key may be empty.
func (s *Setup) Refuse(key string, err error) {
	reason := err.Error()
	if key != "" {
		reason = key + ": " + reason
	}
	reason = strings.Replace(reason, ": "+ErrUnsupported.Error(), " is not supported", 1)
	s.report.Problems = append(s.report.Problems, Problem{key, reason, errors.Is(err, ErrUnsupported)})
}

// Warn points out something that is valid but probably not meant.
func (s *Setup) Warn(key, reason string) {
	if key != "" {
		reason = key + ": " + reason
	}
	s.report.Warnings = append(s.report.Warnings, Problem{Property: key, Reason: reason})
}

// WarnIfMissing turns the error of a file that does not exist into a warning, and returns any other. A flow is often
// validated on another machine than the one that runs it.
func (s *Setup) WarnIfMissing(key string, err error) error {
	if missing, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(missing, fs.ErrNotExist) {
		s.Warn(key, missing.Path+" does not exist")
		return nil
	}
	return err
}

// Secret keeps a value that is not a whole sensitive property, such as a password inside a URL, out of logs and errors.
func (s *Setup) Secret(value string) {
	if value != "" {
		s.report.Secrets = append(s.report.Secrets, value)
	}
}

// AddRelationship gives the processor a relationship that follows from its properties.
func (s *Setup) AddRelationship(relationship Relationship) {
	s.RemoveRelationship(relationship.Name)
	relationship.Dynamic = true
	s.instance.Relationships = append(s.instance.Relationships, relationship)
}

// RemoveRelationship withdraws a declared relationship that these properties do not use.
func (s *Setup) RemoveRelationship(name string) {
	s.instance.Relationships = slices.DeleteFunc(s.instance.Relationships, func(r Relationship) bool { return r.Name == name })
}

// Serial keeps this processor to one task.
func (s *Setup) Serial() { s.instance.Parallel, s.instance.Serial = false, true }

// Batched chooses between [Spec.Batch] and [Spec.Each], for a processor that declares both.
func (s *Setup) Batched(batched bool) {
	if batched {
		s.instance.Each = nil
	} else {
		s.instance.Batch = nil
	}
}

// PrimaryOnly is [Spec.PrimaryOnly] for a source whose properties decide it.
func (s *Setup) PrimaryOnly() { s.instance.PrimaryOnly = true }

// ShareState is [Spec.ClusterState] for a processor whose properties decide it.
func (s *Setup) ShareState() { s.instance.ClusterState = true }

// Compile reads text that is not a property, such as a rule in the annotation data, as an expression.
func (s *Setup) Compile(label, text string) (Value[string], error) {
	setting, err := s.resolve(label, text, FileExpression, false)
	if err != nil {
		return Value[string]{}, err
	}
	return newValue[string](setting, nil)
}

// resolve fills in parameters and compiles or evaluates expressions.
func (s *Setup) resolve(key, text string, scope ExpressionScope, sensitive bool) (setting, error) {
	var misuse error
	parameter := func(name string) (string, bool) {
		if s.Parameter == nil {
			return "", false
		}
		found, ok := s.Parameter(name)
		if found.Sensitive && !sensitive {
			misuse = fmt.Errorf("the sensitive parameter %q can be used only in a sensitive property", name)
			return "", true
		}
		return found.Value, ok
	}
	resolved := setting{key: key, setup: s}
	var err error
	if resolved.text, err = expr.Substitute(text, scope != NoExpressions, parameter); err != nil || misuse != nil || scope == NoExpressions {
		return resolved, errors.Join(err, misuse)
	}
	template, err := expr.Compile(text, expr.Options{NiFi1: s.NiFi1(), Parameter: parameter, Variable: s.Variable})
	if err != nil || misuse != nil {
		return resolved, errors.Join(err, misuse)
	}
	for _, warning := range template.Warnings() {
		s.Warn(key, warning)
	}
	if scope == FileExpression {
		resolved.template = template
		return resolved, nil
	}
	resolved.text, err = template.Eval(Scope{Now: s.Now})
	return resolved, err
}

// AnyRoom has the processor called while any one of its relationships has room. It must then go by [Tx.Room].
func (s *Setup) AnyRoom() { s.instance.AnyRoom = true }

// HeldPresses has the FlowFiles that this processor holds count towards back pressure.
func (s *Setup) HeldPresses() { s.instance.HeldPresses = true }

// Patient keeps this processor's bins from being [Starved], since they wait for something other than input.
func (s *Setup) Patient() { s.instance.Patient = true }

// Prompt has a source that finds nothing asked every 200 ms, and not every second, if its schedule allows.
func (s *Setup) Prompt() { s.instance.Prompt = true }
