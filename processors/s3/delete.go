package s3

import (
	"context"
	"net/http"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

const staysQueued = "While the server is unreachable or refuses the credentials, FlowFiles stay queued and are tried again; NiFi sends them to failure. " +
	"`s3.exception` holds a message, not the name of a Java class."

type deleteObject struct {
	objects
	version flowfile.Value[string]
}

// DeleteS3Object deletes the object that a FlowFile names.
var DeleteS3Object = flowfile.Define(flowfile.Spec[deleteObject]{
	Type:        typePrefix + "s3.DeleteS3Object",
	Doc:         "Deletes an object from S3, once the FlowFile that names it is durable. An object that does not exist counts as deleted.",
	Tags:        []string{"s3", "aws", "delete"},
	Differences: []string{staysQueued},
	Writes:      withErrorAttributes(map[string]string{}),
	Properties: func(c *deleteObject) []*flowfile.Property {
		properties := c.properties(flowfile.Expression(&c.version, "Version").Doc("The version to delete for good. Without one, a bucket that keeps versions adds a delete marker."))
		for _, key := range []string{"FullControl User List", "Read Permission User List", "Write Permission User List", "Read ACL User List", "Write ACL User List", "Owner"} {
			properties = append(properties, flowfile.JavaOnly(key).Retired().Doc("It has no effect in NiFi either."))
		}
		return properties
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The object is gone."), flowfile.Failure.Doc("S3 refused to delete it.")},
	Outside:       true,
	Prepare:       func(c *deleteObject, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start: func(_ context.Context, c *deleteObject, _ flowfile.Host) error {
		c.start()
		return nil
	},
	Stop: func(c *deleteObject) { c.stop() },
	Batch: func(ctx context.Context, c *deleteObject, tx flowfile.Tx) error {
		return c.run(ctx, tx, true, func(f flowfile.File, object place) (*transfer.Job, error) {
			version, err := c.version.For(f)
			return &transfer.Job{
				Work: func(func() error) error {
					_, err := c.headers(ctx, request{method: http.MethodDelete, place: object, query: versionQuery(version)})
					return err
				},
				Finish: func(err error) {
					if err != nil {
						fail(tx, f, err)
						return
					}
					tx.Report(f, flowfile.Invoked, c.url(object).String())
					tx.Send(f, flowfile.Success.Route())
				},
			}, err
		})
	},
})
