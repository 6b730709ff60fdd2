package powershell

import (
	"regexp"
	"strings"
)

var (
	binary = regexp.MustCompile(`^(-[A-Za-z]+|\.\.|\?\?|[-+*/%?:])`)
	prefix = regexp.MustCompile(`^(?i)(-(not|bnot|join|split)\b|[-+!,])`)
)

// expression reads operands and the operators between them. Where commas part
// arguments, they make no arrays.
func (p *parser) expression(arrays bool) *Node {
	operand := p.unary
	if arrays {
		operand = func() *Node { return p.commaList(p.unary) }
	}
	n := node(Operation, "", operand())
	for {
		p.skip("")
		op := binary.FindString(p.rest)
		if op == "" || strings.HasPrefix(p.rest[len(op):], "=") || redirect.MatchString(p.rest) {
			break
		}
		p.take(len(op))
		n.add(node(Operator, strings.ToLower(op), operand()))
	}
	if len(n.Kids) == 1 {
		return n.Kids[0]
	}
	return n
}

func (p *parser) unary() *Node {
	p.enter()
	defer p.leave()

	p.skip("\n")
	if op := prefix.FindString(p.rest); op != "" {
		p.take(len(op))
		return node(Operation, "", node(List, ""), node(Operator, strings.ToLower(op), p.unary()))
	}
	if !p.at("[") {
		n := p.postfix(p.primary())
		p.accept("++", "--")
		return n
	}
	n := p.typeName()
	p.skip("")
	if p.at(`$(@"'[{` + digits) {
		n.add(p.unary())
		return n
	}
	return p.postfix(n)
}

// typeName reads a type or an attribute, with its brackets.
func (p *parser) typeName() *Node {
	n := 0
	for depth := 0; n < len(p.rest) && (n == 0 || depth > 0); n++ {
		switch p.rest[n] {
		case '[':
			depth++
		case ']':
			depth--
		}
	}
	name := strings.ToLower(p.take(n))
	if !strings.HasSuffix(name, "]") || strings.ContainsAny(name, "{;#") || strings.Contains(name, "$(") {
		p.fail() // an attribute may hold code
	}
	return node(Type, strings.TrimPrefix(strings.Trim(name, "[] "), "system."))
}

func (p *parser) primary() *Node {
	switch p.accept("(", "$(", "@(", "@{", "{", "$", `@"`, "@'", `"`, "'") {
	case "@(":
		return p.statements(Array, ")")
	case "(", "$(":
		return p.statements(List, ")")
	case "{":
		return p.statements(Block, "}")
	case "@{":
		return p.hash()
	case "$":
		return p.variable()
	case `@"`:
		body := &parser{rest: p.hereString(`"@`), depth: p.depth, err: p.err}
		n := body.expandable("")
		p.err = body.err
		return n
	case "@'":
		return node(Text, p.hereString("'@"))
	case `"`:
		return p.expandable(`"`)
	case "'":
		return p.verbatim()
	}
	if text := number.FindString(p.rest); text != "" {
		return node(Text, p.take(len(text)))
	}
	return p.fail()
}

func (p *parser) hash() *Node {
	n := node(Hash, "")
	p.until("}", "\n;", func() {
		key := node(Text, p.takeAll(nameChars))
		if key.Text == "" {
			key = p.unary()
		}
		p.skip("")
		p.expect("=")
		p.skip("\n")
		n.add(key, p.assigned())
	})
	return n
}

var member = regexp.MustCompile(`^(\??\.|::)(\n\s*)?[A-Za-z_$"'(]`)

// postfix reads the members, calls and subscripts after n.
func (p *parser) postfix(n *Node) *Node {
	for {
		if p.accept("[") != "" {
			n = node(Index, "", n, p.statements(List, "]"))
			continue
		}
		if !member.MatchString(p.rest) {
			return n
		}
		p.accept("?.", ".", "::")
		p.skip("\n")
		name := node(Text, p.takeAll(nameChars))
		if name.Text == "" {
			name = p.primary()
		}
		access := node(Method, "", n, name)
		switch {
		case p.accept("(") != "":
			p.until(")", "\n,", func() { access.add(p.expression(false)) })
		case p.at("{"):
			access.add(p.block())
		default:
			access.Kind = Member
		}
		n = access
	}
}
