package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/transfer"
)

type listObjects struct {
	store
	lister                             transfer.Lister[*listedObject]
	limits                             transfer.Limits
	prefix, delimiter, listType        string
	versions, writeTags, writeMetadata bool
}

// ListS3 lists the objects that are new in a bucket.
var ListS3 = flowfile.Define(flowfile.Spec[listObjects]{
	Type: typePrefix + "s3.ListS3",
	Doc:  "Emits an empty FlowFile for each object in a bucket that is new or has changed. FetchS3Object then reads it.",
	Tags: []string{"s3", "aws", "list", "source"},
	Differences: []string{
		"Both tracking strategies look back, because S3 dates an upload by its start. NiFi misses a slow upload once it has listed a newer object.",
		"They keep their state with the processor, where it commits with the listing. Objects are sent oldest first.",
	},
	Writes: map[string]string{
		flowfile.Filename: "The object's key.", "s3.bucket": "The bucket.", "s3.region": "Its region.", "s3.etag": "The object's ETag.",
		"s3.lastModified": "When it was written, in milliseconds since 1970.", "s3.length": "Its size in bytes.", "s3.storeClass": "Its storage class.",
		"s3.owner": "Its owner's ID, if the listing has it.", "s3.version": "Its version, under Use Versions.", "s3.isLatest": "Whether that is the latest.",
		"s3.tag.*": "Its tags, under Write Object Tags.", "s3.user.metadata.*": "Its user metadata, under Write User Metadata.",
	},
	Stateful: "A time before which everything has been listed, and the objects listed since. It is cleared when the endpoint, bucket, prefix, delimiter or Use Versions changes.",
	Schedule: "1 min",
	Properties: func(c *listObjects) []*flowfile.Property {
		c.limits, c.lister.Backdated = transfer.NoLimits(), true
		return append(append(c.properties(""), c.lister.Properties()...),
			flowfile.Text(&c.prefix, "Prefix").Alias("prefix").Env().Doc("List only the keys that begin with this."),
			flowfile.Text(&c.delimiter, "Delimiter").Alias("delimiter").Doc("Pass over the keys that have this after the prefix. A slash keeps the listing to one folder."),
			flowfile.Bool(&c.versions, "Use Versions").Alias("use-versions").Default("false").Doc("List every version of each object."),
			flowfile.Choice(&c.listType, "List Type", flowfile.Opt("1", "1").Display("List Objects V1"), flowfile.Opt("2", "2").Display("List Objects V2")).
				Alias("list-type").Default("1").Doc("Which of S3's two calls to use."),
			flowfile.Duration(&c.limits.MinAge, "Minimum Object Age").Alias("min-age").Default("0 sec").Doc("Wait until an object is this old."),
			flowfile.Duration(&c.limits.MaxAge, "Maximum Object Age").Alias("max-age").Doc("Pass over older objects."),
			flowfile.JavaOnly("Listing Batch Size").Doc("Bounds the heap that NiFi spends on a listing."),
			flowfile.Bool(&c.writeTags, "Write Object Tags").Alias("write-s3-object-tags").Default("false").Doc("Add each object's tags, which costs a request."),
			flowfile.Bool(&c.writeMetadata, "Write User Metadata").Alias("write-s3-user-metadata").Default("false").Doc("Add each object's user metadata, which costs a request."),
			c.payerProperty(),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The listing.")},
	Serial:        true,
	PrimaryOnly:   true,
	Outside:       true,
	Prepare:       func(c *listObjects, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start: func(_ context.Context, c *listObjects, _ flowfile.Host) error {
		c.start()
		return nil
	},
	Stop: func(c *listObjects) {
		c.lister.Stop()
		c.stop()
	},
	Source: listBucket,
})

func listBucket(ctx context.Context, c *listObjects, tx flowfile.Tx) error {
	bucket, err := c.bucketFor(nil)
	if err != nil {
		return err
	}
	listing := transfer.Listing[*listedObject]{
		Selection: []string{fmt.Sprint(c.endpoint), bucket.bucket, c.prefix, c.delimiter, strconv.FormatBool(c.versions)},
		MinAge:    c.limits.MinAge,
		Find: func(isNew func(*listedObject) bool) (found []*listedObject, err error) {
			now := tx.Now()
			err = c.list(ctx, bucket, c.query(), func(o *listedObject) {
				if c.limits.Accepts(now, o.LastModified, o.Size) && isNew(o) {
					found = append(found, o)
				}
			})
			return found, err
		},
		Describe:   func(f flowfile.File, o *listedObject) { o.describe(f, bucket) },
		Schema:     listingSchema,
		Row:        func(o *listedObject) []record.Value { return o.row(bucket) },
		Attributes: map[string]string{"s3.region": bucket.region},
	}
	if log := tx.Log(); c.writeTags || c.writeMetadata {
		listing.Complete = func(objects []*listedObject) error {
			return transfer.ForEach(len(objects), transfer.Width, func(i int) error { return c.complete(ctx, log, bucket, objects[i]) })
		}
	}
	return c.lister.Fire(tx, listing)
}

func (c *listObjects) query() url.Values {
	query := url.Values{}
	if c.prefix != "" {
		query.Set("prefix", c.prefix)
	}
	if c.delimiter != "" {
		query.Set("delimiter", c.delimiter)
	}
	if c.versions {
		query.Set("versions", "")
	} else if c.listType == "2" {
		query.Set("list-type", "2")
	}
	return query
}

// complete lists an object without the details that S3 refuses, since one such object must not stop the others.
func (c *listObjects) complete(ctx context.Context, log *slog.Logger, object place, o *listedObject) error {
	object.key = o.Key
	tolerate := func(err error) error {
		if err == nil || transfer.IsUnavailable(err) {
			return err
		}
		log.Warn("an object is listed without its tags or metadata", "error", err)
		return nil
	}
	if c.writeMetadata {
		header, err := c.headers(ctx, request{method: http.MethodHead, place: object, query: versionQuery(o.Version)})
		if err := tolerate(err); err != nil {
			return err
		}
		o.metadata = userMetadata(header)
	}
	if !c.writeTags {
		return nil
	}
	var tagging struct {
		XMLName xml.Name                      `xml:"Tagging"`
		Tags    []struct{ Key, Value string } `xml:"TagSet>Tag"`
	}
	query := versionQuery(o.Version)
	query.Set("tagging", "")
	_, err := c.document(ctx, request{method: http.MethodGet, place: object, query: query}, &tagging)
	o.tags = map[string]string{}
	for _, tag := range tagging.Tags {
		o.tags[tag.Key] = tag.Value
	}
	return tolerate(err)
}

func (o *listedObject) class() string { return cmp.Or(o.StorageClass, "STANDARD") }

func (o *listedObject) describe(f flowfile.File, bucket place) {
	f.Set(flowfile.Filename, o.Key)
	f.Set("s3.bucket", bucket.bucket)
	f.Set("s3.region", bucket.region)
	f.Set("s3.etag", o.ETag)
	f.Set("s3.lastModified", strconv.FormatInt(o.LastModified.UnixMilli(), 10))
	f.Set("s3.length", strconv.FormatInt(o.Size, 10))
	f.Set("s3.storeClass", o.class())
	f.Set("s3.isLatest", strconv.FormatBool(o.IsLatest))
	setIfAny(f, "s3.owner", o.Owner)
	setIfAny(f, "s3.version", o.Version)
	for name, value := range o.tags {
		f.Set("s3.tag."+name, value)
	}
	for name, value := range o.metadata {
		f.Set("s3.user.metadata."+name, value)
	}
}

func listingSchema() *record.Schema {
	field, texts := transfer.Field, record.MapOf(record.Type{Kind: record.KindString})
	return record.NewSchema(
		field("key", record.KindString, false), field("bucket", record.KindString, false), field("owner", record.KindString, true),
		field("etag", record.KindString, false), field("lastModified", record.KindTimestamp, false), field("size", record.KindLong, false),
		field("storageClass", record.KindString, false), field("latest", record.KindBoolean, false), field("versionId", record.KindString, true),
		record.Field{Name: "tags", Type: texts, Nullable: true}, record.Field{Name: "userMetadata", Type: texts, Nullable: true},
	)
}

func (o *listedObject) row(bucket place) []record.Value {
	return []record.Value{
		record.String(o.Key), record.String(bucket.bucket), textOrNull(o.Owner),
		record.String(o.ETag), record.FromTime(record.KindTimestamp, o.LastModified), record.Long(o.Size),
		record.String(o.class()), record.Boolean(o.IsLatest), textOrNull(o.Version), mapOrNull(o.tags), mapOrNull(o.metadata),
	}
}

func textOrNull(text string) record.Value {
	if text == "" {
		return record.Null()
	}
	return record.String(text)
}

func mapOrNull(texts map[string]string) record.Value {
	if texts == nil {
		return record.Null()
	}
	var pairs []record.Value
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		pairs = append(pairs, record.String(name), record.String(texts[name]))
	}
	return record.Map(pairs)
}
