package install

import (
	"fmt"
	"strings"
	"unicode"
)

// windowsLine returns a command line that cmd.exe, PowerShell and Git Bash all
// run alike. On Windows a host picks among these by itself, and goes ahead if
// the shell cannot read the line. They share no way of quoting, so a word that
// would need quotes is an error.
func windowsLine(words []string) (string, error) {
	var plain []string
	for _, word := range words {
		word = strings.ReplaceAll(word, `\`, "/")
		if !isPlain(word) {
			return "", fmt.Errorf("not every shell that runs hooks on Windows can read %q; "+
				"use paths and names made only of letters, digits and %s "+
				"(`dir /x` shows a folder's short name)", word, plainPunctuation)
		}
		plain = append(plain, word)
	}
	return strings.Join(plain, " "), nil
}

const plainPunctuation = "/:._-~"

// isPlain reports whether a word means itself in every shell.
func isPlain(word string) bool {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(plainPunctuation, r)
	}
	return word != "" && word[0] != '~' && !strings.ContainsFunc(word, special)
}

// runsOnWindows reports whether every shell there can read a handler's line.
func (x handler) runsOnWindows() bool {
	for word := range strings.FieldsSeq(x.Command) {
		if x.Args == nil && !isPlain(word) {
			return false
		}
	}
	return true
}
