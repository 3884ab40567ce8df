package millrace

import (
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

// Flow is a flow file that has been read.
type Flow struct {
	name   string
	doc    *flow.Document
	faults flow.Faults
}

// Fault is one thing wrong with a flow, with its file, place and component.
type Fault = flow.Fault

// Faults is all that is wrong with a flow. As an error it lists one a line.
type Faults = flow.Faults

// ReadOptions adjusts the reading of a flow.
type ReadOptions struct {
	// NiFiKey is the nifi.sensitive.props.key that a flow.json or flow.xml was encrypted with.
	NiFiKey string
}

// ReadFlow reads a hand-written JSON or YAML flow, or any of NiFi's file forms. The error is for a file that is
// not a flow; Validate and Load report what is wrong within one.
func ReadFlow(path string, options ReadOptions) (*Flow, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, flow.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return ParseFlow(path, data, options)
}

// ParseFlow is ReadFlow for a flow in memory. The name appears in messages.
func ParseFlow(name string, data []byte, options ReadOptions) (*Flow, error) {
	doc, faults, err := flow.Read(name, data, flow.Options{SensitiveKey: options.NiFiKey})
	if err != nil {
		return nil, err
	}
	return &Flow{name, doc, faults}, nil
}

// Parameters lists the names of the parameters that the flow declares.
func (f *Flow) Parameters() (names []string) {
	for _, context := range f.doc.ParameterContexts {
		for _, parameter := range context.Parameters {
			names = append(names, parameter.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SetParameter gives a value to a parameter in every context that declares it, and to a NiFi 1 variable of that name.
// It reports whether there was one; if not, the parameter is added, so that a flow need not declare it.
func (f *Flow) SetParameter(name, value string) (declared bool) {
	for _, context := range f.doc.ParameterContexts {
		for _, parameter := range context.Parameters {
			if parameter.Name == name {
				parameter.Value, parameter.Provided, declared = &value, false, true
			}
		}
	}
	for group := range f.doc.Root.AllGroups() {
		if _, found := group.Variables[name]; found {
			group.Variables[name], declared = value, true
		}
	}
	if declared {
		return true
	}
	if root := f.doc.Root; root.ParameterContext == "" {
		root.ParameterContext = "given parameters"
		f.doc.ParameterContexts = append(f.doc.ParameterContexts, &flow.ParameterContext{ID: root.ID + "-parameters", Name: root.ParameterContext})
	}
	for _, context := range f.doc.ParameterContexts {
		context.Parameters = append(context.Parameters, &flow.Parameter{Name: name, Value: &value})
	}
	return false
}

// Uses reports whether any component refers to a parameter.
func (f *Flow) Uses(parameter string) bool {
	encoded, err := flow.Marshal(&flow.Document{Root: f.doc.Root})
	return err == nil && regexp.MustCompile(`#\{\s*'?`+regexp.QuoteMeta(parameter)+`'?\s*\}`).Match(encoded)
}

// runnable enables the services, which every export of NiFi's has as disabled.
func (f *Flow) runnable(start bool) *flow.Document {
	doc := f.doc.Clone()
	run := func(state *string) {
		if start && *state != flow.Disabled {
			*state = flow.Running
		}
	}
	for entry := range doc.All() {
		switch component := entry.Component.(type) {
		case *flow.Service:
			component.State = flow.Enabled
		case *flow.Processor:
			run(&component.State)
		case *flow.Port:
			run(&component.State)
		}
	}
	flow.Layout(doc.Root)
	return doc
}

// Check returns the Faults for which Load would refuse the flow, or nil.
func (f *Flow) Check(components []*flowfile.Component) error {
	return f.blockers(engine.NewRegistry(components...))
}

func (f *Flow) blockers(registry *engine.Registry) error {
	faults := slices.Concat(f.faults, engine.Validate(registry, f.runnable(false)).Blockers())
	faults.Sort()
	return faults.Err()
}

// Report is what validation found.
type Report struct {
	Processors int
	// Unsupported lists what Millrace lacks, Invalid what the flow gets wrong or leaves unset, and Warnings what
	// is valid but deserves a look.
	Unsupported       []Unsupported
	Invalid, Warnings Faults
}

// Unsupported is the use of a type, a property or a value that Millrace lacks.
type Unsupported struct {
	Fault
	Name string
}

// OK reports whether nothing is unsupported or invalid.
func (r Report) OK() bool { return len(r.Unsupported) == 0 && len(r.Invalid) == 0 }

// Validate checks the flow against some components, without running or connecting to anything.
func (f *Flow) Validate(components []*flowfile.Component) Report {
	report := Report{Invalid: slices.Clone(f.faults), Warnings: slices.Clone(f.doc.Notes)}
	for range f.doc.Root.AllProcessors() {
		report.Processors++
	}
	for _, finding := range engine.Validate(engine.NewRegistry(components...), f.runnable(false)).AllFindings() {
		switch {
		case finding.Unsupported != "":
			report.Unsupported = append(report.Unsupported, Unsupported{finding.Fault, finding.Unsupported})
		case finding.Warning:
			report.Warnings = append(report.Warnings, finding.Fault)
		default:
			report.Invalid = append(report.Invalid, finding.Fault)
		}
	}
	report.Invalid.Sort()
	return report
}

// FindComponent returns the component that a type name means in a flow, or nil.
func FindComponent(components []*flowfile.Component, name string) *flowfile.Component {
	return engine.NewRegistry(components...).Find(name)
}
