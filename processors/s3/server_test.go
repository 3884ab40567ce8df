package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/testserver"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	endpoint       = "http://127.0.0.1:28333"
	secureEndpoint = "https://127.0.0.1:28334"
)

type (
	props = flowtest.Props
	attrs = flowtest.Attrs
)

// No test may use this machine's own credentials, or look for them anywhere.
func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// testBucket is a fresh bucket on the real server.
type testBucket struct {
	t testing.TB
	*store
	name string
}

func newBucket(t testing.TB) testBucket {
	testserver.Need(t)
	address, _ := url.Parse(endpoint)
	b := testBucket{t, &store{endpoint: address, own: ownKeys{accessKey: "mill", secretKey: "mill-secret"}, timeout: time.Minute}, fmt.Sprintf("test-%x", rand.Uint64())}
	b.start()
	b.call(http.MethodPut, "", nil, "")
	// SeaweedFS answers 500 until it has made volumes for the bucket.
	testserver.Eventually(t, func() error {
		_, err := b.headers(t.Context(), request{method: http.MethodPut, place: b.at("first"), body: httpclient.Bytes([]byte("x"))})
		return err
	})
	b.call(http.MethodDelete, "first", nil, "")
	t.Cleanup(func() {
		// SeaweedFS deletes a bucket with all that is in it.
		_, _ = b.headers(context.Background(), request{method: http.MethodDelete, place: b.at("")})
		b.stop()
	})
	return b
}

func (b testBucket) at(key string) place { return place{"us-west-2", b.name, key} }

func (b testBucket) check(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal(err)
	}
}

func (b testBucket) call(method, key string, query url.Values, body string) (text string) {
	b.t.Helper()
	b.check(b.send(b.t.Context(), request{method: method, place: b.at(key), query: query, body: httpclient.Bytes([]byte(body))}, func(r *httpclient.Response) error {
		data, err := io.ReadAll(r)
		text = string(data)
		return err
	}))
	return text
}

func (b testBucket) fill(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("object-%05d", i))
	}
	b.check(transfer.ForEach(count, 8, func(i int) error {
		_, err := b.headers(b.t.Context(), request{method: http.MethodPut, place: b.at(keys[i]), body: httpclient.Bytes(fmt.Appendf(nil, "%1024d", i))})
		return err
	}))
	return keys
}

// etags stand for the contents of small objects.
func (b testBucket) etags() map[string]string {
	etags := map[string]string{}
	b.check(b.list(b.t.Context(), b.at(""), url.Values{}, func(o *listedObject) { etags[o.Key] = o.ETag }))
	return etags
}

func with(base props, more ...props) props {
	all := maps.Clone(base)
	for _, some := range more {
		maps.Copy(all, some)
	}
	return all
}

func (b testBucket) processor(component *flowfile.Component, more props, options ...flowtest.Option) *flowtest.Runner {
	b.t.Helper()
	return flowtest.New(b.t, component, with(props{"Endpoint Override URL": endpoint, "Bucket": b.name, "Access Key": "mill", "Secret Key": "mill-secret"}, more), options...)
}

func wantListed(t *testing.T, r *flowtest.Runner, want ...string) {
	t.Helper()
	var got []string
	for _, output := range r.Trigger().All(flowfile.Success) {
		got = append(got, output.Attributes[flowfile.Filename])
	}
	if r.Clear(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("listed %d, want %d: %.300q, want %.300q", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func (b testBucket) copyTo(to testBucket, data string) *testserver.Process {
	return testserver.Run(b.t, "testdata/copy.yaml", data, map[string]string{"endpoint": endpoint, "from": b.name, "to": to.name, "key": "mill", "secret": "mill-secret"})
}

// copyLarge has the built command copy one object, and checks every byte.
func copyLarge(t testing.TB, size int64) (took time.Duration, peak int64) {
	from, to := newBucket(t), newBucket(t)
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	from.check(err)
	defer file.Close()
	want, got := sha256.New(), sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, want), rand.NewChaCha8([32]byte{}), size)
	from.check(err)
	_, err = (&upload{store: from.store, object: from.at("large"), content: file, size: size}).inParts(t.Context(), 64<<20)
	from.check(err)
	testserver.Binary(t)
	process := from.copyTo(to, t.TempDir())
	took = process.Succeed()
	to.check(to.send(t.Context(), request{method: http.MethodGet, place: to.at("large")}, func(r *httpclient.Response) error { return download(got, r) }))
	if !bytes.Equal(got.Sum(nil), want.Sum(nil)) {
		t.Error("the copy differs")
	}
	return took, process.PeakRSS()
}

func TestLargeObjectStreams(t *testing.T) {
	took, peak := copyLarge(t, 1<<30)
	if t.Logf("1 GB took %s and %d MB of memory", took, peak>>20); peak > 128<<20 {
		t.Error("that is too much memory")
	}
}

func TestCopySurvivesCrashesOfBothSides(t *testing.T) {
	from, to, data := newBucket(t), newBucket(t), t.TempDir()
	from.fill(1500)
	testserver.Binary(t)
	copiedMore := func() {
		before := len(to.etags())
		testserver.Eventually(t, func() error {
			if len(to.etags()) < before+30 {
				return fmt.Errorf("the copy stays at about %d objects", before)
			}
			return nil
		})
	}
	for range 2 {
		process := from.copyTo(to, data)
		if copiedMore(); !process.Kill() {
			t.Fatal("the copy ended before it was killed")
		}
	}
	process := from.copyTo(to, data)
	copiedMore()
	if testserver.Do(t, "kill"); !process.Running() {
		t.Error("the copy ended before the server was killed")
	}
	testserver.Do(t, "start")
	process.Succeed()
	if got, want := to.etags(), from.etags(); len(want) != 1500 || !maps.Equal(got, want) {
		t.Errorf("%d objects of %d arrived, or some differ", len(got), len(want))
	}
}

func BenchmarkCopySmallObjects(b *testing.B) {
	const count = 3000
	from, to := newBucket(b), newBucket(b)
	from.fill(count)
	testserver.Binary(b)
	b.ReportMetric(count/from.copyTo(to, b.TempDir()).Succeed().Seconds(), "objects/s")
	if !maps.Equal(to.etags(), from.etags()) {
		b.Error("the copy differs")
	}
}

func BenchmarkCopyLargeObject(b *testing.B) {
	took, peak := copyLarge(b, 1<<30)
	b.ReportMetric(1024/took.Seconds(), "MB/s")
	b.ReportMetric(float64(peak>>20), "peak-MB")
}
