package decide

import (
	"cmp"
	"context"
	"slices"

	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/destination"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// input returns the facts that rules see.
func (p *pipeline) input() *policy.Input {
	flags, ancestors := &p.traits.Taint, p.traits.Subagent.Ancestors
	in := &policy.Input{
		Step:     p.Step.Step,
		Method:   p.Method,
		Now:      p.Now(),
		Guardian: p.decider.config.Self,
		Lineage:  p.taint.Lineage(&p.Step),
		Agent: policy.Agent{
			ID:       p.AgentID,
			KeyID:    p.Key.ID,
			Succeeds: p.Key.Succeeds,
			CountsAs: p.Key.CountedID(),
			Platform: p.Terms.Platform,
		},
		Session: policy.Session{
			ID:        p.SessionID,
			Tainted:   flags.Tainted,
			Unread:    len(flags.Unread) > 0,
			Private:   flags.Private,
			Depth:     int64(len(ancestors)),
			Intent:    p.Intent,
			Inventory: p.Inventory,
		},
	}
	in.Session.Calls, in.Session.Turn = p.calls.Counts()
	for name, value := range p.Metadata.Members() {
		switch name {
		case "platform":
			in.Agent.Platform = value.Text()
		case "environment":
			in.Agent.Environment = value.Text()
		case "cwd", "workspace_path":
			in.Agent.Dir = cmp.Or(in.Agent.Dir, value.Text())
		case acs.MetadataHooks:
			in.Agent.Hooks = value.Text()
		case acs.MetadataGit:
			in.Agent.Git = acs.ReadGit(value)
		case "user_context":
			in.User.ID = value.Get("user_id").Text()
			for _, role := range value.Get("roles").Elements() {
				in.User.Roles = append(in.User.Roles, role.Text())
			}
		}
	}
	if roots := p.Metadata.Get(acs.MetadataRoots); roots.Kind() == acs.Array {
		in.Agent.Roots = slices.AppendSeq([]string{}, roots.Strings())
	} else if root := p.Metadata.Get("workspace_path").Text(); root != "" {
		in.Agent.Roots = []string{root}
	}
	if len(ancestors) > 0 {
		root := ancestors[0]
		in.Root = &policy.Root{SessionID: root.SessionID, Agent: in.Agent, User: in.User}
		in.Root.Agent.ID, in.Root.Agent.KeyID, in.Root.User.ID = root.AgentID, root.KeyID, root.UserID
	}
	for _, finding := range p.Receipt.Findings {
		in.Findings = append(in.Findings, finding.Code)
	}
	return in
}

// applyPolicy records the policy's verdict, and returns the verdict that is to be enforced.
func (p *pipeline) applyPolicy(ctx context.Context, in *policy.Input) (policy.Verdict, error) {
	v, err := p.evaluateWithDestinations(ctx, in)
	if err != nil {
		return v, err
	}
	p.noteVerdict(&v)
	p.taint.NoteUntrusted(&p.Step, &v)
	if v.OutsideIntent {
		p.Find(policy.IntentMismatch, "")
	}
	if p.Observe {
		// The Intent is the standard's rule, so it holds when the policy is only observed.
		enforced := policy.Verdict{Decision: acs.Allow}
		if v.OutsideIntent {
			enforced = p.Intent.Outside()
		}
		enforced.Expected = v.Expected
		v = enforced
	}
	if p.LaterRound && v.Decision == acs.Ask {
		first := *in
		first.Step = calls.WithoutAnswers(*in.Step)
		withoutAnswers, err := p.evaluate(ctx, &first)
		if err != nil {
			return v, err
		}
		calls.WaiveRepeatedAsk(&v, &withoutAnswers)
	}
	return v, nil
}

// evaluateWithDestinations runs the rules, and notes the call's new destinations.
//
// Rules never wait for the store, so they take a destination for new unless this replica
// has cached it. If the store then says that none was new, they run again.
func (p *pipeline) evaluateWithDestinations(ctx context.Context, in *policy.Input) (policy.Verdict, error) {
	cache, assumedNew := p.decider.destinations, false
	in.AnyNew = func(destinations []string) bool {
		assumedNew = cache.AnyUnknown(&p.Step, destinations)
		return assumedNew
	}
	if inspect := p.decider.config.Inspect; inspect != nil {
		inspect(in)
	}
	v, err := p.evaluate(ctx, in)
	if err != nil {
		return v, err
	}
	novel, err := cache.LookUp(ctx, &p.Step, v.Destinations)
	if err == nil && assumedNew && novel == nil && len(v.Destinations) > 0 {
		v, err = p.evaluate(ctx, in)
	}
	destination.Note(&p.Step, novel, !v.Edits.IsZero())
	return v, err
}

func (p *pipeline) evaluate(ctx context.Context, in *policy.Input) (policy.Verdict, error) {
	return p.decider.config.Admission.Evaluate(ctx, p.Key.ID, p.Policy, in)
}

// noteVerdict records what the policy said, which may not be what is answered.
func (p *pipeline) noteVerdict(v *policy.Verdict) {
	receipt := &p.Receipt
	receipt.RulesEvaluated = v.Evaluated
	receipt.Capability, receipt.Target = redact.Short(v.Capability), redact.Long(v.Target)
	for _, m := range v.Matches {
		receipt.Rules = append(receipt.Rules, auditchain.Rule{
			Policy:   m.Policy,
			ID:       m.ID,
			Decision: m.Decision,
			Shadow:   m.Mode == policy.Shadow || p.Observe,
			Failure:  m.Failure,
		})
		if m.Excepted {
			p.Find(policy.ExceptionApplied, m.Name())
		}
	}
	if v.ShadowDecision != v.Decision || p.Observe && v.Decision != acs.Allow {
		receipt.ShadowDecision = v.ShadowDecision
	}
}
