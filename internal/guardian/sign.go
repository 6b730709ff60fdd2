package guardian

import (
	"context"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// sign returns the signed response to an authentic request.
func (g *Guardian) sign(r *step.Request, answer any) acs.Value {
	key, response := r.Key.Wire(), g.respond(r.ID, answer)
	var err error
	if algorithm := g.algorithmFor(r); algorithm != acs.HMACSHA256 {
		var own *keyring.Signing
		own, err = g.config.Keys.Signing(g.config.Now())
		if err == nil {
			key, response = own.Wire(algorithm), r.Bind(response)
		}
	}
	if err == nil {
		response, err = key.Sign(response, r.SessionID)
	}
	if err != nil {
		g.decider.LogFailure(r, err)
		return g.respond(r.ID, acs.Errorf(acs.CodeSessionRefused, "signing_failed",
			"Guardian could not sign its answer; its log has the cause"))
	}
	return response
}

// algorithmFor returns the algorithm of the answer to r. A session that has asked for
// stronger signatures than its key gives never gets weaker ones.
func (g *Guardian) algorithmFor(r *step.Request) string {
	name := auditchain.Sum([]byte(r.Key.ID + "\x00" + r.SessionID))
	algorithm := r.Algorithm
	if handshake.Strength(r.SessionAlgorithm) > handshake.Strength(r.Key.AnswerAlgorithm()) {
		g.strongSigning.Add(name, struct{}{})
	}
	if g.strongSigning.Contains(name) {
		algorithm = handshake.AtLeast(algorithm, acs.MLDSA65)
	}
	return algorithm
}

// recallAlgorithm reads what its session demands of the answer to a request that is
// refused before it is decided.
func (g *Guardian) recallAlgorithm(ctx context.Context, r *step.Request) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	turn, err := g.decider.Sessions.Take(ctx, r.SessionID)
	if err != nil {
		return // What this replica remembers must do.
	}
	defer turn.End()
	if terms := decide.StateOf(turn.Session).Terms; r.Key.Continues(terms.KeyID) {
		r.SessionAlgorithm = terms.Answer
	}
}

// respond returns the unsigned response that carries an answer.
func (g *Guardian) respond(id acs.Value, answer any) acs.Value {
	if refusal, ok := answer.(*acs.Error); ok {
		g.refusalLog.Warn("refused",
			"code", refusal.Code, "reason", refusal.Data.Reason, "message", redact.Long(refusal.Data.Message))
	}
	response, err := acs.Respond(id, answer)
	if err != nil {
		// Clients block on this code. Some take -32603 for permission.
		return g.respond(id, acs.Errorf(acs.CodeSessionRefused, "internal_error",
			"Guardian could not encode its answer"))
	}
	return response
}

// PublicKeys returns the keys that verify this Guardian's answers and checkpoints.
func (g *Guardian) PublicKeys() (*acs.KeySet, error) {
	own, err := g.config.Keys.Identity()
	if err != nil {
		return nil, err
	}
	return own.KeySet(), nil
}
