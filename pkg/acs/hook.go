package acs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Hook is a point at which an agent asks, by its short name (section 5).
type Hook string

// The hooks of the steps/ namespace.
const (
	SessionStart           Hook = "sessionStart"
	AgentTrigger           Hook = "agentTrigger"
	TurnStart              Hook = "turnStart"
	UserMessage            Hook = "userMessage"
	AgentResponse          Hook = "agentResponse"
	KnowledgeRetrieval     Hook = "knowledgeRetrieval"
	MemoryContextRetrieval Hook = "memoryContextRetrieval"
	MemoryStore            Hook = "memoryStore"
	ToolCallRequest        Hook = "toolCallRequest"
	ToolCallResult         Hook = "toolCallResult"
	PreCompact             Hook = "preCompact"
	PostCompact            Hook = "postCompact"
	SubagentStart          Hook = "subagentStart"
	SubagentStop           Hook = "subagentStop"
	SkillRegister          Hook = "skillRegister"
	SkillLoad              Hook = "skillLoad"
	SkillUnload            Hook = "skillUnload"
	TurnEnd                Hook = "turnEnd"
	SessionEnd             Hook = "sessionEnd"
)

// MCP is the hook of every wrapped MCP message except tools/call and its
// reply, which are a [ToolCallRequest] and a [ToolCallResult].
const MCP Hook = "mcp"

// A hookSpec is what the standard says about one hook.
type hookSpec struct {
	admits  []Decision
	payload shape
	// data lists the payload's data-bearing members: each is a {value,
	// provenance} wrapper, or with a final "*" a collection of them.
	data []string
	// bare lists the members that carry content without such a wrapper. A hook
	// with no data and no bare members is all content.
	bare []string
}

var (
	audit   = []Decision{Allow}
	gate    = []Decision{Allow, Deny}
	filter  = []Decision{Allow, Modify, Deny}
	anyKind = []Decision{Allow, Modify, Ask, Defer, Deny}
)

var hooks = map[Hook]hookSpec{
	SessionStart:           {admits: gate, payload: sessionStartShape},
	AgentTrigger:           {admits: filter, payload: agentTriggerShape},
	TurnStart:              {admits: gate, payload: turnStartShape},
	UserMessage:            {admits: filter, payload: userMessageShape, data: []string{"content*"}},
	AgentResponse:          {admits: filter, payload: agentResponseShape, data: []string{"content*"}, bare: []string{"reasoning"}},
	KnowledgeRetrieval:     {admits: filter, payload: knowledgeRetrievalShape, data: []string{"query", "results*"}},
	MemoryContextRetrieval: {admits: filter, payload: memoryRetrievalShape, data: []string{"query", "results*"}},
	MemoryStore:            {admits: filter, payload: memoryStoreShape, data: []string{"content"}, bare: []string{"metadata"}},
	ToolCallRequest:        {admits: anyKind, payload: toolCallRequestShape, data: []string{"arguments*"}, bare: []string{"raw_command"}},
	ToolCallResult:         {admits: filter, payload: toolCallResultShape, data: []string{"outputs*"}},
	PreCompact:             {admits: gate, payload: preCompactShape},
	PostCompact:            {admits: []Decision{Allow, Modify}, payload: postCompactShape, data: []string{"summary"}},
	SubagentStart:          {admits: gate, payload: subagentStartShape},
	SubagentStop:           {admits: audit, payload: subagentStopShape, data: []string{"summary"}},
	SkillRegister:          {admits: gate, payload: skillRegisterShape},
	SkillLoad:              {admits: gate, payload: skillLoadShape},
	SkillUnload:            {admits: audit, payload: skillUnloadShape},
	TurnEnd:                {admits: audit, payload: turnEndShape, data: []string{"summary"}},
	SessionEnd:             {admits: audit, payload: sessionEndShape},
	AgBOMSnapshot:          {admits: gate, payload: agbomSnapshotShape},
	AgBOMChanged:           {admits: gate, payload: agbomChangedShape},
	MCP:                    {admits: anyKind},
}

// Hooks returns every hook, sorted by name.
func Hooks() []Hook { return slices.Sorted(maps.Keys(hooks)) }

// Admits reports whether d is a legal answer at h.
func (h Hook) Admits(d Decision) bool { return slices.Contains(hooks[h].admits, d) }

// Method returns the method that sends h. For [MCP] it is a pattern.
func (h Hook) Method() string {
	if h == MCP {
		return mcpPrefix + "*"
	}
	return cmp.Or(agbomMethods[h], "steps/"+string(h))
}

// HookOf returns the hook that a method belongs to, or "" if there is none.
// For wrapped MCP that is [MCP]; [Request.Step] tells tool calls apart.
func HookOf(method string) Hook {
	if name, ok := strings.CutPrefix(method, "steps/"); ok && hooks[Hook(name)].payload != nil && agbomMethods[Hook(name)] == "" {
		return Hook(name)
	}
	for hook, its := range agbomMethods {
		if method == its {
			return hook
		}
	}
	if name, _ := SplitMCP(method); name != "" {
		return MCP
	}
	return ""
}
