package binlog

import (
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/changelog"
)

// An effect is what a logged statement does.
type effect uint8

const (
	harmless effect = iota
	begins
	commits
	rollsBack
	rollsBackPart
	writes
	truncates
	defines
)

// classify tells what a statement does, and to which tables. It may name too many, but for TRUNCATE.
func classify(text, database string) (effect, []changelog.Name) {
	p := parse(text, database)
	switch {
	case p.accept("BEGIN"), p.accept("XA") && p.accept("START"):
		return begins, nil
	case strings.HasPrefix(text, "XA "):
		return harmless, nil
	case p.accept("COMMIT"):
		return commits, nil
	case p.accept("ROLLBACK"):
		if p.accept("TO") {
			return rollsBackPart, nil
		}
		return rollsBack, nil
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		return truncates, []changelog.Name{p.name()}
	case p.accept("LOAD"):
		p.skipTo("TABLE")
		return writes, []changelog.Name{p.name()}
	case p.accept("INSERT", "REPLACE", "UPDATE", "DELETE"):
		return writes, p.namesUntil("SET", "VALUES", "VALUE", "SELECT", "WHERE", "(")
	case p.accept("RENAME") && p.accept("TABLE", "TABLES"):
		return defines, p.namesUntil()
	case p.accept("DROP"):
		if p.accept("TABLE", "TABLES") {
			return defines, p.namesUntil()
		}
		if p.accept("DATABASE", "SCHEMA") {
			p.skipAll("IF", "EXISTS")
			return defines, []changelog.Name{{Schema: p.token}}
		}
	case p.accept("CREATE"):
		if p.skipAll("OR", "REPLACE"); p.accept("TABLE") {
			if p.accept("IF") { // Logged even if the table was there.
				return defines, nil
			}
			return defines, []changelog.Name{p.name()}
		}
	case p.accept("ALTER"):
		if p.skipAll("ONLINE", "IGNORE"); p.accept("TABLE") {
			return defines, p.altered()
		}
	}
	return harmless, nil
}

// keepsColumns reports whether a statement is an ALTER that at most adds columns at the end.
func keepsColumns(text string) bool {
	p := parse(text, "")
	keeps := p.accept("ALTER")
	for keeps && !p.ended {
		switch {
		case p.accept("CHANGE", "MODIFY", "FIRST", "AFTER", "CONVERT"):
			keeps = false
		case p.accept("DROP", "RENAME"):
			keeps = p.accept("INDEX", "KEY", "PRIMARY", "FOREIGN", "CONSTRAINT", "CHECK", "PARTITION", "DEFAULT")
		default:
			p.advance()
		}
	}
	return keeps
}

// A parser looks at one token at a time, so a long statement costs only what is read of it.
type parser struct {
	text, database string
	token          string
	quoted, ended  bool
}

// parse goes to a statement's first word.
func parse(text, database string) parser {
	p := parser{text: text, database: database}
	if p.advance(); p.accept("SET") && p.accept("STATEMENT") {
		p.skipTo("FOR")
	}
	return p
}

// altered names the tables of ALTER TABLE, or none if only ordinary indexes change.
func (p *parser) altered() []changelog.Name {
	p.skipAll("IF", "EXISTS")
	names, onlyIndexes := []changelog.Name{p.name()}, true
	for depth, startsClause := 0, true; !p.ended; {
		if startsClause {
			isIndex := p.accept("ADD", "DROP") && p.accept("INDEX", "KEY", "FULLTEXT", "SPATIAL") || p.accept("ALGORITHM", "LOCK")
			onlyIndexes, startsClause = onlyIndexes && isIndex, false
		}
		switch {
		case p.accept("("):
			depth++
		case p.accept(")"):
			depth--
		case p.accept(","):
			startsClause = depth == 0
		case p.accept("RENAME", "TABLE"):
			if p.skipAll("TO", "AS"); !p.accept("COLUMN", "INDEX", "KEY") {
				names = append(names, p.name())
			}
		default:
			p.advance()
		}
	}
	if onlyIndexes {
		return nil
	}
	return names
}

func (p *parser) namesUntil(ends ...string) (names []changelog.Name) {
	for {
		p.skipAll(",", ";", "IF", "EXISTS", "TO", "INTO", "FROM", "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "RESTRICT", "CASCADE")
		if p.ended || p.accept(ends...) {
			return names
		}
		names = append(names, p.name())
	}
}

func (p *parser) name() changelog.Name {
	name := changelog.Name{Schema: p.database, Table: p.token}
	if p.advance(); p.accept(".") {
		name = changelog.Name{Schema: name.Table, Table: p.token}
		p.advance()
	}
	return name
}

func (p *parser) accept(words ...string) bool {
	found := !p.quoted && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, p.token) })
	if found {
		p.advance()
	}
	return found
}

func (p *parser) skipAll(words ...string) {
	for p.accept(words...) { //nolint:revive // The condition does the work.
	}
}

func (p *parser) skipTo(word string) {
	for !p.ended && !p.accept(word) {
		p.advance()
	}
}

func (p *parser) advance() {
	p.skipComments()
	p.token, p.quoted, p.ended = "", false, p.text == ""
	if p.ended {
		return
	}
	if quote := p.text[0]; quote == '`' || quote == '"' || quote == '\'' {
		p.readQuoted(quote)
		return
	}
	rest := strings.TrimLeftFunc(p.text, func(r rune) bool {
		return r >= 0x80 || r == '_' || r == '$' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z'
	})
	length := max(len(p.text)-len(rest), 1)
	p.token, p.text = p.text[:length], p.text[length:]
}

func (p *parser) readQuoted(quote byte) {
	var token []byte
	i := 1
	for ; i < len(p.text); i++ {
		hasNext := i+1 < len(p.text)
		if hasNext && (p.text[i] == quote && p.text[i+1] == quote || p.text[i] == '\\' && quote == '\'') {
			i++
		} else if p.text[i] == quote {
			break
		}
		token = append(token, p.text[i])
	}
	p.token, p.quoted, p.text = string(token), true, p.text[min(i+1, len(p.text)):]
}

// skipComments keeps what is inside /*!50100 */, which the server runs.
func (p *parser) skipComments() {
	for {
		p.text = strings.TrimLeft(p.text, " \t\r\n\f\v")
		switch has := func(prefix string) bool { return strings.HasPrefix(p.text, prefix) }; {
		case has("/*!"), has("/*M!"):
			p.text = strings.TrimLeft(p.text[strings.IndexByte(p.text, '!')+1:], "0123456789")
		case has("*/"):
			p.text = p.text[2:]
		case has("/*"):
			_, p.text, _ = strings.Cut(p.text[2:], "*/")
		case has("#"), has("--") && (len(p.text) == 2 || p.text[2] <= ' '):
			_, p.text, _ = strings.Cut(p.text, "\n")
		default:
			return
		}
	}
}
