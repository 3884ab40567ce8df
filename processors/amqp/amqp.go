// Package amqp publishes to and consumes from brokers that speak AMQP 0.9.1, such as RabbitMQ.
package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/messaging"
)

// Components returns the family's processors.
func Components() []*flowfile.Component { return []*flowfile.Component{Consume, Publish} }

// patience is how long the broker has to answer.
const patience = 30 * time.Second

// settings are what both processors have.
type settings struct {
	brokers                     []string
	host, vhost, user, password string
	port                        int
	tls                         connect.SSLContextProvider
	byCertificate               bool
}

const certificateKey = "Client Certificate Authentication Enabled"

func (s *settings) properties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Parsed(&s.brokers, "Brokers", messaging.ParseAddresses).Env().Doc("The nodes of one cluster, as host:port with commas between, tried in order. They replace Host Name and Port."),
		flowfile.Text(&s.host, "Host Name").Env().Default("localhost").Doc("The broker's host."),
		flowfile.Parsed(&s.port, "Port", flowfile.IntBetween(1, 65535)).Env().Default("5672").Doc("The broker's port. With TLS it is usually 5671."),
		flowfile.Text(&s.vhost, "Virtual Host").Env().Check(checkShort).Doc("The virtual host, if not /."),
		flowfile.Text(&s.user, "Username").Alias("User Name").Env().Doc("The user to sign in as."),
		flowfile.Text(&s.password, "Password").Sensitive().Doc("The user's password."),
		flowfile.OneOf(new(string), "AMQP Version", "0.9.1").Default("0.9.1").Required().Doc("The version of the protocol."),
		flowfile.Service(&s.tls, "SSL Context Service").Alias("ssl-context-service").Doc("Turns TLS on, and gives the authorities to trust and the client's certificate."),
		flowfile.Bool(&s.byCertificate, certificateKey).Alias("cert-authentication", "Use Client Certificate Authentication").Default("false").
			Doc("Whether the client's certificate signs it in, in place of a password."),
		flowfile.JavaOnly("ssl-client-auth").Display("Client Auth").Retired().Doc("It has no effect in NiFi either."),
	}
}

func (s *settings) prepare(setup *flowfile.Setup) {
	if s.brokers == nil {
		s.brokers = []string{net.JoinHostPort(s.host, strconv.Itoa(s.port))}
	}
	switch {
	case s.byCertificate && s.tls == nil:
		setup.Refuse(certificateKey, errors.New("it needs an SSL Context Service"))
	case s.byCertificate && s.user+s.password != "":
		setup.Refuse(certificateKey, errors.New("it cannot be used with a Username or Password"))
	case !s.byCertificate && s.user == "":
		setup.Refuse("Username", errors.New("set it and Password, or sign in with a client certificate"))
	case !s.byCertificate && s.password == "":
		setup.Warn("Password", "it is not set") // an export leaves it out
	}
}

func checkShort(text string) error {
	const longest = 255
	if len(text) > longest {
		return fmt.Errorf("it has %d bytes, and AMQP allows %d", len(text), longest)
	}
	return nil
}

func separatorProperty(field *string) *flowfile.Property {
	return flowfile.Text(field, "Header Separator").Alias("header.separator").Default(",").Doc("The character between the headers in amqp$headers.").
		Check(func(text string) error {
			if utf8.RuneCountInString(text) != 1 {
				return errors.New("it must be one character")
			}
			return nil
		})
}

// A link is one connection to a broker.
type link struct {
	*amqp.Connection
	socket net.Conn
	uri    string
}

// open connects to the first broker that will have it.
func (s *settings) open(ctx context.Context) (*link, error) {
	var faults []error
	for _, address := range s.brokers {
		l, err := s.openAt(ctx, address)
		if err == nil {
			return l, nil
		}
		faults = append(faults, fmt.Errorf("cannot connect to %s, virtual host %q, as %q: %w", address, cmp.Or(s.vhost, "/"), cmp.Or(s.user, "the certificate's user"), err))
	}
	return nil, errors.Join(faults...)
}

func (s *settings) openAt(ctx context.Context, address string) (l *link, err error) {
	l = &link{uri: "amqp://" + address}
	config := amqp.Config{Vhost: cmp.Or(s.vhost, "/"), Locale: "en_US", SASL: []amqp.Authentication{&amqp.PlainAuth{Username: s.user, Password: s.password}}}
	if s.byCertificate {
		config.SASL = []amqp.Authentication{&amqp.ExternalAuth{}}
	}
	if s.tls != nil {
		l.uri, config.TLSClientConfig = "amqps://"+address, s.tls.TLSConfig()
	}
	if l.socket, err = (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	config.Dial = func(string, string) (net.Conn, error) { return l.socket, nil }
	_, done := l.watch(ctx)
	defer done()
	if l.Connection, err = amqp.DialConfig(l.uri, config); err != nil {
		l.socket.Close()
		if fault, ok := errors.AsType[*amqp.Error](err); ok && fault.Code == amqp.FrameError && s.tls == nil {
			err = fmt.Errorf("it may want TLS, which an SSL Context Service turns on: %w", err)
		}
		return nil, err
	}
	return l, nil
}

// watch cuts the connection, which ends any call of the client's, when ctx ends or there has been no progress for too long.
func (l *link) watch(ctx context.Context) (progress, done func()) {
	cut := func() { l.socket.Close() }
	timer, stop := time.AfterFunc(patience, cut), context.AfterFunc(ctx, cut)
	return func() { timer.Reset(patience) }, func() { timer.Stop(); stop() }
}

// hangUp lets the broker read the last acknowledgements first.
func (l *link) hangUp() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_, done := l.watch(ctx)
	defer done()
	l.Close()
	l.socket.Close()
}

// channel is the client's, with the reason why it was closed.
type channel struct {
	*amqp.Channel
	closed chan *amqp.Error
}

func (l *link) channel() (*channel, error) {
	ch, err := l.Channel()
	if err != nil {
		return nil, err
	}
	return &channel{ch, ch.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

// why returns the reason that a channel was closed for, once, or else the fallback.
func (c *channel) why(fallback error) error {
	if c.IsClosed() {
		if reason := <-c.closed; reason != nil {
			return reason
		}
	}
	return fallback
}
