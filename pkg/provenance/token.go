package provenance

import (
	"iter"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"
	"golang.org/x/text/unicode/norm"
)

// A token is a value in text, spelt the one way in which it is compared.
type token struct {
	kind kind
	text string
	// explicit is true if a link has a scheme or www., so that it cannot be a file name.
	explicit bool
}

type kind byte

const (
	word    kind = 'w' // a run of letters and digits, or a whole id, name or phrase
	pair    kind = 'p' // two neighbouring words of a name, or a word and the number after it
	address kind = 'a' // an e-mail address
	account kind = 'n' // a long number, without its spaces and dashes
	host    kind = 'h' // without www.
	link    kind = 'l' // a host with its path and query
	day     kind = 'd' // a month and a day, as 05-16

	// These are not found in text. They record what is known of a site.
	readSite   kind = 'r' // The session has read it, or a search has listed it.
	ownSite    kind = 'o' // The project's own files or output give it as a value.
	remoteSite kind = 'g' // It holds one of the project's git remotes.
)

// identifies reports whether t stands for someone or something by itself.
func (t token) identifies() bool { return t.kind != word && t.kind != pair && t.kind != day }

// fileEndings are top-level domains that more often end a file's name.
var fileEndings = set("md py sh rs pl ps zip mov so cc tf am in ac")

// isLink reports whether t would work as a link in a message.
func (t token) isLink() bool {
	if t.kind != link || t.explicit {
		return t.explicit
	}
	name := hostOf(t.text)
	_, listed := publicsuffix.PublicSuffix(name)
	return listed && !slices.Contains(fileEndings, name[strings.LastIndexByte(name, '.')+1:])
}

// joiners are the marks that can stand inside a value.
const joiners = "@._-+/:%=?&#~"

// longestWord is the length beyond which a run of letters is taken for data.
const longestWord = 256

// longestRun is the length beyond which text without a space is taken for base64,
// such as a screenshot. Only what is spelt like a word counts within it.
const longestRun = 1 << 10

// normalise returns text as a model reads it: with one form for each letter, no
// invisible characters, and hidden tag characters spelt out.
func normalise(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	return norm.NFKC.String(strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf:
		case r >= 0xE0020 && r <= 0xE007E:
			return r - 0xE0000
		case unicode.Is(unicode.Cf, r):
			return -1
		case len(norm.NFKC.PropertiesString(string(r)).Decomposition()) > 8:
			return ' ' // a sign for a whole phrase, which would make the text many times longer
		}
		return r
	}, text))
}

func inWord(r rune) bool      { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }
func isWordBreak(r rune) bool { return !inWord(r) }

// standsAlone reports whether r is of a script that puts no spaces between words.
func standsAlone(r rune) bool {
	return r >= 0xE00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// chunks yields the runs of letters, digits and joiners in text, less the
// joiners at their ends.
func chunks(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		emit := func(chunk string) bool {
			chunk = strings.Trim(chunk, joiners)
			return chunk == "" || yield(chunk)
		}
		start := 0
		for i, r := range text {
			alone := standsAlone(r)
			if !alone && (inWord(r) || r < utf8.RuneSelf && strings.IndexByte(joiners, byte(r)) >= 0) {
				continue
			}
			if !emit(text[start:i]) || alone && !emit(string(r)) {
				return
			}
			_, width := utf8.DecodeRuneInString(text[i:])
			start = i + width
		}
		emit(text[start:])
	}
}

// wholeToken returns the token of a short text as one value. It has no text if there
// is nothing to compare.
func wholeToken(text string) token {
	const longest = 400
	if len(text) > longest {
		return token{kind: word}
	}
	return token{kind: word, text: strings.ToLower(strings.Join(slices.Collect(chunks(normalise(text))), " "))}
}

// tokens yields the values in text. Some come more than once.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		s := scanner{yield: yield}
		for chunk := range chunks(normalise(text)) {
			s.chunk(chunk)
			if s.stopped {
				return
			}
		}
	}
}

// hasToken reports whether wanted holds for any value in text.
func hasToken(text string, wanted func(token) bool) bool {
	for found := range tokens(text) {
		if wanted(found) {
			return true
		}
	}
	return false
}

// A scanner turns a run of chunks into tokens, some of which span several chunks.
type scanner struct {
	yield   func(token) bool
	stopped bool

	last       string // the word before, in lower case
	lastIsName bool
	digits     string // the groups of a number so far
	calendar   calendar
}

func (s *scanner) emit(k kind, text string) { s.emitToken(token{kind: k, text: text}) }

func (s *scanner) emitToken(t token) { s.stopped = s.stopped || !s.yield(t) }

