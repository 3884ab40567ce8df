package sftp

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/transfer"
	"github.com/millrace/millrace/processors/record"
)

func TestListFindsEachFileOnce(t *testing.T) {
	in := newRemote(t)
	many := slices.Sorted(maps.Keys(in.fill(500)))
	r := in.processor(ListSFTP, props{"Remote Path": filepath.Base(in.path) + "/"}).Trigger()
	r.Want(flowfile.Success, 500)[0].WantAttr("path", filepath.Base(in.path)).WantAttr("file.size", "1024").WantAttr("file.permissions", "rw-r--r--").
		WantAttr("file.owner", strconv.Itoa(os.Getuid())).WantAttr("sftp.remote.port", "28022").WantAttr("sftp.listing.user", "mill")
	wantNames(t, r, many...)
	in.write(files{"new": "", many[0]: "changed"})
	wantNames(t, r.Restart().Trigger(), many[0], "new")
	wantNames(t, r.Trigger())
	wantError(t, in.processor(ListSFTP, props{"Remote Path": "missing"}).Try(), "missing", "not exist")
}

func TestListSelects(t *testing.T) {
	in := newRemote(t).write(files{"a.csv": "1", "b.txt": "22", ".c": "", "x/d.csv": "", "x/y/e.csv": "", ".git/f": "", "closed/g": ""})
	for link, target := range map[string]string{"link": "a.csv", "x/up": "..", "nowhere": "none"} {
		in.check(os.Symlink(target, in.at(link)))
	}
	in.check(os.Chmod(in.at("closed"), 0))
	defer in.mkdir("closed")
	for want, settings := range map[string]props{
		"a.csv b.txt":                  nil,
		".c a.csv b.txt":               {"Ignore Dotted Files": "false"},
		"b.txt":                        {"Minimum File Size": "2 B"},
		"":                             {"Minimum File Age": "1 hour"},
		"a.csv e.csv":                  {"Search Recursively": "true", "File Filter Regex": `.*\.csv`, "Path Filter Regex": "x/y"},
		"a.csv b.txt d.csv e.csv link": {"Search Recursively": "true", "follow-symlink": "true"},
	} {
		wantNames(t, in.processor(ListSFTP, settings).Trigger(), strings.Fields(want)...)
	}
	listing := in.processor(ListSFTP, props{"Record Writer": "json"}, flowtest.Service("json", record.JSONRecordSetWriter, nil)).Trigger().One(flowfile.Success)
	if listing.WantAttr("record.count", "2"); !strings.Contains(listing.Content, `"permissions":"rw-r--r--"`) {
		t.Errorf("got %s", listing.Content)
	}
}

func TestContentOfEverySizeComesBack(t *testing.T) {
	at, random := newRemote(t), rand.NewChaCha8([32]byte{2})
	put, fetch := at.processor(PutSFTP, props{"Reject Zero-Byte Files": "false"}), at.processor(FetchSFTP, nil)
	var contents []string
	for _, size := range []int{0, 1, packet - 1, packet, packet + 1, window, window + 1, 2*window + 12345} {
		content, name := make([]byte, size), attrs{"filename": "día \"*\n" + strconv.Itoa(size)}
		_, _ = random.Read(content)
		contents = append(contents, string(content))
		put.Enqueue(string(content), name)
		fetch.Enqueue("old", name)
	}
	put.Run().Want(flowfile.Success, len(contents))
	for i, output := range fetch.Run().Want(flowfile.Success, len(contents)) {
		output.WantContent(contents[i]).WantAttr("path", at.path)
	}
}

func TestFetchCompletes(t *testing.T) {
	for _, test := range []struct {
		settings props
		want     files
	}{
		{props{}, files{"a": "new", "done/a": "old"}},
		{props{"Completion Strategy": "Delete File", "Password": "${password}"}, files{"done/a": "old"}},
		{props{"Move Destination Directory": "done"}, files{"a": "new", "done/a": "old"}},
		{props{"Move Destination Directory": "done", "Move Conflict Resolution": "REPLACE"}, files{"done/a": "new"}},
		{props{"Move Destination Directory": ".", "Move Conflict Resolution": "REPLACE"}, files{"a": "new", "done/a": "old"}},
		{props{"Move Destination Directory": "x/y"}, files{"a": "new", "done/a": "old"}},
		{props{"Move Destination Directory": "x/y", "Create Directory": "true"}, files{"x/y/a": "new", "done/a": "old"}},
		{props{"Move Destination Directory": "x/y", "Create Directory": "true", "Disable Directory Listing": "true"}, files{"x/y/a": "new", "done/a": "old"}},
	} {
		in := newRemote(t).write(files{"a": "new", "done/a": "old"})
		if to := test.settings["Move Destination Directory"]; to != "" {
			test.settings["Move Destination Directory"], test.settings["Completion Strategy"] = in.at(to), "Move File"
		}
		in.processor(FetchSFTP, test.settings).Send("", attrs{"filename": "a", "password": "mill-secret"}).One(flowfile.Success).WantContent("new")
		in.want(test.want)
	}
}

func TestFetchRoutesFaults(t *testing.T) {
	in := newRemote(t).write(files{"closed": "x", "folder/a": ""})
	in.check(os.Chmod(in.at("closed"), 0))
	r := in.processor(FetchSFTP, nil)
	for name, way := range map[string]flowfile.Relationship{"none": transfer.NotFound, "closed": transfer.PermissionDenied, "folder": commsFailure, "a\x00b": commsFailure} {
		r.Clear().Send("kept", attrs{"filename": name}).One(way).WantContent("kept").WantAttr("fetch.failure.reason", way.Name)
	}
}

