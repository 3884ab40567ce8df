package pgwal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	// quietTime is how long Next waits before it asks the server how far it has come.
	quietTime = 200 * time.Millisecond
	// statusEvery is well under the usual wal_sender_timeout.
	statusEvery = time.Second
	// slotWait allows for the server to notice that the slot's last reader has gone.
	slotWait    = 3 * time.Second
	objectInUse = "55006"

	endExpression = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"
)

type stream struct {
	*database.PostgresReplica
	log                 *Log
	wanted              changelog.Filter
	relations           map[uint32]*relation
	position, confirmed changelog.Position
	within              bool
	event               changelog.Event
	values              record.Arena

	// lock guards the connection and confirmed, which keepAlive uses too.
	lock sync.Mutex
}

// Open implements changelog.Log.
func (l *Log) Open(ctx context.Context, from changelog.Position, wanted changelog.Filter) (changelog.Stream, error) {
	if err := l.checkPublication(ctx); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(slotWait); ; time.Sleep(quietTime / 4) {
		s := &stream{log: l, wanted: wanted, relations: map[uint32]*relation{}, position: from}
		err := s.start(ctx)
		if err == nil {
			return s, nil
		}
		if dialect.Inspect(err).SQLState != objectInUse || time.Now().After(deadline) {
			return nil, err
		}
	}
}

func (s *stream) start(ctx context.Context) error {
	l := s.log
	confirmed, exists, err := l.confirmed(ctx)
	if err != nil {
		return err
	}
	end, err := s.End(ctx)
	switch s.confirmed = confirmed; {
	case err != nil:
		return err
	case !exists:
		return fmt.Errorf("the replication slot %s is missing, and with it the changes after %s", l.Slot, s.position)
	case confirmed.Compare(s.position) > 0: // The server would skip ahead without a word.
		return fmt.Errorf("the replication slot %s is at %s and has forgotten the changes after %s; it was made anew, or has another reader", l.Slot, confirmed, s.position)
	case end.Compare(s.position) < 0:
		return fmt.Errorf("the log ends at %s, before the position %s; the server was restored or replaced", end, s.position)
	}
	if s.PostgresReplica, err = l.Pool.PostgresReplica(ctx); err != nil {
		return err
	}
	err = pglogrepl.StartReplication(ctx, s.Conn(), quote(l.Slot), pglogrepl.LSN(s.position.Offset), pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names " + literal(quote(l.Publication))},
	})
	if err != nil {
		s.Close()
		return fmt.Errorf("read the replication slot %s: %w", l.Slot, err)
	}
	go s.keepAlive(context.WithoutCancel(ctx))
	return nil
}

// keepAlive stops the server from dropping a reader that is idle, or waits long for its target. It ends with the connection.
func (s *stream) keepAlive(ctx context.Context) {
	for alive := true; alive; {
		time.Sleep(statusEvery)
		s.lock.Lock()
		alive = !s.Conn().IsClosed() && s.sendStatus(ctx, false) == nil
		s.lock.Unlock()
	}
}

func (s *stream) Close() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.PostgresReplica.Close()
}

func (s *stream) End(ctx context.Context) (changelog.Position, error) {
	rows, err := s.log.Pool.Strings(ctx, "SELECT "+endExpression)
	if err != nil {
		return changelog.Position{}, err
	}
	return changelog.ParsePosition(rows[0][0])
}

func (s *stream) Position() changelog.Position { return s.position }

func (s *stream) Within() bool { return s.within }

func (s *stream) Confirm(ctx context.Context, done changelog.Position) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.confirmed.Offset = max(s.confirmed.Offset, done.Offset)
	return s.sendStatus(ctx, false)
}

func (s *stream) sendStatus(ctx context.Context, wantReply bool) error {
	return pglogrepl.SendStandbyStatusUpdate(ctx, s.Conn(), pglogrepl.StandbyStatusUpdate{
		WALWritePosition: pglogrepl.LSN(s.confirmed.Offset), ReplyRequested: wantReply,
	})
}

