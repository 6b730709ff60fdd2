package action

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// environment says what programs do with the variables that they act on.
var environment = map[string]role{
	"BROWSER": asShell, "EDITOR": asShell, "VISUAL": asShell, "PAGER": asShell, "MANPAGER": asShell,
	"PROMPT_COMMAND": asShell, "RSYNC_RSH": asShell, "SSH_ASKPASS": asShell, "SUDO_ASKPASS": asShell,
	"GIT_ASKPASS": asShell, "GIT_EDITOR": asShell, "GIT_EXTERNAL_DIFF": asShell, "GIT_PAGER": asShell,
	"GIT_SEQUENCE_EDITOR": asShell, "GIT_SSH": asShell, "GIT_SSH_COMMAND": asShell, "GH_PAGER": asShell,

	"BASH_ENV": asCode, "LESSOPEN": asCode, "LD_PRELOAD": asCode, "DYLD_INSERT_LIBRARIES": asCode,
	"GIT_CONFIG_COUNT": asCode, "GIT_CONFIG_PARAMETERS": asCode, "PS0": asCode, "PS4": asCode,
	"BASH_ALIASES": asCode, "BASH_CMDS": asCode,

	"ALL_PROXY": asURL, "HTTP_PROXY": asURL, "HTTPS_PROXY": asURL,
	"all_proxy": asURL, "http_proxy": asURL, "https_proxy": asURL,
	"PIP_INDEX_URL": asURL, "PIP_EXTRA_INDEX_URL": asURL, "UV_INDEX_URL": asURL,
	"NPM_CONFIG_REGISTRY": asURL, "npm_config_registry": asURL,
}

// Bash gives these variables its own values, whatever is assigned to them.
var volatileVars = setOf("_ REPLY OPTARG MAPFILE BASH_REMATCH BASH_COMMAND FUNCNAME RANDOM SECONDS LINENO")

// checkVariable records what a variable's value may cause.
func (sh *shell) checkVariable(name, value string) {
	sh.checkSubscript(value)
	if value == "" {
		return
	}
	switch environment[name] {
	case asShell:
		sh.runHelper(value)
	case asCode:
		sh.markIncomplete()
	case asURL:
		sh.addURL(value, URL{Scheme: "http"})
	}
}

// assign sets a variable of this shell.
func (sh *shell) assign(name, value string) {
	sh.checkVariable(name, value)
	sh.set(name, value)
}

// set is assign for a value that has been checked.
func (sh *shell) set(name, value string) {
	if !volatileVars[name] && sh.spend(wordCost*len(sh.state.vars)) {
		sh.state = sh.state.with(name, value)
	}
}

// forget sets to value, a hole, the variable that word names.
func (sh *shell) forget(word, value string) {
	sh.checkSubscript(word)
	if name := before(word, "=+["); known(name) {
		sh.assign(name, value)
	} else if sh.spend(wordCost * len(sh.state.vars)) {
		sh.state = sh.state.withValuesUnknown()
	}
}

// words expands a simple command. With no arguments, it assigns its variables.
func (sh *shell) words(call *syntax.CallExpr) (argv, env []string) {
	argv = sh.fields(call.Args)
	for _, as := range call.Assigns {
		value := sh.value(as)
		if len(argv) == 0 {
			sh.assign(as.Name.Value, value)
		} else {
			sh.checkVariable(as.Name.Value, value)
			env = append(env, as.Name.Value+"="+value)
		}
	}
	return argv, env
}

// value returns what a variable holds after an assignment.
func (sh *shell) value(as *syntax.Assign) string {
	old := sh.state.lookup(as.Name.Value)
	sh.spend(len(old))
	if as.Array == nil {
		value := sh.text(as.Value)
		sh.scan(as.Index)
		switch {
		case as.Index != nil, len(elements(old)) != 1:
			return blur(old, value)
		case as.Append:
			return old + value
		}
		return value
	}

	var all []string
	if as.Append {
		all = elements(old)
	}
	ordered := true
	for _, elem := range as.Array.Elems {
		sh.scan(elem.Index)
		ordered = ordered && elem.Index == nil
		if elem.Value != nil {
			all = append(all, sh.fields([]*syntax.Word{elem.Value})...)
		}
	}
	if !ordered {
		return blur(all...)
	}
	return array(all)
}

// declare interprets export, local, declare and their like.
func (sh *shell) declare(clause *syntax.DeclClause) {
	argv := []string{clause.Variant.Value}
	values := map[string]string{}
	for _, as := range clause.Args {
		switch {
		case as.Name == nil:
			sh.exporting++
			argv = append(argv, sh.fields([]*syntax.Word{as.Value})...)
			sh.exporting--
		case as.Naked:
			sh.scan(as.Index)
			argv = append(argv, as.Name.Value)
		default:
			values[as.Name.Value] = sh.value(as)
			argv = append(argv, as.Name.Value+"="+strings.Join(elements(values[as.Name.Value]), " "))
		}
	}
	// The builtin forgets each variable, as it must when it cannot tell an
	// array from a string. Here the syntax tells.
	sh.state = sh.call(argv, nil).either()
	for _, as := range clause.Args {
		if as.Name != nil && !as.Naked {
			sh.set(as.Name.Value, values[as.Name.Value])
		}
	}
}

func runDeclare(p *process) {
	// These attributes make later assignments fail, change the value or
	// reach another variable.
	hasAttribute := slices.ContainsFunc([]string{"-i", "-l", "-n", "-r", "-u"}, p.has)
	if p.name == "readonly" || p.name == "nameref" || hasAttribute {
		next := p.state.withValuesUnknown()
		next.oddAssignments = true
		p.state = next
	}
	functions := p.has("-f")
	for _, word := range p.operands {
		switch name, value, assigns := strings.Cut(word, "="); {
		case functions:
			p.exportFunction(name)
		case assigns && known(name):
			p.checkSubscript(name)
			p.checkVariable(name, value)
			if strings.HasPrefix(value, "(") && hasSubstitution(value) {
				p.markIncomplete() // Bash parses it again, as an array
			}
			p.set(before(name, "+["), blur(value))
		case p.name != "export" || !known(name):
			p.forget(name, unknown)
		}
	}
}

// runRead stands for the builtins that set the variables which they are given
// to what they read, or unset them.
func runRead(p *process) {
	value := blur(p.stdin)
	for _, name := range slices.Concat(p.operands, p.values("-a")) {
		if p.name == "unset" && environment[name] != "" {
			continue // to remove it causes nothing
		}
		p.forget(name, value)
	}
}

func runSet(p *process) {
	if len(p.tail) > 0 || slices.Contains(p.args, "--") {
		p.state = p.state.withParams(p.tail)
	}
}

func runShift(p *process) {
	old := p.state.lookup(params)
	first, rest, ok := strings.Cut(old, nextElement)
	if !ok || len(p.args) > 0 || !known(first) || hasGlob(first) {
		rest = blur(old)
	}
	p.state = p.state.with(params, rest)
}
