package action

import (
	"slices"
	"strings"
)

// A process is one run of a program. It has its own copy of the shell that
// starts it, so only a builtin's changes to the state last.
type process struct {
	shell
	commandLine
	file   string // the program, as it was spelled
	name   string
	args   []string
	report *Command

	failed  *state // the state if a builtin fails; nil if it is the same
	printed bool   // its output has been accounted for
	tainted bool   // it has read a download
}

// exec records that argv runs with the assignments in env, and what it does.
func (sh *shell) exec(argv, env []string) outcome {
	if len(argv) == 0 || !sh.enter(cost(argv)+len(sh.stdin)) {
		return always(sh.state)
	}
	defer sh.leave()

	p := &process{shell: *sh, file: argv[0], name: programName(argv[0]), args: argv[1:]}
	p.usage, p.env = sh.programs.usages.find(p.name), env
	if p.is(builtin) && argv[0] != p.name {
		p.usage = unknownProgram // /usr/bin/cd moves no shell
	}
	p.read(p.args)
	p.trace = &trace{use: p.ownUse()}
	shown := showAll(p.args, p.flags, p.subcommands, p.operands, p.tail)
	flags, operands := len(p.args), len(p.args)+len(p.flags) // where they start
	p.report = &Command{
		Program:  show(p.name),
		Args:     shown[:flags:flags],
		Flags:    shown[flags:operands:operands],
		Operands: shown[operands:],
		Opaque:   p.name == "" || !known(argv[0]),
		Dynamic:  !allKnown(p.args),
	}
	if p.name == "" {
		p.markSource(argv[0])
	}
	sh.commands = append(sh.commands, p.report)
	defer p.beginProgram(argv)()

	if strings.Contains(argv[0], "/") {
		p.runFile(argv[0])
	}
	p.matchRows()
	p.actOnTree()
	p.followSecrets()
	if !p.printed {
		p.print(p.output())
	}
	if p.name == "git" && slices.Equal(p.subcommands, []string{"clone"}) {
		return p.afterClone(sh.state)
	}
	if !p.is(builtin) {
		return always(sh.state)
	}
	sh.jumped = p.jumped
	if p.failed == nil {
		return always(p.state)
	}
	return outcome{p.state, p.failed}
}

// cost returns the fuel that it takes to sort and report argv.
func cost(argv []string) int {
	total := stepCost
	for _, arg := range argv {
		total += wordCost + len(arg)
		if len(arg) > 1 && (arg[0] == '-' || arg[0] == '+') && arg[1] != '-' {
			total += wordCost * len(before(arg, " =")) // each letter may be an option
		}
	}
	return total
}

// programName returns the name by which rules know a program, or "". It is in
// lower case because on macOS and Windows RM is rm.
func programName(word string) string {
	name := strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:])
	name = strings.TrimPrefix(name, "=") // zsh's way to say "the program, not an alias"
	for _, ext := range []string{".exe", ".cmd", ".bat"} {
		name = strings.TrimSuffix(name, ext)
	}
	if !literal(name) || hasGlob(name) || strings.HasPrefix(name, "-") {
		return ""
	}
	return name
}

// output returns a hole for what a program prints.
func (p *process) output() string {
	if p.tainted || p.is(fetches) || fetched(p.stdin) {
		return download + p.carried()
	}
	return unmarked(blur(p.args...), allMarks) + p.carried()
}

// markIfUnknown marks the process as opaque unless code, which it runs, is known.
func (p *process) markIfUnknown(code string) {
	if !known(code) {
		p.markOpaque(code)
	}
}

// markShellText is markIfUnknown for shell text. Decoded words in it hide no command.
func (p *process) markShellText(code string) {
	p.markIfUnknown(code)
	if isBlur(strings.TrimSpace(code)) {
		p.markSource(code)
	}
}

// markOpaque marks the process as running code that we do not interpret.
func (p *process) markOpaque(code string) {
	p.report.Opaque = true
	if !p.readCode(code) {
		p.markSource(unmarked(code, decodedMark))
	}
}

// runFile follows a program that the call itself has written.
func (p *process) runFile(name string) {
	content, ok := p.stored(name)
	if !ok {
		return
	}
	interpreter, isScript := strings.CutPrefix(before(content, "\n"), "#!")
	if !isScript || strings.HasSuffix(interpreter, "sh") || strings.Contains(interpreter, "sh ") {
		p.newShell(content, slices.Concat([]string{name}, p.args))
	} else {
		p.markSource(content)
	}
}

// host returns the shell in which the process starts other programs.
func (p *process) host() shell {
	sh := p.shell
	sh.trace = nil
	if p.is(elsewhere) {
		sh.state = remoteState
	}
	return sh
}

// start runs the command that a wrapper wraps.
func (p *process) start(argv []string) {
	if p.is(versioned) && len(argv) > 0 && argv[0] != "" {
		argv = slices.Concat([]string{argv[0][:1] + before(argv[0][1:], "@=")}, argv[1:])
	}
	sh := p.host()
	var env []string
	if p.is(assigns | builtin) {
		env = p.env // any other wrapper may clear the environment
	}
	result := sh.exec(argv, env)
	p.printed = true
	if p.is(builtin) {
		p.state, p.failed = result.ok, result.failed
	}
}

// newShell runs code in a new shell, with args as $0, $1 and so on.
func (p *process) newShell(code string, args []string) {
	p.markShellText(code)
	if isBlur(code) || !p.spend(stepCost*len(p.env)+len(code)+len(p.stdin)) {
		return
	}
	sh := p.host()
	sh.state, sh.jumped = sh.state.child(p.env), nil
	sh.posix = !p.is(extended)
	if len(args) > 0 {
		sh.state = sh.state.with("0", args[0]).withParams(args[1:])
	}
	if code == p.stdin {
		sh.stdin = ""
	} else if sh.stdin != "" {
		sh.stdin = blur(sh.stdin)
	}
	sh.script(code)
	p.printed = true
}

// runHelper interprets shell text that a program may run for its own purposes,
// such as a pager.
func (sh *shell) runHelper(code string) {
	if !sh.spend(stepCost + len(sh.stdin)) {
		return
	}
	sub := shell{analysis: sh.analysis, state: sh.state.child(nil), posix: true}
	if sh.stdin != "" {
		sub.stdin = blur(sh.stdin)
	}
	if !known(code) {
		sh.markIncomplete()
	}
	sub.script(code)
}
