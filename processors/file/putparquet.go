package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/parquet"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/transfer"
)

type putParquet struct {
	parquet.Settings
	reader     record.ReaderFactory
	directory  flowfile.Value[string]
	overwrite  bool
	mode       fs.FileMode
	hasMode    bool
	ownership  stamp
	configured time.Time
}

// PutParquet writes records to a Parquet file.
var PutParquet = flowfile.Define(flowfile.Spec[putParquet]{
	Type: "org.apache.nifi.processors.parquet.PutParquet",
	Doc:  "Writes the records of each FlowFile to a Parquet file named by its filename attribute. The file appears whole, and is synced before the FlowFile goes on.",
	Tags: []string{"file", "local", "put", "parquet", "record"},
	Differences: append(parquet.WritingDifferences(), localOnly, "No .crc files are written.",
		"A FlowFile from before a restart succeeds if the file already has exactly its records."),
	Writes: map[string]string{"absolute.hdfs.path": "The directory written to.", flowfile.RecordCount: "The number of records."},
	Properties: func(c *putParquet) []*flowfile.Property {
		return slices.Concat([]*flowfile.Property{
			recordio.ReaderProperty(&c.reader),
			flowfile.PerFile(&c.directory, "Directory", parseLocalPath).Required().Doc("The directory to write to, which is created if need be."),
			flowfile.Bool(&c.overwrite, "Overwrite Files").Alias("overwrite").Default("false").Required().Doc("Whether an existing file is replaced."),
			flowfile.Parsed(&c.mode, "Permissions Umask", func(text string) (fs.FileMode, error) {
				mask, err := strconv.ParseUint(text, 8, 9)
				return 0o666 &^ fs.FileMode(mask), err
			}).Alias("permissions-umask").IsSet(&c.hasMode).Doc("The permissions that the file does not get, in octal, as in 027."),
			flowfile.Expression(&c.ownership.owner, "Remote Owner").Alias("remote-owner").Doc("The owner of the file."),
			flowfile.Expression(&c.ownership.group, "Remote Group").Alias("remote-group").Doc("The group of the file."),
			flowfile.JavaOnly("Remove CRC Files").Alias("remove-crc-files").Default("false"),
		}, c.LayoutProperties(), c.ListProperties(), hadoopProperties())
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The file is on disk."), flowfile.Retry.Doc("The file could not be written."), flowfile.Failure.Doc("The records are at fault, or the file exists."),
	},
	Effect: true,
	Prepare: func(c *putParquet, setup *flowfile.Setup) error {
		c.configured = transfer.ConfiguredAt(setup)
		return nil
	},
	Each: func(ctx context.Context, c *putParquet, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		err := c.put(ctx, tx, f)
		if err == nil {
			return flowfile.Success.Route(), nil
		}
		return routeFileFault(ctx, tx, f, err)
	},
})

func routeFileFault(ctx context.Context, tx flowfile.Tx, f flowfile.File, err error) (flowfile.Route, error) {
	if errors.Is(err, flowfile.ErrStorage) || ctx.Err() != nil {
		return flowfile.Route{}, err
	}
	if tx.Penalize(f); record.IsIOError(err) {
		return flowfile.Retry.Because(err.Error()), nil
	}
	return flowfile.Failure.Because(err.Error()), nil
}

func (c *putParquet) put(ctx context.Context, tx flowfile.Tx, f flowfile.File) error {
	directory, name, err := destinationOf(&c.directory, f)
	if err != nil {
		return err
	}
	if err := makeDirectory(directory, nil); err != nil {
		return record.IOError(err)
	}
	var count int64
	encode := func(w io.Writer) error {
		reader, err := c.reader.NewReader(f)
		if err != nil {
			return err
		}
		defer reader.Close()
		count, err = c.Copy(ctx, f, reader, w)
		return err
	}
	target := filepath.Join(directory, name)
	var fault error
	err = publish(target, f.UUID(), c.overwrite, func(file *os.File) error {
		if c.hasMode {
			if err := file.Chmod(c.mode); err != nil {
				return err
			}
		}
		c.ownership.setOwnership(tx.Log(), f, file.Name())
		fault = encode(file)
		return fault
	})
	if errors.Is(err, fs.ErrExist) {
		if sum := sha256.New(); !f.EntryTime().Before(c.configured) || encode(sum) != nil || !hasDigest(target, sum.Sum(nil)) {
			return fmt.Errorf("%s exists, and Overwrite Files is false", target)
		}
		err = syncDirectory(directory)
	}
	if fault != nil {
		return fault
	} else if err != nil {
		return record.IOError(fmt.Errorf("write %s: %w", target, err))
	}
	f.Set("absolute.hdfs.path", directory)
	f.Set(flowfile.RecordCount, strconv.FormatInt(count, 10))
	tx.Report(f, flowfile.Sent, fileURI(target))
	return nil
}
