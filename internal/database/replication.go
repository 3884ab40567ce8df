package database

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/flowfile/record"
)

// Strings runs one small query on a connection of the pool.
func (p *Pool) Strings(ctx context.Context, query string, args ...any) ([][]string, error) {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	return conn.Strings(ctx, query, args...)
}

// A MySQLReplica is a connection outside the pool, on which a caller may send commands of its own.
type MySQLReplica struct {
	Session
	wire *mysqlWire
}

// MySQLReplica connects. The pool's kind must be MySQL.
func (p *Pool) MySQLReplica(ctx context.Context) (*MySQLReplica, error) {
	c, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	session := c.session.(*mysqlSession)
	wire, err := newMySQLWire(session.conn, session.settings.socketTimeout)
	if err != nil {
		session.Close()
		return nil, err
	}
	return &MySQLReplica{session, wire}, nil
}

// Send starts a command. The Session's methods but Close are of no use afterwards.
func (r *MySQLReplica) Send(command byte, body []byte) error { return r.wire.send(command, body) }

// Receive returns the next packet, which is never empty. The connection does not survive the end of ctx.
func (r *MySQLReplica) Receive(ctx context.Context, arena *record.Arena) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = r.wire.socket.SetDeadline(time.Unix(1, 0)) }) // It may be closed already.
	packet, err := r.wire.receive(arena)
	if !stop() {
		return nil, ctx.Err()
	}
	return packet, err
}

// A PostgresReplica is a connection outside the pool that takes the commands of logical replication.
type PostgresReplica struct{ session *postgresSession }

// PostgresReplica connects. The pool's kind must be PostgreSQL.
func (p *Pool) PostgresReplica(ctx context.Context) (*PostgresReplica, error) {
	session, err := p.endpoint.dialReplication(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect for replication to %s: %w", p.Target(), dialError{err})
	}
	return &PostgresReplica{session.(*postgresSession)}, nil
}

// Conn is the driver's connection.
func (r *PostgresReplica) Conn() *pgconn.PgConn { return r.session.conn }

// Close ends the connection.
func (r *PostgresReplica) Close() { r.session.Close() }

// Column reads the values of a type as a typed and stable query would. It also gives the type of their field.
func (r *PostgresReplica) Column(name string, oid uint32, modifier int) (Column, record.Type) {
	column := (&postgresCursor{moneyScale: r.session.moneyScale}).column(name, oid, modifier)
	column.prepare(Reading{Typed: true, Stable: true})
	return column, column.fieldType()
}
