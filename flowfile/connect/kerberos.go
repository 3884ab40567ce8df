package connect

import "context"

// KerberosUser is the service that a Kerberos User Service or Kerberos Credentials Service property names. It gets
// tickets as they are needed, and is safe for concurrent use.
//
// A service is named as "kafka/broker.example.com" or "hive/host@EXAMPLE.COM". Without a realm, krb5.conf's
// domain_realm decides, and then the user's own realm.
type KerberosUser interface {
	// GSSAPI begins a SASL exchange with the service, in which each side proves itself to the other. It settles on
	// the strongest protection that is both accepted here and offered by the server.
	GSSAPI(ctx context.Context, service string, accepted Protection) (GSSAPISession, error)
	// SPNEGO returns a token for one HTTP request's "Authorization: Negotiate" header, before base64.
	SPNEGO(ctx context.Context, service string) ([]byte, error)
}

// Protection is a set of SASL's qualities of protection.
type Protection byte

// What SASL does to the data that follows authentication: nothing (auth), sign it (auth-int) or encrypt it (auth-conf).
const (
	AuthOnly Protection = 1 << iota
	Integrity
	Confidentiality
)

// GSSAPISession is the client's side of one connection's SASL GSSAPI exchange.
type GSSAPISession interface {
	// Step answers the server's challenge, which is nil at first. Every response must be sent, even an empty one
	// and the one that comes with done.
	Step(challenge []byte) (response []byte, done bool, err error)
	// WrapLimit is the most bytes that Wrap takes at once. It is 0 if the exchange settled on AuthOnly, and data is not wrapped.
	WrapLimit() int
	Wrap(message []byte) ([]byte, error)
	Unwrap(token []byte) ([]byte, error)
}
