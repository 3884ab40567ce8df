package sql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/avro"
	"github.com/millrace/millrace/internal/database"
)

// writeResult turns one result into one FlowFile or, under a limit on rows, several.
func (e *execution) writeResult(ctx context.Context, results *database.Results) error {
	started := time.Now()
	batches := results.ReadAhead(e.request.rowsPerFile)
	defer batches.Close()
	batch, err := batches.Next()
	for first := true; first || err == nil; first = false {
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		// Only now is it certain that more follows, so the last FlowFiles leave with the end of the statement.
		if limit := e.request.filesPerCommit; limit > 0 && len(e.unsent) >= limit {
			if err := e.passOn(ctx); err != nil {
				return err
			}
			started = time.Now()
		}
		out := resultFile{file: e.create(), format: e.format, attributes: e.attributes}
		e.unsent = append(e.unsent, out.file)
		if err := out.begin(batch.Schema()); err != nil {
			return err
		}
		for rows := 0; err == nil && (rows == 0 || rows != e.request.rowsPerFile); batch, err = batches.Next() {
			if err := out.write(batch); err != nil {
				return err
			}
			rows += batch.Len()
		}
		result, finishErr := out.finish()
		if finishErr != nil {
			return finishErr
		}
		e.describe(out.file, result, time.Since(started))
		started = time.Now()
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if count := results.ZeroDatesNulled(); count > 0 {
		e.tx.Count("Zero Dates Read As NULL", count)
		e.tx.Log().Warn("zero dates were read as NULL, as the URL's zeroDateTimeBehavior asks", "count", count)
	}
	return nil
}

func (e *execution) describe(f flowfile.File, result record.Result, fetchTime time.Duration) {
	setNumber := func(name string, n int64) { f.Set(name, strconv.FormatInt(n, 10)) }
	setNumber(rowCountAttribute, result.Count)
	setNumber(executionTimeAttribute, e.executionTime.Milliseconds())
	setNumber(fetchTimeAttribute, fetchTime.Milliseconds())
	setNumber(durationAttribute, e.executionTime.Milliseconds()+fetchTime.Milliseconds())
	setNumber(resultIndexAttribute, int64(e.results))
	if e.request.rowsPerFile > 0 {
		f.Set(flowfile.FragmentIdentifier, e.fragmentID)
		setNumber(flowfile.FragmentIndex, int64(e.files))
		// One inherited from a split upstream would describe another set.
		f.Remove(flowfile.FragmentCount)
	}
	f.Set(flowfile.MIMEType, result.MimeType)
	if e.usesRecordWriter {
		result.SetOn(f.Set)
		e.tx.Count("Records Written", result.Count)
	}
	if e.input == nil {
		e.tx.Report(f, flowfile.Received, e.pool.Target())
	} else {
		f.Set(inputUUIDAttribute, e.input.UUID())
		e.tx.Report(f, flowfile.Fetched, e.pool.Target())
	}
	if e.relabel != nil {
		e.relabel(f, e.files)
	}
	e.files++
	e.unsentRows += result.Count
}

// resultFile writes batches into one FlowFile.
type resultFile struct {
	file       flowfile.File
	format     record.WriterFactory
	attributes record.Attributes

	read, written *record.Schema
	content       flowfile.ContentWriter
	writer        record.Writer
}

func (r *resultFile) begin(read *record.Schema) (err error) {
	if r.written, err = r.format.Schema(r.attributes, read); err != nil {
		return err
	}
	r.read, r.content = read, r.file.Writer()
	r.writer, err = r.format.NewWriter(r.attributes, r.written, r.content)
	return err
}

func (r *resultFile) write(batch *record.Batch) error {
	if batch.Schema() != r.read {
		if err := r.widen(batch.Schema()); err != nil {
			return err
		}
	}
	return r.writer.Write(batch)
}

func (r *resultFile) finish() (record.Result, error) {
	result, err := r.writer.Finish()
	if err != nil {
		return result, err
	}
	return result, r.content.Close()
}

// widen rewrites the rows so far under a schema in which a column admits more.
// That is rare, and spares every other result a union that most readers of Avro refuse.
func (r *resultFile) widen(wider *record.Schema) error {
	written, err := r.format.Schema(r.attributes, wider)
	if err != nil || written.Equal(r.written) {
		r.read = wider
		return err
	}
	if _, err := r.finish(); err != nil {
		return err
	}
	reader, err := avro.NewReader(r.file, nil)
	if err != nil && !record.IsIOError(err) {
		return fmt.Errorf("%s, and the record writer cannot change its schema midway; cast the column in the query", describeWidening(r.read, wider))
	} else if err != nil {
		return err
	}
	defer reader.Close()
	if err := r.begin(wider); err != nil {
		return err
	}
	var copied record.Batch
	return record.Each(reader, func(batch *record.Batch) error {
		// By position, since the file may spell the names differently.
		copied.Reset(wider)
		for i := range batch.Len() {
			copy(copied.Add(), batch.Row(i))
		}
		return r.writer.Write(&copied)
	})
}

func describeWidening(from, to *record.Schema) string {
	i := 0
	for i < len(from.Fields)-1 && from.Fields[i].Type.Equal(to.Fields[i].Type) {
		i++
	}
	return fmt.Sprintf("column %s holds a value that is no %s", from.Fields[i].Name, from.Fields[i].Type)
}
