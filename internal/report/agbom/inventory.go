// Package agbom keeps the inventory of a session, which is what its AgBOM steps
// add up to, and renders it.
package agbom

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// These are the bounds on an inventory.
const (
	MaxComponents = 4096
	MaxBytes      = 1 << 20
)

// These are the forms of an inventory, by the names that a ServerHello gives them.
const (
	Canonical = "canonical"
	CycloneDX = "cyclonedx-1.6"
)

// Formats lists them.
var Formats = []string{Canonical, CycloneDX}

// An Inventory is what an agent is made of. It is never changed in place. The
// zero Inventory has not been declared.
type Inventory struct {
	header acs.Value
	items  []Item
	facts  []policy.Component // one for each item
	bytes  int
}

// An Item is a component, with its secrets masked.
type Item struct {
	Component acs.Value `json:"component"`
	// Digest is keyed, and is of the component as it was sent. It shows a change
	// that the mask hides.
	Digest auditchain.Hash `json:"digest"`
}

func (i Item) id() string { return i.Component.Get("id").Text() }

// A Change is what one step does to an inventory.
type Change struct {
	// Header is a snapshot's document without its components and its hash. With
	// one, the inventory starts anew.
	Header acs.Value `json:"header,omitzero"`
	Time   string    `json:"time,omitempty"` // of a diff
	Remove []string  `json:"remove,omitempty"`
	Put    []Item    `json:"put,omitempty"` // Each replaces the item with its id, or else goes last.
}

// Apply returns the inventory after c.
func (inv Inventory) Apply(c *Change) Inventory {
	next := Inventory{header: c.Header}
	if c.Header.IsZero() {
		next.header = inv.header.With("generated_at", acs.Quote(c.Time))
		next.items, next.facts = slices.Clone(inv.items), slices.Clone(inv.facts)
	}
	removed := map[string]bool{}
	for _, id := range c.Remove {
		removed[id] = true
	}
	next.items = slices.DeleteFunc(next.items, func(item Item) bool { return removed[item.id()] })
	next.facts = slices.DeleteFunc(next.facts, func(fact policy.Component) bool { return removed[fact.ID] })

	indexes := next.indexes()
	for _, item := range c.Put {
		if i, ok := indexes[item.id()]; ok {
			next.items[i], next.facts[i] = item, factsOf(item.Component)
		} else {
			next.items, next.facts = append(next.items, item), append(next.facts, factsOf(item.Component))
		}
	}
	next.bytes = len(next.header.String())
	for _, item := range next.items {
		next.bytes += len(item.Component.String())
	}
	return next
}

// indexes returns the index of each component, by its id.
func (inv Inventory) indexes() map[string]int {
	indexes := make(map[string]int, len(inv.facts))
	for i, fact := range inv.facts {
		indexes[fact.ID] = i
	}
	return indexes
}

func factsOf(component acs.Value) policy.Component {
	text := func(path ...string) string { return component.Get(path...).Text() }
	fact := policy.Component{
		ID:         text("id"),
		Type:       text("type"),
		Name:       text("name"),
		Version:    text("version"),
		Provider:   text("provider"),
		Endpoint:   text("endpoint"),
		Capability: text("tool_fields", "capability"),
		Digest:     text("skill_fields", "definition", "digest", "value"),
		Origin:     text("registration_provenance", "origin"),
	}
	if endpoint, err := url.Parse(fact.Endpoint); err == nil {
		fact.Host = strings.ToLower(strings.TrimSuffix(endpoint.Hostname(), "."))
	}
	return fact
}

// IsZero reports whether nothing has been declared.
func (inv Inventory) IsZero() bool { return inv.header.IsZero() }

// Size estimates the memory that inv takes.
func (inv Inventory) Size() int { return 2*inv.bytes + 256*len(inv.items) }

// Facts returns inv as rules see it.
func (inv Inventory) Facts() policy.Inventory {
	return policy.Inventory{Declared: !inv.IsZero(), Components: inv.facts}
}

// Since returns the facts of inv, with how it differs from before. That is
// worked out here, and not taken from the agent's account of it.
func (inv Inventory) Since(before Inventory) policy.Inventory {
	facts := inv.Facts()
	facts.First = before.IsZero()
	indexes, kept := before.indexes(), make([]bool, len(before.facts))
	for i, fact := range inv.facts {
		j, ok := indexes[fact.ID]
		if !ok || before.facts[j].Type != fact.Type {
			facts.Added = append(facts.Added, fact)
			continue
		}
		kept[j] = true
		if before.items[j].Digest != inv.items[i].Digest {
			facts.Changed = append(facts.Changed, fact)
		}
	}
	for j, fact := range before.facts {
		if !kept[j] {
			facts.Removed = append(facts.Removed, fact)
		}
	}
	return facts
}

// Canonical returns inv as the standard's own document. Its hash is of what it
// holds, so it is the agent's hash if nothing has been masked or changed since.
func (inv Inventory) Canonical() (acs.Value, error) {
	components := make([]string, len(inv.items))
	for i, item := range inv.items {
		components[i] = item.Component.String()
	}
	list, err := acs.Parse(fmt.Appendf(nil, "[%s]", strings.Join(components, ",")))
	document := inv.header.With("components", list)
	return document.With("agbom_hash", acs.Quote(hash(document))), err
}

// MarshalJSON writes inv as the Change that makes it.
func (inv Inventory) MarshalJSON() ([]byte, error) {
	return json.Marshal(Change{Header: inv.header, Put: inv.items})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (inv *Inventory) UnmarshalJSON(data []byte) error {
	var c Change
	err := json.Unmarshal(data, &c, json.RejectUnknownMembers(true))
	*inv = Inventory{}.Apply(&c)
	return err
}
