package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/millrace/millrace/internal/transfer"
)

// receipt names the exact file that was read, so that no other is deleted or moved in its place. It holds no secret.
type receipt struct {
	account
	path, version string
	// destination is the directory that it moves to. Without one it is deleted.
	destination string
}

func (r *receipt) fields() []*string {
	return []*string{&r.hostname, &r.port, &r.user, &r.keyPath, &r.path, &r.version, &r.destination}
}

func (r receipt) token() string {
	var fields []string
	for _, field := range r.fields() {
		fields = append(fields, *field)
	}
	return transfer.Receipt(fields...)
}

func (r receipt) target() string { return join(r.destination, path.Base(r.path)) }

// loginAt gives the flow's present secrets, but only to the server and user that they are meant for.
func (s *server) loginAt(r receipt) (l login, err error) {
	if !s.accountVaries() {
		if l, err = s.loginFor(nil); err == nil && l.name() != r.name() {
			err = errors.New("the processor now has another server or user")
		}
		return l, err
	}
	password, passwordErr := s.password.For(nil)
	passphrase, passphraseErr := s.passphrase.For(nil)
	return login{r.account, password, passphrase}, errors.Join(passwordErr, passphraseErr)
}

// settle has finish delete or move each file of a token that is still as it was read. An outage is returned, so that
// the engine asks again; any other fault goes to report, which may return it too.
func (s *server) settle(ctx context.Context, token string, loginAt func(receipt) (login, error), finish func(*connection, receipt) error, report func(receipt, error) error) error {
	receipts, err := transfer.ParseReceipts(token, (*receipt).fields)
	for len(receipts) > 0 && err == nil {
		var reported error
		err = transfer.RunJobs(ctx, func() (*transfer.Job, error) {
			if len(receipts) == 0 {
				return nil, nil
			}
			r := receipts[0]
			receipts = receipts[1:]
			job := &transfer.Job{Keys: []string{r.path}, Finish: func(err error) {
				if err != nil {
					reported = errors.Join(reported, report(r, err))
				}
			}}
			if r.destination != "" {
				job.Keys = append(job.Keys, r.target())
			}
			job.Work = func(func() error) error { return s.settleOne(ctx, r, loginAt, finish) }
			return job, nil
		})
		err = errors.Join(err, reported)
	}
	return err
}

func (s *server) settleOne(ctx context.Context, r receipt, loginAt func(receipt) (login, error), finish func(*connection, receipt) error) error {
	l, err := loginAt(r)
	if err != nil {
		s.host.Log().Warn("a file that was read is left on the server", "file", r.uri(r.path), "error", err)
		return nil
	}
	return s.with(ctx, l, func(c *connection) error {
		info, err := c.look(r.path)
		if info == nil || versionOf(info) != r.version {
			return err
		}
		return finish(c, r)
	})
}

func remove(c *connection, r receipt) error {
	if err := c.Remove(r.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("delete %s: %w", r.path, err)
	}
	return nil
}
