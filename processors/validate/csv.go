package validate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
)

const (
	csvErrorAttribute = "validation.error.message"
	totalAttribute    = "count.total.lines"
	wholeFile         = "FlowFile validation"
)

type validateCSV struct {
	rules                     flowfile.Value[[]rule]
	hasRules, header          bool
	delimiter, quote, lineEnd flowfile.Value[string]
	maxLines                  int
	byLine, allViolations     bool
	sourceAttribute           string
}

// CSV checks each row of CSV against a rule for each column.
var CSV = flowfile.Define(flowfile.Spec[validateCSV]{
	Type: "org.apache.nifi.processors.standard.ValidateCsv",
	Doc:  "Checks each row of CSV against a rule for each column. It routes the whole FlowFile, or parts the good rows from the bad.",
	Tags: []string{"csv", "schema", "validation"},
	Differences: []string{
		"The counts are those of the rows. NiFi counts one too many when all are valid or all invalid.",
		"Rows keep their bytes. NiFi rewrites line ends inside quotes, and bytes that are not in its host's character set.",
		"A row that is over Max Lines Per Row ends there, and the next line begins a new row.",
		`A delimiter of \t means a tab. NiFi takes the backslash.`,
		"A byte order mark is no part of the first cell.",
		"NaN lies in no DMinMax range.",
		"A schema from an attribute that cannot be read sends the FlowFile to invalid. NiFi tries it again for ever.",
		"Messages are worded differently, and name the same line, row and column.",
	},
	Writes: map[string]string{
		"count.valid.lines":   "Line by line, on valid: its number of rows.",
		"count.invalid.lines": "Line by line, on invalid: its number of rows.",
		totalAttribute:        "Line by line: the input's number of rows, without the header.",
		csvErrorAttribute:     "On invalid: what is wrong with the first bad row.",
	},
	Properties: func(c *validateCSV) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.PerFile(&c.rules, "Schema", parseRules).Alias("validate-csv-schema").IsSet(&c.hasRules).Syntax("text").
				Doc(`A rule for each column, separated by commas: Null (anything), NotNull(), StrNotNullOrEmpty(), ParseInt(), ParseLong(), ` +
					`ParseDouble(), ParseBigDecimal(), ParseBool(), ParseChar(), ParseDate("yyyy-MM-dd"), LMinMax(0,9), DMinMax(0,1.5), Strlen(2,3), ` +
					`StrMinMax(1,80), StrRegEx("[A-Z]+"), IsIncludedIn("a","b"), RequireSubStr("a"), ForbidSubStr("a"), Equals(), Unique(), ` +
					`UniqueHashCode() or RequireHashCode(97). Optional(rule) also allows an empty cell. Without a schema, rows must be as wide as the header.`),
			flowfile.Text(&c.sourceAttribute, "CSV Source Attribute").Env().DependsOn("Validation Strategy", wholeFile).
				Doc("An attribute to check in place of the content."),
			flowfile.Bool(&c.header, "Header").Alias("validate-csv-header").Default("true").Doc("Whether the first row is a header, which is not checked."),
			flowfile.PerFile(&c.delimiter, "Delimiter Character", parseCharacter).Alias("validate-csv-delimiter").Default(",").Doc("What separates cells."),
			flowfile.PerFile(&c.quote, "Quote Character", parseCharacter).Alias("validate-csv-quote").Default(`"`).Doc("What quotes a cell."),
			flowfile.Int(&c.maxLines, "Max Lines Per Row", 0).Default("0").Doc("How many lines a row may span; 0 means any number."),
			flowfile.PerFile(&c.lineEnd, "End of Line Symbols", parseLineEnd).Alias("validate-csv-eol").Default(`\n`).
				Doc("What to write between rows, line by line. The input's lines may end in LF, CRLF or CR."),
			flowfile.Choice(&c.byLine, "Validation Strategy", flowfile.Opt(wholeFile, false), flowfile.Opt("Line by line validation", true)).
				Alias("validate-csv-strategy").Default(wholeFile).Doc("Whether one bad row makes the whole FlowFile invalid, or only itself."),
			flowfile.Bool(&c.allViolations, "Include Violations").Alias("validate-csv-violations", "Include all violations").Default("false").
				Doc("Reports every bad cell of the first bad row, and not just the first."),
		}
	},
	Relationships: []flowfile.Relationship{valid.Doc("The FlowFile, or the rows, that passed."), invalid.Doc("The FlowFile, or the rows, that did not.")},
	Prepare: func(c *validateCSV, setup *flowfile.Setup) error {
		if !c.hasRules && !c.header {
			setup.Refuse("Schema", errors.New("it is needed when there is no header"))
		}
		return nil
	},
	Parallel: true,
	Each: func(ctx context.Context, c *validateCSV, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		route, err := c.validate(ctx, tx, f)
		if err == nil || recordio.Transient(ctx, err) {
			return route, err
		}
		f.Set(csvErrorAttribute, err.Error())
		return invalid.Because(err.Error()), nil
	},
})

func parseCharacter(text string) (string, error) {
	switch text {
	case `\t`:
		return "\t", nil
	case "":
		return "", errors.New("it is empty")
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size], nil
}

func parseLineEnd(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t").Replace(text), nil
}

