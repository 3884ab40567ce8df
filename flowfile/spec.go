package flowfile

import (
	"context"
	"strings"
)

// Spec declares a processor whose settings, and whatever it builds from them, live in a C.
//
// The engine makes one C for each processor of a flow, binds Properties to it and calls Prepare. Start and Stop may
// then alternate any number of times. Concurrent tasks share the C.
//
// Set Source, or one of Each and Batch, or both for a processor whose input is optional; or set Listen alone.
type Spec[C any] struct {
	// Type is NiFi's class name. Flows may also use the part after the last dot.
	Type string
	// Aliases are other type names that mean this processor. [Setup.Type] tells which one a flow used.
	Aliases []string
	// Doc says what it does. The first sentence is its summary.
	Doc  string
	Tags []string
	// Differences lists where it departs from NiFi on purpose, a sentence or two each.
	Differences []string
	// Writes documents the attributes that it sets, by name.
	Writes map[string]string
	// Stateful documents what it keeps in [Tx.State], if anything.
	Stateful string
	// Schedule is the default period of a new processor, if not "0 sec".
	Schedule string

	Properties    func(c *C) []*Property
	Relationships []Relationship

	// Migrate rewrites an older flow's properties where aliases are not enough. It sees the keys as the flow
	// has them and must leave current ones alone.
	Migrate func(properties map[string]string, from Origin)
	// Prepare checks properties against each other and compiles what it can. It connects to nothing, because
	// validation calls it too, and it is called only when every property is valid.
	Prepare func(c *C, setup *Setup) error
	// Start acquires what the processor needs. After an error it is tried again.
	Start func(ctx context.Context, c *C, host Host) error
	// Stop releases it, after the last task has returned. It is called only after a Start that succeeded.
	Stop func(c *C)

	// Source is called on schedule when no other processor feeds this one.
	Source func(ctx context.Context, c *C, tx Tx) error
	// Each handles one input and returns its route, or [Handled]. Bad data takes a relationship with a reason;
	// an error means that the input should be tried again later.
	Each func(ctx context.Context, c *C, tx Tx, f File) (Route, error)
	// Batch takes its own inputs. It is called while there are any, and when a held bin falls due.
	Batch func(ctx context.Context, c *C, tx Tx) error
	// Listen runs from Start until ctx ends, and brings data in through [Host.Transact].
	Listen func(ctx context.Context, c *C, host Host) error

	// Effect declares that Each changes the outside world, so that its input must be durable first.
	Effect bool
	// Outside declares a Batch that talks to another system, so that flow tests do not run it unasked.
	Outside bool
	// Parallel lets the engine run Each on several cores unasked, keeping the order. It suits pure, CPU-bound
	// work that uses neither state nor Checkpoint. [Setup.Serial] withdraws it.
	Parallel bool
	// Overlaps lets the engine start another task, unasked, each time that Batch calls [Tx.Overlap].
	Overlaps bool
	// Serial keeps the processor to one task, whatever the flow asks for.
	Serial bool
	// PrimaryOnly keeps the processor, as a source, to the primary node of a cluster, whatever the flow asks for.
	PrimaryOnly bool
	// ClusterState gives all nodes of a cluster one [Tx.State], as a processor that runs on the primary always has.
	// Each change then waits for the cluster, so it suits a cursor and not a count.
	ClusterState bool
	// Resumable says that an input interrupted after a [Tx.Checkpoint] can go on from [File.Progress].
	Resumable bool

	// Resolve reports whether the outside commit that followed [Tx.Intend] happened. After an error it is asked again.
	Resolve func(ctx context.Context, c *C, token string) (committed bool, err error)
	// Acknowledge tells the origin of data that it is safe here: see [Tx.Acknowledge]. It may be called twice for a token.
	Acknowledge func(ctx context.Context, c *C, token string) error
}

// ServiceSpec declares a controller service. Processors receive its *C as whichever interface they ask for
// with [Service]; they may keep it in Prepare, but it is started only before they are.
type ServiceSpec[C any] struct {
	Type        string
	Aliases     []string
	Doc         string
	Tags        []string
	Differences []string

	Properties func(c *C) []*Property
	Migrate    func(properties map[string]string, from Origin)
	Prepare    func(c *C, setup *Setup) error
	Start      func(ctx context.Context, c *C, host Host) error
	Stop       func(c *C)
	// Verify tests a started service against the outside world, for "test connection", and says what it found.
	Verify func(ctx context.Context, c *C) (string, error)
	// Outside declares a service without Verify that talks to another system, so that flow tests do not use it unasked.
	Outside bool
}

// Origin is how a flow names a component.
type Origin struct {
	// Type is the type's name as written, without its package.
	Type string
	// Version is the NiFi version that the component came from; it is empty in a hand-written flow.
	Version string
}

// NiFi1 reports whether NiFi 1's behaviour applies where 1 and 2 differ.
func (o Origin) NiFi1() bool {
	return strings.HasPrefix(o.Version, "1.") || strings.HasPrefix(o.Version, "0.")
}

// ShortType returns a type's name without its package.
func ShortType(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
