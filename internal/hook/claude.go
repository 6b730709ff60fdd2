package hook

import (
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// ClaudeCode is Anthropic's coding agent.
var ClaudeCode = &Host{
	Name: "claude-code",
	Events: map[string]Kind{
		"SessionStart": sessionStart, "UserPromptSubmit": prompt,
		"PreToolUse": call, "PostToolUse": result, "PostToolUseFailure": failedResult, "PostToolBatch": batchEnd,
		"SubagentStart": subagentStart, "SubagentStop": subagentStop,
		"PreCompact": compaction, "Stop": stop, "SessionEnd": sessionEnd,
	},
	others: ignoring(`Setup UserPromptExpansion PermissionRequest PermissionDenied PostCompact StopFailure
		Notification MessageDisplay InstructionsLoaded ConfigChange CwdChanged DirectoryAdded FileChanged Elicitation
		ElicitationResult TaskCreated TaskCompleted TeammateIdle WorktreeCreate WorktreeRemove PreModelSwitch
		PostModelSwitch`, map[string]Kind{}),
	read:   readClaude,
	answer: answerClaude,
}

func readClaude(e *event) {
	e.turn, e.canAsk, e.canRedact = e.field("prompt_id"), e.kind == call, e.kind == result
	if e.kind == failedResult {
		e.output, e.status = e.raw.Get("error"), "failure"
		e.heldOver = true // the host heeds no answer to this event
	}
	// What a background task or another agent reports comes as a prompt in a tag.
	if rest, ok := strings.CutPrefix(strings.TrimSpace(e.text), "<"); ok {
		tag := rest[:max(strings.IndexAny(rest, " \n>"), 0)]
		e.relayed = e.relayed || tag == "channel" || strings.HasSuffix(tag, "-notification") || strings.HasSuffix(tag, "-message")
	}
	// Cursor runs Claude Code's hooks as well as its own.
	if e.field("cursor_version") != "" {
		e.kind = ignored
	}
}

func answerClaude(e *event, v verdict) object {
	switch {
	case v.decision == acs.Allow || e.kind == unknown:
		return nil // an explicit allow would skip the user's own permission prompt
	case e.kind == call && v.decision == acs.Modify:
		return specific(e, object{"updatedInput": v.value})
	case e.kind == call:
		return specific(e, object{"permissionDecision": v.decision, "permissionDecisionReason": v.reason})
	case e.kind == result:
		if output, ok := claudeOutput(e, v); ok {
			return specific(e, object{"updatedToolOutput": output})
		}
		fallthrough
	case e.kind == batchEnd:
		// The output cannot be replaced, so the agent stops before it reads it.
		return object{"continue": false, "stopReason": v.reason + " The tool's output could not be withheld, and stays in this conversation."}
	case e.kind == failedResult:
		return nil
	case e.kind.Gates():
		return object{"decision": "block", "reason": v.reason}
	}
	return object{"systemMessage": v.reason}
}

func specific(e *event, fields object) object {
	fields["hookEventName"] = e.name
	return object{"hookSpecificOutput": fields}
}

// claudeOutput returns what replaces a tool's output. For its own tools Claude
// Code takes only the tool's shape, and else shows the model the original.
func claudeOutput(e *event, v verdict) (any, bool) {
	if v.decision == acs.Modify && sameShape(e.output, v.value) {
		return v.value, true
	}
	text, path := v.substitute(), e.input.Get("file_path").Text()
	switch lines := strings.Count(text, "\n") + 1; e.tool {
	case "Bash", "PowerShell":
		return object{"stdout": text, "stderr": "", "interrupted": false, "isImage": false}, true
	case "Read":
		return object{"type": "text", "file": object{"filePath": path, "content": text, "numLines": lines, "startLine": 1, "totalLines": lines}}, true
	case "Grep":
		return object{"mode": "content", "numFiles": 0, "filenames": []string{}, "content": text, "numLines": lines}, true
	case "Glob":
		return object{"durationMs": 0, "numFiles": 1, "filenames": []string{text}, "truncated": false}, true
	case "WebFetch":
		return object{"bytes": len(text), "code": 200, "codeText": "OK", "result": text, "durationMs": 0, "url": e.input.Get("url").Text()}, true
	}
	return textBlocks(text), strings.HasPrefix(e.tool, "mcp__")
}

// sameShape reports whether b is a with other texts. Members that tell one
// shape from another must be the same.
func sameShape(a, b acs.Value) bool {
	for _, tag := range []string{"type", "status", "mode", "kind"} {
		if a.Get(tag).Kind() == acs.String && a.Get(tag) != b.Get(tag) {
			return false
		}
	}
	blank := func(string) string { return "" }
	return a.Rewrite(blank) == b.Rewrite(blank)
}
