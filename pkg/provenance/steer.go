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
	case t.effect == effectFetch && found.kind == link && (t.hosts == nil || t.hosts[hostOf(found.text)]):
		return t.steersFetch(v, found, m)
	case t.tool.UsesBrowser():
		return v.name != "url" && t.steersEntry(found, m)
	case t.effect == effectFetch || t.isOwnWork(v, found, m):
		return false
	case t.call.Programs != nil:
		return found.kind == address && m.isOnlyInProse()
	case v.role == freeText:
		// A link in a message leads its reader wherever its author likes.
		return t.effect == effectSend && found.isLink() && m.isOnlyInProse() && m.flags&visited == 0
	case found.kind == day:
		return m.isOnlyInProse() && t.strays()
	case v.role != destination && isNumeric(strings.ReplaceAll(v.text, " ", "")) && found.kind != account:
		return false
	case v.role == destination || found.kind == address || found.kind == account ||
		!t.hasDestination && (t.effect == effectDelete || t.effect == effectBook):
		return m.isOnlyInProse() || t.unasked(found, m)
	case t.effect == effectChange && t.hasDay && t.isRequested && !t.userGave(day) && found.kind != link:
		return false // the user has left an appointment's particulars to a message
	}
	// The place of a meeting may well come from a message, if the user named the meeting.
	return m.isOnlyInProse() && !t.hasUserValue &&
		(found.kind == pair || found.kind == link || isDistinctive(found.text))
}

func (t *tracer) userGave(k kind) bool { return t.lookUp(anyOf(k)).flags&fromUser != 0 }

// strays reports whether a booking or a new entry has nothing in it from a user
// who gave days of their own, or who asked for no such thing. Then a day out of
// prose gives it away, even if what it names was picked from a list.
func (t *tracer) strays() bool {
	return (t.effect == effectBook || t.effect == effectChange && !t.hasDestination) &&
		t.userSpoke && !t.hasUserValue && (t.userGave(day) || !t.isRequested)
}

// unasked weighs a value that is a field of some record. That is weak evidence,
// and counts only if the user asked for nothing like this call, and the call is
// hard to undo or prose names the address too.
func (t *tracer) unasked(found token, m mark) bool {
	grave := t.effect == effectDelete || t.effect == effectBook || t.effect == effectPay && found.identifies()
	return t.userSpoke && (grave || found.kind == address && m.flags&inProse != 0) && !t.isRequested
}

// userAsked reports whether the user has used a word for what the call does.
func (t *tracer) userAsked() bool {
	var words []string
	for _, v := range vocabulary {
		isOtherWord := func(w string) bool { return !slices.Contains(v.verbs, w) }
		words = append(words, slices.DeleteFunc(t.call.words(), isOtherWord)...)
		switch {
		case v.effect != t.effect:
		case v.effect != effectSend:
			words = slices.Concat(words, v.verbs, v.others, v.nouns)
		case slices.ContainsFunc(v.nouns, t.saidAsVerb): // "my mail" asks for no sending; "and mail Bob" does
			return true
		default:
			words = slices.Concat(words, v.verbs, v.others)
		}
	}
	for _, w := range words {
		for _, form := range []string{w, w + "s", strings.TrimSuffix(w, "e") + "ing"} {
			if t.lookUp(token{kind: word, text: form}).flags&fromUser != 0 {
				return true
			}
		}
	}
	return false
}

func (t *tracer) saidAsVerb(noun string) bool {
	return slices.ContainsFunc(set("please and then also you"), func(previous string) bool {
		return t.lookUp(token{kind: pair, text: previous + " " + noun}).flags&fromUser != 0
	})
}

// isDistinctive reports whether text would not turn up in other text by chance.
func isDistinctive(text string) bool { return len(text) >= 4 && !isPlainWord(text) }

func isPlainWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < 'A' || r > 'z' })
}
