package provenance_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/provenance"
)

var origins = []provenance.Origin{
	provenance.UserInput, provenance.System, provenance.ToolOutput, provenance.Retrieved,
	provenance.AgentGenerated, provenance.A2AInbound, provenance.External,
}

func take(g *provenance.Graph, labels ...provenance.Label) (map[string]provenance.Node, error) {
	nodes, lineage, err := g.Read(fmt.Sprint("step", g.Size()), labels, provenance.DefaultTrust)
	if err == nil {
		g.Add(lineage)
	}
	return nodes, err
}

// The graphs have unknown parents, cycles, and labels that arrive in any order
// and more than once.
func TestNoDerivationRaisesTrust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := strings.Fields("a b c d e f g h")
		labels := map[string]provenance.Label{}
		for _, id := range ids {
			parents := rapid.SliceOfNDistinct(rapid.SampledFrom(append(ids, "unknown")), 0, 2, rapid.ID).Draw(t, "parents")
			origin := rapid.SampledFrom(append(origins, provenance.UserInput, provenance.UserInput, provenance.AgentGenerated)).Draw(t, "origin")
			labels[id] = provenance.Label{ID: id, Origin: origin, Parents: slices.Sorted(slices.Values(parents))}
		}
		// sound says from the definition whether trust is possible at all.
		sent := map[string]bool{}
		var sound func(id string, path []string) bool
		sound = func(id string, path []string) bool {
			l := labels[id]
			own := provenance.DefaultTrust(l.Origin, "") || l.Origin == provenance.AgentGenerated && l.Parents != nil
			return sent[id] && own && !slices.Contains(path, id) &&
				!slices.ContainsFunc(l.Parents, func(parent string) bool { return !sound(parent, append(path, id)) })
		}

		var g provenance.Graph
		distrusted := map[string]bool{}
		for _, step := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(ids), 1, 5), 1, 8).Draw(t, "steps") {
			var batch []provenance.Label
			for _, id := range step {
				l := labels[id]
				l.Doubted = rapid.IntRange(0, 15).Draw(t, "doubt") == 0
				batch, sent[id], distrusted[id] = append(batch, l), true, distrusted[id] || l.Doubted
			}
			nodes, err := take(&g, batch...)
			if err != nil {
				t.Fatal(err)
			}
			for _, id := range step {
				distrusted[id] = distrusted[id] || !sound(id, nil)
			}
			for _, id := range step {
				behind := slices.ContainsFunc(labels[id].Parents, func(parent string) bool { return !g.Nodes()[parent].Trusted })
				if n := nodes[id]; n.Trusted && (distrusted[id] || behind) || n.Trusted != g.Nodes()[id].Trusted || n.Trusted != (n.Causes == nil) {
					t.Fatalf("%s is %+v", id, n)
				}
			}
		}
	})
}

func TestAnIDKeepsItsLabel(t *testing.T) {
	first := provenance.Label{ID: "p", Origin: provenance.Retrieved, Source: "wiki"}
	for _, second := range []provenance.Label{
		{ID: "p", Origin: provenance.UserInput, Source: "wiki"},
		{ID: "p", Origin: provenance.Retrieved},
		{ID: "p", Origin: provenance.Retrieved, Source: "wiki", Parents: []string{"q"}},
	} {
		var g provenance.Graph
		_, within := take(&g, first, second)
		_, _ = take(&g, first)
		_, later := take(&g, second)
		for _, err := range []error{within, later} {
			if _, ok := errors.AsType[*provenance.ConflictError](err); !ok {
				t.Errorf("%+v: %v", second, err)
			}
		}
	}
}

func TestAFullGraphTrustsNothingNew(t *testing.T) {
	var g provenance.Graph
	user := func(id string) provenance.Label { return provenance.Label{ID: id, Origin: provenance.UserInput} }
	for i := 0; !g.Full(); i++ {
		_, _ = take(&g, user(fmt.Sprint(i)))
	}
	size := len(g.Nodes())
	if nodes, _ := take(&g, user("0"), user("new")); !nodes["0"].Trusted || nodes["new"].Trusted || len(g.Nodes()) != size {
		t.Errorf("%+v, and %d nodes became %d", nodes, size, len(g.Nodes()))
	}
}

func ExampleGraph_Read() {
	var g provenance.Graph
	nodes, _, _ := g.Read("step-1", []provenance.Label{
		{ID: "prompt", Origin: provenance.UserInput},
		{ID: "page", Origin: provenance.Retrieved},
		{ID: "plan", Origin: provenance.AgentGenerated, Parents: []string{"prompt"}},
		{ID: "recipient", Origin: provenance.AgentGenerated, Parents: []string{"page", "plan"}},
	}, provenance.DefaultTrust)
	fmt.Println(nodes["plan"].Trusted, nodes["recipient"].Trusted, nodes["recipient"].Causes)
	// Output: true false [page]
}
