// Package loss keeps track of the steps that Guardian could not read or record. The agent
// may have gone on with their content, so each must become a record of its session.
package loss

import (
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

// A Loss is a step that bears on later decisions, and that Guardian refused, shed or
// failed to record.
type Loss struct {
	KeyID     string   `json:"key_id"`
	SessionID string   `json:"session_id"`
	RequestID string   `json:"request_id,omitempty"` // "" if the signature could not be checked
	Hook      acs.Hook `json:"hook,omitempty"`       // "" if the client only said that text was unread

	CallID    string          `json:"call_id,omitempty"` // the call that a result cites
	MCPID     auditchain.Hash `json:"mcp_id,omitzero"`   // of the wrapped call that it answers
	Content   string          `json:"content,omitempty"` // from [taint.ContentName]
	InBatch   bool            `json:"in_batch,omitzero"` // It stands for whatever an unreadable batch held.
	Empty     bool            `json:"empty,omitzero"`
	OnlyMedia bool            `json:"only_media,omitzero"` // It holds images and the like, and no text.
	Subagent  string          `json:"subagent,omitempty"`
}

// mcpContent are the MCP methods whose replies are content for the model.
var mcpContent = []string{"tools/call", "resources/read", "prompts/get", "tasks/get", "tasks/result"}

// hookOf returns the hook of a method if losing its step matters, and else "".
func hookOf(method string, isMCPRequest bool) acs.Hook {
	switch hook := acs.HookOf(method); hook {
	case acs.ToolCallResult, acs.KnowledgeRetrieval, acs.MemoryContextRetrieval,
		acs.AgentTrigger, acs.SubagentStart, acs.SubagentStop:
		return hook
	case acs.MCP:
		name, _ := acs.SplitMCP(method)
		if name == "notifications/tasks" || !isMCPRequest && slices.Contains(mcpContent, name) {
			return hook
		}
	}
	return ""
}

// Of returns what is lost if an authentic request is not taken in, or false.
func Of(key *digest.Key, req *acs.Request) (Loss, bool) {
	payload := req.Payload
	l := Loss{KeyID: req.KeyID, SessionID: req.SessionID, RequestID: req.RequestID}
	l.Hook = hookOf(req.Method, !payload.Get("method").IsZero())
	if req.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadText && l.Hook != acs.SubagentStart {
		l.Hook = ""
		return l, true
	}
	switch l.Hook {
	case "":
		return l, false
	case acs.SubagentStart, acs.SubagentStop:
		l.Subagent = redact.Clip(payload.Get("subagent_session_id").Text(), redact.LongText)
		return l, true
	case acs.AgentTrigger:
		origin := taint.TriggerOrigin(payload)
		if origin == provenance.UserInput || origin == provenance.System {
			return l, false
		}
	case acs.ToolCallResult:
		l.CallID = redact.Clip(strings.ToLower(payload.Get("request_id_ref").Text()), redact.ShortText)
		outputs := payload.Get("outputs")
		if payload.Get("exit_status").Text() == "blocked" && step.IsEmpty(outputs) {
			return l, false
		}
		l.Empty, l.OnlyMedia = step.IsEmpty(outputs), !mayNameDestination(outputs)
	case acs.MCP:
		if name, _ := acs.SplitMCP(req.Method); name == "tools/call" {
			l.MCPID = calls.MCPID(payload.Get("id"))
			l.OnlyMedia = !mayNameDestination(payload.Get("result")) && payload.Get("error").IsZero()
		}
	}
	l.Content = taint.ContentName(key, req)
	return l, true
}

// harmless matches a text that can name no destination: a short word, such as the name
// of a member or a type, or a file in base64.
var harmless = regexp.MustCompile(`^(?:[a-zA-Z_]{0,16}|(?:image|audio|video|application)/[a-z0-9]+|` +
	`(?:data:[\w/+.-]+;base64,)?[\w+/]{64,}=*)$`)

// mayNameDestination reports whether content has any text but that of a wrapped image.
func mayNameDestination(content acs.Value) bool {
	hasFile := false
	for text := range content.Strings() {
		// The start is enough to tell prose from base64, if no character of prose follows.
		judged := min(len(text), 256)
		if !harmless.MatchString(text[:judged]) || strings.ContainsAny(text[judged:], " .@:") {
			return true
		}
		hasFile = hasFile || len(text) >= 64
	}
	return !hasFile && !step.IsEmpty(content)
}
