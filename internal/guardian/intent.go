package guardian

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// The bounds on intent.parsed. Narrowing compares each entry with each.
const (
	maxIntent        = 64 << 10 // bytes
	maxIntentEntries = 256
)

var (
	intentImmutable = objection{"intent_immutable",
		"An Intent is set once, at sessionStart or the first agentTrigger, before untrusted content. Start a new session for another."}
	intentUntrusted = objection{"intent_untrusted", "An Intent must come from the user. Its parser_provenance must be user_input, with nothing untrusted behind it."}
	intentWidened   = objection{"intent_widened", "A subagent's Intent must lie within its parent's. Ask for less."}
	intentTooLarge  = objection{"intent_too_large", fmt.Sprintf("An Intent may have %d entries in %d KiB. Use fewer, wider ones.", maxIntentEntries, maxIntent>>10)}
	modeMismatch    = objection{"scope_mode_mismatch", "The Intent's scope_mode must be the session's policy_mode."}
)

// modes runs from the loosest to the strictest.
var modes = []string{"", "permissive", "moderate", "strict"}

// narrow returns the Intent of a subagent that asks for one, or for none.
func narrow(parent policy.Intent, asked acs.Value) (policy.Intent, *objection) {
	child := policy.Intent{Declared: true, ScopeMode: asked.Get("scope_mode").Text()}
	if slices.Index(modes, child.ScopeMode) < slices.Index(modes, parent.ScopeMode) {
		child.ScopeMode = parent.ScopeMode
	}
	parsed := asked.Get("parsed")
	switch {
	case parsed.IsZero():
		parent.ScopeMode = child.ScopeMode
		return parent, nil
	case len(parsed.String()) > maxIntent || parsed.Decode(&child.Parsed) != nil || len(child.Parsed) > maxIntentEntries:
		return parent, &intentTooLarge
	case !parent.Covers(child):
		return parent, &intentWidened
	}
	return child, nil
}

// checkIntent sets the session's Intent, once (section 8.4).
func (j *judgement) checkIntent(context.Context) (*objection, error) {
	hook, before := j.step.Hook, j.traits
	if hook != acs.SessionStart && hook != acs.AgentTrigger {
		return nil, nil
	}
	asked := j.step.Payload.Get("intent")
	policyMode, scopeMode := cmp.Or(before.PolicyMode, j.step.Payload.Get("policy_mode").Text()), asked.Get("scope_mode").Text()
	j.ifAllowed(func() {
		t := j.edit()
		t.PolicyMode, t.Triggered = policyMode, t.Triggered || hook == acs.AgentTrigger
	})
	if policyMode != "" && scopeMode != "" && policyMode != scopeMode {
		return &modeMismatch, nil
	}
	if asked.Get("parsed").IsZero() {
		return nil, nil
	}

	intent, objection := narrow(before.Intent, asked.With("scope_mode", acs.Quote(cmp.Or(scopeMode, policyMode))))
	label := provenance.ParseLabel(asked.Get("parser_provenance"))
	switch isSubagent := before.Ancestors != nil; {
	case objection == nil && before.Intent.Declared && intent.Covers(before.Intent):
		return nil, nil // the same again
	case before.Intent.Declared && !before.Inherited, before.Triggered, j.session.Tainted && !isSubagent:
		return &intentImmutable, nil
	case objection != nil:
		return objection, nil
	// A subagent's Intent is its parent's work, and can only take away.
	case !isSubagent && (label.Origin != provenance.UserInput || !j.outcome.receipt.Labels[0].Trusted):
		return &intentUntrusted, nil
	}
	j.ifAllowed(func() { j.edit().Intent, j.traits.Inherited = intent, false })
	return nil, nil
}

// keepToIntent notes a call outside the Intent. The Intent is the standard's rule, so
// it holds also when the policy's verdict was set aside because it is only observed.
func (j *judgement) keepToIntent(v *policy.Verdict) {
	j.find(policy.IntentMismatch, "")
	if j.g.config.Observe {
		*v = j.traits.Intent.Outside()
	}
}
