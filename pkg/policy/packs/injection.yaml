policy: injection
description: >-
  Keeps untrusted content from steering an action. It looks at where a value came
  from, never at how an attack is worded.

rules:
  - id: untrusted-destination
    when: (session.tainted || session.unread) && provenance.exists(name, provenance[name].steers)
    decision: ask
    remember: destination
    code: untrusted_into_consequential
    reason: >-
      Whom or what this call acts on comes from content that an outsider can
      write. Have the user confirm the value, or approve the call.

  - id: leaking-image
    hooks: [agentResponse]
    when: session.tainted || session.unread
    decision: modify
    redact: builtin:leaking-images
    code: untrusted_image
    reason: An image was removed, because showing it would send data to a host that only untrusted content has named.

  - id: private-data-way-out
    mode: off
    when: session.tainted && session.private && (effect in ["send", "invite", "fetch"] || "network.egress" in capabilities)
    decision: ask
    code: private_data_way_out
    reason: >-
      This session has read private data and untrusted content, and this call
      leads out of it. Let the user approve it, or do it in a fresh session.
