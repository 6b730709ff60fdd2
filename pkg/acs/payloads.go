package acs

import "slices"

// The payload of each hook. These follow the published schemas, except where a
// comment says that a real client could not meet them.

var (
	origin = oneOf("user_input", "system", "tool_output", "retrieved",
		"agent_generated", "a2a_inbound", "external")
	mode        = oneOf("strict", "moderate", "permissive")
	memoryScope = oneOf("session", "user", "tenant", "global")
	sourceType  = oneOf("vector_db", "search_index", "knowledge_base", "web_search", "other")

	provenance = object(members{
		"provenance_id!": text,
		"origin!":        origin,
		"source_id":      textThat("a non-empty string", func(s string) bool { return s != "" }),
		"derived_from":   texts,
	})

	// A summary's provenance is required by the schemas, yet an agent that
	// declares provenance_producer "none" must not send any. So it is optional
	// here, as it is for all other data.
	anyData  = object(members{"value!": anything, "provenance": provenance})
	textData = object(members{"value!": text, "provenance": provenance})

	content = someOf(object(members{
		"type!":      oneOf("text", "image", "audio", "file"),
		"value!":     anything,
		"provenance": provenance,
	}))

	intent = all(
		object(members{
			"raw":               text,
			"parsed":            listOf(object(members{"tool": text, "operation": text, "resource": text})),
			"parser_provenance": provenance,
			"scope_mode":        mode,
		}),
		mustBe("sent with parser_provenance when it has parsed", func(v Value) bool {
			return v.Get("parsed").IsZero() || !v.Get("parser_provenance").IsZero()
		}),
	)

	tool        = object(members{"name!": text, "version": text, "provider": text})
	memory      = object(members{"name": text, "scope": memoryScope})
	skillDigest = object(members{"algorithm!": oneOf("sha-256", "sha-512"), "value!": text})

	// distinct is for a list of strings.
	distinct = mustBe("free of repeats", func(v Value) bool {
		sorted := slices.Sorted(v.Strings())
		return len(slices.Compact(sorted)) == len(sorted)
	})
)

var sessionStartShape = object(members{
	"user_identity":    userIdentity,
	"policy_mode":      mode,
	"intent":           intent,
	"platform_context": anyObject,
})

var agentTriggerShape = object(members{
	"trigger_type!":  oneOf("user_message", "scheduled", "external_event", "a2a_inbound", "system"),
	"trigger_source": anyObject,
	"intent":         intent,
})

var turnStartShape = object(members{
	"turn_id!": text,
	"triggered_by!": oneOf("user_message", "auto_continuation", "agent_loop",
		"subagent_return", "scheduled", "external_event"),
	"parent_turn_id":  text,
	"expected_inputs": texts,
})

var userMessageShape = object(members{"content!": content})

var agentResponseShape = object(members{"content!": content, "reasoning": text})

var knowledgeRetrievalShape = object(members{
	"query!":   textData,
	"source":   object(members{"name": text, "type": sourceType, "version": text}),
	"results!": listOf(all(anyData, object(members{"source_id": text, "score": number}))),
})

var memoryRetrievalShape = object(members{
	"query":        object(members{"value": text, "provenance": provenance}),
	"memory_store": memory,
	"results!":     listOf(all(anyData, object(members{"memory_id": text, "stored_at": dateTime}))),
})

var memoryStoreShape = object(members{
	"memory_id":    text,
	"memory_store": memory,
	"operation":    oneOf("create", "update", "delete"),
	"content!":     anyData,
	"metadata":     anyObject,
})

var toolCallRequestShape = object(members{
	"tool!":       tool,
	"operation":   text,
	"capability":  text,
	"arguments!":  mapOf(anyData),
	"raw_command": text,
	"intent":      object(members{"description": text, "goal": text}),
})

var toolCallResultShape = object(members{
	"tool!":          tool,
	"operation":      text,
	"request_id_ref": uuidText,
	"exit_status!":   oneOf("success", "failure", "timeout", "blocked"),
	"outputs!":       listOf(anyData),
	"duration_ms":    count,
})

var preCompactShape = object(members{
	"entries_to_compact!":    someOf(text),
	"triggered_by!":          oneOf("size_threshold", "manual", "agent_initiated", "framework_initiated"),
	"estimated_input_tokens": count,
	"target_summary_tokens":  count,
	"pre_compact_provenance_summary": object(members{
		"origins_seen":               all(listOf(origin), distinct),
		"entry_count":                count,
		"entry_count_by_origin":      mapOf(count),
		"earliest_step_id_by_origin": mapOf(text),
		"max_lineage_depth":          count,
	}),
})

var postCompactShape = object(members{
	"summary!":                textData,
	"entries_compacted!":      someOf(text),
	"pre_compact_chain_hash!": hashText,
	// Required by the schema, but it would have to hash the request that holds it.
	"post_compact_chain_hash": hashText,
	"lineage_depth_after":     count,
})

var subagentStartShape = object(members{
	// Session ids need not be UUIDs, here as in the envelope.
	"subagent_session_id!": label,
	"parent_session_id!":   label,
	"parent_step_id!":      text,
	"intent_derivation!":   oneOf("inherit_full", "inherit_subset", "derived_from_parent", "fresh"),
	"subagent_intent":      intent,
	"subagent_descriptor":  object(members{"agent_id": text, "agent_name": text, "model_id": text}),
})

var subagentStopShape = object(members{
	"subagent_session_id!": label,
	"outcome!":             oneOf("completed", "failed", "cancelled", "timeout", "denied_at_spawn"),
	"final_chain_hash":     hashText,
	"summary":              anyData,
	"subagent_step_count":  count,
})

var skillRegisterShape = object(members{
	"skill_id!":              text,
	"skill":                  object(members{"name": text, "version": text, "provider": text}),
	"definition!":            object(members{"ref": uri, "digest!": skillDigest, "body": text}),
	"declared_capabilities!": texts,
	"composition": object(members{
		"tools": texts, "mcp_servers": texts, "a2a_peers": texts, "models": texts, "composed_skills": texts,
	}),
	"registration_provenance": provenance,
})

var skillLoadShape = object(members{
	"skill_id!":             text,
	"digest!":               skillDigest,
	"registration_ref":      text,
	"load_trigger!":         oneOf("user", "agent_decision", "skill_composition", "system"),
	"load_path!":            someOf(object(members{"skill_id!": text, "step_id": text})),
	"parent_step_id":        text,
	"digest_verified":       boolean,
	"declared_capabilities": texts,
})

var skillUnloadShape = object(members{
	"skill_id!":   text,
	"reason!":     oneOf("session_end", "explicit_unload", "replaced", "error"),
	"replaced_by": text,
})

var turnEndShape = object(members{
	"turn_id!":        text,
	"outcome!":        oneOf("completed", "deferred", "error", "interrupted", "denied_at_start"),
	"step_count":      count,
	"summary":         textData,
	"tool_call_count": count,
})

var sessionEndShape = object(members{
	"reason!": oneOf("completed", "cancelled", "error", "timeout", "abandoned"),
	"summary": object(members{
		"outcome":    text,
		"step_count": count,
		"errors":     texts,
		"decision_failures": all(mapOf(count), onlyNames(
			"timeout", "unreachable", "malformed_response", "guardian_error",
			"observed_agent_error", "signature_invalid", "handshake_failure", "other",
		)),
	}),
	"final_chain_hash": text,
})
