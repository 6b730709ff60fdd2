package guardian

import (
	"context"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An Event is an answer that is settled, and what led to it. Observers share it
// and only read it. The event of an effect has only its Receipt.
type Event struct {
	Answer acs.Value // the response, as it is sent
	Size   int       // of the message, which may be a batch
	Start  time.Time
	Took   time.Duration
	Commit time.Duration // the part of that spent waiting for the record to be stored

	// Request is nil for a ping, and for anything whose signature did not verify.
	// It is the agent's own text, secrets and all.
	Request *acs.Request
	// Receipt is nil if nothing was recorded. It has what the decider knew, and
	// lacks what Request says.
	Receipt *auditchain.Receipt
	// Traceparent is the transport's, which nobody has signed.
	Traceparent string
}

// An Observer is shown every answer before it leaves, so it must not block.
type Observer func(*Event)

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

// Clean makes an agent's text fit to leave Guardian: masked, and short.
func Clean(text string) string { return clean(text, longText) }

type traceparentKey struct{}

// Traced notes in ctx the W3C traceparent that came with a message, if any.
func Traced(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return context.WithValue(ctx, traceparentKey{}, traceparent)
}

// observed answers one envelope of a message of some size that arrived at start.
func (g *Guardian) observed(ctx context.Context, envelope acs.Value, size int, start time.Time) acs.Value {
	e := &Event{Size: size, Start: start}
	e.Traceparent, _ = ctx.Value(traceparentKey{}).(string)
	return g.show(e, g.answer(ctx, envelope, e))
}

// show returns answer once the observers have seen it, whatever they do.
func (g *Guardian) show(e *Event, answer acs.Value) acs.Value {
	e.Answer, e.Took = answer, time.Since(e.Start)
	for _, observe := range g.config.Observers {
		if err := guard(func() error { observe(e); return nil }); err != nil && g.failureLog.Allow() {
			g.config.Log.Error("an observer failed", "cause", err)
		}
	}
	return answer
}

// commit is [sessions.append], with a note in the request's event.
func (g *Guardian) commit(ctx context.Context, s *session, r *request, record auditchain.Record, o *outcome) error {
	start := time.Now()
	err := g.sessions.append(ctx, s, record, o, r.tx)
	if r.event.Commit += time.Since(start); err == nil {
		r.event.Receipt = new(o.receipt) // a copy, which does not keep the whole judgement alive
	}
	return err
}
