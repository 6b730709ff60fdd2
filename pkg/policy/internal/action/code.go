package action

import (
	"cmp"
	"regexp"
	"strings"
)

// A codeReader finds what a short program in another language does. It follows strings through
// variables, lists and the functions that build paths, and takes every statement to run once.
// What it does not understand becomes a hole that keeps the marks of its parts.
type codeReader struct {
	*process
	*codeFacts
	lang *language
	next lexeme
	rest string
}

// codeFacts is what the readers of one program, and of the strings that it evaluates, share.
type codeFacts struct {
	names map[string]operand
	// obtained is a hole for all that the program fetches or decodes. Callbacks hide where that
	// goes, so it is taken to reach any unknown text that the program runs.
	obtained    string
	runsUnknown bool
}

// An operand is the value of an expression, with the dotted name by which the code reached it.
type operand struct {
	name string
	text string // a list is written as an array of the shell is
}

// maxCodeName bounds a dotted name. Only its end says what a function does.
const maxCodeName = 128

// readCode records what code does, if the process is an interpreter whose language we know.
func (p *process) readCode(code string) bool {
	lang := languages[strings.TrimRight(p.name, "0123456789.")]
	if lang == nil {
		return false
	}
	r := codeReader{process: p, lang: lang, codeFacts: &codeFacts{}}
	last := r.read(code)
	if lang == javaScript {
		p.trace.marks = blur(p.trace.marks, last) // it may be printed
	}
	if r.runsUnknown {
		p.markSource(blur(r.obtained, p.stdin, blur(p.tail...)))
	}
	return true
}

// runPipedCode stands for interpreters that are also other tools, and so run their input only
// when no operand says otherwise.
func runPipedCode(p *process) {
	isPiped := len(p.operands) == 0 || p.operands[0] == "-" || isStream(p.operands[0])
	if isPiped && !p.hasRole(asCode) && p.stdin != unknown {
		p.markOpaque(p.stdin)
	} else if len(p.operands) > 0 {
		if code, ok := p.stored(p.operands[0]); ok {
			p.readCode(code)
		}
	}
}

// runUvRun makes explicit the Python that runs a script from a pipe or a URL.
func runUvRun(p *process) {
	if len(p.tail) > 0 && (p.tail[0] == "-" || isURL(p.tail[0]) || strings.HasSuffix(p.tail[0], ".py")) {
		p.tail = append([]string{"python"}, p.tail...)
	}
}

// read interprets code and returns the value of its last expression.
func (r codeReader) read(code string) string {
	r.rest = code
	r.advance()
	values, _ := r.sequence("")
	if len(values) == 0 {
		return unknown
	}
	return values[len(values)-1]
}

func (r *codeReader) advance() lexeme {
	current, size := r.next, len(r.rest)
	r.next, r.rest = r.lang.scan(r.rest, current)
	if !r.spend(wordCost/4 + size - len(r.rest)) {
		r.next, r.rest = lexeme{}, ""
	}
	return current
}

func (r *codeReader) accept(sign string) bool {
	ok := r.next.is(sign)
	if ok {
		r.advance()
	}
	return ok
}

// sequence reads expressions up to closer. It returns those that have a label apart, as
// label=value: named arguments, members of objects, and assignments.
func (r *codeReader) sequence(closer string) (values, labelled []string) {
	previous := *r // at the start of the last value
	for r.next.kind != codeEnd && !r.accept(closer) {
		isMember := r.next.is(".") && r.lang.concat != "."
		if r.next.kind == codeSign && closers[r.next.text] == "" && !isMember {
			r.advance()
			continue
		}
		start, first := *r, r.next
		value := r.expression()
		label := strings.ToLower(first.text)
		switch {
		case first.kind == codeName && first.text == "for":
		case first.kind == codeName && r.acceptIn():
			value = r.expression()
			put(&r.names, first.text, value)
			if closer != "" && r.lang == python && len(values) > 0 { // the body of this loop came first
				again := previous
				values[len(values)-1] = blur(again.expression().text, value.text)
			}
		case first.kind == codeName && r.accept("="):
			value = r.expression()
			if closer != ")" || r.lang != python { // or else it names an argument
				put(&r.names, first.text, value)
			}
			labelled = append(labelled, label+"="+withoutLogin(label, value.text))
		case closer != "" && (r.accept(":") || r.accept("=>")):
			labelled = append(labelled, label+"="+withoutLogin(label, r.expression().text))
		case r.next.kind == codeName && r.next.text == "as":
			r.advance()
			put(&r.names, r.advance().text, value)
		default:
			values, previous = append(values, value.text), start
		}
	}
	return values, labelled
}

// acceptIn takes the word with which a loop gives its variable a value.
func (r *codeReader) acceptIn() bool {
	ok := r.next.kind == codeName && (r.next.text == "in" || r.next.text == "of")
	if ok {
		r.advance()
	}
	return ok
}

// expression reads operands and the operators that join strings or paths.
func (r *codeReader) expression() operand {
	if !r.enter(wordCost / 4) {
		r.next, r.rest = lexeme{}, ""
		return operand{text: unknown}
	}
	defer r.leave()

	value := r.operand()
	for r.spend(len(value.text)) {
		switch {
		case r.accept(r.lang.concat):
			value = operand{text: value.text + r.operand().text}
		case r.lang == python && r.accept("/"):
			value = operand{text: joinPath(value.text, r.operand().text)}
		case r.lang == python && r.accept("%"):
			value = operand{text: r.fill(value.text, "%s", elements(r.operand().text))}
		default:
			return value
		}
	}
	return operand{text: unknown}
}

