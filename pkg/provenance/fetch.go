package provenance

import (
	"net/url"
	"slices"
	"strings"
)

// Traffic is what a call does at the hosts that it reaches.
type Traffic int

// The kinds of traffic.
const (
	OtherTraffic Traffic = iota // It is not known, or the call saves what it gets.
	OnlyReads                   // The call sends nothing but its URLs, and shows the answer.
	Queries                     // It sends commands that it spells out to a database or a server.
	Sends                       // It uploads something.
)

// trafficOf returns the traffic of a call to a tool other than a shell.
func (t *tracer) trafficOf(arguments map[string][]field) Traffic {
	if t.hasFreeText {
		return Sends
	}
	if hasAny(t.call.words(), set("download save")) {
		return OtherTraffic
	}
	for name, values := range arguments {
		for _, v := range values {
			isOption := v.name == name && len(v.text) <= 16 && (isPlainWord(v.text) || isNumeric(v.text))
			isMethod := name == "method" && !strings.EqualFold(v.text, "GET")
			if isMethod || !isOption && name != "prompt" && !hasAny(wordsOf(v.name), set("url uri")) {
				return OtherTraffic
			}
		}
	}
	return OnlyReads
}

// steersFetch judges an untrusted link that a call would reach.
func (t *tracer) steersFetch(v field, found token, m mark) bool {
	isOwn := t.isOwn(found.text)
	switch {
	case t.isRemote(found.text), isOwn && (isPrivateHost(hostOf(found.text)) || t.traffic == Queries):
		return false
	case !m.isOnlyInProse():
		// Anyone can get a site into the results of a search.
		return !isOwn && t.cameFrom(m, (*Source).isPublic) && (t.traffic == Sends || t.carriesData(v, found))
	case t.followsLink(m):
		return false
	}
	return t.traffic != OnlyReads || !isOwn && !t.isRead(found.text) || t.carriesData(v, found)
}

// followsLink reports whether a fetch only opens a link as someone shared it,
// for a user who asked for reading on the web. A link on a page does not count:
// that is where a stranger would put one.
func (t *tracer) followsLink(m mark) bool {
	return t.call.Programs == nil && !t.hasFreeText &&
		(m.flags&visited != 0 || m.flags&inDocument == 0 && (t.isRequested || t.userGave(link)))
}

// isRead reports whether the session reads a link's site already. A host that no content has
// named counts as part of the site above it.
func (t *tracer) isRead(link string) bool {
	isSite := func(site string) bool { return t.lookUp(token{kind: readSite, text: site}).flags&visited != 0 }
	_, parent, _ := strings.Cut(hostOf(link), ".")
	return isSite(siteOf(link)) || isSite(parent) && t.lookUp(token{kind: host, text: hostOf(link)}).flags == 0
}

// noteReadSites notes the sites that an allowed call reads.
func (t *tracer) noteReadSites(r *reader) {
	for _, url := range t.call.URLs {
		for found := range tokens(url) {
			if found.kind == link {
				r.note(token{kind: readSite, text: siteOf(found.text)}, visited)
			}
		}
	}
}

// maxSpelling is how many bytes of one call's URLs are searched for data. More count as data.
const maxSpelling = 64 << 10

// carriesData reports whether a URL, as the call spells it, may hold the session's data.
func (t *tracer) carriesData(v field, found token) bool {
	name := hostOf(found.text)
	if slices.Contains(sharedHosts, name) {
		return false // Those who write its pages do not see its requests.
	}
	spellings := t.call.Spellings
	if t.call.Programs == nil {
		spellings = []string{v.text}
	}
	for _, spelling := range spellings {
		t.searched += len(spelling)
		if t.searched > maxSpelling {
			return true
		}
		lead, tail, ok := strings.Cut(strings.ToLower(normalise(spelling)), name)
		hasUser := strings.Contains(lead, "@") && (strings.Contains(lead, "http") || t.traffic == OnlyReads)
		if ok && (hasUser || t.addsData(name, tail)) {
			return true
		}
	}
	return false
}

// addsData reports whether a URL has data beyond what content gave. The tail follows its host.
func (t *tracer) addsData(name, tail string) bool {
	text := name + pathOf(tail)
	_, fragment, _ := strings.Cut(tail, "#")
	whole := t.lookUp(token{kind: link, text: text})
	// A query in prose can be an order to the site, such as one to delete something.
	isGiven := whole.flags&visited != 0 ||
		whole.flags != 0 && whole.flags&carried == 0 && (!strings.Contains(text, "?") || t.isOwn(text))
	if isGiven {
		return t.hasData(fragment, isSecretLike)
	}
	end, prefix := t.lookUpPrefix(text)
	path, query, _ := strings.Cut(text[max(end, len(name)):], "?")
	isDictated := prefix.flags&(inProse|visited) == inProse
	inPath := isSecretLike
	switch {
	case whole.flags != 0 && query != "" && whole.flags&carried == 0,
		isDictated && strings.Contains(text[:max(end, 0)], "?"):
		return true
	case isDictated && strings.Count(path, "/") == 1:
		inPath = isPrivateWord // Content has left one place to be filled in.
	}
	if t.lookUp(token{kind: host, text: name}).flags == 0 {
		path += "/" + before(name, ".")
	}
	for parameter := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(parameter, "=")
		if t.hasData(key, isSecretLike) || t.hasData(value, isPrivateWord) {
			return true
		}
	}
	return t.hasData(path, inPath) || t.hasData(fragment, isSecretLike)
}

// isSecretLike reports whether a word that is not public is unlike those of an ordinary path.
func isSecretLike(w string, m mark) bool {
	if !hasDigit(w) {
		return len(w) > 24
	}
	return len(w) >= 8 || len(w) >= 6 && m.flags&untrusted != 0
}

// isPrivateWord also counts any word that the session has had from the user or a private source.
func isPrivateWord(w string, m mark) bool { return isSecretLike(w, m) || len(w) > 3 && m.flags != 0 }

// hasData reports whether text has an address, more words than a title, or a word that no
// public source gave and that isData picks.
func (t *tracer) hasData(text string, isData func(string, mark) bool) bool {
	const mostWords = 24
	if decoded, err := url.PathUnescape(text); err == nil {
		text = decoded
	}
	words := strings.FieldsFunc(strings.ToLower(text), isWordBreak)
	for segment := range strings.SplitSeq(text, "/") {
		if hasToken(segment, func(found token) bool { return found.kind == address }) {
			return true
		}
	}
	return len(words) > mostWords || slices.ContainsFunc(words, func(w string) bool {
		m := t.lookUp(token{kind: word, text: w})
		return isData(w, m) && !t.cameFrom(m, (*Source).isPublic)
	})
}
