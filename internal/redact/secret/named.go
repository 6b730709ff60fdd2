package secret

import (
	"regexp"
	"strings"
)

// member adds the whole text, if it is the value of a name that makes it a secret.
func (s *scanner) member(name string) {
	if kind := kindOf(name); kind != ordinaryName {
		value := Span{s.afterScheme(0), len(s.text)}
		s.add(value, certaintyOf(kind, s.of(value), true))
	}
}

// IsValueOf reports whether value may be a secret, as a whole, because it has this name.
func IsValueOf(name, value string) bool {
	s := scanner{text: value, least: Possible}
	s.member(name)
	return s.spans != nil
}

// namedValue adds the value that word announces, if it announces one.
func (s *scanner) namedValue(word Span) {
	if word.Start < s.valueEnd {
		return
	}
	kind, start := s.nameAt(word)
	if kind == ordinaryName {
		return
	}

	value, quoted := s.valueAt(start)
	if rest := s.afterScheme(value.Start); rest > value.Start {
		value, quoted = s.valueAt(rest)
	}
	if fallback := shellDefault.FindStringSubmatchIndex(s.of(value)); fallback != nil {
		value = Span{value.Start + fallback[2], value.Start + fallback[3]}
	}
	if s.add(value, certaintyOf(kind, s.of(value), quoted)) {
		s.covered = max(s.covered, value.End)
	}
	// The query of a URL has names of its own.
	s.valueEnd = value.End
	if urlStart.MatchString(s.of(value)) {
		query := Span{value.Start + strings.IndexAny(s.of(value)+"?", "?#"), value.End}
		if !strings.Contains(s.of(query), "://") {
			s.valueEnd = query.Start
		}
	}
}

// nameAt returns what kind of name word is, and where its value starts. It reads
// NAME=value, "name": "value", --name value and Bearer value, among others.
func (s *scanner) nameAt(word Span) (kind nameKind, start int) {
	name, text := s.of(word), s.text
	if name == "key" && s.at(word.Start-1) == '.' { // as in api.key
		name = text[max(0, word.End-maxName):word.End]
		name = name[skipBack(name, len(name), func(c byte) bool { return inWord[c] || c == '.' }):]
	}
	start = skip(text, word.End, isBlank)
	if isUpper(name[0]) && isUpper(s.at(word.Start+1)) && kindOf(name) != ordinaryName {
		if value := s.constantValue(word); value > 0 {
			return suggestiveName, value
		}
	}
	after := skip(text, skip(text, word.End, isQuoting), isBlank)
	switch next := s.at(after); {
	case name == "Bearer" || name == "bearer":
		return secretName, start
	case isAssigning(next):
		return kindOf(name), skip(text, skip(text, after, isAssigning), isBlank)
	case name[0] == '-' && next != '-' && start > word.End:
		return kindOf(name), start
	}
	return ordinaryName, 0
}

// constantValue returns where the value of a name in capitals starts, if the text gives it
// one in a way of some language's own. Otherwise it returns 0.
func (s *scanner) constantValue(name Span) int {
	text := s.text
	binding := bindsConstant.FindString(s.window(name.End))
	isFirstArgument := isQuoting(s.at(name.Start-1)) && s.at(skipBack(text, name.Start-1, isBlank)-1) == '('
	switch {
	case binding != "":
		return name.End + len(binding)
	case strings.HasSuffix(text[:name.Start], "ENV ") && isBlank(s.at(name.End)): // in a Dockerfile
		return skip(text, name.End, isBlank)
	case isFirstArgument && s.at(name.End+1) == ',': // as in define('NAME', value)
		return skip(text, name.End+2, isBlank)
	}
	return 0
}

func isAssigning(c byte) bool { return c == ':' || c == '=' || c == '>' }

var (
	// bindsConstant matches what may stand between a name in capitals and its value.
	bindsConstant = regexp.MustCompile(`\A(?:["']\] *=` + // ENV['NAME'] = value
		`| *\?=` + // a Makefile's NAME ?= value
		`|: str +=` + // Python's NAME: str = value
		`|["']?,?\s+"?value"?[:=]` + // a name and a value side by side, as in Kubernetes
		`) *`)
	// shellDefault matches ${NAME:-value}. Its group is the value.
	shellDefault = regexp.MustCompile(`\A\$\{\w+:?[-=]([^${}]+)\}\z`)
)

