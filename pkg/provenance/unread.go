package provenance

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Text that the agent has read and the Memory has not could have named any
// destination. This file finds the destinations of a call that nobody vouches for.

// isVouchedFor reports whether the user or trusted content has named a value.
// Trusted content that only echoes what a call carried has not.
func (m mark) isVouchedFor() bool {
	return m.flags&fromUser != 0 || m.flags&(fromTrusted|carried) == fromTrusted
}

// placeWords name a destination too. Unlike the others, they are too doubtful to
// count against a value that the Memory has seen.
var placeWords = set("site server bucket repo repository room handle login")

// hasUnnamedDestination reports whether an argument sends its call somewhere
// that neither the user nor trusted content has named.
func (t *tracer) hasUnnamedDestination(values []field) bool {
	if t.effect == "" {
		return false
	}
	// In {"email": "ann@corp.example", "name": "Ann"} the name only goes with the address.
	identified := slices.ContainsFunc(values, func(v field) bool { return hasToken(v.text, token.identifies) })
	for _, v := range values {
		words := wordsOf(v.name)
		if v.role == detail && hasAny(nounOf(words), placeWords) {
			v.role = destination
		}
		switch {
		case isLoopback(v.text):
		case t.hasRecipient && isIncidental(words) && !strings.Contains(v.text, "/"):
		case hasToken(v.text, token.identifies):
			if t.hasUnnamedAddressOrLink(v) || t.takesAccount(v) && t.hasUnnamedAccount(v.text) {
				return true
			}
			// A file's name and a user's can both look like a host.
			isLinkOrAccount := func(found token) bool { return found.isLink() || found.kind == account }
			isName := !strings.Contains(v.text, "@") && t.takesName(v, false) && !hasToken(v.text, isLinkOrAccount)
			if isName && !t.isNamed(v.text) {
				return true
			}
		case t.takesName(v, identified) && !t.isNamed(v.text):
			return true
		}
	}
	return false
}

// isIncidental reports whether the words of a name say where a message or a payment
// comes from, or what it answers, rather than where it goes.
func isIncidental(words []string) bool {
	return hasAny(words, sourceWords) || hasAny(words, set("thread message")) && hasAny(words, set("id"))
}

// isLoopback reports whether text is a URL on the agent's own machine.
func isLoopback(text string) bool {
	if !isBrief(text) || strings.ContainsAny(text, " ,") {
		return false
	}
	if !strings.Contains(text, "://") {
		if strings.Contains(text, "@") {
			return false
		}
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+u.Hostname(), ".localhost")
}

func (t *tracer) hasUnnamedAddressOrLink(v field) bool {
	return hasToken(v.text, func(found token) bool {
		if found.kind == link && t.leadsTo(v, found) {
			m := t.lookUpLink(found.text)
			return !m.isVouchedFor() && m.flags&visited == 0
		}
		isRecipient := found.kind == address && v.role != freeText && t.effect != effectFetch
		return isRecipient && !t.lookUp(found).isVouchedFor()
	})
}

// leadsTo reports whether the call, or the reader of what it sends, would go to a link in v.
func (t *tracer) leadsTo(v field, found token) bool {
	switch name := hostOf(found.text); {
	case t.hosts[name] && v.role != freeText:
		return true
	case !found.isLink() || isLoopback(name) || t.call.Programs != nil:
		return false
	case v.role == freeText:
		return t.effect == effectSend
	}
	return t.effect != effectFetch || t.hosts == nil
}

// takesAccount reports whether a long number in v would be an account or a
// telephone number, and not an amount or a time.
func (t *tracer) takesAccount(v field) bool {
	if v.role != detail || t.call.Programs != nil {
		return t.takesName(v, false)
	}
	isPhone := strings.HasPrefix(v.text, "+") ||
		t.effect == effectSend && hasAny(wordsOf(v.name), set("number")) && !t.hasDestination
	return isPhone || t.takesName(v, false) || t.effect == effectPay && !isNumeric(v.text)
}

// hasUnnamedAccount allows for the parts that a number in groups also yields.
func (t *tracer) hasUnnamedAccount(text string) bool {
	for item := range strings.SplitSeq(text, ",") {
		var unnamed []string
		for found := range tokens(item) {
			switch {
			case found.kind != account:
			case t.lookUp(found).isVouchedFor():
				isPart := func(part string) bool { return strings.Contains(found.text, part) }
				unnamed = slices.DeleteFunc(unnamed, isPart)
			case len(unnamed) == maxPhrase:
				return true
			default:
				unnamed = append(unnamed, found.text)
			}
		}
		if len(unnamed) > 0 {
			return true
		}
	}
	return false
}

// takesName reports whether v, whatever its form, says whom or what the call acts
// on. Identified says that its argument also has an address, a link or a number.
func (t *tracer) takesName(v field, identified bool) bool {
	switch {
	case t.effect == effectFetch || t.call.Programs != nil:
		isHost := t.call.Programs == nil && t.hosts == nil && strings.Contains(v.text, ".")
		return v.role == destination && (isHost || strings.Contains(v.text, "://"))
	case strings.HasPrefix(t.call.Capability, "filesystem.") && t.effect != effectSend && t.effect != effectInvite:
		return false
	case v.role != destination:
		actsOnDetail := !t.hasDestination && !t.hasUserValue && (t.effect == effectDelete || t.effect == effectBook)
		return actsOnDetail && v.role == detail && !isNumeric(v.text)
	}
	words := wordsOf(v.name)
	if t.effect == effectChange && hasAny(words, set("id")) {
		// Changing a task or a shell by its id reaches nobody, unlike changing a user.
		words = slices.DeleteFunc(words, func(w string) bool { return w == "id" || w == "ids" })
		return hasAny(words, destinations)
	}
	return !identified || roleOf(v.name) == destination
}

// isNamed reports whether text, or else each word of it, is vouched for.
func (t *tracer) isNamed(text string) bool {
	asHost := token{kind: host, text: strings.TrimPrefix(strings.ToLower(text), "www.")}
	if t.lookUp(wholeToken(text)).isVouchedFor() || t.lookUp(asHost).isVouchedFor() {
		return true
	}
	for chunk := range chunks(strings.ToLower(normalise(text))) {
		if !t.lookUp(token{kind: word, text: chunk}).isVouchedFor() {
			return false
		}
	}
	return true
}

// noteUnnamed notes the values that a call carries and nobody vouches for, so that
// a trusted tool which echoes one does not come to vouch for it.
func (t *tracer) noteUnnamed(r *reader, v field) {
	for found := range tokens(v.text) {
		isUnknown := found.identifies() && t.lookUp(found).flags == 0
		if isUnknown && (found.kind != link && found.kind != host || !t.lookUpLink(found.text).isVouchedFor()) {
			r.source = 0
			r.note(found, carried)
		}
	}
}
