package sftp

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strconv"

	"github.com/pkg/sftp"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

const (
	maxRenames = 99
	packet     = 32 << 10
)

// upload is one FlowFile on its way.
type upload struct {
	settings *putFile
	log      *slog.Logger
	// draft is the name to write under. It equals name when the file is written in place.
	directory, name, draft string
	content                flowfile.Content
	size                   int64
	marks
	// repeated says that an earlier attempt may have got through, and sent that this one or that one did.
	repeated, sent bool
}

func (u *upload) put(c *connection, turn func() error) error {
	inPlace := u.draft == u.name
	if inPlace {
		if err := turn(); err != nil {
			return err
		}
	}
	if wanted, err := u.resolveConflict(c); !wanted {
		return err
	}
	target := join(u.directory, u.name)
	draft := join(u.directory, u.draft)
	if inPlace {
		draft = target
	}
	file, err := u.create(c, draft)
	if err != nil {
		return fmt.Errorf("create %s: %w", draft, err)
	}
	if err = errors.Join(u.fill(c, file), file.Close()); err == nil {
		if err := u.setTimeAndOwner(c, draft); err != nil && c.lost() == nil {
			u.log.Warn("the time, owner or group of a file was not set", "file", target, "error", err)
		}
		if err = c.closed(); err == nil && !inPlace {
			err = u.publish(c, draft, target, turn)
		}
	}
	if u.sent = err == nil; !u.sent {
		_ = c.Remove(draft) // the next attempt writes over it otherwise
		return fmt.Errorf("write %s: %w", target, err)
	}
	return nil
}

// resolveConflict reports whether to write, and may choose another name.
func (u *upload) resolveConflict(c *connection) (wanted bool, err error) {
	strategy, original := u.settings.onConflict, u.name
	if strategy == conflictNone && (u.mayReplace() || !u.repeated) {
		return true, nil
	}
	for number := 1; ; number++ {
		target := join(u.directory, u.name)
		existing, err := c.look(target)
		switch {
		case existing == nil && strategy == conflictNone:
			return true, nil
		case existing == nil:
			return err == nil, err
		case existing.IsDir() && number == 1:
			return false, rejection{fmt.Errorf("%s is a directory", target)}
		case strategy == conflictReplace:
			return true, nil
		}
		if u.repeated {
			if u.sent, err = u.isAt(c, target, existing); u.sent || err != nil {
				return false, err
			}
		}
		switch {
		case strategy == conflictIgnore:
			return false, nil
		case strategy == conflictNone:
			return true, nil
		case strategy == conflictFail:
			return false, fmt.Errorf("%s exists, and the Conflict Resolution is FAIL", target)
		case strategy == conflictReject || number > maxRenames:
			return false, rejection{fmt.Errorf("%s exists", target)}
		}
		u.name = strconv.Itoa(number) + "." + original
	}
}

func (u *upload) mayReplace() bool {
	return u.settings.onConflict == conflictReplace || u.settings.onConflict == conflictNone && !u.settings.fromNiFi1
}

// isAt reports whether a file has exactly this content. One that may not be read has not.
func (u *upload) isAt(c *connection, path string, info fs.FileInfo) (bool, error) {
	if info.Size() != u.size {
		return false, nil
	}
	ours, theirs := sha256.New(), sha256.New()
	if _, err := c.read(path, theirs, false); err != nil {
		return false, c.lost()
	}
	_, copyErr := io.Copy(ours, u.content)
	_, seekErr := u.content.Seek(0, io.SeekStart)
	err := errors.Join(copyErr, seekErr)
	return err == nil && bytes.Equal(ours.Sum(nil), theirs.Sum(nil)), transfer.Unavailable(err)
}

// create makes the directory only when it proves to be missing, which spares a round trip for most files.
func (u *upload) create(c *connection, path string) (*sftp.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	file, err := c.OpenFile(path, flags)
	if errors.Is(err, fs.ErrPermission) && u.repeated && path != join(u.directory, u.name) {
		_ = c.Remove(path) // An earlier attempt may have left a read-only draft.
	} else if !isAnswer(err) || !u.settings.createDirectory {
		return file, err
	} else if err := c.makeDirectory(u.directory, u.settings.blind); err != nil {
		return nil, err
	}
	return c.OpenFile(path, flags)
}

// fill closes the file to others before it holds anything.
func (u *upload) fill(c *connection, file *sftp.File) error {
	if u.permissions != nil {
		if err := file.Chmod(*u.permissions); err != nil {
			return fmt.Errorf("set the Permissions: %w", err)
		}
	}
	size, err := file.ReadFromWithConcurrency(u.content, int(min(u.size, window)/packet)+1)
	if err == nil && size != u.size {
		err = io.ErrShortWrite
	}
	if version, _ := c.HasExtension("fsync@openssh.com"); err == nil && version == "1" {
		// Some servers offer it and then decline.
		if err = file.Sync(); errors.Is(err, fs.ErrPermission) || isUnsupported(err) {
			return nil
		}
	}
	return err
}

func (u *upload) publish(c *connection, draft, target string, turn func() error) error {
	if err := turn(); err != nil {
		return err
	}
	rename := c.Rename
	if u.mayReplace() {
		rename = c.replace
	}
	if err := rename(draft, target); err != nil {
		return fmt.Errorf("rename %s: %w", draft, err)
	}
	return nil
}
