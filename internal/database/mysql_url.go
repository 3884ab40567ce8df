package database

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/millrace/millrace/internal/javatime"
)

// mysqlJavaOnly lists the options that tune a Java driver, or ask for what always holds here.
const mysqlJavaOnly = `allowLoadLocalInfile allowLocalInfile allowPublicKeyRetrieval allowUrlInLocalInfile
	alwaysSendSetIsolation autoDeserialize autoReconnect autoReconnectForPools cacheCallableStmts cachePrepStmts
	cacheResultSetMetadata cacheServerConfiguration characterEncoding characterSetResults charset defaultFetchSize
	disableMariaDbDriver dontTrackOpenResources elideSetAutoCommits failOverReadOnly forceConnectionTimeZoneToSession
	initialTimeout logger logSlowQueries maintainTimeStats maxReconnects noAccessToProcedureBodies noDatetimeStringSync
	nullCatalogMeansCurrent nullDatabaseMeansCurrent nullNamePatternMatchesAll permitMysqlScheme prepStmtCacheSize
	prepStmtCacheSqlLimit preserveInstants profileSQL rewriteBatchedStatements tcpKeepAlive tcpNoDelay tcpRcvBuf tcpSndBuf
	useBulkStmts useCompression useCursorFetch useInformationSchema useJDBCCompliantTimezoneShift useLegacyDatetimeCode
	useLocalSessionState useLocalTransactionState useReadAheadInput useServerPrepStmts useSSPSCompatibleTimezoneShift
	useTimezone useUnbufferedInput useUnicode`

// mysqlSettings is a checked MySQL or MariaDB URL.
type mysqlSettings struct {
	hosts  []string
	config *mysql.Config
	tls    mysqlTLS
	// zone is nil when the URL asks for the server's own.
	zone *time.Location
	// setup runs on each new connection.
	setup          []string
	createDatabase bool
	socketTimeout  time.Duration
	zeroDateIsNull bool
	tinyIntIsBool  bool
}

func configureMySQL(address string, login Login) (Endpoint, error) {
	if mode, _, found := strings.Cut(address, "://"); found && isWord(mode) {
		if mode != "sequential" && mode != "aurora" {
			return Endpoint{}, &UnsupportedError{What: "URL mode " + mode, Hint: "list the hosts without it, and they are tried in order"}
		}
		address = address[len(mode)+1:]
	}
	u, err := ParseServerURL(address, "3306", login)
	if err != nil {
		return Endpoint{}, err
	}
	o := u.Options
	config := mysql.NewConfig()
	config.Net, config.User, config.Passwd, config.DBName = "tcp", u.User, u.Password, u.Database
	config.Logger = &mysql.NopLogger{}
	config.DialFunc = Dialer{}.DialContext
	config.MaxAllowedPacket = 0 // Ask the server.
	config.Timeout = o.Duration("connectTimeout", time.Millisecond, defaultConnectTimeout)
	config.MultiStatements = o.Flag("allowMultiQueries", false)
	config.ClientFoundRows = !o.Flag("useAffectedRows", false)
	collation := o.Text("connectionCollation", "")
	if collation != "" && (!isWord(collation) || !strings.HasPrefix(collation, "utf8mb4_")) {
		o.Refuse("connectionCollation", "a utf8mb4 collation")
	}
	if err := config.Apply(mysql.Charset("utf8mb4", collation)); err != nil {
		return Endpoint{}, err
	}
	s := &mysqlSettings{
		hosts:          u.Hosts,
		config:         config,
		tls:            parseMySQLTLS(o),
		zone:           parseMySQLZone(o),
		createDatabase: o.Flag("createDatabaseIfNotExist", false),
		socketTimeout:  o.Duration("socketTimeout", time.Millisecond, 0),
		zeroDateIsNull: o.Choice("zeroDateTimeBehavior", "exception", "exception", "convertToNull") == "convertToNull",
		tinyIntIsBool:  o.Flag("tinyInt1isBit", false),
	}
	o.Choice("yearIsDateType", "false", "false")
	if o.Flag("jdbcCompliantTruncation", true) {
		// Without a strict mode the server cuts a value to fit and only warns.
		s.setup = append(s.setup, "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')")
	}
	if variables := o.Text("sessionVariables", ""); variables != "" {
		s.setup = append(s.setup, "SET "+strings.ReplaceAll(variables, ";", ","))
	}
	s.tls.given = login.TLS
	return Endpoint{Target: u.Target(), Dial: s.dial}, o.Finish(mysqlJavaOnly)
}

