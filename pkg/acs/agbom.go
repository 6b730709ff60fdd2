package acs

import (
	"cmp"
	"maps"
	"slices"
)

// The hooks of the agbom/ namespace, at which an agent declares what it is made
// of: its bill of materials, or AgBOM.
const (
	AgBOMSnapshot Hook = "agbomSnapshot"
	AgBOMChanged  Hook = "agbomChanged"
)

var agbomMethods = map[Hook]string{AgBOMSnapshot: "agbom/snapshot", AgBOMChanged: "agbom/changed"}

// Under reports whether a session with these profiles may send h. Only the
// AgBOM hooks need one.
func (h Hook) Under(profiles []string) bool {
	return agbomMethods[h] == "" || slices.Contains(profiles, ProfileInspectDynamic) ||
		h == AgBOMSnapshot && slices.Contains(profiles, ProfileInspect)
}

// componentTypes holds what each type of component must have.
var componentTypes = map[string]shape{
	"model":            having("name", "version", "provider", "endpoint", "model_fields"),
	"mcp_server":       having("name", "version", "endpoint", "mcp_server_fields"),
	"a2a_peer":         having("endpoint", "a2a_peer_fields"),
	"tool":             having("name", "version", "provider", "tool_fields"),
	"knowledge_source": having("name", "knowledge_source_fields"),
	"memory_store":     having("name", "memory_store_fields"),
	"agent_capability": having("name", "agent_capability_fields"),
	"skill":            having("name", "skill_fields"),
}

func having(names ...string) shape {
	required := members{}
	for _, name := range names {
		required[name+"!"] = anything
	}
	return object(required)
}

var component = all(
	object(members{
		"id!":                     text,
		"type!":                   oneOf(slices.Sorted(maps.Keys(componentTypes))...),
		"name":                    text,
		"version":                 text,
		"provider":                text,
		"endpoint":                uri,
		"registration_provenance": provenance,

		"model_fields":            object(members{"context_window!": count, "args": anyObject}),
		"mcp_server_fields":       object(members{"tools!": texts}),
		"a2a_peer_fields":         object(members{"protocol_version!": text, "agent_card_ref": uri}),
		"tool_fields":             object(members{"capability!": text}),
		"knowledge_source_fields": object(members{"source_type!": sourceType, "schema_ref": uri}),
		"memory_store_fields": object(members{
			"scope!": memoryScope, "store_type!": text, "path": uri, "window_size": count,
		}),
		"agent_capability_fields": object(members{
			"description!": text, "tools": texts, "mcp_servers": texts, "a2a_peers": texts,
		}),
		"skill_fields": object(members{
			"description!":          text,
			"definition!":           object(members{"ref!": uri, "digest!": skillDigest}),
			"declared_capabilities": texts,

			"tools": texts, "mcp_servers": texts, "a2a_peers": texts, "models": texts, "composed_skills": texts,
		}),
	}),
	func(v Value) *flaw { return componentTypes[v.Get("type").Text()](v) },
)

var agent = object(members{"agent_id!": text, "name": text, "version": text, "vendor": text, "description": text})

var agbom = object(members{
	"agbom_version!": semver,
	"agent!":         agent,
	"components!":    listOf(component),
	"generated_at":   dateTime,
	"agbom_hash":     hashText,
})

var agbomSnapshotShape = object(members{
	"agbom!":  agbom,
	"trigger": oneOf("session_start", "renegotiation", "policy_request"),
})

var agbomChangedShape = all(
	object(members{
		"diff": all(
			object(members{
				"added":   listOf(component),
				"removed": listOf(object(members{"id!": text, "type!": text})),
				"changed": listOf(object(members{
					"id!": text, "type!": text, "before!": component, "after!": component,
				})),
			}),
			mustBe("an object with added, removed or changed", func(v Value) bool {
				return !cmp.Or(v.Get("added"), v.Get("removed"), v.Get("changed")).IsZero()
			}),
		),
		"full_snapshot": agbom,
		"reason": oneOf("component_added", "component_removed", "component_upgraded",
			"configuration_changed", "discovery", "user_action", "policy_action"),
		"trigger_step_id": text,
	}),
	mustBe("an object with exactly one of diff and full_snapshot", func(v Value) bool {
		return v.Get("diff").IsZero() != v.Get("full_snapshot").IsZero()
	}),
)
