package mongodb

import (
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace/millrace/flowfile"
)

// target is how a processor finds its collection: through a service, or by a URI of its own as in NiFi 1.
type target struct {
	service              ClientService
	own                  connection
	database, collection flowfile.Value[string]
}

type namespace struct{ database, collection string }

func (t *target) properties(more ...*flowfile.Property) []*flowfile.Property {
	return append([]*flowfile.Property{
		flowfile.Service(&t.service, "Client Service").Alias("mongo-client-service").Doc("The connection to MongoDB."),
		t.own.uriProperty().Retired(), t.own.tlsProperty().Retired(), clientAuthProperty(),
		flowfile.Expression(&t.database, "Mongo Database Name").Required().Doc("The database."),
		flowfile.Expression(&t.collection, "Mongo Collection Name").Required().Doc("The collection."),
	}, more...)
}

// writerProperties adds NiFi 1's Write Concern, which overrides the service's unless it is ACKNOWLEDGED.
func (t *target) writerProperties(more ...*flowfile.Property) []*flowfile.Property {
	return append(t.properties(more...), t.own.concernProperty().Default("ACKNOWLEDGED").Retired())
}

func (t *target) prepare(setup *flowfile.Setup) error {
	switch {
	case (t.service == nil) == (t.own.uri == ""):
		return errors.New("set either Client Service or Mongo URI")
	case t.service == nil:
		return t.own.prepare(setup)
	case t.own.tls != nil:
		setup.Warn("SSL Context Service", "it has no effect beside a Client Service")
	}
	return nil
}

func (t *target) start() error {
	if t.service != nil {
		return nil
	}
	return t.own.open()
}

func (t *target) stop() {
	if t.service == nil {
		t.own.close()
	}
}

func (t *target) connection() *connection {
	if t.service != nil {
		return t.service.settings()
	}
	return &t.own
}

func (t *target) namespace(f flowfile.File) (namespace, error) {
	database, databaseErr := t.database.For(f)
	collection, collectionErr := t.collection.For(f)
	switch err := errors.Join(databaseErr, collectionErr); {
	case err != nil:
		return namespace{}, err
	case database == "" || strings.ContainsAny(database, "./\\ \"$\x00"): // a dot would reach another database
		return namespace{}, fmt.Errorf("%q cannot name a database", database)
	case collection == "" || strings.ContainsAny(collection, "$\x00"):
		return namespace{}, fmt.Errorf("%q cannot name a collection", collection)
	}
	return namespace{database, collection}, nil
}

func (t *target) open(n namespace) *mongo.Collection {
	return t.connection().client.Database(n.database).Collection(n.collection)
}

func (t *target) uri(n namespace) string {
	c := t.connection()
	return c.scheme + "://" + c.hosts + "/" + n.database + "." + n.collection
}
