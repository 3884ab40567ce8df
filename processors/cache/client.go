package cache

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

const hostKey = "Server Hostname"

// MapCacheClientService gives processors a cache.
var MapCacheClientService = flowfile.DefineService(flowfile.ServiceSpec[client]{
	Type:    "org.apache.nifi.distributed.cache.client.MapCacheClientService",
	Aliases: []string{"org.apache.nifi.distributed.cache.client.DistributedMapCacheClientService"},
	Doc:     "Gives processors the cache of the MapCacheServer that has its port.",
	Tags:    []string{"cache", "map", "client", "distributed"},
	Differences: []string{
		"It reaches no other machine. When the flow has no MapCacheServer with its port, the clients of localhost with that port share a cache with the server's defaults.",
		"In a cluster each node has a cache of its own, so a Server Hostname that names one machine is refused.",
	},
	Properties: (*client).properties,
	Prepare:    func(c *client, setup *flowfile.Setup) error { return c.findServer(setup, serverType, "map cache ") },
})

type client struct{ link }

// link is the way from a client to its server's cache.
type link struct {
	policy
	host string
	port int
}

func (c *link) properties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Text(&c.host, hostKey).Required().Env().Doc("localhost or, outside a cluster, any name if the flow has a server with this port."),
		flowfile.Parsed(&c.port, "Server Port", flowfile.IntBetween(0, 65535)).Default(defaultPort).Required().Doc("Chooses the cache."),
		flowfile.JavaOnly("SSL Context Service").Doc("Not needed, since nothing crosses the network."),
		flowfile.JavaOnly("Communications Timeout").Default("30 secs").Doc("Not needed, since nothing crosses the network."),
	}
}

func (c *link) findServer(setup *flowfile.Setup, serverType, statePrefix string) error {
	port := strconv.Itoa(c.port)
	if setup.Clustered && !c.isOwnNode(setup) {
		setup.Refuse(hostKey, fmt.Errorf("one node's cache for a whole cluster: %w, since each node has its own. Use Redis, "+
			"or set localhost and balance the connection before the cache with PARTITION_BY_ATTRIBUTE on the key", flowfile.ErrUnsupported))
		return nil
	}
	if setup.Peer != nil {
		if found, ok := setup.Peer(serverType, port).(*server); ok {
			c.policy = found.policy
			return nil
		}
	}
	if !c.isLoopback() {
		setup.Refuse(hostKey, fmt.Errorf("a cache on another machine: %w; add a %s with port %s to the flow", flowfile.ErrUnsupported, flowfile.ShortType(serverType), port))
	}
	c.policy = policy{stateName: statePrefix + port, limit: defaultLimit}
	return nil
}

func (c *link) isLoopback() bool {
	address, _ := netip.ParseAddr(c.host)
	return address.IsLoopback() || strings.EqualFold(c.host, "localhost")
}

// isOwnNode reports whether the host means each node itself, as it would in NiFi.
func (c *link) isOwnNode(setup *flowfile.Setup) bool {
	written := setup.Properties[hostKey]
	return c.isLoopback() || strings.HasPrefix(written, "${hostname(") || written == "${ip()}"
}

// In implements Service.
func (c *client) In(tx flowfile.Tx) Map { return store{&c.policy, tx.SharedState(c.stateName)} }
