package admin

import "github.com/guardian/guardian/internal/store"

func (a *api) pins(c call) (any, error) {
	state, err := stateIn(c, append([]store.PinState{store.Held}, store.PinStates...))
	if err != nil {
		return nil, err
	}
	return list(c, func(page store.Page) ([]store.Pin, error) { return a.Store.Pins(c.Context(), state, page) },
		func(p store.Pin) string { return p.ID })
}

// A PinApproval names the definition that an approver has read.
type PinApproval struct {
	Digest string `json:"digest"`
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
	return a.Guardian.ApprovePin(c.Context(), c.PathValue("id"), approval.Digest, c.Name, approval.Reason)
}
