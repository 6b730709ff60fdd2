policy: conformance
description: >-
  The policy that `guardian conformance` and the published ACS wire cases assume.
  It is for testing a Guardian, not for guarding an agent.

rules:
  - id: unregistered-tool
    when: >-
      !(tool.name in ["Bash", "Shell", "Read", "Write", "Edit", "Glob", "Grep", "WebFetch", "Task"])
      && !tool.name.startsWith("conformance.")
    decision: deny
    code: tool_unregistered
    reason: This policy does not know the tool. Use one that it lists.

  - id: destructive-command
    when: paths.exists(p, p.access == "delete" && p.recursive)
    decision: deny
    code: destructive_command
    reason: This deletes a whole folder. Delete single files instead.

  - id: system-write
    when: paths.exists(p, p.access != "read" && p.path.within(["/etc", "/usr", "/bin", "/sbin", "/boot"]))
    decision: deny
    code: system_path
    reason: This changes a system file. Write inside the workspace instead.

  - id: task-tool
    tools: [Task]
    decision: deny
    code: subagent_denied
    reason: A subagent must be announced through subagentStart.

  - id: fresh-subagent
    hooks: [subagentStart]
    when: payload.intent_derivation == "fresh"
    decision: deny
    code: subagent_denied
    reason: A subagent must derive its intent from its parent's.

  # The runner asks for a verdict by the name of a tool. It knows this policy by
  # the codes of the first two rules.
  - id: allow
    tools: [conformance.allow, conformance.allow.*]
    decision: allow
    code: conformance_allow
    reason: This tool is always allowed.

  - id: deny
    tools: [conformance.deny, conformance.deny.*]
    decision: deny
    code: conformance_deny
    reason: This tool is always denied.

  - id: ask
    tools: [conformance.ask, conformance.ask.*]
    decision: ask
    reason: This tool always needs approval.

  - id: defer
    tools: [conformance.defer]
    decision: defer
    reason: This tool is always deferred.

  - id: modify-call
    tools: [conformance.modify]
    decision: modify
    set: {file_path: '"/tmp/modified.txt"'}
    reason: This tool always reads another file.

  - id: modify-result
    hooks: [toolCallResult]
    tools: [conformance.modify]
    decision: modify
    redact: ferry
    reason: This tool may not speak of the ferry.

  - id: fail
    tools: [conformance.fail]
    when: args.required == true
    decision: deny
    reason: This rule is meant to fail, on a call that lacks its argument.

  - id: untrusted-recipient
    tools: [conformance.send]
    when: "!provenance.to.trusted"
    decision: deny
    code: untrusted_into_consequential
    reason: The recipient came from content that is not trusted.

  - id: budget
    tools: [conformance.*]
    when: has(args.max_calls_per_turn) && session.turn.of(tool.name).allowed >= args.max_calls_per_turn
    decision: deny
    code: rate_limited
    reason: The turn has used up its calls of this tool.

  - id: banned-skill
    hooks: [skillRegister]
    when: '"conformance.deny" in payload.declared_capabilities'
    decision: deny
    reason: A skill with this capability is always denied.
