package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// A file is written under a hidden name made of these and an id, which a second attempt reuses.
const (
	draftPrefix = ".millrace-"
	draftSuffix = ".part"
)

func draftPath(target, id string) string {
	return filepath.Join(filepath.Dir(target), draftPrefix+id+draftSuffix)
}

// publish makes a file appear whole and durable, or not at all. Unless it may replace one, it fails with fs.ErrExist.
func publish(target, id string, replace bool, fill func(*os.File) error) error {
	draft := draftPath(target, id)
	// What a crash left may be a second name of a published file, so it is never written over.
	_ = os.Remove(draft)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = rename(draft, target, replace)
	}
	_ = os.Remove(draft)
	if err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(target))
}

// rename may leave the old name behind.
func rename(from, to string, replace bool) error {
	if !replace {
		// Only a link refuses an existing name atomically, and not every file system has links.
		if err := os.Link(from, to); err == nil {
			return nil
		} else if exists(to) {
			return fs.ErrExist
		}
	}
	return os.Rename(from, to)
}

// makeDirectory is a durable os.MkdirAll that calls created, if set, on each directory that it makes.
func makeDirectory(path string, created func(path string) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", path)
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirectory(parent, created); err != nil {
		return err
	}
	if err = os.Mkdir(path, 0o777); err == nil && created != nil {
		err = created(path)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDirectory(parent)
}

func directoryFor(directory *flowfile.Value[string], f flowfile.File) (string, error) {
	return absolute(transfer.Directory(directory, f))
}

func absolute(path string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if path == "" {
		return "", errors.New("it is empty")
	}
	return filepath.Abs(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
