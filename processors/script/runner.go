package script

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

const largestDelivery = 512

// program tells a worker what to run.
type program struct {
	Op         string            `json:"op"`
	Source     string            `json:"source,omitempty"`
	Path       string            `json:"path,omitempty"`
	Class      string            `json:"class,omitempty"`
	Jython     bool              `json:"jython"`
	Modules    []string          `json:"modules,omitempty"`
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Properties map[string]string `json:"properties"`
	Debug      bool              `json:"debug"`
	// Scope is the only scope of state that the code may use, if there is such a limit.
	Scope string `json:"scope,omitempty"`
}

// runner keeps a worker for each task of a processor that is written in Python.
type runner struct {
	program     program
	timeout     time.Duration
	expressions map[string]*flowfile.Value[string]
	reader      record.ReaderFactory
	writer      record.WriterFactory

	log  *slog.Logger
	mu   sync.Mutex
	idle []*worker
}

func (r *runner) timeoutProperty() *flowfile.Property {
	return flowfile.Duration(&r.timeout, "Script Timeout").Default("5 min").Required().
		Check(func(text string) error {
			if period, err := flowfile.ParseDuration(text); err == nil && period <= 0 {
				return errors.New("it must be more than zero")
			}
			return nil
		}).
		Doc("How long the Python code may run without finishing a FlowFile or committing. Then its process is replaced and the FlowFile fails. NiFi has no such property.")
}

func (r *runner) prepare(setup *flowfile.Setup) {
	r.program.ID, r.program.Name = setup.ID, setup.Name
	r.program.Properties, r.expressions = map[string]string{}, map[string]*flowfile.Value[string]{}
}

func (r *runner) addExpression(key string, value *flowfile.Value[string]) {
	if value.IsSet() {
		r.program.Properties[key], r.expressions[key] = value.Text(), value
	}
}

// start loads the code once, so that a fault in it shows before any FlowFile is taken.
func (r *runner) start(ctx context.Context, host flowfile.Host) error {
	r.log = host.Log()
	r.program.Debug = r.log.Enabled(ctx, slog.LevelDebug)
	return host.Transact(ctx, func(tx flowfile.Tx) error {
		w, err := r.borrow(ctx, tx)
		if err == nil {
			r.giveBack(w)
		}
		return err
	})
}

func (r *runner) stop() {
	for w := r.takeIdle(); w != nil; w = r.takeIdle() {
		w.stop()
	}
}

func (r *runner) takeIdle() *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.idle) == 0 {
		return nil
	}
	w := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	return w
}

func (r *runner) giveBack(w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, w)
}

func (r *runner) borrow(ctx context.Context, tx flowfile.Tx) (*worker, error) {
	for w := r.takeIdle(); w != nil; w = r.takeIdle() {
		if w.alive() {
			return w, nil
		}
		w.close()
	}
	w, err := startWorker(r.log, r.timeout)
	if err != nil {
		return nil, err
	}
	x := newExchange(r, tx, nil)
	if err := x.hold(ctx, w, func() error { return w.send(r.program, nil) }); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (r *runner) source(ctx context.Context, tx flowfile.Tx) error {
	return r.run(ctx, newExchange(r, tx, nil))
}

func (r *runner) batch(ctx context.Context, tx flowfile.Tx) error {
	inputs := tx.Take(min(tx.Quota(), largestDelivery))
	if len(inputs) == 0 {
		return nil
	}
	return r.run(ctx, newExchange(r, tx, inputs))
}

// run has the code called once if there are no inputs, and otherwise until they are all dealt with.
func (r *runner) run(ctx context.Context, x *exchange) error {
	for {
		w, err := r.borrow(ctx, x.tx)
		if err != nil {
			x.tx.Yield()
			return err
		}
		err = x.hold(ctx, w, func() error { return x.deliver(x.waiting()) })
		r.giveBack(w)
		crash, crashed := errors.AsType[crashError](err)
		if !crashed || ctx.Err() != nil || len(x.waiting()) == 0 {
			return err
		}
		if x.failFirst(crash.Error()); len(x.waiting()) == 0 {
			return nil
		}
	}
}
