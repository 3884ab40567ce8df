package s3

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

type putObject struct {
	objects
	description
	multipart
}

// PutS3Object writes FlowFiles to S3.
var PutS3Object = flowfile.Define(flowfile.Spec[putObject]{
	Type: typePrefix + "s3.PutS3Object",
	Doc:  "Writes each FlowFile's content to an object in S3, replacing any of the same key.",
	Tags: []string{"s3", "aws", "put", "write"},
	Differences: []string{
		staysQueued,
		"Up to 16 objects are sent at a time. Those with the same key keep their order, and an empty one, such as `_SUCCESS`, waits for all before it.",
		"A multipart upload that is interrupted starts afresh, and its parts grow if there would be more than 10,000.",
		"A Canned ACL that is not known goes to failure; NiFi stores the object without it.",
	},
	Writes: withObjectAttributes(map[string]string{
		"s3.key":                "The object's key.",
		"s3.contenttype":        "The Content Type, if set.",
		"s3.contentdisposition": "The Content Disposition, if set.",
		"s3.cachecontrol":       "The Cache Control, if set.",
		"s3.storeClass":         "The storage class.",
		"s3.usermetadata":       "The user metadata, as lines of name=value.",
		"s3.apimethod":          "putobject or multipartupload.",
		"s3.uploadId":           "The id of a multipart upload.",
	}),
	Properties: func(c *putObject) []*flowfile.Property {
		return slices.Concat(c.objects.properties(
			flowfile.Bool(&c.pathStyle, "Use Path Style Access").Alias("use-path-style-access").Default("false").Doc("Name the bucket in the path, not in the host."),
			flowfile.JavaOnly("Use Chunked Encoding").Alias("use-chunked-encoding").Doc("Content is always sent in one piece of known length."),
			flowfile.Unsupported("Resource Transfer Source").Default("FLOWFILE_CONTENT"),
			flowfile.Unsupported("File Resource Service"),
			c.encryptionProperty(),
		), c.multipart.properties(), c.description.properties())
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The object is stored."), flowfile.Failure.Doc("S3 refused it.")},
	Outside:       true,
	Prepare:       func(c *putObject, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start: func(_ context.Context, c *putObject, _ flowfile.Host) error {
		c.start()
		return nil
	},
	Stop: func(c *putObject) { c.stop() },
	Batch: func(ctx context.Context, c *putObject, tx flowfile.Tx) error {
		return c.run(ctx, tx, true, func(f flowfile.File, object place) (*transfer.Job, error) { return c.plan(ctx, tx, f, object) })
	},
})

func (c *putObject) plan(ctx context.Context, tx flowfile.Tx, f flowfile.File, object place) (*transfer.Job, error) {
	header, attributes, err := c.describe(f)
	if err != nil {
		return nil, err
	}
	content, err := f.Open()
	if err != nil {
		return nil, err
	}
	u := &upload{store: &c.store, object: object, header: c.withEncryption(header, true), content: &sharedContent{content: content}, size: f.Size()}
	log := tx.Log()
	var stored http.Header
	return &transfer.Job{
		Keys: []string{object.String()},
		Work: func(turn func() error) (err error) {
			if c.sweepIsDue(object.bucket) {
				c.sweep(ctx, &c.store, object, log)
			}
			if u.size == 0 {
				if err := turn(); err != nil {
					return err
				}
			}
			if u.size > c.threshold {
				stored, err = u.inParts(ctx, c.partSize)
			} else {
				stored, err = u.put(ctx, nil, u.header, 0, u.size)
			}
			return err
		},
		Finish: func(err error) {
			if err = errors.Join(err, content.Close()); err != nil {
				fail(tx, f, err)
				return
			}
			for name, value := range attributes {
				setIfAny(f, name, value)
			}
			f.Set("s3.key", object.key)
			if f.Set("s3.apimethod", "putobject"); u.id != "" {
				f.Set("s3.apimethod", "multipartupload")
				f.Set("s3.uploadId", u.id)
			}
			c.succeed(tx, f, flowfile.Sent, object, stored)
		},
	}, nil
}
