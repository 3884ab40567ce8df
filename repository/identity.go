package repository

import (
	"encoding/binary"

	"github.com/google/uuid"
)

const identitySize = 16

// identity turns ids into UUIDs and back, so that a FlowFile stores eight bytes and spells out its UUID only on demand.
type identity struct{ scramble, check uint64 }

func newIdentity(seed []byte) identity {
	return identity{binary.BigEndian.Uint64(seed), binary.BigEndian.Uint64(seed[8:])}
}

// Odd multipliers, and their inverses modulo 2^64.
const (
	firstFactor, firstInverse   = 0xbf58476d1ce4e5b9, 0x96de1b173f119089
	secondFactor, secondInverse = 0x94d049bb133111eb, 0x319642b2d24d8ec3
)

func mix(x uint64) uint64 {
	x = (x ^ x>>32) * firstFactor
	x = (x ^ x>>32) * secondFactor
	return x ^ x>>32
}

func unmix(x uint64) uint64 {
	x = (x ^ x>>32) * secondInverse
	x = (x ^ x>>32) * firstInverse
	return x ^ x>>32
}

// UUID spells an id as a version 4 UUID that is particular to this data directory, or to its cluster. It needs no lock.
func (r *Repository) UUID(id uint64) string { return r.identityOf(id).uuid(id).String() }

func (r *Repository) identityOf(id uint64) identity {
	if shared := r.sharedIdentity.Load(); shared != nil && IsShared(id) {
		return *shared
	}
	return r.identity
}

// ParseUUID returns the id behind a UUID, if this data directory or its cluster made it. It needs no lock.
func (r *Repository) ParseUUID(text string) (uint64, bool) {
	parsed, err := uuid.Parse(text)
	scrambled := uint64(binary.BigEndian.Uint32(parsed[:]))<<32 | uint64(binary.BigEndian.Uint32(parsed[12:]))
	id := unmix(scrambled) ^ r.identityOf(sharedIDs).scramble
	if r.identityOf(id).uuid(id) != parsed {
		id = unmix(scrambled) ^ r.identity.scramble
	}
	return id, err == nil && r.identityOf(id).uuid(id) == parsed
}

func (i identity) uuid(id uint64) (u uuid.UUID) {
	scrambled := mix(id ^ i.scramble)
	binary.BigEndian.PutUint32(u[:], uint32(scrambled>>32))
	binary.BigEndian.PutUint64(u[4:], mix(scrambled^i.check))
	binary.BigEndian.PutUint32(u[12:], uint32(scrambled))
	u[6], u[8] = u[6]&0x0f|0x40, u[8]&0x3f|0x80
	return u
}