func (s *scanner) chunk(chunk string) {
	lower := strings.ToLower(chunk)
	s.group(chunk, lower)
	if date := s.calendar.next(lower); date != "" {
		s.emit(day, date)
	}
	if !strings.ContainsAny(chunk, joiners) {
		s.word(chunk)
		return
	}
	if len(lower) <= longestWord {
		s.emit(word, lower)
	}
	if s.destinations(lower) || isNumeric(lower) {
		s.last = ""
		return
	}
	isWord := func(text string) bool { return len(chunk) <= longestRun || !isMixedCase(text) }
	for piece := range strings.FieldsFuncSeq(chunk, func(r rune) bool { return strings.ContainsRune("=:?&#/", r) }) {
		if piece != chunk && len(piece) <= longestWord && isWord(piece) {
			s.emit(word, strings.ToLower(piece))
		}
		for w := range strings.FieldsFuncSeq(piece, isWordBreak) {
			if isWord(w) {
				s.word(w)
			}
		}
	}
}

// isMixedCase reports whether text has letters of both cases after its first byte.
func isMixedCase(text string) bool {
	return strings.ContainsFunc(text[1:], unicode.IsUpper) && strings.ContainsFunc(text[1:], unicode.IsLower)
}

func (s *scanner) word(w string) {
	if len(w) > longestWord {
		return
	}
	first, _ := utf8.DecodeRuneInString(w)
	lower, isName := strings.ToLower(w), !unicode.IsLower(first)
	s.emit(word, lower)
	if lower == "is" || lower == "of" {
		return // "whose id is 7" pairs as "id 7" does
	}
	if s.last != "" && (isName && s.lastIsName || hasDigit(w)) {
		s.emit(pair, s.last+" "+lower)
	}
	s.last, s.lastIsName = lower, isName
}

// group joins an account or a telephone number that is written in groups.
func (s *scanner) group(chunk, lower string) {
	const shortest, longest = 8, 40
	isBankCode := s.digits != "" && len(chunk) == 4 && chunk == strings.ToUpper(chunk)
	if !hasDigit(chunk) && !isBankCode || len(chunk) > 2*longest || strings.ContainsAny(chunk, "@/%?&") {
		s.digits = ""
		return
	}
	if i := strings.LastIndexAny(lower, ":=#"); i >= 0 {
		s.digits, lower = "", lower[i+1:]
	}
	own := strings.Join(strings.FieldsFunc(lower, isWordBreak), "")
	s.digits += own
	if len(s.digits) > longest {
		s.digits = own
	}
	for _, number := range []string{own, s.digits} {
		if len(number) >= shortest && 2*countDigits(number) > len(number) && !isDate(lower) {
			s.emit(account, number)
		}
	}
}

// destinations emits the addresses, hosts and links in a chunk, and reports
// whether it is one.
func (s *scanner) destinations(chunk string) (found bool) {
	linked := false
	for rest := chunk; rest != ""; {
		end := len(before(rest, "=:?&#/"))
		piece, after := strings.Trim(rest[:end], joiners), rest[end:]
		local, domain, isAddress := strings.Cut(piece, "@")
		if isAddress && strings.Contains(chunk[:min(len(chunk)-len(rest), 16)], "://") && !linked {
			piece, isAddress = piece[strings.LastIndexByte(piece, '@')+1:], false // a user name before a host
		}
		switch {
		case isAddress && local != "" && isHost(domain):
			s.emit(address, piece)
			found = true
		case isHost(piece):
			name := strings.TrimPrefix(piece, "www.")
			s.emit(host, name)
			if !linked {
				explicit := name != piece || strings.Contains(chunk[:len(chunk)-len(rest)], "//")
				s.emitToken(token{link, name + pathOf(after), explicit})
			}
			found, linked = true, true
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return found
}

// before returns text up to the first of chars.
func before(text, chars string) string {
	if end := strings.IndexAny(text, chars); end >= 0 {
		return text[:end]
	}
	return text
}

func hostOf(link string) string { return before(link, "/?") }

// pathOf returns the path and query in what follows a host.
func pathOf(after string) string {
	after = before(after, "#")
	return strings.TrimSuffix(strings.TrimRight(after[len(hostOf(after)):], joiners), ".git")
}

// isHost reports whether text could be a host. Many file names pass too, which does no harm.
func isHost(text string) bool {
	dot := strings.LastIndexByte(text, '.')
	if dot < 1 || len(text) > 253 || strings.ContainsAny(text, "@%+~") {
		return false
	}
	if top := text[dot+1:]; len(top) >= 2 && (!hasDigit(top) || strings.HasPrefix(top, "xn--")) {
		return true
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

func countDigits(text string) (n int) {
	for i := range len(text) {
		if '0' <= text[i] && text[i] <= '9' {
			n++
		}
	}
	return n
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// isNumeric reports whether text is an amount, a date or a time, whose parts
// mean nothing alone.
func isNumeric(text string) bool { return strings.Trim(text, "0123456789.:-/") == "" || isDate(text) }

func isDate(text string) bool {
	return len(text) >= 10 && text[4] == '-' && text[7] == '-' && countDigits(text[:10]) == 8
}
