package elasticsearch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/jsontree"
)

// ElasticSearchClientServiceImpl says where Elasticsearch is and how to sign in.
var ElasticSearchClientServiceImpl = flowfile.DefineService(flowfile.ServiceSpec[clientService]{
	Type: "org.apache.nifi.elasticsearch.ElasticSearchClientServiceImpl",
	Doc:  "Connects to Elasticsearch or OpenSearch over HTTP.",
	Tags: []string{"elasticsearch", "opensearch", "client"},
	Differences: []string{
		"One host is used until it fails or is busy, and then the next. Further nodes are not discovered.",
		"Basic authorization without a user name sends none, as in NiFi 1.",
	},
	Properties: (*clientService).properties,
	Prepare:    (*clientService).prepare,
	Start: func(_ context.Context, c *clientService, _ flowfile.Host) error {
		c.options.Proxy = connect.ProxyOf(c.proxy)
		c.open()
		return nil
	},
	Stop: (*clientService).close,
	Verify: func(ctx context.Context, c *clientService) (string, error) {
		text, err := c.call(ctx, "/", requestExtras{}, nil)
		if err != nil {
			return "", err
		}
		about, err := jsontree.Parse(text)
		if err != nil || about.Get("cluster_name") == nil {
			return "", fmt.Errorf("%s answers, but not as Elasticsearch does", c.host().Host)
		}
		return "Connected to the cluster " + about.Get("cluster_name").Text, nil
	},
})

// ClientService is what a Client Service property names.
type ClientService interface{ elasticsearch() *clientService }

type clientService struct {
	cluster
	proxy                             connect.ProxyConfigurationService
	scheme, keyID, key, secret, runAs string
	suppression                       suppression
	headers                           []flowfile.Named[string]
}

func (c *clientService) elasticsearch() *clientService { return c }

