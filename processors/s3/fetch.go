package s3

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"net/http"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/transfer"
)

type fetchObject struct {
	objects
	version                 flowfile.Value[string]
	rangeStart, rangeLength flowfile.Value[int64]
}

// FetchS3Object reads the object that a FlowFile names.
var FetchS3Object = flowfile.Define(flowfile.Spec[fetchObject]{
	Type:        typePrefix + "s3.FetchS3Object",
	Doc:         "Replaces a FlowFile's content with that of an object in S3. Each entry of the object's user metadata becomes an attribute.",
	Tags:        []string{"s3", "aws", "fetch", "get"},
	Differences: []string{staysQueued, "A Content-Disposition that begins with `inline` or `attachment` is never taken for a file's name."},
	Writes: withObjectAttributes(map[string]string{
		flowfile.Filename: "The last part of the name in the object's Content-Disposition, if it has one.",
		flowfile.Path:     "The part before that.",
		"absolute.path":   "Both parts.",
		flowfile.MIMEType: "The object's Content-Type.",
		"hash.value":      "The checksum that S3 keeps, if any.",
		"hash.algorithm":  "Its kind.",
	}),
	Properties: func(c *fetchObject) []*flowfile.Property {
		return c.properties(
			flowfile.Expression(&c.version, "Version").Doc("The version to read, if not the latest."),
			flowfile.PerFile(&c.rangeStart, "Range Start", flowfile.ParseDataSize).Alias("range-start").Doc("How much to pass over at the start, such as 100 B."),
			flowfile.PerFile(&c.rangeLength, "Range Length", parseRangeLength).Alias("range-length").Doc("The most to read."),
			c.payerProperty(), c.encryptionProperty(),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("The object was read."), flowfile.Failure.Doc("It does not exist, may not be read, or does not match its checksum.")},
	Outside:       true,
	Prepare:       func(c *fetchObject, setup *flowfile.Setup) error { return c.prepare(setup) },
	Start: func(_ context.Context, c *fetchObject, _ flowfile.Host) error {
		c.start()
		return nil
	},
	Stop: func(c *fetchObject) { c.stop() },
	Batch: func(ctx context.Context, c *fetchObject, tx flowfile.Tx) error {
		return c.run(ctx, tx, false, func(f flowfile.File, object place) (*transfer.Job, error) { return c.plan(ctx, tx, f, object) })
	},
})

func parseRangeLength(text string) (int64, error) {
	length, err := flowfile.ParseDataSize(text)
	if err == nil && length < 1 {
		err = errors.New("it must be at least 1 B")
	}
	return length, err
}

func (c *fetchObject) plan(ctx context.Context, tx flowfile.Tx, f flowfile.File, object place) (*transfer.Job, error) {
	version, versionErr := c.version.For(f)
	start, startErr := c.rangeStart.For(f)
	length, lengthErr := c.rangeLength.For(f)
	if err := errors.Join(versionErr, startErr, lengthErr); err != nil {
		return nil, err
	}
	get := request{method: http.MethodGet, place: object, query: versionQuery(version), header: http.Header{"X-Amz-Checksum-Mode": {"ENABLED"}}}
	if length > 0 {
		get.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", start, uint64(start)+uint64(length)-1)}}
	} else if start > 0 {
		get.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-", start)}}
	}
	get.header = c.withEncryption(get.header, false)
	var header http.Header
	content := f.Writer()
	return &transfer.Job{
		Work: func(func() error) error {
			return c.send(ctx, get, func(response *httpclient.Response) error {
				if header = response.Header; get.header["Range"] != nil && response.Status != http.StatusPartialContent {
					return errors.New("the server ignored the range")
				}
				return download(content, response)
			})
		},
		Finish: func(err error) {
			if err == nil {
				err = content.Close()
			}
			if err != nil {
				fail(tx, f, err)
				return
			}
			describeContent(f, object.key, header)
			c.succeed(tx, f, flowfile.Fetched, object, header)
		},
	}, nil
}

func checksumOf(header http.Header) (algorithm, value string) {
	for _, algorithm := range []string{"CRC32", "CRC32C", "CRC64NVME", "SHA256", "SHA1"} {
		if value := header.Get("X-Amz-Checksum-" + algorithm); value != "" {
			return algorithm, value
		}
	}
	return "", ""
}

func newChecksum(algorithm string) hash.Hash {
	const nvme = 0x9a6c9329ac4bc9b5
	switch algorithm {
	case "CRC32":
		return crc32.NewIEEE()
	case "CRC32C":
		return crc32.New(crc32.MakeTable(crc32.Castagnoli))
	case "CRC64NVME":
		return crc64.New(crc64.MakeTable(nvme))
	case "SHA1":
		return sha1.New()
	}
	return sha256.New()
}

// download checks a whole object's checksum. One that ends in a count of parts is not a checksum of the content.
func download(w io.Writer, response *httpclient.Response) error {
	algorithm, want := checksumOf(response.Header)
	if want == "" || strings.Contains(want, "-") || response.Status != http.StatusOK {
		_, err := io.Copy(w, response)
		return transfer.Unavailable(err)
	}
	sum := newChecksum(algorithm)
	if _, err := io.Copy(io.MultiWriter(w, sum), response); err != nil {
		return transfer.Unavailable(err)
	}
	if got := base64.StdEncoding.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("the content has the %s checksum %s, and should have %s", algorithm, got, want)
	}
	return nil
}

func describeContent(f flowfile.File, key string, header http.Header) {
	if name := header.Get("Content-Disposition"); name != "" {
		if kind, _, _ := strings.Cut(strings.ToLower(name), ";"); kind == inline || kind == attachment {
			name = key
		} else {
			name = unescapedOrAsIs(name)
		}
		if slash := strings.LastIndexByte(name, '/'); slash >= 0 && slash < len(name)-1 {
			f.Set(flowfile.Path, name[:slash])
			f.Set("absolute.path", name)
			name = name[slash+1:]
		}
		f.Set(flowfile.Filename, name)
	}
	algorithm, value := checksumOf(header)
	setIfAny(f, "hash.algorithm", algorithm)
	setIfAny(f, "hash.value", value)
	setIfAny(f, flowfile.MIMEType, header.Get("Content-Type"))
	for name, value := range userMetadata(header) {
		f.Set(name, value)
	}
}
