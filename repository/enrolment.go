package repository

import (
	"slices"
	"time"
)

// The nodes of a cluster pass FlowFiles and runs to each other under their ids. So each hands out its own share of a
// range that no lone directory uses, and all spell that range alike.
const (
	// MostNodes bounds a node's number.
	MostNodes = 64
	sharedIDs = 1 << 62

	enrolmentKey = "repository/enrolment" // the seed of the cluster's UUIDs, the node's number, and the rest of the cluster's identity
)

// IdentitySize is how much of a cluster's identity spells its UUIDs. More bytes tell apart clusters that spell alike.
const IdentitySize = identitySize

// Enrol makes the directory a node of a cluster, from the next cut on. Locked.
func (r *Repository) Enrol(cluster []byte, number int) {
	enrolment := slices.Insert(slices.Clone(cluster), identitySize, byte(number))
	r.Put(enrolmentKey, enrolment)
	r.adoptEnrolment(enrolment)
}

// Enrolment returns the identity of the directory's cluster, or nil.
func (r *Repository) Enrolment() ([]byte, error) {
	enrolment, err := r.Get(enrolmentKey)
	if len(enrolment) <= identitySize {
		return nil, err
	}
	return slices.Concat(enrolment[:identitySize], enrolment[identitySize+1:]), err
}

func (r *Repository) adoptEnrolment(enrolment []byte) {
	if len(enrolment) <= identitySize {
		return
	}
	r.sharedIdentity.Store(new(newIdentity(enrolment)))
	r.idStep.Store(MostNodes)
	r.skipIDs(func(last uint64) uint64 {
		return max(last, sharedIDs|idsByClock())/MostNodes*MostNodes + MostNodes + uint64(enrolment[identitySize])
	})
}

// IsShared reports whether an id means the same on every node.
func IsShared(id uint64) bool { return id&sharedIDs != 0 }

// NextIDInTime is NextID for ids that sort by when they were made, across a cluster too. It needs no lock.
func (r *Repository) NextIDInTime() uint64 {
	if r.sharedIdentity.Load() != nil {
		r.skipIDs(func(last uint64) uint64 { return max(last, sharedIDs|idsByClock()|last%MostNodes) })
	}
	return r.NextID()
}

func (r *Repository) skipIDs(to func(last uint64) uint64) {
	for last := r.lastID.Load(); !r.lastID.CompareAndSwap(last, to(last)); {
		last = r.lastID.Load()
	}
}

// idsByClock keeps clear of ids that were handed out after the last cut.
func idsByClock() uint64 { return uint64(time.Now().UnixMicro()) << 8 }
