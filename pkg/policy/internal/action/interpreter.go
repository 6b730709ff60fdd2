package action

import (
	"regexp"
	"slices"
	"strings"
)

// scriptFile records that the process reads its code from the file called
// name, and returns the code if the call itself supplies it.
func (p *process) scriptFile(name string) (code string, ok bool) {
	switch {
	case name == "-":
		return p.stdin, true
	case hasScheme(name):
		p.addURL(name, URL{})
		return download, true
	}
	p.addPath(name, Read, itself)
	if code, ok = p.stored(name); !ok && programName(name) == "" && !strings.Contains(name, ".") {
		return blur(name), true // it may be an option, or a stream
	}
	return code, ok
}

func (p *process) guessAll(words []string) {
	for _, word := range words {
		p.guess(word)
	}
}

func runShell(p *process) {
	switch {
	case p.has("-c") && len(p.tail) > 0:
		p.newShell(p.tail[0], p.tail[1:])
	case p.has("-s") || len(p.tail) == 0:
		p.newShell(p.stdin, slices.Concat([]string{p.name}, p.tail))
	default:
		if code, ok := p.scriptFile(p.tail[0]); ok {
			p.newShell(code, p.tail)
		}
		p.guessAll(p.tail[1:])
	}
}

// runOtherShell stands for shells with a syntax of their own. Simple commands
// look the same in all, so reading the code as Bash finds those.
func runOtherShell(p *process) {
	runShell(p)
	p.report.Opaque = p.report.Opaque || p.printed
}

// runInterpreter stands for languages that we cannot read. Code on the command
// line or standard input is opaque; a script file is like any other program.
func runInterpreter(p *process) {
	args := p.tail
	if p.has("-i") && !p.hasRole(asInPlace) {
		p.markOpaque(p.stdin)
	}
	switch {
	case p.tailRole == asCommand:
		return
	case p.hasRole(asCode), p.has("--test"), p.has("-S"):
	case len(args) == 0:
		p.markOpaque(p.stdin)
	case p.has("-c"):
		p.markOpaque(args[0])
		args = args[1:]
	default:
		code, ok := p.scriptFile(args[0])
		if ok && (fetched(code) || code == p.stdin || !known(args[0]) || isStream(args[0])) {
			p.markOpaque(code)
		} else if ok {
			p.readCode(code)
		}
		args = args[1:]
	}
	if !p.hasRole(asInPlace) {
		p.guessAll(args)
		return
	}
	for _, name := range args {
		p.addPath(name, Read, itself)
		p.addPath(name, Write, itself)
	}
}

// programTexts returns the program texts that awk or sed is given.
func (p *process) programTexts() []string {
	texts := p.values("-e")
	for _, name := range p.values("-f") {
		if code, ok := p.scriptFile(name); ok {
			p.markIfUnknown(code)
			texts = append(texts, code)
		}
	}
	if len(p.operands) > 0 && !p.hasRole(asPattern, asPatternFile) {
		return p.operands[:1]
	}
	return texts
}

const (
	sedAddress      = `(?:[0-9$,~+! ]|/(?:[^/\\]|\\.)*/)*`
	sedSubstitution = `s(?:/(?:(?:[^/\\]|\\.)*/){2}|\|(?:[^|]*\|){2}|#(?:[^#]*#){2})[gpiImM0-9]*`
	sedStart        = `(?:^|[;{\n])\s*` + sedAddress + `(?:` + sedSubstitution + `)?`
)

var (
	awkString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	awkRuns   = regexp.MustCompile(`\bsystem\s*\(|\|&?\s*getline|\bprintf?\b[^;{}\n]*[^|]\|[^|]`)
	awkWrites = regexp.MustCompile(`\bprintf?\b[^;{}\n]*>\s*"([^"]+)"`)
	awkReads  = regexp.MustCompile(`\bgetline\b[^;{}\n]*<\s*"([^"]+)"`)

	// These find the letter of a sed command, or the last flag of an "s".
	sedRuns   = regexp.MustCompile(sedStart + `e[gp]*(?:$|[\s;}])`)
	sedWrites = regexp.MustCompile(sedStart + `[wW]\s+(\S[^\n]*)`)
	sedReads  = regexp.MustCompile(sedStart + `[rR]\s+(\S[^\n]*)`)
)

func runAwk(p *process) {
	for _, code := range p.programTexts() {
		if !p.spend(stepCost * len(code)) {
			return
		}
		if awkRuns.MatchString(awkString.ReplaceAllString(code, `""`)) {
			p.markOpaque(code)
		}
		p.touchMatches(awkWrites, code, Write)
		p.touchMatches(awkReads, code, Read)
	}
	if slices.Contains(p.values("-i"), "inplace") {
		p.given = append(p.given, given{option: option{role: asInPlace}})
	}
}

func runSed(p *process) {
	// The sed of macOS takes the suffix of -i as a word of its own.
	if p.hasRole(asInPlace) && len(p.operands) > 1 && p.operands[0] == "" {
		p.operands = p.operands[1:]
	}
	for _, code := range p.programTexts() {
		if !strings.ContainsAny(code, "ewWrR") || !p.spend(stepCost*len(code)) {
			continue
		}
		if sedRuns.MatchString(code) {
			p.markOpaque(code)
		}
		p.touchMatches(sedWrites, code, Write)
		p.touchMatches(sedReads, code, Read)
	}
}

// touchMatches records the files that the first group of re finds in code.
func (p *process) touchMatches(re *regexp.Regexp, code string, access Access) {
	matches := re.FindAllStringSubmatch(code, maxUnroll)
	if len(matches) == maxUnroll {
		p.markTruncated()
	}
	for _, match := range matches {
		p.addPath(match[1], access, itself)
	}
}
