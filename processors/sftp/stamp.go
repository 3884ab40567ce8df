package sftp

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// stamp is what PutSFTP sets on a file besides its content. A blank value sets nothing.
type stamp struct {
	modified     flowfile.Value[time.Time]
	permissions  flowfile.Value[*fs.FileMode]
	owner, group flowfile.Value[*int]
}

// marks are a stamp's values for one file.
type marks struct {
	modified     time.Time
	permissions  *fs.FileMode
	owner, group *int
}

func (s *stamp) properties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.PerFile(&s.modified, "Last Modified Time", parseTime).Doc("The file's modification time, as in 2024-07-08T13:04:05+0000."),
		flowfile.PerFile(&s.permissions, "Permissions", transfer.ParsePermissions).Doc("The file's permissions, as in rw-r----- or 640."),
		flowfile.PerFile(&s.owner, "Remote Owner", parseID).Doc("The number of the file's owner."),
		flowfile.PerFile(&s.group, "Remote Group", parseID).Doc("The number of the file's group."),
	}
}

func parseTime(text string) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(transfer.TimeLayout, text)
	if err == nil && (at.Unix() < 0 || at.Unix() > math.MaxUint32) {
		err = errors.New("SFTP holds only times from 1970 to 2106")
	}
	return at, err
}

func parseID(text string) (*int, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	id, err := flowfile.IntBetween(0, math.MaxInt32)(text)
	return &id, err
}

func (s *stamp) marksFor(f flowfile.File) (marks, error) {
	modified, modifiedErr := s.modified.For(f)
	permissions, permissionsErr := s.permissions.For(f)
	owner, ownerErr := s.owner.For(f)
	group, groupErr := s.group.For(f)
	return marks{modified, permissions, owner, group}, errors.Join(modifiedErr, permissionsErr, ownerErr, groupErr)
}

// setTimeAndOwner sets the owner last, since the file may then no longer be ours.
func (m marks) setTimeAndOwner(c *connection, path string) (err error) {
	if !m.modified.IsZero() {
		err = c.Chtimes(path, m.modified, m.modified)
	}
	if m.owner == nil && m.group == nil {
		return err
	}
	// SFTP sets the two together.
	info, problem := c.Stat(path)
	if problem == nil {
		stat := info.Sys().(*sftp.FileStat)
		problem = c.Chown(path, *cmp.Or(m.owner, new(int(stat.UID))), *cmp.Or(m.group, new(int(stat.GID))))
	}
	return errors.Join(err, problem)
}
