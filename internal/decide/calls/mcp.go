package calls

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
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

// isRunningMCP reports whether c is a wrapped call that the client may have passed to its server.
func (c *Call) isRunningMCP() bool {
	return !c.Time.IsZero() && (step.GoesAhead(c.Decision) || c.AskedLocally)
}

func (t *State) runningMCPCalls() (n int) {
	for i := range t.Open {
		if t.Open[i].isRunningMCP() {
			n++
		}
	}
	return n
}

// admitMCPCall finds the call that a wrapped call continues. If there is none, it
// checks that the session has room for a new one.
func (t *Tracker) admitMCPCall(s *step.Step) error {
	params := s.Payload.Get("params")
	state := params.Get("requestState")
	if state.Kind() == acs.String || params.Get("inputResponses").Kind() == acs.Object {
		next := nextRound(s, roundsDigest(s), state)
		t.continued = t.State.find(func(c *Call) bool { return c.NextRound == next })
	}
	s.LaterRound = t.continued != nil
	if s.LaterRound || t.State.runningMCPCalls() < maxOpenMCP {
		return nil
	}
	// A client need not send a next round, nor say that it will not.
	abandoned := t.State.find(func(c *Call) bool { return !c.NextRound.IsZero() && s.Now().Sub(c.Time) > mcpPatience })
	if abandoned == nil {
		return step.Deny("too_many_open_calls", fmt.Sprintf("This session has %d MCP calls that await a reply. "+
			"Wait for some to end, or cancel them, and send the call again.", maxOpenMCP))
	}
	t.Change.Closed = abandoned.RequestID
	return nil
}

// roundsDigest returns the digest of what is the same in each round of a call.
func roundsDigest(s *step.Step) auditchain.Hash {
	user := s.Metadata.Get("user_context", "user_id")
	return s.Digest.Sum(fmt.Appendf(nil, "MCP call %+q %+q %+q %s", s.MCPServer().Name, user, s.Tool.Name, s.Arguments))
}

// nextRound returns the digest that identifies the next round of a call.
func nextRound(s *step.Step, callDigest auditchain.Hash, requestState acs.Value) auditchain.Hash {
	return s.Digest.Sum(fmt.Appendf(nil, "next round %s %s", callDigest, requestState.Text()))
}

// noteMCPReply has a call wait for its next round or for its task, if the reply says so.
func (t *Tracker) noteMCPReply(s *step.Step, c Call) {
	result := s.Payload.Get("result")
	if id := startedTask(result); id != "" {
		t.unfinished = true
		tasks.Write(s, taskClaim(s, id), c)
		return
	}
	if result.Get("resultType").Text() == "input_required" && c.isRunningMCP() {
		c.MCPID, c.Time = auditchain.Hash{}, s.Now().UTC()
		c.NextRound = nextRound(s, c.Digest, result.Get("requestState"))
		t.unfinished = true
		s.IfAllowed(func() { t.Change.Reopened = &c })
	}
}

// Counts returns the counts that rules see. In a later round they leave out the first,
// so that each round is judged as the first was.
func (t *Tracker) Counts() (total, turn policy.Calls) {
	uncount := func(calls policy.Calls) policy.Calls {
		if t.continued == nil {
			return calls
		}
		if n := calls.ByTool[t.continued.Tool]; n.Allowed > 0 {
			n.Allowed--
			calls.Allowed--
			calls.ByTool = maps.Clone(calls.ByTool)
			calls.ByTool[t.continued.Tool] = n
		}
		return calls
	}
	return uncount(t.State.Total), uncount(t.State.Turn)
}

// WithoutAnswers returns a later round as it would be without the answers that it brings.
func WithoutAnswers(round acs.Step) *acs.Step {
	round.Payload = round.Payload.With("params", round.Payload.Get("params").With("inputResponses", acs.Value{}))
	round.Fields = slices.DeleteFunc(slices.Clone(round.Fields), func(f acs.Field) bool {
		return f.Pointer == "/params/inputResponses"
	})
	return &round
}

// WaiveRepeatedAsk lifts an ask about a later round, unless the round's answers cause it.
// The tool and its arguments were settled in the first round.
func WaiveRepeatedAsk(v, withoutAnswers *policy.Verdict) {
	for _, m := range v.Matches {
		asksAnyway := slices.ContainsFunc(withoutAnswers.Matches, func(other policy.Match) bool {
			return other.Name() == m.Name() && other.Decision == acs.Ask
		})
		if m.Mode == policy.Enforce && m.Decision == acs.Ask && !asksAnyway {
			return
		}
	}
	step.Lift(v, "This continues a call that was let through.")
}

