package file

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	conflictReplace = "replace"
	conflictIgnore  = "ignore"
	conflictFail    = "fail"
)

type putFile struct {
	directory         flowfile.Value[string]
	onConflict        string
	createDirectories bool
	maxFiles          int
	limitsFiles       bool
	stamp

	// configured is when this instance came to be. Only an older FlowFile can have been written before a crash.
	configured time.Time
}

// PutFile writes FlowFiles to a directory.
var PutFile = flowfile.Define(flowfile.Spec[putFile]{
	Type: "org.apache.nifi.processors.standard.PutFile",
	Doc:  "Writes each FlowFile to a file named by its filename attribute. The file appears whole, and is synced before the FlowFile goes on.",
	Tags: []string{"file", "local", "put", "write"},
	Differences: []string{
		"A filename that is not a plain name, and an attribute that puts `..` into the Directory, go to failure.",
		"`replace` swaps the file in one step; NiFi deletes the old file before it writes the new one.",
		"Under `fail`, a FlowFile from before a restart succeeds if the file already has exactly its content, so a crash just after the write fails nothing.",
		"A FlowFile goes to failure if the Permissions cannot be set, so that no file is more open than was asked.",
	},
	Properties: func(c *putFile) []*flowfile.Property {
		return append([]*flowfile.Property{
			flowfile.Expression(&c.directory, "Directory").Required().Doc("The directory to write to."),
			flowfile.OneOf(&c.onConflict, "Conflict Resolution Strategy", conflictReplace, conflictIgnore, conflictFail).Default(conflictFail).
				Doc("What to do when the file exists. With ignore, the FlowFile succeeds without being written."),
			flowfile.Bool(&c.createDirectories, "Create Missing Directories").Default("true").Doc("Create the directory if it does not exist."),
			flowfile.Int(&c.maxFiles, "Maximum File Count", 0).IsSet(&c.limitsFiles).Doc("Refuse to write once the directory holds this many other files."),
		}, c.properties()...)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The file is on disk."), flowfile.Failure.Doc("The file could not be written.")},
	Effect:        true,
	Prepare: func(c *putFile, setup *flowfile.Setup) error {
		c.configured = transfer.ConfiguredAt(setup)
		return nil
	},
	Each: func(_ context.Context, c *putFile, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		switch err := c.put(tx, f); {
		case errors.Is(err, flowfile.ErrStorage):
			return flowfile.Route{}, err
		case err != nil:
			tx.Penalize(f)
			return flowfile.Failure.Because(err.Error()), nil
		}
		return flowfile.Success.Route(), nil
	},
})

func destinationOf(property *flowfile.Value[string], f flowfile.File) (directory, name string, err error) {
	directory, err = directoryFor(property, f)
	if err != nil {
		return "", "", fmt.Errorf("work out the Directory: %w", err)
	}
	name = f.Get(flowfile.Filename)
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return "", "", fmt.Errorf("the filename %q is not the plain name of a file; put directories in the Directory property", name)
	}
	return directory, name, nil
}

func (c *putFile) put(tx flowfile.Tx, f flowfile.File) error {
	directory, name, err := destinationOf(&c.directory, f)
	if err != nil {
		return err
	}
	if !c.createDirectories && !exists(directory) {
		return fmt.Errorf("%s does not exist, and Create Missing Directories is false", directory)
	}
	if err := makeDirectory(directory, func(path string) error { return c.stampDirectory(tx.Log(), f, path) }); err != nil {
		return err
	}
	if err := c.checkRoom(directory, name); err != nil {
		return err
	}
	target := filepath.Join(directory, name)
	if c.onConflict != conflictReplace && exists(target) {
		return c.settleConflict(tx, f, target)
	}
	err = publish(target, f.UUID(), c.onConflict == conflictReplace, func(file *os.File) error {
		return c.writeStamped(tx.Log(), f, file)
	})
	if errors.Is(err, fs.ErrExist) && c.onConflict != conflictReplace {
		return c.settleConflict(tx, f, target)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", target, err)
	}
	tx.Report(f, flowfile.Sent, fileURI(target))
	return nil
}

func (c *putFile) checkRoom(directory, name string) error {
	if !c.limitsFiles {
		return nil
	}
	entries, err := os.ReadDir(directory)
	others := 0
	for _, entry := range entries {
		if entry.Name() != name && !strings.HasPrefix(entry.Name(), draftPrefix) {
			others++
		}
	}
	if err == nil && others >= c.maxFiles {
		return fmt.Errorf("%s holds %d files, and the Maximum File Count is %d", directory, others, c.maxFiles)
	}
	return err
}

func (c *putFile) settleConflict(tx flowfile.Tx, f flowfile.File, target string) error {
	if f.EntryTime().Before(c.configured) {
		_ = os.Remove(draftPath(target, f.UUID()))
		if hasContent(target, f) {
			tx.Report(f, flowfile.Sent, fileURI(target))
			return syncDirectory(filepath.Dir(target))
		}
	}
	if c.onConflict == conflictIgnore {
		return nil
	}
	return fmt.Errorf("%s exists, and the Conflict Resolution Strategy is fail", target)
}

func hasContent(path string, f flowfile.File) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != f.Size() {
		return false
	}
	sum := sha256.New()
	return flowfile.CopyTo(sum, f) == nil && hasDigest(path, sum.Sum(nil))
}

func hasDigest(path string, digest []byte) bool {
	file, _ := openSource(path)
	if file == nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	_, err := io.Copy(sum, file.File)
	return err == nil && bytes.Equal(sum.Sum(nil), digest)
}
