// Package policy decides ACS steps by rules written in CEL.
//
// [Load] compiles YAML files and built-in packs into a [Set], and
// [Set.Evaluate] judges one step. The order of rules and files never matters:
// among the rules that match, the strictest wins. A rule that cannot be
// evaluated denies.
//
// A Set keeps no state, so the caller does the rest of a Guardian's work. It
// says what came before in [Input], and enforces the limits and idempotency
// keys that [Set.Demands] returns. A [History] keeps their counters across renames.
//
// docs/policy.md describes the file format and what a rule can read.
//
// Structs may gain fields of any type, so name the fields in a literal.
package policy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// A Set is a group of policies that decide together. It never changes, and is
// safe for concurrent use.
type Set struct {
	files      []*file // by id
	byHook     map[acs.Hook][]*rule
	forTasks   []*rule // those for a tool's result or for an MCP message
	tools      []toolDescription
	programs   *action.Table          // nil if no file adds rows
	exceptions map[string][]Exception // by the name of the rule
	fallback   acs.Decision
	version    string
	counters   map[string]string // by the name of a limit or an idempotency rule; see [History]
	// payloadReads holds the members of the payload that rules read, or wholePayload.
	payloadReads map[string]bool
}

// Load reads and compiles policies. A source is a file, a folder of .yaml and
// .yml files, or "builtin:NAME". The error lists every mistake, one to a line,
// each with its file, line and column.
func Load(sources ...string) (*Set, error) {
	documents, err := readSources(sources)
	if err != nil {
		return nil, err
	}
	return compile(documents)
}

// LoadText compiles what [Set.Text] returned.
func LoadText(text string) (*Set, error) {
	documents := splitText(text)
	if documents == nil {
		return nil, errors.New("the text holds no policy")
	}
	s, err := compile(documents)
	if err == nil {
		s.version = versionOf(text)
	}
	return s, err
}

func versionOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func compile(documents []document) (*Set, error) {
	s := &Set{byHook: map[acs.Hook][]*rule{}, payloadReads: map[string]bool{}}
	for _, document := range documents {
		s.files = append(s.files, parseFile(document, s.payloadReads))
	}
	slices.SortStableFunc(s.files, func(a, b *file) int { return strings.Compare(a.id, b.id) })

	// A file with mistakes is only half read, and others may refer to it.
	if s.err() == nil {
		s.link()
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	s.version = versionOf(s.Text())
	return s, nil
}

func (s *Set) err() error {
	var errs []error
	for _, f := range s.files {
		errs = append(errs, f.Err())
	}
	return errors.Join(errs...)
}

// link resolves what depends on more than one file: the default, overrides and the order of
// rules.
func (s *Set) link() {
	rules := map[string]*rule{}
	unstated := acs.Allow
	for i, f := range s.files {
		if i > 0 && s.files[i-1].id == f.id {
			own, other := f, s.files[i-1]
			if own.builtin {
				own, other = other, own
			}
			own.idNode.Errorf("%s has the id %q too; rename one", other.Name, f.id)
		}
		if !f.builtin {
			unstated = acs.Deny
		}
		s.fallback = stricter(s.fallback, f.fallback)
		s.tools = append(s.tools, f.tools...)
		for _, r := range f.rules {
			rules[r.Name()] = r
		}
	}
	s.fallback = cmp.Or(s.fallback, unstated)
	s.checkCounters()
	s.linkRows()
	for _, f := range s.files {
		for _, node := range f.overrides {
			f.override(node, rules)
		}
	}
	s.linkExceptions(rules)

	// Shadow rules go last, so that they cannot use up the time of the others.
	for _, mode := range []Mode{Enforce, Shadow} {
		for _, f := range s.files {
			for _, r := range f.rules {
				if r.Mode != mode {
					continue
				}
				for _, hook := range r.hooks {
					s.byHook[hook] = append(s.byHook[hook], r)
				}
				if slices.Contains(r.hooks, acs.ToolCallResult) || slices.Contains(r.hooks, acs.MCP) {
					s.forTasks = append(s.forTasks, r)
				}
			}
		}
	}
}

// Version returns the SHA-256 of [Set.Text], in hexadecimal.
func (s *Set) Version() string { return s.version }

// Text returns the policies in order of id as YAML documents, in UTF-8 with LF
// line ends. Each built-in pack starts with a comment that names it.
func (s *Set) Text() string {
	texts := make([]string, len(s.files))
	for i, f := range s.files {
		texts[i] = f.Text
		if f.builtin {
			texts[i] = fmt.Sprintf("# %s\n%s", f.Name, f.Text)
		}
	}
	return strings.Join(texts, documentSeparator)
}

// Default returns the decision for a tool call that no rule lets through.
func (s *Set) Default() acs.Decision { return s.fallback }

// Sources returns the name of each file and built-in pack in s.
func (s *Set) Sources() (names []string) {
	for _, f := range s.files {
		names = append(names, f.Name)
	}
	return names
}

// Rules returns every rule, with overrides applied. Limits and idempotency rules
// are among them, as rules that deny.
func (s *Set) Rules() (rules []Rule) {
	for _, f := range s.files {
		for _, r := range f.rules {
			rules = append(rules, r.Rule)
		}
		for _, d := range f.demands {
			rules = append(rules, s.describe(d))
		}
	}
	return rules
}

// RulesAt returns the rules that a step at a hook may meet, limits and idempotency rules among them.
func (s *Set) RulesAt(hook acs.Hook) (rules []Rule) {
	evaluated := s.byHook[hook]
	if hook == acs.ToolCallResult || hook == acs.MCP {
		evaluated = s.forTasks
	}
	for _, r := range evaluated {
		rules = append(rules, r.Rule)
	}
	for _, f := range s.files {
		for _, d := range f.demands {
			if slices.Contains(d.hooks, hook) {
				rules = append(rules, d.Rule)
			}
		}
	}
	return rules
}

// Warnings returns what is legal in s, but likely to surprise its author.
func (s *Set) Warnings() (warnings []error) {
	for _, f := range s.files {
		warnings = append(warnings, f.warnings...)
		warnings = append(warnings, s.unreadEffects(f)...)
	}
	lifted := slices.ContainsFunc(s.byHook[acs.ToolCallRequest], (*rule).liftsDefault)
	stated := slices.ContainsFunc(s.files, func(f *file) bool { return f.fallback != "" })
	own := slices.IndexFunc(s.files, func(f *file) bool { return !f.builtin })
	if own >= 0 && !lifted && !stated {
		warnings = append(warnings, s.files[own].idNode.Problem(
			"no file states a default and no rule allows, so every tool call is denied; add `default: allow` or an allow rule"))
	}
	return warnings
}

var strictness = []acs.Decision{acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny}

func stricter(a, b acs.Decision) acs.Decision {
	if slices.Index(strictness, b) > slices.Index(strictness, a) {
		return b
	}
	return a
}

// sortedSet sorts list in place, and returns it without repeats.
func sortedSet[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
