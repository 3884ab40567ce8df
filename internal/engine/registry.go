package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

// Registry finds components by the names that flows use for them.
type Registry struct {
	all        []*flowfile.Component
	byName     map[string]*flowfile.Component
	extensions []any
}

// NewRegistry indexes components. A later one replaces an earlier one of the same type.
func NewRegistry(components ...*flowfile.Component) *Registry {
	r := &Registry{byName: make(map[string]*flowfile.Component, 3*len(components))}
	components = slices.DeleteFunc(slices.Clone(components), func(c *flowfile.Component) bool {
		if c.Extension != nil {
			r.extensions = append(r.extensions, c.Extension)
		}
		return c.Extension != nil
	})
	for _, component := range components {
		for _, alias := range component.Aliases {
			if r.byName[shortKey(alias)] = component; strings.Contains(alias, ".") {
				r.byName[alias] = component
			}
		}
	}
	for _, component := range components {
		r.byName[shortKey(component.Type)], r.byName[component.Type] = component, component
	}
	r.all = slices.DeleteFunc(components, func(c *flowfile.Component) bool { return r.byName[c.Type] != c })
	slices.SortFunc(r.all, func(a, b *flowfile.Component) int { return cmp.Compare(a.Name(), b.Name()) })
	r.all = slices.Compact(r.all)
	return r
}

func shortKey(name string) string { return strings.ToLower(flowfile.ShortType(name)) }

// All lists the components by name.
func (r *Registry) All() []*flowfile.Component { return r.all }

// Find returns the component that a type name means, or nil. NiFi has moved classes between packages, so any of its
// packages will do; a class from another vendor is never taken for NiFi's of the same name.
func (r *Registry) Find(name string) *flowfile.Component {
	if component := r.byName[name]; component != nil {
		return component
	}
	component := r.byName[shortKey(name)]
	foreign := strings.Contains(name, ".") && !strings.HasPrefix(name, "org.apache.nifi.")
	if component != nil && foreign && !slices.Contains(component.Aliases, name) {
		return nil
	}
	return component
}

// Sensitive reports whether a type declares a property as secret.
func (r *Registry) Sensitive(typeName, key string) bool {
	property, _ := r.property(typeName, key)
	return property.Sensitive
}

// IsReference reports whether a type's property names a controller service.
func (r *Registry) IsReference(typeName, key string) bool {
	property, _ := r.property(typeName, key)
	return property.Kind == flowfile.KindService
}

func (r *Registry) property(typeName, key string) (flowfile.Descriptor, bool) {
	if component := r.Find(typeName); component != nil {
		return component.Property(key)
	}
	return flowfile.Descriptor{}, false
}
