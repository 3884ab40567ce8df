package database

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// longestSilence is how long a server's machine may answer no packet. A slow query does not count, since the machine answers.
var longestSilence = time.Minute

// Dialer makes connections that end when the server's machine, or the network to it, has died.
type Dialer struct{}

// DialContext connects to a server.
func (Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	const probes = 3
	pause := longestSilence / (probes + 1)
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: pause, Interval: pause, Count: probes}}
	conn, err := dialer.DialContext(ctx, network, address)
	if tcp, ok := conn.(*net.TCPConn); ok {
		watchSending(tcp, longestSilence)
	}
	return conn, err
}

// dialWithTimeout returns a dialer whose connections give up on a read that
// stays silent for timeout, if that is above zero.
func dialWithTimeout(timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := Dialer{}.DialContext(ctx, network, address)
		if err != nil || timeout <= 0 {
			return conn, err
		}
		return &impatientConn{Conn: conn, timeout: timeout}, nil
	}
}

type impatientConn struct {
	net.Conn
	timeout time.Duration
	// interrupted is set while the driver has a deadline of its own, which is how it cancels.
	interrupted atomic.Bool
}

func (c *impatientConn) Read(p []byte) (int, error) {
	if !c.interrupted.Load() {
		if err := c.Conn.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

func (c *impatientConn) SetDeadline(t time.Time) error {
	c.interrupted.Store(!t.IsZero())
	return c.Conn.SetDeadline(t)
}

func (c *impatientConn) SetReadDeadline(t time.Time) error {
	c.interrupted.Store(!t.IsZero())
	return c.Conn.SetReadDeadline(t)
}
