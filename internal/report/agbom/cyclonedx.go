package agbom

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// A Source says where an inventory came from.
type Source struct {
	SessionID string
	Platform  string // the agent's framework, if it said
	Version   string // Guardian's
}

// componentTypes holds the types that are components in CycloneDX. A capability
// is a composition, and the others are services.
var componentTypes = map[string]cdx.ComponentType{
	"model": cdx.ComponentTypeMachineLearningModel, "memory_store": cdx.ComponentTypeData,
	"tool": cdx.ComponentTypeApplication, "skill": cdx.ComponentTypeApplication,
}

// WriteCycloneDX writes inv as CycloneDX 1.6, in JSON. The same inventory always
// gives the same bytes. What CycloneDX has no place for, or would not accept, is
// in properties whose names start with "acs:".
func (inv Inventory) WriteCycloneDX(w io.Writer, from Source) error {
	document, err := inv.Canonical()
	if err != nil {
		return err
	}
	hash, indexes := document.Get("agbom_hash").Text(), inv.indexes()
	// The hash is of the ids too, so none of them can be the same as these.
	agentRef := "agent:" + hash
	ref := func(id string) string { return cmp.Or(id, "unnamed:"+hash) }

	var (
		components   = []cdx.Component{}
		services     []cdx.Service
		compositions []cdx.Composition
		dependencies []cdx.Dependency
		parts        []string
	)
	notes := []cdx.Property{
		{Name: "acs:session_id", Value: from.SessionID}, {Name: "acs:agbom_hash", Value: hash},
		{Name: "acs:agbom_version", Value: document.Get("agbom_version").Text()},
	}
	for i, fact := range inv.facts {
		v, name, uses := inv.items[i].Component, cmp.Or(fact.Name, fact.ID), []string{}
		for _, id := range references(v, fact.Type) {
			if j, ok := indexes[id]; ok && j != i && inv.facts[j].Type != "agent_capability" {
				uses = append(uses, ref(id))
			}
		}
		if fact.Type == "skill" || fact.Type == "agent_capability" {
			compositions = append(compositions, composition(ref(fact.ID), fact.Type, uses))
		}
		if fact.Type == "agent_capability" {
			// A composition has no properties of its own.
			notes = append(notes, properties("acs:composition:"+fact.ID+":", v)...)
			continue
		}

		if kind, ok := componentTypes[fact.Type]; ok {
			components = append(components, cdx.Component{
				BOMRef: ref(fact.ID), Type: kind, Name: name, Version: version(fact.Version),
				Supplier: entity(fact.Provider), Description: v.Get("skill_fields", "description").Text(),
				Hashes: hashes(v), Properties: new(properties("acs:", v)),
			})
		} else {
			services = append(services, cdx.Service{
				BOMRef: ref(fact.ID), Name: name, Version: version(fact.Version), Provider: entity(fact.Provider),
				Endpoints: endpoints(fact.Endpoint), Properties: new(properties("acs:", v)),
			})
		}
		parts = append(parts, ref(fact.ID))
		dependencies = append(dependencies, cdx.Dependency{Ref: ref(fact.ID), Dependencies: optional(uses)})
	}

	agent := func(name string) string { return document.Get("agent", name).Text() }
	tools := []cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "guardian", Version: from.Version}}
	if from.Platform != "" {
		tools = append(tools, cdx.Component{Type: cdx.ComponentTypeFramework, Name: from.Platform})
	}
	bom := cdx.NewBOM()
	bom.SerialNumber = uuid.NewSHA1(uuid.NameSpaceOID, []byte(hash+from.SessionID)).URN()
	bom.Metadata = &cdx.Metadata{
		Timestamp: strings.ToUpper(document.Get("generated_at").Text()),
		Tools:     &cdx.ToolsChoice{Components: &tools},
		Component: &cdx.Component{
			BOMRef: agentRef, Type: cdx.ComponentTypeApplication, Name: cmp.Or(agent("name"), agent("agent_id")),
			Version: version(agent("version")), Supplier: entity(agent("vendor")), Description: agent("description"),
			Properties: &[]cdx.Property{{Name: "acs:agent_id", Value: agent("agent_id")}},
		},
		Properties: &notes,
	}
	bom.Components, bom.Services, bom.Compositions = &components, optional(services), optional(compositions)
	bom.Dependencies = new(slices.Insert(dependencies, 0, cdx.Dependency{Ref: agentRef, Dependencies: optional(parts)}))
	encoder := cdx.NewBOMEncoder(w, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false)
	return encoder.EncodeVersion(bom, cdx.SpecVersion1_6)
}

