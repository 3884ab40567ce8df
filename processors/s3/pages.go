package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/transfer"
	"github.com/millrace/millrace/internal/xmlscan"
)

// listedObject is an object, or a version of one, in a listing.
type listedObject struct {
	Key, ETag, StorageClass string
	LastModified            time.Time
	Size                    int64
	Owner, Version          string
	IsLatest                bool

	tags, metadata map[string]string
}

func (o *listedObject) Stamp() transfer.Stamp {
	name := o.Key
	if o.Version != "" {
		name += "\x00" + o.Version
	}
	stamp := transfer.Stamp{Name: name, Modified: o.LastModified, Size: o.Size, Digest: o.ETag}
	// S3 dates an object by the start of its upload. The ETag of one in parts ends in their count.
	if o.Size > minPart || strings.Contains(o.ETag, "-") {
		stamp.Pace = transfer.Slow
	}
	return stamp
}

// page is the answer to any of the three calls that list.
type page struct {
	kind, encoding                                    string
	truncated                                         bool
	listed                                            []*listedObject
	nextMarker, nextToken, nextKeyMarker, nextVersion string
}

// parse is by hand because every listing reads the whole bucket, and encoding/xml would take most of its time.
func (p *page) parse(body []byte) error {
	scanner := xmlscan.New(bytes.NewReader(body), xmlscan.Options{})
	defer scanner.Release()
	*p = page{}
	var text []byte
	var object *listedObject
	for {
		token, err := scanner.Next()
		_, name := xmlscan.SplitName(scanner.Name)
		switch depth := scanner.Depth(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token == xmlscan.Text:
			text = append(text, scanner.Text...)
		case token == xmlscan.Start:
			if text = text[:0]; depth == 1 {
				p.kind = string(name)
			} else if depth == 2 && (string(name) == "Contents" || string(name) == "Version") {
				object = new(listedObject)
				p.listed = append(p.listed, object)
			}
		case token != xmlscan.End:
		case depth == 1:
			object, err = nil, p.set(name, text)
		case object != nil:
			err = object.set(name, text)
		}
		if err != nil {
			return err
		}
	}
}

func (p *page) set(name, text []byte) (err error) {
	switch string(name) {
	case "EncodingType":
		p.encoding = string(text)
	case "IsTruncated":
		p.truncated, err = strconv.ParseBool(string(bytes.TrimSpace(text)))
	case "NextMarker":
		p.nextMarker = string(text)
	case "NextContinuationToken":
		p.nextToken = string(text)
	case "NextKeyMarker":
		p.nextKeyMarker = string(text)
	case "NextVersionIdMarker":
		p.nextVersion = string(text)
	}
	return err
}

func (o *listedObject) set(name, text []byte) (err error) {
	switch string(name) {
	case "Key":
		o.Key = string(text)
	case "ETag":
		o.ETag = unquoted(string(text))
	case "StorageClass":
		o.StorageClass = string(text)
	case "ID": // of the Owner
		o.Owner = string(text)
	case "VersionId":
		o.Version = string(text)
	case "LastModified":
		err = o.LastModified.UnmarshalText(text)
	case "Size":
		o.Size, err = strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
	case "IsLatest":
		o.IsLatest, err = strconv.ParseBool(string(bytes.TrimSpace(text)))
	}
	return err
}

// objects returns the page's objects and the query that leads on from them, which is nil after the last page.
func (p *page) objects(query url.Values) (objects []*listedObject, next url.Values, err error) {
	if name := p.kind; name != "ListBucketResult" && name != "ListVersionsResult" && name != "ListBucketV2Result" {
		return nil, nil, fmt.Errorf("the answer is a %q, not a listing", name)
	}
	plain := func(key string) string {
		if p.encoding != "url" {
			return key
		}
		key, problem := url.QueryUnescape(key)
		err = errors.Join(err, problem)
		return key
	}
	objects, last := p.listed, ""
	for _, o := range objects {
		o.Key, o.IsLatest = plain(o.Key), o.IsLatest || !query.Has("versions")
		if last = o.Key; o.Version == "null" {
			o.Version = ""
		}
	}
	if !p.truncated {
		return objects, nil, err
	}
	next = maps.Clone(query)
	name, marker := "marker", cmp.Or(plain(p.nextMarker), last)
	if query.Has("list-type") {
		name, marker = "continuation-token", p.nextToken
	} else if query.Has("versions") {
		name, marker = "key-marker", plain(p.nextKeyMarker)
		if next.Del("version-id-marker"); p.nextVersion != "" {
			next.Set("version-id-marker", p.nextVersion)
		}
	}
	if next.Set(name, marker); marker == "" || next.Encode() == query.Encode() {
		return nil, nil, errors.New("the server says that there is another page, but not where")
	}
	return objects, next, err
}

// list calls visit for each object of each page.
func (s *store) list(ctx context.Context, bucket place, query url.Values, visit func(*listedObject)) error {
	// XML cannot hold every character that a key can.
	for query.Set("encoding-type", "url"); query != nil; {
		var p page
		if _, err := s.document(ctx, request{method: http.MethodGet, place: bucket, query: query}, &p); err != nil {
			return err
		}
		objects, next, err := p.objects(query)
		if err != nil {
			return fmt.Errorf("list %s: %w", bucket, err)
		}
		for _, o := range objects {
			visit(o)
		}
		query = next
	}
	return nil
}
