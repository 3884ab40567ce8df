package graph

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
)

type querier struct {
	service    ClientService
	query      flowfile.Value[string]
	parameters []flowfile.Named[flowfile.Value[string]]
}

// maxQuery is the largest content that is taken for a query.
const maxQuery = 64 << 10

// ExecuteQuery runs one query.
var ExecuteQuery = flowfile.Define(flowfile.Spec[querier]{
	Type: "org.apache.nifi.processors.graph.ExecuteGraphQuery",
	Doc:  "Runs a Cypher query, on schedule or for each FlowFile, and gives its rows as a JSON array.",
	Tags: []string{"graph", "neo4j", "cypher", "query"},
	Differences: []string{
		waitsForServer,
		"Nodes and relationships anywhere in a row are written as their properties, paths as arrays of those, and times as ISO 8601.",
	},
	Writes: map[string]string{
		"graph.nodes.created": "How many nodes were created.", "graph.nodes.deleted": "How many nodes were deleted.",
		"graph.relations.created": "How many relationships were created.", "graph.relations.deleted": "How many relationships were deleted.",
		"graph.labels.added": "How many labels were added.", "graph.properties.set": "How many properties were set.",
		"graph.rows.returned": "How many rows there are.", "query.took": "How long the query took, in milliseconds.",
		errorAttribute: "Why the query failed.",
	},
	Properties: func(c *querier) []*flowfile.Property {
		return []*flowfile.Property{
			clientProperty(&c.service, "graph-client-service"),
			flowfile.Expression(&c.query, "Graph Query").Alias("graph-query").Syntax("text").Doc("The query. Without it, the input's content is the query, up to 64 KB."),
			flowfile.Dynamic(&c.parameters, "Parameter name", flowfile.Expression).Doc("A text that the query reads as $name."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The rows."), flowfile.Original.Doc("An input whose query ran."), flowfile.Failure.Doc("An input whose query failed."),
	},
	Effect: true,
	Prepare: func(c *querier, setup *flowfile.Setup) error {
		if !setup.HasInput && c.query.Text() == "" {
			return errors.New("without an input, it needs a Graph Query")
		}
		return nil
	},
	Source: func(ctx context.Context, c *querier, tx flowfile.Tx) error {
		if err := c.run(ctx, tx, nil, tx.Create()); err != nil {
			return c.service.cypher().explain(err)
		}
		return nil
	},
	Each: func(ctx context.Context, c *querier, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		out := tx.Create(f)
		if err := c.run(ctx, tx, f, out); err != nil {
			tx.Drop(out)
			return c.service.cypher().fail(ctx, tx, f, err)
		}
		return flowfile.Original.Route(), nil
	},
})

func (c *querier) text(input flowfile.File) (string, error) {
	query, err := c.query.For(input)
	if err != nil || query != "" || input == nil {
		return query, err
	}
	if input.Size() > maxQuery {
		return "", errors.New("content over 64 KB is not taken for a query")
	}
	content, err := input.Bytes()
	return string(content), err
}

func (c *querier) run(ctx context.Context, tx flowfile.Tx, input, out flowfile.File) error {
	query, err := c.text(input)
	if err != nil {
		return err
	} else if strings.TrimSpace(query) == "" {
		return errors.New("the query is empty")
	}
	parameters := map[string]any{}
	for _, p := range c.parameters {
		if parameters[p.Name], err = p.Value.For(input); err != nil {
			return err
		}
	}
	started, session := time.Now(), c.service.cypher().session(ctx)
	defer session.Close(ctx)
	result, err := session.Run(ctx, query, parameters) // outside a transaction, which CALL ... IN TRANSACTIONS needs
	if err != nil {
		return classify(err)
	}
	return out.Write(func(w io.Writer) error {
		rows, summary, err := writeRows(ctx, w, result, false)
		if err != nil {
			return err
		}
		counters := summary.Counters()
		for name, count := range map[string]int{
			"graph.nodes.created": counters.NodesCreated(), "graph.nodes.deleted": counters.NodesDeleted(),
			"graph.relations.created": counters.RelationshipsCreated(), "graph.relations.deleted": counters.RelationshipsDeleted(),
			"graph.labels.added": counters.LabelsAdded(), "graph.properties.set": counters.PropertiesSet(),
			"graph.rows.returned": int(rows), "query.took": int(time.Since(started).Milliseconds()),
		} {
			out.Set(name, strconv.Itoa(count))
		}
		out.Set(flowfile.MIMEType, "application/json")
		tx.Count(flowfile.RowsRead, rows)
		tx.Report(out, flowfile.Invoked, c.service.cypher().uri())
		tx.Send(out, flowfile.Success.Route())
		return nil
	})
}
