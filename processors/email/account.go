package email

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
)

// storeMessage makes a FlowFile of what copy writes, and notes the id that it returns.
type storeMessage func(copy func(out io.Writer) (id string, err error)) error

// A session is a conversation in POP3 or IMAP.
type session interface {
	greet() error
	startTLS() error
	signIn(user, password string) error
	signInWithToken(user, token string) error
	// list opens a folder and returns ids that name its waiting messages in any session. It precedes fetch and settle.
	list(folder string, changes bool) ([]string, error)
	fetch(ids []string, store storeMessage) error
	// settle passes over messages that are gone. Its changes are certain only after quit.
	settle(ids []string, markRead, remove bool) error
	quit() error

	watch(ctx context.Context) (stop func() bool)
	abort()
}

// An account says how to reach a mailbox.
type account struct {
	protocol                     string
	host, user, password, folder string
	port                         int
	usesToken                    bool
	tokens                       connect.OAuth2AccessTokenProvider
	sslContext                   connect.SSLContextProvider
	timeout                      time.Duration
	implicitTLS, startTLS        bool
	minTLS                       uint16
	javaMail                     []flowfile.Named[string]
}

func (a *account) properties() []*flowfile.Property {
	const mode, byPassword, byToken = "Authorization Mode", "password-based-authorization-mode", "oauth-based-authorization-mode"
	return []*flowfile.Property{
		flowfile.Text(&a.host, "Host Name").Alias("host").Required().Env().Doc("The mail server."),
		flowfile.Parsed(&a.port, "Port", flowfile.IntBetween(1, 65535)).Alias("port").Required().Env().Doc("The server's port."),
		flowfile.Choice(&a.usesToken, mode, flowfile.Opt(byPassword, false).Display("Use Password"), flowfile.Opt(byToken, true).Display("Use OAuth2")).
			Alias("authorization-mode").Default(byPassword).Doc("How to sign in."),
		flowfile.Service(&a.tokens, "OAuth2 Access Token Provider").Alias("oauth2-access-token-provider").Required().DependsOn(mode, byToken).
			Doc("Gives the token for XOAUTH2."),
		flowfile.Text(&a.user, "User Name").Alias("user").Required().Env().Doc("Whose mailbox to read."),
		flowfile.Text(&a.password, "Password").Alias("password").Required().Sensitive().Env().DependsOn(mode, byPassword).Doc("The user's password."),
		flowfile.Text(&a.folder, "Folder").Alias("folder").Default("INBOX").Env().Doc("The folder to read. POP3 has only INBOX."),
		flowfile.Duration(&a.timeout, "Connection Timeout").Alias("connection.timeout").Default("30 sec").Env().
			Doc("How long to wait to connect, and for each answer."),
		flowfile.Service(&a.sslContext, "SSL Context Service").
			Doc("Turns on TLS, with this service's authorities in place of the system's. It begins at once unless starttls.enable is set."),
		flowfile.Dynamic(&a.javaMail, "JavaMail property", flowfile.Text).
			Doc("After mail.pop3., mail.imap. or mail.imaps.: ssl.enable, starttls.enable, starttls.required, ssl.protocols, socketFactory.class " +
				"or socketFactory.port. Others are accepted only with a value that describes what happens anyway."),
	}
}

func (a *account) prepare(setup *flowfile.Setup) {
	for _, property := range a.javaMail {
		name, ours := strings.CutPrefix(property.Name, "mail."+a.protocol+".")
		if !ours {
			name, ours = strings.CutPrefix(property.Name, "mail."+a.protocol+"s.")
		}
		if !strings.HasPrefix(property.Name, "mail.") {
			setup.Warn(property.Name, "this is no JavaMail property, so it has no effect here or in NiFi")
		} else if ours && name == "timeout" {
			setup.Warn(property.Name, "Connection Timeout takes its place")
		} else if err := a.applyJavaMail(name, strings.TrimSpace(property.Value), ours); err != nil {
			setup.Refuse(property.Name, err)
		}
	}
	a.implicitTLS = a.implicitTLS || a.sslContext != nil && !a.startTLS
	if a.protocol == "pop3" && !strings.EqualFold(a.folder, "INBOX") {
		setup.Refuse("Folder", errors.New("POP3 has only INBOX; ConsumeIMAP reads other folders"))
	}
	if !a.implicitTLS && !a.startTLS {
		setup.Warn("", "the password and the mail travel unencrypted; set mail."+a.protocol+".ssl.enable to true")
	}
}

