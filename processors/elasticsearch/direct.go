package elasticsearch

import (
	"errors"
	"net"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// direct is what NiFi 1's processors share, which hold their own connection.
type direct struct {
	target
	cluster   cluster
	service   connect.ProxyConfigurationService
	proxy     connect.Proxy
	proxyHost string
	proxyPort int
}

func (d *direct) directProperties(old string) []*flowfile.Property {
	const http = "elasticsearch-http-"
	options := &d.cluster.options
	return append(d.targetProperties(old+"index", old+"type", old+"index-op"),
		flowfile.Parsed(&d.cluster.hosts, "Elasticsearch URL", parseHosts).Alias(http+"url").Required().Env().Doc("A URL such as https://search.example.com:9200."),
		flowfile.Service(&options.TLS, "SSL Context Service").Doc("The authorities to trust and the certificate to show. By default the system's authorities apply."),
		flowfile.Text(&options.User, "Username").Env().Doc("The user to sign in as."),
		flowfile.Text(&options.Password, "Password").Env().Sensitive().Doc("That user's password."),
		flowfile.Duration(&options.ConnectTimeout, "Connection Timeout").Alias(http+"connect-timeout").Default("5 secs").Env().Doc("How long connecting may take."),
		flowfile.Duration(&options.ReadTimeout, "Response Timeout").Alias(http+"response-timeout").Default("15 secs").Env().Doc("How long the server may be silent."),
		proxyProperty(&d.service),
		flowfile.Text(&d.proxyHost, "Proxy Host").Alias(http+"proxy-host").Env().Doc("An HTTP proxy, used when no proxy service is set."),
		flowfile.Parsed(&d.proxyPort, "Proxy Port", flowfile.IntBetween(1, 65535)).Alias(http+"proxy-port").Env().Doc("That proxy's port."),
		flowfile.Text(&d.proxy.User, "Proxy Username").Alias("proxy-username").Env().Doc("The user that the proxy knows."),
		flowfile.Text(&d.proxy.Password, "Proxy Password").Alias("proxy-password").Env().Sensitive().Doc("That user's password."),
		d.parameterProperty(),
	)
}

func (d *direct) check() error {
	if (d.proxyHost == "") != (d.proxyPort == 0) {
		return errors.New("a proxy needs both a host and a port")
	}
	return nil
}

func (d *direct) start() error {
	if d.cluster.options.Proxy = connect.ProxyOf(d.service); d.service == nil && d.proxyHost != "" {
		d.proxy.Kind, d.proxy.Address = connect.HTTP, net.JoinHostPort(d.proxyHost, strconv.Itoa(d.proxyPort))
		d.cluster.options.Proxy = d.proxy
	}
	d.cluster.open()
	return nil
}

func (d *direct) newBulk() *bulk {
	return &bulk{cluster: &d.cluster, mostBytes: mostBytes, notFoundIsError: true}
}
