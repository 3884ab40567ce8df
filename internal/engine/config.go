package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
)

// config is a configured processor or service. An edit that changes nothing it was made from keeps it, and so
// restarts only what it must.
type config struct {
	settings
	component *flowfile.Component // nil when the type is unknown
	instance  *flowfile.Instance
	report    flowfile.Report

	// What configuring looked up, and found.
	parameters map[string]lookup[flowfile.Parameter]
	variables  map[string]lookup[string]
	services   map[string]*config
	peers      map[peerName]*config

	log atomic.Pointer[slog.Logger]

	// A service is started while it has users.
	life    sync.Mutex
	users   int
	started atomic.Bool
	trouble atomic.Pointer[string]
}

type settings struct {
	id, name, typeName, version, annotation string
	isService, hasInput                     bool
	properties                              map[string]string
	sensitive                               []string
}

type lookup[T comparable] struct {
	value T
	found bool
}

func looked[T comparable](value T, found bool) lookup[T] { return lookup[T]{value, found} }

func (s settings) equal(o settings) bool {
	return s.id == o.id && s.name == o.name && s.typeName == o.typeName && s.version == o.version && s.annotation == o.annotation &&
		s.isService == o.isService && s.hasInput == o.hasInput && maps.Equal(s.properties, o.properties) && slices.Equal(s.sensitive, o.sensitive)
}

func (c *config) valid() bool { return c.component != nil && len(c.report.Problems) == 0 }

func (c *config) walkServices(visit func(*config)) {
	for _, service := range c.services {
		if service != nil {
			visit(service)
			service.walkServices(visit)
		}
	}
}

// errBrokenService ends the reason of a problem that is another component's fault.
var errBrokenService = errors.New("cannot be used until it is valid")

// configure returns the previous config where that still holds.
func (p *planner) configure(group *flow.Group, s settings) *config {
	if c := p.previous[s.id]; c != nil && c.equal(s) && p.stillHolds(group, c) {
		return c
	}
	c := &config{
		settings: s, instance: new(flowfile.Instance),
		parameters: map[string]lookup[flowfile.Parameter]{}, variables: map[string]lookup[string]{}, services: map[string]*config{},
	}
	if c.component = p.registry.Find(s.typeName); c.component == nil || c.component.IsService != s.isService {
		c.component = nil
		return c
	}
	// Expressions keep these lookups and call them while running, so those calls must record nothing.
	var configuring atomic.Bool
	configuring.Store(true)
	defer configuring.Store(false)
	parameters, variables := p.parametersFor(group), p.variablesOf(group)
	setup := flowfile.Setup{
		Origin: flowfile.Origin{Type: s.typeName, Version: s.version}, ID: s.id, Name: s.name, AnnotationData: s.annotation,
		HasInput: s.hasInput, Properties: s.properties, SensitiveKeys: s.sensitive, Now: p.now, Extensions: p.registry.extensions,
		Parameter: recording(&configuring, parameters, c.parameters),
		Variable:  recording(&configuring, variables, c.variables),
		Peer:      p.peerFinder(c),
		Clustered: p.clustered,
		Service: func(reference string) (any, error) {
			service, err := p.findService(group, reference)
			if c.services[reference] = service; err != nil {
				return nil, err
			}
			if !service.valid() {
				return nil, fmt.Errorf("the service %q %w", service.name, errBrokenService)
			}
			return service.instance.Value, nil
		},
	}
	for name, value := range variables {
		c.variables[name] = looked(value, true) // an expression may read any of them later
	}
	if err := protect(func() error { c.instance, c.report = c.component.Configure(setup); return nil }); err != nil {
		c.report.Problems = []flowfile.Problem{{Reason: err.Error()}}
	}
	return c
}

func recording[T comparable](on *atomic.Bool, values map[string]T, record map[string]lookup[T]) func(string) (T, bool) {
	return func(name string) (T, bool) {
		value, found := values[name]
		if on.Load() {
			record[name] = looked(value, found)
		}
		return value, found
	}
}

func unchanged[T comparable](record map[string]lookup[T], values map[string]T) bool {
	for name, before := range record {
		if value, found := values[name]; looked(value, found) != before {
			return false
		}
	}
	return true
}

func (p *planner) stillHolds(group *flow.Group, c *config) bool {
	variables := p.variablesOf(group)
	for name := range variables {
		if !c.variables[name].found {
			return false
		}
	}
	for reference, before := range c.services {
		if service, _ := p.findService(group, reference); service != before || service == nil {
			return false
		}
	}
	for name, before := range c.peers {
		if p.findPeer(name) != before {
			return false
		}
	}
	return unchanged(c.parameters, p.parametersFor(group)) && unchanged(c.variables, variables)
}

func (p *planner) parametersOf(group *flow.Group) map[string]flowfile.Parameter {
	context := p.Index.ParameterContext(group)
	if p.parameters[context] == nil {
		values := map[string]flowfile.Parameter{}
		for name, parameter := range p.Index.Parameters(context) {
			value := flowfile.Parameter{Sensitive: parameter.Sensitive}
			if parameter.Value != nil {
				value.Value = *parameter.Value
			}
			values[name] = value
		}
		p.provide(context, values)
		p.parameters[context] = values
	}
	return p.parameters[context]
}

func (p *planner) variablesOf(group *flow.Group) map[string]string {
	if p.variables[group] == nil {
		values := map[string]string{}
		if parent := p.Index.Parent(group.ID); parent != nil {
			maps.Copy(values, p.variablesOf(parent))
		}
		maps.Copy(values, group.Variables)
		p.variables[group] = values
	}
	return p.variables[group]
}

func (p *planner) findService(group *flow.Group, reference string) (*config, error) {
	switch found := p.Index.Services(group, reference); {
	case len(found) > 1:
		return nil, fmt.Errorf("%d controller services are named %q", len(found), reference)
	case len(found) == 1 && p.visiting[found[0].ID]:
		return nil, fmt.Errorf("the service %q refers to itself, directly or through others", found[0].Name)
	case len(found) == 1:
		return p.service(found[0]), nil
	}
	if name, external := p.Doc.ExternalServices[reference]; external && name != reference {
		if len(p.Index.Services(group, name)) > 0 {
			return p.findService(group, name)
		}
		return nil, fmt.Errorf("the controller service %q lay outside the exported group; add one of that name", name)
	}
	return nil, fmt.Errorf("there is no controller service %q", reference)
}

func (p *planner) service(s *flow.Service) *config {
	if p.configs[s.ID] == nil {
		p.visiting[s.ID] = true
		p.configs[s.ID] = p.configure(p.Index.Parent(s.ID), settings{
			id: s.ID, name: s.Name, typeName: s.Type, version: s.Bundle.Version, annotation: s.AnnotationData,
			isService: true, properties: s.Properties, sensitive: slices.Concat(s.SensitiveDynamic, s.Secrets),
		})
		delete(p.visiting, s.ID)
	}
	return p.configs[s.ID]
}
