package guardian

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// strength orders the algorithms of answers. Under HMAC an agent could write
// its own, and under ECDSA a quantum computer could.
func strength(algorithm string) int {
	switch algorithm {
	case "", acs.HMACSHA256:
		return 0
	case acs.ECDSAP256:
		return 1
	}
	return 2
}

// atLeast returns algorithm, or ML-DSA-65 if that is needed to match floor. Only
// a key's settings can choose any other.
func atLeast(algorithm, floor string) string {
	if strength(algorithm) < strength(floor) {
		return acs.MLDSA65
	}
	return algorithm
}

// asks returns the algorithm that r would be answered with in a new session.
func (r *request) asks() string {
	algorithm, offer := r.key.AnswerAlgorithm(), r.Metadata.Get(acs.AnswerAlgorithmsMember)
	if r.Method == acs.MethodHello {
		offer = cmp.Or(r.Payload.Get(acs.AnswerAlgorithmsMember), offer)
	}
	offered := slices.Collect(offer.Strings())
	if slices.Contains(offered, acs.MLDSA65) {
		return atLeast(algorithm, acs.MLDSA65)
	}
	return algorithm
}

// maxRaised is how many sessions a replica remembers to have asked for more than
// their key gives. It outlives their state, which an outage takes away.
const maxRaised = 1 << 16

func (r *request) sessionKey() auditchain.Hash {
	return auditchain.Sum([]byte(r.key.ID + "\x00" + r.SessionID))
}

// answerUnder has r answered as its session's terms say.
func (g *Guardian) answerUnder(t *terms, r *request) {
	if strength(t.Answer) > strength(r.key.AnswerAlgorithm()) {
		r.answer = atLeast(r.answer, t.Answer)
		g.raised.Add(r.sessionKey(), struct{}{})
	}
}

// recall is answerUnder for a request that is refused before its session is read.
func (g *Guardian) recall(ctx context.Context, r *request) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s, err := g.sessions.acquire(ctx, r.SessionID); err == nil {
		if r.key.Continues(s.Terms.KeyID) {
			g.answerUnder(&s.Terms, r)
		}
		g.sessions.release(s)
	}
}

// sign returns the signed response to an authentic request.
func (g *Guardian) sign(r *request, answer any) acs.Value {
	key, response := r.key.Wire(), g.respond(r.ID, answer)
	if strength(r.answer) < strength(acs.MLDSA65) && g.raised.Contains(r.sessionKey()) {
		r.answer = acs.MLDSA65
	}
	var err error
	if r.answer != acs.HMACSHA256 {
		var own *keyring.Signing
		if own, err = g.config.Keys.Signing(g.config.Now()); err == nil {
			key, response = own.Wire(r.answer), r.Bind(response)
		}
	}
	if err == nil {
		response, err = key.Sign(response, r.SessionID)
	}
	if err != nil {
		g.logFailure(r, err)
		return g.respond(r.ID, acs.Errorf(acs.CodeSessionRefused, "signing_failed", "Guardian could not sign its answer; its log has the cause"))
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
