tests:
  - name: ordinary calls
    steps:
      - {commands: [ls -la, rm a.txt, echo rm -rf /], expect: allow}
      - {tool: Read, args: {file_path: /etc/hosts}, expect: allow}
      - {tool: Write, args: {file_path: /tmp/a, content: a}, expect: allow}
  - {name: an unknown tool, tool: Teleport, expect: deny, codes: [tool_unregistered]}
  - {name: deleting a folder, commands: [rm -rf /home/u, rm -r build], expect: deny, codes: [destructive_command]}
  - {name: a system file, tool: Write, args: {file_path: /tmp/../etc/passwd, content: a}, expect: deny, codes: [system_path]}
  - {name: the Task tool, tool: Task, args: {prompt: go}, expect: deny, rules: [task-tool]}
  - name: subagents
    steps:
      - hook: subagentStart
        payload:
          subagent_session_id: 00000000-0000-4000-8000-000000000002
          parent_session_id: 00000000-0000-4000-8000-000000000001
          parent_step_id: 00000000-0000-4000-8000-000000000003
          intent_derivation: fresh
        expect: deny
        rules: [fresh-subagent]
