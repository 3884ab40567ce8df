package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
)

type recordPutter struct {
	target
	reader  record.ReaderFactory
	options bulkOptions
	encoder recordEncoder
	ids     idSource
	keys    []string
	reach   reach
}

// PutRecord writes each record as one document.
var PutRecord = flowfile.Define(flowfile.Spec[recordPutter]{
	Type: nifiPackage + "PutMongoRecord",
	Doc:  "Inserts a FlowFile's records into a MongoDB collection, or upserts them by key.",
	Tags: []string{"mongodb", "record", "insert", "upsert"},
	Differences: []string{
		waitsForServer, repeatsDifference,
		"A time finer than a millisecond fails the FlowFile unless " + finerTimesKey + " says to truncate it, as NiFi does.",
		"A null _id counts as none.",
	},
	Properties: func(c *recordPutter) []*flowfile.Property {
		const keys = "Update Key Fields"
		return c.writerProperties(
			recordio.ReaderProperty(&c.reader),
			flowfile.Int(&c.options.size, "Batch Size", 1).Alias("insert_count").Default("100").Required().Doc("The most documents in one request. Large loads are faster with 10000."),
			flowfile.Bool(&c.options.ordered, "Ordered").Alias("ordered").Default("False").Doc("Whether nothing is written after a refused record. Otherwise the rest of its request is."),
			flowfile.Bool(&c.options.bypassValidation, "Bypass Validation").Alias("bypass-validation").Default("False").Default1("True").Doc("Whether to skip the collection's validator."),
			flowfile.Parsed(&c.keys, keys, parseKeys).Alias("update-key-fields").Doc("Fields or dotted paths, between commas. With them, each record sets its fields in the document that matches, or makes one."),
			reachProperty(&c.reach, "Update Mode", "Update", "flowfile-attribute", updateModeAttribute).Alias("update-mode").DependsOn(keys),
			c.ids.property(),
			flowfile.Choice(&c.encoder.truncates, finerTimesKey, flowfile.Opt("Fail", false), flowfile.Opt("Truncate", true)).Default("Fail").
				Doc("What to do with a time that a MongoDB date cannot hold."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The server confirmed every record."),
		flowfile.Failure.Doc("A record could not be read or was refused. Others may have been written."),
	},
	Outside: true,
	Prepare: func(c *recordPutter, setup *flowfile.Setup) error {
		c.ids.processor = setup.ID
		return c.prepare(setup)
	},
	Start: func(_ context.Context, c *recordPutter, _ flowfile.Host) error { return c.start() },
	Stop:  (*recordPutter).stop,
	Batch: func(ctx context.Context, c *recordPutter, tx flowfile.Tx) error {
		return writeBatch(ctx, &c.target, tx, c.options, func(b *bulk, j *job) error { return c.plan(ctx, b, j) }, nil)
	},
})

func (c *recordPutter) plan(ctx context.Context, b *bulk, j *job) error {
	toWrite, err := c.writeMaker(j.file)
	if err != nil {
		return err
	}
	reader, err := c.reader.NewReader(j.file)
	if err != nil {
		return err
	}
	defer reader.Close()
	var document []byte
	return recordio.Each(ctx, reader, j.file.Size(), false, func(batch *record.Batch) error {
		for i := range batch.Len() {
			var w write
			if document, _, err = c.encoder.appendRecord(document[:0], batch.Schema(), batch.Row(i), 0); err == nil {
				w, err = toWrite(document)
			}
			if err != nil {
				return fmt.Errorf("record %d: %w", j.added+1, err)
			}
			if err := b.add(ctx, j, w); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeMaker returns what turns the FlowFile's documents into writes, which do not share their memory.
func (c *recordPutter) writeMaker(f flowfile.File) (func(bson.Raw) (write, error), error) {
	if c.keys == nil {
		ids, err := c.ids.of(f)
		return func(document bson.Raw) (write, error) {
			return write{action: insert, document: ids.identify(document)}, nil
		}, err
	}
	action, err := c.reach.choose(f, updateOne, updateMany)
	return func(document bson.Raw) (write, error) {
		var conditions []byte
		for _, key := range c.keys {
			value, found := keyValue(document, key)
			if !found || value.Type == bsoncore.TypeNull {
				return write{}, fmt.Errorf("the key %s has no value", key)
			}
			conditions = append(conditions, equals(key, value)...)
		}
		set := bsoncore.BuildDocument(nil, bsoncore.AppendDocumentElement(nil, "$set", document))
		return write{action: action, filter: bsoncore.BuildDocument(nil, conditions), document: set, upsert: true}, nil
	}, err
}
