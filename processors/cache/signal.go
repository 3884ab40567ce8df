package cache

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/millrace/millrace/flowfile"
)

const (
	defaultCounter  = "default"
	consumedCounter = "consumed"
)

// signal is what Notify stores and Wait reads, in NiFi's form.
type signal struct {
	Counts     map[string]int64  `json:"counts"`
	Attributes map[string]string `json:"attributes"`
	// Releasable is how many FlowFiles may still pass for counts that are already used up.
	Releasable int64 `json:"releasableCount"`
}

func newSignal() *signal { return &signal{Counts: map[string]int64{}, Attributes: map[string]string{}} }

// parseSignal returns nil for an entry that the cache lacks.
func parseSignal(id string, entry Entry) (*signal, error) {
	if !entry.Found {
		return nil, nil
	}
	s := newSignal()
	if err := json.Unmarshal([]byte(entry.Value), s); err != nil || s.Counts == nil || s.Attributes == nil {
		return nil, fmt.Errorf("the cache entry %q is not a signal; another processor uses the same key", id)
	}
	return s, nil
}

func (s *signal) entry() *Entry {
	if s == nil {
		return &Entry{}
	}
	text, _ := json.Marshal(s) // it has nothing that can fail to encode
	return &Entry{Value: string(text), Found: true}
}

// count is the value of a counter, or the total for the empty name.
func (s *signal) count(counter string) (total int64) {
	if counter != "" {
		return s.Counts[counter]
	}
	for _, count := range s.Counts {
		total += count
	}
	return total
}

// demand is what a waiting FlowFile asks of a signal.
type demand struct {
	id, counter string
	// Each time the counter reaches target, perPass FlowFiles pass. With 0 they all do, and use nothing up.
	target, perPass int
}

func (d demand) isGate() bool { return d.perPass == 0 || d.target == 0 }

// admits returns how many FlowFiles with a demand may pass. The signal may be nil.
func (s *signal) admits(d demand) int {
	switch {
	case s == nil:
	case !d.isGate():
		passes := min(max(s.count(d.counter), 0)/int64(d.target), math.MaxInt32)
		return int(min(max(s.Releasable, 0)+passes*int64(d.perPass), math.MaxInt32))
	case s.count(d.counter) >= int64(d.target):
		return math.MaxInt32
	}
	return 0
}

// consume lets one FlowFile pass, and returns what is left of the signal.
func (s *signal) consume(d demand) *signal {
	if s.Releasable < 1 {
		passes := s.count(d.counter) / int64(d.target)
		s.Releasable = passes * int64(d.perPass)
		if d.counter == "" {
			s.Counts[consumedCounter] -= passes * int64(d.target)
		} else {
			s.Counts[d.counter] -= passes * int64(d.target)
		}
	}
	if s.Releasable--; s.Releasable == 0 && s.count("") == 0 {
		return nil
	}
	return s
}

func (s *signal) copyTo(f flowfile.File, replace bool) {
	if s == nil {
		return
	}
	for name, value := range s.Attributes {
		if _, has := f.Lookup(name); name != flowfile.UUID && (replace || !has) {
			f.Set(name, value)
		}
	}
	for name, count := range s.Counts {
		f.Set("wait.counter."+name, strconv.FormatInt(count, 10))
	}
	f.Set("wait.counter.total", strconv.FormatInt(s.count(""), 10))
}

// signals reads and writes each signal once in a transaction. A nil signal is one that the cache lacks.
type signals struct {
	cache   Map
	known   map[string]*signal
	changed map[string]bool
}

func signalsIn(tx flowfile.Tx, service Service) *signals {
	return &signals{service.In(tx), map[string]*signal{}, map[string]bool{}}
}

func (all *signals) get(id string) (*signal, error) {
	if s, found := all.known[id]; found {
		return s, nil
	}
	text, found := all.cache.Get(id)
	s, err := parseSignal(id, Entry{Value: text, Found: found})
	if err != nil {
		return nil, err
	}
	all.known[id] = s
	return s, nil
}

func (all *signals) set(id string, s *signal) { all.known[id], all.changed[id] = s, true }

// save stores the changes and wakes those who wait for them.
func (all *signals) save(tx flowfile.Tx) {
	for _, id := range slices.Sorted(maps.Keys(all.changed)) {
		entry := all.known[id].entry()
		if !entry.Found {
			all.cache.Remove(id)
			continue
		}
		all.cache.Put(id, entry.Value)
		tx.Wake(all.cache.Topic(id))
	}
}

func signalProperty(field *flowfile.Value[string]) *flowfile.Property {
	return flowfile.Expression(field, "Release Signal Identifier").Alias("release-signal-id").Required().NotEmpty().Doc("The signal's key in the cache.")
}
