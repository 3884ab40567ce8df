package mongodb

import (
	"context"
	"math"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
)

type deleter struct {
	target
	reach      reach
	mustDelete bool
}

// Delete removes the documents that a FlowFile's query matches.
var Delete = flowfile.Define(flowfile.Spec[deleter]{
	Type:        nifiPackage + "DeleteMongo",
	Doc:         "Deletes from a MongoDB collection what the query in a FlowFile's content matches.",
	Tags:        []string{"mongodb", "delete"},
	Differences: []string{waitsForServer},
	Properties: func(c *deleter) []*flowfile.Property {
		return c.writerProperties(
			reachProperty(&c.reach, "Delete Mode", "Delete", "attr", "mongodb.delete.mode").Alias("delete-mongo-delete-mode"),
			flowfile.Bool(&c.mustDelete, "Fail When Nothing Is Deleted").Alias("delete-mongo-fail-on-no-delete").Default("true").
				Doc("Whether a query that matches nothing is a failure."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The server confirmed the deletion."),
		flowfile.Failure.Doc("The query was refused or matched nothing."),
	},
	Outside: true,
	Prepare: (*deleter).prepare,
	Start:   func(_ context.Context, c *deleter, _ flowfile.Host) error { return c.start() },
	Stop:    (*deleter).stop,
	Batch: func(ctx context.Context, c *deleter, tx flowfile.Tx) error {
		return writeBatch(ctx, &c.target, tx, bulkOptions{size: math.MaxInt, counts: c.mustDelete}, func(b *bulk, j *job) error {
			action, err := c.reach.choose(j.file, deleteOne, deleteMany)
			if err != nil {
				return err
			}
			filter, err := readDocument(j.file, charset.UTF8)
			if err != nil {
				return err
			}
			return b.add(ctx, j, write{action: action, filter: filter})
		}, func(j *job) flowfile.Route {
			switch {
			case c.mustDelete && !j.counted:
				return flowfile.Failure.Because("an UNACKNOWLEDGED deletion does not say whether it deleted anything")
			case c.mustDelete && j.deleted == 0:
				return flowfile.Failure.Because("the query matched no document")
			}
			return flowfile.Success.Route()
		})
	},
})
