package kerberos

import (
	"bytes"
	"context"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/millrace/millrace/flowfile/connect"
)

// The object identifiers of the two mechanisms, and the kinds of token in RFC 4121, as they are sent.
const (
	kerberosOID  = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	spnegoOID    = "\x06\x06\x2b\x06\x01\x05\x05\x02"
	requestToken = "\x01\x00"
	replyToken   = "\x02\x00"
)

// session is the exchange of RFC 4752.
type session struct {
	wrapper
	accepted connect.Protection
	limit    int
	step     int
	request  []byte
	proof    types.Authenticator
	keep     func()
}

// GSSAPI implements connect.KerberosUser.
func (u *User) GSSAPI(ctx context.Context, service string, accepted connect.Protection) (connect.GSSAPISession, error) {
	held, err := u.ticketFor(ctx, service)
	if err != nil {
		return nil, err
	}
	// A ticket that the server does not take, as after its keys changed, is not shown again.
	u.tickets.Delete(service)
	s := &session{accepted: accepted, keep: func() { u.tickets.Store(service, held) }}
	s.request, s.proof, err = held.present(true)
	s.key, s.sent = held.key, uint64(s.proof.SeqNumber)
	return s, err
}

// SPNEGO implements connect.KerberosUser.
func (u *User) SPNEGO(ctx context.Context, service string) ([]byte, error) {
	held, err := u.ticketFor(ctx, service)
	if err != nil {
		return nil, err
	}
	token, _, err := held.present(false)
	if err != nil {
		return nil, err
	}
	const application, sequence, octets, field = 0x60, 0x30, 0x04, 0xa0
	offer := element(sequence, element(field, element(sequence, []byte(kerberosOID))), element(field+2, element(octets, token)))
	return element(application, []byte(spnegoOID), element(field, offer)), nil
}

// element encodes DER under a one-byte tag.
func element(tag byte, parts ...[]byte) []byte {
	encoded, _ := asn1.Marshal(slices.Concat(parts...)) // bytes always encode
	encoded[0] = tag
	return encoded
}

// present makes the token that opens a security context.
func (t ticket) present(mutual bool) ([]byte, types.Authenticator, error) {
	const wantMutual, wantReplaySequenceConfidentialityIntegrity = 0x02, 0x3c
	proof, err := types.NewAuthenticator(t.realm, t.client)
	if err != nil {
		return nil, proof, err
	}
	proof.SeqNumber &= 1<<30 - 1 // some servers read it as signed
	wishes := [24]byte{0: 16, 20: wantReplaySequenceConfidentialityIntegrity}
	if mutual {
		wishes[20] |= wantMutual
	}
	proof.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: wishes[:]}
	request, err := messages.NewAPReq(t.Ticket, t.key, proof)
	if err != nil {
		return nil, proof, err
	}
	if mutual {
		types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	}
	encoded, err := request.Marshal()
	return element(0x60, []byte(kerberosOID+requestToken), encoded), proof, err
}

func (s *session) Step(challenge []byte) (response []byte, done bool, err error) {
	switch s.step++; s.step {
	case 1:
		return s.request, false, nil
	case 2:
		if err := s.checkServer(challenge); err != nil {
			return nil, false, fmt.Errorf("the server did not prove who it is by Kerberos: %w", err)
		}
		s.keep()
		return []byte{}, false, nil
	case 3:
		response, err = s.settle(challenge)
		return response, err == nil, err
	}
	return nil, false, errors.New("the server went on after the Kerberos exchange had ended")
}

func (s *session) checkServer(token []byte) error {
	var outer asn1.RawValue
	if _, err := asn1.Unmarshal(token, &outer); err != nil {
		return err
	}
	encoded, isReply := bytes.CutPrefix(outer.Bytes, []byte(kerberosOID+replyToken))
	if !isReply {
		return errors.New("its token is not a reply")
	}
	var (
		reply messages.APRep
		part  messages.EncAPRepPart
	)
	if err := reply.Unmarshal(encoded); err != nil {
		return err
	}
	plain, err := decrypt(reply.EncPart.Cipher, s.key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return err
	}
	if err := part.Unmarshal(plain); err != nil {
		return err
	}
	if part.CTime.Unix() != s.proof.CTime.Unix() || part.Cusec != s.proof.Cusec {
		return errors.New("it answered another request")
	}
	if len(part.Subkey.KeyValue) > 0 {
		s.key, s.flags = part.Subkey, acceptorSubkey
	}
	s.received = uint64(uint32(part.SequenceNumber))
	if s.key.KeyType == etypeID.RC4_HMAC || s.key.KeyType == etypeID.DES3_CBC_SHA1_KD {
		return errors.New("the session key is RC4 or triple DES; give the service's principal an AES key")
	}
	s.cipher, err = crypto.GetEtype(s.key.KeyType)
	return err
}

// settle answers the server's offer of protections and of its largest message.
func (s *session) settle(token []byte) ([]byte, error) {
	const sizeMask, overhead = 1<<24 - 1, 128
	offer, err := s.Unwrap(token)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 {
		return nil, errors.New("the server's offer of SASL protection is malformed")
	}
	common := connect.Protection(offer[0]) & s.accepted
	chosen := connect.Confidentiality
	for chosen != 0 && common&chosen == 0 {
		chosen >>= 1
	}
	if chosen == 0 {
		return nil, fmt.Errorf("the server offers the SASL protection %v, but the client accepts only %v", names(connect.Protection(offer[0])), names(s.accepted))
	}
	answer := uint32(chosen) << 24
	if chosen != connect.AuthOnly {
		answer |= sizeMask
		if s.limit = int(binary.BigEndian.Uint32(offer)&sizeMask) - overhead; s.limit <= 0 {
			return nil, errors.New("the server's SASL buffer is too small")
		}
	}
	response, err := s.Wrap(binary.BigEndian.AppendUint32(nil, answer))
	if chosen == connect.Confidentiality {
		s.flags |= sealed
	}
	return response, err
}

func (s *session) WrapLimit() int { return s.limit }

func names(set connect.Protection) (list []string) {
	for bit, name := range []string{"auth", "auth-int", "auth-conf"} {
		if set&(1<<bit) != 0 {
			list = append(list, name)
		}
	}
	return list
}
