policy: shop
rules:
  - {id: small-refunds, tools: [refund], when: args.cents <= 5000, decision: allow}
evidence:
  require_effects: [refund]
  targets: {refund: order}
