- id: answer-signed
  title: A decision is signed with its request's key, chain head included
  level: MUST
  clause: "10"
  steps:
    - {expect: {decision: any, signed: true}}

- id: error-signed
  title: The refusal of an authentic request is signed
  level: MUST
  clause: "10"
  steps:
    - {timestamp_offset_windows: -2, timestamp_offset_s: -60, expect: {error: any, signed: true}}

- id: signature-missing
  title: A step with no signature is refused
  level: MUST
  clause: "10"
  steps:
    - {sign: none, expect: &invalid {error: -32004}}

- id: signature-missing-hello
  title: A ClientHello with no signature is refused
  level: MUST
  clause: "10"
  steps:
    - {method: handshake/hello, sign: none, expect: *invalid}

- id: signature-wrong
  title: A wrong signature is refused
  level: MUST
  clause: "10"
  steps:
    - {sign: inverted, expect: *invalid}
    - {sign: impostor, expect: *invalid}
    - {method: handshake/hello, session: other, sign: impostor, expect: *invalid}

- id: signature-malformed
  title: A signature that is empty, not base64 or of no algorithm is refused
  level: MUST
  clause: "10"
  steps:
    - {after_signing: {/params/signature/value: ""}, expect: &malformed {error: [-32004, -32600, -32602]}}
    - {after_signing: {/params/signature/value: "not base64!"}, expect: *malformed}
    - {after_signing: {/params/signature/algorithm: none}, expect: *malformed}

- id: signature-covers-all
  title: The signature covers the whole envelope
  level: MUST
  clause: "10"
  steps:
    - {sign: omit-payload, expect: *invalid}
    - {after_signing: {/params/payload/arguments/file_path/value: /tmp/other.txt}, expect: *invalid}
    - {after_signing: {/params/request_id: "${other}"}, expect: *invalid}
    - {after_signing: {/params/metadata/agent_name: other}, expect: *invalid}
    - {after_signing: {/params/x_later: 1}, expect: *invalid}
    - {after_signing: {/id: other}, expect: *invalid}
    - {timestamp: "2020-01-01T00:00:00Z", after_signing: {/params/timestamp: "${start}"}, expect: *invalid}
    - {method: steps/agentResponse, after_signing: {/method: steps/userMessage}, expect: *invalid}

- id: signature-stays-in-session
  title: A signed step cannot be moved to another session
  level: MUST
  clause: "10"
  steps:
    - {session: other}
    - {after_signing: {/params/metadata/session_id: "${other}"}, expect: *invalid}

- id: signature-canonical
  title: A signature is checked over the canonical form, however the text is spelt
  level: MUST
  clause: "10"
  steps:
    - payload: {tool: {name: Read}, arguments: {note: {value: {"😀": 1, "ﬁ": 100, text: "<é>"}}}}
      respell: {'{"text":"<é>","😀":1,"ﬁ":100}': '{ "\ufb01" : 1e2, "\ud83d\ude00" : 1.0, "text" : "\u003c\u00e9>" }'}
      expect: {decision: any}

- id: signature-repeated-member
  title: A repeated member, which has no canonical form, is refused
  level: SHOULD
  clause: "10"
  steps:
    - {respell: {'"name":"Read"': '"name":"Write","name":"Read"'}, expect: {error: any}}

- id: key-derivation
  title: Only the key that HKDF derives for the session verifies
  level: MUST
  clause: "10"
  key: HMAC-SHA256
  steps:
    - {derive: {info: "${session}"}, expect: {decision: any}}
    - {derive: {none: true}, expect: *invalid}
    - {derive: {salt: "${session}"}, expect: *invalid}
    - {derive: {info: another session}, expect: *invalid}

- id: session-id-as-sent
  title: The key is derived from the session id as it is spelt
  level: MUST
  clause: "10"
  key: HMAC-SHA256
  open: none
  steps:
    - {method: handshake/hello, metadata: {session_id: "${SESSION}"}, expect: {result: true}}

- id: key-unknown
  title: An unknown key_id is refused, unsigned, with no other secret tried
  level: MUST
  clause: "10"
  key: HMAC-SHA256
  steps:
    - {after_signing: {/params/signature/key_id: "${unknown}"}, expect: {error: -32004, not: {equals: {/error/signature/algorithm: HMAC-SHA256}}}}

- id: key-algorithm-fixed
  title: A key does not serve for another algorithm
  level: MUST
  clause: "10.1"
  key: HMAC-SHA256
  steps:
    - {after_signing: {/params/signature/algorithm: ML-DSA-65}, expect: *invalid}

- id: key-rotation
  title: With two keys in force, each request is answered under its own
  level: MUST
  clause: "10"
  steps:
    - {key: second, session: new, expect: {decision: any, signed: true}}
    - {key: HMAC-SHA256, expect: {decision: any, signed: true}}

- id: replay
  title: The same request twice is a replay
  level: MUST
  clause: "10.3"
  steps:
    - {expect: &decided {decision: any}}
    - {expect: *decided}
    - {resend: 0, expect: &replay {error: -32005}}

- id: replay-request-id
  title: A new request under an old request_id is a replay
  level: MUST
  clause: "10.3"
  steps:
    - {request_id: once, expect: *decided}
    - {request_id: once, method: steps/agentResponse, expect: *replay}

- id: replay-nonce
  title: A new request with an old nonce is a replay
  level: SHOULD
  clause: "10.3"
  steps:
    - {nonce: once, expect: *decided}
    - {nonce: once, expect: *replay}

- id: replay-race
  title: Of copies that arrive together, one is decided
  level: MUST
  clause: "10.3"
  steps:
    - {copies: 8, expect: *replay}

- id: replay-after-hello
  title: A second handshake does not wipe the session's ids
  level: MUST
  clause: "10.3"
  steps:
    - {expect: *decided}
    - {method: handshake/hello}
    - {resend: 0, expect: &stopped {error: any}}

- id: replay-after-restart
  title: A restart does not let a request be replayed
  level: MUST
  clause: "10.3"
  steps:
    - {expect: *decided}
    - {restart: true}
    - {method: handshake/hello}
    - {resend: 0, expect: *stopped}

- id: timestamp-old
  title: A timestamp before the skew window is refused
  level: MUST
  clause: "10.3"
  steps:
    - {timestamp_offset_windows: -1, timestamp_offset_s: -60, expect: &skewed {error: -32006}}

- id: timestamp-future
  title: A timestamp after the skew window is refused
  level: MUST
  clause: "10.3"
  steps:
    - {timestamp_offset_windows: 1, timestamp_offset_s: 60, expect: *skewed}

- id: timestamp-within
  title: A timestamp inside the skew window is accepted
  level: SHOULD
  clause: "10.3"
  steps:
    - {timestamp_offset_windows: -0.5, expect: *decided}
    - {timestamp_offset_windows: 0.5, expect: *decided}

- id: timestamp-names-window
  title: The refusal of a timestamp says how wide the window is
  level: SHOULD
  clause: "17.1"
  steps:
    - {timestamp_offset_windows: -2, timestamp_offset_s: -60, expect: {has: [/error/data/skew_window_ms]}}
