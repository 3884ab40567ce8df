package cluster

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// A call's body is a stream of any length. It travels in pieces, each of which is answered before the next is sent, and
// the answer to the last is the reply. Calls use plain NATS: callers keep their data until the reply says that it is safe,
// so JetStream would only store it once more.
const (
	idSize      = 16
	headerSize  = idSize + 8 + 1 // call, piece number, whether it is the last
	largestPart = 1 << 20
	pieceTime   = 15 * time.Second // for the other node's disk, too
)

// The first byte of an answer.
const (
	fine = iota
	failed
)

// Handler answers a call. The body ends in an error if the caller does not finish.
type Handler func(ctx context.Context, topic string, body io.Reader) ([]byte, error)

// Call sends what write produces to a node, and returns the reply.
func (l *Link) Call(ctx context.Context, node, topic string, sizeHint int64, write func(io.Writer) error) ([]byte, error) {
	if err := l.Down(); err != nil {
		return nil, err
	}
	out := &outflow{link: l, ctx: ctx, subject: l.subject("node", node, topic), limit: min(int(l.conn.MaxPayload()), largestPart) - headroom}
	rand.Read(out.header[:idSize])
	buffered := bufio.NewWriterSize(out, int(min(max(sizeHint, 4096), int64(out.limit))))
	if err := write(buffered); err != nil {
		return nil, err
	}
	out.header[headerSize-1] = 1
	if buffered.Buffered() == 0 {
		return out.send(nil)
	}
	err := buffered.Flush()
	return out.reply, err
}

type outflow struct {
	link    *Link
	ctx     context.Context
	subject string
	limit   int
	header  [headerSize]byte
	pieces  uint64
	reply   []byte
}

func (o *outflow) Write(data []byte) (written int, err error) {
	for written < len(data) {
		piece := data[written:min(len(data), written+o.limit)]
		if o.reply, err = o.send(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (o *outflow) send(piece []byte) ([]byte, error) {
	l := o.link
	binary.BigEndian.PutUint64(o.header[idSize:], o.pieces)
	o.pieces++
	limit := pieceTime
	if deadline, set := o.ctx.Deadline(); set && o.header[headerSize-1] == 1 {
		limit = time.Until(deadline) // the caller knows how long the reply may take
	}
	ctx, cancel := context.WithTimeout(o.ctx, limit)
	defer cancel()
	defer context.AfterFunc(l.connection(), cancel)()
	message, err := l.conn.RequestWithContext(ctx, o.subject, l.seal(o.subject, o.header[:], piece))
	if err != nil {
		return nil, l.unreachable(err)
	}
	answer, err := l.unpack(string(o.header[:]), message.Data)
	if err != nil || len(answer) == 0 {
		return nil, l.unreachable(errForeign)
	}
	if answer[0] == failed {
		return nil, errors.New(string(answer[1:]))
	}
	return answer[1:], nil
}

// inflow is a call that is being received.
type inflow struct {
	body    *io.PipeWriter
	next    uint64
	silence *time.Timer
	done    chan struct{}
	reply   []byte
	err     error
}

// Serve answers the calls to this node until ctx ends.
func (l *Link) Serve(ctx context.Context, handle Handler) error {
	subscription, err := l.conn.Subscribe(l.subject("node", l.node, "*"), func(message *nats.Msg) {
		go l.receive(ctx, message, handle)
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // the connection ends too
	}
	return err
}

func (l *Link) receive(ctx context.Context, message *nats.Msg, handle Handler) {
	plain, err := l.open(message.Subject, message.Data)
	if err != nil || len(plain) < headerSize {
		return
	}
	header, piece := plain[:headerSize], plain[headerSize:]
	id, last := string(header[:idSize]), header[headerSize-1] == 1
	topic := message.Subject[strings.LastIndexByte(message.Subject, '.')+1:]
	var reply []byte
	in := l.inflowFor(id, binary.BigEndian.Uint64(header[idSize:]), func(body io.Reader) ([]byte, error) { return handle(ctx, topic, body) })
	if in == nil {
		err = errors.New("the start of the call was lost")
	} else if _, _ = in.body.Write(piece); last { // a handler need not read to the end
		l.dropInflow(id, nil)
		<-in.done
		reply, err = in.reply, in.err
	} else {
		select {
		case <-in.done:
			err = in.err
		default:
		}
	}
	answer := l.pack(string(header), append([]byte{fine}, reply...))
	if err == nil {
		err = l.checkSize(answer)
	}
	if err != nil {
		answer = l.pack(string(header), fmt.Append([]byte{failed}, err))
	}
	_ = message.Respond(answer) // the caller times out
}

func (l *Link) inflowFor(id string, piece uint64, handle func(io.Reader) ([]byte, error)) *inflow {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	in := l.inflows[id]
	if in == nil && piece == 0 {
		body, writer := io.Pipe()
		in = &inflow{body: writer, done: make(chan struct{})}
		in.silence = time.AfterFunc(pieceTime, func() { l.dropInflow(id, errors.New("the caller fell silent")) })
		l.inflows[id] = in
		go func() {
			in.reply, in.err = handle(body)
			close(in.done)
			body.Close()
		}()
	}
	if in == nil || in.next != piece {
		return nil
	}
	in.next++
	in.silence.Reset(pieceTime)
	return in
}

func (l *Link) dropInflow(id string, cause error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if in := l.inflows[id]; in != nil {
		in.silence.Stop()
		in.body.CloseWithError(cause)
		delete(l.inflows, id)
	}
}

// connection ends when the present connection does, and with it any hope of an answer.
func (l *Link) connection() context.Context {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.connected == nil || l.connected.Err() != nil {
		l.connected, l.disconnect = context.WithCancel(context.Background())
	}
	return l.connected
}
