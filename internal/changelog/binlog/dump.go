package binlog

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
)

// The types of event.
const (
	eventQuery           = 2
	eventRotate          = 4
	eventFormat          = 15
	eventXID             = 16
	eventLoadQuery       = 18
	eventTableMap        = 19
	eventWriteV1         = 23 // followed by update and delete, as are the other writes
	eventIncident        = 26
	eventHeartbeat       = 27
	eventWriteV2         = 30
	eventGTID            = 33
	eventAnonymousGTID   = 34
	eventXAPrepare       = 38
	eventPartialUpdate   = 39
	eventPayload         = 40
	eventTaggedGTID      = 42
	eventMariaGTID       = 162
	eventCompressedQuery = 165
	eventCompressedV1    = 166
	eventCompressedV2    = 169
)

const (
	commandDump     = 0x12
	commandDumpGTID = 0x1e
	cannotReadLog   = 1236
	headerSize      = 19
	checksumSize    = 4
	// largestEvent is the most that a server sends.
	largestEvent = 1 << 30
)

type rawEvent struct {
	kind   byte
	time   time.Time
	server uint32
	body   []byte
}

// A dump is the sequence of events that a server sends, checked and uncompressed.
type dump struct {
	replica  *database.MySQLReplica
	arena    record.Arena
	checksum bool
	// The event last received starts at start, and the next one at end.
	start, end changelog.Position
	// payload is the rest of a compressed transaction, while there is one.
	payload io.Reader
	zstd    *zstd.Decoder
	inner   bytes.Buffer
}

// request asks for the events from a position or, with a set, for the transactions that are not in it.
func (d *dump) request(ctx context.Context, serverID uint32, from changelog.Position, done gtidSet) error {
	// The checksum named here is only that of the first event. Each file's format event names its own.
	setup := `SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4,
		@master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000`
	if maria, ok := done.(mariaGTIDs); ok {
		setup += ", @slave_connect_state = '" + maria.String() + "'"
	}
	if _, err := d.replica.Exec(ctx, setup, nil); err != nil {
		return err
	}
	if serverID == 0 {
		serverID = 1<<31 | rand.Uint32() // Of two readers with one id, the server drops the first.
	}
	if from.Offset < firstOffset || from.Offset > math.MaxUint32 {
		from.Offset = firstOffset
	}
	little := binary.LittleEndian
	if set, ok := done.(mysqlGTIDs); ok {
		const throughGTID, noFile = 4, 0
		packed := set.packed()
		body := little.AppendUint32(little.AppendUint32(little.AppendUint16(nil, throughGTID), serverID), noFile)
		body = little.AppendUint32(little.AppendUint64(body, firstOffset), uint32(len(packed)))
		return d.replica.Send(commandDumpGTID, append(body, packed...))
	}
	body := little.AppendUint32(little.AppendUint16(little.AppendUint32(nil, uint32(from.Offset)), 0), serverID)
	return d.replica.Send(commandDump, append(body, from.File...))
}

func (d *dump) next(ctx context.Context) (rawEvent, error) {
	if d.payload != nil {
		if event, err := d.nextInPayload(); !errors.Is(err, io.EOF) {
			return event, err
		}
		d.payload = nil
	}
	d.arena.Reset()
	packet, err := d.replica.Receive(ctx, &d.arena)
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == cannotReadLog {
		return rawEvent{}, fmt.Errorf("the server cannot send it, most often because that part was purged (see binlog_expire_logs_seconds): %w", err)
	}
	if err != nil {
		return rawEvent{}, err
	}
	if packet[0] != 0 {
		return rawEvent{}, fmt.Errorf("the server stopped sending: %w", io.ErrUnexpectedEOF)
	}
	return d.accept(packet[1:])
}

func parseHeader(data []byte) (event rawEvent, size, end uint32) {
	r := reader{rest: data}
	event = rawEvent{time: time.Unix(int64(r.little(4)), 0), kind: byte(r.little(1)), server: uint32(r.little(4))}
	return event, uint32(r.little(4)), uint32(r.little(4))
}

// accept checks an event and moves the position past it.
func (d *dump) accept(data []byte) (rawEvent, error) {
	event, _, end := parseHeader(data)
	if len(data) < headerSize+checksumSize && (d.checksum || len(data) < headerSize) {
		return event, errMalformed
	}
	event.body = data[headerSize:]
	if event.kind == eventFormat {
		d.checksum = len(event.body) > checksumSize && data[len(data)-checksumSize-1] == 1
	} else if last := len(data) - checksumSize; d.checksum {
		if crc32.ChecksumIEEE(data[:last]) != binary.LittleEndian.Uint32(data[last:]) {
			return event, errors.New("the event's checksum is wrong")
		}
		event.body = data[headerSize:last]
	}
	d.start = d.end
	switch r := (reader{rest: event.body}); {
	case event.kind == eventRotate:
		d.end.Offset = r.little(8)
		d.end.File = string(r.rest)
		return event, r.err()
	case event.kind == eventHeartbeat && string(event.body) != d.end.File, end == 0:
	case event.kind == eventHeartbeat, event.kind == eventFormat:
		d.end.Offset = max(d.end.Offset, uint64(end))
	default:
		// Adding the difference carries the offset past the 4 GB at which the header's wraps around.
		if step := end - uint32(d.end.Offset); step <= 2*largestEvent || uint64(end) > d.end.Offset {
			d.end.Offset += uint64(step)
		}
		d.start.Offset = d.end.Offset - min(uint64(len(data)), d.end.Offset)
	}
	return event, nil
}

// openPayload has next return the events of a transaction that MySQL compressed, one at a time.
func (d *dump) openPayload(body []byte) (err error) {
	const endOfFields, compressionField, zstdCompression = 0, 2, 0
	r, compressed := reader{rest: body}, false
	for field := r.count(); field != endOfFields; field = r.count() {
		if value := (reader{rest: r.counted()}); field == compressionField {
			compressed = value.count() == zstdCompression
		}
	}
	if d.payload = bytes.NewReader(r.rest); !compressed || r.short {
		return r.err()
	}
	if d.zstd == nil {
		if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	err, d.payload = d.zstd.Reset(d.payload), d.zstd
	return err
}

func (d *dump) nextInPayload() (rawEvent, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(d.payload, header[:]); err != nil {
		return rawEvent{}, err
	}
	event, size, _ := parseHeader(header[:])
	if size < headerSize || size > largestEvent || event.kind == eventPayload {
		return event, errMalformed
	}
	d.inner.Reset()
	if _, err := io.CopyN(&d.inner, d.payload, int64(size-headerSize)); err != nil {
		return event, errMalformed
	}
	event.body = d.inner.Bytes()
	return event, nil
}

// inflate expands the part of an event that MariaDB compressed.
func inflate(data []byte) ([]byte, error) {
	r := reader{rest: data}
	size := r.big(int(r.little(1) & 7))
	compressed, err := zlib.NewReader(bytes.NewReader(r.rest))
	if err != nil || size > largestEvent {
		return nil, errMalformed
	}
	plain, err := io.ReadAll(io.LimitReader(compressed, int64(size)+1))
	if err != nil || uint64(len(plain)) != size {
		return nil, errMalformed
	}
	return plain, nil
}

func (d *dump) close() {
	d.replica.Close()
	if d.zstd != nil {
		d.zstd.Close()
	}
}
