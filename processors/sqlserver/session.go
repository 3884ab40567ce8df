package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// trustedFor is how long after its last answer a connection is lent without a test.
const trustedFor = time.Second

type session struct {
	conn    *mssql.Conn
	lastUse time.Time
	broken  bool
	// stuck is set once the client may be holding an answer that nobody will read, behind which it would wait for ever.
	stuck bool
	// isolated is set while a level that was chosen for one transaction is in force.
	isolated bool
}

// dialer closes the sockets of a login that is abandoned. The client would wait for a silent server for ever.
type dialer struct{ abandoned context.Context }

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := database.Dialer{}.DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(d.abandoned, func() { _ = socket.Close() })
	}
	return socket, err
}

func (s *settings) dial(ctx context.Context) (database.Session, error) {
	config := s.config
	if s.trustStore.Path != "" && config.TLSConfig != nil {
		roots, err := s.trustStore.Authorities()
		if err != nil {
			return nil, fmt.Errorf("trustStore: %w", err)
		}
		config.TLSConfig = config.TLSConfig.Clone()
		config.TLSConfig.RootCAs = roots
	}
	if s.loginTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.loginTimeout)
		defer cancel()
	}
	abandoned, abandon := context.WithCancel(context.Background())
	inTime := context.AfterFunc(ctx, abandon)
	connector := mssql.NewConnectorConfig(config)
	connector.Dialer = dialer{abandoned}
	conn, err := connector.Connect(ctx)
	if !inTime() {
		return nil, fmt.Errorf("the server did not finish the login: %w", ctx.Err())
	} else if err != nil {
		abandon()
		return nil, classified(err)
	}
	opened := &session{conn: conn.(*mssql.Conn)}
	// Otherwise a server's defaults could cut long values in silence, as they are written or read.
	if err := opened.run(ctx, "SET ANSI_WARNINGS ON; SET TEXTSIZE 2147483647; SET LOCK_TIMEOUT "+s.lockTimeout); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

// outcome notes what an error means for the connection. Only after the server's own refusal is its state known.
func (s *session) outcome(err error) error {
	if s.lastUse = time.Now(); err == nil {
		return nil
	}
	err = classified(err)
	if refusal, ok := errors.AsType[*serverError](err); !ok || !refusal.Fault().Answered {
		s.broken = true
	}
	return err
}

// bind turns each ? into a numbered parameter. A statement that is typed says of which type each null is.
func (s *session) bind(ctx context.Context, query string, args []any, typed bool) (*mssql.Stmt, []driver.NamedValue, error) {
	if s.stuck {
		return nil, nil, driver.ErrBadConn
	}
	calls := !typed && len(args) > 0 && slices.ContainsFunc(dialect.Verbs(transactSQL{}, query), func(verb string) bool { return verb == "EXEC" || verb == "EXECUTE" })
	values := make([]driver.NamedValue, len(args))
	query, err := syntax.Fill(query, args, func(i int, arg any) (marker string, err error) {
		values[i].Ordinal = i + 1
		name := "@p" + strconv.Itoa(i+1)
		switch values[i].Value, marker, err = parameter(arg, name); {
		case arg == nil && !typed:
			marker = "NULL" // The client declares it as text, which a binary column refuses.
		case calls:
			marker = name // A procedure takes no expression, and gives the value its own type.
		}
		return marker, err
	})
	if err != nil {
		return nil, nil, err
	}
	statement, err := s.conn.PrepareContext(ctx, query) // It sends nothing.
	if err != nil {
		return nil, nil, s.outcome(err)
	}
	return statement.(*mssql.Stmt), values, nil
}

