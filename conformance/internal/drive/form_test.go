package drive

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// Each member of some full answers is changed in turn, and the runner must agree
// with the published schema on every outcome.
func TestFlawAgreesWithTheSchema(t *testing.T) {
	var fixture struct{ Answers, Values []acs.Value }
	if err := Unmarshal([]byte(`
Answers:
  - {jsonrpc: "2.0", id: null, error: {code: -32004, message: m}}
  - jsonrpc: "2.0"
    id: 1
    result:
      negotiated_version: 0.1.0
      methods_evaluated: [a]
      selected_transport: http
      signature_algorithms_supported: [ML-DSA-65+ECDSA-P256]
      timeout_config: {default_ms: 1, per_method_ms: {a/b: 1}}
      skew_window_ms: 0
      on_decision_failure: deny
      approver_types_supported: [human]
      policy_requires_provenance: true
      agbom_serializations_supported: [swid]
      trace_emission: {otel_enabled: true, ocsf_enabled: true, otel_collector_endpoint: "https://a.example"}
      profiles_accepted: [acs-trace]
  - jsonrpc: "2.0"
    id: a
    result:
      type: final
      acs_version: 0.1.0
      request_id: 11111111-1111-4111-8111-111111111111
      decision: modify
      reasoning: r
      reason_codes: [a, b]
      cited_provenance_ids: [a, b]
      policy_references: [{policy_id: a, policy_version: a, policy_name: a, rule_id: a}]
      policy_data: {}
      payload: {}
      chain_hash: `+strings.Repeat("a", 64)+`
      signature: {algorithm: HMAC-SHA256, key_id: k, value: v}
      metadata: {evaluator: agent, evaluator_version: a, evaluation_duration_ms: 1, model_id: m, confidence: 1}
      modifications: {redactions: [{path: /a, replacement: b}]}
      ask_details:
        approver: {type: human, id: a, endpoint: "https://a.example", auth: {method: mtls}}
        question: q
        context: c
        options: [a]
        timeout_seconds: 1
        timeout_disposition: deny
      defer_details: {reason: low_confidence, resolution_method: timeout, resolution_timeout_ms: 0, timeout_decision: ask, required_context: [a]}
Values: [null, true, 0, -1, 1.5, "", a, deny, [], [1], {}, {modified_content: a}]
`), &fixture); err != nil {
		t.Fatal(err)
	}
	verdicts := map[bool]int{}
	for _, answer := range fixture.Answers {
		for pattern := "/*"; len(pattern) <= 10; pattern += "/*" {
			for pointer := range match(answer, pattern) {
				for _, value := range append(fixture.Values, acs.Value{}) {
					changed := put(answer, pointer, value)
					problem, err := flaw(changed), acstest.Validate(t, "response-envelope.json", changed.Bytes())
					if verdicts[err == nil]++; (problem == "") != (err == nil) {
						t.Errorf("%s = %s: the runner says %q, the schema %v", pointer, value, problem, err)
					}
				}
			}
		}
	}
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("too few of each: %v", verdicts)
	}
}
