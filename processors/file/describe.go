package file

import (
	"io/fs"
	"net/url"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	absolutePath     = "absolute.path"
	lastModifiedTime = "file.lastModifiedTime"
)

// fileAttributes documents what locate and describe write.
func fileAttributes() map[string]string {
	return map[string]string{
		flowfile.Filename:     "The name of the file.",
		flowfile.Path:         "Its directory, relative to the input directory.",
		absolutePath:          "Its directory, in full.",
		lastModifiedTime:      "When it was last changed, as in 2024-07-08T13:04:05+0000.",
		"file.lastAccessTime": "When it was last read.",
		"file.creationTime":   "When it was created, on Windows; elsewhere, when it was last changed.",
		"file.owner":          "Its owner, except on Windows.",
		"file.group":          "Its group, except on Windows.",
		"file.permissions":    "Its permissions, as in rw-r--r--, except on Windows.",
	}
}

// details is what only some operating systems know of a file.
type details struct {
	accessed, created time.Time
	userID, groupID   string // empty where files have none
}

// locate says where a file is. Top is the path of a file in the input directory itself.
func locate(f flowfile.File, file found, top string) {
	directory, name := filepath.Split(file.path)
	f.Set(flowfile.Filename, name)
	f.Set(absolutePath, directory)
	if file.folder == "" {
		f.Set(flowfile.Path, top)
	} else {
		f.Set(flowfile.Path, file.folder+string(filepath.Separator))
	}
	f.Set(lastModifiedTime, file.modified.Format(transfer.TimeLayout))
}

// accounts remembers the names of users and groups.
type accounts struct{ users, groups map[string]string }

func newAccounts() accounts { return accounts{map[string]string{}, map[string]string{}} }

func (a accounts) describe(f flowfile.File, path string, info fs.FileInfo) {
	d, err := detailsOf(path, info)
	if err != nil {
		return // The file has just gone, and these attributes are optional.
	}
	f.Set("file.lastAccessTime", d.accessed.Format(transfer.TimeLayout))
	f.Set("file.creationTime", d.created.Format(transfer.TimeLayout))
	if d.userID == "" {
		return
	}
	if a.users[d.userID] == "" {
		a.users[d.userID] = d.userID
		if owner, err := user.LookupId(d.userID); err == nil {
			a.users[d.userID] = owner.Username
		}
	}
	if a.groups[d.groupID] == "" {
		a.groups[d.groupID] = d.groupID
		if group, err := user.LookupGroupId(d.groupID); err == nil {
			a.groups[d.groupID] = group.Name
		}
	}
	f.Set("file.owner", a.users[d.userID])
	f.Set("file.group", a.groups[d.groupID])
	f.Set("file.permissions", info.Mode().Perm().String()[1:])
}

func fileURI(path string) string {
	return (&url.URL{Scheme: "file", OmitHost: true, Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
