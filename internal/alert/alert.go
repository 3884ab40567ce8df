// Package alert tells people when a run fails, blocks or is missed.
package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

const (
	outboxPrefix = "alert/"
	// quietSpan keeps a source that fails every few seconds, or a run that blocks again and again, from sending as often.
	quietSpan  = 15 * time.Minute
	firstPause = 2 * time.Second
	attempts   = 7 // each pause is three times the one before, which makes 12 minutes
)

// letter is an alert for one channel of one group. It is stored until it is delivered, and holds no secret.
type letter struct {
	GroupID string
	Channel channel
	Run     engine.Run
	// Withheld counts the alerts like it that were not sent since the last one.
	Withheld int
}

func (l letter) key() string {
	return fmt.Sprintf("%s%s/%s/%s/%s", outboxPrefix, l.Run.ID, l.Run.State, l.GroupID, l.Channel)
}

type quiet struct {
	until    time.Time
	withheld int
}

// Sender sends one engine's alerts.
type Sender struct {
	engine  *engine.Engine
	quiet   map[string]*quiet
	notices <-chan engine.Notice
	working sync.WaitGroup
	ending  sync.Mutex

	closing, abandoned context.Context
	close, abandon     context.CancelFunc
}

// Start follows an engine's runs, and sends what an earlier process could not.
func Start(e *engine.Engine) *Sender {
	s := &Sender{engine: e, quiet: map[string]*quiet{}}
	s.closing, s.close = context.WithCancel(context.Background())
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	s.notices, _ = e.Subscribe(engine.NoticeRun) // for as long as the engine lasts
	s.resume()
	s.working.Go(s.follow)
	return s
}

func (s *Sender) follow() {
	for s.closing.Err() == nil || len(s.notices) > 0 {
		select {
		case notice := <-s.notices:
			s.consider(*notice.Run)
		case <-s.closing.Done():
		}
	}
}

func (s *Sender) resume() {
	var unsent []letter
	err := s.engine.Repository().Scan(outboxPrefix, func(_ string, value []byte) bool {
		var l letter
		if json.Unmarshal(value, &l) == nil {
			unsent = append(unsent, l)
		}
		return true
	})
	if err != nil {
		s.engine.Log().Error("cannot read the alerts that were not sent", "error", err)
	}
	for _, l := range unsent {
		s.working.Go(func() { s.deliver(l) })
	}
}

// Close lets the attempts under way finish, calls closeEngine, and makes one attempt for each run that has failed
// meanwhile. What else is undelivered waits for the next start.
func (s *Sender) Close(closeEngine func() error) error {
	s.ending.Lock()
	defer s.ending.Unlock()
	s.close()
	s.finishAttempts()
	err := closeEngine()
	s.follow()
	s.finishAttempts()
	s.abandon()
	return err
}

func (s *Sender) finishAttempts() {
	const grace = 10 * time.Second
	defer time.AfterFunc(grace, s.abandon).Stop()
	s.working.Wait()
}

func (s *Sender) consider(run engine.Run) {
	if run.State != engine.Failed && run.State != engine.Blocked || !s.engine.Answers(run) {
		return
	}
	snapshot := s.engine.Snapshot()
	for _, groupID := range concerned(snapshot, run) {
		withheld, speak := s.mayTell(groupID, run, time.Now())
		if !speak {
			continue
		}
		for _, via := range channelsOf(snapshot.Alert(groupID)) {
			l := letter{groupID, via, run, withheld}
			encoded, _ := json.Marshal(l) // it has nothing that can fail to encode
			// Waiting here for the disk would let the engine's notices overflow.
			s.working.Go(func() { s.store(l, encoded); s.deliver(l) })
		}
	}
}

// concerned lists the groups with an alert that hold the run's group or the places where it went wrong.
func concerned(snapshot *engine.Snapshot, run engine.Run) (groupIDs []string) {
	places := []*flow.Group{flow.Find[flow.Group](snapshot.Index, run.GroupID)}
	for _, failure := range run.Failures {
		places = append(places, snapshot.Index.Parent(failure.ComponentID))
	}
	if len(run.Failures) == 0 { // the run does not say where it is stuck
		for _, id := range run.Sources {
			places = append(places, snapshot.Index.Parent(id))
		}
	}
	for _, place := range places {
		for group := range snapshot.Index.Ancestry(place) {
			if snapshot.Alert(group.ID) != nil && !slices.Contains(groupIDs, group.ID) {
				groupIDs = append(groupIDs, group.ID)
			}
		}
	}
	return groupIDs
}

func (s *Sender) mayTell(groupID string, run engine.Run, now time.Time) (withheld int, speak bool) {
	subject := run.ID
	if run.Trigger == engine.TriggerTimer || run.Trigger == engine.TriggerListener || run.Trigger == engine.TriggerCron {
		subject = fmt.Sprint(run.Sources, run.Missed)
	}
	key := groupID + string(run.State) + subject
	maps.DeleteFunc(s.quiet, func(_ string, q *quiet) bool { return now.After(q.until) && q.withheld == 0 })
	if q := s.quiet[key]; q != nil && now.Before(q.until) {
		if subject != run.ID {
			q.withheld++
		}
		return 0, false
	} else if q != nil {
		withheld = q.withheld
	}
	s.quiet[key] = &quiet{until: now.Add(quietSpan)}
	return withheld, true
}

func (s *Sender) deliver(l letter) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 3*pause {
		err := send(s.abandoned, s.engine.Snapshot(), l)
		if err == nil {
			break
		}
		if attempt == attempts {
			s.engine.Log().Error("giving up on an alert", "by", l.Channel, "run", l.Run.ID, "error", err)
			break
		}
		s.engine.Log().Warn("an alert was not delivered, and will be tried again", "by", l.Channel, "run", l.Run.ID, "error", err)
		select {
		case <-time.After(pause):
		case <-s.closing.Done():
			return
		}
	}
	s.store(l, nil)
}

func (s *Sender) store(l letter, value []byte) {
	_ = s.engine.Store(s.abandoned, map[string][]byte{l.key(): value}) // the engine reports a failed disk, and the alert goes all the same
}
