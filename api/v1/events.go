package v1

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
)

// slowestReader is how long a client may leave an event unread before its stream is ended.
const slowestReader = 30 * time.Second

type bulletin struct {
	ID          int64     `json:"id"`
	Time        time.Time `json:"time"`
	Level       string    `json:"level"`
	Message     string    `json:"message"`
	ComponentID string    `json:"componentId,omitempty"`
	Component   string    `json:"component,omitempty"`
	GroupID     string    `json:"groupId,omitempty"`
	FlowFile    string    `json:"flowFile,omitempty"`
	Node        string    `json:"node,omitempty"`
}

type flowEvent struct {
	Revision uint64 `json:"revision"`
	Author   string `json:"author,omitempty"`
}

// stream is one client's events. After an error it sends no more.
type stream struct {
	*server
	w   http.ResponseWriter
	r   *http.Request
	err error

	lastBulletin map[string]int64 // by node
	shown        groupStatus
}

func (s *server) streamEvents(w http.ResponseWriter, r *http.Request) error {
	var groupID string
	var seconds <-chan time.Time
	if reference := r.URL.Query().Get("group"); reference != "" {
		group, err := s.engine.Snapshot().FindGroup(reference)
		if err != nil {
			return err
		}
		groupID = group.ID
	}
	if groupID != "" || s.engine.Clustered() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		seconds = ticker.C
	}
	notices, unsubscribe := s.engine.Subscribe(engine.NoticeRun, engine.NoticeFlow, engine.NoticeBulletin)
	defer unsubscribe()
	ctx, stop := s.untilDraining(r)
	defer stop()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back

	out := &stream{server: s, w: w, r: r, lastBulletin: map[string]int64{}}
	out.send("flow", flowEvent{Revision: s.engine.Snapshot().Revision})
	out.catchUpBulletins()
	out.sendStatus(groupID)
	for out.err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-seconds:
			out.sendStatus(groupID)
			if s.engine.Clustered() {
				out.catchUpBulletins()
			}
		case notice := <-notices:
			out.sendNotice(notice)
		}
	}
	return nil
}

func (s *stream) send(event string, data any) {
	if s.err != nil {
		return
	}
	if _, s.err = s.accounts.Authenticate(s.r); s.err != nil { // the token may have ended since the stream began
		return
	}
	encoded, _ := json.Marshal(data) // events have nothing that can fail to encode
	control := http.NewResponseController(s.w)
	// An embedder's writer may have no deadlines.
	_ = control.SetWriteDeadline(time.Now().Add(slowestReader))
	if _, s.err = fmt.Fprintf(s.w, "event: %s\ndata: %s\n\n", event, encoded); s.err == nil {
		s.err = control.Flush()
	}
	_ = control.SetWriteDeadline(time.Time{})
}

func (s *stream) sendNotice(notice engine.Notice) {
	switch notice.Kind {
	case engine.NoticeRun:
		s.send("run", notice.Run)
	case engine.NoticeFlow:
		s.send("flow", flowEvent{notice.Revision, notice.Author})
	case engine.NoticeBulletin:
		if !s.engine.Clustered() { // those of a cluster are fetched each second
			s.sendBulletin(gather.Bulletin{Bulletin: *notice.Bulletin})
		}
	}
}

func (s *stream) catchUpBulletins() {
	for _, b := range s.cluster.Bulletins(s.r.Context(), s.lastBulletin) {
		s.sendBulletin(b)
		s.lastBulletin[b.Node.ID] = max(s.lastBulletin[b.Node.ID], b.ID)
	}
}

func (s *stream) sendBulletin(b gather.Bulletin) {
	if b.ID > s.lastBulletin[b.Node.ID] {
		s.send("bulletin", bulletin{b.ID, b.Time, b.Level.String(), b.Message, b.SourceID, b.SourceName, b.GroupID, b.FlowFile, b.Node.Name})
	}
}

func (s *stream) sendStatus(groupID string) {
	if groupID == "" {
		return
	}
	now, err := s.statusOf(s.r.Context(), groupID)
	if err != nil {
		return // the group has been removed, as a flow event has said, and an undo may bring it back
	}
	changes := groupStatus{now.Time, map[string]componentStatus{}, now.Runs, now.LeftOut}
	sameNodes := slices.Equal(now.LeftOut, s.shown.LeftOut) // or the totals of one that is back would pass for a rate
	for id, status := range now.Components {
		before, known := s.shown.Components[id]
		if known && sameNodes {
			status.Rate = status.total.since(before.total)
			now.Components[id] = status
		}
		if !known || status != before {
			changes.Components[id] = status
		}
	}
	if len(changes.Components) > 0 || !sameNodes || !reflect.DeepEqual(now.Runs, s.shown.Runs) {
		s.send("status", changes)
	}
	s.shown = now
}
