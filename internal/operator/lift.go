package operator

import (
	"context"
	"fmt"
	"time"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/consent"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// liftReasons say in the record what each scope means.
var liftReasons = map[approval.Scope]string{
	approval.Once:    "It was allowed once.",
	approval.Session: "It was allowed for the session.",
	approval.Always:  "It was allowed always, by an exception for its project.",
}

// Lift is the yes of the machine's own user to an ask. Unlike [Service.Answer], it also takes an
// ask that has waited too long, and widens a yes that has been used. The caller writes the
// exception that goes with [approval.Always].
func (o *Service) Lift(ctx context.Context, id, user string, scope approval.Scope) error {
	ctx, cancel := detach(ctx)
	defer cancel()
	asked, err := o.env.Store.Approval(ctx, id, o.env.Now())
	if err != nil {
		return err
	}
	if asked == nil {
		return fmt.Errorf("%w: there is no ask %q; see `guardian explain`", ErrNotFound, id)
	}
	ask, err := o.env.Store.Browser.Record(ctx, asked.SessionID, asked.Seq)
	if err != nil {
		return err
	}
	_, err = o.sessions.Update(ctx, asked.SessionID, func(turn *session.Turn) (*session.Record, error) {
		// It is read again, because the agent may have used it meanwhile.
		current, err := o.env.Store.Approval(ctx, id, o.env.Now())
		if err != nil {
			return nil, err
		}
		return o.liftRecord(decide.StateOf(turn.Session), current, ask, user, scope)
	})
	if err == nil {
		_ = o.env.Store.CloseLapsed(ctx, o.env.Now()) // If this fails, a server does it.
	}
	return err
}

// CheckLift returns why an ask cannot be lifted with a scope, or nil.
func CheckLift(asked *store.Approval, scope approval.Scope) error {
	hasRun := asked.State == store.Used || asked.State == store.ApprovedLocally || asked.State == store.RanUnapproved
	switch {
	case asked.State == store.Denied:
		return fmt.Errorf("%w: %s has refused this call, which makes it a denial", ErrSettled, asked.Approver)
	case asked.State == store.Revoked:
		return fmt.Errorf("%w: the key %q, which asked, has been revoked", ErrSettled, asked.KeyID)
	case asked.State == store.Expired && timeoutOf(asked) != approval.DefaultTimeout:
		return fmt.Errorf("%w: the timeout of the rule that asked has passed; have the agent ask again", ErrSettled)
	case hasRun && scope == approval.Once:
		return fmt.Errorf("%w: the call has already been let through; "+
			"to stop being asked about it, give --session or --always", ErrSettled)
	}
	return nil
}

// timeoutOf returns how long an ask was to wait at first.
func timeoutOf(asked *store.Approval) time.Duration {
	return asked.Receipt.ApprovalExpires.Sub(asked.AskedAt)
}

func (o *Service) liftRecord(
	state *decide.State, asked *store.Approval, ask *store.Row, user string, scope approval.Scope,
) (record *session.Record, err error) {
	if err := CheckLift(asked, scope); err != nil {
		return nil, err
	}
	now := o.env.Now().UTC().Truncate(time.Microsecond)
	record = &session.Record{Receipt: auditchain.Receipt{
		Kind:            auditchain.KindApproval,
		Time:            now,
		AgentID:         redact.Long(state.Terms.AgentID),
		Decision:        acs.Allow,
		Reasoning:       liftReasons[scope],
		ReasonCodes:     []string{scope.Code()},
		ApprovalID:      asked.ID,
		Approver:        user,
		CallID:          asked.Receipt.RequestID,
		Tool:            asked.Receipt.Tool,
		Target:          ask.Brief().Target,
		ArgumentsDigest: asked.Receipt.ArgumentsDigest,
	}}

	var change decide.Change
	if a := state.Approvals.Find(func(a *approval.Approval) bool { return a.ID == asked.ID }); a != nil {
		a.State, a.AnsweredAt, a.ExpiresAt = store.Approved, now, now.Add(timeoutOf(asked))
		a.Approver, a.Reason, a.Scope = user, liftReasons[scope], scope
		if scope != approval.Session {
			a.Covers = nil // Once means once, and an exception ends when it is deleted.
		}
		change.Approval, record.Writes = a, []store.Write{a.Note(&record.Receipt)}
	} else if scope == approval.Once {
		return nil, fmt.Errorf("%w: the ask %s is closed; have the agent ask again", ErrSettled, asked.ID)
	}
	if scope == approval.Session {
		if change.Consent, err = sessionConsent(state, ask); err != nil {
			return nil, err
		}
	}
	record.Parts.Change, err = state.Marshal(change)
	return record, err
}

// sessionConsent returns the consent to the like of the call in the record of an ask.
func sessionConsent(state *decide.State, ask *store.Row) (*consent.Grant, error) {
	a, err := state.ApprovalIn(ask.Record)
	switch {
	case err != nil:
		return nil, err
	case a == nil || a.Like.IsZero():
		return nil, fmt.Errorf("%w: an earlier version recorded this ask; give --once", ErrInvalid)
	case !state.Consents.HasRoom(len(a.Covers) + 1):
		return nil, fmt.Errorf("%w: the session remembers no more approvals; give --once or --always", ErrInvalid)
	}
	return &consent.Grant{ApprovalID: a.ID, Digest: a.Like}, nil
}
