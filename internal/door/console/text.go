package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/pkg/acs"
)

// functions are those that the templates call.
var functions = template.FuncMap{
	"show": show, "lines": lines, "line": inert.Line, "clip": clip, "indent": indent,
	"stamp": stamp, "fromNow": fromNow, "roughly": roughly, "number": number, "count": count,
	"sessionURL": sessionURL, "recordURL": recordURL, "kind": recordKind, "reasoning": reasoning,

	"words":       func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"decisions":   func() []acs.Decision { return decisions },
	"sessionTail": func() int { return store.SessionTail },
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

// hasRightToLeft reports whether text has letters that reorder their neighbours with no
// hidden character, so that two file names can change places. The ranges are the blocks
// that Unicode sets aside for such scripts.
func hasRightToLeft(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return 0x0590 <= r && r <= 0x08FF || 0xFB1D <= r && r <= 0xFDFF || 0xFE70 <= r && r <= 0xFEFC ||
			0x10800 <= r && r <= 0x10FFF || 0x1E800 <= r && r <= 0x1EFFF
	})
}

// clip shortens text to n characters, and shows that it did.
func clip(n int, text string) string {
	if start := fmt.Sprintf("%.*s", n, text); start != text {
		return start + "…"
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// fromNow says roughly how far off a time is.
func fromNow(t time.Time) template.HTML {
	rough := roughly(time.Since(t).Abs())
	if t.After(time.Now()) {
		rough = "in " + rough
	} else {
		rough += " ago"
	}
	const element = `<time datetime="%s" title="%s">%s</time>`
	return template.HTML(fmt.Sprintf(element, t.UTC().Format(time.RFC3339), stamp(t), rough))
}

// roughly rounds a duration down to a unit of which it has two or more.
func roughly(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if d >= 2*unit.size || d == unit.size && unit.name != "day" {
			return count(int(d/unit.size), unit.name)
		}
	}
	return count(int(d/time.Second), "second")
}

// number groups the digits of a count.
func number(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// sessionURL returns the page of a session that has the record seq, or its first for 0.
func sessionURL(id string, seq int64) string {
	address := "/session?id=" + url.QueryEscape(id)
	if seq > 0 {
		address += fmt.Sprintf("&after=%d#r%d", (seq-1)/pageSize*pageSize, seq)
	}
	return address
}

func recordURL(session string, seq int64) string {
	return fmt.Sprintf("/record?session=%s&seq=%d", url.QueryEscape(session), seq)
}
