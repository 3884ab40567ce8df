package processors

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
)

func TestEveryDeclarationIsComplete(t *testing.T) {
	owners := map[string]string{}
	for _, component := range All() {
		if component.Extension != nil {
			continue
		}
		name := component.Name()
		for _, alias := range append([]string{name}, component.Aliases...) {
			key := strings.ToLower(flowfile.ShortType(alias))
			if strings.HasSuffix(alias, ".pubsub.ConsumeKafka") || strings.HasSuffix(alias, ".pubsub.PublishKafka") {
				continue // NiFi 2 took these short names, so only the full ones mean NiFi 1's
			}
			if owner, taken := owners[key]; taken && owner != name {
				t.Errorf("%s and %s are both named %s", owner, name, alias)
			}
			owners[key] = name
		}
		if !strings.HasSuffix(component.Doc, ".") {
			t.Errorf("%s has no description", name)
		}
		for _, relationship := range component.Relationships {
			if relationship.Description == "" || strings.EqualFold(relationship.Name, "failure") && !relationship.Fails {
				t.Errorf("%s: the relationship %+v", name, relationship)
			}
		}
		for _, property := range component.Properties() {
			checkProperty(t, component, property)
		}
	}
}

func checkProperty(t *testing.T, component *flowfile.Component, property flowfile.Descriptor) {
	name := component.Name() + ": " + property.Key
	if property.Doc == "" && !property.JavaOnly && !property.Unsupported {
		t.Errorf("%s has no description", name)
	}
	for _, key := range append([]string{property.Key}, property.Aliases...) {
		if found, _ := component.Property(key); found.Key != property.Key && !property.Dynamic {
			t.Errorf("%s: the key %q means %q", name, key, found.Key)
		}
	}
	for _, dependency := range property.DependsOn {
		if found, _ := component.Property(dependency.Key); found.Key != dependency.Key {
			t.Errorf("%s depends on %q, which is not a key", name, dependency.Key)
		}
	}
	lower := strings.ToLower(property.Key)
	if (strings.HasSuffix(lower, "password") || strings.HasSuffix(lower, "secret")) && property.Kind == flowfile.KindText && !property.Sensitive {
		t.Errorf("%s is not sensitive", name)
	}
}

func TestDefaultsAreValidAndNoValuePanics(t *testing.T) {
	for _, component := range All() {
		for _, version := range []string{"", "1.28.1"} {
			_, report := component.Configure(flowfile.Setup{Origin: flowfile.Origin{Version: version}})
			for _, problem := range report.Problems {
				if property, _ := component.Property(problem.Property); property.Default != nil && strings.Contains(problem.Reason, `"`+*property.Default+`"`) {
					t.Errorf("%s refuses its default: %s", component.Name(), problem.Reason)
				}
			}
		}
		for _, property := range component.Properties() {
			for _, value := range []string{"", " ", "-1", "0", "${", "#{x}", "\x00", "99999999999999999999", "[("} {
				component.Configure(flowfile.Setup{Properties: map[string]string{property.Key: value}})
			}
		}
	}
}
