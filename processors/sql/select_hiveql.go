package sql

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

type selectHiveQL struct {
	query
	asCSV bool
	avro  avroFormat
	csv   hiveCSV
}

// SelectHiveQL is ExecuteSQL with the names of NiFi 1's processors for Hive, and their CSV.
var SelectHiveQL = flowfile.Define(flowfile.Spec[selectHiveQL]{
	Type:    hivePackage + "SelectHive3QL",
	Aliases: []string{hivePackage + "SelectHiveQL", hivePackage + "SelectHive_1_1QL"},
	Doc: "Runs a query on Hive, Spark or Impala and writes its result as Avro or CSV. " +
		"Each ? takes its value from the attributes hiveql.args.N.type and hiveql.args.N.value.",
	Tags: []string{"hive", "sql", "select", "query", "avro", "csv"},
	Differences: []string{
		noTableAttributes,
		"With CSV Quote and CSV Escape, text is quoted once. NiFi quotes text with a comma or a quote twice, which no reader undoes.",
		"In CSV, binary values are hexadecimal, and CSV Escape quotes for the chosen delimiter and not only for a comma.",
		"The differences of ExecuteSQL apply too.",
	},
	Writes: map[string]string{
		"selecthiveql.row.count":           "The number of rows in this FlowFile.",
		"selecthiveql.query.executiontime": "Milliseconds until the result began.",
		"selecthiveql.query.fetchtime":     "Milliseconds spent reading this FlowFile's rows.",
		"selecthiveql.query.duration":      "The sum of execution time and fetch time.",
		"filename":                         "Gains this FlowFile's position in the result, and .avro or .csv.",
		flowfile.MIMEType:                  "The format of the content.",
	},
	Properties:    (*selectHiveQL).properties,
	Relationships: queryRelationships(),
	Prepare: func(c *selectHiveQL, setup *flowfile.Setup) error {
		c.format, c.argumentPrefix, c.bareNames, c.autoCommit, c.relabel = c.avro, hiveArgumentPrefix, true, true, c.label
		if c.asCSV {
			c.format, c.logicalTypes = &c.csv, true
		}
		return c.prepare(setup)
	},
	Source: func(ctx context.Context, c *selectHiveQL, tx flowfile.Tx) error { return c.runAlone(ctx, tx) },
	Batch:  func(ctx context.Context, c *selectHiveQL, tx flowfile.Tx) error { return c.runForInput(ctx, tx) },
})

func (c *selectHiveQL) properties() []*flowfile.Property {
	const formatKey = "hive-output-format"
	flag := func(field *bool, key, display, fallback, format string) *flowfile.Property {
		return flowfile.Bool(field, key).Display(display).Default(fallback).DependsOn(formatKey, format)
	}
	return append(hiveProperties(&c.database, &c.timeout, &c.charset),
		flowfile.Expression(&c.before, "hive-pre-query").Display("HiveQL Pre-Query").Syntax("sql").Doc("Statements to run first on the same connection, with semicolons between them."),
		flowfile.Expression(&c.statement, "hive-query").Display("HiveQL Select Query").Alias(queryKey).NotEmpty().Syntax("sql").
			Doc("The query. If unset, the incoming FlowFile's content is the query."),
		flowfile.Expression(&c.after, "hive-post-query").Display("HiveQL Post-Query").Syntax("sql").Doc("Statements to run once the result has been read."),
		flowfile.JavaOnly("hive-fetch-size").Display("Fetch Size").Default("0").Doc("Not needed: rows always stream."),
		flowfile.PerFile(&c.rowsPerFile, "hive-max-rows", flowfile.IntBetween(0, math.MaxInt32)).Display("Max Rows Per Flow File").Default("0").Required().
			Doc("Splits a result into FlowFiles of this many rows; 0 keeps it whole."),
		flowfile.Unsupported("hive-max-frags").Display("Maximum Number of Fragments").Default("0").Doc("Drops the rows after so many FlowFiles. Put a LIMIT in the query."),
		flowfile.Choice(&c.asCSV, formatKey, flowfile.Opt("Avro", false), flowfile.Opt("CSV", true)).Display("Output Format").Default("Avro").Required().
			Doc("The format of the result."),
		flag(&c.avro.normalizeNames, "hive-normalize-avro", "Normalize Table/Column Names", "false", "Avro").Doc("Replaces signs in column names by underscores."),
		flag(&c.logicalTypes, "use-logical-types", "Use Avro Logical Types", "false", "Avro").Doc("Gives decimals, dates and times types of their own. Otherwise they are text."),
		flag(&c.csv.header, "csv-header", "CSV Header", "true", "CSV").Doc("Begins with a line of column names."),
		flowfile.Expression(&c.csv.names, "csv-alt-header").Display("Alternate CSV Header").DependsOn(formatKey, "CSV").Doc("Other names for that line, with commas between them."),
		flowfile.Expression(&c.csv.delimiter, "csv-delimiter").Display("CSV Delimiter").Default(",").NotEmpty().DependsOn(formatKey, "CSV").Doc("What stands between values."),
		flag(&c.csv.quote, "csv-quote", "CSV Quote", "true", "CSV").Doc("Puts all text in quotes."),
		flag(&c.csv.escape, "csv-escape", "CSV Escape", "true", "CSV").Doc("Doubles the quotes in text, and puts text in quotes where it needs them."),
	)
}

