package hook

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// Probe returns the event with which the host would announce a shell command,
// in a new session. Nothing runs the command.
func (h *Host) Probe(command, cwd string) []byte {
	e := object{
		"hook_event_name": "PreToolUse", "session_id": uuid.NewString(), "cwd": cwd,
		"tool_name": "Bash", "tool_input": object{"command": command},
	}
	if h == Cursor {
		e["hook_event_name"], e["tool_name"] = "preToolUse", "Shell"
	}
	text, _ := acs.Marshal(e) // a folder's name may not be UTF-8; the hook then blocks
	return text.Bytes()
}

// Decision returns what a host makes of the answer to a probe, and why.
func (a Answer) Decision() (acs.Decision, string) {
	if a.Code == ExitBlock {
		return acs.Deny, strings.TrimSpace(a.Stderr)
	}
	said, _ := acs.Parse([]byte(a.Stdout)) // silence lets the call through
	inner := said.Get("hookSpecificOutput")
	decision := cmp.Or(inner.Get("permissionDecision").Text(), said.Get("permission").Text(), string(acs.Allow))
	return acs.Decision(decision), cmp.Or(inner.Get("permissionDecisionReason").Text(), said.Get("user_message").Text())
}
