package action

import (
	"slices"
	"strings"
)

var findActions = setOf("-exec -execdir -ok -okdir")

func runFind(p *process) {
	expression, commands := cutActions(p.args)
	p.commandLine = commandLine{usage: p.usage}
	p.read(expression)

	roots := p.operands
	if n := slices.IndexFunc(roots, isFindOperator); n >= 0 {
		roots = roots[:n]
	}
	if p.has("-files0-from") {
		roots = []string{unknown}
	} else if len(roots) == 0 {
		roots = []string{"."}
	}
	p.report.Flags, p.report.Operands = showAll(p.flags), showAll(roots)

	// What is found is spelled as a glob, which says more than a hole would.
	pattern := "/**"
	if name, ok := p.findName(expression); ok {
		pattern += "/" + name
	}
	var found []string
	for _, root := range roots {
		if !p.spend(len(pattern)) {
			return
		}
		found = append(found, strings.TrimSuffix(root, "/")+pattern)
		p.addPath(root, Read, wholeTree)
		switch {
		case !p.has("-delete"):
		case pattern == "/**":
			p.addPath(root, Delete, wholeTree)
		default:
			p.addPath(root+pattern, Delete, itself)
		}
	}

	state := p.state
	for _, argv := range commands {
		if p.state = state; strings.HasSuffix(argv[0], "dir") {
			p.state = state.in(nil)
		}
		p.startEach(argv[1:], "{}", found)
	}
	p.state = state
	switch {
	case len(commands) > 0 || p.has("-printf") || p.has("-ls"):
		p.printed = false
	case p.has("-print0"):
		p.printAll(strings.Join(found, "\x00") + "\x00")
	default:
		p.printAll(strings.Join(found, "\n") + "\n")
	}
}

func isFindOperator(word string) bool { return word == "(" || word == "!" || word == "," }

// findName returns the pattern that the name of every file found must match.
func (p *process) findName(expression []string) (string, bool) {
	names := p.values("-name")
	if len(names) == 0 || p.has("-o") || p.has("-not") || slices.Contains(expression, "!") || slices.Contains(expression, ",") {
		return "", false
	}
	// An action that comes before the test is not limited by it.
	for _, word := range expression {
		if word == "-delete" || findActions[word] {
			break
		}
		if word == "-name" || word == "-iname" {
			return names[0], strings.Trim(names[0], "*") != ""
		}
	}
	return "", false
}

// cutActions parts find's arguments into the commands, each led by its action
// such as -exec, and the rest.
func cutActions(args []string) (expression []string, commands [][]string) {
	for i := 0; i < len(args); i++ {
		expression = append(expression, args[i])
		if !findActions[args[i]] {
			continue
		}
		start := i
		for i++; i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}"); {
			i++
		}
		commands = append(commands, args[start:i])
	}
	return expression, commands
}

func runFd(p *process) {
	argv := p.tail
	if end := slices.Index(argv, ";"); end >= 0 {
		argv = argv[:end]
	}
	if len(argv) == 0 {
		return
	}
	if !strings.Contains(strings.Join(argv, " "), "{}") {
		argv = append(slices.Clip(argv), "{}")
	}
	p.startEach(argv, "{}", []string{unknown})
}
