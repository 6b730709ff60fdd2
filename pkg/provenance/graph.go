package provenance

import (
	"fmt"
	"slices"
	"strings"
)

// The bounds on a Graph.
const (
	maxGraphBytes = 8 << 20
	maxAncestry   = 8 // of each list in a Node
)

// A Node is a label with what follows from its lineage.
type Node struct {
	ID      string `json:"id"`
	Digest  string `json:"digest"` // of the label
	Trusted bool   `json:"trusted,omitzero"`
	Depth   int    `json:"depth,omitzero"` // the length of its longest line of ancestors

	// These cover the node and its ancestors, up to a bound.
	Origins []Origin `json:"origins"`
	Sources []string `json:"sources,omitempty"`
	Causes  []string `json:"causes,omitempty"` // the ids at which distrust entered
}

// A Graph is the lineage of a session's labels. The zero Graph is empty.
//
// Its size is bounded. Once it is full it takes in nothing more, and trusts no
// label that it does not hold.
type Graph struct {
	nodes map[string]Node
	steps map[string][]string // the ids in each step, by its request id
	size  int
}

// A Lineage is what one step adds to a [Graph]. It can be stored as JSON.
type Lineage struct {
	step  string
	ids   []string // every label in the step
	nodes []Node   // those that are new, or have lost trust
}

// A ConflictError is an id that is used again with another label.
type ConflictError struct{ ID string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the provenance_id %q already has another origin, source_id or derived_from", e.ID)
}

// Size estimates the bytes that g takes.
func (g *Graph) Size() int { return g.size }

// Full reports whether g has stopped growing.
func (g *Graph) Full() bool { return g.size >= maxGraphBytes }

// Read works out the trust of the labels in one step, without changing g. The
// nodes are by id. The error is a [*ConflictError].
//
// Data is trusted only if its own source is and all its parents are. Generated
// data has no source of its own, so it needs a parent. A parent that is unknown,
// or that derives from its own child, is untrusted.
func (g *Graph) Read(step string, labels []Label, trust Trust) (map[string]Node, *Lineage, error) {
	r := resolver{Graph: g, trust: trust, labels: map[string]Label{}, resolved: map[string]Node{}}
	lineage := &Lineage{step: strings.ToLower(step)}
	digests := map[string]string{}
	for _, l := range labels {
		digest, repeated := digests[l.ID]
		if !repeated {
			digest, lineage.ids = g.nodes[l.ID].Digest, append(lineage.ids, l.ID)
		}
		digests[l.ID] = l.digest()
		if digest != "" && digest != digests[l.ID] {
			return nil, nil, &ConflictError{l.ID}
		}
		l.Doubted = l.Doubted || r.labels[l.ID].Doubted
		r.labels[l.ID] = l
	}
	for _, id := range lineage.ids {
		node := r.resolve(id)
		if known, ok := g.nodes[id]; node.Trusted != known.Trusted || !ok && !g.Full() {
			lineage.nodes = append(lineage.nodes, node)
		}
	}
	return r.resolved, lineage, nil
}

type resolver struct {
	*Graph
	trust    Trust
	labels   map[string]Label // the labels in the step, by id
	resolved map[string]Node  // their nodes, as far as they are worked out
}

func (r *resolver) resolve(id string) Node {
	if n, ok := r.resolved[id]; ok {
		return n
	}
	known, isKnown := r.nodes[id]
	l, inStep := r.labels[id]
	if !inStep && isKnown {
		return known
	}
	n := Node{ID: id, Causes: []string{id}}
	if !inStep {
		return n
	}
	r.resolved[id] = n // a cycle finds this untrusted node

	n = Node{ID: id, Digest: l.digest(), Origins: []Origin{l.Origin}}
	if l.Source != "" {
		n.Sources = []string{l.Source}
	}
	isTrusted := r.trust(l.Origin, l.Source)
	if l.Origin == AgentGenerated {
		isTrusted = len(l.Parents) > 0
	}
	if !isTrusted {
		n.Causes = []string{id}
	}
	for _, parentID := range l.Parents {
		parent := r.resolve(parentID)
		n.Depth = max(n.Depth, parent.Depth+1)
		n.Origins = union(n.Origins, parent.Origins)
		n.Sources = union(n.Sources, parent.Sources)
		n.Causes = union(n.Causes, parent.Causes)
	}
	// Trust once lost stays lost, also if the missing parent has since arrived.
	n.Causes = union(n.Causes, known.Causes)
	if n.Causes == nil && (l.Doubted || !isKnown && r.Full()) {
		n.Causes = []string{id}
	}
	n.Trusted = n.Causes == nil
	r.resolved[id] = n
	return n
}

func union[T comparable](a, b []T) []T {
	for _, item := range b {
		if len(a) < maxAncestry && !slices.Contains(a, item) {
			a = append(a, item)
		}
	}
	return a
}

// Add takes in what [Graph.Read] returned.
func (g *Graph) Add(l *Lineage) {
	const overhead = 64 // of a string in a list, or of an entry in a map
	if g.nodes == nil {
		g.nodes = map[string]Node{}
	}
	for _, n := range l.nodes {
		if _, known := g.nodes[n.ID]; known || !g.Full() {
			g.nodes[n.ID] = n
			g.size += 4*overhead + len(n.ID) + len(strings.Join(n.Sources, "")) + len(strings.Join(n.Causes, ""))
		}
	}
	if g.Full() {
		return
	}
	if g.steps == nil {
		g.steps = map[string][]string{}
	}
	g.steps[l.step] = l.ids
	g.size += 2*overhead + len(l.ids)*overhead/4 + len(strings.Join(l.ids, ""))
}

// In returns the ids of the labels in some steps, sorted. It is what the
// summary of those steps must derive from.
func (g *Graph) In(steps []string) (ids []string) {
	seen := map[string]bool{}
	for _, step := range steps {
		step = strings.ToLower(step)
		if !seen[step] {
			seen[step] = true
			ids = append(ids, g.steps[step]...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
