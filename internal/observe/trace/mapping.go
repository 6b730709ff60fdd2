package trace

import (
	"cmp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/pkg/acs"
)

// A mapping is how the standard reports one hook.
type mapping struct {
	span     string
	activity activity
	from     sources
}

// sources say where each attribute is in a payload. A path that starts with "#"
// counts a list, and "*" stands for each element of one.
type sources map[string]string

var contentTypes = sources{"acs.content.types": "content/*/type"}

var mappings = map[acs.Hook]mapping{
	acs.SessionStart: {"acs.session", logon, sources{
		"acs.user.id": "user_identity/user_id", "acs.policy_mode": "policy_mode",
	}},
	acs.SessionEnd:   {"acs.session.end", logoff, sources{"acs.session.reason": "reason"}},
	acs.AgentTrigger: {"acs.agent.trigger", lifecycle("Agent Trigger"), sources{"acs.trigger.type": "trigger_type"}},
	acs.TurnStart: {"acs.turn", lifecycle("Turn Start"), sources{
		"acs.turn.id": "turn_id", "acs.turn.triggered_by": "triggered_by", "acs.turn.parent_id": "parent_turn_id",
	}},
	acs.TurnEnd: {"acs.turn.end", lifecycle("Turn End"), sources{
		"acs.turn.id": "turn_id", "acs.turn.outcome": "outcome", "acs.turn.step_count": "step_count",
	}},
	acs.UserMessage:   {"acs.message.user", lifecycle("User Message"), contentTypes},
	acs.AgentResponse: {"acs.message.agent", lifecycle("Agent Response"), contentTypes},

	acs.ToolCallRequest: {"gen_ai.tool.call", activity{processActivity, 1, "Launch"}, sources{
		"acs.capability": "capability", "acs.operation": "operation",
		"acs.tool.provider": "tool/provider", "acs.tool.version": "tool/version",
	}},
	acs.ToolCallResult: {"gen_ai.tool.result", activity{processActivity, 2, "Terminate"}, sources{
		"acs.exit_status": "exit_status", "acs.request_id_ref": "request_id_ref", "acs.duration_ms": "duration_ms",
	}},

	acs.KnowledgeRetrieval: {"acs.knowledge.retrieval", activity{datastoreActivity, 4, "Query"}, sources{
		"acs.results.count": "#results", "acs.source.type": "source/type", "acs.source.name": "source/name",
	}},
	acs.MemoryContextRetrieval: {"acs.memory.retrieval", activity{datastoreActivity, 1, "Read"}, sources{
		"acs.results.count": "#results", "acs.memory_store.name": "memory_store/name",
	}},
	acs.MemoryStore: {"acs.memory.store", activity{datastoreActivity, 5, "Write"}, sources{
		"acs.memory_store.name": "memory_store/name", "acs.operation": "operation",
	}},
	acs.PreCompact: {"acs.compact", activity{datastoreActivity, otherID, "Compact"}, sources{
		"acs.compact.entry_count": "#entries_to_compact", "acs.compact.triggered_by": "triggered_by",
		"acs.compact.estimated_input_tokens": "estimated_input_tokens",
	}},
	acs.PostCompact: {"acs.compact.complete", activity{datastoreActivity, otherID, "Compact Complete"}, sources{
		"acs.compact.entry_count": "#entries_compacted", "acs.compact.lineage_depth_after": "lineage_depth_after",
	}},

	acs.SubagentStart: {"acs.subagent", logon, sources{
		"acs.subagent.session_id": "subagent_session_id", "acs.subagent.parent_session_id": "parent_session_id",
		"acs.subagent.intent_derivation": "intent_derivation",
	}},
	acs.SubagentStop: {"acs.subagent.end", logoff, sources{
		"acs.subagent.session_id": "subagent_session_id", "acs.subagent.outcome": "outcome",
		"acs.subagent.final_chain_hash": "final_chain_hash",
	}},

	acs.SkillRegister: {"acs.skill.register", collect, sources{
		"acs.skill.id": "skill_id", "acs.skill.digest.algorithm": "definition/digest/algorithm",
		"acs.skill.digest.value": "definition/digest/value", "acs.skill.declared_capabilities": "declared_capabilities",
	}},
	acs.SkillLoad: {"acs.skill.load", activity{moduleActivity, 1, "Load"}, sources{
		"acs.skill.id": "skill_id", "acs.skill.digest.algorithm": "digest/algorithm",
		"acs.skill.digest.value": "digest/value",
		"acs.skill.load_trigger": "load_trigger", "acs.skill.load_path": "load_path/*/skill_id",
		"acs.skill.digest_verified": "digest_verified", "acs.skill.registration_ref": "registration_ref",
	}},
	acs.SkillUnload: {"acs.skill.unload", activity{moduleActivity, 2, "Unload"}, sources{
		"acs.skill.id": "skill_id", "acs.skill.reason": "reason", "acs.skill.replaced_by": "replaced_by",
	}},

	acs.AgBOMSnapshot: {"acs.agbom", collect, sources{"acs.agbom.component_count": "#agbom/components"}},
	acs.AgBOMChanged: {"acs.agbom", collect, sources{
		"acs.agbom.change_reason": "reason", "acs.agbom.component_count": "#full_snapshot/components",
	}},

	// The standard has no mapping for this one.
	acs.MCP: {"acs.mcp", lifecycle("MCP Message"), nil},
}

// extract returns the value that a source names.
func extract(payload acs.Value, source string) any {
	source, counts := strings.CutPrefix(source, "#")
	path, member, each := strings.Cut(source, "/*/")
	v := payload.Get(strings.Split(path, "/")...)
	switch {
	case counts && !v.IsZero():
		return int64(len(pluck(v)))
	case each:
		return pluck(v, member)
	}
	return v
}

func (r *report) describeStep(f facts) {
	step := r.step
	// An MCP message may have any members, and they are not the hook's.
	if !step.Wrapped {
		for name, source := range mappings[step.Hook].from {
			f.set(name, extract(step.Payload, source))
		}
	} else if step.Hook == acs.ToolCallResult {
		f.setText("acs.request_id_ref", r.receipt.CallID)
		f.set("acs.exit_status", "success")
		result := step.Payload.Get("result")
		if result.IsZero() || result.Get("isError").String() == "true" {
			f.set("acs.exit_status", "failure")
		}
	}
	switch step.Hook {
	case acs.ToolCallRequest, acs.ToolCallResult:
		f.set("gen_ai.tool.name", cmp.Or(r.receipt.Tool, step.Tool.Name))
	case acs.AgBOMSnapshot, acs.AgBOMChanged:
		f.set("acs.agbom.format", agbom.Canonical)
	}

	var origins, sourceIDs []string
	for _, label := range r.provenance() {
		origins = append(origins, label.Get("origin").Text())
		sourceIDs = append(sourceIDs, label.Get("source_id").Text())
	}
	if origins != nil {
		f.set(originAttribute, origins)
	}
	if slices.ContainsFunc(sourceIDs, func(id string) bool { return id != "" }) {
		f.set(sourceAttribute, sourceIDs)
	}
}

// These two attributes are lists of the same length.
const originAttribute, sourceAttribute = "acs.provenance.origin", "acs.provenance.source_id"
