package validate

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/millrace/millrace/internal/csv"
	"github.com/millrace/millrace/internal/javaregex"
)

// A rowReader reads CSV as ValidateCsv understands it, which is looser than a CSVReader: a quote opens anywhere in a cell.
type rowReader struct {
	lines            *bufio.Scanner
	delimiter, quote []byte
	maxLines         int

	line, row int
	// raw is the row as written, without its line end. malformed says why it has no cells.
	raw       []byte
	malformed error
	text      []byte
	ends      []int
}

// maxColumns bounds memory, since a cell costs many times the delimiter that makes it.
const maxColumns = 100_000

var errRowTooLong = fmt.Errorf("a row is over %d MB", csv.MaxRowBytes>>20)

func newRowReader(content io.Reader, delimiter, quote string, maxLines int) *rowReader {
	lines := bufio.NewScanner(content)
	lines.Buffer(nil, csv.MaxRowBytes)
	lines.Split(linesWithEnds)
	return &rowReader{lines: lines, delimiter: []byte(delimiter), quote: []byte(quote), maxLines: maxLines}
}

func linesWithEnds(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case end == 0 && atEOF && len(data) > 0:
		end = len(data)
	case end == 0, end == len(data) && data[end-1] == '\r' && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// next reads a row, passing over empty lines, or returns io.EOF.
func (r *rowReader) next() error {
	r.raw, r.text, r.ends, r.malformed = r.raw[:0], r.text[:0], r.ends[:0], nil
	quoted, spanned := false, 0
	for r.lines.Scan() {
		r.line++
		whole := r.lines.Bytes()
		line := bytes.TrimRight(whole, "\r\n")
		if len(line) == 0 && !quoted {
			continue
		}
		if r.raw = append(r.raw, line...); len(r.raw) > csv.MaxRowBytes {
			return errRowTooLong
		}
		cells := line
		if r.line == 1 {
			cells = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		quoted = r.split(cells, quoted)
		if spanned++; !quoted || spanned == r.maxLines {
			break
		}
		r.raw, r.text = append(r.raw, whole[len(line):]...), append(r.text, '\n')
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errRowTooLong
	case err != nil:
		return err
	case spanned == 0:
		return io.EOF
	case len(r.ends) == maxColumns:
		r.malformed = fmt.Errorf("line %d: the row has over %d columns", r.line, maxColumns)
	case quoted:
		r.malformed = fmt.Errorf("a quote in the row that begins on line %d is still open at the end of line %d", r.line-spanned+1, r.line)
	}
	r.row++
	r.ends = append(r.ends, len(r.text))
	return nil
}

// split adds a line to the row's cells, and reports whether it ends inside quotes.
func (r *rowReader) split(line []byte, quoted bool) bool {
	for len(line) > 0 {
		switch first := line[0]; {
		case first == r.quote[0] && bytes.HasPrefix(line, r.quote):
			if line = line[len(r.quote):]; quoted && bytes.HasPrefix(line, r.quote) {
				r.text, line = append(r.text, r.quote...), line[len(r.quote):]
			} else {
				quoted = !quoted
			}
		case first == r.delimiter[0] && !quoted && bytes.HasPrefix(line, r.delimiter):
			if line = line[len(r.delimiter):]; len(r.ends) < maxColumns {
				r.ends = append(r.ends, len(r.text))
			}
		default:
			r.text, line = append(r.text, first), line[1:]
		}
	}
	return quoted
}

func (r *rowReader) width() int { return len(r.ends) }

// cell is valid until the next row is read.
func (r *rowReader) cell(column int) string {
	start := 0
	if column > 0 {
		start = r.ends[column-1]
	}
	return javaregex.View(r.text[start:r.ends[column]])
}
