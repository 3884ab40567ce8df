package millrace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/repository"
)

// Inventory is what a data directory holds.
type Inventory struct {
	repository.Inventory
	Processors, Revisions int
	// Detached says that Restore has made a lone server of a cluster's node.
	Detached bool
}

// Backup writes a consistent copy of a running engine's data directory, with its key file if it has one.
func (e *Engine) Backup(ctx context.Context, out io.Writer) error {
	return backUp(ctx, e.core.Repository(), out)
}

// Backup writes a copy of a data directory that no engine has open, or returns ErrInUse. Of the options it reads
// DataDir and Key.
func Backup(ctx context.Context, options Options, out io.Writer) error {
	atRest, err := options.atRest()
	if err != nil {
		return err
	}
	repo, err := repository.Open(atRest)
	if err != nil {
		return err
	}
	if err := engine.CheckKey(repo); err != nil { // the copy would lack the right key, and nobody would know
		return errors.Join(fmt.Errorf("the stored flow in %s: %w", options.DataDir, err), repo.Close())
	}
	return errors.Join(backUp(ctx, repo, out), repo.Close())
}

// atRest opens a directory without creating it, and without applying limits on provenance that may not be its own.
func (o Options) atRest() (repository.Options, error) {
	if !repository.Exists(o.DataDir) {
		return repository.Options{}, fmt.Errorf("%s is not a Millrace data directory: %w", o.DataDir, fs.ErrNotExist)
	}
	const unlimited = 1 << 62
	return repository.Options{Dir: o.DataDir, Key: o.Key, NoNewKey: true, ProvenanceAge: unlimited, ProvenanceSize: unlimited}, nil
}

func backUp(ctx context.Context, repo *repository.Repository, out io.Writer) error {
	backup, err := repo.BeginBackup(ctx)
	if err != nil {
		return err
	}
	defer backup.Close()
	return backup.Write(out, true)
}

// Restore makes a data directory, which must be new or empty, from a backup, and checks it. After an error the
// directory is empty. The backup of a cluster's node becomes a lone server, which can found a new cluster and join no other.
func Restore(options Options, backup io.Reader) (found Inventory, err error) {
	dir := options.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return found, err
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return found, err
	} else if len(entries) > 0 {
		return found, fmt.Errorf("%s is not empty; move it away, or restore to another directory", dir)
	}
	if err = repository.Unpack(backup, dir); err == nil {
		found, err = check(options, true)
	}
	if err != nil {
		written, _ := os.ReadDir(dir) // the first error is the one to report
		for _, entry := range written {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return found, err
}

// Check verifies a data directory that no engine has open: its database, every queued FlowFile, the size of each
// content file, and that the flow and its revisions can be decrypted. It runs nothing.
func Check(options Options) (Inventory, error) { return check(options, false) }

func check(options Options, restored bool) (found Inventory, err error) {
	atRest, err := options.atRest()
	if err != nil {
		return found, err
	}
	core, err := engine.Open(engine.Options{Repository: atRest, Registry: engine.NewRegistry(options.Components...)})
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, core.Close(context.Background())) }()
	if found.Inventory, err = core.Repository().Check(); err != nil {
		return found, err
	}
	if restored {
		if found.Detached, err = core.Detach(context.Background()); err != nil {
			return found, err
		}
	}
	revisions, err := core.Revisions()
	for _, revision := range revisions {
		if _, err := core.RevisionFlow(revision.Number); err != nil {
			return found, fmt.Errorf("revision %d of the flow: %w", revision.Number, err)
		}
	}
	for range core.Snapshot().Doc.Root.AllProcessors() {
		found.Processors++
	}
	found.Revisions = len(revisions)
	return found, err
}
