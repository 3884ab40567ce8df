package flowfile

import (
	"context"
	"iter"
	"log/slog"
	"time"
)

// Tx is one transaction of a processor. When the processor returns nil, all that it did takes effect together;
// every FlowFile that it took or made must by then be sent, dropped, held or requeued. When it returns an error or
// panics, nothing takes effect, and its inputs go back to their queues with a penalty.
//
// Under [Spec.Each] the engine runs many inputs through one Tx, and an error undoes only the input in hand.
type Tx interface {
	// Take returns up to limit queued FlowFiles, in queue order, without waiting. It is for [Spec.Batch].
	Take(limit int) []File
	// Quota is how many inputs [Spec.Each] would have been given now, going by the schedule, the room downstream and
	// how long recent batches took.
	Quota() int
	// Paced reports that a run schedule, or a request to run once, wants one unit of work and not all there is room for.
	Paced() bool
	// TakeWhere is Take for the FlowFiles that pick accepts. Pick runs under the engine's lock: it reads
	// attributes and sizes, and nothing else.
	TakeWhere(limit int, pick func(File) Pick) []File

	// Create makes an empty FlowFile. It inherits the attributes of one parent, or those that several have in common.
	Create(parents ...File) File
	// Clone makes a FlowFile with the attributes and content of f.
	Clone(f File) File
	// Slice makes a child of parent that has a range of its content.
	Slice(parent File, offset, length int64) File

	// Send routes f. A later Send, Drop or Requeue of the same FlowFile replaces this one.
	Send(f File, route Route)
	// Drop ends f on purpose.
	Drop(f File)
	// Requeue returns an input, with its changes, to the back of the queue that it came from.
	Requeue(f File)
	// Penalize keeps f from being taken for the processor's Penalty Duration.
	Penalize(f File)
	// Connected reports whether a relationship leads anywhere, so that work for one that does not can be spared.
	Connected(relationship string) bool
	// Room is how many FlowFiles to send to a relationship at most, for now. It is 0 under back pressure.
	Room(relationship string) int
	// Loop says whether what is sent to a relationship can come back to this processor.
	Loop(relationship string) Loop

	// Yield rests the processor for its Yield Duration. When an error follows, the inputs keep their place in
	// the queue and get no penalty: use it when the fault lies with a server and not with the FlowFile.
	Yield()
	// YieldFor is Yield for a given time.
	YieldFor(rest time.Duration)
	// More says that a source left work waiting. The engine calls it again, in the same run, when there is room.
	More()

	// State is the processor's stored state. Other tasks that want it wait until this transaction ends.
	State() State
	// SharedState is state that several processors reach by one name, such as a cache service's id.
	SharedState(name string) State

	// Hold parks an unchanged input under a key, at once and whether or not the transaction commits. It stays
	// queued on disk but no longer counts towards back pressure. [Spec.Batch] is called when a bin falls due,
	// even with no input. A bin's deadline is the earliest given; the zero time means none.
	Hold(f File, key string, deadline time.Time) Bin
	// Bin describes what is held under a key.
	Bin(key string) (Bin, bool)
	// Bins lists what is held, oldest first: all of it, or only the bins that are due for the given reasons.
	Bins(reasons ...Due) []Bin
	// Release takes all that is held under a key, in the order of holding.
	Release(key string) []File
	// ReleaseFirst is Release for up to count FlowFiles. The rest keep their deadline and are no longer [Woken].
	ReleaseFirst(key string, count int) []File
	// Wake makes the bins of a topic due, in every processor, once this transaction commits. A bin's topic is its
	// key up to the first zero byte.
	Wake(topic string)

	// Checkpoint commits all that has been sent and dropped so far, with the state, and then waits for room
	// downstream. Those FlowFiles must not be used again; the others stay in the transaction.
	//
	// A non-nil input is stored as unfinished until the transaction ends. If it ends in an error or a crash, the
	// input goes to the first relationship that means failure or, under [Spec.Resumable], is given again with progress.
	Checkpoint(ctx context.Context, input File, progress string) error

	// Sync is for the moment before an outside effect: it waits until the inputs taken so far are durable, and
	// has the commit made durable at once. [Spec.Effect] does this for every input.
	Sync(ctx context.Context) error
	// Intend makes an outside commit happen exactly once. Route every FlowFile, call Intend, which stores the token
	// and that whole outcome durably, and then commit outside. Return nil when that commit succeeded. Call Abandon
	// when it certainly failed. Return an error when there is no telling: [Spec.Resolve] is then asked, as it is
	// after a crash, and the inputs are out of reach until it answers.
	Intend(ctx context.Context, token string) error
	// Abandon withdraws an intent. The FlowFiles stay in the transaction and can be routed afresh.
	Abandon()
	// Overlap, under [Spec.Overlaps], says that the work ahead touches only what key names, so that the next inputs
	// can be started meanwhile. It first waits for an earlier transaction with the same key; the empty key waits for
	// them all and lets none start. Transactions still intend and commit in the order that they began.
	Overlap(ctx context.Context, key string) error
	// AwaitTurn waits until the overlapping transactions that began earlier have ended.
	AwaitTurn(ctx context.Context) error
	// Slot names this task of this processor in this data directory. It is the same after a restart, no two open
	// transactions share it, and it is not given out while an intent made under it is unresolved.
	Slot() string

	// Acknowledge has [Spec.Acknowledge] called with the token once this transaction is durable. The token is
	// stored with the transaction, so the call also follows a crash. The source does not run again before it succeeds.
	Acknowledge(token string)
	// AfterDurable calls done, on another goroutine, once this transaction is durable, or with the reason why it never will be.
	AfterDurable(done func(error))

	// Report adds a provenance event that only the processor can know of. The engine records all the others.
	Report(f File, event Event, uri string)
	// Count adds to a named counter of this processor, which runs also report.
	Count(name string, delta int64)
	// Log writes to the engine's log. Warnings and errors become bulletins.
	Log() *slog.Logger
	// Now is the engine's clock, which a flow test can fix.
	Now() time.Time
}

