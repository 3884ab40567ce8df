package gather

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/repository"
)

const (
	// chunkSize fits a message of NATS.
	chunkSize = 512 << 10
	// loanLife is how long content stays open for a borrower who does not read it.
	loanLife = 10 * time.Minute

	topicRead, topicReturn = "loan-read", "loan-return"
)

// Loan is content that one node holds open for another, so that it stays whole if its FlowFile moves on.
type Loan struct {
	Node, Handle string
	Size         int64
}

type lent struct {
	io.ReaderAt
	io.Closer
	expiry *time.Timer
}

type chunkRequest struct {
	Handle         string
	Offset, Length int64
}

// Lend takes over open content.
func (c *Cluster) Lend(content repository.Reader) (Loan, error) {
	size, err := content.Seek(0, io.SeekEnd)
	if err != nil {
		return Loan{}, errors.Join(err, content.Close())
	}
	return c.shelve(content, content, size), nil
}

func (c *Cluster) shelve(content io.ReaderAt, closer io.Closer, size int64) Loan {
	handle := rand.Text()
	c.loans.Store(handle, lent{content, closer, time.AfterFunc(loanLife, func() { c.release(handle) })})
	return Loan{c.engine.NodeID(), handle, size}
}

func (c *Cluster) take(handle string) (content lent, found bool) {
	value, found := c.loans.LoadAndDelete(handle)
	if found {
		content = value.(lent)
		content.expiry.Stop()
	}
	return content, found
}

func (c *Cluster) release(handle string) {
	if content, found := c.take(handle); found {
		_ = content.Close() // it was only read
	}
}

func (c *Cluster) answerLoans() {
	engine.Answer(c.engine, topicReturn, func(_ context.Context, handle string) (none, error) { c.release(handle); return none{}, nil })
	engine.AnswerBytes(c.engine, topicRead, func(request chunkRequest) ([]byte, error) {
		value, found := c.loans.Load(request.Handle)
		if !found {
			return nil, errors.New("the content is no longer open")
		}
		content := value.(lent)
		content.expiry.Reset(loanLife)
		chunk := make([]byte, request.Length)
		_, err := io.ReadFull(io.NewSectionReader(content, request.Offset, request.Length), chunk)
		return chunk, err
	})
}

// Borrow reads a loan, wherever it is. The caller closes it.
func (c *Cluster) Borrow(ctx context.Context, loan Loan) io.ReadSeekCloser {
	content, isHere := c.take(loan.Handle)
	if !isHere {
		remote := &remoteContent{ctx: ctx, engine: c.engine, loan: loan}
		content.ReaderAt, content.Closer = remote, remote
	}
	return struct {
		io.ReadSeeker
		io.Closer
	}{io.NewSectionReader(content, 0, loan.Size), content}
}

// remoteContent keeps the last chunk that it fetched.
type remoteContent struct {
	ctx    context.Context
	engine *engine.Engine
	loan   Loan
	start  int64
	chunk  []byte
}

func (r *remoteContent) ReadAt(into []byte, offset int64) (read int, err error) {
	for read < len(into) {
		at := offset + int64(read)
		if at < r.start || at >= r.start+int64(len(r.chunk)) {
			r.start = at
			request := chunkRequest{r.loan.Handle, at, min(r.loan.Size-at, chunkSize)}
			if r.chunk, err = engine.AskBytes(r.ctx, r.engine, r.loan.Node, topicRead, request); err != nil {
				return read, err
			} else if len(r.chunk) == 0 {
				return read, io.ErrUnexpectedEOF
			}
		}
		read += copy(into[read:], r.chunk[at-r.start:])
	}
	return read, nil
}

func (r *remoteContent) Close() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), Glance)
	defer cancel()
	_, _ = engine.Ask[none](ctx, r.engine, r.loan.Node, topicReturn, r.loan.Handle) // or else it expires
	return nil
}
