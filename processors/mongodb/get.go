package mongodb

import (
	"context"

	"github.com/millrace/millrace/flowfile"
)

type getter struct {
	finder
	format            jsonFormat
	pretty, sendEmpty bool
}

// Get reads documents as JSON.
var Get = defineQuerier(flowfile.Spec[getter]{
	Type:        nifiPackage + "GetMongo",
	Doc:         "Reads the documents that a query matches from a MongoDB collection, as JSON.",
	Tags:        []string{"mongodb", "query", "json"},
	Differences: []string{partsDifference, datesDifference},
	Properties: func(c *getter) []*flowfile.Property {
		return c.findProperties(c.format.properties(
			c.format.perFileProperty().Doc("Puts up to this many documents in each FlowFile, as an array. Without it, each document is a FlowFile."),
			flowfile.Bool(&c.pretty, "Pretty Print Results JSON").Alias("use-pretty-printing").Default("true").Doc("Whether to indent Standard JSON. Extended JSON is indented only in arrays."),
			flowfile.Bool(&c.sendEmpty, "Send Empty Result").Alias("get-mongo-send-empty").Default("false").Doc("Whether a query that matches nothing makes an empty FlowFile."),
		)...)
	},
}, func(c *getter) *querier { return &c.querier }, flowfile.Success, (*getter).run)

func (c *getter) run(ctx context.Context, q *query) error {
	if err := c.find(ctx, q); err != nil {
		return err
	}
	results := &jsonResults{query: q, to: flowfile.Success, alwaysArray: c.format.perFile.IsSet(), separator: ", "}
	if results.encoder.pretty = c.pretty; !c.format.standard {
		results.encoder.pretty = results.alwaysArray
	}
	count, err := c.format.write(ctx, results)
	if err == nil && count == 0 && c.sendEmpty {
		q.tx.Send(q.create(), flowfile.Success.Route())
	}
	return err
}
