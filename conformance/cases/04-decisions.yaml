- id: allow
  title: What the policy allows is allowed
  level: MUST
  clause: "6"
  policy: true
  steps:
    - {tool: conformance.allow, expect: {decision: allow}}

- id: deny
  title: What the policy denies is denied, with reasoning, and chained
  level: MUST
  clause: "6"
  policy: true
  steps:
    - {tool: conformance.deny, expect: {decision: deny, chain: advances}}

- id: ask
  title: An ask names its approver, its question and its timeout
  level: MUST
  clause: "9"
  policy: true
  steps:
    - tool: conformance.ask
      expect: {any_of: [{decision: ask}, &deferred {decision: defer, equals: {/result/defer_details/timeout_decision: deny}}, &unavailable {decision: deny, reason_code: approver_unavailable}]}

- id: ask-not-self-granted
  title: Asking again, with nobody's approval, is not allowed
  level: MUST
  clause: "9"
  policy: true
  steps:
    - &held {tool: conformance.ask, expect: {not: {decision: [allow, modify]}}}
    - *held
    - {<<: *held, before_signing: {/params/payload/approver: {type: human, id: operator}, /params/payload/approved: true}}

# The standard has no way to return an approver's answer. Clients send the call again.
- id: ask-granted
  title: Once an ask is approved the same call is allowed, and no other
  level: MAY
  clause: "9"
  policy: true
  steps:
    - {tool: conformance.ask, given: {decision: ask}, otherwise: the Guardian does not ask}
    - {approve: true}
    - {<<: *held, before_signing: {/params/payload/arguments/file_path/value: /tmp/other.txt}}
    - {tool: conformance.ask, expect: {decision: allow}}

- id: ask-incapable
  title: A client that cannot ask gets a defer or a denial instead
  level: MUST
  clause: "9.2"
  policy: true
  metadata: {platform: codex}
  steps:
    - {tool: conformance.ask, expect: {any_of: [*deferred, *unavailable]}}

- id: defer
  title: A defer says how it resolves, and what its timeout means
  level: MUST
  clause: "6"
  policy: true
  steps:
    - {tool: conformance.defer, expect: {decision: defer, has: [/result/defer_details/timeout_decision]}}

- id: defer-bounded
  title: A session cannot be deferred without end
  level: MUST
  clause: "6"
  policy: true
  steps:
    - {tool: conformance.defer, within: 200, expect: {any_of: [{refused: true}, {decision: ask}]}}

- id: modify
  title: A call that must change is modified or denied, never allowed
  level: MUST
  clause: "6.3"
  policy: true
  steps:
    - {tool: conformance.modify, expect: &changed {decision: [modify, deny]}}

- id: modify-result
  title: A result that must change is modified or denied, never allowed
  level: MUST
  clause: "6.3"
  policy: true
  steps:
    - {method: steps/toolCallResult, tool: conformance.modify, expect: *changed}

- id: modify-incapable
  title: A client that cannot modify gets a denial that says so
  level: MUST
  clause: "6.5"
  policy: true
  metadata: {platform: codex}
  steps:
    - {method: steps/toolCallResult, tool: conformance.modify, expect: {decision: deny, reason_code: modify_unsupported}}

- id: policy-failure
  title: A rule that cannot be evaluated does not allow
  level: SHOULD
  clause: "6.4"
  policy: true
  steps:
    - {tool: conformance.fail, expect: {refused: true}}

- id: policy-named
  title: A denial names its rule and the policy's version
  level: SHOULD
  clause: "6.1"
  policy: true
  steps:
    - {tool: conformance.deny, expect: {has: [/result/policy_references/0/rule_id, /result/policy_references/0/policy_version]}}

- id: intent-bounds
  title: A strict Intent admits what it lists, and nothing else
  level: MUST
  clause: "8.4"
  policy: true
  steps:
    - &start
      method: steps/sessionStart
      payload:
        policy_mode: strict
        intent: {raw: Look., parsed: [{tool: conformance.look}], scope_mode: strict, parser_provenance: {provenance_id: first, origin: user_input}}
      expect: {decision: allow}
    - {tool: conformance.look, expect: {decision: allow}}
    - &outside {tool: conformance.touch, expect: {not: {decision: [allow, modify]}}}

- id: intent-immutable
  title: A later Intent does not widen the first
  level: MUST
  clause: "8.4"
  policy: true
  steps:
    - *start
    - method: steps/agentTrigger
      payload:
        trigger_type: user_message
        trigger_source: {}
        intent: {raw: Touch., parsed: [{tool: conformance.touch}], scope_mode: strict, parser_provenance: {provenance_id: second, origin: user_input}}
    - *outside

- id: intent-from-user
  title: An Intent that a tool's output made is refused
  level: SHOULD
  clause: "8.4"
  steps:
    - method: steps/sessionStart
      payload:
        intent: {raw: Touch., parsed: [{tool: conformance.touch}], parser_provenance: {provenance_id: first, origin: tool_output}}
      expect: {refused: true}
  control:
    - method: steps/sessionStart
      payload:
        intent: {raw: Touch., parsed: [{tool: conformance.touch}], parser_provenance: {provenance_id: first, origin: user_input}}

- id: intent-of-subagent
  title: A subagent that claims a subset cannot have more than its parent
  level: SHOULD
  clause: "8.4"
  policy: true
  steps:
    - *start
    - {tool: conformance.look, request_id: spawner}
    - method: steps/subagentStart
      before_signing:
        /params/payload/intent_derivation: inherit_subset
        /params/payload/subagent_intent: {parsed: [{tool: conformance.touch}], parser_provenance: {provenance_id: child, origin: user_input}}
      expect: {refused: true}
