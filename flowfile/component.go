package flowfile

import (
	"context"
	"sync"
)

// Component is a declared processor or controller service. Its fields repeat the declaration and are not to be changed.
type Component struct {
	Type          string
	Aliases       []string
	Doc           string
	Tags          []string
	Differences   []string
	Writes        map[string]string
	Stateful      string
	Schedule      string
	Relationships []Relationship
	IsService     bool
	PrimaryOnly   bool
	ClusterState  bool
	Input         Input
	// Extension is set, and nothing else is, in what [Extend] returns.
	Extension any

	migrate     func(map[string]string, Origin)
	instantiate func() (*Instance, []*Property)
	describe    func() (*Instance, []*Property)
}

// Input says whether a processor takes incoming connections. The values are NiFi's.
type Input string

// The input requirements.
const (
	InputRequired  Input = "INPUT_REQUIRED"
	InputAllowed   Input = "INPUT_ALLOWED"
	InputForbidden Input = "INPUT_FORBIDDEN"
)

// Instance is a configured component as the engine drives it. A function that the declaration leaves out is nil.
type Instance struct {
	// Value is the component's *C.
	Value         any
	Relationships []Relationship

	Effect, Parallel, Overlaps, Serial, Resumable bool
	AnyRoom, HeldPresses, Patient, Outside        bool
	ClusterState, PrimaryOnly, Prompt             bool

	Start       func(context.Context, Host) error
	Stop        func()
	Source      func(context.Context, Tx) error
	Each        func(context.Context, Tx, File) (Route, error)
	Batch       func(context.Context, Tx) error
	Listen      func(context.Context, Host) error
	Resolve     func(ctx context.Context, token string) (bool, error)
	Acknowledge func(ctx context.Context, token string) error
	Verify      func(context.Context) (string, error)

	prepare func(*Setup) error
}

// Define turns the declaration of a processor into a component.
func Define[C any](spec Spec[C]) *Component {
	component := &Component{
		Type: spec.Type, Aliases: spec.Aliases, Doc: spec.Doc, Tags: spec.Tags, Differences: spec.Differences,
		Writes: spec.Writes, Stateful: spec.Stateful, Schedule: spec.Schedule, Relationships: spec.Relationships,
		Input: InputRequired, PrimaryOnly: spec.PrimaryOnly, ClusterState: spec.ClusterState, migrate: spec.Migrate,
	}
	if spec.Each == nil && spec.Batch == nil {
		component.Input = InputForbidden
	} else if spec.Source != nil {
		component.Input = InputAllowed
	}
	component.instantiateWith(func() (*Instance, []*Property) {
		c := new(C)
		instance, properties := lifecycle(c, spec.Properties, spec.Prepare, spec.Start, spec.Stop)
		instance.Effect, instance.Parallel, instance.Overlaps = spec.Effect, spec.Parallel, spec.Overlaps
		instance.Serial, instance.Resumable, instance.Outside = spec.Serial, spec.Resumable, spec.Outside
		instance.ClusterState = spec.ClusterState
		instance.Source, instance.Batch = bound(c, spec.Source), bound(c, spec.Batch)
		instance.Listen, instance.Acknowledge = bound(c, spec.Listen), bound(c, spec.Acknowledge)
		if each := spec.Each; each != nil {
			instance.Each = func(ctx context.Context, tx Tx, f File) (Route, error) { return each(ctx, c, tx, f) }
		}
		if resolve := spec.Resolve; resolve != nil {
			instance.Resolve = func(ctx context.Context, token string) (bool, error) { return resolve(ctx, c, token) }
		}
		return instance, properties
	})
	return component
}

// DefineService turns the declaration of a controller service into a component.
func DefineService[C any](spec ServiceSpec[C]) *Component {
	component := &Component{
		Type: spec.Type, Aliases: spec.Aliases, Doc: spec.Doc, Tags: spec.Tags, Differences: spec.Differences,
		IsService: true, migrate: spec.Migrate,
	}
	component.instantiateWith(func() (*Instance, []*Property) {
		c := new(C)
		instance, properties := lifecycle(c, spec.Properties, spec.Prepare, spec.Start, spec.Stop)
		instance.Outside = spec.Outside || spec.Verify != nil
		if verify := spec.Verify; verify != nil {
			instance.Verify = func(ctx context.Context) (string, error) { return verify(ctx, c) }
		}
		return instance, properties
	})
	return component
}

func (c *Component) instantiateWith(instantiate func() (*Instance, []*Property)) {
	c.instantiate, c.describe = instantiate, sync.OnceValues(instantiate)
}

func lifecycle[C any](c *C, declare func(*C) []*Property, prepare func(*C, *Setup) error,
	start func(context.Context, *C, Host) error, stop func(*C),
) (*Instance, []*Property) {
	instance := &Instance{Value: c, Start: bound(c, start)}
	if prepare != nil {
		instance.prepare = func(setup *Setup) error { return prepare(c, setup) }
	}
	if stop != nil {
		instance.Stop = func() { stop(c) }
	}
	if declare == nil {
		return instance, nil
	}
	return instance, declare(c)
}

func bound[C, A any](c *C, call func(context.Context, *C, A) error) func(context.Context, A) error {
	if call == nil {
		return nil
	}
	return func(ctx context.Context, argument A) error { return call(ctx, c, argument) }
}

// Name is the component's type without its package.
func (c *Component) Name() string { return ShortType(c.Type) }

// Properties describes the declared properties in order, with the one for user-defined keys among them.
func (c *Component) Properties() []Descriptor {
	_, properties := c.describe()
	descriptors := make([]Descriptor, len(properties))
	for i, property := range properties {
		descriptors[i] = property.descriptor
	}
	return descriptors
}

// Property describes what a key means to this component: a declared property, or else a user-defined one.
func (c *Component) Property(key string) (Descriptor, bool) {
	_, properties := c.describe()
	if property := findProperty(properties, key); property != nil {
		return property.descriptor, true
	}
	return Descriptor{}, false
}

// Satisfies reports whether this controller service can be the value of a property.
func (c *Component) Satisfies(property Descriptor) bool {
	instance, _ := c.describe()
	return c.IsService && property.accepts != nil && property.accepts(instance.Value)
}
