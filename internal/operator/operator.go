// Package operator carries out what people do to a running Guardian: they answer asks,
// approve pins, settle calls and change the policy. Each act is a record, in the session
// that it concerns or else in [session.Operators]. The caller has verified who acts.
package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
)

// The ways in which an act is refused. Other errors are the store's.
var (
	ErrNotFound = errors.New("not found")
	ErrSettled  = errors.New("too late")
	ErrInvalid  = errors.New("not possible")
)

const (
	// maxReason is the size in bytes of the longest reason that an operator may give.
	maxReason = 8 << 10
	// timeout is how long the record of an act may take.
	timeout = 4 * time.Second
)

// A Service carries out the acts of operators. It is safe for concurrent use.
type Service struct {
	env      *step.Env
	sessions *session.Manager
	log      *slog.Logger
}

// New returns a Service that commits through sessions.
func New(env *step.Env, sessions *session.Manager, log *slog.Logger) *Service {
	return &Service{env, sessions, log}
}

// detach returns the context of an act, whose commit a caller that hangs up cannot cut short.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}

// cleanReason returns an operator's reason as it is stored: whole, with secrets
// masked. One that is too long is refused, because cutting it would lose its end.
func cleanReason(text string) (string, error) {
	if len(text) > maxReason {
		return "", fmt.Errorf("%w: the reason has %d bytes; shorten it to %d and answer again",
			ErrInvalid, len(text), maxReason)
	}
	return redact.Clean(text, 2*maxReason), nil // A mask can be longer than what it hides.
}
