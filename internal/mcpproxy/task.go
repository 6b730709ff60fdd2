package mcpproxy

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

const maxTasks = 4096

// A task is a call whose result is fetched later.
type task struct{ tool, callID string }

// noteTask remembers the task that a call has become, if it has.
func (p *proxy) noteTask(call *request, result acs.Value) {
	if id := cmp.Or(result.Get("task", "taskId"), result.Get("taskId")); !id.IsZero() {
		p.tasks.Add(id.Text(), task{call.view.Get("params", "name").Text(), call.stepID})
	}
}

// judgeTaskResult holds a result that comes by way of a task to the rules for
// its tool's results. Wrapped, it would meet only those for MCP messages. The
// reply has been judged as such a message already.
func (p *proxy) judgeTaskResult(ctx context.Context, fetch *request, reply jsontext.Value) (jsontext.Value, error) {
	var path []string
	switch fetch.method {
	case "tasks/result":
		path = []string{"result"}
	case "tasks/get":
		path = []string{"result", "result"}
	default:
		return reply, nil
	}
	m := parse(reply)
	output := m.view.Get(path...)
	if output.IsZero() {
		return reply, nil
	}
	t, known := p.tasks.Get(fetch.view.Get("params", "taskId").Text())
	if !known {
		return nil, errors.New("the task was not started through this run of the proxy, so its result cannot be judged")
	}
	status := "success"
	if output.Get("isError").String() == "true" {
		status = "failure"
	}
	result, err := p.decide(ctx, acs.Message{Method: acs.ToolCallResult.Method(), Payload: map[string]any{
		"tool": acs.Tool{Name: t.tool}, "request_id_ref": t.callID, "exit_status": status, "outputs": []any{map[string]any{"value": output}},
	}})
	if err != nil || result.Decision == acs.Allow {
		return reply, err
	}
	for i, r := range result.Modifications.Redactions {
		within, ok := strings.CutPrefix(r.Path, "/outputs/0/value/")
		if !ok {
			return nil, errUnusable
		}
		result.Modifications.Redactions[i].Path = "/" + strings.Join(path, "/") + "/" + within
	}
	return modify(m, result)
}
