package action

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxUnroll is the longest list for which a for loop is followed word by word.
const maxUnroll = 64

// A shell interprets statements without running them. A copy is a subshell.
type shell struct {
	*analysis
	state  *state
	posix  bool // it may lack the extensions of Bash
	stdin  string
	stdout *strings.Builder // nil if nothing in the call reads it
	pipe   *pipe            // what feeds stdin, for [Split]
	trace  *trace           // of the process whose shell this is, if any

	// A break, continue or return does not end the walk. It adds its state to
	// jumped, which every loop and function around it joins to its own.
	jumped  *state
	catches bool // there is such a loop or function
}

// print writes text to the shell's standard output.
func (sh *shell) print(text string) {
	if sh.stdout == nil {
		sh.reveal(text)
	} else if sh.spend(len(text)) {
		sh.stdout.WriteString(text)
	}
}

// capture returns what f prints.
func (sh *shell) capture(f func()) string {
	var out strings.Builder
	stdout := sh.stdout
	sh.stdout = &out
	f()
	sh.stdout = stdout
	return out.String()
}

// runUncertain calls f, of whose output any part may be missing or repeated.
func (sh *shell) runUncertain(f func()) {
	if sh.stdout == nil {
		f()
		return
	}
	out := sh.capture(f)
	if out != "" {
		sh.print(blur(out))
	}
}

// script interprets shell text in this shell.
func (sh *shell) script(text string) outcome {
	if !strings.Contains(text, "\r") {
		return sh.list(sh.parse(text))
	}
	// To the parser a carriage return is white space. To most shells it is
	// part of a word, which moves the ends of comments and here-documents.
	var result outcome
	sh.runUncertain(func() {
		strict := *sh
		result = sh.list(sh.parse(text)).join(strict.script(strings.ReplaceAll(text, "\r", "␍")))
	})
	return result
}

// subshell interprets stmts in a copy of the shell.
func (sh *shell) subshell(stmts ...*syntax.Stmt) {
	sub := *sh
	sub.list(stmts)
}

// list interprets stmts in order. Like all methods that return an outcome, it
// leaves it to the caller to choose the next state from it.
func (sh *shell) list(stmts []*syntax.Stmt) outcome {
	result := always(sh.state)
	for _, stmt := range stmts {
		result = sh.from(result.either()).stmt(stmt)
	}
	return result
}

// from moves the shell to state s.
func (sh *shell) from(s *state) *shell {
	sh.state = s
	return sh
}

func (sh *shell) stmt(stmt *syntax.Stmt) outcome {
	start := sh.state
	if stmt == nil || !sh.enter(stepCost) {
		return always(start)
	}
	defer sh.leave()

	result := sh.redirected(stmt)
	switch {
	case stmt.Background:
		return always(start)
	case stmt.Negated:
		return outcome{ok: result.failed, failed: result.ok}
	}
	return result
}

// compound interprets any command but a simple one.
func (sh *shell) compound(cmd syntax.Command) outcome {
	switch cmd := cmd.(type) {
	case nil:
		sh.print(sh.stdin) // as in $(<file)
	case *syntax.Block:
		return sh.list(cmd.Stmts)
	case *syntax.Subshell:
		sh.subshell(cmd.Stmts...)
	case *syntax.TimeClause:
		sh.commands = append(sh.commands, &Command{Program: "time"})
		return sh.stmt(cmd.Stmt)
	case *syntax.CoprocClause:
		sh.text(cmd.Name)
		sh.subshell(cmd.Stmt)
	case *syntax.FuncDecl:
		sh.defineFunction(cmd)
	case *syntax.DeclClause:
		sh.declare(cmd)
	case *syntax.BinaryCmd:
		if isPipe(cmd.Op) {
			return sh.pipeline(cmd)
		}
		return sh.branching(cmd)
	case *syntax.IfClause, *syntax.CaseClause, *syntax.WhileClause, *syntax.ForClause:
		return sh.branching(cmd)
	default:
		sh.scan(cmd)
	}
	return always(sh.state)
}

