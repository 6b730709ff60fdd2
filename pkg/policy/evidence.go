package policy

import (
	"cmp"
	"context"
	"net/mail"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/internal/vocab"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

const (
	// maxTargets is how many targets of one call are kept.
	maxTargets = 64
	// maxAddressList is how many bytes of an agent's text net/mail is given.
	maxAddressList = 8 << 10
)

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
	v := evidence{aliases: map[string][]string{}}
	v.required, v.repeatable = parseGlobs(fields["require_effects"]), parseGlobs(fields["repeatable"])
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
	rootForm = regexp.MustCompile(`^(\.\.?|~|[A-Za-z]:)?[/\\]`)
)

// isPath tells a path from a list of recipients.
func isPath(text string) bool {
	return strings.Contains(text, "/") && !strings.ContainsAny(text, "@,") || rootForm.MatchString(text)
}

// Targets normalises a URL, a path, or recipients with commas between them, as
// the target of a call is.
func Targets(text string) []string {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return nil
	case !strings.ContainsAny(text, `/\`):
	case strings.Contains(text, "://") && urlForm.MatchString(text):
		return []string{cmp.Or(placeName(action.LocateURL(text)), text)}
	case isPath(text):
		return []string{cmp.Or(placeName(action.LocatePath(text)), text)}
	}
	return addressees(text)
}

func placeName(urls []action.URL, paths []action.Path) string {
	switch {
	case len(urls) > 0 && urls[0].Host != "":
		return formatURL(urls[0])
	case len(paths) > 0:
		return paths[0].Path
	}
	return ""
}

// addressees returns the recipients in a list, without the display names of mail.
func addressees(text string) (names []string) {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' })
	if strings.Contains(text, "<") && len(text) <= maxAddressList {
		if list, err := mail.ParseAddressList(text); err == nil && len(list) > 0 {
			parts = nil
			for _, a := range list {
				parts = append(parts, a.Address)
			}
		}
	}
	for _, part := range parts {
		if name := strings.TrimSpace(part); strings.Contains(name, "@") {
			names = append(names, strings.TrimPrefix(strings.ToLower(name), "mailto:"))
		} else if name != "" {
			names = append(names, name)
		}
	}
	return sortedSet(names)
}

// Expect returns the expectation for a call that is made with other arguments.
func (s *Set) Expect(ctx context.Context, in *Input, arguments acs.Value) Expectation {
	e := s.start(ctx, in.withArguments(arguments))
	defer e.frame.Close()
	return e.expectation()
}

func (e *evaluation) expectation() (x Expectation) {
	a, _ := e.action() // a target that is left out only makes its effect a violation
	tool := e.Step.Tool.Name
	// What a call claims to be can add a duty, but lifts none.
	x.Repeatable = a.Capability == "filesystem.read"
	for _, f := range e.set.files {
		required, repeatable := f.evidence.required.match, f.evidence.repeatable.match
		x.Required = x.Required || required(tool) || slices.ContainsFunc(a.Capabilities, required)
		x.Repeatable = x.Repeatable || repeatable(tool) || a.Capability != "" && repeatable(a.Capability)
	}
	for _, names := range e.targets(a) {
		isListed := slices.ContainsFunc(x.Targets, func(other []string) bool { return other[0] == names[0] })
		if isListed || len(x.Targets) == maxTargets {
			continue
		}
		for _, f := range e.set.files {
			names = append(names, f.evidence.aliases[names[0]]...)
		}
		x.Targets = append(x.Targets, slices.Compact(names))
	}
	return x
}

// targets returns what a call acts on. Each entry is a name followed by its other spellings.
func (e *evaluation) targets(a *action.Action) (all [][]string) {
	add := func(text string) {
		if text != "" && len(all) < maxTargets {
			all = slices.AppendSeq(all, slices.Chunk(Targets(text), 1))
		}
	}
	for _, f := range e.set.files {
		for _, t := range f.evidence.targets {
			if t.tools.match(e.Step.Tool.Name) {
				value := e.Step.Arguments.Get(t.name)
				for text := range value.Strings() {
					add(text)
				}
				if value.Kind() == acs.Number {
					add(value.String())
				}
			}
		}
	}
	if all != nil {
		return all
	}
	if !strings.HasPrefix(a.Capability, "filesystem.") {
		for _, name := range targetNames {
			value := e.Step.Arguments.Get(name)
			add(value.Text())
			for _, element := range value.Elements() {
				add(element.Text())
			}
		}
	}
	addressed := all != nil
	for _, u := range a.URLs[:min(len(a.URLs), maxTargets)] {
		name := formatURL(u) // normalising it again would undo its escapes twice
		all = append(all, spellings(name, strings.TrimPrefix(name, u.Scheme+"://")))
	}
	changes := slices.ContainsFunc(a.Paths, func(p action.Path) bool { return p.Access != action.Read })
	for _, p := range a.Paths {
		isTarget := p.Access != action.Read || !changes && a.URLs == nil
		if addressed || !isTarget || len(all) >= maxTargets {
			continue
		}
		others := []string{p.Path}
		if relative, err := filepath.Rel(e.Agent.Dir, p.Path); err == nil && e.Agent.Dir != "" {
			others = []string{"./" + filepath.ToSlash(relative), filepath.ToSlash(relative)}
		}
		all = append(all, spellings(p.Path, others...))
	}
	// A recipient that is only inferred need not be what the sink reports, which may be
	// an order and not its account. So it adds to a call's targets, but is never the only one.
	if all != nil {
		for _, to := range e.recipients() {
			add(to)
		}
	}
	return all
}

// targetNames are the arguments that plainly name a call's target.
var targetNames = vocab.Recipients(vocab.Target)

// spellings returns name, followed by the normal form of each other way that a sink may spell it.
func spellings(name string, others ...string) []string {
	names := append(make([]string, 0, 1+len(others)), name)
	for _, other := range others {
		if one := Targets(other); len(one) == 1 {
			names = append(names, one[0])
		}
	}
	return names
}
