package mongodb

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/record"
)

type props = flowtest.Props

const (
	address   = "127.0.0.1:27117"
	password  = "mill/secret@?"
	signedURI = "mongodb://mill:mill%2Fsecret%40%3F@" + address + "/"
	database  = "tests"
)

var admin = sync.OnceValues(func() (*mongo.Client, error) {
	first, err := mongo.Connect(options.Client().ApplyURI("mongodb://" + address).SetDirect(true))
	if err != nil {
		return nil, err
	}
	// This is refused by a server that is alone, and once the set exists.
	first.Database("admin").RunCommand(context.Background(), bson.M{"replSetInitiate": bson.M{"_id": "tests", "members": bson.A{bson.M{"_id": 0, "host": address}}}})
	for writable := false; !writable; time.Sleep(20 * time.Millisecond) {
		hello, err := first.Database("admin").RunCommand(context.Background(), bson.M{"hello": 1}).Raw()
		if err != nil {
			return nil, err
		}
		writable = hello.Lookup("isWritablePrimary").Boolean()
	}
	// This is refused once the user exists.
	first.Database("admin").RunCommand(context.Background(), bson.D{
		{Key: "createUser", Value: "mill"}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"root"}},
		{Key: "writeConcern", Value: bson.M{"j": true}},
	})
	_ = first.Disconnect(context.Background())
	return mongo.Connect(options.Client().ApplyURI(signedURI))
})

type collection struct {
	*mongo.Collection
	t testing.TB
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

// canonical has the driver parse Extended JSON, so that tests do not rest on our own parser.
func canonical(t testing.TB, text string) (document bson.Raw) {
	t.Helper()
	must(t, bson.UnmarshalExtJSON([]byte(text), false, &document))
	return document
}

func newCollection(t testing.TB, documents ...string) *collection {
	testserver.Need(t)
	client, err := admin()
	must(t, err)
	c := &collection{client.Database(database).Collection(rand.Text()), t}
	t.Cleanup(func() { _ = c.Drop(context.Background()) })
	for _, text := range documents {
		_, err := c.InsertOne(t.Context(), canonical(t, text))
		must(t, err)
	}
	return c
}

func (c *collection) command(database, text string) {
	c.t.Helper()
	must(c.t, c.Database().Client().Database(database).RunCommand(c.t.Context(), canonical(c.t, strings.ReplaceAll(text, "NAME", c.Name()))).Err())
}

func (c *collection) runner(component *flowfile.Component, more props, options ...flowtest.Option) *flowtest.Runner {
	properties := props{"Mongo URI": signedURI, "Mongo Database Name": database, "Mongo Collection Name": c.Name()}
	switch component {
	case PutRecord:
		properties["Record Reader"] = "reader"
	case GetRecord:
		properties["Record Writer"] = "writer"
	}
	maps.Copy(properties, more)
	return flowtest.New(c.t, component, properties, append(options,
		flowtest.Service("reader", record.JSONTreeReader, nil), flowtest.Service("writer", record.JSONRecordSetWriter, nil))...)
}

// want compares types, values and order. ObjectIds that were made for the documents are left out.
func (c *collection) want(documents ...string) {
	c.t.Helper()
	var got, want []string
	cursor, err := c.Find(c.t.Context(), bson.D{})
	must(c.t, drain(c.t.Context(), cursor, err, func(document bson.Raw) error {
		if at := len(got); at >= len(documents) || !strings.Contains(documents[at], `"_id"`) {
			document = without(document, idKey, nil)
		}
		got = append(got, document.String())
		return nil
	}))
	for _, text := range documents {
		want = append(want, canonical(c.t, text).String())
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the collection holds\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (c *collection) count() (n int64) {
	c.t.Helper()
	testserver.Eventually(c.t, func() (err error) {
		n, err = c.CountDocuments(c.t.Context(), bson.D{})
		return err
	})
	return n
}

// requests counts a command's calls on the whole server.
func (c *collection) requests(command string) int64 {
	status, err := c.Database().RunCommand(c.t.Context(), bson.D{{Key: "serverStatus", Value: 1}}).Raw()
	must(c.t, err)
	n, _ := status.Lookup("metrics", "commands", command, "total").AsInt64OK()
	return n
}

// failNext has the server fail one call of a command, after skipping some.
func (c *collection) failNext(command, how string) {
	c.command("admin", `{"configureFailPoint":"failCommand","mode":{"times":1},"data":{"failCommands":["`+command+`"],"appName":"millrace",`+how+`}}`)
}

// doubt lets a write happen and then reports that it could not be confirmed.
const doubt = `"writeConcernError":{"code":64,"errmsg":"waiting for replication timed out"}`

// everyType is in the layout of the Java driver's relaxed mode.
const everyType = `{"_id": {"$oid": "507f1f77bcf86cd799439011"}, "z": 1, "long": 9007199254740993, "double": 2.0, ` +
	`"decimal": {"$numberDecimal": "12345678901234567890.1230"}, "date": {"$date": "2024-05-01T10:20:30.123Z"}, ` +
	`"old": {"$date": {"$numberLong": "-1"}}, "bytes": {"$binary": {"base64": "AP8=", "subType": "00"}}, "text": "é\"\n", ` +
	`"a": [true, null, {"y": [], "x": {}}], "nan": {"$numberDouble": "NaN"}, "re": {"$regularExpression": {"pattern": "^a", "options": "i"}}}`
