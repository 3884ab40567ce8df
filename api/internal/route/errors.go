package route

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

// Error is a refusal with its HTTP status.
type Error struct {
	Status int
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an error that is answered with a status.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Err: fmt.Errorf(format, args...)}
}

// Status returns the HTTP status of an error.
func Status(err error) int {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Status
	}
	switch {
	case is[*http.MaxBytesError](err):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, engine.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, engine.ErrConflict), is[*engine.InvalidError](err):
		return http.StatusConflict
	case is[flow.Faults](err), is[flow.Fault](err):
		return http.StatusBadRequest
	case errors.Is(err, engine.ErrClosed), errors.Is(err, engine.ErrUnreachable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// WriteError answers with an error's status and its message as plain text, as NiFi does.
func WriteError(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), Status(err))
}
