package mongodb

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
)

type aggregator struct {
	querier
	format   jsonFormat
	pipeline flowfile.Value[pipeline]
	usesDisk bool
}

type pipeline struct {
	text   string
	stages []bson.Raw
}

var results = flowfile.Relationship{Name: "results"}

// RunAggregation runs an aggregation pipeline.
var RunAggregation = defineQuerier(flowfile.Spec[aggregator]{
	Type: nifiPackage + "RunMongoAggregation",
	Doc:  "Runs an aggregation pipeline on a MongoDB collection, and gives its results as JSON.",
	Tags: []string{"mongodb", "aggregate", "json"},
	Differences: []string{
		partsDifference, datesDifference,
		"The JSON Type Extended gives Extended JSON, as in GetMongo; NiFi writes dates as numbers there, and loses most of an ObjectId.",
	},
	Properties: func(c *aggregator) []*flowfile.Property {
		return c.properties(c.format.properties(
			flowfile.PerFile(&c.pipeline, "Query", parsePipeline).Alias("mongo-agg-query").Syntax("json").Required().Doc("The array of stages."),
			flowfile.Bool(&c.usesDisk, "Allow Disk Use").Alias("allow-disk-use").Default("false").Doc("Whether a stage that outgrows the server's memory may use its disk."),
			c.format.perFileProperty().Default("1").Doc("The most documents in a FlowFile. Several make an array, and no result makes an empty FlowFile."),
			c.batchSizeProperty().Default("100"), c.queryAttributeProperty(),
		)...)
	},
	Effect: true, // $out and $merge write
}, func(c *aggregator) *querier { return &c.querier }, results, (*aggregator).run)

func parsePipeline(text string) (pipeline, error) {
	p := pipeline{text: text, stages: []bson.Raw{}}
	array, err := parse(text, bsoncore.TypeArray)
	if err != nil {
		return p, err
	}
	err = eachField(array, func(_ []byte, stage bsoncore.Value) error {
		if p.stages = append(p.stages, stage.Data); stage.Type != bsoncore.TypeEmbeddedDocument {
			return fmt.Errorf("stage %d is not a document", len(p.stages))
		}
		return nil
	})
	return p, err
}

func (c *aggregator) run(ctx context.Context, q *query) error {
	p, pipelineErr := c.pipeline.For(q.input)
	batchSize, batchErr := c.batchSize.For(q.input)
	if err := errors.Join(pipelineErr, batchErr, c.noteQuery(q, func() ([]byte, error) { return []byte(p.text), nil })); err != nil {
		return err
	}
	q.each = func(visit func(bson.Raw) error) error {
		collection := c.open(q.namespace).Clone(options.Collection().SetWriteConcern(c.connection().writeConcern(confirmation{})))
		cursor, err := collection.Aggregate(ctx, p.stages, options.Aggregate().SetAllowDiskUse(c.usesDisk).SetBatchSize(int32(batchSize)))
		return drain(ctx, cursor, err, visit)
	}
	count, err := c.format.write(ctx, &jsonResults{query: q, to: results, separator: ","})
	if err == nil && count == 0 {
		q.tx.Send(q.create(), results.Route())
	}
	return err
}
