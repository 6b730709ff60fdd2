// Package provenance works out where the data in a step came from, so that a
// policy can tell a recipient that the user named from one that a web page did.
//
// An agent may say so itself, with the labels of ACS section 7. A [Graph] keeps
// their lineage and derives trust from it. Most agents send no labels, so a
// [Memory] infers it: it keeps keyed fingerprints of the values that entered a
// session, and traces the arguments of a call back to them.
//
// Both change in two phases. Reading a step changes nothing, and returns a value to
// store. Adding the stored values in order rebuilds the Graph or the Memory.
//
// For labels, start with [ParseLabel] and [Graph.Read]. Without them, start with
// [Memory.Read] for what enters a session, and [Memory.Trace] for a call.
//
// Structs may gain fields of any type, so name the fields in a literal.
package provenance

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// An Origin is the channel through which data entered (section 7).
type Origin string

// The origins.
const (
	UserInput      Origin = "user_input"
	System         Origin = "system"
	ToolOutput     Origin = "tool_output"
	Retrieved      Origin = "retrieved"
	AgentGenerated Origin = "agent_generated"
	A2AInbound     Origin = "a2a_inbound"
	External       Origin = "external"
)

// Trust says whether data from a source may steer an agent.
type Trust func(origin Origin, source string) bool

// DefaultTrust is the mapping of section 7.2.
func DefaultTrust(origin Origin, _ string) bool { return origin == UserInput || origin == System }

// A Label is an agent's statement of where one field came from.
type Label struct {
	ID      string
	Origin  Origin
	Source  string
	Parents []string // sorted
	// Doubted makes the data untrusted whatever its lineage. There is no way to
	// say the opposite.
	Doubted bool
}

// ParseLabel reads a provenance object that package acs has checked.
func ParseLabel(v acs.Value) Label {
	trust := v.Get("trust")
	l := Label{
		ID:      shorten(v.Get("provenance_id").Text()),
		Origin:  Origin(v.Get("origin").Text()),
		Source:  shorten(v.Get("source_id").Text()),
		Doubted: !trust.IsZero() && trust.Text() != "trusted",
	}
	for _, parent := range v.Get("derived_from").Elements() {
		l.Parents = append(l.Parents, shorten(parent.Text()))
	}
	slices.Sort(l.Parents)
	l.Parents = slices.Compact(l.Parents)
	return l
}

// DerivesFrom reports whether l names id as a parent. Parents holds a long id
// in a shortened form.
func (l Label) DerivesFrom(id string) bool { return slices.Contains(l.Parents, shorten(id)) }

// shorten returns an id as it is kept: a long one ends in its hash.
func shorten(id string) string {
	const longest = 256
	if len(id) <= longest {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%.48s…%x", id, sum[:16])
}

// digest covers what must not change when an id is used again.
func (l Label) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%+q %+q %+q", l.Origin, l.Source, l.Parents))
	return fmt.Sprintf("%x", sum[:12])
}
