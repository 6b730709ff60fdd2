package action

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// fields expands words as a shell does the arguments of a command. It
// interprets the substitutions in them on the way. Globs stay as they are.
func (sh *shell) fields(words []*syntax.Word) []string {
	w := wordBuilder{shell: sh, split: true, done: make([]string, 0, len(words))}
	for _, word := range words {
		if text := plainText(word); text != "" {
			if sh.spend(len(text) + wordCost) {
				w.done = append(w.done, text)
			}
			continue
		}
		for _, parts := range sh.braces(word) {
			w.unquoted(parts)
			w.endField()
		}
	}
	return w.done
}

// plainText returns a word in which there is nothing to expand, or else "".
func plainText(word *syntax.Word) string {
	if len(word.Parts) == 1 {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && !strings.ContainsAny(lit.Value, `~{\`) {
			return lit.Value
		}
	}
	return ""
}

// text expands a word where a shell does not split it, as in an assignment.
func (sh *shell) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	w := wordBuilder{shell: sh}
	w.unquoted(word.Parts)
	return w.current.String()
}

// A wordBuilder gathers the fields that word parts expand to.
type wordBuilder struct {
	*shell
	split   bool
	done    []string
	current strings.Builder
	open    bool // current is a field even if it is empty
}

func (w *wordBuilder) add(text string) {
	if w.spend(len(text)) {
		w.current.WriteString(text)
		w.open = true
	}
}

func (w *wordBuilder) endField() {
	if w.open && w.spend(wordCost) {
		w.done = append(w.done, w.current.String())
	}
	w.current.Reset()
	w.open = false
}

// tildes are the starts of a word that stand for a variable.
var tildes = map[string]string{"~": "HOME", "~+": "PWD", "~0": "PWD", "~-": "OLDPWD"}

func (w *wordBuilder) unquoted(parts []syntax.WordPart) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if prefix := before(text, "/"); i == 0 && tildes[prefix] != "" {
				w.add(w.lookup(tildes[prefix]))
				text = text[len(prefix):]
			}
			if text != "" {
				w.add(unquote(text, ""))
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				w.add(before(unescape(part.Value), "\x00"))
			} else {
				w.add(part.Value)
			}
		case *syntax.DblQuoted:
			w.quoted(part.Parts, "$`\\\"")
		case *syntax.ExtGlob:
			// The parser does not look inside the pattern.
			if hasSubstitution(part.Pattern.Value) {
				w.markIncomplete()
			}
			w.add("*")
		default:
			w.addSplit(w.expansion(part))
		}
	}
}

// quoted adds parts in which a backslash escapes only the characters in special.
func (w *wordBuilder) quoted(parts []syntax.WordPart, special string) {
	if len(parts) == 0 {
		w.add("")
	}
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			w.add(unquote(lit.Value, special))
			continue
		}
		for i, element := range elements(w.expansion(part)) {
			if i > 0 && w.split {
				w.endField()
			} else if i > 0 {
				w.add(" ")
			}
			w.add(element)
		}
	}
}

// maxIFS bounds the work of splitting, which tests each character against IFS.
const maxIFS = 64

// addSplit adds the result of an unquoted expansion.
func (w *wordBuilder) addSplit(text string) {
	ifs := w.state.lookup("IFS")
	switch {
	case text == noElements:
		return
	case !w.split:
		w.add(strings.ReplaceAll(text, nextElement, " "))
		return
	case len(ifs) > maxIFS || !known(ifs):
		w.add(blur(text))
		return
	}
	for _, r := range text {
		if string(r) != nextElement && !strings.ContainsRune(ifs, r) {
			w.current.WriteRune(r)
			w.open = true
			continue
		}
		w.endField()
	}
}

// expansion returns the value of a part that starts with "$", "`" or "<(".
func (sh *shell) expansion(part syntax.WordPart) string {
	if !sh.enter(wordCost) {
		return unknown
	}
	defer sh.leave()

	value := unknown
	switch part := part.(type) {
	case *syntax.ParamExp:
		value = sh.parameter(part)
	case *syntax.CmdSubst:
		value = strings.TrimRight(strings.ReplaceAll(sh.output(part.Stmts), "\x00", ""), "\n")
		if part.TempFile || part.ReplyVar {
			sh.markIncomplete() // ${ list; } runs in this very shell and may change it
		}
	case *syntax.ProcSubst:
		value = "/dev/fd/" + strconv.Itoa(63+len(sh.files))
		put(&sh.files, value, unknown) // taken, whatever the statements substitute
		put(&sh.files, value, sh.output(part.Stmts))
	default:
		sh.scan(part)
	}
	if !sh.spend(len(value)) {
		return unknown
	}
	return value
}

