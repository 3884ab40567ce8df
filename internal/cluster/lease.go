package cluster

import (
	"context"
	"time"
)

// The holder counts its term from before it asked, and the others count from after they saw it granted, each on its own
// steady clock. The gap between the two spans is the holder's time to stop.
const (
	leaseKey     = "lease"
	leaseTerm    = 4 * time.Second
	vacantAfter  = 6 * time.Second
	leaseRenewal = 500 * time.Millisecond
)

// Lease is what a node knows of who is primary.
type Lease struct {
	// Holder is a node's id, or empty.
	Holder string
	// Until is when the holder's claim ends, as far as this node can tell.
	Until time.Time
	// Seq is the lease's place in the log.
	Seq uint64
}

// Contend tries to hold the lease whenever wanted says so, and tells of each grant that it sees, until ctx ends.
// It gives up a lease at once that is no longer wanted.
func (l *Link) Contend(ctx context.Context, wanted func() bool, tell func(Lease)) {
	var known Lease
	for ok := true; ok; ok = Pause(ctx, leaseRenewal) {
		if known.Holder != l.node {
			entry, err := l.Get(ctx, leaseKey)
			if err != nil {
				continue
			}
			if entry.Seq > known.Seq || entry.Seq == 0 {
				known = Lease{string(entry.Value), time.Now().Add(vacantAfter), entry.Seq}
				if known.Holder != l.node { // our own grant counts only from a known moment
					tell(known)
				}
			}
		}
		holder := l.node
		switch mine, want := known.Holder == l.node, wanted(); {
		case mine && !want:
			holder = ""
		case !want, !mine && known.Holder != "" && time.Now().Before(known.Until):
			continue
		}
		asked := time.Now()
		if seq, err := l.Swap(ctx, leaseKey, []byte(holder), known.Seq); err == nil {
			known = Lease{holder, asked.Add(leaseTerm), seq}
			tell(known)
		} else if known.Holder == l.node {
			known = Lease{} // the next look says whose it is
		}
	}
}

// Resign frees the lease, if this node has it. The caller has stopped its work as the primary.
func (l *Link) Resign(ctx context.Context) {
	if entry, err := l.Get(ctx, leaseKey); err == nil && string(entry.Value) == l.node {
		_, _ = l.Swap(ctx, leaseKey, nil, entry.Seq) // otherwise it runs out
	}
}