func (c *clientService) properties() []*flowfile.Property {
	const scheme, sniff = "Authorization Scheme", "Sniff Cluster Nodes"
	return []*flowfile.Property{
		flowfile.Parsed(&c.hosts, "HTTP Hosts", parseHosts).Alias("el-cs-http-hosts").Required().Env().
			Doc("URLs such as https://search.example.com:9200, separated by commas."),
		flowfile.Text(&c.pathPrefix, "Path Prefix").Alias("el-cs-path-prefix").Doc("What comes before every path, behind a reverse proxy."),
		flowfile.OneOf(&c.scheme, scheme, "NONE", "PKI", "BASIC", "API_KEY", "JWT").Alias("authorization-scheme").Default("BASIC").
			Doc("How to sign in. PKI uses the certificate of the SSL Context Service."),
		flowfile.Text(&c.options.User, "Username").Alias("el-cs-username").Env().DependsOn(scheme, "BASIC").Doc("The user to sign in as."),
		flowfile.Text(&c.options.Password, "Password").Alias("el-cs-password").Env().Sensitive().DependsOn(scheme, "BASIC").Doc("That user's password."),
		flowfile.Text(&c.keyID, "API Key ID").Alias("api-key-id").Required().DependsOn(scheme, "API_KEY").Doc("The id of an API key."),
		flowfile.Text(&c.key, "API Key").Alias("api-key").Required().Sensitive().DependsOn(scheme, "API_KEY").Doc("That key, not encoded."),
		flowfile.Service(&c.options.Tokens, "OAuth2 Access Token Provider").Alias("el-cs-oauth2-token-provider").Required().DependsOn(scheme, "JWT").
			Doc("The service that issues the token."),
		flowfile.Text(&c.secret, "JWT Shared Secret").Alias("jwt-shared-secret").Required().Sensitive().DependsOn(scheme, "JWT").
			Doc("The secret by which the JWT realm knows this client."),
		flowfile.Text(&c.runAs, "Run As User").Alias("el-cs-run-as-user").Env().Doc("Another user, with whose rights requests are made."),
		flowfile.Service(&c.options.TLS, "SSL Context Service").Alias("el-cs-ssl-context-service").
			Doc("The authorities to trust and the certificate to show. By default the system's authorities apply."),
		proxyProperty(&c.proxy),
		flowfile.Parsed(&c.options.ConnectTimeout, "Connect Timeout", parseMillis).Alias("el-cs-connect-timeout", "Connect timeout").Default("5000").
			Doc("How many milliseconds connecting may take."),
		flowfile.Parsed(&c.options.ReadTimeout, "Read Timeout", parseMillis).Alias("el-cs-socket-timeout").Default("60000").
			Doc("How many milliseconds the server may be silent."),
		suppressionProperty(&c.suppression, "Suppress Null and Empty Values").Alias("el-cs-suppress-nulls").Default("always-suppress"),
		flowfile.Bool(&c.compress, "Enable Compression").Alias("el-cs-enable-compression").Default("false").Doc("Whether requests are gzipped."),
		flowfile.JavaOnly("Send Meta Header").Alias("el-cs-send-meta-header").Doc("Not needed: it describes the Java client."),
		flowfile.JavaOnly("el-cs-retry-timeout").Retired().Doc("NiFi ignores it too."),
		flowfile.JavaOnly("Node Selector").Alias("el-cs-node-selector").Doc("Not needed: it chooses among discovered nodes."),
		flowfile.Unsupported("Character Set").Alias("el-cs-charset").Default("UTF-8").Doc("The character set of answers."),
		flowfile.Unsupported("Strict Deprecation").Alias("el-cs-strict-deprecation").Default("false").Doc("Treats warnings as errors."),
		flowfile.Unsupported(sniff).Alias("el-cs-sniff-cluster-nodes").Default("false").Doc("Discovers further nodes."),
		flowfile.Unsupported("Sniff on Failure").Alias("el-cs-sniff-failure").Default("false").DependsOn(sniff, "true"),
		flowfile.Unsupported("Sniffer Interval").Alias("el-cs-sniffer-interval").Default("5 mins").DependsOn(sniff, "true"),
		flowfile.Unsupported("Sniffer Request Timeout").Alias("el-cs-sniffer-request-timeout").Default("1 sec").DependsOn(sniff, "true"),
		flowfile.Unsupported("Sniffer Failure Delay").Alias("el-cs-sniffer-failure-delay").Default("1 min").DependsOn(sniff, "true"),
		flowfile.Dynamic(&c.headers, "Header", flowfile.Text).Env().Doc("An HTTP header for every request."),
	}
}

func proxyProperty(field *connect.ProxyConfigurationService) *flowfile.Property {
	return flowfile.Service(field, "Proxy Configuration Service").Alias("proxy-configuration-service").Doc("The proxy to connect through.")
}

func parseMillis(text string) (time.Duration, error) {
	millis, err := flowfile.IntBetween(0, 1<<31-1)(text)
	return time.Duration(millis) * time.Millisecond, err
}

func (c *clientService) prepare(setup *flowfile.Setup) error {
	add := func(name, value string) {
		if err := httpclient.CheckField(name, value); err != nil {
			setup.Refuse("", err)
		}
		c.header = append(c.header, httpclient.Field{Name: name, Value: value})
	}
	switch {
	case c.scheme == "API_KEY":
		encoded := base64.StdEncoding.EncodeToString([]byte(c.keyID + ":" + c.key))
		setup.Secret(encoded)
		add("Authorization", "ApiKey "+encoded)
	case c.scheme == "JWT":
		add("ES-Client-Authentication", "sharedsecret "+c.secret)
	case c.scheme == "PKI" && c.options.TLS == nil:
		setup.Refuse("SSL Context Service", errors.New("the scheme PKI needs one"))
	}
	if c.runAs != "" {
		add("es-security-runas-user", c.runAs)
	}
	for _, header := range c.headers {
		add(header.Name, header.Value)
	}
	return nil
}
