package mongodb

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testcert"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/processors/http"
)

func TestValidation(t *testing.T) {
	for reason, more := range map[string]props{
		"either Client Service or Mongo URI": {"Mongo URI": ""},
		"must begin with mongodb://":         {"Mongo URI": address},
		"GSSAPI is not supported":            {"Mongo URI": signedURI + "?authMechanism=GSSAPI"},
		"proxyHost is not supported":         {"Mongo URI": signedURI + "?proxyHost=127.0.0.1"},
		"%3F":                                {"Mongo URI": "mongodb://mill:a?b@" + address},
		"either Update Query Key":            {"Mode": "update"},
		"never closed":                       {"Mode": "update", "Update Query": "{a: 'b}"},
	} {
		properties := props{"Mongo URI": signedURI, "Mongo Database Name": "d", "Mongo Collection Name": "c"}
		maps.Copy(properties, more)
		flowtest.Invalid(t, Put, properties, reason)
	}
}

func TestWritesWaitForTheJournalUnlessToldNotTo(t *testing.T) {
	for _, test := range []struct {
		query           string
		service, wanted confirmation
		want            string
	}{
		{"", confirmation{}, confirmation{}, "<nil> true"},
		{"w=majority", confirmation{}, confirmation{}, "majority true"},
		{"journal=false", confirmation{w: 2}, confirmation{}, "2 false"},
		{"journal=false", confirmation{w: 2}, confirmation{journaled: true}, "<nil> true"},
		{"", confirmation{w: 0}, confirmation{}, "0 false"},
	} {
		c := &connection{concern: test.service}
		if base := options.Client().ApplyURI(signedURI + "?" + test.query).WriteConcern; base != nil {
			c.base = *base
		}
		concern := c.writeConcern(test.wanted)
		if got := fmt.Sprintf("%v %v", concern.W, concern.Journal != nil && *concern.Journal); got != test.want {
			t.Errorf("%+v gives %s", test, got)
		}
	}
}

func TestSigningIn(t *testing.T) {
	c := newCollection(t)
	trust := flowtest.Service("tls", http.PEMEncodedSSLContextProvider, testcert.Identity{CertificatePEM: testserver.Do(t, "certificate")}.Trust())
	const quick = "/?serverSelectionTimeoutMS=500"
	for _, test := range []struct {
		service props
		problem string
	}{
		{props{}, ""},
		{props{"SSL Context Service": "tls", "Write Concern": "MAJORITY"}, ""},
		{props{"Mongo URI": "mongodb://other:x@" + address + "/?authMechanism=SCRAM-SHA-1"}, ""},
		{props{"Write Concern": "UNACKNOWLEDGED"}, ""},
		{props{"Password": "not-the-secret"}, "Authentication failed"},
		{props{"Database User": "", "Password": ""}, "requires authentication"},
		{props{"Mongo URI": "mongodb://" + address + quick + "&tls=true"}, "unknown authority"},
		{props{"Mongo URI": "mongodb://localhost:27117" + quick, "SSL Context Service": "tls"}, "localhost"},
	} {
		service := props{"Mongo URI": "mongodb://" + address, "Database User": "mill", "Password": password}
		maps.Copy(service, test.service)
		r := c.runner(Put, props{"Mongo URI": "", "Client Service": "mongo"}, trust, flowtest.Service("mongo", ControllerService, service)).Enqueue("{}")
		if test.problem == "" {
			r.Run().One(flowfile.Success)
			continue
		}
		err := r.Try()
		if wantError(t, err, test.problem); r.Queued() != 1 || strings.Contains(err.Error(), "secret") {
			t.Errorf("%d are queued after %v", r.Queued(), err)
		}
	}
}

func TestVerify(t *testing.T) {
	newCollection(t)
	for uri, want := range map[string]string{signedURI: "connected", "mongodb://mill:wrong@" + address: "Authentication failed", "mongodb://" + address: "requires authentication"} {
		c := &connection{uri: uri}
		must(t, c.open())
		found, err := verify(t.Context(), c)
		if c.close(); !strings.Contains(fmt.Sprint(found, err), want) {
			t.Errorf("got %q and %v, want %q", found, err, want)
		}
	}
}
