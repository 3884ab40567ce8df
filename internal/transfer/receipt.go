package transfer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrChanging and ErrNotRegular say why a file was not read.
var (
	ErrChanging   = errors.New("it changed while it was being read")
	ErrNotRegular = errors.New("it is not a regular file")
)

// Receipt is one line of a token for Tx.Acknowledge. It keeps any bytes, since file names need not be text.
func Receipt(fields ...string) string {
	quoted := make([]string, len(fields))
	for i, field := range fields {
		quoted[i] = strconv.QuoteToASCII(field)
	}
	return strings.Join(quoted, " ") + "\n"
}

// ParseReceipts reads the lines of a token into the fields that an R lists.
func ParseReceipts[R any](token string, fields func(*R) []*string) ([]R, error) {
	var receipts []R
	for line := range strings.Lines(token) {
		var r R
		var targets []any
		for _, field := range fields(&r) {
			targets = append(targets, field)
		}
		if _, err := fmt.Sscanf(line, strings.Repeat(" %q", len(targets))[1:], targets...); err != nil {
			return nil, fmt.Errorf("read the stored receipt %q: %w", line, err)
		}
		receipts = append(receipts, r)
	}
	return receipts, nil
}
