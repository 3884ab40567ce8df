package v1

import (
	"iter"
	"maps"
	"net/http"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/expr"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/trial"
	"github.com/millrace/millrace/internal/units"
)

type declaration struct {
	flowfile.Description
	Schedule     string              `json:"schedule,omitempty"`
	ServiceTypes map[string][]string `json:"serviceTypes,omitempty"`
}

func (s *server) listComponents(w http.ResponseWriter, _ *http.Request) error {
	all := s.engine.Registry().All()
	declarations := make([]declaration, len(all))
	for i, component := range all {
		d := declaration{component.Describe(), component.Schedule, map[string][]string{}}
		for _, property := range d.Properties {
			for _, service := range all {
				if property.Kind == flowfile.KindService && service.Satisfies(property) {
					d.ServiceTypes[property.Key] = append(d.ServiceTypes[property.Key], service.Type)
				}
			}
		}
		declarations[i] = d
	}
	return reply(w, object{"components": declarations})
}

// surroundings is what a component's text can refer to. Sensitive parameters read as the mask.
type surroundings struct {
	index      *flow.Index
	group      *flow.Group
	bundle     flow.Bundle
	parameters map[string]*flow.Parameter
}

// surroundingsOf takes the root group for an empty id.
func (s *server) surroundingsOf(id string) (surroundings, error) {
	snapshot := s.engine.Snapshot()
	entry, found := snapshot.Index.Lookup(id)
	if !found && id != "" {
		return surroundings{}, notFound("component", id)
	}
	around := surroundings{index: snapshot.Index, group: snapshot.Doc.Root}
	switch c := entry.Component.(type) {
	case *flow.Group:
		around.group = c
	case *flow.Processor:
		around.group, around.bundle = entry.Parent, c.Bundle
	case *flow.Service:
		around.group, around.bundle = entry.Parent, c.Bundle
	}
	around.parameters = around.index.Parameters(around.index.ParameterContext(around.group))
	return around, nil
}

func (s surroundings) parameter(name string) (string, bool) {
	switch parameter := s.parameters[name]; {
	case parameter == nil || parameter.Value == nil:
		return "", parameter != nil
	case parameter.Sensitive:
		return flow.Mask, true
	default:
		return flow.MaskURL(*parameter.Value), true
	}
}

func (s surroundings) variable(name string) (string, bool) { return s.index.Variable(s.group, name) }

type attributes map[string]string

func (a attributes) Lookup(name string) (string, bool) {
	value, found := a[name]
	return value, found
}

func (a attributes) Attributes() iter.Seq2[string, string] { return maps.All(a) }

func (s *server) evaluate(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Expression string       `json:"expression"`
		Attributes trial.Values `json:"attributes"`
		Component  string       `json:"component"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	around, err := s.surroundingsOf(request.Component)
	if err != nil {
		return err
	}
	template, err := expr.Compile(request.Expression, expr.Options{NiFi1: around.bundle.NiFi1(), Parameter: around.parameter, Variable: around.variable})
	var value string
	if err == nil {
		value, err = template.Eval(expr.Scope{File: attributes(request.Attributes)})
	}
	if err != nil {
		return reply(w, object{"error": s.engine.Redact(err.Error())})
	}
	return reply(w, object{"value": s.engine.Redact(value), "warnings": listed(template.Warnings())})
}

func (s *server) describeSchedule(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Strategy  string `json:"schedulingStrategy"`
		Period    string `json:"schedulingPeriod"`
		TimeZone  string `json:"schedulingTimeZone"`
		Component string `json:"component"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	around, err := s.surroundingsOf(request.Component)
	if err != nil {
		return err
	}
	var described object
	switch period, failure := expr.Substitute(request.Period, false, around.parameter); {
	case failure != nil:
		err = failure
	case request.Strategy == flow.CronDriven:
		described, err = describeCron(period, &flow.Processor{Bundle: around.bundle, TimeZone: request.TimeZone})
	case request.Strategy == flow.TimerDriven || request.Strategy == "":
		described, err = describeTimer(period)
	default:
		return badRequest("schedulingStrategy must be %s or %s", flow.TimerDriven, flow.CronDriven)
	}
	if err != nil {
		described = object{"error": err.Error()}
	}
	return reply(w, described)
}

func describeCron(expression string, processor *flow.Processor) (object, error) {
	const firingsShown = 5
	schedule, err := engine.ParseCron(expression, processor)
	if err != nil {
		return nil, err
	}
	next := []time.Time{}
	for at := schedule.Next(time.Now()); !at.IsZero() && len(next) < firingsShown; at = schedule.Next(at) {
		next = append(next, at.In(schedule.Location()))
	}
	zone := schedule.Location().String()
	if schedule.Location() == time.Local {
		zone, _ = time.Now().Zone()
	}
	return object{"description": schedule.Describe(), "timeZone": zone, "next": next}, nil
}

func describeTimer(text string) (object, error) {
	period, err := units.ParseDuration(text)
	if period == 0 {
		return object{"description": "Whenever there is work"}, err
	}
	return object{"description": "When it is started, then " + text + " after each time"}, err
}
