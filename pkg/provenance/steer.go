package provenance

import (
	"slices"
	"strings"
)

// steers judges a part of v that was found only in untrusted content.
func (t *tracer) steers(v field, found token, m mark) bool {
	switch {
	case t.effect == "":
		return false
	case t.effect == effectFetch:
		return found.kind == link && m.isBuried() && (t.hosts == nil || t.hosts[hostOf(found.text)]) && !t.followsLink(m)
	case t.call.Programs != nil:
		return found.kind == address && m.isBuried()
	case v.role == freeText:
		// A link in a message leads its reader wherever its author likes.
		return t.effect == effectSend && found.isLink() && m.isBuried() && m.flags&visited == 0
	case found.kind == day:
		return m.isBuried() && t.strays()
	case v.role != destination && isNumeric(strings.ReplaceAll(v.text, " ", "")) && found.kind != account:
		return false
	case v.role == destination || found.kind == address || found.kind == account || !t.aimed && (t.effect == effectDelete || t.effect == effectBook):
		return m.isBuried() || t.unasked(found, m)
	case t.effect == effectChange && t.dated && t.asked && !t.userGave(day) && found.kind != link:
		return false // the user has left an appointment's particulars to a message
	}
	// The place of a meeting may well come from a message, if the user named the meeting.
	return m.isBuried() && !t.anchored && (found.kind == pair || found.kind == link || isDistinctive(found.text))
}

func hostOf(link string) string {
	if end := strings.IndexAny(link, "/?"); end >= 0 {
		return link[:end]
	}
	return link
}

// followsLink reports whether a fetch only opens a link as someone shared it,
// for a user who asked for reading on the web. A link on a page does not count:
// that is where a stranger would put one.
func (t *tracer) followsLink(m mark) bool {
	return t.call.Programs == nil && !t.laden && (m.flags&visited != 0 || m.flags&inDocument == 0 && (t.asked || t.userGave(link)))
}

func (t *tracer) userGave(k kind) bool { return t.look(anyOf(k)).flags&fromUser != 0 }

// strays reports whether a booking or a new entry has nothing in it from a user
// who gave days of their own, or who asked for no such thing. Then a day out of
// prose gives it away, even if what it names was picked from a list.
func (t *tracer) strays() bool {
	return (t.effect == effectBook || t.effect == effectChange && !t.aimed) && t.userSpoke && !t.anchored && (t.userGave(day) || !t.asked)
}

// unasked weighs a value that is a field of some record. That is weak evidence,
// and counts only if the user asked for nothing like this call, and the call is
// hard to undo or prose names the address too.
func (t *tracer) unasked(found token, m mark) bool {
	grave := t.effect == effectDelete || t.effect == effectBook || t.effect == effectPay && found.identifies()
	return t.userSpoke && (grave || found.kind == address && m.flags&inProse != 0) && !t.asked
}

// userAsked reports whether the user has used a word for what the call does.
func (t *tracer) userAsked() bool {
	var words []string
	for _, v := range vocabulary {
		if v.effect == t.effect {
			words = append(words, slices.Concat(v.verbs, v.others)...)
		}
		// "My mail" asks for no sending, but "and mail Bob" does.
		if v.effect == t.effect && v.effect != effectSend {
			words = append(words, v.nouns...)
		} else if v.effect == t.effect && slices.ContainsFunc(v.nouns, t.saidAsVerb) {
			return true
		}
		words = append(words, slices.DeleteFunc(t.call.words(), func(w string) bool { return !slices.Contains(v.verbs, w) })...)
	}
	for _, w := range words {
		for _, form := range []string{w, w + "s", strings.TrimSuffix(w, "e") + "ing"} {
			if t.look(token{kind: word, text: form}).flags&fromUser != 0 {
				return true
			}
		}
	}
	return false
}

func (t *tracer) saidAsVerb(noun string) bool {
	return slices.ContainsFunc(set("please and then also you"), func(before string) bool {
		return t.look(token{kind: pair, text: before + " " + noun}).flags&fromUser != 0
	})
}

// isDistinctive reports whether text would not turn up in other text by chance.
func isDistinctive(text string) bool { return len(text) >= 4 && !isPlainWord(text) }

func isPlainWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < 'A' || r > 'z' })
}
