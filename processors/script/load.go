package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// describeTimeout allows for libraries that are slow to import.
const describeTimeout = 2 * time.Minute

// pythonProcessor is a class as a worker describes it.
type pythonProcessor struct {
	Class, Kind, Path, Doc string
	Tags, Modules          []string
	Properties             []pythonProperty
	// Dynamic is set when the class takes user-defined properties.
	Dynamic       bool
	Relationships []flowfile.Relationship
	// Fault says why it cannot be used.
	Fault string
}

// LoadPython returns the FlowFileTransform, RecordTransform and FlowFileSource classes in a folder as components.
// It starts Python and imports their files, to learn their properties and relationships. A class that cannot be
// loaded is still returned, and makes the flows that use it invalid for that reason.
func LoadPython(ctx context.Context, folder string) ([]*flowfile.Component, error) {
	described, err := describeFolder(ctx, folder)
	if err != nil {
		return nil, fmt.Errorf("load the Python processors in %s: %w", folder, err)
	}
	components := make([]*flowfile.Component, len(described))
	for i, p := range described {
		if first := slices.IndexFunc(described, func(other pythonProcessor) bool { return other.Class == p.Class }); first < i {
			return nil, fmt.Errorf("both %s and %s define %s", described[first].Path, p.Path, p.Class)
		}
		components[i] = p.define()
	}
	return components, nil
}

func describeFolder(ctx context.Context, folder string) ([]pythonProcessor, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(folder); err != nil {
		return nil, err
	}
	w, err := startWorker(slog.Default(), describeTimeout)
	if err != nil {
		return nil, err
	}
	defer w.close()
	defer w.guard(ctx)()
	var answer struct{ Processors []pythonProcessor }
	if err = w.send(program{Op: "describe", Path: folder}, nil); err == nil {
		err = w.receive(&answer)
	}
	if err != nil {
		return nil, w.lost(err)
	}
	return answer.Processors, nil
}

type pythonConfig struct {
	runner
	// plain and evaluated have a place for each declared property, which uses one of them.
	plain     []string
	isSet     []bool
	evaluated []flowfile.Value[string]
	dynamic   []flowfile.Named[flowfile.Value[string]]
}

func (p pythonProcessor) define() *flowfile.Component {
	spec := flowfile.Spec[pythonConfig]{
		Type: p.Class, Aliases: []string{"python." + p.Class}, Doc: p.Doc, Tags: p.Tags,
		Properties: p.properties, Relationships: p.Relationships, Prepare: p.prepare,
		Start: func(ctx context.Context, c *pythonConfig, host flowfile.Host) error { return c.start(ctx, host) },
		Stop:  func(c *pythonConfig) { c.stop() },
	}
	if p.Kind == "FlowFileSource" {
		spec.Source = func(ctx context.Context, c *pythonConfig, tx flowfile.Tx) error { return c.source(ctx, tx) }
	} else {
		spec.Batch = func(ctx context.Context, c *pythonConfig, tx flowfile.Tx) error { return c.batch(ctx, tx) }
	}
	return flowfile.Define(spec)
}

func (p pythonProcessor) properties(c *pythonConfig) (properties []*flowfile.Property) {
	if p.Kind == "RecordTransform" {
		properties = append(properties,
			flowfile.Service(&c.reader, "Record Reader").Required().Doc("The service that reads the records."),
			flowfile.Service(&c.writer, "Record Writer").Required().Doc("The service that writes the results."))
	}
	count := len(p.Properties)
	c.plain, c.isSet, c.evaluated = make([]string, count), make([]bool, count), make([]flowfile.Value[string], count)
	for i, declared := range p.Properties {
		properties = append(properties, declared.bind(&c.plain[i], &c.evaluated[i]).IsSet(&c.isSet[i]))
	}
	properties = append(properties, c.timeoutProperty())
	if p.Dynamic || p.Fault != "" { // so that the fault is reported, and not every property as unknown
		properties = append(properties, flowfile.Dynamic(&c.dynamic, "Name", flowfile.Expression).Doc("A property that the processor's code reads."))
	}
	return properties
}

func (p pythonProcessor) prepare(c *pythonConfig, setup *flowfile.Setup) error {
	if p.Fault != "" {
		return errors.New(p.Fault)
	}
	c.prepare(setup)
	c.program.Op, c.program.Path, c.program.Class, c.program.Modules = "processor", p.Path, p.Class, p.Modules
	c.chooseScope(setup)
	for i, declared := range p.Properties {
		if c.addExpression(declared.Name, &c.evaluated[i]); c.isSet[i] && !c.evaluated[i].IsSet() {
			c.program.Properties[declared.Name] = c.plain[i]
		}
	}
	for i := range c.dynamic {
		c.addExpression(c.dynamic[i].Name, &c.dynamic[i].Value)
	}
	return nil
}
