package mongodb

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/record"
)

func enqueue(r *flowtest.Runner, contents ...string) *flowtest.Runner {
	for _, content := range contents {
		r.Enqueue(content)
	}
	return r
}

func TestPutKeepsEveryTypeAndTheOrder(t *testing.T) {
	c := newCollection(t)
	c.runner(Put, nil).Send(everyType).One(flowfile.Success)
	c.want(everyType)
}

func TestFlowFilesShareRequestsAndFailAlone(t *testing.T) {
	c := newCollection(t, `{"_id":7,"n":"other"}`)
	r, before := c.runner(Put, nil), c.requests("insert")
	for i := range 1000 {
		r.Enqueue(fmt.Sprintf(`{"_id":%d}`, i))
	}
	enqueue(r, `{"a":`, `{"_id":[1]}`, `{"a":1}{"a":2}`, `{"big":"`+strings.Repeat("x", maxDocument)+`"}`).Run()
	r.Want(flowfile.Success, 999)
	for i, reason := range []string{"duplicate key", "line 1", "array", "column 8", "16 MB"} {
		r.Want(flowfile.Failure, 5)[i].WantReason(reason)
	}
	if requests := c.requests("insert") - before; requests > 100 || c.count() != 1000 {
		t.Errorf("%d requests wrote %d documents", requests, c.count())
	}
}

func TestARepeatedAttemptInsertsNothingTwice(t *testing.T) {
	const records = `[{"n":1},{"n":1},{"n":2,"_id":"own"}]`
	for name, test := range map[string]struct {
		component  *flowfile.Component
		properties props
		content    string
		want       int64
	}{
		"made id":   {Put, nil, `{"n":1}`, 1},
		"own id":    {Put, nil, `{"n":1,"_id":5}`, 1},
		"by clock":  {Put, props{"Repeatable IDs": "false"}, `{"n":1}`, 2},
		"unordered": {PutRecord, nil, records, 3},
		"ordered":   {PutRecord, props{"Ordered": "True", "Batch Size": "2"}, records, 3},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCollection(t)
			r := c.runner(test.component, test.properties)
			c.failNext("insert", doubt)
			wantError(t, r.Enqueue(test.content).Try(), "replication timed out")
			if c.count() == 0 {
				t.Fatal("the first attempt wrote nothing")
			}
			r.Restart().Run().One(flowfile.Success)
			if got := c.count(); got != test.want {
				t.Errorf("%d documents, want %d", got, test.want)
			}
		})
	}
}

func TestAWriteConcernThatCannotBeMetFailsAfterOneAttempt(t *testing.T) {
	if os.Getenv("MONGODB_ALONE") != "" {
		t.Skip("needs a replica set")
	}
	onBothServers(t, func(t *testing.T, run func(*collection, *flowfile.Component, props) *flowtest.Runner) {
		c := newCollection(t, `{"_id":1,"n":0}`)
		r := run(c, Put, props{"Mode": "update", "Update Query": `{"_id":1}`, "Update Mode": "operators", "Write Concern": "W3"})
		enqueue(r, `{"$inc":{"n":1}}`, `{"$inc":{"n":10}}`).Run().Want(flowfile.Failure, 2)[1].WantReason("cannot meet the write concern")
		c.want(`{"_id":1,"n":11}`)
	})
}

func TestEqualContentsAreSeparateDocuments(t *testing.T) {
	c := newCollection(t)
	enqueue(c.runner(Put, nil), `{"n":1}`, `{"n":1}`).Run().Want(flowfile.Success, 2)
	c.want(`{"n":1}`, `{"n":1}`)
}

