package guardian

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// An MCP server may answer a call with "input_required". The client then sends the call
// again, under a new id, with the answers and the server's requestState. All those
// rounds are one call: the first is counted, charged and approved, and the last reply
// settles it. Between rounds the call stays open, without an MCP id.

// maxOpenMCP is how many wrapped calls a session may have open. None is ever evicted,
// since its reply names no tool and could not be judged.
const maxOpenMCP = 4096

var tooManyOpenCalls = objection{"too_many_open_calls", fmt.Sprintf(
	"This session has %d MCP calls that await a reply. Wait for some to end, or cancel them, and send the call again.", maxOpenMCP)}

// isRunningMCP reports whether c is a wrapped call that the client may have passed to its server.
func (c *call) isRunningMCP() bool {
	return !c.Time.IsZero() && (goesAhead(c.Decision) || c.AskedLocally)
}

func (s *state) runningMCPCalls() (n int) {
	for i := range s.Open {
		if s.Open[i].isRunningMCP() {
			n++
		}
	}
	return n
}

// admitMCPCall finds the call that a wrapped call continues. If there is none, it
// checks that the session has room for a new one.
func (j *judgement) admitMCPCall() *objection {
	open, params := j.session.Open, j.step.Payload.Get("params")
	if state := params.Get("requestState"); state.Kind() == acs.String || params.Get("inputResponses").Kind() == acs.Object {
		next := j.nextRound(j.mcpCallDigest(), state)
		if i := slices.IndexFunc(open, func(c call) bool { return c.NextRound == next }); i >= 0 {
			j.continued = new(open[i])
			return nil
		}
	}
	if j.session.runningMCPCalls() < maxOpenMCP {
		return nil
	}
	// A client need not send a next round, nor say that it will not.
	abandoned := slices.IndexFunc(open, func(c call) bool {
		return !c.NextRound.IsZero() && j.g.config.Now().Sub(c.Time) > mcpPatience
	})
	if abandoned < 0 {
		return &tooManyOpenCalls
	}
	j.outcome.change.Closed = open[abandoned].RequestID
	return nil
}

// mcpCallDigest returns the digest of what is the same in each round of a call.
func (j *judgement) mcpCallDigest() auditchain.Hash {
	user := j.Metadata.Get("user_context", "user_id")
	return j.g.keyed(fmt.Appendf(nil, "MCP call %+q %+q %+q %s", j.mcpServer().Name, user, j.step.Tool.Name, j.step.Arguments))
}

// nextRound returns the digest that identifies the next round of a call.
func (j *judgement) nextRound(callDigest auditchain.Hash, requestState acs.Value) auditchain.Hash {
	return j.g.keyed(fmt.Appendf(nil, "next round %s %s", callDigest, requestState.Text()))
}

// noteMCPReply has a call wait for its next round or for its task, if the reply says so.
func (j *judgement) noteMCPReply(c call) {
	result := j.step.Payload.Get("result")
	if id := startedTask(result); id != "" {
		j.unfinished = true
		mcpTasks.write(j, j.taskClaim(id), c)
		return
	}
	if result.Get("resultType").Text() == "input_required" && c.isRunningMCP() {
		c.MCPID, c.Time = auditchain.Hash{}, j.g.config.Now().UTC()
		c.NextRound = j.nextRound(c.Digest, result.Get("requestState"))
		j.unfinished = true
		j.ifAllowed(func() { j.outcome.change.Reopened = &c })
	}
}

// uncountFirstRound shows rules the counts of calls as if the continued one were new.
func (j *judgement) uncountFirstRound(in *policy.Input) {
	if j.continued == nil {
		return
	}
	for _, calls := range []*policy.Calls{&in.Session.Calls, &in.Session.Turn} {
		if n := calls.ByTool[j.continued.Tool]; n.Allowed > 0 {
			n.Allowed--
			calls.Allowed--
			calls.ByTool = maps.Clone(calls.ByTool)
			calls.ByTool[j.continued.Tool] = n
		}
	}
}

// waiveRepeatedAsk lifts an ask about a later round, unless the round's answers cause it.
// The tool and its arguments were settled in the first round.
func (j *judgement) waiveRepeatedAsk(ctx context.Context, in *policy.Input, v *policy.Verdict) error {
	if j.continued == nil || v.Decision != acs.Ask {
		return nil
	}
	step, withoutAnswers := *j.step, *in
	step.Payload = step.Payload.With("params", step.Payload.Get("params").With("inputResponses", acs.Value{}))
	step.Fields = slices.DeleteFunc(slices.Clone(step.Fields), func(f acs.Field) bool { return f.Pointer == "/params/inputResponses" })
	withoutAnswers.Step = &step
	settled, err := j.evaluate(ctx, &withoutAnswers)
	if err != nil {
		return err
	}
	for _, m := range v.Matches {
		isSettled := slices.ContainsFunc(settled.Matches, func(s policy.Match) bool { return s.Name() == m.Name() && s.Decision == acs.Ask })
		if m.Mode == policy.Enforce && m.Decision == acs.Ask && !isSettled {
			return nil
		}
	}
	v.Decision, v.ReasonCodes, v.Reasoning = acs.Allow, nil, "This continues a call that was let through."
	if !v.Edits.IsZero() {
		v.Decision = acs.Modify
	}
	return nil
}

// recordLaterRound makes a round that goes ahead part of its first, in place of a new call.
func (j *judgement) recordLaterRound() {
	round := j.outcome.change.Call
	if j.continued == nil || round == nil || !round.isRunningMCP() {
		return
	}
	c := *j.continued
	c.MCPID, c.Time, c.NextRound = round.MCPID, round.Time, auditchain.Hash{}
	j.close(&c)
	j.outcome.change.Call, j.outcome.change.Reopened = nil, &c
	// Effects are held to the first round's record, which also has the approval.
	receipt := &j.outcome.receipt
	receipt.Permit, receipt.Untrusted = auditchain.Permit{Local: receipt.Permit.Local}, nil
}
