package acs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// fieldsOf lists where a step's fields are, marking "+" the labelled and "-"
// the bare. Each pointer must lead to its field's value.
func fieldsOf(t *testing.T, step *acs.Step) string {
	t.Helper()
	var pointers []string
	payload := places(step.Payload)
	for _, field := range step.Fields {
		if field.Value.IsZero() || payload[field.Pointer] != field.Value {
			t.Errorf("%s does not lead to %s in %s", field.Pointer, field.Value, step.Payload)
		}
		switch {
		case field.Bare:
			field.Pointer += "-"
		case field.Provenance == value(label):
			field.Pointer += "+"
		}
		pointers = append(pointers, field.Pointer)
	}
	return strings.Join(pointers, " ")
}

func TestHooks(t *testing.T) {
	table := map[acs.Hook]struct{ admits, fields string }{
		acs.SessionStart:           {"allow deny", "/intent- /platform_context- /policy_mode- /user_identity-"},
		acs.AgentTrigger:           {"allow deny modify", "/intent- /trigger_source- /trigger_type-"},
		acs.TurnStart:              {"allow deny", "/expected_inputs- /parent_turn_id- /triggered_by- /turn_id-"},
		acs.UserMessage:            {"allow deny modify", "/content/0/value+"},
		acs.AgentResponse:          {"allow deny modify", "/content/0/value+ /reasoning-"},
		acs.KnowledgeRetrieval:     {"allow deny modify", "/query/value+ /results/0/value+"},
		acs.MemoryContextRetrieval: {"allow deny modify", "/query/value+ /results/0/value+"},
		acs.MemoryStore:            {"allow deny modify", "/content/value+ /metadata-"},
		acs.ToolCallRequest:        {"allow deny modify ask defer", "/arguments/a~1b~0/value+ /arguments/n/value /raw_command-"},
		acs.ToolCallResult:         {"allow deny modify", "/outputs/0/value+ /outputs/1/value"},
		acs.PreCompact:             {"allow deny", "/entries_to_compact- /estimated_input_tokens- /pre_compact_provenance_summary- /target_summary_tokens- /triggered_by-"},
		acs.PostCompact:            {"allow modify", "/summary/value+"},
		acs.SubagentStart:          {"allow deny", "/intent_derivation- /parent_session_id- /parent_step_id- /subagent_descriptor- /subagent_intent- /subagent_session_id-"},
		acs.SubagentStop:           {"allow", "/summary/value+"},
		acs.SkillRegister:          {"allow deny", "/composition- /declared_capabilities- /definition- /registration_provenance- /skill- /skill_id-"},
		acs.SkillLoad:              {"allow deny", "/declared_capabilities- /digest- /digest_verified- /load_path- /load_trigger- /parent_step_id- /registration_ref- /skill_id-"},
		acs.SkillUnload:            {"allow", "/reason- /replaced_by- /skill_id-"},
		acs.TurnEnd:                {"allow", "/summary/value+"},
		acs.SessionEnd:             {"allow", "/final_chain_hash- /reason- /summary-"},
		acs.AgBOMSnapshot:          {"allow deny", "/agbom- /trigger-"},
		acs.AgBOMChanged:           {"allow deny", "/diff- /reason- /trigger_step_id-"},
		acs.MCP:                    {admits: "allow deny modify ask defer"},
	}
	if len(acs.Hooks()) != len(table) || !slices.IsSorted(acs.Hooks()) {
		t.Errorf("got the hooks %v", acs.Hooks())
	}
	for hook, want := range table {
		for _, decision := range []acs.Decision{acs.Allow, acs.Deny, acs.Modify, acs.Ask, acs.Defer} {
			if got := hook.Admits(decision); got != strings.Contains(want.admits, string(decision)) {
				t.Errorf("%s admits %s: %v", hook, decision, got)
			}
		}
		if got := acs.HookOf(hook.Method()); got != hook {
			t.Errorf("%s belongs to %q", hook.Method(), got)
		}
		if hook == acs.MCP {
			continue
		}
		step := must(request(hook.Method(), value(fullPayloads[hook])).Step())
		if got := fieldsOf(t, step); got != want.fields || step.Hook != hook || step.Wrapped {
			t.Errorf("%s: got %s with %s, want %s", hook, step.Hook, got, want.fields)
		}
	}
}

func TestToolSteps(t *testing.T) {
	bash := acs.Tool{Name: "Bash", Provider: "host", Version: "5"}
	for _, tt := range []struct {
		hook      acs.Hook
		payload   acs.Value
		tool      acs.Tool
		arguments string
	}{
		{acs.ToolCallRequest, value(fullPayloads[acs.ToolCallRequest]), bash, `{"a/b~":"hello","n":null}`},
		{acs.ToolCallRequest, must(acs.Marshal(acs.ToolCall("pwd", nil))), acs.Tool{Name: "pwd"}, `{}`},
		{acs.ToolCallRequest, must(acs.Marshal(acs.ToolCall("", map[string]any{"": 1, "value": 2}))), acs.Tool{}, `{"":1,"value":2}`},
		{acs.ToolCallResult, value(fullPayloads[acs.ToolCallResult]), bash, ``},
	} {
		if step := must(request(tt.hook.Method(), tt.payload).Step()); step.Tool != tt.tool || step.Arguments != value(tt.arguments) {
			t.Errorf("%s: got %v with %s", tt.payload, step.Tool, step.Arguments)
		}
	}
}

func TestStepRefuses(t *testing.T) {
	for _, method := range []string{
		"steps/ToolCallRequest", "steps/mcp", "agbom/Snapshot", "steps/agbomSnapshot", acs.MethodHello, acs.MethodPing,
		"protocols/A2A/send", "protocols/mcp/ping", "protocols/MCP/", "wrapped:mcp-/ping", "wrapped:mcp-1", "wrapped:mcp-1/",
	} {
		_, err := request(method, value("{}")).Step()
		wantRefusal(t, err, acs.CodeMethodNotFound, method)
	}
	_, err := request("steps/toolCallRequest", value(`{"tool":{"name":"Bash"},"arguments":{"a/b":"ls"}}`)).Step()
	wantRefusal(t, err, acs.CodeInvalidParams, "payload/arguments/a~1b must be an object")
}
