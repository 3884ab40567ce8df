package hive

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/kerberos"
)

type authentication uint8

const (
	none authentication = iota
	password
	ticket
)

// settings is a checked URL. Either scheme takes the options of both Apache's JDBC driver and Cloudera's.
type settings struct {
	hosts          []string
	port, database string
	// variables are each name=value, for SET.
	variables []string

	authentication authentication
	user, password string
	kerberos       connect.KerberosUser
	// service is the first part of the server's principal, until parse makes it the whole, in which _HOST may stand.
	service    string
	protection connect.Protection

	tls *tlsSettings
	// httpPath is empty for a plain socket.
	httpPath                      string
	connectTimeout, socketTimeout time.Duration
}

// javaOnly tune a JDBC driver, or ask for what is always done.
const javaOnly = `fetchSize RowsFetchedPerBlock UseNativeQuery PreparedMetaLimitZero OptimizedInsert DefaultStringColumnLength
	StringColumnLength BinaryColumnLength DecimalColumnScale AsyncExecPollInterval LogLevel LogPath KrbAuthType kerberosAuthType
	cookieAuth retries trustStoreType SSLTrustStoreType`

// parse reads //host:port,host:port/database;option=value;...?setting=value;...#variable=value;...
func (s *settings) parse(address string, login database.Login) error {
	address, ok := strings.CutPrefix(address, "//")
	location, rest := address, ""
	if at := strings.IndexAny(address, ";?#"); at >= 0 {
		location, rest = address[:at], address[at:]
	}
	authority, name, _ := strings.Cut(location, "/")
	if !ok || authority == "" || strings.ContainsAny(name, "=@/") {
		return errors.New("the URL must look like jdbc:hive2://host:10000/database;name=value")
	}
	s.database = name
	for host := range strings.SplitSeq(authority, ",") {
		hostPort, err := database.WithPort(host, s.port)
		if err != nil {
			return err
		}
		s.hosts = append(s.hosts, hostPort)
	}
	options, err := s.readOptions(rest, login.Options)
	if err != nil {
		return err
	}
	socketUnit := time.Second // Cloudera's, whose URLs begin with impala or have AuthMech
	if s.service == "hive" && strings.Contains(rest, ";socketTimeout=") && !strings.Contains(strings.ToLower(rest), ";authmech=") {
		socketUnit = time.Millisecond
	}
	s.readTransport(options, socketUnit)
	s.readAuthentication(options, login)
	if err := options.Finish(javaOnly); err != nil {
		return err
	}
	return s.useKerberos(login.Kerberos)
}

// readOptions sets the server's own settings apart from the options that are meant for the driver.
func (s *settings) readOptions(text string, defaults map[string]string) (*database.Options, error) {
	text, variables, _ := strings.Cut(text, "#")
	text, configuration, _ := strings.Cut(text, "?")
	var lists [3]map[string]string
	for i, list := range []string{text, configuration, variables} {
		lists[i] = map[string]string{}
		for pair := range strings.SplitSeq(list, ";") {
			name, value, hasValue := strings.Cut(pair, "=")
			if hasValue {
				lists[i][strings.TrimSpace(name)] = value
			} else if strings.TrimSpace(pair) != "" {
				return nil, errors.New("an option of the URL is not name=value; give a password with ; ? or # in the Password property")
			}
		}
	}
	own := []map[string]string{maps.Clone(defaults), lists[0]}
	for _, layer := range own {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			// Impala's query options, such as REQUEST_POOL, are the only names with an underscore.
			if strings.Contains(name, "_") {
				s.variables = append(s.variables, strings.TrimPrefix(name, "SSP_")+"="+layer[name])
				delete(layer, name)
			}
		}
	}
	for i, prefix := range []string{"", "hivevar:"} {
		for _, name := range slices.Sorted(maps.Keys(lists[i+1])) {
			s.variables = append(s.variables, prefix+name+"="+lists[i+1][name])
		}
	}
	return database.NewOptions(own...), nil
}

func (s *settings) readTransport(options *database.Options, socketUnit time.Duration) {
	s.connectTimeout = options.Duration("connectTimeout", time.Millisecond, options.Duration("LoginTimeout", time.Second, 30*time.Second))
	s.socketTimeout = options.Duration("socketTimeout", socketUnit, 0)
	s.tls = readTLS(options)
	if options.Choice("transportMode", "binary", "binary", "sasl", "http") == "http" {
		s.httpPath = "/" + strings.TrimPrefix(options.Text("httpPath", "cliservice"), "/")
	} else if _, given := options.Take("httpPath"); given {
		options.Refuse("httpPath", "given with transportMode=http")
	}
}

func (s *settings) readAuthentication(options *database.Options, login database.Login) {
	s.user = options.Text("user", options.Text("UID", login.User))
	s.password = options.Text("password", options.Text("PWD", login.Password))
	service := options.Text("KrbServiceName", s.service) + "/" + options.Text("KrbHostFQDN", "_HOST")
	if realm := options.Text("KrbRealm", ""); realm != "" {
		service += "@" + realm
	}
	principal := options.Text("principal", "")
	if s.service = cmp.Or(principal, service); principal != "" {
		s.authentication = ticket
	}
	mechanisms := map[string]authentication{"0": none, "1": ticket, "2": password, "3": password, "noSasl": none, "none": password, "ldap": password, "kerberos": ticket}
	if name := cmp.Or(options.Choice("AuthMech", "", "0", "1", "2", "3"), options.Choice("auth", "", "noSasl", "none", "ldap", "kerberos")); name != "" {
		s.authentication = mechanisms[name]
	}
	s.protection = connect.AuthOnly | connect.Integrity | connect.Confidentiality
	if name := options.Choice("saslQop", options.Choice("sasl.qop", "", "auth", "auth-int", "auth-conf"), "auth", "auth-int", "auth-conf"); name != "" {
		s.protection = map[string]connect.Protection{"auth": connect.AuthOnly, "auth-int": connect.Integrity, "auth-conf": connect.Confidentiality}[name]
		if s.protection != connect.AuthOnly && (s.authentication != ticket || s.httpPath != "") {
			options.Refuse("saslQop", "auth, unless the URL asks for Kerberos without HTTP")
		}
	}
}

func (s *settings) useKerberos(identity *database.Kerberos) error {
	switch {
	case identity == nil && s.authentication == ticket:
		return errors.New("the URL asks for Kerberos, so set Kerberos User Service")
	case identity == nil:
	case s.authentication != ticket:
		return errors.New("a Kerberos user is set, but the URL has neither AuthMech=1 nor principal=service/host@REALM")
	case !strings.Contains(s.service, "/"):
		return fmt.Errorf("URL option principal must be the server's, such as hive/_HOST@REALM, and not %s", s.service)
	case identity.User != nil:
		s.kerberos = identity.User
	default:
		s.kerberos = &kerberos.User{Principal: identity.Principal, Password: identity.Password, Keytab: identity.Keytab}
	}
	return nil
}

func (s *settings) target() string { return strings.Join(s.hosts, ",") + "/" + s.database }

func (s *settings) principal(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return strings.Replace(s.service, "_HOST", strings.ToLower(host), 1)
}

// credentials are never empty, which servers refuse even where they check nothing.
func (s *settings) credentials() (user, secret string) {
	return cmp.Or(s.user, "anonymous"), cmp.Or(s.password, "anonymous")
}
