package acs_test

import "github.com/guardian/guardian/pkg/acs"

// Each sample has every member that its schema describes.

const fullEnvelope = `{"jsonrpc":"2.0","id":1,"method":"steps/sessionStart","params":{
	"acs_version":"0.1.0","request_id":"` + requestID + `","timestamp":"2026-03-01T12:00:00.5+01:00",
	"nonce":"0123456789abcdef","tenant_id":"acme","payload":{},
	"signature":{"algorithm":"HMAC-SHA256","key_id":"k1","value":"AAAA"},
	"metadata":{"agent_id":"coder","agent_name":"Coder","session_id":"` + sessionID + `",
		"turn_id":"t2","parent_turn_id":"t1","session_state":{"chain_hash":` + hash + `},
		"environment":"staging","platform":"cli","platform_version":"2.1","user_context":` + user + `}}}`

const fullHello = `{"acs_versions_supported":["0.1.0"],"methods_implemented":["steps/toolCallRequest"],
	"transports_supported":["http"],"max_payload_size_bytes":1024,"provenance_producer":"none",
	"wrapped_protocols":[{"protocol":"MCP","version":"2025-06-18"}],"profiles_supported":["acs-core"]}`

const (
	hash    = `"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"`
	user    = `{"user_id":"ada","roles":["dev"],"authentication_method":"sso"}`
	label   = `{"provenance_id":"p2","origin":"user_input","source_id":"chat","derived_from":["p1"]}`
	data    = `"value":"hello","provenance":` + label
	content = `[{"type":"text",` + data + `}]`
	tool    = `{"name":"Bash","version":"5","provider":"host"}`
	store   = `{"name":"notes","scope":"user"}`
	digest  = `{"algorithm":"sha-256","value":"abc"}`
	intent  = `{"raw":"read it","parsed":[{"tool":"fs","operation":"read","resource":"a.txt"}],
		"parser_provenance":` + label + `,"scope_mode":"strict"}`

	peer  = `{"id":"p","type":"a2a_peer","endpoint":"urn:p","a2a_peer_fields":{"protocol_version":"1","agent_card_ref":"urn:c"}}`
	agent = `"agbom_version":"0.1.0","generated_at":"2026-03-01T12:00:00Z","agbom_hash":` + hash + `,
		"agent":{"agent_id":"a","name":"A","version":"1","vendor":"V","description":"d"}`
	// component has the members of every type, so that its type can be any.
	component = `{"id":"c","type":"model","name":"n","version":"1","provider":"p","endpoint":"urn:e","registration_provenance":` + label + `,
		"model_fields":{"context_window":8,"args":{}},"mcp_server_fields":{"tools":["t"]},"tool_fields":{"capability":"c"},
		"a2a_peer_fields":{"protocol_version":"1","agent_card_ref":"urn:c"},"knowledge_source_fields":{"source_type":"other","schema_ref":"urn:s"},
		"memory_store_fields":{"scope":"user","store_type":"kv","path":"urn:p","window_size":1},
		"agent_capability_fields":{"description":"d","tools":["t"],"mcp_servers":["m"],"a2a_peers":["p"]},
		"skill_fields":{"description":"d","definition":{"ref":"urn:s","digest":` + digest + `},"declared_capabilities":["c"],
			"tools":["t"],"mcp_servers":["m"],"a2a_peers":["p"],"models":["m"],"composed_skills":["s"]}}`
)

