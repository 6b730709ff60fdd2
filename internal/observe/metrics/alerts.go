package metrics

import (
	"strconv"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// Prometheus sees an increase only between two samples, so it misses the event with
// which a series appears. This file creates, at 0, each series that an alert in
// docs/operations.md reads.

// unknownHook is the label for a method that is no hook's.
const unknownHook acs.Hook = "unknown"

// ruleFailures are the reason codes of a rule that could not be evaluated.
var ruleFailures = []string{"rule_error", "rule_over_limit"}

var alertedRefusals = map[acs.Code][]string{
	acs.CodeSessionRefused: {"not_recorded", "overloaded"},
	acs.CodeSignatureInvalid: {
		"signature_missing", "signature_malformed", "signature_mismatch", "algorithm_mismatch",
		"key_unknown", "key_pending", "key_expired",
	},
	acs.CodeReplayDetected:       {"replay_detected"},
	acs.CodeTimestampOutOfWindow: {"timestamp_out_of_window"},
}

// initFailures creates the series that do not depend on the policy.
func (m *Metrics) initFailures() {
	for _, hook := range append(acs.Hooks(), unknownHook) {
		m.initDecision(hook, "", "not_recorded", "internal_error")
	}
	for code, reasons := range alertedRefusals {
		for _, reason := range reasons {
			m.refusals.WithLabelValues(strconv.Itoa(int(code)), reason)
		}
	}
	for _, limit := range admission.Limits {
		m.overloads.WithLabelValues(string(limit))
	}
}

// initRuleFailures creates the series in which the failures of a policy's rules are counted.
func (m *Metrics) initRuleFailures(set *policy.Set) {
	for _, hook := range acs.Hooks() {
		for _, rule := range set.RulesAt(hook) {
			m.initDecision(hook, rule.Name(), ruleFailures...)
		}
	}
}

// initDecision creates a series for each reason, with the decision that a failure gets at a hook.
func (m *Metrics) initDecision(hook acs.Hook, rule string, reasons ...string) {
	decision := acs.Deny
	if hook != unknownHook && !hook.Admits(acs.Deny) {
		decision = acs.Allow
	}
	for _, reason := range reasons {
		m.decisions.WithLabelValues(string(hook), string(decision), rule, reason)
	}
}
