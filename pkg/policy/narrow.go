package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// maxException is how many bytes of a call an exception may quote, so that a person can read it.
const maxException = 2000

// These are the reasons why a call has no narrow exception.
var (
	errNoProject = errors.New("the agent did not say which folder it works in, and an exception is for one project")
	errNoRule    = errors.New("no rule asks about this call, and an exception lifts only the ask of a rule")
	errUnclear   = errors.New("it is not clear exactly what this call runs, " +
		"so an exception for it would cover other commands too")
	errSecret  = errors.New("the call holds a secret, or text that was masked, which an exception may not quote")
	errTooLong = fmt.Errorf("an exception would quote more than %d bytes of the call", maxException)
)

// Narrowest returns the narrowest exceptions under which a tool call goes ahead in the agent's
// project. It is proved by evaluating the call with them. The error says why there are none.
//
// asked names the rules that asked, as POLICY/RULE. It matters when in lacks the session's state,
// without which some rules do not ask again.
func (s *Set) Narrowest(ctx context.Context, in *Input, asked ...string) ([]Exception, error) {
	e := s.start(ctx, in)
	defer e.frame.Close()
	if in.Step.Hook != acs.ToolCallRequest {
		return nil, errors.New("an exception covers only tool calls")
	}
	if !absolutePath.MatchString(e.project()) {
		return nil, errNoProject
	}
	asked = slices.Clone(asked)
	for _, m := range s.Evaluate(ctx, in).Matches {
		if m.Mode == Enforce && m.Decision == acs.Ask {
			asked = append(asked, m.Name())
		}
	}

	var all []Exception
	trial := *s
	trial.exceptions = maps.Clone(s.exceptions)
	for _, name := range sortedSet(asked) {
		rules := s.byHook[acs.ToolCallRequest]
		i := slices.IndexFunc(rules, func(r *rule) bool { return r.Name() == name && r.Decision == acs.Ask })
		if i < 0 {
			return nil, fmt.Errorf("%s is not a rule that asks in this policy, and an exception lifts only asks", name)
		}
		found, err := e.narrowest(rules[i])
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
		trial.exceptions[name] = slices.Concat(s.exceptions[name], found)
	}
	switch v := trial.Evaluate(ctx, in); {
	case v.Decision != acs.Allow && v.Decision != acs.Modify:
		return nil, fmt.Errorf("an exception would not let this call through, which would get %s: %s",
			v.Decision, v.Reasoning)
	case all == nil:
		return nil, errNoRule
	}
	return all, nil
}

// narrowest returns the first of the candidates that lifts r.
func (e *evaluation) narrowest(r *rule) ([]Exception, error) {
	e.memory = maxMemory
	matched, _ := e.matches(r) // a rule that fails denies the call, which Narrowest reports
	if !matched && secret.HasStandIn(e.Step.Arguments.String()) {
		return nil, errSecret // what it asked about has been masked
	}
	base := Exception{Rule: r.Name(), Project: Exception{}.locate(e.project())}
	var candidates [][]Exception
	if action.IsShell(e.Step.Tool.Name) {
		candidates = [][]Exception{e.eachCommand(r, base), {e.wholeLine(base)}}
	} else {
		base.Tool = e.Step.Tool.Name
		candidates = [][]Exception{e.eachPlace(r, base, true), e.eachPlace(r, base, false)}
		if !slices.ContainsFunc(e.parts(), isInexact) {
			base.Arguments = e.Step.Arguments
			candidates = append(candidates, []Exception{base})
		}
	}
	for _, exceptions := range candidates {
		if lifts, _ := e.isExcepted(r, exceptions); lifts { // one that fails does not lift
			return exceptions, checkQuotes(exceptions)
		}
	}
	return nil, errUnclear
}

// eachCommand returns an exception for each command that r asks about by itself.
func (e *evaluation) eachCommand(r *rule, base Exception) (all []Exception) {
	for _, p := range e.parts() {
		if matched, _ := e.holdsFor(r.when, p); !matched || len(p.Dirs) == 0 {
			continue
		}
		x := base
		x.Command = p.Line
		if !isGit(p) || !x.holds(p.Dirs[0]) {
			x.Folder = x.relative(p.Dirs[0])
		}
		if !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	return all
}

// wholeLine returns an exception for all the commands of the call together.
func (e *evaluation) wholeLine(x Exception) Exception {
	line := cmp.Or(e.Step.Arguments.Get("command"), e.Step.Arguments.Get("cmd"))
	for _, word := range line.Elements() {
		line = word // as in ["bash", "-lc", LINE]
	}
	x.Command = cmp.Or(line.Text(), e.Step.Payload.Get("raw_command").Text())
	if parts := e.parts(); len(parts) > 0 && len(parts[0].Dirs) > 0 {
		x.Folder = x.relative(parts[0].Dirs[0])
	}
	return x
}

// eachPlace returns an exception for each path and host of a call, or only for those that r asks
// about by themselves. It returns none if r asks about what else the call says.
func (e *evaluation) eachPlace(r *rule, base Exception, onlyAsked bool) (all []Exception) {
	if len(e.recipients()) > 0 {
		return nil
	}
	if r.when.readsAny(textVariables...) && !r.when.readsAny("provenance") {
		empty, _ := acs.Marshal(struct{}{}) // it always can be
		if matched, _ := e.holdsIn(r.when, e.withContent(empty), e.parts()); !matched {
			return nil
		}
	}
	for _, p := range e.parts() {
		x := base
		switch matched, _ := e.holdsFor(r.when, p); {
		case p.Text != "" || p.Commands != nil:
			return nil
		case onlyAsked && !matched:
			continue
		case p.Paths != nil:
			x.Path = p.Paths[0].Path
		default:
			x.Host = p.URLs[0].Host
		}
		if !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	return all
}

// relative returns a folder as the project's root sees it, and "" for the root.
func (x Exception) relative(dir string) string {
	if dir == x.Project {
		return ""
	}
	if rest, ok := strings.CutPrefix(dir, x.Project+"/"); ok && x.locate(rest) == dir {
		return rest
	}
	return dir
}

// checkQuotes refuses exceptions that hold a secret, or more than a person would read.
func checkQuotes(exceptions []Exception) error {
	size := 0
	for _, x := range exceptions {
		size += len(x.Command) + len(x.Path) + len(x.Host) + len(x.Arguments.String())
		texts := []string{x.Project, x.Command, x.Folder, x.Tool, x.Path, x.Host, x.Arguments.String()}
		for _, text := range slices.AppendSeq(texts, x.Arguments.Strings()) {
			if secret.HasStandIn(text) || secret.Mask(text) != text {
				return errSecret
			}
		}
	}
	if size > maxException {
		return errTooLong
	}
	return nil
}
