package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

const nameAttribute = "record.sink.name"

type lookup struct {
	sinks []flowfile.Named[RecordSinkService]
}

// Lookup picks one of several sinks for each FlowFile.
var Lookup = flowfile.DefineService(flowfile.ServiceSpec[lookup]{
	Type: "org.apache.nifi.record.sink.lookup.RecordSinkServiceLookup",
	Doc:  "Picks the record sink that a FlowFile's record.sink.name attribute names.",
	Tags: []string{"record", "sink", "lookup"},
	Properties: func(c *lookup) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Dynamic(&c.sinks, "Sink name", flowfile.Service[RecordSinkService]).Doc("The sink for FlowFiles with this record.sink.name."),
		}
	},
	Prepare: func(c *lookup, _ *flowfile.Setup) error {
		if len(c.sinks) == 0 {
			return errors.New("add a property for each name, whose value is its record sink")
		}
		return nil
	},
})

// Send implements RecordSinkService.
func (c *lookup) Send(ctx context.Context, f flowfile.File, readers record.ReaderFactory) (Delivery, error) {
	name := f.Get(nameAttribute)
	for _, sink := range c.sinks {
		if sink.Name == name {
			return sink.Value.Send(ctx, f, readers)
		}
	}
	return Delivery{}, fmt.Errorf("the attribute %s is %q, which names no sink", nameAttribute, name)
}
