package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/cron"
	"github.com/millrace/millrace/internal/expr"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/units"
)

// step is how one version of the flow has a processor, port or funnel run.
type step struct {
	*config
	title, groupID string
	kind           flow.Kind
	state          string
	problem        string // why it is invalid

	failurePort bool
	isSource    bool
	// In a cluster, primaryOnly keeps it to the primary node, and clusterState gives all nodes one state.
	primaryOnly, clusterState bool
	inStatelessGroup          bool
	cron                      *cron.Schedule
	timing                    string // the schedule as written, to notice a change
	period                    time.Duration
	tasks                     int
	penalty, yield            time.Duration

	// strict says that a relationship must be connected or terminated, as NiFi has it.
	strict              bool
	terminated, retried []string
	retries             int
	retryByYield        bool
	maxBackoff          time.Duration
}

// passThrough is the relationship of ports and funnels.
const passThrough = "through"

var passThroughInstance = flowfile.Instance{
	Relationships: []flowfile.Relationship{{Name: passThrough}},
	Each: func(_ context.Context, t flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		for _, count := range t.(*tx).batchCounts {
			f.Set(count.Name, count.Value)
		}
		return flowfile.Route{Name: passThrough}, nil
	},
}

// planner works out a Snapshot from a document.
type planner struct {
	*Snapshot
	registry *Registry
	previous map[string]*config
	now      func() time.Time

	incoming, outgoing map[string][]*flow.Connection
	parameters         map[*flow.ParameterContext]map[string]flowfile.Parameter
	variables          map[*flow.Group]map[string]string
	visiting           map[string]bool
	fetched            map[*flow.ParameterContext]map[string]string
}

func newPlanner(registry *Registry, doc *flow.Document, previous *Snapshot, now func() time.Time) *planner {
	p := &planner{
		Snapshot: &Snapshot{Doc: doc, Index: doc.Index(), configs: map[string]*config{}, steps: map[string]*step{}, findings: map[string][]Finding{}},
		registry: registry, now: now, incoming: map[string][]*flow.Connection{}, outgoing: map[string][]*flow.Connection{},
		parameters: map[*flow.ParameterContext]map[string]flowfile.Parameter{}, variables: map[*flow.Group]map[string]string{},
		visiting: map[string]bool{}, fetched: map[*flow.ParameterContext]map[string]string{},
	}
	if previous != nil {
		p.previous, p.given, p.clustered = previous.configs, previous.given, previous.clustered
	}
	for _, c := range doc.Root.AllConnections() {
		p.incoming[c.Destination] = append(p.incoming[c.Destination], c)
		p.outgoing[c.Source] = append(p.outgoing[c.Source], c)
	}
	return p
}

func (e *Engine) plan(doc *flow.Document, previous *Snapshot) *Snapshot {
	p := newPlanner(e.options.Registry, doc, previous, e.options.Now)
	p.clustered = e.cluster != nil
	return p.plan()
}

func (p *planner) plan() *Snapshot {
	for entry := range p.Doc.All() {
		switch component := entry.Component.(type) {
		case *flow.Processor:
			p.planProcessor(entry, component)
		case *flow.Service:
			p.reportConfig(entry, p.service(component))
		case *flow.Port:
			p.planPort(entry, component)
		case *flow.Funnel:
			p.addPassThrough(entry, flow.Running)
		case *flow.Group:
			p.planAlert(entry, component)
		case *flow.ParameterContext:
			for _, parameter := range component.Parameters {
				if parameter.Sensitive && parameter.Value != nil {
					p.secrets = append(p.secrets, *parameter.Value)
				}
			}
		case *flow.RemoteGroup:
			p.lack(entry, entry.Place, "RemoteProcessGroup", "site-to-site links are not supported; send with InvokeHTTP to ListenHTTP")
		}
	}
	redactor := newRedactor(p.secrets)
	for _, findings := range p.findings {
		for i := range findings {
			findings[i].Reason = redactor.redact(findings[i].Reason)
		}
	}
	for id, s := range p.steps {
		s.problem = p.problem(id)
	}
	return p.Snapshot
}

func (p *planner) add(finding Finding) {
	p.findings[finding.ID] = append(p.findings[finding.ID], finding)
}

func (p *planner) refuse(entry flow.Entry, at flow.Place, format string, args ...any) {
	p.add(Finding{Fault: entry.Fault(at, format, args...)})
}

func (p *planner) lack(entry flow.Entry, at flow.Place, what, reason string) {
	p.add(Finding{Fault: entry.Fault(at, "%s", reason), Unsupported: what})
}

