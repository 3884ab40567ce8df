package email

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// waitingMail leaves out what NiFi has taken, which its mail library marks with this keyword.
const waitingMail = "UNSEEN UNANSWERED UNDELETED UNKEYWORD spring-integration-mail-adapter"

// uidsPerCommand keeps a command under the 8 KB that servers are asked to allow.
const uidsPerCommand = 500

// imap speaks the part of RFC 3501 that emptying a folder needs. A message's id is the folder's UIDVALIDITY, a dot and its UID.
type imap struct {
	*wire
	tag      int
	validity string
}

// An exchange is one command.
type exchange struct {
	// answers are sent one at a time, as the server asks to go on.
	answers []string
	// untagged sees each other response, without its literals. literal may read one, given the text before it.
	untagged func(line string)
	literal  func(before string, size int64) (read bool, err error)
}

func (m *imap) run(command string, e exchange) error {
	m.tag++
	tag := "m" + strconv.Itoa(m.tag) + " "
	for err := m.send(tag + command); ; {
		var line string
		if err == nil {
			line, err = m.line()
		}
		if err != nil {
			return err
		}
		switch result, done := strings.CutPrefix(line, tag); {
		case done && hasPrefixFold(result, "OK"):
			return nil
		case done:
			return refusal(result)
		case strings.HasPrefix(line, "+") && len(e.answers) > 0:
			err, e.answers = m.send(e.answers[0]), e.answers[1:]
		case strings.HasPrefix(line, "+"):
			err = m.send("")
		default:
			if line, err = m.finishResponse(line, e); err == nil && e.untagged != nil {
				e.untagged(line)
			}
		}
	}
}

// finishResponse reads on past each literal, and returns the text around them.
func (m *imap) finishResponse(line string, e exchange) (string, error) {
	for {
		size, announced := literalSize(line)
		if !announced {
			return line, nil
		} else if len(line) > maxReplyBytes {
			return "", errors.New("the server sent a response of over 64 MB")
		}
		var read bool
		var err error
		if e.literal != nil {
			read, err = e.literal(line, size)
		}
		if err == nil && !read {
			_, err = io.CopyN(io.Discard, m.in, size)
		}
		if err != nil {
			return "", err
		}
		rest, err := m.line()
		if err != nil {
			return "", err
		}
		line = line[:strings.LastIndexByte(line, '{')] + `""` + rest
	}
}

func literalSize(line string) (int64, bool) {
	open := strings.LastIndexByte(line, '{')
	if open < 0 || !strings.HasSuffix(line, "}") {
		return 0, false
	}
	size, err := strconv.ParseUint(line[open+1:len(line)-1], 10, 63)
	return int64(size), err == nil
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// numberAfter returns the number that follows a word in a response, or "".
func numberAfter(line, word string) string {
	words := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" ()[]", c) })
	at := slices.IndexFunc(words, func(each string) bool { return strings.EqualFold(each, word) }) + 1
	if at == 0 || at == len(words) || !isUID(words[at]) {
		return ""
	}
	return words[at]
}

func isUID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

func (m *imap) greet() error {
	line, err := m.line()
	if err == nil && !hasPrefixFold(line, "* OK") {
		err = refusal(line)
	}
	return err
}

func (m *imap) startTLS() error { return m.run("STARTTLS", exchange{}) }

// quit succeeds regardless, since every change has been confirmed and some servers just hang up.
func (m *imap) quit() error {
	_ = m.run("LOGOUT", exchange{})
	return nil
}

// signIn sends both as literals, which can hold any character.
func (m *imap) signIn(user, password string) error {
	return m.run(fmt.Sprintf("LOGIN {%d}", len(user)), exchange{answers: []string{fmt.Sprintf("%s {%d}", user, len(password)), password}})
}

func (m *imap) signInWithToken(user, token string) error {
	return m.run("AUTHENTICATE XOAUTH2", exchange{answers: []string{xoauth2(user, token)}})
}

