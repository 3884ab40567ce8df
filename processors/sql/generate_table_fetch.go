package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/incremental"
	"github.com/millrace/millrace/internal/sqlload"
)

const fetchAttribute = "generatetablefetch."

// GenerateTableFetch writes the queries that read a table's new rows a page at a time.
var GenerateTableFetch = flowfile.Define(flowfile.Spec[generateTableFetch]{
	Type: "org.apache.nifi.processors.standard.GenerateTableFetch",
	Doc: "Writes the SELECT statements that read a table, or the rows that it has gained since the last time, a page each. " +
		"ExecuteSQL can then run them side by side.",
	Tags:     []string{"sql", "select", "query", "jdbc", "database", "incremental", "page"},
	Stateful: maximumValuesState,
	Differences: []string{
		"A page is a range or a list of keys, not LIMIT and OFFSET, under which a change to one row makes another be skipped. " +
			"A table with no primary key and no column to divide it by is one page.",
		"In a table with a primary key, a row that gets the stored maximum or is committed late is fetched once. NiFi never sees it.",
		"Rows whose maximum-value column is NULL are fetched the first time, and those whose partitioning column is NULL always. NiFi leaves them out.",
		"No statement is written for a page without rows.",
		"When it runs on a schedule and the query fails, an empty FlowFile with the cause goes to failure.",
	},
	Writes: map[string]string{
		fetchAttribute + "tableName":      "The table's name.",
		fetchAttribute + "columnNames":    "Columns to Return, if set.",
		fetchAttribute + "maxColumnNames": "The maximum-value columns, if any.",
		fetchAttribute + "whereClause":    "NiFi's condition for all the pages. Unlike the statement, it misses late rows.",
		fetchAttribute + "limit":          "The Partition Size, unless that is 0.",
		fetchAttribute + "offset":         "That size times the page's position or, under value partitioning, the page's least value.",
		fetchAttribute + "sql.error":      "On failure, the cause.",
		flowfile.FragmentIdentifier:       "The same for all pages of one fetch.",
		flowfile.FragmentIndex:            "The page's position, counting from 0.",
		flowfile.FragmentCount:            "The number of pages.",
	},
	Properties: func(c *generateTableFetch) []*flowfile.Property {
		return append(c.fetchProperties(),
			flowfile.PerFile(&c.size, "Partition Size", flowfile.IntBetween(0, math.MaxInt32)).Alias("gen-table-fetch-partition-size").
				Default("10000").Required().Doc("The rows in a page; 0 puts them all in one."),
			flowfile.Expression(&c.valueColumn, "Column for Value Partitioning").Alias("gen-table-column-for-val-partitioning").
				Doc("A column of whole numbers. Each page then spans Partition Size of its values."),
			flowfile.Expression(&c.order, "Custom ORDER BY Column").Alias("gen-table-custom-orderby-column").
				Doc("Without maximum-value columns, orders the rows of each page. It also divides a table that has no primary key."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("A statement."),
		flowfile.Failure.Doc("The input, when the database refuses the query for the pages."),
	},
	Prepare: func(c *generateTableFetch, setup *flowfile.Setup) error {
		c.checkInitial(setup)
		if column, _ := c.valueColumn.Constant(); strings.Contains(column, ",") {
			setup.Refuse("Column for Value Partitioning", errors.New("it takes a single column"))
		}
		return nil
	},
	Serial: true, ClusterState: true,
	Source: func(ctx context.Context, c *generateTableFetch, tx flowfile.Tx) error { return c.run(ctx, tx, nil) },
	Batch:  oneInput((*generateTableFetch).run),
})

type generateTableFetch struct {
	tableFetch
	size               flowfile.Value[int]
	valueColumn, order flowfile.Value[string]
}

// paging is one run of GenerateTableFetch.
type paging struct {
	*fetch
	trigger
	lookBack           incremental.LookBack
	size               int
	valueColumn, order string
	// conditions are those that every page has, and where is NiFi's for them all.
	conditions []string
	where      string
}

func (c *generateTableFetch) run(ctx context.Context, tx flowfile.Tx, input flowfile.File) error {
	p := &paging{trigger: trigger{tx: tx, input: input, errorAttribute: fetchAttribute + "sql.error"}, lookBack: c.lookBack}
	values := evaluator{file: p.attributes()}
	p.fetch, p.size, p.valueColumn, p.order = c.evaluateFetch(&values, tx), evaluate(&values, &c.size), values.text(&c.valueColumn), values.text(&c.order)
	pool, timeout := values.pool(c.database), evaluate(&values, &c.timeout)
	if values.err != nil {
		return p.fail(ctx, values.err)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return p.unreachable(ctx, err)
	}
	defer conn.Release()
	var pages []incremental.Page
	if err = p.connect(conn); err == nil {
		err = sqlload.Within(ctx, timeout, func(ctx context.Context) (err error) {
			pages, err = p.divide(ctx)
			return err
		})
	}
	if err != nil {
		return p.fail(ctx, fmt.Errorf("table %s: %w", p.table, err))
	}
	id := uuid.NewString()
	for i, page := range pages {
		f := p.describe(id, i, len(pages))
		f.SetBytes([]byte(p.statement(page)))
		offset := page.Least
		if p.valueColumn == "" {
			offset = int64(i) * int64(p.size)
		}
		if p.size > 0 {
			f.Set(fetchAttribute+"limit", strconv.Itoa(p.size))
			f.Set(fetchAttribute+"offset", strconv.FormatInt(offset, 10))
		}
		tx.Send(f, flowfile.Success.Route())
	}
	if len(pages) == 0 && c.sendsEmpty {
		tx.Send(p.describe(id, 0, 0), flowfile.Success.Route())
	}
	p.finish()
	return nil
}

func (p *paging) divide(ctx context.Context) ([]incremental.Page, error) {
	key, err := p.primaryKey(ctx)
	if err != nil {
		return nil, err
	}
	p.conditions = p.fetch.conditions()
	p.where = incremental.All(p.conditions...)
	query := incremental.Query{From: p.table, Conditions: p.conditions, OrderByKey: true, Strict: true}
	if p.valueColumn != "" {
		query.Watched = []string{p.valueColumn}
	}
	switch {
	case len(p.maxima) > 0:
		query.Cursor, query.Key, query.LookBack, query.Strict = p.maxima[0], key, p.lookBack, len(key) == 0
		query.Watched = append(query.Watched, p.maxima[1:]...)
	case p.size == 0:
		return []incremental.Page{{}}, nil
	case p.valueColumn != "":
		query.Cursor = p.valueColumn
	case len(key) > 0:
		query.Cursor, query.Key = key[0], key[1:]
	case p.order != "" && !strings.ContainsAny(p.order, ", "):
		query.Cursor = p.order
	default:
		probe := incremental.Select("1", p.table, p.filter) + " LIMIT 1"
		if p.conn.Driver().Quirks.TransactSQL {
			probe = incremental.Select("TOP 1 1", p.table, p.filter)
		}
		rows, err := p.conn.Strings(ctx, probe)
		return make([]incremental.Page, len(rows)), err
	}
	return p.scan(ctx, query)
}

func (p *paging) scan(ctx context.Context, query incremental.Query) ([]incremental.Page, error) {
	scan, err := incremental.Open(ctx, p.conn, query, p.from, p.tx.Now())
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	pager := incremental.NewPager(scan, p.size, p.valueColumn != "")
	scan.Visit = func(markers []record.Value) {
		pager.Add(markers)
		p.watch(markers, scan.Kinds())
	}
	if err := scan.Drain(); err != nil {
		return nil, err
	}
	pages, err := pager.Pages()
	if err != nil || len(p.maxima) == 0 {
		return pages, err
	}
	bound := func(operator, value string) string {
		if value == "" {
			return ""
		}
		return query.Cursor + operator + p.conn.QuoteText(value)
	}
	reached := scan.Position(p.tx.Now())
	p.where = incremental.All(bound(" > ", p.from.Max), p.where, bound(" <= ", reached.Max))
	p.store(reached, true)
	warnOfTies(p.tx, scan)
	return pages, nil
}

func (p *paging) statement(page incremental.Page) string {
	statement := incremental.Select(cmp.Or(p.columns, "*"), p.table, page.Condition, incremental.All(p.conditions...))
	if order := cmp.Or(strings.Join(p.maxima, ", "), p.order); order != "" && p.size > 0 && p.valueColumn == "" {
		statement += " ORDER BY " + order
	}
	return statement
}

func (p *paging) describe(id string, index, count int) flowfile.File {
	f := p.create()
	f.Set(fetchAttribute+"tableName", p.table)
	f.Set(fetchAttribute+"whereClause", cmp.Or(p.where, "1=1"))
	setIfAny(f, fetchAttribute+"columnNames", p.columns)
	setIfAny(f, fetchAttribute+"maxColumnNames", strings.Join(p.maxima, ", "))
	f.Set(flowfile.FragmentIdentifier, id)
	f.Set(flowfile.FragmentIndex, strconv.Itoa(index))
	f.Set(flowfile.FragmentCount, strconv.Itoa(count))
	return f
}
