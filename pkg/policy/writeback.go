package policy

import (
	"context"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// WritesStandIn reports whether step is a tool call that would put a stand-in, which is
// any text that starts with "[REDACTED", into a file or another store. An agent that was
// shown one in place of a secret would destroy that secret by writing it back.
//
// Searching for a stand-in, removing it and mentioning it in a message do not count.
// Any other use does, and so does one that cannot be read before ctx ends.
func WritesStandIn(ctx context.Context, step *acs.Step) bool {
	if step.Hook != acs.ToolCallRequest || !secret.HasStandIn(step.Payload.String()) {
		return false
	}
	args, _ := step.Arguments.Any().(map[string]any)
	return action.WritesStandIn(ctx, action.Call{
		Tool:       step.Tool.Name,
		Args:       args,
		RawCommand: step.Payload.Get("raw_command").Text(),
	})
}
