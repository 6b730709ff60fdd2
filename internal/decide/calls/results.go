package calls

import (
	"context"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// ResultOfStoppedCall is the finding about the result of a call that was not let through.
const ResultOfStoppedCall = "result_of_stopped_call"

// mcpPatience is how long an unanswered MCP call keeps its id to itself. A
// server that died never answers, and its successor starts the ids again.
const mcpPatience = 10 * time.Minute

// MCPID returns the form in which the id of a wrapped call is kept.
func MCPID(id acs.Value) auditchain.Hash { return auditchain.Sum(id.Bytes()) }

func (t *State) byMCPID(id acs.Value) *Call {
	if id.IsZero() {
		return nil
	}
	want := MCPID(id)
	return t.find(func(c *Call) bool { return c.MCPID == want })
}

// Pair ties a result to the call that it answers.
//
// A native result names its tool, so one without a call is only a finding, for
// the policy to weigh. An MCP reply does not, so it could not be judged.
func (t *Tracker) Pair(ctx context.Context, s *step.Step) error {
	if !s.Wrapped {
		if s.Hook == acs.ToolCallResult {
			return t.pairNative(ctx, s)
		}
		return nil
	}
	open := t.State.byMCPID(s.MCPID)
	switch s.Hook {
	case acs.ToolCallRequest:
		if open != nil && step.GoesAhead(open.Decision) && s.Now().Sub(open.Time) < mcpPatience {
			return step.Deny("mcp_call_pending", "A call with this MCP id still awaits its reply. Use another id.")
		}
		return t.admitMCPCall(s)
	case acs.ToolCallResult:
		if open == nil {
			return step.Deny("mcp_call_not_open",
				"This MCP reply answers no call that was let through. Send the call for a decision first.")
		}
		s.Tool.Name = open.Tool
		t.close(s, open)
		t.noteMCPReply(s, *open)
		t.settleKeys(s, open)
		return nil
	}
	if method, _ := acs.SplitMCP(s.Method); method == "notifications/cancelled" {
		if cancelled := t.State.byMCPID(s.Payload.Get("params", "requestId")); cancelled != nil {
			t.Change.Closed = cancelled.RequestID
		}
	}
	return t.pairTask(ctx, s)
}

// close makes the step the result of a call.
func (t *Tracker) close(s *step.Step, c *Call) {
	s.Receipt.CallID, t.Change.Closed = c.RequestID, c.RequestID
	s.Reach = c.Reach
}

// settleKeys has the step say what became of the call's idempotency keys.
func (t *Tracker) settleKeys(s *step.Step, c *Call) {
	if c.Reserved && !t.unfinished {
		s.Write(store.Settlement{SessionID: s.SessionID, RequestID: c.RequestID, State: s.Outcome()})
	}
}

func (t *Tracker) pairNative(ctx context.Context, s *step.Step) error {
	reference := s.Payload.Get("request_id_ref").Text()
	if reference == "" {
		s.Find("request_id_ref_missing", "")
		t.assumeAskRan(s)
		return nil
	}
	cited, err := t.findCited(ctx, s, strings.ToLower(reference))
	if err != nil {
		return err
	}
	if cited == nil {
		s.Find("request_id_ref_unresolved", reference)
		t.assumeAskRan(s)
		return nil
	}
	t.close(s, cited)
	// Clients report a call that they blocked as a result too.
	ran := s.Outcome() != store.Released
	if ran && cited.wasStopped() {
		s.Find(ResultOfStoppedCall, reference)
	}
	if cited.Tool != "" && cited.Tool != redact.Short(s.Tool.Name) {
		s.Find("result_tool_mismatch", "the call was to "+cited.Tool)
		if !ran {
			return nil // It may cite the wrong call, whose key it must not free.
		}
	}
	t.settleKeys(s, cited)
	return t.settleCharges(ctx, s, cited)
}

func (c *Call) wasStopped() bool { return c.Decision == acs.Deny || c.Decision == acs.Defer }

// findCited returns the session's call with this request id, or nil.
func (t *Tracker) findCited(ctx context.Context, s *step.Step, id string) (*Call, error) {
	if open := t.State.byID(id); open != nil {
		return open, nil
	}
	receipt, err := s.Store.Find(ctx, s.SessionID, id)
	switch {
	case err != nil:
		return nil, err
	case receipt == nil && s.Rejected.HasID(s.Request.Request, id),
		receipt != nil && receipt.Kind == auditchain.KindRefusal && acs.HookOf(receipt.Method) == acs.ToolCallRequest:
		return &Call{RequestID: id, Decision: acs.Deny}, nil
	// Claude Code announces a call to its Agent tool as a subagentStart.
	case receipt == nil || receipt.Hook != acs.ToolCallRequest && receipt.Hook != acs.SubagentStart:
		return nil, nil
	}
	return fromReceipt(receipt), nil
}

// OfLostResult returns the call that a lost result cites by either id, or an empty call
// if that is not known. It returns nil for a call that was not let through.
func (t *State) OfLostResult(ctx context.Context, s *step.Step, callID string, mcpID auditchain.Hash) (*Call, error) {
	open := t.find(func(c *Call) bool { return c.RequestID == callID || !mcpID.IsZero() && c.MCPID == mcpID })
	switch {
	case open != nil || !mcpID.IsZero():
		return open, nil
	case callID == "":
		return new(Call), nil
	}
	receipt, err := s.Store.Find(ctx, s.SessionID, callID)
	if receipt == nil {
		return new(Call), err
	}
	if cited := fromReceipt(receipt); !cited.wasStopped() {
		return cited, nil
	}
	return nil, nil
}

// WithholdStopped denies the result of a call that should not have run.
func WithholdStopped(_ context.Context, s *step.Step) error {
	if s.HasFinding(ResultOfStoppedCall) && !s.Observe {
		return step.Deny(ResultOfStoppedCall,
			"This is the result of a call that was not let through, so it is withheld.")
	}
	return nil
}
