package action

import (
	"strconv"
	"strings"
)

// unquote removes the backslashes that escape a character in special, or any
// character if special is empty.
func unquote(s, special string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (special == "" || strings.IndexByte(special, s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// unescape decodes the escapes of $'...' and of printf's format.
func unescape(s string) string {
	var b strings.Builder
	for {
		text, rest, ok := strings.Cut(s, `\`)
		b.WriteString(text)
		if !ok {
			return b.String()
		}
		text, s = escapeSequence(rest)
		b.WriteString(text)
	}
}

// escapeSequence decodes the start of s, which follows a backslash.
func escapeSequence(s string) (text, rest string) {
	const names, values = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	if s == "" {
		return `\`, ""
	}
	if i := strings.IndexByte(names, s[0]); i >= 0 {
		return values[i : i+1], s[1:]
	}
	digits, base, width := s[1:], 16, 2
	switch s[0] {
	case 'c':
		return unknown, s[1:] // a control character, or the end of all output
	case 'x':
	case 'u':
		width = 4
	case 'U':
		width = 8
	default:
		digits, base, width = s, 8, 3
	}
	for n := min(width, len(digits)); n > 0; n-- {
		code, err := strconv.ParseUint(digits[:n], base, 32)
		switch {
		case err != nil:
			continue
		case width > 3:
			return sanitise(string(rune(code))), digits[n:]
		}
		return sanitise(string([]byte{byte(code)})), digits[n:]
	}
	if strings.HasPrefix(s, "x{") {
		return unknown, s // only some shells read \x{41}
	}
	return `\`, s
}

// unescapeEcho decodes the escapes of "echo -e" and of printf's %b, where an
// octal number starts with an extra zero.
func unescapeEcho(s string) string {
	pieces := strings.Split(s, `\\`)
	for i, piece := range pieces {
		pieces[i] = unescape(octalPrefix.Replace(piece))
	}
	return strings.Join(pieces, `\`)
}

var octalPrefix = strings.NewReplacer(`\00`, `\0`, `\01`, `\1`, `\02`, `\2`, `\03`, `\3`)
