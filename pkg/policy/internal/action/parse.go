package action

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

// parse returns the statements of a script as far as they can be read, since a
// shell runs those that come before a syntax error.
func (sh *shell) parse(script string) []*syntax.Stmt {
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)

	var stmts []*syntax.Stmt
	failed := false
	for stmt, err := range parser.StmtsSeq(&source{analysis: sh.analysis, rest: script}) {
		failed = failed || err != nil
		if !failed {
			stmts = append(stmts, stmt)
		}
	}
	// A shell joins continued lines first; the parser keeps "$" from its bracket.
	failed = failed || strings.Contains(script, "$\\\n")
	isAmbiguous := func(stmt *syntax.Stmt) bool { return sh.ambiguous(stmt, script) }
	if failed || sh.mayBeAmbiguous(script) && slices.ContainsFunc(stmts, isAmbiguous) {
		sh.markIncomplete()
	}
	return stmts
}

var errBound = errors.New("script is too long or too deeply nested")

// A source feeds a script to the parser and stops it at the bounds.
//
// The parser recurses without limit, and Go cannot recover from a stack
// overflow. Counting brackets beforehand would take a second parser that agrees
// with the first on all quoting. But the parser calls Read from wherever it is,
// so Read can measure the stack itself.
type source struct {
	*analysis
	rest    string
	started bool
}

const (
	maxFrames = 4096
	maxRead   = 1024 // bounds how far the stack grows between two measurements
)

func (s *source) Read(p []byte) (int, error) {
	if s.rest == "" {
		return 0, io.EOF
	}
	n := min(len(p), len(s.rest), maxRead)
	if n > s.scriptLeft || !s.spend(n) || s.started && stackExceeds(maxFrames) {
		s.markTruncated()
		return 0, errBound
	}
	copy(p, s.rest[:n])
	s.rest, s.started = s.rest[n:], true
	s.scriptLeft -= n
	return n, nil
}

func stackExceeds(frames int) bool {
	var pc [1]uintptr
	return runtime.Callers(frames, pc[:]) > 0
}

// hasSubstitution reports whether text would run a command if it were expanded.
func hasSubstitution(text string) bool {
	return strings.Contains(text, "$(") || strings.Contains(text, "`") ||
		strings.Contains(text, "<(") || strings.Contains(text, ">(")
}
