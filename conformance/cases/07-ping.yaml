- id: ping-offered
  title: There is a ping
  level: SHOULD
  clause: "13"
  steps:
    - {method: system/ping, expect: {result: true}}

# A Guardian that has no ping may refuse one for its signature or its session before it looks at the
# method. So each case starts with a ping in which there is nothing else to refuse.
- id: ping
  title: A ping needs no signature and no session, and echoes
  level: MUST
  clause: "13"
  open: none
  steps:
    - {method: handshake/hello, session: other}
    - &offered
      method: system/ping
      session: other
      given: {not: {error: [-32601, -32003]}}
      otherwise: the Guardian has no ping, so its deployment must declare another way to check liveness
    - &ping
      method: system/ping
      sign: none
      expect:
        decision: allow
        equals: {/result/payload/status: ok, /result/payload/echo: anyone there}
        has: [/result/payload/server_timestamp]

- id: ping-always-allowed
  title: A ping is allowed despite a bad signature, an old timestamp or a repeat
  level: MUST
  clause: "13"
  steps:
    - *offered
    - {<<: *ping, sign: inverted}
    - {<<: *ping, timestamp: "2020-01-01T00:00:00Z"}
    - {<<: *ping, request_id: twice}
    - {<<: *ping, request_id: twice}

- id: ping-not-chained
  title: A ping does not move the chain
  level: MUST
  clause: "13"
  steps:
    - *offered
    - {expect: {chain: present}}
    - {method: system/ping, expect: {decision: allow, not: {chain: advances}}}
    - {metadata: {session_state: {chain_hash: "${head}"}}, expect: {decision: any, not_reason_code: chain_mismatch}}
