package cache

import "context"

// Remote is a cache in another system. It does not roll back with a transaction, so each change is stored together
// with a receipt for the FlowFile that made it. A FlowFile that is tried again finds its receipt and changes nothing.
// An error means that the system is at fault.
type Remote interface {
	// Topic names an entry for [flowfile.Tx.Wake]. It holds no zero byte.
	Topic(key string) string
	// Read returns what is in each place.
	Read(ctx context.Context, places []Place) ([]Entry, error)
	// Write reports, for each change, whether it was made.
	Write(ctx context.Context, changes []Change) ([]bool, error)
	// Forget removes receipts, when it can. It does not wait.
	Forget(receipts []Place)
}

// Place is a key's entry or, with a Receipt, what is kept for that receipt beside it.
type Place struct{ Key, Receipt string }

// Entry is a value, or its absence.
type Entry struct {
	Value string
	Found bool
	// Fault is why this one entry cannot be read.
	Fault error
}

// Change sets or removes an entry, and stores its receipts in the same step.
type Change struct {
	Key string
	// Expected, unless nil, is what the entry must still be.
	Expected *Entry
	Next     Entry
	Receipts map[string]string
}
