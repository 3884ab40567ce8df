package sftp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// The values of Conflict Resolution.
const (
	conflictReplace = "REPLACE"
	conflictIgnore  = "IGNORE"
	conflictRename  = "RENAME"
	conflictReject  = "REJECT"
	conflictFail    = "FAIL"
	conflictNone    = "NONE"
)

var reject = flowfile.Relationship{Name: "reject", Fails: true, Description: "The file is empty, or its name is taken."}

// rejection is a reason to take that relationship.
type rejection struct{ error }

type putFile struct {
	server
	directory, temporaryName                       flowfile.Value[string]
	onConflict                                     string
	createDirectory, blind, rejectEmpty, dotRename bool
	fromNiFi1                                      bool
	batchSize                                      int
	stamp

	// Only a FlowFile from before configured, or one whose UUID is in unsettled, can already have been written.
	configured time.Time
	unsettled  sync.Map
}

// PutSFTP writes FlowFiles to a server.
var PutSFTP = flowfile.Define(flowfile.Spec[putFile]{
	Type: typePrefix + "PutSFTP",
	Doc:  "Writes each FlowFile to a file on an SFTP server, named by its filename attribute.",
	Tags: []string{"sftp", "file", "remote", "put", "write"},
	Differences: differences(staysQueued,
		"Up to 16 files are sent at a time. They get their final names in the order of the queue, and are first synced where the server can.",
		"A filename that is not a plain name, and an attribute that puts `..` into the Remote Path, go to failure. So does a file whose Permissions cannot be set.",
		"After a crash or a lost connection, a file that already has exactly the FlowFile's content counts as written and not as a conflict.",
		"A file is replaced in one step where the server can; NiFi deletes the old one first.",
	),
	Properties: func(c *putFile) []*flowfile.Property {
		return slices.Concat(c.server.properties(), []*flowfile.Property{
			flowfile.Expression(&c.directory, "Remote Path").Doc("The directory to write to, if not the user's own."),
			flowfile.Bool(&c.createDirectory, "Create Directory").Default("false").Doc("Create the directory if it does not exist."),
			blindProperty(&c.blind),
			flowfile.OneOf(&c.onConflict, "Conflict Resolution", conflictReplace, conflictIgnore, conflictRename, conflictReject, conflictFail, conflictNone).Default(conflictNone).
				Doc("What to do when the file exists. RENAME puts a number from 1 to 99 before the name. NONE does not look: it replaces the file or, in a flow from NiFi 1, fails to rename onto it."),
			flowfile.Bool(&c.rejectEmpty, "Reject Zero-Byte Files").Default("true").Doc("Send empty FlowFiles to reject."),
			flowfile.Bool(&c.dotRename, "Dot Rename").Default("true").Doc("Write under the name with a dot before it, and rename the whole file."),
			flowfile.Expression(&c.temporaryName, "Temporary Filename").NotEmpty().Doc("Write under this name instead."),
			batchSizeProperty(&c.batchSize),
		}, c.stamp.properties())
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The file is on the server."), flowfile.Failure.Doc("It could not be written."), reject},
	Outside:       true,
	Prepare: func(c *putFile, setup *flowfile.Setup) error {
		c.configured, c.fromNiFi1 = transfer.ConfiguredAt(setup), setup.NiFi1()
		return c.prepare(setup)
	},
	Start: func(_ context.Context, c *putFile, host flowfile.Host) error { return c.start(host) },
	Stop:  func(c *putFile) { c.stop() },
	Batch: func(ctx context.Context, c *putFile, tx flowfile.Tx) error {
		return c.change(ctx, tx, c.batchSize, func(f flowfile.File, l login) (*transfer.Job, error) { return c.plan(ctx, tx, f, l) })
	},
})

func (c *putFile) plan(ctx context.Context, tx flowfile.Tx, f flowfile.File, l login) (*transfer.Job, error) {
	u, err := c.newUpload(f)
	if err != nil {
		return nil, err
	}
	id := f.UUID()
	_, u.repeated = c.unsettled.Swap(id, true)
	u.repeated, u.log = u.repeated || f.EntryTime().Before(c.configured), tx.Log()
	return &transfer.Job{
		Keys: []string{join(u.directory, u.name), join(u.directory, u.draft)},
		Work: func(turn func() error) error {
			if u.size == 0 && c.rejectEmpty {
				return rejection{errors.New("the content is empty, and Reject Zero-Byte Files is true")}
			}
			return c.with(ctx, l, func(conn *connection) error { return u.put(conn, turn) })
		},
		Finish: func(err error) {
			c.unsettled.Delete(id)
			switch err = errors.Join(err, u.content.Close()); {
			case errors.As(err, new(rejection)):
				tx.Penalize(f)
				tx.Send(f, reject.Because(err.Error()))
			case err != nil:
				fail(tx, f, err)
			default:
				if u.sent {
					tx.Report(f, flowfile.Sent, l.uri(join(u.directory, u.name)))
				}
				tx.Send(f, flowfile.Success.Route())
			}
		},
	}, nil
}

func (c *putFile) newUpload(f flowfile.File) (u *upload, err error) {
	u = &upload{settings: c, name: f.Get(flowfile.Filename), size: f.Size()}
	if u.directory, err = directoryFor(&c.directory, f); err != nil {
		return nil, fmt.Errorf("work out the Remote Path: %w", err)
	}
	if err := checkName(u.name); err != nil {
		return nil, fmt.Errorf("the filename %w; put directories in the Remote Path", err)
	}
	if u.draft = u.name; c.temporaryName.IsSet() {
		u.draft, err = nameFor(&c.temporaryName, f)
	} else if c.dotRename {
		u.draft = "." + u.name
	}
	if err == nil {
		u.marks, err = c.marksFor(f)
	}
	if err == nil {
		u.content, err = f.Open()
	}
	return u, err
}
