package elasticsearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/jsontree"
)

const (
	// mostBytes is NiFi's default size of a request, where no property sets one.
	mostBytes = 10 << 20
	// mostAnswers bounds how many of the server's refusals are kept whole for one FlowFile.
	mostAnswers = 1000
	// A busy server is asked again after firstPause, then twice that, and so on, mostTries times in all.
	firstPause = 50 * time.Millisecond
	mostTries  = 8

	notFound = "not_found"
)

var errNoIndex = errors.New("the index is empty")

// requestExtras are the user's additions to a request.
type requestExtras struct {
	query  string
	header []httpclient.Field
}

// A delivery is what became of the documents of one FlowFile, which are numbered from 0.
type delivery struct {
	file    flowfile.File
	count   int
	refused map[int]string // to the kind of error
	// answers are the server's words for the first refusals, and examples those for the first of each kind.
	answers  []string
	examples map[string]string
	// err ends the whole FlowFile. With busy, it may pass.
	err  error
	busy bool
}

func (d *delivery) refuse(number int, kind, answer string) {
	if d.refused == nil {
		d.refused, d.examples = map[int]string{}, map[string]string{}
	}
	d.refused[number], d.examples[kind] = kind, cmp.Or(d.examples[kind], answer)
	if len(d.answers) < mostAnswers {
		d.answers = append(d.answers, answer)
	}
}

func (d *delivery) reason() string {
	return fmt.Sprintf("%d of %d documents were refused, beginning with %.1000s", len(d.refused), d.count, d.answers[0])
}

type entry struct {
	owner      *delivery
	number     int
	start, end int
}

// A bulk gathers the operations of several FlowFiles into requests.
type bulk struct {
	cluster *cluster
	// A request ends at mostEntries, unless that is 0, or at mostBytes.
	mostEntries, mostBytes int
	notFoundIsError        bool
	// onRequest, if set, sees each request before it is first sent.
	onRequest func(first flowfile.File, body []byte, operations int)

	extras  requestExtras
	body    []byte
	entries []entry
	ids     map[string]bool
	// down is set when the server cannot be used, whatever the documents.
	down error
}

// deliver sends the operations that read finds in each FlowFile. An error means that all should be tried again.
func (b *bulk) deliver(ctx context.Context, files []flowfile.File, extras func(flowfile.File) (requestExtras, error),
	read func(f flowfile.File, add func(*operation) error) error,
) ([]*delivery, error) {
	deliveries := make([]*delivery, len(files))
	b.ids = map[string]bool{}
	for i, f := range files {
		d := &delivery{file: f}
		deliveries[i] = d
		own, err := extras(f)
		if err == nil {
			if own.query != b.extras.query || !slices.Equal(own.header, b.extras.header) {
				b.flush(ctx)
				b.extras = own
			}
			err = read(f, func(o *operation) error { return b.add(ctx, d, o) })
		}
		if b.down != nil {
			return nil, b.down
		}
		d.err = cmp.Or(d.err, err)
	}
	b.flush(ctx)
	return deliveries, b.down
}

func (b *bulk) add(ctx context.Context, d *delivery, o *operation) error {
	if err := o.check(); err != nil {
		return fmt.Errorf("document %d: %w", d.count+1, err)
	}
	// An operation that is sent again must not overtake a later one on the same document.
	if b.ids[o.id] || len(b.body) >= b.mostBytes || b.mostEntries > 0 && len(b.entries) >= b.mostEntries {
		b.flush(ctx)
	}
	if o.id != "" {
		b.ids[string([]byte(o.id))] = true // a copy, since the reader reuses its memory
	}
	start := len(b.body)
	b.body = o.appendTo(b.body)
	b.entries = append(b.entries, entry{d, d.count, start, len(b.body)})
	d.count++
	return cmp.Or(b.down, d.err)
}

