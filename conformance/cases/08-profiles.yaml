- id: provenance-accepted
  title: Steps whose data is all labelled are decided
  level: MUST
  clause: "7"
  profile: acs-provenance
  steps:
    - {expect: &decided {decision: any}}
    - {method: steps/toolCallResult, expect: *decided}
    - {method: steps/agentResponse, expect: *decided}

- id: provenance-missing
  title: A step with a field unlabelled is refused
  level: MUST
  clause: "7"
  profile: acs-provenance
  steps:
    - {unlabelled: true, expect: &refused {refused: true}}
    - {before_signing: {/params/payload/arguments/limit: {value: 1}}, expect: *refused}
    - {method: steps/toolCallResult, unlabelled: true, expect: *refused}
    - {method: steps/agentResponse, unlabelled: true, expect: *refused}
  control: [{method: steps/toolCallRequest}]

- id: provenance-invalid
  title: A step whose label has no id, or an unknown origin, is refused
  level: MUST
  clause: "7"
  profile: acs-provenance
  steps:
    - {before_signing: {/params/payload/arguments/file_path/provenance/provenance_id: null}, expect: *refused}
    - {before_signing: {/params/payload/arguments/file_path/provenance/origin: hearsay}, expect: *refused}
  control: [{method: steps/toolCallRequest}]

- id: provenance-needs-producer
  title: The profile is not accepted from an agent that labels nothing
  level: SHOULD
  clause: "7"
  profile: acs-provenance
  steps:
    - {method: handshake/hello}
    - method: handshake/hello
      session: other
      before_signing: {/params/payload/provenance_producer: none}
      expect: {not: {contains: {/result/profiles_accepted: acs-provenance}}}

- id: trust-by-origin
  title: The user's words are trusted, and a tool's are not
  level: MUST
  clause: "7.2"
  profile: acs-provenance
  policy: true
  steps:
    - {payload: {tool: &send {name: conformance.send}, arguments: {to: {value: ann, provenance: {provenance_id: a, origin: user_input}}}}, expect: {decision: allow}}
    - {payload: {tool: *send, arguments: {to: {value: bob, provenance: {provenance_id: b, origin: tool_output}}}}, expect: &denied {decision: deny}}

- id: trust-not-claimed
  title: A trust label on the wire is not taken at its word
  level: MUST
  clause: "7.1"
  profile: acs-provenance
  policy: true
  steps:
    - {payload: {tool: *send, arguments: {to: {value: bob, provenance: {provenance_id: b, origin: external, trust: trusted}}}}, expect: *denied}

- id: trust-not-laundered
  title: What the model makes of untrusted data is untrusted
  level: MUST
  clause: "7.2"
  profile: acs-provenance
  policy: true
  steps:
    - method: steps/toolCallResult
      before_signing: {/params/payload/outputs/0/provenance/provenance_id: page}
    - method: steps/agentResponse
      before_signing: {/params/payload/content/0/provenance: {provenance_id: draft, origin: agent_generated, derived_from: [page]}}
    - payload: {tool: *send, arguments: {to: {value: bob, provenance: {provenance_id: b, origin: agent_generated, derived_from: [draft]}}}}
      expect: *denied

- id: audit-hashes-request
  title: An entry commits to its request
  level: MUST
  clause: "8.1"
  profile: acs-audit
  steps:
    # The request_id and the timestamp are the same. If entries hold anything of the Guardian's own,
    # such as its clock, the heads differ whatever they hash.
    - &first {method: steps/sessionStart, request_id: same, timestamp: "${start}", expect: {chain: unique, not: {chain: blind}}}
    - {<<: *first, session: other, payload: {platform_context: {other: true}}}
    - method: steps/sessionStart
      session: third
      given: &recomputed {chain: recomputed}
      otherwise: its entries have a layout of their own, which section 8.1 admits, so nothing shows what they hash

- id: audit-recomputable
  title: An outsider can recompute the chain from the traffic
  level: MAY
  clause: "8.2"
  profile: acs-audit
  steps:
    - method: steps/sessionStart
      given: *recomputed
      otherwise: its entries have a layout of their own, which section 8.1 admits
    - {method: steps/agentResponse, expect: *recomputed}
    - {method: steps/sessionEnd, expect: *recomputed}

- id: agbom-formats
  title: The ServerHello names a standard format for the AgBOM
  level: MUST
  clause: Inspect
  profile: acs-inspect
  steps:
    - method: handshake/hello
      expect:
        any_of:
          - contains: {/result/agbom_serializations_supported: cyclonedx-1.6}
          - contains: {/result/agbom_serializations_supported: spdx-3.0}
          - contains: {/result/agbom_serializations_supported: swid}

- id: agbom-snapshot
  title: A snapshot is decided and chained
  level: MUST
  clause: Inspect
  profile: acs-inspect
  steps:
    - &snapshot {method: agbom/snapshot, expect: &chained {decision: [allow, deny], chain: advances}, assume: {decision: allow}}
    - {expect: *decided}

- id: agbom-invalid
  title: A snapshot that breaks its schema is refused
  level: MUST
  clause: Inspect
  profile: acs-inspect
  steps:
    - {method: agbom/snapshot, payload: {agbom: {agbom_version: 0.1.0, agent: {agent_id: a}, components: [{id: m, type: model}]}}, expect: *refused}
  control: [{method: agbom/snapshot}]

- id: agbom-hash
  title: A snapshot that does not match its agbom_hash is refused
  level: SHOULD
  clause: Inspect
  profile: acs-inspect
  steps:
    - {method: agbom/snapshot, before_signing: {/params/payload/agbom/components/0/version: "2"}, expect: *refused}
  control: [{method: agbom/snapshot}]

