package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/sftp"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/transfer"
)

const maxDepth = 100

// selection is the part of GetSFTP and ListSFTP that says which files are meant.
type selection struct {
	directory                          string
	recurse, followLinks, ignoreDotted bool
	fileFilter, pathFilter             *javaregex.Regexp
}

// found is a file of a listing.
type found struct {
	directory, name string
	info            fs.FileInfo
}

func (file found) path() string { return join(file.directory, file.name) }

func (file found) Stamp() transfer.Stamp {
	return transfer.Stamp{Name: file.path(), Modified: file.info.ModTime(), Size: file.info.Size()}
}

func (file found) ownership() (permissions, owner, group string) {
	stat := file.info.Sys().(*sftp.FileStat)
	return file.info.Mode().Perm().String()[1:], strconv.FormatUint(uint64(stat.UID), 10), strconv.FormatUint(uint64(stat.GID), 10)
}

func (file found) describe(f flowfile.File) {
	permissions, owner, group := file.ownership()
	f.Set(flowfile.Filename, file.name)
	f.Set("file.lastModifiedTime", file.info.ModTime().Format(transfer.TimeLayout))
	f.Set("file.permissions", permissions)
	f.Set("file.owner", owner)
	f.Set("file.group", group)
}

// withFileAttributes documents what describe writes.
func withFileAttributes(writes map[string]string) map[string]string {
	writes[flowfile.Filename] = "The name of the file."
	writes["file.lastModifiedTime"] = "When it was last changed, as in 2024-07-08T13:04:05+0000."
	writes["file.permissions"] = "Its permissions, as in rw-r--r--."
	writes["file.owner"] = "The number of its owner."
	writes["file.group"] = "The number of its group."
	return writes
}

func (s *selection) properties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Text(&s.directory, "Remote Path").Env().Doc("The directory to look in, if not the user's own."),
		flowfile.Bool(&s.recurse, "Search Recursively").Default("false").Doc("Also look in the directories below it."),
		flowfile.Bool(&s.followLinks, "Follow Symbolic Links").Alias("follow-symlink", "Follow symlink").Default("false").Doc("Take links for the files and directories that they lead to."),
		transfer.Filter(&s.fileFilter, "File Filter Regex").Doc("A regular expression that the whole name of a file must match."),
		transfer.Filter(&s.pathFilter, "Path Filter Regex").Doc("A regular expression that a subdirectory, relative to the Remote Path, must match for its files to be taken."),
		flowfile.Bool(&s.ignoreDotted, "Ignore Dotted Files").Default("true").Doc("Pass over files and directories whose names begin with a dot."),
	}
}

// folder is a directory that a listing has reached.
type folder struct {
	path, relative string
	// chain holds the real paths of this directory and those above it, when links are followed.
	chain []string
}

// list returns the selected files in name order. It reads the directories of each level several at a time.
func (s *selection) list(ctx context.Context, c *connection, log *slog.Logger) ([]found, error) {
	var files []found
	for level, depth := []folder{{path: s.directory}}, 0; len(level) > 0; depth++ {
		if depth == maxDepth {
			return nil, fmt.Errorf("%s is more than %d directories deep", level[0].path, maxDepth)
		}
		inside, below := make([][]found, len(level)), make([][]folder, len(level))
		err := transfer.ForEach(len(level), transfer.Width, func(i int) (err error) {
			inside[i], below[i], err = s.visit(ctx, c, log, level[i])
			switch {
			// Any other fault stops the listing, lest files be missed.
			case err == nil, depth > 0 && errors.Is(err, fs.ErrNotExist):
			case depth > 0 && errors.Is(err, fs.ErrPermission):
				log.Warn("part of the Remote Path cannot be read", "directory", level[i].path, "error", err)
			default:
				return fmt.Errorf("list %s: %w", cmp.Or(level[i].path, "."), err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		files, level = append(files, slices.Concat(inside...)...), slices.Concat(below...)
	}
	slices.SortFunc(files, func(a, b found) int { return strings.Compare(a.path(), b.path()) })
	// The client can take a broken connection for the end of a directory.
	return files, c.lost()
}

func (s *selection) visit(ctx context.Context, c *connection, log *slog.Logger, at folder) (files []found, below []folder, err error) {
	if s.followLinks && s.recurse {
		resolved, err := c.RealPath(cmp.Or(at.path, "."))
		if err != nil || slices.Contains(at.chain, resolved) {
			return nil, nil, err
		}
		at.chain = append(slices.Clip(at.chain), resolved)
	}
	wanted := at.relative == ""
	if !wanted {
		if wanted, err = transfer.Matches(s.pathFilter, at.relative); err != nil {
			return nil, nil, fmt.Errorf("apply the Path Filter Regex: %w", err)
		}
	}
	entries, err := c.ReadDirContext(ctx, cmp.Or(at.path, "."))
	if err != nil {
		return nil, nil, err
	}
	for _, info := range entries {
		name := info.Name()
		if name == "." || name == ".." || name == "/" || s.ignoreDotted && strings.HasPrefix(name, ".") {
			continue
		}
		if info.Mode()&fs.ModeSymlink != 0 && s.followLinks {
			if info, err = c.Stat(join(at.path, name)); isAnswer(err) {
				continue // It leads nowhere.
			} else if err != nil {
				return nil, nil, err
			}
		}
		if info.IsDir() && s.recurse {
			below = append(below, folder{join(at.path, name), path.Join(at.relative, name), at.chain})
		}
		if !wanted || isSpecial(info) {
			continue
		}
		if named, err := transfer.Matches(s.fileFilter, name); err != nil {
			log.Error("a file was passed over: the File Filter Regex failed on its name", "name", name, "error", err)
		} else if named {
			files = append(files, found{at.path, name, info})
		}
	}
	return files, below, nil
}
