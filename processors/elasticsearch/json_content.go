package elasticsearch

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/jsontree"
)

// How a FlowFile holds its documents.
const (
	singleJSON = "Single JSON"
	jsonLines  = "NDJSON"
	jsonArrays = "JSON Array"
)

// jsonContent reads documents from FlowFiles.
type jsonContent struct {
	format  string
	charset flowfile.Value[*charset.Charset]
}

func (c *jsonContent) charsetProperty() *flowfile.Property {
	return flowfile.PerFile(&c.charset, "Character Set", charset.Lookup).Default("UTF-8").Doc("The character set of the content.")
}

// each visits the documents, which last until it returns. Numbers keep their spelling.
func (c *jsonContent) each(f flowfile.File, longestString int64, visit func(*jsontree.Value) error) error {
	encoding, err := c.charset.For(f)
	if err != nil {
		return err
	}
	content, err := record.Open(f)
	if err != nil {
		return err
	}
	defer content.Close()
	d := jsontree.NewDecoder(encoding.NewReader(content), jsontree.Options{MaxStringLength: int(longestString)})
	next := func() error {
		line := 0
		if d.Kind() != jsontree.Object {
			line = d.Line()
		}
		switch v := d.Value(); {
		case v == nil || c.format == singleJSON && d.End() != nil:
			return d.Err()
		case v.Kind != jsontree.Object:
			return fmt.Errorf("the value on line %d: %w", line, errNotObject)
		default:
			return visit(v)
		}
	}
	found := false
	for err == nil && d.Next() {
		switch found = true; {
		case c.format != jsonArrays:
			err = next()
		case d.Kind() != jsontree.Array:
			err = fmt.Errorf("the value on line %d is not a JSON array", d.Line())
		default:
			for d.Enter(); err == nil && d.Next(); {
				err = next()
			}
		}
	}
	if err == nil {
		err = d.Err()
	}
	if err == nil && !found && c.format == singleJSON {
		return errors.New("the content is empty")
	}
	return err
}
