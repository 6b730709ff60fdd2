package hook

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/door/relay"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// judge turns any Guardian's result into a verdict that the host can carry out
// at this event. What it cannot carry out becomes a denial. The subject is the
// input or the output that was sent, if the step had one.
func (e *event) judge(hook acs.Hook, r acs.Result, subject relay.Document) verdict {
	reason := "Guardian: " + cmp.Or(r.Reasoning, "the policy objects to this step.")
	switch r.Decision {
	case acs.Allow:
		if subject.Cut {
			return e.judgeCut(subject)
		}
		return allowed
	case acs.Modify:
		if value, ok := e.modified(hook, r.Modifications, subject); ok {
			return verdict{decision: acs.Modify, reason: reason, value: value, judged: subject}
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

// judgeCut decides on an output of which the Guardian has allowed all that it could
// take. The model gets only that part, if the host lets it be replaced.
func (e *event) judgeCut(judged relay.Document) verdict {
	const reason = "Guardian: the output is too large to be judged whole"
	if e.canRedact {
		value, _ := relay.Read(judged.JSON) // it has been read before
		return verdict{decision: acs.Modify, reason: reason + ".", value: value, judged: judged}
	}
	for text := range e.output.View.Strings() {
		if secret.Find(text) != nil {
			return denied(reason + ", and holds a key or a token.")
		}
	}
	return allowed
}

// modified returns the input or output after all of m, or reports that some of it does not apply.
func (e *event) modified(hook acs.Hook, m *acs.Modifications, subject relay.Document) (relay.Document, bool) {
	var patch relay.Patch
	locate := inOutput
	switch {
	case hook == acs.ToolCallRequest && e.kind != skillCommand && subject.View.Kind() == acs.Object && m.Content == nil:
		locate = e.inArguments
	case hook != acs.ToolCallResult || !e.canRedact || len(m.Overrides) > 0:
		return relay.Document{}, false
	case m.Content != nil:
		return document(acs.Quote(*m.Content)), true
	}
	for _, r := range m.Redactions {
		path, ok := locate(relay.Path(r.Path))
		if !ok {
			return relay.Document{}, false
		}
		patch.Redact(path, r.Replacement)
	}
	for name, value := range m.Overrides {
		patch.Set([]string{name}, value)
	}
	value, err := patched(subject, &patch)
	return value, err == nil
}

func patched(d relay.Document, patch *relay.Patch) (relay.Document, error) {
	text, err := d.Apply(patch)
	if err != nil {
		return relay.Document{}, err
	}
	return relay.Read(text)
}

// inOutput returns where a pointer leads in a result's only output.
func inOutput(path []string) ([]string, bool) {
	root := []string{"outputs", "0", "value"}
	n := min(len(path), len(root))
	return path[n:], slices.Equal(path[:n], root[:n])
}

// inArguments returns where a pointer leads in a call's input. ACS does not say
// whether it starts at the payload or at the arguments, and Guardians differ.
func (e *event) inArguments(path []string) ([]string, bool) {
	if len(path) > 1 && path[0] == "arguments" {
		if path = path[1:]; len(path) > 1 && path[1] == "value" {
			path = slices.Delete(path, 1, 2)
		}
		return path, e.input.View.Get("arguments").IsZero() // else it could mean either
	}
	return path, len(path) > 0
}

// substitute returns the text that the model gets in place of a tool's output.
func (v verdict) substitute() string {
	if v.decision != acs.Modify {
		return secret.Withheld + " The tool has run, but its output is withheld. " + v.reason
	}
	text := string(v.value.JSON)
	if v.value.View.Kind() == acs.String {
		text = v.value.View.Text()
	}
	if v.judged.Dropped {
		text += "\n" + relay.CutMarker
	}
	return text
}

// textBlocks returns text as the content of an MCP result.
func textBlocks(text string) []object { return []object{{"type": "text", "text": text}} }
