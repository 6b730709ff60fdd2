// Package powershell parses PowerShell far enough to tell what a script would
// run. It keeps no operator precedence and checks no types, and it accepts
// some text that PowerShell rejects.
package powershell

import (
	"errors"
	"strings"
)

// A Node is a statement, an expression or an argument.
type Node struct {
	Kind Kind
	Text string // in lower case, except in Text and Parameter nodes
	Kids []*Node
}

// A Kind says what a node's Text and Kids hold.
type Kind int

// The kinds of node.
const (
	Text       Kind = iota // a literal
	Concat                 // the parts of a string or a word
	Variable               // its name, with any scope or drive
	Splat                  // the name of a variable that holds arguments
	Type                   // its name; with one kid, a cast
	List                   // statements
	Array                  // its elements
	Block                  // the statements of a script block
	Hash                   // keys and values in turn
	Operation              // operands, each but the first inside an Operator
	Operator               // its spelling, and the operand after it
	Member                 // an object and the name of a property
	Method                 // an object, the name of a method, and its arguments
	Index                  // an object and a subscript
	Assign                 // the operator; a target and a value
	Chain                  // pipelines, each inside an Operator such as &&
	Pipeline               // its stages
	Command                // a name, and then arguments and redirections
	Parameter              // a word such as -Force; with one kid, -Name:value
	Redirect               // the operator; the file, unless it joins two streams
	Control                // a keyword; conditions and blocks that may run never or often
	ForEach                // the variable; a collection and a block
	Function               // its name; a block
	Parameters             // variables, each with its default as a kid if it has one
)

// The errors of Parse.
var (
	ErrSyntax  = errors.New("the script is not PowerShell that can be read")
	ErrTooDeep = errors.New("the script is nested too deeply")
)

// Past these bounds the parse ends.
const (
	maxDepth  = 200
	maxErrors = 20
)

// PowerShell takes typographic quotes, dashes and spaces for the plain ones.
var plain = strings.NewReplacer(
	"\r\n", "\n", "\r", "\n", "\uFEFF", "", "\u00A0", " ", "\u0085", " ", "\v", " ", "\f", " ",
	"‘", "'", "’", "'", "‚", "'", "‛", "'",
	"“", `"`, "”", `"`, "„", `"`, "–", "-", "—", "-", "―", "-",
)

// Parse returns a List of the statements in script, in time that is linear in
// its length. With an error it returns those that it could read.
func Parse(script string) (*Node, error) {
	p := &parser{rest: plain.Replace(script)}
	return p.statements(List, ""), p.err
}

type parser struct {
	rest     string
	depth    int
	err      error
	failures int
}

func node(kind Kind, text string, kids ...*Node) *Node { return &Node{kind, text, kids} }

func (n *Node) add(kids ...*Node) { n.Kids = append(n.Kids, kids...) }

// fail notes a syntax error, and returns a node to go on with.
func (p *parser) fail() *Node {
	if p.err == nil {
		p.err = ErrSyntax
	}
	p.failures++
	if p.failures > maxErrors {
		p.rest = ""
	}
	return node(List, "")
}

// enter goes one level deeper, or ends the parse. The caller must call leave.
func (p *parser) enter() {
	p.depth++
	if p.depth > maxDepth {
		p.rest, p.err = "", ErrTooDeep
	}
}

func (p *parser) leave() { p.depth-- }

// at reports whether the next byte is one of chars.
func (p *parser) at(chars string) bool {
	return p.rest != "" && strings.IndexByte(chars, p.rest[0]) >= 0
}

func (p *parser) take(n int) string {
	n = min(n, len(p.rest))
	text := p.rest[:n]
	p.rest = p.rest[n:]
	return text
}

// accept takes the first of tokens that comes next, and returns it or "".
func (p *parser) accept(tokens ...string) string {
	for _, token := range tokens {
		if strings.HasPrefix(p.rest, token) {
			return p.take(len(token))
		}
	}
	return ""
}

func (p *parser) expect(token string) {
	if p.accept(token) == "" {
		p.fail()
	}
}

// span returns the text before the next of chars, without taking it.
func (p *parser) span(chars string) string {
	if i := strings.IndexAny(p.rest, chars); i >= 0 {
		return p.rest[:i]
	}
	return p.rest
}

const (
	digits    = "0123456789"
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameChars = letters + digits + "_"
	wordEnds  = " \t\n;|&(){},<>"
)

// takeAll takes as many of chars as come next.
func (p *parser) takeAll(chars string) string {
	n := 0
	for n < len(p.rest) && strings.IndexByte(chars, p.rest[n]) >= 0 {
		n++
	}
	return p.take(n)
}

// skip passes over spaces, comments and continued lines, and over any of also.
func (p *parser) skip(also string) {
	for {
		switch {
		case p.at(" \t"), p.at(also):
			p.take(1)
		case p.accept("`\n", "` ") != "":
		case p.accept("<#") != "":
			var closed bool
			_, p.rest, closed = strings.Cut(p.rest, "#>")
			if !closed {
				p.fail()
			}
		case p.at("#"):
			p.take(len(p.span("\n")))
		default:
			return
		}
	}
}

// until calls item for each thing before end, which it takes. An empty end is
// the end of the script.
func (p *parser) until(end, separators string, item func()) {
	for p.skip(separators); p.rest != "" && !p.at(end); p.skip(separators) {
		left := len(p.rest)
		item()
		if len(p.rest) == left {
			p.fail()
			p.take(1)
		}
	}
	if end != "" {
		p.expect(end)
	}
}
