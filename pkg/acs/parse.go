package acs

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/text/bom"
)

// MaxDepth is how deeply [Parse] lets objects and arrays nest.
const MaxDepth = 128

// Parse reads one JSON text and puts it in the canonical form of RFC 8785.
//
// It refuses whatever would let two different texts share that form, and so a
// signature: a repeated member, invalid UTF-8, a lone surrogate, a number that
// overflows a double, and an integer that a double would round.
//
// The error is an [*Error], and never quotes the input's values.
func Parse(data []byte) (Value, error) {
	p := parsers.Get().(*parser)
	defer p.release()
	p.in, p.out = data, slices.Grow(p.out, len(data))
	ok := p.value(0)
	p.skipSpace()
	if ok && p.at == len(data) {
		return Value{string(p.out)}, nil
	}
	if p.refusal != nil {
		return Value{}, p.refusal
	}
	return Value{}, syntaxError(data)
}

// Marshal returns the canonical JSON form of v.
func Marshal(v any) (Value, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return Value{}, err
	}
	return Parse(data)
}

// A parser checks a text and writes its canonical form in one pass, where
// package jsontext would take three. It leaves the spelling of any string or
// number that is not plain to that package, and the naming of syntax errors.
//
// Its methods consume what they are named for, and report whether it was valid.
type parser struct {
	in      []byte
	at      int
	out     []byte
	members []member // of the objects that are open
	scratch []byte
	refusal *Error // set for valid JSON that is refused all the same
}

// A member is the place of a name and its value in out.
type member struct{ start, colon, end int }

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	if len(p.in) <= 64<<10 { // the buffers of a larger text are not worth keeping
		*p = parser{out: p.out[:0], members: p.members[:0], scratch: p.scratch}
		parsers.Put(p)
	}
}

func (p *parser) skipSpace() {
	for p.at < len(p.in) && (p.in[p.at] == ' ' || p.in[p.at] == '\n' || p.in[p.at] == '\r' || p.in[p.at] == '\t') {
		p.at++
	}
}

// mark copies a punctuation mark, if it comes next.
func (p *parser) mark(c byte) bool {
	if p.skipSpace(); p.at == len(p.in) || p.in[p.at] != c {
		return false
	}
	p.at, p.out = p.at+1, append(p.out, c)
	return true
}

func (p *parser) value(depth int) bool {
	if p.skipSpace(); p.at == len(p.in) {
		return false
	}
	switch c := p.in[p.at]; {
	case c == '"':
		return p.string()
	case c != '{' && c != '[':
		return p.literal()
	case depth == MaxDepth:
		p.refusal = Errorf(CodeInvalidRequest, "too_deep", "JSON nests more than %d levels deep; flatten it", MaxDepth)
		return false
	case p.mark('{'):
		return p.mark('}') || p.object(depth+1) && p.mark('}')
	}
	return p.mark('[') && (p.mark(']') || p.array(depth+1) && p.mark(']'))
}

func (p *parser) array(depth int) bool {
	for p.value(depth) {
		if !p.mark(',') {
			return true
		}
	}
	return false
}

func (p *parser) object(depth int) bool {
	outer := len(p.members)
	for more := true; more; more = p.mark(',') {
		m := member{start: len(p.out)}
		if !p.string() {
			return false
		}
		if m.colon = len(p.out); !p.mark(':') || !p.value(depth) {
			return false
		}
		m.end = len(p.out)
		p.members = append(p.members, m)
	}
	own := p.members[outer:]
	p.members = p.members[:outer]
	return p.sort(own)
}

