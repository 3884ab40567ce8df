package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/incremental"
	"github.com/millrace/millrace/internal/sqlload"
	"github.com/millrace/millrace/internal/tablesync"
)

// SyncTables keeps a set of tables in step with those of another database.
var SyncTables = flowfile.Define(flowfile.Spec[syncTables]{
	Type: "millrace.processors.SyncTables",
	Doc: "Keeps a set of tables in step with those of another database. It creates missing tables and columns, and then replaces " +
		"each table's rows in one transaction, upserts those that have changed, or follows the source's log of changes. One FlowFile for each table reports the result.",
	Tags:     []string{"sql", "database", "copy", "sync", "replicate", "incremental", "upsert"},
	Schedule: "1 hour",
	Stateful: "Under Upsert, how far each table has been read. Clear it to read every row again. Follow keeps its positions in the target.",
	Writes: map[string]string{
		"sync.table":         "The table's name in the source.",
		"sync.target":        "Its name in the target.",
		"sync.rows":          "How many rows were written, or how many changes were applied.",
		"sync.created":       "Whether the target table was created.",
		"sync.columns.added": "The columns that were added to the target, if any.",
		"sync.changed.count": "How many values were rounded, replaced or made NULL, if any were.",
		"sync.cursor":        "The greatest value of the cursor column, if the table has one.",
		"sync.millis":        "How long the table took.",
		"sync.error":         "On failure, the cause.",
	},
	Properties: (*syncTables).properties,
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("A table is in step."),
		flowfile.Failure.Doc("A table failed, and its target has the rows that it had."),
	},
	Serial: true, PrimaryOnly: true,
	Prepare: func(c *syncTables, setup *flowfile.Setup) error {
		if c.mode == "Follow" {
			setup.Prompt()
		}
		return nil
	},
	// After an interruption every table is simply done again.
	Resumable: true,
	Source:    func(ctx context.Context, c *syncTables, tx flowfile.Tx) error { return c.run(ctx, tx, nil) },
	Batch:     oneInput((*syncTables).run),
	Stop:      func(c *syncTables) { c.follower.Close() },
})

type syncTables struct {
	source, target                   database.Service
	tables, excluded, schema, prefix flowfile.Value[string]
	mode                             string
	create                           bool
	log                              changelog.Service
	follower                         tablesync.Follower
	replace                          tablesync.Replace
	cursors                          string
	lookBack                         incremental.LookBack
	parallel                         int
	policy                           sqlload.Policy
	cursorOf, keyOf                  []flowfile.Named[string]
}

func (c *syncTables) properties() []*flowfile.Property {
	const mode = "Mode"
	all := []*flowfile.Property{
		flowfile.Service(&c.source, "Source").Required().Doc("The database to read."),
		flowfile.Service(&c.target, "Target").Required().Doc("The database to write to."),
		flowfile.Expression(&c.tables, "Tables").Required().Syntax("text").
			Doc("The tables, separated by commas or lines. A name may have a schema, and * stands for any text."),
		flowfile.Expression(&c.excluded, "Exclude Tables").Doc("Tables to leave out, written in the same way."),
		flowfile.Expression(&c.schema, "Target Schema").Doc("The schema to write to, if it is not the connection's default."),
		flowfile.Expression(&c.prefix, "Target Table Prefix").Doc("Goes before each table's name in the target."),
		flowfile.Choice(&c.mode, mode,
			flowfile.Opt("Replace", "Replace").Doc("Exchanges all the rows in one transaction."),
			flowfile.Opt("Upsert", "Upsert").Doc("Adds and updates rows by their key. It deletes none."),
			flowfile.Opt("Follow", "Follow").Doc("Copies each table once, and then applies the inserts, updates and deletes in the source's log."),
		).Default("Replace").Doc("How a table's rows are brought in step."),
		flowfile.Service(&c.log, "Change Log").Required().DependsOn(mode, "Follow").Doc("The ChangeLogReader that reads the source's log."),
		flowfile.Choice(&c.replace.Truncate, "Remove Old Rows With",
			flowfile.Opt("DELETE", false).Doc("Readers see the old rows until the new ones are committed."),
			flowfile.Opt("TRUNCATE", true).Doc("Leaves no dead rows, but readers wait for the load, and one with an older snapshot sees no rows."),
		).Default("DELETE").DependsOn(mode, "Replace").Doc("How a PostgreSQL table is emptied. Other databases always use DELETE."),
		flowfile.Text(&c.cursors, "Cursor Columns").Env().DependsOn(mode, "Upsert").
			Doc("Columns whose value grows when a row is added or changed, such as updated_at. Each table uses the first that it has; one with none is read whole."),
	}
	for _, property := range lookBackProperties(&c.lookBack) {
		all = append(all, property.DependsOn(mode, "Upsert"))
	}
	all = append(all,
		flowfile.Bool(&c.create, "Create Tables and Columns").Default("true").Doc("If false, a table fails when the target lacks it or one of its columns."),
		flowfile.Int(&c.parallel, "Parallel Tables", 1).Default("4").Doc("How many tables are copied at a time. Each takes a connection from both pools."),
		flowfile.Dynamic(&c.cursorOf, "cursor.<table>", flowfile.Text).Keys(hasPrefix("cursor.")).Doc("One table's cursor column."),
		flowfile.Dynamic(&c.keyOf, "key.<table>", flowfile.Text).Keys(hasPrefix("key.")).Doc("One table's key columns, in place of its primary key."),
	)
	return append(all, c.policy.Properties()...)
}

