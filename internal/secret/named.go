package secret

import (
	"slices"
	"strings"
)

var telling = []string{
	"password", "passwd", "passphrase", "secret", "token", "credential", "credentials", "authorization", "cookie",
	"apikey", "accesskey", "secretkey", "privatekey", "accountkey", "signingkey", "encryptionkey",
}

var byLastLetter = func() (endings [256][]string) {
	for _, ending := range telling {
		last := ending[len(ending)-1]
		endings[last] = append(endings[last], ending)
	}
	return endings
}()

// IsName reports whether a variable, option or member of this name would hold a
// secret: DB_PASSWORD, --api-key and accessToken would, max_tokens would not.
func IsName(name string) bool {
	for name != "" && isJoint(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	return len(name) >= len("token") &&
		slices.ContainsFunc(byLastLetter[name[len(name)-1]|0x20], func(ending string) bool { return endsWith(name, ending) })
}

// endsWith ignores letter case, "_" and "-" in name.
func endsWith(name, ending string) bool {
	for i := len(name) - 1; i >= 0 && ending != ""; i-- {
		if c := name[i]; c|0x20 == ending[len(ending)-1] {
			ending = ending[:len(ending)-1]
		} else if !isJoint(c) {
			return false
		}
	}
	return ending == ""
}

// valueAfter returns the value that word announces, if it announces one:
// NAME=value, "name": "value", --name value, Bearer value or scheme://user:value@.
func valueAfter(text string, word Span) Span {
	name, i := text[word.Start:word.End], word.End
	switch {
	case i == len(text):
		return Span{}
	case strings.HasPrefix(text[i:], "://"):
		return passwordInURL(text, i+len("://"))
	case name == "Bearer" || name == "bearer":
		return valueAt(text, skip(text, i, isBlank))
	case !IsName(name):
		return Span{}
	}
	after := skip(text, skip(text, i, isQuoting), isBlank)
	if next := skip(text, after, func(c byte) bool { return c == ':' || c == '=' || c == '>' }); next > after {
		value := valueAt(text, skip(text, next, isBlank))
		if scheme := strings.ToLower(text[value.Start:value.End]); scheme == "basic" || scheme == "bearer" || scheme == "token" {
			return valueAt(text, skip(text, value.End, isBlank))
		}
		return value
	}
	if strings.HasPrefix(name, "--") && !strings.HasPrefix(text[after:], "-") {
		return valueAt(text, skip(text, i, isBlank))
	}
	return Span{}
}

func valueAt(text string, i int) Span {
	start := skip(text, i, isQuoting)
	if start > i {
		return Span{start, skip(text, start, func(c byte) bool { return c >= ' ' && !isQuoting(c) })}
	}
	return Span{start, skip(text, start, func(c byte) bool { return c > ' ' && !isQuoting(c) && !strings.ContainsRune("&;,|<>", rune(c)) })}
}

func passwordInURL(text string, i int) Span {
	authority := text[i:skip(text, i, func(c byte) bool { return c > ' ' && c != '/' && !isQuoting(c) })]
	colon, at := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if colon < 0 || at < colon {
		return Span{}
	}
	return Span{i + colon + 1, i + at}
}

func isJoint(c byte) bool   { return c == '_' || c == '-' }
func isBlank(c byte) bool   { return c == ' ' || c == '\t' }
func isQuoting(c byte) bool { return c == '"' || c == '\'' || c == '`' || c == '\\' }

// isLiteral reports whether value is more than a reference to a secret.
func isLiteral(value string) bool {
	return !strings.ContainsRune("${[(", rune(value[0]))
}

// looksRandom reports whether value is long and mixes letters and digits as a
// generated secret does, and an identifier or an expression does not.
func looksRandom(value string) bool {
	if len(value) < 16 || !isLiteral(value) || strings.ContainsAny(value, " ()[]{}") {
		return false
	}
	changes := 0
	for i := 1; i < len(value); i++ {
		if a, b := value[i-1], value[i]; isLetter(a) && isDigit(b) || isDigit(a) && isLetter(b) {
			changes++
		}
	}
	return changes >= 3 || changes >= 1 && len(value) >= 32 && !strings.ContainsAny(value, "._-")
}
