package action

import (
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// MayMatch reports whether path could name a file that glob matches.
//
// Case is ignored, as the file systems of macOS and Windows ignore it. If path
// is itself a glob, the two must have a name in common, with two exceptions
// that keep everyday commands from matching everything. As in a shell, a
// wildcard does not stand for a leading dot. And against a glob that starts
// with "**", stars alone prove nothing: "*.go" could be id_rsa.go, but it does
// not match "**/id_rsa*", while "id_*" does.
func MayMatch(path, glob string) bool {
	path, glob = strings.ToLower(path), strings.ToLower(glob)
	if below(path, anywhere) {
		path = "/" + strings.TrimPrefix(path[len(anywhere):], "/")
	}
	if doublestar.MatchUnvalidated(glob, path) {
		return true
	}
	if !hasGlob(path) {
		return false
	}
	if len(path) > maxDirLen {
		return true // too costly to rule out
	}
	folders := segments(path)
	for _, glob := range alternatives(glob) {
		need := loose
		if strings.HasPrefix(glob, "**") {
			need = firm
		}
		if align(folders, segments(glob), segment.isStar, fitSegments) >= need {
			return true
		}
	}
	return false
}

// A fit says how well two patterns agree.
type fit int8

const (
	apart fit = iota // no name matches both
	loose            // some name does, but only stars meet what is spelled out
	firm             // they also agree on a character
)

// align returns the best fit of two sequences in which a star stands for any
// run of elements.
func align[T any](a, b []T, isStar func(T) bool, meet func(x, y T) fit) fit {
	// row[j] is the best fit of a[:i] and b[:j]; next is the same for i+1.
	row, next := make([]fit, len(b)+1), make([]fit, len(b)+1)
	row[0] = loose
	for i := 0; ; i++ {
		for j := range row {
			f := row[j]
			if f == apart {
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
			case m == apart:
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

func fitSegments(name, glob segment) fit {
	if len(name) > 0 && len(glob) > 0 && isWildcard(name[0]) && glob[0] == "." {
		return apart
	}
	if name.isStar() || glob.isStar() {
		return loose
	}
	return align(name, glob, func(token string) bool { return token == "*" }, fitTokens)
}

func isWildcard(token string) bool {
	return token == "*" || token == "?" || token[0] == '[' && len(token) > 1
}

func fitTokens(x, y string) fit {
	if x == "*" || isWildcard(y) && (y == "*" || isWildcard(x)) {
		return loose
	}
	if isWildcard(y) {
		x, y = y, x
	}
	y = strings.TrimPrefix(y, `\`)
	if x == y || strings.HasPrefix(x, "[[:") || doublestar.MatchUnvalidated(x, y) {
		return firm
	}
	return apart
}

// alternatives spells out each {a,b} of a policy's glob.
func alternatives(glob string) []string {
	open := -1
	for i := 0; i < len(glob); i += tokenLen(glob[i:]) {
		switch {
		case glob[i] == '{':
			open = i
		case glob[i] == '}' && open >= 0:
			var globs []string
			for choice := range strings.SplitSeq(glob[open+1:i], ",") {
				globs = append(globs, alternatives(glob[:open]+choice+glob[i+1:])...)
			}
			return globs
		}
	}
	return []string{glob}
}
