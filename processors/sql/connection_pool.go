package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/database"
)

const (
	urlKey       = "Database Connection URL"
	kerberosKey  = "Kerberos User Service"
	principalKey = "kerberos-principal"
	// sensitivePrefix marks a user-defined property as a secret.
	sensitivePrefix = "SENSITIVE."
)

// DBCPConnectionPool lends database connections to processors.
var DBCPConnectionPool = flowfile.DefineService(flowfile.ServiceSpec[connectionPool]{
	Type: "org.apache.nifi.dbcp.DBCPConnectionPool",
	Doc:  "Keeps a pool of connections to a PostgreSQL, MySQL, MariaDB, SQLite, SQL Server, ClickHouse, Hive or Impala database. No JDBC driver is needed.",
	Tags: []string{"database", "jdbc", "connection", "pool"},
	Differences: []string{
		"Sessions run in UTC, whatever the zone of the host or the server, unless the URL names a zone. This also moves NOW() and CURRENT_DATE.",
		"A URL option that is not known makes the service invalid, where a JDBC driver ignores it.",
		"With MySQL's useSSL=true, a server without TLS is refused, where the JDBC driver falls back to plain text.",
	},
	Properties: func(c *connectionPool) []*flowfile.Property {
		return slices.Concat(c.sharedProperties("8", "0"), []*flowfile.Property{
			flowfile.Choice(new(bool), "Password Source",
				flowfile.Opt("PASSWORD", true).Display("Password"),
				flowfile.Opt("PASSWORD_PROVIDER", false).Display("Password Provider").Unsupported(),
			).Default("PASSWORD").Doc("Where the password comes from."),
			flowfile.Unsupported("Database Password Provider").Doc("A service that issues passwords."),
		}, c.idleProperties(), c.oldKerberosProperties())
	},
	Prepare: (*connectionPool).prepare,
	Start:   startPool,
	Stop:    (*connectionPool).stop,
	Verify:  verifyPool,
})

// HikariCPConnectionPool is the same pool under the keys and defaults of NiFi's other one.
var HikariCPConnectionPool = flowfile.DefineService(flowfile.ServiceSpec[connectionPool]{
	Type: "org.apache.nifi.dbcp.HikariCPConnectionPool",
	Doc:  "Keeps a pool of database connections. It is DBCPConnectionPool with fewer settings.",
	Tags: []string{"database", "jdbc", "connection", "pool"},
	Differences: []string{
		"It connects on first use, and fills up to Minimum Idle Connections every 30 seconds, not at once. The differences of DBCPConnectionPool apply too.",
	},
	Properties: func(c *connectionPool) []*flowfile.Property {
		c.config.SweepPeriod, c.config.SpareIdleTime = 30*time.Second, 10*time.Minute
		return c.sharedProperties("10", "10")
	},
	Prepare: (*connectionPool).prepare,
	Start:   startPool,
	Stop:    (*connectionPool).stop,
	Verify:  verifyPool,
})

// HiveConnectionPool is the same pool under the names of NiFi 1's three for Hive.
var HiveConnectionPool = flowfile.DefineService(flowfile.ServiceSpec[connectionPool]{
	Type:    "org.apache.nifi.dbcp.hive.Hive3ConnectionPool",
	Aliases: []string{"org.apache.nifi.dbcp.hive.HiveConnectionPool", "org.apache.nifi.dbcp.hive.Hive_1_1ConnectionPool"},
	Doc:     "Keeps a pool of connections to Hive, Spark or Impala. It is DBCPConnectionPool under a name from NiFi 1.",
	Tags:    []string{"hive", "database", "jdbc", "connection", "pool"},
	Differences: []string{
		"The URL's principal option turns Kerberos on, and Hadoop's configuration files are not read. The differences of DBCPConnectionPool apply too.",
	},
	Properties: func(c *connectionPool) []*flowfile.Property {
		return slices.Concat(c.sharedProperties("8", "0"), c.idleProperties(), c.oldKerberosProperties(), []*flowfile.Property{
			flowfile.Text(&c.kerberos.Keytab, "Kerberos Keytab").Retired().Env().Doc("The path of that principal's keytab, in place of its password."),
			flowfile.JavaOnly("hive-config-resources").Display("Hive Configuration Resources").Doc("Not needed: the URL says how to connect."),
		})
	},
	Prepare: (*connectionPool).prepare,
	Start:   startPool,
	Stop:    (*connectionPool).stop,
	Verify:  verifyPool,
})

