package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
)

func (a *api) approvals(c call) (any, error) {
	state, err := stateIn(c, store.ApprovalStates)
	if err != nil {
		return nil, err
	}
	return list(c, func(page store.Page) ([]store.Approval, error) {
		if page.After != "" {
			last, err := a.Store.ApprovalsByID(c.Context(), []string{page.After}, time.Now())
			if len(last) == 0 {
				return nil, cmp.Or(err, store.ErrCursor)
			}
		}
		session := c.URL.Query().Get("session_id")
		found, err := a.Store.Approvals(c.Context(), state, session, page, time.Now())
		// An id that was pasted with white space around it still finds its session.
		if trimmed := strings.TrimSpace(session); found == nil && err == nil && trimmed != session && trimmed != "" {
			return a.Store.Approvals(c.Context(), state, trimmed, page, time.Now())
		}
		return found, err
	}, func(a store.Approval) string { return a.ID })
}

// An Approval is one approval, with what its grant added to the session's Intent.
type Approval struct {
	store.Approval
	Extension *guardian.Extension `json:"intent_extension,omitzero"`
}

func (a *api) approval(c call) (any, error) {
	found, err := a.Store.Approval(c.Context(), c.PathValue("id"), time.Now())
	if err != nil {
		return nil, err
	} else if found == nil {
		return nil, problem{http.StatusNotFound, fmt.Sprintf("there is no approval %q; see `guardian approvals list`", c.PathValue("id"))}
	}
	extension, err := a.Guardian.ExtensionOf(c.Context(), found)
	return Approval{*found, extension}, err
}

func (a *api) answer(approve bool) func(call) (any, error) {
	return func(c call) (any, error) {
		var answer guardian.Answer
		if err := c.read(&answer); err != nil {
			return nil, err
		}
		answer.Approve = approve
		answered, err := a.Guardian.Answer(c.Context(), c.PathValue("id"), c.Name, answer)
		if err != nil {
			return nil, err
		}
		extension, err := a.Guardian.ExtensionOf(c.Context(), answered)
		return Approval{*answered, extension}, err
	}
}

type budget struct {
	store.Budget
	WindowSeconds float64 `json:"window_seconds,omitzero"`
}

func (a *api) budgets(c call) (any, error) {
	return list(c, func(page store.Page) (all []budget, err error) {
		stored, err := a.Store.Budgets(c.Context(), page, time.Now())
		for _, b := range stored {
			all = append(all, budget{b, b.Window.Seconds()})
		}
		return all, err
	}, func(b budget) string { return b.Name })
}

func (a *api) reservations(c call) (any, error) {
	state, err := stateIn(c, store.ReservationStates)
	if err != nil {
		return nil, err
	}
	return list(c, func(page store.Page) ([]store.Reservation, error) {
		return a.Store.Reservations(c.Context(), state, page, time.Now())
	}, func(r store.Reservation) string { return r.Name })
}

// A Reconciliation is an operator's word on a call whose outcome is not known.
type Reconciliation struct {
	Happened *bool  `json:"happened"`
	Reason   string `json:"reason,omitempty"`
}

func (a *api) reconcile(c call) (any, error) {
	var word Reconciliation
	if err := c.read(&word); err != nil {
		return nil, err
	}
	if word.Happened == nil {
		return nil, badRequest(`say whether the call acted, as {"happened": true} or {"happened": false}`)
	}
	return a.Guardian.Reconcile(c.Context(), c.PathValue("id"), c.Name, *word.Happened, word.Reason)
}
