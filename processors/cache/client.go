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
		"In a cluster each node has its own cache, and the name of another machine is refused.",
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
		flowfile.Text(&c.host, hostKey).Required().Env().Doc("localhost, or any name if the flow has a server with this port."),
		flowfile.Parsed(&c.port, "Server Port", flowfile.IntBetween(0, 65535)).Default(defaultPort).Required().Doc("Chooses the cache."),
		flowfile.JavaOnly("SSL Context Service").Doc("Not needed, since nothing crosses the network."),
		flowfile.JavaOnly("Communications Timeout").Default("30 secs").Doc("Not needed, since nothing crosses the network."),
	}
}

func (c *link) findServer(setup *flowfile.Setup, serverType, statePrefix string) error {
	port := strconv.Itoa(c.port)
	address, _ := netip.ParseAddr(c.host)
	local := address.IsLoopback() || strings.EqualFold(c.host, "localhost")
	if written := setup.Properties[hostKey]; setup.Clustered && !local && !strings.HasPrefix(written, "${hostname(") && written != "${ip()}" {
		setup.Refuse(hostKey, fmt.Errorf("one node's cache for a whole cluster: %w; use localhost, which is each node's own, "+
			"and balance by the cache's key or to a single node", flowfile.ErrUnsupported))
	}
	if setup.Peer != nil {
		if found, ok := setup.Peer(serverType, port).(*server); ok {
			c.policy = found.policy
			return nil
		}
	}
	if !local {
		setup.Refuse(hostKey, fmt.Errorf("a cache on another machine: %w; add a %s with port %s to the flow", flowfile.ErrUnsupported, flowfile.ShortType(serverType), port))
	}
	c.policy = policy{stateName: statePrefix + port, limit: defaultLimit}
	return nil
}

// Topic implements Client.
func (c *client) Topic(key string) string { return c.topic(key) }

// In implements Service.
func (c *client) In(tx flowfile.Tx) Map { return store{&c.policy, tx.SharedState(c.stateName)} }
