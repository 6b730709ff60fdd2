// Package effect records what target systems report to have seen, and holds each
// report against the call that Guardian allowed.
package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/guardian/guardian/internal/decide/quota"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/session"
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
	case max(len(e.ID), len(e.RequestID)) > redact.ShortText || len(e.SessionID) > redact.LongText:
		return fmt.Errorf("effect_id and request_id may have %d bytes, and session_id %d",
			redact.ShortText, redact.LongText)
	case strings.ContainsFunc(e.ID+e.SessionID+e.RequestID, unicode.IsControl):
		return errors.New("an id may hold no control character")
	case !e.hasArguments():
		return nil
	case e.Arguments.Kind() != acs.Object:
		return errors.New("arguments must be an object, without the value wrappers of ACS")
	case !e.ArgumentsDigest.IsZero() && e.ArgumentsDigest != auditchain.Sum(e.Arguments.Bytes()):
		return errors.New("arguments_digest is not the SHA-256 of the arguments in canonical form; " +
			"send only one of the two")
	}
	return nil
}

func (e *Effect) hasArguments() bool { return !e.Arguments.IsZero() && e.Arguments.Kind() != acs.Null }

// ErrDiffers refuses a report that contradicts an earlier one.
var ErrDiffers = errors.New("this sink has reported other content under this effect_id; " +
	"give each effect an id of its own")

// A Recorder records effects.
type Recorder struct {
	env      *step.Env
	sessions *session.Manager
}

// NewRecorder returns a Recorder that commits through sessions.
func NewRecorder(env *step.Env, sessions *session.Manager) *Recorder { return &Recorder{env, sessions} }

// RecordEffect adds a valid effect to the stream of a sink, and returns its
// receipt and true. If the sink has reported it before, it returns the earlier receipt.
func (x *Recorder) RecordEffect(ctx context.Context, sink string, e Effect) (*auditchain.Receipt, bool, error) {
	reported, err := x.receiptOf(sink, e)
	if err != nil {
		return nil, false, err
	}
	var receipt *auditchain.Receipt
	add := func(turn *session.Turn) (_ *session.Record, err error) {
		receipt, err = x.env.Store.Find(ctx, reported.SessionID, reported.RequestID)
		if receipt != nil && receipt.Effect.Digest != reported.Effect.Digest {
			return nil, ErrDiffers
		}
		if receipt != nil || err != nil {
			return nil, err
		}
		record := &session.Record{Receipt: reported}
		receipt = &record.Receipt
		receipt.Seq, receipt.Time = turn.Head.Seq+1, x.env.Now()
		record.Writes, err = x.examine(ctx, receipt, e.IdempotencyKey)
		return record, err
	}
	stored, err := x.sessions.Update(ctx, reported.SessionID, add)
	if errors.Is(err, store.ErrReplay) { // Another replica has just recorded the same effect.
		stored, err = x.sessions.Update(ctx, reported.SessionID, add)
	}
	if err != nil {
		return nil, false, err
	}
	return receipt, stored != nil, nil
}

// receiptOf returns what may be kept of a report.
func (x *Recorder) receiptOf(sink string, e Effect) (auditchain.Receipt, error) {
	if e.hasArguments() {
		e.ArgumentsDigest = auditchain.Sum(e.Arguments.Bytes())
	}
	observed := e.ObservedAt.UTC() // It is not in the digest, since a sink may date each attempt anew.
	e.Arguments, e.RequestID, e.ObservedAt = acs.Value{}, strings.ToLower(e.RequestID), time.Time{}
	whole, err := acs.Marshal(e)
	targets := policy.Targets(e.Target)
	r := auditchain.Receipt{
		Kind:      auditchain.KindEffect,
		SessionID: "\x01effects/" + sink,
		// The store keeps request ids unique, but takes no account of their case.
		RequestID: x.env.Digest.Sum([]byte("effect " + e.ID)).String(),
		UserID:    redact.Short(e.Principal),
		Operation: redact.Short(e.Operation),
		Target:    redact.Long(strings.Join(targets, ",")),
		Effect: auditchain.Effect{
			Sink:       sink,
			ID:         redact.Short(e.ID),
			Digest:     x.env.Digest.Sum(whole.Bytes()),
			SessionID:  e.SessionID,
			RequestID:  redact.Short(e.RequestID),
			Targets:    x.env.Digest.Targets(targets...),
			ObservedAt: observed,
		},
	}
	if !e.ArgumentsDigest.IsZero() {
		r.ArgumentsDigest = x.env.Digest.Sum(e.ArgumentsDigest.Bytes())
	}
	if e.IdempotencyKey != "" {
		r.Effect.Key = x.env.Digest.IdempotencyKey(e.IdempotencyKey)
	}
	return r, err
}

