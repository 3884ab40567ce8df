package sftp

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

type getFiles struct {
	server
	selection
	deleteOriginal  bool
	pollingInterval time.Duration
	maxSelects      int

	listed  time.Time
	home    string
	waiting []found // what is left of the last listing
}

// GetSFTP takes files from a server.
var GetSFTP = flowfile.Define(flowfile.Spec[getFiles]{
	Type: typePrefix + "GetSFTP",
	Doc:  "Takes files from an SFTP server, and deletes each once its content is safely stored.",
	Tags: []string{"sftp", "file", "remote", "ingest", "source"},
	Differences: differences(
		"A file is deleted only after its content is durable, and only if its size and time are unchanged. One that cannot be deleted stops the processor, which names it, and is not taken twice.",
		"One firing takes every file of its listing, in name order. Max Selects only bounds a transaction.",
		"`absolute.path` is the directory on the server. NiFi resolves a relative one against its own working directory.",
	),
	Writes: withFileAttributes(map[string]string{
		flowfile.Path: "Its directory, beginning with the Remote Path.", "absolute.path": "Its directory, in full.", "getsftp.remote.source": "The server.",
	}),
	Properties: func(c *getFiles) []*flowfile.Property {
		return append(slices.Concat(c.server.properties(), c.selection.properties()),
			flowfile.Bool(&c.deleteOriginal, "Delete Original").Default("true").Doc("Delete each file. Otherwise every listing takes it again."),
			flowfile.Duration(&c.pollingInterval, "Polling Interval").Default("60 sec").Doc("The least time between two listings. A firing that comes sooner waits."),
			flowfile.Int(&c.maxSelects, "Max Selects", 1).Default("100").Doc("The most files to take in one transaction."),
			flowfile.JavaOnly("Remote Poll Batch Size").Doc("Bounds the heap that NiFi spends on a listing."),
			flowfile.JavaOnly("Use Natural Ordering").Doc("Files are always taken in name order."),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("One FlowFile for each file.")},
	Serial:        true,
	Outside:       true,
	Prepare:       func(c *getFiles, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start:         func(_ context.Context, c *getFiles, host flowfile.Host) error { return c.start(host) },
	Stop: func(c *getFiles) {
		c.waiting = nil
		c.stop()
	},
	Source: get,
	Acknowledge: func(ctx context.Context, c *getFiles, token string) error {
		if !c.deleteOriginal {
			return nil // The user has given up on a file that cannot be deleted.
		}
		return c.settle(ctx, token, c.loginAt, remove, func(_ receipt, err error) error { return err })
	},
})

func get(ctx context.Context, c *getFiles, tx flowfile.Tx) error {
	l, err := c.loginFor(nil)
	if err != nil {
		return err
	}
	if len(c.waiting) == 0 {
		// Resting before a listing, and not after one, holds up neither the deletions nor the end of a run.
		if rest := c.pollingInterval - time.Since(c.listed); rest > 0 {
			tx.YieldFor(rest)
			tx.More()
			return nil
		}
		if err := c.with(ctx, l, func(conn *connection) error { return c.refill(ctx, tx, conn) }); err != nil {
			return err
		}
	}
	if len(c.waiting) == 0 {
		tx.Yield()
		return nil
	}
	var receipts strings.Builder
	count := 0
	err = transfer.RunJobs(ctx, func() (*transfer.Job, error) {
		if count == min(c.maxSelects, len(c.waiting)) {
			return nil, nil
		}
		count++
		return c.take(ctx, tx, l, c.waiting[count-1], &receipts), nil
	})
	if err != nil {
		return err
	}
	if c.deleteOriginal && receipts.Len() > 0 {
		tx.Acknowledge(receipts.String())
	}
	if c.waiting = c.waiting[count:]; len(c.waiting) > 0 {
		tx.More()
	}
	return nil
}

func (c *getFiles) refill(ctx context.Context, tx flowfile.Tx, conn *connection) error {
	files, err := c.list(ctx, conn, tx.Log())
	if err == nil && !path.IsAbs(c.directory) {
		c.home, err = conn.Getwd()
	}
	if err == nil {
		c.waiting, c.listed = files, time.Now()
	}
	return err
}

func (c *getFiles) take(ctx context.Context, tx flowfile.Tx, l login, file found, receipts *strings.Builder) *transfer.Job {
	f := tx.Create()
	content := f.Writer()
	return &transfer.Job{
		Work: func(func() error) error {
			return c.with(ctx, l, func(conn *connection) (err error) {
				file.info, err = conn.read(file.path(), content, c.deleteOriginal)
				return err
			})
		},
		Finish: func(err error) {
			if err == nil {
				err = content.Close()
			}
			if err != nil {
				if tx.Drop(f); !errors.Is(err, fs.ErrNotExist) {
					tx.Log().Warn("a file is left for the next listing", "error", err)
				}
				return
			}
			file.describe(f)
			f.Set(flowfile.Path, strings.TrimSuffix(file.directory, "/")+"/")
			f.Set("absolute.path", join(path.Join(c.home, file.directory), ""))
			f.Set("getsftp.remote.source", l.hostname)
			receipts.WriteString(receipt{account: l.account, path: file.path(), version: versionOf(file.info)}.token())
			tx.Report(f, flowfile.Received, l.uri(file.path()))
			tx.Send(f, flowfile.Success.Route())
		},
	}
}
