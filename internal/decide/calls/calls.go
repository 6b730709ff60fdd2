// Package calls counts a session's tool calls, and ties each result to its call.
package calls

import (
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// The bounds on the state. They keep a step's cost level.
const (
	// maxOpen is how many calls are awaited, beside the MCP calls that are running.
	// The store can still find an older native call.
	maxOpen = 256
	// maxTools is how many tools are counted one by one.
	maxTools = 1024
)

// A Call is a tool call that was decided.
type Call struct {
	RequestID    string       `json:"request_id"` // in lower case
	Tool         string       `json:"tool"`
	Decision     acs.Decision `json:"decision"`
	Reserved     bool         `json:"reserved,omitzero"` // It took an idempotency key.
	Charged      bool         `json:"charged,omitzero"`  // It is a local ask that drew on a limit.
	AskedLocally bool         `json:"asked_locally,omitzero"`
	// Reach is where it gets its result from.
	Reach provenance.Reach `json:"reach,omitempty"`
	// Subagent made the local ask, in a client whose subagents share its session.
	Subagent string `json:"subagent,omitempty"`

	// A wrapped MCP call has these too.
	MCPID auditchain.Hash `json:"mcp_id,omitzero"`
	Time  time.Time       `json:"time,omitzero"`
	// Digest is the same in each of its rounds. NextRound is set while it waits for one.
	Digest    auditchain.Hash `json:"digest,omitzero"`
	NextRound auditchain.Hash `json:"next_round,omitzero"`
}

// fromReceipt returns the call that a receipt is of.
func fromReceipt(r *auditchain.Receipt) *Call {
	return &Call{
		RequestID:    strings.ToLower(r.RequestID),
		Tool:         r.Tool,
		Decision:     r.Decision,
		Reserved:     len(r.IdempotencyKeys) > 0,
		Charged:      len(r.Charges) > 0,
		AskedLocally: r.Permit.Local,
		Reach:        provenance.UnknownReach,
	}
}

// State is a session's calls.
type State struct {
	Total policy.Calls `json:"total"`
	Turn  policy.Calls `json:"turn"`
	Open  []Call       `json:"open,omitempty"` // They await a result, the oldest first.
}

// A Change is what one record adds to the State.
type Change struct {
	NewTurn  bool   `json:"new_turn,omitzero"`
	Call     *Call  `json:"call,omitzero"`
	Closed   string `json:"closed,omitempty"`  // the request id of a call that is no longer awaited
	Reopened *Call  `json:"reopened,omitzero"` // the closed call, if it is an MCP call that goes on
	// Declined has the request ids of the local asks whose turn has ended with no result.
	Declined *[]string `json:"declined,omitzero"`
}

// Apply adds a change to t.
func (t *State) Apply(c Change) {
	if c.NewTurn {
		t.Turn = policy.Calls{}
	}
	if c.Closed != "" {
		t.Open = slices.DeleteFunc(t.Open, func(open Call) bool { return open.RequestID == c.Closed })
	}
	if c.Declined != nil {
		t.Open = slices.DeleteFunc(t.Open, func(open Call) bool { return slices.Contains(*c.Declined, open.RequestID) })
	}
	if c.Reopened != nil {
		t.await(*c.Reopened)
	}
	if c.Call != nil {
		t.Count(c.Call.Tool, c.Call.Decision)
		t.await(*c.Call)
	}
}

func (t *State) await(c Call) {
	if !step.GoesAhead(c.Decision) && c.Decision != acs.Ask {
		return
	}
	if !c.MCPID.IsZero() {
		t.Open = slices.DeleteFunc(t.Open, func(open Call) bool { return open.MCPID == c.MCPID })
	}
	if len(t.Open) >= maxOpen && len(t.Open)-t.runningMCPCalls() >= maxOpen {
		oldest := slices.IndexFunc(t.Open, func(open Call) bool { return !open.isRunningMCP() })
		// This usually moves nothing, where slices.Delete would move all the rest.
		copy(t.Open[1:], t.Open[:oldest])
		t.Open = t.Open[1:]
	}
	t.Open = append(t.Open, c)
}

// Count adds a call that was allowed or denied to the counts of the session and of its turn.
func (t *State) Count(tool string, decision acs.Decision) {
	count(&t.Total, tool, decision)
	count(&t.Turn, tool, decision)
}

func count(calls *policy.Calls, tool string, decision acs.Decision) {
	n, known := calls.ByTool[tool]
	switch {
	case step.GoesAhead(decision):
		calls.Allowed++
		n.Allowed++
	case decision == acs.Deny:
		calls.Denied++
		n.Denied++
	default:
		return
	}
	if !known && len(calls.ByTool) == maxTools {
		calls.Partial = true
		return
	}
	if calls.ByTool == nil {
		calls.ByTool = map[string]policy.Count{}
	}
	calls.ByTool[tool] = n
}

// find returns a copy of the oldest open call that matches, or nil.
func (t *State) find(match func(*Call) bool) *Call {
	for i := range t.Open {
		if match(&t.Open[i]) {
			return new(t.Open[i])
		}
	}
	return nil
}

func (t *State) byID(requestID string) *Call {
	return t.find(func(c *Call) bool { return c.RequestID == requestID })
}

// A Tracker follows one step's effect on a session's calls.
type Tracker struct {
	State  *State // State is only read.
	Change Change

	continued  *Call // It is the MCP call of which the step is a later round.
	unfinished bool  // The step is a reply that does not end its MCP call.
}

// Finish completes the change, now that the decision is known.
func (t *Tracker) Finish(s *step.Step) {
	switch s.Hook {
	case acs.ToolCallRequest:
		t.Change.Call = newCall(s)
		t.joinFirstRound(s)
	case acs.ToolCallResult:
		t.noteExit(s)
	case acs.TurnStart, acs.UserMessage:
		t.Change.NewTurn = step.GoesAhead(s.Receipt.Decision)
	}
}

func newCall(s *step.Step) *Call {
	c := fromReceipt(&s.Receipt)
	c.RequestID, c.Charged = s.CallID(), c.Charged && c.AskedLocally
	c.Reach = s.Reach
	if c.AskedLocally {
		c.Subagent = subagentIn(s.Metadata)
	}
	if s.Wrapped {
		c.MCPID, c.Time, c.Digest = MCPID(s.MCPID), s.Now().UTC(), roundsDigest(s)
	}
	return c
}

// noteExit records how a result says that its call ended.
func (t *Tracker) noteExit(s *step.Step) {
	r := &s.Receipt
	switch {
	case !s.Wrapped:
		r.ExitStatus = redact.Short(s.Payload.Get("exit_status").Text())
		if r.CallID == "" { // No call was found, or the step was denied before one was sought.
			r.CitedID = redact.Short(strings.ToLower(s.Payload.Get("request_id_ref").Text()))
		}
	case t.unfinished: // A later reply says how the call ended.
	case s.Outcome() == store.Confirmed:
		r.ExitStatus = "success"
	default:
		r.ExitStatus = "failure"
	}
}
