package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/transfer"
)

// selection is the part of GetFile and ListFile that says which files are meant.
type selection struct {
	directory              string
	recurse, ignoreHidden  bool
	fileFilter, pathFilter *javaregex.Regexp
	limits                 transfer.Limits
}

// found is a file of a listing.
type found struct {
	path     string
	folder   string // relative to the input directory; empty at the top
	size     int64
	modified time.Time
}

func (file found) Stamp() transfer.Stamp {
	return transfer.Stamp{Name: file.path, Modified: file.modified, Size: file.size}
}

func (s *selection) properties() []*flowfile.Property {
	return append([]*flowfile.Property{
		flowfile.Text(&s.directory, "Input Directory").Required().Env().Doc("The directory to look in."),
		flowfile.Bool(&s.recurse, "Recurse Subdirectories").Default("true").Doc("Also look in the directories below it."),
		transfer.Filter(&s.fileFilter, "File Filter").Default(`[^\.].*`).
			Doc("A regular expression that the whole name of a file must match."),
		transfer.Filter(&s.pathFilter, "Path Filter").
			Doc("A regular expression that a file's directory, relative to the input directory, must match. It applies only when recursing."),
		flowfile.Bool(&s.ignoreHidden, "Ignore Hidden Files").Default("true").Doc("Pass over hidden files."),
	}, s.limits.Properties()...)
}

// prepare only warns of a missing directory, since a flow is often checked on another machine than it runs on.
func (s *selection) prepare(setup *flowfile.Setup) (err error) {
	if s.directory, err = filepath.Abs(s.directory); err != nil {
		return err
	}
	if !s.recurse {
		s.pathFilter = nil
	}
	if _, err := os.Stat(s.directory); errors.Is(err, fs.ErrNotExist) {
		setup.Warn("Input Directory", s.directory+" does not exist")
	}
	return nil
}

// walk is one listing in progress.
type walk struct {
	*selection
	log *slog.Logger
	now time.Time
	// wanted has the last word on a file that the selection accepts.
	wanted func(found) bool
	// timed, if set, hears how long each look at the disk took.
	timed func(path string, took time.Duration)
	files []found
}

// list returns the selected regular files in name order. It follows links, but not round in circles.
func (w walk) list(ctx context.Context) ([]found, error) {
	info, err := os.Stat(w.directory)
	if err == nil {
		err = w.visit(ctx, "", []fs.FileInfo{info})
	}
	if err != nil {
		return nil, fmt.Errorf("list the Input Directory: %w", err)
	}
	return w.files, nil
}

func (w *walk) visit(ctx context.Context, folder string, ancestors []fs.FileInfo) error {
	directory := filepath.Join(w.directory, folder)
	entries, err := timed(w, directory, os.ReadDir)
	if err != nil {
		if folder == "" {
			return err
		}
		return w.passOver(err)
	}
	folderWanted, err := transfer.Matches(w.pathFilter, folder)
	if err != nil {
		return fmt.Errorf("apply the Path Filter to %q: %w", folder, err)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		named, err := transfer.Matches(w.fileFilter, entry.Name())
		if err != nil {
			w.log.Error("a file was passed over: the File Filter failed on its name", "name", entry.Name(), "error", err)
		}
		if named = named && folderWanted; !named && entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		info, err := timed(w, path, os.Stat)
		switch {
		case err != nil:
			err = w.passOver(err)
		case info.IsDir() && w.recurse && !slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
			err = w.visit(ctx, filepath.Join(folder, entry.Name()), append(ancestors, info))
		case info.Mode().IsRegular() && named && w.accepts(info):
			if file := (found{path, folder, info.Size(), info.ModTime()}); w.wanted(file) {
				w.files = append(w.files, file)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passOver lets a listing go on past what has vanished or is closed to us. Any other fault stops it, lest files be missed.
func (w *walk) passOver(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, fs.ErrPermission), isLinkLoop(err):
		w.log.Warn("part of the Input Directory cannot be read", "error", err)
	default:
		return err
	}
	return nil
}

func (w *walk) accepts(info fs.FileInfo) bool {
	return w.limits.Accepts(w.now, info.ModTime(), info.Size()) && (!w.ignoreHidden || !isHidden(info))
}

func timed[T any](w *walk, path string, look func(string) (T, error)) (T, error) {
	if w.timed != nil {
		defer func(start time.Time) { w.timed(path, time.Since(start)) }(time.Now())
	}
	return look(path)
}
