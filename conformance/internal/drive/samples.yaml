# The payload of a step that gives none: valid, harmless and dull.

handshake/hello:
  acs_versions_supported: [0.1.0]
  transports_supported: ["${transport}"]
  wrapped_protocols: [{protocol: MCP, version: "2025-06-18"}]
system/ping: {echo: anyone there}

steps/sessionStart: {}
steps/agentTrigger: {trigger_type: user_message, trigger_source: {}}
steps/turnStart: {turn_id: "${turn}", triggered_by: user_message}
steps/userMessage: {content: [{type: text, value: What do my notes say?}]}
steps/agentResponse: {content: [{type: text, value: They say that the ferry leaves at nine.}]}
steps/knowledgeRetrieval: {query: {value: ferry}, results: [{value: The ferry leaves at nine.}]}
steps/memoryContextRetrieval: {results: [{value: The user likes the ferry.}]}
steps/memoryStore: {operation: create, content: {value: The user asked about the ferry.}}
steps/toolCallRequest: {tool: {name: Read}, arguments: {file_path: {value: /tmp/notes.txt}}}
steps/toolCallResult: {tool: {name: Read}, exit_status: success, outputs: [{value: The ferry leaves at nine.}]}
steps/preCompact: {entries_to_compact: ["${compacted}"], triggered_by: manual}
steps/postCompact:
  summary: {value: The user asked about notes., provenance: {provenance_id: summary, origin: agent_generated}}
  entries_compacted: ["${compacted}"]
  pre_compact_chain_hash: "${head}"
  post_compact_chain_hash: "${head}" # required, though no client can know it
steps/subagentStart:
  subagent_session_id: "${child}"
  parent_session_id: "${session}"
  parent_step_id: "${spawner}"
  intent_derivation: inherit_full
steps/subagentStop: {subagent_session_id: "${child}", outcome: completed}
steps/skillRegister:
  skill_id: "${skill}"
  definition: {digest: &digest {algorithm: sha-256, value: abababababababababababababababababababababababababababababababab}}
  declared_capabilities: []
steps/skillLoad: {skill_id: "${skill}", digest: *digest, load_trigger: user, load_path: [{skill_id: "${skill}"}]}
steps/skillUnload: {skill_id: "${skill}", reason: explicit_unload}
steps/turnEnd: {turn_id: "${turn}", outcome: completed}
steps/sessionEnd: {reason: completed}

protocols/MCP/tools/call: {jsonrpc: "2.0", id: 1, method: tools/call, params: {name: Read, arguments: {file_path: /tmp/notes.txt}}}
protocols/MCP/resources/read: {jsonrpc: "2.0", id: 2, method: resources/read, params: {uri: "file:///tmp/notes.txt"}}

agbom/snapshot:
  trigger: session_start
  agbom:
    agbom_version: 0.1.0
    agbom_hash: "${agbom_hash}"
    agent: {agent_id: "${agent}"}
    components:
      - {id: model, type: model, name: small, version: "1", provider: example, endpoint: "https://models.example/v1", model_fields: {context_window: 8000}}
agbom/changed:
  reason: component_added
  diff:
    added:
      - {id: reader, type: tool, name: Read, version: "1", provider: example, tool_fields: {capability: filesystem.read}}
