package hook

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// judge turns any Guardian's result into a verdict that the host can carry out
// at this event. What it cannot carry out becomes a denial.
func (e *event) judge(hook acs.Hook, r acs.Result) verdict {
	reason := "Guardian: " + cmp.Or(r.Reasoning, "the policy objects to this step.")
	switch r.Decision {
	case acs.Allow:
		return allowed
	case acs.Modify:
		if value, ok := e.modified(hook, r.Modifications); ok {
			return verdict{decision: acs.Modify, reason: reason, value: value}
		}
		reason += " That takes a change which cannot be made here."
	case acs.Ask:
		if e.canAsk && hook == acs.ToolCallRequest && r.AskDetails.Approver.Type == "human" && r.Modifications == nil {
			return verdict{decision: acs.Ask, reason: "Guardian: " + cmp.Or(r.AskDetails.Question, r.Reasoning)}
		}
		reason += " That takes an approval which cannot be given here."
	case acs.Defer:
		reason += " The decision is deferred; try again later."
	}
	approval := r.PolicyData.Get("approval")
	if id := approval.Get("id").Text(); id != "" && cmp.Or(approval.Get("state").Text(), "pending") == "pending" {
		reason += fmt.Sprintf(" The user can grant it with `guardian approvals approve %s`.", id)
	}
	return denied(reason)
}

// modified returns the input or output after all of m, or reports that some of it does not apply.
func (e *event) modified(hook acs.Hook, m *acs.Modifications) (acs.Value, bool) {
	switch {
	case hook == acs.ToolCallRequest && e.input.Kind() == acs.Object && m.Content == nil && !e.mended:
		input, ok := redact(e.input, m.Redactions, e.inArguments)
		for name, value := range m.Overrides {
			input = input.With(name, value)
		}
		return input, ok
	case hook != acs.ToolCallResult || !e.canRedact || len(m.Overrides) > 0:
		return acs.Value{}, false
	case m.Content != nil:
		return acs.Quote(*m.Content), true
	}
	return redact(e.output, m.Redactions, func(path []string) ([]string, bool) {
		root := []string{"outputs", "0", "value"}
		n := min(len(path), len(root))
		return path[n:], slices.Equal(path[:n], root[:n])
	})
}

// inArguments returns where a pointer leads in a call's input. ACS does not say
// whether it starts at the payload or at the arguments, and Guardians differ.
func (e *event) inArguments(path []string) ([]string, bool) {
	if len(path) > 1 && path[0] == "arguments" {
		if path = path[1:]; len(path) > 1 && path[1] == "value" {
			path = slices.Delete(path, 1, 2)
		}
		return path, e.input.Get("arguments").IsZero() // else it could mean either
	}
	return path, len(path) > 0
}

func redact(v acs.Value, redactions []acs.Redaction, locate func([]string) ([]string, bool)) (acs.Value, bool) {
	tree := v.Any()
	for _, r := range redactions {
		path := strings.Split(r.Path, "/")[1:]
		for i := range path {
			path[i] = strings.ReplaceAll(strings.ReplaceAll(path[i], "~1", "/"), "~0", "~")
		}
		path, ok := locate(path)
		if ok {
			tree, ok = replace(tree, path, r.Replacement)
		}
		if !ok {
			return acs.Value{}, false
		}
	}
	v, err := acs.Marshal(tree)
	return v, err == nil
}

// replace puts text at a path in a JSON tree, and reports whether there is such a place.
func replace(tree any, path []string, text string) (_ any, ok bool) {
	if len(path) == 0 {
		return text, true
	}
	switch node := tree.(type) {
	case object:
		if child, found := node[path[0]]; found {
			node[path[0]], ok = replace(child, path[1:], text)
		}
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(node) {
			node[i], ok = replace(node[i], path[1:], text)
		}
	}
	return tree, ok
}

// substitute returns the text that the model gets in place of a tool's output.
func (v verdict) substitute() string {
	if v.decision == acs.Modify {
		return asText(v.value)
	}
	return "The tool has run, but its output is withheld. " + v.reason
}

// textBlocks returns text as the content of an MCP result.
func textBlocks(text string) []object { return []object{{"type": "text", "text": text}} }
