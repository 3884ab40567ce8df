package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// Connector is the service that a Kafka Connection Service property names.
type Connector interface {
	settings() *connection
}

// connection says how to reach a cluster. NiFi 2 keeps this in a service, and NiFi 1 in each processor.
type connection struct {
	brokers             []string
	protocol, mechanism string
	user, password      string
	delegationToken     bool
	jaas                map[string]string
	tls                 connect.SSLContextProvider
	tokens              connect.OAuth2AccessTokenProvider
	clientID            string
	kerberos            kerberosSettings
	java                javaSettings

	readCommitted                  bool
	maxPoll                        int
	timeout, metadataWait, ackWait time.Duration
}

func (c *connection) settings() *connection { return c }

// ConnectionService holds the address of a cluster and the way to sign in to it.
var ConnectionService = flowfile.DefineService(flowfile.ServiceSpec[connection]{
	Type:        "org.apache.nifi.kafka.service.Kafka3ConnectionService",
	Doc:         "Says where a Kafka cluster is and how to sign in to it, for PublishKafka and ConsumeKafka.",
	Tags:        []string{"kafka", "connection"},
	Differences: []string{"Of the Java client's own settings, only those listed here can be added as properties."},
	Properties: func(c *connection) []*flowfile.Property {
		return append(slices.Concat(c.properties("SSL"), c.java.consumerProperties(), c.java.producerProperties()),
			flowfile.Choice(&c.readCommitted, "isolation.level",
				flowfile.Opt("read_committed", true).Display("Read Committed"), flowfile.Opt("read_uncommitted", false).Display("Read Uncommitted"),
			).Display("Transaction Isolation Level").Default("read_committed").Required().Doc(readCommittedDoc),
			c.maxPollProperty(), c.timeoutProperty("default.api.timeout.ms").Display("Client Timeout"),
			c.metadataWaitProperty(), c.ackWaitProperty(),
		)
	},
	Prepare: func(c *connection, setup *flowfile.Setup) error {
		c.prepare(setup)
		return nil
	},
	Verify: func(ctx context.Context, c *connection) (string, error) {
		cluster, err := c.open()
		if err != nil {
			return "", err
		}
		defer cluster.Close()
		topics, err := cluster.topics(ctx, nil, false)
		if err != nil {
			return "", c.explain(err)
		}
		return fmt.Sprintf("connected; %d topics are visible", len(topics)), nil
	},
})

const readCommittedDoc = "Whether a consumer leaves out messages of transactions that are open or were aborted."

func connectorProperty(field *Connector) *flowfile.Property {
	return flowfile.Service(field, "Kafka Connection Service").Required().Doc("The cluster to use.")
}

// properties declares the address and the security settings.
func (c *connection) properties(defaultProtocol string) []*flowfile.Property {
	const protocol = "security.protocol"
	properties := []*flowfile.Property{
		c.brokersProperty("bootstrap.servers").Display("Bootstrap Servers").Alias("Kafka Brokers").Default1("localhost:9092"),
		flowfile.OneOf(&c.protocol, protocol, "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL").Display("Security Protocol").
			Default(defaultProtocol).Required().Doc("Whether connections use TLS (SSL), sign in (SASL), both or neither."),
		flowfile.Choice(&c.mechanism, mechanismKey,
			flowfile.Opt("PLAIN", "PLAIN"), flowfile.Opt(scram256, scram256), flowfile.Opt(scram512, scram512), flowfile.Opt("OAUTHBEARER", "OAUTHBEARER"),
			flowfile.Opt(gssapi, gssapi), flowfile.Opt("AWS_MSK_IAM", "").Unsupported(),
		).Display("SASL Mechanism").Default(gssapi).Required().DependsOn(protocol, "SASL_PLAINTEXT", "SASL_SSL").Doc("How to sign in."),
		flowfile.Text(&c.user, userKey).Display("SASL Username").Alias("Username").Env().
			DependsOn(mechanismKey, "PLAIN", scram256, scram512).Doc("The user to sign in as."),
		flowfile.Text(&c.password, passwordKey).Display("SASL Password").Alias("Password").Env().Sensitive().
			DependsOn(mechanismKey, "PLAIN", scram256, scram512).Doc("The user's password."),
		flowfile.Bool(&c.delegationToken, "sasl.token.auth").Display("Token Authentication").Default("false").
			DependsOn(mechanismKey, scram256, scram512).Doc("Whether the user and password are the id and HMAC of a delegation token."),
		flowfile.Service(&c.tokens, "oauth2-access-token-provider-service").Display("OAuth2 Access Token Provider Service").Required().
			DependsOn(mechanismKey, "OAUTHBEARER").Doc("Gives the bearer token."),
		flowfile.Service(&c.tls, "SSL Context Service").Alias("ssl.context.service").DependsOn(protocol, "SSL", "SASL_SSL").
			Doc("The authorities to trust and the certificate to present. Unset, brokers are verified against the system's authorities."),
		flowfile.Parsed(&c.jaas, "sasl.jaas.config", parseJAAS).Env().Sensitive().Retired().DependsOn(mechanismKey, "PLAIN", scram256, scram512, gssapi).
			Doc("A login module's options username, password, tokenauth, principal, keyTab and serviceName, for what other properties leave unset."),
		c.clientIDProperty("client.id"),
		flowfile.Unsupported("aws.profile.name").DependsOn(mechanismKey, "AWS_MSK_IAM"),
	}
	return slices.Concat(properties, c.kerberos.properties(), c.java.properties())
}

