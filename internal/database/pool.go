package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Service is the controller service that SQL processors refer to.
type Service interface {
	// Pool returns the pool for a FlowFile with these attributes, which may be
	// nil. Only a lookup service reads them.
	Pool(attributes Attributes) (*Pool, error)
}

// Attributes gives access to a FlowFile's attributes.
type Attributes interface {
	Lookup(name string) (string, bool)
}

// Config describes a pool. A limit left at zero does not apply.
type Config struct {
	URL string
	Login
	// Drivers serve further schemes, beside those of PostgreSQL, MySQL and SQLite.
	Drivers []*Driver
	// ValidationQuery, if set, must succeed before a connection is lent.
	ValidationQuery string
	// MaxOpen limits the connections lent at one time, and MaxWait the wait for one.
	MaxOpen int
	MaxWait time.Duration
	// MaxIdle limits the connections kept for reuse; if negative, none is kept.
	MaxIdle     int
	MaxLifetime time.Duration
	// Every SweepPeriod, connections idle for MaxIdleTime are closed, and those
	// idle for SpareIdleTime as long as MinIdle remain; then the pool is filled to MinIdle.
	SweepPeriod   time.Duration
	MaxIdleTime   time.Duration
	SpareIdleTime time.Duration
	MinIdle       int
}

// Errors of Pool.Acquire, beside those of connecting.
var (
	ErrExhausted = errors.New("every connection of the pool is in use")
	ErrClosed    = errors.New("the connection pool is closed")
)

// A Pool lends connections to one database. It connects only when asked to.
type Pool struct {
	config   Config
	driver   *Driver
	endpoint Endpoint
	lent     chan struct{} // nil without MaxOpen
	life     context.Context
	end      context.CancelFunc
	sweeper  sync.WaitGroup

	lock sync.Mutex
	idle []*pooled // longest idle first
}

type pooled struct {
	session          Session
	opened, returned time.Time
}

// Open checks config and returns a pool, without connecting.
func Open(config Config) (*Pool, error) {
	driver, address, err := driverFor(config.URL, config.Drivers)
	if err != nil {
		return nil, err
	}
	endpoint, err := driver.Configure(address, config.Login)
	if err != nil {
		return nil, err
	}
	p := &Pool{config: config, driver: driver, endpoint: endpoint}
	p.life, p.end = context.WithCancel(context.Background())
	if config.MaxOpen > 0 {
		p.lent = make(chan struct{}, config.MaxOpen)
	}
	if config.SweepPeriod > 0 {
		p.sweeper.Go(p.sweepUntilClosed)
	}
	return p, nil
}

// Pool returns p, so that a bare pool is a Service.
func (p *Pool) Pool(Attributes) (*Pool, error) { return p, nil }

// Kind tells which kind of server the URL names.
func (p *Pool) Kind() Kind { return p.driver.Kind }

// Driver is the one that serves the URL.
func (p *Pool) Driver() *Driver { return p.driver }

// Target names the server and the database. It is stable and holds no secret.
func (p *Pool) Target() string { return p.endpoint.Target }

// HasSpare reports whether a few more connections could be lent without anyone having to wait.
func (p *Pool) HasSpare() bool { return p.lent == nil || len(p.lent) < cap(p.lent)/2 }

// Acquire lends a connection, which the caller must Release.
func (p *Pool) Acquire(ctx context.Context) (*Conn, error) {
	if p.life.Err() != nil {
		return nil, ErrClosed
	}
	if err := p.reserve(ctx); err != nil {
		return nil, err
	}
	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		if !p.expired(c) && c.session.Alive(ctx) && p.validate(ctx, c) == nil {
			return &Conn{pool: p, pooled: c}, nil
		}
		c.session.Close()
	}
	c, err := p.dial(ctx)
	if err != nil {
		p.unreserve()
		return nil, err
	}
	return &Conn{pool: p, pooled: c}, nil
}

