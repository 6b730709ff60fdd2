package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// judgeContent is judge for what a server sends, other than its tools. That may be
// large, so media are left out of the step, and text is cut if the Guardian cannot take it.
func (p *proxy) judgeContent(ctx context.Context, method string, m *message) (jsontext.Value, error) {
	sent, result, err := m.Send(func(d acs.Document) (acs.Result, error) {
		return p.guardian.Send(ctx, p.step(method, m, d))
	})
	line, err := p.applyResult(method, sent, result, err)
	if err == nil && sent.Dropped {
		line, err = noteDropped(line)
	}
	if err != nil {
		return nil, err
	}
	if sent.Cut {
		p.logf("cut a message of %d bytes under %.100s, which the Guardian's max-request-bytes does not admit",
			len(m.JSON), method)
	}
	for _, body := range []string{"result", "params"} {
		if err == nil && !m.View.Get(body, "inputRequests").IsZero() {
			line, err = p.judgeInputRequests(ctx, line, body)
		}
	}
	return line, err
}

// inputMethods are the requests that a server may put in a result or a task.
var inputMethods = []string{"elicitation/create", "sampling/createMessage", "roots/list"}

// judgeInputRequests holds each request in a message's inputRequests to the rules that
// it would meet on its own. From 2026-07-28 on, a server sends its requests in no other way.
func (p *proxy) judgeInputRequests(ctx context.Context, line jsontext.Value, body string) (jsontext.Value, error) {
	d, err := acs.ReadDocument(line)
	if err != nil {
		return nil, acs.ErrCannotModify
	}
	var patch acs.Patch
	count := 0
	for name, input := range d.View.Get(body, "inputRequests").Members() {
		method := input.Get("method").Text()
		count++
		if count > maxBatch || isMisspelt(method) || checkCase(input, "method", "params") != nil {
			return nil, errors.New("the server's inputRequests are too many, or are misspelt")
		}
		if !slices.Contains(inputMethods, method) {
			continue
		}
		request := jsonValue(object{"jsonrpc": "2.0", "id": "input", "method": method})
		m := parse(request.With("params", input.Get("params").With("inputRequests", acs.Value{})).Bytes())
		if m.fault != nil {
			return nil, m.fault
		}
		judged, err := p.judgeContent(ctx, method, m)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(judged, m.JSON) {
			patch.Set([]string{body, "inputRequests", name, "params"}, viewOf(judged).Get("params"))
		}
	}
	d, err = d.Apply(&patch)
	return d.JSON, err
}

// isAboutTask reports whether a method's replies or notifications tell of a task.
func isAboutTask(method string) bool {
	return strings.HasPrefix(method, "tasks/") || strings.HasPrefix(method, "notifications/tasks")
}

// failedTask returns what stands in for a notification about a task that was stopped,
// or nil if it needs nothing. A client that only listens would otherwise wait for ever.
func (p *proxy) failedTask(m *message, why error) jsontext.Value {
	params := m.View.Get("params")
	id, status := params.Get("taskId"), params.Get("status").Text()
	if m.method != "notifications/tasks" || id.Kind() != acs.String || status == "working" {
		return nil
	}
	now := time.Now().UTC().Format(time.RFC3339)
	task := object{
		"taskId": id, "status": "failed", "createdAt": now, "lastUpdatedAt": now, "ttlMs": nil,
		"error": object{"code": codeBlocked, "message": explain(withheldResult(why))},
	}
	const subscription = reserved + "subscriptionId"
	if id := m.Get("params", "_meta", subscription).JSON; p.server.isPending(idKey(id)) {
		task["_meta"] = object{subscription: id}
	}
	return encode(object{"jsonrpc": "2.0", "method": m.method, "params": task})
}
