package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// batchBytes ends a batch early, so that the next step can start on large files while more are read.
const batchBytes = 8 << 20

type getFile struct {
	selection
	batchSize       int
	keepSource      bool
	pollingInterval time.Duration

	accounts accounts
	listed   time.Time
	waiting  []found // what is left of the last listing
}

// GetFile takes files from a directory.
var GetFile = flowfile.Define(flowfile.Spec[getFile]{
	Type: "org.apache.nifi.processors.standard.GetFile",
	Doc:  "Takes files from a directory, and deletes each once its content is safely stored.",
	Tags: []string{"file", "local", "ingest", "source"},
	Differences: []string{
		"A file is deleted only after its content is durable, and only if it is still the file that was read. One that was replaced or extended meanwhile is taken again.",
		"One firing takes every file of its listing, in name order. Batch Size only bounds a transaction.",
		"Files dated in the future are taken when Minimum File Age is zero. Pipes and devices are passed over, and files that cannot be read or deleted raise a warning.",
	},
	Writes: fileAttributes(),
	Properties: func(c *getFile) []*flowfile.Property {
		return append(c.properties(),
			flowfile.Int(&c.batchSize, "Batch Size", 1).Default("10").Doc("The most files to take in one transaction."),
			flowfile.Bool(&c.keepSource, "Keep Source File").Default("false").Doc("Leave the files in place, so that every listing takes them again."),
			flowfile.Duration(&c.pollingInterval, "Polling Interval").Default("0 sec").Doc("The least time between two listings. A firing that comes sooner waits."),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("One FlowFile for each file.")},
	Serial:        true,
	Prepare: func(c *getFile, setup *flowfile.Setup) error {
		c.accounts = newAccounts()
		return c.prepare(setup)
	},
	Stop:        func(c *getFile) { c.waiting = nil },
	Source:      getFiles,
	Acknowledge: deleteTaken,
})

func getFiles(ctx context.Context, c *getFile, tx flowfile.Tx) (err error) {
	if len(c.waiting) == 0 {
		// Resting before a listing, and not after one, holds up neither the deletions nor the end of a run.
		if rest := c.pollingInterval - time.Since(c.listed); rest > 0 {
			tx.YieldFor(rest)
			tx.More()
			return nil
		}
		if c.waiting, err = c.list(ctx, tx); err != nil {
			return err
		}
		c.listed = time.Now()
	}
	if len(c.waiting) == 0 {
		tx.Yield()
		return nil
	}
	var receipts strings.Builder
	count, size := 0, int64(0)
	for ; count < min(c.batchSize, len(c.waiting)) && size < batchBytes; count++ {
		taken, err := c.take(tx, c.waiting[count])
		if err != nil {
			return err
		}
		if taken != nil && !c.keepSource {
			receipts.WriteString(taken.token())
		}
		size += c.waiting[count].size
	}
	if receipts.Len() > 0 {
		tx.Acknowledge(receipts.String())
	}
	if c.waiting = c.waiting[count:]; len(c.waiting) > 0 {
		tx.More()
	}
	return nil
}

func (c *getFile) list(ctx context.Context, tx flowfile.Tx) ([]found, error) {
	if err := checkWritable(c.directory); !c.keepSource && err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("files cannot be deleted from %s, so none is taken: %w", c.directory, err)
	}
	return walk{selection: &c.selection, log: tx.Log(), now: tx.Now(), wanted: func(file found) bool {
		if file.folder == "" && c.pathFilter != nil {
			return false
		}
		err := checkReadable(file.path)
		if err == nil && !c.keepSource && file.folder != "" {
			err = checkWritable(filepath.Dir(file.path))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			tx.Log().Warn("a file is left alone: it cannot be both read and deleted", "file", file.path, "error", err)
		}
		return err == nil
	}}.list(ctx)
}

// take returns no receipt for a file that it leaves to a later listing.
func (c *getFile) take(tx flowfile.Tx, file found) (*receipt, error) {
	f := tx.Create()
	info, err := ingest(f, file.path, !c.keepSource)
	if errors.Is(err, flowfile.ErrStorage) {
		return nil, err
	}
	if err == nil && c.limits.MinAge > 0 && tx.Now().Sub(info.ModTime()) < c.limits.MinAge {
		err = fmt.Errorf("%s: %w", file.path, transfer.ErrChanging)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			tx.Log().Warn("a file is left for the next listing", "error", err)
		}
		tx.Drop(f)
		return nil, nil
	}
	file.modified = info.ModTime()
	locate(f, file, "/")
	c.accounts.describe(f, file.path, info)
	tx.Report(f, flowfile.Received, fileURI(file.path))
	tx.Send(f, flowfile.Success.Route())
	return &receipt{path: file.path, version: versionOf(info)}, nil
}

func deleteTaken(_ context.Context, _ *getFile, token string) error {
	receipts, err := parseReceipts(token)
	if err != nil {
		return err
	}
	directories := map[string]bool{}
	for _, r := range receipts {
		current, err := r.current()
		if current {
			err = os.Remove(r.path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("delete a file that was taken: %w", err)
		}
		directories[filepath.Dir(r.path)] = true
	}
	// Without this a power cut could bring back files that nothing remembers having taken.
	for directory := range directories {
		if err := syncDirectory(directory); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
