package calls

import (
	"cmp"
	"context"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
)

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
