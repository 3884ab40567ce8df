package sqlload

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// compound passes on the literal of a range, a multirange or a composite, unless the database would round or cut a part.
func (f *fitter) compound(t *dialect.Type) fit {
	asText, checks := f.text(t), make([]func(string) error, len(t.Parts))
	for i := range t.Parts {
		checks[i] = f.checkPart(&t.Parts[i])
	}
	return func(v record.Value) (record.Value, error) {
		v, err := asText(v)
		if err != nil {
			return v, err
		}
		for i, part := range literalParts(v.Text(), t.IsRange) {
			if err := checks[i%len(checks)](part); err != nil {
				return v, fmt.Errorf("part %d: %w", i+1, err)
			}
		}
		return v, nil
	}
}

// checkPart leaves a spelling that a fit does not know to the database, which reads many more.
func (f *fitter) checkPart(t *dialect.Type) func(string) error {
	fitPart := f.fitFor(t)
	hasSeconds := t.Kind == dialect.Time || t.Kind == dialect.Timestamp || t.Kind == dialect.Instant
	return func(text string) error {
		_, err := fitPart(record.String(text))
		switch {
		case err == nil, errors.Is(err, errRounded), errors.Is(err, errTimeOfDay), errors.Is(err, errTooLong):
			return err
		case hasSeconds && !secondsFit(text, t.Scale) && !f.mayRound():
			return errRounded
		}
		return nil
	}
}

// literalParts yields each part that is not empty, without its quoting, and its position.
func literalParts(literal string, isRange bool) iter.Seq2[int, string] {
	opening, ending := "(", ",)"
	if isRange {
		opening, ending = "([", ",)]"
	}
	return func(yield func(int, string) bool) {
		var part []byte
		position, inside, quoted := 0, false, false
		for i := 0; i < len(literal); i++ {
			switch c := literal[i]; {
			case !inside:
				inside = strings.IndexByte(opening, c) >= 0
			case c == '\\' && i+1 < len(literal), quoted && strings.HasPrefix(literal[i:], `""`):
				i++
				part = append(part, literal[i])
			case c == '"':
				quoted = !quoted
			case quoted || strings.IndexByte(ending, c) < 0:
				part = append(part, c)
			default:
				if len(part) > 0 && !yield(position, string(part)) {
					return
				}
				position, inside, part = position+1, c == ',', part[:0]
			}
		}
	}
}
