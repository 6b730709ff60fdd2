package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/guardian/guardian/internal/text/inert"
)

var functions = template.FuncMap{
	"show": show, "lines": lines, "line": inert.Line, "clip": clip,
	"stamp": stamp, "fromNow": fromNow, "span": span, "number": number[int], "count": count[int], "count64": count[int64],
	"indent": indent, "stepsURL": stepsURL, "sessionURL": sessionURL, "recordURL": recordURL, "what": what, "reasoning": reasoning,
	"words": func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
}

// show returns an agent's text as HTML, with each hidden character named. It is
// set apart, so that its direction cannot reorder what is around it.
func show(text string) template.HTML { return reveal(text, "") }

// lines is [show] for text that keeps its line breaks and tabs.
func lines(text string) template.HTML { return reveal(text, "\n\t") }

func reveal(text, kept string) template.HTML {
	hidden := func(r rune) bool { return inert.IsHidden(r) && !strings.ContainsRune(kept, r) }
	var out strings.Builder
	out.WriteString(`<bdi dir="ltr">`)
	for {
		i := strings.IndexFunc(text, hidden)
		if i < 0 {
			break
		}
		out.WriteString(template.HTMLEscapeString(text[:i]))
		rest := strings.TrimLeftFunc(text[i:], hidden)
		var names []string
		for _, r := range text[i : len(text)-len(rest)] {
			names = append(names, fmt.Sprintf("U+%04X", r))
		}
		out.WriteString(`<mark class="unseen">` + strings.Join(names, " ") + `</mark>`)
		text = rest
	}
	return template.HTML(out.String() + template.HTMLEscapeString(text) + `</bdi>`)
}

// hasHidden reports whether [lines] would name a character of text.
func hasHidden(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return inert.IsHidden(r) && r != '\n' && r != '\t' })
}

// rightToLeft is the blocks that Unicode sets aside for such scripts.
var rightToLeft = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x0590, Hi: 0x08FF, Stride: 1}, {Lo: 0xFB1D, Hi: 0xFDFF, Stride: 1}, {Lo: 0xFE70, Hi: 0xFEFC, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x10800, Hi: 0x10FFF, Stride: 1}, {Lo: 0x1E800, Hi: 0x1EFFF, Stride: 1}},
}

// hasRightToLeft reports whether text has letters that reorder their neighbours
// with no hidden character: two file names can change places.
func hasRightToLeft(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(rightToLeft, r) })
}

// clip shortens text to n characters, and shows that it did.
func clip(n int, text string) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// fromNow says roughly how far off a time is.
func fromNow(t time.Time) template.HTML {
	rough := span(time.Since(t).Abs())
	if t.After(time.Now()) {
		rough = "in " + rough
	} else {
		rough += " ago"
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.UTC().Format(time.RFC3339), stamp(t), rough))
}

// span rounds a duration down to a unit of which it has two or more.
func span(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if d >= 2*unit.size || d == unit.size && unit.name != "day" {
			return count(int64(d/unit.size), unit.name)
		}
	}
	return count(int64(d/time.Second), "second")
}

// number groups the digits of a count.
func number[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// sessionURL returns the page of a session that has the record seq, or its first for 0.
func sessionURL(id string, seq int64) string {
	address := "/session?id=" + url.QueryEscape(id)
	if seq > 0 {
		address += fmt.Sprintf("&after=%d#r%d", (seq-1)/timelinePage*timelinePage, seq)
	}
	return address
}

func recordURL(session string, seq int64) string {
	return fmt.Sprintf("/record?session=%s&seq=%d", url.QueryEscape(session), seq)
}
