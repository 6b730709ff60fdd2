package guardian

import (
	"context"
	"regexp"
	"time"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// Where Guardian hides a secret from an agent, or cuts a long output, the agent sees
// a stand-in. If it wrote that back, the real text would be lost.

var writtenBack = objection{"redaction_written_back", "This would write [REDACTED] over text that Guardian hid from you, and destroy it. " +
	"Edit only the lines that you mean to change, and leave the hidden ones out of the edit."}

// proxiedStandIns holds, by tool, when the MCP proxy last put a stand-in in a result.
// A coding agent's hook then reports that result again, in a session of its own.
const proxiedStandIns claimKind[time.Time] = "stand-in"

// proxyDelay is the longest that the hook's report may come after the proxy's.
const proxyDelay = time.Minute

// checkStandIns denies a call that writes a stand-in, in a session that has been shown one.
// A notice is proof of that by itself, since a client also shows one while Guardian is down.
func (j *judgement) checkStandIns(ctx context.Context) (*objection, error) {
	if j.step.Hook == acs.ToolCallRequest {
		shown := j.traits.Redacted || secret.HasNotice(j.step.Payload.String())
		if shown && !j.g.config.Observe && policy.WritesStandIn(ctx, j.step) {
			return &writtenBack, nil
		}
		return nil, nil
	}
	if !secret.HasStandIn(j.step.Payload.String()) {
		return nil, nil
	}
	if j.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadText {
		j.noteStandIn() // the client has cut it
	} else if j.step.Hook == acs.ToolCallResult && !j.traits.Redacted {
		name := j.standInClaim()
		shown, err := proxiedStandIns.read(ctx, j, name)
		if j.g.config.Now().Sub(shown[name]) < proxyDelay {
			j.noteStandIn()
		}
		return nil, err
	}
	return nil, nil
}

// noteRedactions remembers that a verdict shows the agent a stand-in.
func (j *judgement) noteRedactions(v *policy.Verdict) {
	if len(v.Edits.Redactions) > 0 && j.step.Hook != acs.AgentResponse {
		j.ifAllowed(j.noteStandIn)
	}
}

func (j *judgement) noteStandIn() {
	if !j.traits.Redacted {
		j.edit().Redacted = true
	}
	if j.step.Wrapped && j.step.Hook == acs.ToolCallResult {
		proxiedStandIns.write(j, j.standInClaim(), j.g.config.Now())
	}
}

// hostPrefix is what a host puts before the name of an MCP server's tool.
var hostPrefix = regexp.MustCompile(`^.*(?:__|:)`)

func (j *judgement) standInClaim() string {
	return j.claimName("tool", hostPrefix.ReplaceAllString(j.step.Tool.Name, ""))
}
