package operator

import (
	"context"
	"fmt"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Reconcile settles a call whose outcome is not known. If it did not happen, its
// idempotency keys are free again and its charges are taken back. The id is a
// reservation's ID, and is refused once another call has taken the key.
func (o *Service) Reconcile(
	ctx context.Context, id, operator string, happened bool, reason string,
) (*store.Reservation, error) {
	reason, err := cleanReason(reason)
	if err != nil {
		return nil, err
	}
	st := o.env.Store
	held, err := st.Reservation(ctx, store.ReservationName(id), o.env.Now())
	if err != nil {
		return nil, err
	}
	if held == nil {
		return nil, fmt.Errorf("%w: there is no reservation %q; see `guardian reservations list`", ErrNotFound, id)
	}
	if err := checkUnsettled(held, id); err != nil {
		return nil, err
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	_, err = o.sessions.Update(ctx, held.SessionID, func(turn *session.Turn) (*session.Record, error) {
		budgets, err := st.ChargedBy(ctx, held.SessionID, held.RequestID)
		if err != nil {
			return nil, err
		}
		tx, err := turn.Lock(ctx, append(budgets, held.Name)...)
		if err != nil {
			return nil, err
		}
		locked, err := tx.Reservation(ctx, held.Name, o.env.Now())
		if err != nil {
			return nil, err
		}
		if err := checkUnsettled(locked, id); err != nil {
			return nil, err
		}
		settlement := store.Settlement{
			SessionID: held.SessionID, RequestID: held.RequestID, State: store.Confirmed, Final: true,
		}
		record := new(session.Record)
		if !happened {
			settlement.State = store.Released
			for _, budget := range budgets {
				refund := store.Refund{Budget: budget, SessionID: held.SessionID, RequestID: held.RequestID}
				record.Writes = append(record.Writes, refund)
			}
		}
		record.Writes = append(record.Writes, settlement)
		held.State = settlement.State
		record.Receipt = auditchain.Receipt{
			Kind:            auditchain.KindReconciliation,
			AgentID:         redact.Long(decide.StateOf(turn.Session).Terms.AgentID),
			Approver:        operator,
			CallID:          held.RequestID,
			IdempotencyKeys: []string{held.Name},
			Reasoning:       reason,
			ReasonCodes:     []string{string(settlement.State)},
		}
		return record, nil
	})
	if err != nil {
		return nil, err
	}
	return held, nil // Reading it again could find the next call that takes the key.
}

// checkUnsettled returns [ErrSettled], with what became of the call that id names,
// unless that call holds r and its outcome is still open.
func checkUnsettled(r *store.Reservation, id string) error {
	var why string
	switch {
	case id == r.Name:
		why = "that id names a key and no call; take the id from `guardian reservations list`"
	case id != r.ID:
		why = "that call no longer holds its key; a newer call does, and was left as it is"
	case r.State == store.Confirmed:
		why = "that call has been confirmed already: it happened"
	case r.State == store.Released:
		why = "that call has been released already: it did not happen"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrSettled, why)
}
