package install

import (
	"context"
	"os/exec"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/guardian/guardian/internal/door/host/hook"
)

// Before this version, Claude Code ignores a whole settings file that names an
// event it does not know. It knows none of laterEvents.
const claudeSkipsUnknownEvents = "v2.1.101"

var laterEvents = []string{"PostToolBatch", "PreSkillShellCommand"}

// Outdated says so, with the remedy, if the host's program on PATH is too old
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
