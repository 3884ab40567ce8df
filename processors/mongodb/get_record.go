package mongodb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordschema"
)

type recordGetter struct {
	finder
	writer     record.WriterFactory
	schemaName flowfile.Value[string]
}

// GetRecord reads documents as records.
var GetRecord = defineQuerier(flowfile.Spec[recordGetter]{
	Type:        nifiPackage + "GetMongoRecord",
	Doc:         "Reads the documents that a query matches from a MongoDB collection, as one FlowFile of records.",
	Tags:        []string{"mongodb", "query", "record"},
	Differences: []string{"A writer that inherits its schema gets one inferred from all the results; NiFi needs a declared one."},
	Properties: func(c *recordGetter) []*flowfile.Property {
		return c.findProperties(
			recordio.WriterProperty(&c.writer).Alias("get-mongo-record-writer-factory"),
			flowfile.Expression(&c.schemaName, "Schema Name").Alias("mongodb-schema-name").Default("${schema.name}").
				Doc("The schema.name that the writer sees, where no input gives one."),
		)
	},
}, func(c *recordGetter) *querier { return &c.querier }, flowfile.Success, (*recordGetter).run)

func (c *recordGetter) run(ctx context.Context, q *query) error {
	const schemaAttribute = "schema.name"
	name, err := c.schemaName.For(q.input)
	if err = errors.Join(err, c.find(ctx, q)); err != nil {
		return err
	}
	f := q.create()
	if name != "" && f.Get(schemaAttribute) == "" {
		f.Set(schemaAttribute, name)
	}
	unknown := record.NewSchema()
	schema, err := c.writer.Schema(f, unknown)
	if err == nil && schema == unknown {
		schema, err = inferSchema(q, f)
	}
	if err != nil {
		return err
	}
	out, err := recordio.NewOutput(f, c.writer.NewWriter, schema)
	if err == nil {
		err = writeRecords(q, out, schema)
	}
	if err != nil {
		return err
	}
	count, err := out.Finish()
	q.tx.Count(flowfile.RowsRead, count)
	q.tx.Send(f, flowfile.Success.Route())
	return err
}

// inferSchema runs the query and keeps its documents as the content of spool, from where q.each then reads them.
// A second query could give documents that do not fit the schema.
func inferSchema(q *query, spool flowfile.File) (*record.Schema, error) {
	var decoder recordDecoder
	var arena record.Arena
	shape := recordschema.NewShape()
	err := spool.Write(func(w io.Writer) error {
		return q.each(func(document bson.Raw) error {
			arena.Reset()
			members, err := decoder.document(document, &arena)
			if err == nil {
				shape.Add(members)
				_, err = w.Write(document)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	q.each = func(visit func(bson.Raw) error) error {
		content, err := record.Open(spool)
		if err != nil {
			return err
		}
		defer content.Close()
		for in := bufio.NewReaderSize(content, 64<<10); err == nil; {
			var document bson.Raw
			if document, err = bson.ReadDocument(in); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = visit(document)
			}
		}
		return err
	}
	return shape.Schema()
}

func writeRecords(q *query, out *recordio.Output, schema *record.Schema) error {
	var decoder recordDecoder
	var converter record.Converter
	return q.each(func(document bson.Raw) error {
		batch := out.Pending(schema)
		members, err := decoder.document(document, &batch.Arena)
		if err == nil {
			err = converter.ConvertRow(batch.Add(), schema, members, &batch.Arena)
		}
		if err != nil {
			return fmt.Errorf("the document %s: %w", document.Lookup(idKey), err)
		}
		if batch.Full() {
			return out.Flush()
		}
		return nil
	})
}
