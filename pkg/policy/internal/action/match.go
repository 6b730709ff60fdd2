package action

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Globs are a policy's patterns for paths, ready to be matched many times.
type Globs []glob

// A glob has no braces, and is in lower case.
type glob struct {
	text     string
	needle   string // its longest literal part, which rules out most paths
	segments []segment
}

// maxGlobs bounds what one pattern's braces may stand for.
const maxGlobs = 1024

// CompileGlobs prepares patterns, in which * and ? stay within a name, ** is any
// number of folders, and {a,b} is either.
func CompileGlobs(patterns ...string) (Globs, error) {
	var globs Globs
	for _, pattern := range patterns {
		if len(pattern) > maxDirLen || !doublestar.ValidatePattern(pattern) {
			return nil, errors.New("a glob is too long, or does not close its brackets")
		}
		texts := alternatives(nil, strings.ToLower(pattern))
		if len(texts) > maxGlobs {
			return nil, fmt.Errorf("the braces of a glob stand for more than %d others", maxGlobs)
		}
		for _, text := range texts {
			g := glob{text: text, segments: segments(text)}
			endsLiteral := func(r rune) bool { return r == '*' || r == '?' || r == '/' }
			for part := range strings.FieldsFuncSeq(before(text, `[\`), endsLiteral) {
				if len(part) > len(g.needle) {
					g.needle = part
				}
			}
			globs = append(globs, g)
		}
	}
	return globs, nil
}

// MayMatch reports whether path could name a file that one of the globs matches.
//
// Case is ignored, as the file systems of macOS and Windows ignore it. If path
// is itself a glob, the two must have a name in common, with two exceptions
// that keep everyday commands from matching everything. As in a shell, a
// wildcard does not stand for a leading dot. And against a glob that starts
// with "**", stars alone prove nothing: "*.go" could be id_rsa.go, but it does
// not match "**/id_rsa*", while "id_*" does.
func (globs Globs) MayMatch(path string) bool {
	return inAnySpelling(path, func(path string) bool {
		for _, g := range globs {
			if strings.Contains(path, g.needle) && doublestar.MatchUnvalidated(g.text, path) {
				return true
			}
		}
		if !hasGlob(path) {
			return false
		}
		if len(path) > maxDirLen {
			return len(globs) > 0 // too costly to rule out
		}
		folders := segments(path)
		return slices.ContainsFunc(globs, func(g glob) bool {
			if strings.HasPrefix(g.text, "**") {
				return alignPaths(folders, g.segments) == byCharacter
			}
			return sameRoot(path, g.text) && alignPaths(folders, g.segments) != disjoint
		})
	})
}

// MayBeWithin is [Within] for rules that forbid: it gives path, which may be a
// glob, the readings that [Globs.MayMatch] gives it.
func MayBeWithin(path, dir string) bool {
	dir = strings.ToLower(resolve(".", dir))
	return inAnySpelling(path, func(path string) bool {
		if below(path, dir) {
			return true
		}
		return mayMeet(path, dir) && (len(path) > maxDirLen ||
			alignPaths(segments(path), append(literalSegments(dir), segment{"*", "*"})) != disjoint)
	})
}

// MayHold reports whether path could be name or a folder above it.
func MayHold(path, name string) bool {
	name = strings.ToLower(resolve(".", name))
	return inAnySpelling(path, func(path string) bool {
		if !mayMeet(path, name) || len(path) > maxDirLen {
			return below(name, path) || mayMeet(path, name)
		}
		folders, names := segments(path), literalSegments(name)
		for n := range names {
			if alignPaths(folders, names[:n+1]) != disjoint {
				return true
			}
		}
		return below(name, path)
	})
}

// inAnySpelling tries path in lower case, and then from the root if it may start
// there: "?/etc/x" and "../../etc/x" may both be /etc/x.
func inAnySpelling(path string, holds func(string) bool) bool {
	path = strings.ToLower(path)
	if below(path, anywhere) {
		return path != anywhere && holds(path[len(anywhere):])
	}
	if holds(path) {
		return true
	}
	_, rest := splitRoot(path)
	climbs := strings.HasPrefix(rest, "../")
	for strings.HasPrefix(rest, "../") {
		rest = rest[len("../"):]
	}
	return climbs && !strings.HasPrefix(rest, "**") && holds("/"+rest)
}

// sameRoot keeps the stars of a relative path from standing for the root, a
// drive or a home.
func sameRoot(path, other string) bool {
	a, _ := splitRoot(path)
	b, _ := splitRoot(other)
	return a == b
}

// mayMeet reports whether path is a glob that starts out as name does.
func mayMeet(path, name string) bool {
	start := before(path, `*?[\`)
	return hasGlob(path) && sameRoot(path, name) && (strings.HasPrefix(name, start) || strings.HasPrefix(start, name))
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func literalSegments(name string) []segment {
	return segments(escaper.Replace(strings.TrimSuffix(name, "/")))
}

// An overlap says whether some name matches two patterns, and how strong the likeness is.
type overlap int8

const (
	disjoint    overlap = iota // no name matches both
	byStars                    // some name does, but only stars meet what is spelled out
	byCharacter                // they also agree on a character
)

func alignPaths(a, b []segment) overlap { return align(a, b, segment.isStar, segmentOverlap) }

// align returns the best overlap of two sequences in which a star stands for any
// run of elements.
func align[T any](a, b []T, isStar func(T) bool, meet func(x, y T) overlap) overlap {
	// row[j] is the best overlap of a[:i] and b[:j]; next is the same for i+1.
	rows := append(make([]overlap, 0, 64), make([]overlap, 2*(len(b)+1))...) // on the stack, if it is small
	row, next := rows[:len(b)+1], rows[len(b)+1:]
	row[0] = byStars
	for i := 0; ; i++ {
		for j := range row {
			f := row[j]
			if f == disjoint {
				continue
			}
			starA, starB := i < len(a) && isStar(a[i]), j < len(b) && isStar(b[j])
			if starA {
				next[j] = max(next[j], f)
			}
			if starB {
				row[j+1] = max(row[j+1], f)
			}
			if i == len(a) || j == len(b) {
				continue
			}
			switch m := meet(a[i], b[j]); {
			case m == disjoint:
			case starA:
				row[j+1] = max(row[j+1], f)
			case starB:
				next[j] = max(next[j], f)
			default:
				next[j+1] = max(next[j+1], f, m)
			}
		}
		if i == len(a) {
			return row[len(b)]
		}
		if slices.Max(next) == disjoint {
			return disjoint
		}
		row, next = next, row
		clear(next)
	}
}

// A segment is the pattern for one name, as a list of tokens: "*", "?", a
// class in brackets, or one character, escaped if it is one of those.
type segment []string

func (s segment) isStar() bool { return len(s) == 2 && s[0] == "*" && s[1] == "*" }

func segments(pattern string) []segment {
	var all []segment
	for name := range strings.SplitSeq(pattern, "/") {
		var s segment
		for name != "" {
			n := tokenLen(name)
			s, name = append(s, name[:n]), name[n:]
		}
		all = append(all, s)
	}
	return all
}

func tokenLen(s string) int {
	if s[0] == '[' && len(s) > 2 {
		from := 2
		if strings.HasPrefix(s, "[[:") {
			from = strings.Index(s, ":]") + 2
		}
		if end := strings.IndexByte(s[from:], ']'); end >= 0 {
			return from + end + 1
		}
	}
	escape := 0
	if s[0] == '\\' {
		escape = 1
	}
	_, n := utf8.DecodeRuneInString(s[escape:])
	return escape + n
}

func segmentOverlap(name, glob segment) overlap {
	if len(name) > 0 && len(glob) > 0 && isWildcard(name[0]) && glob[0] == "." {
		return disjoint
	}
	if name.isStar() || glob.isStar() {
		return byStars
	}
	return align(name, glob, func(token string) bool { return token == "*" }, tokenOverlap)
}

func isWildcard(token string) bool {
	return token == "*" || token == "?" || token[0] == '[' && len(token) > 1
}

func tokenOverlap(x, y string) overlap {
	if x == "*" || isWildcard(y) && (y == "*" || isWildcard(x)) {
		return byStars
	}
	if isWildcard(y) {
		x, y = y, x
	}
	y = strings.TrimPrefix(y, `\`)
	if x == y || strings.HasPrefix(x, "[[:") || (len(x) > 1 || x == "?") && doublestar.MatchUnvalidated(x, y) {
		return byCharacter
	}
	return disjoint
}

// alternatives appends glob to globs with each {a,b} spelled out. It stops once
// there are too many.
func alternatives(globs []string, glob string) []string {
	open, depth := 0, 0
	var ends []int // of the choices in the first braces
	for i := 0; i < len(glob); i += tokenLen(glob[i:]) {
		switch c := glob[i]; {
		case c == '{':
			if depth++; depth == 1 {
				open = i
			}
		case c == ',' && depth == 1:
			ends = append(ends, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			start := open
			for _, end := range append(ends, i) {
				if len(globs) <= maxGlobs {
					globs = alternatives(globs, glob[:open]+glob[start+1:end]+glob[i+1:])
				}
				start = end
			}
			return globs
		}
	}
	return append(globs, glob)
}
