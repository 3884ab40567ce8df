package sqlserver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/javastore"
)

// javaOnly are the options that only tune a JDBC driver.
const javaOnly = `selectMethod responseBuffering sendStringParametersAsUnicode sendTimeAsDatetime useBulkCopyForBatchInsert useCursors useLOBs
	disableStatementPooling statementPoolingCacheSize prepareSQL prepareMethod packetSize trustStoreType lastUpdateCount xopenStates
	connectRetryCount connectRetryInterval tcpNoDelay`

var errMalformedURL = errors.New("the URL must look like jdbc:sqlserver://host:1433;databaseName=shop")

// settings is a checked URL.
type settings struct {
	config       msdsn.Config
	trustStore   javastore.File
	loginTimeout time.Duration
	lockTimeout  string
}

func configure(address string, login database.Login) (database.Endpoint, error) {
	s, err := parseURL(address, login)
	if err != nil {
		return database.Endpoint{}, err
	}
	place := s.config.Host + `\` + s.config.Instance
	if s.config.Port != 0 {
		place = net.JoinHostPort(s.config.Host, strconv.FormatUint(s.config.Port, 10))
	}
	return database.Endpoint{Target: place + "/" + s.config.Database, Dial: s.dial}, nil
}

func parseURL(address string, login database.Login) (*settings, error) {
	location, rest, _ := strings.Cut(address, ";")
	location, ok := strings.CutPrefix(strings.TrimPrefix(location, "sqlserver:"), "//")
	if !ok || strings.ContainsAny(location, "=@?") {
		return nil, errMalformedURL
	}
	properties, err := parseProperties(rest)
	if err != nil {
		return nil, err
	}
	o := database.NewOptions(login.Options, properties)
	location, name, _ := strings.Cut(location, "/") // as jTDS has it
	target, err := serverOf(location, o)
	if err != nil {
		return nil, err
	}
	target.RawQuery = connectionQuery(o).Encode()
	s := &settings{
		trustStore:   javastore.File{Path: o.Text("trustStore", ""), Password: o.Text("trustStorePassword", "")},
		loginTimeout: o.Duration("loginTimeout", time.Second, 30*time.Second), lockTimeout: o.Text("lockTimeout", "-1"),
	}
	if _, err := strconv.ParseInt(s.lockTimeout, 10, 32); err != nil {
		o.Refuse("lockTimeout", "a whole number")
	}
	// The secrets are set afterwards, since an error could repeat its input.
	if s.config, err = msdsn.Parse(target.String()); err != nil {
		return nil, fmt.Errorf("the URL: %w", err)
	}
	s.config.User, s.config.Password = o.Text("user", o.Text("userName", login.User)), o.Text("password", login.Password)
	s.config.Database, s.config.DisableRetry = o.Text("databaseName", o.Text("database", name)), true
	if s.config.ConnTimeout = o.Duration("socketTimeout", time.Millisecond, 0); strings.HasPrefix(address, "sqlserver:") {
		s.config.ConnTimeout *= 1000 // jTDS counts seconds.
	}
	scheme := o.Text("authentication", "SqlPassword")
	if o.Flag("integratedSecurity", false) || !strings.EqualFold(scheme, "SqlPassword") && !strings.EqualFold(scheme, "NotSpecified") {
		return nil, &database.UnsupportedError{What: "signing in through Windows or Entra ID", Hint: "use a SQL Server login"}
	}
	return s, o.Finish(javaOnly)
}

// serverOf reads host\instance:port. A named instance without a port is looked up by the server's browser service.
func serverOf(location string, o *database.Options) (*url.URL, error) {
	host, port := location, ""
	if colon := strings.LastIndexByte(location, ':'); colon > strings.LastIndexByte(location, ']') {
		host, port = location[:colon], location[colon+1:]
	}
	host, instance, _ := strings.Cut(cmp.Or(host, o.Text("serverName", "")), `\`)
	instance = o.Text("instanceName", o.Text("instance", instance))
	port = o.Text("portNumber", o.Text("port", port))
	hostPort, err := database.WithPort(net.JoinHostPort(strings.Trim(host, "[]"), cmp.Or(port, "1433")), "")
	if err != nil {
		return nil, errMalformedURL
	}
	if instance == "" || port != "" {
		return &url.URL{Scheme: "sqlserver", Host: hostPort}, nil
	}
	return &url.URL{Scheme: "sqlserver", Host: strings.TrimSuffix(hostPort, ":1433"), Path: "/" + instance}, nil
}

// connectionQuery translates options to the client's. The certificate is verified unless one of them says otherwise.
func connectionQuery(o *database.Options) url.Values {
	ssl := o.Choice("ssl", "authenticate", "authenticate", "require", "request", "off")
	encrypt := o.Choice("encrypt", "true", "true", "false", "strict", "mandatory", "optional", "yes", "no")
	if ssl == "off" {
		encrypt = "disable"
	}
	loginOnly := encrypt == "false" || encrypt == "optional" || encrypt == "no"
	trusting := o.Flag("trustServerCertificate", false) || ssl != "authenticate" || loginOnly
	query := url.Values{
		msdsn.Encrypt: {encrypt}, msdsn.TrustServerCertificate: {strconv.FormatBool(trusting)}, msdsn.TLSMin: {"1.2"}, msdsn.Protocol: {"tcp"},
		msdsn.AppName:             {o.Text("applicationName", o.Text("appName", "Millrace"))},
		msdsn.MultiSubnetFailover: {strconv.FormatBool(o.Flag("multiSubnetFailover", false))},
	}
	for option, key := range map[string]string{"hostNameInCertificate": msdsn.HostNameInCertificate, "workstationID": msdsn.WorkstationID} {
		if value, ok := o.Take(option); ok {
			query.Set(key, value)
		}
	}
	if o.Choice("applicationIntent", "ReadWrite", "ReadWrite", "ReadOnly") == "ReadOnly" {
		query.Set(msdsn.ApplicationIntent, "ReadOnly")
		query.Set(msdsn.Database, "replaced later") // The client insists on one.
	}
	return query
}

// parseProperties reads name=value;name={value}. Between braces ; is plain and }} stands for }.
func parseProperties(text string) (map[string]string, error) {
	properties := map[string]string{}
	for text = strings.TrimLeft(text, "; "); text != ""; text = strings.TrimLeft(text, "; ") {
		name, rest, ok := strings.Cut(text, "=")
		name, rest = strings.TrimSpace(name), strings.TrimLeft(rest, " ")
		if !ok || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }) {
			return nil, errors.New("an option of the URL is not name=value; put a value that holds ; between braces")
		}
		if !strings.HasPrefix(rest, "{") {
			rest, text, _ = strings.Cut(rest, ";")
			properties[name] = strings.TrimSpace(rest)
			continue
		}
		var value string
		for rest = rest[1:]; ; value, rest = value+"}", rest[1:] {
			part, after, closed := strings.Cut(rest, "}")
			if !closed {
				return nil, errors.New("a brace in the URL is not closed")
			}
			if value, rest = value+part, after; !strings.HasPrefix(rest, "}") {
				break
			}
		}
		properties[name], text = value, rest
	}
	return properties, nil
}
