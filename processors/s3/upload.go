package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/transfer"
)

// S3's limits on a multipart upload.
const (
	minPart  = 5 << 20
	maxPart  = 5 << 30
	maxParts = 10000
)

const (
	partsAtOnce = 4
	// A body up to inMemory is read once and leaves in one write.
	inMemory = 64 << 10
)

// multipart holds the settings for large objects.
type multipart struct {
	threshold, partSize int64
	sweepEvery, maxAge  time.Duration

	lock  sync.Mutex
	swept map[string]time.Time // by bucket
}

func (m *multipart) properties() []*flowfile.Property {
	partSized := func(text string) error {
		if size, err := flowfile.ParseDataSize(text); err == nil && (size < minPart || size > maxPart) {
			return errors.New("it must be from 5 MB to 5 GB")
		}
		return nil
	}
	return []*flowfile.Property{
		flowfile.DataSize(&m.threshold, "Multipart Threshold").Default("5 GB").Check(partSized).Doc("Larger content is sent in parts, four at a time."),
		flowfile.DataSize(&m.partSize, "Multipart Part Size").Default("5 GB").Check(partSized).Doc("The size of a part. It costs no memory."),
		flowfile.Duration(&m.sweepEvery, "Multipart Upload AgeOff Interval").Default("60 min").Doc("How often a bucket that is written to is searched for abandoned uploads."),
		flowfile.Duration(&m.maxAge, "Multipart Upload Max Age Threshold").Default("7 days").Doc("The age at which any unfinished upload in that bucket is aborted."),
		flowfile.JavaOnly("Temporary Directory Multipart State").Alias("s3-temporary-directory-multipart").Doc("Where NiFi notes the parts that it has sent."),
	}
}

func (m *multipart) sweepIsDue(bucket string) bool {
	m.lock.Lock()
	defer m.lock.Unlock()
	if last, ok := m.swept[bucket]; ok && time.Since(last) < m.sweepEvery {
		return false
	}
	if m.swept == nil {
		m.swept = map[string]time.Time{}
	}
	m.swept[bucket] = time.Now()
	return true
}

// sweep aborts old uploads, whose parts are billed. Many writers may not list them, so a fault is only noted.
func (m *multipart) sweep(ctx context.Context, s *store, bucket place, log *slog.Logger) {
	bucket.key = ""
	for query := (url.Values{"uploads": {""}}); ; {
		var page struct {
			XMLName     xml.Name `xml:"ListMultipartUploadsResult"`
			IsTruncated bool
			NextKey     string `xml:"NextKeyMarker"`
			NextID      string `xml:"NextUploadIdMarker"`
			Upload      []struct {
				Key       string
				ID        string `xml:"UploadId"`
				Initiated time.Time
			}
		}
		_, err := s.document(ctx, request{method: http.MethodGet, place: bucket, query: query}, &page)
		for _, old := range page.Upload {
			if old.Key != "" && old.ID != "" && !old.Initiated.IsZero() && time.Since(old.Initiated) > m.maxAge {
				err = errors.Join(err, (&upload{store: s, object: place{bucket.region, bucket.bucket, old.Key}, id: old.ID}).abort(ctx))
			}
		}
		if err != nil {
			log.Info("abandoned multipart uploads were not cleared away", "error", err)
		}
		if !page.IsTruncated || page.NextKey == query.Get("key-marker") && page.NextID == query.Get("upload-id-marker") {
			return
		}
		query.Set("key-marker", page.NextKey)
		query.Set("upload-id-marker", page.NextID)
	}
}

// sharedContent lets several parts, and several attempts at each, read one FlowFile.
type sharedContent struct {
	sync.Mutex
	content io.ReadSeeker
}

func (s *sharedContent) ReadAt(into []byte, offset int64) (int, error) {
	s.Lock()
	defer s.Unlock()
	if _, err := s.content.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(s.content, into)
}

// upload is one object on its way.
type upload struct {
	*store
	object  place
	header  http.Header
	content io.ReaderAt
	size    int64
	id      string // of a multipart upload
}

// checked has the server compare what arrives with a digest, which costs a first reading of the content.
func checked(r request) (request, error) {
	content, err := r.body.Open()
	if err != nil {
		return r, err
	}
	defer content.Close()
	sum := md5.New()
	_, err = io.Copy(sum, content)
	if r.header = r.header.Clone(); r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set("Content-Md5", base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	return r, err
}

// put sends a range of the content, as the object or as the part that the query names.
func (u *upload) put(ctx context.Context, query url.Values, header http.Header, offset, length int64) (http.Header, error) {
	body := &httpclient.Body{Size: length, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(u.content, offset, length)), nil
	}}
	if length <= inMemory {
		data := make([]byte, length)
		if _, err := u.content.ReadAt(data, offset); err != nil {
			return nil, err
		}
		body = httpclient.Bytes(data)
	}
	r, err := checked(request{method: http.MethodPut, place: u.object, query: query, header: header, body: body})
	if err != nil {
		return nil, err
	}
	return u.headers(ctx, r)
}

type part struct {
	PartNumber int
	ETag       string
}

func (u *upload) inParts(ctx context.Context, partSize int64) (http.Header, error) {
	var begun struct {
		XMLName xml.Name `xml:"InitiateMultipartUploadResult"`
		ID      string   `xml:"UploadId"`
	}
	if _, err := u.document(ctx, request{method: http.MethodPost, place: u.object, query: url.Values{"uploads": {""}}, header: u.header}, &begun); err != nil {
		return nil, err
	}
	if u.id = begun.ID; u.id == "" {
		return nil, fmt.Errorf("the server gave the upload of %s no id", u.object)
	}
	partSize = max(partSize, (u.size+maxParts-1)/maxParts)
	parts := make([]part, (u.size+partSize-1)/partSize)
	err := transfer.ForEach(len(parts), partsAtOnce, func(i int) error {
		offset := int64(i) * partSize
		header, err := u.put(ctx, url.Values{"uploadId": {u.id}, "partNumber": {strconv.Itoa(i + 1)}}, u.withEncryption(http.Header{}, false), offset, min(partSize, u.size-offset))
		parts[i] = part{i + 1, header.Get("ETag")}
		return err
	})
	var header http.Header
	if err == nil {
		header, err = u.complete(ctx, parts)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = u.abort(ctx) // a later sweep does it otherwise
	}
	// The server has forgotten the upload, or has completed it and the answer was lost.
	if refused, ok := errors.AsType[*serviceError](err); ok && refused.Code == "NoSuchUpload" {
		err = transfer.Unavailable(err)
	}
	return header, err
}

func (u *upload) complete(ctx context.Context, parts []part) (http.Header, error) {
	list, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ CompleteMultipartUpload"`
		Part    []part
	}{Part: parts})
	if err != nil {
		return nil, err
	}
	r, err := checked(request{method: http.MethodPost, place: u.object, query: url.Values{"uploadId": {u.id}},
		header: u.withEncryption(http.Header{}, false), body: httpclient.Bytes(list)})
	if err != nil {
		return nil, err
	}
	var completed struct {
		XMLName xml.Name `xml:"CompleteMultipartUploadResult"`
		ETag    string
	}
	header, err := u.document(ctx, r, &completed)
	if err == nil {
		header.Set("ETag", completed.ETag)
	}
	return header, err
}

func (u *upload) abort(ctx context.Context) error {
	_, err := u.headers(ctx, request{method: http.MethodDelete, place: u.object, query: url.Values{"uploadId": {u.id}}})
	return err
}
