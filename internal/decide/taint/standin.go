package taint

import (
	"context"
	"regexp"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// Where Guardian hides a secret from an agent, or cuts a long output, the agent sees
// a stand-in. If it wrote that back, the real text would be lost.

// proxiedStandIns holds, by tool, when the MCP proxy last put a stand-in in a result.
// A coding agent's hook then reports that result again, in a session of its own.
var proxiedStandIns = step.Claims[time.Time]{Kind: "stand-in"}

// proxyDelay is the longest that the hook's report may come after the proxy's.
const proxyDelay = time.Minute

// CheckStandIns denies a call that writes a stand-in, in a session that has been shown one.
// A notice is proof of that by itself, since a client also shows one while Guardian is down.
func (t *Tracker) CheckStandIns(ctx context.Context, s *step.Step) error {
	if s.Hook == acs.ToolCallRequest {
		shown := t.Redacted || secret.HasNotice(s.Payload.String())
		if shown && !s.Observe && policy.WritesStandIn(ctx, s.Step) {
			return step.Deny("redaction_written_back",
				"This would write [REDACTED] over text that Guardian hid from you, and destroy it. "+
					"Edit only the lines that you mean to change, and leave the hidden ones out of the edit.")
		}
		return nil
	}
	switch {
	case !secret.HasStandIn(s.Payload.String()):
	case s.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadText:
		t.noteStandIn(s) // The client has cut the text.
	case s.Hook == acs.ToolCallResult && !t.Redacted:
		name := standInClaim(s)
		shownAt, err := proxiedStandIns.Read(ctx, s, name)
		if s.Now().Sub(shownAt[name]) < proxyDelay {
			t.noteStandIn(s)
		}
		return err
	}
	return nil
}

// NoteRedactions remembers that a verdict shows the agent a stand-in.
func (t *Tracker) NoteRedactions(s *step.Step, v *policy.Verdict) {
	if len(v.Edits.Redactions) > 0 && s.Hook != acs.AgentResponse {
		s.IfAllowed(func() { t.noteStandIn(s) })
	}
}

func (t *Tracker) noteStandIn(s *step.Step) {
	t.Redacted = true
	if s.Wrapped && s.Hook == acs.ToolCallResult {
		proxiedStandIns.Write(s, standInClaim(s), s.Now())
	}
}

// hostPrefix is what a host puts before the name of an MCP server's tool.
var hostPrefix = regexp.MustCompile(`^.*(?:__|:)`)

func standInClaim(s *step.Step) string {
	return s.Digest.Name("tool", hostPrefix.ReplaceAllString(s.Tool.Name, ""))
}