var fullPayloads = map[acs.Hook]string{
	acs.AgBOMSnapshot: `{"trigger":"session_start","agbom":{` + agent + `,"components":[` + component + `]}}`,
	acs.AgBOMChanged: `{"reason":"discovery","trigger_step_id":"s1","diff":{"added":[` + peer + `],"removed":[{"id":"t","type":"tool"}],
		"changed":[{"id":"p","type":"a2a_peer","before":` + peer + `,"after":` + peer + `}]}}`,

	acs.SessionStart:  `{"user_identity":` + user + `,"policy_mode":"strict","intent":` + intent + `,"platform_context":{}}`,
	acs.AgentTrigger:  `{"trigger_type":"scheduled","trigger_source":{"job":"daily"},"intent":` + intent + `}`,
	acs.TurnStart:     `{"turn_id":"t2","triggered_by":"agent_loop","parent_turn_id":"t1","expected_inputs":["text"]}`,
	acs.UserMessage:   `{"content":` + content + `}`,
	acs.AgentResponse: `{"content":` + content + `,"reasoning":"a greeting"}`,
	acs.KnowledgeRetrieval: `{"query":{` + data + `},"source":{"name":"wiki","type":"vector_db","version":"3"},
		"results":[{` + data + `,"source_id":"page-1","score":0.5}]}`,
	acs.MemoryContextRetrieval: `{"query":{` + data + `},"memory_store":` + store + `,
		"results":[{` + data + `,"memory_id":"m1","stored_at":"2026-03-01T12:00:00Z"}]}`,
	acs.MemoryStore: `{"memory_id":"m1","memory_store":` + store + `,"operation":"create","content":{` + data + `},"metadata":{"ttl":60}}`,
	acs.ToolCallRequest: `{"tool":` + tool + `,"operation":"run","capability":"process.execute",
		"arguments":{"a/b~":{` + data + `},"n":{"value":null}},"raw_command":"ls","intent":{"description":"list","goal":"look"}}`,
	acs.ToolCallResult: `{"tool":` + tool + `,"operation":"run","request_id_ref":"` + requestID + `",
		"exit_status":"success","outputs":[{` + data + `},{"value":{"code":0}}],"duration_ms":12}`,
	acs.PreCompact: `{"entries_to_compact":["s1"],"triggered_by":"manual","estimated_input_tokens":900,"target_summary_tokens":90,
		"pre_compact_provenance_summary":{"origins_seen":["system","retrieved"],"entry_count":2,
			"entry_count_by_origin":{"system":1},"earliest_step_id_by_origin":{"system":"s1"},"max_lineage_depth":1}}`,
	acs.PostCompact: `{"summary":{` + data + `},"entries_compacted":["s1"],"pre_compact_chain_hash":` + hash + `,
		"post_compact_chain_hash":` + hash + `,"lineage_depth_after":2}`,
	acs.SubagentStart: `{"subagent_session_id":"` + requestID + `","parent_session_id":"` + sessionID + `","parent_step_id":"s1",
		"intent_derivation":"fresh","subagent_intent":` + intent + `,"subagent_descriptor":{"agent_id":"a","agent_name":"A","model_id":"m"}}`,
	acs.SubagentStop: `{"subagent_session_id":"` + requestID + `","outcome":"completed","final_chain_hash":` + hash + `,
		"summary":{` + data + `},"subagent_step_count":3}`,
	acs.SkillRegister: `{"skill_id":"pdf","skill":` + tool + `,"definition":{"ref":"urn:skill:pdf","digest":` + digest + `,"body":"# PDF"},
		"declared_capabilities":["filesystem.read"],"registration_provenance":` + label + `,
		"composition":{"tools":["a"],"mcp_servers":["b"],"a2a_peers":["c"],"models":["d"],"composed_skills":["e"]}}`,
	acs.SkillLoad: `{"skill_id":"pdf","digest":` + digest + `,"registration_ref":"s1","load_trigger":"user","parent_step_id":"s1",
		"load_path":[{"skill_id":"pdf","step_id":"s2"}],"digest_verified":true,"declared_capabilities":["filesystem.read"]}`,
	acs.SkillUnload: `{"skill_id":"pdf","reason":"replaced","replaced_by":"pdf2"}`,
	acs.TurnEnd:     `{"turn_id":"t2","outcome":"completed","step_count":4,"summary":{` + data + `},"tool_call_count":1}`,
	acs.SessionEnd: `{"reason":"completed","final_chain_hash":` + hash + `,"summary":{"outcome":"done","step_count":9,"errors":["none"],
		"decision_failures":{"timeout":1,"unreachable":0,"malformed_response":0,"guardian_error":0,
			"observed_agent_error":0,"signature_invalid":0,"handshake_failure":0,"other":0}}}`,
}