// branching interprets a command whose parts may run never, once or often.
func (sh *shell) branching(cmd syntax.Command) (result outcome) {
	sh.runUncertain(func() {
		switch cmd := cmd.(type) {
		case *syntax.BinaryCmd:
			result = sh.andOr(cmd)
		case *syntax.IfClause:
			result = always(sh.ifClause(cmd))
		case *syntax.CaseClause:
			result = always(sh.caseClause(cmd))
		case *syntax.ForClause:
			defer sh.catchJumps()()
			result = always(sh.forClause(cmd))
		case *syntax.WhileClause:
			defer sh.catchJumps()()
			result = always(sh.whileClause(cmd))
		}
	})
	return result
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain returns the links of a pipeline or an and-or list from left to right.
// The parser nests them as deep as the chain is long.
func chain(last *syntax.BinaryCmd) []*syntax.BinaryCmd {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		link, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(link.Op) != isPipe(last.Op) || left.Negated || len(left.Redirs) > 0 {
			slices.Reverse(links)
			return links
		}
		links = append(links, link)
	}
}

func (sh *shell) andOr(cmd *syntax.BinaryCmd) outcome {
	links := chain(cmd)
	result := sh.stmt(links[0].X)
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			next := sh.from(result.ok).stmt(link.Y)
			result = outcome{ok: next.ok, failed: result.failed.join(next.failed)}
		} else {
			next := sh.from(result.failed).stmt(link.Y)
			result = outcome{ok: result.ok.join(next.ok), failed: next.failed}
		}
	}
	return result
}

func (sh *shell) pipeline(cmd *syntax.BinaryCmd) outcome {
	links := chain(cmd)
	stage, stmt := *sh, links[0].X
	for _, link := range links {
		var out string
		fed := sh.pipeFrom(func() { out = stage.capture(func() { stage.stmt(stmt) }) })
		if link.Op == syntax.PipeAll {
			out += unknown
		}
		stage, stmt = *sh, link.Y
		stage.stdin, stage.pipe = out, fed
	}
	// Bash runs the last stage in a subshell; zsh does not.
	return always(sh.state.join(stage.stmt(stmt).either()))
}

func (sh *shell) ifClause(clause *syntax.IfClause) *state {
	var end *state
	for ; clause != nil; clause = clause.Else {
		tested := sh.list(clause.Cond)
		end = sh.from(tested.ok).list(clause.Then).either().join(end)
		if len(clause.Cond) == 0 {
			return end // an else leaves no other way through
		}
		sh.state = tested.failed
	}
	return sh.state.join(end)
}

func (sh *shell) caseClause(clause *syntax.CaseClause) *state {
	sh.text(clause.Word)
	start, end := sh.state, sh.state
	for _, item := range clause.Items {
		sh.state = start
		for _, pattern := range item.Patterns {
			sh.text(pattern)
		}
		end = end.join(sh.list(item.Stmts).either())
		if item.Op != syntax.Break {
			start = end // it falls through
		}
	}
	return end
}

// catchJumps starts a loop and returns the function that ends it.
func (sh *shell) catchJumps() (end func()) {
	inner := sh.catches
	sh.catches = true
	return func() {
		sh.catches = inner
		if !inner {
			sh.jumped = nil
		}
	}
}

func (sh *shell) whileClause(clause *syntax.WhileClause) *state {
	return sh.loop(func() *state {
		tested := sh.list(clause.Cond).either()
		return tested.join(sh.from(tested).list(clause.Do).either())
	})
}

func (sh *shell) forClause(clause *syntax.ForClause) *state {
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		return sh.loop(func() *state {
			sh.scan(clause.Loop)
			return sh.list(clause.Do).either()
		})
	}
	items := sh.fields(iter.Items)
	if !iter.InPos.IsValid() {
		items = elements(sh.state.lookup(params))
	}
	if len(items) == 0 || len(items) > maxUnroll || clause.Select {
		items = []string{blur(items...)}
	}
	for _, item := range items {
		round := func() *state {
			sh.assign(iter.Name.Value, item)
			return sh.list(clause.Do).either()
		}
		if known(item) && !hasGlob(item) {
			sh.state = round().join(sh.jumped)
		} else {
			sh.state = sh.loop(round)
		}
	}
	return sh.state
}

// loop returns the state after any number of rounds. It ends because joining
// only ever loses knowledge, of which a state holds a bounded amount.
func (sh *shell) loop(round func() *state) *state {
	for {
		start := sh.state
		end := start.join(round()).join(sh.jumped)
		if end == start || !sh.spend(stepCost) {
			return end
		}
		sh.state = end
	}
}
