package graph

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
)

func TestValidation(t *testing.T) {
	uses := props{"Client Service": "neo4j"}
	flowtest.Invalid(t, ExecuteQuery, uses, "needs a Graph Query", service(nil), flowtest.NoInput())
	flowtest.Invalid(t, ExecuteQuery, uses, "must look like", service(props{urlKey: "http://" + address}))
	flowtest.Invalid(t, ExecuteQuery, uses, "+ssc", service(props{urlKey: "bolt+ssc://" + address, "SSL Trust Chain PEM": "ca.pem"}))
}

func TestQueryCountsAndTakesParameters(t *testing.T) {
	g := newGraph(t)
	const name = `x'}) DETACH DELETE n // é`
	r := g.runner(ExecuteQuery, props{"Graph Query": "CREATE (n:LABEL {name: $name, age: 3})-[:KNOWS]->(:LABEL) RETURN n", "name": "${who}"})
	r.Send("", flowtest.Attrs{"who": name}).One(flowfile.Success).WantContent(`[{"age":3,"name":"`+name+`"}]`).
		WantAttr("graph.nodes.created", "2").WantAttr("graph.relations.created", "1").WantAttr("graph.labels.added", "2").
		WantAttr("graph.properties.set", "2").WantAttr("graph.rows.returned", "1")
	r.One(flowfile.Original)
	g.runner(ExecuteQuery, props{"Graph Query": "MATCH (n:LABEL) DETACH DELETE n"}, flowtest.NoInput()).Trigger().One(flowfile.Success).
		WantContent("[]").WantAttr("graph.nodes.deleted", "2").WantAttr("graph.relations.deleted", "1")
}

func TestResults(t *testing.T) {
	g := newGraph(t)
	r := g.runner(ExecuteQuery, nil)
	for query, want := range map[string]string{
		`RETURN 9007199254740993 AS z, 2.0 AS a, null AS n, [true, {b: 1, a: "x"}] AS l`:                                                            `[{"z":9007199254740993,"a":2.0,"n":null,"l":[true,{"a":"x","b":1}]}]`,
		`RETURN [date("1900-05-01"), localtime("10:20:30.5"), time("10:20+02:00"), localdatetime("2024-03-31T02:30"), duration("P1M2DT3.5S")] AS t`: `[{"t":["1900-05-01","10:20:30.5","10:20:00+02:00","2024-03-31T02:30:00","P1M2DT3.500000000S"]}]`,
		`RETURN [datetime("2024-05-01T10:20:30.123456789Z"), datetime("2024-05-01T10:20[Europe/Berlin]"), point({x: 1, y: 2})] AS t`:                `[{"t":["2024-05-01T10:20:30.123456789Z","2024-05-01T10:20:00+02:00[Europe/Berlin]",{"srid":7203,"x":1.0,"y":2.0}]}]`,
		`CREATE p = (a:LABEL {n: 1})<-[r:R {w: 1}]-(:LABEL {n: 2})<-[:R {w: 2}]-(a) RETURN p, r`:                                                    `[{"p":[{"n":1},{"w":1},{"n":2},{"w":2},{"n":1}],"r":{"w":1}}]`,
	} {
		r.Clear().Send(g.spell(query)).One(flowfile.Success).WantContent(want)
	}
	r.Clear().Send("UNWIND range(1, 25000) AS n RETURN n").One(flowfile.Success).WantAttr("graph.rows.returned", "25000")
}

func TestQueriesThatFail(t *testing.T) {
	r := newGraph(t).runner(ExecuteQuery, nil)
	for query, reason := range map[string]string{
		"RETRUN 1": "SyntaxError", "UNWIND range(3000, 0, -1) AS n RETURN 1 / n": "by zero", " ": "empty", strings.Repeat(" ", maxQuery+1): "64 KB",
	} {
		failed := r.Clear().Send(query).One(flowfile.Failure).WantReason(reason)
		failed.WantAttr(errorAttribute, failed.Reason)
		r.Want(flowfile.Success, 0)
	}
}

func TestSigningIn(t *testing.T) {
	testserver.Need(t)
	trust := testserver.Do(t, "certificate-file")
	for _, test := range []struct {
		service props
		problem string
	}{
		{props{"SSL Trust Chain PEM": trust}, ""},
		{props{urlKey: "bolt+ssc://" + address}, ""},
		{props{urlKey: "bolt+s://" + address}, "unknown authority"},
		{props{encryptionKey: "true"}, "unknown authority"},
		{props{urlKey: "bolt://localhost:27687", "SSL Trust Chain PEM": trust}, "localhost"},
		{props{"Password": "not-the-secret"}, "Unauthorized"},
		{props{urlKey: "neo4j://" + address}, ""},
	} {
		r := flowtest.New(t, ExecuteQuery, props{"Client Service": "neo4j"}, service(test.service)).Enqueue("RETURN 1 AS n")
		if test.problem == "" {
			r.Run().One(flowfile.Success).WantContent(`[{"n":1}]`)
			continue
		}
		err := r.Try()
		if wantError(t, err, test.problem); r.Queued() != 1 || strings.Contains(err.Error(), "secret") {
			t.Errorf("%d are queued after %v", r.Queued(), err)
		}
	}
}

func TestVerify(t *testing.T) {
	testserver.Need(t)
	for secret, want := range map[string]string{password: "connected to Neo4j/5", "wrong": "Unauthorized"} {
		c := &client{user: "neo4j", password: secret, poolSize: 1, poolWait: time.Minute}
		c.url, _ = parseURL("bolt://" + address)
		must(t, c.open())
		found, err := verify(t.Context(), c)
		if must(t, c.driver.Close(t.Context())); !strings.Contains(fmt.Sprint(found, err), want) {
			t.Errorf("got %q and %v, want %q", found, err, want)
		}
	}
}
