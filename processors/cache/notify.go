package cache

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/messaging"
)

type notify struct {
	id, counter flowfile.Value[string]
	delta       flowfile.Value[int]
	buffer      int
	cache       Client
	attributes  *javaregex.Regexp
}

// Notify raises the signal that Wait waits for.
var Notify = flowfile.Define(flowfile.Spec[notify]{
	Type:        "org.apache.nifi.processors.standard.Notify",
	Doc:         "Adds to a signal in a map cache, so that FlowFiles held by Wait can go on.",
	Tags:        []string{"notify", "signal", "release", "cache"},
	Differences: []string{"A crash neither loses nor repeats a signal."},
	Writes:      map[string]string{"notified": "Whether the signal was stored: true or false."},
	Properties: func(c *notify) []*flowfile.Property {
		return []*flowfile.Property{
			signalProperty(&c.id),
			flowfile.Expression(&c.counter, "Signal Counter Name").Alias("signal-counter-name").Default(defaultCounter).Required().Doc("Which of the signal's counters to change."),
			flowfile.PerFile(&c.delta, "Signal Counter Delta", flowfile.IntBetween(math.MinInt32, math.MaxInt32)).Alias("signal-counter-delta").Default("1").Required().
				Doc("What to add to the counter. 0 sets it back to zero, which shuts a gate."),
			flowfile.Int(&c.buffer, "Signal Buffer Count", 1).Alias("signal-buffer-count").Default("1").Required().
				Doc("How many FlowFiles to take at each turn of a run schedule. Without one, batches grow by themselves."),
			serviceProperty(&c.cache),
			flowfile.Parsed(&c.attributes, "Attribute Cache Regular Expression", func(text string) (*javaregex.Regexp, error) { return javaregex.Compile(text, 0) }).
				Alias("attribute-cache-regex", "Attribute Cache Regex").Syntax("regex").Doc("Attributes whose whole name matches travel with the signal to the waiting FlowFile."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The signal was stored."),
		flowfile.Failure.Doc("The identifier is empty, or the delta is not a number."),
	},
	Batch: func(ctx context.Context, c *notify, tx flowfile.Tx) error {
		local, ok := c.cache.(Service)
		if !ok {
			return c.notifyRemotely(ctx, tx)
		}
		all := signalsIn(tx, local)
		for _, f := range tx.Take(max(tx.Quota(), c.buffer)) {
			sendNotified(tx, f, c.notifyLocally(all, f))
		}
		all.save(tx)
		return nil
	},
})

func sendNotified(tx flowfile.Tx, f flowfile.File, fault error) {
	route := flowfile.Success.Route()
	if f.Set("notified", strconv.FormatBool(fault == nil)); fault != nil {
		route = flowfile.Failure.Because(fault.Error())
	}
	tx.Send(f, route)
}

func (c *notify) notifyLocally(all *signals, f flowfile.File) error {
	id, raise, err := c.read(f)
	if err != nil {
		return err
	}
	s, err := all.get(id)
	if err == nil {
		all.set(id, raise(s))
	}
	return err
}

func (c *notify) notifyRemotely(ctx context.Context, tx flowfile.Tx) error {
	var updates []*update
	var files []flowfile.File
	if isRemote(c.cache) { // many, since they share their round trips
		files = messaging.Take(tx)
	} else {
		files = tx.Take(tx.Quota())
	}
	for _, f := range append(files, tx.Take(max(c.buffer-len(files), 0))...) {
		id, raise, err := c.read(f)
		if err != nil {
			sendNotified(tx, f, err)
			continue
		}
		updates = append(updates, &update{file: f, key: id, decide: func(current Entry) (string, *Entry, error) {
			s, err := parseSignal(id, current)
			if err != nil {
				return "", nil, err
			}
			return "", raise(s).entry(), nil
		}})
	}
	if err := apply(ctx, tx, c.cache, updates); err != nil {
		return err
	}
	for _, u := range updates {
		sendNotified(tx, u.file, u.fault)
		tx.Wake(topicOf(tx, c.cache, u.key))
	}
	return nil
}

// read returns the signal that a FlowFile raises, and how. Raise is given nil for a new signal.
func (c *notify) read(f flowfile.File) (id string, raise func(*signal) *signal, err error) {
	id, idErr := keyFor(&c.id, f)
	counter, counterErr := c.counter.For(f)
	delta, deltaErr := c.delta.For(f)
	carried, carriedErr := c.carried(f)
	counter = cmp.Or(counter, defaultCounter)
	return id, func(s *signal) *signal {
		if s == nil {
			s = newSignal()
		}
		for _, name := range carried {
			s.Attributes[name] = f.Get(name)
		}
		if delta == 0 {
			s.Counts[counter] = 0
		}
		s.Counts[counter] += int64(delta)
		return s
	}, errors.Join(idErr, counterErr, deltaErr, carriedErr)
}

// carried names the attributes that travel with the signal.
func (c *notify) carried(f flowfile.File) (names []string, err error) {
	if c.attributes == nil {
		return nil, nil
	}
	for name := range f.Attributes() {
		if matches, err := c.attributes.Matches(name); err != nil {
			return nil, err
		} else if matches && name != flowfile.UUID {
			names = append(names, name)
		}
	}
	return names, nil
}
