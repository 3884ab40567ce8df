package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/httpclient"
)

const (
	// keepAlive is less than the server's own limit, so that no request meets a connection as it closes.
	keepAlive      = 2 * time.Second
	sessionSeconds = 3600
	killTimeout    = 5 * time.Second
)

var errNoTransactions = errors.New(kind + " has no transactions")

// A session is one HTTP connection. The server keeps state for it only after a statement that needs some.
type session struct {
	*settings
	client     *httpclient.Client
	host       string
	parameters url.Values
	location   *time.Location
	// version is the year of the server's release times 100, plus its month.
	version  int
	readOnly bool
	broken   bool
	lastUse  time.Time
}

// dial tries the hosts in order.
func (s *settings) dial(ctx context.Context) (database.Session, error) {
	trusted, err := s.trust()
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, host := range s.Hosts {
		opened := &session{settings: s, host: host, parameters: maps.Clone(s.parameters), client: httpclient.New(httpclient.Options{
			TLS: trusted, NoHTTP2: true, ConnectTimeout: s.connectTimeout, ReadTimeout: s.socketTimeout, WriteTimeout: s.socketTimeout,
			IdleConnections: 1, IdleTimeout: keepAlive,
		})}
		if err = opened.setUp(ctx); err == nil {
			return opened, nil
		}
		opened.Close()
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (s *session) setUp(ctx context.Context) error {
	if s.connectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.connectTimeout)
		defer cancel()
	}
	rows, err := s.Strings(ctx, "SELECT version(), timezone(), value FROM system.settings WHERE name = 'readonly'", nil)
	if err != nil {
		return err
	}
	var year, month int
	if len(rows) != 1 || len(rows[0]) != 3 {
		return errors.New("the answer is not ClickHouse's")
	} else if _, err := fmt.Sscanf(rows[0][0], "%d.%d", &year, &month); err != nil {
		return fmt.Errorf("the server's version %.40q: %w", rows[0][0], err)
	}
	s.version, s.readOnly = 100*year+month, rows[0][2] == "1"
	if s.allows(2410) {
		s.parameters.Set("output_format_binary_write_json_as_string", "1")
		s.parameters.Set("input_format_binary_read_json_as_string", "1")
	}
	if s.location = s.zone; s.zone != nil && s.allows(2306) {
		s.parameters.Set("session_timezone", s.zone.String())
		return nil
	}
	s.location, err = time.LoadLocation(rows[0][1])
	return err
}

// allows reports whether a setting that came with some version can be changed.
func (s *session) allows(version int) bool { return s.version >= version && !s.readOnly }

// post sends a request, whose own parameters come as pairs.
func (s *session) post(ctx context.Context, body []byte, own ...string) (*httpclient.Response, error) {
	id, parameters := rand.Text(), maps.Clone(s.parameters)
	parameters.Set("query_id", id)
	// Otherwise an error after the first rows would follow the status 200, and be read as rows.
	parameters.Set("wait_end_of_query", "1")
	for i := 0; i < len(own); i += 2 {
		parameters.Set(own[i], own[i+1])
	}
	response, err := s.client.Do(ctx, s.request(parameters, body))
	if s.lastUse = time.Now(); err != nil {
		s.broken = true
		if ctx.Err() != nil && s.version > 0 {
			s.kill(ctx, id)
		}
		return nil, err
	}
	if response.OK() && response.Header.Get(codeHeader) == "" {
		return response, nil
	}
	defer response.Close()
	refusal := readError(response)
	s.broken = s.broken || refusal.code == codeSessionNotFound
	return nil, refusal
}

func (s *session) request(parameters url.Values, body []byte) *httpclient.Request {
	target := &url.URL{Scheme: "http", Host: s.host, Path: "/", RawQuery: parameters.Encode()}
	if s.secure {
		target.Scheme = "https"
	}
	request := &httpclient.Request{Method: http.MethodPost, URL: target, Body: httpclient.Bytes(body)}
	request.Add("Authorization", httpclient.Basic(cmp.Or(s.User, "default"), s.Password))
	request.Add("Content-Type", "application/octet-stream")
	return request
}

// kill stops a query, which the server would otherwise finish for nobody.
func (s *session) kill(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if response, err := s.client.Do(ctx, s.request(nil, []byte("KILL QUERY WHERE query_id = '"+id+"' ASYNC"))); err == nil {
		response.Discard()
	}
}

// run sends a statement, whose result comes in a format unless it names its own.
func (s *session) run(ctx context.Context, query string, args []any, format string) (*httpclient.Response, error) {
	query, err := syntax.Fill(query, args, spellArgument)
	if err != nil {
		return nil, err
	}
	verb := append(dialect.Verbs(clickHouse{}, query), "")[0]
	upper := strings.ToUpper(query[:min(len(query), 1000)])
	if (verb == "SET" || verb == "USE" || verb == "CREATE" && strings.Contains(upper, "TEMPORARY")) && !s.parameters.Has("session_id") {
		s.parameters.Set("session_id", rand.Text())
		s.parameters.Set("session_timeout", strconv.Itoa(sessionSeconds))
	}
	response, err := s.post(ctx, []byte(query), "default_format", format)
	if err != nil {
		return nil, err
	}
	if s.parameters.Has("session_id") {
		s.parameters.Set("session_check", "1") // so that its settings are not lost in silence
	}
	// A request's parameters would override the session's.
	if verb == "USE" {
		s.parameters.Del("database")
	}
	if verb == "SET" && strings.Contains(upper, "SESSION_TIMEZONE") {
		response.Discard()
		return nil, errors.New("set the time zone with the URL option use_time_zone")
	}
	return response, nil
}

func (s *session) Exec(ctx context.Context, query string, args []any) (int64, error) {
	response, err := s.run(ctx, query, args, "Null")
	if err != nil {
		return 0, err
	}
	response.Discard()
	var summary struct {
		Written int64 `json:"written_rows,string"`
	}
	_ = json.Unmarshal([]byte(response.Header.Get("X-ClickHouse-Summary")), &summary) // Old servers do not count.
	return summary.Written, nil
}

func (s *session) Strings(ctx context.Context, query string, args []any) ([][]string, error) {
	response, err := s.run(ctx, query, args, "TabSeparated")
	if err != nil {
		return nil, err
	}
	defer response.Close()
	text, err := io.ReadAll(response)
	if err != nil {
		s.broken = true
		return nil, err
	}
	var rows [][]string
	for line := range strings.Lines(string(text)) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range row {
			if row[i] = unescape(cell); cell == `\N` {
				row[i] = ""
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

type statement struct {
	session *session
	query   string
}

func (s *session) Prepare(_ context.Context, query string) (database.Statement, error) {
	return statement{s, query}, nil
}

func (s statement) Exec(ctx context.Context, args ...any) (int64, error) {
	return s.session.Exec(ctx, s.query, args)
}

func (statement) Close(context.Context) error { return nil }

func (*session) Begin(context.Context) error    { return errNoTransactions }
func (*session) Commit(context.Context) error   { return errNoTransactions }
func (*session) Rollback(context.Context) error { return errNoTransactions }
func (s *session) Location() *time.Location     { return s.location }
func (s *session) Broken() bool                 { return s.broken }
func (s *session) Close()                       { s.client.Close() }

// Alive asks the server only after a pause, so that a host that has gone gives way to the next.
func (s *session) Alive(ctx context.Context) bool {
	if time.Since(s.lastUse) < keepAlive {
		return !s.broken
	}
	_, err := s.Exec(ctx, "SELECT 1", nil)
	return err == nil
}
