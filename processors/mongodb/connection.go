package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// ClientService is the service that a Client Service property names.
type ClientService interface {
	settings() *connection
}

type connection struct {
	uri, user, password string
	tls                 connect.SSLContextProvider
	concern             confirmation

	// scheme and hosts are the parts of the URI that may be shown.
	scheme, hosts string

	client *mongo.Client
	// base is the write concern of the URI.
	base writeconcern.WriteConcern
	// wireVersion is 0 until the server has been asked.
	wireVersion atomic.Int64
}

const uriKey = "Mongo URI"

// ControllerService is a pool of connections that processors share.
var ControllerService = flowfile.DefineService(flowfile.ServiceSpec[connection]{
	Type: "org.apache.nifi.mongodb.MongoDBControllerService",
	Doc:  "Says where a MongoDB deployment is and how to sign in to it.",
	Tags: []string{"mongodb", "connection"},
	Differences: []string{
		"Writes wait for the server's journal unless the URI has journal=false, and ACKNOWLEDGED takes the URI's w.",
		"Signing in by Kerberos, AWS IAM or OIDC is refused.",
	},
	Properties: func(c *connection) []*flowfile.Property {
		return []*flowfile.Property{
			c.uriProperty().Alias("mongo-uri").Required(),
			flowfile.Text(&c.user, "Database User").Env().Doc("The user, in place of one in the URI."),
			flowfile.Text(&c.password, "Password").Env().Sensitive().Doc("That user's password."),
			c.tlsProperty(), clientAuthProperty(), c.concernProperty().Default("ACKNOWLEDGED").Required(),
		}
	},
	Prepare: (*connection).prepare,
	Start:   func(_ context.Context, c *connection, _ flowfile.Host) error { return c.open() },
	Stop:    (*connection).close,
	Verify:  verify,
})

func verify(ctx context.Context, c *connection) (string, error) {
	onlyOwn := options.ListDatabases().SetAuthorizedDatabases(true)
	names, err := c.client.ListDatabaseNames(ctx, bson.D{}, onlyOwn)
	if err != nil {
		return "", c.explain(err)
	}
	return fmt.Sprintf("connected; %d databases are visible", len(names)), nil
}

func (c *connection) settings() *connection { return c }

func (c *connection) uriProperty() *flowfile.Property {
	return flowfile.Text(&c.uri, uriKey).Env().Doc("A connection string, such as mongodb://host:27017/?replicaSet=main.")
}

func (c *connection) tlsProperty() *flowfile.Property {
	return flowfile.Service(&c.tls, "SSL Context Service").Alias("ssl-context-service").Doc("Turns on TLS with this service's authorities and key.")
}

// NiFi itself does nothing with it.
func clientAuthProperty() *flowfile.Property {
	return flowfile.JavaOnly("Client Auth").Alias("ssl-client-auth").Retired()
}

// A confirmation is the w of a write concern. The zero one leaves it to the URI or the server.
type confirmation struct {
	w         any
	journaled bool
}

func (c *connection) concernProperty() *flowfile.Property {
	return flowfile.Choice(&c.concern, "Write Concern",
		flowfile.Opt("ACKNOWLEDGED", confirmation{}).Doc("As the URI says, or else the server."),
		flowfile.Opt("UNACKNOWLEDGED", confirmation{w: 0}).Doc("No confirmation: refused and lost writes go unnoticed."),
		flowfile.Opt("JOURNALED", confirmation{journaled: true}).Alias("FSYNCED"),
		flowfile.Opt("MAJORITY", confirmation{w: writeconcern.WCMajority}),
		flowfile.Opt("W1", confirmation{w: 1}), flowfile.Opt("W2", confirmation{w: 2}).Alias("REPLICA_ACKNOWLEDGED"), flowfile.Opt("W3", confirmation{w: 3}),
	).Alias("mongo-write-concern").Doc("How many servers must have a write before it counts.")
}

