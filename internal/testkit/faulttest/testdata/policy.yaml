policy: faults
default: deny
rules:
  - {id: routine, tools: [note, spend, pay], decision: allow}
  - {id: refunds, tools: [refund], decision: ask}
limits:
  - {id: per-account, tools: [spend], per: args.subject, max: 3}
  # It is never used up, so every replica wants its lock all the time.
  - {id: overall, tools: [spend], max: 1000000000}
idempotency:
  - {id: per-order, tools: [pay], key: args.subject}
