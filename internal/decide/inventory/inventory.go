// Package inventory follows what an agent says that it is made of: its AgBOM.
package inventory

import (
	"context"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/pkg/acs"
)

// A Tracker follows one step's effect on a session's inventory.
type Tracker struct {
	Before agbom.Inventory
	Change *agbom.Change // Change is set if an AgBOM step goes ahead.
}

// Check shows rules the inventory as an AgBOM step would leave it.
func (t *Tracker) Check(_ context.Context, s *step.Step) error {
	if !IsAgBOM(s.Hook) {
		s.Inventory = t.Before.Facts()
		return nil
	}
	// A change to the state cannot be erased, so it is masked whatever is retained.
	reader := agbom.Reader{Mask: redact.MaskSecrets, MaskAt: s.Redactor.MaskAt, Digest: s.Digest.Sum}
	proposal, fault := reader.Read(t.Before, s.Step, s.Timestamp)
	if fault != nil {
		return step.Deny(fault.Code, fault.Reasoning)
	}
	if proposal.Stale {
		s.Find("agbom_stale", "a component was not as the diff says it was before")
	}
	_, document := agbom.Document(s.Step)
	if id := document.Get("agent", "agent_id").Text(); !document.IsZero() && !s.Terms.Admits(id) {
		s.Find("agbom_agent_mismatch", id)
	}
	s.Inventory = proposal.After.Since(t.Before)
	s.IfAllowed(func() { t.Change = proposal.Change })
	return nil
}

// Unlabelled returns a pointer to the first label that an AgBOM step lacks, or "".
func Unlabelled(s *acs.Step) string {
	for pointer, component := range agbom.Components(s) {
		if component.Get("registration_provenance").IsZero() {
			return pointer + "/registration_provenance"
		}
	}
	return ""
}

// IsAgBOM reports whether steps at a hook declare an inventory.
func IsAgBOM(hook acs.Hook) bool { return hook == acs.AgBOMSnapshot || hook == acs.AgBOMChanged }
