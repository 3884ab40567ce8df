package database

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const defaultConnectTimeout = 10 * time.Second

// postgresJavaOnly lists the options that tune the Java driver, or ask for what always holds here.
const postgresJavaOnly = `adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges
	assumeMinServerVersion autoReconnect autosave binaryTransfer binaryTransferDisable binaryTransferEnable
	cancelSignalTimeout characterEncoding charSet cleanupSavepoints databaseMetadataCacheFields
	databaseMetadataCacheFieldsMiB defaultRowFetchSize disableColumnSanitiser hostRecheckSeconds loadBalanceHosts
	loggerFile loggerLevel logLevel logServerErrorDetail logUnclosedConnections maxResultBuffer preferQueryMode
	preparedStatementCacheQueries preparedStatementCacheSizeMiB prepareThreshold protocolVersion receiveBufferSize
	reWriteBatchedInserts sendBufferSize stringtype tcpKeepAlive tcpNoDelay unknownLength useUnicode`

func configurePostgres(address string, login Login) (Endpoint, error) {
	u, err := ParseServerURL(address, "5432", login)
	if err != nil {
		return Endpoint{}, err
	}
	o := u.Options
	settings := postgresSettings(u)
	connectTimeout := o.Duration("loginTimeout", time.Second, o.Duration("connectTimeout", time.Second, defaultConnectTimeout))
	socketTimeout := o.Duration("socketTimeout", time.Second, 0)
	parameters := postgresParameters(o)
	if err := o.Finish(postgresJavaOnly); err != nil {
		return Endpoint{}, err
	}
	dial := func(ctx context.Context, parameters map[string]string) (Session, error) {
		// Parsed for each connection, so that renewed certificates are picked up.
		config, err := pgconn.ParseConfig(settings)
		if parseError, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseError.ConnString = ""
		}
		if err != nil {
			return nil, err
		}
		config.Password, config.RuntimeParams, config.ConnectTimeout = u.Password, parameters, connectTimeout
		config.DialFunc = dialWithTimeout(socketTimeout)
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			return nil, err
		}
		return newPostgresSession(ctx, conn)
	}
	replication := maps.Clone(parameters)
	replication["replication"] = "database"
	return Endpoint{
		Target:          u.Target(),
		Dial:            func(ctx context.Context) (Session, error) { return dial(ctx, parameters) },
		dialReplication: func(ctx context.Context) (Session, error) { return dial(ctx, replication) },
	}, nil
}

// postgresSettings writes where and how to connect in libpq's key='value' form.
func postgresSettings(u ServerURL) string {
	var settings strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	set := func(key, value string) { fmt.Fprintf(&settings, "%s='%s' ", key, escape.Replace(value)) }

	var hosts, ports []string
	for _, hostPort := range u.Hosts {
		host, port, _ := net.SplitHostPort(hostPort) // ParseServerURL joined them.
		hosts, ports = append(hosts, host), append(ports, port)
	}
	set("host", strings.Join(hosts, ","))
	set("port", strings.Join(ports, ","))
	set("dbname", u.Database)
	set("user", u.User)

	o := u.Options
	const trustingFactory = "org.postgresql.ssl.NonValidatingFactory"
	factory := o.Choice("sslfactory", "", trustingFactory, "org.postgresql.ssl.DefaultJavaSSLFactory", "org.postgresql.ssl.LibPQFactory")
	mode := "prefer"
	if o.Flag("ssl", false) {
		mode = "verify-full"
		if factory == trustingFactory {
			mode = "require"
		}
	}
	set("sslmode", o.Choice("sslmode", mode, "disable", "allow", "prefer", "require", "verify-ca", "verify-full"))
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "sslpassword"} {
		if value, ok := o.Take(name); ok {
			set(name, value)
		}
	}
	set("channel_binding", o.Choice("channelBinding", "prefer", "disable", "prefer", "require"))
	role := o.Choice("targetServerType", "any", "any", "primary", "master", "secondary", "slave", "preferSecondary", "preferSlave")
	set("target_session_attrs", map[string]string{
		"any": "any", "primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby",
		"preferSecondary": "prefer-standby", "preferSlave": "prefer-standby",
	}[role])
	return settings.String()
}

// postgresParameters fixes every setting that changes how values are printed.
func postgresParameters(o *Options) map[string]string {
	parameters := map[string]string{
		"application_name": o.Text("ApplicationName", "Millrace"),
		"client_encoding":  "UTF8",
		"DateStyle":        "ISO",
	}
	// Poolers such as PgBouncer refuse parameters they do not know, so the rest is sent only when asked for.
	if value, ok := o.Take("options"); ok {
		parameters["options"] = strings.ReplaceAll(value, "-c+", "-c ")
	}
	if zone, ok := o.Take("TimeZone"); ok {
		parameters["TimeZone"] = zone
	} else if !strings.Contains(strings.ToLower(parameters["options"]), "timezone=") {
		parameters["TimeZone"] = "UTC"
	}
	if value, ok := o.Take("currentSchema"); ok {
		parameters["search_path"] = value
	}
	if o.Flag("readOnly", false) {
		parameters["default_transaction_read_only"] = "on"
	}
	return parameters
}
