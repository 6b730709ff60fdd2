// Package inert makes an agent's text safe to show.
package inert

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line returns text with every character that a terminal would obey, or that a
// reader would not see, written as an escape such as \x1b or \u202e.
func Line(text string) string { return escape(text, "") }

// Lines is [Line] for text that keeps its line breaks and tabs.
func Lines(text string) string { return escape(text, "\n\t") }

// IsHidden reports whether r shows as nothing, as a space, or by changing how
// its neighbours show.
func IsHidden(r rune) bool {
	const brailleBlank = 0x2800
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func escape(text, kept string) string {
	var out strings.Builder
	for _, r := range text {
		if IsHidden(r) && !strings.ContainsRune(kept, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// JSON returns JSON text of the same meaning, with hidden characters escaped.
func JSON(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r < ' ' || !IsHidden(r) { // the former can only be white space
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Shell returns text as one word of a POSIX shell.
func Shell(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
