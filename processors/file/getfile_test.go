package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/transfer"
)

func TestGetFileTakesAllThatIsWaiting(t *testing.T) {
	in := t.TempDir()
	large := strings.Repeat("x", 200_000)
	for name, content := range map[string]string{"a": large, "b \"c\"": "", "d/e": "3", ".hidden": "4"} {
		write(t, in, name, content)
	}
	_ = os.Symlink(in, filepath.Join(in, "circle")) // Windows may refuse.
	r := flowtest.New(t, GetFile, flowtest.Props{"Input Directory": in, "Batch Size": "1"}).Trigger()
	files := r.Want(flowfile.Success, 3)
	files[0].WantContent(large).WantAttr("path", "/").WantAttr(absolutePath, in+string(filepath.Separator))
	files[2].WantContent("3").WantAttr("filename", "e").WantAttr("path", filepath.FromSlash("d/"))
	wantNames(t, r.Clear().Trigger())
	wantFiles(t, in, map[string]string{".hidden": "4"})
}

func TestGetFileSelection(t *testing.T) {
	in := t.TempDir()
	write(t, in, "new.csv", "1")
	write(t, in, "old.txt", "123", time.Now().Add(-time.Hour))
	write(t, in, "sub/deep.csv", "12", time.Now().Add(time.Hour))
	for setting, want := range map[[2]string][]string{
		{"File Filter", `.*\.csv`}:          {"new.csv", "deep.csv"},
		{"Path Filter", "s.*"}:              {"deep.csv"},
		{"Recurse Subdirectories", "false"}: {"new.csv", "old.txt"},
		{"Minimum File Age", "30 min"}:      {"old.txt"},
		{"Maximum File Age", "30 min"}:      {"new.csv", "deep.csv"},
		{"Minimum File Size", "3 B"}:        {"old.txt"},
		{"Maximum File Size", "1 B"}:        {"new.csv"},
	} {
		wantNames(t, flowtest.New(t, GetFile, flowtest.Props{"Input Directory": in, "Keep Source File": "true", setting[0]: setting[1]}).Trigger(), want...)
	}
}

func TestPollingIntervalDelaysOnlyTheNextListing(t *testing.T) {
	in := t.TempDir()
	write(t, in, "a", "1")
	r := flowtest.New(t, GetFile, flowtest.Props{"Input Directory": in, "Polling Interval": "1 hour"})
	wantNames(t, r.Trigger(), "a")
	write(t, in, "b", "2")
	if wantNames(t, r.Trigger()); !r.Yielded() {
		t.Error("it is not resting")
	}
	wantFiles(t, in, map[string]string{"b": "2"})
}

func TestGetFileReportsAMissingDirectory(t *testing.T) {
	err := flowtest.New(t, GetFile, flowtest.Props{"Input Directory": filepath.Join(t.TempDir(), "typo")}).Try()
	if err == nil || !strings.Contains(err.Error(), "typo") {
		t.Fatalf("got %v", err)
	}
}

func TestGetFileInterruptedBeforeDeleting(t *testing.T) {
	var deletes atomic.Bool
	interrupted := flowfile.Define(flowfile.Spec[getFile]{
		Type: "InterruptedGetFile", Relationships: []flowfile.Relationship{flowfile.Success}, Source: getFiles,
		Properties: func(c *getFile) []*flowfile.Property {
			c.batchSize, c.accounts = 10, newAccounts()
			return c.properties()
		},
		Acknowledge: func(ctx context.Context, c *getFile, token string) error {
			if !deletes.Load() {
				return errors.New("interrupted")
			}
			return deleteTaken(ctx, c, token)
		},
	})
	in := t.TempDir()
	write(t, in, "replaced", "old")
	write(t, in, "same", "1")
	r := flowtest.New(t, interrupted, flowtest.Props{"Input Directory": in})
	_ = r.Try() // It may report the failed acknowledgement.
	wantNames(t, r, "replaced", "same")
	wantFiles(t, in, map[string]string{"replaced": "old", "same": "1"})

	write(t, in, ".next", "new")
	check(t, os.Rename(filepath.Join(in, ".next"), filepath.Join(in, "replaced")))
	deletes.Store(true)
	r.Restart().Trigger().One(flowfile.Success).WantContent("new")
	wantFiles(t, in, nil)
}

func TestFetchFileCompletion(t *testing.T) {
	for _, c := range []struct {
		completion, conflict string
		route                flowfile.Relationship
		want                 map[string]string
	}{
		{transfer.CompletionNone, moveFail, flowfile.Success, map[string]string{"a.txt": "new", "done/a.txt": "old"}},
		{transfer.CompletionDelete, moveFail, flowfile.Success, map[string]string{"done/a.txt": "old"}},
		{transfer.CompletionMove, moveReplace, flowfile.Success, map[string]string{"done/a.txt": "new"}},
		{transfer.CompletionMove, moveKeep, flowfile.Success, map[string]string{"done/a.txt": "old"}},
		{transfer.CompletionMove, moveFail, flowfile.Failure, map[string]string{"a.txt": "new", "done/a.txt": "old"}},
		{transfer.CompletionMove, moveRename, flowfile.Success, map[string]string{"done/a.txt": "old"}},
	} {
		in := t.TempDir()
		write(t, in, "a.txt", "new")
		write(t, in, "done/a.txt", "old")
		r := flowtest.New(t, FetchFile, flowtest.Props{"Completion Strategy": c.completion, "Move Conflict Strategy": c.conflict, "Move Destination Directory": "${absolute.path}/done"})
		if output := r.Send("", flowtest.Attrs{absolutePath: in, "filename": "a.txt"}).One(c.route); !c.route.Fails {
			output.WantContent("new")
		}
		if renamed, _ := filepath.Glob(filepath.Join(in, "done", "a-*.txt")); c.conflict == moveRename && len(renamed) == 1 {
			c.want["done/"+filepath.Base(renamed[0])] = "new"
		} else if c.conflict == moveRename {
			t.Fatalf("renamed files: %q", renamed)
		}
		wantFiles(t, in, c.want)
	}
}

func TestFetchFileOfWhatIsNoFile(t *testing.T) {
	in := t.TempDir()
	r := flowtest.New(t, FetchFile, flowtest.Props{"File to Fetch": "${file}"})
	r.Send("kept", flowtest.Attrs{"file": filepath.Join(in, "none")}).One(transfer.NotFound).WantContent("kept")
	r.Send("", flowtest.Attrs{"file": in}).One(flowfile.Failure).WantReason("not a regular file")
}
