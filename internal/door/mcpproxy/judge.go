package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/pkg/acs"
)

// methodPrefix turns an MCP method into the ACS method that wraps it.
const methodPrefix = "protocols/MCP/"

// mcpMethods are offered in the handshake. Those after the pattern are for a
// Guardian that reads no patterns.
var mcpMethods = []string{
	"*", "initialize", "server/discover", toolsList, toolsCall, "prompts/list", "prompts/get",
	"resources/list", "resources/templates/list", "resources/read", "resources/subscribe",
	"resources/unsubscribe", "subscriptions/listen", "completion/complete", "logging/setLevel",
	"sampling/createMessage", "elicitation/create", "roots/list", "tasks/get", "tasks/result",
	"tasks/list", "tasks/cancel", "tasks/update", "notifications/tasks", "notifications/tasks/status",
	cancelled, "notifications/message", "notifications/progress", "notifications/resources/updated",
}

// newConnection returns the proxy's connection to its Guardian, for a new session.
func newConnection(connect func() (*acs.Client, error)) *acs.Connection {
	methods := []string{acs.SessionEnd.Method()}
	for _, method := range mcpMethods {
		methods = append(methods, methodPrefix+method)
	}
	return &acs.Connection{Connect: connect, Offer: acs.ClientHello{Methods: methods}}
}

// A denial is the error for a message that the Guardian has decided must not go ahead.
type denial struct{ acs.Result }

func (d denial) Error() string {
	text := "Guardian denied this."
	switch d.Decision {
	case acs.Ask:
		text = "Guardian needs a person's approval first."
	case acs.Defer:
		text = "Guardian cannot decide yet; try again later."
	}
	text = strings.TrimSpace(text + " " + d.Reasoning)
	if len(d.ReasonCodes) > 0 {
		text += fmt.Sprintf(" [%s]", strings.Join(d.ReasonCodes, ", "))
	}
	return text
}

func isDenial(err error, code string) bool {
	d, ok := errors.AsType[denial](err)
	return ok && slices.Contains(d.ReasonCodes, code)
}

// These are shown to the model, so they take nothing from their cause.
var (
	errTooLarge = errors.New("the message is too large for the Guardian; " +
		"ask for less, or raise its max-request-bytes")
	errUndecided = errors.New("no usable decision came from the Guardian; check that " +
		"`guardian serve` is running, and try again (this server's log has the cause)")
)

// isRecorded reports whether the Guardian has recorded the step that judge returned an error for.
func isRecorded(err error) bool {
	d, denied := errors.AsType[denial](err)
	return err == nil || denied && d.ChainHash != ""
}

// judge returns what to forward for m, which travels under a method. The error
// is fit for the model to read.
func (p *proxy) judge(ctx context.Context, method string, m *message) (jsontext.Value, error) {
	result, err := p.guardian.Send(ctx, p.step(method, m, m.Document))
	return p.applyResult(method, m.Document, result, err)
}

// step wraps a message in ACS. The document is m's own, or what was cut from that.
func (p *proxy) step(method string, m *message, d acs.Document) acs.Message {
	server := object{"name": p.Name, "command": p.Command}
	if version := p.version.Load(); version != nil {
		server["version"] = *version
	}
	if m.method == toolsCall {
		server["listed"] = m.listed
	}
	if m.task != nil {
		server["task"] = *m.task
	}
	metadata := d.Metadata()
	metadata["x_guardian_mcp_server"] = server

	// An id cannot be an object. In a tool's definition, a pin's digest is that of the string.
	payload := d.View
	if method == toolsList || method == cancelled {
		payload = payload.QuoteNumbers()
	} else if m.id != nil {
		payload = payload.With("id", m.key())
	}
	return acs.Message{Method: methodPrefix + method, Payload: payload, Metadata: metadata}
}

// applyResult returns what to forward, given the Guardian's answer about a document.
func (p *proxy) applyResult(
	method string, sent acs.Document, result acs.Result, failure error,
) (jsontext.Value, error) {
	if failure != nil {
		p.logf("no decision on %.100s: %v", methodPrefix+method, failure)
	}
	switch {
	case acs.IsTooLarge(failure):
		return nil, errTooLarge
	case failure != nil:
		return nil, errUndecided
	case result.Decision == acs.Allow:
		return sent.JSON, nil
	case result.Decision != acs.Modify:
		return nil, denial{result}
	}
	if names := result.PolicyData.Get("withheld_tools"); !names.IsZero() {
		p.logf("withheld %.1000s; see `guardian pins list`", names)
	}
	modified, err := modify(sent, result)
	return modified.JSON, err
}
