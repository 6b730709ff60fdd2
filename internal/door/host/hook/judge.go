package hook

import (
	"cmp"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
)

// judge turns any Guardian's result into a verdict that the host can carry out
// at this event. What it cannot carry out becomes a denial. The subject is the
// input or the output that was sent, if the step had one.
func (e *event) judge(hook acs.Hook, r acs.Result, subject acs.Document) verdict {
	reason := "Guardian: " + cmp.Or(r.Reasoning, "the policy objects to this step.")
	switch r.Decision {
	case acs.Allow:
		if subject.Cut {
			return e.judgeCut(subject)
		}
		return allowed
	case acs.Modify:
		value, err := e.modify(hook, r.Modifications, subject)
		if err == nil {
			return verdict{decision: acs.Modify, reason: reason, value: value, judged: subject}
		}
		reason += " That takes a change which cannot be made here."
	case acs.Ask:
		isForUser := r.AskDetails.Approver.Type == "human" && r.Modifications == nil
		if e.canAsk && hook == acs.ToolCallRequest && isForUser {
			return verdict{decision: acs.Ask, reason: e.askWords(r)}
		}
		reason += " That takes an approval which cannot be given here."
	case acs.Defer:
		reason += " The decision is deferred; try again later."
	}
	return denied(e.denialWords(r, reason))
}

// judgeCut decides on an output of which the Guardian has allowed all that it could
// take. The model gets only that part, if the host lets it be replaced.
func (e *event) judgeCut(judged acs.Document) verdict {
	const reason = "Guardian: the output is too large to be judged whole"
	if e.canRedact {
		value, _ := acs.ReadDocument(judged.JSON) // it has been read before
		return verdict{decision: acs.Modify, reason: reason + ".", value: value, judged: judged}
	}
	for text := range e.output.View.Strings() {
		if secret.Find(text) != nil {
			return denied(reason + ", and holds a key or a token.")
		}
	}
	return allowed
}

// modify returns the modified input or output, if the host can take one at this event.
func (e *event) modify(hook acs.Hook, m *acs.Modifications, d acs.Document) (acs.Document, error) {
	switch {
	case hook == acs.ToolCallRequest && e.kind != skillCommand:
		return m.ApplyToArguments(d)
	case hook == acs.ToolCallResult && e.canRedact:
		return m.ApplyToOutput(d)
	}
	return acs.Document{}, acs.ErrCannotModify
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
		text += "\n" + acs.CutMarker
	}
	return text
}

// textBlocks returns text as the content of an MCP result.
func textBlocks(text string) []object { return []object{{"type": "text", "text": text}} }
