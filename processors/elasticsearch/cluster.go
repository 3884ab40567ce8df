package elasticsearch

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/httpclient"
)

// A cluster is the hosts of one Elasticsearch, and how to sign in to them.
type cluster struct {
	hosts      []*url.URL
	pathPrefix string
	options    httpclient.Options
	header     []httpclient.Field
	compress   bool

	client *httpclient.Client
	// current counts the hosts that have failed, and so names the one in use.
	current atomic.Uint32
}

func parseHosts(text string) (hosts []*url.URL, err error) {
	for host := range strings.SplitSeq(text, ",") {
		u, err := httpclient.ParseURL(strings.TrimSpace(host))
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, u)
	}
	return hosts, nil
}

func (c *cluster) open() {
	c.options.WriteTimeout, c.options.MaxResponseSize = c.options.ReadTimeout, 256<<20
	c.options.IdleConnections, c.options.IdleTimeout, c.options.RenewOn401 = 8, 30*time.Second, true
	c.client = httpclient.New(c.options)
}

func (c *cluster) close() { c.client.Close() }

func (c *cluster) host() *url.URL { return c.hosts[int(c.current.Load())%len(c.hosts)] }

// A statusError is the refusal of a whole request.
type statusError struct {
	status  int
	summary string
}

func (e *statusError) Error() string { return e.summary }

// isBusy reports a status, of a request or of one document, that says to come back later.
func isBusy(status int) bool {
	return slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status)
}

// call sends a request to the first host that answers, and returns the body of a good answer.
func (c *cluster) call(ctx context.Context, path string, extras requestExtras, body []byte) (string, error) {
	request := &httpclient.Request{Method: http.MethodGet, Header: slices.Concat(c.header, extras.header)}
	if body != nil {
		request.Method, request.Body = http.MethodPost, httpclient.Bytes(body)
		if !request.Has("Content-Type") {
			request.Add("Content-Type", "application/x-ndjson")
		}
		if c.compress {
			request.Body = request.Body.Gzip(gzip.BestSpeed)
			request.Add("Content-Encoding", "gzip")
		}
	}
	var failures []error
	for range c.hosts {
		turn := c.current.Load()
		request.URL = c.hosts[int(turn)%len(c.hosts)].JoinPath(c.pathPrefix, path)
		request.URL.RawQuery = extras.query
		response, text, err := c.client.Text(ctx, request)
		if err == nil && response.OK() {
			return text, nil
		} else if err == nil {
			if isBusy(response.Status) {
				c.current.CompareAndSwap(turn, turn+1)
			}
			return "", &statusError{response.Status, c.explain(request.URL, response, text)}
		}
		failures = append(failures, fmt.Errorf("%s: %w", request.URL.Host, err))
		c.current.CompareAndSwap(turn, turn+1)
	}
	return "", errors.Join(failures...)
}

func (c *cluster) explain(at *url.URL, response *httpclient.Response, text string) string {
	if response.Status == http.StatusUnauthorized {
		return fmt.Sprintf("%s refused the user's password, key or token: %s", at.Host, response.Summary(text))
	}
	return fmt.Sprintf("%s answered %s", at.Host, response.Summary(text))
}
