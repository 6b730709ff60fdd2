package hook

import "github.com/guardian/guardian/pkg/acs"

// Codex is OpenAI's coding agent.
var Codex = &Host{
	Name: "codex",
	Events: map[string]Kind{
		"SessionStart": sessionStart, "UserPromptSubmit": prompt, "PreToolUse": call, "PostToolUse": result,
		"SubagentStart": subagentStart, "SubagentStop": subagentStop,
		"PreCompact": compaction, "Stop": stop, "SessionEnd": sessionEnd,
	},
	others: ignoring("PermissionRequest PostCompact Interrupt StopFailure", map[string]Kind{}),
	read:   func(e *event) { e.turn, e.canRedact = e.field("turn_id"), e.kind == result },
	answer: answerCodex,
}

// answerCodex says no more than it must: Codex takes a member that it does not
// expect for a failure of the hook, and then goes ahead.
func answerCodex(e *event, v verdict) object {
	switch {
	case v.decision == acs.Allow || e.kind == unknown || e.kind == sessionEnd:
		return nil
	case e.kind == call && v.decision == acs.Modify:
		// Of these two tools' input, Codex takes back only the command.
		if e.tool != "Bash" && e.tool != "apply_patch" || v.value == e.input.With("command", acs.Quote(v.value.Get("command").Text())) {
			return specific(e, object{"permissionDecision": acs.Allow, "updatedInput": v.value})
		}
		v.reason += " That takes a change which Codex cannot make."
		fallthrough
	case e.kind == call:
		return specific(e, object{"permissionDecision": acs.Deny, "permissionDecisionReason": v.reason})
	case e.kind == result:
		// The reason takes the place of the output, and must not be blank.
		return object{"decision": "block", "reason": "[Changed by Guardian]\n" + v.substitute()}
	case e.kind == prompt:
		return object{"decision": "block", "reason": v.reason}
	case e.kind == compaction:
		return object{"continue": false, "stopReason": v.reason}
	}
	return object{"systemMessage": v.reason}
}
