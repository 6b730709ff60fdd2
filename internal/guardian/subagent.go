package guardian

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// maxDepth is how many sessions may stand above a subagent.
const maxDepth = 8

// An ancestor is a session above a subagent.
type ancestor struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"` // of the record in which it spawned the next
	// Whose budgets the subagent draws on.
	KeyID   string `json:"key_id"`
	AgentID string `json:"agent_id"`
	UserID  string `json:"user_id,omitempty"`
}

// A spawn is what a subagentStart leaves for the child's session to find.
type spawn struct {
	Denied    bool          `json:"denied,omitzero"`
	Ancestors []ancestor    `json:"ancestors"`
	Intent    policy.Intent `json:"intent,omitzero"`
}

const (
	spawns claimKind[spawn] = "subagent" // by the child
	// partings holds the seq at which a session last ended, or stopped one child.
	// Every child that it had spawned by then is over, with all below it.
	partings claimKind[int64] = "parting"
)

var (
	subagentDenied  = objection{"subagent_denied", "The start of this subagent was denied, so it may do nothing."}
	parentEnded     = objection{"parent_ended", "This subagent has been stopped, or a session above it has ended. Start a new one."}
	subagentExists  = objection{"subagent_exists", "The subagent's session has already taken steps. Give it a new subagent_session_id."}
	subagentTooDeep = objection{"subagent_too_deep", fmt.Sprintf("Subagents may nest %d deep. Do the work in this session.", maxDepth)}
)

// checkAncestors ties a subagent's session to its parent's at its first step,
// and from then on keeps it within its parent's lifetime.
func (j *judgement) checkAncestors(ctx context.Context) (*objection, error) {
	// The chain cannot tell, since a step may have been denied before it came here.
	first := !j.traits.Placed
	if first {
		j.edit().Placed = true
		name := j.claimName(j.principal(), j.SessionID)
		found, err := spawns.read(ctx, j, name)
		if s, ok := found[name]; ok {
			t := j.edit()
			t.Ancestors, t.Intent, t.Inherited, t.Denied = s.Ancestors, s.Intent, s.Intent.Declared, s.Denied
		} else if err != nil {
			return nil, err
		}
	}
	ancestors := j.traits.Ancestors
	switch {
	case j.traits.Denied:
		return &subagentDenied, nil
	case ancestors == nil:
		return nil, nil
	case first || j.step.Hook == acs.UserMessage || j.step.Hook == acs.AgentTrigger:
		if err := j.hearParent(ctx); err != nil {
			return nil, err
		}
	}

	var names []string // two for each ancestor
	for i, a := range ancestors {
		child := j.SessionID
		if i+1 < len(ancestors) {
			child = ancestors[i+1].SessionID
		}
		names = append(names, j.claimName(a.SessionID), j.claimName(a.SessionID, child))
	}
	parted, err := partings.read(ctx, j, names...)
	for i, name := range names {
		if parted[name] > ancestors[i/2].Seq {
			return &parentEnded, nil
		}
	}
	return nil, err
}

// hearParent has a subagent know all that its parent has read so far.
func (j *judgement) hearParent(ctx context.Context) error {
	parent, err := j.peek(ctx, j.traits.Ancestors[len(j.traits.Ancestors)-1].SessionID)
	if err != nil {
		return err
	}
	j.absorb(parent)
	j.edit().BornTainted = parent.isTainted()
	return nil
}

// absorb has the session know all that another has read, from this step on.
func (j *judgement) absorb(other *state) {
	if lacking := j.memory.Lacks(&other.Memory); lacking != nil {
		j.learn(lacking)
		both := new(provenance.Memory) // the session's own changes only with its record
		if own := both.Lacks(j.memory); own != nil {
			both.Add(own)
		}
		both.Add(lacking)
		j.memory = both
	}
	t := j.edit()
	t.Tainted, t.Private, t.Redacted = t.Tainted || other.Tainted, t.Private || other.Private, t.Redacted || other.Redacted
	if len(other.Unread) > 0 || len(other.LostStops) > 0 {
		t.addUnread(unreadForGood)
	}
}

