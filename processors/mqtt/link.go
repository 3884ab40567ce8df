package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"
)

// greeting is what a client says on connecting.
type greeting struct {
	*settings
	level  byte
	id     string
	window uint16
	// filter is what it will subscribe to, if anything.
	filter string
}

// A link is one connection to a broker. It keeps itself alive, and puts what arrives in its inbox.
type link struct {
	codec
	*terms
	broker  *url.URL
	timeout time.Duration
	conn    *patientConn
	// inbox begins with the broker's terms, and is closed after the link has ended.
	inbox chan packet

	writing sync.Mutex
	out     *bufio.Writer
	pings   int64
	pongs   atomic.Int64
	ponged  chan struct{}

	life context.Context
	end  context.CancelCauseFunc
}

const (
	bufferSize  = 32 << 10
	mostWaiting = 32 << 20 // bytes in the inbox
	lookEvery   = 10 * time.Millisecond
)

func (g greeting) connect(ctx context.Context, broker *url.URL) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	conn, err := g.dial(ctx, broker)
	if err != nil {
		return nil, err
	}
	l := &link{
		codec: codec3{}, broker: broker, timeout: g.timeout(), conn: &patientConn{Conn: conn, reading: g.timeout(), writing: g.timeout()},
		inbox: make(chan packet, g.window), ponged: make(chan struct{}, 1),
	}
	if g.level == version5 {
		l.codec = codec5{}
	}
	l.life, l.end = context.WithCancelCause(context.Background())
	context.AfterFunc(l.life, func() { conn.Close() })
	defer context.AfterFunc(ctx, func() { l.end(ctx.Err()) })()

	in := bufio.NewReaderSize(l.conn, bufferSize)
	l.out = bufio.NewWriterSize(l.conn, bufferSize)
	if l.terms, err = l.greet(in, g); err != nil {
		l.end(err)
		return nil, context.Cause(l.life)
	}
	l.resumed = l.resumed || g.level == version31 // which does not say, so it may have
	l.keepAlive = cmp.Or(l.keepAlive, time.Duration(g.keepAlive)*time.Second)
	l.conn.reading += l.keepAlive
	l.inbox <- packet{kind: v5.CONNACK, terms: l.terms}
	go l.listen(in, g.filter, !g.clean)
	go l.stayAlive()
	return l, nil
}

func (l *link) greet(in io.Reader, g greeting) (*terms, error) {
	if err := errors.Join(l.connect(l.out, g), l.out.Flush()); err != nil {
		return nil, err
	}
	answer, err := l.read(in)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, fmt.Errorf("it hung up, perhaps because it wants TLS or %w", errVersion)
	} else if err == nil && answer.kind != v5.CONNACK {
		return nil, errors.New("it does not answer as an MQTT broker does")
	}
	return answer.terms, cmp.Or(err, answer.refusal)
}

func (l *link) listen(in io.Reader, filter string, inSession bool) {
	defer close(l.inbox)
	for waiting := 0; ; {
		p, err := l.read(in)
		switch p.inSession = inSession; {
		case err != nil:
			l.fail(err)
			return
		case p.kind == v5.SUBACK && p.refusal != nil:
			l.end(fmt.Errorf("%s refused the subscription to %s: %w", l.broker, filter, p.refusal))
			return
		case p.kind == v5.PINGRESP:
			l.pongs.Add(1)
			select {
			case l.ponged <- struct{}{}:
			default:
			}
		case filter != "" || p.kind != v5.PUBLISH: // a publisher may resume a session that has a subscription
			if len(l.inbox) == 0 {
				waiting = 0
			}
			l.inbox <- p
			// The inbox bounds only the number of messages.
			for waiting += p.Size(); waiting > mostWaiting && len(l.inbox) > 0; {
				time.Sleep(lookEvery)
			}
		}
	}
}

func (l *link) stayAlive() {
	for tick := time.Tick(l.keepAlive); ; {
		select {
		case <-tick:
			l.ping()
		case <-l.life.Done():
			return
		}
	}
}

func (l *link) fail(cause error) { l.end(fmt.Errorf("lost the connection to %s: %w", l.broker, cause)) }

// Err is nil until the link has ended.
func (l *link) Err() error { return context.Cause(l.life) }

// send buffers what write writes. A failure ends the link.
func (l *link) send(write func(w *bufio.Writer) error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := write(l.out); err != nil {
		l.fail(err)
	}
}

func (l *link) flush() { l.send((*bufio.Writer).Flush) }

func (l *link) ping() (number int64) {
	l.send(func(w *bufio.Writer) error {
		l.pings++
		number = l.pings
		return errors.Join(writeBare(w, v5.PINGREQ), w.Flush())
	})
	return number
}

// catchUp waits until the broker has read all that was sent, or has sent something else, which its answer may be behind.
func (l *link) catchUp(ctx context.Context) error {
	number, reads := l.ping(), l.conn.reads.Load()
	tick, late := time.Tick(lookEvery), time.Tick(l.timeout)
	for l.pongs.Load() < number && len(l.inbox) == 0 {
		select {
		case <-l.ponged:
		case <-tick:
		case <-late: // a large message on a slow line is no silence
			before := reads
			if reads = l.conn.reads.Load(); reads == before {
				l.fail(errSilent)
			}
		case <-l.life.Done():
			return l.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

var errSilent = errors.New("the broker did not answer within the Connection Timeout")

// Close withdraws the last will. The broker hangs up first if it can, since our doing so might discard the last acknowledgements.
func (l *link) Close() {
	const patience = time.Second
	time.AfterFunc(patience, func() { l.fail(net.ErrClosed) })
	l.send(func(w *bufio.Writer) error { return errors.Join(writeBare(w, v5.DISCONNECT), w.Flush()) })
}

// patientConn times out on silence, however long a message takes as a whole.
type patientConn struct {
	net.Conn
	reading, writing time.Duration
	reads            atomic.Int64
}

func (c *patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.reading)) // what fails this fails the read
	defer c.reads.Add(1)
	return c.Conn.Read(p)
}

func (c *patientConn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 8*bufferSize) {
		_ = c.SetWriteDeadline(time.Now().Add(c.writing))
		n, err := c.Conn.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