func (c *syncTables) plan(tx flowfile.Tx, f flowfile.Attributes) (sync *tablesync.Sync, entries, excluded []string, err error) {
	sync = &tablesync.Sync{Mode: c.replace, Keys: map[string][]string{}, Create: c.create, Policy: c.policy, Parallel: c.parallel, Now: tx.Now}
	for _, key := range c.keyOf {
		sync.Keys[strings.ToLower(strings.TrimPrefix(key.Name, "key."))] = splitNames(key.Value)
	}
	if c.mode == "Upsert" {
		upsert := tablesync.Upsert{Cursors: splitNames(c.cursors), CursorOf: map[string]string{}, LookBack: c.lookBack}
		for _, cursor := range c.cursorOf {
			upsert.CursorOf[strings.ToLower(strings.TrimPrefix(cursor.Name, "cursor."))] = strings.TrimSpace(cursor.Value)
		}
		sync.Mode = upsert
	}
	values := evaluator{file: f}
	entries, excluded = splitNames(values.text(&c.tables)), splitNames(values.text(&c.excluded))
	sync.Schema, sync.Prefix = values.text(&c.schema), values.text(&c.prefix)
	sync.Source, sync.Target = values.pool(c.source), values.pool(c.target)
	if values.err == nil && len(entries) == 0 {
		values.err = errors.New("the property Tables names no table")
	}
	return sync, entries, excluded, values.err
}

func (c *syncTables) run(ctx context.Context, tx flowfile.Tx, input flowfile.File) error {
	t := &trigger{tx: tx, input: input, errorAttribute: "sync.error"}
	sync, entries, excluded, err := c.plan(tx, t.attributes())
	if err != nil {
		return t.fail(ctx, err)
	}
	if c.mode == "Follow" {
		return c.follow(ctx, t, sync, entries, excluded)
	}
	// A server that is away is waited for, instead of failing every table.
	conn, err := sync.Target.Acquire(ctx)
	if err == nil {
		conn.Release()
		conn, err = sync.Source.Acquire(ctx)
	}
	if err != nil {
		return t.unreachable(ctx, err)
	}
	names, refusals, err := tablesync.Select(ctx, conn, entries, excluded)
	if conn.Release(); err != nil {
		return t.fail(ctx, fmt.Errorf("list the source's tables: %w", err))
	}
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	tables := make([]tablesync.Table, len(names))
	for i, name := range names {
		tables[i].Name = name
		tables[i].Bookmark, _ = tx.State().Get(bookmarkKey(sync, name.String()))
	}
	for _, refusal := range refusals {
		sendTableFailure(t, t.create(), refusal.Entry, refusal.Err)
	}
	c.reportStraySettings(t, tables)
	return collectTables(ctx, t, sync, tables)
}

