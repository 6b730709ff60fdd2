package guardian

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A judgement is the deciding of one valid step.
type judgement struct {
	*request
	g       *Guardian
	session *state // only read
	step    *acs.Step
	policy  *policy.Set

	continued  *call // the MCP call of which the step is a later round
	unfinished bool  // the step is a reply that does not end its MCP call

	review
	outcome outcome // as far as it is known
}

// An objection is a denial that comes from Guardian, whatever the policy says.
type objection struct{ code, reasoning string }

var (
	internalError    = objection{"internal_error", "Guardian failed while deciding this step, so it cannot go ahead. Guardian's log has the cause."}
	identityMismatch = objection{"identity_mismatch", "This session belongs to another agent_id. Open a session of your own."}
	sessionEnded     = objection{"session_ended", "This session has ended. Send a new handshake to reopen it."}
	chainMismatch    = objection{"chain_mismatch", "The chain_hash that you sent is not the session's head. Send the step again with the one in this answer."}
)

// judge applies the standard's own rules, then the policy. The error is the store's.
func (j *judgement) judge(ctx context.Context) (*outcome, error) {
	j.traits, j.memory = j.session.traits, &j.session.Memory
	// This comes before all that could deny a subagentStart, or the child would run unbound.
	objection, err := j.announceChild(ctx)
	if err != nil {
		return nil, err
	}
	if !j.session.Terms.admits(j.AgentID) || !j.key.Admits(j.AgentID) {
		return j.object(identityMismatch), nil
	}
	if j.step.Hook == acs.SessionEnd && !j.session.Ended {
		j.end()
	}
	if objection == nil {
		objection, err = j.run(ctx, intake)
	}
	if err == nil && j.session.Ended {
		return j.object(sessionEnded), nil
	}
	if err == nil && objection == nil {
		objection, err = j.run(ctx, checks)
	}
	if err != nil {
		return nil, err
	}
	if objection != nil {
		if !j.hasFinding(objection.code) {
			j.find(objection.code, "")
		}
		return j.object(*objection), nil
	}

	visit := &visit{j: j, ctx: ctx}
	input := j.input()
	j.uncountFirstRound(input)
	input.AnyNew = visit.anyNew
	if inspect := j.g.config.Inspect; inspect != nil {
		inspect(input)
	}
	verdict, err := j.evaluate(ctx, input)
	if err != nil {
		return nil, err
	}
	if err := visit.note(&verdict); err != nil {
		return nil, err
	}
	j.noteVerdict(&verdict)
	j.noteUntrusted(&verdict)
	outside, expected := verdict.OutsideIntent, verdict.Expected
	if j.g.config.Observe {
		verdict = policy.Verdict{Decision: acs.Allow}
	}
	if outside {
		j.keepToIntent(&verdict)
	}
	if j.step.Hook != acs.ToolCallRequest {
		j.noteRedactions(&verdict)
		return j.conclude(j.withhold(&verdict)), nil
	}
	if err := j.waiveRepeatedAsk(ctx, input, &verdict); err != nil {
		return nil, err
	}
	result, err := j.decideCall(ctx, input, &verdict)
	if err != nil {
		return nil, err
	}
	result.CitedProvenanceIDs = verdict.Cited
	j.permit(ctx, input, expected, &result)
	return j.conclude(result), nil
}

func (j *judgement) checkChainHead(context.Context) (*objection, error) {
	claimed := strings.ToLower(j.Metadata.Get("session_state", "chain_hash").Text())
	if claimed != "" && claimed != j.session.Head.ChainHash.String() && claimed != j.session.LastSeen.String() {
		return &chainMismatch, nil
	}
	return nil, nil
}

