// Package observe defines what Guardian tells its observers: the metrics, traces and
// SIEM events in the packages below this one.
package observe

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An Event is an answer and what led to it. Observers share it and only read it.
// The event of a record that no agent asked for, such as an effect or an operator's
// act, has only its Start and its Receipt.
type Event struct {
	Answer acs.Value // Answer is the response as it is sent.
	Size   int       // Size is that of the whole message, which may be a batch.
	Start  time.Time
	Took   time.Duration
	Commit time.Duration // Commit is the part of Took spent waiting for the store.

	// Request is nil for a ping, and for anything whose signature did not verify.
	// It is the agent's own text, secrets and all.
	Request *acs.Request
	// Receipt is nil if nothing was recorded. Its erasable details are still in it.
	Receipt *auditchain.Receipt
	// Traceparent comes from the transport, so nobody has signed it.
	Traceparent string
}

// Refusal returns the code and reason of an error, or 0 for any other answer.
func (e *Event) Refusal() (code acs.Code, reason string) {
	refusal := e.Answer.Get("error")
	return acs.Code(refusal.Get("code").Float()), refusal.Get("data", "reason").Text()
}

// Decision returns what was decided about a step, or "" for any other answer.
func (e *Event) Decision() acs.Decision {
	if e.Request == nil {
		return ""
	}
	return acs.Decision(e.Answer.Get("result", "decision").Text())
}

// An Observer is shown every answer before it leaves, so it must not block.
type Observer func(*Event)

// All returns an Observer that shows each event to all the others. If one of them
// panics, that is logged and the rest go on.
func All(log *slog.Logger, observers ...Observer) Observer {
	show := func(observer Observer, e *Event) {
		defer func() {
			if p := recover(); p != nil {
				log.Error("an observer failed", "cause", p, "stack", string(debug.Stack()))
			}
		}()
		observer(e)
	}
	return func(e *Event) {
		e.Took = time.Since(e.Start)
		for _, observer := range observers {
			show(observer, e)
		}
	}
}

// LimitLog returns a logger that drops the lines beyond a rate. It is for lines that
// anyone can cause, or that an outage causes for every request.
func LimitLog(log *slog.Logger, every time.Duration, burst int) *slog.Logger {
	return slog.New(limitedHandler{log.Handler(), rate.NewLimiter(rate.Every(every), burst)})
}

type limitedHandler struct {
	slog.Handler
	limiter *rate.Limiter
}

func (h limitedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, level) && h.limiter.Allow()
}
