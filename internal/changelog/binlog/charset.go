package binlog

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/dialect"
)

// A charset turns text into UTF-8 by asking the server about each character once. Its tables differ from the
// standard ones in places, and a value must be the same in the log as in a query.
type charset struct {
	name    string
	querier dialect.Querier
	// width is the size of the character that text begins with. It is nil for UTF-8.
	width  func(text []byte) int
	narrow [256]string
	wide   map[string]string
}

func newCharset(name string, querier dialect.Querier) *charset {
	c := &charset{name: name, querier: querier, wide: map[string]string{}}
	wider := func(size int, when bool) int {
		if when {
			return size
		}
		return 1
	}
	switch name {
	case "utf8", "utf8mb3", "utf8mb4":
	case "ucs2":
		c.width = func([]byte) int { return 2 }
	case "utf32":
		c.width = func([]byte) int { return 4 }
	case "utf16":
		c.width = func(text []byte) int { return 2 * wider(2, text[0]&0xfc == 0xd8) }
	case "utf16le":
		c.width = func(text []byte) int { return 2 * wider(2, len(text) > 1 && text[1]&0xfc == 0xd8) }
	case "sjis", "cp932":
		c.width = func(text []byte) int { return wider(2, text[0] > 0x80 && text[0] < 0xa0 || text[0] >= 0xe0) }
	case "ujis", "eucjpms":
		c.width = func(text []byte) int { return max(wider(2, text[0] >= 0x80), wider(3, text[0] == 0x8f)) }
	case "big5", "euckr", "gb2312", "gbk", "gb18030":
		c.width = func(text []byte) int {
			return max(wider(2, text[0] >= 0x80), wider(4, text[0] >= 0x80 && len(text) > 1 && text[1] <= '9'))
		}
	default:
		c.width = func([]byte) int { return 1 }
	}
	return c
}

func (c *charset) decode(ctx context.Context, text []byte, arena *record.Arena) (_ []byte, err error) {
	if c.width == nil {
		return text, nil
	}
	const mostGrowth = 3
	decoded := arena.Alloc(mostGrowth * len(text))[:0]
	for len(text) > 0 {
		character := text[:min(c.width(text), len(text))]
		known := c.narrow[character[0]]
		if len(character) > 1 {
			known = c.wide[string(character)]
		}
		if known == "" {
			if known, err = c.learn(ctx, character); err != nil {
				return nil, err
			}
		}
		decoded, text = append(decoded, known...), text[len(character):]
	}
	return decoded, nil
}

func (c *charset) learn(ctx context.Context, character []byte) (string, error) {
	name := dialect.MySQL{}.Quote(c.name)
	rows, err := c.querier.Strings(ctx, "SELECT CONVERT(CONVERT(UNHEX(?) USING "+name+") USING utf8mb4)", hex.EncodeToString(character))
	if err != nil {
		return "", err
	}
	known := strings.Clone(rows[0][0])
	switch {
	case known == "":
		return "", fmt.Errorf("the bytes %x are no character of %s", character, c.name)
	case len(character) > 1:
		c.wide[string(character)] = known
	default:
		c.narrow[character[0]] = known
	}
	return known, nil
}
