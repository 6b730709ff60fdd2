package action

import "strings"

// dropAliases keeps package names such as npm:left-pad from being read as
// host:path.
func dropAliases(p *process) {
	for i, name := range p.operands {
		if !hasScheme(name) && !strings.HasPrefix(name, "git@") && strings.Contains(name, ":") {
			p.operands[i] = ""
		}
	}
}

func runPnpmExec(p *process) {
	if p.has("-c") || p.name == "yarn" {
		p.tailRole = asLine
	}
}

// runMake notices a makefile that the call supplies on standard input.
func runMake(p *process) {
	for _, name := range p.values("-f") {
		if name == "-" || isStream(name) {
			code, _ := p.scriptFile(name)
			p.markOpaque(code)
		}
	}
}

func runContainer(p *process) {
	if entry := p.values("--entrypoint"); len(entry) > 0 {
		p.tail, p.tailRole = append(entry[len(entry)-1:], p.tail...), asCommand
	} else if len(p.tail) > 0 && strings.HasPrefix(p.tail[0], "-") {
		p.tail = nil // options for the image's own program
	}
}
