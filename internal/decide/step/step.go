// Package step holds what the checks of package decide work on: one step of an agent,
// the facts that they share about it, and what they add to its record.
package step

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// An Env is what every step of one Guardian is decided with.
type Env struct {
	Store    *store.Store
	Keys     *keyring.Ring
	Digest   *digest.Key
	Redactor *redact.Redactor
	Rejected admission.RejectedIDs
	Now      func() time.Time
	Observe  bool // Observe is true if the policy's verdicts are recorded and not enforced.
	Announce bool // Announce queues each new approval for a webhook.
	// InForce is the policy for the steps that start now.
	InForce atomic.Pointer[policy.Set]
	// Peek reads another session, which need not exist.
	Peek func(ctx context.Context, sessionID string) (*Peer, error)
}

// A Request is an envelope whose signature has been verified, on its way to an answer.
type Request struct {
	*acs.Request
	Key       *keyring.Key
	Transport string // Transport is http, https or stdio.
	Event     *observe.Event

	// The rest is filled in on the way.
	Kept    redact.Kept
	TakenIn bool  // TakenIn is true if a committed record notes the content that it brings.
	Orphan  bool  // Orphan is true if its session does not exist, or is another key's.
	Failure error // Failure is why it has no record, unless it was refused.
	// Algorithm is what the request asks to be answered with, and SessionAlgorithm is
	// what its session's terms demand, if anything.
	Algorithm, SessionAlgorithm string
}

// A Check is one of Guardian's own rules, which hold whatever the policy says.
// It returns an [*Objection] to deny the step. Any other error is the store's.
//
// A step may be decided more than once, so a check changes nothing but the step
// and the copy of the state that it is given.
type Check func(context.Context, *Step) error

// An Objection is the denial of a step by a [Check].
type Objection struct{ Code, Reasoning string }

// Deny returns an [*Objection]. The agent reads the reasoning, so it should name the remedy.
func Deny(code, reasoning string) error { return &Objection{code, reasoning} }

func (o *Objection) Error() string { return o.Code + ": " + o.Reasoning }

// A Step is one valid step while it is being decided.
type Step struct {
	*Env
	*Request
	*acs.Step

	Policy *policy.Set
	Terms  *handshake.Terms
	Head   auditchain.Head // Head is the session's last record.
	Facts

	// Receipt and Writes go into the step's record.
	Receipt auditchain.Receipt
	Writes  []store.Write
	// Locks are taken for Writes, once the policy has run.
	Locks []string
	// Preconditions run under those locks. They return [store.ErrStale] to have the step
	// decided again, if what a check read is no longer true.
	Preconditions []func(context.Context, *store.Tx) error

	afterDecision []func(allowed bool)
}

// Find adds a finding to the step's record. Rules can read its code.
func (s *Step) Find(code, detail string) {
	s.Receipt.Findings = append(s.Receipt.Findings, auditchain.Finding{Code: code, Detail: redact.Long(detail)})
}

// HasFinding reports whether the step has a finding with this code.
func (s *Step) HasFinding(code string) bool {
	return slices.ContainsFunc(s.Receipt.Findings, func(f auditchain.Finding) bool { return f.Code == code })
}

// Write has changes to the store committed with the step's record.
func (s *Step) Write(w ...store.Write) { s.Writes = append(s.Writes, w...) }

// AfterDecision calls do once it is known whether the step goes ahead.
func (s *Step) AfterDecision(do func(allowed bool)) { s.afterDecision = append(s.afterDecision, do) }

// IfAllowed calls do if the step goes ahead.
func (s *Step) IfAllowed(do func()) {
	s.AfterDecision(func(allowed bool) {
		if allowed {
			do()
		}
	})
}

// Decided runs what waits for the decision. Only the pipeline calls it.
func (s *Step) Decided(decision acs.Decision) {
	for _, do := range s.afterDecision {
		do(GoesAhead(decision))
	}
}

// GoesAhead reports whether an agent may take a step that got this decision.
func GoesAhead(d acs.Decision) bool { return d == acs.Allow || d == acs.Modify }

// Seq returns the number that the step's record will have.
func (s *Step) Seq() int64 { return s.Head.Seq + 1 }

// CallID returns the step's request id in lower case, which is how calls are cited.
func (s *Step) CallID() string { return strings.ToLower(s.RequestID) }

// Principal names the holder of the session's key, and stays the same when the key
// is rotated. What one principal claims is not another's to use.
func (s *Step) Principal() string {
	if n := len(s.Key.Succeeds); n > 0 {
		return s.Key.Succeeds[n-1]
	}
	return s.Key.ID
}

// Outcome reads a result. Only a call that was blocked is known not to have acted.
func (s *Step) Outcome() store.ReservationState {
	if s.Wrapped {
		if s.Payload.Get("error").IsZero() && s.Payload.Get("result", "isError").String() != "true" {
			return store.Confirmed
		}
		return store.Uncertain
	}
	switch s.Payload.Get("exit_status").Text() {
	case "success":
		return store.Confirmed
	case "blocked":
		return store.Released
	}
	return store.Uncertain
}

// IsEmpty reports whether v is absent or holds nothing.
func IsEmpty(v acs.Value) bool {
	return slices.Contains([]string{"", `""`, "null", "[]", "{}"}, v.String())
}

// Lift turns an ask into permission. What the modify rules demand still applies.
func Lift(v *policy.Verdict, reasoning string, codes ...string) {
	v.Decision, v.ReasonCodes, v.Reasoning = acs.Allow, codes, reasoning
	if !v.Edits.IsZero() {
		v.Decision = acs.Modify
	}
}

// Claims is a family of stored values of type T that span sessions, such as the
// registrations of skills. Name each with [digest.Key.Name], since its parts may be content.
type Claims[T any] struct {
	Kind      string
	Encrypted bool // Set Encrypted if a value may name a person or a target.
}

// Read returns those of the named claims that exist.
func (c Claims[T]) Read(ctx context.Context, s *Step, names ...string) (map[string]T, error) {
	stored, err := s.Store.Claims(ctx, c.Kind, names...)
	values := make(map[string]T, len(stored))
	for name, data := range stored {
		// Version 1 of the store encrypted none.
		if text, err := s.Digest.Decrypt(data); err == nil {
			data = text
		}
		var value T
		if err := json.Unmarshal(data, &value); err != nil {
			return nil, fmt.Errorf("a stored %s cannot be read: %w", c.Kind, err)
		}
		values[name] = value
	}
	return values, err
}

// Write has a claim written with the step's record.
func (c Claims[T]) Write(s *Step, name string, value T) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Its text came from valid JSON.
	}
	if c.Encrypted {
		data = s.Digest.Encrypt(data)
	}
	s.Write(store.Claim{Kind: c.Kind, Name: name, Value: data})
}
