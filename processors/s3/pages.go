package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/millrace/millrace/internal/transfer"
)

// listedObject is an object, or a version of one, in a listing.
type listedObject struct {
	Key, ETag, StorageClass string
	LastModified            time.Time
	Size                    int64
	Owner                   string `xml:"Owner>ID"`
	Version                 string `xml:"VersionId"`
	IsLatest                bool

	tags, metadata map[string]string
}

func (o *listedObject) Stamp() transfer.Stamp {
	name := o.Key
	if o.Version != "" {
		name += "\x00" + o.Version
	}
	return transfer.Stamp{Name: name, Modified: o.LastModified, Size: o.Size, Digest: o.ETag}
}

// page is the answer to any of the three calls that list.
type page struct {
	XMLName                                          xml.Name
	EncodingType                                     string
	IsTruncated                                      bool
	Contents, Version                                []*listedObject
	NextMarker, NextContinuationToken, NextKeyMarker string
	NextVersion                                      string `xml:"NextVersionIdMarker"`
}

// objects returns the page's objects and the query that leads on from them, which is nil after the last page.
func (p *page) objects(query url.Values) (objects []*listedObject, next url.Values, err error) {
	if name := p.XMLName.Local; name != "ListBucketResult" && name != "ListVersionsResult" && name != "ListBucketV2Result" {
		return nil, nil, fmt.Errorf("the answer is a %q, not a listing", name)
	}
	plain := func(key string) string {
		if p.EncodingType != "url" {
			return key
		}
		key, problem := url.QueryUnescape(key)
		err = errors.Join(err, problem)
		return key
	}
	objects, last := append(p.Contents, p.Version...), ""
	for _, o := range objects {
		o.Key, o.ETag, o.IsLatest = plain(o.Key), unquoted(o.ETag), o.IsLatest || !query.Has("versions")
		if last = o.Key; o.Version == "null" {
			o.Version = ""
		}
	}
	if !p.IsTruncated {
		return objects, nil, err
	}
	next = maps.Clone(query)
	name, marker := "marker", cmp.Or(plain(p.NextMarker), last)
	if query.Has("list-type") {
		name, marker = "continuation-token", p.NextContinuationToken
	} else if query.Has("versions") {
		name, marker = "key-marker", plain(p.NextKeyMarker)
		if next.Del("version-id-marker"); p.NextVersion != "" {
			next.Set("version-id-marker", p.NextVersion)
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