func (j *judgement) isParentOf(other *state) bool {
	n := len(other.Ancestors)
	return n > 0 && other.Ancestors[n-1].SessionID == j.SessionID
}

// hearChild has a parent know all that a subagent has read. If the subagent had
// no session of its own, it is known to be neither clean nor tainted.
func (j *judgement) hearChild(ctx context.Context) (clean, tainted bool, err error) {
	id := j.step.Payload.Get("subagent_session_id").Text()
	partings.write(j, j.claimName(j.SessionID, id), j.session.Head.Seq+1)
	child, err := j.peek(ctx, id)
	if err != nil {
		return false, false, err
	}
	if !j.isParentOf(child) {
		if !child.Head.ChainHash.IsZero() {
			j.find("subagent_unknown", id)
			return false, true, nil
		}
		return false, false, nil
	}
	j.checkFinalHash(child.Head.ChainHash)
	j.absorb(child)
	return !child.isTainted(), child.isTainted(), nil
}

// announceChild leaves the outcome of a subagentStart for the child to find.
func (j *judgement) announceChild(ctx context.Context) (*objection, error) {
	if j.step.Hook != acs.SubagentStart {
		return nil, nil
	}
	id := j.step.Payload.Get("subagent_session_id").Text()
	child, err := j.peek(ctx, id)
	if err != nil {
		return nil, err
	}
	if id == j.SessionID || !child.Head.ChainHash.IsZero() {
		return &subagentExists, nil
	}
	j.afterwards = append(j.afterwards, func(allowed bool) {
		intent, _ := narrow(j.traits.Intent, j.step.Payload.Get("subagent_intent")) // checkSubagent has objected
		ancestors := append(slices.Clone(j.traits.Ancestors), ancestor{
			SessionID: j.SessionID, Seq: j.session.Head.Seq + 1,
			KeyID: j.key.ID, AgentID: j.AgentID, UserID: clip(j.Metadata.Get("user_context", "user_id").Text(), longText),
		})
		spawns.write(j, j.claimName(j.principal(), id), spawn{Denied: !allowed, Ancestors: ancestors, Intent: intent})
		j.edit().HasChildren = true
	})
	return nil, nil
}

// checkSubagent decides what a subagentStart may pass on.
func (j *judgement) checkSubagent(context.Context) (*objection, error) {
	if j.step.Hook != acs.SubagentStart {
		return nil, nil
	}
	payload := j.step.Payload
	if payload.Get("parent_session_id").Text() != j.SessionID {
		j.find("subagent_parent_mismatch", "the parent is the session that sent the step")
	}
	if payload.Get("intent_derivation").Text() == "derived_from_parent" {
		label := provenance.ParseLabel(payload.Get("subagent_intent", "parser_provenance"))
		if !label.DerivesFrom(payload.Get("parent_step_id").Text()) {
			j.find("intent_lineage_mismatch", "derived_from lacks parent_step_id")
		}
	}
	if len(j.traits.Ancestors) >= maxDepth {
		return &subagentTooDeep, nil
	}
	_, objection := narrow(j.traits.Intent, payload.Get("subagent_intent"))
	return objection, nil
}

// end notes what follows from a sessionEnd.
func (j *judgement) end() {
	j.outcome.change.End = true
	j.checkFinalHash(j.session.Head.ChainHash)
	if j.traits.HasChildren {
		partings.write(j, j.claimName(j.SessionID), j.session.Head.Seq+1)
	}
}

// checkFinalHash compares the step's final_chain_hash with a head. A client that
// keeps no chain sends none (section 8.6).
func (j *judgement) checkFinalHash(head fmt.Stringer) {
	if claimed := j.step.Payload.Get("final_chain_hash").Text(); claimed != "" && !strings.EqualFold(claimed, head.String()) {
		j.find("final_chain_hash_mismatch", "the head was "+head.String())
	}
}
