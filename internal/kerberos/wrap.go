package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The flags of a wrap token.
const (
	fromAcceptor = 1 << iota
	sealed
	acceptorSubkey
)

const headerSize = 16

var errBadToken = errors.New("a message from the server failed Kerberos's integrity check")

// wrapper makes and reads the wrap tokens of RFC 4121. The library's own neither encrypt nor rotate.
type wrapper struct {
	key            types.EncryptionKey
	cipher         etype.EType
	flags          byte
	sent, received uint64
}

func header(flags byte, extra uint16, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, byte(extra >> 8), byte(extra), 0, 0}, sequence)
}

func (w *wrapper) Wrap(message []byte) ([]byte, error) {
	sequence := w.sent
	w.sent++
	head := header(w.flags, 0, sequence)
	covered := slices.Concat(message, head)
	if w.flags&sealed != 0 {
		_, encrypted, err := w.cipher.EncryptMessage(w.key.KeyValue, covered, keyusage.GSSAPI_INITIATOR_SEAL)
		return append(head, encrypted...), err
	}
	sum, err := w.cipher.GetChecksumHash(w.key.KeyValue, covered, keyusage.GSSAPI_INITIATOR_SEAL)
	return slices.Concat(header(w.flags, uint16(len(sum)), sequence), message, sum), err
}

func (w *wrapper) Unwrap(token []byte) ([]byte, error) {
	if len(token) <= headerSize {
		return nil, errBadToken
	}
	flags, extra, body := token[2], binary.BigEndian.Uint16(token[4:]), token[headerSize:]
	if flags&fromAcceptor == 0 || flags&sealed < w.flags&sealed {
		return nil, errBadToken
	}
	rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	// The header is rebuilt with the number that is due, so that a replayed or skipped message fails the check.
	sequence := w.received
	w.received++
	if flags&sealed != 0 {
		plain, err := decrypt(body, w.key, keyusage.GSSAPI_ACCEPTOR_SEAL)
		end := len(plain) - headerSize - int(extra)
		if err != nil || end < 0 || !bytes.HasSuffix(plain, header(flags, extra, sequence)) {
			return nil, errBadToken
		}
		return plain[:end], nil
	}
	end := len(body) - int(extra)
	if end < 0 || !w.cipher.VerifyChecksum(w.key.KeyValue, slices.Concat(body[:end], header(flags, 0, sequence)), body[end:], keyusage.GSSAPI_ACCEPTOR_SEAL) {
		return nil, errBadToken
	}
	return body[:end], nil
}

// decrypt checks the length first, which the library does not.
func decrypt(encrypted []byte, key types.EncryptionKey, usage uint32) ([]byte, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	if len(encrypted) < cipher.GetConfounderByteSize()+cipher.GetHMACBitLength()/8 {
		return nil, errBadToken
	}
	return cipher.DecryptMessage(key.KeyValue, encrypted, usage)
}
