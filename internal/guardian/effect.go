package guardian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// An Effect is a sink's report of what a target system saw.
type Effect struct {
	ID              string          `json:"effect_id"`
	SessionID       string          `json:"session_id,omitempty"`
	RequestID       string          `json:"request_id,omitempty"`
	Operation       string          `json:"operation"`
	Target          string          `json:"target,omitempty"`
	Arguments       acs.Value       `json:"arguments,omitzero"`
	ArgumentsDigest auditchain.Hash `json:"arguments_digest,omitzero"` // SHA-256 of their canonical form
	IdempotencyKey  string          `json:"idempotency_key,omitempty"`
	Principal       string          `json:"principal,omitempty"`
	ObservedAt      time.Time       `json:"observed_at,omitzero"`
}

// Validate says what is wrong with e, if anything.
func (e *Effect) Validate() error {
	switch {
	case e.ID == "" || e.Operation == "":
		return errors.New("effect_id and operation are required")
	case max(len(e.ID), len(e.RequestID)) > shortText || len(e.SessionID) > longText:
		return fmt.Errorf("effect_id and request_id may have %d bytes, and session_id %d", shortText, longText)
	case strings.ContainsFunc(e.ID+e.SessionID+e.RequestID, unicode.IsControl):
		return errors.New("an id may hold no control character")
	case !e.hasArguments():
		return nil
	case e.Arguments.Kind() != acs.Object:
		return errors.New("arguments must be an object, without the value wrappers of ACS")
	case !e.ArgumentsDigest.IsZero() && e.ArgumentsDigest != auditchain.Sum(e.Arguments.Bytes()):
		return errors.New("arguments_digest is not the SHA-256 of the arguments in canonical form; send only one of the two")
	}
	return nil
}

func (e *Effect) hasArguments() bool { return !e.Arguments.IsZero() && e.Arguments.Kind() != acs.Null }

// ErrEffectDiffers refuses a report that contradicts an earlier one.
var ErrEffectDiffers = errors.New("this sink has reported other content under this effect_id; give each effect an id of its own")

// RecordEffect adds a valid effect to the stream of a sink, and returns its
// receipt. If the sink has reported it before, that is the earlier receipt.
func (g *Guardian) RecordEffect(ctx context.Context, sink string, e Effect) (_ *auditchain.Receipt, isNew bool, err error) {
	reported, err := g.effectReceipt(sink, e)
	if err != nil {
		return nil, false, err
	}
	// The store decides races. Taking turns only saves this replica from losing them.
	stream := g.sessions.join(reported.SessionID)
	select {
	case stream.turn <- struct{}{}:
		defer g.sessions.release(stream)
	case <-ctx.Done():
		g.sessions.leave(stream)
		return nil, false, ctx.Err()
	}

	for st := g.config.Store; ; {
		// The head comes first: if it still holds at the commit, so does all that is read after it.
		head, err := st.HeadBefore(ctx, reported.SessionID, math.MaxInt64)
		if err != nil {
			return nil, false, err
		}
		switch earlier, err := st.Find(ctx, reported.SessionID, reported.RequestID); {
		case err != nil:
			return nil, false, err
		case earlier != nil && earlier.Effect.Digest != reported.Effect.Digest:
			return nil, false, ErrEffectDiffers
		case earlier != nil:
			return earlier, false, nil
		}
		r := reported
		r.Seq, r.Time = head.Seq+1, g.config.Now()
		writes, err := g.examine(ctx, &r, e.IdempotencyKey)
		if err != nil {
			return nil, false, err
		}
		record, err := g.newRecord(head, r, auditchain.Parts{})
		if err == nil {
			err = st.Append(ctx, record, writes...)
		}
		if err == nil {
			g.show(&Event{Start: time.Now(), Receipt: &r}, acs.Value{})
			return &r, true, nil
		} else if !errors.Is(err, store.ErrStale) && !errors.Is(err, store.ErrReplay) {
			return nil, false, err
		}
	}
}

