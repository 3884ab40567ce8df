package file

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
)

const (
	tailModeKey, singleFile, multipleFiles = "Tailing Mode", "Single file", "Multiple files"
	fromOldest, fromFileStart, fromNow     = "Beginning of Time", "Beginning of File", "Current Time"
	lineStartKey                           = "Line Start Pattern"
	// The state has startedKey, and an entry under cursorPrefix for each path.
	startedKey, cursorPrefix = "started", "file."
)

type tailFile struct {
	mode, files, base, rolling, start string
	recursive, waitAtNUL, remote      bool
	grace, lookupEvery, maxAge        time.Duration
	lineStart, filter                 *javaregex.Regexp
	maxMessage                        int64

	paths    []string
	lookedUp time.Time
}

// TailFile follows files as they grow.
var TailFile = flowfile.Define(flowfile.Spec[tailFile]{
	Type: "org.apache.nifi.processors.standard.TailFile",
	Doc:  "Brings in the lines that are added to files, and follows the files when they are rotated.",
	Tags: []string{"file", "local", "tail", "log", "source"},
	Differences: []string{
		"The position commits with the lines, so a crash neither loses nor repeats any.",
		"A FlowFile holds at most 8 MB, and ends with a line unless one line is longer than that.",
		"Compressed rotated files are passed over, and a file that was rotated out of reach is warned of.",
		primaryDifference,
	},
	Writes: map[string]string{
		flowfile.Filename:        "The file's name with the range of bytes, as in app.0-120.log.",
		flowfile.MIMEType:        "text/plain",
		"tailfile.original.path": "The path of the file that is followed.",
	},
	Stateful: "For each file, how far it has been read and a checksum that recognises it under another name.",
	Schedule: "30 sec",
	Properties: func(c *tailFile) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.OneOf(&c.mode, tailModeKey, singleFile, multipleFiles).Alias("tail-mode").Default(singleFile).Required().Doc("Whether one file is followed, or all that match."),
			flowfile.Text(&c.files, "Files to Tail").Alias("File to Tail").Required().Env().
				Doc("The file's path or, for multiple files, a regular expression for the path below the Base Directory."),
			flowfile.Text(&c.rolling, "Rolling Filename Pattern").
				Doc("The names that rotation gives the file in its directory. * and ? are wildcards, and ${filename} is the name without its extension."),
			flowfile.Duration(&c.grace, "Post-Rollover Tail Period").Default("0 sec").Doc("How long a rotated file must be unchanged before the new one is begun."),
			flowfile.Text(&c.base, "Base Directory").Alias("tail-base-directory").Env().Doc("Where multiple files are looked for."),
			flowfile.OneOf(&c.start, "Initial Start Position", fromOldest, fromFileStart, fromNow).Default(fromFileStart).Required().
				Doc("Whether the first run starts with the rotated files, with the current one, or at its end."),
			locationProperty(&c.remote, "State Location").Alias("File Location"),
			flowfile.JavaOnly("State File").Retired().Doc("Where early versions of NiFi kept the position."),
			flowfile.Bool(&c.recursive, "Recursive Lookup").Alias("tailfile-recursive-lookup").Default("false").Required().Doc("Whether subdirectories are searched too."),
			flowfile.Duration(&c.lookupEvery, "Lookup Frequency").Alias("tailfile-lookup-frequency").Default("10 minutes").Doc("How often new files are looked for."),
			flowfile.Duration(&c.maxAge, "Maximum Age").Alias("tailfile-maximum-age").Default("24 hours").Doc("A newly found file that has been unchanged for longer is not followed."),
			flowfile.Bool(&c.waitAtNUL, "Reread on NUL Encountered").Alias("reread-on-nul").Default("false").
				Doc("Whether to stop before a NUL byte and read it again later, since a network file system can show those in place of new data."),
			flowfile.Parsed(&c.lineStart, lineStartKey, func(text string) (*javaregex.Regexp, error) { return javaregex.Compile(text, 0) }).
				DependsOn(tailModeKey, singleFile).Syntax("regex").Doc("How a message of several lines begins. The last message waits until the next one begins."),
			flowfile.JavaOnly("Preallocated Buffer Size").Alias("pre-allocated-buffer-size").Default("65536 B"),
			flowfile.DataSize(&c.maxMessage, "Max Buffer Size").Default("64 KB").Required().DependsOn(lineStartKey).Doc("A message that is larger does not wait."),
		}
	},
	// Up to NiFi 1.4 this setting only said which others were required.
	Migrate:       func(properties map[string]string, _ flowfile.Origin) { delete(properties, "tailfile-rolling-strategy") },
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The new lines.")},
	Serial:        true,
	Prepare: func(c *tailFile, setup *flowfile.Setup) (err error) {
		if c.remote {
			setup.ShareState()
		}
		if c.mode == singleFile {
			c.paths = []string{c.files}
		} else if c.base == "" {
			setup.Refuse("Base Directory", errors.New("it is needed for multiple files"))
		} else if c.filter, err = javaregex.Compile(c.files, 0); err != nil {
			setup.Refuse("Files to Tail", err)
		}
		return nil
	},
	Source: func(_ context.Context, c *tailFile, tx flowfile.Tx) error { return c.tail(tx) },
})

