package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/intent"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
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
func (o *Service) Answer(ctx context.Context, id, approver string, answer Answer) (_ *store.Approval, err error) {
	if answer.Reason, err = cleanReason(answer.Reason); err != nil {
		return nil, err
	}
	asked, err := o.env.Store.Approval(ctx, id, o.env.Now())
	switch {
	case err != nil:
		return nil, err
	case asked == nil:
		return nil, fmt.Errorf("%w: there is no approval %q; see `guardian approvals list`", ErrNotFound, id)
	case asked.State == store.Revoked || asked.State == store.Pending && o.env.Keys.Find(asked.KeyID) == nil:
		return nil, fmt.Errorf("%w: the key %q, which asked for the approval %s, has been revoked or removed",
			ErrSettled, asked.KeyID, id)
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	_, err = o.sessions.Update(ctx, asked.SessionID, func(turn *session.Turn) (*session.Record, error) {
		return o.answerRecord(decide.StateOf(turn.Session), asked, approver, answer)
	})
	if err != nil {
		return nil, err
	}
	_ = o.env.Store.CloseLapsed(ctx, o.env.Now()) // If this fails, it is done in the background.
	return o.env.Store.Approval(ctx, id, o.env.Now())
}

func (o *Service) answerRecord(
	state *decide.State, asked *store.Approval, approver string, answer Answer,
) (*session.Record, error) {
	now := o.env.Now().UTC().Truncate(time.Microsecond)
	a := state.Approvals.Find(func(a *approval.Approval) bool { return a.ID == asked.ID })
	if a == nil || a.State != store.Pending || !now.Before(a.ExpiresAt) {
		return nil, fmt.Errorf("%w: the approval %s is no longer pending; the agent can ask again",
			ErrSettled, asked.ID)
	}
	a.State, a.AnsweredAt, a.Approver, a.Reason = store.Denied, now, approver, answer.Reason
	record := &session.Record{Receipt: auditchain.Receipt{
		Kind:            auditchain.KindApproval,
		Time:            now,
		AgentID:         redact.Long(state.Terms.AgentID),
		Decision:        acs.Deny,
		Reasoning:       a.Reason,
		CallID:          asked.Receipt.RequestID,
		Tool:            asked.Receipt.Tool,
		Target:          redact.Long(asked.Receipt.Target),
		ArgumentsDigest: asked.Receipt.ArgumentsDigest,
	}}
	if answer.Approve {
		// The agent gets as long to use it as the approver had to give it.
		a.State, a.ExpiresAt = store.Approved, now.Add(a.ExpiresAt.Sub(a.AskedAt))
		record.Receipt.Decision = acs.Allow
	}
	record.Writes = []store.Write{a.Note(&record.Receipt)}

	change := decide.Change{Approval: a}
	traits, err := extendedTraits(state.Traits, answer)
	if err == nil && traits != nil {
		change.Context, change.Unseen = &decide.ContextChange{Traits: traits}, true
		err = o.addExtensionEntry(record, answer.Extension)
	}
	if err == nil {
		record.Parts.Change, err = state.Marshal(change)
	}
	return record, err
}

// extendedTraits returns a session's traits with the extension of an answer, or nil
// if the answer adds nothing to the session's Intent.
func extendedTraits(traits decide.Traits, answer Answer) (*decide.Traits, error) {
	var problem string
	x := answer.Extension
	switch {
	case x == nil:
		return nil, nil
	case !answer.Approve || len(x.Capabilities) == 0 || x.Scope != "session" && x.Scope != "this_request":
		problem = "an intent_extension goes with a grant, and needs capabilities and the scope session or this_request"
	case slices.Contains(x.Capabilities, policy.Capability{}):
		problem = `an empty capability would authorise every call; name a tool, or "*" if that is meant`
	case x.Scope == "this_request":
		return nil, nil
	case !traits.Intent.Intent.Declared || traits.Intent.Intent.ScopeMode == "strict":
		problem = "the session has no Intent that may grow; approve the one call without an extension"
	case !traits.Intent.Extend(x.Capabilities):
		problem = intent.TooLarge
	default:
		return &traits, nil
	}
	return nil, fmt.Errorf("%w: %s", ErrInvalid, problem)
}

// addExtensionEntry gives a record the ACS entry that section 9.1 demands of an extension.
func (o *Service) addExtensionEntry(record *session.Record, x *Extension) error {
	receipt := &record.Receipt
	// The entry cannot be erased, so it has only a digest of each resource.
	added := slices.Clone(x.Capabilities)
	for i, c := range added {
		receipt.Extension = append(receipt.Extension, auditchain.Capability(c))
		if c.Resource != "" {
			added[i].Resource = o.env.Digest.Targets(c.Resource)[0].String()
		}
	}
	entryID := uuid.NewString()
	entry, err := acs.Marshal(map[string]any{
		"entry_id":  entryID,
		"step_id":   receipt.CallID,
		"step_type": "intent_extension",
		"timestamp": receipt.Time.Format(time.RFC3339Nano),
		"approver":  acs.Approver{Type: "human", ID: receipt.Approver},
		"intent_extension": map[string]any{
			"capabilities": added,
			"scope":        x.Scope,
			"provenance": map[string]string{
				"provenance_id": entryID, "origin": "user_input", "source_id": receipt.Approver,
			},
		},
	})
	record.Parts.Entry, receipt.Method = entry.Bytes(), "intent_extension"
	return err
}
