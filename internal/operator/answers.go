package operator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// This file reads back from the log what approvers have answered.

// ExtensionIn returns what a record added to its session's Intent, or nil. A
// resource that has been erased is given as "#" and the start of its digest.
func ExtensionIn(row store.Row) *Extension {
	if row.Entry == nil || row.RequestID != "" {
		return nil
	}
	x := &Extension{Scope: "session"}
	for _, c := range row.Brief().Extension {
		x.Capabilities = append(x.Capabilities, policy.Capability(c))
	}
	if x.Capabilities != nil {
		return x
	}
	// The ACS entry has each resource as a digest, or in a record of version 1 as it is.
	entry, _ := acs.Parse(row.Entry)
	if entry.Get("intent_extension", "capabilities").Decode(&x.Capabilities) != nil {
		return nil
	}
	for i, c := range x.Capabilities {
		if c.Resource != "" && new(auditchain.Hash).UnmarshalText([]byte(c.Resource)) == nil {
			x.Capabilities[i].Resource = "#" + c.Resource[:12]
		}
	}
	return x
}

// ExtensionOf returns what the grant of an approval added to its session's Intent, or nil.
func (o *Service) ExtensionOf(ctx context.Context, a *store.Approval) (*Extension, error) {
	if a.Approver == "" {
		return nil, nil
	}
	for row, err := range o.env.Store.Browser.OperatorEntries(ctx, a.SessionID) {
		if err != nil {
			return nil, err
		}
		if row.Brief().ApprovalID == a.ID {
			return ExtensionIn(row), nil
		}
	}
	return nil, nil
}

// A PinAnswer is an approver's past answer about a pin.
type PinAnswer struct {
	Approver   string    `json:"approver"`
	AnsweredAt time.Time `json:"answered_at"`
	Digest     string    `json:"digest"`        // of the definition that was chosen
	Kept       bool      `json:"kept,omitzero"` // The old definition was chosen.
	Reason     string    `json:"reason,omitempty"`
}

// pinAnswerReach is how many of the operators' latest records PinAnswers reads.
const pinAnswerReach = 10_000

// PinAnswers returns the past answers about pins, by the pin's id and the latest first.
func (o *Service) PinAnswers(ctx context.Context) (map[string][]PinAnswer, error) {
	briefs, err := o.env.Store.Browser.Preceding(ctx, session.Operators, store.Newest, pinAnswerReach)
	answers := map[string][]PinAnswer{}
	for _, b := range briefs {
		if b.Method != PinApprovalMethod {
			continue
		}
		id, digest, _ := strings.Cut(b.ApprovalID, "@")
		answers[id] = append(answers[id], PinAnswer{
			Approver: b.Approver, AnsweredAt: b.Time, Digest: digest,
			Kept: slices.Contains(b.ReasonCodes, PinKept), Reason: b.Reasoning,
		})
	}
	return answers, err
}
