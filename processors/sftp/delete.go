package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

var nothingToDelete = flowfile.Relationship{Name: "not found", Description: "There is no such file."}

type deleteFile struct {
	server
	directory, name flowfile.Value[string]
	wholeDirectory  bool
	batchSize       int
}

// DeleteSFTP deletes the remote file that a FlowFile names.
var DeleteSFTP = flowfile.Define(flowfile.Spec[deleteFile]{
	Type:        typePrefix + "DeleteSFTP",
	Doc:         "Deletes a file or an empty directory on an SFTP server, once the FlowFile that names it is durable.",
	Tags:        []string{"sftp", "file", "remote", "delete"},
	Differences: differences(staysQueued, "An attribute that puts `..` into the Directory Path goes to failure."),
	Properties: func(c *deleteFile) []*flowfile.Property {
		return append(c.properties(),
			flowfile.Choice(&c.wholeDirectory, "Removal Strategy", flowfile.Opt("FILE", false).Display("File"), flowfile.Opt("DIRECTORY", true).Display("Directory")).
				Default("FILE").Doc("Whether to delete a file, or the directory itself."),
			flowfile.Expression(&c.directory, "Directory Path").Default("${path}").Required().Doc("The directory."),
			flowfile.Expression(&c.name, "Filename").Default("${filename}").Required().DependsOn("Removal Strategy", "FILE").Doc("The name of the file in it."),
			batchSizeProperty(&c.batchSize),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("It was deleted."), nothingToDelete, flowfile.Failure.Doc("It could not be deleted.")},
	Outside:       true,
	Prepare:       func(c *deleteFile, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start:         func(_ context.Context, c *deleteFile, host flowfile.Host) error { return c.start(host) },
	Stop:          func(c *deleteFile) { c.stop() },
	Batch: func(ctx context.Context, c *deleteFile, tx flowfile.Tx) error {
		return c.change(ctx, tx, c.batchSize, func(f flowfile.File, l login) (*transfer.Job, error) { return c.plan(ctx, tx, f, l) })
	},
})

func (c *deleteFile) plan(ctx context.Context, tx flowfile.Tx, f flowfile.File, l login) (*transfer.Job, error) {
	target, err := directoryFor(&c.directory, f)
	if err != nil {
		return nil, fmt.Errorf("work out the Directory Path: %w", err)
	}
	if !c.wholeDirectory {
		name, err := nameFor(&c.name, f)
		if err != nil {
			return nil, err
		}
		target = join(target, name)
	}
	job := &transfer.Job{
		Keys: []string{target},
		Work: func(func() error) error {
			return c.with(ctx, l, func(conn *connection) error { return c.delete(conn, target) })
		},
		Finish: func(err error) {
			switch {
			case err == nil:
				tx.Report(f, flowfile.Invoked, l.uri(target))
				tx.Send(f, flowfile.Success.Route())
			case errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(refused)):
				tx.Send(f, nothingToDelete.Route())
			default:
				fail(tx, f, fmt.Errorf("delete %s: %w", target, err))
			}
		},
	}
	if c.wholeDirectory {
		job.Keys = []string{""} // An earlier directory may be inside this one.
	}
	return job, nil
}

func (c *deleteFile) delete(conn *connection, target string) error {
	if c.wholeDirectory {
		return conn.RemoveDirectory(target)
	}
	// The client's Remove would take an empty directory too.
	if info, err := conn.Lstat(target); err != nil {
		return err
	} else if info.IsDir() {
		return errors.New("it is a directory")
	}
	return conn.Remove(target)
}
