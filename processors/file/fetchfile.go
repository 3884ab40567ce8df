package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	moveRename  = "Rename"
	moveReplace = "Replace File"
	moveKeep    = "Keep Existing"
	moveFail    = "Fail"
)

type fetchFile struct {
	path, destination          flowfile.Value[string]
	completion, onConflict     string
	notFoundLevel, deniedLevel slog.Level
	log                        *slog.Logger
}

// FetchFile reads the file that a FlowFile names.
var FetchFile = flowfile.Define(flowfile.Spec[fetchFile]{
	Type: "org.apache.nifi.processors.standard.FetchFile",
	Doc:  "Replaces a FlowFile's content with that of a file, which it can then move or delete.",
	Tags: []string{"file", "local", "fetch", "ingest"},
	Differences: []string{
		"The file is moved or deleted only after its content is durable, even across a crash, and only if it is still the file that was read.",
		"A file that is to be moved or deleted goes to failure if it changes while it is being read.",
	},
	Properties: func(c *fetchFile) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Expression(&c.path, "File to Fetch").Default("${absolute.path}/${filename}").Required().Doc("The path of the file."),
			transfer.Completion(&c.completion),
			flowfile.Expression(&c.destination, "Move Destination Directory").Required().DependsOn("Completion Strategy", transfer.CompletionMove).
				Doc("Where the file is moved to. It is created if need be."),
			flowfile.OneOf(&c.onConflict, "Move Conflict Strategy", moveRename, moveReplace, moveKeep, moveFail).Default(moveRename).
				Doc("What to do when the destination has a file of that name. Keep Existing deletes the fetched file."),
			transfer.LogLevel(&c.notFoundLevel, "File not Found Log Level").Alias("Log level when file not found").Doc("The level at which a missing file is logged."),
			transfer.LogLevel(&c.deniedLevel, "Permission Denied Log Level").Alias("Log level when permission denied").Doc("The level at which a forbidden file is logged."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The file was read."), transfer.NotFound, transfer.PermissionDenied,
		flowfile.Failure.Doc("The file could not be read, or cannot be moved."),
	},
	Start: func(_ context.Context, c *fetchFile, host flowfile.Host) error {
		c.log = host.Log()
		return nil
	},
	Each:        fetch,
	Acknowledge: completeFetch,
})

func fetch(ctx context.Context, c *fetchFile, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
	r, err := c.plan(f)
	if err != nil {
		return flowfile.Failure.Because(err.Error()), nil
	}
	info, err := ingest(f, r.path, c.completion != transfer.CompletionNone)
	if err != nil {
		tx.Penalize(f)
		switch {
		case errors.Is(err, flowfile.ErrStorage):
			return flowfile.Route{}, err
		case errors.Is(err, fs.ErrNotExist):
			tx.Log().Log(ctx, c.notFoundLevel, "the file to fetch does not exist", "file", r.path)
			return transfer.NotFound.Because(err.Error()), nil
		case errors.Is(err, fs.ErrPermission):
			tx.Log().Log(ctx, c.deniedLevel, "the file to fetch may not be read", "file", r.path)
			return transfer.PermissionDenied.Because(err.Error()), nil
		}
		return flowfile.Failure.Because(err.Error()), nil
	}
	if c.completion != transfer.CompletionNone {
		r.version = versionOf(info)
		tx.Acknowledge(r.token())
	}
	tx.Report(f, flowfile.Fetched, fileURI(r.path))
	return flowfile.Success.Route(), nil
}

// plan works out the paths, and refuses now a move that is bound to fail later.
func (c *fetchFile) plan(f flowfile.File) (r receipt, err error) {
	if r.path, err = absolute(c.path.For(f)); err != nil {
		return r, fmt.Errorf("work out the File to Fetch: %w", err)
	}
	if c.completion != transfer.CompletionMove {
		return r, nil
	}
	if r.destination, err = directoryFor(&c.destination, f); err != nil {
		return r, fmt.Errorf("work out the Move Destination Directory: %w", err)
	}
	if !exists(r.path) {
		return r, nil // That is the better reason to give.
	}
	if err = makeDirectory(r.destination, nil); err == nil {
		err = checkWritable(r.destination)
	}
	if err != nil {
		return r, fmt.Errorf("the file cannot be moved to %s: %w", r.destination, err)
	}
	if target := filepath.Join(r.destination, filepath.Base(r.path)); c.onConflict == moveFail && exists(target) {
		return r, fmt.Errorf("the file cannot be moved: %s exists", target)
	}
	return r, nil
}

// completeFetch only warns of a fault, since the FlowFile has gone on and other files are waiting.
func completeFetch(_ context.Context, c *fetchFile, token string) error {
	receipts, err := parseReceipts(token)
	for _, r := range receipts {
		if err := c.complete(r); err != nil {
			c.log.Warn("a file was fetched but could not be moved or deleted", "file", r.path, "error", err)
		}
	}
	return err
}

func (c *fetchFile) complete(r receipt) error {
	current, err := r.current()
	if !current {
		return err
	}
	target := filepath.Join(r.destination, filepath.Base(r.path))
	taken := r.destination != "" && exists(target)
	switch {
	case taken && sameDirectory(r.destination, filepath.Dir(r.path)):
		return errors.New("it is already in the Move Destination Directory")
	case r.destination == "" || taken && c.onConflict == moveKeep:
		err = os.Remove(r.path)
	case taken && c.onConflict == moveFail:
		return fmt.Errorf("%s exists", target)
	case taken && c.onConflict == moveRename:
		extension := filepath.Ext(target)
		err = move(r.path, strings.TrimSuffix(target, extension)+"-"+uuid.NewString()+extension)
	default:
		err = move(r.path, target)
	}
	if err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(r.path))
}

func sameDirectory(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

func move(from, to string) error {
	err := os.Rename(from, to)
	if err == nil {
		return syncDirectory(filepath.Dir(to))
	} else if !isOtherDevice(err) {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	err = publish(to, uuid.NewString(), true, func(copied *os.File) error {
		info, err := source.Stat()
		if err != nil {
			return err
		}
		_, err = io.Copy(copied, source)
		return errors.Join(err, copied.Chmod(info.Mode().Perm()), os.Chtimes(copied.Name(), info.ModTime(), info.ModTime()))
	})
	if err = errors.Join(err, source.Close()); err != nil {
		return err
	}
	return os.Remove(from)
}
