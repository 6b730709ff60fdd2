package report

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
)

// A problem is an error whose text the caller may see.
type problem struct {
	error
	status int
}

// Errorf returns an error that is shown to the caller with an HTTP status.
func Errorf(status int, format string, args ...any) error {
	return problem{fmt.Errorf(format, args...), status}
}

// Invalid is [Errorf] with the status 400.
func Invalid(format string, args ...any) error {
	return Errorf(http.StatusBadRequest, format, args...)
}

// NotFound is [Errorf] with the status 404.
func NotFound(format string, args ...any) error {
	return Errorf(http.StatusNotFound, format, args...)
}

// Status returns the HTTP status with which err is shown to the caller. It returns 0
// for a failure of the store, whose text belongs only in the log.
func Status(err error) int {
	switch p, ok := errors.AsType[problem](err); {
	case ok:
		return p.status
	case store.Halted(err):
		return http.StatusServiceUnavailable
	case errors.Is(err, token.ErrInvalid):
		return http.StatusUnauthorized
	case errors.Is(err, operator.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, operator.ErrSettled), errors.Is(err, effect.ErrDiffers):
		return http.StatusConflict
	case errors.Is(err, operator.ErrInvalid), errors.Is(err, store.ErrCursor):
		return http.StatusBadRequest
	}
	return 0
}
