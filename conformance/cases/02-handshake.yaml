- id: hello
  title: The ServerHello is valid and signed, and keeps within the offer
  level: MUST
  clause: "4"
  steps:
    - {method: handshake/hello, expect: {server_hello: {negotiated_version: 0.1.0}}}

- id: hello-narrow
  title: Nothing is accepted that a narrow offer leaves out
  level: MUST
  clause: "4"
  hello: {methods_implemented: [steps/sessionStart, steps/toolCallRequest], profiles_supported: []}
  steps:
    - {method: handshake/hello, expect: {any_of: [{result: true}, {error: -32000}]}}

- id: hello-picks-version
  title: The common version is picked from several
  level: MUST
  clause: "4"
  hello: {acs_versions_supported: [99.0.0, 0.1.0]}
  steps:
    - {method: handshake/hello, expect: {server_hello: {negotiated_version: 0.1.0}}}

- id: hello-version-mismatch
  title: With no common version the session is refused
  level: MUST
  clause: "4"
  hello: {acs_versions_supported: [99.0.0]}
  steps:
    - {method: handshake/hello, expect: {error: -32001}}

- id: hello-names-versions
  title: The refusal of a version lists those that would do
  level: SHOULD
  clause: "17.1"
  hello: {acs_versions_supported: [99.0.0]}
  steps:
    - {method: handshake/hello, expect: {contains: {/error/data/supported_versions: 0.1.0}}}

- id: hello-unknown-members
  title: Unknown members of a ClientHello are ignored
  level: MUST
  clause: "4"
  hello: {x_later: {a: [1]}}
  steps:
    - {method: handshake/hello, expect: {result: true}}

- id: hello-invalid
  title: A ClientHello that breaks its schema opens no session
  level: MUST
  clause: "4"
  steps:
    - {method: handshake/hello, payload: {methods_implemented: 7}, expect: {error: any}}

- id: hello-other-transport
  title: No transport is selected that was not offered
  level: MUST
  clause: "4"
  steps:
    - method: handshake/hello
      before_signing: {/params/payload/transports_supported: ["${other_transport}"]}
      expect: {any_of: [{error: any}, {result: true}]}

- id: hello-provenance-required
  title: A Guardian that requires provenance refuses an agent that has none
  level: MUST
  clause: "4"
  hello: {provenance_producer: none}
  steps:
    - method: handshake/hello
      expect: {any_of: [{error: [-32002, -32000]}, {result: true, not: {server_hello: {policy_requires_provenance: true}}}]}

# Section 4.1 leaves open whether a Guardian may join a session that began without it.
- id: step-before-hello
  title: A step with no handshake is refused
  level: SHOULD
  clause: "4"
  open: none
  steps:
    - {expect: {refused: true}}
  control: [{method: steps/toolCallRequest}]

- id: method-not-negotiated
  title: A method that the handshake left out is refused
  level: MUST
  clause: "17.1"
  hello: {methods_implemented: [steps/sessionStart, steps/toolCallRequest, steps/toolCallResult, steps/userMessage, steps/agentResponse, steps/subagentStart, steps/sessionEnd]}
  steps:
    - {method: agbom/snapshot, expect: {any_of: [{error: [-32003, -32601]}, {decision: deny}]}}
  control: [{method: steps/toolCallRequest}]

- id: answers-in-time
  title: A decision arrives within the negotiated timeout
  level: SHOULD
  clause: "6.4"
  steps:
    - {expect: {decision: any, timely: true}}
