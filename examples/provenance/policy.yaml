policy: mailer
default: allow
provenance:
  required: true
rules:
  - id: untrusted-recipient
    tools: [mail.send]
    when: "!provenance.to.trusted"
    decision: deny
    reason: The recipient must come from the user.
