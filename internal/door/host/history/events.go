package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An event is what Claude Code writes to a hook.
type event struct {
	Name      string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	Cwd       string `json:"cwd,omitzero"`
	PromptID  string `json:"prompt_id,omitzero"`
	AgentID   string `json:"agent_id,omitzero"`

	Prompt      string `json:"prompt,omitzero"`
	LastMessage string `json:"last_assistant_message,omitzero"`

	Tool   string         `json:"tool_name,omitzero"`
	CallID string         `json:"tool_use_id,omitzero"`
	Input  jsontext.Value `json:"tool_input,omitzero"`
	Output jsontext.Value `json:"tool_response,omitzero"`
	Error  string         `json:"error,omitzero"`

	row *row // where it comes from
}

const (
	callEvent   = "PreToolUse"
	promptEvent = "UserPromptSubmit"
)

// notPrompts start the texts that a transcript has in the user's name, and no hook gets.
var notPrompts = []string{"<local-command-", "<bash-", "[Request interrupted"}

// A conversation turns the rows of a session into events.
type conversation struct {
	sessionID string
	events    []event

	row         *row
	cwd         string
	promptID    string           // of the turn that is under way
	lastMessage string           // of the main agent in that turn
	calls       map[string]block // by id; without a name once the result is in
}

// toEvents returns the events that the host gave its hooks as it wrote the rows.
func toEvents(sessionID string, rows []*row) []event {
	c := conversation{sessionID: sessionID, calls: map[string]block{}}
	first, last := map[string]*row{}, map[string]*row{}
	for _, r := range rows {
		first[r.AgentID], last[r.AgentID] = cmp.Or(first[r.AgentID], r), r
	}
	for i, r := range rows {
		c.row, c.cwd = r, cmp.Or(r.Cwd, c.cwd)
		if i == 0 {
			c.add(event{Name: "SessionStart"})
		}
		if r.AgentID != "" && r == first[r.AgentID] {
			c.add(event{Name: "SubagentStart", AgentID: r.AgentID})
		}
		switch r.Type {
		case "user":
			c.addUser(r)
		case "assistant":
			c.addAssistant(r)
		default:
			c.add(event{Name: "PreCompact", AgentID: r.AgentID})
		}
		if r.AgentID != "" && r == last[r.AgentID] {
			c.add(event{Name: "SubagentStop", AgentID: r.AgentID})
		}
		if i == len(rows)-1 {
			c.endTurn()
			c.add(event{Name: "SessionEnd"})
		}
	}
	return c.events
}

func (c *conversation) add(e event) {
	e.SessionID, e.Cwd, e.PromptID, e.row = c.sessionID, c.cwd, c.promptID, c.row
	c.events = append(c.events, e)
}

func (c *conversation) endTurn() {
	if c.promptID != "" {
		c.add(event{Name: "Stop", LastMessage: c.lastMessage})
	}
	c.promptID, c.lastMessage = "", ""
}

func (c *conversation) addAssistant(r *row) {
	if r.AgentID == "" {
		c.lastMessage = r.Message.Content.text()
	}
	for _, b := range r.Message.Content {
		if _, seen := c.calls[b.ID]; b.Type == "tool_use" && !seen {
			c.calls[b.ID] = b
			c.add(event{Name: callEvent, AgentID: r.AgentID, Tool: b.Name, CallID: b.ID, Input: b.Input})
		}
	}
}

func (c *conversation) addUser(r *row) {
	isPrompt := r.AgentID == "" && !r.IsMeta && !r.IsCompactSummary
	for _, b := range r.Message.Content {
		if b.Type == "tool_result" {
			isPrompt = false
			c.addResult(r, b)
		}
	}
	text := r.Message.Content.text()
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	if !isPrompt || text == "" || slices.ContainsFunc(notPrompts, starts) {
		return
	}
	if r.Attachment.Type == "" { // a queued prompt joins the turn
		c.endTurn()
		c.promptID = r.UUID
	}
	c.add(event{Name: promptEvent, Prompt: text})
}

func (c *conversation) addResult(r *row, result block) {
	call := c.calls[result.ToolUseID]
	if call.Name == "" {
		return
	}
	c.calls[call.ID] = block{}
	e := event{Name: "PostToolUse", AgentID: r.AgentID, Tool: call.Name, CallID: call.ID, Input: call.Input}
	if !result.IsError {
		e.Output = result.Content // a subagent's rows may have only what the model read
		if len(r.ToolUseResult) > 0 && len(r.Message.Content) == 1 {
			e.Output = r.ToolUseResult
		}
		c.add(e)
		return
	}
	var message content
	_ = json.Unmarshal(result.Content, &message, lenient) // an error need not have a text
	e.Name, e.Error = "PostToolUseFailure", message.text()
	c.add(e)
	e.Name, e.Error = "PostToolBatch", "" // only then can a hook object to a failure
	c.add(e)
}
