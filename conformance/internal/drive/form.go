package drive

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// checkBasics holds an answer to the rules that bind every answer.
func (r *run) checkBasics(x *reply) error {
	problem := flaw(x.answer)
	if problem == "" {
		problem = x.mismatch()
	}
	// A ping may go unsigned, and so may an error, whose request may name no key.
	mustSign := x.kind() == "result" && x.method() != acs.MethodPing
	if problem == "" && (mustSign || !x.signature().IsZero()) {
		err := r.verify(x)
		if Is[NotRun](err) && mustSign {
			return err
		}
		if err != nil && !Is[NotRun](err) {
			problem = err.Error() + " (section 10)"
		}
	}
	if problem == "" {
		return nil
	}
	return &Failure{Problem: "the answer is unsound: " + problem, Basic: true, Exchange: x.Exchange}
}

// mismatch says how a well-formed answer does not fit its request, or returns "".
func (x *reply) mismatch() string {
	id, result, params := x.answer.Get("id"), x.answer.Get("result"), x.request.Get("params")
	decision, hook := acs.Decision(result.Get("decision").Text()), acs.HookOf(x.method())
	var changes acs.Modifications
	_ = result.Get("modifications").Decode(&changes) // most answers have none
	switch {
	case id != x.request.Get("id") && id.Kind() != acs.Null:
		return "its id is not the request's (section 3)"
	case result.IsZero():
		return ""
	case x.Status != 0 && x.Status/100 != 2:
		return fmt.Sprintf("it is a result under the HTTP status %d", x.Status)
	case x.method() == acs.MethodHello:
		return exceeds(result, params.Get("payload"))
	case result.Get("request_id") != params.Get("request_id"):
		return "its request_id is not the request's (section 6.1)"
	case hook != "" && !hook.Admits(decision):
		return fmt.Sprintf("%s admits no %s (section 5)", hook, decision)
	case changes.Overlap():
		return "a redaction and an override have the same target (section 6.3)"
	}
	return ""
}

// exceeds says where a ServerHello goes beyond its offer, or returns "".
func exceeds(hello, offer acs.Value) string {
	for _, pair := range [][2]string{
		{"/negotiated_version", "acs_versions_supported"}, {"/selected_transport", "transports_supported"},
		{"/methods_evaluated/*", "methods_implemented"}, {"/profiles_accepted/*", "profiles_supported"},
	} {
		for pointer, value := range match(hello, pair[0]) {
			if !holds(offer.Get(pair[1]), value) {
				return fmt.Sprintf("/result%s is not among the %s (section 4)", pointer, pair[1])
			}
		}
	}
	return ""
}

// flaw says how an answer breaks the schema of a response, or returns "".
func flaw(answer acs.Value) string {
	result, rules := answer.Get("result"), slices.Clone(envelopeRules)
	switch {
	case Names(answer, "jsonrpc", "id", "result", "error") != nil:
		return "it has a member besides jsonrpc, id, result and error"
	case result.IsZero() == answer.Get("error").IsZero():
		return "it must have either a result or an error"
	case result.IsZero():
	case answer.Get("id").Kind() == acs.Null:
		return "the id of a result is null"
	case !result.Get("negotiated_version").IsZero():
		rules = append(rules, helloRules...)
	default:
		rules = append(rules, decisionRules...)
		for _, name := range neededBy[acs.Decision(result.Get("decision").Text())] {
			rules = append(rules, rule{"/result/" + name + "!", func(acs.Value) bool { return true }})
		}
	}
	for _, rule := range rules {
		pattern, required := strings.CutSuffix(rule.pattern, "!")
		for pointer, value := range match(answer, pattern) {
			if value.IsZero() && required {
				return pointer + " is missing"
			}
			if !value.IsZero() && !rule.admits(value) {
				return fmt.Sprintf("%.200s cannot be %.80s", pointer, value)
			}
		}
	}
	return ""
}

// A rule says what the values that [match] a pattern may be. A pattern that ends
// in "!" must have a value wherever its parent has.
type rule struct {
	pattern string
	admits  func(acs.Value) bool
}

var neededBy = map[acs.Decision][]string{
	acs.Deny:   {"reasoning"},
	acs.Modify: {"reasoning", "modifications"},
	acs.Ask:    {"reasoning", "ask_details"},
	acs.Defer:  {"reasoning", "defer_details"},
}

var envelopeRules = []rule{
	{"/jsonrpc!", oneOf("2.0")},
	{"/id!", is(acs.String, acs.Number, acs.Null)},
	{"/result", object},
	{"/error", object},
	{"/error/code!", integerFrom(math.Inf(-1))},
	{"/error/message!", text},
}

var helloRules = []rule{
	{"/result/negotiated_version!", version},
	{"/result/methods_evaluated!", listOf(text)},
	{"/result/selected_transport!", oneOf("http", "https", "stdio")},
	{"/result/signature_algorithms_supported", listOf(algorithm)},
	{"/result/timeout_config!", object},
	{"/result/timeout_config/default_ms!", integerFrom(1)},
	{"/result/timeout_config/per_method_ms", object},
	{"/result/timeout_config/per_method_ms/*", integerFrom(1)},
	{"/result/skew_window_ms", integerFrom(0)},
	{"/result/on_decision_failure", oneOf("proceed", "deny")},
	{"/result/approver_types_supported", listOf(approverType)},
	{"/result/policy_requires_provenance", boolean},
	{"/result/agbom_serializations_supported", listOf(oneOf("canonical", "cyclonedx-1.6", "spdx-3.0", "swid"))},
	{"/result/trace_emission", object},
	{"/result/trace_emission/otel_enabled", boolean},
	{"/result/trace_emission/ocsf_enabled", boolean},
	{"/result/trace_emission/otel_collector_endpoint", uri},
	{"/result/profiles_accepted", listOf(oneOf(allProfiles...))},
}