func (c *validateCSV) validate(ctx context.Context, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
	var content io.Reader = strings.NewReader(f.Get(c.sourceAttribute))
	if c.sourceAttribute == "" {
		opened, err := record.Open(f)
		if err != nil {
			return flowfile.Route{}, err
		}
		defer opened.Close()
		content = opened
	}
	check, err := c.begin(f, content)
	if err != nil {
		return flowfile.Route{}, err
	}
	if c.byLine {
		return flowfile.Handled, c.part(ctx, tx, f, check)
	}
	return valid.Route(), check.each(ctx, func(violation error) error { return violation })
}

// A csvCheck is the pass over one FlowFile.
type csvCheck struct {
	*rowReader
	header        []byte
	rules         []rule
	tests         []func(string) bool
	allViolations bool
	// undecided says why a cell got no verdict.
	undecided error
}

func (c *validateCSV) begin(f flowfile.File, content io.Reader) (*csvCheck, error) {
	delimiter, delimiterErr := c.delimiter.For(f)
	quote, err := c.quote.For(f)
	if err = errors.Join(delimiterErr, err); err != nil {
		return nil, err
	}
	check := &csvCheck{rowReader: newRowReader(content, delimiter, quote, c.maxLines), allViolations: c.allViolations}
	if c.header {
		if err := check.next(); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		} else if check.malformed != nil {
			return nil, check.malformed
		}
		check.header = slices.Clone(check.raw)
		check.rules = slices.Repeat([]rule{freeColumn()}, check.width())
	}
	if c.hasRules {
		if check.rules, err = c.rules.For(f); err != nil {
			return nil, err
		}
	}
	if len(check.rules) == 0 {
		return nil, errors.New("there is neither a schema nor a header")
	}
	for _, column := range check.rules {
		check.tests = append(check.tests, column.newTest())
	}
	return check, nil
}

// each visits every row with what is wrong with it, if anything.
func (c *csvCheck) each(ctx context.Context, visit func(violation error) error) error {
	for ctx.Err() == nil {
		if err := c.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		violation := c.violation()
		if c.undecided != nil {
			return c.undecided
		} else if err := visit(violation); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *csvCheck) violation() error {
	if c.malformed != nil {
		return c.malformed
	} else if c.width() != len(c.rules) {
		return fmt.Errorf("line %d, row %d: split at %q, the number of columns is %d, and must be %d", c.line, c.row, c.delimiter, c.width(), len(c.rules))
	}
	var faults []string
	for i := range c.rules {
		if cell := c.cell(i); !c.passes(i, cell) {
			want := c.rules[i].want
			if cell == "" && !c.rules[i].allowsEmpty {
				want = "hold a value"
			}
			if faults = append(faults, fmt.Sprintf("column %d: %.100q must %s", i+1, cell, want)); !c.allViolations {
				break
			}
		}
	}
	if faults == nil {
		return nil
	}
	// Only the first bad row is reported, so the others are spared the search.
	c.allViolations = false
	return fmt.Errorf("line %d, row %d, %s", c.line, c.row, strings.Join(faults, "; "))
}

func (c *csvCheck) passes(column int, cell string) bool {
	switch rule := &c.rules[column]; {
	case cell == "":
		return rule.allowsEmpty && c.tests[column](cell)
	case rule.pattern != nil && c.undecided == nil:
		matches, err := rule.pattern.Matches(cell)
		if err != nil {
			c.undecided = fmt.Errorf("line %d, row %d, column %d: %w", c.line, c.row, column+1, err)
		}
		return matches
	}
	return c.tests[column](cell)
}

// A csvPart collects the valid rows, or the invalid ones.
type csvPart struct {
	file    flowfile.File
	out     flowfile.ContentWriter
	lineEnd string
	begun   bool
	rows    int
}

func (p *csvPart) write(row []byte) (err error) {
	if p.begun {
		_, err = p.out.WriteString(p.lineEnd)
	}
	if p.begun = true; err == nil {
		_, err = p.out.Write(row)
	}
	return record.IOError(err)
}

func (c *validateCSV) part(ctx context.Context, tx flowfile.Tx, f flowfile.File, check *csvCheck) error {
	lineEnd, err := c.lineEnd.For(f)
	if err != nil {
		return err
	}
	good, bad := &csvPart{lineEnd: lineEnd}, &csvPart{lineEnd: lineEnd}
	for _, part := range []*csvPart{good, bad} {
		part.file = tx.Create(f)
		part.out = part.file.Writer()
		tx.Drop(part.file) // Until it is sent.
		if len(check.header) > 0 {
			if err := part.write(check.header); err != nil {
				return err
			}
		}
	}
	var first error
	err = check.each(ctx, func(violation error) error {
		part := good
		if violation != nil {
			if part = bad; first == nil {
				first = violation
			}
		}
		part.rows++
		return part.write(check.raw)
	})
	if err = errors.Join(err, record.IOError(good.out.Close()), record.IOError(bad.out.Close())); err != nil {
		return err
	}
	send := func(part *csvPart, route flowfile.Route) {
		part.file.Set("count."+route.Name+".lines", strconv.Itoa(part.rows))
		part.file.Set(totalAttribute, strconv.Itoa(good.rows+bad.rows))
		tx.Send(part.file, route)
	}
	if good.rows > 0 || first == nil {
		send(good, valid.Route())
	}
	if first != nil {
		bad.file.Set(csvErrorAttribute, first.Error())
		send(bad, invalid.Because(first.Error()))
	}
	tx.Drop(f)
	return nil
}
