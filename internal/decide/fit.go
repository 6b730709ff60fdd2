package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	// deferTimeout is short because some clients sleep through all of it.
	deferTimeout = 30 * time.Second
	// maxQuestion is the most that one client shows, in bytes.
	maxQuestion = 512
)

// fit turns a verdict into a result that this client can carry out. What it
// cannot carry out becomes a denial, never an allow (sections 6.5 and 9.2).
func (p *pipeline) fit(v *policy.Verdict) acs.Result {
	result := p.Result(v.Decision)
	result.Reasoning, result.ReasonCodes = v.Reasoning, v.ReasonCodes
	for _, m := range v.Matches {
		if m.Mode == policy.Enforce {
			result.PolicyReferences = append(result.PolicyReferences,
				acs.PolicyReference{PolicyID: m.Policy, PolicyVersion: p.Policy.Version(), RuleID: m.ID})
		}
	}
	if v.Decision == acs.Allow || v.Decision == acs.Deny {
		return result
	}
	substitute := func(code, why string) acs.Result {
		p.Find(code, fmt.Sprintf("the policy said %s", v.Decision))
		result.Decision, result.Reasoning = acs.Deny, why+" "+v.Reasoning
		others := slices.DeleteFunc(v.ReasonCodes, func(other string) bool { return other == code })
		result.ReasonCodes = append([]string{code}, others...)
		return result
	}

	can := p.Abilities()
	switch v.Decision {
	case acs.Modify:
		result.Modifications = p.modifications(v.Edits, can.Modify)
		if result.Modifications == nil {
			return substitute("modify_unsupported", "The policy must "+describe(v.Edits)+", which this client cannot do.")
		}
	case acs.Ask:
		if can.Ask == keyring.AskNone {
			return substitute("approver_unavailable", "This needs approval, and this client cannot ask for it.")
		}
		if can.Ask == keyring.AskLocal && !v.Edits.IsZero() {
			return substitute("modify_unsupported",
				"The policy must "+describe(v.Edits)+", which this client cannot do after it has asked its user.")
		}
		result.AskDetails = &acs.AskDetails{
			Approver:           acs.Approver{Type: "human", ID: "operator"},
			Question:           redact.Clip(v.Reasoning, maxQuestion),
			TimeoutSeconds:     int64(cmp.Or(v.Timeout, approval.DefaultTimeout).Seconds()),
			TimeoutDisposition: acs.Deny,
		}
	case acs.Defer:
		if limit := p.decider.config.MaxDeferrals; p.state.Deferrals >= limit {
			return substitute("deferral_limit",
				fmt.Sprintf("This session has been deferred %d times, which is the limit.", limit))
		}
		result.DeferDetails = &acs.DeferDetails{
			Reason:              "pending_dependency",
			ResolutionMethod:    "additional_context",
			ResolutionTimeoutMS: cmp.Or(v.Timeout, deferTimeout).Milliseconds(),
			TimeoutDecision:     acs.Deny,
		}
	}
	return result
}

// modifications puts edits in the shape that a client applies, or returns nil.
func (p *pipeline) modifications(edits policy.Edits, can keyring.ModifyAbility) *acs.Modifications {
	switch {
	case can == keyring.ModifyNone:
		return nil
	case edits.Overrides != nil:
		return &acs.Modifications{Overrides: edits.Overrides}
	case can == keyring.ModifyCalls:
		return nil
	case can == keyring.ModifyContent && !p.Wrapped:
		return p.content(edits.Redacted)
	}
	return &acs.Modifications{Redactions: edits.Redactions}
}

// content returns a step's content as the one string that replaces it: its
// texts, one to a line, with anything else as JSON.
func (p *pipeline) content(redacted []acs.Value) *acs.Modifications {
	var texts []string
	for i, value := range redacted {
		field := p.Fields[i]
		switch {
		case field.Bare || field.Pointer == "/query/value":
			// It is not what the client would replace.
			if value != field.Value {
				return nil
			}
		case value.Kind() == acs.String:
			texts = append(texts, value.Text())
		default:
			texts = append(texts, value.String())
		}
	}
	return &acs.Modifications{Content: new(strings.Join(texts, "\n"))}
}

func describe(edits policy.Edits) string {
	var places []string
	for name := range edits.Overrides {
		places = append(places, "the argument "+name)
	}
	for _, redaction := range edits.Redactions {
		places = append(places, redaction.Path)
	}
	slices.Sort(places)
	return "change " + redact.Short(strings.Join(places, ", "))
}
