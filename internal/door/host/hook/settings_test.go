package hook_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/door/host/hook"
)

const settingsPolicy = `
policy: test
default: allow
rules:
  - {id: weakened, when: 'agent.hooks == "weakened"', decision: deny, reason: weakened}
  - {id: kept, when: 'agent.hooks == "kept"', decision: deny, reason: kept}
  - {id: unknown, when: 'agent.hooks == ""', decision: deny, reason: unknown}
`

func TestEditOfSettingsIsTriedOnTheFile(t *testing.T) {
	const ours = `{"type": "command", "command": "/bin/guardian hook claude-code || exit 2", "timeout": 16}`
	const settings = `{"disableAllHooks": false, "model": "a", "hooks": {"PreToolUse": [{"hooks": [` + ours + `]}]}}`
	m := newMachine(t, settingsPolicy)
	m.write(".claude/settings.json", settings)
	want := func(want, tool, file string, input map[string]any) {
		t.Helper()
		input["file_path"] = m.path(file)
		if got := m.send(hook.ClaudeCode, "", toolCall(tool, input)); !strings.Contains(got, "Guardian: "+want) {
			t.Errorf("%s %v: got %s, want %s", tool, input, got, want)
		}
	}
	for _, c := range []struct{ old, replacement, want string }{
		{`"a"`, `"b"`, "kept"},
		{`16}`, `16}, {"type": "command", "command": "fmt"}`, "kept"},
		{`16`, `0`, "weakened"},
		{`exit 2`, `true`, "weakened"},
		{`PreTool`, `PostTool`, "weakened"},
		{`[{"hooks"`, `[{"matcher": "Read", "hooks"`, "weakened"},
		{`false`, `true`, "weakened"},
		{`"a",`, `"a"`, "weakened"}, // the host would ignore the broken file
		{`absent`, `b`, "unknown"},
	} {
		edit := map[string]any{"old_string": c.old, "new_string": c.replacement}
		want(c.want, "MultiEdit", ".claude/settings.json", map[string]any{"edits": []any{edit}})
		want(c.want, "Edit", ".claude/settings.json", edit)
	}
	want("kept", "Write", ".claude/settings.json", map[string]any{"content": strings.ReplaceAll(settings, ", ", ",\n")})
	want("weakened", "Write", ".claude/settings.json", map[string]any{"content": "{}"})
	want("kept", "Write", ".claude/settings.local.json", map[string]any{"content": "{}"})
	want("unknown", "Write", "elsewhere/.claude/settings.json", map[string]any{"content": "{}"})
}