// Close closes the idle connections now, and the lent ones when they are released.
func (p *Pool) Close() {
	p.end()
	p.sweeper.Wait()
	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		c.session.Close()
	}
}

func (p *Pool) reserve(ctx context.Context) error {
	if p.lent == nil {
		return nil
	}
	select {
	case p.lent <- struct{}{}:
		return nil
	default:
	}
	var timeout <-chan time.Time
	if p.config.MaxWait > 0 {
		timeout = time.After(p.config.MaxWait)
	}
	select {
	case p.lent <- struct{}{}:
		return nil
	case <-timeout:
		return fmt.Errorf("%w (%d to %s)", ErrExhausted, p.config.MaxOpen, p.Target())
	case <-p.life.Done():
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pool) unreserve() {
	if p.lent != nil {
		<-p.lent
	}
}

func (p *Pool) dial(ctx context.Context) (*pooled, error) {
	session, err := p.endpoint.Dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s at %s: %w", p.Kind(), p.Target(), dialError{err})
	}
	c := &pooled{session: session, opened: time.Now()}
	if err := p.validate(ctx, c); err != nil {
		session.Close()
		return nil, fmt.Errorf("validation query on %s: %w", p.Target(), err)
	}
	return c, nil
}

// dialError says on one line what PostgreSQL's driver repeats for each address and each way of connecting.
type dialError struct{ cause error }

func (e dialError) Unwrap() error { return e.cause }

func (e dialError) Error() string {
	if errors.Is(e.cause, context.DeadlineExceeded) {
		return "no answer in time; the URL option connectTimeout sets the limit"
	}
	cause := e.cause
	if attempts, ok := errors.AsType[*pgconn.ConnectError](cause); ok {
		cause = attempts.Unwrap()
	}
	return strings.Join(slices.Compact(strings.Split(cause.Error(), "\n")), "; ")
}

func (p *Pool) validate(ctx context.Context, c *pooled) error {
	if p.config.ValidationQuery == "" {
		return nil
	}
	_, err := c.session.Exec(ctx, p.config.ValidationQuery, nil)
	return err
}

func (p *Pool) expired(c *pooled) bool {
	return outlasts(c.opened, p.config.MaxLifetime)
}

func outlasts(since time.Time, limit time.Duration) bool {
	return limit > 0 && time.Since(since) >= limit
}

func (p *Pool) takeIdle() *pooled {
	p.lock.Lock()
	defer p.lock.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

// keep stores c for reuse, or else closes it.
func (p *Pool) keep(c *pooled) {
	p.lock.Lock()
	room := p.config.MaxIdle == 0 || len(p.idle) < p.config.MaxIdle
	kept := room && p.life.Err() == nil && !c.session.Broken() && !p.expired(c)
	if kept {
		c.returned = time.Now()
		p.idle = append(p.idle, c)
	}
	p.lock.Unlock()
	if !kept {
		c.session.Close()
	}
}

func (p *Pool) sweepUntilClosed() {
	ticker := time.NewTicker(p.config.SweepPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.sweep()
		case <-p.life.Done():
			return
		}
	}
}

func (p *Pool) sweep() {
	var stale []*pooled
	p.lock.Lock()
	count := len(p.idle)
	p.idle = slices.DeleteFunc(p.idle, func(c *pooled) bool {
		spare := count-len(stale) > p.config.MinIdle && outlasts(c.returned, p.config.SpareIdleTime)
		if spare || p.expired(c) || outlasts(c.returned, p.config.MaxIdleTime) {
			stale = append(stale, c)
			return true
		}
		return false
	})
	missing := p.config.MinIdle - len(p.idle)
	if p.lent != nil {
		missing = min(missing, cap(p.lent)-len(p.lent)-len(p.idle))
	}
	p.lock.Unlock()
	for _, c := range stale {
		c.session.Close()
	}
	for range missing {
		c, err := p.dial(p.life)
		if err != nil {
			return // The next Acquire meets the same error and has someone to tell.
		}
		p.keep(c)
	}
}
