package provenance

import (
	"slices"
	"strconv"
	"strings"
)

// siteOf returns who runs the place that a link leads to: its host, and on a shared host also
// the first segment of its path.
func siteOf(link string) string {
	name := hostOf(link)
	path, hasPath := strings.CutPrefix(link[len(name):], "/")
	if hasPath && slices.Contains(sharedHosts, name) {
		return name + "/" + before(path, "/?")
	}
	return name
}

// destinationOf returns the fingerprint of the site, address or account that a token names,
// or "" if it names none.
func (t *tracer) destinationOf(found token) string {
	switch found.kind {
	case link:
		found = token{kind: host, text: siteOf(found.text)}
	case address, account:
	default:
		return ""
	}
	return strconv.FormatUint(uint64(t.key.fingerprint(found)), 36)
}

// allDestinations returns every destination of an argument that steers as a whole. It returns
// nil if the argument may steer by something else.
func (t *tracer) allDestinations(values []field) (all []string) {
	if t.effect == effectDelete || t.effect == effectBook {
		return nil
	}
	for _, v := range values {
		before := len(all)
		for found := range tokens(v.text) {
			isIncidental := t.effect == effectFetch && (found.kind != link || !t.hosts[hostOf(found.text)])
			if name := t.destinationOf(found); name != "" && !isIncidental {
				all = append(all, name)
			}
		}
		isLine := t.call.Programs != nil && v.role != destination
		if len(all) == before && v.role != freeText && !isLine {
			return nil
		}
	}
	return all
}
