package file

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// stamp is what PutFile sets on a file besides its content. A blank value sets nothing.
type stamp struct {
	modified, owner, group flowfile.Value[string]
	permissions            flowfile.Value[*fs.FileMode]
}

func (s *stamp) properties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Expression(&s.modified, "Last Modified Time").Doc("The file's modification time, as in 2024-07-08T13:04:05+0000."),
		flowfile.PerFile(&s.permissions, "Permissions", transfer.ParsePermissions).Doc("The permissions of the file and of new directories, as in rw-r----- or 640."),
		flowfile.Expression(&s.owner, "Owner").Doc("The owner of the file and of new directories."),
		flowfile.Expression(&s.group, "Group").Doc("The group of the file and of new directories."),
	}
}

// writeStamped closes the file to others before it holds anything.
func (s *stamp) writeStamped(log *slog.Logger, f flowfile.File, file *os.File) error {
	mode, err := s.permissions.For(f)
	if mode != nil {
		err = file.Chmod(*mode)
	}
	if err != nil {
		return err
	}
	if err := flowfile.CopyTo(file, f); err != nil {
		return err
	}
	if err := s.setModified(f, file.Name()); err != nil {
		log.Warn("the Last Modified Time was not set", "error", err)
	}
	s.setOwnership(log, f, file.Name())
	return nil
}

// stampDirectory lets whoever may read or write the files enter their directory.
func (s *stamp) stampDirectory(log *slog.Logger, f flowfile.File, path string) error {
	mode, err := s.permissions.For(f)
	if mode != nil {
		err = os.Chmod(path, *mode|0o100|*mode&0o444>>2|*mode&0o222>>1)
	}
	s.setOwnership(log, f, path)
	return err
}

func (s *stamp) setModified(f flowfile.File, path string) error {
	text, err := s.modified.For(f)
	if text = strings.TrimSpace(text); text == "" {
		return err
	}
	modified, err := time.Parse(transfer.TimeLayout, text)
	if err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, modified)
}

func (s *stamp) setOwnership(log *slog.Logger, f flowfile.File, path string) {
	uid, ownerErr := accountID(&s.owner, f, func(name string) (string, error) {
		owner, err := user.Lookup(name)
		if err != nil {
			return "", err
		}
		return owner.Uid, nil
	})
	gid, groupErr := accountID(&s.group, f, func(name string) (string, error) {
		group, err := user.LookupGroup(name)
		if err != nil {
			return "", err
		}
		return group.Gid, nil
	})
	// Each is set alone, because changing the group often is allowed where changing the owner is not.
	if gid >= 0 {
		groupErr = os.Chown(path, -1, gid)
	}
	if uid >= 0 {
		ownerErr = os.Chown(path, uid, -1)
	}
	if err := errors.Join(ownerErr, groupErr); err != nil {
		log.Warn("the Owner or Group was not set", "error", err)
	}
}

// accountID returns -1 when there is nothing to set.
func accountID(account *flowfile.Value[string], f flowfile.File, lookup func(name string) (string, error)) (int, error) {
	name, err := account.For(f)
	if name = strings.TrimSpace(name); name == "" {
		return -1, err
	}
	text, err := lookup(name)
	if err != nil {
		text = name
	}
	id, notNumber := strconv.Atoi(text)
	if notNumber != nil {
		return -1, errors.Join(err, fmt.Errorf("%q has no numeric id", name))
	}
	return id, nil
}
