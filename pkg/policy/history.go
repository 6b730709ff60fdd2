package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
)

// A History remembers the policies that have been in force, so that a limit or an
// idempotency rule keeps its counter when it is renamed, and so that a change can be
// told what it takes away. The zero value is empty. Its JSON form is for storing it.
type History struct {
	Version string `json:"version"` // of the policy in force
	Parts   []Part `json:"parts"`   // of that policy
	// Retired holds the limits and idempotency rules of earlier ones, newest first.
	Retired []Part `json:"retired,omitempty"`
}

// A Part is a rule, an override or a section of a policy, as a [History] remembers it.
type Part struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"` // of a rule, within its policy
	Kind Kind   `json:"kind,omitempty"`
	// Definition is a digest of what it does, by which it is known under another name.
	Definition string `json:"definition"`

	// These are set only for a limit or an idempotency rule.
	Counter string `json:"counter,omitempty"`
	Key     string `json:"key,omitempty"` // a digest of its per or key
	Window  string `json:"window,omitempty"`
}

// A Change is what a policy takes away from the one before it. A harmless edit has none.
type Change struct {
	// Removed names the rules, overrides and sections that are gone, and not just renamed.
	Removed []string
	// Dropped has a sentence for each limit or idempotency rule whose counts
	// stop counting, which says how to keep them.
	Dropped []string
}

// Next adds s to the history. It returns s with the counters that its limits and
// idempotency rules had before, under whatever name.
func (h *History) Next(s *Set) (*Set, Change) {
	parts := s.parts()
	earlier := slices.Concat(h.Parts, h.Retired)
	successors := matchParts(parts, earlier, len(h.Parts))

	next := *s
	next.counters = assignCounters(parts, earlier, successors)

	var change Change
	for i, old := range h.Parts {
		_, continued := successors[i]
		sameCounter := func(p Part) bool { return p.Kind == old.Kind && p.Counter == old.Counter }
		successor := slices.IndexFunc(parts, sameCounter)
		if !continued && (old.Kind == "" || successor < 0) {
			change.Removed = append(change.Removed, old.Name)
		}
		switch {
		case old.Kind == "":
		case successor < 0:
			change.Dropped = append(change.Dropped, fmt.Sprintf(
				"What %s has counted stops counting; to keep it, give the rule that takes its place `counter: %s`.",
				old.Name, old.Counter))
		case parts[successor].Key != old.Key:
			change.Dropped = append(change.Dropped, fmt.Sprintf(
				"The `per` or `key` of %s has changed, so calls for which it gives another value count from nothing; "+
					"to keep their counts, have it give the same values as before.", parts[successor].Name))
		case slices.ContainsFunc(parts, func(p Part) bool { return sameName(p, old) && !hasCounter(earlier, p) }):
			change.Dropped = append(change.Dropped, fmt.Sprintf(
				"%s counts from nothing, because %s has taken over its counts; to keep them, give it `counter: %s`.",
				old.Name, parts[successor].Name, old.Counter))
		}
	}

	h.Version, h.Parts = s.version, parts
	h.Retired = slices.DeleteFunc(earlier, func(old Part) bool {
		return old.Kind == "" || slices.ContainsFunc(parts, func(p Part) bool { return sameName(p, old) })
	})
	return &next, change
}

func sameName(a, b Part) bool       { return a.Kind == b.Kind && a.Name == b.Name }
func sameDefinition(a, b Part) bool { return a.Kind == b.Kind && a.Definition == b.Definition }
func sameInFull(a, b Part) bool     { return sameDefinition(a, b) && a.Window == b.Window }

// hasCounter reports whether one of parts has the counter of p.
func hasCounter(parts []Part, p Part) bool {
	return slices.ContainsFunc(parts, func(other Part) bool { return other.Counter == p.Counter })
}

