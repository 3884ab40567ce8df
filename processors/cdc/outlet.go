package cdc

import (
	"errors"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/changelog"
)

// An outlet makes the FlowFiles of one call.
type outlet struct {
	*capture
	tx     flowfile.Tx
	origin origin
	stream changelog.Stream
	// sequence is the next event's number, and files counts what has been sent.
	sequence, files int

	events *output // the FlowFile being filled, if any
	json   []byte
	tables []*recordOutput
}

// An output is a FlowFile being filled, and what its last event was.
type output struct {
	file     flowfile.File
	content  flowfile.ContentWriter
	count    int
	kind     string
	sequence int
	place    []coordinate
}

func (o *outlet) newOutput() *output {
	file := o.tx.Create()
	return &output{file: file, content: file.Writer()}
}

func (o *outlet) note(out *output, kind string, place []coordinate) {
	out.count, out.kind, out.sequence, out.place = out.count+1, kind, o.sequence, place
	o.sequence++
}

func (o *outlet) send(out *output) error {
	out.file.Set(sequenceKey, strconv.Itoa(out.sequence))
	out.file.Set(eventTypeKey, out.kind)
	for _, coordinate := range out.place {
		out.file.Set(coordinate.attribute, coordinate.value)
	}
	err := out.content.Close()
	o.tx.Report(out.file, flowfile.Received, o.origin.uri())
	o.tx.Send(out.file, flowfile.Success.Route())
	o.files++
	return err
}

func (o *outlet) write(event *changelog.Event) (err error) {
	if event.Table != nil {
		o.tx.Count(flowfile.RowsRead, 1)
	}
	place := o.origin.place(o.stream, event)
	if event.Kind != changelog.Truncate {
		return o.writeAbout(event, changelog.Name{}, place)
	}
	for _, table := range event.Touched {
		err = errors.Join(err, o.writeAbout(event, table, place))
	}
	return err
}

func (o *outlet) writeAbout(event *changelog.Event, truncated changelog.Name, place []coordinate) error {
	if o.writer != nil {
		return o.writeRecords(event, truncated, place)
	}
	o.json = o.json[:0]
	if o.events != nil {
		o.json = append(o.json, ',')
	} else if o.events = o.newOutput(); o.writesArrays() {
		o.json = append(o.json, '[')
	}
	o.json = appendEvent(o.json, event, truncated, place)
	o.note(o.events, typeOf(event), place)
	if _, err := o.events.content.Write(o.json); err != nil || o.wholeTransactions || o.events.count < o.eventsPerFile {
		return err
	}
	return o.finish()
}

func (o *outlet) writesArrays() bool { return o.wholeTransactions || o.eventsPerFile > 1 }

// finish sends the FlowFiles that are being filled.
func (o *outlet) finish() (err error) {
	for len(o.tables) > 0 && err == nil {
		err = o.finishTable(0)
	}
	out := o.events
	if o.events = nil; out == nil {
		return err
	}
	if o.writesArrays() {
		err = out.content.WriteByte(']')
	}
	out.file.Set(flowfile.MIMEType, "application/json")
	return errors.Join(err, o.send(out))
}