func parseMySQLZone(o *Options) *time.Location {
	name := o.Text("connectionTimeZone", o.Text("serverTimezone", o.Text("timezone", "UTC")))
	switch strings.ToUpper(name) {
	case "SERVER", "DISABLE":
		return nil
	case "LOCAL", "AUTO":
		return time.Local
	}
	zone, err := javatime.LegacyZone(name)
	if err != nil {
		o.Refuse("connectionTimeZone (or serverTimezone)", "a zone like Europe/Paris, an offset like +02:00, SERVER or LOCAL")
	}
	return zone
}

// currentOffset returns t's offset as a zone, named the way MySQL spells it.
func currentOffset(t time.Time) *time.Location {
	_, seconds := t.Zone()
	return time.FixedZone(t.Format("-07:00"), seconds)
}

// mysqlTLS holds the TLS options under the names of MySQL's sslMode.
type mysqlTLS struct {
	mode       string
	authority  string // a PEM file
	minVersion uint16
	given      *tls.Config
}

func parseMySQLTLS(o *Options) mysqlTLS {
	// The older flags count only when sslMode is absent. Unlike Java's driver,
	// an explicit useSSL=true never falls back to plain text.
	mode := "PREFERRED"
	useSSL := o.Choice("useSSL", "", "true", "false")
	required, verified := o.Flag("requireSSL", false), o.Flag("verifyServerCertificate", false)
	trusted := o.Flag("trustServerCertificate", false)
	switch {
	case useSSL == "false":
		mode = "DISABLED"
	case verified && !trusted:
		mode = "VERIFY_CA"
	case required || useSSL == "true":
		mode = "REQUIRED"
	}
	t := mysqlTLS{authority: o.Text("serverSslCert", ""), minVersion: tls.VersionTLS12}
	if t.authority != "" && mode != "DISABLED" && !trusted {
		mode = "VERIFY_CA"
	}
	t.mode = o.Choice("sslMode", mode, "DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY", "disable", "trust", "verify-full")
	if same, ok := map[string]string{"disable": "DISABLED", "trust": "REQUIRED", "verify-full": "VERIFY_IDENTITY"}[t.mode]; ok {
		t.mode = same
	}
	if o.Text("tlsVersions", o.Text("enabledTLSProtocols", o.Text("enabledSslProtocolSuites", ""))) == "TLSv1.3" {
		t.minVersion = tls.VersionTLS13
	}
	return t
}

// apply sets up config for one connection.
func (t mysqlTLS) apply(config *mysql.Config) error {
	if t.mode == "DISABLED" {
		return nil
	}
	config.TLS = &tls.Config{}
	if t.given != nil {
		config.TLS = t.given.Clone()
	}
	config.TLS.MinVersion, config.TLS.InsecureSkipVerify = max(config.TLS.MinVersion, t.minVersion), t.mode != "VERIFY_IDENTITY"
	config.AllowFallbackToPlaintext = t.mode == "PREFERRED"
	// PAM, LDAP and cloud logins send the password as it is, so only a verified server may ask for that.
	config.AllowCleartextPasswords = strings.HasPrefix(t.mode, "VERIFY")
	if t.authority != "" {
		pem, err := os.ReadFile(t.authority)
		if err != nil {
			return fmt.Errorf("URL option serverSslCert: %w", err)
		}
		config.TLS.RootCAs = x509.NewCertPool()
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return errors.New("URL option serverSslCert: the file holds no PEM certificate")
		}
	}
	if t.mode == "VERIFY_CA" || t.given != nil && config.TLS.InsecureSkipVerify {
		roots := config.TLS.RootCAs
		config.TLS.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return nil
}