type connectionPool struct {
	config                                  database.Config
	options, secretOptions, passwordOptions []flowfile.Named[string]
	kerberos                                database.Kerberos
	credentials                             connect.KerberosUser
	pool                                    atomic.Pointer[database.Pool]
}

func (c *connectionPool) sharedProperties(maxOpen, minIdle string) []*flowfile.Property {
	isSecret := func(key string) bool { return strings.HasPrefix(key, sensitivePrefix) }
	isPassword := func(key string) bool { return !isSecret(key) && database.IsPasswordOption(key) }
	return []*flowfile.Property{
		flowfile.Text(&c.config.URL, urlKey).Alias("hikaricp-connection-url", "hive-db-connect-url").Required().Env().
			Doc("A JDBC URL, such as jdbc:postgresql://host/database, jdbc:mysql://host/database or jdbc:sqlite:file.db."),
		flowfile.JavaOnly("Database Driver Class Name").Alias("hikaricp-driver-classname").Doc("Not needed: the URL selects the driver."),
		flowfile.JavaOnly("Database Driver Locations").
			Alias("database-driver-locations", "Database Driver Location(s)", "Database Driver Jar Url", "hikaricp-driver-locations").
			Doc("Not needed: the drivers are built in."),
		flowfile.Service(&c.kerberos.User, kerberosKey).Alias("kerberos-user-service", "hikaricp-kerberos-user-service").
			Doc("Who to log in to Hive or Impala as, where the URL asks for Kerberos."),
		flowfile.Text(&c.config.User, "Database User").Alias("hikaricp-username", "hive-db-user").Env().Doc("The user to log in as."),
		flowfile.Text(&c.config.Password, "Password").Alias("hikaricp-password", "hive-db-password").Sensitive().Env().Doc("That user's password."),
		periodProperty(&c.config.MaxWait, "Max Wait Time", "500 millis").Alias("hikaricp-max-wait-time", "hive-max-wait-time").
			Doc("How long a processor waits for a free connection before it tries again later; -1 for no limit."),
		flowfile.Int(&c.config.MaxOpen, "Max Total Connections", math.MinInt).Alias("hikaricp-max-total-conns", "hive-max-total-connections").Default(maxOpen).Env().
			Doc("The most connections in use at one time; a negative number for no limit."),
		flowfile.Text(&c.config.ValidationQuery, "Validation Query").Alias("Validation-query", "hikaricp-validation-query").Env().Syntax("sql").
			Doc("A query that must succeed before a connection is used. Closed connections are noticed without it."),
		flowfile.Int(&c.config.MinIdle, "Minimum Idle Connections", 0).Alias("dbcp-min-idle-conns", "hikaricp-min-idle-conns").Default(minIdle).Env().
			Doc("How many unused connections an eviction run leaves open, or opens."),
		periodProperty(&c.config.MaxLifetime, "Maximum Connection Lifetime", "-1").
			Alias("dbcp-max-conn-lifetime", "Max Connection Lifetime", "hikaricp-max-conn-lifetime", "hive-max-conn-lifetime").
			Doc("A connection older than this is not used again; -1 for no limit."),
		flowfile.Dynamic(&c.options, "URL option", flowfile.Text).Keys(func(key string) bool { return !isSecret(key) && !isPassword(key) }).Env().
			Doc("Any option that the URL could carry."),
		flowfile.Dynamic(&c.secretOptions, sensitivePrefix+"URL option", flowfile.Text).Keys(isSecret).Sensitive().
			Doc("A URL option whose value is a secret."),
		flowfile.Dynamic(&c.passwordOptions, "Password option", flowfile.Text).Keys(isPassword).Sensitive().Env().
			Doc("A URL option whose name ends in password. It is a secret without the prefix."),
	}
}

