package transfer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
)

// The keys of a lister's state.
const (
	markKey      = "listing.timestamp"
	selectionKey = "listing.selection"
	filePrefix   = "file "
)

// Stamp tells one file from the others, and from its own earlier contents.
type Stamp struct {
	Name     string
	Modified time.Time
	Size     int64
	// Digest, where a server has one, shows a change that leaves the time and the size alone.
	Digest string
}

func (s Stamp) entry() (key, value string) {
	value = fmt.Sprint(s.Modified.UnixMilli(), s.Modified.Nanosecond()%1e6, s.Size)
	if s.Digest != "" {
		value += " " + s.Digest
	}
	return filePrefix + strconv.Quote(s.Name), value
}

// listed remembers what has been listed: everything older than a mark, and the newer files by name.
type listed struct {
	state flowfile.State // nil when nothing is tracked
	mark  time.Time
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
	if text, ok := state.Get(markKey); ok {
		l.mark = parseMillis(text)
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
	if file.Modified.Before(l.mark) {
		return false
	}
	key, value := file.entry()
	stored, _ := l.state.Get(key)
	return stored != value
}

// advance moves the mark forward if the new one is later.
func (l *listed) advance(mark time.Time) {
	if mark = mark.Truncate(time.Millisecond); l.state == nil || !mark.After(l.mark) {
		return
	}
	l.mark = mark
	l.state.Set(markKey, strconv.FormatInt(mark.UnixMilli(), 10))
	for key, value := range l.state.All() {
		if millis, _, _ := strings.Cut(value, " "); strings.HasPrefix(key, filePrefix) && parseMillis(millis).Before(mark) {
			l.state.Delete(key)
		}
	}
}

func (l *listed) add(file Stamp) {
	if l.state != nil && !file.Modified.Before(l.mark) {
		l.state.Set(file.entry())
	}
}
