package hive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
)

const readBuffer = 64 << 10

// A transport carries one call at a time. Ending the context of a call leaves it unfit for another.
type transport interface {
	roundTrip(ctx context.Context, request []byte, read func(reply *bufio.Reader) error) error
	io.Closer
}

func (s *settings) dial(ctx context.Context, address string) (_ transport, err error) {
	var secure *tls.Config
	if s.tls != nil {
		host, _, _ := net.SplitHostPort(address)
		if secure, err = s.tls.config(host); err != nil {
			return nil, err
		}
	}
	if s.httpPath != "" {
		return s.overHTTP(address, secure), nil
	}
	dial := new(net.Dialer).DialContext
	if secure != nil {
		dial = (&tls.Dialer{Config: secure}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	var stream io.ReadWriter = conn
	if s.authentication != none {
		err = interruptible(ctx, conn, func() (err error) {
			stream, err = s.signIn(ctx, conn, address)
			return err
		})
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &socket{Closer: conn, out: stream, in: bufio.NewReaderSize(stream, readBuffer)}, nil
}

// interruptible closes the connection if ctx ends during the work.
func interruptible(ctx context.Context, conn io.Closer, work func() error) error {
	inTime := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := work()
	if !inTime() {
		return ctx.Err()
	}
	return err
}

type socket struct {
	io.Closer
	out io.Writer
	in  *bufio.Reader
}

func (s *socket) roundTrip(ctx context.Context, request []byte, read func(*bufio.Reader) error) error {
	return interruptible(ctx, s, func() error {
		if _, err := s.out.Write(request); err != nil {
			return err
		}
		return read(s.in)
	})
}

type httpTransport struct {
	*settings
	url    url.URL
	client http.Client
	in     *bufio.Reader
}

func (s *settings) overHTTP(address string, secure *tls.Config) *httpTransport {
	t := &httpTransport{settings: s, url: url.URL{Scheme: "http", Host: address, Path: s.httpPath}, in: bufio.NewReaderSize(nil, readBuffer)}
	if secure != nil {
		t.url.Scheme = "https"
	}
	t.client.Transport = &http.Transport{TLSClientConfig: secure}
	t.client.Jar, _ = cookiejar.New(nil) // Load balancers find a session's server by them. It cannot fail.
	t.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return t
}

func (t *httpTransport) roundTrip(ctx context.Context, body []byte, read func(*bufio.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-thrift")
	request.Header.Set("X-XSRF-HEADER", "true")
	switch t.authentication {
	case password:
		request.SetBasicAuth(t.credentials())
	case ticket:
		token, err := t.kerberos.SPNEGO(ctx, t.principal(t.url.Host))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Negotiate "+base64.StdEncoding.EncodeToString(token))
	}
	response, err := t.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return t.refusedLogin(response.Status)
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &serverError{message: "the server answered " + response.Status, transient: true}
	default:
		return fmt.Errorf("the server answered %s to POST %s", response.Status, t.httpPath)
	}
	t.in.Reset(response.Body)
	if err := read(t.in); err != nil {
		return err
	}
	if _, err := t.in.ReadByte(); !errors.Is(err, io.EOF) { // Reading to the end keeps the connection.
		return errors.Join(errors.New("the server's reply did not end"), err)
	}
	return nil
}

func (t *httpTransport) Close() error {
	t.client.CloseIdleConnections()
	return nil
}
