package transfer

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

// The values of a Listing Strategy.
const (
	ByTimestamps = "timestamps"
	ByEntities   = "entities"
	NoTracking   = "none"
)

// ListingBatch is how many FlowFiles a listing sends in one transaction.
const ListingBatch = 2048

// Of backdated files, the Remembered newest of each pace are kept by name whatever their age. So few fit in the state
// that a cluster shares. Prompt ones are also kept for promptLag, and slow ones for the time window.
const (
	Remembered = 2000
	promptLag  = 15 * time.Minute
)

// Lister is the part of a List processor that sends each file once. The processor must be serial.
type Lister[T interface{ Stamp() Stamp }] struct {
	// Backdated says that files appear some time after their dates, so that every strategy looks back.
	Backdated bool

	batch             int // replaces ListingBatch in tests
	strategy          string
	writer            record.WriterFactory
	precision, window time.Duration
	startsWithAll     bool

	waiting  []T              // what is left of the last listing, oldest first
	lastSent Stamp            // the file before those
	settled  [paces]time.Time // the marks to reach once all of them are sent
}

// Listing is what a processor knows of its files.
type Listing[T any] struct {
	// Selection holds the settings that say which files are meant. When they change, all is listed afresh.
	Selection []string
	MinAge    time.Duration
	// Find returns the selected files that are new.
	Find func(isNew func(T) bool) ([]T, error)
	// Complete, if set, adds details to files that are about to be sent.
	Complete func([]T) error
	// Describe sets the attributes of a file's FlowFile.
	Describe func(flowfile.File, T)

	// Schema and Row give the files to a Record Writer, whose FlowFile also gets Attributes.
	Schema     func() *record.Schema
	Row        func(T) []record.Value
	Attributes map[string]string
}

// Properties declares how files are tracked and sent, with any strategies that only this processor has.
func (l *Lister[T]) Properties(strategies ...flowfile.Option[string]) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Choice(&l.strategy, "Listing Strategy", append([]flowfile.Option[string]{
			flowfile.Opt(ByTimestamps, ByTimestamps).Display("Tracking Timestamps").Doc("List files that are as new as the newest seen so far."),
			flowfile.Opt(ByEntities, ByEntities).Display("Tracking Entities").Doc("Also list files that arrive with an older time, within the time window."),
			flowfile.Opt(NoTracking, NoTracking).Display("No Tracking").Doc("List every file every time."),
		}, strategies...)...).Alias("listing-strategy").Default(ByTimestamps).Doc("How to tell which files are new."),
		flowfile.Service(&l.writer, "Record Writer").Alias("record-writer").Doc("Emit the listing as the records of one FlowFile."),
		flowfile.Duration(&l.window, "Entity Tracking Time Window").Alias("et-time-window").Env().Default("3 hours").Doc("How old a file may be on arrival under Tracking Entities."),
		flowfile.Choice(&l.startsWithAll, "Entity Tracking Initial Listing Target",
			flowfile.Opt("window", false).Display("Tracking Time Window"), flowfile.Opt("all", true).Display("All Available"),
		).Alias("et-initial-listing-target").Default("all").Doc("Whether the first listing under Tracking Entities also takes files older than the window."),
		flowfile.JavaOnly("Entity Tracking State Cache").Alias("et-state-cache").Doc("The cache in which NiFi keeps what was listed."),
	}
}

// FileSystemProperties declares what only listings of directories have.
func (l *Lister[T]) FileSystemProperties() []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Choice(&l.precision, "Target System Timestamp Precision",
			flowfile.Opt("auto-detect", time.Duration(0)).Display("Auto Detect"), flowfile.Opt("millis", 100*time.Millisecond).Display("Milliseconds"),
			flowfile.Opt("seconds", time.Second).Display("Seconds"), flowfile.Opt("minutes", time.Minute).Display("Minutes"),
		).Alias("target-system-timestamp-precision").Default("auto-detect").Doc("How finely the file system keeps times, and so how far before the newest file the next listing looks."),
		flowfile.JavaOnly("Distributed Cache Service").Retired().Doc("Where early versions of NiFi kept their state."),
	}
}

// Stop forgets the unsent part of a listing, which the next one finds again.
func (l *Lister[T]) Stop() { l.waiting = nil }

// Fire sends the next batch to success, after a new listing if the last is used up.
func (l *Lister[T]) Fire(tx flowfile.Tx, listing Listing[T]) error {
	memory := openListed(tx.State(), listing.Selection, l.strategy != NoTracking)
	// Going on after a batch that was rolled back would move the mark past it. And another node may have gone on already.
	isListed := func(file T) bool { return !memory.isNew(file.Stamp()) }
	size := cmp.Or(l.batch, ListingBatch)
	if len(l.waiting) == 0 || memory.state != nil && memory.isNew(l.lastSent) || slices.ContainsFunc(l.waiting[:min(len(l.waiting), size)], isListed) {
		if err := l.list(tx.Now().Add(-listing.MinAge), listing, memory); err != nil {
			return err
		}
	}
	batch := l.waiting
	if l.writer == nil {
		batch = batch[:min(len(batch), size)]
	}
	if len(batch) == 0 {
		tx.Yield()
	} else if err := l.send(tx, listing, batch); err != nil {
		l.waiting = nil
		return err
	}
	if l.waiting = l.waiting[len(batch):]; len(l.waiting) > 0 {
		l.lastSent = batch[len(batch)-1].Stamp()
		tx.More()
	} else {
		l.waiting = nil
	}
	for pace, mark := range l.settled {
		if len(l.waiting) > 0 {
			mark = earlier(mark, l.waiting[0].Stamp().Modified)
		}
		memory.advance(Pace(pace), mark)
	}
	for _, file := range batch {
		memory.add(file.Stamp())
	}
	return nil
}

