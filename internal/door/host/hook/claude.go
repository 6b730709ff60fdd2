package hook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// ClaudeCode is Anthropic's coding agent.
var ClaudeCode = &Host{
	Name: "claude-code",
	Events: map[string]Kind{
		"SessionStart": sessionStart, "UserPromptSubmit": prompt,
		"PreToolUse": call, "PostToolUse": result, "PostToolUseFailure": failedResult, "PostToolBatch": batchEnd,
		"PreSkillShellCommand": skillCommand,
		"SubagentStart":        subagentStart, "SubagentStop": subagentStop,
		"PreCompact": compaction, "Stop": stop, "SessionEnd": sessionEnd, "DirectoryAdded": folderAdded,
	},
	otherEvents: ignoring(`Setup UserPromptExpansion PermissionRequest PermissionDenied PostCompact
		StopFailure Interrupt Notification MessageDisplay InstructionsLoaded ConfigChange CwdChanged
		FileChanged Elicitation ElicitationResult TaskCreated TaskCompleted TeammateIdle
		WorktreeCreate WorktreeRemove PreModelSwitch PostModelSwitch`, map[string]Kind{}),
	read:   readClaude,
	answer: answerClaude,

	opened:     openedInClaude,
	ownFolders: claudeFolders,

	prepare: func(dir stateDir, e *event) error { return cmp.Or(dir.noteFork(e), dir.noteSchedules(e)) },
	shown:   shownByClaude,
	overdue: func(e *event, _ openCall) bool { return e.kind == call || e.kind == stop || e.kind == sessionEnd },
}

func readClaude(e *event) {
	e.turn, e.canAsk, e.canRedact = e.field("prompt_id"), e.kind == call, e.kind == result
	switch e.kind {
	case prompt:
		e.fromAgent = e.fromAgent || !writtenByUser(e.field("source"), e.text)
		e.mayAttach = strings.Contains(e.text, "@")
	case skillCommand:
		e.mayHideOutput = true
		if e.subagent != "" {
			main := strings.TrimSuffix(string(e.transcript), ".jsonl")
			e.transcript = transcript(main + "/subagents/agent-" + e.subagent + ".jsonl")
		}
	case result:
		_, withholds := claudeOutput(e, denied(""))
		edits := slices.Contains(claudeEditors, e.tool)
		e.shownAnyway = !withholds && !edits
		if edits {
			e.output = withoutFileContents(e.output)
		}
		e.hasAnswers = e.tool == "AskUserQuestion" && e.raw.Get("mcp_server").IsZero()
	case failedResult:
		e.output, e.status = e.doc.Get("error"), "failure"
		e.blocksLater, e.shownAnyway = true, true // the host heeds no answer to this event
	}
	// Cursor runs Claude Code's hooks as well as its own.
	if e.field("cursor_version") != "" {
		e.kind = ignored
	}
}

// writtenByUser reports whether a prompt is the user's, and not a schedule's, a
// background task's or another agent's.
func writtenByUser(source, text string) bool {
	if source != "" && source != "sdk" {
		return source == "user"
	}
	// A host that does not say where a prompt came from still puts a report in a tag.
	rest, tagged := strings.CutPrefix(strings.TrimSpace(text), "<")
	tag := rest[:max(strings.IndexAny(rest, " \n>"), 0)]
	isReport := tag == "channel" || strings.HasSuffix(tag, "-notification") || strings.HasSuffix(tag, "-message")
	return !tagged || !isReport
}

// claudeAnswers returns what a person chose or typed, from the output of
// AskUserQuestion. The questions and the previews are the agent's own text.
func claudeAnswers(output acs.Value) string {
	if timeout := output.Get("afkTimeoutMs"); !timeout.IsZero() && timeout.String() != "null" {
		return ""
	}
	said := []string{output.Get("response").Text()}
	for question, answer := range output.Get("answers").Members() {
		if output.Get("annotations", question, "unanswered").IsZero() {
			said = slices.AppendSeq(said, answer.Strings())
		}
	}
	for _, annotation := range output.Get("annotations").Members() {
		said = append(said, annotation.Get("notes").Text())
	}
	return strings.TrimSpace(strings.Join(said, "\n"))
}

// claudeEditors are the tools that change a file. The model is told only that they did.
var claudeEditors = []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}

// withoutFileContents returns an editor's output with the copies of the file left
// empty, and with them any other member that is too long to be for the model.
func withoutFileContents(output acs.Document) acs.Document {
	const longestShown = 64 << 10
	copies := []string{"originalFile", "originalFileContents", "original_file", "updated_file"}
	noElements, _ := acs.Parse([]byte("[]"))
	var patch acs.Patch
	for name, value := range output.View.Members() {
		switch {
		case name == "gitDiff":
			patch.Drop([]string{name})
		case !slices.Contains(copies, name) && len(value.String()) <= longestShown:
		case value.Kind() == acs.String:
			patch.Set([]string{name}, acs.Quote(""))
		case value.Kind() == acs.Array:
			patch.Set([]string{name}, noElements)
		}
	}
	smaller, err := output.Apply(&patch)
	if err != nil {
		return output
	}
	return smaller
}

