package action

import (
	"cmp"
	"regexp"
	"strings"
)

// A language says how the code of an interpreter is spelled. That is enough to find its strings,
// names and calls; nothing here knows a grammar.
type language struct {
	comment  string // what starts a comment that ends with its line
	fills    string // what starts an expression inside a string that has them
	concat   string // the operator that joins strings
	sigils   bool   // variables start with "$", also inside double quotes
	commands bool   // backquotes run a shell, and a call needs no parentheses
	patterns bool   // regular expressions stand between slashes
	execRuns bool   // exec runs code of the language, and not a program
}

var (
	python     = &language{comment: "#", fills: "{", concat: "+", execRuns: true}
	javaScript = &language{comment: "//", fills: "${", concat: "+", patterns: true}
	perl       = &language{comment: "#", concat: ".", sigils: true, commands: true, patterns: true}
	php        = &language{comment: "//", concat: ".", sigils: true, commands: true}
	ruby       = &language{comment: "#", fills: "#{", concat: "+", commands: true, patterns: true}
	lua        = &language{comment: "--", concat: ".."}
	plainCode  = &language{comment: "#", concat: "+"}
)

// languages holds the languages by the name of their interpreter, without its version.
var languages = map[string]*language{
	"python": python, "pypy": python, "py": python, "ipython": python,
	"node": javaScript, "nodejs": javaScript, "tsx": javaScript, "ts-node": javaScript,
	"deno": javaScript, "bun": javaScript, "perl": perl, "php": php, "ruby": ruby, "irb": ruby,
	"lua": lua, "luajit": lua, "r": plainCode, "rscript": plainCode, "julia": plainCode,
	"awk": plainCode, "gawk": plainCode, "mawk": plainCode, "nawk": plainCode, "elixir": plainCode,
	"groovy": plainCode, "swift": plainCode, "jshell": plainCode, "tclsh": plainCode,
	"expect": plainCode, "osascript": {comment: "--", concat: "&", commands: true},
}

type lexemeKind int

const (
	codeEnd      lexemeKind = iota
	codeSign                // an operator, a bracket or the end of a line
	codeName                // a name or a number
	codeString              // a string as it stands
	codeTemplate            // a string that may hold variables or expressions
	codeCommand             // a template that is given to a shell
	codeHole                // text that the shell put in, and that we do not know
)

// A lexeme is one word of code.
type lexeme struct {
	kind lexemeKind
	text string
}

func (l lexeme) is(sign string) bool { return l.kind == codeSign && l.text == sign }

var (
	twoLetterSigns = setOf("== != <= >= => -> :: .. =~ += ?.")
	quoteOperators = map[string]lexemeKind{
		"q": codeString, "qq": codeTemplate, "qx": codeCommand,
		"%q": codeString, "%Q": codeTemplate, "%x": codeCommand,
	}
	perlGlob = regexp.MustCompile(`^<[/~][^\s<>]*>`)
	closers  = map[string]string{"(": ")", "[": "]", "{": "}"}
)

// scan returns the first lexeme of code, which follows last, and the rest.
func (l *language) scan(code string, last lexeme) (lexeme, string) {
	code = strings.TrimLeft(code, " \t\r")
	if strings.HasPrefix(code, l.comment) {
		code = code[len(before(code, "\n")):]
	}
	if rest, ok := strings.CutPrefix(code, "/*"); ok && l.comment == "//" {
		_, code, _ = strings.Cut(rest, "*/")
		return lexeme{codeSign, "\n"}, code
	}
	switch {
	case code == "":
		return lexeme{}, ""
	case code[0] == planeByte:
		rest := strings.TrimLeftFunc(code, func(r rune) bool { return r >= spelling })
		n := max(1, len(code)-len(rest))
		return lexeme{codeHole, code[:n]}, code[n:]
	case code[0] == '"', code[0] == '\'', code[0] == '`':
		return l.scanString("", code)
	case code[0] == '/' && l.patterns && !endsValue(last) && patternLength(code, 1) > 0:
		return lexeme{codeString, unknown}, code[patternLength(code, 1):]
	case l == perl && perlGlob.MatchString(code[:min(len(code), maxCodeName)]):
		glob, rest, _ := strings.Cut(code[1:], ">")
		return lexeme{codeTemplate, glob}, rest
	case isNameByte(code[0]), l.commands && (code[0] == '%' || code[0] == '@'):
		return l.scanName(code)
	case len(code) > 1 && (twoLetterSigns[code[:2]] || code[:2] == `\'` || code[:2] == `\"`):
		return lexeme{codeSign, code[:2]}, code[2:]
	}
	return lexeme{codeSign, code[:1]}, code[1:]
}