func (l *Lister[T]) list(horizon time.Time, listing Listing[T], memory *listed) error {
	l.waiting, l.settled = nil, [paces]time.Time{}
	if l.strategy == ByEntities && !l.startsWithAll && memory.marks[Prompt].IsZero() {
		if memory.advance(Prompt, horizon.Add(-l.window)); l.Backdated {
			memory.advance(Slow, horizon.Add(-l.window))
		}
	}
	files, err := listing.Find(func(file T) bool { return memory.isNew(file.Stamp()) })
	if err != nil {
		return err
	}
	slices.SortStableFunc(files, func(a, b T) int { return a.Stamp().Modified.Compare(b.Stamp().Modified) })
	switch l.waiting = files; {
	case l.strategy == NoTracking:
	case l.Backdated:
		for pace := range paces {
			lag := l.window
			if pace == Prompt && l.strategy == ByTimestamps {
				lag = min(lag, promptLag)
			}
			l.settled[pace] = earlier(l.oldestRemembered(memory, pace), horizon.Add(-lag))
		}
	case l.strategy == ByEntities:
		l.settled[Prompt] = horizon.Add(-l.window)
	case len(files) > 0:
		l.settled[Prompt] = earlier(files[len(files)-1].Stamp().Modified, horizon).Add(-l.lag(files))
	}
	return nil
}

// oldestRemembered is the date of the last of the [Remembered] newest files, or zero if there are fewer.
func (l *Lister[T]) oldestRemembered(memory *listed, pace Pace) time.Time {
	var dates []time.Time
	for _, modified := range memory.files(pace) {
		dates = append(dates, modified)
	}
	for _, file := range l.waiting {
		if stamp := file.Stamp(); stamp.Pace == pace {
			dates = append(dates, stamp.Modified)
		}
	}
	if len(dates) < Remembered {
		return time.Time{}
	}
	slices.SortFunc(dates, time.Time.Compare)
	return dates[len(dates)-Remembered]
}

// lag is how much older than the newest file another may look although it was written later.
func (l *Lister[T]) lag(files []T) time.Duration {
	switch {
	case l.precision > 0:
		return l.precision
	case slices.ContainsFunc(files, func(file T) bool { return file.Stamp().Modified.Nanosecond() != 0 }):
		return 100 * time.Millisecond
	case slices.ContainsFunc(files, func(file T) bool { return file.Stamp().Modified.Second() != 0 }):
		return time.Second
	}
	return time.Minute
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (l *Lister[T]) send(tx flowfile.Tx, listing Listing[T], files []T) error {
	if listing.Complete != nil {
		if err := listing.Complete(files); err != nil {
			return err
		}
	}
	if l.writer != nil {
		if err := l.sendRecords(tx, listing, files); err != nil {
			return fmt.Errorf("write the listing: %w", err)
		}
		return nil
	}
	for _, file := range files {
		f := tx.Create()
		listing.Describe(f, file)
		tx.Send(f, flowfile.Success.Route())
	}
	return nil
}

func (l *Lister[T]) sendRecords(tx flowfile.Tx, listing Listing[T], files []T) error {
	f, schema := tx.Create(), listing.Schema()
	for name, value := range listing.Attributes {
		f.Set(name, value)
	}
	tx.Send(f, flowfile.Success.Route())
	written, err := l.writer.Schema(f, schema)
	if err != nil {
		return err
	}
	return f.Write(func(out io.Writer) error {
		writer, err := l.writer.NewWriter(f, written, out)
		if err != nil {
			return err
		}
		batch := record.NewBatch()
		for part := range slices.Chunk(files, ListingBatch) {
			batch.Reset(schema)
			for _, file := range part {
				copy(batch.Add(), listing.Row(file))
			}
			if err := writer.Write(batch); err != nil {
				return err
			}
		}
		result, err := writer.Finish()
		if err == nil {
			result.SetOn(f.Set)
		}
		return err
	})
}

// Field is a column of a listing.
func Field(name string, kind record.Kind, nullable bool) record.Field {
	return record.Field{Name: name, Type: record.Type{Kind: kind}, Nullable: nullable}
}

// FileSchema is NiFi's schema for the listing of a directory.
func FileSchema() *record.Schema {
	return record.NewSchema(
		Field("filename", record.KindString, false), Field("path", record.KindString, false), Field("directory", record.KindBoolean, false),
		Field("size", record.KindLong, false), Field("lastModified", record.KindTimestamp, false),
		Field("permissions", record.KindString, true), Field("owner", record.KindString, true), Field("group", record.KindString, true),
	)
}

// FileRow is a record of [FileSchema].
func FileRow(name, directory string, stamp Stamp, permissions, owner, group record.Value) []record.Value {
	return []record.Value{
		record.String(name), record.String(directory), record.Boolean(false), record.Long(stamp.Size),
		record.FromTime(record.KindTimestamp, stamp.Modified.Truncate(time.Millisecond)), permissions, owner, group,
	}
}
