package action

import (
	"slices"
	"strings"
)

func runUnread(p *process) { p.markOpaque(p.output()) }

func runCd(p *process) {
	vars := p.state.withEnv(p.env)
	target := vars.lookup("HOME")
	if len(p.operands) > 0 {
		target = p.operands[0]
	}
	p.failed = p.state
	switch root, _ := splitRoot(target); {
	case p.name != "cd" && len(p.flags) > len(p.given), strings.HasPrefix(target, "+"), len(p.operands) > 1:
		p.state = p.state.in(nil)
	case target == "-" && vars.assigned("OLDPWD"), root == "" && vars.assigned("CDPATH"):
		p.state = p.state.in(nil)
	case target == "-", p.name == "popd", p.name == "pushd" && len(p.operands) == 0:
		p.state = p.state.in(p.state.past)
	case target != "":
		p.state = p.state.in(p.locate(target))
		if target == home || strings.Trim(target, "./") == "" && !strings.Contains(target, "...") {
			p.failed = nil // the folder exists
		}
	}
}

func runPwd(p *process) { p.printAll(p.pwd() + "\n") }

// printAll prints all that the process prints.
func (p *process) printAll(text string) {
	p.print(text)
	p.printed = true
}

func runEcho(p *process) {
	n := 0
	for n < len(p.args) && isEchoOption(p.args[n]) {
		n++
	}
	options, args := strings.Join(p.args[:n], ""), p.args[n:]
	text := strings.Join(args, " ")
	if strings.Contains(text, `\`) {
		text = unescapeEcho(text)
		if !strings.Contains(options, "e") || strings.Contains(options, "E") {
			text += "\n" + unknown // shells differ on whether to decode
		}
	}
	if !strings.Contains(options, "n") {
		text += "\n"
	}
	p.printAll(text)
}

func isEchoOption(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && strings.Trim(arg[1:], "neE") == ""
}

func runPrintf(p *process) {
	if len(p.tail) == 0 {
		return
	}
	names := p.values("-v")
	if len(names) == 0 {
		p.printAll(p.printf(p.tail[0], p.tail[1:]))
	}
	value := p.output()
	for _, name := range names {
		p.forget(name, value)
	}
}

// printf formats %s and %b, and leaves a hole for anything else.
func (a *analysis) printf(format string, args []string) string {
	var b strings.Builder
	for a.spend(len(format)) {
		left := len(args)
		text, rest, more := strings.Cut(format, "%")
		for b.WriteString(unescape(text)); more; b.WriteString(unescape(text)) {
			verb, arg := rest[:min(1, len(rest))], ""
			if verb != "%" && len(args) > 0 {
				arg, args = args[0], args[1:]
			}
			switch verb {
			case "%":
				b.WriteString("%")
			case "s":
				b.WriteString(arg)
			case "b":
				b.WriteString(unescapeEcho(arg))
			default:
				return b.String() + blur(arg, format, blur(args...))
			}
			text, rest, more = strings.Cut(rest[1:], "%")
		}
		// The format is used again while it consumes arguments.
		if len(args) == 0 || len(args) == left {
			break
		}
	}
	return b.String()
}

func runEval(p *process) { p.evaluate(strings.Join(p.tail, " ")) }

func runSource(p *process) {
	if len(p.tail) == 0 {
		return
	}
	if isEnvFile(p.tail[0]) {
		p.trace.use = UseKey
	}
	code, ok := p.scriptFile(p.tail[0])
	p.trace.use = ""
	if !ok {
		return
	}
	if len(p.tail) > 1 {
		p.state = p.state.withParams(p.tail[1:])
	}
	p.evaluate(code)
}

// evaluate runs code in the shell that calls the builtin.
func (p *process) evaluate(code string) {
	p.markShellText(code)
	if isBlur(code) {
		return
	}
	start := p.state
	p.state, p.stdin = start.withEnv(p.env), blur(p.stdin)
	p.catches = true // a sourced script may return
	result := p.script(code)
	if len(p.env) > 0 {
		result = result.join(always(start)) // the assignments may not last
	}
	p.state, p.failed, p.printed = result.ok.join(p.jumped), result.failed.join(p.jumped), true
}

func runExit(p *process) {
	if len(p.args) > 1 || !allKnown(p.args) {
		return // with too many arguments, Bash complains and goes on
	}
	next := *p.state
	next.exited = true
	p.state = &next
}

func runJump(p *process) { p.jumped = p.state.join(p.jumped) }

func runTest(p *process) {
	if i := slices.Index(p.args, "-v"); i >= 0 && i+1 < len(p.args) {
		p.checkSubscript(p.args[i+1])
	}
}
