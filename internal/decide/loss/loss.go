// Package loss keeps track of the steps that Guardian could not read or record. The agent
// may have gone on with their content, so each must become a record of its session.
package loss

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/authn/keyring"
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

// ExcerptBytes is how much of each end of a message [Guess] looks at.
const ExcerptBytes = 16 << 10

// Guess returns what may have been lost with a message that cannot be read. It is given
// the message, or what there is of its two ends. Nothing proves who sent it, so its
// losses can only make a session stricter.
func Guess(keys *keyring.Ring, message []byte) (losses []Loss) {
	found := findMembers(message)
	keyIDs, methods := found.texts("key_id"), found.texts("method")
	known := slices.IndexFunc(keyIDs, func(id string) bool { return keys.Find(id) != nil })
	if known < 0 {
		return nil
	}
	isCutBatch := bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")) && len(message) >= 2*ExcerptBytes
	for _, session := range found.texts("session_id") {
		if isCutBatch {
			losses = append(losses, Loss{KeyID: keyIDs[known], SessionID: session, InBatch: true})
		}
		for _, method := range methods {
			// A wrapped request repeats its MCP method in the payload.
			name, _ := acs.SplitMCP(method)
			l := Loss{KeyID: keyIDs[known], SessionID: session, Hook: hookOf(method, slices.Contains(methods, name))}
			losses = append(losses, found.guess(l, name)...)
		}
	}
	return losses
}

// guess returns l with each call or subagent that the message may be about.
// Those that the session does not await are passed over later.
func (found members) guess(l Loss, mcpMethod string) (guesses []Loss) {
	switch {
	case l.Hook == "" || l.Hook == acs.SubagentStart:
		return nil
	case l.Hook == acs.ToolCallResult:
		for _, id := range found.texts("request_id_ref") {
			l.CallID = strings.ToLower(id)
			guesses = append(guesses, l)
		}
	case mcpMethod == "tools/call":
		for _, id := range found["id"] {
			l.MCPID = calls.MCPID(id)
			guesses = append(guesses, l)
		}
	}
	if guesses == nil {
		return []Loss{l}
	}
	return guesses
}

// members holds values that were found in a message, by the names of their members.
// A name may have several: in a batch, or beside an output that is an object.
type members map[string][]acs.Value

// member matches the members that say whose step a message is. Inside a string,
// such as a tool's output, the quotes are escaped and do not match.
var member = regexp.MustCompile(`"(id|method|session_id|key_id|request_id_ref)"` +
	`\s*:\s*(-?\d{1,20}|"(?:[^"\\]|\\.){1,1000}")`)

// findMembers returns the values that stand nearest to the ends of a message, where
// the envelope is. An output in its middle may have members of the same names.
func findMembers(message []byte) members {
	const perEnd = 3
	found := members{}
	tail := member.FindAllSubmatch(message[max(len(message)-ExcerptBytes, 0):], -1)
	slices.Reverse(tail)
	head := member.FindAllSubmatch(message[:min(len(message), ExcerptBytes)], -1)
	for _, matches := range [][][][]byte{head, tail} {
		taken := map[string]int{}
		for _, match := range matches {
			name := string(match[1])
			value, err := acs.Parse(match[2])
			taken[name]++
			if err == nil && taken[name] <= perEnd && !slices.Contains(found[name], value) {
				found[name] = append(found[name], value)
			}
		}
	}
	return found
}

func (found members) texts(name string) (texts []string) {
	for _, value := range found[name] {
		if text := value.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
