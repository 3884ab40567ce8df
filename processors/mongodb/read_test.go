package mongodb

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/processors/record"
)

var three = []string{`{"_id":1,"k":"a"}`, `{"_id":2,"k":"b"}`, `{"_id":3,"k":"b"}`}

func TestGetGivesBackEveryType(t *testing.T) {
	c := newCollection(t, everyType)
	c.runner(Get, nil, flowtest.NoInput()).Trigger().One(flowfile.Success).WantContent(everyType).
		WantAttr(databaseAttribute, database).WantAttr(collectionAttribute, c.Name()).WantAttr(flowfile.MIMEType, "application/json")
	c.runner(Get, props{"JSON Type": "Standard", "use-pretty-printing": "false", "Projection": "{re: 0, a: 0}"}).Send("{}").One(flowfile.Success).WantContent(
		`{"_id":"507f1f77bcf86cd799439011","z":1,"long":9007199254740993,"double":2.0,"decimal":12345678901234567890.1230,` +
			`"date":"2024-05-01T10:20:30.123Z","old":"1969-12-31T23:59:59.999Z","bytes":{"type":0,"data":"AP8="},"text":"é\"\n","nan":"NaN"}`)
	c.runner(Get, props{"JSON Type": "Standard", "Date Format": "MM/yyyy", "Projection": "{_id: 0, date: 1}"}).Send("{}").One(flowfile.Success).
		WantContent("{\n  \"date\" : \"05/2024\"\n}")
}

func TestGetQueries(t *testing.T) {
	c := newCollection(t, three...)
	r := c.runner(Get, props{"Query": `{k: '${k}'}`, "Sort": "{_id: -1}", "Limit": "1", "Query Output Attribute": "asked", "Send Empty Result": "true"})
	r.Send("", flowtest.Attrs{"k": "b"}).One(flowfile.Success).WantContent(`{"_id": 3, "k": "b"}`).WantAttr("asked", `{"k": "b"}`).WantAttr("k", "b")
	r.One(flowfile.Original)
	r.Clear().Send("", flowtest.Attrs{"k": "none"}).One(flowfile.Success).WantContent("")

	r = c.runner(Get, props{"Results Per FlowFile": "2", "Batch Size": "1", "Projection": "{_id: 1}"})
	got := r.Send("{}").Want(flowfile.Success, 2)
	got[0].WantContent("[{\n  \"_id\": 1\n}, {\n  \"_id\": 2\n}]")
	got[1].WantContent("[{\n  \"_id\": 3\n}]")
	r.Clear().Send("{k: {$wrong: 1}}").One(flowfile.Failure).WantReason("$wrong")
	r.Clear().Send("{k: /^c/}").Want(flowfile.Success, 0)
}

func TestCharacterSets(t *testing.T) {
	c := newCollection(t)
	c.runner(Put, props{"Character Set": "ISO-8859-1"}).Send("{\"_id\": \"\xe9\"}").One(flowfile.Success)
	c.want(`{"_id":"é"}`)
	c.runner(Get, props{"Character Set": "ISO-8859-1"}).Send("{}").One(flowfile.Success).WantContent("{\"_id\": \"\xe9\"}")
}

func (c *collection) fill(count int) {
	for start := 0; start < count; start += 50_000 {
		var documents []bson.D
		for i := start; i < min(count, start+50_000); i++ {
			documents = append(documents, bson.D{{Key: "_id", Value: i}, {Key: "note", Value: fmt.Sprint("order ", i, ", paid by card")}})
		}
		_, err := c.InsertMany(c.t.Context(), documents)
		must(c.t, err)
	}
}

func TestGetFollowsEveryPage(t *testing.T) {
	const count = 2*partFiles + 5
	c := newCollection(t)
	c.fill(count)
	r := c.runner(Get, nil).Send("{}")
	r.One(flowfile.Original)
	r.Want(flowfile.Success, count)[count-1].WantContent(`{"_id": 20004, "note": "order 20004, paid by card"}`)
	whole := c.runner(Get, props{"Results Per FlowFile": "100000"}).Send("{}").One(flowfile.Success).Content
	if _, err := parsePipeline(whole); err != nil || strings.Count(whole, "_id") != count {
		t.Errorf("the array has %d documents: %v", strings.Count(whole, "_id"), err)
	}
	c.runner(GetRecord, nil).Send("{}").One(flowfile.Success).WantAttr(flowfile.RecordCount, fmt.Sprint(count))
}

func TestABrokenCursorGivesNoPartialResult(t *testing.T) {
	c := newCollection(t, three...)
	for component, want := range map[*flowfile.Component]int{Get: 3, GetRecord: 1} {
		r := c.runner(component, props{"Batch Size": "1"})
		c.failNext("getMore", `"closeConnection":true`)
		wantError(t, r.Enqueue("{}").Try(), address)
		r.Want(flowfile.Success, 0)
		r.Run().Want(flowfile.Success, want)
	}
}

func TestGetRecordInfersFromAllResults(t *testing.T) {
	c := newCollection(t, `{"_id":{"$oid":"507f1f77bcf86cd799439011"},"z":1,"a":{"x":[1]}}`,
		`{"_id":"007","z":9007199254740993,"price":{"$numberDecimal":"12345678901234567890.10"},"at":{"$date":"2024-05-01T10:20:30.123Z"}}`)
	c.runner(GetRecord, nil, flowtest.NoInput()).Trigger().One(flowfile.Success).WantAttr(flowfile.RecordCount, "2").WantContent(
		`[{"_id":"507f1f77bcf86cd799439011","z":1,"a":{"x":[1]},"price":null,"at":null},` +
			`{"_id":"007","z":9007199254740993,"a":null,"price":12345678901234567890.10,"at":1714558830123}]`)
	c.runner(GetRecord, nil).Send("{none: 1}").One(flowfile.Success).WantContent("[]")

	declared := flowtest.Service("declared", record.JSONRecordSetWriter, props{
		"Schema Access Strategy": "schema-text-property", "Schema Text": `{"type":"record","name":"${schema.name}","fields":[{"name":"z","type":"int"}]}`,
	})
	r := c.runner(GetRecord, props{"Record Writer": "declared", "Schema Name": "narrow"}, declared)
	r.Send("{z: 1}").One(flowfile.Success).WantContent(`[{"z":1}]`)
	r.Clear().Send("{}").One(flowfile.Failure).WantReason("007", "9007199254740993")
	r.Want(flowfile.Success, 0)
}

func TestAggregation(t *testing.T) {
	c, copied := newCollection(t, three...), newCollection(t)
	r := c.runner(RunAggregation, props{"Query": `[{$match: {k: {$gte: "${from}"}}}, {$group: {_id: "$k", n: {$sum: 1}}}, {$sort: {_id: 1}}]`, "Results Per FlowFile": "2"})
	r.Send("", flowtest.Attrs{"from": "a"}).One(results).WantContent(`[{"_id": "a", "n": 1},{"_id": "b", "n": 2}]`)
	r.Clear().Send("", flowtest.Attrs{"from": "b"}).One(results).WantContent(`{"_id": "b", "n": 2}`)
	c.runner(RunAggregation, props{"Query": `[{$out: "` + copied.Name() + `"}]`}).Send("").One(results).WantContent("")
	copied.want(three...)
	c.runner(RunAggregation, props{"Query": `[{$wrong: 1}]`}).Send("").One(flowfile.Failure).WantReason("$wrong")
}