var decisionRules = []rule{
	{"/result/type!", oneOf("final")},
	{"/result/acs_version!", version},
	{"/result/request_id!", matching(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)},
	{"/result/decision!", oneOf("allow", "deny", "modify", "ask", "defer")},
	{"/result/reasoning", text},
	{"/result/reason_codes", distinctTexts},
	{"/result/cited_provenance_ids", distinctTexts},
	{"/result/policy_references", listOf(object)},
	{"/result/policy_references/*/policy_id", name},
	{"/result/policy_references/*/policy_version", name},
	{"/result/policy_references/*/policy_name", name},
	{"/result/policy_references/*/rule_id", name},
	{"/result/policy_data", object},
	{"/result/payload", object},
	{"/result/chain_hash", isHash},

	{"/result/signature", object},
	{"/result/signature/algorithm!", algorithm},
	{"/result/signature/key_id!", text},
	{"/result/signature/value!", text},

	{"/result/metadata", object},
	{"/result/metadata/evaluator", oneOf("deterministic", "agent", "composite")},
	{"/result/metadata/evaluator_version", text},
	{"/result/metadata/evaluation_duration_ms", integerFrom(0)},
	{"/result/metadata/model_id", text},
	{"/result/metadata/confidence", fraction},

	{"/result/modifications", func(v acs.Value) bool { // either the whole, or edits
		return v.Get("modified_content").IsZero() != cmp.Or(v.Get("redactions"), v.Get("parameter_overrides")).IsZero()
	}},
	{"/result/modifications/modified_content", text},
	{"/result/modifications/parameter_overrides", object},
	{"/result/modifications/redactions", listOf(object)},
	{"/result/modifications/redactions/*/path!", text},
	{"/result/modifications/redactions/*/replacement", text},

	{"/result/ask_details", object},
	{"/result/ask_details/approver!", object},
	{"/result/ask_details/approver/type!", approverType},
	{"/result/ask_details/approver/id!", text},
	{"/result/ask_details/approver/endpoint", uri},
	{"/result/ask_details/approver/auth", object},
	{"/result/ask_details/approver/auth/method", oneOf("bearer", "mtls")},
	{"/result/ask_details/question!", text},
	{"/result/ask_details/context", text},
	{"/result/ask_details/options", listOf(text)},
	{"/result/ask_details/timeout_seconds!", integerFrom(1)},
	{"/result/ask_details/timeout_disposition", oneOf("allow", "deny")},
	{"/result/ask_details/intent_extension", object},
	{"/result/ask_details/intent_extension/capabilities!", listOf(object)},
	{"/result/ask_details/intent_extension/scope!", oneOf("this_request", "session")},

	{"/result/defer_details", object},
	{"/result/defer_details/reason!", oneOf(
		"insufficient_context", "conflicting_policies", "low_confidence", "pending_dependency")},
	{"/result/defer_details/resolution_method!", oneOf("additional_context", "human_approval", "timeout")},
	{"/result/defer_details/resolution_timeout_ms!", integerFrom(0)},
	{"/result/defer_details/timeout_decision", oneOf("deny", "ask")},
	{"/result/defer_details/required_context", listOf(text)},
}

var (
	text, object, boolean = is(acs.String), is(acs.Object), is(acs.Bool)

	name         = matching(`(?s).`)
	version      = matching(`^\d+\.\d+\.\d+$`)
	isHash       = matching(`^[0-9a-f]{64}$`)
	approverType = oneOf("human", "agent", "service")
	algorithm    = matching(
		`^(HMAC-SHA256|ML-DSA-(44|65|87)|SLH-DSA-128[sf]|(ML-DSA-65\+)?(ECDSA-P256|RSA-PSS-SHA256))$`)
)

func is(kinds ...acs.Kind) func(acs.Value) bool {
	return func(v acs.Value) bool { return slices.Contains(kinds, v.Kind()) }
}

func oneOf(choices ...string) func(acs.Value) bool {
	return func(v acs.Value) bool { return slices.Contains(choices, v.Text()) }
}

func matching(pattern string) func(acs.Value) bool {
	compiled := regexp.MustCompile(pattern)
	return func(v acs.Value) bool { return compiled.MatchString(v.Text()) }
}

func integerFrom(least float64) func(acs.Value) bool {
	return func(v acs.Value) bool {
		return v.Kind() == acs.Number && v.Float() == math.Trunc(v.Float()) && v.Float() >= least
	}
}

func listOf(admits func(acs.Value) bool) func(acs.Value) bool {
	return func(v acs.Value) bool {
		return v.Kind() == acs.Array && !slices.ContainsFunc(Elements(v), func(e acs.Value) bool { return !admits(e) })
	}
}

func distinctTexts(v acs.Value) bool {
	texts := slices.Sorted(v.Strings())
	return listOf(text)(v) && len(slices.Compact(texts)) == len(texts)
}

func fraction(v acs.Value) bool { return v.Kind() == acs.Number && v.Float() >= 0 && v.Float() <= 1 }

func uri(v acs.Value) bool {
	parsed, err := url.Parse(v.Text())
	return err == nil && parsed.IsAbs()
}