// writeConcern asks for the journal too, because a server that is killed forgets what it has only confirmed.
func (c *connection) writeConcern(wanted confirmation) *writeconcern.WriteConcern {
	if wanted == (confirmation{}) {
		wanted = c.concern
	}
	concern := c.base
	if wanted.w != nil {
		concern.W = wanted.w
	}
	if concern.W == 0 {
		return writeconcern.Unacknowledged()
	}
	if concern.Journal == nil || wanted.journaled {
		concern.Journal = new(true)
	}
	return &concern
}

// prepare leaves most of the URI to the driver, whose parser asks DNS.
func (c *connection) prepare(setup *flowfile.Setup) error {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(c.uri), "://")
	if scheme != "mongodb" && scheme != "mongodb+srv" {
		setup.Refuse(uriKey, errors.New("it must begin with mongodb:// or mongodb+srv://"))
		return nil
	}
	login := ""
	beforeOptions, _, _ := strings.Cut(rest, "?")
	if at := strings.LastIndexByte(beforeOptions, '@'); at >= 0 {
		login, rest = rest[:at+1], rest[at+1:]
	} else if first, _, _ := strings.Cut(rest, "/"); strings.Contains(first, "@") && !strings.Contains(first, "=") {
		setup.Refuse(uriKey, errors.New("write a ? in the user or password as %3F"))
		return nil
	}
	switch {
	case c.user != "" && c.password != "":
		login = url.UserPassword(c.user, c.password).String() + "@"
	case c.user != "":
		login = url.User(c.user).String() + "@"
	case c.password != "":
		setup.Refuse("Password", errors.New("it needs a Database User"))
	}
	if _, password, found := strings.Cut(strings.TrimSuffix(login, "@"), ":"); found {
		setup.Secret(password)
	}
	address, query, _ := strings.Cut(rest, "?")
	c.hosts, _, _ = strings.Cut(address, "/")
	c.scheme, c.uri = scheme, scheme+"://"+login+rest
	for option := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		checkOption(setup, option)
	}
	return nil
}

// checkOption speaks up for the Java driver's options, which Go's would skip in silence.
func checkOption(setup *flowfile.Setup, option string) {
	name, value, _ := strings.Cut(option, "=")
	switch strings.ToLower(name) {
	case "authmechanism":
		if mechanism := strings.ToUpper(value); mechanism == "GSSAPI" || mechanism == "MONGODB-AWS" || mechanism == "MONGODB-OIDC" {
			setup.Refuse(uriKey, fmt.Errorf("%s: %w", option, flowfile.ErrUnsupported))
		}
	case "proxyhost", "tlsallowinvalidhostnames", "sslinvalidhostnameallowed":
		if value != "false" {
			setup.Refuse(uriKey, fmt.Errorf("%s: %w", name, flowfile.ErrUnsupported))
		}
	case "sockettimeoutms", "wtimeoutms", "waitqueuetimeoutms", "waitqueuemultiple", "maxlifetimems", "uuidrepresentation":
		setup.Warn(uriKey, name+" is for the Java driver and has no effect")
	}
}

func (c *connection) open() error {
	settings := options.Client().SetAppName("millrace").SetServerSelectionTimeout(10 * time.Second).ApplyURI(c.uri)
	if c.tls != nil {
		settings.SetTLSConfig(c.tls.TLSConfig())
	}
	if settings.WriteConcern != nil {
		c.base = *settings.WriteConcern
	}
	client, err := mongo.Connect(settings)
	c.client = client
	c.wireVersion.Store(0)
	return c.explain(err)
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.client.Disconnect(ctx) // the sockets are closed either way
}

// reportsEachWrite tells whether the server can count matches for each write of a bulk, as MongoDB 8 can.
func (c *connection) reportsEachWrite(ctx context.Context) (bool, error) {
	const mongoDB8 = 25
	if c.wireVersion.Load() == 0 {
		reply, err := c.client.Database("admin").RunCommand(ctx, bson.D{{Key: "isMaster", Value: 1}}).Raw()
		if err != nil {
			return false, err
		}
		version, _ := reply.Lookup("maxWireVersion").AsInt64OK()
		c.wireVersion.Store(version)
	}
	return c.wireVersion.Load() >= mongoDB8, nil
}

func (c *connection) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("MongoDB at %s: %w", c.hosts, err)
}
