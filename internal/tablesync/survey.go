package tablesync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/dialect"
)

const (
	// surveyEvery is the least pause between two looks at the definitions. With many tables it is longer.
	surveyEvery = 5 * time.Second
	// retryCopyAfter keeps a table whose copy fails from holding up the others all the time.
	retryCopyAfter = time.Minute
)

type failure struct {
	Result
	at time.Time
}

// A survey sorts the selected tables into those that can go on from their position and those that need a copy.
type survey struct {
	*following
	marks    map[string]mark
	current  map[changelog.Name]*followed
	admitted map[dialect.TableName]admission
	snapshot changelog.Snapshot
	// mayResume says that a table which failed has perhaps a position to go on from.
	mayResume bool
}

type admission struct {
	shape    string
	unlogged []string
}

func (r *following) survey(ctx context.Context) error {
	started := time.Now()
	s := &survey{following: r, current: map[changelog.Name]*followed{}, admitted: map[dialect.TableName]admission{}}
	if err := r.log.Check(ctx); err != nil {
		return err
	}
	if err := s.selectTables(ctx); err != nil {
		return err
	}
	uncopied, err := s.inspectAll(ctx, r.outcome.Selected)
	if err != nil {
		return err
	}
	behind, err := s.leftBehind(ctx)
	if err == nil {
		behind, err = s.inspectAll(ctx, behind)
	}
	if uncopied = append(uncopied, behind...); err != nil {
		return err
	}
	pause := max(surveyEvery, 20*time.Since(started))
	if len(uncopied) > 0 {
		r.Close()
		if err := s.copyTables(ctx, uncopied); err != nil {
			return err
		}
	}
	if r.stream == nil || !maps.EqualFunc(r.tables, s.current, func(a, b *followed) bool { return a.mark == b.mark && !a.outdated }) {
		r.Close()
		r.tables = s.current
	}
	r.surveyDue = time.Now().Add(pause)
	if len(r.tables) == 0 && r.holdsLog && !s.mayResume {
		return r.log.Release(ctx)
	}
	return nil
}

// inspectAll returns those of the tables that need a copy.
func (s *survey) inspectAll(ctx context.Context, tables []Table) (uncopied []Table, _ error) {
	for _, table := range tables {
		if earlier, failed := s.failures[table.Name]; failed && time.Since(earlier.at) < retryCopyAfter {
			s.report(earlier.Result)
			continue
		}
		err := s.visit(ctx, table, s.inspect)
		if dialect.Inspect(err).Transient {
			return nil, err
		}
		if _, needsCopy := s.admitted[table.Name]; needsCopy {
			uncopied = append(uncopied, table)
		} else if err != nil {
			s.report(Result{Table: table, Err: err})
		}
	}
	return uncopied, nil
}

// leftBehind withdraws the tables that were not followed for a while, if the log has moved on with the others.
func (s *survey) leftBehind(ctx context.Context) (tables []Table, _ error) {
	oldest, newest := extent(s.current)
	if oldest == newest {
		return nil, nil
	}
	beginning, err := s.log.Beginning(ctx)
	if err != nil || newest.Compare(beginning) < 0 {
		return nil, err
	}
	for name, table := range s.current {
		if table.position.Compare(beginning) < 0 {
			tables = append(tables, table.Table)
			delete(s.marks, table.id)
			delete(s.current, name)
		}
	}
	return tables, nil
}

// report keeps one failure for a table, though it may be surveyed twice in a call.
func (r *following) report(result Result) {
	if result.Err == nil || !slices.ContainsFunc(r.outcome.Results, func(earlier Result) bool { return earlier.Name == result.Name && earlier.Err != nil }) {
		r.outcome.Results = append(r.outcome.Results, result)
	}
}

// visit lends a table connections for the time of some work.
func (s *survey) visit(ctx context.Context, table Table, work func(context.Context, *tableCopy) error) error {
	c := &tableCopy{Sync: s.Sync, Result: Result{Table: table}}
	if err := c.connect(ctx); err != nil {
		return err
	}
	defer c.disconnect()
	return work(ctx, c)
}

