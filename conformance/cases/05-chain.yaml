- id: chain-published
  title: Each step that carries content publishes a new head
  level: MUST
  clause: "8.6"
  steps:
    - {expect: &advances {chain: advances}}
    - {expect: *advances}
    - {method: steps/toolCallResult, expect: *advances}
    - {method: steps/agentResponse, expect: *advances}

- id: chain-head-holds
  title: The head that was published is the one that the Guardian keeps
  level: MUST
  clause: "8.6"
  steps:
    - {expect: *advances}
    - &citing {metadata: {session_state: {chain_hash: "${head}"}}, expect: {decision: any, not_reason_code: chain_mismatch, chain: advances}}
    - *citing
    # A Guardian that ignores the client's head would get this far whatever it keeps.
    - &checks
      metadata: {session_state: {chain_hash: &wrong eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee}}
      given: &noticed {any_of: [{error: -32007}, {reason_code: chain_mismatch}]}
      otherwise: the Guardian does not check the head that a client cites, and need not, so nothing shows which it keeps

- id: chain-per-session
  title: Another session does not move the head
  level: MUST
  clause: "8"
  steps:
    - {expect: *advances}
    - {session: other, expect: *advances}
    - *citing
    - *checks

- id: chain-linked
  title: Each head is the hash of an entry and the head before it
  level: MUST
  clause: "8.2"
  steps:
    - method: steps/sessionStart
      given: &recomputed {chain: recomputed}
      otherwise: its entries have a layout of their own, which section 8.1 admits, so heads cannot be recomputed from outside
    - {expect: *recomputed}
    - {method: steps/toolCallResult, expect: *recomputed}

- id: chain-mismatch
  title: A wrong head from the client is noticed
  level: MAY
  clause: "8.6"
  steps:
    - {expect: *advances}
    - metadata: {session_state: {chain_hash: *wrong}}
      given: {refused: true}
      otherwise: the Guardian does not refuse a wrong head, and need not
      assume: *noticed

- id: chain-ignores-forgery
  title: A request with a bad signature does not move the head
  level: SHOULD
  clause: "8.6"
  steps:
    - {expect: *advances}
    - {sign: impostor, expect: {error: any}}
    - *citing
    - *checks

- id: chain-survives-restart
  title: A session that outlasts a restart keeps its head
  level: MUST
  clause: "8.6"
  steps:
    - {expect: *advances}
    - {restart: true}
    - <<: *citing
      given: {not: {error: [-32003, -32000]}}
      otherwise: the Guardian ends its sessions when it restarts
    - *checks
