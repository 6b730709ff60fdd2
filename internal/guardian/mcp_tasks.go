package guardian

import (
	"cmp"
	"context"

	"github.com/guardian/guardian/pkg/acs"
)

// An MCP server may answer a call with a task, which has only begun. All that it later
// says of that task is the tool's output, and the task's end settles the call. A client
// may fetch the result at any time and more than once, so the call is kept in the store.
const mcpTasks claimKind[call] = "mcp_task"

var mcpTaskUnknown = objection{"mcp_call_not_open",
	"This task was not started by a call of this session, so the rules for its tool cannot be applied. Call the tool again."}

func (j *judgement) taskClaim(id string) string {
	return j.claimName("task", j.SessionID, j.mcpServer().Name, id)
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
func (j *judgement) readTaskReport() (taskReport, bool) {
	message := j.step.Payload
	isReply := message.Get("method").IsZero()
	var r taskReport
	var task acs.Value
	switch method, _ := acs.SplitMCP(j.Method); {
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
	r.id = cmp.Or(j.Metadata.Get(serverMember, "task").Text(), r.id)
	return r, true
}

// pairTaskAndCall makes a message about a task a result of the call that started it.
func (j *judgement) pairTaskAndCall(ctx context.Context) (*objection, error) {
	report, isReport := j.readTaskReport()
	if !isReport {
		return nil, nil
	}
	name := j.taskClaim(report.id)
	calls, err := mcpTasks.read(ctx, j, name)
	if err != nil {
		return nil, err
	}
	c, known := calls[name]
	if !known {
		if report.result.IsZero() || j.isClientsResult(report.result) {
			return nil, nil
		}
		return &mcpTaskUnknown, nil
	}

	if report.status == "failed" || report.status == "cancelled" {
		report.failure = cmp.Or(report.failure, acs.Value{}.With("message", acs.Quote(report.status)))
	}
	j.unfinished = report.result.IsZero() && report.failure.IsZero() && report.status != "completed"
	j.step.Hook, j.step.Task, j.step.Tool.Name = acs.ToolCallResult, true, c.Tool
	j.step.Payload = report.asCallReply(j.step.Payload)
	j.close(&c)
	j.settleKeys(&c)
	return nil, nil
}

// isClientsResult reports whether a task's result is that of sampling or elicitation,
// which under 2025-11-25 a client may run as tasks of its own.
func (j *judgement) isClientsResult(result acs.Value) bool {
	isFromServer := !j.Metadata.Get(serverMember, "task").IsZero()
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
