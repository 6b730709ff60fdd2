package action

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// An invocation is a command whose subcommand a row has matched.
type invocation struct {
	*process
	rest []string // the operands after the row's subcommand
}

// A test is what a condition asks of a command.
type test func(invocation) bool

// A condition is one "if-" or "unless-" key of a row.
type condition struct {
	test
	unless bool
}

// checks are the tests that rows name under if-check and unless-check.
var checks = map[string]test{
	"destroys-data":    runsDestructiveQuery,
	"many-files":       namesManyFiles,
	"no-changes":       hasNoChanges,
	"nothing-to-clean": hasNothingToClean,
	"default-branch":   namesDefaultBranch,
	"in-loop":          func(in invocation) bool { return in.catches },
}

// conditionKinds holds the parser of each condition. The costly ones come last.
var conditionKinds = []struct {
	name  string
	parse func(node *yamlfile.Node, unless bool) test
}{
	{"flags", parseFlagsTest},
	{"count", parseCountTest},
	{"env", parseEnvTest},
	{"operand", textTest(func(in invocation) []string { return in.rest })},
	{"arguments", textTest(func(in invocation) []string { return []string{strings.Join(in.args, " ")} })},
	{"input", textTest(func(in invocation) []string { return []string{strings.TrimSpace(in.stdin)} })},
	{"after", textTest(earlierCommands)},
	{"check", func(node *yamlfile.Node, _ bool) test {
		return checks[yamlfile.OneOf(node, "check", slices.Sorted(maps.Keys(checks))...)]
	}},
}

func conditionKeys() (keys []string) {
	for _, kind := range conditionKinds {
		keys = append(keys, "if-"+kind.name, "unless-"+kind.name)
	}
	return keys
}

func parseConditions(fields map[string]*yamlfile.Node) (conditions []condition) {
	for i, key := range conditionKeys() {
		if node, unless := fields[key], i%2 == 1; node != nil {
			conditions = append(conditions, condition{conditionKinds[i/2].parse(node, unless), unless})
		}
	}
	return conditions
}

// textTest returns the parser of a condition that holds if one of some texts matches a pattern.
func textTest(texts func(invocation) []string) func(*yamlfile.Node, bool) test {
	return func(list *yamlfile.Node, _ bool) test {
		var patterns []pattern
		for _, node := range list.Some() {
			patterns = append(patterns, parsePattern(node, node.Text()))
		}
		return func(in invocation) bool {
			return slices.ContainsFunc(texts(in), func(text string) bool {
				matches := func(p pattern) bool { return p.match(text) }
				return in.spend(len(text)) && slices.ContainsFunc(patterns, matches)
			})
		}
	}
}

// earlierCommands spells the last few commands before in, each with its operands and then its flags.
func earlierCommands(in invocation) (texts []string) {
	for _, c := range in.commands[max(0, len(in.commands)-few):] {
		if c != in.report && in.spend(cost(c.Args)) {
			texts = append(texts, strings.Join(slices.Concat([]string{c.Program}, c.Operands, c.Flags), " "))
		}
	}
	return texts
}

func parseCountTest(node *yamlfile.Node, _ bool) test {
	digits, orMore := strings.CutSuffix(node.Text(), "+")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 {
		node.Errorf("%q is not a count; write it as in 0, 2 or 3+", node.Text())
	}
	return func(in invocation) bool { return len(in.rest) == n || orMore && len(in.rest) > n }
}

func parseEnvTest(list *yamlfile.Node, _ bool) test {
	var tests []test
	for _, node := range list.Some() {
		name, text, ok := strings.Cut(node.Text(), "=")
		if !ok {
			node.Errorf("%q has no value; write it as in RAILS_ENV=test", name)
		}
		value := parsePattern(node, text)
		tests = append(tests, func(in invocation) bool {
			vars := in.state.withEnv(in.env)
			return vars.assigned(name) && value.match(vars.lookup(name))
		})
	}
	return func(in invocation) bool { return slices.ContainsFunc(tests, func(t test) bool { return t(in) }) }
}

// A flagGroup is one option in all its spellings.
type flagGroup struct {
	spellings []string
	value     *pattern // nil if any will do
}

func parseFlagsTest(node *yamlfile.Node, unless bool) test {
	var groups []flagGroup
	for entry := range strings.FieldsSeq(strings.Join(node.Texts(), " ")) {
		spellings, value, hasValue := strings.Cut(entry, "=")
		group := flagGroup{spellings: strings.Split(spellings, ",")}
		if hasValue {
			group.value = new(parsePattern(node, value))
		}
		if slices.ContainsFunc(group.spellings, func(s string) bool { return strings.IndexAny(s, "-+/") != 0 }) {
			node.Errorf("%q is not an option; write them as in -f,--force --mode=hard", entry)
		}
		groups = append(groups, group)
	}
	return func(in invocation) bool {
		// The first group that is given decides for "unless", and the first that is not for "if".
		decides := func(g flagGroup) bool { return in.gives(g, unless) == unless }
		return slices.ContainsFunc(groups, decides) == unless
	}
}

// offValues are the values that switch an option off.
var offValues = setOf("false f 0 no off none")

// gives reports whether an option is in force. If that is in doubt, the answer is !surely.
func (c *commandLine) gives(g flagGroup, surely bool) (given bool) {
	for _, f := range c.spelled {
		if name, negated := strings.CutPrefix(f.name, "--no-"); !c.spells(g, f.name) {
			given = given && (!negated || !c.spells(g, "--"+name))
			continue
		}
		switch {
		case g.value != nil && !known(f.value):
			given = given || !surely
		case g.value != nil:
			given = given || g.value.match(f.value)
		case f.attached && !known(f.value):
			given = !surely
		case f.attached:
			given = !offValues[strings.ToLower(f.value)]
		default:
			given = !surely || f.value != "false" // some programs take the next word
		}
	}
	return given
}

// spells reports whether the program takes name for an option of g.
func (c *commandLine) spells(g flagGroup, name string) bool {
	_, described := c.option[name]
	abbreviated := c.is(abbreviates) && !described && len(name) > len("--")
	return slices.ContainsFunc(g.spellings, func(spelling string) bool {
		if c.is(oneDash) {
			return strings.EqualFold(strings.TrimLeft(spelling, "-"), strings.TrimLeft(name, "-"))
		}
		return spelling == name || abbreviated && strings.HasPrefix(spelling, name)
	})
}
