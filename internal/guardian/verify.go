package guardian

import (
	"log/slog"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
)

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
