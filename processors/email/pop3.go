package email

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// pop3 speaks RFC 1939.
type pop3 struct {
	*wire
	// numbers holds each unique id's messages in this session. Identical copies may share an id.
	numbers map[string][]int
}

func (p *pop3) reply() (string, error) {
	line, err := p.line()
	if err == nil && !strings.HasPrefix(line, "+") {
		err = refusal(line)
	}
	return line, err
}

func (p *pop3) ask(command string) (string, error) {
	if err := p.send(command); err != nil {
		return "", err
	}
	return p.reply()
}

func (p *pop3) do(commands ...string) error {
	for _, command := range commands {
		if _, err := p.ask(command); err != nil {
			return err
		}
	}
	return nil
}

func (p *pop3) greet() error    { _, err := p.reply(); return err }
func (p *pop3) startTLS() error { return p.do("STLS") }
func (p *pop3) quit() error     { return p.do("QUIT") }

func (p *pop3) signIn(user, password string) error { return p.do("USER "+user, "PASS "+password) }

func (p *pop3) signInWithToken(user, token string) error {
	if err := p.do("AUTH XOAUTH2"); err != nil {
		return err
	}
	line, err := p.ask(xoauth2(user, token))
	if err == nil && !strings.HasPrefix(line, "+OK") { // A challenge describes the failure, and wants an empty answer.
		return p.do("")
	}
	return err
}

func (p *pop3) list(string, bool) (ids []string, err error) {
	if err := p.do("UIDL"); err != nil {
		return nil, fmt.Errorf("list the messages' unique ids: %w", err)
	}
	p.numbers = map[string][]int{}
	for {
		line, err := p.line()
		if err != nil || line == "." {
			return ids, err
		}
		digits, id, _ := strings.Cut(line, " ")
		number, err := strconv.Atoi(digits)
		if err != nil || id == "" {
			return nil, fmt.Errorf("the server listed a message as %.80q", line)
		}
		if p.numbers[id] = append(p.numbers[id], number); len(p.numbers[id]) == 1 {
			ids = append(ids, id)
		}
	}
}

func (p *pop3) fetch(ids []string, store storeMessage) error {
	for _, id := range ids {
		for _, number := range p.numbers[id] {
			if err := p.do("RETR " + strconv.Itoa(number)); err != nil {
				return fmt.Errorf("fetch message %s: %w", id, err)
			}
			if err := store(func(out io.Writer) (string, error) { return id, copyUnstuffed(out, p.in) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyUnstuffed copies up to the line with a lone dot. Unlike textproto's reader, it keeps line ends as they are.
func copyUnstuffed(out io.Writer, in *bufio.Reader) error {
	for atStart := true; ; {
		part, err := in.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if atStart {
			if string(part) == ".\r\n" {
				return nil
			}
			part = bytes.TrimPrefix(part, []byte("."))
		}
		atStart = err == nil
		if _, err := out.Write(part); err != nil {
			return err
		}
	}
}

func (p *pop3) settle(ids []string, _, remove bool) error {
	if !remove {
		return nil
	}
	for _, id := range ids {
		for _, number := range p.numbers[id] {
			if err := p.do("DELE " + strconv.Itoa(number)); err != nil {
				return fmt.Errorf("delete message %s: %w", id, err)
			}
		}
	}
	return nil
}
