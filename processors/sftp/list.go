package sftp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/transfer"
)

type listFiles struct {
	server
	selection
	limits transfer.Limits
	lister transfer.Lister[found]
}

// ListSFTP lists the files that are new on a server.
var ListSFTP = flowfile.Define(flowfile.Spec[listFiles]{
	Type: typePrefix + "ListSFTP",
	Doc:  "Emits an empty FlowFile for each file on an SFTP server that is new or has changed. FetchSFTP then reads it.",
	Tags: []string{"sftp", "file", "remote", "list", "source"},
	Differences: differences(
		"Files are tracked as by ListFile, in the processor's own state. The strategy Time Window is the same as Tracking Timestamps.",
		"A listing is never cut short. A fault in a subdirectory, other than a lack of permission, stops it, so that no file is missed.",
	),
	Writes: withFileAttributes(map[string]string{
		flowfile.Path: "Its directory, beginning with the Remote Path.", "file.size": "Its size in bytes.",
		"sftp.remote.host": "The server.", "sftp.remote.port": "Its port.", "sftp.listing.user": "The user who listed.",
	}),
	Stateful: "A time before which everything has been listed, and the files listed since. It is cleared when the server, the user, the directory or a name filter changes.",
	Schedule: "1 min",
	Properties: func(c *listFiles) []*flowfile.Property {
		return append(slices.Concat(c.server.properties(), c.selection.properties(), c.limits.Properties(),
			c.lister.Properties(flowfile.Opt("time-window", transfer.ByTimestamps).Display("Time Window").Doc("The same as Tracking Timestamps.")),
			c.lister.FileSystemProperties(),
		), flowfile.JavaOnly("Remote Poll Batch Size").Retired().Doc("NiFi 2 has dropped it."))
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The listing.")},
	Serial:        true,
	PrimaryOnly:   true,
	Outside:       true,
	Prepare: func(c *listFiles, setup *flowfile.Setup) error {
		if c.directory = cmp.Or(c.directory, "."); len(c.directory) > 1 {
			c.directory = strings.TrimSuffix(c.directory, "/")
		}
		return c.prepare(setup)
	},
	Start: func(_ context.Context, c *listFiles, host flowfile.Host) error { return c.start(host) },
	Stop: func(c *listFiles) {
		c.lister.Stop()
		c.stop()
	},
	Source: listNew,
})

func listNew(ctx context.Context, c *listFiles, tx flowfile.Tx) error {
	l, err := c.loginFor(nil)
	if err != nil {
		return err
	}
	return c.lister.Fire(tx, transfer.Listing[found]{
		Selection: []string{l.name(), c.directory, fmt.Sprint(c.fileFilter), fmt.Sprint(c.pathFilter), fmt.Sprint(c.recurse, c.followLinks, c.ignoreDotted)},
		MinAge:    c.limits.MinAge,
		Find: func(isNew func(found) bool) (files []found, err error) {
			now := tx.Now()
			err = c.with(ctx, l, func(conn *connection) (err error) {
				files, err = c.list(ctx, conn, tx.Log())
				return err
			})
			return slices.DeleteFunc(files, func(file found) bool {
				return !c.limits.Accepts(now, file.info.ModTime(), file.info.Size()) || !isNew(file)
			}), err
		},
		Describe: func(f flowfile.File, file found) {
			file.describe(f)
			f.Set(flowfile.Path, file.directory)
			f.Set("file.size", strconv.FormatInt(file.info.Size(), 10))
			f.Set("sftp.remote.host", l.hostname)
			f.Set("sftp.remote.port", l.port)
			f.Set("sftp.listing.user", l.user)
		},
		Schema: transfer.FileSchema,
		Row: func(file found) []record.Value {
			permissions, owner, group := file.ownership()
			return transfer.FileRow(file.name, file.directory, file.Stamp(), record.String(permissions), record.String(owner), record.String(group))
		},
	})
}
