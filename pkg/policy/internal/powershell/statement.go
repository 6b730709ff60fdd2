package powershell

import (
	"regexp"
	"strings"
)

func (p *parser) statements(kind Kind, end string) *Node {
	list := node(kind, "")
	p.until(end, "\n;", func() { list.add(p.statement()) })
	return list
}

func (p *parser) statement() *Node {
	p.enter()
	defer p.leave()

	if p.accept(":") != "" { // the label of a loop
		p.takeAll(nameChars)
		p.skip("")
	}
	word := p.keyword()
	switch keyword := strings.ToLower(word); keyword {
	case "if", "elseif", "else", "while", "until", "for", "do", "switch", "try", "catch", "finally", "trap",
		"begin", "process", "end":
		p.take(len(word))
		return p.control(keyword)
	case "foreach":
		if strings.HasPrefix(strings.TrimLeft(p.rest[len(word):], " \t\n"), "(") {
			p.take(len(word))
			return p.forEach()
		}
	case "function", "filter":
		p.take(len(word))
		return p.function()
	case "class", "enum":
		p.take(len(p.span("{")))
		return p.class()
	case "param":
		p.take(len(word))
		return p.parameters()
	case "return", "throw", "exit", "break", "continue":
		p.take(len(word))
		p.skip("")
		if p.atEnd() {
			return node(List, "")
		}
	}
	chain := node(Chain, "", node(Operator, "&&", p.pipeline()))
	for op := p.accept("&&", "||", "&"); op != ""; op = p.accept("&&", "||", "&") {
		p.skip("\n")
		if !p.atEnd() {
			chain.add(node(Operator, op, p.pipeline()))
		}
	}
	if len(chain.Kids) == 1 {
		return chain.Kids[0].Kids[0]
	}
	return chain
}

// keyword returns the next word without taking it, or enough of it to tell that it is no keyword.
func (p *parser) keyword() string {
	ahead := parser{rest: p.rest[:min(len(p.rest), 16)]}
	return ahead.span(wordEnds)
}

func (p *parser) atEnd() bool { return p.rest == "" || p.at("\n;)}") }

// control reads one clause, such as "if (a) {b}". An "else" or a "catch" after
// it is a statement of its own.
func (p *parser) control(keyword string) *Node {
	n := node(Control, keyword)
	for {
		p.skip("\n,")
		switch {
		case p.accept("(") != "":
			n.add(p.statements(List, ")"))
			p.skip("")
			if p.atEnd() && (keyword == "until" || keyword == "while" && !p.blockFollows()) {
				return n // it ends a "do"
			}
		case keyword == "switch" && p.accept("{") != "":
			p.until("}", "\n;", func() { n.add(p.argument()) })
			return n
		case p.accept("{") != "":
			n.add(p.statements(Block, "}"))
			return n
		case p.at("["):
			p.typeName()
		case keyword == "switch" && p.at("-"):
			p.take(len(p.span(wordEnds)))
		default:
			p.fail()
			return n
		}
	}
}

func (p *parser) blockFollows() bool {
	ahead := *p
	ahead.skip("\n")
	return ahead.at("{")
}

func (p *parser) block() *Node {
	p.skip("\n")
	if p.accept("{") == "" {
		return p.fail()
	}
	return p.statements(Block, "}")
}

func (p *parser) forEach() *Node {
	p.skip("\n")
	p.expect("(")
	p.skip("\n")
	p.expect("$")
	name := p.variable().Text
	p.skip("\n")
	if !strings.EqualFold(p.takeAll(letters), "in") {
		p.fail()
	}
	return node(ForEach, name, p.statements(List, ")"), p.block())
}

func (p *parser) function() *Node {
	p.skip("")
	name := strings.ToLower(p.take(len(p.span(wordEnds))))
	p.skip("\n")
	body := node(Block, "")
	if p.at("(") {
		body.add(p.parameters())
	}
	body.add(p.block().Kids...)
	return node(Function, name[strings.LastIndexByte(name, ':')+1:], body)
}

// class reads the members of a class or an enum. Each method is a script block.
func (p *parser) class() *Node {
	n := node(List, "")
	p.expect("{")
	p.until("}", "\n;", func() {
		switch {
		case p.at("["):
			p.typeName()
		case p.at("("):
			n.add(node(Function, "", node(Block, "", p.parameters(), node(List, "", p.block().Kids...))))
		case p.accept("=") != "":
			n.add(p.expression(true))
		default:
			p.takeAll(nameChars + "$")
		}
	})
	return n
}

