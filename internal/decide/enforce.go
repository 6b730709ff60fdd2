package decide

import (
	"context"
	"slices"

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
func (p *pipeline) enforce(ctx context.Context, in *policy.Input, v *policy.Verdict) (acs.Result, error) {
	var asked *approval.Approval
	if v.Decision == acs.Ask {
		asked = p.approvals.Consult(&p.Step, v)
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
		denial, err := p.checkQuota(ctx, in, v.Edits, &claim)
		switch {
		case err != nil:
			return result, err
		case denial != nil:
			result, asked, arguments = *denial, nil, p.Arguments
		case mayRun:
			claim.Take(&p.Step)
		}
	}
	if asked != nil {
		p.approvals.Save(&p.Step, asked, v.Target, &result)
	}
	result.CitedProvenanceIDs = v.Cited
	p.notePermit(&result, arguments, expected, claim.Demands)
	return result, nil
}

func (p *pipeline) checkQuota(ctx context.Context, in *policy.Input, edits policy.Edits, claim *quota.Claim) (*acs.Result, error) {
	demands, failed := p.Policy.Demands(ctx, in, edits)
	if failed != nil {
		return quota.Deny(&p.Step, failed.Rule, failed.Failure, failed.Code, failed.Reason), nil
	}
	claim.Demands = demands
	return claim.Check(ctx, &p.Step, p.turn)
}

// notePermit records what the effects of a call will be held to. The arguments are those
// that the call will have after its modifications.
func (p *pipeline) notePermit(result *acs.Result, arguments acs.Value, expected policy.Expectation, demands []policy.Demand) {
	permit := &p.Receipt.Permit
	if result.Modifications != nil {
		permit.ArgumentsDigest = p.Digest.Arguments(arguments)
	}
	// These let an effect that has lost its request id find the call by a key.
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

	permit.Local = p.IsLocalAsk(result.Decision)
	if !permit.Local && !step.GoesAhead(result.Decision) {
		return
	}
	permit.Required, permit.Repeatable = expected.Required, expected.Repeatable
	for _, names := range expected.Targets {
		permit.Targets = append(permit.Targets, p.Digest.Targets(names...))
	}
}
