package clickhouse

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/database"
)

// javaOnly are the options that only tune a JDBC driver.
const javaOnly = `compress decompress compress_algorithm decompress_algorithm buffer_size apache_buffer_size max_buffer_size
	read_buffer_size write_buffer_size http_connection_provider http_keep_alive keepAliveTimeout max_open_connections maxTotal
	defaultMaxPerRoute client_name dataTransferTimeout jdbcCompliant autoCommit jdbc_ignore_unsupported_values use_server_time_zone_for_dates`

// settings is a checked URL.
type settings struct {
	database.ServerURL
	secure, unverified                 bool
	rootFile, certificateFile, keyFile string
	connectTimeout, socketTimeout      time.Duration
	// zone is nil where the server's own is wanted.
	zone *time.Location
	// parameters go with every request.
	parameters url.Values
}

func configure(address string, login database.Login) (database.Endpoint, error) {
	s, err := parseURL(address, login)
	if err != nil {
		return database.Endpoint{}, err
	}
	return database.Endpoint{Target: s.Target(), Dial: s.dial}, nil
}

func parseURL(address string, login database.Login) (*settings, error) {
	protocol, rest, ok := strings.Cut(address, "//")
	switch protocol = strings.ToLower(protocol); {
	case !ok:
		return nil, errors.New("the URL must look like jdbc:clickhouse://host:8123/database")
	case protocol != "" && protocol != "http:" && protocol != "https:":
		return nil, &database.UnsupportedError{What: "a protocol other than HTTP", Hint: "name the HTTP port, usually 8123 or 8443"}
	}
	const noPort = "0"
	u, err := database.ParseServerURL("//"+rest, noPort, login)
	if err != nil {
		return nil, err
	}
	o := u.Options
	s := &settings{
		secure:     o.Flag("ssl", false) || protocol == "https:",
		unverified: o.Choice("sslmode", "strict", "strict", "none") == "none",
		rootFile:   o.Text("sslrootcert", ""), certificateFile: o.Text("sslcert", ""), keyFile: o.Text("sslkey", ""),
		connectTimeout: o.Duration("connect_timeout", time.Millisecond, o.Duration("connection_timeout", time.Millisecond, 10*time.Second)),
		socketTimeout:  o.Duration("socket_timeout", time.Millisecond, 0),
		parameters:     url.Values{},
	}
	if !s.secure && s.rootFile+s.certificateFile != "" {
		o.Refuse("ssl", "true where a certificate is named")
	}
	for i, host := range u.Hosts {
		if bare, ok := strings.CutSuffix(host, ":"+noPort); ok && s.secure {
			u.Hosts[i] = bare + ":8443"
		} else if ok {
			u.Hosts[i] = bare + ":8123"
		}
	}
	if u.Database = o.Text("database", u.Database); u.Database != "" {
		s.parameters.Set("database", u.Database)
	}
	s.ServerURL = u
	s.readZone(o)
	s.readServerSettings(o)
	return s, o.Finish(javaOnly)
}

func (s *settings) readZone(o *database.Options) {
	name := o.Text("use_time_zone", "UTC")
	if o.Flag("use_server_time_zone", false) {
		return
	}
	var err error
	if s.zone, err = time.LoadLocation(name); err != nil || s.zone == time.Local {
		o.Refuse("use_time_zone", "a zone such as Europe/Paris")
	}
}

func (s *settings) readServerSettings(o *database.Options) {
	for _, option := range []string{"custom_http_params", "custom_settings"} {
		for pair := range strings.SplitSeq(o.Text(option, ""), ",") {
			if name, value, ok := strings.Cut(pair, "="); ok {
				s.parameters.Set(strings.TrimSpace(name), strings.TrimSpace(value))
			} else if pair != "" {
				o.Refuse(option, "name=value pairs with commas between them")
			}
		}
	}
	if seconds, ok := o.Take("max_execution_time"); ok {
		s.parameters.Set("max_execution_time", seconds)
	}
}

// trust is a connect.SSLContextProvider.
type trust struct{ config *tls.Config }

func (t trust) TLSConfig() *tls.Config { return t.config.Clone() }

func (s *settings) trust() (trust, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: s.unverified} //nolint:gosec // The URL asks for it.
	if s.rootFile != "" {
		roots, err := os.ReadFile(s.rootFile)
		if err != nil {
			return trust{}, fmt.Errorf("sslrootcert: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return trust{}, fmt.Errorf("sslrootcert: %s holds no PEM certificate", s.rootFile)
		}
	}
	if s.certificateFile != "" {
		own, err := tls.LoadX509KeyPair(s.certificateFile, s.keyFile)
		if err != nil {
			return trust{}, fmt.Errorf("sslcert and sslkey: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return trust{config}, nil
}
