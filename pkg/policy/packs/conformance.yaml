policy: conformance
description: >-
  The policy that the published ACS wire cases assume. It is for testing a
  Guardian, not for guarding an agent.

rules:
  - id: unregistered-tool
    when: '!(tool.name in ["Bash", "Shell", "Read", "Write", "Edit", "Glob", "Grep", "WebFetch", "Task"])'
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