// effectMarks are the claims by which an effect is known to repeat another.
const effectMarks = "effect"

// examine adds to an effect's receipt what can be known now, and returns what
// is to be written with it.
func (x *Recorder) examine(ctx context.Context, r *auditchain.Receipt, key string) (writes []store.Write, err error) {
	call, violations, err := evidence.Link(ctx, liveCalls{x.env, key}, r)
	if err != nil {
		return nil, err
	}
	r.CallID, r.Effect.CallSessionID = r.Effect.RequestID, r.Effect.SessionID
	if call == nil && r.CallID == "" && key != "" {
		violations = nil // Its key may be one that only the receipts know.
	} else if call != nil {
		r.CallID, r.Effect.CallSessionID = strings.ToLower(call.RequestID), call.SessionID
		r.AgentID, r.Tool = call.AgentID, call.Tool
		// A receipt of version 1 has its user in clear already, and no digest to compare.
		if p := r.UserID; p == call.KeyID || p == call.AgentID || p == call.UserID && call.UserDigest.IsZero() {
			r.Effect.Principal, r.UserID = p, ""
		}
		r.UserDigest = x.env.Digest.User(r.UserID)
		if strings.Contains(call.Target, secret.Hidden) {
			r.Target = secret.Hidden // The operator's masks do not reach a report.
		}
		marks := evidence.Marks(call, r)
		seen, err := x.env.Store.Claims(ctx, effectMarks, marks...)
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			writes = append(writes, store.Claim{Kind: effectMarks, Name: mark, Value: []byte("true")})
		}
		violations = append(violations, evidence.Compare(call, r, len(seen) > 0)...)
		if violations == nil {
			writes = append(writes, store.Settlement{
				SessionID: call.SessionID, RequestID: r.CallID, State: store.Confirmed, Final: true,
			})
		}
	}
	for _, v := range violations {
		detail := redact.Clip(v.Detail, redact.LongText)
		r.Findings = append(r.Findings, auditchain.Finding{Code: v.Name, Detail: detail})
	}
	link := store.EffectOf{SessionID: r.Effect.CallSessionID, RequestID: r.CallID, Stream: r.SessionID, Seq: r.Seq}
	return append(writes, link), nil
}

// liveCalls is the store as an [evidence.Index], for an effect with some key.
type liveCalls struct {
	*step.Env
	key string
}

func (l liveCalls) ByRequest(ctx context.Context, id string) ([]*auditchain.Receipt, error) {
	return l.Store.FindAnywhere(ctx, id, evidence.MaxCandidates)
}

// ByKey knows only the calls that hold a reservation.
func (l liveCalls) ByKey(ctx context.Context, _ auditchain.Hash, _ string) (calls []*auditchain.Receipt, _ error) {
	st := l.Store
	for _, rule := range l.InForce.Load().Rules() {
		if rule.Kind != policy.Idempotency {
			continue
		}
		held, err := st.Reservation(ctx, quota.Name(l.Digest, rule, l.key), l.Now())
		var call *auditchain.Receipt
		if held != nil {
			call, err = st.Find(ctx, held.SessionID, held.RequestID)
		}
		if err != nil {
			return nil, err
		}
		if call != nil {
			calls = append(calls, call)
		}
	}
	return calls, nil
}

func (l liveCalls) Parent(ctx context.Context, sessionID string) (string, error) {
	s, err := l.Store.Browser.Session(ctx, sessionID)
	return cmp.Or(s, new(store.Session)).ParentID, err
}