func (c *tailFile) tail(tx flowfile.Tx) error {
	state, known := tx.State(), map[string]cursor{}
	for key, text := range state.All() {
		if path, ok := strings.CutPrefix(key, cursorPrefix); ok {
			var at cursor
			if err := json.Unmarshal([]byte(text), &at); err != nil {
				return fmt.Errorf("the stored position in %s: %w", path, err)
			}
			known[path] = at
		}
	}
	if c.mode == multipleFiles && (c.lookedUp.IsZero() || tx.Now().Sub(c.lookedUp) >= c.lookupEvery || c.anyMoved(known)) {
		if err := c.lookUp(tx, known); err != nil {
			return err
		}
	}
	_, started := state.Get(startedKey)
	if !started {
		state.Set(startedKey, "true")
	}
	for _, path := range c.paths {
		t := tail{tailFile: c, tx: tx, path: path}
		var found bool
		if t.cursor, found = known[path]; !found {
			if err := t.begin(known, started); err != nil {
				return err
			}
		}
		if err := t.follow(); errors.Is(err, fs.ErrPermission) && c.mode == multipleFiles {
			tx.Log().Warn("a file may not be read", "file", path)
		} else if err != nil {
			return fmt.Errorf("tail %s: %w", path, err)
		}
		if !found || !reflect.DeepEqual(t.cursor, known[path]) {
			text, _ := json.Marshal(t.cursor) // It holds only numbers.
			state.Set(cursorPrefix+path, string(text))
		}
	}
	return nil
}

// anyMoved reports whether a followed name has lost its file, which may now match under another name.
func (c *tailFile) anyMoved(known map[string]cursor) bool {
	return slices.ContainsFunc(c.paths, func(path string) bool {
		info, err := os.Stat(path)
		return known[path].At.Position > 0 && (err != nil || serialNumber(info) != known[path].At.Serial)
	})
}

func (c *tailFile) lookUp(tx flowfile.Tx, known map[string]cursor) error {
	found := map[string]bool{}
	err := fs.WalkDir(os.DirFS(c.base), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil && name == "." {
			return err
		} else if err != nil || entry.IsDir() && name != "." && !c.recursive {
			return fs.SkipDir
		}
		path := filepath.Join(c.base, name)
		matches, err := c.filter.Matches(name)
		if info, statErr := os.Stat(path); matches && statErr == nil && info.Mode().IsRegular() {
			if _, followed := known[path]; followed || tx.Now().Sub(info.ModTime()) <= c.maxAge {
				found[path] = true
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("look for files in %s: %w", c.base, err)
	}
	for path := range known {
		if rotated, _ := c.rotated(path); len(rotated) > 0 {
			found[path] = true
		} else if !exists(path) {
			tx.State().Delete(cursorPrefix + path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if !found[path] {
			continue
		}
		rotated, _ := c.rotated(path) // Following the file reports any fault.
		for _, info := range rotated {
			other := filepath.Join(filepath.Dir(path), info.Name())
			if _, followed := known[other]; !followed {
				delete(found, other) // It is read as part of its file.
			}
		}
	}
	c.paths, c.lookedUp = slices.Sorted(maps.Keys(found)), tx.Now()
	return nil
}

// rotated lists what a file has been rotated to, oldest first.
func (c *tailFile) rotated(path string) (files []fs.FileInfo, err error) {
	if c.rolling == "" {
		return nil, nil
	}
	name := filepath.Base(path)
	pattern := strings.ReplaceAll(strings.ReplaceAll(c.rolling, "${filename}", strings.TrimSuffix(name, filepath.Ext(name))), "[", "[[]")
	entries, err := os.ReadDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); !matches || entry.Name() == name ||
			slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".zip"}, filepath.Ext(entry.Name())) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), generation(b)-generation(a))
	})
	return files, err
}

// generation is the small number that ends a name such as app.log.2, which is older than app.log.1.
func generation(info fs.FileInfo) int {
	number, err := strconv.ParseUint(strings.TrimPrefix(filepath.Ext(info.Name()), "."), 10, 10)
	if err != nil {
		return 0
	}
	return int(number)
}
