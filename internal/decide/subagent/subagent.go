// Package subagent ties a subagent's session to its parent's. A subagent may do no more
// than its parent, lives no longer, and shares what either of them has read.
package subagent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/intent"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

const (
	// maxDepth is how many sessions may stand above a subagent.
	maxDepth = 8
	// maxLostStops is how many lost stops a session tells apart.
	maxLostStops = 32
)

// State is a session's place among others.
type State struct {
	// Placed is true once a step has looked for the session's parent. The chain cannot
	// tell, since a step may have been denied before it came to that.
	Placed    bool       `json:"placed,omitzero"`
	Ancestors []Ancestor `json:"ancestors,omitempty"` // The parent is last.
	// StartDenied is true if the subagentStart that made this session was denied.
	StartDenied bool `json:"denied,omitzero"`
	// ParentTainted is true if the parent had read untrusted content when it last spoke.
	ParentTainted bool `json:"born_tainted,omitzero"`
	HasChildren   bool `json:"has_children,omitzero"`
	// LostStops are the subagents whose stop was lost since the session's last step.
	LostStops []string `json:"lost_stops,omitempty"`
}

// An Ancestor is a session above a subagent.
type Ancestor struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"` // of the record in which it started the next one down
	// These say whose budgets the subagent draws on.
	KeyID   string `json:"key_id"`
	AgentID string `json:"agent_id"`
	UserID  string `json:"user_id,omitempty"`
}

// A spawn is what a subagentStart leaves for the child's session to find.
type spawn struct {
	Denied    bool          `json:"denied,omitzero"`
	Ancestors []Ancestor    `json:"ancestors"`
	Intent    policy.Intent `json:"intent,omitzero"`
}

var (
	// spawns are named by the child's session.
	spawns = step.Claims[spawn]{Kind: "subagent", Encrypted: true}
	// stops holds the seq at which a session last ended, or stopped one child.
	// Every child that it had started by then is over, with all below it.
	stops = step.Claims[int64]{Kind: "parting"}
)

// ParentID returns the session that started this one, or "".
func (t *State) ParentID() string {
	if len(t.Ancestors) == 0 {
		return ""
	}
	return t.Ancestors[len(t.Ancestors)-1].SessionID
}

// FindParent looks for a session's parent at its first step. It never objects, because
// what it finds must reach the other concerns in that same step.
func (t *State) FindParent(ctx context.Context, s *step.Step) error {
	if t.Placed {
		return nil
	}
	t.Placed = true
	name := s.Digest.Name(s.Principal(), s.SessionID)
	found, err := spawns.Read(ctx, s, name)
	if start, ok := found[name]; ok {
		t.Ancestors, t.StartDenied = start.Ancestors, start.Denied
		s.JustSpawned, s.Intent = true, start.Intent
	}
	return err
}

// CheckParent has a subagent share what its parent has read, and keeps it within its parent's lifetime.
func (t *State) CheckParent(ctx context.Context, s *step.Step) error {
	if t.StartDenied {
		return step.Deny("subagent_denied", "The start of this subagent was denied, so it may do nothing.")
	}
	if len(t.Ancestors) == 0 {
		return nil
	}
	if s.JustSpawned || s.Hook == acs.UserMessage || s.Hook == acs.AgentTrigger {
		parent, err := s.Peek(ctx, t.ParentID())
		if err != nil {
			return err
		}
		s.Absorb(parent)
		t.ParentTainted = parent.MayBeTainted()
	}
	s.IsSubagent, s.ParentTainted = true, t.ParentTainted

	var names []string // There are two for each ancestor.
	for i, a := range t.Ancestors {
		child := s.SessionID
		if i+1 < len(t.Ancestors) {
			child = t.Ancestors[i+1].SessionID
		}
		names = append(names, s.Digest.Name(a.SessionID), s.Digest.Name(a.SessionID, child))
	}
	stoppedAt, err := stops.Read(ctx, s, names...)
	for i, name := range names {
		if stoppedAt[name] > t.Ancestors[i/2].Seq {
			return step.Deny("parent_ended",
				"This subagent has been stopped, or a session above it has ended. Start a new one.")
		}
	}
	return err
}

// AnnounceChild leaves the outcome of a subagentStart for the child to find.
func (t *State) AnnounceChild(ctx context.Context, s *step.Step) error {
	if s.Hook != acs.SubagentStart {
		return nil
	}
	id := s.Payload.Get("subagent_session_id").Text()
	child, err := s.Peek(ctx, id)
	if err != nil {
		return err
	}
	if id == s.SessionID || !child.Head.ChainHash.IsZero() {
		return step.Deny("subagent_exists",
			"The subagent's session has already taken steps. Give it a new subagent_session_id.")
	}
	s.AfterDecision(func(allowed bool) {
		narrowed, _ := intent.Narrow(s.Intent, s.Payload.Get("subagent_intent")) // CheckStart has objected.
		ancestors := append(slices.Clone(t.Ancestors), Ancestor{
			SessionID: s.SessionID,
			Seq:       s.Seq(),
			KeyID:     s.Key.ID,
			AgentID:   s.AgentID,
			UserID:    redact.Clip(s.Metadata.Get("user_context", "user_id").Text(), redact.LongText),
		})
		start := spawn{Denied: !allowed, Ancestors: ancestors, Intent: narrowed}
		spawns.Write(s, s.Digest.Name(s.Principal(), id), start)
		t.HasChildren = true
	})
	return nil
}

// CheckStart decides what a subagentStart may pass on.
func (t *State) CheckStart(_ context.Context, s *step.Step) error {
	if s.Hook != acs.SubagentStart {
		return nil
	}
	if s.Payload.Get("parent_session_id").Text() != s.SessionID {
		s.Find("subagent_parent_mismatch", "the parent is the session that sent the step")
	}
	if s.Payload.Get("intent_derivation").Text() == "derived_from_parent" {
		label := provenance.ParseLabel(s.Payload.Get("subagent_intent", "parser_provenance"))
		if !label.DerivesFrom(s.Payload.Get("parent_step_id").Text()) {
			s.Find("intent_lineage_mismatch", "derived_from lacks parent_step_id")
		}
	}
	if len(t.Ancestors) >= maxDepth {
		return step.Deny("subagent_too_deep",
			fmt.Sprintf("Subagents may nest %d deep. Do the work in this session.", maxDepth))
	}
	_, objection := intent.Narrow(s.Intent, s.Payload.Get("subagent_intent"))
	return objection
}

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
