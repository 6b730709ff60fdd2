package action

import (
	"slices"
	"strings"
)

// A commandLine is a program's arguments, sorted as the program sorts them.
type commandLine struct {
	*usage               // of the innermost subcommand
	flags       []string // every option, as it was spelled
	given       []given  // the options that the usage describes
	subcommands []string
	operands    []string // those after the subcommands and before the tail
	tail        []string // the words that the program hands on unread
	tailRole    role
	env         []string
	negated     bool // an option such as --no-dry-run takes a query back

	// These are what rows match.
	positional []word // the subcommands and operands
	spelled    []flag
}

// A word is an argument that is no option.
type word struct {
	text       string
	mayBeValue bool // it follows an option that the usage does not describe
}

// A flag is one use of an option, described or not.
type flag struct {
	name     string
	value    string // if it is not attached, the next argument, which may be no value at all
	attached bool
	open     bool // it may take the next argument
}

// A given is one use of an option.
type given struct {
	option
	value string
}

// has reports whether the option whose first spelling is name was given.
func (c *commandLine) has(name string) bool {
	return slices.ContainsFunc(c.given, func(g given) bool { return g.name == name })
}

// values returns the values of the option whose first spelling is name.
func (c *commandLine) values(name string) []string {
	var values []string
	for _, g := range c.given {
		if g.name == name {
			values = append(values, g.value)
		}
	}
	return values
}

// valueOf returns the last value of an option that has one of the roles.
func (c *commandLine) valueOf(roles ...role) (value string, ok bool) {
	for _, g := range slices.Backward(c.given) {
		if slices.Contains(roles, g.role) {
			return g.value, true
		}
	}
	return "", false
}

// hasRole reports whether an option with one of the roles was given.
func (c *commandLine) hasRole(roles ...role) bool {
	_, ok := c.valueOf(roles...)
	return ok
}

// read sorts args according to c.usage.
func (c *commandLine) read(args []string) {
	options, open := true, false
	for len(args) > 0 {
		arg := args[0]
		switch {
		case options && arg == "--":
			args, options, open = args[1:], false, false
			if c.is(dashCommand) {
				c.tail, c.tailRole = args, asCommand
				return
			}
			continue
		case options && c.isOption(arg):
			args = c.readOption(arg, args[1:])
			open = len(c.spelled) > 0 && c.spelled[len(c.spelled)-1].open
			if n := len(c.given); n > 0 && c.given[n-1].role.endsOptions() {
				last := c.given[n-1]
				c.tail, c.tailRole = slices.Concat([]string{last.value}, args), last.role
				return
			}
			continue
		case c.is(assigns) && strings.Contains(arg, "="):
			c.env = append(c.env, arg)
		case c.descend(arg):
			c.positional = append(c.positional, word{arg, open && c.anyName})
		case len(c.operands) < len(c.roles) && c.roles[len(c.operands)].endsOptions():
			c.tail, c.tailRole = args, c.roles[len(c.operands)]
			return
		default:
			c.operands = append(c.operands, arg)
			c.positional = append(c.positional, word{arg, open})
		}
		args, open = args[1:], false
	}
}

func (c *commandLine) isOption(arg string) bool {
	if len(arg) < 2 {
		return arg == "-" && c.option[arg].name != ""
	}
	return arg[0] == '-' || arg[0] == '+' && c.is(plusOptions)
}

// descend moves on to the subcommand called word, if one is due.
func (c *commandLine) descend(word string) bool {
	if len(c.operands) > 0 {
		return false
	}
	sub := c.children[word]
	if sub == nil {
		sub = c.children["*"]
	}
	if sub != nil {
		c.usage, c.subcommands = sub, append(c.subcommands, word)
	}
	return sub != nil
}

// readOption reads one word of options and returns the words that are left.
func (c *commandLine) readOption(arg string, rest []string) []string {
	name, value, attached := strings.Cut(arg, "=")
	if c.is(oneDash) && c.option[name].name == "" {
		name = c.respell(name)
	}
	if strings.HasPrefix(arg, "--") {
		return c.take(c.complete(name), value, attached, rest)
	}
	if !c.isCluster(name) {
		return c.take(name, value, attached, rest)
	}
	for i := 1; i < len(arg); i++ {
		if !isLetter(arg[i]) && !isDigit(arg[i]) && arg[i] != '#' {
			break // a value of an option that we do not know
		}
		name := arg[:1] + arg[i:i+1]
		if c.option[name].takes != 0 && !c.is(lateValues) {
			return c.take(name, strings.TrimPrefix(arg[i+1:], "="), i+1 < len(arg), rest)
		}
		rest = c.take(name, "", false, rest)
	}
	return rest
}

// isCluster reports whether each letter of word is an option.
func (c *commandLine) isCluster(word string) bool {
	switch {
	case c.is(oneDash), word == "-", isNumber(word[1:]):
		return false
	case word[0] == '+':
		return c.is(lateValues) // sh +ex, but cargo +nightly
	}
	return len(word) == 2 || c.option[word].name == ""
}

// respell returns name as the usage has it. Programs with one-dash options
// accept two dashes as well, or ignore case.
func (c *commandLine) respell(name string) string {
	if other := "-" + strings.ToLower(strings.TrimLeft(name, "-")); c.option[other].name != "" {
		return other
	}
	return name
}

// take records an option. It takes a value from rest if it needs one.
func (c *commandLine) take(name, value string, attached bool, rest []string) []string {
	opt, described := c.option[name]
	spelled := flag{name: name, value: value, attached: attached, open: !described && !attached}
	if !attached && len(rest) > 0 {
		spelled.value = rest[0]
	}
	c.spelled = append(c.spelled, spelled)
	if opt.takes == '=' && !attached && len(rest) > 0 {
		value, rest = rest[0], rest[1:]
	}
	if !described && attached {
		opt.role = asGuess
	}
	if rest, ok := strings.CutPrefix(name, "--no-"); ok && !described {
		c.negated = c.negated || c.option[c.complete("--"+rest)].role == asQuery
	}
	if opt.role == asOperand {
		c.operands = append(c.operands, value)
		c.positional = append(c.positional, word{text: value})
	}
	c.flags = append(c.flags, name)
	if described || attached {
		c.given = append(c.given, given{opt, value})
	}
	return rest
}
