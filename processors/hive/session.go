package hive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/thrift"
)

// tidyTimeout bounds a call that frees something on the server, or only checks that it is there.
const tidyTimeout = 5 * time.Second

// A product is the program that answers, which the URL's scheme does not tell.
type product uint8

const (
	hive product = iota
	spark
	impala
)

// session implements database.Session by the calls of TCLIService. Each takes one struct, and returns one whose first field is a status.
type session struct {
	*settings
	address   string
	transport transport
	handle    thrift.Struct
	product   product

	sequence int32
	// reply holds the lists of the last call's result.
	reply []byte
	// abandoned is set if a call was cut short, so that the server may still be at work on it.
	broken, abandoned bool
}

// open tries the hosts in order.
func (s *settings) open(ctx context.Context) (database.Session, error) {
	var failures []error
	for _, address := range s.hosts {
		c := &session{settings: s, address: address}
		err := c.begin(ctx)
		if err == nil {
			return c, nil
		}
		c.Close()
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (c *session) begin(ctx context.Context) (err error) {
	const columnarProtocol, serverProtocol, sessionHandle = 5, 2, 3
	ctx, cancel := within(ctx, c.connectTimeout)
	defer cancel()
	if c.transport, err = c.dial(ctx, c.address); err != nil {
		return err
	}
	// The first version that sends results by columns is all that is needed, and all that Impala speaks.
	request := thrift.Struct{1: int32(columnarProtocol)}
	if c.user != "" && c.authentication != ticket {
		request[2] = c.user
	}
	opened, err := c.call(ctx, "OpenSession", request)
	if err != nil {
		if c.authentication == none && c.broken {
			err = fmt.Errorf("%w; does the server expect a login, another transportMode or ssl?", err)
		}
		return err
	}
	c.handle = opened.Struct(sessionHandle)
	if thrift.Get[int32](opened, serverProtocol) < columnarProtocol {
		return errors.New("the server is too old to send results by columns")
	}
	if c.product, err = c.identify(ctx); err != nil {
		return err
	}
	return c.configure(ctx)
}

func (c *session) identify(ctx context.Context) (product, error) {
	const systemName = 17
	info, err := c.call(ctx, "GetInfo", thrift.Struct{1: c.handle, 2: int32(systemName)})
	switch name := thrift.Get[string](info.Struct(2), 1); {
	case strings.Contains(name, "Spark"):
		return spark, err
	case strings.Contains(name, "Impala"):
		return impala, err
	}
	return hive, err
}

func (c *session) configure(ctx context.Context) error {
	variables := c.variables
	if c.product == spark {
		// Without these, times would depend on the server's zone and Java's old calendar, and literals on its parser's mode.
		variables = append(variables[:len(variables):len(variables)],
			"spark.sql.session.timeZone=UTC", "spark.sql.datetime.java8API.enabled=true", "spark.sql.parser.escapedStringLiterals=false")
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if c.product == impala { // which reads a value as SQL, where root.etl and Europe/Paris are errors
			value = `"` + strings.Trim(value, `"'`) + `"`
		}
		if _, err := c.exec(ctx, "SET "+name+"="+value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	if c.database == "" || c.database == "default" {
		return nil
	}
	_, err := c.Exec(ctx, "USE "+quoteName(c.database), nil)
	return err
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, limit)
}

func (c *session) call(ctx context.Context, method string, request thrift.Struct) (result thrift.Struct, err error) {
	if c.broken {
		return nil, &serverError{message: "the connection is lost", transient: true}
	}
	c.sequence++
	encoded, err := thrift.AppendCall(nil, method, c.sequence, thrift.Struct{1: request})
	if err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, c.socketTimeout)
	defer cancel()
	err = c.transport.roundTrip(ctx, encoded, func(reply *bufio.Reader) (err error) {
		result, err = thrift.ReadReply(reply, c.sequence, &c.reply)
		return err
	})
	if err != nil {
		c.broken, c.abandoned = !errors.Is(err, thrift.ErrUnknownMethod), ctx.Err() != nil
		return nil, err
	}
	if status := result.Struct(1); status == nil || thrift.Get[int32](status, 1) > stillExecuting {
		refusal := errorIn(status)
		c.broken = refusal.lostSession()
		return nil, refusal
	}
	return result, nil
}

// tidy makes a call that is due even after a cancellation.
func (c *session) tidy(method string, handle thrift.Struct) error {
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	_, err := c.call(ctx, method, thrift.Struct{1: handle})
	return err
}

func (c *session) Close() {
	if c.transport == nil {
		return
	}
	if c.abandoned && c.handle != nil {
		// A session outlives its connection on some servers, and so would its query.
		ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
		defer cancel()
		if fresh, err := c.dial(ctx, c.address); err == nil {
			_ = c.transport.Close()
			c.transport, c.broken = fresh, false
		}
	}
	if c.handle != nil {
		_ = c.tidy("CloseSession", c.handle) // The server ends forgotten sessions in time.
	}
	_ = c.transport.Close()
}

func (c *session) Broken() bool { return c.broken }

func (c *session) Alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	_, err := c.identify(ctx)
	return err == nil
}

func (c *session) Location() *time.Location { return time.UTC }

func (c *session) Exec(ctx context.Context, query string, args []any) (int64, error) {
	statement, err := c.fill(query, args)
	if err != nil {
		return 0, err
	}
	return c.exec(ctx, statement)
}

func (c *session) exec(ctx context.Context, statement string) (int64, error) {
	o, err := c.execute(ctx, statement)
	if err != nil {
		return 0, err
	}
	o.Close() // The statement has taken effect, whatever becomes of this.
	return o.modified, nil
}

func (c *session) Strings(ctx context.Context, query string, args []any) ([][]string, error) {
	statement, err := c.fill(query, args)
	if err != nil {
		return nil, err
	}
	o, err := c.execute(ctx, statement)
	if err != nil {
		return nil, err
	}
	return o.strings()
}

// strings reads a whole result as text, and closes the operation.
func (o *operation) strings() (rows [][]string, err error) {
	defer o.Close()
	_, columns, err := o.NextSet()
	var arena record.Arena
	for more := err == nil && len(columns) > 0; more; {
		if more, err = o.advance(); more {
			values, row := make([]record.Value, len(columns)), make([]string, len(columns))
			if err := o.readRow(values, columns, &arena); err != nil {
				return nil, err
			}
			for i, value := range values {
				row[i] = string(value.AppendText(nil))
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

// Prepare only remembers the text: the protocol has no prepared statements.
func (c *session) Prepare(_ context.Context, query string) (database.Statement, error) {
	return prepared{c, query}, nil
}

type prepared struct {
	session *session
	query   string
}

func (p prepared) Exec(ctx context.Context, args ...any) (int64, error) {
	return p.session.Exec(ctx, p.query, args)
}

func (prepared) Close(context.Context) error { return nil }

func (c *session) Begin(context.Context) error    { return errors.ErrUnsupported }
func (c *session) Commit(context.Context) error   { return errors.ErrUnsupported }
func (c *session) Rollback(context.Context) error { return errors.ErrUnsupported }
