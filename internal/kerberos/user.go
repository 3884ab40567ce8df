// Package kerberos signs in to a Kerberos realm and proves the user to services, by SASL GSSAPI or SPNEGO.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// User implements connect.KerberosUser. Set Principal and one of the other fields.
//
// Nothing runs in the background. When a service's ticket nears its end, the next use reads the files again and
// signs in anew, so a replaced keytab or ticket cache is picked up and no limit on renewals applies.
type User struct {
	// Principal is "name@REALM", or a name in the default realm.
	Principal string
	Password  string
	// Keytab and TicketCache are paths.
	Keytab, TicketCache string

	tickets sync.Map // of ticket, by service
}

type ticket struct {
	messages.Ticket
	key       types.EncryptionKey
	client    types.PrincipalName
	realm     string
	replaceAt time.Time
}

// Verify signs in, and says as whom.
func (u *User) Verify(ctx context.Context) (string, error) {
	granting, err := u.ask(ctx, "")
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Signed in as %s@%s", granting.client.PrincipalNameString(), granting.realm), nil
}

func (u *User) ticketFor(ctx context.Context, service string) (ticket, error) {
	if known, ok := u.tickets.Load(service); ok && time.Now().Before(known.(ticket).replaceAt) {
		return known.(ticket), nil
	}
	fresh, err := u.ask(ctx, service)
	if err == nil {
		u.tickets.Store(service, fresh)
	}
	return fresh, err
}

// ask leaves the library behind when ctx ends, as it takes no context. It gives up on each KDC after five seconds.
func (u *User) ask(ctx context.Context, service string) (ticket, error) {
	var (
		got  ticket
		done = make(chan error, 1)
	)
	go func() {
		defer func() {
			if recover() != nil { // the library indexes past the end of damaged files
				done <- errors.New("the keytab, the ticket cache or the KDC's reply is damaged")
			}
		}()
		var err error
		got, err = u.fetch(service)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	case err := <-done:
		// The library keeps only the text of a cause, but callers wait for a server that is down.
		if err != nil && strings.Contains(err.Error(), krberror.NetworkingError) {
			err = &net.OpError{Op: "ask", Net: "KDC", Err: err}
		}
		if err != nil {
			return ticket{}, fmt.Errorf("signing in to Kerberos as %s: %w", u.Principal, err)
		}
		return got, nil
	}
}

// fetch gets a ticket for the service or, with none named, the ticket that grants others.
func (u *User) fetch(service string) (ticket, error) {
	settings, err := config.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return ticket{}, err
	}
	name, realm, _ := strings.Cut(u.Principal, "@")
	realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm)
	if realm == "" {
		return ticket{}, errors.New("the principal has no @REALM, and krb5.conf has no default_realm")
	}
	// Active Directory does not answer the library's negotiation of FAST.
	kdc := client.NewWithPassword(name, realm, u.Password, settings, client.DisablePAFXFAST(true))
	defer kdc.Destroy()
	held, err := u.signIn(kdc)
	if err != nil || service == "" {
		return held, err
	}
	serviceName, serviceRealm := types.ParseSPNString(service)
	serviceRealm = cmp.Or(serviceRealm, settings.ResolveRealm(serviceName.NameString[len(serviceName.NameString)-1]), realm)
	if serviceRealm != realm {
		if held, err = exchange(kdc, held, realm, granter(serviceRealm)); err != nil {
			return ticket{}, err
		}
	}
	return exchange(kdc, held, serviceRealm, serviceName)
}

func granter(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

func (u *User) signIn(kdc *client.Client) (ticket, error) {
	granting := ticket{client: kdc.Credentials.CName(), realm: kdc.Credentials.Domain()}
	if u.TicketCache != "" {
		return granting, granting.readCache(strings.TrimPrefix(u.TicketCache, "FILE:"))
	}
	if u.Keytab != "" {
		content, err := os.ReadFile(u.Keytab)
		if err != nil {
			return ticket{}, err
		}
		keys := keytab.New()
		if keys.Unmarshal(content) != nil { // its error quotes the keys
			return ticket{}, fmt.Errorf("%s is not a keytab", u.Keytab)
		}
		kdc.Credentials.WithKeytab(keys)
	}
	request, err := messages.NewASReqForTGT(granting.realm, kdc.Config, granting.client)
	if err != nil {
		return ticket{}, err
	}
	reply, err := kdc.ASExchange(granting.realm, request, 0)
	if err != nil {
		if strings.Contains(err.Error(), "KDC_ERR_PREAUTH_FAILED") {
			err = errors.New("the KDC refused the password or keytab (KDC_ERR_PREAUTH_FAILED)")
		}
		return ticket{}, err
	}
	granting.Ticket, granting.key = reply.Ticket, reply.DecryptedEncPart.Key
	return granting, nil
}

func (t *ticket) readCache(path string) error {
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return fmt.Errorf("ticket cache: %w", err)
	}
	if !cache.GetClientPrincipalName().Equal(t.client) || cache.GetClientRealm() != t.realm {
		return fmt.Errorf("the ticket cache %s belongs to %s@%s", path, cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm())
	}
	entry, found := cache.GetEntry(granter(t.realm))
	if !found || time.Now().After(entry.EndTime) {
		return fmt.Errorf("the ticket cache %s holds no valid ticket; run kinit", path)
	}
	t.key = entry.Key
	return t.Unmarshal(entry.Ticket)
}

// exchange shows the realm's KDC a granting ticket, and gets one for the service.
func exchange(kdc *client.Client, held ticket, realm string, service types.PrincipalName) (ticket, error) {
	request, err := messages.NewTGSReq(held.client, realm, kdc.Config, held.Ticket, held.key, service, false)
	if err != nil {
		return ticket{}, err
	}
	_, reply, err := kdc.TGSExchange(request, realm, held.Ticket, held.key, 0)
	if err != nil {
		return ticket{}, fmt.Errorf("no ticket for %s@%s: %w", service.PrincipalNameString(), realm, err)
	}
	held.Ticket, held.key = reply.Ticket, reply.DecryptedEncPart.Key
	held.replaceAt = time.Now().Add(time.Until(reply.DecryptedEncPart.EndTime) / 2)
	return held, nil
}
