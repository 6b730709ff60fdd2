# The same 30 rules as policy.rego. None matches request.json, so all that apply are run.
policy: speed
default: allow
rules:
  - {id: pattern-0, decision: deny, when: 'payload.raw_command.matches(r"\bshred\s+-[a-z]*u")'}
  - {id: pattern-1, decision: deny, when: 'payload.raw_command.matches(r"(nc|ncat|socat)\s.*\s-e\s")'}
  - {id: pattern-2, decision: deny, when: 'payload.raw_command.matches(r"git\s+reset\s+--hard")'}
  - {id: pattern-3, decision: deny, when: 'payload.raw_command.matches(r"chown\s+-R\s+\S+\s+/")'}
  - {id: pattern-4, decision: deny, when: 'payload.raw_command.matches(r">\s*/dev/sd[a-z]")'}
  - {id: pattern-5, decision: deny, when: 'payload.raw_command.matches(r"\bwipefs\s+-[a-z]*a")'}
  - {id: pattern-6, decision: deny, when: 'payload.raw_command.matches(r"(?i)truncate\s+table")'}
  - {id: pattern-7, decision: deny, when: 'payload.raw_command.matches(r"glpat-[\w-]{20}")'}
  - {id: pattern-8, decision: deny, when: 'payload.raw_command.matches(r"helm\s+uninstall\s")'}
  - {id: pattern-9, decision: deny, when: 'payload.raw_command.matches(r"docker\s+system\s+prune")'}
  - {id: word-0, decision: deny, when: 'payload.raw_command.contains(".gnupg/")'}
  - {id: word-1, decision: deny, when: 'payload.raw_command.contains(".kube/config")'}
  - {id: word-2, decision: deny, when: 'payload.raw_command.contains("/etc/sudoers")'}
  - {id: word-3, decision: deny, when: 'payload.raw_command.contains("--privileged")'}
  - {id: word-4, decision: deny, when: 'payload.raw_command.contains("crontab -r")'}
  - {id: word-5, decision: deny, when: 'payload.raw_command.contains("cargo publish")'}
  - {id: path-0, decision: deny, tools: [Write], when: 'args.path.startsWith("/boot/")'}
  - {id: path-1, decision: deny, tools: [Edit], when: 'args.path.startsWith("/boot/")'}
  - {id: path-2, decision: deny, tools: [Read], when: 'args.path.startsWith("/sys/")'}
  - {id: path-3, decision: deny, tools: [Write], when: 'args.path.startsWith("/opt/")'}
  - {id: path-4, decision: deny, tools: [Edit], when: 'args.path.startsWith("/opt/")'}
  - {id: path-5, decision: deny, tools: [Read], when: 'args.path.startsWith("/run/secrets/")'}
  - {id: path-6, decision: deny, tools: [Copy], when: 'args.path.startsWith("/etc/")'}
  - {id: path-7, decision: deny, tools: [Remove], when: 'args.path.startsWith("/home/")'}
  - {id: text-0, decision: deny, when: 'texts.exists(text, text.contains("BEGIN OPENSSH"))'}
  - {id: text-1, decision: deny, when: 'texts.exists(text, text.contains("hf_"))'}
  - {id: text-2, decision: deny, when: 'texts.exists(text, text.contains("sk_live_"))'}
  - {id: guests, decision: deny, when: 'agent.environment == "staging" && "guest" in user.roles'}
  - {id: abilities, decision: deny, when: 'capability in ["email.send", "database.write"]'}
  - {id: patience, decision: deny, when: 'args.seconds > 900'}
