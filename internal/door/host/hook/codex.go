package hook

import (
	"regexp"

	"github.com/guardian/guardian/pkg/acs"
)

// Codex is OpenAI's coding agent.
var Codex = &Host{
	Name: "codex",
	Events: map[string]Kind{
		"SessionStart": sessionStart, "UserPromptSubmit": prompt, "PreToolUse": call, "PostToolUse": result,
		"SubagentStart": subagentStart, "SubagentStop": subagentStop,
		"PreCompact": compaction, "Stop": stop, "SessionEnd": sessionEnd,
	},
	otherEvents: ignoring("PermissionRequest PostCompact Interrupt StopFailure", map[string]Kind{}),
	read:        readCodex,
	answer:      answerCodex,

	opened:     func(*event) []string { return nil },
	ownFolders: codexFolders,

	prepare: stateDir.noteFork,
	shown:   shownByCodex,
	overdue: (*event).endsTurnOf,
}

func readCodex(e *event) {
	e.turn, e.canRedact = e.field("turn_id"), e.kind == result
	// Codex announces no result for a call that failed, nor for a command that is
	// still running. But the error of a patch only quotes the patch.
	e.mayHideOutput = e.kind == call && e.tool != "apply_patch"
}

// stillRunning matches the header that Codex puts before the output of a command
// that has not ended. Its group is the id by which the model asks for more.
var stillRunning = regexp.MustCompile(`\A(?:(?:Chunk ID|Wall time): .*\n)*Process running with session ID (\d+)\n`)

// shownByCodex finds a call's error, or the output so far of a command that is running.
func shownByCodex(c *openCall) (outputs []acs.Document) {
	for row, end := range c.Transcript.rows(c.Offset, `_call_output"`) {
		output, process := row.Get("payload", "output"), ""
		if header := stillRunning.FindStringSubmatch(output.View.Text()); header != nil {
			process = header[1]
		}
		isFirst := c.HostID != "" && row.View.Get("payload", "call_id").Text() == c.HostID
		if output.View.IsZero() || !isFirst && (process == "" || process != c.Process) {
			continue
		}
		outputs, c.Offset, c.Process = append(outputs, output), end, process
		if process == "" {
			c.Status = "failure"
			break
		}
	}
	return outputs
}

// answerCodex says no more than it must: Codex takes a member that it does not
// expect for a failure of the hook, and then goes ahead.
func answerCodex(e *event, v verdict) object {
	switch {
	case v.decision == acs.Allow || e.kind == unknown || e.kind == sessionEnd:
		return nil
	case e.kind == call && v.decision == acs.Modify:
		// Of these two tools' input, Codex takes back only the command.
		onlyCommand := e.input.View.With("command", acs.Quote(v.value.View.Get("command").Text()))
		if e.tool != "Bash" && e.tool != "apply_patch" || v.value.View == onlyCommand {
			return hookSpecific(e, object{"permissionDecision": acs.Allow, "updatedInput": v.value.JSON})
		}
		v.reason += " That takes a change which Codex cannot make."
		fallthrough
	case e.kind == call:
		return hookSpecific(e, object{"permissionDecision": acs.Deny, "permissionDecisionReason": v.reason})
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
