// Package flowtest runs one processor in a test, on the engine's real transaction.
//
//	r := flowtest.New(t, HashContent, flowtest.Props{"Hash Algorithm": "MD5"})
//	r.Send("abc")
//	r.One(flowfile.Success).WantAttr("content_MD5", "900150983cd24fb0d6963f7d28e17f72")
package flowtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

// Props are a component's properties, by any of their keys.
type Props = map[string]string

// Attrs are a FlowFile's attributes.
type Attrs = map[string]string

// A processor that works for longer than this is taken to hang.
const patience = 2 * time.Minute

type setup struct {
	engine.BenchOptions
	components []*flowfile.Component
	version    string
}

// Option adds to the flow around the processor.
type Option func(*setup)

// Service adds a controller service that properties can name. Its id is its name.
func Service(name string, component *flowfile.Component, properties Props) Option {
	return func(s *setup) {
		service := flow.NewService(component.Type)
		service.ID, service.Name, service.Properties = name, name, properties
		s.Services, s.components = append(s.Services, service), append(s.components, component)
	}
}

// With adds components that the flow does not name, such as a family that brings a database driver.
func With(components ...*flowfile.Component) Option {
	return func(s *setup) { s.components = append(s.components, components...) }
}

// Version has the processor and its services come from a NiFi version, such as "1.28.1".
func Version(version string) Option { return func(s *setup) { s.version = version } }

// Type has the flow name the processor by one of its aliases.
func Type(alias string) Option { return func(s *setup) { s.Processor.Type = alias } }

// Annotation gives the processor annotation data.
func Annotation(data string) Option { return func(s *setup) { s.Processor.AnnotationData = data } }

// Tasks sets the processor's concurrent tasks.
func Tasks(count int) Option { return func(s *setup) { s.Processor.Tasks = count } }

// NoInput makes a source of a processor whose input is optional.
func NoInput() Option { return func(s *setup) { s.HasInput = false } }

// Clock replaces the clock that the processor and its expressions see.
func Clock(now func() time.Time) Option { return func(s *setup) { s.Now = now } }

// Parameter adds a parameter.
func Parameter(name, value string, sensitive bool) Option {
	return func(s *setup) {
		s.Parameters = append(s.Parameters, &flow.Parameter{Name: name, Value: &value, Sensitive: sensitive})
	}
}

// Runner drives one processor.
type Runner struct {
	t       testing.TB
	bench   *engine.Bench
	log     *logBuffer
	inputs  int
	outputs map[string][]Output
}

func open(t testing.TB, component *flowfile.Component, properties Props, options []Option) (*Runner, error) {
	r := &Runner{t: t, log: new(logBuffer), outputs: map[string][]Output{}}
	s := setup{components: []*flowfile.Component{component}}
	s.Processor, s.HasInput = flow.NewProcessor(component.Type), true
	s.Processor.Properties = properties
	s.Log = slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for _, option := range options {
		option(&s)
	}
	s.Registry, s.Processor.Bundle.Version = engine.NewRegistry(s.components...), s.version
	for _, service := range s.Services {
		service.Bundle.Version = s.version
	}
	var err error
	if r.bench, err = engine.NewBench(context.Background(), s.BenchOptions); err != nil {
		return nil, err
	}
	t.Cleanup(func() { r.check(r.bench.Close()) })
	return r, nil
}

// New configures a processor, and fails the test if it is invalid. It is started by the first Run and stopped when the test ends.
func New(t testing.TB, component *flowfile.Component, properties Props, options ...Option) *Runner {
	t.Helper()
	r, err := open(t, component, properties, options)
	if err != nil {
		t.Fatalf("%s: %v", component.Name(), err)
	}
	return r
}

// Invalid fails the test unless the processor, or a service that it uses, is invalid for a reason that contains the text.
func Invalid(t testing.TB, component *flowfile.Component, properties Props, text string, options ...Option) {
	t.Helper()
	_, err := open(t, component, properties, options)
	invalid, ok := errors.AsType[*engine.InvalidError](err)
	if !ok || !strings.Contains(strings.Join(invalid.Reasons, "\n"), text) {
		t.Fatalf("%s: want it invalid because of %q, got %v", component.Name(), text, err)
	}
}

func (r *Runner) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Enqueue adds an input without running. Input N, from 1, starts with the filename input-N and the path ./.
func (r *Runner) Enqueue(content string, attributes ...Attrs) *Runner {
	r.t.Helper()
	return r.EnqueueFrom(strings.NewReader(content), attributes...)
}

// EnqueueFrom is Enqueue for large content.
func (r *Runner) EnqueueFrom(content io.Reader, attributes ...Attrs) *Runner {
	r.t.Helper()
	r.inputs++
	all := Attrs{flowfile.Filename: fmt.Sprintf("input-%d", r.inputs), flowfile.Path: "./"}
	for _, some := range attributes {
		maps.Copy(all, some)
	}
	r.check(r.bench.Enqueue(content, all))
	return r
}

// Send is Enqueue and then Run.
func (r *Runner) Send(content string, attributes ...Attrs) *Runner {
	r.t.Helper()
	return r.Enqueue(content, attributes...).Run()
}

// Run lets the processor work until it has nothing that it can do at once, and fails the test if it returns an error.
// Earlier penalties and yields are lifted. Held FlowFiles stay held unless their deadline has passed. A listener is
// started, and goes on listening.
func (r *Runner) Run() *Runner {
	r.t.Helper()
	r.check(r.work(false, false))
	return r
}

// Flush is Run when no more input will come, so that every bin is starved.
func (r *Runner) Flush() *Runner {
	r.t.Helper()
	r.check(r.work(false, true))
	return r
}

// Trigger fires a source once, and again for as long as it has more.
func (r *Runner) Trigger() *Runner {
	r.t.Helper()
	r.check(r.work(true, false))
	return r
}

// Try is Run, or Trigger for a source, that returns the processor's error.
func (r *Runner) Try() error { return r.work(true, false) }

func (r *Runner) work(fire, flush bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return r.bench.Work(ctx, fire, flush)
}

// Restart stops the engine and opens it again, with the same queues and state.
func (r *Runner) Restart() *Runner {
	r.t.Helper()
	r.collect()
	r.check(r.bench.Restart())
	return r
}

// Queued counts the inputs that are waiting, held, or part of an unresolved intent.
func (r *Runner) Queued() int { return r.bench.Queued() }

// Yielded reports whether the processor is resting.
func (r *Runner) Yielded() bool { return r.bench.Resting() }

// Counter returns one of the processor's counters.
func (r *Runner) Counter(name string) int64 { return r.bench.Counters()[name] }

// State returns the processor's state.
func (r *Runner) State() map[string]string {
	r.t.Helper()
	state, err := r.bench.ProcessorState(context.Background())
	r.check(err)
	return state
}

// Log returns all that has been logged.
func (r *Runner) Log() string {
	r.log.Lock()
	defer r.log.Unlock()
	return r.log.text.String()
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(line)
}