// prefixWords stand before an expression and leave its value alone.
var prefixWords = setOf("await new return")

// operand reads a value with the members, calls and subscripts after it.
func (r *codeReader) operand() operand {
	for r.next.kind == codeName && prefixWords[r.next.text] {
		r.advance()
	}
	value := r.primary()
	for r.spend(len(value.text)) {
		switch {
		case r.lang.concat != "." && r.accept("."), r.accept("?."), r.accept("->"), r.accept("::"):
			if r.next.kind == codeName {
				value = r.member(value, r.advance().text)
			}
		case r.next.kind == codeTemplate && (value.name == "$" || value.name == "Bun.$"):
			value = operand{text: r.runLine(r.template(r.advance().text))}
		case value.name != "" && r.accept("("):
			values, labelled := r.sequence(")")
			value = r.invoke(value, values, labelled)
		case r.next.is("["), r.next.is("{") && value.name == "$ENV":
			value = r.subscript(value)
		case r.takesBareArguments(value):
			values := []string{r.expression().text}
			for r.accept(",") {
				values = append(values, r.expression().text)
			}
			return r.invoke(value, values, nil)
		default:
			return r.mention(value)
		}
	}
	return operand{text: unknown}
}

// takesBareArguments reports whether the arguments of a known function follow without parentheses.
func (r *codeReader) takesBareArguments(callee operand) bool {
	isArgument := r.next.kind != codeSign && r.next.kind != codeEnd
	return r.lang.commands && isArgument && r.function(callee.name) != nil
}

func (r *codeReader) primary() operand {
	if r.next.kind == codeEnd || r.next.kind == codeSign && closers[r.next.text] == "" {
		return operand{text: unknown}
	}
	switch first := r.advance(); first.kind {
	case codeName:
		if value, ok := r.names[first.text]; ok {
			return operand{cmp.Or(value.name, first.text), value.text}
		}
		return r.named(first.text, unknown)
	case codeString:
		return operand{text: first.text}
	case codeTemplate:
		return operand{text: r.template(first.text)}
	case codeCommand:
		return operand{text: r.runLine(r.template(first.text))}
	case codeHole:
		r.markSource(first.text)
		return operand{text: first.text}
	default:
		values, labelled := r.sequence(closers[first.text])
		if len(labelled) > 0 || len(values) == 0 {
			return operand{text: blur(append(values, labelled...)...) + strings.Join(labelled, " ")}
		}
		return operand{text: array(values)}
	}
}

// blockParameter finds the variable of a block that is called for each element of a list.
var blockParameter = regexp.MustCompile(`^(?:do)?[\s({|]+(\w+)\s*(?:\||\)?\s*=>)`)

// member returns what name selects of an object.
func (r *codeReader) member(object operand, name string) operand {
	if environmentNames[object.name] && r.lang == javaScript && !r.next.is("(") {
		return operand{text: r.variable(name)}
	}
	if name == "each" || name == "forEach" || name == "map" {
		ahead := r.next.text + r.rest[:min(len(r.rest), maxCodeName)]
		if match := blockParameter.FindStringSubmatch(ahead); match != nil {
			put(&r.names, match[1], operand{text: object.text})
		}
	}
	dotted := object.name + "." + name
	return r.named(dotted[max(0, len(dotted)-maxCodeName):], object.text)
}

func (r *codeReader) subscript(object operand) operand {
	opener := r.advance().text
	key := r.next
	values, _ := r.sequence(closers[opener])
	switch {
	case key.is("::") && known(object.text): // a string that is turned round
		return operand{text: unknown + decodedMark}
	case !environmentNames[object.name] || len(values) != 1:
		return operand{text: blur(object.text)}
	case known(values[0]):
		return operand{text: r.variable(values[0])}
	case opener == "{" && key.kind == codeName && key.text[0] != '$':
		return operand{text: r.variable(key.text)}
	}
	return operand{text: unknown + tokenMark}
}

// template returns the value of a string that holds variables or expressions.
func (r *codeReader) template(text string) string {
	var b strings.Builder
	for text != "" {
		code, n := "", 1
		switch {
		case r.lang.fills != "" && strings.HasPrefix(text, r.lang.fills):
			code = before(text[len(r.lang.fills):], "}")
			n = min(len(text), len(r.lang.fills)+len(code)+1)
		case r.lang.sigils && strings.HasPrefix(text, "$ENV{"):
			n = min(len(text), len(before(text, "}"))+1)
			code = text[:n]
		case r.lang.sigils && text[0] == '$' && nameLength(text) > 1:
			n = nameLength(text)
			code = text[:n]
		}
		if code == "" {
			b.WriteString(text[:n])
		} else {
			b.WriteString(r.inline(code))
		}
		text = text[n:]
	}
	return b.String()
}

// inline returns the value of an expression inside a string. Holes in it are only text.
func (r *codeReader) inline(code string) string {
	if !literal(code) {
		return blur(code)
	}
	return r.read(code)
}

// fill puts values in the places of a format.
func (r *codeReader) fill(format, place string, values []string) string {
	for _, value := range values {
		if !r.spend(len(format)) || !strings.Contains(format, place) {
			return blur(format, blur(values...))
		}
		format = strings.Replace(format, place, value, 1)
	}
	return format
}

// joinPath joins parts, of which an absolute one starts the path anew.
func joinPath(parts ...string) string {
	start := 0
	for i, part := range parts {
		if root, _ := splitRoot(part); root != "" && (i == 0 || parts[i-1] != home) {
			start = i
		}
	}
	return strings.Join(parts[start:], "/")
}
