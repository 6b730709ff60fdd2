package guardian

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A call is a tool call that was decided.
type call struct {
	RequestID    string       `json:"request_id"` // in lower case
	Tool         string       `json:"tool"`
	Decision     acs.Decision `json:"decision"`
	Reserved     bool         `json:"reserved,omitzero"` // it took an idempotency key
	Charged      bool         `json:"charged,omitzero"`  // it is a local ask that drew on a limit
	AskedLocally bool         `json:"asked_locally,omitzero"`
	Subagent     string       `json:"subagent,omitempty"` // that made a local ask: see [judgement.subagent]

	// A wrapped MCP call has these too.
	MCPID auditchain.Hash `json:"mcp_id,omitzero"`
	Time  time.Time       `json:"time,omitzero"`
	// Digest is the same in each of its rounds. NextRound is set while it waits for one.
	Digest    auditchain.Hash `json:"digest,omitzero"`
	NextRound auditchain.Hash `json:"next_round,omitzero"`
}

// mcpPatience is how long an unanswered MCP call keeps its id to itself. A
// server that died never answers, and its successor starts the ids again.
const mcpPatience = 10 * time.Minute

var (
	mcpCallPending = objection{"mcp_call_pending", "A call with this MCP id still awaits its reply. Use another id."}
	mcpCallNotOpen = objection{"mcp_call_not_open", "This MCP reply answers no call that was let through. Send the call for a decision first."}

	resultOfStoppedCall = objection{"result_of_stopped_call", "This is the result of a call that was not let through, so it is withheld."}
)

func (j *judgement) call(decision acs.Decision) *call {
	c := &call{RequestID: strings.ToLower(j.RequestID), Tool: clean(j.step.Tool.Name, shortText), Decision: decision}
	c.Reserved = len(j.outcome.receipt.IdempotencyKeys) > 0
	if c.AskedLocally = j.outcome.receipt.Permit.Local; c.AskedLocally {
		c.Charged, c.Subagent = len(j.outcome.receipt.Charges) > 0, j.subagent()
	}
	if j.step.Wrapped {
		c.MCPID, c.Time = mcpID(j.step.MCPID), j.g.config.Now().UTC()
		c.Digest = j.mcpCallDigest()
	}
	return c
}

func mcpID(id acs.Value) auditchain.Hash { return auditchain.Sum(id.Bytes()) }

func (j *judgement) openMCPCall(id acs.Value) *call {
	want := mcpID(id)
	if i := slices.IndexFunc(j.session.Open, func(c call) bool { return c.MCPID == want }); i >= 0 && !id.IsZero() {
		return &j.session.Open[i]
	}
	return nil
}

// pairCallAndResult ties a result to the call that it answers.
//
// A native result names its tool, so one without a call is only a finding, for
// the policy to weigh. An MCP reply does not, so it could not be judged.
func (j *judgement) pairCallAndResult(ctx context.Context) (*objection, error) {
	if !j.step.Wrapped {
		if j.step.Hook == acs.ToolCallResult {
			return nil, j.resolveReference(ctx)
		}
		return nil, nil
	}
	open := j.openMCPCall(j.step.MCPID)
	switch j.step.Hook {
	case acs.ToolCallRequest:
		if open != nil && goesAhead(open.Decision) && j.g.config.Now().Sub(open.Time) < mcpPatience {
			return &mcpCallPending, nil
		}
		return j.admitMCPCall(), nil
	case acs.ToolCallResult:
		if open == nil {
			return &mcpCallNotOpen, nil
		}
		j.step.Tool.Name = open.Tool
		j.close(open)
		j.noteMCPReply(*open)
		j.settleKeys(open)
	default:
		if name, _ := acs.SplitMCP(j.Method); name == "notifications/cancelled" {
			if cancelled := j.openMCPCall(j.step.Payload.Get("params", "requestId")); cancelled != nil {
				j.outcome.change.Closed = cancelled.RequestID
			}
		}
		return j.pairTaskAndCall(ctx)
	}
	return nil, nil
}

// close makes the step the result of a call.
func (j *judgement) close(c *call) {
	j.outcome.receipt.CallID, j.outcome.change.Closed = c.RequestID, c.RequestID
}

// settleKeys has the step say what became of the call's idempotency keys.
func (j *judgement) settleKeys(c *call) {
	if c.Reserved && !j.unfinished {
		j.outcome.writes = append(j.outcome.writes, store.Settlement{SessionID: j.SessionID, RequestID: c.RequestID, State: j.outcomeOfCall()})
	}
}

func (j *judgement) resolveReference(ctx context.Context) error {
	reference := j.step.Payload.Get("request_id_ref").Text()
	if reference == "" {
		j.find("request_id_ref_missing", "")
		j.assumeConfirmed()
		return nil
	}
	cited, err := j.findCall(ctx, strings.ToLower(reference))
	if err != nil {
		return err
	}
	if cited == nil {
		j.find("request_id_ref_unresolved", reference)
		j.assumeConfirmed()
		return nil
	}
	j.close(cited)
	// Clients report a call that they blocked as a result too.
	if ran := j.step.Payload.Get("exit_status").Text() != "blocked"; ran && (cited.Decision == acs.Deny || cited.Decision == acs.Defer) {
		j.find(resultOfStoppedCall.code, reference)
	}
	if cited.Tool != "" && cited.Tool != clean(j.step.Tool.Name, shortText) {
		j.find("result_tool_mismatch", "the call was to "+cited.Tool)
		if j.outcomeOfCall() == store.Released {
			return nil // it may cite the wrong call, whose key it must not free
		}
	}
	j.settleKeys(cited)
	return j.settleCharges(ctx, cited)
}

// withholdStopped denies the result of a call that should not have run.
func (j *judgement) withholdStopped(context.Context) (*objection, error) {
	if j.hasFinding(resultOfStoppedCall.code) && !j.g.config.Observe {
		return &resultOfStoppedCall, nil
	}
	return nil, nil
}

// findCall returns the session's call with this request id, or nil.
func (j *judgement) findCall(ctx context.Context, id string) (*call, error) {
	if i := slices.IndexFunc(j.session.Open, func(c call) bool { return c.RequestID == id }); i >= 0 {
		return &j.session.Open[i], nil
	}
	receipt, err := j.g.config.Store.Find(ctx, j.SessionID, id)
	switch {
	case err != nil:
		return nil, err
	case receipt == nil && j.g.unstored.hasID(j.request, id),
		receipt != nil && receipt.Kind == auditchain.KindRefusal && acs.HookOf(receipt.Method) == acs.ToolCallRequest:
		return &call{RequestID: id, Decision: acs.Deny}, nil
	// Claude Code announces a call to its Agent tool as a subagentStart.
	case receipt == nil || receipt.Hook != acs.ToolCallRequest && receipt.Hook != acs.SubagentStart:
		return nil, nil
	}
	return callOf(receipt), nil
}

// callOf returns the call that a receipt is of.
func callOf(receipt *auditchain.Receipt) *call {
	return &call{
		RequestID: strings.ToLower(receipt.RequestID), Tool: receipt.Tool, Decision: receipt.Decision,
		Reserved: len(receipt.IdempotencyKeys) > 0, Charged: len(receipt.Charges) > 0, AskedLocally: receipt.Permit.Local,
	}
}
