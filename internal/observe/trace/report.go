package trace

import (
	"cmp"
	"slices"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxListed is the longest list in a report.
const maxListed = 128

// A report is an event, read for the sinks. Whatever they take from it goes
// through [sanitize].
type report struct {
	*observe.Event
	receipt auditchain.Receipt // It is empty if nothing was recorded.

	// step and result are set if a step was decided. Any other report is
	// of a rejection or of an operator's act.
	step   *acs.Step
	result acs.Value
	// identified says that the request's ids may be reported. They may not if it was
	// rejected for its schema, signature or time, or as a replay: they could be
	// those of another request.
	identified bool
}

func newReport(e *observe.Event) *report {
	r := &report{Event: e}
	if e.Receipt != nil {
		r.receipt = *e.Receipt
	}
	if r.byOperator() {
		return r
	}
	if code, _ := e.Refusal(); code != 0 {
		r.identified = e.Receipt != nil && code != acs.CodeInvalidParams && code != acs.CodeInvalidRequest
		return r
	}
	step, err := e.Request.Step()
	if err != nil {
		// It is a malformed MCP message, or was denied unread, or has been masked
		// out of shape.
		hook := acs.HookOf(e.Request.Method)
		if hook == "" {
			return r
		}
		step = &acs.Step{Hook: cmp.Or(r.receipt.Hook, hook), Payload: e.Request.Payload, Wrapped: hook == acs.MCP}
		step.Tool.Name = step.Payload.Get("tool", "name").Text()
	}
	r.step, r.result, r.identified = step, e.Answer.Get("result"), true
	return r
}

// sanitize returns text, a number, a truth value or a list of texts in the form that
// may leave Guardian, and nil for anything else.
func sanitize(v any) any {
	switch v := v.(type) {
	case string:
		return redact.Long(v)
	case []string:
		texts := make([]string, min(len(v), maxListed))
		for i := range texts {
			texts[i] = redact.Long(v[i])
		}
		return texts
	case int64, bool:
		return v
	case acs.Value:
		switch v.Kind() {
		case acs.String:
			return sanitize(v.Text())
		case acs.Array:
			return sanitize(pluck(v))
		case acs.Number:
			return int64(min(v.Float(), 1<<53))
		case acs.Bool:
			return v.String() == "true"
		}
	}
	return nil
}

// pluck returns the text at a path in each element of a list.
func pluck(list acs.Value, path ...string) (texts []string) {
	for _, element := range list.Elements() {
		texts = append(texts, element.Get(path...).Text())
	}
	return texts
}

// facts are sanitized values, by the names of the standard's span attributes.
type facts map[string]any

// set stores a value, unless it is absent or of a kind that is not reported.
func (f facts) set(name string, v any) {
	if v := sanitize(v); v != nil {
		f[name] = v
	}
}

func (f facts) setText(name, text string) {
	if text != "" {
		f.set(name, text)
	}
}

func (f facts) text(name string) string {
	text, _ := f[name].(string)
	return text
}

// facts describes the request, its rejection, or an operator's act.
func (r *report) facts() facts {
	if r.byOperator() {
		return r.operatorFacts()
	}
	f := facts{}
	if code, reason := r.Refusal(); code != 0 {
		f.set("guardian.refusal.code", int64(code))
		f.set("guardian.refusal.reason", reason)
	}
	if r.Request != nil {
		f.set("guardian.key_id", r.Request.KeyID)
	}
	if !r.identified {
		return f
	}
	f.set("acs.request_id", r.Request.RequestID)
	f.set("acs.session.id", r.Request.SessionID)
	f.set("acs.agent.id", r.Request.AgentID)
	f.set("acs.method", r.Request.Method)
	f.set("acs.tenant_id", r.Request.Params.Get("tenant_id"))
	f.set("acs.user.id", r.Request.Metadata.Get("user_context", "user_id"))
	f.set("acs.turn.id", r.Request.Metadata.Get("turn_id"))
	if r.step != nil {
		r.describeStep(f)
		r.describeRecord(f)
	}
	return f
}

// describeRecord adds what the standard has no name for.
func (r *report) describeRecord(f facts) {
	f.setText("guardian.capability", r.receipt.Capability)
	f.setText("guardian.shadow_decision", string(r.receipt.ShadowDecision))
	f.set("guardian.receipt.hash", r.result.Get("policy_data", "receipt", "hash"))
	var codes, details []string
	for _, finding := range r.receipt.Findings {
		codes, details = append(codes, finding.Code), append(details, finding.Detail)
	}
	if codes != nil {
		f.set("guardian.finding.codes", codes)
		f.set("guardian.finding.details", details)
	}
}

// provenance returns the provenance that the step declares.
func (r *report) provenance() []acs.Value {
	payload := r.step.Payload
	var labels []acs.Value
	switch r.step.Hook {
	case acs.SessionStart, acs.AgentTrigger:
		labels = append(labels, payload.Get("intent", "parser_provenance"))
	case acs.SubagentStart:
		labels = append(labels, payload.Get("subagent_intent", "parser_provenance"))
	case acs.SkillRegister:
		labels = append(labels, payload.Get("registration_provenance"))
	case acs.AgBOMSnapshot, acs.AgBOMChanged:
		for _, component := range agbom.Components(r.step) {
			labels = append(labels, component.Get("registration_provenance"))
		}
	}
	for _, field := range r.step.Fields {
		labels = append(labels, field.Provenance)
	}
	return slices.DeleteFunc(labels, acs.Value.IsZero)
}

// decision describes the answer to a step.
func (r *report) decision() facts {
	f := facts{}
	for _, name := range []string{"decision", "reasoning", "reason_codes", "cited_provenance_ids", "chain_hash"} {
		f.set("acs."+name, r.result.Get(name))
	}
	if f["acs.reasoning"] != nil && r.Receipt != nil {
		f.set("acs.reasoning", r.receipt.Reasoning) // This one is masked as the operator chose.
	}
	if references := r.result.Get("policy_references"); !references.IsZero() {
		f.set("acs.policy.ids", pluck(references, "policy_id"))
		f.set("acs.policy.versions", pluck(references, "policy_version"))
		f.set("acs.policy.rule_ids", pluck(references, "rule_id"))
	}
	return f
}

// late reports whether the agent had stopped waiting for the answer.
func (r *report) late() bool { return r.Took > guardian.Timeout }

// failure describes why the agent got no decision of the policy's in time. It is
// nil if it got one, or if the request is not identified.
func (r *report) failure() facts {
	f := facts{
		"acs.failure.class":       "guardian_error",
		"acs.failure.posture":     "fail_closed",
		"acs.failure.reported_by": "guardian",
	}
	code, reason := r.Refusal()
	switch {
	case !r.identified:
		return nil
	case code != 0:
		f.set("acs.failure.error_code", int64(code))
		f.set("acs.failure.detail", reason)
		if r.Request.Method == acs.MethodHello {
			f.set("acs.failure.class", "handshake_failure")
		}
	case r.late():
		f.set("acs.failure.class", "timeout")
		f.set("acs.failure.timeout_ms", guardian.Timeout.Milliseconds())
	case r.Receipt == nil:
		f.set("acs.failure.detail", "not_recorded")
	default:
		return nil
	}
	f.set("acs.failure.elapsed_ms", r.Took.Milliseconds())
	f.set("acs.failure.payload_bytes", int64(len(r.Request.Payload.String())))
	return f
}
