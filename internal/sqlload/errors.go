package sqlload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// A RowError is the refusal of one row.
type RowError struct {
	Row int64
	// Column and Value are set if the row was refused before it was sent. Otherwise Err is the database's own.
	Column *dialect.Column
	Value  string
	Err    error
}

func (e *RowError) Error() string {
	if e.Column == nil {
		return fmt.Sprintf("row %d: %v", e.Row, e.Err)
	}
	return fmt.Sprintf("row %d: column %s (%s) cannot take %s: %v", e.Row, e.Column.Name, e.Column.Type.Name, e.Value, e.Err)
}

func (e *RowError) Unwrap() error { return e.Err }

// mergedKeyError stands in for the error by which a database refuses that, which says nothing to a user.
type mergedKeyError struct{ keys []*dialect.Column }

func (e mergedKeyError) Error() string {
	names := make([]string, len(e.keys))
	for i, key := range e.keys {
		names[i] = key.Name
	}
	return "it would overwrite a row whose key (" + strings.Join(names, ", ") +
		") or unique column differs only in case, accents or trailing spaces (see the property Similar Keys)"
}

func (mergedKeyError) Fault() dialect.Fault { return dialect.Fault{Answered: true, Data: true} }

// Explain returns an error's text with PostgreSQL's detail, which names the key or the value at fault.
func Explain(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Detail != "" {
		return err.Error() + ": " + refusal.Detail
	}
	return err.Error()
}

// IsTransient reports whether work that failed on a connection may succeed later.
func IsTransient(conn *database.Conn, err error) bool {
	fault := dialect.Inspect(err)
	// Only the connection tells a lost server from content that ends too soon.
	if fault.Lost && !conn.Broken() {
		return false
	}
	return fault.Transient || errors.Is(err, ErrTableChanged) || conn.Broken() && fault.Code == 0
}

// Within runs a statement under a time limit, unless that is 0.
func Within(ctx context.Context, limit time.Duration, run func(context.Context) error) error {
	if limit == 0 {
		return run(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := run(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the statement took longer than %s: %w", limit, context.DeadlineExceeded)
	}
	return err
}

// ErrTransactionEnded wraps a refusal that took the whole transaction with it, as a trigger can in SQLite.
var ErrTransactionEnded = errors.New("the whole transaction was rolled back")

// Attempt runs work under a savepoint, whose name must differ from those around it. A definite error undoes only that
// work and is returned as the refusal. After any other error the transaction is of no more use.
func Attempt(ctx context.Context, conn *database.Conn, name string, work func() error) (refusal, err error) {
	if conn.Driver().NoTransactions {
		if refusal = work(); refusal != nil && IsTransient(conn, refusal) {
			return nil, refusal
		}
		return refusal, nil
	}
	set, undo, release := "SAVEPOINT ", "ROLLBACK TO SAVEPOINT ", "RELEASE SAVEPOINT "
	if conn.Driver().Quirks.TransactSQL {
		set, undo, release = "SAVE TRANSACTION ", "ROLLBACK TRANSACTION ", ""
	}
	if _, err := conn.Exec(ctx, set+name); err != nil {
		return nil, err
	}
	if refusal = work(); refusal != nil {
		if IsTransient(conn, refusal) || errors.Is(refusal, ErrTransactionEnded) {
			return nil, refusal
		}
		if _, err := conn.Exec(ctx, undo+name); err != nil {
			return nil, fmt.Errorf("%w; %w", refusal, ErrTransactionEnded)
		}
	}
	if release != "" {
		_, err = conn.Exec(ctx, release+name)
	}
	return refusal, err
}
