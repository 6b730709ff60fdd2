package secret

import (
	"slices"
	"strings"
)

// StandIn starts every text that Guardian puts in the place of something that it took out.
const StandIn = "[REDACTED"

// standInSpellings are the ways in which a call may carry a stand-in: as it is, in a URL
// or a form, and at each of the three offsets of base64, in which some APIs take files.
var standInSpellings = []string{
	StandIn, "%5BREDACTED", "%5bREDACTED", "W1JFREFDVEVE", "tSRURBQ1RFR", "bUkVEQUNURU",
}

// HasStandIn reports whether text holds a stand-in.
func HasStandIn(text string) bool {
	return slices.ContainsFunc(standInSpellings, func(spelling string) bool {
		return strings.Contains(text, spelling)
	})
}