func (p *planner) planPort(entry flow.Entry, port *flow.Port) {
	p.addPassThrough(entry, port.State)
	p.steps[entry.ID].failurePort = port.Function == "FAILURE"
	if entry.Kind != flow.KindInputPort && entry.Kind != flow.KindOutputPort {
		p.add(Finding{Fault: entry.Fault(entry.Place, "site-to-site links are not supported"), Indirect: true})
	}
}

func (p *planner) addPassThrough(entry flow.Entry, state string) {
	c := &config{settings: settings{id: entry.ID, name: entry.Title()}, instance: &passThroughInstance}
	p.steps[entry.ID] = &step{
		config: c, title: entry.Title(), groupID: entry.Parent.ID, kind: entry.Kind, state: state,
		tasks: 1, strict: true, yield: time.Second, inStatelessGroup: isStateless(p.Index, entry.Parent),
	}
}

func (p *planner) planProcessor(entry flow.Entry, processor *flow.Processor) {
	id := processor.ID
	fed := slices.ContainsFunc(p.incoming[id], func(c *flow.Connection) bool { return c.Source != id })
	c := p.configure(entry.Parent, settings{
		id: id, name: processor.Name, typeName: processor.Type, version: processor.Bundle.Version, annotation: processor.AnnotationData,
		hasInput: fed, properties: processor.Properties, sensitive: slices.Concat(processor.SensitiveDynamic, processor.Secrets),
	})
	p.configs[id] = c
	p.reportConfig(entry, c)
	// flow.Check reports a duration that does not parse.
	duration := func(text string) time.Duration { d, _ := units.ParseDuration(text); return d }
	s := &step{
		config: c, title: entry.Title(), groupID: entry.Parent.ID, kind: entry.Kind, state: processor.State,
		isSource: !fed && c.instance.Source != nil, tasks: max(processor.Tasks, 1), strict: processor.Bundle.Version != "",
		penalty: duration(processor.PenaltyDuration), yield: duration(processor.YieldDuration),
		terminated: processor.AutoTerminated, retried: processor.RetriedRelationships, retries: processor.RetryCount,
		retryByYield: processor.BackoffMechanism == flow.YieldProcessor, maxBackoff: duration(processor.MaxBackoffPeriod),
	}
	p.steps[id], s.inStatelessGroup = s, isStateless(p.Index, entry.Parent)
	p.planSchedule(entry, processor, s)
	if c.component == nil {
		return
	}
	onPrimary := p.clustered && (processor.ExecutionNode == flow.PrimaryNode || c.component.PrimaryOnly || c.instance.PrimaryOnly)
	s.primaryOnly, s.clusterState = onPrimary && !fed, onPrimary || p.clustered && c.instance.ClusterState
	switch {
	case onPrimary && fed && !c.component.PrimaryOnly:
		p.refuse(entry, entry.Place.Setting("executionNode"), "a processor with an incoming connection cannot run on the primary node only; "+
			"run it on all nodes, and balance the connection to a single node")
	case c.instance.Listen != nil && s.inStatelessGroup:
		p.lack(entry, entry.Place, c.component.Name()+" in a stateless group", "a listener cannot be in a stateless group; connect it to the group's input port")
	case c.component.Input == flowfile.InputRequired && !fed:
		p.refuse(entry, entry.Place, "%s needs an incoming connection", c.component.Name())
	case c.component.Input == flowfile.InputForbidden && len(p.incoming[id]) > 0:
		p.refuse(entry, entry.Place, "%s takes no incoming connections", c.component.Name())
	}
	p.checkRelationships(entry, s)
}

func (p *planner) planSchedule(entry flow.Entry, processor *flow.Processor, s *step) {
	parameters := p.parametersOf(entry.Parent)
	period, err := expr.Substitute(processor.SchedulingPeriod, false, func(name string) (string, bool) {
		parameter, found := parameters[name]
		return parameter.Value, found && !parameter.Sensitive
	})
	s.timing = processor.SchedulingStrategy + " " + period + " " + processor.TimeZone
	if _, err := time.LoadLocation(processor.TimeZone); err != nil {
		p.refuse(entry, entry.Place.Setting("schedulingTimeZone"), "schedulingTimeZone: %q is not a name such as Europe/Berlin", processor.TimeZone)
		processor = new(*processor)
		processor.TimeZone = "" // so that the schedule is still checked
	}
	switch {
	case err != nil:
	case processor.SchedulingStrategy == flow.CronDriven:
		s.cron, err = ParseCron(period, processor)
	default:
		s.period, err = units.ParseDuration(period)
	}
	if err != nil {
		p.refuse(entry, entry.Place.Setting("schedulingPeriod"), "schedulingPeriod: %v", err)
	}
}

