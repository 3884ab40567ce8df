package engine

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/flow"
)

// Bulletins are the latest warnings and errors, a few for each component.
const (
	bulletinsPerSource = 5
	bulletinLife       = 5 * time.Minute
	longestBulletin    = 8 << 10
)

// Bulletin is a message that a component logged.
type Bulletin struct {
	ID      int64
	Time    time.Time
	Level   slog.Level
	Message string
	// SourceID is empty for the engine's own.
	SourceID, SourceName, GroupID string
	FlowFile                      string
}

type logs struct {
	base     slog.Handler
	engine   *slog.Logger
	notices  *noticeBoard
	redactor atomic.Pointer[redactor]
	secrets  map[string]struct{} // guarded by the engine's lock

	lock      sync.Mutex
	lastID    int64
	lastMicro int64
	bulletins map[string][]Bulletin
}

func newLogs(base *slog.Logger, notices *noticeBoard) *logs {
	l := &logs{base: base.Handler(), notices: notices, secrets: map[string]struct{}{}, bulletins: map[string][]Bulletin{}}
	l.redactor.Store(newRedactor(nil))
	l.engine = slog.New(&logHandler{logs: l, level: slog.LevelWarn})
	return l
}

func (l *logs) redact(text string) string { return l.redactor.Load().redact(text) }

// adopt gives each component of a flow its logger. Earlier secrets stay hidden, since a task may still be using one.
func (l *logs) adopt(snapshot *Snapshot) {
	for _, secret := range snapshot.secrets {
		l.secrets[secret] = struct{}{}
	}
	l.redactor.Store(newRedactor(slices.Collect(maps.Keys(l.secrets))))
	give := func(c *config, levelName string) {
		source := Bulletin{SourceID: c.id, SourceName: c.name, GroupID: snapshot.Index.Parent(c.id).ID}
		c.log.Store(slog.New(&logHandler{logs: l, source: source, level: bulletinLevel(levelName)}))
	}
	for id, s := range snapshot.steps {
		level := "WARN"
		if processor := flow.Find[flow.Processor](snapshot.Index, id); processor != nil {
			level = processor.BulletinLevel
		}
		give(s.config, level)
	}
	for _, service := range snapshot.Doc.Root.AllServices() {
		give(snapshot.configs[service.ID], service.BulletinLevel)
	}
}

func (l *logs) runs(run Run) *slog.Logger {
	return slog.New(&logHandler{logs: l, level: math.MaxInt}).With("run", run.ID, "group", run.GroupName)
}

func bulletinLevel(name string) slog.Level {
	switch name {
	case "TRACE", "DEBUG":
		return slog.LevelDebug
	case "INFO":
		return slog.LevelInfo
	case "ERROR", "FATAL":
		return slog.LevelError
	case "NONE":
		return math.MaxInt
	}
	return slog.LevelWarn
}

// logHandler hides secrets, then passes a record to the engine's log and, from a level up, to the bulletins.
type logHandler struct {
	logs   *logs
	source Bulletin
	level  slog.Level
	attrs  []slog.Attr
	prefix string
}

func (h *logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.level || h.logs.base.Enabled(ctx, level)
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = slices.Clip(h.attrs)
	for _, attr := range attrs {
		with.attrs = append(with.attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	return &with
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	with := *h
	with.prefix += name + "."
	return &with
}

func (h *logHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.logs.redact(record.Message), record.PC)
	if h.source.SourceID != "" {
		clean.AddAttrs(slog.String("component", h.source.SourceName))
	}
	bulletin := h.source
	bulletin.Time, bulletin.Level, bulletin.Message = record.Time, record.Level, clean.Message
	add := func(key string, value slog.Value) {
		if value = value.Resolve(); value.Kind() == slog.KindString || value.Kind() == slog.KindAny || value.Kind() == slog.KindGroup {
			value = slog.StringValue(h.logs.redact(value.String()))
		}
		clean.AddAttrs(slog.Attr{Key: key, Value: value})
		if key == "flowfile" {
			bulletin.FlowFile = value.String()
		} else if record.Level >= h.level {
			bulletin.Message += " " + key + "=" + value.String()
		}
	}
	for _, attr := range h.attrs {
		add(attr.Key, attr.Value)
	}
	record.Attrs(func(attr slog.Attr) bool { add(h.prefix+attr.Key, attr.Value); return true })
	if record.Level >= h.level {
		h.logs.post(bulletin)
	}
	if !h.logs.base.Enabled(ctx, record.Level) {
		return nil
	}
	return h.logs.base.Handle(ctx, clean)
}

func (l *logs) post(bulletin Bulletin) Bulletin {
	if len(bulletin.Message) > longestBulletin {
		bulletin.Message = strings.ToValidUTF8(bulletin.Message[:longestBulletin], "") + "…"
	}
	l.lock.Lock()
	l.lastID++
	l.lastMicro = max(bulletin.Time.UnixMicro(), l.lastMicro+1) // a cluster tells them apart, and follows them, by time
	bulletin.ID, bulletin.Time = l.lastID, time.UnixMicro(l.lastMicro)
	latest := append(l.bulletins[bulletin.SourceID], bulletin)
	l.bulletins[bulletin.SourceID] = latest[max(len(latest)-bulletinsPerSource, 0):]
	l.lock.Unlock()
	l.notices.post(Notice{Kind: NoticeBulletin, Bulletin: &bulletin})
	return bulletin
}

// PostBulletin adds a bulletin, and returns it with its id and time. The message is not redacted, since a mask in a
// caller's own text would confirm a guess at a secret.
func (e *Engine) PostBulletin(bulletin Bulletin) Bulletin {
	bulletin.Time = time.Now()
	return e.logs.post(bulletin)
}

// Bulletins lists those of the last five minutes, oldest first.
func (e *Engine) Bulletins() (all []Bulletin) {
	e.ClearBulletins(func(b Bulletin) bool { return time.Since(b.Time) > bulletinLife })
	l := e.logs
	l.lock.Lock()
	defer l.lock.Unlock()
	for _, bulletins := range l.bulletins {
		all = append(all, bulletins...)
	}
	slices.SortFunc(all, func(a, b Bulletin) int { return int(a.ID - b.ID) })
	return all
}

// ClearBulletins deletes the bulletins that match accepts, and counts them.
func (e *Engine) ClearBulletins(match func(Bulletin) bool) (cleared int) {
	l := e.logs
	l.lock.Lock()
	defer l.lock.Unlock()
	for source, bulletins := range l.bulletins {
		left := slices.DeleteFunc(bulletins, match)
		if cleared += len(bulletins) - len(left); len(left) == 0 {
			delete(l.bulletins, source)
		} else {
			l.bulletins[source] = left
		}
	}
	return cleared
}