func (s *survey) selectTables(ctx context.Context) error {
	return s.visit(ctx, Table{}, func(ctx context.Context, c *tableCopy) error {
		names, refusals, err := Select(ctx, c.from.conn, s.entries, s.excluded)
		if err != nil {
			return fmt.Errorf("list the source's tables: %w", err)
		}
		s.outcome.Selected, s.outcome.Refusals = make([]Table, len(names)), refusals
		for i, name := range names {
			s.outcome.Selected[i].Name = name
		}
		s.positions, s.marks, err = c.openPositions(ctx)
		return err
	})
}

func (c *tableCopy) logName() changelog.Name {
	return changelog.Name{Schema: c.from.table.Schema, Table: c.from.table.Name}
}

func (s *survey) shapeOf(ctx context.Context, c *tableCopy) (string, error) {
	shape, err := s.log.Shape(ctx, c.logName())
	return digest(c.logName().String(), c.key, shape), err
}

// inspect adds a table to those that are current or to those that are admitted.
func (s *survey) inspect(ctx context.Context, c *tableCopy) error {
	if current, err := s.resume(ctx, c); current || err != nil {
		s.mayResume = s.mayResume || err != nil
		return err
	}
	// First of all, since preparing the target would hide that it lacked something.
	if err := s.positions.forget(ctx, c); err != nil {
		return err
	}
	if err := c.requireKey(); err != nil {
		return err
	}
	unlogged, err := s.log.Admit(ctx, c.from.table, c.key)
	if err != nil {
		return err
	}
	shape, err := s.shapeOf(ctx, c)
	if err == nil {
		s.admitted[c.Name] = admission{shape, unlogged}
	}
	return err
}

// resume adds a table to those that are current, if its position holds.
func (s *survey) resume(ctx context.Context, c *tableCopy) (bool, error) {
	if err := c.describeSource(ctx); err != nil {
		return false, err
	}
	stored := s.marks[c.markID()]
	if shape, err := s.shapeOf(ctx, c); err != nil || shape != stored.shape {
		return false, err
	}
	if err := c.findTarget(ctx, c.targetName()); isMissing(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if slices.ContainsFunc(c.from.table.Columns, func(column dialect.Column) bool { return columnNamed(c.to.table, column.Name) == nil }) {
		return false, nil
	}
	if err := c.matchColumns(ctx); err != nil {
		return false, err
	}
	c.Result.Target = c.targetName().String()
	s.current[c.logName()] = &followed{tableCopy: c, mark: stored, id: c.markID()}
	return true, nil
}

func (s *survey) copyTables(ctx context.Context, tables []Table) (err error) {
	if s.snapshot, err = s.log.Snapshot(ctx); err != nil {
		return err
	}
	var copied []Table
	s.Mode, s.holdsLog = s, true
	for result := range s.Run(ctx, tables) {
		switch {
		case dialect.Inspect(result.Err).Lost || ctx.Err() != nil:
			err = errors.Join(result.Err, ctx.Err())
			continue
		case result.Err != nil:
			s.failures[result.Name] = failure{result, time.Now()}
		default:
			copied = append(copied, result.Table)
		}
		s.report(result)
	}
	if s.snapshot.Close(); err != nil {
		return err
	}
	err = s.visit(ctx, Table{}, func(ctx context.Context, c *tableCopy) (err error) {
		_, s.marks, err = c.openPositions(ctx)
		return err
	})
	for _, table := range copied {
		if err == nil {
			err = s.visit(ctx, table, func(ctx context.Context, c *tableCopy) error {
				_, err := s.resume(ctx, c) // One that was altered meanwhile waits for the next survey.
				return err
			})
		}
	}
	return err
}

// move is Replace from the snapshot, with the table's position in the same transaction.
func (s *survey) move(ctx context.Context, c *tableCopy, _ string) (string, error) {
	admitted := s.admitted[c.Name]
	if at := slices.IndexFunc(admitted.unlogged, func(name string) bool { return slices.Contains(c.columns, name) }); at >= 0 {
		return "", fmt.Errorf("the log leaves out the generated column %s; have the target generate it too, or use the mode Replace", admitted.unlogged[at])
	}
	defer c.from.conn.Discard() // That ends the snapshot's transaction.
	position, err := s.snapshot.Begin(ctx, c.from.conn, c.from.table)
	if err != nil {
		return "", fmt.Errorf("take a snapshot: %w", err)
	}
	c.beforeCommit = func(ctx context.Context) error { return s.positions.set(ctx, c, mark{admitted.shape, position}) }
	return Replace{}.move(ctx, c, "")
}