// references returns the ids that a component refers to, each once.
func references(component acs.Value, kind string) (ids []string) {
	for _, list := range []string{"tools", "mcp_servers", "a2a_peers", "models", "composed_skills"} {
		for _, id := range component.Get(kind+"_fields", list).Elements() {
			ids = append(ids, id.Text())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func composition(ref, kind string, uses []string) cdx.Composition {
	// An agent says what it has, and nothing shows that this is all.
	c := cdx.Composition{BOMRef: ref, Aggregate: cdx.CompositionAggregateUnknown}
	if kind == "skill" { // A skill is a component too, and that has taken the name.
		c.BOMRef, uses = "", append([]string{ref}, uses...)
	}
	var assemblies []cdx.BOMReference
	for _, use := range uses {
		assemblies = append(assemblies, cdx.BOMReference(use))
	}
	c.Assemblies = optional(assemblies)
	return c
}

// properties lists a component's own details and its provenance, but not a
// claim of trust: that is for a Guardian to derive.
func properties(prefix string, component acs.Value) (all []cdx.Property) {
	add := func(name string, v acs.Value) {
		if v.Kind() == acs.String {
			all = append(all, cdx.Property{Name: prefix + name, Value: v.Text()})
		} else if !v.IsZero() {
			all = append(all, cdx.Property{Name: prefix + name, Value: v.String()})
		}
	}
	for _, name := range []string{"type", "name", "version", "endpoint"} {
		add(name, component.Get(name))
	}
	for _, name := range []string{"origin", "source_id"} {
		add("provenance:"+name, component.Get("registration_provenance", name))
	}
	kind := component.Get("type").Text()
	for name, v := range component.Get(kind + "_fields").Members() {
		add(kind+":"+name, v)
	}
	return all
}

var (
	algorithms = map[string]cdx.HashAlgorithm{"sha-256/64": cdx.HashAlgoSHA256, "sha-512/128": cdx.HashAlgoSHA512}
	hexText    = regexp.MustCompile(`^[[:xdigit:]]+$`)
	// plainURL is a part of what CycloneDX takes, which is less than ACS does.
	plainURL = regexp.MustCompile(`^[A-Za-z][\w+.-]*:(//([\w.-]+|\[[[:xdigit:]:]+\])(:\d+)?)?` +
		`([\w.~:/?@!$&'()*+,;=-]|%[[:xdigit:]]{2})*$`)
)

func hashes(component acs.Value) *[]cdx.Hash {
	digest := component.Get("skill_fields", "definition", "digest")
	value := digest.Get("value").Text()
	algorithm, ok := algorithms[fmt.Sprint(digest.Get("algorithm").Text(), "/", len(value))]
	if ok && hexText.MatchString(value) {
		return &[]cdx.Hash{{Algorithm: algorithm, Value: value}}
	}
	return nil
}

func endpoints(endpoint string) *[]string {
	if !plainURL.MatchString(endpoint) {
		return nil
	}
	return &[]string{endpoint}
}

func version(text string) string { return fmt.Sprintf("%.1024s", text) }

func entity(name string) *cdx.OrganizationalEntity {
	if name == "" {
		return nil
	}
	return &cdx.OrganizationalEntity{Name: name}
}

// optional returns a list as CycloneDX's types take it, which is nil to leave it out.
func optional[T any](list []T) *[]T {
	if len(list) == 0 {
		return nil
	}
	return &list
}