func (c *connection) prepare(setup *flowfile.Setup) {
	if c.java.heartbeat > c.java.session/2 {
		setup.Refuse("heartbeat.interval.ms", errors.New("it must be at most half of session.timeout.ms"))
	}
	if c.signsIn() {
		c.prepareSignIn(setup)
	}
}

func (c *connection) brokersProperty(key string) *flowfile.Property {
	return flowfile.Parsed(&c.brokers, key, parseBrokers).Env().Required().Doc("Brokers to ask for the rest of the cluster, as host:port, separated by commas.")
}

func (c *connection) clientIDProperty(key string) *flowfile.Property {
	return flowfile.Text(&c.clientID, key).Env().Default("millrace").Doc("The name that brokers log and apply quotas to.")
}

func (c *connection) maxPollProperty() *flowfile.Property {
	return flowfile.Int(&c.maxPoll, "max.poll.records", 1).Display("Max Poll Records").Default("10000").Doc("The most messages that a consumer takes in one transaction.")
}

func (c *connection) timeoutProperty(key string) *flowfile.Property {
	return waitProperty(&c.timeout, key).Default("60 sec").Doc("How long one exchange with the cluster may take.")
}

func (c *connection) metadataWaitProperty() *flowfile.Property {
	return waitProperty(&c.metadataWait, "max.block.ms").Display("Max Metadata Wait Time").Default("5 sec").Env().Doc("How long a publisher waits for a topic to appear.")
}

func (c *connection) ackWaitProperty() *flowfile.Property {
	return waitProperty(&c.ackWait, "ack.wait.time").Display("Acknowledgment Wait Time").Default("5 sec").
		Doc("How long a publisher waits for the brokers to confirm a message, before it tries the FlowFile again.")
}

func waitProperty(field *time.Duration, key string) *flowfile.Property {
	return flowfile.Duration(field, key).Required().Check(func(text string) error {
		if wait, err := flowfile.ParseDuration(text); err == nil && wait <= 0 {
			return errors.New("it must be more than zero")
		}
		return nil
	})
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseBrokers(text string) ([]string, error) {
	brokers := splitList(text)
	for i, broker := range brokers {
		if _, address, named := strings.Cut(broker, "://"); named { // the Java client skips a listener's name too
			brokers[i] = address
		}
		if host, port, err := net.SplitHostPort(brokers[i]); err != nil || host == "" || port == "" {
			return nil, fmt.Errorf("%q is not host:port", broker)
		}
	}
	if len(brokers) == 0 {
		return nil, errors.New("it names no broker")
	}
	return brokers, nil
}

// open makes a client, which connects when it is first used.
func (c *connection) open(options ...kgo.Opt) (*cluster, error) {
	options = append(options, kgo.SeedBrokers(c.brokers...), kgo.ClientID(c.clientID), kgo.DisableClientMetrics(),
		// The engine backs off and shows the cause, so the client gives up soon.
		kgo.RequestRetries(3), kgo.MetadataMinAge(250*time.Millisecond))
	options = append(options, c.java.options()...)
	if strings.HasSuffix(c.protocol, "SSL") {
		options = append(options, kgo.DialTLSConfig(c.java.verifying(connect.TLSOf(c.tls))))
	}
	if c.signsIn() {
		options = append(options, kgo.SASL(c.saslMechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &cluster{Client: client, connection: c, decompressor: kgo.DefaultDecompressor()}, nil
}

// explain adds the cluster's address to an error, and names a refused sign-in.
func (c *connection) explain(err error) error {
	address := strings.Join(c.brokers, ",")
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.SaslAuthenticationFailed) && c.usesPassword():
		return fmt.Errorf("the Kafka cluster at %s refused the password of the user %q: %w", address, c.user, err)
	}
	return fmt.Errorf("the Kafka cluster at %s: %w", address, err)
}

// uri names a topic in provenance.
func (c *connection) uri(topic string) string {
	return c.protocol + "://" + strings.Join(c.brokers, ",") + "/" + topic
}