// onBothServers also runs a test as for a server before MongoDB 8, which counts only for a whole request.
func onBothServers(t *testing.T, test func(t *testing.T, run func(*collection, *flowfile.Component, props) *flowtest.Runner)) {
	for _, wireVersion := range []int64{0, 21} {
		t.Run(fmt.Sprint("wire version ", wireVersion), func(t *testing.T) {
			service := flowfile.DefineService(flowfile.ServiceSpec[connection]{
				Type: "Versioned", Start: func(_ context.Context, c *connection, _ flowfile.Host) error {
					c.uri = signedURI
					defer c.wireVersion.Store(wireVersion)
					return c.open()
				}, Stop: (*connection).close,
			})
			test(t, func(c *collection, component *flowfile.Component, properties props) *flowtest.Runner {
				properties["Mongo URI"], properties["Client Service"] = "", "mongo"
				return c.runner(component, properties, flowtest.Service("mongo", service, nil))
			})
		})
	}
}

func TestUpdatesKeepTheirOrderAndTheirOwnCounts(t *testing.T) {
	onBothServers(t, func(t *testing.T, run func(*collection, *flowfile.Component, props) *flowtest.Runner) {
		c := newCollection(t, `{"_id":1,"k":"a","v":0}`)
		r := run(c, Put, props{"Mode": "update", "Upsert": "true", "Update Query Key": "k"})
		for range 20 { // so that the engine's batches have grown
			r.Send(`{"k":"a","v":0}`)
		}
		enqueue(r.Clear(), `{"k":"a","v":1}`, `{"_id":1,"k":"a","v":1}`, `{"k":"a","_id":9}`, `{"_id":"new","k":"b"}`, `{"v":2}`, `{"k":"a","v":3}`, `{"_id":3,"k":{"$ne":0}}`).Run()
		for i, want := range []string{"1 1 ", "1 0 ", "0 0 new", "1 1 ", "0 0 3"} {
			got := r.Want(flowfile.Success, 5)[i].Attributes
			if got := got[matchedAttribute] + " " + got[modifiedAttribute] + " " + got[upsertedAttribute]; got != want {
				t.Errorf("success %d has %q, want %q", i, got, want)
			}
		}
		r.Want(flowfile.Failure, 2)[0].WantReason("immutable")
		r.Want(flowfile.Failure, 2)[1].WantReason("lacks its key k")
		c.want(`{"_id":1,"k":"a","v":3}`, `{"_id":"new","k":"b"}`, `{"_id":3,"k":{"$ne":0}}`)
	})
}

func TestUpdateWithOperators(t *testing.T) {
	c := newCollection(t, `{"k":1,"n":0}`, `{"k":1,"n":0}`)
	r := c.runner(Put, props{"Mode": "update", "Update Query": "{k: ${k}}", "Update Mode": "operators", "Update Method": "flowfile-attribute"})
	r.Enqueue(`{$inc: {n: 1}}`, flowtest.Attrs{"k": "1", updateModeAttribute: "MANY"}).Enqueue(`{$inc: {n: 5}}`, flowtest.Attrs{"k": "1", updateModeAttribute: "one"})
	r.Enqueue(`{$inc: {n: 1}}`, flowtest.Attrs{"k": "1"}).Enqueue(`{$nonsense: {n: 1}}`, flowtest.Attrs{"k": "1", updateModeAttribute: "one"}).Enqueue(`{n: 1}`, flowtest.Attrs{"k": "1"}).Run()
	r.Want(flowfile.Success, 2)[0].WantAttr(matchedAttribute, "2")
	for i, reason := range []string{"one or many", "$nonsense", "operators"} {
		r.Want(flowfile.Failure, 3)[i].WantReason(reason)
	}
	c.want(`{"k":1,"n":6}`, `{"k":1,"n":1}`)
}

func TestAnIDInHexFindsAnObjectID(t *testing.T) {
	c := newCollection(t, `{"_id":{"$oid":"507f1f77bcf86cd799439011"}}`)
	c.runner(Put, props{"Mode": "update", "Update Query Key": "_id"}).Send(`{"_id":"507f1f77bcf86cd799439011","n":1}`).One(flowfile.Success)
	c.want(`{"_id":{"$oid":"507f1f77bcf86cd799439011"},"n":1}`)
}

