package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javastore"
)

type storeFile struct{ path, password, format string }

type sslContextService struct {
	tlsContext
	keys, trust storeFile
	keyPassword string
}

// The services that read Java's key stores. They differ only in the versions of TLS that they allow.
var (
	StandardSSLContextService           = defineSSLContextService("StandardSSLContextService", true, "")
	StandardRestrictedSSLContextService = defineSSLContextService("StandardRestrictedSSLContextService", false, " It allows only TLS 1.2 and 1.3.")
)

func defineSSLContextService(name string, legacy bool, more string) *flowfile.Component {
	return flowfile.DefineService(flowfile.ServiceSpec[sslContextService]{
		Type: "org.apache.nifi.ssl." + name,
		Doc:  "Gives other components a certificate and trusted authorities from PKCS12 or JKS files." + more,
		Tags: []string{"tls", "ssl", "certificate", "keystore", "truststore", "jks", "pkcs12"},
		Differences: []string{
			"A PKCS12 keystore holds one key, under the store's own password. A JKS truststore needs its password.",
		},
		Properties: func(c *sslContextService) []*flowfile.Property {
			return slices.Concat(c.keys.properties("Keystore", "the key and certificate to present"), []*flowfile.Property{
				flowfile.Text(&c.keyPassword, "Key Password").Alias("key-password").Sensitive().Doc("The key's password, where it is not the keystore's."),
			}, c.trust.properties("Truststore", "the authorities to trust, instead of the system's"), []*flowfile.Property{c.protocolProperty(legacy)})
		},
		Prepare: func(c *sslContextService, setup *flowfile.Setup) error { return setup.WarnIfMissing("", c.load()) },
		Start:   func(_ context.Context, c *sslContextService, _ flowfile.Host) error { return c.load() },
		Verify:  func(_ context.Context, c *sslContextService) (string, error) { return c.verify() },
	})
}

func (s *storeFile) properties(kind, holds string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Text(&s.path, kind+" Filename").Env().Doc("The file with " + holds + "."),
		flowfile.Text(&s.password, kind+" Password").Sensitive().Doc("That file's password."),
		flowfile.Choice(&s.format, kind+" Type", flowfile.Opt("BCFKS", "").Unsupported(), flowfile.Opt("PKCS12", "PKCS12"), flowfile.Opt("JKS", "JKS")).
			Doc("That file's format. As in Java, either of PKCS12 and JKS reads both."),
	}
}

func (c *sslContextService) load() error {
	if c.keys.path == "" && c.trust.path == "" {
		return errors.New("set Keystore Filename, Truststore Filename or both")
	}
	var identities []tls.Certificate
	var authorities *x509.CertPool
	var err error
	if c.keys != (storeFile{}) {
		if identities, err = c.keys.identities(cmp.Or(c.keyPassword, c.keys.password)); err != nil {
			return fmt.Errorf("keystore %s: %w", c.keys.path, err)
		}
	}
	if c.trust.path+c.trust.format != "" {
		if authorities, err = c.trust.authorities(); err != nil {
			return fmt.Errorf("truststore %s: %w", c.trust.path, err)
		}
	}
	c.set(identities, authorities)
	return nil
}

var errIncompleteStore = errors.New("it needs both a filename and a type")

func (s *storeFile) identities(keyPassword string) ([]tls.Certificate, error) {
	if s.path == "" || s.format == "" {
		return nil, errIncompleteStore
	}
	return javastore.File{Path: s.path, Password: s.password}.Identities(keyPassword)
}

func (s *storeFile) authorities() (*x509.CertPool, error) {
	if s.path == "" || s.format == "" {
		return nil, errIncompleteStore
	}
	return javastore.File{Path: s.path, Password: s.password}.Authorities()
}
