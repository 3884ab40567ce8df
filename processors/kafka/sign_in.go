package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/kerberos"
)

const (
	mechanismKey, userKey, passwordKey = "sasl.mechanism", "sasl.username", "sasl.password"
	scram256, scram512, gssapi         = "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI"
)

func (c *connection) signsIn() bool { return strings.HasPrefix(c.protocol, "SASL") }

func (c *connection) usesPassword() bool {
	return c.mechanism == "PLAIN" || c.mechanism == scram256 || c.mechanism == scram512
}

// prepareSignIn takes from sasl.jaas.config what the properties leave open.
func (c *connection) prepareSignIn(setup *flowfile.Setup) {
	setup.Secret(c.jaas["password"])
	if c.mechanism == gssapi {
		c.kerberos.prepare(setup, c.jaas)
	}
	if !c.usesPassword() {
		return
	}
	c.user, c.password = cmp.Or(c.user, c.jaas["username"]), cmp.Or(c.password, c.jaas["password"])
	c.delegationToken = c.delegationToken || strings.EqualFold(c.jaas["tokenauth"], "true")
	if c.user == "" {
		setup.Refuse("", errors.New(userKey+" is required"))
	}
	if c.password == "" {
		setup.Refuse("", errors.New(passwordKey+" is required"))
	}
}

func (c *connection) saslMechanism() sasl.Mechanism {
	salted := scram.Auth{User: c.user, Pass: c.password, IsToken: c.delegationToken}
	switch c.mechanism {
	case "PLAIN":
		return plain.Auth{User: c.user, Pass: c.password}.AsMechanism()
	case scram256:
		return salted.AsSha256Mechanism()
	case scram512:
		return salted.AsSha512Mechanism()
	case gssapi:
		return &c.kerberos
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := c.tokens.AccessToken(ctx)
		return oauth.Auth{Token: token}, err
	})
}

// kerberosSettings are the GSSAPI mechanism.
type kerberosSettings struct {
	service           string
	user, credentials connect.KerberosUser
	principal, keytab string
}

func (k *kerberosSettings) properties() []*flowfile.Property {
	properties := []*flowfile.Property{
		flowfile.Service(&k.user, "kerberos-user-service").Display("Kerberos User Service").Doc("Who to sign in as."),
		flowfile.Text(&k.service, "sasl.kerberos.service.name").Display("Kerberos Service Name").Env().Doc("The first part of the brokers' principals, usually kafka."),
		flowfile.Service(&k.credentials, "kerberos-credentials-service").Display("Kerberos Credentials Service").Retired().Doc("Who to sign in as, in NiFi 1."),
		flowfile.Text(&k.principal, "sasl.kerberos.principal").Display("Kerberos Principal").Env().Retired().Doc("Who to sign in as, without a service."),
		flowfile.Text(&k.keytab, "sasl.kerberos.keytab").Display("Kerberos Keytab").Env().Retired().Doc("The path of that principal's keytab."),
	}
	for _, property := range properties {
		property.DependsOn(mechanismKey, gssapi)
	}
	return properties
}

func (k *kerberosSettings) prepare(setup *flowfile.Setup, jaas map[string]string) {
	if k.service = cmp.Or(k.service, jaas["serviceName"]); k.service == "" {
		setup.Refuse("sasl.kerberos.service.name", errors.New("GSSAPI needs it; it is usually kafka"))
	}
	principal, keytab := cmp.Or(k.principal, jaas["principal"]), cmp.Or(k.keytab, jaas["keyTab"])
	switch {
	case k.user != nil:
	case k.credentials != nil:
		k.user = k.credentials
	case principal != "" && keytab != "":
		k.user = &kerberos.User{Principal: principal, Keytab: keytab}
	default:
		setup.Refuse("kerberos-user-service", errors.New("GSSAPI needs it, or a principal and a keytab; Java's JAAS file is not read"))
	}
}

func (*kerberosSettings) Name() string { return gssapi }

func (k *kerberosSettings) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	service := k.service + "/" + strings.ToLower(host)
	session, err := k.user.GSSAPI(ctx, service, connect.AuthOnly)
	if err != nil {
		return nil, nil, fmt.Errorf("sign in to %s: %w", service, err)
	}
	first, _, err := session.Step(nil)
	return kerberosSession{session}, first, err
}

type kerberosSession struct{ connect.GSSAPISession }

func (s kerberosSession) Challenge(challenge []byte) (bool, []byte, error) {
	response, done, err := s.Step(challenge)
	return done, response, err
}
