package sftp

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
)

type (
	props = flowtest.Props
	attrs = flowtest.Attrs
	files = map[string]string
)

// remote is a fresh directory of the real server, which the test also reaches on disk.
type remote struct {
	t          testing.TB
	data, path string
}

func newRemote(t testing.TB) remote {
	testserver.Need(t)
	r := remote{t: t, data: testserver.Do(t, "directory")}
	r.path = filepath.Join(r.data, "home", fmt.Sprintf("test-%x", rand.Uint64()))
	r.mkdir("")
	t.Cleanup(func() { r.check(os.RemoveAll(r.path)) })
	return r
}

func (r remote) check(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r remote) at(name string) string { return filepath.Join(r.path, name) }

// mkdir opens the directory to the server, which may run as another user.
func (r remote) mkdir(name string) {
	r.check(os.MkdirAll(r.at(name), 0o777))
	for ; name != "."; name = filepath.Dir(name) {
		r.check(os.Chmod(r.at(name), 0o777))
	}
}

func (r remote) write(all files) remote {
	for name, content := range all {
		r.mkdir(filepath.Dir(name))
		r.check(os.WriteFile(r.at(name), []byte(content), 0o644))
	}
	return r
}

func (r remote) fill(count int) files {
	all := files{}
	for i := range count {
		all[fmt.Sprintf("file-%05d", i)] = fmt.Sprintf("%1024d", i)
	}
	r.write(all)
	return all
}

func (r remote) want(want files) {
	r.t.Helper()
	got := files{}
	r.check(fs.WalkDir(os.DirFS(r.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(r.at(name))
			got[name] = string(content)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		r.t.Fatalf("the server has %d files, want %d: %.300s, want %.300s", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r remote) processor(component *flowfile.Component, more props, options ...flowtest.Option) *flowtest.Runner {
	r.t.Helper()
	all := props{"Hostname": "127.0.0.1", "Port": "28022", "Username": "mill", "Password": "mill-secret", "Host Key File": os.DevNull}
	switch component {
	case FetchSFTP:
		all["Remote File"] = r.path + "/${filename}"
	case DeleteSFTP:
		all["Directory Path"] = r.path + "/${path}"
	default:
		all["Remote Path"] = r.path
	}
	maps.Copy(all, more)
	return flowtest.New(r.t, component, all, options...)
}

func wantNames(t *testing.T, r *flowtest.Runner, want ...string) {
	t.Helper()
	var got []string
	for _, output := range r.All(flowfile.Success) {
		got = append(got, output.Attributes[flowfile.Filename])
	}
	if r.Clear(); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Fatalf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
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

func (r remote) moveTo(to remote, data string) *testserver.Process {
	return testserver.Run(r.t, "testdata/move.yaml", data, map[string]string{"from": r.path, "to": to.path, "known": os.DevNull, "password": "mill-secret"})
}

// moveLarge has the built command move one file, and checks every byte.
func moveLarge(t testing.TB, size int64) (took time.Duration, peak int64) {
	from, to := newRemote(t), newRemote(t)
	want, got := sha256.New(), sha256.New()
	file, err := os.Create(from.at("large"))
	from.check(err)
	_, err = io.CopyN(io.MultiWriter(file, want), rand.NewChaCha8([32]byte{}), size)
	from.check(err)
	from.check(file.Close())
	testserver.Binary(t)
	process := from.moveTo(to, t.TempDir())
	took = process.Succeed()
	file, err = os.Open(to.at("large"))
	to.check(err)
	defer file.Close()
	if _, err := io.Copy(got, file); err != nil || !bytes.Equal(got.Sum(nil), want.Sum(nil)) {
		t.Errorf("the copy differs: %v", err)
	}
	from.want(nil)
	return took, process.PeakRSS()
}

func TestLargeFileStreams(t *testing.T) {
	took, peak := moveLarge(t, 1<<30)
	if t.Logf("1 GB took %s and %d MB of memory", took, peak>>20); peak > 128<<20 {
		t.Error("that is too much memory")
	}
}

func TestMoveSurvivesCrashesOfBothSides(t *testing.T) {
	from, to, data := newRemote(t), newRemote(t), t.TempDir()
	want := from.fill(2500)
	testserver.Binary(t)
	movedMore := func() {
		before, _ := os.ReadDir(to.path)
		testserver.Eventually(t, func() error {
			if now, _ := os.ReadDir(to.path); len(now) < len(before)+30 {
				return fmt.Errorf("the move stays at %d files", len(now))
			}
			return nil
		})
	}
	for range 3 {
		process := from.moveTo(to, data)
		if movedMore(); !process.Kill() {
			t.Fatal("the move ended before it was killed")
		}
	}
	process := from.moveTo(to, data)
	movedMore()
	if testserver.Do(t, "kill"); !process.Running() {
		t.Error("the move ended before the server was killed")
	}
	testserver.Do(t, "start")
	process.Succeed()
	to.want(want)
	from.want(nil)
}

func BenchmarkMoveSmallFiles(b *testing.B) {
	from, to := newRemote(b), newRemote(b)
	want := from.fill(3000)
	testserver.Binary(b)
	b.ReportMetric(float64(len(want))/from.moveTo(to, b.TempDir()).Succeed().Seconds(), "files/s")
	to.want(want)
}

func BenchmarkMoveLargeFile(b *testing.B) {
	took, peak := moveLarge(b, 1<<30)
	b.ReportMetric(1024/took.Seconds(), "MB/s")
	b.ReportMetric(float64(peak>>20), "peak-MB")
}