// ParseCron reads a cron expression in the dialect and time zone of a processor.
func ParseCron(expression string, processor *flow.Processor) (*cron.Schedule, error) {
	dialect, zone := cron.Spring, time.Local
	if processor.Bundle.NiFi1() {
		dialect = cron.Quartz
	}
	if processor.TimeZone != "" {
		var err error
		if zone, err = time.LoadLocation(processor.TimeZone); err != nil {
			return nil, err
		}
	}
	return cron.Parse(expression, dialect, zone)
}

// means reports whether a flow's name for a relationship means this one.
func means(relationship flowfile.Relationship, name string) bool {
	return relationship.Name == name || slices.Contains(relationship.Aliases, name) ||
		!relationship.Dynamic && strings.EqualFold(relationship.Name, name)
}

// NamedIn reports whether one of a flow's names means a relationship.
func NamedIn(relationship flowfile.Relationship, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return means(relationship, name) })
}

func (p *planner) checkRelationships(entry flow.Entry, s *step) {
	relationships := s.instance.Relationships
	known := make([]string, len(relationships))
	for i, relationship := range relationships {
		known[i] = relationship.Name
	}
	check := func(at flow.Place, names []string) {
		for _, name := range names {
			// An invalid processor has not said which relationships its properties add. NiFi keeps stale names.
			if s.valid() && !slices.ContainsFunc(relationships, func(r flowfile.Relationship) bool { return means(r, name) }) {
				reason := fmt.Sprintf("%s has no relationship %q; it has: %s", s.component.Name(), name, strings.Join(known, ", "))
				p.add(Finding{Fault: entry.Fault(at, "%s", reason), Warning: s.strict})
			}
		}
	}
	var connected []string
	for _, connection := range p.outgoing[entry.ID] {
		check(connection.Place.Setting("selectedRelationships"), connection.Relationships)
		connected = append(connected, connection.Relationships...)
	}
	if !s.strict {
		check(entry.Place.Setting("autoTerminatedRelationships"), s.terminated)
		check(entry.Place.Setting("retriedRelationships"), s.retried)
	}
	for _, relationship := range relationships {
		// Prepare may withdraw a relationship, so only a bare processor or a valid one can be judged.
		if (s.valid() || len(connected) == 0 && len(s.terminated) == 0) && !s.ends(relationship) && !NamedIn(relationship, connected) {
			p.refuse(entry, entry.Place, "the relationship %q is neither connected nor auto-terminated", relationship.Name)
		}
	}
}

// ends reports whether a FlowFile may end at a relationship that has no connection. A failed one is kept anyway.
func (s *step) ends(relationship flowfile.Relationship) bool {
	return !s.strict || relationship.Fails || relationship.Optional || NamedIn(relationship, s.terminated)
}

func (p *planner) reportConfig(entry flow.Entry, c *config) {
	p.secrets = append(p.secrets, c.report.Secrets...)
	typeName := flowfile.ShortType(c.typeName)
	if c.component == nil {
		p.lack(entry, entry.Place.Setting("type"), typeName, fmt.Sprintf("Millrace has no %s of type %s%s", entry.Kind.Noun(), typeName, p.adviceFor(c)))
		return
	}
	finding := func(problem flowfile.Problem) Finding {
		at := entry.Place
		for key := range c.properties {
			if descriptor, _ := c.component.Property(key); key == problem.Property || descriptor.Key == problem.Property && descriptor.Key != "" {
				at = entry.Place.Property(key)
			}
		}
		reason := strings.ReplaceAll(c.withoutURLPasswords(problem.Reason), "\n", "; ") // a line without its place would be lost
		return Finding{Fault: entry.Fault(at, "%s", reason), Property: problem.Property}
	}
	for _, problem := range c.report.Problems {
		f := finding(problem)
		f.Indirect = strings.HasSuffix(problem.Reason, errBrokenService.Error())
		if problem.Unsupported {
			f.Unsupported = strings.TrimSuffix(c.component.Name()+": "+problem.Property, ": ")
		}
		p.add(f)
	}
	for _, warning := range c.report.Warnings {
		f := finding(warning)
		f.Warning = true
		p.add(f)
	}
	if !c.isService {
		c.walkServices(func(service *config) {
			if flow.Find[flow.Service](p.Index, service.id).State == flow.Disabled {
				p.add(Finding{Fault: entry.Fault(entry.Place, "the service %q is disabled", service.name), Indirect: true})
			}
		})
	}
}
