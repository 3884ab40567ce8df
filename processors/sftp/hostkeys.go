package sftp

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/millrace/millrace/flowfile"
)

// rememberedKeys names the state, shared by all SFTP processors, that holds each server's key by address.
const rememberedKeys = "sftp host keys"

// hostKeys are the settings for telling the right server from an impostor.
type hostKeys struct {
	knownFile string
	strict    bool
}

// trust is what is known of one server. The file has the last word, so that a user can always correct the memory.
type trust struct {
	hostKeys
	host     flowfile.Host
	address  string
	inFile   ssh.HostKeyCallback
	types    []string // of the keys that would be accepted
	accepted []byte
}

func (h hostKeys) trustFor(ctx context.Context, host flowfile.Host, address string) (t *trust, err error) {
	t = &trust{hostKeys: h, host: host, address: strings.ToLower(address)}
	if home, err := os.UserHomeDir(); h.knownFile == "" && err == nil {
		t.knownFile = filepath.Join(home, ".ssh", "known_hosts")
	}
	if t.inFile, err = knownhosts.New(t.knownFile); h.knownFile == "" && errors.Is(err, fs.ErrNotExist) {
		t.inFile, err = knownhosts.New()
	}
	if err != nil {
		return nil, fmt.Errorf("read the known host keys: %w", err)
	}
	// The file tells which keys it has only when it refuses one.
	stranger, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](t.lookUp(stranger)); ok {
		for _, known := range mismatch.Want {
			t.types = append(t.types, known.Key.Type())
		}
	}
	if t.types != nil || t.strict {
		return t, nil
	}
	return t, host.Transact(ctx, func(tx flowfile.Tx) error {
		if remembered, ok := tx.SharedState(rememberedKeys).Get(t.address); ok {
			kind, _, _ := strings.Cut(remembered, " ")
			t.types = []string{kind}
		}
		return nil
	})
}

func (t *trust) lookUp(key ssh.PublicKey) error { return t.inFile(t.address, &net.TCPAddr{}, key) }

// prefer puts first the algorithms of the known keys, since a server that has several shows only one.
func (t *trust) prefer(algorithms []string) []string {
	rank := func(algorithm string) int {
		kind := strings.TrimSuffix(algorithm, "-cert-v01@openssh.com")
		if strings.HasPrefix(kind, "rsa-sha2-") {
			kind = ssh.KeyAlgoRSA
		}
		if slices.Contains(t.types, kind) {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return rank(a) - rank(b) })
}

// verify is also asked at each renewal of the session's keys, when the context of the first has ended.
func (t *trust) verify(ctx context.Context, key ssh.PublicKey) (err error) {
	if !bytes.Equal(key.Marshal(), t.accepted) {
		if err = t.judge(ctx, key); err == nil {
			t.accepted = key.Marshal()
		}
	}
	return err
}

func (t *trust) judge(ctx context.Context, key ssh.PublicKey) error {
	err := t.lookUp(key)
	if certificate, ok := key.(*ssh.Certificate); ok && err != nil && !errors.As(err, new(*knownhosts.RevokedError)) {
		key = certificate.Key
		err = t.lookUp(key)
	}
	mismatch, _ := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case err == nil:
		return nil
	case mismatch == nil:
		return refused{fmt.Errorf("the host key %s: %w", ssh.FingerprintSHA256(key), err)}
	case len(mismatch.Want) > 0:
		return t.refuse(key, fmt.Sprintf("is not the one on line %d of %s", mismatch.Want[0].Line, t.knownFile))
	case t.strict:
		return t.refuse(key, "is not known, and Strict Host Key Checking is true")
	}
	return t.remember(ctx, key)
}

// remember returns once the key is durable, and so before any secret is sent.
func (t *trust) remember(ctx context.Context, key ssh.PublicKey) error {
	shown, first := key.Type()+" "+ssh.FingerprintSHA256(key), ""
	err := t.host.Transact(ctx, func(tx flowfile.Tx) error {
		state := tx.SharedState(rememberedKeys)
		if first, _ = state.Get(t.address); first == "" {
			state.Set(t.address, shown)
			tx.Log().Info("remembering the host key of a new server", "server", t.address, "key", shown)
		}
		return nil
	})
	if err == nil && first != "" && first != shown {
		return t.refuse(key, "has changed from "+first)
	}
	return err
}

func (t *trust) refuse(key ssh.PublicKey, why string) error {
	return refused{fmt.Errorf("the host key %s %s; if the server's owner confirms it, put this line in the Host Key File or in ~/.ssh/known_hosts: %s",
		ssh.FingerprintSHA256(key), why, knownhosts.Line([]string{t.address}, key))}
}