// afterScheme returns where credentials start in the value of an Authorization header at i.
func (s *scanner) afterScheme(i int) int {
	for _, scheme := range []string{"basic", "bearer", "token"} {
		if end := i + len(scheme); isBlank(s.at(end)) && strings.EqualFold(s.text[i:end], scheme) {
			return skip(s.text, end, isBlank)
		}
	}
	return i
}

// valueAt returns the value that starts at i, without its quotes.
func (s *scanner) valueAt(i int) (value Span, quoted bool) {
	start := skip(s.text, i, isQuoting)
	if start > i {
		return Span{start, skip(s.text, start, func(c byte) bool { return c >= ' ' && !isQuoting(c) })}, true
	}
	return Span{start, skip(s.text, start, isUnquoted)}, false
}

// isUnquoted reports whether c may stand in a value that has no quotes.
func isUnquoted(c byte) bool { return c > ' ' && !isQuoting(c) && strings.IndexByte("&;,|<>", c) < 0 }

// certaintyOf judges a value that stands beside a name of some kind.
func certaintyOf(kind nameKind, value string, quoted bool) Certainty {
	switch {
	case value == "" || strings.HasPrefix(value, StandIn):
		return notSecret
	case looksRandom(value, quoted) && !namesSomething(value):
		return Certain
	case kind == secretName && isLiteral(value):
		return Possible
	}
	return notSecret
}

// isLiteral reports whether value is more than a reference to a secret.
func isLiteral(value string) bool {
	return value != "" && strings.IndexByte("${[(", value[0]) < 0
}

// looksRandom reports whether value is long and mixes letters and digits as a
// generated secret does, and an identifier or an expression does not.
func looksRandom(value string, quoted bool) bool {
	if len(value) < 16 || strings.ContainsAny(value, " \n") {
		return false
	}
	changes := 0
	for i := 1; i < len(value); i++ {
		if a, b := value[i-1], value[i]; isLetter(a) && isDigit(b) || isDigit(a) && isLetter(b) {
			changes++
		}
	}
	if !isLiteral(value) || strings.ContainsAny(value, "()[]{}") {
		// Frameworks such as Django draw their keys from punctuation too.
		return quoted && len(value) >= 40 && changes >= 4 && !expression.MatchString(value)
	}
	return changes >= 3 || changes >= 1 && len(value) >= 32 && !strings.ContainsAny(value, "._-")
}

var (
	expression = regexp.MustCompile(`^(\$[({]|\{\{|[{\[]")|\$\{\w+\}|\]\{\d|^\^.*\$$`)
	urlStart   = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://`)
	// Keys in base64 hold slashes too, so a path must also show a folder's or a file's name.
	pathForm = regexp.MustCompile(`^(~|\.\.?|[A-Za-z]:)[/\\]|^/([a-z]{2,}|Users)/[\w./@-]*$|^[a-z]{3,}/[a-z-]{3,}/[\w./@-]*$` +
		`|^[\w.-]*(/[\w.@-]+)+\.[a-z]{2,4}$|^[a-z0-9.-]+\.[a-z]{2,}/[\w./:@-]*$` +
		`|^[\w./@-]*\.(json|pem|key|txt|ya?ml|p12|pfx|env|enc|gpg)$`)
	// These are the ids of a cloud's resource, of some content, of a cache's entry and of a
	// blockchain's contract, and the number of a version.
	identifier = regexp.MustCompile(`^(arn|urn|sha\d+):|^[a-z]+:[a-z]+:|^0x[[:xdigit:]]{40}$|^v?\d{1,3}\.\d{1,3}\.\d{1,3}[-+]`)
)

// namesSomething reports whether value says where or which something is.
func namesSomething(value string) bool {
	return urlStart.MatchString(value) || pathForm.MatchString(value) || identifier.MatchString(value)
}
