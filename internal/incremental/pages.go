package incremental

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
)

// A Pager turns the new rows of a scan into conditions that select them later, a page at a time.
//
// A page is a range of cursor and key, so no change to another row can move a row out of it. The rows of the window are
// listed by key instead: a range would also catch one that is committed meanwhile, and the next scan would repeat it.
type Pager struct {
	scan *Scan
	size int
	// byValue has the first Watched column divide the pages, each of which spans size of its values.
	byValue bool
	origin  int64
	buckets map[int64][]pagedRow
	// hasNullValue and hasNullCursor note rows that no comparison selects.
	hasNullValue, hasNullCursor bool

	ranges  []rowRange
	recent  []pagedRow
	skipped int64
	err     error
}

type pagedRow struct {
	// literals are those of the cursor and the key.
	literals []string
	bucket   int64
	// afterGap says that a row which was delivered earlier comes before this one.
	afterGap bool
}

type rowRange struct {
	first, last []string
	rows        int
}

// A Page is a condition. In pages by value, Least is where its span begins.
type Page struct {
	Condition string
	Least     int64
}

// NewPager makes pages of size rows, or a single one if size is 0. The query must have OrderByKey.
func NewPager(scan *Scan, size int, byValue bool) *Pager {
	p := &Pager{scan: scan, size: size, byValue: byValue && size > 0, buckets: map[int64][]pagedRow{}}
	if size == 0 {
		p.size = math.MaxInt
	}
	return p
}

// Add takes the markers of the scan's next row.
func (p *Pager) Add(markers []record.Value) {
	s := p.scan
	row := pagedRow{literals: make([]string, 1+len(s.query.Key)), afterGap: s.skipped != p.skipped}
	if p.byValue {
		row.bucket = p.bucketOf(markers[len(row.literals)], s.kinds[len(row.literals)])
	}
	if markers[0].IsNull() {
		p.hasNullCursor = true
		return
	}
	for i := range row.literals {
		row.literals[i] = s.conn.Literal(markers[i], s.kinds[i])
	}
	p.skipped, p.recent = s.skipped, append(p.recent, row)
	p.settle(s.Remembered())
}

func (p *Pager) bucketOf(v record.Value, kind record.Kind) (bucket int64) {
	if v.IsNull() {
		p.hasNullValue = true
	} else {
		n, err := strconv.ParseInt(p.scan.conn.Plain(v, kind), 10, 64)
		if err != nil || n < math.MinInt64/4 || n > math.MaxInt64-int64(p.size) {
			p.err = fmt.Errorf("column %s holds %s, by which pages cannot be divided", p.scan.query.Watched[0], v.Describe())
		}
		if len(p.buckets) == 0 {
			p.origin = n
		}
		if bucket = (n - p.origin) / int64(p.size); (n-p.origin)%int64(p.size) < 0 {
			bucket--
		}
	}
	p.buckets[bucket] = nil
	return bucket
}

// settle moves all but the last rows into ranges.
func (p *Pager) settle(keep int) {
	for ; len(p.recent) > keep; p.recent = p.recent[1:] {
		row, n := p.recent[0], len(p.ranges)
		if n == 0 || row.afterGap || !p.byValue && p.ranges[n-1].rows >= p.size && !slices.Equal(p.ranges[n-1].last, row.literals) {
			p.ranges, n = append(p.ranges, rowRange{first: row.literals}), n+1
		}
		p.ranges[n-1].last = row.literals
		p.ranges[n-1].rows++
	}
}

// Pages returns the pages, once the scan has ended.
func (p *Pager) Pages() ([]Page, error) {
	if p.scan.TooManyTies() {
		p.settle(0)
	}
	var pages []Page
	if p.hasNullCursor {
		pages = append(pages, Page{Condition: p.scan.query.Cursor + " IS NULL"})
	}
	for _, r := range p.ranges {
		pages = append(pages, Page{Condition: p.between(r)})
	}
	if p.byValue {
		return p.pagesByValue(pages), p.err
	}
	for listed := range slices.Chunk(p.recent, p.size) {
		pages = append(pages, Page{Condition: p.among(listed)})
	}
	if p.size == math.MaxInt && len(pages) > 1 {
		pages = []Page{{Condition: anyOf(pages)}}
	}
	return pages, nil
}

func (p *Pager) pagesByValue(ranges []Page) (pages []Page) {
	for _, row := range p.recent {
		p.buckets[row.bucket] = append(p.buckets[row.bucket], row)
	}
	column := p.scan.query.Watched[0]
	for _, bucket := range slices.Sorted(maps.Keys(p.buckets)) {
		choices := slices.Clip(ranges)
		if listed := p.buckets[bucket]; len(listed) > 0 {
			choices = append(choices, Page{Condition: p.among(listed)})
		}
		least := p.origin + bucket*int64(p.size)
		span := fmt.Sprintf("%s >= %d AND %[1]s < %[3]d", column, least, least+int64(p.size))
		if bucket == 0 && p.hasNullValue {
			span = "(" + span + " OR " + column + " IS NULL)"
		}
		pages = append(pages, Page{All(anyOf(choices), span), least})
	}
	return pages
}

func anyOf(pages []Page) string {
	conditions := make([]string, len(pages))
	for i, page := range pages {
		conditions[i] = page.Condition
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

func tuple(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func (p *Pager) between(r rowRange) string {
	q := &p.scan.query
	// The bounds of the cursor alone let MySQL use an index.
	condition := q.Cursor + " BETWEEN " + r.first[0] + " AND " + r.last[0]
	if len(q.Key) == 0 {
		return condition
	}
	names := append([]string{q.Cursor}, q.Key...)
	if p.scan.conn.Driver().Quirks.TransactSQL {
		return All(condition, compareRows(names, ">", r.first), compareRows(names, "<", r.last))
	}
	columns := tuple(names)
	return All(condition, columns+" >= "+tuple(r.first), columns+" <= "+tuple(r.last))
}

// compareRows spells (columns) >= (values) or <=, given > or <, a column at a time.
func compareRows(columns []string, strictly string, values []string) string {
	if len(columns) == 1 {
		return columns[0] + " " + strictly + "= " + values[0]
	}
	return fmt.Sprintf("(%s %s %s OR %[1]s = %[3]s AND %[4]s)", columns[0], strictly, values[0], compareRows(columns[1:], strictly, values[1:]))
}

// among leaves out a row whose cursor has moved on, since the next scan will find it.
func (p *Pager) among(rows []pagedRow) string {
	q := &p.scan.query
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = tuple(row.literals[1:])
	}
	listed := tuple(q.Key) + " IN (" + strings.Join(keys, ", ") + ")"
	switch kind := p.scan.conn.Kind(); {
	case len(q.Key) > 1 && p.scan.conn.Driver().Quirks.TransactSQL:
		for i, row := range rows {
			equal := make([]string, len(q.Key))
			for j, column := range q.Key {
				equal[j] = column + " = " + row.literals[1+j]
			}
			keys[i] = All(equal...)
		}
		listed = "(" + strings.Join(keys, " OR ") + ")"
	case len(q.Key) > 1 && kind == database.SQLite:
		listed = tuple(q.Key) + " IN (VALUES " + strings.Join(keys, ", ") + ")"
	case len(q.Key) > 1 && kind == database.PostgreSQL:
		// It nests a list of rows, and runs out of stack.
		listed = "(" + tuple(q.Key) + " = " + strings.Join(keys, " OR "+tuple(q.Key)+" = ") + ")"
	}
	return All(q.Cursor+" <= "+rows[len(rows)-1].literals[0], listed)
}
