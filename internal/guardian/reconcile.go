package guardian

import (
	"context"
	"fmt"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Reconcile settles a call whose outcome is not known. If it did not happen, its
// idempotency keys are free again and its charges are taken back. The id is a
// reservation's ID, and is refused once another call has taken the key.
func (g *Guardian) Reconcile(ctx context.Context, id, operator string, happened bool, reason string) (*store.Reservation, error) {
	reason, err := operatorReason(reason)
	if err != nil {
		return nil, err
	}
	st := g.config.Store
	held, err := st.Reservation(ctx, store.ReservationName(id), g.config.Now())
	if err != nil {
		return nil, err
	} else if held == nil {
		return nil, fmt.Errorf("%w: there is no reservation %q; see `guardian reservations list`", ErrNotFound, id)
	}
	if err := checkUnsettled(held, id); err != nil {
		return nil, err
	}
	err = g.amend(ctx, held.SessionID, func(_ *state, r *request) (*outcome, error) {
		budgets, err := st.ChargedBy(ctx, held.SessionID, held.RequestID)
		if err != nil {
			return nil, err
		}
		r.tx, err = st.Lock(ctx, append(budgets, held.Name)...)
		if err != nil {
			return nil, err
		}
		locked, err := r.tx.Reservation(ctx, held.Name, g.config.Now())
		if err != nil {
			return nil, err
		}
		if err := checkUnsettled(locked, id); err != nil {
			return nil, err
		}
		settlement := store.Settlement{SessionID: held.SessionID, RequestID: held.RequestID, State: store.Confirmed, Final: true}
		o := new(outcome)
		if !happened {
			settlement.State = store.Released
			for _, budget := range budgets {
				o.writes = append(o.writes, store.Refund{Budget: budget, SessionID: held.SessionID, RequestID: held.RequestID})
			}
		}
		o.writes = append(o.writes, settlement)
		held.State = settlement.State
		o.receipt = auditchain.Receipt{
			Kind: auditchain.KindReconciliation, Approver: operator, CallID: held.RequestID, IdempotencyKeys: []string{held.Name},
			Reasoning: reason, ReasonCodes: []string{string(settlement.State)},
		}
		return o, nil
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
