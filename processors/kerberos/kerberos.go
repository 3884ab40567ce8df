// Package kerberos holds the services that sign in to Kerberos for other components. Each is a connect.KerberosUser.
package kerberos

import (
	"context"
	"os"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/kerberos"
)

const keytabKey, cacheKey = "Kerberos Keytab", "Kerberos Ticket Cache File"

// Components returns the family's services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{KerberosKeytabUserService, KerberosPasswordUserService, KerberosTicketCacheUserService}
}

// KerberosKeytabUserService signs in with a keytab. NiFi 1's KeytabCredentialsService has the same properties.
var KerberosKeytabUserService = define("KerberosKeytabUserService", "a keytab", func(u *kerberos.User) *flowfile.Property {
	return flowfile.Text(&u.Keytab, keytabKey).Env().Doc("The path of a keytab that holds the principal's keys. It is read at each sign-in.")
}, "org.apache.nifi.kerberos.KeytabCredentialsService")

// KerberosPasswordUserService signs in with a password.
var KerberosPasswordUserService = define("KerberosPasswordUserService", "a password", func(u *kerberos.User) *flowfile.Property {
	return flowfile.Text(&u.Password, "Kerberos Password").Sensitive().Doc("The principal's password.")
})

// KerberosTicketCacheUserService uses the ticket that kinit left in a file.
var KerberosTicketCacheUserService = define("KerberosTicketCacheUserService", "a ticket cache", func(u *kerberos.User) *flowfile.Property {
	return flowfile.Text(&u.TicketCache, cacheKey).Env().Doc("The path of a cache that kinit keeps fresh. It is read whenever a ticket is needed.")
})

func define(name, means string, credential func(*kerberos.User) *flowfile.Property, aliases ...string) *flowfile.Component {
	return flowfile.DefineService(flowfile.ServiceSpec[kerberos.User]{
		Type:    "org.apache.nifi.kerberos." + name,
		Aliases: aliases,
		Doc:     "Signs in to Kerberos with " + means + ", for other components. New tickets are fetched before the old ones end.",
		Tags:    []string{"kerberos", "authentication", "credentials"},
		Differences: []string{
			"The realm's settings come from the file that KRB5_CONFIG names, or /etc/krb5.conf, and not from nifi.properties. Its include lines are not followed.",
		},
		Properties: func(u *kerberos.User) []*flowfile.Property {
			return []*flowfile.Property{
				flowfile.Text(&u.Principal, "Kerberos Principal").Required().Env().Doc("Who to sign in as, such as etl@EXAMPLE.COM. Without a realm, the default one applies."),
				credential(u).Required(),
			}
		},
		Prepare: warnOfMissingFile,
		Verify:  func(ctx context.Context, u *kerberos.User) (string, error) { return u.Verify(ctx) },
	})
}

func warnOfMissingFile(u *kerberos.User, setup *flowfile.Setup) error {
	for key, path := range map[string]string{keytabKey: u.Keytab, cacheKey: strings.TrimPrefix(u.TicketCache, "FILE:")} {
		if _, err := os.Stat(path); path != "" && err != nil {
			setup.Warn(key, err.Error())
		}
	}
	return nil
}
