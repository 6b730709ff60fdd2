package guardian

import (
	"context"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// standing is the part of a session's state that the standard's stateful rules
// read: what it has seen, what it may do, and where it stands among others.
type standing struct {
	Graph  provenance.Graph  `json:"graph,omitzero"`
	Memory provenance.Memory `json:"memory,omitzero"`
	traits
}

// traits are the small part of a standing. A record that changes one holds them all.
type traits struct {
	Tainted bool `json:"tainted,omitzero"`
	Private bool `json:"private,omitzero"`
	// Unread names the content that the agent may have read, and Guardian has not: see [unreadName].
	Unread []string `json:"unread,omitempty"`
	// LostStops are the subagents whose stop was lost since the session's last step.
	LostStops []string `json:"lost_stops,omitempty"`
	// Redacted is true once the agent has been shown a stand-in for hidden text.
	Redacted bool `json:"redacted,omitzero"`

	Intent     policy.Intent `json:"intent,omitzero"`
	Inherited  bool          `json:"inherited,omitzero"` // the Intent is a parent's, and may be narrowed once
	PolicyMode string        `json:"policy_mode,omitempty"`
	Triggered  bool          `json:"triggered,omitzero"`

	Placed    bool       `json:"placed,omitzero"`     // a step has looked for its parent
	Ancestors []ancestor `json:"ancestors,omitempty"` // the parent last
	Denied    bool       `json:"denied,omitzero"`     // its start was
	// BornTainted says that the parent had read untrusted content when it last spoke.
	BornTainted bool `json:"born_tainted,omitzero"`
	HasChildren bool `json:"has_children,omitzero"`

	Turns      []string `json:"turns,omitempty"`      // those that are open, the innermost last
	Compacting string   `json:"compacting,omitempty"` // the digest of what a preCompact named

	MCPServer mcpServer `json:"mcp_server,omitzero"` // as it named itself
}

// A standingChange is what one record adds to a standing.
type standingChange struct {
	Traits    *traits                 `json:"traits,omitzero"`
	Lineage   *provenance.Lineage     `json:"lineage,omitzero"`
	Sightings []*provenance.Sightings `json:"sightings,omitempty"`
}

func (s *standing) apply(c *standingChange) {
	if c.Traits != nil {
		s.traits = *c.Traits
	}
	if c.Lineage != nil {
		s.Graph.Add(c.Lineage)
	}
	for _, sightings := range c.Sightings {
		s.Memory.Add(sightings)
	}
}

func (s *standing) size() int {
	return s.Graph.Size() + s.Memory.Size() + 3*shortText*len(s.Intent.Parsed)
}

// A review is the standard's stateful rules at work on one step.
type review struct {
	// traits starts as the session's. Whatever changes it sets changed.
	traits  traits
	changed bool

	memory   *provenance.Memory // the session's, with what the step has absorbed
	change   standingChange
	labels   map[string]provenance.Node // by argument name
	contents []provenance.Content
	traced   *provenance.Call

	inventory policy.Inventory
	withheld  withheld

	// afterwards is what depends on whether the step goes ahead.
	afterwards []func(allowed bool)
}

// edit returns the traits, to be changed.
func (r *review) edit() *traits {
	r.changed = true
	return &r.traits
}

func (r *review) ifAllowed(do func()) {
	r.afterwards = append(r.afterwards, func(allowed bool) {
		if allowed {
			do()
		}
	})
}

func (r *review) learn(s *provenance.Sightings) {
	if s != nil {
		r.change.Sightings = append(r.change.Sightings, s)
	}
}

// A check is one of the standard's stateful rules. The error is the store's.
type check func(*judgement, context.Context) (*objection, error)

// intake notes what a step brings into its session. It comes first, and runs in a
// session that has ended too, because a client may be unable to withhold that.
var intake = []check{
	(*judgement).readClientNotes,
	(*judgement).checkAncestors,
	(*judgement).hearLostStops,
	(*judgement).pairCallAndResult,
	(*judgement).noteResult,
	(*judgement).makeUpForLoss,
	(*judgement).takeIn,
	(*judgement).releaseDeclined,
}

// checks are the rules that only decide.
var checks = []check{
	(*judgement).withholdStopped,
	(*judgement).checkStandIns,
	(*judgement).checkChainHead,
	(*judgement).checkIntent,
	(*judgement).checkSubagent,
	(*judgement).checkSkill,
	(*judgement).checkTurn,
	(*judgement).checkInventory,
	(*judgement).checkPins,
}

// run runs a list in its order, up to the first check that objects.
func (j *judgement) run(ctx context.Context, list []check) (*objection, error) {
	for _, check := range list {
		objection, err := check(j, ctx)
		if objection != nil || err != nil {
			return objection, err
		}
	}
	return nil, nil
}

// settle completes the change to the standing, now that the decision is known.
func (j *judgement) settle(decision acs.Decision) {
	allowed := goesAhead(decision)
	for _, do := range j.afterwards {
		do(allowed)
	}
	if j.memory != nil {
		// A message that was stopped vouches for nothing.
		contents := slices.DeleteFunc(j.contents, func(c provenance.Content) bool { return c.Trusted && !allowed })
		if j.traced != nil {
			j.learn(j.memory.Carry(&j.g.lineageKey, j.traced, allowed))
		} else {
			j.learn(j.memory.Read(&j.g.lineageKey, contents))
		}
	}
	receipt := &j.outcome.receipt
	if n := len(j.traits.Ancestors); n > 0 {
		receipt.ParentSessionID, receipt.Depth = j.traits.Ancestors[n-1].SessionID, n
	}
	if receipt.Taints && !j.traits.Tainted {
		j.edit().Tainted = true
	}
	if j.changed {
		j.change.Traits = &j.traits
	}
	if c := j.change; c.Traits != nil || c.Lineage != nil || c.Sightings != nil {
		j.outcome.change.Standing = &c
	}
}

// peek reads another session, which need not exist.
func (j *judgement) peek(ctx context.Context, id string) (*state, error) {
	other := &session{id: id}
	err := j.g.sessions.load(ctx, other)
	return other.state, err
}