func (j *judgement) input() *policy.Input {
	in := &policy.Input{
		Step:     j.step,
		Method:   j.Method,
		Now:      j.g.config.Now(),
		Agent:    policy.Agent{ID: j.AgentID, KeyID: j.key.ID, Succeeds: j.key.Succeeds, CountsAs: j.key.CountedID(), Platform: j.session.Terms.Platform},
		Guardian: j.g.config.Self,
		Lineage:  j.lineage(),
		Session: policy.Session{
			ID: j.SessionID, Calls: j.session.Calls, Turn: j.session.Turn,
			Tainted: j.traits.Tainted, Unread: len(j.traits.Unread) > 0,
			Private: j.traits.Private, Depth: int64(len(j.traits.Ancestors)), Intent: j.traits.Intent,
			Inventory: j.inventory,
		},
	}
	for name, value := range j.Metadata.Members() {
		switch name {
		case "platform":
			in.Agent.Platform = value.Text()
		case "environment":
			in.Agent.Environment = value.Text()
		case "cwd", "workspace_path":
			in.Agent.Dir = cmp.Or(in.Agent.Dir, value.Text())
		case "user_context":
			in.User.ID = value.Get("user_id").Text()
			for _, role := range value.Get("roles").Elements() {
				in.User.Roles = append(in.User.Roles, role.Text())
			}
		}
	}
	if j.traits.Ancestors != nil {
		root := j.traits.Ancestors[0]
		in.Root = &policy.Root{SessionID: root.SessionID, Agent: in.Agent, User: in.User}
		in.Root.Agent.ID, in.Root.Agent.KeyID, in.Root.User.ID = root.AgentID, root.KeyID, root.UserID
	}
	for _, finding := range j.outcome.receipt.Findings {
		in.Findings = append(in.Findings, finding.Code)
	}
	return in
}

func (j *judgement) find(code, detail string) {
	j.outcome.receipt.Findings = append(j.outcome.receipt.Findings, auditchain.Finding{Code: code, Detail: clean(detail, longText)})
}

func (j *judgement) hasFinding(code string) bool {
	return slices.ContainsFunc(j.outcome.receipt.Findings, func(f auditchain.Finding) bool { return f.Code == code })
}

// noteVerdict records what the policy said, which may not be what is answered.
func (j *judgement) noteVerdict(v *policy.Verdict) {
	receipt := &j.outcome.receipt
	receipt.RulesEvaluated = v.Evaluated
	receipt.Capability, receipt.Target = clean(v.Capability, shortText), clean(v.Target, longText)
	for _, m := range v.Matches {
		shadow := m.Mode == policy.Shadow || j.g.config.Observe
		receipt.Rules = append(receipt.Rules, auditchain.Rule{Policy: m.Policy, ID: m.ID, Decision: m.Decision, Shadow: shadow, Failure: m.Failure})
	}
	if v.ShadowDecision != v.Decision || j.g.config.Observe && v.Decision != acs.Allow {
		receipt.ShadowDecision = v.ShadowDecision
	}
}

func (j *judgement) object(o objection) *outcome {
	result := j.Result(acs.Deny)
	result.Reasoning, result.ReasonCodes = o.reasoning, []string{o.code}
	return j.conclude(result)
}

// conclude makes result the answer, and works out what that adds to the session.
func (j *judgement) conclude(result acs.Result) *outcome {
	o, receipt := &j.outcome, &j.outcome.receipt
	if !j.step.Hook.Admits(result.Decision) {
		// What a hook cannot carry out is a denial, if it admits that.
		result.Decision, result.AskDetails, result.DeferDetails, result.Modifications = acs.Deny, nil, nil, nil
		if !j.step.Hook.Admits(acs.Deny) {
			result.Decision = acs.Allow
		}
	}
	// Of all denials, a shadow rule could lift only the default.
	if receipt.ShadowDecision == result.Decision || result.Decision == acs.Deny && !slices.Contains(result.ReasonCodes, "default_deny") {
		receipt.ShadowDecision = ""
	}
	j.settle(result.Decision)
	// Where nothing can be denied, this is the only way to tell the client.
	for _, finding := range receipt.Findings {
		if !j.step.Hook.Admits(acs.Deny) && !slices.Contains(result.ReasonCodes, finding.Code) {
			result.ReasonCodes = append(result.ReasonCodes, finding.Code)
		}
	}
	receipt.Hook, receipt.Tool = j.step.Hook, clean(j.step.Tool.Name, shortText)
	receipt.Operation = clean(j.step.Payload.Get("operation").Text(), shortText)
	receipt.PolicyVersion = j.policy.Version()
	receipt.Decision, receipt.Reasoning, receipt.ReasonCodes = result.Decision, result.Reasoning, result.ReasonCodes
	if result.Decision == acs.Allow {
		result.Reasoning = "" // clients show it to the model
	}
	o.result = &result

	o.change.Deferred = result.Decision == acs.Defer
	switch j.step.Hook {
	case acs.ToolCallRequest:
		receipt.ArgumentsDigest = j.argumentsDigest()
		o.change.Call = j.call(result.Decision)
		j.recordLaterRound()
	case acs.ToolCallResult:
		j.noteExit()
	case acs.TurnStart, acs.UserMessage:
		o.change.NewTurn = goesAhead(result.Decision)
	}
	return o
}

func goesAhead(d acs.Decision) bool { return d == acs.Allow || d == acs.Modify }
