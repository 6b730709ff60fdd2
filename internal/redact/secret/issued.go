package secret

import (
	"regexp"
	"strings"
	"sync"
)

// A format is how one issuer writes its secrets.
type format struct {
	prefix string
	rest   func() *regexp.Regexp // compiled when its prefix is first seen
}

// formats holds the known ones by their first byte.
var formats = func() (byFirst [256][]format) {
	for prefixes, rest := range map[string]string{
		"AKIA ASIA":                           `[A-Z0-9]{16}\b`,                     // AWS
		"ghp_ gho_ ghu_ ghs_ ghr_":            `[A-Za-z0-9]{20,}`,                   // GitHub
		"gdn_":                                `[A-Z2-7]{52}`,                       // Guardian's own
		"github_pat_":                         `\w{22,}`,                            // GitHub
		"glpat- glrt- gldt- glptt-":           `[\w-]{20,}`,                         // GitLab
		"xoxb- xoxp- xoxa- xoxr- xoxs- xapp-": `\d[\w-]{9,}`,                        // Slack
		"sk-ant- sk-proj- sk-svcacct- sk-or-": `[\w-]{20,}`,                         // model providers
		"sk- hf_ gsk_ xai- npm_":              `[A-Za-z0-9]{32,}`,                   // the same, and npm
		"sk_live_ sk_test_ rk_live_ whsec_":   `[A-Za-z0-9]{16,}`,                   // Stripe
		"AIza":                                `[\w-]{35}\b`,                        // Google
		"GOCSPX- ya29. hvs. dckr_pat_":        `[\w-]{24,}`,                         // Google, Vault, Docker
		"pypi-AgE":                            `[\w-]{40,}`,                         // PyPI
		"dop_v1_ shpat_ shpss_ dapi":          `[a-f0-9]{32,}`,                      // DigitalOcean, Shopify, Databricks
		"SG.":                                 `[\w-]{16,32}\.[\w-]{32,}`,           // SendGrid
		"AGE-SECRET-KEY-1":                    `[A-Z0-9]{58}`,                       // age
		"eyJ":                                 `[\w-]{8,999}\.eyJ[\w-]{8,}\.[\w-]*`, // JSON Web Tokens
		"hooks.slack.com/services/":           `\w{6,16}/\w{6,16}/\w{16,}`,          // Slack webhooks
		pemPrefix:                             ` [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----` + pemBody,
	} {
		pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A(?:` + rest + `)`) })
		for prefix := range strings.FieldsSeq(prefixes) {
			byFirst[prefix[0]] = append(byFirst[prefix[0]], format{prefix, pattern})
		}
	}
	return byFirst
}()

// prefixFilter has a bit for the second byte of each prefix, by its first. It rules out
// nearly every place in a text.
var prefixFilter = func() (seconds [256]uint64) {
	for first, all := range formats {
		for _, f := range all {
			seconds[first] |= 1 << (f.prefix[1] % 64)
		}
	}
	return seconds
}()

const pemPrefix = "-----BEGIN"

// pemBody is a key's lines, also where they are escaped, numbered or cut short.
// The header alone, as in a search for keys, is no secret.
const pemBody = `(?:[^-"']|-[^-])*?[A-Za-z0-9+/]{16}(?:[^-"']|-[^-])*(?:-----END [A-Z0-9 ]{1,40}-----)?`

// maxSecret is the most that is read of one secret, in bytes.
const maxSecret = 16 << 10

// knownFormats adds the secrets of a known format that start in word.
func (s *scanner) knownFormats(word Span) {
	text := s.text
	// A word holds few boundaries, unless it was made to cost time.
	for i, tries := word.Start, 8; i < word.End && tries > 0; i++ {
		if i+1 == len(text) || prefixFilter[text[i]]&(1<<(text[i+1]%64)) == 0 || !isAtBoundary(text, i) {
			continue
		}
		for _, f := range formats[text[i]] {
			if !strings.HasPrefix(text[i:], f.prefix) {
				continue
			}
			tries--
			rest := i + len(f.prefix)
			window := text[rest:min(rest+maxSecret, len(text))]
			if f.prefix != pemPrefix { // a match takes time by the length of its window
				window, _, _ = strings.Cut(window, "\n")
				window, _, _ = strings.Cut(window, " ")
			}
			if match := f.rest().FindStringIndex(window); match != nil {
				s.covered = rest + match[1]
				s.add(Span{i, s.covered}, Certain)
				i = s.covered - 1
				break
			}
		}
	}
}

// isAtBoundary reports whether text[i] follows punctuation or an escape such as
// \n or %3D, and so is not the middle of something else.
func isAtBoundary(text string, i int) bool {
	return i == 0 || !isAlphanumeric(text[i-1]) || i >= 2 && text[i-2] == '\\' || i >= 3 && text[i-3] == '%'
}
