package sqlload

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

// A Ledger is a small table in the target with a row for each writer. A writer stamps its row with a new token inside
// each transaction, so the token is there afterwards exactly if that transaction committed.
type Ledger struct {
	dialect dialect.Dialect
	table   *dialect.Table
}

// A Stamp is all that is needed to find out later whether a transaction committed.
type Stamp struct {
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table"`
	Writer string `json:"writer"`
	Token  string `json:"token"`
}

const ledgerColumns = " (writer CHAR(32) NOT NULL PRIMARY KEY, token CHAR(26) NOT NULL)"

// resolveWait bounds the wait for a transaction whose connection the server has not yet found dead.
const resolveWait = 30 * time.Second

// OpenLedger finds the ledger or creates it, and tries it out. The connection must not be in a transaction.
func OpenLedger(ctx context.Context, conn *database.Conn, name dialect.TableName) (*Ledger, error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return nil, err
	}
	table, err := d.Describe(ctx, conn, name)
	if _, missing := errors.AsType[*dialect.NotFoundError](err); missing {
		_, refusal := conn.Exec(ctx, "CREATE TABLE "+dialect.QuoteName(d, name)+ledgerColumns)
		// Of two writers that create it at once, one is refused and finds it all the same.
		if table, err = d.Describe(ctx, conn, name); err != nil && refusal != nil {
			err = refusal
		}
	}
	if err != nil {
		return nil, err
	}
	if !table.Transactional {
		return nil, fmt.Errorf("table %s has no transactions", table.Name)
	}
	ledger := &Ledger{d, table}
	_, err = Committed(ctx, conn, ledger.newStamp(rand.Text()))
	return ledger, err
}

func (l *Ledger) newStamp(writer string) Stamp {
	digest := sha256.Sum256([]byte(writer))
	return Stamp{Schema: l.table.Schema, Table: l.table.Name, Writer: hex.EncodeToString(digest[:16]), Token: rand.Text()}
}

// Stamp marks the open transaction as a writer's latest. The writer's row stays locked until the transaction ends.
func (l *Ledger) Stamp(ctx context.Context, conn *database.Conn, writer string) (Stamp, error) {
	stamp := l.newStamp(writer)
	_, err := conn.Exec(ctx, stamp.sql(l.dialect, dialect.Upsert), stamp.Token, stamp.Writer)
	return stamp, err
}

func (s Stamp) table() *dialect.Table { return &dialect.Table{Schema: s.Schema, Name: s.Table} }

func (s Stamp) sql(d dialect.Dialect, operation dialect.Operation) string {
	return d.SQL(dialect.Statement{
		Operation: operation, Table: s.table(),
		Values: []*dialect.Column{{Name: "token"}}, Keys: []*dialect.Column{{Name: "writer"}},
	}, 1)
}

// Committed reports whether the stamped transaction committed. If that one is still open or committing, it waits for its end.
func Committed(ctx context.Context, conn *database.Conn, stamp Stamp) (committed bool, err error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return false, err
	}
	err = Within(ctx, resolveWait, func(ctx context.Context) error {
		if err := conn.Begin(ctx); err != nil {
			return err
		}
		// Unlike a locking read, an insert also waits for a row that is not committed yet.
		_, err := conn.Exec(ctx, stamp.sql(d, dialect.InsertIgnore), "", stamp.Writer)
		if err == nil {
			writer := "?"
			if conn.Driver().Quirks.TransactSQL {
				writer = "CAST(? AS char(32))" // Unicode text would have it scan, and wait for the row of every other writer.
			}
			var rows [][]string
			rows, err = conn.Strings(ctx, "SELECT token FROM "+dialect.QuoteTable(d, stamp.table())+" WHERE writer = "+writer, stamp.Writer)
			committed = len(rows) == 1 && rows[0][0] == stamp.Token
		}
		if rollback := conn.Rollback(ctx); err == nil {
			return rollback
		}
		return err
	})
	return committed, err
}
