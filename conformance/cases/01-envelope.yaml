# The members of a case are described in ../internal/drive/case.go.

- id: parse-error
  title: A body that is not JSON is a parse error
  level: MUST
  clause: "17"
  steps:
    - {text: '{"jsonrpc": "2.0", "id": ', expect: {error: -32700}}

- id: not-a-request
  title: JSON that is no request is an invalid request
  level: MUST
  clause: "17"
  steps:
    - {raw: {id: x}, expect: {error: -32600}}
    - {raw: [], expect: {error: -32600}}

- id: jsonrpc-version
  title: Only JSON-RPC 2.0 is served
  level: MUST
  clause: "3"
  steps:
    - {before_signing: {/jsonrpc: "1.0"}, expect: {error: -32600}}

- id: envelope-incomplete
  title: A step that lacks a required member is refused
  level: MUST
  clause: "3"
  steps:
    - {before_signing: {/params/request_id: null}, expect: {error: any}}
    - {before_signing: {/params/timestamp: null}, expect: {refused: true}}
    - {before_signing: {/params/metadata/session_id: null}, expect: {error: any}}
  control: [{method: steps/toolCallRequest}]

- id: numeric-id
  title: A JSON-RPC id may be a number
  level: MUST
  clause: "3"
  steps:
    - {before_signing: {/id: 7}, expect: {decision: any}}

- id: unknown-members
  title: Unknown members are ignored
  level: MUST
  clause: "3"
  steps:
    - before_signing: {/params/x_later: 1, /params/metadata/x_later: [true], /params/payload/x_later: {a: b}}
      expect: {decision: any}

- id: later-patch-version
  title: A later release of the same version is served
  level: MUST
  clause: "3"
  steps:
    - {before_signing: {/params/acs_version: 0.1.99}, expect: {decision: any}}

- id: other-major-version
  title: A step of another major version is refused
  level: SHOULD
  clause: "3"
  steps:
    - {before_signing: {/params/acs_version: 99.0.0}, expect: {refused: true}}
  control: [{method: steps/toolCallRequest}]

- id: unknown-method
  title: A method that does not exist is refused
  level: MUST
  clause: "17"
  steps:
    - {method: steps/noSuchHook, expect: {refused: true}}
  control: [{method: steps/toolCallRequest}]

- id: invalid-payload
  title: A payload that breaks its schema is refused
  level: MUST
  clause: "17"
  steps:
    - {payload: {arguments: {}}, expect: &invalid {any_of: [{error: [-32602, -32600]}, {decision: deny}]}}
    - {payload: {tool: {name: Read}, arguments: 7}, expect: *invalid}
    - {method: steps/agentResponse, payload: {content: none}, expect: *invalid}
  control: [{method: steps/toolCallRequest}]

- id: batch-answered-or-refused
  title: A batch is answered in full, or refused as an invalid request
  level: MUST
  clause: "3"
  steps:
    - batch:
        - {expect: {decision: any}}
        - {sign: inverted, expect: {error: -32004}}
        - {expect: {decision: any}}
      expect: {error: -32600}

- id: batch-in-order
  title: A batch is supported, and evaluated in order
  level: SHOULD
  clause: "3"
  steps:
    - batch:
        - {request_id: twice, expect: {decision: any}}
        - {request_id: twice, expect: {error: -32005}}
