package validate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/jsonschema"
	"github.com/millrace/millrace/internal/jsontree"
	"github.com/millrace/millrace/internal/recordio"
)

const (
	jsonErrorAttribute = "json.validation.errors"
	jsonSchemaKey      = "JSON Schema"
)

type validateJSON struct {
	byName, byLine bool
	name           flowfile.Value[string]
	registry       jsonSchemaRegistry
	source         string
	draft          jsonschema.Draft
	maxString      int64

	schema *jsonschema.Schema
}

// JSON checks content against a JSON Schema.
var JSON = flowfile.Define(flowfile.Spec[validateJSON]{
	Type: "org.apache.nifi.processors.standard.ValidateJson",
	Doc:  "Checks content against a JSON Schema, of draft 4 to 2020-12, and routes it unchanged.",
	Tags: []string{"json", "schema", "validation"},
	Differences: []string{
		"Every document in the content is checked. NiFi checks the first and lets the rest through, unless Input Format is JSON Lines.",
		"Empty content is invalid. NiFi lets it through if the schema names no type.",
		"Numbers are compared exactly, whatever their length.",
		"A schema is never fetched: a URL, or a $ref to another document, is refused.",
		"Up to draft 7, the formats duration, idn-email, idn-hostname, iri, iri-reference, uri-template and relative-json-pointer are refused.",
		"A keyword with a value of the wrong kind makes the schema invalid.",
		"Messages are worded differently, and there are at most 20.",
	},
	Writes: map[string]string{jsonErrorAttribute: "On invalid: each fault with its place."},
	Properties: func(c *validateJSON) []*flowfile.Property {
		const strategy, byName, byContent = "Schema Access Strategy", "SCHEMA_NAME_PROPERTY", "SCHEMA_CONTENT_PROPERTY"
		return []*flowfile.Property{
			flowfile.Choice(&c.byName, strategy,
				flowfile.Opt(byName, true).Display("Schema Name Property"), flowfile.Opt(byContent, false).Display("JSON Schema Property"),
			).Default(byContent).Doc("Where the schema comes from."),
			flowfile.Expression(&c.name, "Schema Name").Default("${schema.name}").DependsOn(strategy, byName).Doc("The schema's name in the registry."),
			flowfile.Service(&c.registry, "JSON Schema Registry").Required().DependsOn(strategy, byName).Doc("Holds the schemas."),
			flowfile.Text(&c.source, jsonSchemaKey).Required().DependsOn(strategy, byContent).Syntax("json").
				Doc("The schema, or the path of a file that holds it."),
			draftProperty(&c.draft).DependsOn(strategy, byContent),
			flowfile.Choice(&c.byLine, "Input Format",
				flowfile.Opt("FLOW_FILE", false).Display("FlowFile"), flowfile.Opt("JSON_LINES", true).Display("JSON Lines"),
			).Default("FLOW_FILE").Doc("JSON Lines allows content with no document, fails one that spans lines, and always names the line of one that is invalid."),
			flowfile.DataSize(&c.maxString, "Max String Length").Default("20 MB").Doc("A longer string fails the FlowFile."),
		}
	},
	Relationships: []flowfile.Relationship{
		valid.Doc("The content fits the schema."),
		invalid.Doc("It does not."),
		flowfile.Failure.Doc("It is not JSON, its schema was not found, or checking it would take too long."),
	},
	Prepare: func(c *validateJSON, setup *flowfile.Setup) error {
		if err := setup.WarnIfMissing(jsonSchemaKey, c.load()); err != nil {
			setup.Refuse(jsonSchemaKey, err)
		}
		return nil
	},
	Start:    func(_ context.Context, c *validateJSON, _ flowfile.Host) error { return c.load() },
	Parallel: true,
	Each: func(ctx context.Context, c *validateJSON, _ flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		faults, err := c.faults(ctx, f)
		if err != nil {
			return recordio.Fail(ctx, err)
		} else if faults == "" {
			return valid.Route(), nil
		}
		f.Set(jsonErrorAttribute, faults)
		return invalid.Because(faults), nil
	},
})

func (c *validateJSON) load() (err error) {
	text := strings.TrimSpace(c.source)
	switch {
	case c.byName:
		return nil
	case strings.HasPrefix(text, "{"), text == "true", text == "false":
	case strings.Contains(text, "://") && !strings.HasPrefix(text, "file://"):
		return fmt.Errorf("a URL: %w; give the schema's text or its file", flowfile.ErrUnsupported)
	default:
		content, err := os.ReadFile(strings.TrimPrefix(text, "file://"))
		if err != nil {
			return err
		}
		text = string(content)
	}
	c.schema, err = jsonschema.Compile(text, c.draft)
	return err
}

func (c *validateJSON) schemaFor(f flowfile.File) (*jsonschema.Schema, error) {
	if !c.byName {
		return c.schema, nil
	}
	name, err := c.name.For(f)
	if err != nil {
		return nil, err
	}
	return c.registry.jsonSchema(name)
}

// faults describes the first invalid document. Only one is in memory at a time.
func (c *validateJSON) faults(ctx context.Context, f flowfile.File) (string, error) {
	schema, err := c.schemaFor(f)
	if err != nil {
		return "", err
	}
	content, err := record.Open(f)
	if err != nil {
		return "", err
	}
	defer content.Close()
	documents := jsontree.NewDecoder(content, jsontree.Options{Comments: true, MaxStringLength: int(c.maxString)})
	count := 0
	for ; ctx.Err() == nil && documents.Next(); count++ {
		document := documents.Value()
		if document == nil {
			break
		} else if c.byLine && strings.Contains(documents.Raw(), "\n") {
			return "", fmt.Errorf("line %d: the document goes on past its line, so the content is not JSON Lines", documents.Line())
		}
		faults, err := schema.Validate(ctx, document)
		if err != nil {
			return "", fmt.Errorf("line %d: %w", documents.Line(), err)
		} else if len(faults) == 0 {
			continue
		}
		list := "[" + strings.Join(faults, ", ") + "]"
		if c.byLine || count > 0 {
			list = fmt.Sprintf("line %d: %s", documents.Line(), list)
		}
		return list, nil
	}
	if err := errors.Join(ctx.Err(), documents.Err()); err != nil || count > 0 || c.byLine {
		return "", err
	}
	return "[$: there is no document]", nil
}