func (c *syncTables) follow(ctx context.Context, t *trigger, sync *tablesync.Sync, entries, excluded []string) error {
	log, err := c.log.Log(sync.Source)
	if err != nil {
		return t.fail(ctx, err)
	}
	outcome, err := c.follower.CatchUp(ctx, sync, log, entries, excluded)
	for _, refusal := range outcome.Refusals {
		sendTableFailure(t, t.create(), refusal.Entry, refusal.Err)
	}
	if outcome.Selected != nil {
		c.reportStraySettings(t, outcome.Selected)
	}
	for _, result := range outcome.Results {
		reportTable(t, sync, result)
	}
	if err != nil {
		return t.unreachable(ctx, err)
	}
	t.finish()
	return nil
}

// reportStraySettings fails a key or cursor whose table is not selected, unless another input may select it.
func (c *syncTables) reportStraySettings(t *trigger, tables []tablesync.Table) {
	if _, fixed := c.tables.Constant(); !fixed {
		return
	}
	for _, setting := range slices.Concat(c.keyOf, c.cursorOf) {
		_, name, _ := strings.Cut(setting.Name, ".")
		if !slices.ContainsFunc(tables, func(table tablesync.Table) bool { return strings.EqualFold(table.Name.Name, name) }) {
			sendTableFailure(t, t.create(), name, fmt.Errorf("the property %s names none of the selected tables", setting.Name))
		}
	}
}

// bookmarkKey keeps apart the targets that one table may be sent to by different FlowFiles.
func bookmarkKey(sync *tablesync.Sync, table string) string {
	if place := sync.Schema + "." + sync.Prefix; place != "." {
		return table + stateSeparator + place
	}
	return table
}

func collectTables(ctx context.Context, t *trigger, sync *tablesync.Sync, tables []tablesync.Table) error {
	working, cancel := context.WithCancel(ctx)
	results := sync.Run(working, tables)
	defer func() {
		cancel()
		for range results { //nolint:revive // It waits until the connections are back.
		}
	}()
	// Quick tables are reported together, and slow ones do not hold back those that have ended.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for unsent := false; ; {
		select {
		case result, more := <-results:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if !more {
				t.finish()
				return nil
			}
			reportTable(t, sync, result)
			unsent = true
		case <-ticker.C:
			if unsent {
				if err := t.tx.Checkpoint(ctx, t.input, ""); err != nil {
					return err
				}
			}
			unsent = false
		}
	}
}

func reportTable(t *trigger, sync *tablesync.Sync, result tablesync.Result) {
	key, state := bookmarkKey(sync, result.Name.String()), t.tx.State()
	if result.Bookmark == "" {
		state.Delete(key)
	} else {
		setState(state, key, result.Bookmark)
	}
	f := t.create()
	setIfAny(f, "sync.target", result.Target)
	setIfAny(f, "sync.columns.added", strings.Join(result.Added, ", "))
	setIfAny(f, "sync.cursor", result.Cursor)
	f.Set("sync.rows", strconv.FormatInt(result.Rows, 10))
	f.Set("sync.created", strconv.FormatBool(result.Created))
	f.Set("sync.millis", strconv.FormatInt(result.Duration.Milliseconds(), 10))
	if result.Err != nil {
		sendTableFailure(t, f, result.Name.Name, result.Err)
		return
	}
	if result.Changed > 0 {
		f.Set("sync.changed.count", strconv.FormatInt(result.Changed, 10))
	}
	f.Set("sync.table", result.Name.Name)
	t.tx.Count(flowfile.RowsRead, result.Rows)
	t.tx.Count(flowfile.RowsWritten, result.Rows)
	t.tx.Report(f, flowfile.Invoked, sync.Target.Target())
	t.tx.Send(f, flowfile.Success.Route())
}

func sendTableFailure(t *trigger, f flowfile.File, table string, cause error) {
	f.Set("sync.table", table)
	f.Set(t.errorAttribute, cause.Error())
	t.tx.Send(f, flowfile.Failure.Becausef("table %s: %v", table, cause))
}

// warnOfTruncate points a flow that empties a table in order to load it again to SyncTables.
func warnOfTruncate(setup *flowfile.Setup, key, script string) {
	for _, statement := range splitStatements(script) {
		if words := strings.Fields(statement); strings.EqualFold(words[0], "TRUNCATE") {
			setup.Warn(key, "after TRUNCATE, readers wait or find the table empty until it is loaded again; "+
				"if the rows come from another database, SyncTables replaces them in one step")
			return
		}
	}
}
