package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// An Intent is what the user has authorised a session to do (section 8.4). It
// can only narrow what the policy allows.
type Intent struct {
	Declared  bool         `cel:"declared"   json:"declared,omitzero"`
	ScopeMode string       `cel:"scope_mode" json:"scope_mode,omitempty"`
	Parsed    []Capability `cel:"parsed"     json:"parsed,omitempty"`
}

// A Capability is one entry of an Intent. What it leaves empty is not restricted.
type Capability struct {
	Tool      string `cel:"tool"      json:"tool,omitempty"` // a name, or the start of one and "*"
	Operation string `cel:"operation" json:"operation,omitempty"`
	Resource  string `cel:"resource"  json:"resource,omitempty"` // a URI, which covers all below it
}

// Covers reports whether everything that narrower authorises is in i too.
func (i Intent) Covers(narrower Intent) bool {
	isOutside := func(n Capability) bool {
		return !slices.ContainsFunc(i.Parsed, func(c Capability) bool {
			return matchesPrefix(c.Tool, n.Tool) && matchesPrefix(c.Operation, n.Operation) &&
				c.coversResource(n.Resource)
		})
	}
	return !i.Declared || narrower.Declared && !slices.ContainsFunc(narrower.Parsed, isOutside)
}

// IntentMismatch is the reason code of a call outside its session's Intent.
const IntentMismatch = "ibac_intent_mismatch"

// Outside returns the verdict on a call outside i, if no rule is stricter.
func (i Intent) Outside() Verdict {
	decision, remedy := acs.Ask, "It needs approval."
	if i.ScopeMode == "strict" {
		decision, remedy = acs.Deny, "Keep to that, or have the user start another."
	}
	return Verdict{
		Decision:       decision,
		ShadowDecision: decision,
		Reasoning:      "This call is outside what the user authorised for the session. " + remedy,
		ReasonCodes:    []string{IntentMismatch},
		OutsideIntent:  true,
	}
}

// matchesPrefix matches text against a name that may end in a star. An agent writes
// these, so they get no richer language, in which narrowing could not be checked.
func matchesPrefix(pattern, text string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == "" || pattern == text || open && strings.HasPrefix(text, prefix)
}

func (c Capability) coversResource(uri string) bool {
	if c.Resource == "" || c.Resource == "*" {
		return true
	}
	scope, uri := normalURI(c.Resource), normalURI(uri)
	if strings.EqualFold(uri, "mailto:"+scope) {
		return true
	}
	if domain, ok := strings.CutPrefix(scope, "mailto:*@"); ok {
		return strings.HasPrefix(uri, "mailto:") && strings.Count(uri, "@") == 1 && strings.HasSuffix(uri, "@"+domain)
	}
	if prefix, open := strings.CutSuffix(scope, "*"); open {
		scope = strings.TrimSuffix(prefix, "*")
		// A star never extends a host's name.
		if _, rest, _ := strings.Cut(scope, "://"); rest == "" || strings.Contains(rest, "/") {
			return uri != "" && strings.HasPrefix(uri, scope)
		}
	}
	return uri == scope || strings.HasPrefix(uri, strings.TrimSuffix(scope, "/")+"/")
}

// normalURI gives a resource one spelling (section 11). Text that is no URI stays as it is.
func normalURI(text string) string {
	if strings.HasPrefix(text, "/") {
		return "file://" + path.Clean(text)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme == "":
		return text
	case u.Scheme == "mailto":
		return strings.ToLower(text)
	case u.Opaque != "":
		return u.Scheme + ":" + u.Opaque
	case u.Scheme == "posix":
		u.Scheme = "file"
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	if u.Path == "" {
		return u.Scheme + "://" + host
	}
	return u.Scheme + "://" + host + path.Clean(u.Path)
}

// withinIntent reports whether the session's Intent, if it has one, covers the call.
func (e *evaluation) withinIntent() bool {
	intent := e.Session.Intent
	if !intent.Declared {
		return true
	}
	a, err := e.action()
	operation := e.Step.Payload.Get("operation").Text()
	entries := slices.DeleteFunc(slices.Clone(intent.Parsed), func(c Capability) bool {
		return !matchesPrefix(c.Tool, e.Step.Tool.Name) || !c.coversOperation(operation, e.Step.Tool.Name, a.Capability)
	})
	if slices.ContainsFunc(entries, func(c Capability) bool { return c.coversResource("") }) {
		return true
	}
	if err != nil || slices.ContainsFunc(a.Commands, func(c action.Command) bool { return c.Opaque }) {
		return false
	}
	covered := func(uri string) bool {
		covers := func(c Capability) bool { return c.coversResource(uri) }
		return e.ctx.Err() == nil && slices.ContainsFunc(entries, covers)
	}
	resources, others := e.resources(a)
	if resources == nil {
		return slices.ContainsFunc(others, covered)
	}
	return !slices.ContainsFunc(resources, func(uri string) bool { return !covered(uri) })
}

// coversOperation takes the operation of a call that names none from its capability or its tool's
// name.
func (c Capability) coversOperation(operation, tool, capability string) bool {
	if operation != "" || c.Operation == "" {
		return matchesPrefix(c.Operation, operation)
	}
	return matchesPrefix(c.Operation, capability) ||
		strings.HasSuffix(capability, "."+c.Operation) || strings.HasSuffix(tool, "."+c.Operation)
}

// resources returns the URIs of all that a call touches, and its other short strings.
func (e *evaluation) resources(a *action.Action) (uris, others []string) {
	for _, p := range a.Paths {
		if p.Resolved {
			uris = append(uris, (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(p.Path, "/")}).String())
		} else {
			uris = append(uris, "")
		}
	}
	for _, u := range a.URLs {
		u.Path = (&url.URL{Path: u.Path}).EscapedPath()
		uris = append(uris, formatURL(u))
	}
	for _, to := range e.recipients() {
		if strings.Contains(to, "@") {
			uris = append(uris, "mailto:"+to)
		}
	}
	for _, argument := range e.Step.Arguments.Members() {
		for text := range argument.Strings() {
			switch isWord := len(text) <= 2048 && !strings.ContainsAny(text, " \t\n"); {
			case isWord && strings.Contains(text, "://") && a.URLs == nil && a.Paths == nil:
				uris = append(uris, text)
			case isWord:
				others = append(others, text)
			}
		}
	}
	return uris, others
}
