package action

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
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
	a.markIncomplete()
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
		return a.sequence(brace), true
	}
	var choices []wordParts
	for _, elem := range brace.Elems {
		words, ok := a.product(elem.Parts)
		choices = append(choices, words...)
		if !ok || len(choices) > maxBraceWords {
			return nil, false
		}
	}
	return choices, true
}

// sequence expands {first..last..step}. A long run of numbers is one hole.
func (a *analysis) sequence(brace *syntax.BraceExp) (words []wordParts) {
	for word, err := range expand.BracesSeq(nil, &syntax.Word{Parts: wordParts{brace}}) {
		if err != nil || len(words) == maxUnroll || !a.spend(len(word.Lit())) {
			return []wordParts{unknownWord}
		}
		words = append(words, word.Parts)
	}
	return words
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
