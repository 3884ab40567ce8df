package graph

import (
	"context"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordpath"
)

type recordQuerier struct {
	service ClientService
	reader  record.ReaderFactory
	writer  record.WriterFactory
	script  flowfile.Value[string]
	paths   []flowfile.Named[flowfile.Value[*recordpath.Path]]
}

const tookAttribute = "graph.operations.took"

var response = flowfile.Relationship{Name: "response", Optional: true}

// ExecuteQueryRecord runs a query for each record.
var ExecuteQueryRecord = flowfile.Define(flowfile.Spec[recordQuerier]{
	Type: "org.apache.nifi.processors.graph.ExecuteGraphQueryRecord",
	Doc:  "Runs a Cypher query for each record of a FlowFile, with the record's values as parameters.",
	Tags: []string{"graph", "neo4j", "cypher", "record"},
	Differences: []string{
		waitsForServer,
		"Up to 1,000 records share a transaction, and those of them that fail share a FlowFile. NiFi commits each record, and collects all failures in one.",
		"While response leads nowhere, a query that only matches and writes runs once for all of them, so they get the same timestamp().",
		"A parameter from the record hides an attribute of the same name; in NiFi the attribute wins.",
	},
	Writes: map[string]string{
		tookAttribute:        "How long all the queries took, in seconds.",
		flowfile.RecordCount: "How many records a FlowFile of failed ones holds.",
		errorAttribute:       "Why the first of them failed.",
	},
	Properties: func(c *recordQuerier) []*flowfile.Property {
		return []*flowfile.Property{
			clientProperty(&c.service, "client-service"),
			recordio.ReaderProperty(&c.reader).Alias("reader-service"),
			flowfile.Service(&c.writer, "Failed Record Writer").Alias("writer-service").Required().Doc("The service that writes the records whose query failed."),
			flowfile.Expression(&c.script, "Graph Record Script").Alias("record-script").Syntax("text").Required().
				Doc("The query. It reads the added properties and the FlowFile's attributes as parameters, such as $name."),
			flowfile.Dynamic(&c.paths, "Parameter name", func(field *flowfile.Value[*recordpath.Path], key string) *flowfile.Property {
				return flowfile.PerFile(field, key, recordpath.Compile)
			}).Doc("A RecordPath to the parameter's value. One that selects several gives a list, and / gives the whole record as a map."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Original.Doc("An input all of whose queries ran."),
		flowfile.Failure.Doc("The records whose query failed, or an input that cannot be read."),
		response.Doc("The rows of one record's query, as a JSON array."),
	},
	Effect:    true,
	Resumable: true,
	Each: func(ctx context.Context, c *recordQuerier, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		started, database := time.Now(), c.service.cypher()
		l := &load{recordQuerier: c, tx: tx, input: f, session: database.session(ctx)}
		defer l.session.Close(ctx)
		if err := l.run(ctx); err != nil {
			return database.fail(ctx, tx, f, err)
		}
		if tx.Report(f, flowfile.Sent, database.uri()); l.failed > 0 {
			tx.Drop(f)
			return flowfile.Handled, nil
		}
		f.Set(tookAttribute, strconv.Itoa(int(time.Since(started).Seconds())))
		return flowfile.Original.Route(), nil
	},
})
