package admin

import (
	"cmp"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
)

// A Pin is a pin with what approvers have said of it, the latest first.
type Pin struct {
	store.Pin
	Answers []guardian.PinAnswer `json:"answers,omitempty"`
}

func (a *api) pins(c call) (any, error) {
	state, err := stateIn(c, append([]store.PinState{store.Held}, store.PinStates...))
	if err != nil {
		return nil, err
	}
	answers, err := a.Guardian.PinAnswers(c.Context())
	if err != nil {
		return nil, err
	}
	return list(c, func(page store.Page) (pins []Pin, err error) {
		if page.After != "" {
			last, err := a.Store.PinsByID(c.Context(), page.After)
			if len(last) == 0 {
				return nil, cmp.Or(err, store.ErrCursor)
			}
		}
		stored, err := a.Store.Pins(c.Context(), state, page)
		for _, p := range stored {
			pins = append(pins, Pin{p, answers[p.ID]})
		}
		return pins, err
	}, func(p Pin) string { return p.ID })
}

// A PinApproval names the definition that an approver has read.
type PinApproval struct {
	Digest string `json:"digest"`
	Seen   string `json:"seen,omitempty"` // the digest of what was seen last when they read it
	Reason string `json:"reason,omitempty"`
}

func (a *api) approvePin(c call) (any, error) {
	var approval PinApproval
	if err := c.read(&approval); err != nil {
		return nil, err
	}
	if approval.Digest == "" {
		return nil, badRequest(`name the definition that you approve, as {"digest": "..."}`)
	}
	return a.Guardian.ApprovePin(c.Context(), c.PathValue("id"), approval.Digest, approval.Seen, c.Name, approval.Reason)
}
