package subagent

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// NoteStop ends the subagent that a subagentStop names, and reads its session. A subagent
// that had no session of its own is known to be neither clean nor tainted.
func NoteStop(ctx context.Context, s *step.Step) error {
	if s.Hook != acs.SubagentStop {
		return nil
	}
	id := s.Payload.Get("subagent_session_id").Text()
	stops.Write(s, s.Digest.Name(s.SessionID, id), s.Seq())
	child, err := s.Peek(ctx, id)
	switch {
	case err != nil:
		return err
	case child.ParentID == s.SessionID:
		checkFinalHash(s, child.Head.ChainHash)
		s.Absorb(child)
		s.Child = child
	case !child.Head.ChainHash.IsZero():
		s.Find("subagent_unknown", id)
		s.Child = &step.Peer{Tainted: true} // Another's session cannot vouch for the report.
	}
	return nil
}

// EndChildren ends all the subagents of a session that is ending.
func (t *State) EndChildren(s *step.Step) {
	checkFinalHash(s, s.Head.ChainHash)
	if t.HasChildren {
		stops.Write(s, s.Digest.Name(s.SessionID), s.Seq())
	}
}

// checkFinalHash compares the step's final_chain_hash with a head. A client that
// keeps no chain sends none (section 8.6).
func checkFinalHash(s *step.Step, head auditchain.Hash) {
	claimed := s.Payload.Get("final_chain_hash").Text()
	if claimed != "" && !strings.EqualFold(claimed, head.String()) {
		s.Find("final_chain_hash_mismatch", "the head was "+head.String())
	}
}

// ReadLostStops has a parent share all that the subagents whose stop was lost have
// read. That hook cannot be denied, so the parent has gone on with their report.
func (t *State) ReadLostStops(ctx context.Context, s *step.Step) error {
	for _, id := range t.LostStops {
		child, err := s.Peek(ctx, id)
		if err != nil {
			return err
		}
		s.Find("subagent_stop_missed", id)
		if child.ParentID != s.SessionID {
			child = &step.Peer{Unread: true} // It had no session, so only its report was new.
		}
		s.Absorb(child)
	}
	t.LostStops = nil
	return nil
}

// LoseStop notes that the stop of a subagent was lost, and reports whether it could.
func (t *State) LoseStop(s *step.Step, childID string) bool {
	if len(t.LostStops) >= maxLostStops || childID == "" {
		return false
	}
	if !slices.Contains(t.LostStops, childID) {
		t.LostStops = append(slices.Clip(t.LostStops), childID)
		s.Find("step_lost", string(acs.SubagentStop))
	}
	return true
}

// LoseStart keeps a subagent from acting whose start got no decision, unless another
// start has had one.
func LoseStart(ctx context.Context, s *step.Step, childID string) error {
	name := s.Digest.Name(s.Principal(), childID)
	found, err := spawns.Read(ctx, s, name)
	if err == nil && len(found) == 0 {
		spawns.Write(s, name, spawn{Denied: true})
		s.Find("step_lost", string(acs.SubagentStart))
	}
	return err
}
