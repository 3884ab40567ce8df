package redis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/messaging"
)

type mode uint8

const (
	standalone mode = iota
	sentinel
	cluster
)

type login struct{ user, password string }

type pool struct {
	mode                mode
	addresses           []string
	database, redirects int
	timeout             time.Duration
	master              string
	login, sentinel     login
	tls                 connect.SSLContextProvider

	most, mostIdle                                int
	blocks                                        bool
	wait, idleLife, trusted                       time.Duration
	testsNew, testsLent, testsReturned, testsIdle bool

	lock sync.Mutex
	// nodes and layout are learnt on demand, and forgotten after a fault. Outside a cluster the only node is "".
	nodes  map[string]*redis.Pool
	layout layout
}

const modeKey, addressesKey, databaseKey = "Redis Mode", "Connection String", "Database Index"

// ConnectionPoolService connects to Redis.
var ConnectionPoolService = flowfile.DefineService(flowfile.ServiceSpec[pool]{
	Type:        "org.apache.nifi.redis.service.RedisConnectionPoolService",
	Doc:         "Connects to one Redis server, to the master that sentinels name, or to a Redis cluster.",
	Tags:        []string{"redis", "cache", "connection"},
	Differences: []string{"Idle connections are tested and closed when one is next needed, and not in the background."},
	Properties:  (*pool).properties,
	Prepare: func(c *pool, setup *flowfile.Setup) error {
		if c.mode == standalone && len(c.addresses) > 1 {
			setup.Refuse(addressesKey, errors.New("a standalone server has one address"))
		}
		if c.mode == cluster && c.database != 0 {
			setup.Refuse(databaseKey, errors.New("a cluster has only database 0"))
		}
		if c.most == 0 {
			setup.Refuse("Pool - Max Total", errors.New("0 allows no connection"))
		}
		if c.login.user != "" && c.login.password == "" {
			setup.Warn("Username", "it has no effect without a Password")
		}
		return nil
	},
	Stop: (*pool).forget,
	Verify: func(ctx context.Context, c *pool) (string, error) {
		if _, err := c.Do(ctx, []Command{{Name: "PING"}}); err != nil {
			return "", err
		}
		return "Redis answers at " + c.URI(), nil
	},
})

func (c *pool) properties() []*flowfile.Property {
	const evictionKey = "Pool - Test While Idle"
	return []*flowfile.Property{
		flowfile.Choice(&c.mode, modeKey, flowfile.Opt("Standalone", standalone), flowfile.Opt("Sentinel", sentinel), flowfile.Opt("Cluster", cluster)).
			Default("Standalone").Required().Doc("What the Connection String leads to."),
		flowfile.Parsed(&c.addresses, addressesKey, messaging.ParseAddresses).Env().Required().Doc("The server as host:port, or sentinels or nodes of the cluster with commas between."),
		flowfile.Int(&c.database, databaseKey, 0).Env().Default("0").Required().Doc("The number of the database."),
		flowfile.Duration(&c.timeout, "Communication Timeout").Default("10 seconds").Required().Doc("How long to wait for a connection or a reply."),
		flowfile.Int(&c.redirects, "Cluster Max Redirects", 0).Default("5").Required().DependsOn(modeKey, "Cluster").Doc("How often a command follows a key that has moved."),
		flowfile.Text(&c.master, "Sentinel Master").Env().Required().DependsOn(modeKey, "Sentinel").Doc("The name that the sentinels know the master by."),
		flowfile.Text(&c.login.user, "Username").Env().Doc("The user, if not the default one."),
		flowfile.Text(&c.login.password, "Password").Env().Sensitive().Doc("The server's or the user's password."),
		flowfile.Text(&c.sentinel.user, "Sentinel Username").Env().DependsOn(modeKey, "Sentinel").Doc("The user at the sentinels."),
		flowfile.Text(&c.sentinel.password, "Sentinel Password").Env().Sensitive().DependsOn(modeKey, "Sentinel").Doc("The password at the sentinels."),
		flowfile.Service(&c.tls, "SSL Context Service").Doc("Turns TLS on, and gives the authorities to trust and the client's certificate."),
		flowfile.Int(&c.most, "Pool - Max Total", math.MinInt).Default("8").Required().Doc("The most connections to one server. Below 0 there is no limit."),
		flowfile.Int(&c.mostIdle, "Pool - Max Idle", math.MinInt).Default("8").Required().Doc("The most of them to keep when idle. Below 0 there is no limit."),
		flowfile.Unsupported("Pool - Min Idle").Default("0"),
		flowfile.Bool(&c.blocks, "Pool - Block When Exhausted").Default("true").Required().Doc("Whether to wait for a connection when all are in use, or try again later."),
		flowfile.Duration(&c.wait, "Pool - Max Wait Time").Default("10 seconds").Required().Doc("The longest such wait."),
		flowfile.Duration(&c.idleLife, "Pool - Min Evictable Idle Time").Default("60 seconds").Required().Doc("A connection that has been idle for longer is not used again."),
		flowfile.Bool(&c.testsIdle, evictionKey).Default("true").Required().Doc("Whether a connection that has been idle is tested before use."),
		flowfile.Duration(&c.trusted, "Pool - Time Between Eviction Runs").Default("30 seconds").Required().DependsOn(evictionKey, "true").Doc("How long it may be idle without that test."),
		flowfile.Unsupported("Pool - Num Tests Per Eviction Run").Default("-1"),
		flowfile.Bool(&c.testsNew, "Pool - Test On Create").Default("false").Required().Doc("Whether a new connection is tested."),
		flowfile.Bool(&c.testsLent, "Pool - Test On Borrow").Default("false").Required().Doc("Whether a connection is tested before each use."),
		flowfile.Bool(&c.testsReturned, "Pool - Test On Return").Default("false").Required().Doc("Whether a connection is tested after each use."),
	}
}

