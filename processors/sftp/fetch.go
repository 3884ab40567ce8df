package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

var commsFailure = flowfile.Relationship{Name: "comms.failure", Fails: true, Description: "The file could not be read for another reason."}

type fetchFile struct {
	server
	path, destination               flowfile.Value[string]
	completion                      string
	createDirectory, blind, replace bool
	notFoundLevel                   slog.Level

	// logins holds, by account, the secrets that came from attributes. They are never stored with a receipt.
	logins sync.Map
}

// FetchSFTP reads the remote file that a FlowFile names.
var FetchSFTP = flowfile.Define(flowfile.Spec[fetchFile]{
	Type: typePrefix + "FetchSFTP",
	Doc:  "Replaces a FlowFile's content with that of a file on an SFTP server, which it can then move or delete.",
	Tags: []string{"sftp", "file", "remote", "fetch", "ingest"},
	Differences: differences(staysQueued,
		"The file is moved or deleted only after its content is durable, even across a crash, and only if its size and time are unchanged.",
		"A file that is to be moved or deleted goes to comms.failure if it changes while it is being read.",
	),
	Writes: map[string]string{
		flowfile.Filename: "The last part of the Remote File.", flowfile.Path: "The part before that, if any.",
		"sftp.remote.host": "The server.", "sftp.remote.port": "Its port.", "sftp.remote.filename": "The Remote File.",
		"fetch.failure.reason": "The relationship that a failure took.",
	},
	Properties: func(c *fetchFile) []*flowfile.Property {
		return append(c.properties(),
			flowfile.Expression(&c.path, "Remote File").Required().Doc("The path of the file. After ListSFTP it is `${path}/${filename}`."),
			transfer.Completion(&c.completion),
			flowfile.Expression(&c.destination, "Move Destination Directory").Required().DependsOn("Completion Strategy", transfer.CompletionMove).Doc("Where the file is moved to."),
			flowfile.Choice(&c.replace, "Move Conflict Resolution", flowfile.Opt("FAIL", false).Display("Fail"), flowfile.Opt("REPLACE", true).Display("Replace")).
				Default("FAIL").Doc("What to do when the destination has a file of that name. Fail leaves the fetched file in place, with a warning."),
			flowfile.Bool(&c.createDirectory, "Create Directory").Default("false").Doc("Create the destination if it does not exist."),
			blindProperty(&c.blind),
			transfer.LogLevel(&c.notFoundLevel, "Log Level When File Not Found").Alias("fetchfiletransfer-notfound-loglevel").Doc("The level at which a missing file is logged."),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The file was read."), transfer.NotFound, transfer.PermissionDenied, commsFailure},
	Outside:       true,
	Prepare:       func(c *fetchFile, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start:         func(_ context.Context, c *fetchFile, host flowfile.Host) error { return c.start(host) },
	Stop:          func(c *fetchFile) { c.stop() },
	Batch:         fetch,
	// A fault only warns, since the FlowFile has gone on and other files are waiting.
	Acknowledge: func(ctx context.Context, c *fetchFile, token string) error {
		return c.settle(ctx, token, c.recall, c.complete, func(r receipt, err error) error {
			c.host.Log().Warn("a file was fetched but could not be moved or deleted", "file", r.uri(r.path), "error", err)
			return nil
		})
	},
})

func blindProperty(field *bool) *flowfile.Property {
	return flowfile.Bool(field, "Disable Directory Listing").Default("false").Doc("Create directories without first looking for them, for servers that forbid it.")
}

func fetch(ctx context.Context, c *fetchFile, tx flowfile.Tx) error {
	var receipts strings.Builder
	refuse := func(f flowfile.File, err error) { c.refuse(ctx, tx, f, err) }
	inputs := c.inputs(refuse, func(f flowfile.File, l login) (*transfer.Job, error) {
		r, err := c.plan(f, l)
		if err != nil {
			return nil, err
		}
		content, completes := f.Writer(), c.completion != transfer.CompletionNone
		var info fs.FileInfo
		return &transfer.Job{
			Work: func(func() error) error {
				return c.with(ctx, l, func(conn *connection) (err error) {
					info, err = conn.read(r.path, content, completes)
					return err
				})
			},
			Finish: func(err error) {
				if describeFetch(f, r); err == nil {
					err = content.Close()
				}
				if err != nil {
					refuse(f, err)
					return
				}
				if r.version = versionOf(info); completes {
					receipts.WriteString(r.token())
				}
				if completes && c.secretsVary() {
					c.logins.Store(l.account, l)
				}
				tx.Report(f, flowfile.Fetched, l.uri(r.path))
				tx.Send(f, flowfile.Success.Route())
			},
		}, nil
	})
	inputs.Seal = func() {
		if receipts.Len() > 0 {
			tx.Acknowledge(receipts.String())
		}
	}
	return inputs.Run(ctx, tx)
}

func (c *fetchFile) plan(f flowfile.File, l login) (r receipt, err error) {
	r.account = l.account
	if r.path, err = c.path.For(f); err != nil {
		return r, err
	} else if r.path == "" || strings.Contains(r.path, "\x00") {
		return r, fmt.Errorf("the Remote File %q is not a path", r.path)
	}
	if c.completion == transfer.CompletionMove {
		if r.destination, err = directoryFor(&c.destination, f); err == nil && r.destination == "" {
			err = errors.New("it is empty")
		}
		if err != nil {
			return r, fmt.Errorf("work out the Move Destination Directory: %w", err)
		}
	}
	return r, nil
}

func describeFetch(f flowfile.File, r receipt) {
	f.Set("sftp.remote.host", r.hostname)
	f.Set("sftp.remote.port", r.port)
	f.Set("sftp.remote.filename", r.path)
	slash := strings.LastIndexByte(r.path, '/')
	if f.Set(flowfile.Filename, r.path[slash+1:]); slash >= 0 {
		f.Set(flowfile.Path, r.path[:slash])
	}
}

func (c *fetchFile) refuse(ctx context.Context, tx flowfile.Tx, f flowfile.File, err error) {
	way := commsFailure
	switch {
	case errors.As(err, new(refused)):
	case errors.Is(err, fs.ErrNotExist):
		way = transfer.NotFound
		tx.Log().Log(ctx, c.notFoundLevel, "the file to fetch does not exist", "error", err)
	case errors.Is(err, fs.ErrPermission):
		way = transfer.PermissionDenied
	}
	f.Set("fetch.failure.reason", way.Name)
	tx.Penalize(f)
	tx.Send(f, way.Because(err.Error()))
}

func (c *fetchFile) recall(r receipt) (login, error) {
	if l, ok := c.logins.Load(r.account); ok {
		return l.(login), nil
	}
	return c.loginAt(r)
}

func (c *fetchFile) complete(conn *connection, r receipt) error {
	if r.destination == "" {
		return remove(conn, r)
	}
	if c.createDirectory {
		if err := conn.makeDirectory(r.destination, c.blind); err != nil {
			return err
		}
	}
	// Some servers overwrite on a plain rename, so this looks first.
	existing, err := conn.look(r.target())
	switch {
	case err != nil && !c.blind:
		return err
	case existing == nil:
		return conn.Rename(r.path, r.target())
	case !c.replace:
		return fmt.Errorf("%s exists", r.target())
	}
	from, fromErr := conn.RealPath(r.path)
	to, toErr := conn.RealPath(r.target())
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	} else if from == to {
		return errors.New("it is already in the Move Destination Directory")
	}
	return conn.replace(r.path, r.target())
}