func (p *parser) parameters() *Node {
	n := node(Parameters, "")
	p.skip("\n")
	p.expect("(")
	p.until(")", "\n,", func() {
		switch {
		case p.at("["):
			p.typeName()
		case p.accept("$") != "":
			n.add(p.variable())
		case len(n.Kids) > 0 && p.accept("=") != "":
			n.Kids[len(n.Kids)-1].add(p.expression(false))
		}
	})
	return n
}

func (p *parser) pipeline() *Node {
	n := node(Pipeline, "")
	for {
		n.add(p.stage())
		p.skip("")
		if pipeOnNextLine.MatchString(p.rest) {
			p.skip("\n")
		}
		if strings.HasPrefix(p.rest, "||") || p.accept("|") == "" {
			break
		}
		p.skip("\n")
	}
	if len(n.Kids) == 1 {
		return n.Kids[0]
	}
	return n
}

var (
	number         = regexp.MustCompile(`^(?i)(0x[0-9a-f]+|\d*\.?\d+(e\d+)?)[ld]?([kmgtp]b)?\b`)
	call           = regexp.MustCompile(`^(&|\.[ \t$("'{])`)
	pipeOnNextLine = regexp.MustCompile(`^\n[ \t]*\|`)
	redirect       = regexp.MustCompile(`^[1-6*]?>(>|&[12])?`)
)

func (p *parser) stage() *Node {
	if call.MatchString(p.rest) {
		p.take(1)
		p.skip("")
		return p.command()
	}
	if !p.at(`$(@"'[{!,+-`) && !number.MatchString(p.rest) {
		return p.command()
	}
	n := p.expression(true)
	if op := p.accept("=", "+=", "-=", "*=", "/=", "%=", "??="); op != "" {
		p.skip("\n")
		return node(Assign, op, n, p.assigned())
	}
	if redirect.MatchString(p.rest) {
		return p.arguments(node(Command, "", node(Text, "write-output"), n))
	}
	if !p.atEnd() && !p.at("|&]") && n.Kind != Type { // an attribute may come before "param"
		p.fail()
	}
	return n
}

var nextClause = regexp.MustCompile(`^(?i)\s*(else|elseif|catch|finally)\b`)

// assigned reads the value of an assignment, with all the clauses of an "if" or a "try".
func (p *parser) assigned() *Node {
	n := p.statement()
	if n.Kind != Control {
		return n
	}
	n = node(List, "", n)
	for nextClause.MatchString(p.rest) {
		p.skip("\n")
		left := len(p.rest)
		n.add(p.statement())
		if len(p.rest) == left {
			break
		}
	}
	return n
}

func (p *parser) command() *Node {
	if p.atEnd() || p.at("|&,<>") {
		return p.fail()
	}
	return p.arguments(node(Command, "", p.argument()))
}

func (p *parser) arguments(n *Node) *Node {
	for p.skip(""); !p.atEnd() && !p.at("|&"); p.skip("") {
		op := redirect.FindString(p.rest)
		switch {
		case strings.Contains(op, "&"):
			n.add(node(Redirect, p.take(len(op))))
		case op != "":
			p.take(len(op))
			p.skip("")
			n.add(node(Redirect, op, p.argument()))
		case p.at("<,"):
			p.fail()
			p.take(1)
		case p.accept("--% ") != "":
			n.add(node(Parameter, "--%", node(Text, p.take(len(p.span("|\n"))))))
		default:
			n.add(p.parameter())
		}
	}
	return n
}

var parameter = regexp.MustCompile("^-[A-Za-z][\\w`]*(:|$|[\\s;|&(){}>])")

// parameter reads a parameter's name, or else an argument.
func (p *parser) parameter() *Node {
	match := parameter.FindStringSubmatch(p.rest)
	if match == nil {
		return p.commaList(p.argument)
	}
	n := node(Parameter, strings.ReplaceAll(p.take(len(match[0])-len(match[1])), "`", ""))
	if p.accept(":") != "" {
		p.skip("")
		n.add(p.commaList(p.argument))
	}
	return n
}

// commaList reads one item, or an array of several.
func (p *parser) commaList(item func() *Node) *Node {
	n := node(Array, "", item())
	for p.skip(""); p.accept(",") != ""; p.skip("") {
		p.skip("\n")
		n.add(item())
	}
	if len(n.Kids) == 1 {
		return n.Kids[0]
	}
	return n
}
