package hive

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/javastore"
)

type tlsSettings struct {
	trust              javastore.File
	anyIssuer, anyName bool
}

// readTLS returns nil if the URL does not ask for TLS.
func readTLS(options *database.Options) *tlsSettings {
	t := &tlsSettings{
		trust: javastore.File{
			Path:     options.Text("sslTrustStore", ""),
			Password: options.Text("trustStorePassword", options.Text("SSLTrustStorePwd", "")),
		},
		anyIssuer: options.Flag("AllowSelfSignedCerts", false),
		anyName:   options.Flag("CAIssuedCertNamesMismatch", options.Flag("CAIssuedCertsMismatch", options.Flag("AllowHostNameCNMismatch", false))),
	}
	if options.Flag("ssl", false) {
		return t
	}
	if t.trust.Path != "" {
		options.Refuse("sslTrustStore", "given with ssl=true")
	}
	return nil
}

// config reads the truststore anew for each connection, so that it can be replaced.
func (t *tlsSettings) config(host string) (*tls.Config, error) {
	config := connect.TLSOf(nil)
	config.ServerName = host
	if t.trust.Path != "" {
		config.RootCAs = x509.NewCertPool()
		content, err := os.ReadFile(t.trust.Path)
		if err == nil && !config.RootCAs.AppendCertsFromPEM(content) {
			config.RootCAs, err = t.trust.Authorities()
		}
		if err != nil {
			return nil, fmt.Errorf("truststore %s: %w", t.trust.Path, err)
		}
	}
	if !t.anyIssuer && !t.anyName {
		return config, nil
	}
	config.InsecureSkipVerify = true // The check that is not waived follows.
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		leaf, between := state.PeerCertificates[0], x509.NewCertPool()
		for _, certificate := range state.PeerCertificates[1:] {
			between.AddCert(certificate)
		}
		if !t.anyIssuer {
			_, err = leaf.Verify(x509.VerifyOptions{Roots: config.RootCAs, Intermediates: between})
		} else if !t.anyName {
			err = leaf.VerifyHostname(host)
		}
		return err
	}
	return config, nil
}
