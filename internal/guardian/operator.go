package guardian

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// What an operator does is a record in the session that it concerns. The caller
// has verified who that is.

// The ways in which an operator's action is refused. Other errors are the store's.
var (
	ErrNotFound = errors.New("not found")
	ErrSettled  = errors.New("too late")
	ErrInvalid  = errors.New("not possible")
)

// An Answer is an approver's word on an ask.
type Answer struct {
	Approve   bool       `json:"-"`
	Reason    string     `json:"reason,omitempty"`
	Extension *Extension `json:"intent_extension,omitzero"`
}

// An Extension adds to a session's Intent (section 9.1).
type Extension struct {
	Capabilities []policy.Capability `json:"capabilities"`
	Scope        string              `json:"scope"` // "session", or "this_request", which any grant covers
}

// Answer grants or refuses a pending approval, and returns it as it then stands.
func (g *Guardian) Answer(ctx context.Context, id, approver string, answer Answer) (*store.Approval, error) {
	reason, err := operatorReason(answer.Reason)
	if err != nil {
		return nil, err
	}
	asked, err := g.config.Store.Approval(ctx, id, g.config.Now())
	if err != nil {
		return nil, err
	} else if asked == nil {
		return nil, fmt.Errorf("%w: there is no approval %q; see `guardian approvals list`", ErrNotFound, id)
	}
	if asked.State == store.Revoked || asked.State == store.Pending && g.config.Keys.Find(asked.KeyID) == nil {
		return nil, fmt.Errorf("%w: the key %q, which asked for the approval %s, has been revoked or removed", ErrSettled, asked.KeyID, id)
	}
	err = g.amend(ctx, asked.SessionID, func(s *state, _ *request) (*outcome, error) {
		now := g.config.Now().UTC().Truncate(time.Microsecond)
		a := s.Approvals.find(func(a *approval) bool { return a.ID == id })
		if a == nil || a.State != store.Pending || !now.Before(a.ExpiresAt) {
			return nil, fmt.Errorf("%w: the approval %s is no longer pending; the agent can ask again", ErrSettled, id)
		}
		a.State, a.AnsweredAt, a.Approver, a.Reason = store.Denied, now, approver, reason
		o := &outcome{receipt: auditchain.Receipt{
			Kind: auditchain.KindApproval, Decision: acs.Deny, Reasoning: a.Reason, CallID: asked.Receipt.RequestID,
			Tool: asked.Receipt.Tool, Target: clean(asked.Receipt.Target, longText), ArgumentsDigest: asked.Receipt.ArgumentsDigest,
		}}
		if answer.Approve {
			// The agent gets as long to use it as the approver had to give it.
			a.State, a.ExpiresAt, o.receipt.Decision = store.Approved, now.Add(a.ExpiresAt.Sub(a.AskedAt)), acs.Allow
		}
		o.save(a)
		return o, g.extend(o, s, answer, now)
	})
	if err != nil {
		return nil, err
	}
	_ = g.config.Store.CloseLapsed(ctx, g.config.Now()) // else [Guardian.Run] does it
	return g.config.Store.Approval(ctx, id, g.config.Now())
}

// extend adds an answer's extension, if it has one, with the ACS entry that section 9.1 demands.
func (g *Guardian) extend(o *outcome, s *state, answer Answer, now time.Time) error {
	x := answer.Extension
	switch {
	case x == nil:
		return nil
	case !answer.Approve || len(x.Capabilities) == 0 || x.Scope != "session" && x.Scope != "this_request":
		return fmt.Errorf("%w: an intent_extension goes with a grant, and needs capabilities and the scope session or this_request", ErrInvalid)
	case slices.Contains(x.Capabilities, policy.Capability{}):
		return fmt.Errorf(`%w: an empty capability would authorise every call; name a tool, or "*" if that is meant`, ErrInvalid)
	case x.Scope == "this_request":
		return nil
	case !s.Intent.Declared || s.Intent.ScopeMode == "strict":
		return fmt.Errorf("%w: the session has no Intent that may grow; approve the one call without an extension", ErrInvalid)
	}
	t := s.traits
	t.Intent.Parsed = slices.Concat(t.Intent.Parsed, x.Capabilities)
	if parsed, err := acs.Marshal(t.Intent.Parsed); err != nil || len(parsed.String()) > maxIntent || len(t.Intent.Parsed) > maxIntentEntries {
		return fmt.Errorf("%w: %s", ErrInvalid, intentTooLarge.reasoning)
	}
	o.change.Standing, o.change.Unseen = &standingChange{Traits: &t}, true

	// The entry cannot be erased, so it has only a digest of each resource.
	added := slices.Clone(x.Capabilities)
	for i, c := range added {
		o.receipt.Extension = append(o.receipt.Extension, auditchain.Capability(c))
		if c.Resource != "" {
			added[i].Resource = g.targetDigests([]string{c.Resource})[0].String()
		}
	}
	entryID := uuid.NewString()
	entry, err := acs.Marshal(map[string]any{
		"entry_id": entryID, "step_id": o.receipt.CallID, "step_type": "intent_extension", "timestamp": now.Format(time.RFC3339Nano),
		"approver": acs.Approver{Type: "human", ID: o.receipt.Approver},
		"intent_extension": map[string]any{
			"capabilities": added, "scope": x.Scope,
			"provenance": map[string]string{"provenance_id": entryID, "origin": "user_input", "source_id": o.receipt.Approver},
		},
	})
	o.entry, o.receipt.Method = entry.Bytes(), "intent_extension"
	return err
}

// amend adds a record that no agent asked for to a session. Decide sees the
// session as it is in the store, and may lock through its request.
func (g *Guardian) amend(ctx context.Context, sessionID string, decide func(*state, *request) (*outcome, error)) error {
	// A caller that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Deadline)
	defer cancel()
	s, err := g.sessions.acquire(ctx, sessionID)
	if err != nil {
		return err
	}
	defer g.sessions.release(s)
	return g.amendHeld(ctx, s, decide)
}

// amendHeld is [Guardian.amend] for a caller that has the session's turn.
func (g *Guardian) amendHeld(ctx context.Context, s *session, decide func(*state, *request) (*outcome, error)) (err error) {
	attempt := func() error {
		r := new(request)
		defer r.unlock()
		o, err := decide(s.state, r)
		if err != nil {
			return err
		}
		o.receipt.Time, o.receipt.AgentID = g.config.Now(), clean(s.Terms.AgentID, longText)
		change, err := g.vault.marshalChange(s.state, o.change)
		if err != nil {
			return err
		}
		record, err := g.newRecord(s.Head, o.receipt, auditchain.Parts{Entry: o.entry, Change: change})
		if err != nil {
			return err
		}
		return g.sessions.append(ctx, s, record, o, r.tx)
	}
	for err = store.ErrStale; errors.Is(err, store.ErrStale); {
		if err = g.sessions.catchUp(ctx, s); err == nil {
			err = attempt()
		}
	}
	return err
}
