package install

import (
	"context"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/semver"

	"github.com/guardian/guardian/internal/door/host/hook"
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
		gaps: []string{
			"files attached with @: they cannot be denied or redacted",
			"sessions started with --bare or --safe-mode",
			"changing the output of a call that failed, or of a shell line in a skill",
		},
	},
	hook.Codex: {
		dir: ".codex", dirVariable: "CODEX_HOME", userFile: "hooks.json", projectFile: "hooks.json",
		next: "Start Codex and trust the hooks in /hooks. Until then it skips them.",
		gaps: []string{
			"anything, until the hooks are trusted in /hooks",
			"hosted tools such as web search",
			"text typed into a running process",
			"a command's workdir, which hooks are not shown: " +
				"relative paths are resolved in the session's folder",
			"the output of a command that is still running, and an MCP tool's error: " +
				"they cannot be redacted, but taint the session",
		},
	},
	hook.Cursor: {
		dir: ".cursor", userFile: "hooks.json", projectFile: "hooks.json", flat: true,
		next: "Start Cursor again.",
		gaps: []string{
			"withholding the output of tools other than Read and MCP",
			"the lines that Grep finds",
			"Tab completions",
			"cloud agents",
		},
	},
}

// Next returns what the user has yet to do once the hook is installed.
func (f File) Next() string { return layouts[f.Host].next }

// entry returns the handler for an event, inside a group if the host has those.
func (f File) entry(line, event string, kind hook.Kind) jsontext.Value {
	x := handler{Command: line, Timeout: 2 * hook.Deadline.Seconds()}
	if kind.Last() {
		x.Timeout = 3 // the most that Codex takes
	}
	var entry any = &x
	if layouts[f.Host].flat {
		x.FailClosed = kind.Gates() || event == "subagentStart" // which only Cursor can block
	} else {
		x.Type, entry = "command", map[string][]*handler{"hooks": {&x}}
		if kind.Gates() {
			x.OnFailure = "block"
		}
		switch {
		case f.windows: // Windows PowerShell has no ||
		case kind.Gates():
			x.Command += orBlock
		case kind.Stops():
			x.Command += orFail
		}
	}
	text, _ := json.Marshal(entry, jsontext.AllowInvalidUTF8(true)) // nothing else in it can fail
	return text
}

// Before this version, Claude Code ignores a whole settings file that names an
// event it does not know. It knows none of laterEvents.
const claudeSkipsUnknownEvents = "v2.1.101"

var laterEvents = []string{"PostToolBatch", "PreSkillShellCommand", "DirectoryAdded"}

// Outdated returns a warning with its remedy if the host's program on PATH is too old
// to load all the hooks. Otherwise it returns "".
func Outdated(h *hook.Host) string {
	if h != hook.ClaudeCode {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), hook.Deadline)
	defer cancel()
	out, _ := exec.CommandContext(ctx, "claude", "--version").Output() // it need not be there
	version, _, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	if !semver.IsValid("v"+version) || semver.Compare("v"+version, claudeSkipsUnknownEvents) >= 0 {
		return ""
	}
	return "Claude Code " + version + " is too old for some of the hooks; " +
		"update it, and run `guardian install claude-code` again"
}
