package nifi

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

func processorConfig(p *flow.Processor) object {
	return object{
		"schedulingPeriod": &p.SchedulingPeriod, "schedulingStrategy": &p.SchedulingStrategy, "schedulingTimeZone": &p.TimeZone,
		"executionNode": &p.ExecutionNode, "penaltyDuration": &p.PenaltyDuration, "yieldDuration": &p.YieldDuration,
		"bulletinLevel": &p.BulletinLevel, "runDurationMillis": &p.RunDurationMillis, "concurrentlySchedulableTaskCount": &p.Tasks,
		"comments": &p.Comments, "annotationData": &p.AnnotationData, "autoTerminatedRelationships": &p.AutoTerminated,
		"retriedRelationships": &p.RetriedRelationships, "retryCount": &p.RetryCount, "backoffMechanism": &p.BackoffMechanism,
		"maxBackoffPeriod": &p.MaxBackoffPeriod,
	}
}

func describeProcessor(c *call, entry flow.Entry) (component ordered, entity object) {
	p, declaration := entry.Component.(*flow.Processor), c.Component(entry.ID)
	properties, descriptors := c.describeProperties(c.configurable(entry))
	input, stateful := flowfile.InputAllowed, false
	if declaration != nil {
		input, stateful = declaration.Input, declaration.Stateful != ""
	}
	config := ordered{
		{"properties", properties}, {"descriptors", descriptors}, {"sensitiveDynamicPropertyNames", p.SensitiveDynamic},
		{"schedulingPeriod", p.SchedulingPeriod}, {"schedulingStrategy", p.SchedulingStrategy}, {"schedulingTimeZone", optional(p.TimeZone)},
		{"executionNode", p.ExecutionNode}, {"penaltyDuration", p.PenaltyDuration}, {"yieldDuration", p.YieldDuration},
		{"bulletinLevel", p.BulletinLevel}, {"runDurationMillis", p.RunDurationMillis}, {"concurrentlySchedulableTaskCount", p.Tasks},
		{"comments", p.Comments}, {"annotationData", optional(p.AnnotationData)}, {"autoTerminatedRelationships", p.AutoTerminated},
		{"retriedRelationships", p.RetriedRelationships}, {"retryCount", p.RetryCount}, {"backoffMechanism", p.BackoffMechanism},
		{"maxBackoffPeriod", p.MaxBackoffPeriod}, {"lossTolerant", false},
	}
	relationships := each(c.Relationships(p.ID), func(r flowfile.Relationship) object {
		return object{"name": r.Name, "description": r.Description, "autoTerminate": engine.NamedIn(r, p.AutoTerminated), "retry": engine.NamedIn(r, p.RetriedRelationships)}
	})
	component = ordered{
		{"name", p.Name}, {"type", fullType(declaration, p.Type)}, {"bundle", bundleOf(p.Bundle)}, {"position", position(p.Position)},
		{"state", stateName(p.State)}, {"style", texts(p.Style)}, {"relationships", relationships}, {"config", config},
		{"inputRequirement", string(input)}, {"persistsState", stateful}, {"extensionMissing", declaration == nil},
		{"executionNodeRestricted", declaration != nil && declaration.PrimaryOnly},
		{"supportsSensitiveDynamicProperties", declaration == nil || c.declared(declaration).dynamic},
		{"validationStatus", c.validationStatus(p.ID)}, {"validationErrors", c.validationErrors(p.ID)},
	}
	return component, object{"status": c.componentStatus(entry), "inputRequirement": string(input)}
}

func texts(values map[string]string) object {
	all := make(object, len(values))
	for key, value := range values {
		all[key] = value
	}
	return all
}

// requestedType reads the type of a new component.
func (d *draft) requestedType(p patch, k flow.Kind) (*flowfile.Component, error) {
	var name string
	if err := p.into(object{"type": &name}); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, badRequest("a new %s needs a type", k.Noun())
	}
	declaration := d.engine.Registry().Find(name)
	if declaration == nil || declaration.IsService != (k == flow.KindService) {
		return nil, conflict("there is no %s of type %s", k.Noun(), name)
	}
	return declaration, nil
}

func addProcessor(d *draft, in *flow.Group, p patch) (string, error) {
	declaration, err := d.requestedType(p, flow.KindProcessor)
	if err != nil {
		return "", err
	}
	processor := flow.NewProcessor(declaration.Type)
	processor.Bundle, processor.SchedulingPeriod = currentBundle, cmp.Or(declaration.Schedule, processor.SchedulingPeriod)
	in.Processors = append(in.Processors, processor)
	return processor.ID, nil
}

func updateProcessor(d *draft, entry flow.Entry, p patch) error {
	processor := entry.Component.(*flow.Processor)
	var config patch
	if err := p.into(object{"position": &processor.Position, "style": &processor.Style, "config": &config}); err != nil {
		return err
	}
	err := d.whileStopped(entry, func() any { return comparableProcessor(*processor) }, func() error {
		return cmp.Or(p.into(object{"name": &processor.Name}), config.into(processorConfig(processor)), d.setProperties(entry, config))
	})
	if err != nil {
		return err
	}
	return d.patchState(entry, p)
}

// comparableProcessor makes an empty list the same as none.
func comparableProcessor(p flow.Processor) flow.Processor {
	for _, list := range []*[]string{&p.AutoTerminated, &p.RetriedRelationships} {
		*list = slices.Sorted(slices.Values(*list))
	}
	return p
}

// releaseNode lets a processor, port or funnel go once nothing feeds it, and takes its outgoing connections with it.
func releaseNode(d *draft, entry flow.Entry) error {
	if err := d.requireStopped(entry); err != nil {
		return err
	}
	var outgoing []flow.Entry
	for _, connection := range d.doc.Root.AllConnections() {
		if connection.Source == entry.ID {
			found, _ := d.index.Lookup(connection.ID)
			outgoing = append(outgoing, found)
		} else if connection.Destination == entry.ID {
			return conflict("%s cannot be removed while it has an incoming connection", title(entry))
		}
	}
	for _, connection := range outgoing {
		if err := releaseConnection(d, connection); err != nil {
			return err
		}
		connection.Parent.Remove(connection.ID)
	}
	return nil
}
