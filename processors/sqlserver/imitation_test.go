package sqlserver

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"
)

var le = binary.LittleEndian

// Packet types of the protocol TDS.
const (
	packetBatch    = 1
	packetRPC      = 3
	packetReply    = 4
	packetBulk     = 7
	packetLogin    = 16
	packetPrelogin = 18
)

// An imitation speaks enough of TDS for the real client, and runs no SQL. It gives answers that tests choose.
type imitation struct {
	address string
	// secure makes it speak TDS 8, which begins with TLS.
	secure *tls.Config
	// answer gives the tokens for a statement, or nil for a plain success. It gets a bulk copy as "COPY" and hex.
	answer func(statement string) []byte

	lock sync.Mutex
	seen []string
}

var hangUp = []byte("hang up")

func imitate(t *testing.T, secure *tls.Config, answer func(statement string) []byte) *imitation {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	m := &imitation{address: listener.Addr().String(), secure: secure, answer: answer}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go m.serve(conn)
		}
	}()
	return m
}

func (m *imitation) statements() []string {
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.Clone(m.seen)
}

func (m *imitation) serve(conn net.Conn) {
	defer conn.Close()
	if m.secure != nil {
		conn = tls.Server(conn, m.secure)
	}
	for {
		kind, message, err := readMessage(conn)
		if err != nil {
			return
		}
		reply := m.reply(kind, message)
		if bytes.Equal(reply, hangUp) {
			return
		}
		for len(reply) > 0 {
			size, last := min(len(reply), 4000), byte(0)
			if size == len(reply) {
				last = 1
			}
			header := binary.BigEndian.AppendUint16([]byte{packetReply, last}, uint16(8+size))
			if _, err := conn.Write(slices.Concat(header, make([]byte, 4), reply[:size])); err != nil {
				return
			}
			reply = reply[size:]
		}
	}
}

func readMessage(r io.Reader) (kind byte, message []byte, err error) {
	for header := make([]byte, 8); header[1]&1 == 0; kind = header[0] {
		if _, err := io.ReadFull(r, header); err != nil {
			return 0, nil, err
		}
		body := make([]byte, binary.BigEndian.Uint16(header[2:])-8)
		if _, err := io.ReadFull(r, body); err != nil {
			return 0, nil, err
		}
		message = append(message, body...)
	}
	return kind, message, nil
}

func (m *imitation) reply(kind byte, message []byte) []byte {
	var statement string
	switch kind {
	case packetPrelogin:
		const encryptionOption, notSupported = 1, 2
		return []byte{encryptionOption, 0, 6, 0, 1, 0xff, notSupported}
	case packetLogin:
		at, length := le.Uint16(message[44:]), le.Uint16(message[46:])
		password := slices.Clone(message[at : at+2*length])
		for i, b := range password {
			password[i] = (b^0xa5)<<4 | (b^0xa5)>>4
		}
		if fromWide(password) != "mill;secret" {
			return refusal(18456, "Login failed for user 'mill'.")
		}
		return slices.Concat([]byte{0xad, 10, 0, 1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0}, done(0, 0))
	case packetBatch:
		statement = fromWide(message[le.Uint32(message):])
	case packetRPC:
		statement = readCall(message[le.Uint32(message)+6:])
	case packetBulk:
		statement = fmt.Sprintf("COPY %x", message)
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	m.seen = append(m.seen, statement)
	if reply := m.answer(statement); reply != nil {
		return reply
	}
	return done(0, 1)
}

// readCall spells a call of sp_executesql as its statement, and then each value after " <- ".
func readCall(data []byte) string {
	in := bytes.NewBuffer(data)
	var values []string
	for in.Len() > 0 {
		in.Next(2*int(in.Next(1)[0]) + 1) // the name and the flags
		if kind := in.Next(1)[0]; kind == 0x1f {
			values = append(values, "NULL")
			continue
		} else if kind != 0xe7 {
			in.Next(1)
			values = append(values, fmt.Sprintf("0x%x", in.Next(int(in.Next(1)[0]))))
			continue
		}
		var text []byte
		if chunked := le.Uint16(in.Next(7)) == 0xffff; !chunked {
			if size := le.Uint16(in.Next(2)); size != 0xffff {
				text = in.Next(int(size))
			}
		} else if le.Uint64(in.Next(8)) != 1<<64-1 {
			for size := le.Uint32(in.Next(4)); size > 0; size = le.Uint32(in.Next(4)) {
				text = append(text, in.Next(int(size))...)
			}
		}
		values = append(values, fromWide(text))
	}
	return strings.Join(strings.Fields(strings.Join(slices.Delete(values, 1, 2), " <- ")), " ")
}

func fromWide(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = le.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func wide(text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = le.AppendUint16(data, unit)
	}
	return data
}

func sized(data []byte) []byte { return append(le.AppendUint16(nil, uint16(len(data))), data...) }

func done(status uint16, rows uint64) []byte {
	const counted = 0x10
	return le.AppendUint64(le.AppendUint16(le.AppendUint16([]byte{0xfd}, status|counted), 0), rows)
}

func refusal(number uint32, message string) []byte {
	body := slices.Concat(le.AppendUint32(nil, number), []byte{1, 16}, le.AppendUint16(nil, uint16(len(message))), wide(message), make([]byte, 6))
	return slices.Concat([]byte{0xaa}, sized(body), done(2, 0))
}

// A wireColumn is a name, the bytes of a type and those of one value.
type wireColumn struct{ name, info, value string }

const (
	latin1   = "\x09\x04\xd0\x00\x34"
	nvarchar = "\xe7\x40\x1f" + latin1
)

func describe(columns []wireColumn) []byte {
	out := le.AppendUint16([]byte{0x81}, uint16(len(columns)))
	for _, c := range columns {
		out = slices.Concat(out, []byte{0, 0, 0, 0, 9, 0}, []byte(c.info), []byte{byte(len(c.name))}, wide(c.name))
	}
	return out
}

func rowOf(columns []wireColumn) []byte {
	out := []byte{0xd1}
	for _, c := range columns {
		out = append(out, c.value...)
	}
	return out
}

// texts is a result whose rows are given with | between their values.
func texts(rows ...string) []byte {
	var out []byte
	for _, row := range rows {
		var columns []wireColumn
		for i, value := range strings.Split(row, "|") {
			columns = append(columns, wireColumn{fmt.Sprint("c", i), nvarchar, string(sized(wide(value)))})
		}
		if out == nil {
			out = describe(columns)
		}
		out = append(out, rowOf(columns)...)
	}
	return append(out, done(0, uint64(len(rows)))...)
}
