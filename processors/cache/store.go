package cache

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

type eviction uint8

const (
	leastFrequentlyUsed eviction = iota
	leastRecentlyUsed
	firstInFirstOut
)

const (
	entryPrefix = "key:"
	clockKey    = "clock"
	// A full cache grows by one part in this many before it is trimmed, so that trimming is rare.
	slack = 16
)

// policy is where a cache is kept and how it is bounded.
type policy struct {
	stateName string
	limit     int
	eviction  eviction
}

type store struct {
	*policy
	state flowfile.State
}

// entry is stored as "uses tick value". Those with the fewest uses, then the lowest tick, are evicted first.
type entry struct {
	uses, tick int64
	value      string
}

// stateKey stands in a digest for a key that is too long to store.
func stateKey(key string) string {
	const longest = 1024
	if len(key) > longest {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(key)))
	}
	return entryPrefix + key
}

func (p *policy) topic(key string) string { return p.stateName + " " + strconv.Quote(key) }

func (s store) Topic(key string) string { return s.topic(key) }

func parseEntry(text string) (e entry) {
	uses, text, _ := strings.Cut(text, " ")
	tick, value, _ := strings.Cut(text, " ")
	e.uses, _ = strconv.ParseInt(uses, 10, 64) // only write makes them
	e.tick, _ = strconv.ParseInt(tick, 10, 64)
	e.value = value
	return e
}

func (s store) write(key string, e entry) {
	s.state.Set(stateKey(key), strconv.FormatInt(e.uses, 10)+" "+strconv.FormatInt(e.tick, 10)+" "+e.value)
}

func (s store) tick() int64 {
	text, _ := s.state.Get(clockKey)
	last, _ := strconv.ParseInt(text, 10, 64) // 0 in a new cache
	s.state.Set(clockKey, strconv.FormatInt(last+1, 10))
	return last + 1
}

func (s store) Get(key string) (string, bool) {
	text, found := s.state.Get(stateKey(key))
	if !found {
		return "", false
	}
	e := parseEntry(text)
	switch s.eviction {
	case leastFrequentlyUsed:
		s.write(key, entry{e.uses + 1, e.tick, e.value})
	case leastRecentlyUsed:
		s.write(key, entry{0, s.tick(), e.value})
	case firstInFirstOut:
	}
	return e.value, true
}

func (s store) Put(key, value string) {
	tick := s.tick()
	if _, found := s.state.Get(stateKey(key)); !found && s.state.Len()-1 >= s.limit+s.limit/slack {
		s.trim(s.limit - 1)
	}
	s.write(key, entry{0, tick, value})
}

func (s store) Remove(key string) { s.state.Delete(stateKey(key)) }

func (s store) trim(size int) {
	type candidate struct {
		key string
		entry
	}
	var all []candidate
	for key, text := range s.state.All() {
		if key != clockKey {
			all = append(all, candidate{key, parseEntry(text)})
		}
	}
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.uses, b.uses), cmp.Compare(a.tick, b.tick)) })
	for _, evicted := range all[:len(all)-size] {
		s.state.Delete(evicted.key)
	}
}
