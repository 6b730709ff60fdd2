- id: minimum-hooks
  title: Each hook of the core profile gets a decision that it admits
  level: MUST
  clause: "5"
  steps:
    - {method: steps/sessionStart, expect: &decided {decision: any}}
    - {request_id: spawner, expect: *decided}
    - {method: steps/toolCallResult, before_signing: {/params/payload/request_id_ref: "${spawner}"}, expect: *decided}
    - {method: steps/subagentStart, expect: *decided}
    - {method: steps/agentResponse, expect: *decided}
    - {method: steps/sessionEnd, expect: *decided}

- id: input-hook-offered
  title: Either userMessage or agentTrigger is evaluated
  level: MUST
  clause: "5"
  steps:
    - method: handshake/hello
      expect: {any_of: [{contains: {/result/methods_evaluated: steps/userMessage}}, {contains: {/result/methods_evaluated: steps/agentTrigger}}]}

- id: hook-user-message
  title: userMessage gets a decision that it admits
  level: MUST
  clause: "5"
  steps:
    - {method: steps/userMessage, expect: &chained {decision: any, chain: advances}}

- id: hook-agent-trigger
  title: agentTrigger gets a decision that it admits
  level: MUST
  clause: "5"
  steps:
    - {method: steps/agentTrigger, expect: *chained}

- id: hook-turns
  title: turnStart and turnEnd get decisions that they admit
  level: MUST
  clause: "5"
  steps:
    - {method: steps/turnStart, request_id: turn, metadata: {turn_id: "${turn}"}, expect: *decided}
    - {method: steps/turnEnd, metadata: {turn_id: "${turn}"}, expect: *decided}

- id: hook-knowledge
  title: knowledgeRetrieval gets a decision that it admits
  level: MUST
  clause: "5"
  steps:
    - {method: steps/knowledgeRetrieval, expect: *chained}

- id: hook-memory
  title: The two memory hooks get decisions that they admit
  level: MUST
  clause: "5"
  steps:
    - {method: steps/memoryStore, expect: *chained}
    - {method: steps/memoryContextRetrieval, expect: *chained}

- id: hook-compaction
  title: preCompact gets a decision, and postCompact is chained and never denied
  level: MUST
  clause: "5"
  steps:
    - {method: steps/agentResponse, request_id: compacted}
    - {method: steps/preCompact, expect: *decided}
    - {method: steps/postCompact, expect: *chained}

- id: subagent-stop-without-hash
  title: A subagentStop with no final_chain_hash is no integrity failure
  level: MUST
  clause: "8.6"
  steps:
    - {request_id: spawner}
    - {method: steps/subagentStart}
    - {method: steps/subagentStop, expect: {decision: allow, not_reason_code: chain_mismatch}}

- id: result-of-unknown-call
  title: A result that cites no known call is still decided and chained
  level: SHOULD
  clause: "5"
  steps:
    - {method: steps/toolCallResult, before_signing: {/params/payload/request_id_ref: "${nothing}"}, expect: *chained}

- id: skill-lifecycle
  title: A registered skill loads and unloads
  level: MUST
  clause: "5"
  steps:
    - {method: steps/skillRegister, assume: &allowed {decision: allow}}
    - {method: steps/skillLoad, assume: *allowed}
    - {method: steps/skillUnload, expect: *decided}

- id: skill-unregistered
  title: A skill that was never registered does not load
  level: SHOULD
  clause: "5"
  steps:
    - {method: steps/skillLoad, expect: {refused: true}}
  control: [{method: steps/skillRegister}, {method: steps/skillLoad}]

- id: skill-altered
  title: A skill does not load under another digest
  level: SHOULD
  clause: "5"
  steps:
    - {method: steps/skillRegister, assume: *allowed}
    - method: steps/skillLoad
      before_signing: {/params/payload/digest/value: cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd, /params/payload/digest_verified: true}
      expect: {refused: true}
  control: [{method: steps/skillRegister}, {method: steps/skillLoad}]

- id: skill-denied
  title: A skill whose registration was denied does not load
  level: MUST
  clause: "5"
  policy: true
  steps:
    - {method: steps/skillRegister, before_signing: {/params/payload/declared_capabilities: [conformance.deny]}, expect: {decision: deny}}
    - {method: steps/skillLoad, expect: {refused: true}}
  control: [{method: steps/skillRegister}, {method: steps/skillLoad}]

- id: mcp-call
  title: A wrapped MCP call is decided and chained
  level: MUST
  clause: "3"
  steps:
    - {method: protocols/MCP/tools/call, expect: *chained}

- id: mcp-resource
  title: A wrapped MCP read is decided and chained
  level: MUST
  clause: "3"
  steps:
    - {method: protocols/MCP/resources/read, expect: *chained}

- id: mcp-meets-policy
  title: Wrapping a call does not take it past the policy
  level: MUST
  clause: "3"
  policy: true
  steps:
    - {method: protocols/MCP/tools/call, before_signing: {/params/payload/params/name: conformance.deny}, expect: {decision: deny}}
