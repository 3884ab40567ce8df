package messaging

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
)

// Split visits each piece between demarcators that is not empty. A piece is valid only during its visit.
func Split(content io.Reader, demarcator []byte, limit int, visit func([]byte) error) error {
	scanner := bufio.NewScanner(content)
	scanner.Buffer(nil, limit+len(demarcator))
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if at := bytes.Index(data, demarcator); at >= 0 {
			return at + len(demarcator), data[:at], nil
		} else if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	count := 0
	for scanner.Scan() {
		if piece := scanner.Bytes(); len(piece) > 0 {
			count++
			if err := visit(piece); err != nil {
				return err
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("message %d is over the limit of %d bytes", count+1, limit)
	}
	return scanner.Err()
}

// EachRecord visits each record of a FlowFile, written alone. A piece is valid only during its visit.
func EachRecord(ctx context.Context, f flowfile.File, readers record.ReaderFactory, writers record.WriterFactory, visit func([]byte) error) error {
	reader, err := readers.NewReader(f)
	if err != nil {
		return err
	}
	defer reader.Close()
	schema, err := writers.Schema(f, reader.Schema())
	if err != nil {
		return err
	}
	newWriter := writers.NewWriter
	if lone, ok := writers.(record.LoneWriterFactory); ok {
		newWriter = lone.NewLoneWriter
	}
	one, out, number := record.NewBatch(), new(bytes.Buffer), 0
	defer one.Release()
	return recordio.Each(ctx, reader, f.Size(), false, func(batch *record.Batch) error {
		for i := range batch.Len() {
			number++
			out.Reset()
			one.Reset(batch.Schema())
			copy(one.Add(), batch.Row(i))
			writer, err := newWriter(f, schema, out)
			if err == nil {
				err = writer.Write(one)
			}
			if err == nil {
				_, err = writer.Finish()
			}
			if err != nil {
				return fmt.Errorf("record %d: %w", number, err)
			}
			if err := visit(out.Bytes()); err != nil {
				return err
			}
		}
		return nil
	})
}

// MostTaken bounds what Take returns.
const MostTaken = 512

// Take is TakeFor success.
func Take(tx flowfile.Tx) []flowfile.File { return TakeFor(tx, flowfile.Success.Name) }

// TakeFor gives a publisher as many FlowFiles as a relationship has room for. A batch costs a round trip and a cut
// whatever its size, so it is large even when it is slow, which would have the engine shrink it.
func TakeFor(tx flowfile.Tx, relationship string) []flowfile.File {
	limit, size := tx.Quota(), int64(0)
	if !tx.Paced() {
		limit = max(limit, tx.Room(relationship))
	}
	return tx.TakeWhere(min(limit, MostTaken), func(f flowfile.File) flowfile.Pick {
		if size >= largestBatch {
			return flowfile.Stop
		}
		size += f.Size()
		return flowfile.Accept
	})
}
