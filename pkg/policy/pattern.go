package policy

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/guardian/guardian/internal/redact/secret"
)

// A pattern is a regular expression that stops when its context ends, which
// package regexp alone does not. The result is then meaningless, so callers
// check the context afterwards.
type pattern struct {
	*regexp.Regexp
	// needles are texts of which every match holds one; nil if there are none.
	// Most text has none, and looking for them is far quicker than matching.
	needles []needle
}

type needle struct {
	text    string
	anyCase bool
}

const (
	maxPattern = 16 << 10
	// clockInterval is how many characters are matched between two checks of the deadline.
	clockInterval = 1 << 10
)

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPattern {
		return nil, fmt.Errorf("a regular expression may have at most %d bytes", maxPattern)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	p := &pattern{needles: needles(tree)}
	p.Regexp, err = regexp.Compile(source)
	return p, err
}

// A scanner is a pattern that finds every match.
type scanner struct {
	*pattern
	// resumed skips one character, which gives ^ and \b their context, and
	// captures the next match.
	resumed *regexp.Regexp
}

func compileScanner(source string) (s scanner, err error) {
	if s.pattern, err = compilePattern(source); err != nil {
		return s, err
	}
	// The source itself may end inside \Q, which would swallow the bracket.
	tree, _ := syntax.Parse(source, syntax.Perl)
	s.resumed, err = regexp.Compile(`\A(?s:..*?)(` + tree.String() + `)`)
	return s, err
}

// caseless finds a short text that is ASCII in every letter case. K and S are not:
// they fold to the Kelvin sign and the long s.
var caseless = regexp.MustCompile(`[ -JL-RT-jl-rt-~]{3,8}`)

func needles(re *syntax.Regexp) (best []needle) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return []needle{{text: string(re.Rune)}}
		}
		if text := caseless.FindString(string(re.Rune)); text != "" {
			return []needle{{text, true}}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return needles(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := needles(sub); shortest(other) > shortest(best) {
				best = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := needles(sub)
			if other == nil {
				return nil
			}
			best = append(best, other...)
		}
	}
	return best
}

func shortest(needles []needle) int {
	if len(needles) == 0 {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
}

func (n needle) in(text string) bool {
	if !n.anyCase {
		return strings.Contains(text, n.text)
	}
	for i := range len(text) - len(n.text) + 1 {
		if text[i]|0x20 == n.text[0]|0x20 && strings.EqualFold(text[i:i+len(n.text)], n.text) {
			return true
		}
	}
	return false
}

func (p *pattern) mayMatch(text string) bool {
	return p.needles == nil || slices.ContainsFunc(p.needles, func(n needle) bool { return n.in(text) })
}

func (p *pattern) match(ctx context.Context, text string) bool {
	if !p.mayMatch(text) {
		return false
	}
	if len(text) <= clockInterval {
		return p.MatchString(text)
	}
	return p.MatchReader(&runeReader{ctx: ctx, text: text})
}

// find returns the matches in text that are not empty.
func (p scanner) find(ctx context.Context, text string) (spans []secret.Span) {
	for at := 0; at < len(text) && ctx.Err() == nil && p.mayMatch(text[at:]); {
		re, from := p.Regexp, 0
		if at > 0 {
			_, width := utf8.DecodeLastRuneInString(text[:at])
			re, from = p.resumed, at-width
		}
		match := re.FindReaderSubmatchIndex(&runeReader{ctx: ctx, text: text[from:]})
		if match == nil {
			break
		}
		if at > 0 {
			match = match[2:]
		}
		at = from + match[1]
		if match[1] > match[0] {
			spans = append(spans, secret.Span{Start: from + match[0], End: at})
		} else {
			_, width := utf8.DecodeRuneInString(text[at:])
			at += width
		}
	}
	return spans
}

// A runeReader reads text, and ends early if its context does.
type runeReader struct {
	ctx   context.Context
	text  string
	reads int
}

func (r *runeReader) ReadRune() (rune, int, error) {
	if r.reads++; r.text == "" || r.reads%clockInterval == 0 && r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	c, width := utf8.DecodeRuneInString(r.text)
	r.text = r.text[width:]
	return c, width, nil
}
