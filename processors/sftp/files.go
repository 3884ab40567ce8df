package sftp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/transfer"
)

// window is how much of a file is asked for at once, in requests that do not wait for each other.
const window = 2 << 20

// join leaves ".." to the server, which knows where links lead.
func join(directory, name string) string {
	if directory == "" {
		return name
	}
	return strings.TrimSuffix(directory, "/") + "/" + name
}

func checkName(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\\\x00") {
		return fmt.Errorf("%q is not the plain name of a file", name)
	}
	return nil
}

// versionOf is all that SFTP shows of a change: the size, and the time in seconds.
func versionOf(info fs.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime().Unix()) }

// isSpecial tolerates servers that give no type at all.
func isSpecial(info fs.FileInfo) bool { return info.Mode().Type()&^fs.ModeIrregular != 0 }

// read copies a file as long as it was at the start. With mustRest, one that changes meanwhile is refused.
func (c *connection) read(name string, w io.Writer, mustRest bool) (info fs.FileInfo, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read %s: %w", name, err)
		}
	}()
	// Opening a named pipe would stall the whole session.
	if info, err = c.Stat(name); err != nil {
		return nil, err
	} else if isSpecial(info) {
		return nil, transfer.ErrNotRegular
	}
	file, err := c.Open(name)
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		// Some servers make up a file as it is read, and give no size.
		_, err = file.WriteTo(w)
	} else if size, problem := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(file, 0, info.Size()), make([]byte, min(info.Size(), window))); problem != nil {
		err = problem
	} else if size != info.Size() {
		err = transfer.ErrChanging
	}
	if err == nil && mustRest {
		var after fs.FileInfo
		if after, err = c.Stat(name); err == nil && versionOf(after) != versionOf(info) {
			err = transfer.ErrChanging
		}
	}
	return info, errors.Join(err, file.Close())
}

// look gives nil for a file that does not exist.
func (c *connection) look(name string) (fs.FileInfo, error) {
	info, err := c.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look at %s: %w", name, err)
	}
	return info, nil
}

func isUnsupported(err error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	return ok && status.FxCode() == sftp.ErrSSHFxOpUnsupported
}

// replace renames in one step where the server can.
func (c *connection) replace(from, to string) error {
	if _, ok := c.HasExtension("posix-rename@openssh.com"); ok {
		if err := c.PosixRename(from, to); !isUnsupported(err) {
			return err
		}
	}
	err := c.Rename(from, to)
	if err == nil || !isAnswer(err) {
		return err
	}
	if source, _ := c.look(from); source == nil {
		return err
	}
	if target, _ := c.look(to); target == nil || target.IsDir() {
		return err
	}
	if err := c.Remove(to); err != nil {
		return err
	}
	return c.Rename(from, to)
}

// makeDirectory tolerates others that make it at the same time. When blind, it is not allowed to look and ignores refusals.
func (c *connection) makeDirectory(directory string, blind bool) error {
	if directory == "" {
		return nil
	}
	if !blind {
		if err := c.MkdirAll(directory); err != nil {
			return fmt.Errorf("create %s: %w", directory, err)
		}
		return nil
	}
	if err := c.Mkdir(directory); errors.Is(err, fs.ErrNotExist) && path.Dir(directory) != directory {
		_ = c.makeDirectory(path.Dir(directory), true)
		_ = c.Mkdir(directory)
	}
	return nil
}

// directoryFor refuses a zero byte, at which OpenSSH ends the session.
func directoryFor(property *flowfile.Value[string], f flowfile.File) (string, error) {
	directory, err := transfer.Directory(property, f)
	if strings.Contains(directory, "\x00") {
		return "", fmt.Errorf("%q is not a path", directory)
	}
	return directory, err
}

func nameFor(property *flowfile.Value[string], f flowfile.File) (string, error) {
	name, err := property.For(f)
	if err != nil {
		return "", err
	}
	return name, checkName(name)
}
