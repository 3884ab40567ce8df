package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/transfer"
)

type listFile struct {
	selection
	lister                transfer.Lister[found]
	includeAttributes     bool
	remote                bool
	logsTiming            bool
	slowLook, slowListing time.Duration

	accounts accounts
}

// ListFile lists the files that are new in a directory.
var ListFile = flowfile.Define(flowfile.Spec[listFile]{
	Type: "org.apache.nifi.processors.standard.ListFile",
	Doc:  "Emits an empty FlowFile for each file in a directory that is new or has changed. FetchFile then reads it.",
	Tags: []string{"file", "local", "list", "source"},
	Differences: []string{
		"The newest files are listed at once instead of at the next firing. A file that shares their timestamp is still listed when it appears, and one dated in the future hides no others.",
		"Both tracking strategies keep their state with the processor, where it commits with the listing. The entity cache and the node identifier are not needed.",
		primaryDifference,
		"Tracking Entities looks back from the previous listing, so a pause longer than the time window misses nothing.",
	},
	Writes: func() map[string]string {
		writes := fileAttributes()
		writes["file.size"] = "Its size in bytes."
		return writes
	}(),
	Stateful: "A time before which everything has been listed, and the files listed since. It is cleared when the directory or a filter changes.",
	Schedule: "1 min",
	Properties: func(c *listFile) []*flowfile.Property {
		return append(slices.Concat(c.properties(), c.lister.Properties(), c.lister.FileSystemProperties()),
			flowfile.Bool(&c.includeAttributes, "Include File Attributes").Default("true").Doc("Add the owner, group, permissions and further times, which costs another look at each file."),
			flowfile.Bool(&c.logsTiming, "Track Performance").Alias("track-performance").Default("false").Doc("Log how long each listing took."),
			flowfile.Duration(&c.slowLook, "Max Disk Operation Time").Alias("max-operation-time").Env().Default("10 secs").Doc("Warn when one look at the disk took longer."),
			flowfile.Duration(&c.slowListing, "Max Directory Listing Time").Alias("max-listing-time").Env().Default("3 mins").Doc("Warn when a listing took longer."),
			locationProperty(&c.remote, "Input Directory Location"),
			flowfile.JavaOnly("Entity Tracking Node Identifier").Alias("et-node-identifier").Doc("Part of the key in that cache."),
			flowfile.JavaOnly("Maximum Number of Files to Track").Alias("max-performance-metrics").Doc("Bounds the heap that NiFi spends on timings."),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The listing.")},
	Serial:        true,
	Prepare: func(c *listFile, setup *flowfile.Setup) error {
		if c.remote {
			setup.ShareState()
		}
		c.accounts = newAccounts()
		return c.prepare(setup)
	},
	Stop:   func(c *listFile) { c.lister.Stop() },
	Source: listFiles,
})

func listFiles(ctx context.Context, c *listFile, tx flowfile.Tx) error {
	return c.lister.Fire(tx, transfer.Listing[found]{
		Selection: []string{c.directory, fmt.Sprint(c.fileFilter), fmt.Sprint(c.pathFilter),
			fmt.Sprint(c.recurse, c.ignoreHidden, c.limits.MinAge, c.limits.MaxAge, c.limits.MinSize, c.limits.MaxSize)},
		MinAge:   c.limits.MinAge,
		Find:     func(isNew func(found) bool) ([]found, error) { return c.find(ctx, tx, isNew) },
		Describe: c.describe,
		Schema:   transfer.FileSchema,
		Row: func(file found) []record.Value {
			return transfer.FileRow(filepath.Base(file.path), filepath.Dir(file.path), file.Stamp(), record.Null(), record.Null(), record.Null())
		},
	})
}

func (c *listFile) find(ctx context.Context, tx flowfile.Tx, isNew func(found) bool) ([]found, error) {
	now, started := tx.Now(), time.Now()
	files, err := walk{
		selection: &c.selection, log: tx.Log(), now: now,
		wanted: func(file found) bool {
			if !isNew(file) {
				return false
			}
			err := checkReadable(file.path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				tx.Log().Warn("a file is not listed: it cannot be read", "file", file.path, "error", err)
			}
			return err == nil
		},
		timed: func(path string, took time.Duration) {
			if took > c.slowLook {
				tx.Log().Warn("a look at the disk exceeded the Max Disk Operation Time", "path", path, "took", took)
			}
		},
	}.list(ctx)
	if err != nil {
		return nil, err
	}
	if took := time.Since(started); took > c.slowListing {
		tx.Log().Warn("the listing exceeded the Max Directory Listing Time", "took", took)
	} else if c.logsTiming {
		tx.Log().Info("listed the directory", "new", len(files), "took", took)
	}
	return files, nil
}

func (c *listFile) describe(f flowfile.File, file found) {
	locate(f, file, "."+string(filepath.Separator))
	f.Set("file.size", strconv.FormatInt(file.size, 10))
	if c.includeAttributes {
		if info, err := os.Stat(file.path); err == nil {
			c.accounts.describe(f, file.path, info)
		}
	}
}
