package nifi

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

// currentBundle is that of every type. Its version has the engine treat a new component as NiFi 2 would.
var currentBundle = engine.AnyBundle

func bundleOf(bundle flow.Bundle) ordered {
	bundle = cmp.Or(bundle, currentBundle)
	return ordered{{"group", bundle.Group}, {"artifact", bundle.Artifact}, {"version", bundle.Version}}
}

func fullType(declaration *flowfile.Component, written string) string {
	if declaration == nil {
		return written
	}
	return declaration.Type
}

// declared is what is worked out once about a type, when it is first asked for.
type declared struct {
	// properties leaves out those that stand for user-defined keys; dynamic says that there are some.
	properties []flowfile.Descriptor
	described  []any
	dynamic    bool
}

func (c *call) declared(declaration *flowfile.Component) *declared {
	if known, found := c.types.Load(declaration); found {
		return known.(*declared)
	}
	result := new(declared)
	for _, d := range declaration.Properties() {
		if d.Dynamic {
			result.dynamic = true
			continue
		}
		result.properties = append(result.properties, d)
		result.described = append(result.described, encode(c.describeProperty(&d, flowfile.Origin{}, nil)))
	}
	c.types.Store(declaration, result)
	return result
}

// serviceProperties has a property for each interface that some type asks of a service.
func (s *server) serviceProperties() map[string]flowfile.Descriptor {
	s.apisOnce.Do(func() {
		s.apis = map[string]flowfile.Descriptor{}
		for _, declaration := range s.engine.Registry().All() {
			for _, d := range declaration.Properties() {
				if d.Kind == flowfile.KindService {
					s.apis[d.ServiceAPI] = d
				}
			}
		}
	})
	return s.apis
}

func (s *server) serviceAPIs(declaration *flowfile.Component) []object {
	apis, properties := []object{}, s.serviceProperties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if declaration != nil && declaration.Satisfies(properties[name]) {
			apis = append(apis, object{"type": name, "bundle": bundleOf(currentBundle)})
		}
	}
	return apis
}

func (s *server) addTypeRoutes() {
	s.add(route.Viewer, "GET /flow/processor-types", func(c *call) (object, error) { return object{"processorTypes": c.listTypes(false)}, nil })
	s.add(route.Viewer, "GET /flow/controller-service-types", func(c *call) (object, error) {
		return object{"controllerServiceTypes": c.listTypes(true)}, nil
	})
	s.add(route.Viewer, "GET /flow/prioritizers", func(*call) (object, error) {
		names := []string{flow.FirstInFirstOut, flow.NewestFirst, flow.OldestFirst, flow.PriorityAttribute}
		return object{"prioritizerTypes": each(names, func(name string) object { return object{"type": name, "bundle": bundleOf(currentBundle)} })}, nil
	})
	for _, name := range []string{"processor", "controller-service"} {
		s.add(route.Viewer, "GET /flow/"+name+"-definition/{group}/{artifact}/{version}/{type}", func(c *call) (object, error) {
			declaration := c.engine.Registry().Find(c.r.PathValue("type"))
			if declaration == nil || declaration.IsService == (name == "processor") {
				return nil, notFound("there is no %s of type %s", name, c.r.PathValue("type"))
			}
			return c.definition(declaration), nil
		})
	}
	for _, k := range configurableKinds {
		s.addFor(k, route.Viewer, "GET "+kindOf(k).path+"/{id}/descriptors", func(c *call, entry flow.Entry) (object, error) {
			key, o := c.query("propertyName"), c.configurable(entry)
			if key == "" {
				return nil, badRequest("the request needs a propertyName")
			}
			d := o.descriptor(key)
			d.Sensitive = d.Sensitive || d.Dynamic && c.flag("sensitive", false)
			return object{"propertyDescriptor": c.describeProperty(&d, o.origin, o.Parent)}, nil
		})
	}
}

func (c *call) listTypes(services bool) []object {
	types, name, api := []object{}, cmp.Or(c.query("type"), c.query("typeFilter")), c.query("serviceType")
	for _, declaration := range c.engine.Registry().All() {
		if declaration.IsService != services || name != "" && name != declaration.Type || api != "" && !declaration.Satisfies(c.serviceProperties()[api]) {
			continue
		}
		described := object{"type": declaration.Type, "bundle": bundleOf(currentBundle), "description": declaration.Doc, "tags": declaration.Tags}
		if services {
			described["controllerServiceApis"] = c.serviceAPIs(declaration)
		}
		types = append(types, described)
	}
	return types
}

