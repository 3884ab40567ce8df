package graph

import (
	"context"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordpath"
)

// groupSize is the most records in one transaction.
const groupSize = 1000

// A load runs the queries of one FlowFile, a group of records at a time.
type load struct {
	*recordQuerier
	tx      flowfile.Tx
	input   flowfile.File
	session neo4j.SessionWithContext

	query      string
	attributes map[string]any
	// done and failed count the records of the finished groups, an interrupted attempt's included.
	done, failed int
	// malformed says why the query fails whatever the record, once that is known.
	malformed error
}

// A call is the query for one record.
type call struct {
	parameters map[string]any
	response   flowfile.File
	err        error
}

func (l *load) run(ctx context.Context) (err error) {
	if progress := l.input.Progress(); progress != "" {
		if _, err := fmt.Sscan(progress, &l.done, &l.failed); err != nil {
			return err
		}
	}
	if l.query, err = l.script.For(l.input); err != nil {
		return err
	}
	l.attributes = map[string]any{}
	for name, value := range l.input.Attributes() {
		if strings.Contains(l.query, name) { // the others would be sent with every record for nothing
			l.attributes[name] = value
		}
	}
	in, err := recordio.Open(ctx, l.reader, l.input, false)
	if err != nil {
		return err
	}
	defer in.Close()
	total, err := in.Count(ctx) // so that malformed content fails before any of it is in the graph
	if err != nil {
		return err
	}
	group, seen := record.NewBatch(), 0
	defer group.Release()
	group.Reset(in.Schema())
	return in.Each(ctx, func(batch *record.Batch) error {
		for i := range batch.Len() {
			if seen++; seen <= l.done {
				continue
			}
			last := int64(seen) == total
			if group.AddCopy(batch.Row(i)); group.Len() < groupSize && !group.Full() && !last {
				continue
			}
			if err := l.runGroup(ctx, group); err != nil || last {
				return err
			}
			if err := l.tx.Checkpoint(ctx, l.input, fmt.Sprint(l.done, l.failed)); err != nil {
				return outage{err}
			}
			group.Reset(in.Schema())
		}
		return nil
	})
}

func (l *load) runGroup(ctx context.Context, group *record.Batch) error {
	paths := make([]*recordpath.Path, len(l.paths))
	for i := range paths {
		var err error
		if paths[i], err = l.paths[i].Value.For(l.input); err != nil {
			return err
		}
	}
	evaluator := recordpath.NewEvaluator()
	defer evaluator.Release()
	calls, runnable := make([]call, group.Len()), []*call(nil)
	for i := range calls {
		evaluator.ResetRow(group, i)
		if calls[i].parameters, calls[i].err = l.bind(evaluator, paths); calls[i].err == nil {
			runnable = append(runnable, &calls[i])
		}
	}
	done, err := l.atOnce(ctx, runnable)
	if !done && !mustWait(ctx, err) {
		err = l.settle(ctx, runnable)
	}
	if err != nil {
		return err
	}
	return l.route(group, calls)
}

// atOnce runs the calls as one query, if their rows are not wanted and the query allows. A refusal changes nothing.
func (l *load) atOnce(ctx context.Context, calls []*call) (bool, error) {
	if len(calls) < 2 || l.malformed != nil || l.tx.Connected(response.Name) {
		return false, nil
	}
	query, ok := unwind(l.query, calls[0].parameters)
	if !ok {
		return false, nil
	}
	rows := make([]any, len(calls))
	for i, c := range calls {
		rows[i] = c.parameters
	}
	result, err := l.session.Run(ctx, query, map[string]any{rowName: rows})
	err = l.read(ctx, nil, result, err)
	return err == nil, err
}

