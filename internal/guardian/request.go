package guardian

import (
	"cmp"
	"context"
	"errors"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// answer takes one envelope through all of Guardian: verify, admit, decide and sign.
// Nothing is stored for an envelope that is not authentic.
func (g *Guardian) answer(ctx context.Context, envelope acs.Value, event *observe.Event) acs.Value {
	parsed, err := acs.ParseRequest(envelope)
	if err != nil {
		g.loseUnreadable(ctx, envelope.Bytes())
		return g.respond(envelope.Get("id"), decide.AsRefusal(err))
	}
	key, err := g.verify(parsed)
	if err != nil {
		return g.refuseStranger(parsed, key, err)
	}

	transport, _ := ctx.Value(transportKey{}).(string)
	r := &step.Request{Request: parsed, Key: key, Transport: cmp.Or(transport, "http"), Event: event}
	r.Algorithm = handshake.AnswerAlgorithm(parsed, key)
	defer func() {
		if !r.TakenIn {
			g.decider.Lose(ctx, r)
		}
	}()
	if err := g.checkDates(key); err != nil {
		return g.refuseStranger(parsed, key, err)
	}
	isPing := r.Method == acs.MethodPing
	if !isPing {
		// Observers get no content until the operator's masks have been applied.
		event.Request = g.decider.Redactor.ForObservers(parsed, acs.Value{})
	} else if r.Algorithm != acs.SLHDSA128s {
		return g.sign(r, g.ping(parsed))
	}

	// Whatever can wait comes after this.
	ticket, err := g.admit(ctx, r)
	if err != nil {
		return g.shed(r, err)
	}
	defer ticket.Leave()
	if r.Algorithm == acs.SLHDSA128s {
		leave, err := g.admission.EnterSlowSigning(ctx, key.ID, r.SessionID)
		if err != nil {
			return g.shed(r, err)
		}
		defer leave()
	}
	if isPing {
		return g.sign(r, g.ping(parsed))
	}
	return g.sign(r, g.serve(ctx, r))
}

func (g *Guardian) admit(ctx context.Context, r *step.Request) (admission.Ticket, error) {
	// Whoever has seen one old request must not be able to use up its key's rate.
	if g.config.MaxKeyRate > 0 && g.checkTime(r) == nil {
		if err := g.admission.CheckRate(r.Key.ID, g.config.Now()); err != nil {
			return admission.Ticket{}, err
		}
	}
	return g.admission.Enter(ctx, r.Key.ID, r.Envelope)
}

// shed answers a request that met a limit, with a signature that is quick to make.
func (g *Guardian) shed(r *step.Request, limit error) acs.Value {
	if r.Algorithm == acs.SLHDSA128s {
		r.Algorithm = acs.MLDSA65
	}
	return g.sign(r, g.unrecorded(r, limit))
}

// serve returns the answer to an admitted request: a result, a hello or an *acs.Error.
func (g *Guardian) serve(ctx context.Context, r *step.Request) (answer any) {
	if refusal := g.checkTime(r); refusal != nil {
		g.recallAlgorithm(ctx, r)
		return refusal
	}
	if g.decider.Rejected.Has(r.Request) {
		return decide.Replayed()
	}
	revoked, err := g.config.Keys.Revoked(ctx, r.Key.ID)
	if err != nil {
		return g.unrecorded(r, cmp.Or(g.config.Store.Serving(ctx), err)) // A halt names its remedy.
	}
	if revoked {
		return unknownKey(r.Request)
	}

	err = session.Recover(func() (err error) {
		answer, err = g.decider.Decide(ctx, r)
		return err
	})
	if err != nil {
		return g.unrecorded(r, err)
	}
	return answer
}

func (g *Guardian) ping(req *acs.Request) any {
	result, err := req.Ping(g.config.Now())
	if err != nil {
		return decide.AsRefusal(err)
	}
	return result
}

// unrecorded returns the answer to a request for which no record is known to exist.
func (g *Guardian) unrecorded(r *step.Request, cause error) any {
	r.Failure = cause
	g.decider.Rejected.Add(r.Request)
	g.decider.LogFailure(r, cause)

	const again = "Send it again later under a new request_id."
	code, reasoning := "store_unavailable", "Guardian could not record this step in time, so it cannot go ahead. "+again
	limit, overloaded := errors.AsType[admission.Limit](cause)
	switch {
	case overloaded:
		if g.config.Overloaded != nil {
			g.config.Overloaded(string(limit))
		}
		code, reasoning = "overloaded", "Guardian is overloaded, so this step cannot go ahead. "+again
	case errors.Is(cause, store.ErrStateLost):
		code = "state_lost"
		reasoning = "Guardian's store has lost records, as after a restore, so no step can go ahead " +
			"until an operator has checked what was lost and run `guardian accept-loss`."
	case errors.Is(cause, store.ErrNewerSchema):
		code = "schema_newer"
		reasoning = "Guardian's store has a newer schema than this Guardian knows, so no step can go ahead " +
			"until an operator upgrades Guardian."
	case errors.Is(cause, session.ErrPanic):
		code, reasoning = decide.InternalError.Code, decide.InternalError.Reasoning
	}
	if r.Method == acs.MethodHello {
		return acs.Errorf(acs.CodeSessionRefused, "not_recorded", "%s", reasoning)
	}
	result := r.Result(acs.Deny)
	result.Reasoning, result.ReasonCodes = reasoning, []string{"not_recorded", code}
	if hook := acs.HookOf(r.Method); hook != "" && !hook.Admits(acs.Deny) {
		result.Decision, result.Reasoning = acs.Allow, ""
	}
	return result
}
