package rehearsal

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Answer grants or refuses the approval that a request asked for, if it did.
func (s *Stage) Answer(ctx context.Context, sessionID, requestID string, answer operator.Answer) error {
	asked, err := s.store.Find(ctx, sessionID, requestID)
	if asked == nil || asked.ApprovalID == "" {
		return err
	}
	_, err = s.guardian.Answer(ctx, asked.ApprovalID, "approver", answer)
	if errors.Is(err, operator.ErrSettled) || errors.Is(err, operator.ErrInvalid) {
		return nil
	}
	return err
}

// Lift repeats `guardian allow` for the ask of a request, if there was one.
func (s *Stage) Lift(ctx context.Context, sessionID, requestID string, scope approval.Scope) error {
	asked, err := s.store.Find(ctx, sessionID, requestID)
	if asked == nil || asked.ApprovalID == "" {
		return err
	}
	err = s.guardian.Lift(ctx, asked.ApprovalID, "approver", scope)
	if errors.Is(err, operator.ErrSettled) || errors.Is(err, operator.ErrInvalid) {
		return nil
	}
	return err
}

// Reconcile settles the call of a request, if it still holds an idempotency key.
func (s *Stage) Reconcile(ctx context.Context, sessionID, requestID string, happened bool) error {
	call, err := s.store.Find(ctx, sessionID, requestID)
	if call == nil || len(call.IdempotencyKeys) == 0 {
		return err
	}
	held, err := s.store.Reservation(ctx, call.IdempotencyKeys[0], s.Now)
	if held == nil || held.SessionID != sessionID || held.RequestID != requestID {
		return err
	}
	_, err = s.guardian.Reconcile(ctx, held.ID, "operator", happened, "")
	if errors.Is(err, operator.ErrSettled) {
		return nil
	}
	return err
}

// ApprovePin repeats the approval of a pin, if that is what the receipt records.
// The stage has other ids and digests, so the pin is found by what it covers.
func (s *Stage) ApprovePin(ctx context.Context, was *auditchain.Receipt) error {
	if was.Method != operator.PinApprovalMethod {
		return nil
	}
	held, err := s.store.Browser.Pins(ctx, store.Held, store.Page{Limit: math.MaxInt32})
	i := slices.IndexFunc(held, func(p store.Pin) bool {
		return p.Holder == was.KeyID && p.Server == was.Target && string(p.Kind) == was.Operation && p.Tool == was.Tool
	})
	if i < 0 {
		return err
	}
	approved := held[i].Seen
	if slices.Contains(was.ReasonCodes, operator.PinKept) && held[i].State == store.Changed {
		approved = held[i].Pinned
	}
	_, err = s.guardian.ApprovePin(ctx, held[i].ID, approved.Digest, "", "approver", "")
	return err
}