// parameter gives an argument as the client takes it, and what stands for it in the statement.
func parameter(arg any, name string) (driver.Value, string, error) {
	switch v := arg.(type) {
	case nil, bool, int, int16, int32, int64, float32, float64, string, time.Time:
		return arg, name, nil
	case []byte:
		if v == nil {
			v = []byte{} // The client takes a nil slice for NULL.
		}
		return v, name, nil
	case uint64:
		if v <= math.MaxInt64 {
			return int64(v), name, nil
		}
		return parameter(database.Numeric(strconv.FormatUint(v, 10)), name)
	case database.Numeric:
		// As bare text it would be rounded to the type of what it is compared with.
		_, fraction, _ := strings.Cut(string(v), ".")
		return string(v), fmt.Sprintf("CAST(%s AS decimal(38, %d))", name, len(fraction)), nil
	}
	return nil, "", fmt.Errorf("a %T cannot be sent", arg)
}

func (s *session) Exec(ctx context.Context, query string, args []any) (int64, error) {
	return s.exec(ctx, query, args, false)
}

func (s *session) exec(ctx context.Context, query string, args []any, typed bool) (int64, error) {
	statement, values, err := s.bind(ctx, query, args, typed)
	if err != nil {
		return 0, err
	}
	s.isolated = s.isolated || strings.HasPrefix(query, "SET TRANSACTION ISOLATION LEVEL")
	result, err := statement.ExecContext(ctx, values)
	if err = s.outcome(err); err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *session) query(ctx context.Context, query string, args []any) (*mssql.Rows, error) {
	statement, values, err := s.bind(ctx, query, args, false)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, values)
	if err = s.outcome(err); err != nil {
		// A batch goes on after an error, and the client leaves the rest unread. With parameters, errors come last.
		s.stuck = len(args) == 0
		return nil, err
	}
	return rows.(*mssql.Rows), nil
}

// Strings returns the rows of every result.
func (s *session) Strings(ctx context.Context, query string, args []any) (result [][]string, err error) {
	rows, err := s.query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for {
		values := make([]driver.Value, len(rows.Columns()))
		if err := rows.Next(values); isEnd(err) && rows.NextResultSet() != nil {
			return result, nil
		} else if isEnd(err) {
			continue
		} else if err != nil {
			return nil, s.outcome(err)
		}
		row := make([]string, len(values))
		for i, value := range values {
			if bytes, ok := value.([]byte); ok {
				row[i] = string(bytes)
			} else if value != nil {
				row[i] = fmt.Sprint(value)
			}
		}
		result = append(result, row)
	}
}

// isEnd tells the end of a result from an error that wraps the end of the connection.
func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // See above.

type statement struct {
	session *session
	query   string
}

// Prepare does nothing, since the server keeps the plan of a statement with parameters by its text.
func (s *session) Prepare(_ context.Context, query string) (database.Statement, error) {
	return statement{s, query}, nil
}

func (s statement) Exec(ctx context.Context, args ...any) (int64, error) {
	return s.session.exec(ctx, s.query, args, true)
}

func (statement) Close(context.Context) error { return nil }

func (s *session) run(ctx context.Context, query string) error {
	_, err := s.Exec(ctx, query, nil)
	return err
}

func (s *session) Begin(ctx context.Context) error  { return s.run(ctx, "BEGIN TRANSACTION") }
func (s *session) Commit(ctx context.Context) error { return s.end(ctx, "COMMIT TRANSACTION") }

// Rollback allows for the many errors after which the server has rolled back by itself.
func (s *session) Rollback(ctx context.Context) error {
	return s.end(ctx, "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")
}

func (s *session) end(ctx context.Context, query string) error {
	if s.isolated {
		query, s.isolated = query+"; SET TRANSACTION ISOLATION LEVEL READ COMMITTED", false
	}
	return s.run(ctx, query)
}

func (*session) Location() *time.Location { return time.UTC }
func (s *session) Broken() bool           { return s.broken || s.stuck || !s.conn.IsValid() }

func (s *session) Alive(ctx context.Context) bool {
	return time.Since(s.lastUse) < trustedFor || s.outcome(s.conn.Ping(ctx)) == nil
}

func (s *session) Close() {
	_ = s.conn.Close() // Nothing is pending on a session that is being dropped.
}
