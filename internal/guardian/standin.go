package guardian

import (
	"context"
	"strings"

	"github.com/guardian/guardian/internal/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// Where Guardian hides a secret from an agent, or cuts a long output, the agent sees
// a stand-in. If it wrote that back, the real text would be lost.

var writtenBack = objection{"redaction_written_back", "This would write [REDACTED] over text that Guardian hid from you, and destroy it. " +
	"Edit only the lines that you mean to change, and leave the hidden ones out of the edit."}

// checkStandIns denies a call that writes a stand-in, in a session that has been shown one.
func (j *judgement) checkStandIns(ctx context.Context) (*objection, error) {
	if j.traits.Redacted && policy.WritesStandIn(ctx, j.step) {
		return &writtenBack, nil
	}
	// The client has cut this output, or it comes through the MCP proxy, which has another session.
	mayHaveOne := j.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadText ||
		j.step.Hook == acs.ToolCallResult && strings.HasPrefix(strings.ToLower(j.step.Tool.Name), "mcp")
	if !j.traits.Redacted && mayHaveOne && j.step.Hook != acs.ToolCallRequest && secret.HasStandIn(j.step.Payload.String()) {
		j.edit().Redacted = true
	}
	return nil, nil
}

// noteRedactions remembers that a verdict shows the agent a stand-in.
func (j *judgement) noteRedactions(v *policy.Verdict) {
	if len(v.Edits.Redactions) > 0 && !j.traits.Redacted && j.step.Hook != acs.AgentResponse {
		j.ifAllowed(func() { j.edit().Redacted = true })
	}
}
