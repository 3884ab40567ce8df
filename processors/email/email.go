// Package email holds the processors that fetch e-mail messages and take them apart.
package email

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
)

// Components returns the family's processors.
func Components() []*flowfile.Component {
	return []*flowfile.Component{ConsumeIMAP, ConsumePOP3, ExtractAttachments, ExtractHeaders}
}

const (
	maxHeaderBytes = 1 << 20
	maxDepth       = 50
	maxParts       = 10_000
)

const cutShort = "A message whose last boundary is missing fails, because it may be cut short."

var words = mime.WordDecoder{CharsetReader: func(name string, text io.Reader) (io.Reader, error) {
	set, err := charset.Lookup(name)
	if err != nil {
		return nil, err
	}
	return set.NewReader(text), nil
}}

// decoded leaves words of an unknown character set as they are.
func decoded(text string) string {
	if plain, err := words.DecodeHeader(text); err == nil {
		return plain
	}
	return text
}

type attachment struct {
	name, contentType string
	content           io.Reader
}

// readMessage visits each attachment and returns the message's header.
func readMessage(f flowfile.File, visit func(attachment) error) (mail.Header, error) {
	content, err := record.Open(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	limited := &io.LimitedReader{R: content, N: maxHeaderBytes}
	message, err := mail.ReadMessage(limited)
	switch {
	case limited.N == 0:
		return nil, errors.New("the message's header is over 1 MB")
	case record.IsIOError(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the content is not an e-mail message: %.200s", err.Error())
	case message.Header.Get("From") == "" && message.Header.Get("Sender") == "":
		return nil, errors.New("the message has no From header")
	}
	limited.N = f.Size()
	w := walker{visit: visit}
	return message.Header, w.walk(textproto.MIMEHeader(message.Header), message.Body, 0)
}

type walker struct {
	visit func(attachment) error
	parts int
}

func (w *walker) walk(header textproto.MIMEHeader, body io.Reader, depth int) error {
	if w.parts++; depth > maxDepth || w.parts > maxParts {
		return fmt.Errorf("the message has over %d parts, or over %d levels of them", maxParts, maxDepth)
	}
	contentType := cmp.Or(header.Get("Content-Type"), "text/plain")
	// A malformed parameter still leaves the type.
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if strings.HasPrefix(mediaType, "multipart/") {
		for parts := multipart.NewReader(body, parameters["boundary"]); ; {
			part, err := parts.NextRawPart()
			if err == io.EOF { // A wrapped one means that the last boundary is missing.
				return nil
			} else if err != nil {
				return fmt.Errorf("the message is malformed or cut short after part %d: %w", w.parts, err)
			}
			if err := w.walk(part.Header, part, depth+1); err != nil {
				return err
			}
		}
	}
	disposition, details, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	name := decoded(cmp.Or(details["filename"], parameters["name"]))
	if depth == 0 && disposition != "attachment" {
		return nil
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		body = base64.NewDecoder(base64.StdEncoding, body)
	case "quoted-printable":
		body = quotedprintable.NewReader(body)
	}
	if err := w.visit(attachment{name, contentType, body}); err != nil {
		return fmt.Errorf("the attachment %q: %w", name, err)
	}
	return nil
}
