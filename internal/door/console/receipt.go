package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// reasoning returns what the agent was told, less what only the agent needs. Each
// rule's part gets a line, and the rules are listed beside it.
func reasoning(r *auditchain.Receipt) string {
	text := approval.RulesReasoning(r.Reasoning, r.ApprovalID)
	for _, rule := range r.Rules {
		text = strings.Replace(text+" ", " (rule "+rule.Name()+") ", "\n", 1)
	}
	return strings.TrimSpace(text)
}

// recordKind names the kind of a record, for a reader.
func recordKind(r *auditchain.Receipt) string {
	switch r.Kind {
	case auditchain.KindHello:
		return "Handshake"
	case auditchain.KindRefusal:
		return fmt.Sprintf("Refused with error %d", r.ErrorCode)
	case auditchain.KindLoss:
		return "Steps that were not recorded"
	case auditchain.KindApproval:
		return "Approver's answer"
	case auditchain.KindReconciliation:
		if slices.Contains(r.ReasonCodes, string(store.Released)) {
			return "Reconciliation: it did not happen"
		}
		return "Reconciliation: it happened"
	}
	return cmp.Or(hookNames[r.Hook], string(r.Hook), r.Method, string(r.Kind), "Unreadable record")
}

var hookNames = map[acs.Hook]string{
	acs.SessionStart: "Session start", acs.SessionEnd: "Session end",
	acs.TurnStart: "Turn start", acs.TurnEnd: "Turn end",
	acs.AgentTrigger: "Trigger", acs.UserMessage: "User message", acs.AgentResponse: "Response",
	acs.ToolCallRequest: "Call", acs.ToolCallResult: "Result", acs.MCP: "MCP message",
	acs.KnowledgeRetrieval: "Retrieval", acs.MemoryContextRetrieval: "Memory read", acs.MemoryStore: "Memory write",
	acs.PreCompact: "Before compaction", acs.PostCompact: "Compaction",
	acs.SubagentStart: "Subagent start", acs.SubagentStop: "Subagent stop",
	acs.SkillRegister: "Skill registration", acs.SkillLoad: "Skill load", acs.SkillUnload: "Skill unload",
}