// sort puts the members that end out in order, and reports whether their names differ.
func (p *parser) sort(members []member) bool {
	byName := func(a, b member) int { return compareNames(p.out[a.start:a.colon], p.out[b.start:b.colon]) }
	start, sorted := members[0].start, slices.IsSortedFunc(members, byName)
	if !sorted {
		slices.SortFunc(members, byName)
	}
	for i, m := range members[1:] {
		if last := members[i]; bytes.Equal(p.out[last.start:last.colon], p.out[m.start:m.colon]) {
			return false
		}
	}
	if !sorted {
		p.scratch = slices.Grow(p.scratch[:0], len(p.out)-start+1)
		for _, m := range members {
			p.scratch = append(append(p.scratch, p.out[m.start:m.end]...), ',')
		}
		copy(p.out[start:], p.scratch)
	}
	return true
}

// plain holds the bytes that stand for themselves in a string, whatever is beside them.
var plain = func() (is [256]bool) {
	for c := ' '; c < 0x80; c++ {
		is[c] = c != '"' && c != '\\'
	}
	return is
}()

func (p *parser) string() bool {
	if !p.mark('"') {
		return false
	}
	rest, n := p.in[p.at:], 0
	for n < len(rest) && plain[rest[n]] {
		n++
	}
	if n < len(rest) && rest[n] == '"' {
		p.at, p.out = p.at+n+1, append(p.out, rest[:n+1]...)
		return true
	}
	for ; n < len(rest) && rest[n] != '"'; n++ {
		if rest[n] == '\\' {
			n++
		}
	}
	if n >= len(rest) {
		return false
	}
	var err error
	p.scratch, err = jsontext.AppendUnquote(p.scratch[:0], p.in[p.at-1:p.at+n+1])
	if err == nil {
		p.out, err = jsontext.AppendQuote(p.out[:len(p.out)-1], p.scratch)
	}
	p.at += n + 1
	return err == nil
}

// literal reads a number, true, false or null.
func (p *parser) literal() bool {
	start, digits := p.at, 0
	for ; p.at < len(p.in) && strings.IndexByte(",]} \n\r\t", p.in[p.at]) < 0; p.at++ {
		if c := p.in[p.at]; '0' <= c && c <= '9' {
			digits++
		}
	}
	word := p.in[start:p.at]
	switch {
	case string(word) == "true", string(word) == "false", string(word) == "null", string(word) == "0",
		digits == len(word) && 0 < digits && digits <= 15 && word[0] != '0':
		p.out = append(p.out, word...)
		return true
	case jsontext.Value(word).Kind() != '0' || !jsontext.Value(word).IsValid():
		return false
	}
	f, err := strconv.ParseFloat(string(word), 64)
	if f == 0 {
		f = 0 // and not -0
	}
	from := len(p.out)
	p.out = jsontext.AppendFloat(p.out, f, 64)
	rounded := f != 0 && !bytes.ContainsAny(word, ".eE") && !bytes.Equal(word, p.out[from:])
	if rounded || err != nil {
		p.refusal = Errorf(CodeParseError, "invalid_json",
			"the number that ends at byte %d does not fit a double; send it as a string", p.at)
	}
	return p.refusal == nil
}

// syntaxError names the kind of fault in data and its place. The decoder's own
// message is not used, as it quotes up to twelve bytes of what may be a secret.
func syntaxError(data []byte) *Error {
	if len(bom.Trim(data)) < len(data) {
		return Errorf(CodeParseError, "invalid_json", "the text starts with a byte order mark; send plain UTF-8")
	}
	_, err := jsontext.AppendFormat(nil, data)
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || len(bytes.Trim(data, " \n\r\t")) == 0 {
		return Errorf(CodeParseError, "invalid_json", "not strict JSON: the text is empty")
	}
	fault := "a syntax error"
	for _, known := range []string{
		"duplicate object member name", "unexpected EOF",
		"invalid UTF-8", "invalid surrogate pair", "invalid escape sequence", "invalid character",
	} {
		if strings.HasPrefix(syntax.Err.Error(), known) {
			fault = known
		}
	}
	return Errorf(CodeParseError, "invalid_json", "not strict JSON: %s at byte %d", fault, syntax.ByteOffset)
}
