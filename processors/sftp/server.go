package sftp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/transfer"
)

// server is the part of a processor that says where to connect and as whom, and keeps the connections.
type server struct {
	hostname, user, password, keyPath, passphrase flowfile.Value[string]
	port                                          flowfile.Value[int]
	connectTimeout, dataTimeout                   time.Duration
	keepAlive                                     bool
	proxy                                         transfer.Proxy
	hostKeys
	algorithms

	host flowfile.Host
	lock sync.Mutex
	pool map[login]*attempt
}

// account is the part of a login that may be stored.
type account struct{ hostname, port, user, keyPath string }

type login struct {
	account
	password, passphrase string
}

func (a account) address() string { return net.JoinHostPort(a.hostname, a.port) }

func (a account) name() string { return a.user + "@" + a.address() }

func (a account) uri(path string) string {
	return (&url.URL{Scheme: "sftp", Host: a.address(), Path: "/" + strings.TrimPrefix(path, "/")}).String()
}

func (s *server) properties() []*flowfile.Property {
	return slices.Concat([]*flowfile.Property{
		flowfile.Expression(&s.hostname, "Hostname").Required().Doc("The server's name or address."),
		flowfile.PerFile(&s.port, "Port", flowfile.IntBetween(1, 65535)).Default("22").Required().Doc("Its port."),
		flowfile.Expression(&s.user, "Username").Required().Doc("The user to sign in as."),
		flowfile.Expression(&s.password, "Password").Sensitive().Doc("That user's password."),
		flowfile.Expression(&s.keyPath, "Private Key Path").Doc("A file with that user's key, in OpenSSH or PEM format."),
		flowfile.Expression(&s.passphrase, "Private Key Passphrase").Sensitive().Doc("What the key is encrypted with."),
		flowfile.Text(&s.knownFile, "Host Key File").Doc("A known_hosts file, in place of ~/.ssh/known_hosts."),
		flowfile.Bool(&s.strict, "Strict Host Key Checking").Default("false").Doc("Refuse a server that the file does not have, instead of remembering its first key."),
		flowfile.Duration(&s.connectTimeout, "Connection Timeout").Default("30 sec").Doc("How long connecting and signing in may take."),
		flowfile.Duration(&s.dataTimeout, "Data Timeout").Default("30 sec").Doc("How long the server may stay silent during a transfer."),
		flowfile.Bool(&s.keepAlive, "Send Keep Alive On Timeout").Default("true").Doc("Keep an idle connection from being dropped."),
		flowfile.Unsupported("Use Compression").Default("false"),
		flowfile.Choice(&s.proxy.Own.Kind, "Proxy Type", flowfile.Opt("DIRECT", connect.Direct), flowfile.Opt("HTTP", connect.HTTP), flowfile.Opt("SOCKS", connect.SOCKS5)).
			Default("DIRECT").Retired().Doc("What the Proxy Host speaks."),
		flowfile.Text(&s.proxy.Own.User, "Http Proxy Username").Env().Retired().Doc("The user that the Proxy Host knows."),
		flowfile.Text(&s.proxy.Own.Password, "Http Proxy Password").Env().Sensitive().Retired().Doc("That user's password."),
	}, s.proxy.Properties("Proxy Configuration Service", "proxy-configuration-service", "Proxy Host", "Proxy Port"), s.algorithms.properties())
}

func (s *server) prepare(setup *flowfile.Setup) error {
	if s.knownFile != "" {
		_, err := os.Stat(s.knownFile)
		if err := setup.WarnIfMissing("Host Key File", err); err != nil {
			return err
		}
	}
	s.algorithms.prepare()
	return s.proxy.Check()
}

func (s *server) start(host flowfile.Host) error {
	s.host, s.pool = host, map[login]*attempt{}
	return nil
}

func (s *server) stop() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, a := range s.pool {
		if a.connection != nil {
			a.connection.close(net.ErrClosed)
		}
	}
}

func varies[T any](value *flowfile.Value[T]) bool {
	_, constant := value.Constant()
	return value.IsSet() && !constant
}

func (s *server) accountVaries() bool {
	return varies(&s.hostname) || varies(&s.port) || varies(&s.user) || varies(&s.keyPath)
}

