package guardian

import (
	"cmp"
	"context"
	"errors"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An outcome is what a request comes to, before it is recorded. Exactly one of
// refusal, hello and result is set.
type outcome struct {
	refusal *acs.Error
	hello   *acs.ServerHello
	result  *acs.Result

	receipt auditchain.Receipt // the part that only the decider knows
	change  change
	writes  []store.Write
	entry   []byte   // of an intent_extension
	locks   []string // that its writes need, unless the request holds a transaction
	takenIn bool     // it notes the content that the step brings
}

// decideAndRecord takes the session's turn, decides, and returns the answer
// once its record is committed.
//
// Another replica may add to the session at any time. The store then refuses
// the record, and the request is decided again on what this replica had missed.
func (g *Guardian) decideAndRecord(ctx context.Context, r *request) (answer any, err error) {
	r.kept = g.retain(r.Params)
	r.event.Request = g.observable(r.Request, cmp.Or(r.kept.shown, r.Params))
	s, err := g.sessions.acquire(ctx, r.SessionID)
	if err != nil {
		return nil, err
	}
	defer g.sessions.release(s)
	g.awaitLosses(ctx, s.state)
	if err := g.recordLosses(ctx, s); err != nil {
		return nil, err
	}

	for fresh := false; ; fresh = true {
		if s.exists() && !r.key.Continues(s.Terms.KeyID) {
			if fresh {
				r.orphan = true
				return acs.Errorf(acs.CodeSessionRefused, "session_owned", "the session belongs to another key; use that key, or a new session_id"), nil
			}
		} else if answer, err := g.attempt(ctx, s, r); !errors.Is(err, store.ErrStale) {
			return answer, err
		}
		if err := g.sessions.catchUp(ctx, s); err != nil {
			return nil, err
		}
	}
}

func (g *Guardian) attempt(ctx context.Context, s *session, r *request) (answer any, err error) {
	g.answerUnder(&s.Terms, r)
	defer r.unlock()
	o, err := g.decide(ctx, s.state, r)
	if err != nil {
		return nil, err
	}
	if !s.exists() && o.hello == nil {
		g.unstored.add(r)
		r.orphan = true
		return o.refusal, nil
	}
	record, err := g.record(s.state, r, o)
	if err != nil {
		return nil, err
	}
	if o.locks != nil && r.tx == nil {
		if r.tx, err = g.config.Store.Lock(ctx, o.locks...); err != nil {
			return nil, err
		}
	}
	switch err := g.commit(ctx, s, r, record, o); {
	case errors.Is(err, store.ErrReplay):
		return replayed(), nil
	case err != nil:
		return nil, err
	case o.refusal != nil:
		return o.refusal, nil
	case o.hello != nil:
		g.answerUnder(&s.Terms, r)
		return o.hello, nil
	}
	r.takenIn = o.takenIn
	o.result.ChainHash = record.ChainHash.String()
	o.result.PolicyData = o.result.PolicyData.With("receipt", acs.Value{}.With("hash", acs.Quote(record.Hash.String())))
	g.config.Log.Debug("decided", "session_id", r.SessionID, "seq", record.Seq, "method", r.Method, "decision", o.result.Decision)
	return o.result, nil
}

// decide works out the outcome of a request. It changes nothing.
func (g *Guardian) decide(ctx context.Context, s *state, r *request) (*outcome, error) {
	if r.Method == acs.MethodHello {
		return g.negotiate(s, r), nil
	}
	if refusal := s.Terms.check(r); refusal != nil {
		return &outcome{refusal: refusal}, nil
	}

	j := &judgement{g: g, request: r, session: s, policy: g.Policy()}
	var err error
	if j.step, err = r.Step(); err != nil {
		refusal := asRefusal(err)
		if refusal.Data.Reason != "mcp_malformed" {
			return &outcome{refusal: refusal}, nil
		}
		j.step = &acs.Step{Hook: acs.MCP}
		return j.object(objection{refusal.Data.Reason, "The wrapped MCP message is malformed: " + refusal.Data.Message + "."}), nil
	}
	if s.Terms.Labelled {
		if refusal := unlabelled(j.step); refusal != nil {
			return &outcome{refusal: refusal}, nil
		}
	}

	var o *outcome
	err = guard(func() (err error) {
		o, err = j.judge(ctx)
		return err
	})
	if errors.Is(err, errPanic) {
		g.logFailure(r, err)
		return (&judgement{g: g, request: r, session: s, step: j.step, policy: j.policy}).object(internalError), nil
	}
	return o, err
}

// check returns the refusal of a step that these terms do not cover.
func (t *terms) check(r *request) *acs.Error {
	var refusal *acs.Error
	switch {
	case t.KeyID == "":
		refusal = acs.Errorf(acs.CodeCapabilityNotNegotiated, "handshake_required", "this session has had no handshake; send %s first", acs.MethodHello)
	case !acs.Compatible(r.Version):
		return unsupportedVersion()
	case !t.offers(r.Method):
		refusal = acs.Errorf(acs.CodeCapabilityNotNegotiated, "method_not_negotiated",
			"the handshake did not settle this method; send a new %s that offers it (and, for a pinned MCP version, lists that in wrapped_protocols)", acs.MethodHello)
	case !acs.HookOf(r.Method).Under(t.Profiles):
		refusal = acs.Errorf(acs.CodeCapabilityNotNegotiated, "profile_not_negotiated",
			"this method needs a profile that the handshake did not settle: acs-inspect for a snapshot, acs-inspect-dynamic for a change")
	default:
		return nil
	}
	refusal.Data.Method = r.Method
	return refusal
}
