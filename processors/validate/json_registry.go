package validate

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/jsonschema"
)

type jsonSchemaRegistry interface {
	jsonSchema(name string) (*jsonschema.Schema, error)
}

type jsonSchemas struct {
	draft    jsonschema.Draft
	texts    []flowfile.Named[string]
	compiled []*jsonschema.Schema
}

// JSONSchemaRegistry holds JSON Schemas by name.
var JSONSchemaRegistry = flowfile.DefineService(flowfile.ServiceSpec[jsonSchemas]{
	Type: "org.apache.nifi.schemaregistry.services.StandardJsonSchemaRegistry",
	Doc:  "Holds JSON Schemas by name, for ValidateJson.",
	Tags: []string{"json", "schema", "registry"},
	Properties: func(c *jsonSchemas) []*flowfile.Property {
		return []*flowfile.Property{
			draftProperty(&c.draft),
			flowfile.Dynamic(&c.texts, "Schema name", flowfile.Text).Syntax("json").Doc("The text of the schema of that name."),
		}
	},
	Prepare: func(c *jsonSchemas, setup *flowfile.Setup) error {
		for _, text := range c.texts {
			schema, err := jsonschema.Compile(text.Value, c.draft)
			if c.compiled = append(c.compiled, schema); err != nil {
				setup.Refuse(text.Name, err)
			}
		}
		return nil
	},
})

func (c *jsonSchemas) jsonSchema(name string) (*jsonschema.Schema, error) {
	if at := slices.IndexFunc(c.texts, func(text flowfile.Named[string]) bool { return text.Name == name }); at >= 0 {
		return c.compiled[at], nil
	}
	return nil, fmt.Errorf("the registry has no JSON Schema named %q", name)
}

func draftProperty(field *jsonschema.Draft) *flowfile.Property {
	return flowfile.Choice(field, "JSON Schema Version",
		flowfile.Opt("DRAFT_4", jsonschema.Draft4).Display("Draft 4"),
		flowfile.Opt("DRAFT_6", jsonschema.Draft6).Display("Draft 6"),
		flowfile.Opt("DRAFT_7", jsonschema.Draft7).Display("Draft 7"),
		flowfile.Opt("DRAFT_2019_09", jsonschema.Draft2019).Display("Draft 2019-09"),
		flowfile.Opt("DRAFT_2020_12", jsonschema.Draft2020).Display("Draft 2020-12"),
	).Alias("Schema Version").Default("DRAFT_2020_12").Doc("The draft of a schema that has no $schema. The keyword format is checked only up to draft 7.")
}
