// Package taint follows what a session has read, and how far each part can be trusted.
// It stops untrusted content from passing for trusted by way of a label, a summary, a
// memory store or a subagent.
package taint

import (
	"maps"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// Flags are the small part of what a session has read.
type Flags struct {
	Tainted bool `json:"tainted,omitzero"` // It has read untrusted content.
	Private bool `json:"private,omitzero"` // It has read content that is not public.
	// Unread names the content that the agent may have read, and Guardian has not.
	Unread []string `json:"unread,omitempty"`
	// Redacted is true once the agent has been shown a stand-in for hidden text.
	Redacted bool `json:"redacted,omitzero"`
	// Compacting is the digest of the entries that a preCompact named.
	Compacting string `json:"compacting,omitempty"`
	// Page is where the session's browser is.
	Page provenance.Page `json:"page,omitempty"`
}

// State is the large part of what a session has read.
type State struct {
	Graph  provenance.Graph  `json:"graph,omitzero"`  // the labels that the agent has declared
	Memory provenance.Memory `json:"memory,omitzero"` // the fingerprints of the content
}

// A Change is what one record adds to the State.
type Change struct {
	Lineage   *provenance.Lineage     `json:"lineage,omitzero"`
	Sightings []*provenance.Sightings `json:"sightings,omitempty"`
}

// Apply adds a change to t.
func (t *State) Apply(c Change) {
	if c.Lineage != nil {
		t.Graph.Add(c.Lineage)
	}
	for _, sightings := range c.Sightings {
		t.Memory.Add(sightings)
	}
}

// A Tracker follows what one step brings into its session.
type Tracker struct {
	*Flags
	Change  Change
	TakenIn bool // TakenIn is true once the step's content has been noted.

	key      *provenance.Key
	graph    *provenance.Graph          // It is only read.
	memory   *provenance.Memory         // It is the session's, with what the step has absorbed.
	labels   map[string]provenance.Node // by the name of an argument
	contents []provenance.Content
	call     *provenance.Call
}

// Track returns a Tracker that reads state and changes flags. The key is that of fingerprints.
func Track(state *State, flags *Flags, key *provenance.Key) Tracker {
	return Tracker{Flags: flags, key: key, graph: &state.Graph, memory: &state.Memory}
}

// Absorb has the session know all that another has read, from this step on.
func (t *Tracker) Absorb(other *step.Peer) {
	t.Tainted = t.Tainted || other.Tainted
	t.Private = t.Private || other.Private
	t.Redacted = t.Redacted || other.Redacted
	if other.Unread || other.LostStop {
		t.addUnread(unreadForGood)
	}
	if other.Memory == nil {
		return
	}
	lacking := t.memory.Lacks(other.Memory)
	if lacking == nil {
		return
	}
	t.learn(lacking)
	both := new(provenance.Memory) // The session's own memory changes only with its record.
	if own := both.Lacks(t.memory); own != nil {
		both.Add(own)
	}
	both.Add(lacking)
	t.memory = both
}

func (t *Tracker) learn(s *provenance.Sightings) {
	if s != nil {
		t.Change.Sightings = append(t.Change.Sightings, s)
	}
}

// Lineage returns what rules need to trace a call's arguments.
func (t *Tracker) Lineage(s *step.Step) policy.Lineage {
	return policy.Lineage{Key: *t.key, Memory: t.memory, Labels: t.labels, Page: t.Page, Binding: s.Terms.Labelled}
}

// NoteUntrusted records where the untrusted arguments of a call came from.
func (t *Tracker) NoteUntrusted(s *step.Step, v *policy.Verdict) {
	t.call = v.Call
	if v.Call != nil {
		s.Reach = v.Call.Reach()
	}
	for _, name := range listed(slices.Sorted(maps.Keys(v.Untrusted))) {
		trace := v.Untrusted[name]
		argument := auditchain.Argument{
			Name:     redact.Short(name),
			Steers:   trace.Steers,
			Cited:    shortAll(trace.Cited),
			Inferred: trace.Inferred,
		}
		if trace.Entry != nil {
			argument.SessionID, argument.Seq = trace.Entry.SessionID, trace.Entry.Seq
		}
		s.Receipt.Untrusted = append(s.Receipt.Untrusted, argument)
	}
}

// Finish completes the change, now that it is known whether the step goes ahead.
func (t *Tracker) Finish(s *step.Step, allowed bool) {
	t.Tainted = t.Tainted || s.Receipt.Taints
	if t.call != nil {
		t.learn(t.memory.Carry(t.key, t.call, allowed))
		if allowed || s.Receipt.Permit.Local {
			t.Page = t.memory.PageAfter(t.key, t.call)
		}
		return
	}
	for _, c := range t.contents {
		t.Page = t.memory.PageShown(t.key, t.Page, c)
	}
	// A message that was stopped vouches for nothing.
	contents := slices.DeleteFunc(t.contents, func(c provenance.Content) bool { return c.Trusted && !allowed })
	t.learn(t.memory.Read(t.key, contents))
}

// listed returns as many labels, parents or arguments as a receipt lists.
func listed[T any](all []T) []T {
	const most = 32
	return all[:min(len(all), most)]
}

func shortAll(texts []string) (short []string) {
	for _, text := range listed(texts) {
		short = append(short, redact.Short(text))
	}
	return short
}
