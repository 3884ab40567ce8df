package graph

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/record"
)

type props = flowtest.Props

const (
	address  = "127.0.0.1:27687"
	password = "mill-secret"
)

// A graph is the nodes of one label, which queries spell as LABEL.
type graph struct {
	t      testing.TB
	label  string
	driver neo4j.DriverWithContext
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func newGraph(t testing.TB) *graph {
	testserver.Need(t)
	driver, err := neo4j.NewDriverWithContext("bolt://"+address, neo4j.BasicAuth("neo4j", password, ""))
	must(t, err)
	t.Cleanup(func() { _ = driver.Close(context.Background()) })
	return &graph{t, "L" + rand.Text(), driver}
}

func (g *graph) spell(query string) string { return strings.ReplaceAll(query, "LABEL", g.label) }

func (g *graph) rows(query string) string {
	g.t.Helper()
	result, err := neo4j.ExecuteQuery(g.t.Context(), g.driver, g.spell(query), nil, neo4j.EagerResultTransformer)
	must(g.t, err)
	var rows []string
	for _, row := range result.Records {
		rows = append(rows, fmt.Sprint(row.Values))
	}
	return strings.Join(rows, "")
}

func (g *graph) want(query, rows string) {
	g.t.Helper()
	if got := g.rows(query); got != rows {
		g.t.Errorf("%s\ngives %s\nwant  %s", query, got, rows)
	}
}

func service(more props) flowtest.Option {
	properties := props{urlKey: "bolt://" + address, "Username": "neo4j", "Password": password}
	maps.Copy(properties, more)
	return flowtest.Service("neo4j", CypherClientService, properties)
}

func (g *graph) runner(component *flowfile.Component, more props, options ...flowtest.Option) *flowtest.Runner {
	properties := props{"Client Service": "neo4j"}
	if component == ExecuteQueryRecord {
		properties["Record Reader"], properties["Failed Record Writer"] = "reader", "writer"
	}
	for key, value := range more {
		properties[key] = g.spell(value)
	}
	return flowtest.New(g.t, component, properties, append(options, service(nil),
		flowtest.Service("reader", record.JSONTreeReader, nil), flowtest.Service("writer", record.JSONRecordSetWriter, nil))...)
}