func (a *account) applyJavaMail(name, value string, ours bool) (err error) {
	on := strings.EqualFold(value, "true")
	switch setting := name + "=" + strings.ToLower(value); {
	case setting == "mail.debug=false", name == "mail.store.protocol" && strings.HasPrefix(value, a.protocol):
	case !ours:
		return fmt.Errorf("this property: %w", flowfile.ErrUnsupported)
	case name == "ssl.enable":
		a.implicitTLS = a.implicitTLS || on
	case name == "socketFactory.class" && value == "javax.net.ssl.SSLSocketFactory":
		a.implicitTLS = true
	case name == "socketFactory.port":
		a.port, err = flowfile.IntBetween(1, 65535)(value)
	case name == "starttls.enable", name == "starttls.required":
		a.startTLS = a.startTLS || on
	case name == "ssl.protocols" && strings.Contains(value, "TLSv1.2"):
		a.minTLS = tls.VersionTLS12
	case name == "ssl.protocols" && strings.Contains(value, "TLSv1.3"):
		a.minTLS = tls.VersionTLS13
	case name == "ssl.trust":
		return fmt.Errorf("trusting a server by its name: %w; give its certificate to an SSL Context Service", flowfile.ErrUnsupported)
	case setting == "socketFactory.fallback=false", setting == "ssl.checkserveridentity=true", setting == "peek=true",
		setting == "partialfetch=false", setting == "auth=true", setting == "auth.mechanisms=xoauth2" && a.usesToken:
	default:
		return fmt.Errorf("the value %q: %w", value, flowfile.ErrUnsupported)
	}
	return err
}

func (a *account) address() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

func (a *account) url() string {
	return (&url.URL{Scheme: a.protocol, User: url.User(a.user), Host: a.address(), Path: "/" + a.folder}).String()
}

// connect returns a session that has signed in.
func (a *account) connect(ctx context.Context) (session, error) {
	socket, err := (&net.Dialer{Timeout: a.timeout}).DialContext(ctx, "tcp", a.address())
	if err != nil {
		return nil, err
	}
	w := newWire(socket, a.timeout)
	var s session = &imap{wire: w}
	if a.protocol == "pop3" {
		s = &pop3{wire: w}
	}
	defer w.watch(ctx)()
	if err = a.greet(s, w); err == nil {
		err = a.signIn(ctx, s)
	}
	if err != nil {
		w.abort()
		return nil, err
	}
	return s, nil
}

func (a *account) greet(s session, w *wire) error {
	config := connect.TLSOf(a.sslContext)
	config.ServerName, config.MinVersion = a.host, max(config.MinVersion, a.minTLS)
	if a.implicitTLS {
		if err := w.secure(config); err != nil {
			return err
		}
	}
	if err := s.greet(); err != nil || a.implicitTLS || !a.startTLS {
		return err
	}
	if err := s.startTLS(); err != nil {
		return fmt.Errorf("start TLS: %w", err)
	}
	return w.secure(config)
}

func (a *account) signIn(ctx context.Context, s session) error {
	if !a.usesToken {
		if err := s.signIn(a.user, a.password); err != nil {
			return fmt.Errorf("sign in as %s with a password: %w", a.user, without(a.password, err))
		}
		return nil
	}
	token, err := a.tokens.AccessToken(ctx)
	if err != nil {
		return err
	}
	if err = s.signInWithToken(a.user, token); err == nil {
		return nil
	} else if _, refused := errors.AsType[refusal](err); refused {
		a.tokens.Rejected(token)
	}
	return fmt.Errorf("sign in as %s with a token: %w", a.user, without(token, without(xoauth2(a.user, token), err)))
}