func (s *stream) Next(ctx context.Context) (*changelog.Event, error) {
	s.event = changelog.Event{At: s.event.At, Time: s.event.Time}
	s.values.Reset()
	if err := s.receive(ctx); err != nil {
		return nil, fmt.Errorf("read the replication slot %s after %s: %w", s.log.Slot, s.position, err)
	}
	return &s.event, nil
}

func (s *stream) receive(ctx context.Context) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	briefly, cancel := context.WithTimeout(ctx, quietTime)
	defer cancel()
	received, err := s.Conn().ReceiveMessage(briefly)
	if err != nil && briefly.Err() != nil && ctx.Err() == nil && !s.Conn().IsClosed() {
		return s.sendStatus(ctx, true)
	}
	switch message := received.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(message)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return fmt.Errorf("the server stopped sending: %w", io.ErrUnexpectedEOF)
	case *pgproto3.CopyData:
		return s.interpret(ctx, message.Data)
	}
	return err
}

func (s *stream) interpret(ctx context.Context, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if !s.within {
			s.position.Offset = max(s.position.Offset, uint64(keepalive.ServerWALEnd))
		}
		if err == nil && keepalive.ReplyRequested {
			return s.sendStatus(ctx, false)
		}
		return err
	}
	entry, err := pglogrepl.ParseXLogData(data[min(len(data), 1):])
	if err != nil {
		return err
	}
	parsed, err := pglogrepl.Parse(entry.WALData)
	switch message := parsed.(type) {
	case *pglogrepl.BeginMessage:
		s.within, s.event = true, changelog.Event{Kind: changelog.Begin, Time: message.CommitTime, At: changelog.Position{Offset: uint64(message.FinalLSN)}}
	case *pglogrepl.CommitMessage:
		s.within, s.event.Kind, s.position.Offset = false, changelog.Commit, uint64(message.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		name := changelog.Name{Schema: message.Namespace, Table: message.RelationName}
		s.relations[message.RelationID] = &relation{Table: changelog.Table{Name: name, ID: uint64(message.RelationID)}, message: message}
	case *pglogrepl.InsertMessage:
		err = s.readChange(ctx, changelog.Insert, message.RelationID, nil, false, message.Tuple)
	case *pglogrepl.UpdateMessage:
		err = s.readChange(ctx, changelog.Update, message.RelationID, message.OldTuple, message.OldTupleType == pglogrepl.UpdateMessageTupleTypeKey, message.NewTuple)
	case *pglogrepl.DeleteMessage:
		err = s.readChange(ctx, changelog.Delete, message.RelationID, message.OldTuple, message.OldTupleType == pglogrepl.DeleteMessageTupleTypeKey, nil)
	case *pglogrepl.TruncateMessage:
		for _, id := range message.RelationIDs {
			if table := s.relations[id]; table != nil && s.wanted(table.Name, s.event.At) {
				s.event.Kind, s.event.Touched = changelog.Truncate, append(s.event.Touched, table.Name)
			}
		}
	}
	return err
}

func (s *stream) readChange(ctx context.Context, kind changelog.Kind, id uint32, before *pglogrepl.TupleData, onlyKey bool, after *pglogrepl.TupleData) (err error) {
	table, known := s.relations[id]
	if !known {
		return errors.New("rows of the table " + strconv.Itoa(int(id)) + " come before its description")
	}
	if !s.wanted(table.Name, s.event.At) {
		return nil
	}
	if table.Fields == nil {
		if err := s.describe(ctx, table); err != nil {
			return err
		}
	}
	s.event.Kind, s.event.Table = kind, &table.Table
	if s.event.Before, err = table.readRow(before, onlyKey, &s.values); err != nil {
		return err
	}
	if s.event.After, err = table.readRow(after, false, &s.values); err != nil || before == nil {
		return err
	}
	for i, value := range s.event.After {
		if value.IsOmitted() {
			s.event.After[i] = s.event.Before[i]
		}
	}
	return nil
}
