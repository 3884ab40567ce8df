package sql

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/incremental"
	"github.com/millrace/millrace/internal/jsontree"
)

const (
	stateSeparator       = "@!@"
	initialMaximumPrefix = "initial.maxvalue."
	maximumColumnsKey    = "Maximum-value Columns"
	maximumValuesState   = "The greatest value seen in each maximum-value column, under table@!@column as in NiFi, " +
		"and the fingerprints of the last rows, under table@!@column@!@window."
)

// tableFetch is the settings that the processors which read a table's new rows have in common.
type tableFetch struct {
	database                       database.Service
	table, columns, maxima, filter flowfile.Value[string]
	timeout                        flowfile.Value[time.Duration]
	initial                        []flowfile.Named[flowfile.Value[string]]
	lookBack                       incremental.LookBack
	sendsEmpty                     bool
}

func (c *tableFetch) fetchProperties() []*flowfile.Property {
	return append(append(dialectProperties("db-fetch-db-type"),
		flowfile.Service(&c.database, "Database Connection Pooling Service").Required().Doc("The database to read."),
		flowfile.Expression(&c.table, "Table Name").Required().Doc("The table or view, as SQL would name it. It is pasted into the query as it is."),
		flowfile.Expression(&c.columns, "Columns to Return").Doc("The select list; by default all columns."),
		flowfile.Expression(&c.filter, "Additional WHERE Clause").Alias("db-fetch-where-clause").Syntax("sql").Doc("A condition that the rows must also meet."),
		flowfile.Expression(&c.maxima, maximumColumnsKey).
			Doc("The column whose value grows with each new or changed row. Rows must also be at or above the greatest value seen in any further column."),
		flowfile.PerFile(&c.timeout, "Max Wait Time", flowfile.ParseDuration).Default("0 seconds").Required().Doc("How long the query may take; 0 for no limit."),
		flowfile.Bool(&c.sendsEmpty, "Output Empty FlowFile on Zero Results").Alias("gen-table-output-flowfile-on-zero-results").Default("false").
			Doc("Sends a FlowFile even when there are no new rows, so that the next steps run."),
		flowfile.Dynamic(&c.initial, initialMaximumPrefix+"<column>", flowfile.Expression).Doc("The value after which to begin, as long as none is stored."),
	), lookBackProperties(&c.lookBack)...)
}

func (c *tableFetch) checkInitial(setup *flowfile.Setup) {
	for _, property := range c.initial {
		if !strings.HasPrefix(property.Name, initialMaximumPrefix) {
			setup.Warn(property.Name, "it has no effect: only user-defined properties named initial.maxvalue.<column> are read")
		}
	}
}

func dialectProperties(oldKey string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.JavaOnly("Database Type").Alias(oldKey).Default("Generic").Doc("The dialect follows the connection."),
		flowfile.JavaOnly("Database Dialect Service").Doc("The dialect follows the connection."),
	}
}

func lookBackProperties(lookBack *incremental.LookBack) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Duration(&lookBack.Time, "Look-back Time").Default("5 min").
			Doc("How late a row may be committed and still be found. Make it longer than the source's longest transaction."),
		flowfile.Int(&lookBack.Rows, "Look-back Rows", 0).Default("10000").
			Doc("How many of the last rows are remembered, so that they can be read again without being delivered again."),
	}
}

// A fetch is one look for a table's new rows.
type fetch struct {
	conn  *database.Conn
	state flowfile.State
	// table, columns and filter are SQL. The filter is in parentheses.
	table, columns, filter string
	// maxima are the maximum-value columns, and values the greatest seen in each.
	maxima, values []string
	from           incremental.Position
	// seen are the greatest values in this fetch's rows of the columns after the first.
	seen []string
}

func (c *tableFetch) evaluateFetch(values *evaluator, tx flowfile.Tx) *fetch {
	f := &fetch{state: tx.State(), table: values.text(&c.table), columns: values.text(&c.columns), maxima: splitNames(values.text(&c.maxima))}
	if filter := values.text(&c.filter); filter != "" {
		f.filter = "(" + filter + ")"
	}
	if f.table == "" && values.err == nil {
		values.err = errors.New("the property Table Name is empty")
	}
	f.values, f.seen = make([]string, len(f.maxima)), make([]string, len(f.maxima))
	for i, column := range f.maxima {
		var stored bool
		f.values[i], stored = f.state.Get(f.stateKey(column))
		for j := range c.initial {
			if !stored && strings.EqualFold(c.initial[j].Name, initialMaximumPrefix+stateName(column)) {
				f.values[i] = values.text(&c.initial[j].Value)
			}
		}
	}
	return f
}

