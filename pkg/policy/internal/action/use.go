package action

import (
	"slices"
	"strings"
)

// addEffect records an effect of the process. The loss is a sentence that names what would go.
func (p *process) addEffect(effect Effect, loss string) { p.report.addEffect(effect, loss) }

func (c *Command) addEffect(effect Effect, loss string) {
	for i := range c.Effects {
		if c.Effects[i] == effect && c.Losses[i] == loss {
			return
		}
	}
	c.Effects, c.Losses = append(c.Effects, effect), append(c.Losses, loss)
}

// matchRows records the effects of the rows that the process matches.
func (p *process) matchRows() {
	if p.is(launches) {
		p.matchLaunched()
	}
	uses := p.programs.uses(p.name)
	if len(uses) == 0 || p.asksForHelp() || p.hasRole(asQuery) && !p.negated {
		return
	}
	for _, u := range uses {
		if !p.spend(len(p.positional) + len(p.spelled)) {
			return
		}
		rest, ok := cutSubcommand(p.positional, u.subcommand)
		fails := func(c condition) bool { return c.test(invocation{p, rest}) == c.unless }
		if !ok || slices.ContainsFunc(u.conditions, fails) {
			continue
		}
		if u.Effect == ShellSetup {
			if !p.printsOnlySetup() {
				continue
			}
			p.printAll("")
		}
		p.addEffect(u.Effect, u.Loss)
		p.watchedMatches = p.watchedMatches || u.Row == p.watched
	}
}

// printsOnlySetup reports whether the process is the installed program, and no argument can put
// code of its own in the output.
func (p *process) printsOnlySetup() bool {
	root, _ := splitRoot(p.file)
	installed := p.file == p.name || !known(p.file) ||
		root != "" && !strings.Contains(p.file, "/tmp/") && !p.inWorkspace(resolve(".", p.file))
	return p.file != "" && installed && len(p.tail) == 0 && allKnown(p.args) &&
		!strings.ContainsAny(strings.Join(p.args, ""), ";&|<>()$`'\"\n")
}

// matchLaunched matches the script or the package's program that the first operand names, as in
// "python manage.py flush" and "yarn prisma migrate reset".
func (p *process) matchLaunched() {
	argv := p.tail
	if len(p.operands) > 0 {
		argv = p.args[max(0, slices.Index(p.args, p.operands[0])):]
	}
	if len(argv) == 0 || p.tailRole == asCommand || p.has("-c") || !p.enter(cost(argv)) {
		return
	}
	defer p.leave()
	launched := &process{shell: p.shell, name: programName(argv[0]), args: argv[1:], report: p.report}
	launched.usage, launched.env = p.programs.usages.find(launched.name), p.env
	launched.read(launched.args)
	launched.matchRows()
	p.printed = p.printed || launched.printed
}

// asksForHelp reports whether the program would only print its manual.
func (p *process) asksForHelp() bool {
	if len(p.positional) > 0 && p.positional[0].text == "help" && !p.positional[0].mayBeValue {
		return true
	}
	_, otherMeaning := p.option["-h"]
	if !otherMeaning && slices.Contains(p.flags, "-h") && p.args[len(p.args)-1] == "-h" {
		return true
	}
	return p.gives(flagGroup{spellings: []string{"--help"}}, true) && !slices.ContainsFunc(p.flags, isShortHelpPrefix)
}

// isShortHelpPrefix reports whether flag is --h or --he, which may as well stand for another option.
func isShortHelpPrefix(flag string) bool { return len(flag) > 2 && strings.HasPrefix("--he", flag) }

// cutSubcommand reports whether words start with subcommand, and returns those that follow it.
func cutSubcommand(words []word, subcommand []pattern) (rest []string, ok bool) {
	ends := []int{0} // where the patterns so far may end, in rising order
	for _, p := range subcommand {
		var next []int
		i := 0
		for _, start := range ends {
			for i = max(i, start); p.isAnyWords() && i <= len(words); i++ {
				next = append(next, i)
			}
			for more := i == start; more && i < len(words); i++ {
				if p.match(words[i].text) {
					next = append(next, i+1)
				}
				more = words[i].mayBeValue
			}
		}
		if ends = next; ends == nil {
			return nil, false
		}
	}
	for _, w := range words[ends[0]:] {
		rest = append(rest, w.text)
	}
	return rest, true
}