// keepsItsName finds a part by its name. A limit or an idempotency rule must also do what
// it did, because its counts belong to the rule that does that, whatever its name.
func keepsItsName(a, b Part) bool { return sameName(a, b) && (a.Kind == "" || sameInFull(a, b)) }

// sameIDAndKey finds a limit or an idempotency rule that was edited as its policy was renamed.
func sameIDAndKey(a, b Part) bool {
	return a.Kind != "" && a.Kind == b.Kind && a.ID == b.ID && a.Key == b.Key
}

// matchParts returns, by the index of an earlier part, the index of the part that continues
// it. The first inForce of the earlier ones are preferred, and among those the closest match.
func matchParts(parts, earlier []Part, inForce int) map[int]int {
	successors, matched := map[int]int{}, make([]bool, len(parts))
	match := func(from, to int, same func(a, b Part) bool) {
		for i, part := range parts {
			for j := from; j < to && !matched[i]; j++ {
				if _, taken := successors[j]; !taken && same(part, earlier[j]) {
					successors[j], matched[i] = i, true
				}
			}
		}
	}
	for _, same := range []func(a, b Part) bool{keepsItsName, sameInFull, sameName, sameDefinition, sameIDAndKey} {
		match(0, inForce, same)
	}
	match(inForce, len(earlier), sameName)
	match(inForce, len(earlier), sameInFull)
	return successors
}

// assignCounters gives each limit and idempotency rule among parts a counter of its own:
// the one that it states, else the one that it had, else its name. It returns them by name.
func assignCounters(parts, earlier []Part, successors map[int]int) map[string]string {
	counters, taken := map[string]string{}, map[string]bool{}
	assign := func(i int, counter string) {
		if parts[i].Kind != "" && counters[parts[i].Name] == "" && counter != "" && !taken[counter] {
			parts[i].Counter, counters[parts[i].Name], taken[counter] = counter, counter, true
		}
	}
	for i, part := range parts {
		assign(i, part.Counter)
	}
	for j, old := range earlier { // in this order, so that a rule in force keeps its counter
		if i, ok := successors[j]; ok {
			assign(i, old.Counter)
		}
	}
	for i, part := range parts {
		counter := part.Name
		for n := 2; taken[counter]; n++ { // a rule that once had this name still counts under it
			counter = fmt.Sprint(part.Name, "@", n)
		}
		assign(i, counter)
	}
	return counters
}

// parts lists what s is made of, with only the counters that its files state.
func (s *Set) parts() (parts []Part) {
	for _, f := range s.files {
		for _, r := range f.rules {
			definition := digest(r.Decision, r.hooks, r.tools, r.when.canonical())
			parts = append(parts, Part{Name: r.Name(), ID: r.ID, Definition: definition})
			if r.overriddenIn != "" {
				name := "the override of " + r.Name()
				parts = append(parts, Part{Name: name, Definition: digest("override", definition)})
			}
		}
		for _, d := range f.demands {
			parts = append(parts, Part{
				Name:       d.Name(),
				ID:         d.ID,
				Kind:       d.Kind,
				Definition: digest(d.tools, d.when.canonical(), d.key.canonical(), d.amount.canonical()),
				Counter:    d.counter,
				Key:        digest(d.key.canonical()),
				Window:     d.window.String(),
			})
		}
		for _, section := range f.sections {
			parts = append(parts, Part{Name: fmt.Sprintf("the %s of %s", section, f.id), Definition: digest(section)})
		}
	}
	return parts
}

// canonical spells e, and the variables that it reads, whatever their layout in the file.
func (e *expression) canonical() (texts []string) {
	if e == nil {
		return nil
	}
	for _, part := range append([]*expression{e}, e.uses...) {
		text, err := cel.AstToString(part.ast)
		if err != nil {
			text = part.node.Text()
		}
		texts = append(texts, text)
	}
	return texts
}

// digest sums strings and lists of strings.
func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%+q", values))
	return fmt.Sprintf("%x", sum[:8])
}
