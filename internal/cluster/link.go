// Package cluster is a node's line to the others, over NATS: an ordered log of shared values, a lease, heartbeats and
// calls. All but the charter is encrypted with the cluster's key. It knows nothing of flows.
package cluster

import (
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/crypto/chacha20poly1305"
)

// Protocol is the version of all that nodes send each other.
const Protocol = 1

const (
	// DefaultName names a cluster that has its NATS to itself.
	DefaultName = "millrace"
	shortestKey = 20
	// patience is how long one request to NATS may take.
	patience = 2 * time.Second
)

// Options say how to reach a cluster.
type Options struct {
	// URL lists NATS servers, with commas between them.
	URL string
	// Name tells apart clusters that share a NATS.
	Name string
	// Key is the secret that all nodes have.
	Key string
	// Credentials is a .creds file. CA holds the authorities to trust, and Certificate and PrivateKey the node's own.
	Credentials, CA, Certificate, PrivateKey string
	// Format is the version of the node's data directory, which all must share.
	Format int
}

// Link is one node's connection.
type Link struct {
	options Options
	node    string
	log     *slog.Logger
	conn    *nats.Conn
	js      jetstream.JetStream
	cipher  cipher.AEAD
	grown   chan struct{} // the log has a new entry
	// up is kept here because the client holds its own lock through each attempt to connect, for seconds.
	up atomic.Bool

	mutex   sync.Mutex
	trouble error // why the connection last failed
	stream  jetstream.Stream
	inflows map[string]*inflow

	connected  context.Context
	disconnect context.CancelFunc
}

// ErrUnreachable wraps the failure of a request to NATS or to another node.
var ErrUnreachable = errors.New("the cluster is out of reach")

// Connect starts to connect as a node, and goes on trying until Close.
func Connect(options Options, node string, log *slog.Logger) (*Link, error) {
	if options.Name == "" {
		options.Name = DefaultName
	}
	if strings.Trim(options.Name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
		return nil, fmt.Errorf("the cluster's name %q may have only letters, digits, - and _", options.Name)
	}
	if len(options.Key) < shortestKey {
		return nil, fmt.Errorf("a cluster needs the same MILLRACE_KEY on every node, of at least %d random characters", shortestKey)
	}
	l := &Link{options: options, node: node, log: log, grown: make(chan struct{}, 1), inflows: map[string]*inflow{}}
	key, err := hkdf.Key(sha256.New, []byte(options.Key), []byte(options.Name), "millrace cluster "+l.versions(), chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	// Its nonces are long enough to be random for any number of messages.
	if l.cipher, err = chacha20poly1305.NewX(key); err != nil {
		return nil, err
	}
	if l.conn, err = nats.Connect(options.URL, l.natsOptions()...); err != nil {
		return nil, fmt.Errorf("NATS: %w", withoutURL(err))
	}
	if l.conn.IsConnected() { // the handler may be a moment late
		l.up.Store(true)
	}
	if l.js, err = jetstream.New(l.conn); err == nil {
		_, err = l.conn.Subscribe(l.subject("grown"), func(*nats.Msg) { l.Nudge() })
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Link) versions() string {
	return strconv.Itoa(Protocol) + "." + strconv.Itoa(l.options.Format)
}

func (l *Link) natsOptions() []nats.Option {
	o := l.options
	note := func(_ *nats.Conn, err error) {
		l.up.Store(false)
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if err != nil {
			l.trouble = err
		}
		if l.disconnect != nil {
			l.disconnect()
		}
	}
	options := []nats.Option{
		nats.Name(o.Name + " " + l.node), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3),
		nats.ReconnectBufSize(-1), // a request that has timed out must not be sent later
		nats.FlusherTimeout(2 * patience), nats.NoCallbacksAfterClientClose(), nats.ReconnectErrHandler(note),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.log.Warn("NATS: " + err.Error()) }),
		nats.DisconnectErrHandler(func(c *nats.Conn, err error) { note(c, err); l.log.Warn("lost the connection to NATS", "error", err) }),
		nats.ConnectHandler(func(*nats.Conn) { l.up.Store(true) }),
		nats.ReconnectHandler(func(*nats.Conn) { l.up.Store(true); l.log.Info("connected to NATS again"); l.Nudge() }),
	}
	if o.Credentials != "" {
		options = append(options, nats.UserCredentials(o.Credentials))
	}
	if o.CA != "" {
		options = append(options, nats.RootCAs(o.CA))
	}
	if o.Certificate != "" || o.PrivateKey != "" {
		options = append(options, nats.ClientCert(o.Certificate, o.PrivateKey))
	}
	return options
}

// withoutURL drops the address from a parser's complaint, since it may hold a password.
func withoutURL(err error) error {
	if strings.HasPrefix(err.Error(), "parse ") {
		return errors.New("the address must look like nats://host:4222")
	}
	return err
}

// Close ends the connection.
func (l *Link) Close() { l.conn.Close(); l.up.Store(false) }

// Down says why there is no connection to NATS, or returns nil. It never waits.
func (l *Link) Down() error {
	if l.up.Load() {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.trouble == nil {
		return fmt.Errorf("%w: NATS does not answer", ErrUnreachable)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, l.trouble)
}

// Denial returns the Refusal, if what keeps the node from NATS is its credentials or a certificate.
func (l *Link) Denial() error {
	down := l.Down()
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](down); untrusted || errors.Is(down, nats.ErrAuthorization) {
		return Refusal{strings.Replace(down.Error(), ErrUnreachable.Error(), "it cannot connect to NATS", 1)}
	}
	return nil
}

func (l *Link) unreachable(err error) error {
	if down := l.Down(); down != nil {
		return down
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

func (l *Link) subject(parts ...string) string {
	return "millrace." + l.options.Name + "." + strings.Join(parts, ".")
}

// seal binds a message to its purpose, so that it cannot be passed off as another.
func (l *Link) seal(purpose string, parts ...[]byte) []byte {
	nonce := make([]byte, l.cipher.NonceSize())
	rand.Read(nonce)
	message := slices.Concat(slices.Concat([][]byte{nonce}, parts, [][]byte{make([]byte, l.cipher.Overhead())})...)
	plain := message[len(nonce) : len(message)-l.cipher.Overhead()]
	l.cipher.Seal(plain[:0], nonce, plain, []byte(purpose))
	return message
}

var errForeign = errors.New("it was not encrypted with this node's key")

// open decrypts in place.
func (l *Link) open(purpose string, message []byte) ([]byte, error) {
	size := l.cipher.NonceSize()
	if len(message) < size {
		return nil, errForeign
	}
	plain, err := l.cipher.Open(message[size:size], message[:size], message[size:], []byte(purpose))
	if err != nil {
		return nil, errForeign
	}
	return plain, nil
}

// Pause waits, and reports whether ctx still lasts.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
