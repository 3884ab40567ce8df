package sql

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/dialect"
)

const writtenAttribute = "putdatabaserecord.written"

// halfWritten keeps writtenAttribute for the FlowFiles that go back to their queue, and so lose their changes.
type halfWritten struct {
	lock  sync.Mutex
	marks map[stay]string
}

// A stay is one FlowFile's time in one queue.
type stay struct {
	uuid  string
	since int64
}

func stayOf(f flowfile.File) stay { return stay{f.UUID(), f.QueuedAt().UnixMilli()} }

func (h *halfWritten) set(f flowfile.File, mark string) {
	const mostRemembered = 10_000
	h.lock.Lock()
	defer h.lock.Unlock()
	if h.marks == nil || len(h.marks) == mostRemembered {
		h.marks = map[stay]string{}
	}
	h.marks[stayOf(f)] = mark
	f.Set(writtenAttribute, mark)
}

func (h *halfWritten) remove(f flowfile.File) {
	h.lock.Lock()
	defer h.lock.Unlock()
	delete(h.marks, stayOf(f))
	f.Remove(writtenAttribute)
}

func (h *halfWritten) restore(files []flowfile.File) {
	h.lock.Lock()
	defer h.lock.Unlock()
	for i := 0; i < len(files) && len(h.marks) > 0; i++ {
		if mark, found := h.marks[stayOf(files[i])]; found {
			files[i].Set(writtenAttribute, mark)
		}
	}
}

// loadResumably writes to a server that can neither roll back nor tell a repeat. It checks every row before it sends
// one, and leaves out the rows that an earlier attempt wrote.
func (j *recordJob) loadResumably(ctx context.Context, f flowfile.File, load func() error) error {
	written, err := j.rowsWritten(f)
	if err != nil {
		return err
	}
	j.loader.Skip(math.MaxInt64)
	if err := load(); err != nil {
		return j.noteWritten(f, written, 0, err)
	}
	j.loader.Skip(written)
	if err = load(); err == nil {
		err = runScript(ctx, j.conn, "Post-Processing SQL", j.to.postSQL)
	}
	if err != nil {
		progress := j.loader.Progress()
		if dialect.Inspect(err).Answered && !j.conn.Broken() {
			progress.Unconfirmed = 0
		}
		return j.noteWritten(f, max(progress.Written, written), progress.Unconfirmed, err)
	}
	j.halfWritten.remove(f)
	return nil
}

// rowsWritten trusts a mark only for the same content and table, since the children of a FlowFile inherit it.
func (j *recordJob) rowsWritten(f flowfile.File) (int64, error) {
	mark := f.Get(writtenAttribute)
	if mark == "" {
		return 0, nil
	}
	count, _, _ := strings.Cut(mark, " ")
	rows, _ := strconv.ParseInt(count, 10, 64) // anything else will not match
	same, err := j.mark(f, rows)
	if err != nil {
		return 0, err
	} else if same != mark || rows <= 0 {
		j.tx.Log().Warn("writing every row, although an earlier attempt wrote some, because the content or the table is another", "flowfile", f.UUID(), "rows", rows)
		return 0, nil
	}
	j.tx.Log().Warn("leaving out the rows that an earlier attempt wrote", "flowfile", f.UUID(), "rows", rows)
	return rows, nil
}

func (j *recordJob) mark(f flowfile.File, rows int64) (string, error) {
	digest, table := sha256.New(), j.loader.Table()
	fmt.Fprintln(digest, j.to.pool.Target(), table.Schema, table.Name, j.to.statementType)
	if j.setsAside { // Which rows count then depends on the columns.
		for _, column := range table.Columns {
			fmt.Fprintln(digest, column.Name, column.Type.Name)
		}
	}
	content, err := f.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	_, err = io.Copy(digest, content)
	return fmt.Sprintf("%d %.12x", rows, digest.Sum(nil)), err
}

// noteWritten adds to the cause of a failure what it leaves in the table, and marks the FlowFile with that.
func (j *recordJob) noteWritten(f flowfile.File, written, unconfirmed int64, cause error) error {
	if written+unconfirmed == 0 {
		return cause
	}
	left := fmt.Sprintf("the first %d rows of FlowFile %s stay in %s", written, f.UUID(), j.loader.Table().Name)
	switch {
	case written == 0:
		left = fmt.Sprintf("no row of FlowFile %s is known to be in %s", f.UUID(), j.loader.Table().Name)
	case j.to.preSQL != "": // which may delete them
		left += ", and a retry repeats them unless the Pre-Processing SQL deletes them"
	default:
		mark, err := j.mark(f, written)
		if err != nil {
			return errors.Join(cause, err)
		}
		j.halfWritten.set(f, mark)
		left += "; a retry of this FlowFile leaves them out, but reading the source again repeats them"
	}
	if unconfirmed > 0 {
		left += fmt.Sprintf("; the next %d may have been written, and a retry would repeat those", unconfirmed)
	}
	j.tx.Log().Warn(left)
	return fmt.Errorf("%w (%s)", cause, left)
}
