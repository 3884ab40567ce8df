package hive

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/flowfile/connect"
)

// The statuses of a message of Thrift's SASL exchange.
const (
	saslStart = iota + 1
	saslContinue
	saslRefused
	saslError
	saslComplete
)

// mostWrapped bounds a frame that must be held whole to be checked. Servers ignore the limit that SASL agrees on.
const mostWrapped = 512 << 20

// signIn authenticates, and returns the stream that calls then travel in.
func (s *settings) signIn(ctx context.Context, conn io.ReadWriter, address string) (io.ReadWriter, error) {
	stream, mechanism := &frames{conn: conn}, "PLAIN"
	step := func([]byte) ([]byte, bool, error) {
		user, secret := s.credentials()
		return []byte("\x00" + user + "\x00" + secret), true, nil
	}
	if s.authentication == ticket {
		var err error
		if stream.session, err = s.kerberos.GSSAPI(ctx, s.principal(address), s.protection); err != nil {
			return nil, err
		}
		mechanism, step = "GSSAPI", stream.session.Step
	}
	var challenge []byte
	for out := appendFrame([]byte{saslStart}, []byte(mechanism)); ; out = nil {
		response, done, err := step(challenge)
		if err != nil {
			return nil, err
		}
		status := byte(saslContinue)
		if done {
			status = saslComplete
		}
		if _, err := conn.Write(appendFrame(append(out, status), response)); err != nil {
			return nil, err
		}
		switch status, challenge, err = readSASL(conn); {
		case err != nil:
			return nil, fmt.Errorf("no answer to SASL %s; does the server expect another AuthMech, transportMode or ssl? %w", mechanism, err)
		case status == saslRefused, status == saslError:
			return nil, s.refusedLogin(string(challenge))
		case done != (status == saslComplete):
			return nil, errors.New("the server and the client disagree on the end of the SASL exchange")
		case done:
			if stream.session != nil && stream.session.WrapLimit() == 0 {
				stream.session = nil
			}
			return stream, nil
		}
	}
}

func (s *settings) refusedLogin(reason string) error {
	who := "the Kerberos ticket for " + s.service
	if s.authentication != ticket {
		user, _ := s.credentials()
		who = "the login of " + user
	}
	return &serverError{message: fmt.Sprintf("the server refused %s: %.300s", who, reason), state: "28000"}
}

func appendFrame(dst, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), payload...)
}

func readSASL(from io.Reader) (status byte, payload []byte, err error) {
	const mostBytes = 1 << 20
	var head [5]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if head[0] < saslContinue || head[0] > saslComplete || size > mostBytes {
		return 0, nil, errors.New("it speaks another protocol")
	}
	payload = make([]byte, size)
	_, err = io.ReadFull(from, payload)
	return head[0], payload, err
}

// frames is a stream cut into pieces, each after its length, and wrapped if there is a session.
type frames struct {
	conn    io.ReadWriter
	session connect.GSSAPISession
	// left is what remains of a frame that is not wrapped, and plain of one that was.
	left  int64
	plain []byte
}

func (f *frames) Write(message []byte) (int, error) {
	var out []byte
	if f.session == nil {
		out = appendFrame(nil, message)
	}
	for rest := message; f.session != nil && len(rest) > 0; {
		size := min(len(rest), f.session.WrapLimit())
		token, err := f.session.Wrap(rest[:size])
		if err != nil {
			return 0, err
		}
		out, rest = appendFrame(out, token), rest[size:]
	}
	if _, err := f.conn.Write(out); err != nil {
		return 0, err
	}
	return len(message), nil
}

func (f *frames) Read(p []byte) (n int, err error) {
	for f.left == 0 && len(f.plain) == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	if f.session != nil {
		n = copy(p, f.plain)
		f.plain = f.plain[n:]
		return n, nil
	}
	n, err = f.conn.Read(p[:min(int64(len(p)), f.left)])
	f.left -= int64(n)
	return n, err
}

func (f *frames) next() (err error) {
	var size uint32
	if err := binary.Read(f.conn, binary.BigEndian, &size); err != nil {
		return err
	}
	if f.session == nil {
		f.left = int64(size)
		return nil
	}
	if size > mostWrapped {
		return fmt.Errorf("a frame is larger than %d MB", mostWrapped>>20)
	}
	var token bytes.Buffer
	if _, err := io.CopyN(&token, f.conn, int64(size)); err != nil {
		return err
	}
	f.plain, err = f.session.Unwrap(token.Bytes())
	return err
}