// URI implements ConnectionPool.
func (c *pool) URI() string { return "redis://" + strings.Join(c.addresses, ",") }

// forget closes the idle connections, and those in use as they come back.
func (c *pool) forget() {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, node := range c.nodes {
		node.Close()
	}
	c.nodes, c.layout = nil, nil
}

func (c *pool) node(address string) *redis.Pool {
	c.lock.Lock()
	defer c.lock.Unlock()
	if node := c.nodes[address]; node != nil {
		return node
	} else if c.nodes == nil {
		c.nodes = map[string]*redis.Pool{}
	}
	node := &redis.Pool{
		MaxActive: max(c.most, 0), MaxIdle: c.mostIdle, Wait: c.blocks, IdleTimeout: c.idleLife,
		DialContext: func(ctx context.Context) (redis.Conn, error) { return c.connect(context.WithoutCancel(ctx), address) },
		TestOnBorrow: func(conn redis.Conn, idleSince time.Time) error {
			return pingIf(c.testsLent || c.testsIdle && time.Since(idleSince) > c.trusted, conn)
		},
	}
	if c.mostIdle < 0 {
		node.MaxIdle = math.MaxInt
	}
	c.nodes[address] = node
	return node
}

func pingIf(wanted bool, conn redis.Conn) (err error) {
	if wanted {
		_, err = conn.Do("PING")
	}
	return err
}

func (c *pool) connect(ctx context.Context, address string) (conn redis.Conn, err error) {
	switch c.mode {
	case standalone:
		address = c.addresses[0]
	case sentinel:
		if address, err = c.findMaster(ctx); err != nil {
			return nil, err
		}
	case cluster:
	}
	if conn, err = c.dial(ctx, address, c.login, c.database); err != nil {
		return nil, err
	}
	if err := pingIf(c.testsNew, conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (c *pool) dial(ctx context.Context, address string, as login, database int) (redis.Conn, error) {
	return redis.DialContext(ctx, "tcp", address,
		redis.DialUsername(as.user), redis.DialPassword(as.password), redis.DialDatabase(database),
		redis.DialConnectTimeout(c.timeout), redis.DialReadTimeout(c.timeout), redis.DialWriteTimeout(c.timeout),
		redis.DialUseTLS(c.tls != nil), redis.DialTLSConfig(connect.TLSOf(c.tls)), redis.DialTLSHandshakeTimeout(c.timeout))
}

// askAny returns the first answer that a server of the Connection String gives.
func askAny[T any](ctx context.Context, c *pool, as login, ask func(conn redis.Conn, address string) (T, error)) (answer T, err error) {
	var faults []error
	for _, address := range c.addresses {
		conn, err := c.dial(ctx, address, as, 0)
		if err == nil {
			answer, err = ask(conn, address)
			conn.Close()
		}
		if err == nil {
			return answer, nil
		}
		faults = append(faults, fmt.Errorf("%s: %w", address, err))
	}
	return answer, errors.Join(faults...)
}