func scopeOf(d *flowfile.Descriptor) flowfile.ExpressionScope {
	return cmp.Or(d.Expressions, flowfile.NoExpressions)
}

func scopeDescription(d *flowfile.Descriptor) string {
	switch scopeOf(d) {
	case flowfile.FileExpression:
		return "Environment variables and FlowFile Attributes"
	case flowfile.EnvironmentExpression:
		return "Environment variables"
	default:
		return "Not Supported"
	}
}

// commonDescriptor is what a property has alike in a component and in the definition of its type.
func commonDescriptor(d *flowfile.Descriptor, origin flowfile.Origin) object {
	described := object{
		"name": d.Key, "displayName": cmp.Or(d.Display, d.Key), "description": d.Doc, "required": d.Required, "sensitive": d.Sensitive, "dynamic": d.Dynamic,
	}
	if value, has := d.DefaultFor(origin); has {
		described["defaultValue"] = value
	}
	return described
}

func defineProperty(d *flowfile.Descriptor) object {
	defined := commonDescriptor(d, flowfile.Origin{}).with(object{
		"expressionLanguageScope": string(scopeOf(d)), "expressionLanguageScopeDescription": scopeDescription(d),
		"dependencies": each(d.DependsOn, func(on flowfile.Dependency) object {
			return object{"propertyName": on.Key, "propertyDisplayName": on.Key, "dependentValues": someTexts(on.Values)}
		}),
	})
	if len(d.Values) > 0 {
		defined["allowableValues"] = each(d.Values, func(v flowfile.AllowedValue) object {
			return object{"value": v.Value, "displayName": cmp.Or(v.Display, v.Value), "description": optional(v.Doc)}
		})
	}
	if d.Kind == flowfile.KindService {
		defined["typeProvidedByValue"] = append(bundleOf(currentBundle), member{"type", d.ServiceAPI})
	}
	return defined
}

func (c *call) definition(declaration *flowfile.Component) object {
	descriptors, dynamic := ordered{}, []object{}
	for _, d := range declaration.Properties() {
		if d.Dynamic {
			dynamic = append(dynamic, object{"name": cmp.Or(d.Display, d.Key), "description": d.Doc, "expressionLanguageScope": string(scopeOf(&d))})
		} else if !d.Retired {
			descriptors = append(descriptors, member{d.Key, defineProperty(&d)})
		}
	}
	definition := object{
		"group": currentBundle.Group, "artifact": currentBundle.Artifact, "version": currentBundle.Version,
		"type": declaration.Type, "typeDescription": declaration.Doc, "tags": declaration.Tags, "propertyDescriptors": descriptors,
		"supportsDynamicProperties": len(dynamic) > 0, "supportsSensitiveDynamicProperties": len(dynamic) > 0, "dynamicProperties": dynamic,
	}
	if declaration.Stateful != "" {
		scope := "LOCAL"
		if declaration.ClusterState || declaration.PrimaryOnly {
			scope = "CLUSTER"
		}
		definition["stateful"] = object{"description": declaration.Stateful, "scopes": []string{scope}}
	}
	if declaration.IsService {
		return definition
	}
	return definition.with(object{
		"primaryNodeOnly":  declaration.PrimaryOnly,
		"inputRequirement": string(declaration.Input), "supportedSchedulingStrategies": []string{flow.TimerDriven, flow.CronDriven},
		"defaultSchedulingStrategy":                   flow.TimerDriven,
		"defaultSchedulingPeriodBySchedulingStrategy": object{flow.TimerDriven: cmp.Or(declaration.Schedule, "0 sec")},
		"supportedRelationships": each(declaration.Relationships, func(r flowfile.Relationship) object {
			return object{"name": r.Name, "description": r.Description}
		}),
		"writesAttributes": each(slices.Sorted(maps.Keys(declaration.Writes)), func(name string) object {
			return object{"name": name, "description": declaration.Writes[name]}
		}),
	})
}