// effectReceipt returns what may be kept of a report.
func (g *Guardian) effectReceipt(sink string, e Effect) (auditchain.Receipt, error) {
	if e.hasArguments() {
		e.ArgumentsDigest = auditchain.Sum(e.Arguments.Bytes())
	}
	observed := e.ObservedAt.UTC() // not in the digest: a sink may date each attempt anew
	e.Arguments, e.RequestID, e.ObservedAt = acs.Value{}, strings.ToLower(e.RequestID), time.Time{}
	whole, err := acs.Marshal(e)
	targets := policy.Targets(e.Target)
	r := auditchain.Receipt{
		Kind: auditchain.KindEffect, SessionID: "\x01effects/" + sink,
		// The store keeps request ids unique, but takes no account of their case.
		RequestID: g.keyed([]byte("effect " + e.ID)).String(),
		UserID:    clean(e.Principal, shortText),
		Operation: clean(e.Operation, shortText), Target: clean(strings.Join(targets, ","), longText),
		Effect: auditchain.Effect{
			Sink: sink, ID: clean(e.ID, shortText), Digest: g.keyed(whole.Bytes()), SessionID: e.SessionID, RequestID: clean(e.RequestID, shortText),
			Targets: g.targetDigests(targets), ObservedAt: observed,
		},
	}
	if !e.ArgumentsDigest.IsZero() {
		r.ArgumentsDigest = g.keyed(e.ArgumentsDigest.Bytes())
	}
	if e.IdempotencyKey != "" {
		r.Effect.Key = g.keyDigest(e.IdempotencyKey)
	}
	return r, err
}

// effectMarks are the claims by which an effect is known to repeat another.
const effectMarks = "effect"

// examine adds to an effect's receipt what can be known now, and returns what
// is to be written with it.
func (g *Guardian) examine(ctx context.Context, r *auditchain.Receipt, key string) (writes []store.Write, err error) {
	call, violations, err := evidence.Link(ctx, liveCalls{g, key}, r)
	if err != nil {
		return nil, err
	}
	r.CallID, r.Effect.CallSessionID = r.Effect.RequestID, r.Effect.SessionID
	if call == nil && r.CallID == "" && key != "" {
		violations = nil // its key may be one that only the receipts know
	} else if call != nil {
		r.CallID, r.Effect.CallSessionID, r.AgentID, r.Tool = strings.ToLower(call.RequestID), call.SessionID, call.AgentID, call.Tool
		// A receipt of version 1 has its user in clear already, and no digest to compare.
		if p := r.UserID; p == call.KeyID || p == call.AgentID || p == call.UserID && call.UserDigest.IsZero() {
			r.Effect.Principal, r.UserID = p, ""
		}
		r.UserDigest = g.userDigest(r.UserID)
		if strings.Contains(call.Target, secret.Hidden) {
			r.Target = secret.Hidden // the operator's masks do not reach a report
		}
		marks := evidence.Marks(call, r)
		seen, err := g.config.Store.Claims(ctx, effectMarks, marks...)
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			writes = append(writes, store.Claim{Kind: effectMarks, Name: mark, Value: []byte("true")})
		}
		if violations = append(violations, evidence.Compare(call, r, len(seen) > 0)...); violations == nil {
			writes = append(writes, store.Settlement{SessionID: call.SessionID, RequestID: r.CallID, State: store.Confirmed, Final: true})
		}
	}
	for _, v := range violations {
		r.Findings = append(r.Findings, auditchain.Finding{Code: v.Name, Detail: clip(v.Detail, longText)})
	}
	return append(writes, store.EffectOf{SessionID: r.Effect.CallSessionID, RequestID: r.CallID, Stream: r.SessionID, Seq: r.Seq}), nil
}

// liveCalls is the store as an [evidence.Index], for an effect with some key.
type liveCalls struct {
	g   *Guardian
	key string
}

func (l liveCalls) ByRequest(ctx context.Context, id string) ([]*auditchain.Receipt, error) {
	return l.g.config.Store.FindAnywhere(ctx, id, evidence.MaxCandidates)
}

// ByKey knows only the calls that hold a reservation.
func (l liveCalls) ByKey(ctx context.Context, _ auditchain.Hash, _ string) (calls []*auditchain.Receipt, _ error) {
	st := l.g.config.Store
	for _, rule := range l.g.Policy().Rules() {
		if rule.Kind != policy.Idempotency {
			continue
		}
		held, err := st.Reservation(ctx, (&judgement{g: l.g}).claimName(rule.Counter(), l.key)[:32], l.g.config.Now())
		var call *auditchain.Receipt
		if held != nil {
			call, err = st.Find(ctx, held.SessionID, held.RequestID)
		}
		if err != nil {
			return nil, err
		} else if call != nil {
			calls = append(calls, call)
		}
	}
	return calls, nil
}

func (l liveCalls) Parent(ctx context.Context, session string) (string, error) {
	s, err := l.g.config.Store.Session(ctx, session)
	return cmp.Or(s, new(store.Session)).ParentID, err
}
