package hook_test

import (
	"testing"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/pkg/acs"
)

const onePayment = `
policy: payments
default: allow
rules:
  - {id: ask, decision: ask}
limits:
  - {id: one, max: 1}
idempotency:
  - {id: once, key: '"order"'}
`

func TestOnlyAConfirmedAskCounts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host   *hook.Host
		ended  string // what the transcript says of the call
		lost   string // an event at which the Guardian is down
		events []string
		counts bool
	}{
		"declined, and the turn ends":     {host: claude, events: []string{"Stop"}},
		"declined, and the user goes on":  {host: claude, events: []string{"UserPromptSubmit"}},
		"declined, and the agent goes on": {host: claude, ended: `"permissionDecision":{"decision":"reject"}`},
		"declined in Cursor":              {host: cursor, events: []string{"Stop"}},

		"confirmed":           {host: claude, events: []string{"PostToolUse", "Stop"}, counts: true},
		"failed":              {host: claude, events: []string{"PostToolUseFailure", "Stop"}, counts: true},
		"interrupted":         {host: claude, ended: `"toolCallEnded":"stopped_during_run"`, events: []string{"UserPromptSubmit"}, counts: true},
		"result lost":         {host: claude, lost: "PostToolUse", events: []string{"Stop"}, counts: true},
		"confirmed in Cursor": {host: cursor, events: []string{"PostToolUse", "Stop"}, counts: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, file := rigWith(t, onePayment), newTranscript(t)
			pay := func(command string) (acs.Decision, string) {
				if c.host == cursor {
					return r.run(cursor, "beforeShellExecution", `"command":"`+command+`"`).Decision()
				}
				return r.say(claude, "PreToolUse", call("Shell", command), file.member()).Decision()
			}
			r.say(c.host, "UserPromptSubmit", request)
			if decision, reason := pay("pay 1"); decision != acs.Ask {
				t.Fatalf("the first call gets %s: %s", decision, reason)
			}
			if c.ended != "" {
				file.add(`{%s,"message":{"content":[{"tool_use_id":"id-pay 1"}]}}`, c.ended)
			}
			if c.lost != "" {
				r.whileDown(func() { r.say(c.host, c.lost, call("Shell", "pay 1")) })
			}
			for _, name := range c.events {
				r.say(c.host, name, call("Shell", "pay 1"), request)
			}
			if decision, reason := pay("pay 2"); (decision == acs.Deny) != c.counts {
				t.Errorf("the second call gets %s: %s", decision, reason)
			}
		})
	}
}