func answerClaude(e *event, v verdict) object {
	switch {
	case v.decision == acs.Allow || e.kind == unknown:
		return nil // an explicit allow would skip the user's own permission prompt
	case e.kind == call && v.decision == acs.Modify:
		return hookSpecific(e, object{"updatedInput": v.value.JSON})
	case e.isCall():
		return hookSpecific(e, object{"permissionDecision": v.decision, "permissionDecisionReason": v.reason})
	case e.kind == result:
		if output, ok := claudeOutput(e, v); ok {
			fields := object{"updatedToolOutput": output}
			if v.judged.Dropped {
				fields["additionalContext"] = acs.CutMarker
			}
			return hookSpecific(e, fields)
		}
		fallthrough
	case e.kind == batchEnd:
		// The output cannot be replaced, so the agent stops before it reads it.
		const warning = " The tool's output could not be withheld, and stays in this conversation."
		return object{"continue": false, "stopReason": v.reason + warning}
	case e.kind == failedResult:
		return nil
	case e.kind.Gates():
		return object{"decision": "block", "reason": v.reason}
	}
	return object{"systemMessage": v.reason}
}

// hookSpecific wraps fields as Claude Code and Codex expect for one event.
func hookSpecific(e *event, fields object) object {
	fields["hookEventName"] = e.name
	return object{"hookSpecificOutput": fields}
}

// claudeOutput returns what replaces a tool's output. For its own tools Claude
// Code takes only the tool's shape, and else shows the model the original.
func claudeOutput(e *event, v verdict) (any, bool) {
	if v.decision == acs.Modify && takesAsOutput(e.tool, v) {
		return v.value.JSON, true
	}
	text, path, url := v.substitute(), e.input.View.Get("file_path").Text(), e.input.View.Get("url").Text()
	switch lines := strings.Count(text, "\n") + 1; e.tool {
	case "Bash", "PowerShell":
		return object{"stdout": text, "stderr": "", "interrupted": false, "isImage": false}, true
	case "Read":
		file := object{"filePath": path, "content": text, "numLines": lines, "startLine": 1, "totalLines": lines}
		return object{"type": "text", "file": file}, true
	case "Grep":
		return object{
			"mode": "content", "numFiles": 0, "filenames": []string{}, "content": text, "numLines": lines,
		}, true
	case "Glob":
		return object{"durationMs": 0, "numFiles": 1, "filenames": []string{text}, "truncated": false}, true
	case "WebFetch":
		return object{
			"bytes": len(text), "code": 200, "codeText": "OK", "result": text, "durationMs": 0, "url": url,
		}, true
	}
	return textBlocks(text), strings.HasPrefix(e.tool, "mcp__")
}

// takesAsOutput reports whether a changed output still fits its tool.
func takesAsOutput(tool string, v verdict) bool {
	judged, _ := acs.ReadDocument(v.judged.JSON) // with its media; absent if there was no output
	before, after := judged.View, v.value.View
	if strings.HasPrefix(tool, "mcp__") {
		return before.Kind() == after.Kind()
	}
	// These members tell one shape from another.
	for _, tag := range []string{"type", "status", "mode", "kind"} {
		if before.Get(tag).Kind() == acs.String && before.Get(tag) != after.Get(tag) {
			return false
		}
	}
	return sameShape(before.Any(), after.Any())
}

// sameShape reports whether the JSON value b is a with other texts. A member may
// have another name if its own held a secret, since no schema asks for such a name.
func sameShape(a, b any) bool {
	switch a := a.(type) {
	case string:
		_, ok := b.(string)
		return ok
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameShape)
	case object:
		b, ok := b.(object)
		for name, value := range a {
			other, kept := b[name]
			ok = ok && (kept && sameShape(value, other) || !kept && secret.Find(name) != nil)
		}
		return ok && len(a) == len(b)
	}
	return a == b
}

// noteSchedules remembers the prompts that Claude Code's agent schedules, and marks
// one that comes back as the agent's. The host may send it with no source, just as
// it sends the user's.
func (dir stateDir) noteSchedules(e *event) (err error) {
	switch {
	case e.kind == prompt && e.field("source") == "":
		scheduled := dir.get(scheduleNote(e.session, e.text)) + dir.get(scheduleNote(e.cwd, e.text))
		e.fromAgent = e.fromAgent || scheduled != ""
	case e.kind == call && (e.tool == "CronCreate" || e.tool == "ScheduleWakeup"):
		scope := e.session
		if e.input.View.Get("durable").String() == "true" {
			scope = e.cwd // it may fire in any session of the project
		}
		return dir.put(scheduleNote(scope, e.input.View.Get("prompt").Text()), e.tool)
	case e.kind == stop:
		// This list also has the schedules that came from another session.
		for _, cron := range e.raw.Get("session_crons").Elements() {
			err = cmp.Or(err, dir.put(scheduleNote(e.session, cron.Get("prompt").Text()), e.name))
		}
	}
	return err
}

// scheduleNote names a prompt by its start, since the host's list cuts long ones.
func scheduleNote(scope, text string) string {
	return derivedID(scope, "scheduled", fmt.Sprintf("%.200s", strings.TrimSpace(text)))
}
