package email

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"strings"
	"time"
)

// maxReplyBytes bounds a server's line outside a message. IMAP lists a whole folder on one.
const maxReplyBytes = 64 << 20

// A wire is a connection to a mail server, on which no single read or write may outlast the timeout.
type wire struct {
	net.Conn
	socket  net.Conn
	in      *bufio.Reader
	timeout time.Duration
}

func newWire(socket net.Conn, timeout time.Duration) *wire {
	w := &wire{Conn: socket, socket: socket, timeout: timeout}
	w.in = bufio.NewReaderSize(w, 32<<10)
	return w
}

func (w *wire) extend() {
	if w.timeout > 0 {
		_ = w.SetDeadline(time.Now().Add(w.timeout)) // A closed connection fails the read or write that follows.
	}
}

func (w *wire) Read(p []byte) (int, error) {
	w.extend()
	return w.Conn.Read(p)
}

// secure discards what was read ahead, so that nothing sent in the clear passes for part of the TLS session.
func (w *wire) secure(config *tls.Config) error {
	secured := tls.Client(w.socket, config)
	w.Conn = secured
	w.in.Reset(w)
	w.extend()
	return secured.Handshake()
}

func (w *wire) abort() { _ = w.socket.Close() }

// watch aborts the connection if ctx ends before stop is called.
func (w *wire) watch(ctx context.Context) (stop func() bool) { return context.AfterFunc(ctx, w.abort) }

func (w *wire) send(line string) error {
	if strings.ContainsAny(line, "\r\n\x00") {
		return errors.New("a name or password holds a line break")
	}
	w.extend()
	_, err := w.Write([]byte(line + "\r\n"))
	return err
}

func (w *wire) line() (string, error) {
	var line []byte
	for {
		part, err := w.in.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxReplyBytes {
			return "", errors.New("the server sent a line of over 64 MB")
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return strings.TrimRight(string(line), "\r\n"), err
		}
	}
}

// A refusal is a server's answer of no.
type refusal string

func (r refusal) Error() string { return "the server answered: " + string(r[:min(len(r), 300)]) }

// without hides a secret that a server has quoted in its refusal.
func without(secret string, err error) error {
	if no, refused := errors.AsType[refusal](err); refused && secret != "" {
		return refusal(strings.ReplaceAll(string(no), secret, "***"))
	}
	return err
}

func xoauth2(user, token string) string {
	return base64.StdEncoding.EncodeToString([]byte("user=" + user + "\x01auth=Bearer " + token + "\x01\x01"))
}
