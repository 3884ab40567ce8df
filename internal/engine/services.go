package engine

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
)

// startComponent starts a processor or service after the services that it uses.
func (e *Engine) startComponent(ctx context.Context, c *config, h flowfile.Host) (err error) {
	var acquired []*config
	defer func() {
		if err != nil {
			for _, service := range acquired {
				release(service)
			}
		}
	}()
	for _, service := range c.services {
		if err := e.acquire(service); err != nil {
			return fmt.Errorf("service %q: %w", service.name, err)
		}
		acquired = append(acquired, service)
	}
	if c.instance.Start == nil {
		return nil
	}
	return protect(func() error { return c.instance.Start(ctx, h) })
}

func stopComponent(c *config) {
	if stop := c.instance.Stop; stop != nil {
		if err := protect(func() error { stop(); return nil }); err != nil {
			c.log.Load().Error(err.Error())
		}
	}
	for _, service := range c.services {
		release(service)
	}
}

func (e *Engine) acquire(service *config) error {
	service.life.Lock()
	defer service.life.Unlock()
	if service.users == 0 {
		e.lock()
		detached := newNode(e, &step{config: service, title: service.name})
		e.unlock()
		if err := e.startComponent(e.ctx, service, host{detached}); err != nil {
			service.trouble.Store(new(e.logs.redact(err.Error())))
			return err
		}
		service.trouble.Store(nil)
		service.started.Store(true)
	}
	service.users++
	return nil
}

func release(service *config) {
	service.life.Lock()
	defer service.life.Unlock()
	if service.users--; service.users == 0 {
		stopComponent(service)
		service.started.Store(false)
	}
}

// reviewServices keeps each enabled service started while the engine follows schedules, since some serve others
// than processors. Otherwise a service is started only for its users.
func (e *Engine) reviewServices() {
	wanted := map[*config]bool{}
	if e.mode == Scheduled && !e.closing {
		for _, service := range e.snapshot.Doc.Root.AllServices() {
			if c := e.snapshot.configs[service.ID]; service.State != flow.Disabled && c.valid() {
				wanted[c] = true
			}
		}
	}
	for c, disable := range e.enabled {
		if !wanted[c] {
			disable()
			delete(e.enabled, c)
		}
	}
	for c := range wanted {
		if e.enabled[c] == nil {
			ctx, disable := context.WithCancel(e.ctx)
			e.enabled[c] = disable
			e.workers.Go(func() { e.keepStarted(ctx, c) })
		}
	}
}

func (e *Engine) keepStarted(ctx context.Context, service *config) {
	const longestPause = 30 * time.Second
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := e.acquire(service)
		if err == nil {
			<-ctx.Done()
			release(service)
			return
		}
		service.log.Load().Error("cannot start: " + err.Error())
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Plan works out what a changed copy of the flow would be like, without applying it.
func (e *Engine) Plan(doc *flow.Document) *Snapshot { return e.plan(doc, e.Snapshot()) }

// Verify starts a service of a snapshot, which may come from Plan, and tests it against the outside world.
// It returns "" for a service that has no such test.
func (e *Engine) Verify(ctx context.Context, snapshot *Snapshot, id string) (found string, err error) {
	c := snapshot.configs[id]
	if c == nil || !c.isService {
		return "", fmt.Errorf("controller service %s: %w", id, ErrNotFound)
	}
	if problem := snapshot.problem(id); problem != "" {
		return "", fmt.Errorf("%s", problem)
	}
	for _, candidate := range snapshot.configs {
		candidate.log.CompareAndSwap(nil, slog.New(slog.DiscardHandler))
	}
	if err = e.acquire(c); err == nil {
		defer release(c)
		if c.instance.Verify != nil {
			err = protect(func() (err error) { found, err = c.instance.Verify(ctx); return err })
		}
	}
	redactor := newRedactor(snapshot.secrets)
	if err != nil {
		return "", fmt.Errorf("%s", redactor.redact(err.Error()))
	}
	return redactor.redact(found), nil
}

// host is what a started component has of the engine.
type host struct{ n *node }

func (h host) Log() *slog.Logger {
	h.n.e.lock()
	defer h.n.e.unlock()
	return h.n.logger()
}

func (h host) Full() bool {
	h.n.e.lock()
	defer h.n.e.unlock()
	return !h.n.hasRoomForIntake()
}

func (h host) OneOff() bool {
	h.n.e.lock()
	defer h.n.e.unlock()
	return h.n.e.mode == OnDemand && h.n.e.cluster == nil
}

func (h host) Room(ctx context.Context) error { return h.n.waitUntil(ctx, h.n.hasRoomForIntake) }

func (h host) Transact(ctx context.Context, work func(flowfile.Tx) error) error {
	n, e := h.n, h.n.e
	e.lock()
	t := n.begin(ctx)
	n.guests++
	e.unlock()

	t.err = protect(func() error { return work(t) })
	t.prepare()
	err := e.durably(ctx, func() error {
		n.guests--
		t.finish()
		return t.err
	})
	t.release()
	return err
}
