// Package intent keeps a session's Intent: what its user has said that it may do (section 8.4).
package intent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// The bounds on intent.parsed. Narrowing compares each entry with each.
const (
	maxBytes   = 64 << 10
	maxEntries = 256
)

// TooLarge tells the bounds on an Intent.
var TooLarge = fmt.Sprintf("An Intent may have %d entries in %d KiB. Use fewer, wider ones.", maxEntries, maxBytes>>10)

// modes runs from the loosest to the strictest.
var modes = []string{"", "permissive", "moderate", "strict"}

// State is a session's Intent.
type State struct {
	Intent policy.Intent `json:"intent,omitzero"`
	// Inherited is true while the Intent is a parent's. It may then be narrowed once.
	Inherited  bool   `json:"inherited,omitzero"`
	PolicyMode string `json:"policy_mode,omitempty"`
	// Triggered is true after the first agentTrigger, which is the last chance to set an Intent.
	Triggered bool `json:"triggered,omitzero"`
}

// Inherit takes over the Intent that a subagent's parent has left for it.
func (t *State) Inherit(_ context.Context, s *step.Step) error {
	if s.JustSpawned {
		t.Intent, t.Inherited = s.Intent, s.Intent.Declared
	}
	return nil
}

// Check sets the session's Intent, once.
func (t *State) Check(_ context.Context, s *step.Step) error {
	if s.Hook != acs.SessionStart && s.Hook != acs.AgentTrigger {
		return nil
	}
	asked := s.Payload.Get("intent")
	policyMode := cmp.Or(t.PolicyMode, s.Payload.Get("policy_mode").Text())
	scopeMode := asked.Get("scope_mode").Text()
	s.IfAllowed(func() { t.PolicyMode, t.Triggered = policyMode, t.Triggered || s.Hook == acs.AgentTrigger })
	if policyMode != "" && scopeMode != "" && policyMode != scopeMode {
		return step.Deny("scope_mode_mismatch", "The Intent's scope_mode must be the session's policy_mode.")
	}
	if asked.Get("parsed").IsZero() {
		return nil
	}

	intent, objection := Narrow(t.Intent, asked.With("scope_mode", acs.Quote(cmp.Or(scopeMode, policyMode))))
	label := provenance.ParseLabel(asked.Get("parser_provenance"))
	switch {
	case objection == nil && t.Intent.Declared && intent.Covers(t.Intent):
		return nil // It is the same Intent again.
	case t.Intent.Declared && !t.Inherited, t.Triggered, s.WasTainted && !s.IsSubagent:
		return step.Deny("intent_immutable", "An Intent is set once, at sessionStart or the first agentTrigger, "+
			"before untrusted content. Start a new session for another.")
	case objection != nil:
		return objection
	// A subagent's Intent is its parent's work, and can only take away.
	case !s.IsSubagent && (label.Origin != provenance.UserInput || !s.Receipt.Labels[0].Trusted):
		return step.Deny("intent_untrusted", "An Intent must come from the user. "+
			"Its parser_provenance must be user_input, with nothing untrusted behind it.")
	}
	s.IfAllowed(func() { t.Intent, t.Inherited = intent, false })
	return nil
}

// Narrow returns the Intent of a subagent that asks for one, or for none. If it asks
// for too much, Narrow returns the parent's Intent and an objection.
func Narrow(parent policy.Intent, asked acs.Value) (policy.Intent, error) {
	child := policy.Intent{Declared: true, ScopeMode: asked.Get("scope_mode").Text()}
	if slices.Index(modes, child.ScopeMode) < slices.Index(modes, parent.ScopeMode) {
		child.ScopeMode = parent.ScopeMode
	}
	parsed := asked.Get("parsed")
	switch {
	case parsed.IsZero():
		parent.ScopeMode = child.ScopeMode
		return parent, nil
	case len(parsed.String()) > maxBytes || parsed.Decode(&child.Parsed) != nil || len(child.Parsed) > maxEntries:
		return parent, step.Deny("intent_too_large", TooLarge)
	case !parent.Covers(child):
		return parent, step.Deny("intent_widened", "A subagent's Intent must lie within its parent's. Ask for less.")
	}
	return child, nil
}

// Extend adds what an approver has granted (section 9.1), and reports whether that fits the bounds.
func (t *State) Extend(capabilities []policy.Capability) bool {
	t.Intent.Parsed = slices.Concat(t.Intent.Parsed, capabilities)
	parsed, err := acs.Marshal(t.Intent.Parsed)
	return err == nil && len(parsed.String()) <= maxBytes && len(t.Intent.Parsed) <= maxEntries
}
