package provenance

// Nodes returns the labels that g holds, by id.
func (g *Graph) Nodes() map[string]Node { return g.nodes }
