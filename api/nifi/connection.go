package nifi

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

func describeConnection(c *call, entry flow.Entry) (component ordered, entity object) {
	connection := entry.Component.(*flow.Connection)
	source, destination := c.entry(connection.Source), c.entry(connection.Destination)
	end := func(entry flow.Entry) ordered {
		return ordered{
			{"id", entry.ID}, {"type", entry.Kind}, {"groupId", entry.Parent.ID}, {"name", entry.Title()}, {"running", c.status().Nodes[entry.ID].Running},
		}
	}
	bends := each(connection.Bends, func(bend flow.Position) object { return object{"x": bend.X, "y": bend.Y} })
	component = ordered{
		{"name", connection.Name}, {"source", end(source)}, {"destination", end(destination)}, {"expected", optional(connection.Expected)},
		{"backPressureObjectThreshold", connection.BackPressureCount}, {"backPressureDataSizeThreshold", connection.BackPressureSize},
		{"flowFileExpiration", connection.Expiration}, {"prioritizers", connection.Prioritizers},
		{"loadBalanceStrategy", connection.LoadBalanceStrategy}, {"loadBalancePartitionAttribute", connection.PartitioningAttribute},
		{"loadBalanceCompression", connection.LoadBalanceCompression}, {"loadBalanceStatus", c.balanceStatus(connection)},
		{"bends", bends}, {"labelIndex", connection.LabelIndex}, {"zIndex", connection.ZIndex},
	}
	if source.Kind == flow.KindProcessor {
		var available []string
		for _, relationship := range c.Relationships(source.ID) {
			available = append(available, relationship.Name)
		}
		component = append(component, member{"selectedRelationships", connection.Relationships}, member{"availableRelationships", available})
	}
	return component, object{
		"status": c.componentStatus(entry), "bends": bends, "labelIndex": connection.LabelIndex, "zIndex": connection.ZIndex,
		"sourceId": source.ID, "sourceGroupId": source.Parent.ID, "sourceType": source.Kind,
		"destinationId": destination.ID, "destinationGroupId": destination.Parent.ID, "destinationType": destination.Kind,
	}
}

type reference struct {
	ID string `json:"id"`
}

func addConnection(d *draft, in *flow.Group, p patch) (string, error) {
	var source, destination reference
	if err := p.into(object{"source": &source, "destination": &destination}); err != nil {
		return "", err
	}
	connection := flow.NewConnection(in, source.ID, destination.ID)
	in.Connections = append(in.Connections, connection)
	return connection.ID, nil
}

func updateConnection(d *draft, entry flow.Entry, p patch) error {
	connection := entry.Component.(*flow.Connection)
	source, destination := reference{connection.Source}, reference{connection.Destination}
	selected := slices.Clone(connection.Relationships)
	err := p.into(object{
		"name": &connection.Name, "source": &source, "destination": &destination, "selectedRelationships": &connection.Relationships,
		"backPressureObjectThreshold": &connection.BackPressureCount, "backPressureDataSizeThreshold": &connection.BackPressureSize,
		"flowFileExpiration": &connection.Expiration, "prioritizers": &connection.Prioritizers, "expected": &connection.Expected,
		"loadBalanceStrategy": &connection.LoadBalanceStrategy, "loadBalancePartitionAttribute": &connection.PartitioningAttribute,
		"loadBalanceCompression": &connection.LoadBalanceCompression,
		"bends":                  &connection.Bends, "labelIndex": &connection.LabelIndex, "zIndex": &connection.ZIndex,
	})
	if err != nil {
		return err
	}
	if source.ID != connection.Source {
		return badRequest("the source of a connection cannot be changed")
	}
	if destination.ID != connection.Destination {
		if err := d.requireStopped(d.entry(connection.Destination)); err != nil {
			return err
		}
		connection.Destination = destination.ID
	}
	connection.Relationships = slices.DeleteFunc(connection.Relationships, func(name string) bool { return name == "" })
	return d.checkRelationships(connection, selected)
}

// checkRelationships refuses a newly selected name that the source does not have.
func (d *draft) checkRelationships(connection *flow.Connection, before []string) error {
	// A processor that is invalid may not have said yet which relationships its properties add.
	declaration := d.Component(connection.Source)
	if declaration == nil || d.declared(declaration).dynamic && !d.Valid(connection.Source) {
		return nil
	}
	for _, name := range connection.Relationships {
		has := func(r flowfile.Relationship) bool { return engine.NamedIn(r, []string{name}) }
		if !slices.Contains(before, name) && !slices.ContainsFunc(d.Relationships(connection.Source), has) {
			return badRequest("%s has no relationship %q", title(d.entry(connection.Source)), name)
		}
	}
	return nil
}

func releaseConnection(d *draft, entry flow.Entry) error {
	connection := entry.Component.(*flow.Connection)
	return cmp.Or(d.requireStopped(d.entry(connection.Source)), d.requireStopped(d.entry(connection.Destination)))
}
