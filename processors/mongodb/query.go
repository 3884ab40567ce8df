package mongodb

import (
	"context"
	"errors"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/recordio"
)

const (
	databaseAttribute   = "mongo.database.name"
	collectionAttribute = "mongo.collection.name"
)

// querier is what the processors that read share.
type querier struct {
	target
	queryAttribute flowfile.Value[string]
	batchSize      flowfile.Value[int]
}

// A query is one execution. Its input is nil in a source.
type query struct {
	tx         flowfile.Tx
	input      flowfile.File
	namespace  namespace
	uri        string
	attributes map[string]string
	// each runs the query and visits its documents, which are valid only meanwhile.
	each func(visit func(bson.Raw) error) error
	// outputs are those that are not yet committed.
	outputs []flowfile.File
}

// defineQuerier completes the declaration of a processor that runs a query on schedule or for each input.
func defineQuerier[C any](spec flowfile.Spec[C], base func(*C) *querier, success flowfile.Relationship, run func(*C, context.Context, *query) error) *flowfile.Component {
	execute := func(ctx context.Context, c *C, tx flowfile.Tx, input flowfile.File) (err error) {
		t, q := base(c), &query{tx: tx, input: input}
		if q.namespace, err = t.namespace(input); err != nil {
			return err
		}
		q.uri = t.uri(q.namespace)
		q.attributes = map[string]string{databaseAttribute: q.namespace.database, collectionAttribute: q.namespace.collection}
		if err = t.blame(run(c, ctx, q)); err == nil {
			return nil
		}
		for _, f := range q.outputs {
			tx.Drop(f)
		}
		if isOutage(err) {
			tx.Yield()
			return t.connection().explain(err)
		}
		return err
	}
	spec.Differences = append(spec.Differences, waitsForServer)
	spec.Writes = map[string]string{databaseAttribute: "The database that was read.", collectionAttribute: "The collection that was read."}
	original := flowfile.Original.Doc("An input whose query ran.")
	original.Optional = true // NiFi's oldest flows lack it
	spec.Relationships = []flowfile.Relationship{
		success.Doc("The results."), original, flowfile.Failure.Doc("An input whose query failed."),
	}
	spec.Outside = true
	spec.Prepare = func(c *C, setup *flowfile.Setup) error { return base(c).prepare(setup) }
	spec.Start = func(_ context.Context, c *C, _ flowfile.Host) error { return base(c).start() }
	spec.Stop = func(c *C) { base(c).stop() }
	spec.Source = func(ctx context.Context, c *C, tx flowfile.Tx) error { return execute(ctx, c, tx, nil) }
	spec.Each = func(ctx context.Context, c *C, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		switch err := execute(ctx, c, tx, f); {
		case isOutage(err):
			return flowfile.Route{}, err
		case err != nil:
			return recordio.Fail(ctx, err)
		}
		return flowfile.Original.Route(), nil
	}
	return flowfile.Define(spec)
}

func countProperty(field *flowfile.Value[int], key string) *flowfile.Property {
	return flowfile.PerFile(field, key, flowfile.IntBetween(1, math.MaxInt32))
}

func (c *querier) batchSizeProperty() *flowfile.Property {
	return countProperty(&c.batchSize, "Batch Size").Doc("How many documents to fetch from the server at a time.")
}

func (c *querier) queryAttributeProperty() *flowfile.Property {
	return flowfile.Expression(&c.queryAttribute, "Query Output Attribute").Alias("mongo-query-attribute").Doc("An attribute in which the results get the query.")
}

func (c *querier) noteQuery(q *query, text func() ([]byte, error)) error {
	name, err := c.queryAttribute.For(q.input)
	if err != nil || name == "" {
		return err
	}
	spelled, err := text()
	q.attributes[name] = string(spelled)
	return err
}

func (q *query) create() (f flowfile.File) {
	if q.input == nil {
		f = q.tx.Create()
		q.tx.Report(f, flowfile.Received, q.uri)
	} else {
		f = q.tx.Create(q.input)
		q.tx.Report(f, flowfile.Fetched, q.uri)
	}
	for name, value := range q.attributes {
		f.Set(name, value)
	}
	q.outputs = append(q.outputs, f)
	return f
}

// drain takes what Find or Aggregate returned.
func drain(ctx context.Context, cursor *mongo.Cursor, err error, visit func(bson.Raw) error) error {
	if err != nil {
		return classify(err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = cursor.Close(ctx) // the server ends an idle cursor by itself
	}()
	for cursor.Next(ctx) {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return classify(cursor.Err())
}

// finder is what GetMongo and GetMongoRecord share.
type finder struct {
	querier
	filter, projection, sort flowfile.Value[bson.Raw]
	limit                    flowfile.Value[int]
}

func (c *finder) findProperties(more ...*flowfile.Property) []*flowfile.Property {
	return append(c.properties(
		flowfile.PerFile(&c.filter, "Query", parseDocument).Syntax("json").Doc("Which documents to read. Without it, the input's content is the query, and a source reads all."),
		flowfile.PerFile(&c.projection, "Projection", parseDocument).Syntax("json").Doc("Which fields to read."),
		flowfile.PerFile(&c.sort, "Sort", parseDocument).Syntax("json").Doc("The order of the results."),
		countProperty(&c.limit, "Limit").Doc("The most documents to read."),
		c.batchSizeProperty(), c.queryAttributeProperty(),
	), more...)
}

// find sets q.each.
func (c *finder) find(ctx context.Context, q *query) error {
	filter, filterErr := c.filter.For(q.input)
	if !c.filter.IsSet() && q.input != nil {
		filter, filterErr = readDocument(q.input, charset.UTF8)
	} else if !c.filter.IsSet() {
		filter = bsoncore.BuildDocument(nil)
	}
	projection, projectionErr := c.projection.For(q.input)
	sort, sortErr := c.sort.For(q.input)
	limit, limitErr := c.limit.For(q.input)
	batchSize, batchErr := c.batchSize.For(q.input)
	if err := errors.Join(filterErr, projectionErr, sortErr, limitErr, batchErr); err != nil {
		return err
	}
	settings := options.Find()
	if projection != nil {
		settings.SetProjection(projection)
	}
	if sort != nil {
		settings.SetSort(sort)
	}
	if limit > 0 {
		settings.SetLimit(int64(limit))
	}
	if batchSize > 0 {
		settings.SetBatchSize(int32(batchSize))
	}
	q.each = func(visit func(bson.Raw) error) error {
		cursor, err := c.open(q.namespace).Find(ctx, filter, settings)
		return drain(ctx, cursor, err, visit)
	}
	return c.noteQuery(q, func() ([]byte, error) { return new(jsonEncoder).append(nil, filter) })
}