// joinFirstRound makes a round that goes ahead part of its first, in place of a new call.
func (t *Tracker) joinFirstRound(s *step.Step) {
	round, first := t.Change.Call, t.continued
	if first == nil || !round.isRunningMCP() {
		return
	}
	first.MCPID, first.Time, first.NextRound = round.MCPID, round.Time, auditchain.Hash{}
	t.close(s, first)
	t.Change.Call, t.Change.Reopened = nil, first
	// Effects are held to the first round's record, which also has the approval.
	s.Receipt.Permit, s.Receipt.Untrusted = auditchain.Permit{Local: s.Receipt.Permit.Local}, nil
}

// An MCP server may answer a call with a task, which has only begun. All that it later
// says of that task is the tool's output, and the task's end settles the call. A client
// may fetch the result at any time and more than once, so the call is kept in the store.
var tasks = step.Claims[Call]{Kind: "mcp_task"}

func taskClaim(s *step.Step, id string) string {
	return s.Digest.Name("task", s.SessionID, s.MCPServer().Name, id)
}

// startedTask returns the id of the task that a call's result announces, or "".
// The second form is that of the revision 2025-11-25.
func startedTask(result acs.Value) string {
	if result.Get("resultType").Text() == "task" {
		return result.Get("taskId").Text()
	}
	return result.Get("task", "taskId").Text()
}

// A taskReport is what one message says of a task.
type taskReport struct {
	id, status      string
	result, failure acs.Value // of the call, once it has ended
}

// readTaskReport returns what the step says of a task, and whether it is such a message.
func readTaskReport(s *step.Step) (taskReport, bool) {
	message := s.Payload
	isReply := message.Get("method").IsZero()
	var r taskReport
	var task acs.Value
	method, _ := acs.SplitMCP(s.Method)
	switch {
	case method == "tasks/result" && isReply:
		r.result, r.failure = message.Get("result"), message.Get("error")
		r.id = r.result.Get("_meta", "io.modelcontextprotocol/related-task", "taskId").Text()
	case (method == "tasks/get" || method == "tasks/cancel") && isReply:
		task = message.Get("result")
	case method == "notifications/tasks" || method == "notifications/tasks/status":
		task = message.Get("params")
	default:
		return r, false
	}
	if !task.IsZero() {
		r = taskReport{task.Get("taskId").Text(), task.Get("status").Text(), task.Get("result"), task.Get("error")}
	}
	// The client knows which task it asked about, whatever the reply says.
	r.id = cmp.Or(s.Metadata.Get(step.ServerMember, "task").Text(), r.id)
	return r, true
}

// pairTask makes a message about a task a result of the call that started it.
func (t *Tracker) pairTask(ctx context.Context, s *step.Step) error {
	report, isReport := readTaskReport(s)
	if !isReport {
		return nil
	}
	name := taskClaim(s, report.id)
	calls, err := tasks.Read(ctx, s, name)
	if err != nil {
		return err
	}
	c, known := calls[name]
	if !known {
		if report.result.IsZero() || isClientsResult(s, report.result) {
			return nil
		}
		return step.Deny("mcp_call_not_open", "This task was not started by a call of this session, "+
			"so the rules for its tool cannot be applied. Call the tool again.")
	}

	if report.status == "failed" || report.status == "cancelled" {
		report.failure = cmp.Or(report.failure, acs.Value{}.With("message", acs.Quote(report.status)))
	}
	t.unfinished = report.result.IsZero() && report.failure.IsZero() && report.status != "completed"
	s.Hook, s.Task, s.Tool.Name = acs.ToolCallResult, true, c.Tool
	s.Payload = report.asCallReply(s.Payload)
	t.close(s, &c)
	t.settleKeys(s, &c)
	return nil
}

// isClientsResult reports whether a task's result is that of sampling or elicitation,
// which under 2025-11-25 a client may run as tasks of its own.
func isClientsResult(s *step.Step, result acs.Value) bool {
	isFromServer := !s.Metadata.Get(step.ServerMember, "task").IsZero()
	return !isFromServer && !cmp.Or(result.Get("role"), result.Get("action")).IsZero()
}

// asCallReply returns a message with the task's outcome also where a call's reply has
// it, so that a rule about payload.result.content need not know about tasks.
func (r taskReport) asCallReply(message acs.Value) acs.Value {
	result := message.Get("result")
	for _, name := range []string{"content", "structuredContent", "isError"} {
		if member := r.result.Get(name); !member.IsZero() {
			result = result.With(name, member)
		}
	}
	message = message.With("result", result)
	if r.failure.Kind() == acs.Object {
		message = message.With("error", r.failure)
	}
	return message
}
