package action

import (
	"slices"
	"strings"
)

// runGitCheckout records the files that a checkout overwrites. Without "--" a
// name may as well be a branch, and is then left out.
func runGitCheckout(p *process) {
	paths := slices.DeleteFunc(slices.Clone(p.operands), func(name string) bool { return !strings.HasPrefix(name, ".") })
	if i := slices.Index(p.args, "--"); i >= 0 {
		paths = p.args[i+1:]
	}
	for _, name := range paths {
		p.addPath(name, Write, wholeTree)
	}
}

// gitAlias follows an alias that the command line defines.
func (p *process) gitAlias(name, value string) {
	if !p.spend(cost(p.args)) {
		return
	}
	var args []string
	if len(p.subcommands) > 0 && strings.EqualFold(p.subcommands[0], name) {
		args = p.args[slices.Index(p.args, p.subcommands[0])+1:]
	}
	line, isShell := strings.CutPrefix(value, "!")
	if !isShell {
		line = "git " + value
	}
	p.newShell(line+` "$@"`, slices.Concat([]string{name}, args))
}
