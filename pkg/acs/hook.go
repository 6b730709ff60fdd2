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

// hooks gives each hook's decisions, payload, data members and bare members.
var hooks = map[Hook]hookSpec{
	SessionStart:           {gate, sessionStartShape, nil, nil},
	AgentTrigger:           {filter, agentTriggerShape, nil, nil},
	TurnStart:              {gate, turnStartShape, nil, nil},
	UserMessage:            {filter, userMessageShape, []string{"content*"}, nil},
	AgentResponse:          {filter, agentResponseShape, []string{"content*"}, []string{"reasoning"}},
	KnowledgeRetrieval:     {filter, knowledgeRetrievalShape, []string{"query", "results*"}, nil},
	MemoryContextRetrieval: {filter, memoryRetrievalShape, []string{"query", "results*"}, nil},
	MemoryStore:            {filter, memoryStoreShape, []string{"content"}, []string{"metadata"}},
	ToolCallRequest:        {anyKind, toolCallRequestShape, []string{"arguments*"}, []string{"raw_command"}},
	ToolCallResult:         {filter, toolCallResultShape, []string{"outputs*"}, nil},
	PreCompact:             {gate, preCompactShape, nil, nil},
	PostCompact:            {[]Decision{Allow, Modify}, postCompactShape, []string{"summary"}, nil},
	SubagentStart:          {gate, subagentStartShape, nil, nil},
	SubagentStop:           {audit, subagentStopShape, []string{"summary"}, nil},
	SkillRegister:          {gate, skillRegisterShape, nil, nil},
	SkillLoad:              {gate, skillLoadShape, nil, nil},
	SkillUnload:            {audit, skillUnloadShape, nil, nil},
	TurnEnd:                {audit, turnEndShape, []string{"summary"}, nil},
	SessionEnd:             {audit, sessionEndShape, nil, nil},
	AgBOMSnapshot:          {gate, agbomSnapshotShape, nil, nil},
	AgBOMChanged:           {gate, agbomChangedShape, nil, nil},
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
	name, isStep := strings.CutPrefix(method, "steps/")
	if isStep && hooks[Hook(name)].payload != nil && agbomMethods[Hook(name)] == "" {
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