func TestDelete(t *testing.T) {
	onBothServers(t, func(t *testing.T, run func(*collection, *flowfile.Component, props) *flowtest.Runner) {
		c := newCollection(t, `{"k":1}`, `{"k":1}`, `{"k":2}`, `{"k":2}`)
		r := run(c, Delete, props{"Delete Mode": "attr"})
		one, many := flowtest.Attrs{"mongodb.delete.mode": "one"}, flowtest.Attrs{"mongodb.delete.mode": "many"}
		r.Enqueue(`{k: 1}`, many).Enqueue(`{k: 1}`, one).Enqueue(`{k: {$wrong: 1}}`, one).Enqueue(``, many).Enqueue(`{k: 2}`, one).Run()
		r.Want(flowfile.Success, 2)
		for i, reason := range []string{"matched no document", "$wrong", "line 1"} {
			r.Want(flowfile.Failure, 3)[i].WantReason(reason)
		}
		c.want(`{"k":2}`)
		run(c, Delete, props{"Fail When Nothing Is Deleted": "false"}).Send(`{k: 3}`).One(flowfile.Success)
	})
}

func TestPutRecordFollowsTheSchema(t *testing.T) {
	c := newCollection(t)
	typed := flowtest.Service("typed", record.JSONTreeReader, props{"Schema Access Strategy": "schema-text-property", "Schema Text": `{"type":"record","name":"r","fields":[
		{"name":"z","type":"long"},{"name":"i","type":"int"},{"name":"f","type":"float"},{"name":"longs","type":{"type":"array","items":"long"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"m","type":{"type":"map","values":"string"}}]}`})
	const row = `{"z":1,"i":2,"f":0.1,"longs":[3],"price":12345678901234567890.10,"at":"2024-05-01T10:20:30.123%sZ","m":{"b":"1","a":"2"}}`
	r := c.runner(PutRecord, props{"Record Reader": "typed"}, typed)
	r.Send(fmt.Sprintf(row, "")).One(flowfile.Success)
	r.Send(fmt.Sprintf(row, "")+fmt.Sprintf(row, "456")).One(flowfile.Failure).WantReason("record 2", "at", finerTimesKey)
	c.runner(PutRecord, props{"Record Reader": "typed", finerTimesKey: "Truncate"}, typed).Send(fmt.Sprintf(row, "456")).One(flowfile.Success)
	const stored = `{"z":{"$numberLong":"1"},"i":2,"f":0.1,"longs":[{"$numberLong":"3"}],"price":{"$numberDecimal":"12345678901234567890.10"},
		"at":{"$date":"2024-05-01T10:20:30.123Z"},"m":{"b":"1","a":"2"}}`
	c.want(stored, stored)
}

func TestOrderedStopsOnlyTheRefusedFlowFile(t *testing.T) {
	for ordered, want := range map[string][]string{"True": {`{"n":1}`, `{"n":3}`}, "False": {`{"n":1}`, `{"n":2}`, `{"n":3}`}} {
		c := newCollection(t)
		c.command(database, `{"create":"NAME","validator":{"n":{"$gt":0}}}`)
		r := enqueue(c.runner(PutRecord, props{"Ordered": ordered}), `[{"n":1},{"n":0},{"n":2}]`, `[{"n":3}]`).Run()
		r.One(flowfile.Failure).WantReason("validation", "other documents were written")
		r.One(flowfile.Success)
		c.want(want...)
		c.runner(PutRecord, nil, flowtest.Version("1.28.1")).Send(`{"n":0}`).One(flowfile.Success) // NiFi 1 bypasses validation
	}
}

