package decide

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/quota"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// enforce turns the verdict on a call into its result. It may ask, use an approval, and
// take limits and idempotency keys. All that needs the policy comes before the quota's locks.
func (p *pipeline) enforce(ctx context.Context, in *policy.Input, v *policy.Verdict) (_ acs.Result, err error) {
	var asked *approval.Approval
	if v.Decision == acs.Ask {
		asked = p.approvals.Consult(&p.Step, v)
	} else if step.GoesAhead(v.Decision) {
		asked = p.approvals.UseUnneeded(&p.Step)
	}
	result := p.fit(v)
	var claim quota.Claim
	if asked != nil && asked.State == store.Used {
		claim.Replaces = asked.Prepaid
		if !step.GoesAhead(result.Decision) {
			asked = nil // It is not spent on a call that this client cannot make.
		}
	}

	arguments, expected := p.Arguments, v.Expected
	if result.Modifications != nil {
		for name, value := range result.Modifications.Overrides {
			arguments = arguments.With(name, value)
		}
		expected = p.Policy.Expect(ctx, in, arguments)
	}

	// A client that asks its own user runs the call without another word. Any other ask
	// is only checked, so that nobody is asked about a call that a limit would stop.
	mayRun := step.GoesAhead(result.Decision) || p.IsLocalAsk(result.Decision)
	if (mayRun || v.Decision == acs.Ask) && !p.Observe && !p.LaterRound {
		denial := claim.Prepare(ctx, &p.Step, in, v.Edits)
		if denial == nil {
			denial, err = claim.Check(ctx, p.turn)
		}
		switch {
		case err != nil:
			return result, err
		case denial != nil:
			result, asked, arguments = *denial, nil, p.Arguments
		case mayRun:
			claim.Take()
		}
	}
	if asked != nil {
		p.approvals.Save(&p.Step, asked, v.Target, &result)
	}
	result.CitedProvenanceIDs = v.Cited
	p.noteKeys(arguments, claim.Demands)
	p.notePermit(&result, arguments, expected)
	return result, nil
}

// noteKeys lets an effect that has lost its request id find the call by an idempotency key.
func (p *pipeline) noteKeys(arguments acs.Value, demands []policy.Demand) {
	permit := &p.Receipt.Permit
	noteKey := func(key string) {
		if key != "" && !slices.Contains(permit.Keys, p.Digest.IdempotencyKey(key)) {
			permit.Keys = append(permit.Keys, p.Digest.IdempotencyKey(key))
		}
	}
	for _, demand := range demands {
		if demand.Kind == policy.Idempotency {
			noteKey(demand.Key)
		}
	}
	noteKey(arguments.Get("idempotency_key").Text())
	if permit.Keys != nil {
		permit.Principals = []auditchain.Hash{p.Digest.User(p.Key.ID), p.Digest.User(redact.Short(p.AgentID))}
	}
}

// notePermit records what the effects of a call will be held to. The arguments are those
// that the call will have after its modifications.
func (p *pipeline) notePermit(result *acs.Result, arguments acs.Value, expected policy.Expectation) {
	permit := &p.Receipt.Permit
	if result.Modifications != nil {
		permit.ArgumentsDigest = p.Digest.Arguments(arguments)
	}
	permit.Local = p.IsLocalAsk(result.Decision)
	if !permit.Local && !step.GoesAhead(result.Decision) {
		return
	}
	permit.Required, permit.Repeatable = expected.Required, expected.Repeatable
	for _, names := range expected.Targets {
		permit.Targets = append(permit.Targets, p.Digest.Targets(names...))
	}
}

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
			return substitute("modify_unsupported",
				"The policy must "+describe(v.Edits)+", which this client cannot do.")
		}
	case acs.Ask:
		if can.Ask == keyring.AskNone {
			return substitute("approver_unavailable", approval.CannotAsk)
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
