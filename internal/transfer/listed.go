package transfer

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
)

const selectionKey = "listing.selection"

// A Pace says how long after its date a file may appear. Each has its own mark.
type Pace int

// The paces.
const (
	Prompt Pace = iota
	Slow
	paces
)

// The keys of a lister's state, by pace.
var (
	markKeys     = [paces]string{"listing.timestamp", "listing.slow.timestamp"}
	filePrefixes = [paces]string{"file ", "slow file "}
)

// Stamp tells one file from the others, and from its own earlier contents.
type Stamp struct {
	Name     string
	Modified time.Time
	Size     int64
	// Digest, where a server has one, shows a change that leaves the time and the size alone.
	Digest string
	Pace   Pace
}

func (s Stamp) entry() (key, value string) {
	value = fmt.Sprint(s.Modified.UnixMilli(), s.Modified.Nanosecond()%1e6, s.Size)
	if s.Digest != "" {
		value += " " + s.Digest
	}
	return filePrefixes[s.Pace] + strconv.Quote(s.Name), value
}

// listed remembers what has been listed: everything older than a mark, and the newer files by name.
type listed struct {
	state flowfile.State // nil when nothing is tracked
	marks [paces]time.Time
}

// openListed forgets what was listed under another selection.
func openListed(state flowfile.State, selection []string, tracking bool) *listed {
	current := fmt.Sprintf("%+q", selection)
	if stored, _ := state.Get(selectionKey); stored != current || !tracking {
		for key := range state.All() {
			state.Delete(key)
		}
		if !tracking {
			return &listed{}
		}
		state.Set(selectionKey, current)
	}
	l := &listed{state: state}
	for pace, key := range markKeys {
		if text, ok := state.Get(key); ok {
			l.marks[pace] = parseMillis(text)
		}
	}
	return l
}

func parseMillis(text string) time.Time {
	millis, _ := strconv.ParseInt(text, 10, 64) // Damage reads as 1970, which lists too much and misses nothing.
	return time.UnixMilli(millis)
}

func (l *listed) isNew(file Stamp) bool {
	if l.state == nil {
		return true
	}
	if file.Modified.Before(l.marks[file.Pace]) {
		return false
	}
	key, value := file.entry()
	stored, _ := l.state.Get(key)
	return stored != value
}

// files yields the key and the date of each file that is remembered by name.
func (l *listed) files(pace Pace) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		for key, value := range l.state.All() {
			if millis, _, _ := strings.Cut(value, " "); strings.HasPrefix(key, filePrefixes[pace]) && !yield(key, parseMillis(millis)) {
				return
			}
		}
	}
}

// advance moves a mark forward if the new one is later.
func (l *listed) advance(pace Pace, mark time.Time) {
	if mark = mark.Truncate(time.Millisecond); l.state == nil || !mark.After(l.marks[pace]) {
		return
	}
	l.marks[pace] = mark
	l.state.Set(markKeys[pace], strconv.FormatInt(mark.UnixMilli(), 10))
	for key, modified := range l.files(pace) {
		if modified.Before(mark) {
			l.state.Delete(key)
		}
	}
}

func (l *listed) add(file Stamp) {
	if l.state != nil && !file.Modified.Before(l.marks[file.Pace]) {
		l.state.Set(file.entry())
	}
}
