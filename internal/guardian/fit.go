package guardian

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	askTimeout = 10 * time.Minute
	// deferTimeout is short because some clients sleep through all of it.
	deferTimeout = 30 * time.Second
	// maxQuestion is the most that one client shows, in bytes.
	maxQuestion = 512
)

// abilities are what a client can do with a verdict. ACS does not negotiate them.
type abilities struct {
	ask    keyring.AskAbility
	modify keyring.ModifyAbility
}

// platforms holds what the known clients can do, by their metadata.platform.
var platforms = map[string]abilities{
	"claude-code": {keyring.AskLocal, keyring.ModifyContent},
	"cursor":      {keyring.AskLocal, keyring.ModifyContent},
	"openclaw":    {keyring.AskLocal, keyring.ModifyContent},
	"pi":          {keyring.AskLocal, keyring.ModifyContent},
	"codex":       {keyring.AskNone, keyring.ModifyCalls},
	"opencode":    {keyring.AskNone, keyring.ModifyCalls},
	"fastmcp":     {keyring.AskNone, keyring.ModifyContent},
	"nat":         {keyring.AskNone, keyring.ModifyContent},
}

func (j *judgement) platform() string {
	return cmp.Or(j.Metadata.Get("platform").Text(), j.session.Terms.Platform)
}

// abilities go by the key's settings, then by what the client says of this step
// in metadata.x_guardian_abilities, then by its platform.
func (j *judgement) abilities() abilities {
	known := platforms[j.platform()]
	said := j.Metadata.Get("x_guardian_abilities")
	switch ask := keyring.AskAbility(said.Get("ask").Text()); ask {
	case keyring.AskCentral, keyring.AskLocal, keyring.AskNone:
		known.ask = ask
	}
	switch modify := keyring.ModifyAbility(said.Get("modify").Text()); modify {
	case keyring.ModifyRedactions, keyring.ModifyContent, keyring.ModifyCalls, keyring.ModifyNone:
		known.modify = modify
	}
	return abilities{cmp.Or(j.key.Ask, known.ask, keyring.AskCentral), cmp.Or(j.key.Modify, known.modify, keyring.ModifyRedactions)}
}

// fit turns a verdict into a result that this client can carry out. What it
// cannot carry out becomes a denial, never an allow (sections 6.5 and 9.2).
func (j *judgement) fit(set *policy.Set, v *policy.Verdict) acs.Result {
	result := j.Result(v.Decision)
	result.Reasoning, result.ReasonCodes = v.Reasoning, v.ReasonCodes
	for _, m := range v.Matches {
		if m.Mode == policy.Enforce {
			result.PolicyReferences = append(result.PolicyReferences, acs.PolicyReference{PolicyID: m.Policy, PolicyVersion: set.Version(), RuleID: m.ID})
		}
	}
	if v.Decision == acs.Allow || v.Decision == acs.Deny {
		return result
	}
	substitute := func(code, why string) acs.Result {
		j.find(code, fmt.Sprintf("the policy said %s", v.Decision))
		result.Decision, result.Reasoning = acs.Deny, why+" "+v.Reasoning
		result.ReasonCodes = append([]string{code}, slices.DeleteFunc(v.ReasonCodes, func(other string) bool { return other == code })...)
		return result
	}

	switch can := j.abilities(); v.Decision {
	case acs.Modify:
		if result.Modifications = j.modifications(v.Edits, can.modify); result.Modifications == nil {
			return substitute("modify_unsupported", "The policy must "+describe(v.Edits)+", which this client cannot do.")
		}
	case acs.Ask:
		if can.ask == keyring.AskNone {
			return substitute("approver_unavailable", "This needs approval, and this client cannot ask for it.")
		}
		if can.ask == keyring.AskLocal && !v.Edits.IsZero() {
			return substitute("modify_unsupported", "The policy must "+describe(v.Edits)+", which this client cannot do after it has asked its user.")
		}
		result.AskDetails = &acs.AskDetails{
			Approver:           acs.Approver{Type: "human", ID: "operator"},
			Question:           clip(v.Reasoning, maxQuestion),
			TimeoutSeconds:     int64(cmp.Or(v.Timeout, askTimeout).Seconds()),
			TimeoutDisposition: acs.Deny,
		}
	case acs.Defer:
		if limit := j.g.config.MaxDeferrals; j.session.Deferrals >= limit {
			return substitute("deferral_limit", fmt.Sprintf("This session has been deferred %d times, which is the limit.", limit))
		}
		result.DeferDetails = &acs.DeferDetails{
			Reason:              "pending_dependency",
			ResolutionMethod:    "additional_context",
			ResolutionTimeoutMS: cmp.Or(v.Timeout, deferTimeout).Milliseconds(),
			TimeoutDecision:     acs.Deny,
		}
	}
	return result
}

// modifications puts edits in the shape that a client applies, or returns nil.
func (j *judgement) modifications(edits policy.Edits, can keyring.ModifyAbility) *acs.Modifications {
	switch {
	case can == keyring.ModifyNone:
		return nil
	case edits.Overrides != nil:
		return &acs.Modifications{Overrides: edits.Overrides}
	case can == keyring.ModifyCalls:
		return nil
	case can == keyring.ModifyContent && !j.step.Wrapped:
		return j.content(edits.Redacted)
	}
	return &acs.Modifications{Redactions: edits.Redactions}
}

// content returns a step's content as the one string that replaces it: its
// texts, one to a line, with anything else as JSON.
func (j *judgement) content(redacted []acs.Value) *acs.Modifications {
	var texts []string
	for i, value := range redacted {
		switch field := j.step.Fields[i]; {
		case field.Bare || field.Pointer == "/query/value":
			// It is not what the client would replace.
			if value != field.Value {
				return nil
			}
		case value.Kind() == acs.String:
			texts = append(texts, value.Text())
		default:
			texts = append(texts, value.String())
		}
	}
	return &acs.Modifications{Content: new(strings.Join(texts, "\n"))}
}

func describe(edits policy.Edits) string {
	var places []string
	for name := range edits.Overrides {
		places = append(places, "the argument "+name)
	}
	for _, redaction := range edits.Redactions {
		places = append(places, redaction.Path)
	}
	slices.Sort(places)
	return "change " + clean(strings.Join(places, ", "), shortText)
}
