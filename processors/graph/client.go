package graph

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j/config"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// ClientService is the service that a Client Service property names.
type ClientService interface {
	cypher() *client
}

type client struct {
	url                            *url.URL
	user, password, trustFile      string
	poolSize                       int
	connectWait, poolWait          time.Duration
	idleBeforeTest, connectionLife time.Duration
	encrypts                       bool
	tls                            connect.SSLContextProvider

	driver neo4j.DriverWithContext
	// bookmarks let a query see earlier ones' writes on any member of a cluster.
	bookmarks neo4j.BookmarkManager
}

const (
	urlKey        = "Neo4j Connection URL"
	encryptionKey = "neo4j-driver-tls-encryption-enabled"
	forNeo4j3     = "Neo4JCypher3ClientService"
)

// CypherClientService is a pool of connections to Neo4j.
var CypherClientService = flowfile.DefineService(flowfile.ServiceSpec[client]{
	Type:    "org.apache.nifi.graph.Neo4JCypherClientService",
	Aliases: []string{"org.apache.nifi.graph." + forNeo4j3},
	Doc:     "Says where a Neo4j database is and how to sign in to it.",
	Tags:    []string{"graph", "neo4j", "cypher", "connection"},
	Differences: []string{
		"As " + forNeo4j3 + " it verifies the server's certificate unless the URL's scheme ends in +ssc; NiFi trusts any by default.",
	},
	Properties: func(c *client) []*flowfile.Property {
		period := func(field *time.Duration, key, oldKey, fallback string) *flowfile.Property {
			return flowfile.Duration(field, key).Alias(oldKey).Env().Default(fallback).Required()
		}
		return []*flowfile.Property{
			flowfile.Parsed(&c.url, urlKey, parseURL).Alias("neo4j-connection-url").Env().Default("bolt://localhost:7687").Required().
				Doc("bolt:// for one server or neo4j:// for a cluster. Add +s to the scheme for TLS, or +ssc for TLS that trusts any certificate."),
			flowfile.Text(&c.user, "Username").Alias("neo4j-username").Env().Required().Doc("The user."),
			flowfile.Text(&c.password, "Password").Alias("neo4j-password").Sensitive().Required().Doc("That user's password."),
			period(&c.connectWait, "Connection Timeout", "neo4j-max-connection-time-out", "5 seconds").Doc("How long to wait for a server to accept a connection."),
			flowfile.Int(&c.poolSize, "Connection Pool Size", 1).Alias("neo4j-max-connection-pool-size").Env().Default("100").Required().Doc("The most connections to one server."),
			period(&c.poolWait, "Connection Acquisition Timeout", "neo4j-max-connection-acquisition-timeout", "60 second").Doc("How long to wait for a connection from the pool."),
			period(&c.idleBeforeTest, "Idle Time Before Connection Test", "neo4j-idle-time-before-test", "60 seconds").Doc("A connection that was idle for longer is tested before use."),
			period(&c.connectionLife, "Connection Lifetime", "neo4j-max-connection-lifetime", "3600 seconds").Doc("The age at which a connection is replaced."),
			flowfile.Text(&c.trustFile, "SSL Trust Chain PEM").Env().Doc("A file of certificates. It turns on TLS, and they replace the system's authorities."),
			flowfile.Bool(&c.encrypts, encryptionKey).Display("Neo4J Driver TLS Encryption").Retired().Doc("Turns on TLS."),
			flowfile.Service(&c.tls, "SSL Context Service").Retired().Doc("The authorities and key to use when TLS is on."),
			flowfile.JavaOnly("neo4j-load-balancing-strategy").Display("Load Balancing Strategy").Retired(),
		}
	},
	Migrate: func(properties map[string]string, from flowfile.Origin) {
		if from.Type == forNeo4j3 && properties[encryptionKey] == "" && properties["Neo4J Driver TLS Encryption"] == "" {
			properties[encryptionKey] = "true"
		}
	},
	Prepare: func(c *client, _ *flowfile.Setup) error {
		if c.trustFile != "" && strings.HasSuffix(c.url.Scheme, "+ssc") {
			return errors.New("a URL with +ssc trusts any certificate, so it cannot go with SSL Trust Chain PEM")
		}
		if (c.trustFile != "" || c.encrypts) && !strings.Contains(c.url.Scheme, "+") {
			c.url.Scheme += "+s"
		}
		return nil
	},
	Start: func(_ context.Context, c *client, _ flowfile.Host) error { return c.open() },
	Stop: func(c *client) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.driver.Close(ctx) // the sockets are closed either way
	},
	Verify: verify,
})

func verify(ctx context.Context, c *client) (string, error) {
	server, err := c.driver.GetServerInfo(ctx)
	if err != nil {
		return "", c.explain(err)
	}
	return "connected to " + server.Agent(), nil
}

func (c *client) cypher() *client { return c }

func parseURL(text string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("give the user and password in their own properties")
	}
	parsed, err := url.Parse(strings.Replace(strings.TrimSpace(text), "bolt+routing:", "neo4j:", 1))
	if err != nil {
		return nil, err
	}
	protocol, security, _ := strings.Cut(parsed.Scheme, "+")
	if protocol != "bolt" && protocol != "neo4j" || !slices.Contains([]string{"", "s", "ssc"}, security) || parsed.Host == "" {
		return nil, errors.New("it must look like bolt://host:7687 or neo4j+s://host")
	}
	return parsed, nil
}

func (c *client) open() error {
	security, err := c.tlsConfig()
	if err != nil {
		return err
	}
	c.bookmarks = neo4j.NewBookmarkManager(neo4j.BookmarkManagerConfig{})
	c.driver, err = neo4j.NewDriverWithContext(c.url.String(), neo4j.BasicAuth(c.user, c.password, ""), func(settings *config.Config) {
		settings.TlsConfig, settings.TelemetryDisabled = security, true
		settings.SocketConnectTimeout, settings.ConnectionAcquisitionTimeout = c.connectWait, c.poolWait
		settings.MaxConnectionPoolSize, settings.MaxConnectionLifetime = c.poolSize, c.connectionLife
		settings.ConnectionLivenessCheckTimeout = c.idleBeforeTest
	})
	return err
}

func (c *client) tlsConfig() (*tls.Config, error) {
	security := connect.TLSOf(c.tls)
	if c.trustFile == "" {
		return security, nil
	}
	certificates, err := os.ReadFile(c.trustFile)
	if security.RootCAs = x509.NewCertPool(); err == nil && !security.RootCAs.AppendCertsFromPEM(certificates) {
		err = fmt.Errorf("%s holds no certificate", c.trustFile)
	}
	return security, err
}

func (c *client) session(ctx context.Context) neo4j.SessionWithContext {
	return c.driver.NewSession(ctx, neo4j.SessionConfig{BookmarkManager: c.bookmarks})
}

func (c *client) uri() string { return c.url.Scheme + "://" + c.url.Host }

func (c *client) explain(err error) error { return fmt.Errorf("the database at %s: %w", c.uri(), err) }