// Counters that a run's summary shows as rows moved.
const (
	RowsRead    = "Rows Read"
	RowsWritten = "Rows Written"
)

// Pick is the answer of a [Tx.TakeWhere] filter.
type Pick uint8

// What a filter can answer.
const (
	Accept Pick = iota // take it and go on
	Skip               // leave it and go on
	Stop               // leave it and look no further
)

// Event is a kind of provenance event that a processor reports.
type Event string

// The events that involve another system.
const (
	Received Event = "RECEIVE"
	Fetched  Event = "FETCH"
	Sent     Event = "SEND"
	Invoked  Event = "REMOTE_INVOCATION"
)

// State is a small durable map. Its changes commit with the FlowFiles of the same transaction.
type State interface {
	Get(key string) (string, bool)
	Set(key, value string)
	Delete(key string)
	Len() int
	// All yields every entry, in no order. Setting and deleting while ranging is allowed.
	All() iter.Seq2[string, string]
}

// Bin describes the FlowFiles held under one key.
type Bin struct {
	Key   string
	Count int
	Size  int64
	// Since is when the first of them was held.
	Since time.Time
	Due   Due
}

// Due says why a bin should be released now.
type Due uint8

// The reasons for a bin to be due.
const (
	NotDue    Due = iota
	Expired       // its deadline has passed
	Starved       // nothing in motion, and no running source, can add to it before its deadline
	Scheduled     // the processor's cron schedule has fired and all that was waiting is held; more may come later
	Woken         // a transaction has called [Tx.Wake] for it
)

// Host is what a started component has of the engine.
type Host interface {
	// Transact runs work in a transaction of its own and returns once that is durable. It may be called from many
	// goroutines, which then share one disk sync. A controller service's transaction has state but no FlowFiles.
	Transact(ctx context.Context, work func(Tx) error) error
	// Full reports back pressure, or a disk that is nearly full: a listener should refuse new data.
	Full() bool
	// Room waits until Full would be false.
	Room(ctx context.Context) error
	// OneOff reports that a lone engine does only the runs that it is asked for, as in `millrace run`.
	OneOff() bool
	// Log is the component's logger.
	Log() *slog.Logger
}

// Loop is the way from a relationship back to its processor.
type Loop uint8

// The kinds of loop.
const (
	NoLoop   Loop = iota
	LongLoop      // through other processors
	SelfLoop      // directly, or through nothing but funnels
)
