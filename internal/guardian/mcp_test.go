//go:build unix

package guardian_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const toolsCall = "protocols/MCP/tools/call"

func mcpCall(s *guardiantest.Session, id, tool string) *guardiantest.Answer {
	return s.Method(toolsCall, fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "method": "tools/call", "params": {"name": %q, "arguments": {"limit": 99}}}`, id, tool))
}

func mcpReply(s *guardiantest.Session, id, text string) *guardiantest.Answer {
	return s.Method(toolsCall, fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "result": {"content": [{"type": "text", "text": %q}]}}`, id, text))
}

func TestWrappedCallsAndRepliesMeetTheRulesForTools(t *testing.T) {
	g := start(t, dispositions+`
  - {id: unread, hooks: [toolCallResult], tools: [mail], decision: deny}
  - {id: no-sampling, hooks: [mcp], when: 'method.endsWith("createMessage")', decision: deny}`)
	s := g.Open()
	mcpCall(s, "1", "wipe").Want(acs.Deny, "too_wide")
	mcpReply(s, "1", "done").Want(acs.Deny, "mcp_call_not_open")

	call := mcpCall(s, "2", "list").Want(acs.Modify)
	mcpCall(s, `"2"`, "mail").Want(acs.Allow)
	mcpReply(s, `"2"`, "hello").Want(acs.Deny, "unread")
	reply := mcpReply(s, "2", "TKN-1").Want(acs.Modify)
	equal(t, "overrides", call.Envelope.Get("result", "modifications").String(), `{"parameter_overrides":{"limit":10}}`)
	equal(t, "redactions", reply.Envelope.Get("result", "modifications").String(), `{"redactions":[{"path":"/result/content/0/text","replacement":"[REDACTED]"}]}`)
	equal(t, "the reply's call", g.Receipt(reply).CallID, call.RequestID)
	mcpReply(s, "2", "again").Want(acs.Deny, "mcp_call_not_open")

	s.Method("protocols/MCP/ping", `{"jsonrpc": "2.0", "id": 3, "method": "ping"}`).Want(acs.Allow)
	s.Method("protocols/MCP/sampling/createMessage", `{"jsonrpc": "2.0", "id": 4, "method": "sampling/createMessage"}`).Want(acs.Deny, "no-sampling")
}

func TestMCPIDIsTakenUntilItsCallEnds(t *testing.T) {
	now := time.Now()
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) { c.Now = func() time.Time { return now } })
	s := g.Open()
	mcpCall(s, "1", "read").Want(acs.Allow)
	mcpCall(s, "1", "write").Want(acs.Deny, "mcp_call_pending")
	s.Method("protocols/MCP/notifications/cancelled", `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}`).Want(acs.Allow)
	mcpCall(s, "1", "write").Want(acs.Allow)

	now = now.Add(time.Hour)
	s.Now = clockAt(now)
	mcpCall(s, "1", "late").Want(acs.Allow)
	equal(t, "the reply's tool", g.Receipt(mcpReply(s, "1", "done").Want(acs.Allow)).Tool, "late")
}

func TestMalformedMCPIsDenied(t *testing.T) {
	s := start(t, guardiantest.AllowAll).Open()
	for _, message := range []string{
		`{}`,
		`{"jsonrpc": "2.0", "id": 1, "method": "tools/call"}`,
		`{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`,
		`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read", "Name": "forbidden"}}`,
		`{"jsonrpc": "2.0", "id": 1, "result": {}, "error": {}}`,
	} {
		s.Method(toolsCall, message).Want(acs.Deny, "mcp_malformed")
	}
}

func TestPinnedMCPVersionMustBeDeclared(t *testing.T) {
	s := start(t, guardiantest.AllowAll).Open()
	const method, ping = "wrapped:mcp-2025-06-18/ping", `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`
	s.Method(method, ping).WantRefusal(acs.CodeCapabilityNotNegotiated, "")
	s.Open(func(h *acs.ClientHello) {
		h.WrappedProtocols = []acs.WrappedProtocol{{Protocol: "MCP", Version: "2025-06-18"}}
	})
	s.Method(method, ping).Want(acs.Allow)
	s.Method("wrapped:mcp-2024-11-05/ping", ping).WantRefusal(acs.CodeCapabilityNotNegotiated, "")
}
