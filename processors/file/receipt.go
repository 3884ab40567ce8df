package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// receipt names the exact file that was read, so that no other is deleted or moved in its place.
type receipt struct {
	path, version string
	// destination is the directory that it moves to. Without one it is deleted.
	destination string
}

func (r receipt) token() string { return transfer.Receipt(r.path, r.version, r.destination) }

func parseReceipts(token string) ([]receipt, error) {
	return transfer.ParseReceipts(token, func(r *receipt) []*string { return []*string{&r.path, &r.version, &r.destination} })
}

func versionOf(info fs.FileInfo) string {
	return fmt.Sprint(serialNumber(info), info.Size(), info.ModTime().UnixNano())
}

// current reports whether the file that was read is still there, unchanged.
func (r receipt) current() (bool, error) {
	info, err := os.Stat(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && versionOf(info) == r.version, err
}

// ingest makes a file the content of f. With mustRest, one that changes meanwhile is refused.
func ingest(f flowfile.File, path string, mustRest bool) (fs.FileInfo, error) {
	// Opening a named pipe would wait for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w", path, transfer.ErrNotRegular)
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	before, err := source.Stat()
	if err != nil {
		return nil, err
	}
	return before, f.Write(func(w io.Writer) error {
		if _, err := io.Copy(w, source); err != nil || !mustRest {
			return err
		}
		after, err := source.Stat()
		if err == nil && versionOf(after) != versionOf(before) {
			return fmt.Errorf("%s: %w", path, transfer.ErrChanging)
		}
		return err
	})
}
