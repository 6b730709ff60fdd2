package action

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The parser and real shells disagree on where a few constructs end. Text that
// the one takes for data the other may then run, so these count as unreadable.

// maxTreeDepth bounds the recursion of syntax.Walk. A list such as a && b && c
// is as deep as it is long.
const maxTreeDepth = 4096

// mayBeAmbiguous spares most lines the walk: it is false only for one that is too
// short to nest deeply, and spells none of what differsInBash looks at. The parser
// drops a NUL or a continued line even from inside a keyword.
func (sh *shell) mayBeAmbiguous(script string) bool {
	return sh.posix || len(script) > maxTreeDepth/8 || strings.ContainsAny(script, "`\\\x00") ||
		strings.Contains(script, "<<") || strings.Contains(script, "let") || strings.Contains(script, "coproc")
}

// ambiguous reports whether a shell may read stmt, a part of script, otherwise
// than the parser has.
func (sh *shell) ambiguous(stmt *syntax.Stmt, script string) bool {
	found, depth := false, 0
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return true
		}
		depth++
		found = found || depth > maxTreeDepth || sh.differsInBash(node, script) || sh.posix && differsInPOSIX(node)
		return !found
	})
	return found
}

// differsInBash reports whether Bash reads node otherwise.
func (a *analysis) differsInBash(node syntax.Node, script string) bool {
	switch node := node.(type) {
	case *syntax.CmdSubst:
		// The next backquote ends the substitution, even inside quotes.
		return node.Backquotes && strings.Contains(strings.Trim(span(script, node.Left, node.Right), "`"), "`")
	case *syntax.Redirect:
		return (node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc) && a.endsElsewhere(node, script)
	case *syntax.LetClause:
		// To the shell these are not operators of arithmetic.
		return slices.ContainsFunc(node.Exprs, hasShellOperator)
	case *syntax.CoprocClause:
		// The first word of a pipeline is not the name of the coprocess.
		_, piped := node.Stmt.Cmd.(*syntax.BinaryCmd)
		return piped && node.Name != nil
	}
	return false
}

func span(script string, from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(script))
	return script[min(int(from.Offset()), end):end]
}

func hasShellOperator(expr syntax.ArithmExpr) bool {
	for exprs := []syntax.ArithmExpr{expr}; len(exprs) > 0; {
		last := len(exprs) - 1
		binary, ok := exprs[last].(*syntax.BinaryArithm)
		exprs = exprs[:last]
		if !ok {
			continue
		}
		if strings.ContainsAny(binary.Op.String(), "&|<>") {
			return true
		}
		exprs = append(exprs, binary.X, binary.Y)
	}
	return false
}

var dropQuotes = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// endsElsewhere reports whether a shell ends a here-document before the parser
// does. A shell looks for the delimiter line by line, before it parses the body.
func (a *analysis) endsElsewhere(r *syntax.Redirect, script string) bool {
	word := span(script, r.Word.Pos(), r.Word.End())
	if strings.Contains(word, "$") || strings.Contains(word, `\`) && strings.ContainsAny(word, `"'`) {
		return true // they remove such quotes differently
	}
	if r.Hdoc == nil {
		return false
	}
	body := span(script, r.Hdoc.Pos(), r.Hdoc.End())
	if !a.spend(len(body)) {
		return true
	}
	delimiter := dropQuotes.Replace(word)
	if delimiter == word {
		body = strings.ReplaceAll(body, "\\\n", "")
	}
	for line := range strings.Lines(body) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		// Inside $(...), Bash also accepts the closing bracket on that line.
		rest, ok := strings.CutPrefix(line, delimiter)
		if ok && (rest == "\n" || delimiter != "" && strings.Contains(rest, ")")) {
			return true
		}
	}
	return false
}

// differsInPOSIX reports whether a shell without Bash's extensions, such as
// dash, finds commands in node that Bash does not.
func differsInPOSIX(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ArithmCmd, *syntax.TestClause:
		return true
	case *syntax.ArithmExp:
		return node.Bracket
	case *syntax.SglQuoted:
		return node.Dollar && strings.Contains(node.Value, `'`)
	case *syntax.ParamExp:
		quotesBrace := func(part syntax.WordPart) bool {
			quoted, ok := part.(*syntax.SglQuoted)
			return ok && strings.Contains(quoted.Value, "}")
		}
		return node.Exp != nil && node.Exp.Word != nil && slices.ContainsFunc(node.Exp.Word.Parts, quotesBrace)
	case *syntax.Stmt:
		// In "a &>f b", the "&" ends a command.
		call, ok := node.Cmd.(*syntax.CallExpr)
		return ok && len(call.Args) > 0 && slices.ContainsFunc(node.Redirs, func(r *syntax.Redirect) bool {
			return (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) && call.Args[len(call.Args)-1].Pos().After(r.OpPos)
		})
	}
	return false
}
