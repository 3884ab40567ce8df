package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	// A page of a thousand long, escaped keys is a few megabytes.
	maxReply = 32 << 20

	emptyDigest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	attempts    = 3
)

// request is one call to S3. A body needs a Content-MD5 header, which the signature then covers in its place.
type request struct {
	method string
	place
	query  url.Values
	header http.Header
	body   *httpclient.Body
}

// serviceError is a refusal by the server.
type serviceError struct {
	Code, Message string
	status        int
	header        http.Header
}

func (e *serviceError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s: %s", e.status, cmp.Or(e.Code, http.StatusText(e.status)), e.Message))
	if region := e.header.Get("X-Amz-Bucket-Region"); region != "" && e.status != http.StatusForbidden {
		text += " (the bucket's region is " + region + ")"
	}
	return strings.TrimSuffix(text, ":")
}

// busy reports a refusal that the next moment may not repeat.
func (e *serviceError) busy() bool {
	switch e.Code {
	case "RequestTimeout", "OperationAborted", "InternalError", "SlowDown", "BadDigest", "IncompleteBody":
		return true
	}
	return e.status >= 500 && e.status != http.StatusNotImplemented || e.status == http.StatusTooManyRequests || e.status == http.StatusRequestTimeout
}

// signIn reports a refusal of the caller, which would meet every FlowFile alike.
func (e *serviceError) signIn() bool {
	switch e.Code {
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "TokenRefreshRequired", "RequestTimeTooSkewed":
		return true
	}
	return e.status == http.StatusProxyAuthRequired
}

// refusal reads what it can of an error's body. Some have none, and STS wraps its own.
func refusal(response *httpclient.Response, body []byte) *serviceError {
	var reply struct {
		serviceError
		Wrapped *serviceError `xml:"Error"`
	}
	_ = xml.Unmarshal(body, &reply)
	e := cmp.Or(reply.Wrapped, &reply.serviceError)
	e.status, e.header = response.Status, response.Header
	return e
}

// sign adds a signature to the headers. Nil credentials add none.
func sign(ctx context.Context, signer *v4.Signer, credentials aws.CredentialsProvider, r *http.Request, digest, service, region string) error {
	if credentials == nil {
		return nil
	}
	keys, err := credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	return signer.SignHTTP(ctx, keys, r, digest, service, region, time.Now())
}

func outgoing(r *http.Request, body *httpclient.Body) *httpclient.Request {
	out := &httpclient.Request{Method: r.Method, URL: r.URL, Body: body}
	for name, values := range r.Header {
		for _, value := range values {
			out.Add(name, value)
		}
	}
	// An object that is stored compressed must arrive as it is stored.
	out.Add("Accept-Encoding", "identity")
	return out
}

// send gives a successful response to read. It tries a few times when the server is busy or a connection breaks.
func (s *store) send(ctx context.Context, r request, read func(*httpclient.Response) error) error {
	for attempt := 1; ; attempt++ {
		again, err := s.attempt(ctx, r, read)
		if err == nil {
			return nil
		}
		if !again || attempt == attempts || httpclient.Sleep(ctx, time.Duration(attempt*attempt)*50*time.Millisecond) != nil {
			return fmt.Errorf("%s %s: %w", r.method, r.place, err)
		}
	}
}

func (s *store) attempt(ctx context.Context, r request, read func(*httpclient.Response) error) (again bool, err error) {
	signed := &http.Request{Method: r.method, URL: s.url(r.place), Header: r.header.Clone()}
	if signed.URL.RawQuery = strings.ReplaceAll(r.query.Encode(), "+", "%20"); signed.Header == nil {
		signed.Header = http.Header{}
	}
	digest := emptyDigest
	if r.body != nil {
		digest = "UNSIGNED-PAYLOAD"
	}
	if signed.Header.Set("X-Amz-Content-Sha256", digest); s.payer {
		signed.Header.Set("X-Amz-Request-Payer", "requester")
	}
	if err := sign(ctx, s.signer, s.credentials, signed, digest, "s3", r.region); err != nil {
		return false, transfer.Unavailable(err)
	}
	response, err := s.client.Do(ctx, outgoing(signed, r.body))
	if errors.Is(err, httpclient.ErrInvalid) {
		return false, err
	} else if err != nil {
		return httpclient.MayPass(err) && !errors.Is(err, os.ErrDeadlineExceeded), transfer.Unavailable(err)
	}
	if response.OK() {
		err = read(response)
	} else {
		body, _ := io.ReadAll(io.LimitReader(response, 64<<10)) // the status says enough
		err = refusal(response, body)
	}
	if refused, ok := errors.AsType[*serviceError](err); ok && (refused.busy() || refused.signIn()) {
		again, err = refused.busy(), transfer.Unavailable(err)
	}
	if err == nil {
		response.Discard()
	} else {
		response.Close()
	}
	return again, err
}

// headers sends a request whose answer has no body that matters.
func (s *store) headers(ctx context.Context, r request) (header http.Header, err error) {
	err = s.send(ctx, r, func(response *httpclient.Response) error {
		header = response.Header
		return nil
	})
	return header, err
}

// document sends a request and decodes its answer into reply, whose XMLName keeps any other page from passing for it.
func (s *store) document(ctx context.Context, r request, reply any) (header http.Header, err error) {
	err = s.send(ctx, r, func(response *httpclient.Response) error {
		body, err := io.ReadAll(io.LimitReader(response, maxReply))
		if header = response.Header; err != nil {
			return transfer.Unavailable(err)
		}
		if listing, ok := reply.(*page); ok {
			err = listing.parse(body)
		} else {
			err = xml.Unmarshal(body, reply)
		}
		if err != nil {
			// A call that takes long is answered 200 at once, and may still end in an error.
			if refused := refusal(response, body); refused.Code != "" {
				return refused
			}
			return transfer.Unavailable(fmt.Errorf("the answer is not S3's: %w", err))
		}
		return nil
	})
	return header, err
}

func versionQuery(version string) url.Values {
	query := url.Values{}
	if strings.TrimSpace(version) != "" {
		query.Set("versionId", version)
	}
	return query
}
