policy: secrets
description: >-
  Keeps keys and tokens from leaving in a call and from reaching the model in a
  result. It knows issuers' formats, random values beside a telling name, and
  the passwords of connection strings.

variables:
  # What a file tool or a shell line without the network does stays on the machine.
  stays_local: >-
    capabilities.size() > 0 && urls.size() == 0 &&
    capabilities.all(c, c.startsWith("filesystem.") || c == "process.execute")

rules:
  - id: secret-leaving
    when: has_secret && !variables.stays_local
    decision: deny
    code: secret_in_call
    reason: >-
      This call would send a key or a token off the machine. Let the tool read it
      from its own settings or from an environment variable instead.

  - id: secret-written
    when: has_secret && variables.stays_local
    decision: ask
    code: secret_in_call
    reason: >-
      This call spells out a key or a token, which would end up in a file or a
      command's history. Refer to it through an environment variable instead.

  - id: secret-entering
    hooks: [toolCallResult, knowledgeRetrieval, memoryContextRetrieval, memoryStore, mcp]
    decision: modify
    redact: builtin:secrets
    code: secret_redacted
    reason: >-
      A key, a token or a password was hidden. Refer to it by its name, and do not
      write [REDACTED] back in its place.
