package guardian

import (
	"context"
	"fmt"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Reconcile settles a call whose outcome is not known. If it did not happen, its
// idempotency keys are free again and its charges are taken back.
func (g *Guardian) Reconcile(ctx context.Context, id, operator string, happened bool, reason string) (*store.Reservation, error) {
	st := g.config.Store
	held, err := st.Reservation(ctx, id, g.config.Now())
	if err != nil {
		return nil, err
	} else if held == nil {
		return nil, fmt.Errorf("%w: there is no reservation %q; see `guardian reservations list`", ErrNotFound, id)
	}
	err = g.amend(ctx, held.SessionID, func(_ *state, r *request) (*outcome, error) {
		budgets, err := st.ChargedBy(ctx, held.SessionID, held.RequestID)
		if err != nil {
			return nil, err
		}
		if r.tx, err = st.Lock(ctx, append(budgets, id)...); err != nil {
			return nil, err
		}
		if now, err := r.tx.Reservation(ctx, id, g.config.Now()); err != nil {
			return nil, err
		} else if now.RequestID != held.RequestID || now.State == store.Confirmed || now.State == store.Released {
			return nil, fmt.Errorf("%w: that call has been settled already", ErrSettled)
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
		o.receipt = auditchain.Receipt{
			Kind: auditchain.KindReconciliation, Approver: operator, CallID: held.RequestID, IdempotencyKeys: []string{id},
			Reasoning: clean(reason, longText), ReasonCodes: []string{string(settlement.State)},
		}
		return o, nil
	})
	if err != nil {
		return nil, err
	}
	return st.Reservation(ctx, id, g.config.Now())
}
