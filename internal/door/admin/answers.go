package admin

import (
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report"
)

func (a *api) answer(approve bool) handler {
	return func(r *request) (any, error) {
		var answer operator.Answer
		if err := r.readBody(&answer); err != nil {
			return nil, err
		}
		answer.Approve = approve
		if _, err := a.Guardian.Answer(r.Context(), r.PathValue("id"), r.Name, answer); err != nil {
			return nil, err
		}
		return a.approval(r)
	}
}

// A PinApproval names the definition that an approver has read.
type PinApproval struct {
	Digest string `json:"digest"`
	Seen   string `json:"seen,omitempty"` // the digest of what was seen last when they read it
	Reason string `json:"reason,omitempty"`
}

func (a *api) approvePin(r *request) (any, error) {
	var body PinApproval
	if err := r.readBody(&body); err != nil {
		return nil, err
	}
	if body.Digest == "" {
		return nil, report.Invalid(`name the definition that you approve, as {"digest": "..."}`)
	}
	return a.Guardian.ApprovePin(r.Context(), r.PathValue("id"), body.Digest, body.Seen, r.Name, body.Reason)
}

// A Reconciliation is an operator's answer about a call whose outcome is not known.
type Reconciliation struct {
	Happened *bool  `json:"happened"`
	Reason   string `json:"reason,omitempty"`
}

func (a *api) reconcile(r *request) (any, error) {
	var body Reconciliation
	if err := r.readBody(&body); err != nil {
		return nil, err
	}
	if body.Happened == nil {
		return nil, report.Invalid(`say whether the call acted, as {"happened": true} or {"happened": false}`)
	}
	return a.Guardian.Reconcile(r.Context(), r.PathValue("id"), r.Name, *body.Happened, body.Reason)
}
