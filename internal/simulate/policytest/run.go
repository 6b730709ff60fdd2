package policytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// self is where the Guardian under test says that it is.
var self = policy.Guardian{
	Private:   []string{"/var/lib/guardian"},
	Policies:  []string{"/srv/guardian/policy"},
	AdminPort: 8788,
}

// A Report is the results of some suites.
type Report struct {
	Results []Result `json:"tests"`
	// Coverage counts, for each rule that is not off, the steps at which it fired.
	// A pack's rules count only if no other policy is tested with it.
	Coverage map[string]int `json:"coverage"`
}

// A Result is that of one test. It passed if it has no failures.
type Result struct {
	Suite    string   `json:"file"`
	Name     string   `json:"name"`
	Failures []string `json:"failures"`
}

// Run runs suites. It fails only if a policy does not load, or the rehearsal breaks.
func Run(ctx context.Context, suites []*Suite) (*Report, error) {
	report := &Report{Coverage: map[string]int{}}
	for _, suite := range suites {
		set, err := policy.Load(suite.Sources...)
		if err != nil {
			return nil, err
		}
		onlyPacks := !slices.ContainsFunc(set.Sources(), func(source string) bool { return !policy.IsBuiltin(source) })
		for _, r := range set.Rules() {
			if r.Mode != policy.Off && (onlyPacks || !r.Builtin) {
				report.Coverage[r.Name()] += 0
			}
		}
		for _, t := range suite.tests {
			failures, err := report.run(ctx, set, t)
			if err != nil {
				return nil, err
			}
			report.Results = append(report.Results, Result{suite.Name, t.name, failures})
		}
	}
	return report, nil
}

func (r *Report) run(ctx context.Context, set *policy.Set, t test) (failures []string, err error) {
	stage, err := rehearsal.Open(ctx, set, self)
	if err != nil {
		return nil, err
	}
	defer stage.Close()
	stage.Now = t.now
	next := rehearsal.Step{SessionID: "test", KeyID: t.keyID, Message: acs.Message{Metadata: t.metadata}}
	err = stage.Hello(ctx, next, t.producer)

	calls := map[acs.Tool]string{} // the last call to each tool, for its result to cite
	for _, s := range t.steps {
		var o *rehearsal.Outcome
		tool, _ := s.payload["tool"].(acs.Tool)
		if _, given := s.payload["request_id_ref"]; s.hook == acs.ToolCallResult && calls[tool] != "" && !given {
			s.payload["request_id_ref"] = calls[tool]
		}
		if err == nil {
			stage.Now = stage.Now.Add(s.after)
			next.Method, next.Payload = s.method(), s.payload
			o, err = stage.Send(ctx, next)
		}
		if refusal, ok := errors.AsType[*acs.Error](err); ok {
			return append(failures, s.node.Problem("the step was refused: %v", refusal).Error()), nil
		}
		if err != nil {
			return nil, err
		}
		if s.hook == acs.ToolCallRequest {
			calls[tool] = o.Result.RequestID
		}
		for _, fired := range o.Receipt.Rules {
			if _, counted := r.Coverage[fired.Name()]; counted && fired.Failure == "" {
				r.Coverage[fired.Name()]++
			}
		}
		if problem := s.check(o); problem != "" {
			failures = append(failures, s.node.Problem("%s", problem).Error())
		}
		if s.answer != "" {
			answer := operator.Answer{Approve: s.answer == "approve"}
			if err := stage.Answer(ctx, next.SessionID, o.Result.RequestID, answer); err != nil {
				return nil, err
			}
		}
	}
	return failures, nil
}

func (s step) method() string {
	if method, ok := s.payload["method"].(string); ok && s.hook == acs.MCP {
		return strings.Replace(s.hook.Method(), "*", method, 1)
	}
	return s.hook.Method()
}

// check returns how an outcome differs from what s expects, or "".
func (s step) check(o *rehearsal.Outcome) string {
	got := strings.TrimSuffix(fmt.Sprintf("%s: %s", o.Result.Decision, o.Result.Reasoning), ": ")
	if s.decision != "" && s.decision != o.Result.Decision {
		return fmt.Sprintf("expected %s, got %s", s.decision, got)
	}
	if s.answer != "" && o.Result.PolicyData.Get("approval", "state").Text() != string(store.Pending) {
		return "expected an ask to answer, got " + got
	}
	// A broken rule denies too, and must not pass for one that works.
	isFailure := func(code string) bool { return strings.HasPrefix(code, "rule_") || code == "modify_conflict" }
	for _, fired := range o.Receipt.Rules {
		if fired.Failure != "" && !slices.ContainsFunc(s.codes, isFailure) {
			return fmt.Sprintf("rule %s failed: %s; if that is meant, expect `codes: [rule_error]`",
				fired.Name(), fired.Failure)
		}
	}
	for _, want := range s.rules {
		isWanted := func(r auditchain.Rule) bool { return r.ID == want || r.Name() == want }
		if !slices.ContainsFunc(o.Receipt.Rules, isWanted) {
			return fmt.Sprintf("expected rule %s to fire, got %s", want, got)
		}
	}
	for _, want := range s.codes {
		if !slices.Contains(o.Result.ReasonCodes, want) {
			return fmt.Sprintf("expected the code %s, got %v", want, o.Result.ReasonCodes)
		}
	}
	return s.checkModifications(o.Result.Modifications)
}

func (s step) checkModifications(m *acs.Modifications) string {
	if m == nil {
		m = new(acs.Modifications)
	}
	for _, name := range slices.Sorted(maps.Keys(s.set)) {
		if want, _ := acs.Marshal(s.set[name]); want != m.Overrides[name] {
			return fmt.Sprintf("expected %s to be set to %s, got %q", name, want, m.Overrides[name])
		}
	}
	if s.hidden == nil {
		return ""
	}
	sent, _ := acs.Marshal(s.payload) // it was sent, so it has a JSON form
	after := strings.Join(textAfter(sent, "", m), "\n")
	for _, text := range s.hidden {
		if strings.Contains(after, text) {
			return fmt.Sprintf("expected %q to be hidden, but it stays", text)
		}
	}
	return ""
}

// textAfter returns the strings that a client would be left with after applying
// m to the value at pointer.
func textAfter(v acs.Value, pointer string, m *acs.Modifications) (texts []string) {
	if m.Content != nil {
		return []string{*m.Content}
	}
	for _, r := range m.Redactions {
		if r.Path == pointer {
			return []string{r.Replacement}
		}
	}
	if name, ok := strings.CutPrefix(pointer, "/arguments/"); ok && !m.Overrides[name].IsZero() {
		return slices.Collect(m.Overrides[name].Strings())
	}
	for name, member := range v.Members() {
		below := jsontext.Pointer(pointer).AppendToken(name)
		texts = append(append(texts, name), textAfter(member, string(below), m)...)
	}
	for i, element := range v.Elements() {
		texts = append(texts, textAfter(element, fmt.Sprint(pointer, "/", i), m)...)
	}
	return append(texts, v.Text())
}
