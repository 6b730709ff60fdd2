package action

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A routine is code that a script defines for later: a function, an alias or
// a trap. Definitions are never forgotten, since the one that replaces
// another may be in a branch that is not taken.
type routine struct {
	body    []*syntax.Stmt
	alias   bool
	defined *state
	called  bool
	active  bool
}

func (sh *shell) define(name string, r *routine) {
	r.defined = sh.state
	sh.pending = append(sh.pending, r)
	if name != "" {
		put(&sh.routines, name, append(sh.routines[name], r))
	}
}

func (sh *shell) defineFunction(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		sh.subshell(decl.Body)
		return
	}
	// A loop meets the same definition again.
	name := decl.Name.Value
	same := func(r *routine) bool { return !r.alias && r.body[0] == decl.Body }
	if sh.spend(len(sh.routines[name])) && !slices.ContainsFunc(sh.routines[name], same) {
		sh.define(name, &routine{body: []*syntax.Stmt{decl.Body}})
	}
}

func runAlias(p *process) {
	for _, word := range p.operands {
		p.markIfUnknown(word)
		if name, text, ok := strings.Cut(word, "="); ok {
			p.define(name, &routine{body: p.parse(text + ` "$@"`), alias: true})
		}
	}
}

// runTrap interprets the handler now and again at the end, as it may run at
// any time in between.
func runTrap(p *process) {
	if len(p.operands) < 2 || p.operands[0] == "-" {
		return
	}
	p.markIfUnknown(p.operands[0])
	handler := &routine{body: p.parse(p.operands[0])}
	p.define("", handler)
	sub := p.shell
	p.state = p.state.join(sub.list(handler.body).either())
}

// call interprets a simple command. A function or alias of that name may or
// may not be in force, so both it and the program are taken to run.
func (sh *shell) call(argv, env []string) outcome {
	if len(argv) == 0 {
		return always(sh.state)
	}
	routines := sh.routines[argv[0]]
	if len(routines) == 0 {
		return sh.exec(argv, env)
	}
	var result outcome
	sh.runUncertain(func() {
		result = sh.exec(argv, env)
		for _, r := range routines {
			if !sh.spend(cost(argv) + stepCost*len(env)) {
				break
			}
			result = result.join(always(sh.invoke(r, argv[1:], env)))
		}
	})
	return result
}

// invoke returns the state after a routine has run with args.
func (sh *shell) invoke(r *routine, args, env []string) *state {
	if r.active {
		if !r.alias { // an alias is not expanded inside itself
			sh.markIncomplete()
		}
		return sh.state
	}
	r.called, r.active = true, true
	defer func() { r.active = false }()

	sub := *sh
	sub.jumped, sub.catches = nil, true
	sub.state = sh.state.withEnv(env).withParams(args)
	end := *sub.list(r.body).either().join(sub.jumped)
	// Any variable that it set may have been local.
	end.vars = joinVars(sh.state.vars, end.vars)
	return &end
}

// exportFunction notes that other programs may call a function, with any arguments.
func (sh *shell) exportFunction(name string) {
	for _, r := range sh.routines[name] {
		if !sh.spend(stepCost) {
			break
		}
		sh.invoke(r, []string{unknown}, nil)
	}
}

// runUncalled interprets the routines that nothing has called, since a signal or
// the next line given to the same shell may call them.
func (sh *shell) runUncalled() {
	for len(sh.pending) > 0 {
		r := sh.pending[0]
		sh.pending = sh.pending[1:]
		if !r.called && sh.spend(stepCost) {
			sub := *sh
			sub.from(r.defined.join(sh.state)).invoke(r, []string{unknown}, nil)
		}
	}
}