// quoteFolder spells a name in the protocol's variant of UTF-7.
func quoteFolder(name string) string {
	var quoted, shifted []byte
	for _, c := range name + `"` {
		if c < ' ' || c > '~' {
			for _, unit := range utf16.AppendRune(nil, c) {
				shifted = binary.BigEndian.AppendUint16(shifted, unit)
			}
			continue
		}
		if len(shifted) > 0 {
			quoted = append(quoted, "&"+strings.ReplaceAll(base64.RawStdEncoding.EncodeToString(shifted), "/", ",")+"-"...)
			shifted = nil
		}
		if quoted = append(quoted, byte(c)); c == '&' {
			quoted = append(quoted, '-')
		}
	}
	return strconv.Quote(string(quoted[:len(quoted)-1]))
}

func (m *imap) list(folder string, changes bool) (ids []string, err error) {
	open := "EXAMINE "
	if changes {
		open = "SELECT "
	}
	err = m.run(open+quoteFolder(folder), exchange{untagged: func(line string) {
		if hasPrefixFold(line, "* OK [UIDVALIDITY ") {
			m.validity = numberAfter(line, "UIDVALIDITY")
		}
	}})
	if err != nil {
		return nil, fmt.Errorf("open the folder %q: %w", folder, err)
	} else if m.validity == "" {
		return nil, fmt.Errorf("the folder %q has no UIDVALIDITY, so its messages cannot be told apart", folder)
	}
	err = m.run("UID SEARCH "+waitingMail, exchange{untagged: func(line string) {
		if hasPrefixFold(line, "* SEARCH") {
			for uid := range strings.FieldsSeq(line) {
				if isUID(uid) {
					ids = append(ids, m.validity+"."+uid)
				}
			}
		}
	}})
	return ids, err
}

// uids drops the ids from before the folder was last made anew.
func (m *imap) uids(ids []string) (uids []string) {
	for _, id := range ids {
		if uid, current := strings.CutPrefix(id, m.validity+"."); current {
			uids = append(uids, uid)
		}
	}
	return uids
}

func (m *imap) fetch(ids []string, store storeMessage) error {
	for uids := range slices.Chunk(m.uids(ids), uidsPerCommand) {
		err := m.run("UID FETCH "+strings.Join(uids, ",")+" (UID BODY.PEEK[])", exchange{literal: func(before string, size int64) (bool, error) {
			if !strings.Contains(strings.ToUpper(before), "BODY[] {") {
				return false, nil
			}
			return true, store(func(out io.Writer) (string, error) { return m.copyMessage(out, before, size) })
		}})
		if err != nil {
			return fmt.Errorf("fetch messages: %w", err)
		}
	}
	return nil
}

func (m *imap) copyMessage(out io.Writer, before string, size int64) (id string, err error) {
	if _, err := io.CopyN(out, m.in, size); err != nil {
		return "", err
	}
	// Some servers name the UID after the content. It is looked at here and read with the rest of the response.
	for uid, ahead := numberAfter(before, "UID"), 1; ; ahead++ {
		if uid != "" {
			return m.validity + "." + uid, nil
		}
		after, err := m.in.Peek(ahead)
		if err != nil {
			return "", err
		} else if after[ahead-1] == '\n' {
			if uid = numberAfter(string(after), "UID"); uid == "" {
				return "", errors.New("the server sent a message without its UID")
			}
		}
	}
}

func (m *imap) settle(ids []string, markRead, remove bool) error {
	var flags []string
	if markRead {
		flags = append(flags, `\Seen`)
	}
	if remove {
		flags = append(flags, `\Deleted`)
	}
	if flags == nil {
		return nil
	}
	for uids := range slices.Chunk(m.uids(ids), uidsPerCommand) {
		set := strings.Join(uids, ",")
		err := m.run("UID STORE "+set+" +FLAGS.SILENT ("+strings.Join(flags, " ")+")", exchange{})
		if err == nil && remove {
			err = m.run("UID EXPUNGE "+set, exchange{})
			if no, refused := errors.AsType[refusal](err); refused && hasPrefixFold(string(no), "BAD") { // The server lacks UIDPLUS.
				err = m.run("EXPUNGE", exchange{})
			}
		}
		if err != nil {
			return fmt.Errorf("mark messages as %s: %w", strings.Join(flags, " and "), err)
		}
	}
	return nil
}
