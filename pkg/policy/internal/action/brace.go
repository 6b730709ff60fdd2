package action

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxBraces     = 64   // opening braces in one word
	maxBraceWords = 1024 // words that one word expands to
)

type wordParts = []syntax.WordPart

var unknownWord = wordParts{&syntax.Lit{Value: unknown}}

// braces returns the words that brace expansion makes of word.
func (a *analysis) braces(word *syntax.Word) []wordParts {
	n := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			n += strings.Count(lit.Value, "{")
		}
	}
	if n == 0 {
		return []wordParts{word.Parts}
	}
	if n <= maxBraces && a.spend(n*len(word.Parts)) {
		split := *word // the tree is walked again in loops and functions
		syntax.SplitBraces(&split)
		if words, ok := a.product(split.Parts); ok {
			for i, parts := range words {
				if formsName(parts) {
					words[i] = append(parts, unknownWord...)
				}
			}
			return words
		}
	}
	a.giveUp()
	return []wordParts{slices.Concat(word.Parts, unknownWord)}
}

// product returns every choice of one alternative from each brace in parts.
func (a *analysis) product(parts wordParts) ([]wordParts, bool) {
	words := []wordParts{nil}
	for _, part := range parts {
		choices, ok := a.choices(part)
		if !ok || len(words)*len(choices) > maxBraceWords {
			return nil, false
		}
		next := make([]wordParts, 0, len(words)*len(choices))
		for _, word := range words {
			for _, choice := range choices {
				if !a.spend(wordCost + 16*(len(word)+len(choice))) {
					return nil, false
				}
				next = append(next, slices.Concat(word, choice))
			}
		}
		words = next
	}
	return words, true
}

func (a *analysis) choices(part syntax.WordPart) ([]wordParts, bool) {
	brace, ok := part.(*syntax.BraceExp)
	switch {
	case !ok:
		if lit, ok := part.(*syntax.Lit); ok && lit.Value == "" {
			return []wordParts{nil}, true
		}
		return []wordParts{{part}}, true
	case brace.Sequence:
		return sequence(brace.Elems), true
	}
	var choices []wordParts
	for _, elem := range brace.Elems {
		words, ok := a.product(elem.Parts)
		if choices = append(choices, words...); !ok || len(choices) > maxBraceWords {
			return nil, false
		}
	}
	return choices, true
}

// sequence expands {first..last..step}. A long run of numbers is one hole.
func sequence(elems []*syntax.Word) []wordParts {
	first, last := elems[0].Lit(), elems[1].Lit()
	from, to, format := int64(first[0]), int64(last[0]), "%c"
	if !isLetter(first[0]) {
		// Out of range gives the nearest value, and so a run that is too long.
		from, _ = strconv.ParseInt(first, 10, 32)
		to, _ = strconv.ParseInt(last, 10, 32)
		format = "%d"
		if isPadded(first) || isPadded(last) {
			format = "%0" + strconv.Itoa(min(max(len(first), len(last)), wordCost)) + "d"
		}
	}
	step := int64(1)
	if len(elems) > 2 {
		step, _ = strconv.ParseInt(elems[2].Lit(), 10, 32)
		step = max(step, -step, 1)
	}
	count := max(to-from, from-to)/step + 1
	if count > maxUnroll {
		return []wordParts{unknownWord}
	}
	if to < from {
		step = -step
	}
	words := make([]wordParts, count)
	for i := range count {
		words[i] = wordParts{&syntax.Lit{Value: fmt.Sprintf(format, from+i*step)}}
	}
	return words
}

func isPadded(number string) bool {
	digits := strings.TrimPrefix(number, "-")
	return len(digits) > 1 && digits[0] == '0'
}

// formsName reports whether removing braces has put a variable's name
// together, as in $a{b,c} or {$,}a.
func formsName(parts wordParts) bool {
	for i := 1; i < len(parts); i++ {
		lit, ok := parts[i].(*syntax.Lit)
		if !ok {
			continue
		}
		switch left := parts[i-1].(type) {
		case *syntax.ParamExp:
			if c := lit.Value[0]; left.Short && (isLetter(c) || isDigit(c) || c == '_') {
				return true
			}
		case *syntax.Lit:
			if strings.HasSuffix(left.Value, "$") {
				return true
			}
		}
	}
	return false
}
