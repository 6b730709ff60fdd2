package guardian

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func isAgBOM(hook acs.Hook) bool { return hook == acs.AgBOMSnapshot || hook == acs.AgBOMChanged }

func (g *Guardian) agbomFormats() []string {
	if acs.AgBOMSnapshot.Under(g.config.Profiles) {
		return agbom.Formats
	}
	return nil
}

// unregistered returns the refusal of a component that an agent which labels
// all its data has left unlabelled.
func unregistered(step *acs.Step) *acs.Error {
	for pointer, component := range agbom.Components(step) {
		if component.Get("registration_provenance").IsZero() {
			return acs.Errorf(acs.CodeInvalidParams, "provenance_missing",
				"payload%s/registration_provenance is required, because the handshake declared a deterministic producer", pointer)
		}
	}
	return nil
}

// checkInventory shows rules the inventory as an AgBOM step would leave it.
func (j *judgement) checkInventory(context.Context) (*objection, error) {
	before := j.session.Inventory
	if !isAgBOM(j.step.Hook) {
		j.inventory = before.Facts()
		return nil, nil
	}
	// A state change cannot be erased, so it is masked whatever is retained.
	proposal, fault := agbom.Reader{Mask: masked, MaskAt: j.g.maskedAt, Digest: j.g.keyed}.Read(before, j.step, j.Timestamp)
	if fault != nil {
		j.find(fault.Code, "")
		return &objection{fault.Code, fault.Reasoning}, nil
	}
	if proposal.Stale {
		j.find("agbom_stale", "a component was not as the diff says it was before")
	}
	if _, document := agbom.Document(j.step); !document.IsZero() {
		if id := document.Get("agent", "agent_id").Text(); !j.session.Terms.admits(id) {
			j.find("agbom_agent_mismatch", id)
		}
	}
	j.inventory = proposal.After.Since(before)
	j.ifAllowed(func() { j.outcome.change.Inventory = proposal.Change })
	return nil, nil
}

// masked returns v with its secrets hidden.
func masked(v acs.Value) acs.Value {
	if !mayHoldSecret(v, secret.Mask) {
		return v
	}
	return mustMask(masker{detect: secret.Mask}, v)
}

// maskedAt returns v, which is at a pointer in a payload, under the operator's masks.
func (g *Guardian) maskedAt(pointer string, v acs.Value) acs.Value {
	m := masker{masks: g.config.Mask, path: strings.Split("payload"+pointer, "/")}
	for i := range m.path {
		if slices.ContainsFunc(m.masks, func(mask Mask) bool { return mask.covers(m.path[:i]) }) {
			m.masks = []Mask{{path: m.path}}
		}
	}
	return mustMask(m, v)
}

func mustMask(m masker, v acs.Value) acs.Value {
	hidden, err := acs.Parse(m.rewrite(v))
	if err != nil {
		panic("a value could not be masked") // and the step is denied
	}
	return hidden
}

// A Declaration is what a session has said about its agent.
type Declaration struct {
	Inventory agbom.Inventory
	Platform  string
}

// Declared reads a session's declaration from its records, and verifies them as
// it goes. It returns nil if there is no such session.
func Declared(ctx context.Context, from *store.Store, sessionID string) (*Declaration, error) {
	s := &state{Head: auditchain.Head{SessionID: sessionID}}
	for row, err := range from.Since(ctx, sessionID, 1) {
		if err == nil {
			_, err = s.Head.Check(row.Record)
		}
		if err == nil {
			err = s.fold(row.Record, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	if !s.exists() {
		return nil, nil
	}
	return &Declaration{s.Inventory, s.Terms.Platform}, nil
}
