package kerberos

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

func newWrapper(flags byte) *wrapper {
	key := types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{7}, 32)}
	return &wrapper{key: key, cipher: crypto.Aes256CtsHmacSha96{}, flags: flags}
}

// fromServer makes an acceptor's first token, rotated as Windows does.
func fromServer(flags byte, message []byte, rotation int) []byte {
	w, head := newWrapper(0), header(flags|fromAcceptor, 0, 0)
	_, body, _ := w.cipher.EncryptMessage(w.key.KeyValue, slices.Concat(message, head), keyusage.GSSAPI_ACCEPTOR_SEAL)
	if flags&sealed == 0 {
		sum, _ := w.cipher.GetChecksumHash(w.key.KeyValue, slices.Concat(message, head), keyusage.GSSAPI_ACCEPTOR_SEAL)
		body, head[5] = slices.Concat(message, sum), byte(len(sum))
	}
	head[7] = byte(rotation)
	cut := len(body) - rotation%len(body)
	return slices.Concat(head, body[cut:], body[:cut])
}

func TestOnlyAnUntouchedTokenInItsTurnIsUnwrapped(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		flags, message := byte(random.IntN(2)*sealed), bytes.Repeat([]byte{byte(random.Int())}, random.IntN(70))
		token, w := fromServer(flags, message, random.IntN(60)), newWrapper(flags)
		if got, err := w.Unwrap(token); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("got %x, %v, want %x", got, err, message)
		}
		if _, err := w.Unwrap(token); err == nil {
			t.Fatal("a token was taken twice")
		}
		token[headerSize+random.IntN(len(token)-headerSize)] ^= 1
		if _, err := newWrapper(flags).Unwrap(token); err == nil {
			t.Fatal("a changed token was taken")
		}
	}
	if _, err := newWrapper(sealed).Unwrap(fromServer(0, []byte("plain"), 0)); err == nil {
		t.Error("plain text was taken where encryption was agreed")
	}
}

func FuzzServerTokens(f *testing.F) {
	f.Add(fromServer(0, []byte("text"), 3))
	f.Add(fromServer(sealed, []byte("text"), 28))
	f.Add(element(0x60, []byte(kerberosOID+replyToken+"\x6f\x00")))
	f.Fuzz(func(t *testing.T, token []byte) {
		if got, err := newWrapper(0).Unwrap(token); err == nil && string(got) != "text" {
			t.Errorf("%q passed the check", got)
		}
		if s := (session{wrapper: *newWrapper(0)}); s.checkServer(token) == nil {
			t.Error("a server without the key was believed")
		}
	})
}