func (l *load) bind(evaluator *recordpath.Evaluator, paths []*recordpath.Path) (map[string]any, error) {
	parameters := maps.Clone(l.attributes)
	for i, path := range paths {
		fields, err := evaluator.Select(path)
		var value record.Value
		if len(fields) == 1 {
			value = fields[0].Value
		} else if len(fields) > 1 {
			value = record.Array(make([]record.Value, len(fields)))
			for j, field := range fields {
				value.Elements()[j] = field.Value
			}
		}
		name := l.paths[i].Name
		if err == nil {
			parameters[name], err = parameter(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return parameters, nil
}

// settle runs the calls in order, each as if it had a transaction to itself. It returns only an outage.
func (l *load) settle(ctx context.Context, calls []*call) error {
	for len(calls) > 1 && l.malformed == nil {
		at, err := l.together(ctx, calls)
		if err == nil || mustWait(ctx, err) {
			return err
		}
		// All were rolled back. The suspect is tried alone, since its fault may be only that it had company.
		for _, part := range [][]*call{calls[:at], calls[at : at+1]} {
			if err := l.settle(ctx, part); err != nil {
				return err
			}
		}
		calls = calls[at+1:]
	}
	for _, alone := range calls {
		if alone.err = l.malformed; alone.err != nil {
			continue
		}
		result, err := l.session.Run(ctx, l.query, alone.parameters)
		if alone.err = l.read(ctx, alone, result, err); mustWait(ctx, alone.err) {
			return alone.err
		}
		if isSyntaxError(err) && l.cannotBePlanned(ctx) {
			l.malformed = alone.err
		}
	}
	return nil
}

// cannotBePlanned asks without parameters, since a value of the wrong type counts as a syntax error too.
func (l *load) cannotBePlanned(ctx context.Context) bool {
	result, err := l.session.Run(ctx, "EXPLAIN "+l.query, nil)
	if err == nil {
		_, err = result.Consume(ctx)
	}
	return isSyntaxError(err)
}

// together commits the calls in one transaction, or returns the position of a suspect.
func (l *load) together(ctx context.Context, calls []*call) (int, error) {
	transaction, err := l.session.BeginTransaction(ctx)
	if err != nil {
		return 0, classify(err)
	}
	defer transaction.Close(ctx)
	for i, c := range calls {
		result, err := transaction.Run(ctx, l.query, c.parameters)
		if err := l.read(ctx, c, result, err); err != nil {
			return i, err
		}
	}
	return len(calls) / 2, classify(transaction.Commit(ctx))
}

// read takes what Run returned.
func (l *load) read(ctx context.Context, c *call, result neo4j.ResultWithContext, err error) error {
	if err != nil {
		return classify(err)
	}
	if !l.tx.Connected(response.Name) {
		for result.Next(ctx) { // a row that is never asked for may never be computed, nor its error raised
		}
		_, err := result.Consume(ctx)
		return classify(err)
	}
	if c.response == nil {
		c.response = l.tx.Create(l.input)
	}
	return c.response.Write(func(w io.Writer) error {
		_, _, err := writeRows(ctx, w, result, true)
		return err
	})
}

func (l *load) route(group *record.Batch, calls []call) error {
	var failures []int
	for i, c := range calls {
		if c.err != nil {
			failures = append(failures, i)
		}
		if c.response != nil && c.err != nil {
			l.tx.Drop(c.response)
		} else if c.response != nil {
			c.response.Set(flowfile.MIMEType, "application/json")
			l.tx.Send(c.response, response.Route())
		}
	}
	l.tx.Count(flowfile.RowsWritten, int64(len(calls)-len(failures)))
	if len(failures) > 0 {
		f, first := l.tx.Create(l.input), calls[failures[0]].err
		if err := l.writeFailed(f, group, failures); err != nil {
			l.tx.Drop(f)
			return fmt.Errorf("record %d failed with %w, and could not be set aside: %w", l.done+failures[0]+1, first, err)
		}
		f.Set(errorAttribute, first.Error())
		l.tx.Send(f, flowfile.Failure.Becausef("%d of the records failed, first record %d: %v", len(failures), l.done+failures[0]+1, first))
	}
	l.done, l.failed = l.done+len(calls), l.failed+len(failures)
	return nil
}

func (l *load) writeFailed(f flowfile.File, group *record.Batch, rows []int) error {
	schema, err := l.writer.Schema(f, group.Schema())
	if err != nil {
		return err
	}
	out, err := recordio.NewOutput(f, l.writer.NewWriter, schema)
	if err != nil {
		return err
	}
	for _, i := range rows {
		out.Add(group, i)
	}
	_, err = out.Finish()
	return err
}