func (s *server) secretsVary() bool { return varies(&s.password) || varies(&s.passphrase) }

// loginFor takes a nil FlowFile for a source.
func (s *server) loginFor(f flowfile.Attributes) (l login, err error) {
	port, err := s.port.For(f)
	l.port = strconv.Itoa(port)
	for field, value := range map[*string]*flowfile.Value[string]{
		&l.hostname: &s.hostname, &l.user: &s.user, &l.keyPath: &s.keyPath, &l.password: &s.password, &l.passphrase: &s.passphrase,
	} {
		text, problem := value.For(f)
		*field, err = text, errors.Join(err, problem)
	}
	if l.hostname = strings.Trim(l.hostname, " []"); err == nil && (l.hostname == "" || l.user == "") {
		err = errors.New("the Hostname or the Username is empty")
	}
	return l, err
}

// attempt is a connection, or the making of one. Those who arrive meanwhile share its fate, so that a wrong password
// is tried once and not by every transfer.
type attempt struct {
	ready      chan struct{}
	connection *connection
	err        error
	failed     time.Time
}

const failureLasts = 200 * time.Millisecond

func (a *attempt) spent() bool {
	return a.err != nil && time.Since(a.failed) > failureLasts || a.connection != nil && a.connection.closed() != nil
}

func (s *server) connect(ctx context.Context, l login) (*connection, error) {
	s.lock.Lock()
	a := s.pool[l]
	if a != nil && !a.spent() {
		s.lock.Unlock()
		<-a.ready
		return a.connection, a.err
	}
	for other, old := range s.pool {
		if old.spent() {
			delete(s.pool, other)
		}
	}
	a = &attempt{ready: make(chan struct{})}
	s.pool[l] = a
	s.lock.Unlock()

	defer close(a.ready)
	c, err := s.dial(ctx, l)
	s.lock.Lock()
	defer s.lock.Unlock()
	a.connection, a.err, a.failed = c, err, time.Now()
	return c, err
}

// with does work on a kept connection. An error that is not the file's is marked as [transfer.Unavailable].
func (s *server) with(ctx context.Context, l login, work func(*connection) error) error {
	c, err := s.connect(ctx, l)
	if err != nil {
		err = fmt.Errorf("connect to %s: %w", l.name(), err)
		if errors.As(err, new(refused)) && (s.accountVaries() || s.secretsVary()) {
			return err
		}
		return transfer.Unavailable(err)
	}
	c.enter()
	defer c.leave()
	defer context.AfterFunc(ctx, func() { c.close(context.Cause(ctx)) })()
	if err = work(c); err != nil && !transfer.IsUnavailable(err) {
		if cause := c.lost(); cause != nil {
			return transfer.Unavailable(fmt.Errorf("the connection to %s was lost: %w", l.name(), cause))
		}
	}
	return err
}

// inputs has plan make the job for each input.
func (s *server) inputs(refuse func(flowfile.File, error), plan func(flowfile.File, login) (*transfer.Job, error)) transfer.Inputs {
	return transfer.Inputs{
		ManyServers: varies(&s.hostname), Refuse: refuse,
		Plan: func(f flowfile.File) (*transfer.Job, error) {
			l, err := s.loginFor(f)
			if err != nil {
				return nil, err
			}
			return plan(f, l)
		},
	}
}

// change runs jobs that alter the server, for a processor whose faults go to failure.
func (s *server) change(ctx context.Context, tx flowfile.Tx, limit int, plan func(flowfile.File, login) (*transfer.Job, error)) error {
	inputs := s.inputs(func(f flowfile.File, err error) { fail(tx, f, err) }, plan)
	inputs.Effect, inputs.Limit = true, limit
	return inputs.Run(ctx, tx)
}

func batchSizeProperty(field *int) *flowfile.Property {
	return flowfile.Int(field, "Batch Size", 1).Default("500").Doc("The most FlowFiles in one transaction. With 1, files go one at a time.")
}

func fail(tx flowfile.Tx, f flowfile.File, err error) {
	tx.Penalize(f)
	tx.Send(f, flowfile.Failure.Because(err.Error()))
}
