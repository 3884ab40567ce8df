// Package javastore reads Java's keystores and truststores, in the formats JKS and PKCS12.
package javastore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace/millrace/flowfile"
)

// A File is a store of either format.
type File struct{ Path, Password string }

// read returns a JKS store, or else the bytes of a PKCS12 one. Since Java 9 keytool writes PKCS12 whatever the
// file is called, so flows often name the wrong type, and Java accepts that.
func (s File) read() (*keystore.KeyStore, []byte, error) {
	const jksMagic = "\xfe\xed\xfe\xed"
	data, err := os.ReadFile(s.Path)
	if err != nil || !bytes.HasPrefix(data, []byte(jksMagic)) {
		return nil, data, err
	}
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(s.Password)); err != nil {
		return nil, nil, fmt.Errorf("the password is wrong or the file is damaged: %w", err)
	}
	return &store, nil, nil
}

// Identities returns the keys of a keystore, each with its certificates.
func (s File) Identities(keyPassword string) (identities []tls.Certificate, err error) {
	store, data, err := s.read()
	if err != nil {
		return nil, err
	}
	if store == nil {
		if keyPassword != s.Password {
			return nil, fmt.Errorf("a Key Password other than a PKCS12 file's own: %w", flowfile.ErrUnsupported)
		}
		key, leaf, rest, err := pkcs12.DecodeChain(data, s.Password)
		if err != nil {
			return nil, err
		}
		identity := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
		for _, certificate := range rest {
			identity.Certificate = append(identity.Certificate, certificate.Raw)
		}
		return []tls.Certificate{identity}, nil
	}
	for _, alias := range store.Aliases() {
		if store.IsPrivateKeyEntry(alias) {
			identity, err := jksIdentity(store, alias, keyPassword)
			if err != nil {
				return nil, fmt.Errorf("key %s: %w", alias, err)
			}
			identities = append(identities, identity)
		}
	}
	if identities == nil {
		return nil, errors.New("it holds no key")
	}
	return identities, nil
}

func jksIdentity(store *keystore.KeyStore, alias, password string) (identity tls.Certificate, err error) {
	entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return identity, fmt.Errorf("its password is wrong: %w", err)
	}
	if len(entry.CertificateChain) == 0 {
		return identity, errors.New("it has no certificate")
	}
	for _, certificate := range entry.CertificateChain {
		identity.Certificate = append(identity.Certificate, certificate.Content)
	}
	if identity.Leaf, err = x509.ParseCertificate(identity.Certificate[0]); err == nil {
		identity.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	}
	return identity, err
}

// Authorities returns the certificates of a truststore.
func (s File) Authorities() (*x509.CertPool, error) {
	store, data, err := s.read()
	if err != nil {
		return nil, err
	}
	var trusted []*x509.Certificate
	if store != nil {
		trusted, err = jksAuthorities(store)
	} else {
		trusted, err = pkcs12Authorities(data, s.Password)
	}
	if err != nil {
		return nil, err
	}
	if len(trusted) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, certificate := range trusted {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// pkcs12Authorities also takes a keystore, whose own certificate Java then trusts.
func pkcs12Authorities(data []byte, password string) ([]*x509.Certificate, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil {
		if _, leaf, rest, keyErr := pkcs12.DecodeChain(data, password); keyErr == nil {
			return append(rest, leaf), nil
		}
	}
	return trusted, err
}

func jksAuthorities(store *keystore.KeyStore) (trusted []*x509.Certificate, err error) {
	for _, alias := range store.Aliases() {
		var encoded []byte
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			encoded = entry.Certificate.Content
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			encoded = chain[0].Content
		}
		certificate, err := x509.ParseCertificate(encoded)
		if err != nil {
			return nil, fmt.Errorf("certificate %s: %w", alias, err)
		}
		trusted = append(trusted, certificate)
	}
	return trusted, nil
}
