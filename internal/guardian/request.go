package guardian

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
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

// verify checks the signature of req. It returns the key that req names, if there is
// one, even when the signature is wrong.
func (g *Guardian) verify(req *acs.Request) (*keyring.Key, error) {
	key := g.config.Keys.Find(req.KeyID)
	if key == nil {
		return nil, unknownKey(req)
	}
	return key, key.Wire().Verify(req.Envelope, req.SessionID)
}

func unknownKey(req *acs.Request) *acs.Error {
	if req.Params.Get("signature").IsZero() {
		return acs.Errorf(acs.CodeSignatureInvalid, "signature_missing",
			"there is no signature; sign every request with a key from `guardian keys`")
	}
	return acs.Errorf(acs.CodeSignatureInvalid, "key_unknown",
		"the signature names no key in force here; compare its key_id with `guardian keys list`")
}

// checkDates refuses a key that is not yet, or no longer, in force.
func (g *Guardian) checkDates(key *keyring.Key) error {
	status := key.Status(g.config.Now())
	if status == keyring.Active {
		return nil
	}
	return acs.Errorf(acs.CodeSignatureInvalid, "key_"+status,
		"the key %q is %s; see its dates in `guardian keys list`", key.ID, status)
}

// checkTime returns the refusal of a request whose timestamp is too far off, or nil.
func (g *Guardian) checkTime(r *step.Request) *acs.Error {
	skew := g.config.Now().Sub(r.Time).Abs()
	if skew <= g.config.SkewWindow {
		return nil
	}
	refusal := acs.Errorf(acs.CodeTimestampOutOfWindow, "timestamp_out_of_window",
		"the timestamp is %v from Guardian's clock, and may be %v; correct the clock and send it anew",
		skew.Round(time.Millisecond), g.config.SkewWindow)
	refusal.Data.SkewWindowMS = g.config.SkewWindow.Milliseconds()
	return refusal
}

// refuseStranger answers a request that is not authentic. Guardian's own keys sign
// nothing for a stranger.
func (g *Guardian) refuseStranger(req *acs.Request, key *keyring.Key, cause error) acs.Value {
	if req.Method == acs.MethodPing {
		// An answer does not bind its method. A signed allow for a ping that
		// nobody authenticated would pass for the answer to a real call.
		return g.respond(req.ID, g.ping(req))
	}
	refusal := decide.AsRefusal(cause)
	g.logRefusedKey(req.KeyID, key != nil, refusal.Data.Reason)
	response := g.respond(req.ID, refusal)
	if key != nil && key.Algorithm == acs.HMACSHA256 {
		response, _ = key.Wire().Sign(response, req.SessionID) // HMAC cannot fail.
	}
	return response
}

// logRefusedKey names the key of a request that is not authentic. A key that has
// existed has a share of the log to itself, which no other refusals can use up.
func (g *Guardian) logRefusedKey(id string, exists bool, reason string) {
	if id == "" {
		return
	}
	log := g.refusalLog
	if g.config.Keys.KnownRevoked(id) {
		exists, reason = true, "key_revoked"
	}
	if exists {
		own, _ := g.keyLogs.LoadOrStore(id, observe.LimitLog(g.config.Log, 10*time.Second, 3))
		log = own.(*slog.Logger)
	}
	log.Warn("a key was refused", "key_id", redact.Short(id), "reason", reason)
}