func (b *bulk) flush(ctx context.Context) {
	waiting := slices.DeleteFunc(b.entries, func(e entry) bool { return e.owner.err != nil })
	if b.onRequest != nil && len(waiting) > 0 {
		b.onRequest(waiting[0].owner.file, slices.Clone(b.bodyOf(waiting)), len(waiting))
	}
	var why error
	for try := 0; len(waiting) > 0 && b.down == nil && try < mostTries; try++ {
		if try > 0 {
			b.down = httpclient.Sleep(ctx, firstPause<<(try-1))
		}
		waiting, why = b.send(ctx, waiting)
	}
	for _, e := range waiting {
		e.owner.err, e.owner.busy = why, true
	}
	b.body, b.entries = nil, nil // The transport may still be reading a body that was refused early.
	clear(b.ids)
}

func (b *bulk) bodyOf(entries []entry) (body []byte) {
	size := 0
	for _, e := range entries {
		size += e.end - e.start
	}
	if size == len(b.body) {
		return b.body
	}
	for _, e := range entries {
		body = append(body, b.body[e.start:e.end]...)
	}
	return body
}

// send returns the entries that the server was too busy for, and its words.
func (b *bulk) send(ctx context.Context, entries []entry) (again []entry, why error) {
	if b.down != nil {
		return nil, nil
	}
	text, err := b.cluster.call(ctx, "_bulk", b.extras, b.bodyOf(entries))
	refusal, answered := errors.AsType[*statusError](err)
	switch {
	case err == nil:
		return b.readAnswer(text, entries)
	case errors.Is(err, httpclient.ErrInvalid):
	case !answered, refusal.status == http.StatusUnauthorized, refusal.status == http.StatusForbidden:
		b.down = err
		return nil, nil
	case isBusy(refusal.status):
		return entries, err
	case refusal.status == http.StatusRequestEntityTooLarge && len(entries) > 1:
		return b.sendApart(ctx, entries, len(entries)/2)
	case refusal.status == http.StatusBadRequest:
		// One malformed operation spoils a request, and must not take other FlowFiles with it.
		var starts []int
		for i := 1; i < len(entries); i++ {
			if entries[i].owner != entries[i-1].owner {
				starts = append(starts, i)
			}
		}
		if starts != nil {
			return b.sendApart(ctx, entries, starts[len(starts)/2])
		}
	}
	for _, e := range entries {
		e.owner.err, e.owner.busy = err, answered && refusal.status >= http.StatusInternalServerError
	}
	return nil, nil
}

func (b *bulk) sendApart(ctx context.Context, entries []entry, at int) ([]entry, error) {
	first, firstWhy := b.send(ctx, entries[:at])
	second, secondWhy := b.send(ctx, entries[at:])
	return slices.Concat(first, second), cmp.Or(firstWhy, secondWhy)
}

func (b *bulk) readAnswer(text string, entries []entry) (again []entry, why error) {
	answer, err := jsontree.Parse(text)
	if err != nil || answer.Get("items") == nil || len(answer.Get("items").Items) != len(entries) {
		b.down = fmt.Errorf("%s did not say what became of each document; it answered %.200q", b.cluster.host().Host, text)
		return nil, nil
	}
	for i, e := range entries {
		item := &answer.Get("items").Items[i]
		switch status, kind := outcomeOf(item); {
		case isBusy(status):
			again, why = append(again, e), fmt.Errorf("the server stays busy: %.1000s", item)
		case status/100 != 2 && (kind != notFound || b.notFoundIsError):
			e.owner.refuse(e.number, kind, string(item.Append(nil)))
		}
	}
	return again, why
}

// outcomeOf reads an item such as {"index":{"status":400,"error":{"type":"..."}}}.
func outcomeOf(item *jsontree.Value) (status int, kind string) {
	if len(item.Items) == 1 {
		item = &item.Items[0]
	}
	status, _ = strconv.Atoi(textAt(item, "status"))
	if item.Get("error") == nil && textAt(item, "result") == notFound {
		return status, notFound
	}
	return status, cmp.Or(textAt(item, "error", "type"), "unknown_exception")
}