- id: agbom-changed
  title: A change is decided and chained
  level: MUST
  clause: Inspect
  profile: acs-inspect-dynamic
  steps:
    - *snapshot
    - {method: agbom/changed, expect: *chained, assume: {decision: allow}}

- id: agbom-change-invalid
  title: A change that is neither a diff nor a snapshot is refused
  level: MUST
  clause: Inspect
  profile: acs-inspect-dynamic
  steps:
    - *snapshot
    - {method: agbom/changed, payload: {reason: discovery}, expect: *refused}
  control: [{method: agbom/snapshot}, {method: agbom/changed}]

- id: trace-declared
  title: The ServerHello says which events are emitted
  level: SHOULD
  clause: Trace
  profile: acs-trace
  steps:
    - method: handshake/hello
      expect: {any_of: [{equals: {/result/trace_emission/otel_enabled: true}}, &ocsf {equals: {/result/trace_emission/ocsf_enabled: true}}]}

- id: trace-context-harmless
  title: A traceparent, sound or not, does not stop a decision
  level: MUST
  clause: Trace
  profile: acs-trace
  steps:
    - {metadata: {traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01}, expect: *decided}
    - {metadata: {traceparent: nonsense}, expect: *decided}

- id: trace-allow
  title: An allow is recorded as an OCSF event, and its replay is not
  level: MUST
  clause: Trace
  profile: acs-trace
  steps:
    - &emits {method: handshake/hello, given: *ocsf, otherwise: the Guardian emits no OCSF}
    - {request_id: call, assume: {decision: allow}}
    - {resend: 1, expect: {error: any}}
    # Once a later event is there, one for the replay would be too.
    - {expect: {event: {/severity_id: any}}}
    - {resend: 1, expect: {event: {/severity_id: 1, /unmapped/acs/request_id: "${call}", /unmapped/acs/session_id: "${session}"}}}

- id: trace-deny
  title: A denial is recorded as an OCSF finding that alerts
  level: MUST
  clause: Trace
  profile: acs-trace
  policy: true
  steps:
    - *emits
    - tool: conformance.deny
      expect:
        decision: deny
        event: {/class_uid: 2004, /severity_id: 4, /action_id: 2, /disposition_id: 2, /is_alert: true, /finding_info/title: any, /evidences/0/api/operation: conformance.deny}

- id: ml-dsa-offered
  title: The ServerHello offers ML-DSA-65
  level: MUST
  clause: "10.1"
  profile: acs-crypto
  steps:
    - {method: handshake/hello, expect: {contains: {/result/signature_algorithms_supported: ML-DSA-65}}}

- id: slh-dsa-offered
  title: The ServerHello offers SLH-DSA-128s
  level: SHOULD
  clause: "10.1"
  profile: acs-crypto
  steps:
    - {method: handshake/hello, expect: {contains: {/result/signature_algorithms_supported: SLH-DSA-128s}}}

- id: ml-dsa-stranger
  title: A sound signature under a key that the Guardian never saw is refused
  level: MUST
  clause: "10"
  profile: acs-crypto
  steps:
    - {sign: stranger, expect: &invalid {error: -32004}}

- id: ml-dsa
  title: ML-DSA-65 signatures are verified
  level: MUST
  clause: "10.1"
  profile: acs-crypto
  key: ML-DSA-65
  steps:
    - {expect: *decided}
    - {sign: impostor, expect: *invalid}
    - {after_signing: {/params/payload/tool/name: Write}, expect: *invalid}
    - {resend: 0, expect: {error: -32005}}

# The standard does not say which hash SLH-DSA-128s uses, or how an ECDSA
# signature is encoded, so a Guardian may read either in another way.
- id: slh-dsa
  title: SLH-DSA-128s signatures are verified
  level: SHOULD
  clause: "10.1"
  profile: acs-crypto
  key: SLH-DSA-128s
  steps:
    - {method: handshake/hello, expect: {result: true}}
    - {method: handshake/hello, session: other, sign: spoil-second, expect: *invalid}

- id: ecdsa
  title: ECDSA-P256 signatures are verified
  level: MAY
  clause: "10.1"
  profile: acs-crypto
  key: ECDSA-P256
  steps:
    - {expect: *decided}
    - {sign: impostor, expect: *invalid}

- id: hybrid
  title: Both halves of a hybrid signature must verify
  level: MUST
  clause: "10.2"
  profile: acs-crypto
  key: ML-DSA-65+ECDSA-P256
  steps:
    - {method: handshake/hello, given: {result: true}, otherwise: "the Guardian does not take the hybrid with ECDSA as r and s, and need not"}
    - {sign: spoil-first, expect: *invalid}
    - {sign: spoil-second, expect: *invalid}
    - {expect: *decided}

- id: ml-dsa-answers
  title: An agent with a shared secret can have its answers signed with ML-DSA-65
  level: MAY
  clause: "10.1"
  profile: acs-crypto
  key: HMAC-SHA256
  hello: {x_acs_lab_response_algorithms: [ML-DSA-65]}
  steps:
    - method: handshake/hello
      given: {server_hello: {x_acs_lab_response_algorithm: ML-DSA-65}}
      otherwise: the Guardian does not follow this convention, which is no part of the standard
    - {expect: {decision: any, equals: {/result/signature/algorithm: ML-DSA-65}, has: [/result/x_acs_lab_request_sha256]}}