func (c *connectionPool) idleProperties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Parsed(&c.config.MaxIdle, "Maximum Idle Connections", parseMaxIdle).Alias("dbcp-max-idle-conns", "Max Idle Connections").
			Default("8").Env().Doc("The most unused connections to keep open; a negative number keeps all."),
		periodProperty(&c.config.SweepPeriod, "Time Between Eviction Runs", "-1").Alias("dbcp-time-between-eviction-runs").
			Doc("How often unused connections are closed or opened to meet the limits on idle ones; -1 for never."),
		periodProperty(&c.config.MaxIdleTime, "Minimum Evictable Idle Time", "30 mins").Alias("dbcp-min-evictable-idle-time").
			Doc("An eviction run closes every connection unused for this long."),
		periodProperty(&c.config.SpareIdleTime, "Soft Minimum Evictable Idle Time", "-1").Alias("dbcp-soft-min-evictable-idle-time").
			Doc("An eviction run closes connections unused for this long, down to Minimum Idle Connections."),
	}
}

func (c *connectionPool) oldKerberosProperties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Service(&c.credentials, "kerberos-credentials-service").Display("Kerberos Credentials Service").Retired().
			Doc("NiFi 1's name for a Kerberos User Service."),
		flowfile.Text(&c.kerberos.Principal, principalKey).Display("Kerberos Principal").Retired().Env().Doc("The Kerberos principal to log in as, without a service."),
		flowfile.Text(&c.kerberos.Password, "kerberos-password").Display("Kerberos Password").Retired().Sensitive().Doc("The password of that principal."),
	}
}

// periodProperty binds a time period for which -1 means none.
func periodProperty(field *time.Duration, key, fallback string) *flowfile.Property {
	return flowfile.Parsed(field, key, func(text string) (time.Duration, error) {
		if strings.TrimSpace(text) == "-1" {
			return 0, nil
		}
		return flowfile.ParseDuration(text)
	}).Default(fallback).Env()
}

// parseMaxIdle translates NiFi's numbers, where 0 keeps none, to those of database.Config.
func parseMaxIdle(text string) (int, error) {
	count, err := flowfile.IntBetween(math.MinInt, math.MaxInt)(text)
	if count == 0 {
		return -1, err
	}
	return max(count, 0), err
}

func (c *connectionPool) prepare(setup *flowfile.Setup) error {
	c.config.Options, c.config.Drivers = map[string]string{}, flowfile.Extensions[*database.Driver](setup)
	for _, option := range slices.Concat(c.options, c.passwordOptions, c.secretOptions) {
		c.config.Options[strings.TrimPrefix(option.Name, sensitivePrefix)] = option.Value
	}
	for _, secret := range database.Secrets(c.config.URL) {
		setup.Secret(secret)
	}
	if !c.chooseKerberos(setup) {
		return nil
	}
	pool, err := database.Open(c.config)
	if err != nil {
		setup.Refuse(urlKey, err)
		return nil
	}
	pool.Close()
	return nil
}

func (c *connectionPool) chooseKerberos(setup *flowfile.Setup) (valid bool) {
	k := c.kerberos
	service, explicit := cmp.Or(k.User, c.credentials), k.Principal+k.Password+k.Keytab != ""
	switch {
	case k.User != nil && c.credentials != nil, service != nil && explicit:
		setup.Refuse(kerberosKey, errors.New("set only one of Kerberos User Service, Kerberos Credentials Service and Kerberos Principal"))
		return false
	case explicit && (k.Principal == "" || (k.Password == "") == (k.Keytab == "")):
		setup.Refuse(principalKey, errors.New("a principal and one secret, its password or its keytab, go together"))
		return false
	case service != nil || explicit:
		k.User = service
		c.config.Kerberos = &k
	}
	return true
}

func startPool(_ context.Context, c *connectionPool, _ flowfile.Host) error {
	pool, err := database.Open(c.config)
	c.pool.Store(pool)
	return err
}

func (c *connectionPool) stop() { c.pool.Swap(nil).Close() }

// Pool implements database.Service.
func (c *connectionPool) Pool(database.Attributes) (*database.Pool, error) {
	if pool := c.pool.Load(); pool != nil {
		return pool, nil
	}
	return nil, errors.New("the connection pool is not enabled")
}

func verifyPool(ctx context.Context, c *connectionPool) (string, error) {
	pool, err := c.Pool(nil)
	if err != nil {
		return "", err
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return "", err
	}
	conn.Release()
	return fmt.Sprintf("Connected to %s at %s", pool.Kind(), pool.Target()), nil
}
