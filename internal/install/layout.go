package install

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/hook"
)

// A layout is how a host keeps its hooks.
type layout struct {
	dir, dirVariable      string
	userFile, projectFile string
	flat                  bool // an event lists handlers, not groups of them

	next string   // what the user has yet to do after an installation
	gaps []string // what no hook of this host covers
}

var layouts = map[*hook.Host]layout{
	hook.ClaudeCode: {
		// The lines hold this machine's paths, so they stay out of the shared settings.json.
		dir: ".claude", dirVariable: "CLAUDE_CONFIG_DIR", userFile: "settings.json", projectFile: "settings.local.json",
		next: "Start Claude Code again.",
		gaps: []string{"files attached with @", "sessions started with --bare or --safe-mode", "changing the output of a call that failed"},
	},
	hook.Codex: {
		dir: ".codex", dirVariable: "CODEX_HOME", userFile: "hooks.json", projectFile: "hooks.json",
		next: "Start Codex and trust the hooks in /hooks. Until then it skips them.",
		gaps: []string{"anything, until the hooks are trusted in /hooks", "hosted tools such as web search", "text typed into a running process"},
	},
	hook.Cursor: {
		dir: ".cursor", userFile: "hooks.json", projectFile: "hooks.json", flat: true,
		next: "Start Cursor again.",
		gaps: []string{"withholding the output of tools other than Read and MCP", "Tab completions", "cloud agents"},
	},
}

// Next returns what the user has yet to do once the hook is installed.
func (f File) Next() string { return layouts[f.Host].next }

// entry returns what an event's list gets.
func (l layout) entry(line, event string, kind hook.Kind) jsontext.Value {
	x := handler{Command: line, Timeout: 2 * hook.Deadline.Seconds()}
	if kind.Last() {
		x.Timeout = 3 // the most that Codex takes
	}
	var entry any = &x
	if l.flat {
		x.FailClosed = kind.Gates() || event == "subagentStart" // which only Cursor can block
	} else {
		x.Type, entry = "command", map[string][]*handler{"hooks": {&x}}
		if kind.Gates() {
			x.Command, x.OnFailure = line+orBlock, "block"
		} else if kind.Stops() {
			x.Command = line + orFail
		}
	}
	text, _ := json.Marshal(entry, jsontext.AllowInvalidUTF8(true)) // nothing else in it can fail
	return text
}
