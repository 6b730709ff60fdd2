package policy

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// maxTargets is how many targets of one call are kept.
const maxTargets = 64

// An Expectation says what effects a call may have, and whether it must have one.
type Expectation struct {
	// Targets has a list for each thing that the call acts on: its name, then its aliases.
	Targets              [][]string
	Required, Repeatable bool
}

// evidence is what one policy says about effects.
type evidence struct {
	required, repeatable globs // of capabilities and tools
	aliases              map[string][]string
	targets              []targetArgument
}

// A targetArgument names the argument that is the target of some tools.
type targetArgument struct {
	tools globs
	name  string
}

func parseEvidence(node *yamlfile.Node) evidence {
	fields := node.Fields("require_effects", "repeatable", "aliases", "targets")
	v := evidence{required: parseGlobs(fields["require_effects"]), repeatable: parseGlobs(fields["repeatable"]), aliases: map[string][]string{}}
	one := func(node *yamlfile.Node) string {
		names := Targets(node.Text())
		if len(names) != 1 {
			node.Errorf("an alias and what it stands for must each be one URL, path or recipient")
			return ""
		}
		return names[0]
	}
	for target, aliases := range fields["aliases"].Pairs() {
		name := one(target)
		for _, alias := range aliases.Some() {
			v.aliases[name] = append(v.aliases[name], one(alias))
		}
	}
	for tool, argument := range fields["targets"].Pairs() {
		v.targets = append(v.targets, targetArgument{parseGlobs(tool), argument.Text()})
	}
	return v
}

var (
	urlForm  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	pathForm = regexp.MustCompile(`^([/\\]|[A-Za-z]:[/\\]|[^@,]*/[^@,]*$)`)
)

// Targets normalises a URL, a path, or recipients with commas between them, as
// the target of a call is.
func Targets(text string) []string {
	text = strings.TrimSpace(text)
	var argument string
	switch {
	case urlForm.MatchString(text):
		argument = "url"
	case pathForm.MatchString(text):
		argument = "path"
	default:
		list, _ := acs.Marshal(strings.Split(text, ",")) // what is not UTF-8 names nobody
		return slices.DeleteFunc(strings.Split(recipients(acs.Value{}.With("to", list)), ","), func(to string) bool { return to == "" })
	}
	a, _ := action.Analyze(context.Background(), action.Call{Args: map[string]any{argument: text}}) // it fails only with its context
	switch {
	case len(a.URLs) > 0 && a.URLs[0].Host != "":
		text = formatURL(a.URLs[0])
	case len(a.Paths) > 0:
		text = cmp.Or(a.Paths[0].Path, text)
	}
	return []string{text}
}

// Expect returns the expectation for a call that is made with other arguments.
func (s *Set) Expect(ctx context.Context, in *Input, arguments acs.Value) Expectation {
	step, own := *in.Step, *in
	step.Arguments, own.Step = arguments, &step
	e := s.start(ctx, &own)
	defer e.frame.Close()
	return e.expectation()
}

func (e *evaluation) expectation() (x Expectation) {
	a, _ := e.action() // a target that is left out only makes its effect a violation
	tool := e.Step.Tool.Name
	// What a call claims to be can add a duty, but lifts none.
	x.Repeatable = a.Capability == "filesystem.read"
	for _, f := range e.set.files {
		v := &f.evidence
		x.Required = x.Required || v.required.match(tool) || slices.ContainsFunc(a.Capabilities, v.required.match)
		x.Repeatable = x.Repeatable || v.repeatable.match(tool) || a.Capability != "" && v.repeatable.match(a.Capability)
	}
	for _, text := range e.targets(a) {
		for _, name := range Targets(text) {
			if len(x.Targets) == maxTargets {
				return x
			} else if slices.ContainsFunc(x.Targets, func(names []string) bool { return names[0] == name }) {
				continue
			}
			names := []string{name}
			for _, f := range e.set.files {
				names = append(names, f.evidence.aliases[name]...)
			}
			x.Targets = append(x.Targets, names)
		}
	}
	return x
}

// targets returns all of what [evaluation.summary] gives the first of.
func (e *evaluation) targets(a *action.Action) (all []string) {
	for _, f := range e.set.files {
		for _, t := range f.evidence.targets {
			if value := e.Step.Arguments.Get(t.name); t.tools.match(e.Step.Tool.Name) && !value.IsZero() {
				if all = slices.AppendSeq(all, value.Strings()); value.Kind() == acs.Number {
					all = append(all, value.String())
				}
			}
		}
	}
	if all != nil {
		return all
	}
	if to := recipients(e.Step.Arguments); to != "" && !strings.HasPrefix(a.Capability, "filesystem.") {
		return strings.Split(to, ",")
	}
	for _, u := range a.URLs {
		all = append(all, formatURL(u))
	}
	changes := slices.ContainsFunc(a.Paths, func(p action.Path) bool { return p.Access != action.Read })
	for _, p := range a.Paths {
		if p.Access != action.Read || !changes && a.URLs == nil {
			all = append(all, p.Path)
		}
	}
	return all
}

// KeyRules returns the names of the idempotency rules.
func (s *Set) KeyRules() (names []string) {
	for _, f := range s.files {
		for _, d := range f.demands {
			if d.max == nil {
				names = append(names, d.Name())
			}
		}
	}
	return names
}
