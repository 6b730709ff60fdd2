package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/cel-go/cel"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

// A Mode says whether a rule counts.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Shadow  Mode = "shadow" // it is evaluated and recorded, but changes no answer
	Off     Mode = "off"
)

// A Kind tells the entries under limits and idempotency from other rules, which have none.
type Kind string

// The kinds.
const (
	Limit       Kind = "limit"
	Idempotency Kind = "idempotency"
)

// A Rule describes one rule of a [Set].
type Rule struct {
	Policy   string       `json:"policy"`
	ID       string       `json:"rule"`
	Kind     Kind         `json:"kind,omitempty"`
	Decision acs.Decision `json:"decision"`
	Mode     Mode         `json:"mode"`
	Code     string       `json:"code"`
	Reason   string       `json:"reason,omitempty"`
	Builtin  bool         `json:"builtin,omitzero"`

	counter string // "" for its name
}

// Name returns "POLICY/RULE", which is unique in a [Set].
func (r Rule) Name() string { return r.Policy + "/" + r.ID }

type rule struct {
	Rule
	hooks   []acs.Hook
	tools   globs         // nil for every tool
	when    *expression   // nil for always
	unless  *expression   // from an override
	timeout time.Duration // of an ask or a defer; 0 for the default
	// remember says what a yes to an ask covers for the session. If it is "", a yes is used once.
	remember string

	set map[string]*expression // by argument
	// redact stays if an override changes the decision, because a rule with something to
	// redact matches only where that is found.
	redact []finder

	overriddenIn string
}

// liftsDefault reports whether a match of r, if enforced, replaces the default.
func (r *rule) liftsDefault() bool {
	return !r.Builtin && r.Decision != acs.Modify && r.Decision != acs.Deny
}

// newRule reads the fields that rules, limits and idempotency rules have in common.
func (f *file) newRule(fields map[string]*yamlfile.Node) rule {
	id := identifier(fields["id"])
	return rule{tools: parseGlobs(fields["tools"]), Rule: Rule{
		Policy:  f.id,
		ID:      id,
		Mode:    cmp.Or(parseMode(fields["mode"]), Enforce),
		Code:    cmp.Or(identifier(fields["code"]), id),
		Reason:  strings.TrimSpace(fields["reason"].Text()),
		Builtin: f.builtin,
	}}
}

func (f *file) parseRule(node *yamlfile.Node) *rule {
	fields := node.Fields("id!", "description", "hooks", "tools", "when", "decision!",
		"code", "reason", "mode", "timeout", "set", "redact", "remember")
	r := new(f.newRule(fields))
	r.Decision = yamlfile.OneOf(fields["decision"], "decision", strictness...)
	r.parseHooks(fields["hooks"])
	r.checkHooksAdmit(fields["decision"])

	if r.tools != nil {
		r.checkHooksHave("tool", fields["tools"])
	}
	r.when = f.condition(fields["when"], r)
	if timeout := fields["timeout"]; timeout != nil {
		r.timeout, _ = time.ParseDuration(timeout.Text()) // 0 if it is no duration
		if r.timeout < time.Second {
			timeout.Errorf("rule %s: the timeout must be a second or more, such as 30s or 10m", r.ID)
		} else if r.Decision != acs.Ask && r.Decision != acs.Defer {
			timeout.Errorf("rule %s: only an ask or a defer has a timeout", r.ID)
		}
	}
	r.remember = yamlfile.OneOf(fields["remember"], "value", rememberDestination, rememberFile)
	if r.remember != "" && r.Decision != acs.Ask {
		fields["remember"].Errorf("rule %s: only the answer to an ask can be remembered", r.ID)
	}
	f.parseModifications(r, fields)
	return r
}

func parseMode(node *yamlfile.Node) Mode { return yamlfile.OneOf(node, "mode", Enforce, Shadow, Off) }

func (r *rule) parseHooks(node *yamlfile.Node) {
	if node == nil {
		r.hooks = []acs.Hook{acs.ToolCallRequest}
	}
	for _, item := range node.Some() {
		if item.Text() == "*" {
			refuses := func(h acs.Hook) bool { return !h.Admits(r.Decision) }
			r.hooks = append(r.hooks, slices.DeleteFunc(acs.Hooks(), refuses)...)
			continue
		}
		if hook := yamlfile.OneOf(item, "hook", acs.Hooks()...); hook != "" {
			r.hooks = append(r.hooks, hook)
		}
	}
	r.hooks = sortedSet(r.hooks)
}

func (r *rule) checkHooksAdmit(node *yamlfile.Node) {
	for _, hook := range r.hooks {
		if r.Decision != "" && !hook.Admits(r.Decision) {
			refused := func(d acs.Decision) bool { return !hook.Admits(d) }
			node.Errorf("rule %s: ACS admits no %s at the hook %s, only %v; change the decision or the hooks",
				r.ID, r.Decision, hook, slices.DeleteFunc(slices.Clone(strictness), refused))
			return
		}
	}
}

// checkHooksHave reports a variable that one of the rule's hooks lacks.
func (r *rule) checkHooksHave(name string, node *yamlfile.Node) {
	for _, hook := range r.hooks {
		if only := variables[name].hooks; only != nil && !slices.Contains(only, hook) {
			node.Errorf("rule %s: the hook %s has no %s, only %v do; change the hooks or split the rule",
				r.ID, hook, name, only)
			return
		}
	}
}

func (f *file) condition(node *yamlfile.Node, r *rule) *expression {
	e := f.compileFor(node, r)
	if e != nil && !e.ast.OutputType().IsAssignableType(cel.BoolType) {
		node.Errorf("rule %s: the condition is of type %s, but must be true or false; compare it with something",
			r.ID, e.ast.OutputType())
	}
	return e
}

// globs match tool names: * is any text, ? any character, and {a,b} either.
type globs []string

func parseGlobs(node *yamlfile.Node) (patterns globs) {
	for _, item := range node.Some() {
		if !doublestar.ValidatePattern(item.Text()) {
			item.Errorf("%q is not a valid glob; close its brackets", item.Text())
		}
		patterns = append(patterns, item.Text())
	}
	return patterns
}

func (g globs) match(name string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return matchGlob(pattern, name) })
}

func matchGlob(pattern, name string) bool {
	if isLiteral(pattern) {
		return pattern == name
	}
	// A slash in a tool's name is no separator, and must not stop a star.
	pattern, name = strings.ReplaceAll(pattern, "/", "\uFFFF"), strings.ReplaceAll(name, "/", "\uFFFF")
	return doublestar.MatchUnvalidated(pattern, name)
}

func isLiteral(pattern string) bool { return !strings.ContainsAny(pattern, `*?[{\`) }
