package transfer

import (
	"errors"
	"net"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// Proxy is a proxy service or, failing that, the properties that NiFi 1 had in its place.
type Proxy struct {
	Service connect.ProxyConfigurationService
	// Own has the kind and the login; Host and Port complete it.
	Own  connect.Proxy
	Host string
	Port int
}

// Properties binds the service, and the older host and port under the given keys.
func (p *Proxy) Properties(service, oldService, host, port string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Service(&p.Service, service).Alias(oldService).Doc("The proxy to connect through."),
		flowfile.Text(&p.Host, host).Env().Retired().Doc("A proxy, used when no proxy service is set."),
		flowfile.Parsed(&p.Port, port, flowfile.IntBetween(1, 65535)).Env().Retired().Doc("That proxy's port."),
	}
}

// Check refuses half an address.
func (p *Proxy) Check() error {
	if p.Service == nil && p.Own.Kind != connect.Direct && (p.Host == "") != (p.Port == 0) {
		return errors.New("a proxy needs both a host and a port")
	}
	return nil
}

// Route may be called once the service has started.
func (p *Proxy) Route() connect.Proxy {
	if p.Service != nil || p.Host == "" {
		return connect.ProxyOf(p.Service)
	}
	route := p.Own
	route.Address = net.JoinHostPort(p.Host, strconv.Itoa(p.Port))
	return route
}