func stateName(name string) string { return strings.ToLower(strings.Trim(name, "\"`")) }

func (f *fetch) stateKey(column string) string {
	return stateName(f.table) + stateSeparator + stateName(column)
}

func (f *fetch) windowKey() string { return f.stateKey(f.maxima[0]) + stateSeparator + "window" }

// connect takes up the stored position. A maximum without a window, such as an initial one, is a strict bound.
func (f *fetch) connect(conn *database.Conn) (err error) {
	if f.conn = conn; len(f.maxima) == 0 {
		return nil
	}
	window, _ := f.state.Get(f.windowKey())
	switch f.from, err = incremental.ParsePosition(window); f.values[0] {
	case f.from.Max:
	case "":
		f.from = incremental.Position{}
	default:
		f.from = incremental.Position{Max: f.values[0], After: conn.QuoteText(f.values[0]), Started: true}
	}
	return err
}

// conditions are all but that on the first maximum-value column.
func (f *fetch) conditions() []string {
	var conditions []string
	for i := 1; i < len(f.maxima); i++ {
		if f.values[i] != "" {
			conditions = append(conditions, f.maxima[i]+" >= "+f.conn.QuoteText(f.values[i]))
		}
	}
	return append(conditions, f.filter)
}

// primaryKey gives the table's key columns, quoted. What the catalogue does not know, such as a join, has none.
func (f *fetch) primaryKey(ctx context.Context) ([]string, error) {
	d, table, err := describeTable(ctx, f.conn, dialect.TableName{Name: f.table})
	if _, missing := errors.AsType[*dialect.NotFoundError](err); missing {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var key []string
	for _, column := range table.PrimaryKey {
		key = append(key, d.Quote(column))
	}
	return key, nil
}

func describeTable(ctx context.Context, conn *database.Conn, name dialect.TableName) (dialect.Dialect, *dialect.Table, error) {
	d, err := dialect.Of(conn)
	if err != nil {
		return nil, nil, err
	}
	table, err := d.Describe(ctx, conn, name)
	return d, table, err
}

// watch notes a row's markers, which end in the maximum-value columns after the first.
func (f *fetch) watch(markers []record.Value, kinds []record.Kind) {
	offset := len(markers) - len(f.maxima)
	for i := 1; i < len(f.maxima); i++ {
		v, kind := markers[offset+i], kinds[offset+i]
		if v.IsNull() {
			continue
		}
		text := f.conn.Plain(v, kind)
		order := strings.Compare(text, f.seen[i])
		if (kind.IsNumber() || v.Kind().IsNumber()) && jsontree.IsNumber(text) && jsontree.IsNumber(f.seen[i]) {
			order = jsontree.CompareNumbers(text, f.seen[i])
		}
		if order > 0 {
			f.seen[i] = text
		}
	}
}

// store records how far the scan has come. The further maxima move only at its end, since the rows are not in their order.
func (f *fetch) store(reached incremental.Position, ended bool) {
	f.values[0] = reached.Max
	for i, column := range f.maxima {
		if ended && f.seen[i] != "" {
			f.values[i] = f.seen[i]
		}
		if f.values[i] != "" {
			setState(f.state, f.stateKey(column), f.values[i])
		}
	}
	setState(f.state, f.windowKey(), reached.String())
}

// setState spares the disk a value that is there already.
func setState(state flowfile.State, key, value string) {
	if stored, _ := state.Get(key); stored != value {
		state.Set(key, value)
	}
}

func warnOfTies(tx flowfile.Tx, scan *incremental.Scan) {
	if scan.TooManyTies() {
		tx.Log().Warn("too many rows share the greatest value of the maximum-value column; a further row with that value will be missed",
			"limit", incremental.MostTies)
	}
}