// endsValue reports whether a slash after last divides, and so starts no regular expression.
func endsValue(last lexeme) bool {
	if last.kind == codeSign {
		return last.is(")") || last.is("]")
	}
	return last.kind != codeEnd && !patternWords[last.text]
}

var (
	patternWords = setOf("if unless while until and or not when return split grep")
	// patternParts holds Perl's operators for patterns, and how many parts each has.
	patternParts = map[string]int{"m": 1, "qr": 1, "s": 2, "y": 2, "tr": 2}
)

// maxPattern bounds the search for the end of a regular expression.
const maxPattern = 512

// patternLength returns the length of the parts that the first byte of code encloses, or 0.
func patternLength(code string, parts int) int {
	closer := cmp.Or(closers[code[:1]], code[:1])[0]
	for i := 1; i < min(len(code), maxPattern) && code[i] != '\n'; i++ {
		switch code[i] {
		case '\\':
			i++
		case closer:
			if parts--; parts == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '$' }

// nameLength returns the length of the name that starts with the first byte of code.
func nameLength(code string) int {
	n := 1
	for n < len(code) && isNameByte(code[n]) && code[n] != '$' {
		n++
	}
	return n
}

// scanName scans a name, or the string of which the name is a prefix.
func (l *language) scanName(code string) (lexeme, string) {
	n := nameLength(code)
	name, rest := code[:n], code[n:]
	if rest == "" {
		return lexeme{codeName, name}, ""
	}
	if l == python && n <= 2 && strings.Trim(name, "rbfuRBFU") == "" && (rest[0] == '"' || rest[0] == '\'') {
		return l.scanString(strings.ToLower(name), rest)
	}
	if parts := patternParts[name]; l == perl && parts > 0 && strings.Contains("/|#!{,@:~", rest[:1]) {
		return lexeme{codeString, unknown}, rest[patternLength(rest, parts):]
	}
	kind, quotes := quoteOperators[name]
	if closer := closers[rest[:1]]; quotes && l.commands && closer != "" {
		text, rest, _ := strings.Cut(rest[1:], closer)
		return lexeme{kind, text}, rest
	}
	return lexeme{codeName, name}, rest
}

// scanString scans the string whose opening quote starts code.
func (l *language) scanString(prefix, code string) (lexeme, string) {
	quote := code[:1]
	if triple := strings.Repeat(quote, 3); l == python && strings.HasPrefix(code, triple) {
		quote = triple
	}
	kind := codeString
	switch {
	case quote == "`" && l.commands:
		kind = codeCommand
	case quote == "`", quote == `"` && l.commands, strings.Contains(prefix, "f"):
		kind = codeTemplate
	}
	// A quote that its line does not close is most likely part of a regular expression.
	oneLine := len(quote) == 1 && quote != "`" && !l.commands
	var text strings.Builder
	code = code[len(quote):]
	for code != "" && !strings.HasPrefix(code, quote) {
		if oneLine && code[0] == '\n' {
			return lexeme{kind, text.String()}, code
		}
		n := 1
		switch {
		case code[0] != '\\' || len(code) == 1:
			text.WriteByte(code[0])
		case strings.Contains(prefix, "r"):
			n = 2
			text.WriteString(code[:n])
		case strings.IndexByte("\\'\"`/$@", code[1]) >= 0:
			n = 2
			text.WriteByte(code[1])
		default:
			n = escapeLength(code)
			text.WriteString(unescape(code[:n]))
		}
		code = code[n:]
	}
	return lexeme{kind, text.String()}, strings.TrimPrefix(code, quote)
}

// escapeLength returns how much of code the escape at its start may take.
func escapeLength(code string) int {
	n := 1
	for n < min(len(code), len(`\u0000`)) && (isLetter(code[n]) || isDigit(code[n])) {
		n++
	}
	return n
}
