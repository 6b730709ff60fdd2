package policy

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// ExceptionApplied is the finding, and the reason code, of a call for which an exception lifted an ask.
const ExceptionApplied = "exception_applied"

// An Exception lifts the asks of one rule, in one project, for one thing that a call does. It has
// exactly one of Command, Path, Host and Arguments.
type Exception struct {
	Rule    string `json:"rule"`    // POLICY/RULE
	Project string `json:"project"` // the absolute path of its root

	Command string `json:"command,omitempty"` // shell text
	Folder  string `json:"folder,omitempty"`  // where Command runs, if that is not the root

	Tool      string    `json:"tool,omitempty"` // optional for a Command in the host's own shell
	Path      string    `json:"path,omitempty"`
	Host      string    `json:"host,omitempty"`
	Arguments acs.Value `json:"arguments,omitzero"` // all the arguments of the call
}

// An exception is an Exception with its place in a file.
type exception struct {
	Exception
	node *yamlfile.Node
}

var absolutePath = regexp.MustCompile(`^(/|[A-Za-z]:[/\\])`)

func parseExceptions(list *yamlfile.Node) (all []exception) {
	for _, node := range list.List() {
		fields := node.Fields("rule!", "project!", "command", "folder",
			"tool", "path", "host", "arguments", "description")
		x := Exception{
			Rule:    strings.TrimPrefix(fields["rule"].Text(), builtinPrefix),
			Project: fields["project"].Text(),
			Command: fields["command"].Text(),
			Folder:  fields["folder"].Text(),
			Tool:    fields["tool"].Text(),
			Path:    fields["path"].Text(),
			Host:    strings.ToLower(fields["host"].Text()),
		}
		if arguments := fields["arguments"]; arguments != nil {
			x.Arguments, _ = acs.Marshal(arguments.Any()) // what fails is no object
			if x.Arguments.Kind() != acs.Object {
				arguments.Errorf("the arguments must be names with their values, as in {name: value}")
			}
		}
		subjects := slices.DeleteFunc([]string{"command", "path", "host", "arguments"},
			func(key string) bool { return fields[key] == nil })
		switch {
		case x.Rule == "" || x.Project == "": // that has been reported
		case !absolutePath.MatchString(x.Project):
			fields["project"].Errorf("the project must be an absolute path, such as /home/ada/shop")
		case len(subjects) != 1:
			node.Errorf("an exception covers one thing; give it a command, or a tool with a path, a host or arguments")
		case subjects[0] != "command" && x.Tool == "":
			node.Errorf("an exception with %s needs a tool; name it", subjects[0])
		case subjects[0] != "command" && x.Folder != "":
			fields["folder"].Errorf("only a command has a folder; remove it")
		case strings.ContainsAny(x.Host, "/* "):
			fields["host"].Errorf("the host must be one name or address, such as docs.example.com")
		}
		all = append(all, exception{x, node})
	}
	return all
}

// linkExceptions files the exceptions by rule. One that can lift nothing is only a warning, because
// an upgrade that renames a rule must not stop Guardian.
func (s *Set) linkExceptions(rules map[string]*rule) {
	s.exceptions = map[string][]Exception{}
	for _, f := range s.files {
		for _, x := range f.exceptions {
			switch r := rules[x.Rule]; {
			case r == nil:
				f.warnings = append(f.warnings, x.node.Problem(
					"no loaded policy has the rule %q, so the exception does nothing; %s",
					x.Rule, yamlfile.Suggest(x.Rule, slices.Sorted(maps.Keys(rules)))))
			case r.Decision != acs.Ask:
				f.warnings = append(f.warnings, x.node.Problem(
					"an exception lifts only asks, and the decision of %s is %s; remove the exception",
					x.Rule, r.Decision))
			default:
				s.exceptions[x.Rule] = append(s.exceptions[x.Rule], x.Exception)
			}
		}
	}
}

// lifted returns the match of a rule whose ask an exception has lifted.
func lifted(r *rule) Match {
	m := Match{Rule: r.Rule, Excepted: true, rule: r}
	m.Decision, m.Code, m.Reason = acs.Allow, ExceptionApplied, ""
	return m
}

// isExcepted reports whether exceptions cover all that r asks about in a call.
func (e *evaluation) isExcepted(r *rule, exceptions []Exception) (bool, error) {
	if e.Step.Hook != acs.ToolCallRequest {
		return false, nil
	}
	excepted := map[*action.Part]bool{}
	for _, x := range exceptions {
		isForTool := x.Tool == e.Step.Tool.Name || x.Tool == "" && action.IsShell(e.Step.Tool.Name)
		if !isForTool || !x.holds(e.project()) {
			continue
		}
		if !x.Arguments.IsZero() && x.Arguments == e.Step.Arguments {
			return true, nil
		}
		for _, p := range e.covered(x) {
			excepted[p] = true
		}
	}
	return e.isLifted(r, excepted)
}

// project returns the root of the agent's project, or else its working directory.
func (e *evaluation) project() string {
	if absolutePath.MatchString(e.Agent.Project) {
		return e.Agent.Project
	}
	return e.Agent.Dir
}

// holds reports whether a folder belongs to the project of x. A home or a system folder is not
// taken to hold the projects below it.
func (x Exception) holds(dir string) bool {
	isRoot := action.Roots([]string{x.Project}) != nil
	return action.Within(dir, x.Project) && (isRoot || action.Within(x.Project, dir))
}

// covered returns the parts of the call that x names.
func (e *evaluation) covered(x Exception) (covered []*action.Part) {
	if x.Command != "" {
		return e.coveredByCommand(x)
	}
	for _, p := range e.parts() {
		switch {
		case p.Text != "" || p.Commands != nil:
		case x.Path != "" && p.Paths != nil && p.Paths[0].Path == x.locate(x.Path),
			x.Host != "" && p.URLs != nil && p.URLs[0].Host == x.Host:
			covered = append(covered, p)
		}
	}
	return covered
}

// coveredByCommand takes the command of x apart too. It covers nothing unless the call has all of it.
func (e *evaluation) coveredByCommand(x Exception) (covered []*action.Part) {
	call, _ := e.toolCall() // if it cannot be read, it has no parts
	call.Args, call.RawCommand, call.Described = map[string]any{"command": x.Command}, "", nil
	call.Dir = x.locate(cmp.Or(x.Folder, "."))
	if !action.IsShell(call.Tool) {
		call.Tool = "Bash"
	}
	for _, named := range action.Split(e.ctx, call) {
		before := len(covered)
		for _, p := range e.parts() {
			if p.Exact && p.Key == named.Key && x.samePlace(p, named) {
				covered = append(covered, p)
			}
		}
		if len(covered) == before {
			return nil
		}
	}
	return covered
}

// samePlace reports whether two parts run in the same folder, which can decide what they act on:
// `terraform destroy` in dev is not that in prod. To git, all folders of the project are the same.
func (x Exception) samePlace(a, b *action.Part) bool {
	isOutside := func(dir string) bool { return !x.holds(dir) }
	return slices.Equal(a.Dirs, b.Dirs) || isGit(a) && !slices.ContainsFunc(slices.Concat(a.Dirs, b.Dirs), isOutside)
}

func isGit(p *action.Part) bool { return p.Commands != nil && p.Commands[0].Program == "git" }

// locate returns a path of x in the form that the facts have. A relative one starts at the project.
func (x Exception) locate(name string) string {
	if !absolutePath.MatchString(name) && !strings.HasPrefix(name, "~") {
		name = path.Join(x.Project, name)
	}
	return cmp.Or(placeName(action.LocatePath(name)), name)
}
