package powershell

import (
	"strings"
	"unicode"
)

// argument reads a command's name or one of its arguments.
func (p *parser) argument() *Node {
	p.enter()
	defer p.leave()

	word := node(Concat, "")
	switch next := p.rest[min(1, len(p.rest)):min(2, len(p.rest))]; {
	case p.at("{"):
		return p.primary()
	case p.at(`("'`), p.at("@") && strings.ContainsAny(next, `({"'`):
		return p.postfix(p.primary())
	case p.at("@") && strings.ContainsAny(next, letters):
		name := p.span(wordEnds)[1:]
		if strings.Trim(name, nameChars) == "" { // and not a package such as @types/node
			return node(Splat, strings.ToLower(p.take(1 + len(name))[1:]))
		}
	case p.at("$"):
		word.add(p.postfix(p.primary()))
	}
	for p.rest != "" && !p.at(wordEnds) && !strings.HasPrefix(p.rest, "`\n") {
		if p.at(`"'$`) {
			word.add(p.primary())
		} else if p.accept("`") != "" {
			word.add(node(Text, p.take(1)))
		} else {
			word.add(node(Text, p.take(len(p.span(wordEnds+"\"'$`")))))
		}
	}
	switch len(word.Kids) {
	case 0:
		return p.fail()
	case 1:
		return word.Kids[0]
	}
	return word
}

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// variable reads what follows a dollar sign.
func (p *parser) variable() *Node {
	if p.accept("{") != "" {
		name := p.take(len(p.span("}")))
		p.expect("}")
		return node(Variable, strings.ToLower(strings.ReplaceAll(name, "`", "")))
	}
	name := p.take(len(p.rest) - len(strings.TrimLeftFunc(p.rest, isNameRune)))
	switch {
	case name == "" && p.at("?$^"):
		name = p.take(1)
	case name == "":
		return node(Text, "$")
	case len(p.rest) > 1 && p.at(":") && strings.Contains(nameChars, p.rest[1:2]):
		name += p.take(1) + p.takeAll(nameChars)
	}
	return node(Variable, strings.ToLower(name))
}

// verbatim reads the rest of a string in single quotes.
func (p *parser) verbatim() *Node {
	var text strings.Builder
	for {
		text.WriteString(p.take(len(p.span("'"))))
		if p.accept("''") == "" {
			p.expect("'")
			return node(Text, text.String())
		}
		text.WriteByte('\'')
	}
}

var escapes = strings.NewReplacer("n", "\n", "r", "\r", "t", "\t", "0", "\x00")

// expandable reads the rest of a string that quote ends, or all that is left.
func (p *parser) expandable(quote string) *Node {
	p.enter()
	defer p.leave()

	n := node(Concat, "")
	for {
		n.add(node(Text, p.take(len(p.span("$`"+quote)))))
		switch {
		case p.at("$"):
			n.add(p.primary())
		case p.accept("`") != "":
			n.add(node(Text, escapes.Replace(p.take(1))))
		case p.accept(`""`) != "":
			n.add(node(Text, `"`))
		case quote != "":
			p.expect(quote)
			return n
		default:
			return n
		}
	}
}

// hereString takes the lines before the one that starts with end.
func (p *parser) hereString(end string) string {
	p.takeAll(" \t")
	body, rest, closed := strings.Cut(p.rest, "\n"+end)
	if !closed || !p.at("\n") {
		p.fail()
	}
	p.rest = rest
	return strings.TrimPrefix(body, "\n")
}