func TestGetDeletesWhatItTook(t *testing.T) {
	in := newRemote(t).write(files{"b": "2", "a": "1", "x/c": "3", ".d": "4"})
	wantNames(t, in.processor(GetSFTP, props{"Delete Original": "false"}).Trigger(), "a", "b")
	taken := in.processor(GetSFTP, props{"Search Recursively": "true", "Max Selects": "2", "Remote Path": filepath.Base(in.path)}).Trigger().Want(flowfile.Success, 3)
	taken[0].WantContent("1").WantAttr("getsftp.remote.source", "127.0.0.1")
	taken[2].WantContent("3").WantAttr("path", filepath.Base(in.path)+"/x/").WantAttr("absolute.path", in.path+"/x/")
	in.want(files{".d": "4"})
}

func TestGetWaitsForADeletionAndSparesAChangedFile(t *testing.T) {
	in := newRemote(t).write(files{"a": "first"})
	in.check(os.Chmod(in.path, 0o555))
	r := in.processor(GetSFTP, props{"Polling Interval": "0 sec"})
	wantError(t, r.Try(), "delete", in.at("a"), "permission")
	wantError(t, r.Try(), "delete")
	r.One(flowfile.Success).WantContent("first")
	in.mkdir("")
	in.write(files{"a": "the second"})
	r.Clear().Trigger().One(flowfile.Success).WantContent("the second")
	in.want(nil)
}

func TestPutResolvesConflicts(t *testing.T) {
	untouched := files{"a": "old", "1.a": "older"}
	for _, test := range []struct {
		strategy, version string
		way               flowfile.Relationship
		want              files
	}{
		{conflictNone, "2.6.0", flowfile.Success, files{"a": "new", "1.a": "older"}},
		{conflictNone, "1.28.1", flowfile.Failure, untouched},
		{conflictReplace, "", flowfile.Success, files{"a": "new", "1.a": "older"}},
		{conflictRename, "", flowfile.Success, files{"a": "old", "1.a": "older", "2.a": "new"}},
		{conflictIgnore, "", flowfile.Success, untouched},
		{conflictReject, "", reject, untouched},
		{conflictFail, "", flowfile.Failure, untouched},
	} {
		out := newRemote(t).write(untouched)
		out.processor(PutSFTP, props{"Conflict Resolution": test.strategy}, flowtest.Version(test.version)).Send("new", attrs{"filename": "a"}).One(test.way)
		out.want(test.want)
	}
}

func TestPutKnowsItsOwnFileAfterARestart(t *testing.T) {
	out := newRemote(t).write(files{"input-1": "same", "input-2": "else"})
	r := out.processor(PutSFTP, props{"Conflict Resolution": conflictFail}).Enqueue("same").Enqueue("same")
	time.Sleep(5 * time.Millisecond)
	r.Restart().Run().One(flowfile.Success).WantAttr("filename", "input-1")
	r.One(flowfile.Failure).WantReason("input-2 exists")
}

func TestPutStampsAndGuards(t *testing.T) {
	out := newRemote(t)
	r := out.processor(PutSFTP, props{
		"Remote Path": out.path + "/${folder}", "Create Directory": "true", "Temporary Filename": "part",
		"Permissions": "r--r-----", "Last Modified Time": "2024-07-08T13:04:05+0200", "Remote Owner": "0",
	})
	want := files{}
	for i := range 20 {
		r.Enqueue(strconv.Itoa(i), attrs{"folder": "x/y"})
		want["x/y/input-"+strconv.Itoa(i+1)] = strconv.Itoa(i)
	}
	r.Enqueue("").Enqueue("x", attrs{"filename": "../a"}).Send("x", attrs{"folder": "../.."}).Want(flowfile.Failure, 2)
	r.One(reject).WantReason("empty")
	out.want(want)
	info, err := os.Stat(out.at("x/y/input-1"))
	if err != nil || info.Mode() != 0o440 || info.ModTime().Unix() != 1720436645 || !strings.Contains(r.Log(), "was not set") {
		t.Errorf("got %v, %v and the log %s", info, err, r.Log())
	}
	out.processor(PutSFTP, props{"Remote Path": out.at("none")}).Send("x").One(flowfile.Failure).WantReason("none", "not exist")
	out.processor(PutSFTP, props{"Dot Rename": "false"}).Send("x").One(flowfile.Success)
	want["input-1"] = "x"
	out.want(want)
}

func TestDelete(t *testing.T) {
	in := newRemote(t).write(files{"a": "", "x/b": ""})
	in.mkdir("empty")
	r := in.processor(DeleteSFTP, nil)
	for name, way := range map[string]flowfile.Relationship{"a": flowfile.Success, "none": nothingToDelete, "x/b": flowfile.Failure, "empty": flowfile.Failure} {
		r.Clear().Send("", attrs{"filename": name}).One(way)
	}
	r = in.processor(DeleteSFTP, props{"Removal Strategy": "DIRECTORY"}).Enqueue("", attrs{"path": "empty"}).Send("", attrs{"path": "x"})
	r.One(flowfile.Success).WantAttr("path", "empty")
	in.want(files{"x/b": ""})
}