func (c *selectHiveQL) label(f flowfile.File, index int) {
	for _, name := range []string{rowCountAttribute, executionTimeAttribute, fetchTimeAttribute, durationAttribute} {
		f.Set(strings.Replace(name, "executesql", "selecthiveql", 1), f.Get(name))
		f.Remove(name)
	}
	f.Remove(resultIndexAttribute)
	extension := "avro"
	if c.asCSV {
		extension = "csv"
	}
	f.Set("filename", fmt.Sprintf("%s.%d.%s", f.Get("filename"), index, extension))
}

// hiveCSV is the record writer that SelectHiveQL has built in.
type hiveCSV struct {
	header, quote, escape bool
	names, delimiter      flowfile.Value[string]
}

func (*hiveCSV) Schema(_ record.Attributes, read *record.Schema) (*record.Schema, error) {
	return record.NewSchema(untyped(read.Fields)...), nil
}

// untyped keeps only the names, so that a column whose type widens midway changes nothing.
func untyped(fields []record.Field) []record.Field {
	named := make([]record.Field, len(fields))
	for i := range fields {
		named[i] = record.Field{Name: fields[i].Name, Type: record.KindString.Type()}
	}
	return named
}

func (h *hiveCSV) NewWriter(attributes record.Attributes, schema *record.Schema, out io.Writer) (record.Writer, error) {
	e := evaluator{file: attributes}
	w := &hiveCSVWriter{hiveCSV: h, out: out, between: evaluate(&e, &h.delimiter)}
	names := make([]string, len(schema.Fields))
	for i := range names {
		names[i] = schema.Fields[i].Name
	}
	line := cmp.Or(strings.ReplaceAll(evaluate(&e, &h.names), ",", w.between), strings.Join(names, w.between))
	if e.err == nil && h.header {
		_, e.err = io.WriteString(out, line+"\n")
	}
	return w, e.err
}

type hiveCSVWriter struct {
	*hiveCSV
	out     io.Writer
	between string
	lines   []byte
	count   int64
}

func (w *hiveCSVWriter) Write(batch *record.Batch) error {
	w.lines = w.lines[:0]
	for i := range batch.Len() {
		for column, v := range batch.Row(i) {
			if column > 0 {
				w.lines = append(w.lines, w.between...)
			}
			w.lines = w.appendValue(w.lines, v)
		}
		w.lines = append(w.lines, '\n')
	}
	w.count += int64(batch.Len())
	_, err := w.out.Write(w.lines)
	return err
}

func (w *hiveCSVWriter) appendValue(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindString:
	case record.KindBytes:
		return fmt.Appendf(dst, "%x", v.Bytes())
	case record.KindDecimal:
		return v.AppendPlain(dst)
	default:
		return v.AppendText(dst)
	}
	text := v.Text()
	if w.escape {
		text = strings.ReplaceAll(text, `"`, `""`)
	}
	if w.quote || w.escape && (strings.ContainsAny(text, "\"\r\n") || strings.Contains(text, w.between)) {
		return append(append(append(dst, '"'), text...), '"')
	}
	return append(dst, text...)
}

func (w *hiveCSVWriter) Finish() (record.Result, error) {
	return record.Result{Count: w.count, MimeType: "text/csv"}, nil
}