func TestPutRecordUpserts(t *testing.T) {
	c := newCollection(t, `{"k":{"id":1},"kept":true,"v":0}`)
	r := c.runner(PutRecord, props{"Update Key Fields": "k.id"})
	r.Send(`[{"k":{"id":1},"v":1},{"k":{"id":2},"v":2},{"k":{"id":2},"v":3}]`).One(flowfile.Success)
	r.Send(`[{"k":{"id":null},"v":1}]`).One(flowfile.Failure).WantReason("k.id has no value")
	c.want(`{"k":{"id":1},"kept":true,"v":1}`, `{"k":{"id":2},"v":3}`)
}

func TestEachFlowFileCanNameItsCollection(t *testing.T) {
	a, b := newCollection(t), newCollection(t)
	r := a.runner(Put, props{"Mongo Collection Name": "${to}"})
	for i, to := range []string{a.Name(), b.Name(), "", a.Name(), "system.x"} {
		r.Enqueue(fmt.Sprintf(`{"n":%d}`, i), flowtest.Attrs{"to": to})
	}
	r.Run().Want(flowfile.Failure, 2)
	a.want(`{"n":0}`, `{"n":3}`)
	b.want(`{"n":1}`)
}

func TestARequestRefusedWholeFailsOnlyItsCause(t *testing.T) {
	c := newCollection(t)
	r := c.runner(PutRecord, nil)
	c.failNext("insert", `"errorCode":2`)
	r.Send(`[{"n":1},{"n":2},{"n":3}]`).One(flowfile.Success)
	c.want(`{"n":1}`, `{"n":2}`, `{"n":3}`)
}

func TestWhatIsWrittenIsNotRepeatedWithTheRest(t *testing.T) {
	c := newCollection(t)
	r := c.runner(PutRecord, props{"Batch Size": "2", "Repeatable IDs": "false"})
	c.command("admin", `{"configureFailPoint":"failCommand","mode":{"skip":5},"data":{"failCommands":["insert"],"appName":"millrace","closeConnection":true}}`)
	for i := range 100 {
		r.Enqueue(fmt.Sprintf(`{"n":%d}`, i))
	}
	err := r.Try()
	c.command("admin", `{"configureFailPoint":"failCommand","mode":"off"}`)
	wantError(t, err, address)
	if r.Run().Want(flowfile.Success, 100); c.count() != 100 {
		t.Errorf("%d documents, want 100", c.count())
	}
}

func TestDocumentsAtTheLimitsHoldUpNoOthers(t *testing.T) {
	deep := `{"k":1,"a":` + strings.Repeat(`{"a":`, maxDepth-1) + "1" + strings.Repeat("}", maxDepth)
	large := `{"k":2,"a":"` + strings.Repeat("x", maxDocument-60) + `"}`
	for _, properties := range []props{{}, {"Mode": "update", "Upsert": "true", "Update Query Key": "k"}} {
		c := newCollection(t)
		enqueue(c.runner(Put, properties), `{"k":0}`, deep, large, `{"k":3,"$x":1,"":{"$y":1}}`, `{"k":4}`).Run()
		if n, err := c.CountDocuments(t.Context(), canonical(t, `{"k":{"$in":[0,1,2,4]}}`)); n != 4 {
			t.Errorf("%v: %d documents are stored: %v", properties, n, err)
		}
	}
}

func TestUnacknowledgedWritesArrive(t *testing.T) {
	c := newCollection(t)
	c.runner(PutRecord, props{"Write Concern": "UNACKNOWLEDGED"}, flowtest.Version("1.28.1")).Send(`{"k":1}`).One(flowfile.Success)
	r := c.runner(Put, props{"Write Concern": "UNACKNOWLEDGED", "Mode": "update", "Upsert": "true", "Update Query Key": "k"})
	enqueue(r, `{"k":2}`, `{"k":3}`).Run().Want(flowfile.Success, 2)[0].WantNoAttr(matchedAttribute)
	testserver.Eventually(t, func() error {
		if n := c.count(); n != 3 {
			return fmt.Errorf("%d documents are stored", n)
		}
		return nil
	})
}
