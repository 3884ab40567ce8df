package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
)

// Snapshot is one version of the flow with all that has been worked out from it. It never changes, and neither may
// its document.
type Snapshot struct {
	Doc   *flow.Document
	Index *flow.Index
	// Revision counts the edits that changed more than what is running.
	Revision uint64

	configs   map[string]*config
	steps     map[string]*step
	findings  map[string][]Finding
	versions  map[string]Version
	secrets   []string
	stored    []byte
	given     givenValues
	alerts    map[string]*flow.Alert
	clustered bool
}

// Finding is something wrong with, or doubtful about, a component.
type Finding struct {
	flow.Fault
	Property string
	// Unsupported names what Millrace lacks: a type, a property or a value. It is empty when the flow is at fault.
	Unsupported string
	// Warning marks one that does not stop the component.
	Warning bool
	// Indirect marks one that follows from a controller service that is disabled or has findings of its own.
	Indirect bool
}

// Validate plans a flow without running or connecting to anything.
func Validate(registry *Registry, doc *flow.Document) *Snapshot {
	return newPlanner(registry, doc, nil, time.Now).plan()
}

// Snapshot returns the current flow.
func (e *Engine) Snapshot() *Snapshot {
	e.lock()
	defer e.unlock()
	return e.snapshot
}

// Findings lists what was found about one component.
func (s *Snapshot) Findings(id string) []Finding { return s.findings[id] }

// Valid reports whether a component has nothing worse than warnings.
func (s *Snapshot) Valid(id string) bool { return s.problem(id) == "" }

func (s *Snapshot) problem(id string) string {
	for _, finding := range s.findings[id] {
		if !finding.Warning {
			return finding.Reason
		}
	}
	return ""
}

// AllFindings lists every finding in the order of the file, without the indirect ones.
func (s *Snapshot) AllFindings() []Finding {
	var all []Finding
	for _, id := range slices.Sorted(maps.Keys(s.findings)) {
		all = append(all, s.findings[id]...)
	}
	all = slices.DeleteFunc(all, func(f Finding) bool { return f.Indirect })
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Place.Line, b.Place.Line), cmp.Compare(a.Place.Column, b.Place.Column))
	})
	return all
}

// Blockers lists what keeps the flow from running as a whole. Disabled processors, and services that no other
// processor uses, do not.
func (s *Snapshot) Blockers() (faults flow.Faults) {
	used := map[string]bool{}
	for _, p := range s.Doc.Root.AllProcessors() {
		if p.State != flow.Disabled {
			used[p.ID] = true
			s.configs[p.ID].walkServices(func(service *config) { used[service.id] = true })
		}
	}
	for _, finding := range s.AllFindings() {
		if _, configurable := s.configs[finding.ID]; !finding.Warning && (used[finding.ID] || !configurable) {
			faults = append(faults, finding.Fault)
		}
	}
	return faults
}

// Component returns the declaration behind a processor or service, or nil when its type is unknown.
func (s *Snapshot) Component(id string) *flowfile.Component {
	if c := s.configs[id]; c != nil {
		return c.component
	}
	return nil
}

// Relationships lists a processor's relationships, with those that follow from its properties.
func (s *Snapshot) Relationships(id string) []flowfile.Relationship {
	if c := s.configs[id]; c != nil {
		return c.instance.Relationships
	}
	return nil
}

// Services lists the ids of the controller services that a component refers to directly.
func (s *Snapshot) Services(id string) (ids []string) {
	if c := s.configs[id]; c != nil {
		for _, service := range c.services {
			if service != nil && !slices.Contains(ids, service.id) {
				ids = append(ids, service.id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// Parameters lists the names of the parameters that a component refers to.
func (s *Snapshot) Parameters(id string) []string {
	if c := s.configs[id]; c != nil {
		return slices.Sorted(maps.Keys(c.parameters))
	}
	return nil
}

// IsSource reports whether a run fires this processor.
func (s *Snapshot) IsSource(id string) bool { return s.steps[id] != nil && s.steps[id].isSource }

// OnPrimary reports whether a processor runs only on a cluster's primary node.
func (s *Snapshot) OnPrimary(id string) bool { return s.steps[id] != nil && s.steps[id].primaryOnly }

// ReachesOutside reports whether running a processor can change, or take from, anything but its own FlowFiles and
// state, as far as its declaration and services show.
func (s *Snapshot) ReachesOutside(id string) (reaches bool) {
	c := s.configs[id]
	if c == nil || c.component == nil {
		return false
	}
	c.walkServices(func(service *config) { reaches = reaches || service.instance.Outside })
	i := c.instance
	fetches := i.Source != nil && c.component.Name() != "GenerateFlowFile"
	return reaches || fetches || i.Outside || i.Effect || i.Resolve != nil || i.Acknowledge != nil || i.Listen != nil
}