// output returns what stmts print in a subshell.
func (sh *shell) output(stmts []*syntax.Stmt) string {
	sub := *sh
	sub.stdin = blur(sh.stdin)
	return sub.capture(func() { sub.list(stmts) })
}

// parameter returns the value of $name or ${name...}.
func (sh *shell) parameter(p *syntax.ParamExp) string {
	if p.Param == nil {
		sh.markIncomplete()
		return unknown
	}
	name, index := p.Param.Value, "0"
	if word, ok := p.Index.(*syntax.Word); ok {
		index = word.Lit()
	} else if p.Index != nil {
		index = ""
	}
	holder := name
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		holder, index = params, strconv.Itoa(n-1)
	} else if name == "@" || name == "*" {
		holder, index = params, name
	}
	stored := sh.lookup(holder)
	sh.spend(len(stored))
	value, ok := sh.element(stored, index)
	if !ok {
		value = hole("$"+name) + marksIn(allMarks, stored)
	}
	sh.scanOperands(p)

	plain := !p.Excl && !p.Length && p.Slice == nil && p.Repl == nil
	switch {
	case plain && p.Exp == nil && (ok || !fetched(stored)):
		return value
	case plain && p.Exp != nil && keepsValue(p.Exp.Op) && value != "" && known(value):
		return value
	case p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull):
		sh.assign(name, blur(stored))
	case p.Exp != nil && p.Exp.Op == syntax.OtherParamOps && p.Exp.Word.Lit() == "P":
		sh.markIncomplete() // a prompt string may hold substitutions
	}
	if fetched(stored) {
		return blur(stored)
	}
	if p.Excl && p.Names == 0 && p.Index == nil && !known(stored) {
		stored += tokenMark // it may name any variable
	}
	if p.Length || p.Exp != nil && isAlternate(p.Exp.Op) {
		return hole("${" + name + "...}") // it shows nothing of the value
	}
	return hole("${"+name+"...}") + marksIn(allMarks, stored)
}

func isAlternate(op syntax.ParExpOperator) bool {
	return op == syntax.AlternateUnset || op == syntax.AlternateUnsetOrNull
}

// keepsValue reports whether op leaves a variable that is not empty as it is.
func keepsValue(op syntax.ParExpOperator) bool {
	switch op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull,
		syntax.AssignUnset, syntax.AssignUnsetOrNull:
		return true
	}
	return false
}

// element returns what index selects of a variable's value.
func (sh *shell) element(value, index string) (string, bool) {
	switch index {
	case "@":
		return value, true
	case "*":
		return strings.Join(elements(value), " "), !sh.state.assigned("IFS")
	}
	all := elements(value)
	n, err := strconv.Atoi(index)
	if err != nil || n < 0 || n >= len(all) || value == hole("$"+params) {
		return "", false
	}
	// A hole or a glob may be any number of elements, and moves those after it.
	return all[n], allKnown(all[:n]) && !slices.ContainsFunc(all[:n], hasGlob)
}

// scanOperands scans the words inside ${...}.
func (sh *shell) scanOperands(p *syntax.ParamExp) {
	sh.scan(p.Index)
	if p.Slice != nil {
		sh.scan(p.Slice.Offset)
		sh.scan(p.Slice.Length)
	}
	var words []*syntax.Word
	if p.Repl != nil {
		words = append(words, p.Repl.Orig, p.Repl.With)
	}
	if p.Exp != nil {
		words = append(words, p.Exp.Word)
	}
	for _, word := range words {
		// Bash and the parser disagree on quotes and on "<(" here.
		if hasSubstitution(sh.text(word)) {
			sh.markIncomplete()
		}
	}
}

// scan interprets the substitutions and assignments in arithmetic or a test.
func (sh *shell) scan(root syntax.Node) {
	if root == nil {
		return
	}
	_, isTest := root.(*syntax.TestClause)
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil:
			sh.leave()
			return true
		case *syntax.Word:
			text := sh.text(node)
			sh.checkSubscript(text)
			if !isTest && hasSubstitution(text) {
				sh.markIncomplete() // quotes do not protect it in arithmetic
			}
			// Arithmetic may assign to any variable that it names.
			if name := before(text, "=+-"); !isTest && (sh.state.assigned(name) || shellVars[name]) {
				sh.state = sh.state.with(name, unknown)
			}
			return false
		}
		return sh.enter(wordCost)
	})
}

// checkSubscript gives up on text such as a[$(cmd)], which runs cmd if Bash
// ever takes it for a number or for the name of a variable.
func (a *analysis) checkSubscript(text string) {
	name, subscript, _ := strings.Cut(text, "[")
	if name != "" && !strings.Contains(name, "\n") && hasSubstitution(before(subscript, "]\n")) {
		a.markIncomplete()
	}
}
