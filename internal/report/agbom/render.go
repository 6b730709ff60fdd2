package agbom

import (
	"fmt"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// The forms of an inventory, by the names that a ServerHello gives them.
const (
	Canonical = "canonical"
	CycloneDX = "cyclonedx-1.6"
)

// Formats lists them.
var Formats = []string{Canonical, CycloneDX}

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
