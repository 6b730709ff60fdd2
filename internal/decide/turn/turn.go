// Package turn follows the turns of a conversation. Real clients are loose with them,
// so what is amiss is only a finding, for a policy to weigh.
package turn

import (
	"context"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
)

// maxOpen is how many turns are kept open. Some clients never end theirs.
const maxOpen = 8

// State is a session's turns.
type State struct {
	Open []string `json:"turns,omitempty"` // The innermost is last.
}

// Check opens and closes turns, and notes a step that names no open one.
func (t *State) Check(_ context.Context, s *step.Step) error {
	claimed := redact.Short(s.Metadata.Get("turn_id").Text())
	id := redact.Short(s.Payload.Get("turn_id").Text())
	switch s.Hook {
	case acs.TurnStart:
		// The client closes a turn that is refused too, with denied_at_start.
		t.Open = append(slices.Clone(t.Open[max(len(t.Open)+1-maxOpen, 0):]), id)
	case acs.TurnEnd:
		if !slices.Contains(t.Open, id) || claimed != id {
			s.Find("turn_mismatch", "turn_id must be that of an open turn, in the payload and the metadata")
		}
		t.Open = slices.DeleteFunc(slices.Clone(t.Open), func(other string) bool { return other == id })
	case acs.SessionStart, acs.SessionEnd, acs.PreCompact:
	default:
		if len(t.Open) > 0 && !slices.Contains(t.Open, claimed) {
			s.Find("turn_mismatch", "metadata.turn_id is not that of an open turn")
		}
	}
	return nil
}
