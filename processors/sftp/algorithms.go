package sftp

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/millrace/millrace/flowfile"
)

// algorithms narrow or widen what SSH negotiates. An empty list leaves the client's defaults.
type algorithms struct {
	negotiation string
	config      ssh.Config
	keyTypes    []string
}

func (a *algorithms) properties() []*flowfile.Property {
	list := func(field *[]string, key, what string, of func(ssh.Algorithms) []string) *flowfile.Property {
		return flowfile.Parsed(field, key, func(text string) ([]string, error) {
			return parseAlgorithms(text, append(of(ssh.SupportedAlgorithms()), of(ssh.InsecureAlgorithms())...))
		}).Env().Doc("The " + what + " to offer, separated by commas. Those that the client lacks are passed over.")
	}
	return []*flowfile.Property{
		flowfile.OneOf(&a.negotiation, "Algorithm Negotiation", "DEFAULT", "CUSTOM").Doc("DEFAULT sets the four lists of algorithms aside."),
		list(&a.config.Ciphers, "Ciphers Allowed", "ciphers", func(all ssh.Algorithms) []string { return all.Ciphers }),
		list(&a.keyTypes, "Key Algorithms Allowed", "kinds of host key", func(all ssh.Algorithms) []string { return all.HostKeys }),
		list(&a.config.KeyExchanges, "Key Exchange Algorithms Allowed", "key exchanges", func(all ssh.Algorithms) []string {
			return append(all.KeyExchanges, "curve25519-sha256@libssh.org")
		}),
		list(&a.config.MACs, "Message Authentication Codes Allowed", "MACs", func(all ssh.Algorithms) []string { return all.MACs }),
	}
}

func parseAlgorithms(text string, known []string) (names []string, err error) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); slices.Contains(known, name) {
			names = append(names, name)
		}
	}
	if names == nil && strings.TrimSpace(text) != "" {
		return nil, fmt.Errorf("it names none of %s", strings.Join(known, ", "))
	}
	return names, nil
}

func (a *algorithms) prepare() {
	if a.negotiation == "DEFAULT" {
		a.config, a.keyTypes = ssh.Config{}, nil
	}
	if a.keyTypes == nil {
		// Some old servers sign with nothing better than SHA-1, so that comes last.
		a.keyTypes = append(ssh.SupportedAlgorithms().HostKeys, ssh.KeyAlgoRSA)
	}
}
