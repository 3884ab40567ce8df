package tablesync

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/dialect"
)

// A Follower keeps tables in step by copying each once and then applying the source's log. A table whose definition
// changes is copied again. The zero Follower is ready for use.
type Follower struct {
	kept changelog.Kept[*following]
}

// An Outcome is what one call of CatchUp did.
type Outcome struct {
	// Selected and Refusals are set only by a call that listed the source's tables.
	Selected []Table
	Refusals []Refusal
	// Results has one for each copy, for each table that cannot be followed, and for each that had changes.
	Results []Result
}

// following is what lasts from one call to the next.
type following struct {
	*Sync
	log               changelog.Log
	entries, excluded []string
	outcome           Outcome

	positions positions
	tables    map[changelog.Name]*followed
	failures  map[dialect.TableName]failure
	// surveyDue is when to look at the definitions again, and storeDue when to store a position that alone has moved.
	surveyDue, storeDue time.Time
	stream              changelog.Stream
	// holdsLog is set once the server may be keeping its log for this follower.
	holdsLog bool
}

// CatchUp brings the tables up to where the log ends now. The Sync's Mode is not used. There is an Outcome even with an error.
func (f *Follower) CatchUp(ctx context.Context, s *Sync, log changelog.Log, entries, excluded []string) (Outcome, error) {
	label := digest(s.Source.Target(), s.Target.Target(), s.Schema, s.Prefix, entries, excluded)
	r, ok := f.kept.Take(label)
	if !ok {
		r = &following{Sync: s, log: log, entries: entries, excluded: excluded, failures: map[dialect.TableName]failure{}}
	}
	r.outcome = Outcome{}
	err := r.catchUp(ctx)
	if err != nil && ctx.Err() == nil && !dialect.Inspect(err).Transient {
		// The cause may be a new definition, or a position that has moved.
		r.Close()
		r.surveyDue, r.tables = time.Time{}, nil
		err = r.catchUp(ctx)
	}
	outcome := r.outcome
	if err != nil {
		r.Close()
	} else {
		f.kept.Put(label, r)
	}
	return outcome, err
}

// Close ends the connection to the log.
func (f *Follower) Close() { f.kept.Close() }

func (r *following) Close() {
	if r.stream != nil {
		r.stream.Close()
		r.stream = nil
	}
}

func (r *following) catchUp(ctx context.Context) error {
	for {
		if !time.Now().Before(r.surveyDue) {
			if err := r.survey(ctx); err != nil {
				return err
			}
		}
		if len(r.tables) == 0 {
			return nil
		}
		if err := r.applyLog(ctx); err != nil || !r.surveyDue.IsZero() {
			return err
		}
	}
}
