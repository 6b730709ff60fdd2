package action

import (
	"slices"
	"strings"
)

// runEnv handles -S, whose value holds more arguments of env.
func runEnv(p *process) {
	if p.tailRole == asRest {
		p.newShell("env "+strings.ReplaceAll(p.tail[0], `\_`, " ")+` "$@"`, p.tail)
	}
}

func runSudo(p *process) {
	switch {
	case p.has("-e"):
		for _, name := range p.tail {
			p.addPath(name, Write, itself)
		}
		p.tail = nil
	case p.has("-i"):
		p.state = p.state.in(nil)
	}
	if len(p.tail) == 0 && (p.has("-i") || p.has("-s")) {
		p.newShell(p.stdin, nil)
	}
}

func runWatch(p *process) {
	if p.has("-x") {
		p.tailRole = asCommand
	}
}

// runSendKeys takes the keys to be typed into a shell, wherever that is.
func runSendKeys(p *process) {
	var line strings.Builder
	for _, key := range p.tail {
		switch key {
		case "Enter", "C-m", "C-j", "C-c":
			key = "\n"
		case "Space":
			key = " "
		}
		line.WriteString(key)
	}
	p.state = p.state.in(nil)
	p.newShell(line.String(), nil)
}

// startEach runs argv once for each item, which takes the place of placeholder.
func (p *process) startEach(argv []string, placeholder string, items []string) {
	p.runUncertain(func() {
		for _, item := range items {
			filled := make([]string, len(argv))
			for i, arg := range argv {
				if !p.spend(wordCost + len(arg) + len(item)*strings.Count(arg, placeholder)) {
					return
				}
				filled[i] = strings.ReplaceAll(arg, placeholder, item)
			}
			p.start(filled)
		}
	})
}

func runXargs(p *process) {
	argv := p.tail
	if len(argv) == 0 {
		argv = []string{"echo"}
	}
	placeholder := "{}"
	for _, value := range slices.Concat(p.values("-I"), p.values("-i")) {
		if value != "" {
			placeholder = value
		}
	}
	replaces := p.has("-I") || p.has("-i")
	oneByOne := slices.Equal(p.values("-n"), []string{"1"})

	separators := " \t\n"
	if p.has("-0") {
		separators = "\x00"
	} else if replaces {
		separators = "\n"
	}
	items := strings.FieldsFunc(p.stdin, func(r rune) bool { return strings.ContainsRune(separators, r) })
	regroups := slices.ContainsFunc([]string{"-a", "-d", "-L", "-l", "-s"}, p.has) || p.has("-n") && !oneByOne
	if regroups || len(items) == 0 || len(items) > maxUnroll || strings.ContainsAny(p.stdin, `"'\`) {
		items = []string{blur(p.stdin)}
	}
	p.stdin = blur(p.stdin)

	switch {
	case replaces:
		p.startEach(argv, placeholder, items)
	case oneByOne:
		p.startEach(append(slices.Clip(argv), nextElement), nextElement, items)
	default:
		p.start(slices.Concat(argv, items))
	}
}

func runParallel(p *process) {
	n := slices.IndexFunc(p.tail, func(word string) bool { return strings.HasPrefix(word, ":::") })
	words, items := p.tail, []string{blur(p.stdin)}
	if n >= 0 {
		words = p.tail[:n]
		// Items from files, or from several lists combined, stay unknown.
		if list := p.tail[n+1:]; p.tail[n] == ":::" && !strings.Contains(strings.Join(list, " "), ":::") {
			items = list
		}
	}
	line := strings.Join(words, " ")
	if strings.Contains(line, "{=") || p.has("-I") {
		p.markOpaque(line)
	}
	filled := parallelFields.Replace(line)
	if filled == line {
		filled += ` "$1"`
	}
	p.runUncertain(func() {
		for _, item := range items {
			if len(words) == 0 {
				filled = item // the items are the commands
			}
			if !p.spend(stepCost + len(filled)) {
				return
			}
			p.newShell(filled, []string{p.name, item})
		}
	})
}

var parallelFields = strings.NewReplacer(
	"{}", `"$1"`, "{.}", `"$9"`, "{/}", `"$9"`, "{//}", `"$9"`, "{/.}", `"$9"`, "{1}", `"$9"`, "{2}", `"$9"`,
)
