package elasticsearch

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
)

// An action is what an operation does to its document.
type action string

const (
	actionIndex  action = "index"
	actionCreate action = "create"
	actionUpdate action = "update"
	actionUpsert action = "upsert"
	actionDelete action = "delete"
)

func parseAction(text string) (action, error) {
	switch a := action(strings.ToLower(text)); a {
	case actionIndex, actionCreate, actionUpdate, actionUpsert, actionDelete:
		return a, nil
	}
	return "", fmt.Errorf("the operation %.100q is none of index, create, update, upsert and delete", text)
}

// An operation is one entry of a _bulk request. Its byte slices are JSON objects, each on one line.
type operation struct {
	action             action
	index, mapping, id string
	// more are further members of the first line, such as routing.
	more                        []member
	templates, script, document []byte
	scriptedUpsert              bool
}

type member struct{ name, value string }

func (o *operation) check() error {
	if strings.TrimSpace(o.index) == "" {
		return errNoIndex
	}
	if o.id == "" && o.action != actionIndex && o.action != actionCreate {
		return fmt.Errorf("the operation %s needs a document's id", o.action)
	}
	return nil
}

func (o *operation) appendTo(dst []byte) []byte {
	verb := o.action
	if verb == actionUpsert {
		verb = actionUpdate
	}
	dst = record.AppendJSONString(append(append(append(dst, `{"`...), verb...), `":{"_index":`...), o.index)
	dst = member{"_type", o.mapping}.appendTo(member{"_id", o.id}.appendTo(dst))
	for _, m := range o.more {
		dst = m.appendTo(dst)
	}
	if len(o.templates) > 0 {
		dst = append(append(dst, `,"dynamic_templates":`...), o.templates...)
	}
	dst = append(dst, "}}\n"...)
	switch {
	case verb == actionDelete:
		return dst
	case verb != actionUpdate:
		return append(append(dst, o.document...), '\n')
	case len(o.script) == 0:
		dst = append(append(dst, `{"doc":`...), o.document...)
		if o.action == actionUpsert {
			dst = append(dst, `,"doc_as_upsert":true`...)
		}
	default:
		dst = append(append(dst, `{"script":`...), o.script...)
		if o.action == actionUpsert {
			dst = strconv.AppendBool(append(dst, `,"scripted_upsert":`...), o.scriptedUpsert)
			dst = append(append(dst, `,"upsert":`...), o.document...)
		}
	}
	return append(dst, "}\n"...)
}

func (m member) appendTo(dst []byte) []byte {
	if strings.TrimSpace(m.value) == "" {
		return dst
	}
	return record.AppendJSONString(append(record.AppendJSONString(append(dst, ','), m.name), ':'), m.value)
}
