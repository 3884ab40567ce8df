package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const (
	keepIdle       = 5 * time.Minute
	keepAliveEvery = 15 * time.Second
)

// refused is a failure to sign in that trying again will not mend.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

// connection is one SFTP session, which carries many transfers at once.
type connection struct {
	*sftp.Client
	ssh   *ssh.Client
	life  context.Context
	close context.CancelCauseFunc

	opened time.Time
	users  atomic.Int32
	heard  atomic.Int64 // how long after it was opened the server last spoke, or the wait for it began
}

func (l login) methods() (methods []ssh.AuthMethod, err error) {
	if l.keyPath != "" {
		text, err := os.ReadFile(l.keyPath)
		if err != nil {
			return nil, fmt.Errorf("read the private key: %w", err)
		}
		key, err := ssh.ParsePrivateKey(text)
		if errors.As(err, new(*ssh.PassphraseMissingError)) && l.passphrase != "" {
			key, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(l.passphrase))
		}
		if err != nil {
			return nil, fmt.Errorf("read the private key %s: %w", l.keyPath, err)
		}
		methods = append(methods, ssh.PublicKeys(key))
	}
	if l.password != "" {
		methods = append(methods, ssh.Password(l.password), ssh.KeyboardInteractive(func(_, _ string, questions []string, shown []bool) ([]string, error) {
			answers := make([]string, len(questions))
			for i := range answers {
				if !shown[i] {
					answers[i] = l.password
				}
			}
			return answers, nil
		}))
	}
	return methods, nil
}

func (s *server) dial(ctx context.Context, l login) (*connection, error) {
	methods, err := l.methods()
	if err != nil {
		return nil, refused{err}
	}
	if s.connectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.connectTimeout, fmt.Errorf("the Connection Timeout of %s has passed", s.connectTimeout))
		defer cancel()
	}
	trust, err := s.trustFor(ctx, s.host, l.address())
	if err != nil {
		return nil, err
	}
	socket, err := s.proxy.Route().Dial(ctx, l.address())
	if err != nil {
		return nil, err
	}
	c := &connection{opened: time.Now()}
	c.life, c.close = context.WithCancelCause(context.Background())
	context.AfterFunc(c.life, func() { _ = socket.Close() })
	inTime := context.AfterFunc(ctx, func() { c.close(context.Cause(ctx)) })
	err = c.handshake(socket, l.address(), &ssh.ClientConfig{
		Config: s.config, User: l.user, Auth: methods, HostKeyAlgorithms: trust.prefer(s.keyTypes),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error { return trust.verify(ctx, key) },
	})
	if !inTime() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.close(err)
		return nil, err
	}
	go func() {
		_ = c.Wait()
		c.close(errors.New("the server ended the session"))
	}()
	go c.watch(s.dataTimeout, s.keepAlive)
	return c, nil
}

func (c *connection) handshake(socket net.Conn, address string, config *ssh.ClientConfig) error {
	conn, channels, requests, err := ssh.NewClientConn(socket, address, config)
	if err != nil {
		// The client has no type for these errors. Message 51 is a refusal that comes before any prompt.
		for _, sign := range []string{"unable to authenticate", "unexpected message type 51", "authentication failures"} {
			if strings.Contains(err.Error(), sign) {
				return refused{errors.New("the server refused the password or key")}
			}
		}
		return err
	}
	c.ssh = ssh.NewClient(conn, channels, requests)
	channel, channelRequests, err := c.ssh.OpenChannel("session", nil)
	if err != nil {
		return err
	}
	go ssh.DiscardRequests(channelRequests)
	go func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }() // unread, it would stall the channel
	if started, err := channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"})); err != nil {
		return err
	} else if !started {
		return refused{errors.New("the server does not offer SFTP")}
	}
	c.Client, err = sftp.NewClientPipe(listener{channel, c}, channel)
	return err
}

// listener notes when the SFTP server speaks. Traffic of SSH itself does not show that a transfer is alive.
type listener struct {
	io.Reader
	c *connection
}

func (l listener) Read(into []byte) (int, error) {
	size, err := l.Reader.Read(into)
	l.c.touch()
	return size, err
}

func (c *connection) touch() { c.heard.Store(int64(time.Since(c.opened))) }

func (c *connection) enter() {
	if c.users.Load() == 0 {
		c.touch()
	}
	c.users.Add(1)
}

func (c *connection) leave() { c.users.Add(-1) }

// watch closes a connection that is silent in a transfer, or long unused.
func (c *connection) watch(timeout time.Duration, keepAlive bool) {
	every := keepAliveEvery
	if timeout > 0 {
		every = min(every, max(timeout/4, time.Millisecond))
	}
	for tick, pinged := time.Tick(every), time.Now(); ; {
		select {
		case <-c.life.Done():
			return
		case <-tick:
		}
		busy := c.users.Load() > 0
		switch silence := time.Since(c.opened) - time.Duration(c.heard.Load()); {
		case busy && timeout > 0 && silence > timeout:
			c.close(fmt.Errorf("the server was silent for the Data Timeout of %s", timeout))
		case !busy && silence > keepIdle:
			c.close(net.ErrClosed)
		case !busy && keepAlive && time.Since(pinged) >= keepAliveEvery:
			pinged = time.Now()
			_, _, _ = c.ssh.SendRequest("keepalive@openssh.com", false, nil) // a broken connection ends by itself
		}
	}
}

func (c *connection) closed() error { return context.Cause(c.life) }

// lost asks the server something, because the client reports a broken connection in many ways, one of them as io.EOF.
func (c *connection) lost() error {
	if _, err := c.Getwd(); err != nil && !isAnswer(err) {
		c.close(err)
	}
	return c.closed()
}

func isAnswer(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.As(err, new(*sftp.StatusError))
}
